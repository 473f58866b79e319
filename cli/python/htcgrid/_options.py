"""The keywords that describe jobs and tasks."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Literal, TypedDict, Union

from ._bytes import Word

if TYPE_CHECKING:
    from ._job import Job
    from ._records import Task

Command = Union[Iterable[Word], str, bytes]  # One string needs shell=True.
Path = Union[str, "os.PathLike[str]"]


class Changes(TypedDict, total=False):
    """The options that `Job.update` and `Job.retry` can change."""

    site: str | None
    priority: int | None
    retries: int | None

    cpus: int | str | None
    gpus: float | str | None
    nodes: int | None
    ranks: int | None
    mode: Literal["vn", "co"] | None
    memory: int | str | None  # Bytes, or a text such as "4G" or "2G..16G".
    time: float | timedelta | str | None  # Seconds, or a text such as "90m" or "1h..8h".
    resources: Mapping[str, float | str] | None  # Named resources and pools, such as {"solver": 1}.

    env: Mapping[str, Word] | None
    cwd: Path | None
    container: Path | None
    container_mounts: Iterable[Path] | None
    container_runtime: Literal["apptainer", "podman"] | None


class CommonOptions(Changes, total=False):
    name: str | None
    shell: bool | None  # The command is one string, for bash.
    clean_env: bool | None
    stdin: Path | None
    stdout: Path | None
    stderr: Path | None
    sources: Iterable[Path] | None  # Files whose change makes a task run again, with `resume`.


class Options(CommonOptions, total=False):
    """The keywords of `submit`, `map` and `sweep`. They mean what the options of `htcgrid submit` do."""

    project: str | None
    key: str | None
    max_failures: int | None
    max_running: int | None
    open: bool | None
    after: Job | Task | Iterable[Job | Task] | None
    after_any: Job | Task | Iterable[Job | Task] | None
    after_each: Job | Iterable[Job] | None
    resume: Job | int | None
    replace: str | None
    mail: str | None


class TaskSpec(CommonOptions, total=False):
    """One task of a job whose tasks differ. What it does not say, it takes from its job."""

    command: Command
    after: Iterable[str] | None  # The names of the tasks that must be done first.


class Update(Changes, total=False):
    command: Command  # It has the job's placeholders.
    shell: bool | None
    max_running: int | None


class ExecutorOptions(Changes, total=False):
    name: str | None
    project: str | None
    clean_env: bool | None
    max_running: int | None
    mail: str | None
