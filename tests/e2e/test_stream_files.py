"""A file named by --stdout or --stderr keeps what it held, and gets each task's output whole and once."""

import pytest

from harness import GATED, kill, until

HALF_A_LINE = "printf 'task {} begins, '; " + GATED[2]


def test_a_single_tasks_file_keeps_what_it_held_and_grows_live(grid):
    grid.write({"log": "earlier\n"})
    job = grid.submit("--stdout", "log", "--", "sh", "-c", "echo now; " + GATED[2])
    until(lambda: grid.read("log") == "earlier\nnow\n")
    grid.open_gate()
    grid.cli("wait", job)
    assert grid.read("log") == "earlier\nnow\nattempt 1\n"


def test_a_single_tasks_file_loses_the_output_of_an_interrupted_attempt(grid):
    grid.write({"log": "earlier\n"})
    job = grid.submit("--stdout", "log", "--", "sh", "-c", "echo now; " + GATED[2])
    until(lambda: grid.read("log") == "earlier\nnow\n")
    kill(grid.pid("launcher"))
    grid.gated_pid(attempt=2)
    grid.open_gate()
    grid.cli("wait", job)
    assert grid.read("log") == "earlier\nnow\nattempt 2\n"


def test_retry_takes_the_failed_output_out_of_a_single_tasks_file(grid):
    grid.write({"log": "earlier\n"})
    grid.cli("run", "--stdout", "log", "--", "sh", "-c", "echo $HTCGRID_ATTEMPT; [ -e go ]", status=1)
    assert grid.read("log") == "earlier\n1\n"
    grid.open_gate()
    grid.cli("retry", "last")
    grid.cli("wait", "last")
    assert grid.read("log") == "earlier\n2\n"


@pytest.mark.parametrize("lines", [1, 30_000])
def test_a_shared_file_gets_each_tasks_output_in_one_piece(grid, lines):
    grid.write({"log": "earlier\n"})
    script = f"printf 'begin '; yes {{}} | head -{lines}; echo end >&2"
    grid.cli("run", "--array", "1-20", "--stdout", "log", "--stderr", "log", "--", "sh", "-c", script)
    first, *pieces = grid.read("log").split("begin ")
    assert first == "earlier\n"
    assert sorted(pieces) == sorted(f"{index}\n" * lines + "end\n" for index in range(1, 21))
    assert [path.name for path in grid.work.iterdir()] == ["log"]
    until(lambda: not list(grid.home.glob("**/appends/*")))


def test_a_shared_file_gets_nothing_from_interrupted_attempts(grid):
    job = grid.submit("--array", "1-2", "--stdout", "log", "--", "sh", "-c", HALF_A_LINE)
    grid.gated_pid(1), grid.gated_pid(2)
    kill(grid.pid("launcher"))
    grid.gated_pid(1, attempt=2), grid.gated_pid(2, attempt=2)
    grid.open_gate()
    grid.cli("wait", job)
    assert sorted(grid.read("log").splitlines()) == [f"task {index} begins, attempt 2" for index in (1, 2)]


def test_a_shared_file_gets_only_the_last_attempt_of_a_task_that_fails(grid):
    script = "echo {} $HTCGRID_ATTEMPT; [ {}$HTCGRID_ATTEMPT = 12 ]"
    grid.cli("run", "--array", "1-2", "--retries", 2, "--stdout", "log", "--", "sh", "-c", script, status=1)
    assert sorted(grid.read("log").splitlines()) == ["1 2", "2 3"]


def test_output_that_was_added_just_before_its_launcher_died_is_not_added_again(grid):
    job = grid.submit("--array", "1-2", "--stdout", "log", "--", "sh", "-c", HALF_A_LINE)
    grid.await_running(job, 2)
    launcher, server = grid.pid("launcher"), grid.pid("server")
    with grid.locked("claim"):
        grid.open_gate()
        until(lambda: len(list(grid.home.glob("**/appends/*"))) == 2 == grid.read("log").count("\n"))
        kill(launcher)
        kill(server)
    grid.cli("wait", job)
    assert grid.reasons(job) == [["launcher_lost", None]] * 2
    assert sorted(grid.read("log").splitlines()) == [f"task {index} begins, attempt 1" for index in (1, 2)]


def test_a_task_whose_shared_file_cannot_be_written_fails(grid):
    script = "echo x; rm -rf d; touch d"
    grid.cli("run", "--array", "1-2", "--stdout", "d/log", "--", "sh", "-c", script, status=1)
    assert "done" not in grid.counts("last")
