"""Jobs whose tasks differ, open jobs, and tasks that add tasks."""

import hashlib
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
        grid.write({"tasks.jsonl": content})
        out = grid.text("run", "--tasks", "tasks.jsonl", "--cpus", 2, "--env", "MINE=shared")
        assert out == "one\n$MINE {}\n2 shared\nown\n"
    assert [task["line"] for task in grid.tasks("last")][:3] == ["sum", "a", "b"]
    assert grid.text("cat", "last.sum").startswith("one")


def test_a_bad_task_is_refused_with_its_place_and_nothing_is_submitted(grid):
    true = {"command": ["true"]}
    mistyped = refusal_of(grid, [true, {"comand": []}])
    assert "input:2: in the JSON, a task has the unknown field 'comand'; did you mean 'command'?" in mistyped
    assert "no program" in refusal_of(grid, [{"name": "a"}])
    assert "'nobody'" in refusal_of(grid, [{**true, "after": ["nobody"]}])
    assert "'a'" in refusal_of(grid, [{**true, "name": "a"}] * 2)
    assert "cycle" in refusal_of(grid, [{**true, "name": a, "after": [b]} for a, b in ("ab", "ba")])
    assert "task 2: this job could never run" in refusal_of(grid, [true, {**true, "resources": {"cpus": 99}}])
    assert "write cpus" in refusal_of(grid, [{**true, "resources": {"cpu": 1}}])
    assert grid.json("list")["jobs"] == []


def test_a_task_is_read_as_people_write_it_or_its_mistake_is_named(make_grid):
    grid = make_grid()
    grid.write({"in": ""})
    written = {"command": ["sleep", 1], "resources": {"memory": "2G", "time": "1h"}, "inputs": "in"}
    job = grid.json("submit", "--dry-run", "--tasks", "-", input=as_lines([written]).encode())
    assert job["tasks"] == [{"command": ["sleep", "1"], "resources": {"memory": 2**31, "time": 3600}}]
    assert [(one["name"], one["task"]) for one in job["inputs"]] == [("in", 1)]
    for line, message in {
        '{"command": "echo a"}': "write 'shell'",
        '{"shell": "a", "cwd": "b"}': "write 'directory'",
        '{"shell": "a", "memory": "2G"}': "belongs in 'resources'",
        '{"shell": "a", "resources": {"memory": 2000}}': '"2000M"',
        '{"shell": "a", "shell": "b"}': "given twice",
        '{"shell": "a",}': "remove the last comma",
        '{"shell": "a"},': "remove the last comma",
        '{"shell": "a"': "on one line",
        '{"shell": "a", "name": "7"}': "taken for an index",
        '{"shell": "a", "inputs": ["made"]}': "is an output of another task",
        '{"shell": "a", "inputs": ["in"], "directory": "/"}': "takes no 'directory'",
    }.items():
        text = f'{{"shell": "a", "outputs": ["made"]}}\n\n{line}\n'
        refusal = grid.refusal("submit", "--dry-run", "--tasks", "-", input=text.encode())
        assert "standard input:3: " in refusal and message in refusal


def test_a_file_of_one_task_is_replaced_and_a_shared_one_gets_each_last_attempt_whole(grid):
    script = "echo begin; sleep 0.05; echo end; [ $HTCGRID_ATTEMPT = 2 ]"
    tasks = [{"shell": script, "stdout": path} for path in ("own", "same", "./same", "same")]
    grid.write({"own": "old\n", "same": "old\n"})
    grid.cli("run", "--retries", 1, "--tasks", "-", input=as_lines(tasks).encode())
    assert (grid.read("own"), grid.read("same")) == ("begin\nend\n", "old\n" + "begin\nend\n" * 3)


def test_the_program_and_streams_of_a_task_in_a_scratch_directory_travel_with_it(grid):
    grid.write({"a": "a\n", "b": "b\n", "show": "#!/bin/sh\ncat a -; echo error >&2"})
    task = {"command": ["./show"], "inputs": ["a"], "stdin": "b", "stdout": "logs/out"}
    grid.cli("run", "--stderr", "err.{}", "--tasks", "-", input=as_lines([task]).encode())
    assert (grid.read("logs/out"), grid.read("err.1")) == ("a\nb\n", "error\n")
    job = grid.submit("--open", "--input", "a")
    grid.cli("submit", "--into", job, "--stdout", "added", "--", "cat", "a")
    grid.cli("close", job)
    grid.cli("wait", job)
    assert grid.read("added") == "a\n"


def test_every_task_of_an_array_has_a_scratch_directory_if_one_has_an_input(grid):
    digest = hashlib.sha256(b"a").hexdigest()
    grid.api("PUT", f"/v1/files/{digest}", b"a")
    inputs = [{"name": "a", "digest": digest, "task": 1}]
    job = {"command": ["pwd"], "array": [{"last": 2}], "inputs": inputs, "directory": str(grid.work)}
    grid.cli("wait", grid.api("POST", "/v1/jobs", job)[1]["id"])
    assert grid.text("cat", "last").count("/task-") == 2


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


def test_an_open_job_that_is_cancelled_or_stopped_is_not_done(grid):
    job = grid.submit("--open", "--", "true")
    merge = grid.submit("--after", job, "--", "true")
    empty = grid.submit("--open", "--after", job)
    until(lambda: grid.counts(job) == {"done": 1})
    assert b"Cancelled: the open job" in grid.cli("cancel", job).stderr
    grid.cli("close", empty)
    assert [grid.json("status", one)["state"] for one in (job, merge, empty)] == ["cancelled"] * 3
    assert "cancelled while it was open" in grid.text("why", job)

    job = grid.submit("--open", "--max-failures", 1, "--", "test", "-e", "go")
    grid.cli("wait", job, status=1)
    grid.open_gate()
    grid.cli("retry", job)
    until(lambda: grid.counts(job) == {"done": 1})
    assert grid.json("status", job)["open"]


def test_tasks_that_are_added_to_a_held_job_are_held(grid):
    job = grid.submit("--open", "--hold", "--max-running", 1)
    for held in (1, 2):
        grid.cli("submit", "--into", job, "--", "false")
        assert grid.tasks(job)[-1]["state"] == "held"
        grid.cli("release", job)
        until(lambda: grid.counts(job) == {"failed": held})
        grid.cli("hold", job)
    assert "exited with status 1" in grid.text("why", job)


def test_one_new_task_has_all_the_members_of_the_defaults(grid):
    path = f"/v1/jobs/{grid.submit('--open')}/tasks"
    defaults = {"command": ["cat"], "inline_input": {"data": "text"}}
    assert grid.api("POST", path, {"defaults": defaults})[0] == 200
    assert "is for a single" in grid.api("POST", path, {"defaults": defaults, "lines": ["a"]})[1]["error"]
    grid.cli("close", "last")
    grid.cli("wait", "last")
    assert grid.text("cat", "last") == "text"


def test_a_workflow_and_a_batch_script_add_ordinary_tasks(grid):
    behind_final = as_lines([{"command": ["true"], "after": ["last"]}])
    adding = f"{ADD} --array 11-12 --shell 'cat; echo item {{}}' >&2"
    grid.write(
        {
            "add": f"#!/bin/sh\n#SBATCH -o /dev/null\n{adding} && ! {ADD} --tasks behind_final\n",
            "behind_final": behind_final,
            "add.sub": "executable = add\ngetenv = true\nshould_transfer_files = no\nqueue",
            "x.dag": "JOB add add.sub\nFINAL last {\nexecutable = /bin/true\n}",
        }
    )
    for command in (["dag", "x.dag"], ["submit", "--file", "add"]):
        grid.cli("wait", grid.json(*command)["id"])
        assert grid.text("cat", "last") == "item 11\nitem 12\n"


def test_many_tasks_of_one_node_add_at_once(grid):
    grid.cli("run", "--shell", f"seq 40 | xargs -P40 -n1 {ADD} -- echo >&2")
    assert sorted(map(int, grid.text("cat", "last").split())) == list(range(1, 41))


def test_a_variable_of_the_job_wins_over_the_shell_that_adds_a_task(grid):
    grid.cli("submit", "--open", "--env", "MODE=job")
    shell = {"MODE": "shell", "OTHER": "passed"}
    grid.cli("submit", "--into", 1, "--", "printenv", "MODE", "OTHER", env=shell)
    grid.cli("submit", "--into", 1, "--env", "MODE=given", "--", "printenv", "MODE", env=shell)
    grid.cli("close", 1)
    grid.cli("wait", 1)
    assert grid.text("cat", 1) == "job\npassed\ngiven\n"


@pytest.mark.parametrize("rate, tasks", [("$HTCGRID_ATTEMPT", 3), ("same", 2)])
def test_a_command_that_replaces_the_task_still_tells_other_work_from_the_same(grid, rate, tasks):
    # The first attempt fails after it has added its task, because it cannot print the answer.
    script = f"[ $HTCGRID_ATTEMPT = 1 ] && exec >/dev/full; RATE={rate} exec {ADD} -- printenv RATE"
    grid.cli("run", "--retries", 1, "--shell", script)
    assert grid.counts(1) == {"done": tasks} and grid.tasks(1)[0]["attempts"] == 2


def test_a_variable_that_the_task_has_set_makes_its_addition_other_work(grid):
    script = f"RATE=0.$HTCGRID_ATTEMPT {ADD} -- printenv RATE >&2; [ $HTCGRID_ATTEMPT = 2 ]"
    assert grid.text("run", "--retries", 1, "--shell", script) == "0.1\n0.2\n"


def test_tasks_add_tasks_on_a_node_that_cannot_reach_the_gateway(make_grid):
    grid = make_grid().up(0)
    grid.write(
        {
            "split": "#!/bin/sh\n[ $1 = 0 ] && exec echo leaf\n"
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


@pytest.mark.parametrize("field", ["tasks", "parameters"])
def test_an_empty_list_in_json_does_not_run_the_command_once(grid, field):
    command = {"command": ["echo", "{}"]}
    status, reply = grid.api("POST", "/v1/jobs", {**command, field: []})
    assert status == 400 and f"{field} is an empty list" in reply["error"]
    job = grid.api("POST", "/v1/jobs", {"open": True, field: []})[1]["id"]
    assert grid.api("POST", f"/v1/jobs/{job}/tasks", {"defaults": command, field: []})[0] == 400
    assert sum(grid.json("status", job)["counts"].values()) == 0


def test_the_empty_lines_that_the_python_client_of_the_release_sends_are_one_task(grid):
    job = grid.api("POST", "/v1/jobs", {"command": ["true"], "lines": []})[1]["id"]
    assert sum(grid.json("status", job)["counts"].values()) == 1


def test_a_request_that_has_a_field_twice_is_refused(grid):
    parents = r'{"name": "a", "shell": "echo {\"x\": 1, \"x\": 2}"}, {"name": "b", "shell": "true"}'
    child = '{"after": ["a"], "resources": {"cpus": 1}, "shell": "true", "after": ["b"]}'
    for body, field in ((f"[{parents}, {child}]", "after"), (f'[{parents}], "tasks": [{{}}]', "tasks")):
        status, reply = grid.api("POST", "/v1/jobs", f'{{"tasks": {body}}}'.encode())
        assert status == 400 and f"'{field}' is given twice" in reply["error"]
    assert grid.api("POST", "/v1/jobs", f'{{"tasks": [{parents}]}}'.encode())[1]["created"]


def test_a_wrong_method_or_a_unit_in_json_is_named(grid):
    job = grid.submit("--open")
    assert grid.api("GET", f"/v1/jobs/{job}/close")[1]["remedy"] == "use POST"
    refusal = grid.api("POST", "/v1/jobs", {"shell": "true", "resources": {"memory": "1G"}})[1]["error"]
    assert "memory must be a number, without quotes or a unit" in refusal
