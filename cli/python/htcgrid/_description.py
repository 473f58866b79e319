"""Turns the arguments of `submit` and `map` into the API's JobDescription. The gateway checks the values."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal

from ._bytes import Word, as_bytes, to_json
from ._errors import Error
from ._options import Command, Options, TaskSpec
from ._sources import find_sources
from ._environment import SET_FOR_EACH_TASK, current_soft_limits, current_umask, inheritable, own_task

PLACEHOLDER = b"{}"
DEFAULT_PATH = b"/usr/local/bin:/usr/bin:/bin"
Locality = Literal["here", "remote gateway", "remote site"]

PLAIN = ("name", "project", "site", "key", "priority", "retries", "max_failures", "max_running", "open")
PLAIN_FOR_TASK = ("name", "site", "priority", "retries")
RESOURCES = ("cpus", "gpus", "nodes", "ranks", "mode", "memory", "time")
COMMAND_ADVICE = "the command is a list, such as ['echo', 'a'], unless you give shell=True"
STREAMS = ("stdin", "stdout", "stderr")


def describe(
    command: Command, lines: list[bytes], options: Mapping[str, Any], locality: Locality
) -> dict[str, Any]:
    check_names(options, Options.__annotations__)
    given = {name: value for name, value in options.items() if value is not None}
    script = as_script(command) if given.get("shell") else None
    words = as_words(command, COMMAND_ADVICE) if script is None else []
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
        "environment": [to_json(name + b"=" + value) for name, value in environment.items()],
        "inherited": [to_json(name) for name in inherited if name not in variables],
        "sources": sources(runs, lines, directory, environment) if is_local and given.get("key") else [],
        "soft_limits": current_soft_limits() if is_local else [],
        "submitted_by": own_task(),
        "directory": to_json(directory),
        "umask": current_umask(),
        **{name: to_json(path) for name, path in streams.items()},
    }


def describe_tasks(tasks: Iterable[TaskSpec], directory: bytes, shell: bool | None) -> list[dict[str, Any]]:
    """A task's relative `cwd` starts at `directory`, and `shell` is the default of that option."""
    if isinstance(tasks, Mapping) or not isinstance(tasks, Iterable):
        raise TypeError("the tasks are a list of dictionaries, such as [{'command': ['echo', 'a']}]")
    described = [describe_task(task, directory, shell) for task in tasks]
    if not described:
        raise Error("invalid", "the list of tasks is empty")
    return described


def describe_task(task: Mapping[str, Any], directory: bytes, shell: bool | None) -> dict[str, Any]:
    if not isinstance(task, Mapping):
        raise TypeError(f"a task is a dictionary, such as {{'command': ['echo', 'a']}}, and not {task!r:.80}")
    check_names(task, TaskSpec.__annotations__)
    given = {name: value for name, value in task.items() if value is not None}
    if not isinstance(given.get("shell", False), bool):
        raise TypeError("shell is True or False: write {'command': 'echo a', 'shell': True}")
    cwd = os.fsencode(given.get("cwd", ""))
    cwd = cwd if cwd.startswith(b"~/") else os.path.join(directory, cwd)
    fields = {
        **{name: given[name] for name in PLAIN_FOR_TASK if name in given},
        **{name: to_json(os.fsencode(given[name])) for name in STREAMS if name in given},
        "resources": resources(given),
        "environment": [to_json(name + b"=" + value) for name, value in given_variables(given, cwd).items()],
        "clean_environment": given.get("clean_env"),
        "directory": to_json(cwd) if "cwd" in given else None,
        "after": [to_json(name) for name in as_words(given.get("after", []), "after is a list of names")],
    }
    if "command" in given and given.get("shell", shell):
        fields["shell"] = to_json(as_script(given["command"]))
    elif "command" in given:
        fields["command"] = [to_json(word) for word in as_words(given["command"], COMMAND_ADVICE)]
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def check_names(options: Iterable[str], known: Mapping[str, object]) -> None:
    for name in options:
        if name not in known:
            raise TypeError(f"there is no option {name!r}; there are {', '.join(known)}")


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
    needs = {**given.get("resources", {}), **{name: given[name] for name in RESOURCES if name in given}}
    if isinstance(needs.get("memory"), str):
        raise TypeError("memory is a number of bytes, such as 4 * 2**30")
    if isinstance(needs.get("time"), str):
        raise TypeError("time is a number of seconds, or a timedelta")
    if isinstance(needs.get("time"), timedelta):
        needs["time"] = needs["time"].total_seconds()
    return needs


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
