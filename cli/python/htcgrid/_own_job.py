"""What a task asks of its launcher, as launcher/node/addition_forwarder.hpp describes."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import time
from collections.abc import Iterator, Mapping
from typing import Any

from ._bytes import encode_request
from ._environment import own_task
from ._errors import Error

CREDENTIAL = "HTCGRID_JOB_CREDENTIAL"
LARGEST_REQUEST = 32 * 2**20
DATABASE_TIMEOUT = 600  # Seconds to wait for a database that is restarting or full.
HEADER_BYTES = 4


def is_own_job(job: int) -> bool:
    task = own_task()
    return task is not None and task["job"] == job and bool(os.environ.get(CREDENTIAL))


def add_to_own_job(job: int, request: Mapping[str, Any]) -> Any:
    """Waits for as long as the launcher is out of contact with the gateway."""
    name, _, token = os.environ[CREDENTIAL].partition(":")
    adder = {"index": int(os.environ["HTCGRID_TASK_INDEX"]), "attempt": int(os.environ["HTCGRID_ATTEMPT"])}
    body = encode_request({**request, "added_by": adder})
    if len(body) > LARGEST_REQUEST:
        raise Error("too_large", "a task can add 32M of tasks at once: add them in parts")
    frames = as_frame(f"{job} {token}".encode()) + as_frame(body)
    give_up = None
    while (answer := ask_launcher(name, frames)) is None or "error" in answer:
        if answer is not None:
            give_up = give_up or time.monotonic() + DATABASE_TIMEOUT
            if answer["kind"] != "unavailable" or time.monotonic() > give_up:
                raise Error(answer["kind"], answer["error"])
        time.sleep(0.2)
    return answer


@contextlib.contextmanager
def lending_cores() -> Iterator[None]:
    """Lets other tasks use the calling task's cores, or waiting parents could fill all slots for good."""
    task = own_task()
    name, _, token = os.environ.get(CREDENTIAL, "").partition(":")
    if task is None or not token:
        yield
        return
    message = f"{task['job']} {token} {task['index']} {os.environ.get('HTCGRID_ATTEMPT', 0)}"
    with socket.socket(socket.AF_UNIX) as connection:
        # A process that has outlived its launcher has no cores to lend.
        with contextlib.suppress(OSError):
            connection.connect("\0" + name)
            connection.sendall(as_frame(message.encode()))
        yield


def as_frame(message: bytes) -> bytes:
    return len(message).to_bytes(HEADER_BYTES, "big") + message


def ask_launcher(name: str, frames: bytes) -> Any:
    """Returns None if the launcher is busy with other requests of this job."""
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as stream:
        try:
            connection.connect("\0" + name)
        except OSError as cause:
            raise Error("unavailable", f"this task's launcher cannot be reached: {cause.strerror}") from None
        # A launcher that refuses the token stops reading, and its answer is then still to be read.
        with contextlib.suppress(OSError):
            connection.sendall(frames)
        try:
            header = stream.read(HEADER_BYTES)
            is_busy = header == bytes(HEADER_BYTES)
            return None if is_busy else json.loads(stream.read(int.from_bytes(header, "big")))
        except (OSError, ValueError):
            return {"kind": "unavailable", "error": "the launcher closed the connection"}
