"""Times a workflow of short jobs on a real Slurm, and through htcgrid's Slurm commands on that same Slurm.

The engine is submitit, since its jobs start quickly and it needs no accounting database.
Usage: engine.py [JOBS]
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from commands import output_of, report
from homes import fresh_home, quietly
from slurm import TUNING, await_empty_queue, slurm_rig

PYTHON = Path("/var/cache/htcgrid-engines/bin/python")
# Each job is submitted by itself, as most engines do, and the time includes reading every result.
WORKFLOW = """
import sys, submitit
count, folder = int(sys.argv[1]), sys.argv[2]
executor = submitit.AutoExecutor(folder, cluster="slurm")
executor.update_parameters(timeout_min=5, cpus_per_task=1)
jobs = [executor.submit(pow, number, 2) for number in range(count)]
assert [job.result() for job in jobs] == [number**2 for number in range(count)]
"""


def workflow_seconds(jobs: int, path: str) -> float:
    """It waits for Slurm's queue to empty afterwards, so htcgrid always starts without a partition."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        # The rig's sacct complains each time that submitit asks it, since there is no accounting.
        quietly("env", f"PATH={path}", PYTHON, "-c", WORKFLOW, jobs, folder)
        seconds = time.monotonic() - began
        await_empty_queue()
    return seconds


def compare(name: str, settings: str, jobs: int, rounds: int = 3) -> None:
    with slurm_rig(settings), fresh_home(slots=0):
        report("site", "add", "rig", "--scheduler", "slurm", "--idle", "5s")
        paths = os.environ["PATH"], output_of("sh", "-c", 'eval "$(htcgrid env --slurm)"; echo "$PATH"')
        pairs = [[workflow_seconds(jobs, path) for path in paths] for _ in range(rounds)]
        if (submitted := report("status", "last")["id"]) != jobs * rounds:
            raise SystemExit(f"htcgrid was given {submitted} jobs, and not {jobs * rounds}")
    direct, ours = (statistics.median(column) for column in zip(*pairs))
    ratios = [direct / ours for direct, ours in pairs]
    print(
        f"{name}: {direct:.1f} s on Slurm, and {ours:.1f} s through htcgrid: "
        f"{statistics.median(ratios):.1f} times as fast ({min(ratios):.1f}, {max(ratios):.1f})"
    )


if __name__ == "__main__":
    if not PYTHON.exists():
        raise SystemExit(f"{PYTHON} is absent: 'scripts/test --all' installs it, with submitit")
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    print(f"\n{count} jobs of submitit's, with htcgrid from a cold start; medians of 3 alternating rounds")
    compare("Slurm's defaults", "", count)
    compare("Tuned for short jobs", TUNING, count)
