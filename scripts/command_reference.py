"""Writes docs/reference/commands.md from the --help of the built programs.

Usage: python3 scripts/command_reference.py [DIRECTORY OF THE PROGRAMS]     By default build/bin.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/reference/commands.md"
OTHER_PROGRAMS = [
    f"htcgrid{suffix}" for suffix in ("-slurm", "-launcher", "d", "-ws", "-gahp", "-info", "-seg")
]

INTRODUCTION = """\
# Commands

<!-- scripts/command_reference.py writes this page. To change it, change a program's --help. -->

This page lists every command of `htcgrid` with its options, and then htcgrid's other programs. Use it
to look up an option. To learn how to run jobs, start with [the user's guide](../guide/jobs.md).
[The glossary](glossary.md) explains the terms. The same text is printed by `--help`, and is in the
manual pages (`man htcgrid`).

```sh
htcgrid run --array 1-10 -- echo task {}    # runs ten tasks, and prints their output
htcgrid run --help                          # shows the options of run
htcgrid site add --help                     # shows the options of a subcommand
```

Durations are written like `90s`, `1h30m` or `01:30:00`, and sizes like `512M` or `4G`. An option that
is marked "repeatable" may be given several times.
"""


def help_of(programs: Path, command: list[str]) -> str:
    return subprocess.check_output([programs / command[0], *command[1:], "--help"], text=True)


def command_groups(help_text: str) -> dict[str, list[str]]:
    """Returns each heading that lists commands, with their names. The manual pages find them alike."""
    sections = re.findall(r"^(\S.*):\n((?:  .*\n)+)", help_text, re.M)
    groups = {heading: re.findall(r"^  ([a-z][a-z-]*)   ", lines, re.M) for heading, lines in sections}
    return {heading: names for heading, names in groups.items() if names}


def as_block(help_text: str) -> str:
    text = re.sub(r"^  -h,--help .*\n", "", help_text, flags=re.M).replace("\nOptions:\n\n", "\n")
    text = re.sub(r"\n{3,}", "\n\n", re.sub(r" +$", "", text, flags=re.M))
    return f"```text\n{text.strip()}\n```\n"


def describe(programs: Path, command: list[str], level: int) -> Iterator[str]:
    """Yields the section of a command, and then those of its subcommands."""
    help_text = help_of(programs, command)
    yield f"{'#' * level} {' '.join(command)}\n"
    yield as_block(help_text)
    for names in command_groups(help_text).values():
        for name in names:
            yield from describe(programs, [*command, name], level + 1)


def make_page(programs: Path) -> str:
    overview = help_of(programs, ["htcgrid"])
    parts = [INTRODUCTION, "## Overview\n", as_block(overview)]
    for heading, names in command_groups(overview).items():
        parts.append(f"## {heading}\n")
        for name in names:
            parts += describe(programs, ["htcgrid", name], level=3)
    parts.append("## Other programs\n")
    for program in OTHER_PROGRAMS:
        parts += describe(programs, [program], level=3)
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(make_page(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "build/bin"))
