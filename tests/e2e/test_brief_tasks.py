"""Very brief tasks go to a shepherd several at a time, and none of that shows."""

import os
from collections import Counter

import psutil
import pytest

from harness import is_alive, kill, until

TASKS = 1500
# One in the midst of the stream waits for a gate.
STREAM = [
    *("--array", f"1-{TASKS}", "--", "sh", "-c"),
    "echo {} >> seen; [ {} = 1000 ] || exit 0; echo $$ > .$$; mv .$$ pid.1.$HTCGRID_ATTEMPT; "
    "until [ -e go ]; do sleep 0.05; done",
]


def runs(grid):
    return Counter(map(int, grid.read("seen").split())) if (grid.work / "seen").exists() else Counter()


def test_a_long_task_among_brief_ones_holds_back_no_other_and_can_be_cancelled(grid):
    job = grid.submit(*STREAM)
    task = grid.gated_pid()
    until(lambda: grid.counts(job) == {"running": 1, "done": TASKS - 1})
    grid.cli("cancel", f"{job}.1000")
    assert not is_alive(task)
    assert runs(grid) == Counter(range(1, TASKS + 1))
    assert Counter(map(tuple, grid.reasons(job))) == {(None,): TASKS - 1, ("cancelled",): 1}


def test_after_a_hold_or_a_cancel_what_has_run_is_what_is_recorded(grid):
    job = grid.submit("--array", "1-1000000", "--", "sh", "-c", "echo {} >> seen")
    for action, least in (("hold", 500), ("hold", 1000), ("cancel", 1500)):
        grid.cli("release", job)
        until(lambda: len(runs(grid)) > least)
        grid.cli(action, job)
        until(lambda: not {"running", "ready"} & set(grid.counts(job)))
        recorded = grid.sql("select task_index, reason is null from attempt").split()
        done = {int(row[:-2]) for row in recorded if row.endswith("t")}
        assert done <= set(runs(grid)) <= {int(row[:-2]) for row in recorded}
        assert set(runs(grid).values()) == {1}


def test_when_a_shepherd_dies_every_task_that_it_may_have_run_has_a_recorded_cause(grid):
    launcher = psutil.Process(grid.pid("launcher"))
    job = grid.submit("--array", "1-4000", "--", "sh", "-c", "echo {} >> seen")
    for least in (1000, 2000):
        until(lambda: len(runs(grid)) > least)
        kill(until(launcher.children)[0].pid)
    grid.cli("wait", job)
    counts = runs(grid)
    for index, history in enumerate(grid.reasons(job), 1):
        assert 1 <= counts[index] <= len(history)
        assert history[-1] is None and set(history[:-1]) <= {"launcher_lost"}


@pytest.mark.parametrize(
    "change", ["echo x >>in", "chmod 600 in", "touch new", "rm in", "mv in d/in; touch in"]
)
def test_what_a_task_does_to_its_directory_never_reaches_the_next(grid, change):
    grid.write({"in": "input", "d/other": ""})
    look = "echo $(stat -c %a in) $(cat in) $(ls . d)"
    script = f"{look}; echo $PWD >&2; [ $(($HTCGRID_TASK_INDEX % 7)) != 0 ] || {{ {change}; }}"
    result = grid.cli("run", "--array", "1-300", "--input", "in", "--input", "d", "--shell", script)
    assert set(result.stdout.decode().splitlines()) == {"644 input .: d in d: other"}
    directories = set(result.stderr.decode().split())
    assert len(directories) == 300
    until(lambda: not any(map(os.path.exists, directories)))


def test_a_brief_task_among_others_is_held_to_its_memory_limit(grid):
    # On a busy machine the task is not brief. It then keeps its memory until a scan has seen it.
    code = "import time; kept = 80_000_000 * chr(1); time.time() - $began > 0.1 and time.sleep(600)"
    script = '[ {} != 400 ] || { began=$(date +%s.%N); exec /usr/bin/python3 -S -c "' + code + '"; }'
    grid.cli("run", "--array", "1-500", "--memory", "50M", "--", "sh", "-c", script, status=1)
    assert grid.counts(1) == {"done": 499, "failed": 1} and grid.reasons(1)[399] == ["out_of_memory"]
