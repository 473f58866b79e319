"""Runs clang-tidy on each C++ file of a finished build, except those that have passed as they now are."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
COMMANDS = BUILD / "tidy"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "htcgrid" / "tidy"


def included_files() -> dict[Path, list[Path]]:
    """Each source, with everything that the compiler read for it."""
    listing = subprocess.check_output(["ninja", "-C", BUILD, "-t", "deps"], text=True)
    lists = [[BUILD / line.strip() for line in block.splitlines()[1:]] for block in listing.split("\n\n")]
    return {files[0].resolve(): files for files in lists if files}


@cache
def digest_of(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).digest()


def fingerprint(source: Path, command: str, inputs: list[Path], version: bytes) -> str:
    digest = hashlib.sha256(version + command.replace(str(ROOT), "").encode())
    settings = [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(ROOT)]
    for file in inputs + [file for file in settings if file.exists()]:
        digest.update(digest_of(file))
    return digest.hexdigest()


def sources_in(file: Path) -> list[Path]:
    """The build compiles several sources as one file. Some checks look only at the one they are given."""
    if file.name.startswith("unity_"):
        return [Path(name).resolve() for name in re.findall(r'#include "(.*)"', file.read_text())]
    return [file]


def check(source: Path, stamp: Path) -> bool:
    if stamp.exists():
        return True
    result = subprocess.run([TIDY, "--quiet", "-p", COMMANDS, source], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([TIDY, "--version"])
    inputs = included_files()
    stamps, commands = {}, []
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        compiled = Path(entry["file"]).resolve()
        flags = entry["command"].partition(" -o ")[0]
        headers = [file for file in inputs[compiled] if file.suffix not in (".cpp", ".cxx")]
        for source in sources_in(compiled):
            if not source.is_relative_to(BUILD):
                commands.append(
                    {**entry, "file": str(source), "command": f"{flags} -c {shlex.quote(str(source))}"}
                )
                stamps[source] = PASSED / fingerprint(source, flags, [source, *headers], version)
    COMMANDS.mkdir(exist_ok=True)
    (COMMANDS / "compile_commands.json").write_text(json.dumps(commands))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(check, stamps, stamps.values()))) else 1


if __name__ == "__main__":
    sys.exit(main())
