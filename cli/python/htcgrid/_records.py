"""What the gateway reports about a job. Each record is a snapshot."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Literal

from ._bytes import from_json

State = Literal["held", "waiting", "ready", "running", "done", "failed", "cancelled"]


def has_ended(state: State) -> bool:
    return state in ("done", "failed", "cancelled")


@dataclass(frozen=True)
class Status:
    """The state of a job, with the number of its tasks in each state."""

    name: str
    state: State
    counts: dict[State, int]


@dataclass(frozen=True)
class Task:
    """One run of a program. The `input` is what `map` gave it, and the `reason` says why it is not done."""

    job_id: int
    index: int
    input: str
    state: State
    exit_code: int | None
    signal: int | None
    reason: str | None
    attempts: int


@dataclass(frozen=True)
class Output:
    """What a task's newest attempt printed. It is `truncated` if part of a stream cannot be had."""

    task: Task
    stdout: bytes
    stderr: bytes
    truncated: bool

    @property
    def text(self) -> str:
        """Standard output as UTF-8, with U+FFFD for bytes that are not."""
        return self.stdout.decode(errors="replace")


def read_status(job: dict[str, Any]) -> Status:
    return Status(job["name"], job["state"], job["counts"])


def read_task(job_id: int, task: dict[str, Any]) -> Task:
    fields = {name: task[name] for name in ("index", "state", "exit_code", "signal", "reason", "attempts")}
    return Task(job_id=job_id, input=os.fsdecode(from_json(task["line"] or "")), **fields)
