"""Times short jobs on a real Slurm, and through htcgrid's Slurm commands on that same Slurm.

Usage: slurm_commands.py sbatch|engine [JOBS]
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from commands import output_of, report
from homes import fresh_home, quietly
from slurm import TUNING, await_empty_queue, slurm_rig

# It runs so many jobs in a folder, with the commands of a PATH, and checks their results.
Workload = Callable[[int, Path, str], None]

SBATCH_LOOP = """
cd "$2"
for ((i = 0; i < $1; i++)); do sbatch --quiet job.sh || exit; done
while [ -n "$(squeue --noheader --format=%i)" ]; do sleep 0.1; done
"""

PYTHON = Path("/var/cache/htcgrid-engines/bin/python")
# The engine is submitit, since its jobs start quickly and it needs no accounting database. Each job is
# submitted by itself, as most engines do.
WORKFLOW = """
import sys, submitit
count, folder = int(sys.argv[1]), sys.argv[2]
executor = submitit.AutoExecutor(folder, cluster="slurm")
executor.update_parameters(timeout_min=5, cpus_per_task=1)
jobs = [executor.submit(pow, number, 2) for number in range(count)]
assert [job.result() for job in jobs] == [number**2 for number in range(count)]
"""


def call_sbatch(jobs: int, folder: Path, path: str) -> None:
    (folder / "job.sh").write_text("#!/bin/sh\necho done\n")
    output_of("env", f"PATH={path}", "bash", "-c", SBATCH_LOOP, "bash", jobs, folder)
    done = [file.read_text() for file in folder.glob("slurm-*.out")].count("done\n")
    if done != jobs:
        raise SystemExit(f"only {done} of {jobs} jobs have left their result")


def run_engine(jobs: int, folder: Path, path: str) -> None:
    if not PYTHON.exists():
        raise SystemExit(f"{PYTHON} is absent: 'scripts/test --all' installs it, with submitit")
    # The rig's sacct complains each time that submitit asks it, since there is no accounting.
    quietly("env", f"PATH={path}", PYTHON, "-c", WORKFLOW, jobs, folder)


def seconds_for(workload: Workload, jobs: int, path: str) -> float:
    """It waits for Slurm's queue to empty afterwards, so htcgrid always starts without a partition."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        workload(jobs, Path(folder), path)
        seconds = time.monotonic() - began
        await_empty_queue()
    return seconds


def compare(name: str, settings: str, workload: Workload, jobs: int, rounds: int = 3) -> None:
    with slurm_rig(settings), fresh_home(slots=0):
        report("site", "add", "rig", "--scheduler", "slurm", "--idle", "5s")
        paths = os.environ["PATH"], output_of("sh", "-c", 'eval "$(htcgrid env --slurm)"; echo "$PATH"')
        pairs = [[seconds_for(workload, jobs, path) for path in paths] for _ in range(rounds)]
        if (submitted := report("status", "last")["id"]) != jobs * rounds:
            raise SystemExit(f"htcgrid was given {submitted} jobs, and not {jobs * rounds}")
    direct, ours = (statistics.median(column) for column in zip(*pairs))
    ratios = [direct / ours for direct, ours in pairs]
    print(
        f"{name}: {direct:.1f} s on Slurm, and {ours:.1f} s through htcgrid: "
        f"{statistics.median(ratios):.1f} times as fast ({min(ratios):.1f}, {max(ratios):.1f})"
    )


def main() -> None:
    workloads = {
        "sbatch": (call_sbatch, 1000, "calls of sbatch"),
        "engine": (run_engine, 200, "jobs of submitit"),
    }
    workload, usual_count, what = workloads[sys.argv[1]]
    jobs = int(sys.argv[2]) if sys.argv[2:] else usual_count
    print(f"\n{jobs:,} {what}, with htcgrid from a cold start; medians of 3 alternating rounds")
    compare("Slurm's defaults", "", workload, jobs)
    compare("Tuned for short jobs", TUNING, workload, jobs)


if __name__ == "__main__":
    main()
