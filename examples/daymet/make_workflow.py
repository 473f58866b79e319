#!/usr/bin/env python3
"""Writes a DAGMan workflow with the shape of a Daymet climate run: 21 steps for each tile of a map."""

import argparse
import shutil
from pathlib import Path

CONTINENT = 263
FIRST = ["stations", "terrain", "weights"]
VARIABLES = ["tmax", "tmin", "prcp"]
MIDDLE = ["select", "screen", "lapse", "interpolate", "smooth"]
LAST = ["combine", "derive", "summary"]

SUBMIT_FILE = """universe = grid
grid_resource = batch htcgrid
executable = step.awk
initialdir = tiles/$(tile)
arguments = "$(tile) $(step) $(parents)"
should_transfer_files = IF_NEEDED
transfer_input_files = $(files)
transfer_output_files = $(step).txt
error = $(step).err
queue
"""


def steps_of_a_tile() -> dict[str, list[str]]:
    """Each step with its parents, in an order that they can run in."""
    steps: dict[str, list[str]] = {}

    def add_chain(names: list[str], parents: list[str]) -> str:
        for name in names:
            steps[name], parents = parents, [name]
        return names[-1]

    fork = add_chain(FIRST, [])
    add_chain(LAST, [add_chain([f"{step}_{variable}" for step in MIDDLE], [fork]) for variable in VARIABLES])
    return steps


def write_workflow(directory: Path, tiles: int) -> int:
    dag, serial = [], ["#!/bin/sh", "set -e", 'cd "$(dirname "$0")"']
    steps = steps_of_a_tile()
    for tile in range(1, tiles + 1):
        (directory / "tiles" / str(tile)).mkdir(parents=True, exist_ok=True)
        for step, parents in steps.items():
            node, names = f"t{tile}_{step}", " ".join(parents)
            files = ",".join(f"{parent}.txt" for parent in parents)
            dag.append(f"JOB {node} step.sub")
            dag.append(f'VARS {node} tile="{tile}" step="{step}" parents="{names}" files="{files}"')
            if parents:
                dag.append(f"PARENT {' '.join(f't{tile}_{parent}' for parent in parents)} CHILD {node}")
            serial.append(f"(cd tiles/{tile} && ../../step.awk {tile} {step} {names})")
    (directory / "daymet.dag").write_text("\n".join([*dag, "RETRY ALL_NODES 2", ""]))
    (directory / "serial.sh").write_text("\n".join([*serial, ""]))
    (directory / "step.sub").write_text(SUBMIT_FILE)
    shutil.copy(Path(__file__).with_name("step.awk"), directory)
    return tiles * len(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="where to write it")
    parser.add_argument("--tiles", type=int, default=CONTINENT, help="by default %(default)s, a continent")
    options = parser.parse_args()
    if options.tiles < 1:
        parser.error("--tiles must be at least 1")
    tasks = write_workflow(options.directory, options.tiles)
    print(f"{tasks:,} tasks. In {options.directory}, run one of these:")
    print("  htcgrid dag daymet.dag --wait\n  condor_submit_dag daymet.dag\n  sh serial.sh")
    print("Each tile's result is then tiles/N/summary.txt.")


if __name__ == "__main__":
    main()
