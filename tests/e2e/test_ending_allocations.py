"""No ending that the end of an allocation may have caused is recorded as the task's own."""

import os
import signal

import pytest

from harness import GATED, is_alive, until

# At the first attempt this child sleeps, and is the first process that the allocation's end reaches.
CHILD = (
    "sh -c 'echo first; "
    "[ $HTCGRID_ATTEMPT -gt 1 ] || { echo $$ > .$$; mv .$$ pid.1.1; exec sleep 1000; }; echo last'"
)
SCRIPTS = {
    "exits with 0": f"{CHILD} | sort",
    "exits with 1": f"{CHILD} || exit 1",
    "exits with 143": f"{CHILD}; exit $?",
    "dies of the signal": f"exec {CHILD}",
}


@pytest.fixture
def grid(make_grid):
    return make_grid(settings="max_losses = 0").up(0)


def await_age(grid, seconds):
    """A result is held back in proportion to its task's length."""
    until(lambda: grid.sql(f"select now() - started_at > '{seconds}s' from claim") == "t")


@pytest.mark.parametrize("ending", SCRIPTS)
def test_a_task_that_is_signalled_before_its_launcher_runs_again(grid, ending):
    ticket = grid.ticket()
    launcher = grid.launcher(ticket, "--slots", 1)
    job = grid.submit("--", "sh", "-c", SCRIPTS[ending])
    child = grid.gated_pid()
    await_age(grid, 2)
    os.kill(child, signal.SIGTERM)
    until(lambda: not is_alive(child))
    launcher.terminate()
    launcher.wait()
    grid.launcher(ticket, "--slots", 1)
    grid.cli("wait", job)
    assert grid.reasons(job) == [["launcher_stopped", None]]
    assert grid.text("cat", job) == "first\nlast\n"


def test_after_sigcont_a_launcher_takes_no_task_and_sends_no_result(grid):
    launcher = grid.launcher(grid.ticket(), "--slots", 1)
    job = grid.submit("--array", "1-2", "--", "sh", "-c", f"touch began.{{}}; {CHILD} | sort")
    child = grid.gated_pid()
    launcher.send_signal(signal.SIGCONT)
    os.kill(child, signal.SIGTERM)
    until(lambda: not is_alive(child))
    assert "done" not in grid.counts(job)
    launcher.terminate()
    launcher.wait()
    assert grid.reasons(job) == [["launcher_stopped"], []]
    assert not (grid.work / "began.2").exists()


def test_a_sigcont_that_nothing_follows_costs_nothing(grid):
    launcher = grid.launcher(grid.ticket(), "--slots", 1)
    job = grid.submit("--array", "1-2", "--", *GATED)
    grid.gated_pid()
    launcher.send_signal(signal.SIGCONT)
    grid.open_gate()
    grid.cli("wait", job)
    assert grid.reasons(job) == [[None], [None]]


def test_a_signal_that_only_the_task_gets_is_its_own_failure(grid):
    grid.launcher(grid.ticket(), "--slots", 1)
    grid.cli("run", "--", "sh", "-c", "kill $$", status=128 + signal.SIGTERM)
    assert grid.reasons("last") == [["signal"]]


def test_a_gateway_inside_a_batch_job_holds_results_back_too(make_grid):
    grid = make_grid().up(1, env={"SLURM_JOB_ID": "7"})
    job = grid.submit("--", "sh", "-c", SCRIPTS["exits with 0"])
    child, launcher = grid.gated_pid(), grid.pid("launcher")
    await_age(grid, 2)
    os.kill(child, signal.SIGTERM)
    until(lambda: not is_alive(child))
    os.kill(launcher, signal.SIGTERM)
    grid.cli("wait", job)
    assert grid.reasons(job) == [["launcher_stopped", None]]
