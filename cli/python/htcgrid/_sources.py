"""Finds the scripts and programs that a command names, so that a key is refused after one has been edited.

The gateway compares only the files that both submissions list, so this need not find all that
libhtcgrid/client/sources.cpp does. Data is left out, since the job itself may change it.
"""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from string import Template

LARGEST_READ = 4 * 2**20  # A larger program is identified by its size and modification time.
SHELL = re.compile(r"(r?ba|da|z|k)?sh")
INTERPRETER = re.compile(SHELL.pattern + r"|t?csh|python[\d.]*|perl|ruby|Rscript|julia|node|lua|source|\.")
WRAPPERS = "env nice time timeout nohup stdbuf taskset numactl exec srun mpirun mpiexec".split()
KEYWORDS = "if then elif else while until do ! {".split()


def find_sources(
    words: Sequence[str], lines: Sequence[str], directory: str, environment: Mapping[str, str]
) -> dict[str, str]:
    """Gives the digests by name. `environment` has the tasks' PATH, and each of the `lines` replaces {}."""
    found = {}
    path = environment["PATH"]
    variables = {"HOME": os.path.expanduser("~"), **environment, "PWD": "."}
    for pattern, is_script in dict.fromkeys(names_in(words, variables)):
        varies = lines and "{}" in pattern
        for name in [pattern.replace("{}", line) for line in lines] if varies else [pattern]:
            is_path = is_script or "/" in name
            file = os.path.join(directory, name) if is_path else shutil.which(name, path=path)
            if file and os.path.isfile(file) and os.access(file, os.R_OK):
                found[name] = digest_of(Path(file))
    return found


def digest_of(file: Path) -> str:
    status = file.stat()
    if status.st_size > LARGEST_READ:
        return "{} {}.{}".format(status.st_size, *divmod(status.st_mtime_ns, 10**9))
    return hashlib.sha256(file.read_bytes()).hexdigest()


def names_in(words: Sequence[str], variables: Mapping[str, str]) -> Iterator[tuple[str, bool]]:
    """Yields each name, and whether it is an interpreter's script, which is not looked for on the PATH."""
    if not words:
        return
    if words[0] in KEYWORDS or re.match(r"\w+=|-|\d+[smhd]?$", words[0]):
        yield from names_in(words[1:], variables)  # It is a keyword, an assignment, or a wrapper's option.
        return
    yield words[0], False
    program = os.path.basename(words[0])
    if program in WRAPPERS:
        yield from names_in(words[1:], variables)
    operand = next((at for at, word in enumerate(words) if at > 0 and not word.startswith("-")), None)
    if operand is None or not INTERPRETER.fullmatch(program):
        return
    if SHELL.fullmatch(program) and any(re.fullmatch(r"-\w*c\w*", word) for word in words[1:operand]):
        for command in simple_commands(words[operand]):
            yield from names_in([expand(word, variables) for word in command], variables)
    elif words[operand - 1] == "-m":
        yield words[operand].replace(".", "/") + ".py", True
    elif words[operand] == "<" and operand + 1 < len(words):
        yield words[operand + 1], True
    else:
        yield words[operand].lstrip("<"), True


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
