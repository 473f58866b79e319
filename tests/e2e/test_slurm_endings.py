"""A real Slurm ends a partition that is full of tasks. None of them is recorded as done or failed for it."""

import pytest

from harness import needs_all, until

pytestmark = needs_all

TASKS = 64
PREEMPTION = """
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
PartitionName=urgent Nodes=ALL PriorityTier=9
"""
# When the child is killed, the task exits with 0 or 1, or dies of the same signal.
TASK = """#!/bin/sh
work() { [ -e go ] || { touch "began.$1"; sleep 1000; }; }
case $(($1 % 4)) in
0) work "$1"; [ ! -e go ] || echo whole ;;
1) work "$1" && echo whole || exit 1 ;;
2) { work "$1" && echo whole; } | cat ;;
3) [ -e go ] || { touch "began.$1"; exec sleep 1000; }; echo whole ;;
esac
"""


@pytest.fixture
def grid(machine, make_grid):
    grid = make_grid()
    machine.start_slurm(nodes=2, cpus=TASKS // 2, settings=PREEMPTION)
    grid.prefix = machine.enter
    variable = "SLURM_CONF=" + machine.variables()["SLURM_CONF"]
    grid.up(0).cli(
        *("site", "add", "rig", "--scheduler", "slurm", "--env", variable),
        *("--nodes", 2, "--max-partitions", 1, "--poll", "1s"),
    )
    return grid


@pytest.mark.parametrize("ending", ["scancel", "time limit", "preemption"])
def test_every_task_runs_again_and_none_is_blamed(machine, grid, ending):
    grid.write({"task": TASK})
    job = grid.submit("--array", f"1-{TASKS}", "--", "./task", "{}")
    until(lambda: len(list(grid.work.glob("began.*"))) == TASKS)
    [batch_job] = machine.squeue("-o", "%i")

    if ending == "scancel":
        machine.run("scancel", batch_job)
    elif ending == "time limit":
        # The launchers leave before a limit that they know of, so this one is a surprise to them.
        machine.run("scontrol", "update", f"JobId={batch_job}", "EndTime=now+1")
    else:
        machine.run(*"sbatch --partition=urgent --nodes=2 --exclusive --output=/dev/null --wrap=true".split())
    until(lambda: all(grid.reasons(job)))
    state = {"scancel": "CANCELLED", "time limit": "TIMEOUT", "preemption": "PREEMPTED"}[ending]
    until(lambda: machine.squeue("-t", "all", "-j", batch_job, "-o", "%T") == [state])
    grid.open_gate()
    # Those that have begun again meanwhile are asleep as well.
    for again in machine.squeue("-p", "short", "-o", "%i"):
        machine.run("scancel", again)

    grid.cli("wait", job)
    assert grid.text("cat", job) == "whole\n" * TASKS
    for *interruptions, last in grid.reasons(job):
        assert last is None and interruptions
        assert set(interruptions) <= {"launcher_stopped", "launcher_lost"}


def test_brief_tasks_that_run_one_at_a_time_are_whole_by_slurms_warning_alone(machine, grid):
    script = "{ echo first && sleep 0.02 && echo last; } | cat"
    job = grid.submit("--array", "1-100000%1", "--", "sh", "-c", script)

    def await_progress():
        done = grid.counts(job).get("done", 0)
        until(lambda: grid.counts(job).get("done", 0) > done + 5)

    for _ in range(3):
        await_progress()
        [batch_job] = machine.squeue("-tR", "-o", "%i")
        machine.run("scancel", batch_job)
        until(lambda: batch_job not in machine.squeue("-o", "%i"))
    await_progress()
    grid.cli("hold", job)
    until(lambda: set(grid.counts(job)) == {"held", "done"})
    assert grid.text("cat", job) == "first\nlast\n" * grid.counts(job)["done"]
