"""Runs Python functions as tasks, behind the interface of concurrent.futures."""

from __future__ import annotations

import concurrent.futures
import os
import re
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from . import _worker
from ._bytes import encode_request
from ._calls import Function, cancel_unstarted, pickle_value, pickler_type
from ._client import Client
from ._description import check_names, describe_task
from ._fingerprint import fingerprint
from ._job import Job
from ._options import Changes, ExecutorOptions
from ._run import ExecutorState

if TYPE_CHECKING:
    from typing_extensions import Unpack

Result = TypeVar("Result")

JOB_OPTIONS = ("name", "project", "clean_env", "max_running", "mail")
FIELDS_THAT_CHANGE_RESULTS = ("environment", "directory", "container")


class Executor(concurrent.futures.Executor):
    """Runs calls as the tasks of one job. Small calls share a task, and an argument may be a future.

    With a `key`, a call that has returned in an earlier run with that key does not run again. `python` is the
    interpreter on the nodes, which by default is this one. The options are those of `Client.submit`.
    """

    def __init__(
        self,
        client: Client | None = None,
        *,
        key: str | None = None,
        python: str | None = None,
        **options: Unpack[ExecutorOptions],
    ) -> None:
        check_names(options, ExecutorOptions.__annotations__)
        pickler_type()
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        job_options = {name: given.pop(name) for name in (*JOB_OPTIONS, "site") if name in given}
        self._run = ExecutorState(client or Client(), key, job_options)
        self._python = python
        self._set_options(given)

    @property
    def job(self) -> Job | None:
        """The job that runs the calls. There is none until a call has to run."""
        return self._run.queue.job

    def options(self, **options: Unpack[Changes]) -> Executor:
        """Returns this executor with other options for the calls that are submitted through the result."""
        check_names(options, Changes.__annotations__)
        other = Executor.__new__(Executor)
        other._run, other._python = self._run, self._python
        other._set_options({**self._options, **options})
        return other

    def submit(self, function: Callable[..., Result], /, *arguments: Any, **keywords: Any) -> Future[Result]:
        return self._run.submit(self._prepare(function), (arguments, keywords))

    def map(
        self,
        function: Callable[..., Result],
        /,
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
    ) -> Iterator[Result]:
        """Works as that of any executor, but pickles the function only once. `chunksize` is not needed."""
        prepared = self._prepare(function)
        deadline = None if timeout is None else time.monotonic() + timeout
        calls = list(zip(*iterables))
        self._run.queue.expect(prepared, len(calls))
        futures = deque(self._run.submit(prepared, (arguments, {})) for arguments in calls)
        return self._results_in_order(futures, deadline)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._run.shutdown(wait, cancel_futures)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is KeyboardInterrupt:
            self._run.interrupt()
        else:
            self.shutdown()

    def __reduce__(self) -> NoReturn:
        raise TypeError("an executor cannot be sent to a call: make another htcgrid.Executor in the function")

    def _results_in_order(self, futures: deque[Future[Result]], deadline: float | None) -> Iterator[Result]:
        try:
            while futures:
                yield futures[0].result(None if deadline is None else deadline - time.monotonic())
                futures.popleft()
        finally:
            # With a key, the results that nobody reads now can be picked up later.
            if self._run.key is None:
                cancel_unstarted(futures)

    def _set_options(self, options: dict[str, Any]) -> None:
        self._options = options
        client, depth = self._run.client, self._run.depth
        is_local = client._locality(options.get("site") or self._run.job_options.get("site")) == "here"
        self._is_this_python = is_local and not self._python and not options.get("container")
        if self._is_this_python:
            command = [sys.executable, _worker.__file__]
        else:
            command = [
                self._python or "python3",
                "-c",
                "from htcgrid._worker import main; raise SystemExit(main())",
            ]
        here = {"cwd": os.getcwd()} if is_local else {}
        task = describe_task(
            {**here, **options, "command": command}, os.getcwdb() if is_local else b"~", shell=None
        )
        # Children go before their parents' siblings, or every parent would start and then wait.
        if depth:
            task["priority"] = task.get("priority", 0) + depth
        self._task: dict[str, Any] = {**task, "exit_rules": {"no_retry_on": _worker.RAISED}}

    def _prepare(self, function: Callable[..., object]) -> Function:
        if not callable(function):
            raise TypeError(f"an executor runs functions, and not {function!r:.80}")
        name = re.sub(r"\W", "", getattr(function, "__name__", "call"), flags=re.ASCII)[:100]
        task = encode_request({**self._task, "name": name or "call"})
        setting = [self._python, *map(self._task.get, FIELDS_THAT_CHANGE_RESULTS)]
        identity = "" if self._run.key is None else fingerprint((function, setting))
        path = tuple(os.path.abspath(entry) for entry in sys.path) if self._is_this_python else ()
        return Function(pickle_value(function), task, path, identity)
