"""The program of a task that runs a batch of function calls.

Its standard input is a pickled Batch, and its arguments say which of the calls are its own. For each call it
writes a pickled Outcome to its standard output, after its length. It runs as a script and imports little,
since its start is most of what a batch of small calls costs.
"""

from __future__ import annotations

import io
import os
import pickle
import select
import sys
import time
from types import FunctionType

TYPE_CHECKING = False  # Importing the typing module would take several milliseconds.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, BinaryIO, TypedDict

    # A call is its id, its arguments, and the results of the futures among them.
    PackedCall = tuple[str, bytes, list[bytes]]
    # This is the call's id, its result or exception, and with an exception the traceback.
    Outcome = tuple[str, bytes, str]

    class Batch(TypedDict):
        python: tuple[int, int]
        path: tuple[str, ...]
        depth: int
        task: dict[str, Any]  # The TaskSpec, without what depends on the calls.
        function: bytes
        calls: list[PackedCall]


RAISED = 3  # This is the exit status if a call has raised an exception.
LENGTH_BYTES = 8
START_MARK = b"\0htcgrid outcomes\0"  # A script around the interpreter may have printed something before it.
DEPTH_VARIABLE = "HTCGRID_CALL_DEPTH"
SHORTEST_TURN = 0.5  # These are the seconds after which a batch gives its other calls away.
LONGEST_TURN = 30
MOST_PIECES = 32  # If one slow call hides many quick ones, they should not get an interpreter each.


def task_for(batch: Batch, source: dict[str, Any], start: int, end: int) -> dict[str, Any]:
    """Returns the TaskSpec that runs some of the batch's calls. The `source` is its InlineInput."""
    task = batch["task"]
    return {
        **task,
        "name": f"{task['name']}-{os.urandom(8).hex()}",
        "command": [*task["command"], str(start), str(end), source.get("digest", "-")],
        "inline_input": source,
        "version": " ".join(call[0] for call in batch["calls"][start:end]),
    }


class ImportSignal:
    """An import hook that finds nothing, and tells the watcher that time is going into imports."""

    def __init__(self, pipe: int) -> None:
        self.pipe = pipe
        self.pid = os.getpid()

    def find_spec(self, *_: object) -> None:
        if os.getpid() == self.pid:
            try:
                os.write(self.pipe, b".")
            except OSError:
                pass  # The watcher has finished.


def await_end_of_turn(imports: int) -> None:
    """A batch that has been slow to load runs for longer, so that loading stays a small share of its time."""
    started = time.monotonic()
    turn = SHORTEST_TURN
    while select.select([imports], [], [], turn)[0] and os.read(imports, 4096):
        if time.monotonic() - started > LONGEST_TURN:
            return
        turn = max(SHORTEST_TURN, min(2 * (time.monotonic() - started), LONGEST_TURN))


def give_away(batch: Batch, data: bytes, digest: str, calls: range, size: int) -> None:
    """Adds tasks for those calls to this task's job, with `size` calls in each."""
    from htcgrid._bytes import to_json
    from htcgrid._own_job import add_to_own_job

    source = {"data": to_json(data)} if digest == "-" else {"digest": digest}
    tasks = [task_for(batch, source, start, min(start + size, calls.stop)) for start in calls[::size]]
    add_to_own_job(int(os.environ["HTCGRID_JOB_ID"]), {"tasks": tasks, "request_id": os.urandom(16).hex()})


def run_shared(calls: range, run: Callable[[int], bool], give: Callable[[range, int], None]) -> bool:
    """Runs the calls until their turn is over. A watcher then gives the rest away, even during a call.

    The watcher is a process, since a call may hold the interpreter's lock. A pipe holds a byte for each call
    after the first, so whoever reads that byte has the call.
    """
    claims, claims_in = os.pipe()
    os.write(claims_in, bytes(len(calls) - 1))
    os.close(claims_in)
    imports, imports_in = os.pipe()
    watcher = os.fork()
    if watcher == 0:
        try:
            os.close(imports_in)
            await_end_of_turn(imports)
            os.close(imports)
            if left := len(os.read(claims, len(calls))):
                give(
                    range(calls.stop - left, calls.stop), max(len(calls) - left - 1, 1 + left // MOST_PIECES)
                )
        except Exception as cause:
            print(
                f"htcgrid: the client has to send the other calls again: {cause}", file=sys.stderr, flush=True
            )
        os._exit(0)
    os.close(imports)
    signal: Any = ImportSignal(imports_in)
    sys.meta_path.insert(0, signal)
    successes = [run(position) for position in calls if position == calls.start or os.read(claims, 1)]
    sys.meta_path.remove(signal)
    os.close(imports_in)
    os.waitpid(watcher, 0)
    return all(successes)


def find_class(name: str, pickled: bytes) -> object:
    """This runs in the client. A result of an earlier run of a script gets the class of the present run."""
    found = getattr(sys.modules["__main__"], name, None)
    return found if isinstance(found, type) else pickle.loads(pickled)


def pickle_result(value: object) -> bytes:
    if value is None or type(value) in (bool, int, float, str, bytes):
        return pickle.dumps(value)
    import cloudpickle

    class Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
        def reducer_override(self, part: object) -> object:
            if isinstance(part, type) and part.__module__ == "__main__":
                return find_class, (part.__qualname__, cloudpickle.dumps(part))
            return super().reducer_override(part)

    stream = io.BytesIO()
    Pickler(stream).dump(value)
    return stream.getvalue()


def describe_exception(call_id: str, exception: BaseException) -> Outcome:
    import traceback

    frames = exception.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(exception), exception, frames))
    print(text, end="", file=sys.stderr)
    try:
        return call_id, pickle_result(exception), text
    except Exception:
        return call_id, b"", text


class Caller:
    def __init__(self, batch: Batch, outcomes: BinaryIO) -> None:
        self.batch = batch
        self.outcomes = outcomes
        self.function: Callable[..., object] | None = None
        self.pid = os.getpid()

    def run(self, position: int) -> bool:
        """Writes the call's outcome, and says whether it has returned."""
        call = self.batch["calls"][position]
        # An exception is retried here, since another attempt of the task would repeat the other calls.
        for _ in range(1 + self.batch["task"].get("retries", 0)):
            try:
                outcome = call[0], pickle_result(self.call(call)), ""
                break
            except BaseException as exception:
                outcome = describe_exception(call[0], exception)
        if os.getpid() != self.pid:
            os._exit(0)  # The call has forked, and only its first process may go on.
        record = pickle.dumps(outcome)
        self.outcomes.write(len(record).to_bytes(LENGTH_BYTES, "big") + record)
        self.outcomes.flush()
        return not outcome[2]

    def call(self, call: PackedCall) -> object:
        if self.batch["python"] != sys.version_info[:2]:
            wanted = "{}.{}".format(*self.batch["python"])
            raise RuntimeError(f"the function needs Python {wanted}, but {sys.executable} is {sys.version}")
        function = self.function or pickle.loads(self.batch["function"])
        # An object such as a bound method has a state, which one call must not leave for the next.
        self.function = function if isinstance(function, FunctionType) else None
        results = [pickle.loads(result) for result in call[2]]

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, position: int) -> object:
                return results[position]

        arguments, keywords = Unpickler(io.BytesIO(call[1])).load()
        return function(*arguments, **keywords)


def main() -> int:
    calls = range(int(sys.argv[1]), int(sys.argv[2]))
    digest = sys.argv[3]
    if len(calls) > 1 and os.environ["HTCGRID_ATTEMPT"] != "1":
        return 0  # Only the client knows which calls the earlier attempt has left, and it sends those again.
    data = sys.stdin.buffer.read()
    batch: Batch = pickle.loads(data)
    sys.path[:] = batch["path"] or sys.path
    os.environ[DEPTH_VARIABLE] = str(batch["depth"])
    caller = Caller(batch, open(os.dup(1), "wb"))
    os.write(1, START_MARK)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    if len(calls) == 1:
        succeeded = caller.run(calls.start)
    else:
        succeeded = run_shared(
            calls, caller.run, lambda rest, size: give_away(batch, data, digest, rest, size)
        )
    return 0 if succeeded else RAISED


if __name__ == "__main__":
    sys.exit(main())
