"""Measures htcgrid from a cold start beside a job array, on one real Slurm of four 8-core nodes."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from commands import PROGRAM, output_of, report, timed

RIG = Path(__file__).resolve().parent.parent / "tests" / "rigs" / "slurm"
# Slurm's own advice for many short jobs. It about doubles the array's rate.
TUNING = "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,default_queue_depth=1000"


def await_empty_queue() -> None:
    while output_of("squeue", "-h"):
        time.sleep(0.1)


def array_rate(rig: str, tasks: int) -> float:
    records = Path(rig, "log", "jobcomp")
    before = records.read_text().count("JobState=COMPLETED")
    began = time.monotonic()
    output_of("sbatch", f"--array=1-{tasks}", "--output=/dev/null", "--wrap", PROGRAM)
    await_empty_queue()
    seconds = time.monotonic() - began
    if (done := records.read_text().count("JobState=COMPLETED") - before) != tasks:
        raise SystemExit(f"only {done} of the array's {tasks} jobs have completed")
    return tasks / seconds


def cold_rate(tasks: int) -> float:
    """The gateway is up, and has no partition and no launcher."""
    seconds = timed("htcgrid", "run", "--array", f"1-{tasks}", "--", PROGRAM)
    if (done := report("status", "last")["counts"]["done"]) != tasks:
        raise SystemExit(f"only {done} of {tasks} tasks are recorded as done")
    await_empty_queue()
    return tasks / seconds


def compare(name: str, settings: str, array_tasks: int, rounds: int, tasks: int = 20_000) -> None:
    with tempfile.TemporaryDirectory() as rig, tempfile.TemporaryDirectory() as home:
        os.environ.update(HTCGRID_HOME=home, SLURM_CONF=f"{rig}/slurm.conf", EXTRA_CONF=settings)
        os.chdir(home)
        output_of(RIG, "start", rig)
        try:
            output_of("htcgrid", "up", "--slots", 0)
            report("site", "add", "rig", "--scheduler", "slurm", "--idle", "1s")
            pairs = [(array_rate(rig, array_tasks), cold_rate(tasks)) for _ in range(rounds)]
        finally:
            output_of("htcgrid", "down")
            output_of(RIG, "stop", rig)
            os.chdir("/")
    array, ours = (statistics.median(column) for column in zip(*pairs))
    ratios = [ours / array for array, ours in pairs]
    print(
        f"{name}: an array of {array_tasks:,} runs {array:.1f} a second, and {tasks:,} tasks {ours:,.0f}: "
        f"{statistics.median(ratios):.0f} times as many ({min(ratios):.0f}, {max(ratios):.0f})"
    )


if __name__ == "__main__":
    print(f"\n{PROGRAM} on Slurm, with htcgrid from a cold start; medians of 3 alternating rounds")
    compare("Slurm's defaults", "", 320, 3)
    compare("Tuned for short jobs", TUNING, 1000, 3)
