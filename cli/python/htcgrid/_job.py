from __future__ import annotations

import itertools
import math
import os
import secrets
import time
import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ._bytes import to_json
from ._description import describe_tasks, describe_update
from ._errors import Error, Failed, IncompleteOutput
from ._options import TaskSpec, Update
from ._output import stderr_tail, read_outputs
from ._own_job import add_to_own_job, is_own_job, lending_cores
from ._records import Output, State, Status, Task, has_ended, read_status, read_task
from ._sources import find_sources
from ._transport import Transport
from ._values import Values

if TYPE_CHECKING:
    from typing_extensions import Unpack

LONGEST_WAIT = 30  # Seconds. The gateway answers then in any case.
TASKS_PER_PAGE = 1000
HIGHEST_INDEX = 2**31 - 1


class Job:
    """A job on a gateway, from `Client.submit`, `map` or `job`. It goes on if this program ends."""

    def __init__(self, transport: Transport, id: int, shell: bool | None = None) -> None:
        self._transport = transport
        self._shell = shell
        self.id = id

    def __repr__(self) -> str:
        return f"<htcgrid.Job {self.id}>"

    def status(self) -> Status:
        return read_status(self._transport.get(self._path()))

    def add(self, tasks: Iterable[TaskSpec], *, key: str | None = None) -> range:
        """Adds tasks to an open job, or to the calling task's own job, and returns their indices.

        A relative `cwd` starts at the current directory. Additions with the same `key` are one addition.
        """
        return self._add(describe_tasks(tasks, self._start_of_paths(), self._shell), key)

    def close(self) -> None:
        """Lets an open job end once its tasks have."""
        self._transport.post(self._path() + "/close")

    def wait(self, timeout: float | None = None, *, check: bool = True) -> Status:
        """Returns once every task has ended.

        Raises TimeoutError after `timeout` seconds, and with `check` raises Failed unless the job is done.
        """
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not has_ended((job := self._await("all", deadline))["state"]):
            if time.monotonic() >= deadline:
                raise TimeoutError(f"job {self.id} is still {job['state']} after {timeout:g} seconds")
        if check and job["state"] != "done":
            failed, _ = self._page(0, 1, "failed")
            tail = stderr_tail(self._transport, failed[0]) if failed else ""
            raise Failed(job["state"], self.why() + tail)
        return read_status(job)

    def output(self, *, check: bool = True) -> Iterator[Output]:
        """Yields what each task printed, in order of index, as soon as it has ended.

        With `check` it raises Failed on coming to a task that is not done, and IncompleteOutput on coming to
        one that lacks part of its output. Without `check` the latter is `truncated`, and causes a warning.
        """
        for tasks in self._ended_pages():
            for output, losses in read_outputs(self._transport, tasks):
                if check and (task := output.task).state != "done":
                    raise Failed(task.state, self.why(task.index) + stderr_tail(self._transport, task))
                if check and losses:
                    raise IncompleteOutput("not_found", "; ".join(losses), output)
                for loss in losses:
                    warnings.warn(loss, stacklevel=2)
                yield output

    def tasks(self, state: State | None = None) -> Iterator[Task]:
        """Yields the tasks as they are now, or only those in one state, in order of index."""
        start: int | None = 0
        while start is not None:
            tasks, start = self._page(start, TASKS_PER_PAGE, state)
            yield from tasks

    def task(self, index: int | str) -> Task:
        """Returns a task by its index, or by its name."""
        index = self._index_of(index)
        tasks, _ = self._page(max(index, 0), 1)
        if not tasks or tasks[0].index != index:
            raise Error("not_found", f"there is no task {self.id}.{index}; those of map are numbered from 1")
        return tasks[0]

    def why(self, index: int | str | None = None) -> str:
        """Says why the job, or one task, is waiting or has failed, and what to do."""
        return str(self._transport.get(self._path(index) + "/why")["why"])

    def cancel(self, index: int | str | None = None) -> int:
        """Ends the tasks, or one, and returns their number. Use `wait` to see running ones gone."""
        return int(self._transport.post(self._path(index) + "/cancel")["tasks"])

    def retry(
        self, index: int | str | None = None, *, cancelled: bool = False, **changes: Unpack[Update]
    ) -> int:
        """Runs the failed tasks again, or one, and returns their number. What they cancelled comes back.

        With `cancelled` it also takes the tasks that you have cancelled.
        """
        request = {**describe_update(changes, self._start_of_paths()), "cancelled": cancelled}
        return int(self._transport.post(self._path(index) + "/retry", request)["tasks"])

    def update(self, index: int | str | None = None, **changes: Unpack[Update]) -> int:
        """Changes the tasks that have not started or have failed, or one, and returns their number."""
        request = describe_update(changes, self._start_of_paths())
        return int(self._transport.post(self._path(index) + "/update", request)["tasks"])

    def _start_of_paths(self) -> bytes:
        return os.getcwdb() if is_own_job(self.id) or self._transport.destination.is_local else b"~"

    def _add(self, tasks: list[dict[str, Any]], key: str | None = None) -> range:
        # With an id, a request can be sent again.
        request = {"tasks": tasks, "key": key, "request_id": secrets.token_hex(16)}
        if key and (is_own_job(self.id) or self._transport.destination.is_local):
            request["sources"] = self._sources_of(tasks, key)
        if is_own_job(self.id):
            added = add_to_own_job(self.id, request)
        else:
            added = self._transport.post(self._path() + "/tasks", request)
        return range(added["first"], added["last"] + 1)

    def _sources_of(self, tasks: list[dict[str, Any]], key: str) -> list[dict[str, object]]:
        # A task's credential does not let it read its job, whose directory is usually the task's own.
        if is_own_job(self.id):
            directory = to_json(os.getcwdb())
        else:
            directory = self._transport.get(self._path(), {"work": 1})["work"]["directory"]
        defaults = {"command": [], "shell": "", "container": None, "source_paths": [], "environment": []}
        return find_sources({**defaults, "directory": directory, "key": key, "tasks": tasks}, Values())

    def _path(self, index: int | str | None = None) -> str:
        return f"/v1/jobs/{self.id}" if index is None else f"/v1/jobs/{self.id}.{self._index_of(index):d}"

    def _index_of(self, name: int | str) -> int:
        if not isinstance(name, str):
            return int(name)
        for task in self.tasks():
            if task.input == name:
                return task.index
        raise Error("not_found", f"job {self.id} has no task named {name!r}")

    def _page(self, start: int, limit: int, state: State | None = None) -> tuple[list[Task], int | None]:
        page = self._transport.get(self._path() + "/tasks", {"from": start, "limit": limit, "state": state})
        return [read_task(self.id, task) for task in page["tasks"]], page["next"]

    def _ended_pages(self) -> Iterator[list[Task]]:
        start = 0
        while True:
            # Until the job has ended it may get more tasks, so it is read before its last page is.
            job = self._transport.get(self._path())
            tasks, more = self._page(start, TASKS_PER_PAGE)
            ended = list(itertools.takewhile(lambda task: has_ended(task.state), tasks))
            if ended:
                yield ended
                start = ended[-1].index + 1
            if len(ended) < len(tasks):
                self._await_task(tasks[len(ended)].index)
            elif more is None and (has_ended(job["state"]) or start > HIGHEST_INDEX):
                return
            elif more is None:
                self._await("change", version=job["version"])

    def _await_task(self, index: int) -> None:
        version = -1
        while True:
            version = self._await("change", version=version)["version"]
            if has_ended(self.task(index).state):
                return
            # A busy job changes thousands of times a second, so pause, unless it ends meanwhile.
            self._transport.post("/v1/wait", {"jobs": [self.id], "timeout": 0.1})

    def _await(self, until: str, deadline: float = math.inf, version: int = 0) -> Any:
        timeout = max(0, min(deadline - time.monotonic(), LONGEST_WAIT))
        request = {"jobs": [self.id], "until": until, "version": version, "timeout": timeout}
        with lending_cores():
            return self._transport.post("/v1/wait", request, deadline)["jobs"][0]
