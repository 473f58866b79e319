"""A call of a function, from its submission to its outcome."""

from __future__ import annotations

import functools
import io
import pickle
import threading
from collections.abc import Callable, Iterator, Reversible
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ._errors import Error, Failed
from ._fingerprint import shared_generator_function
from ._worker import LENGTH_BYTES, START_MARK

if TYPE_CHECKING:
    from ._call_queue import CallQueue
    from ._worker import Outcome

TaskId = tuple[int, int]  # This is a job's id and an index.
SETTLING = threading.Lock()


@dataclass(frozen=True)
class Function:
    """A function as it was at submission, with its options. Calls that have equal ones can share a task."""

    pickled: bytes
    task: bytes  # This is the TaskSpec, as JSON.
    path: tuple[str, ...]  # If it is empty, the worker finds modules on its own sys.path.
    fingerprint: str


@dataclass(eq=False)
class Call:
    function: Function
    arguments: bytes
    future: CallFuture = field(init=False)
    id: str = ""
    results: list[bytes] = field(default_factory=list)  # These are of the futures among the arguments.
    task: TaskId | None = None
    runs_alone: bool = False


class CallFuture(Future):  # type: ignore[type-arg]
    """It stays pending until its outcome is known, so that a call can be cancelled while it runs."""

    def __init__(self, queue: CallQueue, call: Call) -> None:
        super().__init__()
        self._queue = queue
        self._call: Call | None = call
        self.pickled_result = b""  # Its children get this, since the user may change the result itself.

    def running(self) -> bool:
        return self._call is not None and self._queue.is_running(self._call)

    def cancel(self) -> bool:
        call = self._call
        if call is not None and self._queue.withdraw(call):
            self.set_cancelled()
        return self.cancelled()

    def set_cancelled(self) -> None:
        if self.take() and super().cancel():
            self.set_running_or_notify_cancel()  # This is what wakes `wait` and `as_completed`.

    def set_error(self, error: BaseException) -> None:
        if self.take():
            self.set_exception(error)

    def set_outcome(self, outcome: Outcome) -> None:
        _, pickled, traceback = outcome
        if traceback:
            return self.set_error(as_exception(pickled, traceback))
        try:
            result = pickle.loads(pickled)
        except Exception as cause:
            return self.set_error(cause)
        if self.take():
            self.pickled_result = pickled
            self.set_result(result)

    def take(self) -> bool:
        """Says whether the caller is the first to settle the future, which then lets go of the arguments."""
        with SETTLING:
            call, self._call = self._call, None
        return call is not None


def result_as_returned(future: Future[Any]) -> object:
    result = future.result()
    return pickle.loads(future.pickled_result) if isinstance(future, CallFuture) else result


def cancel_unstarted(futures: Reversible[Future[Any]]) -> None:
    for future in reversed(futures):
        if not future.running():
            future.cancel()


class RemoteTraceback(Exception):
    """The cause of an exception that a call has raised. Its text is the traceback on the node."""


def as_exception(pickled: bytes, traceback: str) -> BaseException:
    exception: BaseException
    try:
        exception = pickle.loads(pickled)
    except Exception:
        exception = Failed("failed", f"the call raised an exception that cannot be pickled:\n{traceback}")
    exception.__cause__ = RemoteTraceback("\n" + traceback.rstrip())
    return exception


def read_outcomes(output: bytes) -> Iterator[Outcome]:
    """Yields the outcomes in a worker's output, of which the last may have arrived only in part."""
    output = output.partition(START_MARK)[2]
    stream = io.BytesIO(output)
    while length := int.from_bytes(stream.read(LENGTH_BYTES), "big"):
        if stream.tell() + length > len(output):
            return
        yield pickle.loads(stream.read(length))


def pickle_value(value: object) -> bytes:
    pickled, futures = pickle_arguments(value)
    if futures:
        raise TypeError("a future can be an argument of a call, but not part of a function or of a result")
    return pickled


def pickle_arguments(arguments: object) -> tuple[bytes, list[Future[Any]]]:
    """Each future, however deep it lies, is pickled as its position in the list that is returned."""
    stream = io.BytesIO()
    pickler = pickler_type()(stream)
    pickler.futures = []
    pickler.dump(arguments)
    return stream.getvalue(), pickler.futures


@functools.lru_cache(maxsize=None)
def pickler_type() -> Callable[[io.BytesIO], Any]:
    """Only an Executor needs cloudpickle, so the rest of the package works without it."""
    try:
        import cloudpickle
    except ImportError:
        raise Error(
            "unavailable", "an Executor needs the package cloudpickle: pip install cloudpickle"
        ) from None

    class Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
        def persistent_id(self, value: object) -> int | None:
            if not isinstance(value, Future):
                return None
            self.futures.append(value)
            return len(self.futures) - 1

        def reducer_override(self, value: object) -> object:
            # With a copy of the generator's state, every task would draw the same numbers.
            name = shared_generator_function(value)
            return super().reducer_override(value) if name is None else (getattr, name)

    return Pickler
