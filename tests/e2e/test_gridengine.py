"""A real Grid Engine, of two hosts that have networks of their own."""

import subprocess

import pytest

from harness import RIGS, needs_all, until

pytestmark = needs_all


@pytest.fixture
def grid(make_grid):
    grid = make_grid(home_name="a home")
    rig = grid.base / "rig"
    subprocess.run(
        [RIGS / "gridengine", "start", rig], check=True, env={"PATH": "/usr/bin:/bin", "SLOTS": "3"}
    )
    grid.on_close.append(lambda: subprocess.run([RIGS / "gridengine", "stop", rig], check=True))
    grid.prefix = [rig / "enter"]
    return grid.up(0)


def test_tasks_run_on_both_hosts_and_leave_nothing(grid):
    site = grid.json(
        "site", "add", "ge", "--scheduler", "sge", "--nodes", 2, "--idle", "1s", "--max-partitions", 1
    )
    assert (site["node"]["cores"], site["max_nodes"]) == (3, 2)
    job = grid.submit("--project", "alpha", "--array", "1-300", "--", "sh", "-c", "sleep 0.1; hostname")
    grid.await_launchers(2)
    assert grid.json("info")["slots"]["total"] == 6
    assert b"alpha" in grid.call("qstat", "-j", 1).stdout
    grid.cli("wait", job)
    assert set(grid.text("cat", job).split()) == {"sge1", "sge2"}

    ranks = grid.text("run", "--nodes", 2, "--", "mpiexec.mpich", "-n", 6, "hostname")
    assert sorted(ranks.split()) == ["sge1"] * 3 + ["sge2"] * 3
    until(lambda: not grid.call("qstat").stdout and not grid.json("partitions")["partitions"])
    assert not any(one["failed"] for one in grid.json("partitions", "--all")["partitions"])


def test_what_goes_wrong_is_explained_and_cleared(grid):
    add = ["site", "add", "ge", "--scheduler", "gridengine"]
    assert "the queues are: all.q" in grid.refusal(*add, "--queue", "none.q")
    assert "the queue's limit is 1d" in grid.refusal(*add, "--time", "25h")
    for options, words in {
        ("--pe", "other"): "parallel environment",
        ("--arg=-o", "--arg=/no/such/place"): "can't open output file",
        ("--nodes", 2, "--address", "127.0.0.1", "--patience", "3s"): "The nodes cannot reach the dispatcher",
    }.items():
        grid.cli(*add, *options)
        assert words in grid.text("site", "test", "ge", status=1)
    assert not grid.call("qstat").stdout
