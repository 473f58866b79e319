"""SIGTERM, as at the end of a batch job, ends a waiting command and not its job. Ctrl-C cancels the job."""

import re
import signal
import subprocess
import sys
from pathlib import Path

from harness import GATED, PATIENCE, ROOT, stopped, until
from soap import shell

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
SCRIPT = f"[ {{}} = 1 ] || {{ {GATED[2]}; }}; echo {{}}"
SWEEP = ["run", "--key", "sweep", "--array", "1-6", "--", "sh", "-c", SCRIPT]
WHOLE = "1\n" + "".join(f"attempt 1\n{index}\n" for index in range(2, 7))


def start_sweep(grid):
    run = grid.start("htcgrid", *SWEEP, **PIPES)
    assert run.stdout.readline() == b"1\n"
    return run


def test_the_same_command_finishes_a_terminated_run_and_prints_all_of_it(grid):
    run = start_sweep(grid)
    run.terminate()
    assert run.wait(PATIENCE) == 128 + signal.SIGTERM and b"Job 1 goes on" in run.stderr.read()
    run = start_sweep(grid)
    run.send_signal(signal.SIGHUP)
    assert run.wait(PATIENCE) == -signal.SIGHUP
    grid.cli("retry", 1)
    grid.open_gate()
    assert grid.text(*SWEEP) == WHOLE
    assert grid.reasons(1) == [[None]] * 6


def test_the_same_command_finishes_a_run_that_was_terminated_along_with_its_gateway(grid):
    run = start_sweep(grid)
    run.terminate()
    grid.cli("down")
    run.wait(PATIENCE)
    grid.open_gate()
    assert re.sub(r"attempt \d\n", "", grid.text(*SWEEP)).split() == list("123456")


def test_a_reader_that_is_terminated_first_does_not_cancel_the_job(grid):
    script = f"if [ {{}} = 1 ]; then seq 100000; else {GATED[2]}; fi"
    run = grid.start("htcgrid", "run", "--array", "1-2", "--", "sh", "-c", script, **PIPES)
    assert run.stdout.read(1) == b"1"

    def is_writing():
        return "pipe_write" in Path(f"/proc/{run.pid}/wchan").read_text()

    until(is_writing)
    # The stopped gateway keeps `run` waiting however slow this test is, and would obey a cancel afterwards.
    with stopped(grid.pid("server")):
        run.stdout.close()
        until(lambda: not is_writing())
        run.terminate()
        assert run.wait(PATIENCE) == 128 + signal.SIGTERM
    grid.open_gate()
    grid.cli("wait", 1)


def test_ctrl_c_still_cancels_for_good(grid):
    run = start_sweep(grid)
    run.send_signal(signal.SIGINT)
    assert run.wait(PATIENCE) == 1
    grid.cli("retry", 1)
    assert grid.counts(1) == {"done": 1, "cancelled": 5}


def test_a_terminated_ws_client_leaves_its_job_and_says_how_to_come_back(gram):
    grid = gram.grid
    grid.write({"job.xml": f"<job><directory>{grid.work}</directory>{shell(GATED[2])}</job>"})
    client = grid.start("htcgrid-ws", "-submit", "-s", "-F", gram.url, "-f", "job.xml", env=gram.env, **PIPES)
    grid.gated_pid()
    client.terminate()
    assert client.wait(PATIENCE) == 128 + signal.SIGTERM
    grid.write({"job.epr": client.stderr.read().partition(b"save this:\n")[2]})
    grid.open_gate()
    assert gram.ws("-monitor", "-s", "-j", "job.epr").stdout == b"attempt 1\n"


def test_a_tests_process_can_be_interrupted():
    assert subprocess.run(["sh", "-c", "kill -INT $$"]).returncode == -signal.SIGINT


def test_that_holds_when_the_tests_are_started_in_the_background():
    test = f"{__file__}::{test_a_tests_process_can_be_interrupted.__name__}"
    command = ["sh", "-c", '"$@" & wait $!', "sh", sys.executable, "-B", "-m", "pytest", "-q", test]
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    assert result.returncode == 0, result.stdout
