"""Two copies of a task never run at once, however the first one's launcher was lost."""

import psutil
import pytest

from harness import GATED, is_alive, kill, stopped, until
from schedulers import StandIn

# Its helper has left its session and dropped its environment. The lock stays taken while either lives.
EXCLUSIVE = [
    "sh",
    "-c",
    "exec 9> lock; flock -n 9 || touch overlap; "
    + '[ "$HTCGRID_ATTEMPT" != 1 ] || { setsid env -i sleep 1000 & }; '
    + GATED[2],
]


def is_silent(grid):
    return grid.sql("select count(*) from launcher where is_silent and ended_at is null") == "1"


def finishes_alone_at_the_second_attempt(grid, job):
    grid.gated_pid(attempt=2)
    grid.open_gate()
    grid.cli("wait", job)
    return not (grid.work / "overlap").exists() and grid.reasons(job) == [["launcher_lost", None]]


def test_a_launcher_that_is_away_for_longer_than_its_lease_loses_nothing(make_grid):
    grid = make_grid(settings='lease = "2s"\noffline_limit = "10m"').up(0)
    ticket = grid.ticket()
    away = grid.launcher(ticket, "--slots", 1)
    job = grid.submit("--", *GATED)
    grid.await_running(job)
    grid.launcher(ticket, "--slots", 1)
    with stopped(away.pid):
        until(lambda: is_silent(grid))
        assert "contact" in grid.text("why", job)
        grid.cli("run", "--", "true")
    grid.open_gate()
    grid.cli("wait", job)
    assert grid.reasons(job) == [[None]]


def test_a_partition_whose_launcher_is_out_of_contact_is_kept(make_grid):
    grid = make_grid(settings='lease = "2s"\noffline_limit = "10m"').up(0)
    scheduler = StandIn(grid).add()
    job = grid.submit("--", *GATED)
    launcher = psutil.Process(grid.gated_pid()).parent().ppid()
    with stopped(launcher):
        until(lambda: is_silent(grid))
        scheduler.await_listings(4)
    grid.open_gate()
    grid.cli("wait", job)
    assert grid.reasons(job) == [[None]]
    assert not scheduler.calls("scancel")


@pytest.mark.parametrize("frozen", ["launcher", "launcher and shepherd"])
def test_pitfall_18_a_frozen_launchers_task_is_dead_before_it_runs_elsewhere(make_grid, frozen):
    grid = make_grid(settings='lease = "2s"\noffline_limit = "4s"').up(0)
    ticket = grid.ticket()
    first = grid.launcher(ticket, "--slots", 1)
    # A shepherd that the kernel kills takes only its task's process group along.
    script = EXCLUSIVE[2] if frozen == "launcher" else EXCLUSIVE[2].replace("setsid ", "")
    job = grid.submit("--", "sh", "-c", script)
    shepherd = psutil.Process(grid.gated_pid()).ppid()
    grid.launcher(ticket, "--slots", 1)
    with stopped(first.pid, *[shepherd] * (frozen != "launcher")):
        assert finishes_alone_at_the_second_attempt(grid, job)
    grid.await_launchers(2)
    assert grid.text("cat", job) == "attempt 2\n"


@pytest.mark.parametrize("site", ["local", "manual"])
def test_what_a_killed_launcher_and_shepherd_leave_is_killed_and_the_task_runs_again_at_once(make_grid, site):
    grid = make_grid(settings='offline_limit = "1h"').up(1 if site == "local" else 0)
    if site == "manual":
        ticket = grid.ticket()
        for _ in range(2):
            grid.launcher(ticket, "--slots", 1)
    job = grid.submit("--", *EXCLUSIVE)
    shepherd = psutil.Process(grid.gated_pid()).parent()
    launcher = shepherd.ppid()
    with stopped(launcher):
        kill(shepherd.pid)
        kill(launcher)
    assert finishes_alone_at_the_second_attempt(grid, job)


def test_a_revoked_tickets_task_runs_again_only_once_it_has_stopped(make_grid):
    grid = make_grid(settings='kill_grace = "2s"').up(0)
    grid.launcher(grid.ticket(), "--slots", 1)
    job = grid.submit("--", "sh", "-c", "[ $HTCGRID_ATTEMPT != 1 ] || trap '' TERM; " + EXCLUSIVE[2])
    first = grid.gated_pid()
    [partition] = grid.json("info")["partitions"]
    grid.launcher(grid.ticket(), "--slots", 1)
    assert grid.api("DELETE", f"/v1/tickets/{partition['id']}")[0] == 200
    assert finishes_alone_at_the_second_attempt(grid, job)
    assert not is_alive(first)


def test_a_node_that_slurm_has_given_up_on_may_still_run_its_task(make_grid):
    grid = make_grid(settings='lease = "2s"\noffline_limit = "4s"').up(0)
    scheduler = StandIn(grid).add()
    job = grid.submit("--", *EXCLUSIVE)
    launcher = psutil.Process(grid.gated_pid()).parent().ppid()
    with stopped(launcher):
        scheduler.run("forget", "1", "NODE_FAIL")
        assert finishes_alone_at_the_second_attempt(grid, job)
    until(lambda: not is_alive(launcher))


def test_the_offline_limit_is_at_least_a_lease(make_grid):
    grid = make_grid(settings='offline_limit = "10s"')
    assert "offline_limit must be at least as long as the lease, which is 30s" in grid.refusal("up")
