"""Measures htcgrid from a cold start beside a job array, on one real Slurm of four 8-core nodes."""

import contextlib
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from commands import PROGRAM, output_of, report
from homes import fresh_home, seconds_to_run

RIG = Path(__file__).resolve().parent.parent / "tests" / "rigs" / "slurm"
# Slurm's own advice for many short jobs. It about doubles the array's rate.
TUNING = "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,default_queue_depth=1000"


@contextlib.contextmanager
def slurm_rig(settings: str = "") -> Iterator[str]:
    with tempfile.TemporaryDirectory() as rig:
        os.environ.update(SLURM_CONF=f"{rig}/slurm.conf", EXTRA_CONF=settings)
        output_of(RIG, "start", rig)
        try:
            yield rig
        finally:
            output_of(RIG, "stop", rig)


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
    """Measures from a gateway that is up, but has no partition and no launcher."""
    seconds = seconds_to_run(tasks, PROGRAM)
    await_empty_queue()
    return tasks / seconds


def compare(name: str, settings: str, array_tasks: int, rounds: int, tasks: int = 20_000) -> None:
    with slurm_rig(settings) as rig, fresh_home(slots=0):
        report("site", "add", "rig", "--scheduler", "slurm", "--idle", "1s")
        pairs = [(array_rate(rig, array_tasks), cold_rate(tasks)) for _ in range(rounds)]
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
