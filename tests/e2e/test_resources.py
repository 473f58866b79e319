"""Named resources, fractions of a GPU, and pools."""

import itertools
import json

from harness import GATED, kill, until
from schedulers import StandIn

# A task that notes in the file "use" when it starts and ends.
COUNTED = ["sh", "-c", "echo 1 >> use; sleep 0.05; echo -1 >> use"]
SHOW_DEVICES = ["sh", "-c", "echo $CUDA_VISIBLE_DEVICES; until [ -e go{} ]; do sleep 0.05; done"]


def most_at_once(grid):
    return max(itertools.accumulate(map(int, grid.read("use").split())))


def test_tasks_share_a_gpu_and_a_fraction_never_spans_two(make_grid):
    grid = make_grid().up(8, env={"CUDA_VISIBLE_DEVICES": "5,7"})
    large = grid.submit("--array", "1-3", "--gpus", 0.6, "--", *SHOW_DEVICES)
    grid.await_running(large, 2)
    assert "it needs 0.6 of a GPU, and other tasks are using the resources" in grid.text("why", f"{large}.3")
    grid.cli("cancel", f"{large}.3")
    small = grid.submit("--array", "4-7", "--gpus", 0.2, "--", *SHOW_DEVICES)
    grid.await_running(small, 4)
    assert grid.json("status", small)["resources"]["gpus"] == 0.2
    grid.write({f"go{index}": "" for index in range(8)})
    grid.cli("wait", small, large, status=1)
    assert sorted(grid.text("cat", small).split()) == ["5", "5", "7", "7"]
    assert sorted(grid.text("cat", f"{large}.{index}") for index in (1, 2)) == ["5\n", "7\n"]
    assert grid.text("run", "--resource", "gpus=2", "--shell", "echo $CUDA_VISIBLE_DEVICES") == "5,7\n"
    assert "a fraction of one GPU" in grid.refusal("submit", "--gpus", 1.5, "--", "true")


def test_a_node_offers_what_it_was_told_and_why_names_what_is_short(make_grid):
    grid = make_grid().up(4, "--resource", "FPGA=2", "--resource", "scratch=10.5")
    job = grid.submit("--array", "1-3", "--resource", "fpga=1", "--resource", "scratch=0.5", "--", *GATED)
    grid.await_running(job, 2)
    assert "it needs 1 of 'fpga', and other tasks are using the resources" in grid.text("why", f"{job}.3")
    assert grid.text("run", "--", "echo", "others run") == "others run\n"
    assert "has 2; lower --resource" in grid.refusal("submit", "--resource", "fpga=3", "--", "true")
    assert "resource set tape" in grid.refusal("submit", "--resource", "tape=1", "--", "true")
    grid.open_gate()
    grid.cli("wait", job)
    grid.cli("down")
    assert "NAME=AMOUNT" in grid.refusal("up", "--resource", "fpga")
    grid.cli("up", "--resource", "scratch=0")
    assert grid.json("site", "list")["sites"][0]["node"].keys() == {"cores", "memory", "gpus", "fpga"}


def test_a_batch_site_offers_a_resource_and_gets_no_partition_that_a_pool_would_leave_idle(make_grid):
    grid = make_grid().up(0)
    scheduler = StandIn(grid)
    scheduler.add("--cores", 2, "--resource", "fpga=1", "--fill", "0s")
    grid.cli("resource", "set", "solver", 2)
    job = grid.submit("--array", "1-9", "--resource", "fpga=1", "--resource", "solver=1", "--", *GATED)
    grid.await_running(job, 2)
    scheduler.await_listings(3)
    assert len(scheduler.jobs()) == 2
    grid.open_gate()
    grid.cli("wait", job)


def test_a_pool_holds_across_jobs_dispatchers_and_a_crash(make_grid):
    grid = make_grid().up(4)
    grid.launcher(grid.ticket("--dispatcher", grid.dispatcher()[1]), "--slots", 4)
    grid.await_launchers(2)
    grid.cli("resource", "set", "Solver", 3)
    jobs = [grid.submit("--array", "1-60", "--resource", "solver=1", "--", *COUNTED) for _ in range(2)]
    until(lambda: grid.counts(jobs[0]).get("done", 0) > 10)
    kill(grid.pid("server"))
    grid.cli("wait", *jobs)
    assert most_at_once(grid) <= 3
    assert grid.json("resource", "list") == {"resources": [{"name": "solver", "amount": 3, "used": 0}]}


def test_a_pool_is_raised_emptied_and_removed_while_tasks_wait(make_grid):
    grid = make_grid().up(4)
    grid.cli("resource", "set", "solver", 1)
    job = grid.submit("--array", "1-3", "--resource", "solver=1", "--", *GATED)
    grid.await_running(job)
    assert "other tasks have 1 of the 1 in that pool" in grid.text("why", f"{job}.2")
    assert grid.json("status", job)["resources"]["solver"] == 1
    assert "that pool holds 1" in grid.refusal("submit", "--resource", "solver=2", "--", "true")
    grid.cli("resource", "set", "solver", 2)
    grid.await_running(job, 2)
    assert grid.text("resource", "list").split()[-3:] == ["solver", "2", "2"]
    grid.cli("resource", "remove", "solver")
    grid.open_gate()
    until(lambda: grid.counts(job) == {"done": 2, "ready": 1})
    assert "htcgrid resource set solver" in grid.text("why", job)
    assert "there is no pool" in grid.refusal("resource", "remove", "solver")
    grid.cli("resource", "set", "solver", 1)
    grid.cli("wait", job)


def test_every_front_end_takes_from_a_pool(make_grid):
    grid = make_grid().up(4)
    grid.cli("resource", "set", "solver", 1)
    grid.write(
        {
            "count": f"#!/bin/sh\n#SBATCH --array=1-3\n{COUNTED[2]}\n",
            "three.sub": "executable = count\nshould_transfer_files = no\nqueue 3",
            "one.sub": "executable = count\nshould_transfer_files = no\nqueue",
            "a.dag": "JOB a three.sub\nJOB b one.sub\nJOB c one.sub\nSCRIPT POST c /bin/true\n"
            "JOB d three.sub\nSCRIPT PRE d /bin/true",
            "input": "1\n2\n3\n",
            "tasks": json.dumps([{"command": COUNTED, "resources": {"solver": 1}}] * 3),
        }
    )
    needs = ["--resource", "solver=1"]
    grid.cli("run", *needs, "--file", "count")
    grid.cli("run", *needs, "--file", "three.sub")
    grid.cli("dag", *needs, "--wait", "a.dag")
    grid.cli("farm", *needs, "--input", "input", "--output", "out", "--records", 1, "--", *COUNTED)
    grid.cli("run", "--tasks", "tasks")
    assert most_at_once(grid) == 1 and len(grid.read("use").splitlines()) == 2 * 20
