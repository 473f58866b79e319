"""A scheduler's job number alone is never trusted, since numbers are given out again."""

import fcntl
import json

import pytest

from harness import until
from schedulers import COMMANDS, StandIn


@pytest.fixture
def grid(make_grid):
    return make_grid().up(0)


def batch_partitions(grid):
    return [one for one in grid.json("partitions", "--all")["partitions"] if one["site"] == "batch"]


def rename_first_job(scheduler, rename):
    with (scheduler.directory / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        jobs = scheduler.jobs()
        jobs[0]["name"] = rename(jobs[0]["name"])
        (scheduler.directory / "renamed").write_text(json.dumps(jobs))
        (scheduler.directory / "renamed").rename(scheduler.directory / "jobs.json")


def queue_partition(grid, kind="slurm", *options):
    size = [] if kind in ("slurm", "cobalt-bgl") else ["--cores", 4]
    scheduler = StandIn(grid, kind, capacity=0).add(*size, *options)
    job = grid.submit("--", "true")
    until(lambda: any(one["handle"] for one in batch_partitions(grid)))
    return scheduler, job


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_partition_is_released_without_cancelling_the_job_that_has_its_number_now(grid, kind):
    scheduler, job = queue_partition(grid, kind)
    rename_first_job(scheduler, lambda _: "thesis")
    grid.cli("cancel", job)
    until(lambda: {one["state"] for one in batch_partitions(grid)} == {"ended"})
    assert scheduler.jobs()[0]["state"] == "queued"


def test_a_job_with_the_number_of_a_partition_is_not_taken_for_it(grid):
    scheduler, job = queue_partition(grid, "slurm", "--patience", "3s")
    rename_first_job(scheduler, lambda _: "thesis")
    until(lambda: len(scheduler.jobs()) == 2)
    assert "batch job 1 was accepted, but the scheduler no longer lists it" in str(batch_partitions(grid))
    assert scheduler.calls("scancel") == []


def test_nothing_is_cancelled_while_there_is_no_listing(grid):
    scheduler, job = queue_partition(grid)
    scheduler.set(fault="list-fails")
    grid.cli("cancel", job)
    until(lambda: batch_partitions(grid)[0]["state"] == "draining")
    scheduler.await_listings(3)
    assert scheduler.calls("scancel") == []
    scheduler.set(fault="")
    until(lambda: scheduler.jobs()[0]["state"] == "CANCELLED")


def test_a_job_is_known_though_the_site_gives_a_name_or_a_filter_adds_to_it(grid):
    scheduler, job = queue_partition(grid, "slurm", "--arg=-J", "--arg=pilot")
    rename_first_job(scheduler, lambda name: f"physics.{name}")
    grid.cli("cancel", job)
    until(lambda: scheduler.jobs()[0]["state"] == "CANCELLED")
