"""Decides which calls share a task, and describes that task."""

from __future__ import annotations

import json
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ._bytes import to_json
from ._calls import Call, Function
from ._transport import Transport
from ._worker import task_for

if TYPE_CHECKING:
    from ._worker import Batch

MOST_CALLS = 500
MOST_BYTES = 8 * 2**20
CALLS_PER_BATCHED_CALL = (
    16  # A batch is at most this share of its function's calls, so that all cores get some.
)
MOST_INLINE_BYTES = (
    32 * 2**10
)  # A larger batch is a file, which the tasks that it is split into then share.


def split_into_batches(calls: Iterable[Call], totals: Mapping[int, int]) -> Iterator[list[Call]]:
    """The `totals` say how many calls of each function have been submitted so far, by its hash."""
    unfinished: dict[Function, tuple[list[Call], int]] = {}
    for call in calls:
        if call.runs_alone:
            yield [call]
            continue
        batch, size = unfinished.pop(call.function, ([], 0))
        batch.append(call)
        size += len(call.arguments) + sum(map(len, call.results))
        if (
            len(batch) >= min(totals[hash(call.function)] // CALLS_PER_BATCHED_CALL, MOST_CALLS)
            or size >= MOST_BYTES
        ):
            yield batch
        else:
            unfinished[call.function] = batch, size
    yield from (batch for batch, _ in unfinished.values())


def describe_batch(calls: list[Call], transport: Transport, depth: int) -> dict[str, Any]:
    batch: Batch = {
        "python": sys.version_info[:2],
        "path": calls[0].function.path,
        "depth": depth,
        "task": json.loads(calls[0].function.task),
        "function": calls[0].function.pickled,
        "calls": [(call.id, call.arguments, call.results) for call in calls],
    }
    data = pickle.dumps(batch, protocol=4)
    source = {"data": to_json(data)} if len(data) <= MOST_INLINE_BYTES else {"digest": transport.upload(data)}
    return task_for(batch, source, 0, len(calls))
