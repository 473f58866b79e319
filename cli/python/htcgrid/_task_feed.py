"""Follows a job, and reads only the tasks that have changed."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ._job import TASKS_PER_PAGE, Job
from ._records import Task, has_ended, read_task

LARGEST_GAP = 20  # Reading this many tasks in vain is cheaper than another request.
EVENTS_PER_PAGE = 10_000


@dataclass(frozen=True)
class BatchTask:
    task: Task
    call_ids: list[str]


class TaskFeed:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.has_ended = False
        self._version = -1
        self._last_event = 0
        self._next_index = 1
        self._unfinished: set[int] = set()

    def await_change(self, timeout: float) -> None:
        status = self.job._await("change", time.monotonic() + timeout, self._version)
        self._version, self.has_ended = status["version"], has_ended(status["state"])

    def read_changes(self) -> list[BatchTask]:
        """New tasks are read last. So if a task is seen to have ended, all that it has added are seen too."""
        changed = self._unfinished.intersection(self._read_events())
        pages = (self._read_page(run.start, len(run)) for run in runs_of(sorted(changed)))
        tasks = [batch for page in pages for batch in page if batch.task.index in changed]
        while page := self._read_page(self._next_index, TASKS_PER_PAGE):
            tasks += page
            self._next_index = page[-1].task.index + 1
        self._unfinished -= changed
        self._unfinished.update(batch.task.index for batch in tasks if not has_ended(batch.task.state))
        return tasks

    def _read_events(self) -> Iterator[int]:
        while True:
            query = {"after": self._last_event, "limit": EVENTS_PER_PAGE}
            events = self.job._transport.get(self.job._path() + "/events", query)["events"]
            for event in events:
                self._last_event = event["seq"]
                if tasks := event["tasks"]:
                    yield from range(tasks["first"], tasks["last"] + 1, tasks["step"])
            if len(events) < EVENTS_PER_PAGE:
                return

    def _read_page(self, start: int, limit: int) -> list[BatchTask]:
        page = self.job._transport.get(self.job._path() + "/tasks", {"from": start, "limit": limit})
        return [
            BatchTask(read_task(self.job.id, task), (task["version"] or "").split()) for task in page["tasks"]
        ]


def runs_of(indices: Iterable[int], largest_gap: int = LARGEST_GAP) -> list[range]:
    """Covers ascending indices with ranges that each fit a page."""
    runs: list[range] = []
    for index in indices:
        if runs and index - runs[-1].stop <= largest_gap and index - runs[-1].start < TASKS_PER_PAGE:
            runs[-1] = range(runs[-1].start, index + 1)
        else:
            runs.append(range(index, index + 1))
    return runs
