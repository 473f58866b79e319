"""Keeps a job from reading an old file in place of an output that its parent has yet to hand back.

Such a parent was submitted with `--output`, by the command or the API.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

from ._bytes import from_json
from ._errors import Error
from ._transport import Transport

TASKS_PER_PAGE = 10_000


def check_no_old_outputs(transport: Transport, job: Mapping[str, Any]) -> None:
    """Raises Error if there is an old file at the path of an unfetched output of a parent of the job."""
    # A task that runs htcgrid may fetch the outputs itself.
    if any(b"htcgrid fetch" in from_json(text) for text in [job["shell"], *job["command"]]):
        return
    parents = [*job.get("after", []), *job.get("after_any", [])]
    for parent in parents + [{"job": number} for number in job.get("after_each", [])]:
        for path in unfetched_outputs(transport, parent["job"], parent.get("index")):
            if os.path.exists(path) and (not os.path.isdir(path) or os.listdir(path)):
                raise Error(
                    "invalid",
                    f"{os.fsdecode(path)!r} is older than the output of job {parent['job']} that will "
                    f"replace it; run 'htcgrid wait {parent['job']}' first, or remove it if it is not needed",
                )


def unfetched_outputs(transport: Transport, job: int, index: int | None) -> Iterator[bytes]:
    status = transport.get(f"/v1/jobs/{job}", {"work": 1})
    directory = from_json(status["work"]["directory"])
    is_ended = status["ended"] is not None
    if is_ended and not status.get("has_output_files", True):
        return
    if not is_ended and (status["workflow"] or status["open"] or status["work"]["outputs"]):
        yield from (os.path.join(directory, name) for name in outputs_to_come(transport, job, index))
    target = job if index is None else f"{job}.{index}"
    query = {"undelivered": 1}
    while files := transport.get(f"/v1/jobs/{target}/files", query)["files"]:
        yield from (os.path.join(directory, from_json(file["name"])) for file in files)
        query = {"undelivered": 1, "from": files[-1]["index"], "part": files[-1]["part"] + 1}


def outputs_to_come(transport: Transport, job: int, index: int | None) -> Iterator[bytes]:
    start: int | None = index or 0
    while start is not None:
        query = {"from": start, "limit": TASKS_PER_PAGE if index is None else 1, "work": 1}
        page = transport.get(f"/v1/jobs/{job}/tasks", query)
        for task in page["tasks"]:
            if task["state"] != "done" and task["work"]:
                names = map(from_json, task["work"]["outputs"])
                # An output that is the whole directory does not say which files it will replace.
                yield from (name for name in names if os.path.normpath(name) != b".")
        start = page["next"] if index is None else None
