"""Jobs whose tasks differ, open jobs, and tasks that add tasks."""

import json
import os
import signal
import socket

import pytest

from harness import GATED, ROOT, kill, until

ADD = 'htcgrid submit --into "$HTCGRID_JOB_ID"'
WAIT_FOR_GO = "until [ -e go ]; do sleep 0.05; done"
PIPELINE = [
    {"name": "sum", "after": ["a", "b"], "shell": "cat a b; echo $HTCGRID_CPUS $MINE"},
    {"name": "a", "shell": "echo one > a", "resources": {"memory": 2**28}},
    {"name": "b", "command": ["echo", "$MINE {}"], "stdout": "b", "resources": {"cpus": 1}},
    {"shell": "echo $MINE", "environment": {"MINE": "own"}},
]


def as_lines(tasks):
    return "".join(json.dumps(task) + "\n" for task in tasks)


def refusal_of(grid, tasks):
    return grid.refusal("submit", "--tasks", "-", input=as_lines(tasks).encode())


def far_node(grid):
    """Returns a job's options for a node from which the gateway itself cannot be reached."""
    grid.launcher(grid.ticket(), "--slots", 2)
    grid.await_launchers(1)
    return ["--env", f"HTCGRID_HOME={grid.base}/nowhere", "--env", f"PYTHONPATH={ROOT}/cli/python"]


def test_tasks_keep_their_order_and_take_the_options_as_defaults(grid):
    text = as_lines(PIPELINE)
    as_saved = [text, "\ufeff\n" + text.replace("\n", "\r\n\r\n"), json.dumps(PIPELINE, indent=2)]
    for content in [*(one.encode() for one in as_saved), text.encode("utf-16")]:
        grid.write({"tasks.jsonl": content, "b": ""})
        out = grid.text("run", "--tasks", "tasks.jsonl", "--cpus", 2, "--env", "MINE=shared")
        assert out == "one\n$MINE {}\n2 shared\nown\n"
    assert [task["line"] for task in grid.tasks("last")][:3] == ["sum", "a", "b"]
    assert grid.text("cat", "last.sum").startswith("one")


def test_a_bad_task_is_refused_with_its_place_and_nothing_is_submitted(grid):
    true = {"command": ["true"]}
    mistyped = refusal_of(grid, [true, {"comand": []}])
    assert "input:2: in the JSON, a task has the unknown field 'comand'" in mistyped
    assert "no program" in refusal_of(grid, [{"name": "a"}])
    assert "'nobody'" in refusal_of(grid, [{**true, "after": ["nobody"]}])
    assert "'a'" in refusal_of(grid, [{**true, "name": "a"}] * 2)
    assert "cycle" in refusal_of(grid, [{**true, "name": a, "after": [b]} for a, b in ("ab", "ba")])
    assert "task 2: this job could never run" in refusal_of(grid, [true, {**true, "resources": {"cpus": 99}}])
    assert "'cpu'" in refusal_of(grid, [{**true, "resources": {"cpu": 1}}])
    assert grid.json("list")["jobs"] == []


def test_each_task_has_its_own_retries_and_a_failure_cancels_only_what_follows(grid):
    tasks = [
        {"name": "flaky", "shell": "[ $HTCGRID_ATTEMPT = 3 ]", "retries": 2},
        {"name": "broken", "command": ["false"]},
        {"after": ["flaky"], "command": ["true"]},
        {"after": ["broken"], "command": ["true"]},
    ]
    grid.cli("run", "--tasks", "-", input=as_lines(tasks).encode(), status=1)
    shown = [(task["state"], task["attempts"]) for task in grid.tasks("last")]
    assert shown == [("done", 3), ("failed", 1), ("done", 1), ("cancelled", 0)]


def test_an_open_job_ends_only_after_it_is_closed(grid):
    job = grid.submit("--open")
    assert grid.text("submit", "--into", job, "--name", "first", "--", "echo", "a") == f"{job}.1\n"
    added = grid.text("submit", "--into", job, "--each-line", "-", "--", "echo", input=b"b\nc\n")
    assert added == f"{job}.2-3\n"
    until(lambda: grid.counts(job) == {"done": 3})
    later = as_lines([{"after": ["first"], "command": ["echo", "d"], "resources": {"cpus": 2}}]).encode()
    for _ in range(2):
        assert grid.text("submit", "--into", job, "--key", "k", "--tasks", "-", input=later) == f"{job}.4\n"
    assert "belongs to task" in grid.refusal("submit", "--into", job, "--key", "k", "--", "true")
    until(lambda: grid.counts(job) == {"done": 4})
    assert grid.json("status", job)["ended"] is None and "close" in grid.text("why", job)
    grid.cli("down")
    grid.cli("up")
    grid.cli("close", job)
    grid.cli("wait", job)
    assert grid.text("cat", job) == "a\nb\nc\nd\n"
    assert "is not open" in grid.refusal("submit", "--into", job, "--", "true")


def test_tasks_add_tasks_on_a_node_that_cannot_reach_the_gateway(make_grid):
    grid = make_grid().up(0)
    grid.write(
        {
            "split": '#!/bin/sh\n[ $1 = 0 ] && exec echo leaf\n'
            f'for _ in 1 2; do {ADD} -- "$0" $(($1 - 1)) >&2; done\n',
            "add.py": "import htcgrid\nprint(htcgrid.Client().own_job().add([{'command': ['./split', 3]}]))",
        }
    )
    out = grid.text("run", *far_node(grid), "--", "/usr/bin/python3", "-B", "add.py")
    assert out == "range(2, 3)\n" + "leaf\n" * 8
    assert grid.counts("last") == {"done": 16} and not (grid.base / "nowhere").exists()


def test_a_task_that_runs_again_adds_only_what_it_has_not_added_yet(grid):
    twice = f"{ADD} -- echo same; {ADD} -- echo same"
    script = f"{twice}; [ $HTCGRID_ATTEMPT -gt 2 ] && {ADD} -- echo new"
    grid.cli("run", "--retries", 1, "--shell", script, status=1)
    assert grid.counts(1) == {"failed": 1, "done": 2}
    grid.cli("retry", 1)
    grid.cli("wait", 1)
    assert grid.text("cat", 1) == "1.2\n1.3\n1.4\nsame\nsame\nnew\n"


def test_a_task_in_a_scratch_directory_adds_tasks_in_the_directory_of_its_job(grid):
    grid.write({"in.1": ""})
    script = f"{ADD} --name added -- pwd >&2; [ $HTCGRID_ATTEMPT = 2 ]"
    grid.cli("run", "--array", 1, "--input", "in.{}", "--retries", 1, "--shell", script)
    assert grid.counts("last") == {"done": 2}
    assert grid.text("cat", "last.added") == f"{grid.work}\n"


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_task_is_added_once_when_the_server_is_killed(grid, is_committed):
    job = grid.submit("--shell", f"{WAIT_FOR_GO}; {ADD} -- echo added")
    grid.await_running(job)
    server, launcher = grid.pid("server"), grid.pid("launcher")
    with grid.locked("addition"):
        grid.open_gate()
        until(lambda: grid.sql("select count(*) from pg_locks where not granted") != "0")
        # A stopped launcher cannot read the answer, and it is lost with the server's connection.
        os.kill(launcher, signal.SIGSTOP) if is_committed else kill(server)
    if is_committed:
        until(lambda: grid.sql("select count(*) from addition") == "1")
        kill(server)
        kill(launcher)
    grid.cli("wait", job)
    assert grid.text("cat", job) == f"{job}.2\nadded\n"


def test_many_additions_are_each_made_once_while_the_server_is_killed(grid):
    job = grid.submit("--array", "1-2", "--shell", f"for i in $(seq 60); do {ADD} -- echo {{}}-$i >&2; done")
    for total in (10, 40, 70):
        until(lambda: sum(grid.counts(job).values()) > total)
        kill(grid.pid("server"))
    grid.cli("wait", job)
    assert sorted(grid.text("cat", job).split()) == sorted(f"{a}-{b}" for a in (1, 2) for b in range(1, 61))


def test_a_credential_is_good_only_for_its_own_job_and_while_its_task_runs(grid):
    own = grid.submit("--shell", f'echo "$HTCGRID_JOB_CREDENTIAL" > .c; mv .c credential; {WAIT_FOR_GO}')
    other = grid.submit("--open", "--", *GATED)
    grid.await_running(other)
    until((grid.work / "credential").exists)
    credential = grid.read("credential").strip()

    def refusal(job):
        task = {"HTCGRID_JOB_ID": str(job), "HTCGRID_TASK_INDEX": "1", "HTCGRID_ATTEMPT": "1"}
        env = {**task, "HTCGRID_JOB_CREDENTIAL": credential}
        return grid.refusal("submit", "--into", job, "--", "true", env=env, status=None)

    assert "is not that of this job" in refusal(other)
    with socket.socket(socket.AF_UNIX) as stranger:
        stranger.connect("\0" + credential.partition(":")[0])
        stranger.sendall((2**20).to_bytes(4, "big"))
        assert stranger.recv(1) == b""
    grid.open_gate()
    grid.cli("wait", own)
    assert "is not running on this node" in refusal(own)
    assert len(grid.tasks(own)) == len(grid.tasks(other)) == 1
