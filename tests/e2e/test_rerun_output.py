"""A reader that follows a task live gets one attempt's output, or is told that it got a mixture."""

import contextlib
import subprocess

import psutil
import pytest

import gram5
from harness import GATED, kill, until
from soap import shell

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
FIRST = "one\ntwo\n"
# For each: what the second attempt prints before and after the gate, and whether it begins with FIRST.
RERUNS = {
    "the same": ("one\n", "two\nthree\n", True),
    "other": ("uno\n", "dos\n", False),
    "less": ("", "one\n", False),
    "nothing": ("", "", False),
}


def write_script(grid, rerun):
    before, after, _ = RERUNS[rerun]
    gate = GATED[-1].removesuffix("; echo attempt $HTCGRID_ATTEMPT")
    script = f"cd {grid.work}; cat before.$HTCGRID_ATTEMPT; {gate}; cat after"
    grid.write({"before.1": FIRST, "before.2": before, "after": after, "script": script})
    return f"{grid.work}/script"


def interrupt_and_finish(grid, rerun, *cat_options):
    kill(psutil.Process(grid.gated_pid()).ppid())
    grid.gated_pid(attempt=2)
    until(lambda: grid.text("cat", "last", *cat_options) == RERUNS[rerun][0])
    grid.open_gate()


def expected_output(rerun):
    before, after, repeats_first = RERUNS[rerun]
    return (("" if repeats_first else FIRST) + before + after).encode()


def check_follower(grid, follower, rerun, *cat_options):
    early = follower.stdout.read(len(FIRST))
    interrupt_and_finish(grid, rerun, *cat_options)
    assert early + follower.stdout.read() == expected_output(rerun)
    repeats_first = RERUNS[rerun][2]
    assert (b"printed something else" in follower.stderr.read()) != repeats_first
    assert follower.wait() == (0 if repeats_first else 2)


@pytest.mark.parametrize("rerun", RERUNS)
def test_cat_follows_a_task_that_runs_again(grid, rerun):
    job = grid.submit("--", "sh", write_script(grid, rerun))
    check_follower(grid, grid.start("htcgrid", "cat", job, "--follow", **PIPES), rerun)


@pytest.mark.parametrize("rerun", ["the same", "other"])
def test_cat_follows_the_standard_error_of_a_task_that_runs_again(grid, rerun):
    job = grid.submit("--", "sh", "-c", f"exec sh {write_script(grid, rerun)} >&2")
    follower = grid.start("htcgrid", "cat", job, "--follow", "--stderr", **PIPES)
    check_follower(grid, follower, rerun, "--stderr")


@pytest.mark.parametrize("rerun", ["the same", "other"])
def test_htcgrid_ws_follows_a_task_that_runs_again(gram, rerun):
    command = ["htcgrid-ws", "-submit", "-s", "-c", "/bin/sh", write_script(gram.grid, rerun)]
    check_follower(gram.grid, gram.grid.start(*command, env=gram.env, **PIPES), rerun)


@pytest.mark.parametrize("rerun", RERUNS)
def test_a_gram5_client_follows_a_task_that_runs_again(gram, rerun):
    before, after, repeats_first = RERUNS[rerun]
    client = gram5.Client(gram)
    with contextlib.closing(gram5.Listener(client.file)) as listener:
        rsl = f'&(executable=/bin/sh)(arguments="{write_script(gram.grid, rerun)}")'
        contact = client.submit(f'{rsl}(stdout="{listener.url}/dev/stdout")', listener)
        until(lambda: listener.output() == FIRST.encode())
        interrupt_and_finish(gram.grid, rerun)
        assert listener.last_callback()["status"] == (gram5.DONE if repeats_first else gram5.FAILED)
        assert listener.output() == expected_output(rerun)
    # A client that comes later gets only the attempt that counts.
    with contextlib.closing(gram5.Listener(client.file)) as late:
        client.submit(f'&(restart="{contact}")(stdout="{late.url}/dev/stdout")', late)
        assert late.last_callback()["status"] == gram5.DONE
        assert late.output() == (before + after).encode()


def test_follow_passes_over_the_failed_attempt_of_a_task_that_waits_to_run_again(make_grid):
    grid = make_grid().up(1)
    grid.cli("run", "sh", "-c", "echo attempt $HTCGRID_ATTEMPT; test -e go", status=1)
    grid.submit("--", *GATED)
    grid.gated_pid()
    grid.cli("retry", 1)
    follower = grid.start("htcgrid", "cat", 1, "--follow", **PIPES)
    until(lambda: psutil.Process(follower.pid).connections("unix"))
    grid.open_gate()
    assert follower.communicate() == (b"attempt 2\n", b"") and follower.returncode == 0


def test_htcgrid_ws_streams_a_job_that_was_held_before_it_ran(gram):
    gram.grid.write({"job.xml": f"<job><holdState>Pending</holdState>{shell('echo released')}</job>"})
    command = ["htcgrid-ws", "-submit", "-s", "-o", "job.epr", "-f", "job.xml"]
    client = gram.grid.start(*command, env=gram.env, **PIPES)
    assert any(b"Pending-Hold" in line for line in client.stderr)
    gram.ws("-release", "-j", "job.epr")
    assert client.communicate()[0] == b"released\n" and client.returncode == 0
