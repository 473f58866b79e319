"""Turns the arguments of `submit` and `map` into the API's JobDescription. The gateway checks the values."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal, TypedDict, Union

from ._bytes import Word, as_bytes, to_json
from ._errors import Error
from ._job import Job
from ._records import Task
from ._sources import find_sources
from ._environment import SET_FOR_EACH_TASK, current_soft_limits, current_umask, inheritable, own_task

PLACEHOLDER = b"{}"
DEFAULT_PATH = b"/usr/local/bin:/usr/bin:/bin"
Command = Union[Iterable[Word], str, bytes]  # One string needs shell=True.
Locality = Literal["here", "remote gateway", "remote site"]


class Options(TypedDict, total=False):
    """The keywords of `submit` and `map`. They mean what the options of `htcgrid submit` do."""

    name: str | None
    project: str | None
    site: str | None
    key: str | None
    priority: int | None
    retries: int | None
    max_failures: int | None
    max_running: int | None

    cpus: int | None
    gpus: int | None
    nodes: int | None
    mode: Literal["vn", "co"] | None
    memory: int | None  # Bytes.
    time: float | timedelta | None  # Seconds.

    after: Job | Task | Iterable[Job | Task] | None
    after_any: Job | Task | Iterable[Job | Task] | None

    shell: bool | None  # The command is one string, for bash.
    env: Mapping[str, Word] | None
    clean_env: bool | None
    cwd: str | os.PathLike[str] | None
    stdin: str | os.PathLike[str] | None
    stdout: str | os.PathLike[str] | None
    stderr: str | os.PathLike[str] | None


PLAIN = ("name", "project", "site", "key", "priority", "retries", "max_failures", "max_running")
RESOURCES = ("cpus", "gpus", "nodes", "mode", "memory", "time")
STREAMS = ("stdin", "stdout", "stderr")


def describe(
    command: Command, lines: list[bytes], options: Mapping[str, Any], locality: Locality
) -> dict[str, Any]:
    check_names(options)
    given = {name: value for name, value in options.items() if value is not None}
    script = as_script(command) if given.get("shell") else None
    advice = "the command is a list, such as ['echo', 'a'], unless you give shell=True"
    words = as_words(command, advice) if script is None else []
    streams = {name: os.fsencode(given[name]) for name in STREAMS if name in given}
    cwd = os.fsencode(given.get("cwd", ""))
    # As with xargs, an input that is given no place becomes the last argument.
    if lines and words and not any(PLACEHOLDER in text for text in (*words, *streams.values(), cwd)):
        words.append(PLACEHOLDER)
    is_local = locality == "here"
    if locality == "remote site" and cwd and not cwd.startswith((b"/", b"~/")):
        cwd = b"~/" + cwd
    inherited = inheritable(os.environb) if is_local and not given.get("clean_env") else {}
    directory = local_directory(cwd, lines) if is_local else cwd
    variables = given_variables(given, directory)
    environment = {**inherited, **variables}
    runs = words if script is None else [b"/bin/bash", b"-c", script]
    return {
        "command": [to_json(word) for word in words],
        "shell": to_json(script or b""),
        "lines": [to_json(line) for line in lines],
        **{name: given[name] for name in PLAIN if name in given},
        "resources": resources(given),
        **{name: parents(given[name]) for name in ("after", "after_any") if name in given},
        "environment": [to_json(name + b"=" + value) for name, value in environment.items()],
        "inherited": [to_json(name) for name in inherited if name not in variables],
        "sources": sources(runs, lines, directory, environment) if is_local and given.get("key") else [],
        "soft_limits": current_soft_limits() if is_local else [],
        "submitted_by": own_task(),
        "directory": to_json(directory),
        "umask": current_umask(),
        **{name: to_json(path) for name, path in streams.items()},
    }


def check_names(options: Iterable[str]) -> None:
    for name in options:
        if name not in Options.__annotations__:
            raise TypeError(f"there is no option {name!r}; there are {', '.join(Options.__annotations__)}")


def as_words(words: Iterable[Word], advice: str) -> list[bytes]:
    """Refuses a string, which is iterable too, and would be taken letter by letter."""
    if isinstance(words, (str, bytes)) or not isinstance(words, Iterable):
        raise TypeError(f"{advice}, and not {words!r:.80}")
    return [as_bytes(word) for word in words]


def as_script(command: Command) -> bytes:
    if not isinstance(command, (str, bytes)):
        raise TypeError(f"with shell=True the command is one string, and not {command!r:.80}")
    return as_bytes(command)


def as_lines(inputs: Iterable[Word]) -> list[bytes]:
    lines = as_words(inputs, "the inputs are a list or another iterable, such as ['a.txt', 'b.txt']")
    if not lines:  # The gateway would run one task, with {} as it stands.
        raise Error("invalid", "there are no inputs, and a job needs at least one task")
    return lines


def resources(given: Mapping[str, Any]) -> dict[str, Any]:
    needs = {name: given[name] for name in RESOURCES if name in given}
    if isinstance(needs.get("memory"), str):
        raise TypeError("memory is a number of bytes, such as 4 * 2**30")
    if isinstance(needs.get("time"), str):
        raise TypeError("time is a number of seconds, or a timedelta")
    if isinstance(needs.get("time"), timedelta):
        needs["time"] = needs["time"].total_seconds()
    return needs


def parents(after: object) -> list[dict[str, int]]:
    if isinstance(after, Job):
        return [{"job": after.id}]
    if isinstance(after, Task):
        return [{"job": after.job_id, "index": after.index}]
    if isinstance(after, (str, bytes)) or not isinstance(after, Iterable):
        raise TypeError(f"a job can come after a Job or a Task, such as client.job(7), but not {after!r:.80}")
    return [parent for one in after for parent in parents(one)]


def given_variables(given: Mapping[str, Any], directory: bytes) -> dict[bytes, bytes]:
    added = given.get("env", {})
    for name in added:
        if "=" in name:
            raise Error("invalid", f"{name!r} cannot be the name of a variable")
    variables = {os.fsencode(name): as_bytes(value) for name, value in added.items()}
    # A program that passes on all of os.environ does not mean to set these.
    for name in SET_FOR_EACH_TASK + ([b"CUDA_VISIBLE_DEVICES"] if given.get("gpus") else []):
        if variables.get(name) == os.environb.get(name):
            variables.pop(name, None)
    if variables.get(b"PWD", directory) != directory:
        raise Error("invalid", "htcgrid sets PWD to the task's directory, so it cannot be given: use cwd")
    return variables


def sources(
    words: list[bytes], lines: list[bytes], directory: bytes, environment: Mapping[bytes, bytes]
) -> list[dict[str, object]]:
    found = find_sources(
        [os.fsdecode(word) for word in words],
        [os.fsdecode(line) for line in lines],
        os.fsdecode(directory),
        {
            os.fsdecode(name): os.fsdecode(value)
            for name, value in {b"PATH": DEFAULT_PATH, **environment}.items()
        },
    )
    return [{"name": to_json(os.fsencode(name)), "digest": digest} for name, digest in found.items()]


def local_directory(cwd: bytes, lines: list[bytes]) -> bytes:
    start = lines if lines and cwd.startswith(PLACEHOLDER) else [cwd]
    if all(map(os.path.isabs, start)):
        return cwd
    if any(map(os.path.isabs, start)):
        raise Error("invalid", "cwd begins with {}, so the inputs must be all absolute or all relative")
    here = os.getcwdb()
    if lines and PLACEHOLDER in here:
        raise Error("invalid", "the current directory has {} in its name, which would be replaced: leave it")
    return os.path.join(here, cwd) if cwd else here
