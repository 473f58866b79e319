"""What the gateway reports about a job. Each record is a snapshot."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from ._bytes import text_of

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
    parameters: dict[str, str] = field(default_factory=dict, hash=False)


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
    parameters = {text_of(one["name"]): text_of(one["value"]) for one in task.get("parameters", [])}
    return Task(job_id=job_id, input=text_of(task["line"] or ""), parameters=parameters, **fields)
