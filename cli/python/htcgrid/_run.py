"""One run of an executor: its job, its unfinished futures, and the earlier runs with its key."""

from __future__ import annotations

import contextlib
import hashlib
import os
import secrets
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from . import _worker
from ._batches import describe_batch
from ._call_queue import CallQueue
from ._callbacks import when_decided
from ._calls import (
    Call,
    CallFuture,
    Function,
    cancel_unstarted,
    pickle_arguments,
    pickle_value,
    result_as_returned,
)
from ._client import Client
from ._errors import Error
from ._fingerprint import fingerprint
from ._job import Job
from ._module_versions import forget_modules

ID_LETTERS = 20
JOBS_PER_PAGE = 1000
OPEN_RUNS: set[ExecutorState] = set()


class ExecutorState:
    """What an executor shares with those that its `options` gives."""

    def __init__(self, client: Client, key: str | None, job_options: Mapping[str, Any]) -> None:
        self.client, self.key, self.job_options = client, key, job_options
        self.depth = int(os.environ.get(_worker.DEPTH_VARIABLE, -1)) + 1
        self.queue = CallQueue(client._transport, self._open_job, self._describe)
        self._lock = threading.Condition()
        self._unfinished: dict[Future[Any], None] = {}  # This is an ordered set.
        self._occurrences: Counter[str] = Counter()
        self._takes_calls = True
        self._is_closed = False
        self._pid = os.getpid()
        forget_modules()
        for job in self._earlier_jobs():
            self.queue.adopt(job)
        OPEN_RUNS.add(self)

    def submit(self, function: Function, arguments: object) -> Future[Any]:
        pickled, parents = pickle_arguments(arguments)
        call = Call(function, pickled)
        call.future = CallFuture(self.queue, call)
        identity = "" if self.key is None else function.fingerprint + fingerprint(arguments)
        with self._lock:
            if not self._takes_calls or os.getpid() != self._pid:
                raise RuntimeError("cannot schedule new futures after shutdown, or in a forked process")
            self._unfinished[call.future] = None
            if identity:
                # Equal calls are numbered, so that each of many random samples has a result of its own.
                self._occurrences[identity] += 1
                identity += f" {self._occurrences[identity]} "
        call.future.add_done_callback(self._forget)
        when_decided(parents, lambda: self._start(call, parents, identity))
        return call.future

    def shutdown(self, wait: bool, cancel_futures: bool) -> None:
        with self._lock:
            self._takes_calls = False
            unfinished = list(self._unfinished)
        if cancel_futures:
            cancel_unstarted(unfinished)
        if not wait:
            threading.Thread(target=self.shutdown, args=(True, False), daemon=True).start()
            return
        try:
            with self._lock:
                self._lock.wait_for(lambda: not self._unfinished or self._is_closed)
        except KeyboardInterrupt:
            self.interrupt()
            raise
        self._close(cancels=False)

    def interrupt(self) -> None:
        """Without a key nobody could pick the results up, so the calls are cancelled."""
        self._close(cancels=self.key is None)
        for future in list(self._unfinished):
            assert isinstance(future, CallFuture)
            future.set_cancelled()

    def finish_at_exit(self) -> None:
        if os.getpid() != self._pid:
            return
        if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
            self.interrupt()
        else:
            self.shutdown(wait=True, cancel_futures=False)

    def _close(self, cancels: bool) -> None:
        self.queue.stop()
        # If the gateway cannot be reached, the futures have said so.
        if self.queue.job is not None and not self._is_closed:
            with contextlib.suppress(Error):
                self.queue.job.cancel() if cancels else self.queue.job.close()
        with self._lock:
            self._takes_calls, self._is_closed = False, True
            self._lock.notify_all()
        OPEN_RUNS.discard(self)

    def _forget(self, future: Future[Any]) -> None:
        with self._lock:
            del self._unfinished[future]
            if not self._unfinished:
                self._lock.notify_all()

    def _start(self, call: Call, parents: list[Future[Any]], identity: str) -> None:
        if self._is_closed or any(parent.cancelled() for parent in parents):
            return call.future.set_cancelled()
        try:
            # If a parent has failed, the others need not be done.
            results = [result_as_returned(parent) for parent in parents if parent.done()]
            call.results = [pickle_value(result) for result in results]
        except BaseException as error:
            return call.future.set_error(error)
        text = identity + "".join(map(fingerprint, results)) if identity else random_id()
        call.id = hashlib.sha256(text.encode()).hexdigest()[:ID_LETTERS]
        self.queue.put(call)

    def _describe(self, calls: list[Call]) -> dict[str, Any]:
        return describe_batch(calls, self.client._transport, self.depth)

    def _open_job(self) -> Job:
        script = Path(sys.argv[0]).name if sys.argv and sys.argv[0].endswith(".py") else "python"
        options: Any = {"name": self.key or ("nested-calls" if self.depth else script), **self.job_options}
        key = None if self.key is None else self._key_prefix() + random_id()
        return self.client.open_job(key=key, **options)

    def _key_prefix(self) -> str:
        return f"executor {hashlib.sha256(os.fsencode(self.key or '')).hexdigest()} "

    def _earlier_jobs(self) -> Iterator[Job]:
        if self.key is None:
            return
        transport = self.client._transport
        transport.destination.ensure_up()
        query: dict[str, object] = {"limit": JOBS_PER_PAGE}
        while jobs := transport.get("/v1/jobs", query)["jobs"]:
            for job in jobs:
                if (job["key"] or "").startswith(self._key_prefix()):
                    yield Job(transport, job["id"])
            query["before"] = min(job["id"] for job in jobs)


def random_id() -> str:
    return secrets.token_hex(ID_LETTERS // 2)


def finish_open_runs() -> None:
    for run in list(OPEN_RUNS):
        run.finish_at_exit()


# The standard executors use this hook too, since a function of `atexit` may be unable to start a thread.
threading._register_atexit(finish_open_runs)  # type: ignore[attr-defined]
