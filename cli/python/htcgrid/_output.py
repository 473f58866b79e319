"""Puts together what tasks have printed: the part in the database, and any overflow."""

from __future__ import annotations

import os
import socket
import warnings
from collections.abc import Iterator
from typing import Any

from ._bytes import from_json
from ._records import Output, Task
from ._transport import Transport


def read_outputs(transport: Transport, tasks: list[Task]) -> Iterator[Output]:
    """One for each of some neighbouring tasks, though the gateway leaves out those that were silent."""
    printed: dict[int, Any] = {}
    unread: int | None = tasks[0].index
    for task in tasks:
        if unread is not None and task.index >= unread:
            query = {"from": unread, "to": tasks[-1].index, "unfinished": 1}
            page = transport.get(f"/v1/jobs/{task.job_id}/output", query)
            printed, unread = {entry["index"]: entry for entry in page["tasks"]}, page["next"]
        entry = printed.get(task.index)
        yield Output(task, b"", b"", False) if entry is None else join(transport, task, entry)


def last_words(transport: Transport, task: Task) -> str:
    """The end of its standard error, to add to a message."""
    query = {"from": task.index, "to": task.index, "unfinished": 1}
    for entry in transport.get(f"/v1/jobs/{task.job_id}/output", query)["tasks"]:
        is_whole = all(overflow["stream"] != "stderr" for overflow in entry["overflow"])
        lines = from_json(entry["stderr"])[-1000:].decode(errors="replace").strip().splitlines()[-5:]
        if lines and is_whole:
            quoted = "".join(f"\n    {printable(line)}" for line in lines)
            return f"\nThe standard error of task {task.job_id}.{task.index} ends:{quoted}"
    return ""


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def join(transport: Transport, task: Task, entry: dict[str, Any]) -> Output:
    streams = {name: from_json(entry[name]) for name in ("stdout", "stderr")}
    is_truncated = False
    for overflow in entry["overflow"]:
        rest = read_overflow(transport, task, overflow)
        streams[overflow["stream"]] += rest
        if loss := explain_loss(overflow, len(rest)):
            is_truncated = True
            # The level is that of the loop over Job.output.
            warnings.warn(f"the {overflow['stream']} of task {task.job_id}.{task.index} {loss}", stacklevel=4)
    return Output(task, streams["stdout"], streams["stderr"], is_truncated)


def explain_loss(overflow: dict[str, Any], bytes_read: int) -> str | None:
    if bytes_read < overflow["size"]:
        path = os.fsdecode(from_json(overflow["path"]))
        return f"goes on in {path!r} on {overflow['host']}, which cannot be read here"
    if overflow["dropped"]:
        return f"was cut, and {overflow['dropped']:,} bytes were dropped: send so much to a file"
    return None


def read_overflow(transport: Transport, task: Task, overflow: dict[str, Any]) -> bytes:
    path = from_json(overflow["path"])
    if not os.path.isabs(path):
        return read_stored_file(transport, task, path)
    # This machine may have another file by that name.
    if not transport.destination.is_local and overflow["host"] != socket.gethostname():
        return b""
    try:
        with open(path, "rb") as file:
            return file.read(overflow["size"])
    except OSError:
        return b""


def read_stored_file(transport: Transport, task: Task, name: bytes) -> bytes:
    path = f"/v1/jobs/{task.job_id}.{task.index}"
    data = bytearray()
    for file in transport.get(path + "/files")["files"]:
        while from_json(file["name"]) == name and len(data) < file["size"]:
            query = {"attempt": file["attempt"], "part": file["part"], "offset": len(data)}
            if not (piece := transport.get_bytes(path + "/piece", query)):
                break
            data += piece
    return bytes(data)
