"""Puts together what tasks have printed: the part in a page of output, and the rest."""

from __future__ import annotations

import contextlib
import os
import socket
from collections.abc import Iterator
from typing import Any

from ._bytes import from_json
from ._errors import Error
from ._records import Output, Task
from ._transport import Transport


def read_outputs(transport: Transport, tasks: list[Task]) -> Iterator[tuple[Output, list[str]]]:
    """Yields an output for each of these consecutive tasks, though the gateway omits the silent ones.

    Each output comes with a sentence for each of its streams that is incomplete.
    """
    printed: dict[int, Any] = {}
    unread: int | None = tasks[0].index
    for task in tasks:
        if unread is not None and task.index >= unread:
            query = {"from": unread, "to": tasks[-1].index, "unfinished": 1, "long": "none"}
            page = transport.get(f"/v1/jobs/{task.job_id}/output", query)
            printed, unread = {entry["index"]: entry for entry in page["tasks"]}, page["next"]
        entry = printed.get(task.index)
        yield (Output(task, b"", b"", False), []) if entry is None else join_overflow(transport, task, entry)


def stderr_tail(transport: Transport, task: Task) -> str:
    """Returns the end of the task's standard error, to add to a message."""
    query = {"from": task.index, "to": task.index, "unfinished": 1, "long": "end"}
    for entry in transport.get(f"/v1/jobs/{task.job_id}/output", query)["tasks"]:
        has_end = all(rest["stream"] != "stderr" or is_stored(rest) for rest in entry["overflow"])
        lines = from_json(entry["stderr"])[-1000:].decode(errors="replace").strip().splitlines()[-5:]
        if lines and has_end:
            quoted = "".join(f"\n    {printable(line)}" for line in lines)
            return f"\nThe standard error of task {task.job_id}.{task.index} ends:{quoted}"
    return ""


def is_stored(overflow: dict[str, Any]) -> bool:
    """Whether the gateway has these bytes. Release 0.1.0 left them in a file that has a path."""
    return not overflow["path"] and overflow["size"] > 0


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def join_overflow(transport: Transport, task: Task, entry: dict[str, Any]) -> tuple[Output, list[str]]:
    streams = {name: from_json(entry[name]) for name in ("stdout", "stderr")}
    losses = []
    for overflow in entry["overflow"]:
        is_last = overflow is [one for one in entry["overflow"] if one["stream"] == overflow["stream"]][-1]
        rest = read_overflow(transport, task, entry["attempt"], overflow, is_last)
        streams[overflow["stream"]] += rest
        if loss := explain_loss(overflow, len(rest)):
            losses.append(f"the {overflow['stream']} of task {task.job_id}.{task.index} {loss}")
    return Output(task, streams["stdout"], streams["stderr"], bool(losses)), losses


def explain_loss(overflow: dict[str, Any], bytes_read: int) -> str | None:
    if is_stored(overflow):
        is_whole = bytes_read == overflow["size"]
        return None if is_whole else "is incomplete: the gateway's file store lacks a part"
    if not overflow["path"]:
        return f"has been purged: {overflow['dropped']:,} bytes are gone"
    if bytes_read < overflow["size"]:
        path = os.fsdecode(from_json(overflow["path"]))
        return f"continues in {path!r} on {overflow['host']}, which cannot be read here"
    if overflow["dropped"]:
        return f"was cut, and {overflow['dropped']:,} bytes were dropped: write large output to a file"
    return None


def read_overflow(
    transport: Transport, task: Task, attempt: int, overflow: dict[str, Any], ends_stream: bool
) -> bytes:
    path = from_json(overflow["path"])
    # To the gateway, the output numbers 1 and 2 stand for the streams.
    output_number = 1 if overflow["stream"] == "stdout" else 2
    if is_stored(overflow):
        data = read_stored_file(transport, task, {**overflow, "attempt": attempt, "part": output_number})
    elif os.path.isabs(path):
        data = read_file_on_node(transport, overflow)
    elif path and (file := find_stored_file(transport, task, path)):
        output_number = file["part"]
        data = read_stored_file(transport, task, {**file, "size": overflow["size"]})
    else:
        return b""
    if ends_stream and len(data) == overflow["size"]:
        # The job does not expire until this delivery is reported. If that fails, it is only kept longer.
        with contextlib.suppress(Error):
            files = [{"index": task.index, "attempt": attempt, "part": output_number}]
            transport.post(f"/v1/jobs/{task.job_id}/delivered", {"files": files})
    return data


def read_file_on_node(transport: Transport, overflow: dict[str, Any]) -> bytes:
    # This machine may have another file by that name.
    if not transport.destination.is_local and overflow["host"] != socket.gethostname():
        return b""
    try:
        with open(from_json(overflow["path"]), "rb") as file:
            return file.read(overflow["size"])
    except OSError:
        return b""


def find_stored_file(transport: Transport, task: Task, name: bytes) -> dict[str, Any] | None:
    path = f"/v1/jobs/{task.job_id}.{task.index}/files"
    files: list[dict[str, Any]] = transport.get(path)["files"]
    while files:
        for file in files:
            if from_json(file["name"]) == name:
                return file
        files = transport.get(path, {"part": files[-1]["part"] + 1})["files"]
    return None


def read_stored_file(transport: Transport, task: Task, file: dict[str, Any]) -> bytes:
    data = bytearray()
    while len(data) < file["size"]:
        query = {"attempt": file["attempt"], "part": file["part"], "offset": len(data)}
        try:
            piece = transport.get_bytes(f"/v1/jobs/{task.job_id}.{task.index}/piece", query)
        except Error as error:
            if error.kind != "not_found":
                raise
            break
        data += piece
    return bytes(data[: file["size"]])
