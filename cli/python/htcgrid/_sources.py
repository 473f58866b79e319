"""Finds the scripts, programs and data of a job, so that a key or `resume` notices when one has been edited.

The names and digests are those of libhtcgrid/client/sources.cpp.
"""

from __future__ import annotations

import hashlib
import itertools
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from string import Template
from typing import Any, Literal

from ._bytes import text_of, to_json
from ._values import Values

Role = Literal["program", "script", "data"]  # Only a program is looked for on the PATH.

DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"
FIRST_TASKS = 1000  # Without a key or `resume`, later tasks are not looked at.
LARGEST_READ = 4 * 2**20  # A larger program is identified by its size and modification time.
SHELL = re.compile(r"(r?ba|da|z|k)?sh")
INTERPRETER = re.compile(SHELL.pattern + r"|t?csh|python[\d.]*|perl|ruby|Rscript|julia|node|lua|source|\.")
WRAPPERS = "env nice time timeout nohup stdbuf taskset numactl exec srun mpirun mpiexec".split()
KEYWORDS = "if then elif else while until do ! {".split()


def find_sources(job: Mapping[str, Any], values: Values) -> list[dict[str, object]]:
    """Returns the `sources` of a JobDescription."""
    resumes = job.get("resume") is not None
    most = None if resumes or job.get("key") or job["source_paths"] else FIRST_TASKS
    environment = dict(text_of(entry).split("=", 1) for entry in job["environment"])
    variables = {"HOME": os.path.expanduser("~"), "PATH": DEFAULT_PATH, **environment, "PWD": "."}
    home = text_of(job["directory"])
    patterns = dict.fromkeys(
        (name, role, text_of(task.get("directory", job["directory"])))
        for task in itertools.islice(job.get("tasks") or [job], most)
        for name, role in names_in_task({**job, **task, **own_command(task)}, variables)
    )
    found: dict[str, dict[str, object]] = {}
    for pattern, role, directory in patterns:
        is_path = role != "program" or "/" in pattern
        # Both parts are filled in at once, so that they get the values of the same task.
        for filled in itertools.islice(values.fill(os.fsencode(f"{pattern}\0{directory}")), most):
            name, place = os.fsdecode(filled).split("\0")
            listed = ("< " if role == "data" else "") + (
                os.path.join(place, name) if is_path and place != home else name
            )
            if listed in found:
                continue
            file = os.path.join(place, name) if is_path else shutil.which(name, path=variables["PATH"])
            if file and os.access(file, os.R_OK) and (role == "data" or os.path.isfile(file)):
                found[listed] = describe_source(Path(file), role, resumes)
    return [{"name": to_json(os.fsencode(name)), **source} for name, source in found.items()]


def own_command(task: Mapping[str, Any]) -> dict[str, Any]:
    """A task that has a command of either kind takes neither kind from its job."""
    command = {"command": task.get("command", []), "shell": task.get("shell", "")}
    return command if any(command.values()) else {}


def describe_source(file: Path, role: Role, with_time: bool) -> dict[str, object]:
    entries = [file, *entries_below(file)] if role == "data" else [file]
    times = [entry.lstat().st_ctime_ns for entry in entries]
    times += [entry.stat().st_ctime_ns for entry in entries if entry.exists()]
    changed = max(times) // 1000
    digest = str(changed) if role == "data" else digest_of(file)
    return {"digest": digest, "changed": changed / 10**6 if with_time else None}


def entries_below(path: Path) -> Iterator[Path]:
    visited = set()
    for directory, directories, files in os.walk(path, followlinks=True):
        visited.add(os.path.realpath(directory))
        yield from (Path(directory, name) for name in directories + files)
        # Links may form a loop.
        directories[:] = [
            name for name in directories if os.path.realpath(Path(directory, name)) not in visited
        ]


def digest_of(file: Path) -> str:
    status = file.stat()
    if status.st_size > LARGEST_READ:
        return "{} {}.{}".format(status.st_size, *divmod(status.st_mtime_ns, 10**9))
    return hashlib.sha256(file.read_bytes()).hexdigest()


def names_in_task(task: Mapping[str, Any], variables: Mapping[str, str]) -> Iterator[tuple[str, Role]]:
    yield from names_in([text_of(word) for word in task["command"]], variables)
    yield from names_in_script(text_of(task["shell"]), variables)
    if task["container"] and (image := text_of(task["container"]["image"])).startswith("/"):
        yield image, "script"
    for path in task["source_paths"] + ([task["stdin"]] if task.get("stdin") else []):
        yield text_of(path), "data"


def names_in_script(script: str, variables: Mapping[str, str]) -> Iterator[tuple[str, Role]]:
    directory = ""
    for command in simple_commands(script):
        words = [expand(word, variables) for word in command]
        if len(words) == 2 and words[0] in ("cd", "pushd"):
            directory = os.path.join(directory, words[1])
        for name, role in names_in(words, variables):
            yield name, role
            # The `cd` may have been in a subshell, so both files count.
            if directory and (role == "script" or "/" in name):
                yield os.path.join(directory, name), role


def names_in(words: Sequence[str], variables: Mapping[str, str]) -> Iterator[tuple[str, Role]]:
    if not words:
        return
    if words[0] in KEYWORDS or re.match(r"\w+=|-|\d+[smhd]?$", words[0]):
        yield from names_in(words[1:], variables)  # It is a keyword, an assignment, or a wrapper's option.
        return
    yield words[0], "program"
    program = os.path.basename(words[0])
    if program in WRAPPERS:
        yield from names_in(words[1:], variables)
    operand = next((at for at, word in enumerate(words) if at > 0 and not word.startswith("-")), None)
    if operand is None or not INTERPRETER.fullmatch(program):
        return
    if SHELL.fullmatch(program) and any(re.fullmatch(r"-\w*c\w*", word) for word in words[1:operand]):
        yield from names_in_script(words[operand], variables)
    elif words[operand - 1] == "-m":
        yield words[operand].replace(".", "/") + ".py", "script"
    elif words[operand] == "<" and operand + 1 < len(words):
        yield words[operand + 1], "script"
    else:
        yield words[operand].lstrip("<"), "script"


def expand(word: str, variables: Mapping[str, str]) -> str:
    """Replaces ~, $NAME and ${NAME}, as far as their values are known."""
    return Template(re.sub(r"^~/", "$HOME/", word)).safe_substitute(variables)


def simple_commands(script: str) -> list[list[str]]:
    """Splits a shell's script at its operators, as far as it can be read."""
    lexer = shlex.shlex(script, posix=True, punctuation_chars=";&|()\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word.strip(";&|()\n"):
                commands[-1].append(word)
            else:
                commands.append([])
    except ValueError:
        pass  # A quotation mark is left open, as it may be in a comment or a here-document.
    return commands
