"""Running and timing commands."""

import json
import subprocess
import time
from pathlib import Path
from typing import Any

PROGRAM = "/bin/true"


def output_of(*command: object, stdin: str = "") -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def timed(*command: object, stdin: str = "") -> float:
    began = time.monotonic()
    output_of(*command, stdin=stdin)
    return time.monotonic() - began


def report(*command: str) -> Any:
    return json.loads(output_of("htcgrid", *command, "--json"))


def pid_of(role: str) -> int:
    return int(next(process["pid"] for process in report("info")["processes"] if process["role"] == role))


def peak_of(pid: int) -> float:
    """Returns the process's peak resident memory."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) * 1024 / 1e6


def peak_megabytes(role: str) -> float:
    return peak_of(pid_of(role))
