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
from tempfile import NamedTemporaryFile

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


def run_tidy(source: Path, *options: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([TIDY, "--quiet", "-p", COMMANDS, *options, source], capture_output=True, text=True)


def joined(sources: list[Path]) -> str:
    """Their text as one file, less the includes that an earlier one has."""
    kept: list[str] = []
    for source in sources:
        included = {line for line in kept if line.startswith("#include")}
        kept += [line for line in source.read_text().splitlines(keepends=True) if line not in included]
    return "".join(kept)


def pass_together(sources: list[Path]) -> bool:
    """Most of the time goes on headers, which are read only once this way."""
    with NamedTemporaryFile("w") as text, NamedTemporaryFile("w") as overlay:
        print(joined(sources), file=text, flush=True)
        # In the first one's place, so that it gets their flags and settings.
        stand_in = {"type": "file", "name": str(sources[0]), "external-contents": text.name}
        print(
            json.dumps({"version": 0, "use-external-names": False, "roots": [stand_in]}),
            file=overlay,
            flush=True,
        )
        return run_tidy(sources[0], f"--vfsoverlay={overlay.name}").returncode == 0


def passes_alone(source: Path) -> bool:
    result = run_tidy(source)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def check(stamps: dict[Path, Path]) -> bool:
    """Of sources that are compiled together. A finding is looked for again file by file, for its place."""
    due = [source for source, stamp in stamps.items() if not stamp.exists()]
    passed = due if len(due) > 1 and pass_together(due) else list(filter(passes_alone, due))
    for source in passed:
        stamps[source].touch()
    return passed == due


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([TIDY, "--version"])
    inputs = included_files()
    batches, commands = [], []
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        compiled = Path(entry["file"]).resolve()
        flags = entry["command"].partition(" -o ")[0]
        headers = [file for file in inputs[compiled] if file.suffix not in (".cpp", ".cxx")]
        stamps = {}
        for source in sources_in(compiled):
            if not source.is_relative_to(BUILD):
                commands.append(
                    {**entry, "file": str(source), "command": f"{flags} -c {shlex.quote(str(source))}"}
                )
                stamps[source] = PASSED / fingerprint(source, flags, [source, *headers], version)
        batches.append(stamps)
    COMMANDS.mkdir(exist_ok=True)
    (COMMANDS / "compile_commands.json").write_text(json.dumps(commands))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(check, batches))) else 1


if __name__ == "__main__":
    sys.exit(main())
