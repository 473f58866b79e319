"""A real Slurm, of four nodes with four cores each."""

import json
import re

import pytest

from harness import GATED, needs_all, until
from schedulers import MPI_PROGRAM

pytestmark = [needs_all, pytest.mark.core]


@pytest.fixture
def grid(machine, make_grid):
    grid = make_grid(home_name="a home, 100%j")
    machine.start_slurm()
    grid.prefix = machine.enter
    return grid.up(0)


def add_site(grid, machine, *options):
    variable = "SLURM_CONF=" + machine.variables()["SLURM_CONF"]
    return grid.json("site", "add", "rig", "--scheduler", "slurm", "--env", variable, *options)


def test_5000_tasks_of_two_projects_outlast_their_partitions_and_leave_nothing(machine, grid):
    add_site(grid, machine, "--nodes", 2, "--time", "20s", "--max-partitions", 2, "--idle", "2s")
    # Eight slots need at least 25 seconds for each job.
    jobs = [
        grid.submit("--project", project, "--array", "1-2500", "--time", "5s", "--", "sleep", "0.08")
        for project in ("alpha", "beta")
    ]
    for job in jobs:
        until(lambda: grid.counts(job).get("done", 0) > 1250)
    grid.cli("wait", *jobs)
    until(lambda: not machine.squeue() and not grid.json("partitions")["partitions"])

    assert grid.sql("select count(*), count(reason) from attempt") == "5000|0"
    served = grid.sql(
        "select json_agg(served) from (select handle, count(distinct host) as nodes, count(*) as tasks, "
        "array_agg(distinct needs.project) as projects from attempt "
        "join launcher on launcher.id = launcher_id join partition on partition.id = partition_id, "
        "queue_by_id((select queue_id from job where id = attempt.job_id)) as needs group by 1) as served"
    )
    accounts = dict(line.split() for line in machine.squeue("-t", "all", "-o", "%i %a"))
    assert 4 <= len(json.loads(served)) <= len(accounts) <= 12
    for partition in json.loads(served):
        assert partition["projects"] == [accounts[partition["handle"]]]
    # A partition that starts as its job ends may have run the last tasks before its second node connects.
    spreads = [partition["nodes"] for partition in json.loads(served) if partition["tasks"] > 300]
    assert len(spreads) >= 4 and set(spreads) == {2}
    assert not any(one["failed"] for one in grid.json("partitions", "--all")["partitions"])
    assert [(one["project"], one["tasks"]) for one in grid.json("usage")["usage"]] == [
        ("alpha", 2500),
        ("beta", 2500),
    ]
    assert not list(grid.home.glob("batch/*"))


def test_a_script_keeps_its_layout_of_ranks_and_threads(machine, grid):
    add_site(grid, machine, "--idle", "1s")
    show = "srun sh -c 'echo $SLURM_NTASKS $SLURM_CPUS_PER_TASK $OMP_NUM_THREADS $SLURMD_NODENAME'"
    grid.write({"hybrid.sh": f"#!/bin/sh\n#SBATCH -N 2 --ntasks-per-node=2 -c 2 -t 1 -o out\n{show}\n"})
    grid.cli("run", "--file", "hybrid.sh")
    lines = grid.read("out").splitlines()
    assert [line.split()[:3] for line in lines] == [["4", "2", "2"]] * 4
    assert sorted(map(lines.count, set(lines))) == [2, 2]


def test_a_two_node_mpi_job_runs_between_two_serial_stages(machine, grid):
    add_site(grid, machine, "--idle", "1s")
    (grid.work / "sum.c").write_text(MPI_PROGRAM)
    build = grid.submit("--", "mpicc.mpich", "-o", "sum", "sum.c")
    # Without -genvnone each rank would get the first node's variables.
    start = ["mpiexec.mpich", "-genvnone", "-n", 4, "./sum", "SLURMD_NODENAME"]
    parallel = grid.submit(
        "--after", build, "--nodes", 2, "--cpus", 2, "--time", "1m", "--stdout", "sum.txt", "--", *start
    )
    lines = grid.text("run", "--after", parallel, "--", "sort", "sum.txt").splitlines()
    assert [line.split()[:2] for line in lines] == [[str(rank), "6"] for rank in range(4)]
    assert len({line.split()[2] for line in lines}) == 2
    assert grid.json("status", parallel)["resources"]["nodes"] == 2
    events = grid.api("GET", f"/v1/jobs/{parallel}/events")[1]["events"]
    assert [one["state"] for one in events if not one["tasks"]] == ["waiting", "ready", "running", "done"]
    until(lambda: not machine.squeue())
    [own] = [one for one in grid.json("partitions", "--all")["partitions"] if one["job"] == parallel]
    assert machine.squeue("-t", "all", "-j", own["handle"], "-o", "%D %l") == ["2 3:00"]

    failing = grid.cli("run", "--nodes", 2, "--", "srun", "sh", "-c", "echo $SLURM_NODEID; exit 7", status=7)
    assert sorted(failing.stdout.split()) == [b"0", b"1"]


def test_slurms_own_refusals_reasons_and_signals_reach_the_user(machine, grid):
    site = add_site(grid, machine, "--nodes", 4, "--max-partitions", 2, "--poll", "1s")
    assert (site["node"]["cores"], site["time_limit"], site["max_nodes"]) == (4, 600, 4)
    # The checks of `site add` have used up some of the scheduler's numbers.
    first = int(re.search(r"works: batch job (\d+) had 2 launchers", grid.text("site", "test", "rig"))[1])
    running = grid.submit("--", *GATED)
    grid.gated_pid()
    behind = grid.submit("--project", "other", "--", "true")
    waiting = rf"batch job {first + 2} \(the scheduler says: (Resources|Priority)"
    until(lambda: re.search(waiting, grid.text("why", behind)))
    grid.cli("cancel", behind)
    machine.run("scancel", first + 1)
    grid.gated_pid(attempt=2)
    grid.open_gate()
    grid.cli("wait", running)
    # Slurm signals the four nodes one by one, so the task may go to another of them first.
    *interruptions, last = grid.reasons(running)[0]
    assert last is None and 1 <= len(interruptions) <= 4
    assert set(interruptions) <= {"launcher_stopped", "launcher_lost"}

    adding = ["site", "add", "rig", "--scheduler", "slurm", "--arg=--constraint=none"]
    assert "Invalid feature specification" in grid.refusal(*adding, env=machine.variables())
    add_site(grid, machine, "--arg=--time=11", "--idle", "0s")
    assert re.search("would never start.*: Partition", grid.text("site", "test", "rig", status=1))
    add_site(grid, machine, "--cores", 2, "--memory", "1G", "--idle", "0s")
    until(lambda: not machine.squeue())
    assert grid.text("run", "--mode", "co", "--", "printenv", "HTCGRID_CPUS") == "2\n"


def test_a_launcher_started_by_hand_takes_its_cores_and_deadline_from_the_allocation(machine, grid):
    grid.cli("ticket", "my.ticket")
    grid.start("srun", "-N2", "-c3", "-t2", "htcgrid-launcher", "my.ticket", env=machine.variables())
    grid.await_launchers(2)
    assert grid.json("info")["slots"]["total"] == 6
    too_long = grid.submit("--time", "115s", "--", "true")
    grid.cli("run", "--time", "30s", "--", "true")
    assert "it needs 1m55s of time" in grid.text("why", too_long)
