"""A workflow's status and retries take its child jobs into account."""

import json

import pytest

from harness import until

STEP = """#!/bin/sh
echo $1 >> ran
[ $1 != b ] || { until [ -e go ]; do sleep 0.05; done; sleep 1; [ -e mended ]; }
"""
NESTED_DAGS = {
    "step": STEP,
    "step.sub": "executable = step\narguments = $(JOB)\nqueue\n",
    "inner.dag": "JOB a step.sub\nJOB b step.sub\nPARENT a CHILD b\n",
    "middle.dag": "SUBDAG EXTERNAL inner inner.dag\nJOB c step.sub\nPARENT inner CHILD c\n",
    "outer.dag": "SUBDAG EXTERNAL middle middle.dag\nJOB d step.sub\n"
    "PARENT middle CHILD d\nFINAL z step.sub\n",
}
OUTER, MIDDLE, INNER = 1, 2, 3


@pytest.fixture
def nested(grid):
    grid.write(NESTED_DAGS)
    grid.cli("dag", "outer.dag")
    until(lambda: (grid.work / "ran").exists() and "b" in grid.read("ran"))
    return grid


def first_node(grid):
    return grid.api("GET", f"/v1/jobs/{OUTER}/tasks?joined=1")[1]["tasks"][0]


def await_failure(grid):
    grid.open_gate()
    until(lambda: grid.json("status", OUTER)["ended"])
    assert grid.counts(OUTER) == {"failed": 1, "cancelled": 1, "done": 1}


def test_a_node_runs_for_as_long_as_its_child_job_does(nested):
    grid = nested
    assert grid.json("status", OUTER)["state"] == "running"
    assert grid.counts(OUTER) == {"running": 1, "waiting": 2}
    for state, nodes in (("running", ["middle"]), ("waiting", ["d", "z"])):
        assert [task["line"] for task in grid.json("status", OUTER, "--state", state)["tasks"]] == nodes
    node = first_node(grid)
    assert node["child_job"] == MIDDLE and [attempt["ended"] for attempt in node["history"]] == [None]
    for target in (OUTER, f"{OUTER}.1"):
        assert f"runs as job {MIDDLE}" in grid.text("why", target)
    for state, listed in (("R", "1_1\n"), ("PD", "1_2\n1_3\n")):
        assert grid.call("htcgrid-slurm", "squeue", "-hr", "-t", state, "-o", "%i").stdout.decode() == listed

    grid.cli("hold", OUTER)
    assert grid.json("status", OUTER)["state"] == "held" and grid.counts(OUTER) == {"held": 3}
    grid.cli("release", OUTER)
    grid.write({"mended": ""})
    grid.open_gate()
    grid.cli("wait", OUTER)
    [attempt], child = first_node(grid)["history"], grid.json("status", MIDDLE)
    assert attempt["ended"] - attempt["started"] >= child["ended"] - child["started"] - 0.1 > 0.9
    assert len(grid.tasks(OUTER)[0]["history"]) == 2
    assert json.loads(grid.text("results", f"{OUTER}.1", "--json"))["run_time"] > 0.9


def test_a_retry_in_the_innermost_job_finishes_every_workflow_above_it(nested):
    grid = nested
    await_failure(grid)
    grid.cli("retry", INNER)
    assert grid.counts(OUTER) == {"running": 1, "waiting": 2}
    until(lambda: grid.json("status", OUTER)["ended"])
    grid.write({"mended": ""})
    grid.cli("retry", f"{INNER}.b")
    grid.cli("wait", OUTER)
    assert "".join(grid.read("ran").split()) == "abzbzbcdz"
    assert grid.counts(OUTER) == {"done": 3} and grid.sql("select sum(active_children) from job") == "0"


def test_a_child_job_that_a_later_run_has_replaced_cannot_be_retried(nested):
    grid = nested
    await_failure(grid)
    grid.cli("retry", OUTER)
    until(lambda: grid.json("status", OUTER)["ended"])
    assert "is an earlier run of task 1.1" in grid.refusal("retry", INNER)
    assert grid.json("status", INNER)["state"] == "failed"
    assert "".join(grid.read("ran").split()) == "abzbz"


@pytest.mark.parametrize(
    "lines, options",
    [
        ("ABORT-DAG-ON inner 1\nFINAL z step.sub\n", []),
        ("", ["--max-failures", 1]),
        ("SCRIPT DEFER 4 1 POST inner post $RETURN\n", []),
    ],
)
def test_a_retry_of_a_child_job_continues_a_workflow_that_was_stopped_or_had_paused(grid, lines, options):
    post = "#!/bin/sh\n[ -e paused ] || { touch paused; exit 4; }; exit $1"
    grid.write({**NESTED_DAGS, "post": post, "go": "", "w.dag": NESTED_DAGS["middle.dag"] + lines})
    grid.cli("dag", "w.dag", *options)
    until(lambda: grid.json("status", 1)["ended"])
    grid.write({"mended": ""})
    grid.cli("retry", 2)
    grid.cli("wait", 1)
    assert "".join(grid.read("ran").split()).replace("z", "") == "abbc" and list(grid.counts(1)) == ["done"]


def test_a_cancelled_node_has_no_success_and_gives_no_run_time_to_estimate_by(nested):
    grid = nested
    assert grid.json("status", OUTER)["mean_run_time"] is None
    grid.cli("cancel", OUTER)
    until(lambda: grid.json("status", MIDDLE)["ended"])
    node = first_node(grid)
    [attempt] = node["history"]
    assert (node["exit_code"], attempt["reason"]) == (None, "cancelled")
    assert "succeeded" not in grid.text("status", f"{OUTER}.1")
