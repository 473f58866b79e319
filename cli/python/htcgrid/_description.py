"""Turns the arguments of `submit` and `map` into the API's JobDescription. The gateway checks the values."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from ._bytes import as_bytes, as_words, to_json
from ._container import describe_container
from ._environment import (
    GPU_VARIABLES,
    SET_FOR_EACH_TASK,
    current_soft_limits,
    current_umask,
    inheritable,
    own_task,
)
from ._errors import Error
from ._options import Command, Options, TaskSpec, Update
from ._resources import describe_resources
from ._values import Values

Locality = Literal["here", "remote gateway", "remote site"]

PLAIN = (
    "name",
    "project",
    "site",
    "key",
    "priority",
    "retries",
    "max_failures",
    "max_running",
    "open",
    "mail",
)
PLAIN_FOR_TASK = ("name", "site", "priority", "retries")
COMMAND_ADVICE = "the command is a list, such as ['echo', 'a'], unless you give shell=True"
STREAMS = ("stdin", "stdout", "stderr")


def describe(
    command: Command, values: Values, options: Mapping[str, Any], locality: Locality
) -> dict[str, Any]:
    check_names(options, Options.__annotations__)
    given = {name: value for name, value in options.items() if value is not None}
    script = as_script(command) if given.get("shell") else None
    words = as_words(command, COMMAND_ADVICE) if script is None else []
    streams = {name: os.fsencode(given[name]) for name in STREAMS if name in given}
    cwd = os.fsencode(given.get("cwd", ""))
    is_local = locality == "here"
    if locality == "remote site" and cwd and not cwd.startswith((b"/", b"~/")):
        cwd = b"~/" + cwd
    inherited = inheritable(os.environb) if is_local and not given.get("clean_env") else {}
    directory = local_directory(cwd, values) if is_local else cwd
    variables = given_variables(given, directory)
    needs = describe_resources(given)
    # As with xargs, an input that is given no place becomes the last argument.
    places = itertools.chain(
        (*words, *streams.values(), cwd, as_bytes(given.get("container", ""))),
        map(as_bytes, needs.get("varying_resources", {}).values()),
        (value if values.replace else value.replace(b"{}", b"") for value in variables.values()),
    )
    if values.lines and words and not any(values.occur_in(text.replace(b"{#}", b"")) for text in places):
        words.append(values.plain)
    return {
        "command": [to_json(word) for word in words],
        "shell": to_json(script or b""),
        **values.fields(),
        **{name: given[name] for name in PLAIN if name in given},
        **needs,
        "container": describe_container(given, is_local),
        "source_paths": source_paths(given),
        "environment": [to_json(name + b"=" + value) for name, value in {**inherited, **variables}.items()],
        "inherited": [to_json(name) for name in inherited if name not in variables],
        "soft_limits": current_soft_limits() if is_local else [],
        "submitted_by": own_task(),
        "directory": to_json(directory),
        "umask": current_umask(),
        **{name: to_json(path) for name, path in streams.items()},
    }


def describe_update(options: Mapping[str, Any], directory: bytes) -> dict[str, Any]:
    check_names(options, Update.__annotations__)
    changes = {name: value for name, value in options.items() if name != "max_running"}
    return {
        "changes": describe_task(changes, directory, shell=None),
        "max_running": options.get("max_running"),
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
    fields: dict[str, Any] = {
        **{name: given[name] for name in PLAIN_FOR_TASK if name in given},
        **{name: to_json(os.fsencode(given[name])) for name in STREAMS if name in given},
        **describe_resources(given),
        "container": describe_container(given, is_local=directory.startswith(b"/")),
        "source_paths": source_paths(given),
        "environment": [to_json(name + b"=" + value) for name, value in given_variables(given, cwd).items()],
        "clean_environment": given.get("clean_env"),
        "directory": to_json(cwd) if "cwd" in given else None,
        "after": [to_json(name) for name in as_words(given.get("after", []), "after is a list of names")],
    }
    for name, text in fields.get("varying_resources", {}).items():
        raise Error("invalid", f"{name}: {text!r} is not an amount; only sweep and map take placeholders")
    if "command" in given and given.get("shell", shell):
        fields["shell"] = to_json(as_script(given["command"]))
    elif "command" in given:
        fields["command"] = [to_json(word) for word in as_words(given["command"], COMMAND_ADVICE)]
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def check_names(options: Iterable[str], known: Mapping[str, object]) -> None:
    for name in options:
        if name not in known:
            raise TypeError(f"there is no option {name!r}; there are {', '.join(known)}")


def as_script(command: Command) -> bytes:
    if not isinstance(command, (str, bytes)):
        raise TypeError(f"with shell=True the command is one string, and not {command!r:.80}")
    return as_bytes(command)


def source_paths(given: Mapping[str, Any]) -> list[Any]:
    return [to_json(path) for path in as_words(given.get("sources", []), "sources is a list of paths")]


def given_variables(given: Mapping[str, Any], directory: bytes) -> dict[bytes, bytes]:
    added = given.get("env", {})
    for name in added:
        if "=" in name:
            raise Error("invalid", f"{name!r} cannot be the name of a variable")
    variables = {os.fsencode(name): as_bytes(value) for name, value in added.items()}
    # A program that passes on all of os.environ does not mean to set these.
    for name in SET_FOR_EACH_TASK + (GPU_VARIABLES if given.get("gpus") else []):
        if variables.get(name) == os.environb.get(name):
            variables.pop(name, None)
    if variables.get(b"PWD", directory) != directory:
        raise Error("invalid", "htcgrid sets PWD to the task's directory, so it cannot be given: use cwd")
    return variables


def local_directory(cwd: bytes, values: Values) -> bytes:
    are_absolute = set(map(os.path.isabs, values.fill(cwd) if values.begin(cwd) else [cwd]))
    if are_absolute == {True}:
        return cwd
    if True in are_absolute:
        raise Error("invalid", "cwd begins with {}, so the inputs must be all absolute or all relative")
    here = os.getcwdb()
    if values.occur_in(here):
        cause = "the current directory has {} in its name, which would be replaced as a placeholder"
        raise Error("invalid", f"{cause}: change to another directory")
    return os.path.join(here, cwd) if cwd else here
