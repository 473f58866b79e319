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


class CommonOptions(TypedDict, total=False):
    name: str | None
    site: str | None
    priority: int | None
    retries: int | None

    cpus: int | None
    gpus: float | None
    nodes: int | None
    ranks: int | None
    mode: Literal["vn", "co"] | None
    memory: int | None  # Bytes.
    time: float | timedelta | None  # Seconds.
    resources: Mapping[str, float] | None  # Named resources and pools, such as {"solver": 1}.

    shell: bool | None  # The command is one string, for bash.
    env: Mapping[str, Word] | None
    clean_env: bool | None
    cwd: str | os.PathLike[str] | None
    stdin: str | os.PathLike[str] | None
    stdout: str | os.PathLike[str] | None
    stderr: str | os.PathLike[str] | None


class Options(CommonOptions, total=False):
    """The keywords of `submit` and `map`. They mean what the options of `htcgrid submit` do."""

    project: str | None
    key: str | None
    max_failures: int | None
    max_running: int | None
    open: bool | None
    after: Job | Task | Iterable[Job | Task] | None
    after_any: Job | Task | Iterable[Job | Task] | None


class TaskSpec(CommonOptions, total=False):
    """One task of a job whose tasks differ. What it does not say, it takes from its job."""

    command: Command
    after: Iterable[str] | None  # The names of the tasks that must be done first.
