"""Nothing is lost, and nothing runs twice without a recorded cause, whatever is killed."""

import collections
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import GATED, is_alive, kill, stopped, until

# The last tasks wait for a gate, so that the run cannot be over before the kills.
APPEND_INDEX = [
    "sh",
    "-c",
    "echo {} >> seen; [ {} -lt 1900 ] || until [ -e go ]; do sleep 0.05; done; echo {}",
]
EVERY_INDEX = list(range(1, 2001))


def seen(grid):
    path = grid.work / "seen"
    return [int(line) for line in path.read_text().split()] if path.exists() else []


def results_in_events(grid, job):
    _, reply = grid.api("GET", f"/v1/jobs/{job}/events?limit=10000")
    ranges = [event["tasks"] for event in reply["events"] if event["tasks"] and event["state"] == "done"]
    return sorted(index for part in ranges for index in range(part["first"], part["last"] + 1, part["step"]))


def test_killing_the_server_and_then_postgresql_runs_every_task_exactly_once(grid):
    victims = [grid.pid("server"), grid.pid("database")]
    run = grid.start("htcgrid", "run", "--array", "1-2000", "--", *APPEND_INDEX, stdout=subprocess.PIPE)
    for victim, progress in zip(victims, (300, 1000)):
        until(lambda: len(seen(grid)) >= progress)
        kill(victim)
    grid.open_gate()
    assert [int(line) for line in run.communicate()[0].split()] == EVERY_INDEX
    assert run.returncode == 0
    assert sorted(seen(grid)) == EVERY_INDEX
    assert grid.reasons("last") == [[None]] * 2000
    assert results_in_events(grid, 1) == EVERY_INDEX


def test_after_killing_the_launcher_every_task_has_one_result_and_every_rerun_a_cause(grid):
    launcher = grid.pid("launcher")
    job = grid.submit("--array", "1-2000", "--", *APPEND_INDEX)
    until(lambda: len(seen(grid)) >= 500)
    kill(launcher)
    grid.open_gate()
    grid.cli("wait", job)
    runs = collections.Counter(seen(grid))
    reasons = grid.reasons(job)
    assert ["launcher_lost", None] in reasons
    for index, history in zip(EVERY_INDEX, reasons, strict=True):
        assert history in ([None], ["launcher_lost", None])
        assert 1 <= runs[index] <= len(history)
    assert results_in_events(grid, job) == EVERY_INDEX


def test_an_acknowledged_submission_survives_and_an_interrupted_one_is_one_job(make_grid):
    grid = make_grid().up(0)
    with ThreadPoolExecutor(4) as pool:
        submissions = [
            pool.submit(grid.submit, "--name", f"n{number}", "--", "true") for number in range(120)
        ]
        for role, progress in (("database", 20), ("server", 60)):
            victim = grid.pid(role)
            until(submissions[progress].done)
            kill(victim)
    expected = {future.result(): f"n{number}" for number, future in enumerate(submissions)}
    assert {job["id"]: job["name"] for job in grid.json("list")["jobs"]} == expected


def test_pitfall_17_tasks_that_end_while_every_service_is_dead_are_delivered(make_grid):
    grid = make_grid().up(2)
    job = grid.submit("--array", "1-4", "--", *GATED)
    tasks = [grid.gated_pid(1), grid.gated_pid(2)]
    launcher = grid.pid("launcher")
    services = [grid.supervisor(), grid.pid("server"), grid.pid("database")]
    with stopped(*services):
        for pid in services:
            kill(pid)
    grid.open_gate()
    until(lambda: not any(map(is_alive, tasks)))
    assert "htcgrid up" in grid.refusal("status", job, status=3)

    # Even the dispatcher's port has gone to somebody else meanwhile.
    with socket.create_server(("127.0.0.1", int((grid.home / "run" / "port").read_text()))):
        grid.cli("up")
    grid.cli("wait", job)
    assert grid.text("cat", job) == "attempt 1\n" * 4
    assert grid.reasons(job) == [[None]] * 4
    assert grid.pid("launcher") == launcher


@pytest.mark.parametrize("role", ["supervisor", "server", "database"])
def test_a_service_that_dies_is_restarted_and_a_running_task_rides_it_out(grid, role):
    job = grid.submit("--", *GATED)
    task = grid.gated_pid()
    find = grid.supervisor if role == "supervisor" else lambda: grid.pid(role)
    for _ in range(2):
        victim = until(find)
        kill(victim)
        # The victim's lock lasts until its last thread is gone.
        until(lambda: find() not in (None, victim))
    assert is_alive(task)
    grid.open_gate()
    grid.cli("wait", job)
    assert grid.reasons(job) == [[None]]


def test_the_local_launcher_is_replaced_if_it_freezes(make_grid):
    grid = make_grid(settings='lease = "4s"').up(1)
    job = grid.submit("--", *GATED)
    stale, frozen = grid.gated_pid(attempt=1), grid.pid("launcher")
    os.kill(frozen, signal.SIGSTOP)
    grid.gated_pid(attempt=2)
    until(lambda: not is_alive(frozen) and not is_alive(stale))
    grid.open_gate()
    grid.cli("wait", job)
    assert grid.reasons(job) == [["launcher_lost", None]]
