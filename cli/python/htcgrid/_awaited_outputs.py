"""Keeps a job from reading an old file in place of an output that its parent has yet to hand back.

Such a parent was submitted with `--output`, by the command or the API.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ._bytes import from_json
from ._errors import Error
from ._transport import Transport

TASKS_PER_PAGE = 10_000
FETCHES_OUTPUTS = re.compile(rb"(^|[\s;&|(/])htcgrid\s+(fetch|wait)\b")


def check_no_old_outputs(transport: Transport, job: Mapping[str, Any]) -> None:
    """Raises Error if there is an old file at the path of an unfetched output of a parent of the job."""
    if FETCHES_OUTPUTS.search(b" ".join(map(from_json, [job["shell"], *job["command"]]))):
        return
    for status, index in awaited_jobs(transport, job):
        for path in unfetched_outputs(transport, status, index):
            if os.path.exists(path) and (not os.path.isdir(path) or os.listdir(path)):
                raise Error(
                    "invalid",
                    f"{os.fsdecode(path)!r} could be read in place of the output of job {status['id']}, "
                    f"which has yet to be fetched; run 'htcgrid wait {status['id']}' first, "
                    "or remove it if it is not needed",
                )


def awaited_jobs(transport: Transport, job: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], int | None]]:
    """Yields the status of each job whose outputs could be read, and the index if only one task's could."""
    parents = [*job.get("after", []), *job.get("after_any", [])]
    to_visit = [(parent["job"], parent.get("index")) for parent in parents]
    to_visit += [(number, None) for number in job.get("after_each", [])]
    seen = set(to_visit)
    while to_visit:
        number, index = to_visit.pop()
        try:
            status = transport.get(f"/v1/jobs/{number}", {"work": 1})
        except Error as error:
            if error.kind != "not_found":
                raise
            # It may have been purged since a submission that is now repeated with its key.
            continue
        yield status, index
        # A parent in a scratch directory has not been through this check for its own parents.
        if status["work"]["inputs"] or status["work"]["outputs"]:
            earlier = {(parent, None) for parent in transport.get(f"/v1/jobs/{number}/parents")["parents"]}
            to_visit += earlier - seen
            seen |= earlier


def unfetched_outputs(transport: Transport, status: Mapping[str, Any], index: int | None) -> Iterator[bytes]:
    job = status["id"]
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
