"""Running and timing commands."""

import json
import subprocess
import time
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
