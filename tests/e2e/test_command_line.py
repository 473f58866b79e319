"""The contract that scripts depend on: output, exit statuses and refusals."""

import json
import os
import pty
import re
import signal

import pytest

from harness import GATED, ROOT, UnixConnection, is_alive, until

COMMANDS = (
    "up down env submit run status list top wait cat fetch cancel hold release retry purge why info token "
    "site partitions usage ticket dag farm web doctor couple cp discover update results"
).split()


def test_status_has_the_documented_json(grid):
    assert grid.cli("submit", "--array", "1-2", "--", "sh", "-c", "exit $(( ({} - 1) * 3 ))").stdout == b"1\n"
    assert grid.text("wait", 1, status=1) == ""
    status = grid.json("status", 1, "--tasks")
    assert (status["id"], status["state"]) == (1, "failed")
    assert status["counts"] == dict(held=0, waiting=0, ready=0, running=0, done=1, failed=1, cancelled=0)
    fields = ("index", "state", "exit_code", "signal", "reason", "attempts")
    assert [[task[field] for field in fields] for task in status["tasks"]] == [
        [1, "done", 0, None, None, 1],
        [2, "failed", 3, None, "exit", 1],
    ]
    [alone], [listed] = (
        grid.json("status", "1.2")["tasks"],
        grid.json("status", 1, "--state", "failed")["tasks"],
    )
    assert [alone[field] for field in fields] == [listed[field] for field in fields]
    assert (
        alone["work"]["command"][2] == alone["history"][0]["work"]["command"][2] == "exit $(( (2 - 1) * 3 ))"
    )
    assert "tasks" not in grid.json("status", "last")
    assert re.search(r"1\.2 +failed +exit 3", grid.text("status", 1, "--tasks"))


def test_run_starts_the_gateway_and_exits_as_its_task_did(make_grid):
    grid = make_grid()
    assert grid.text("run", "echo", "-n", "a", "--", "b") == "a -- b"
    result = grid.cli("run", "--", "sh", "-c", "echo out; echo err >&2; exit 42", status=42)
    assert (result.stdout, result.stderr) == (b"out\n", b"err\n")
    grid.cli("run", "--", "sh", "-c", "kill -TERM $$", status=128 + 15)
    assert "could not start" in grid.refusal("run", "--array", 1, "--", "./missing{}", status=127)
    assert "exited with status 42" in grid.refusal(
        "run", "--array", "1-2", "--", "sh", "-c", "exit 42", status=1
    )
    assert json.loads(grid.text("run", "--json", "--", "echo", "hidden"))["tasks"][0]["state"] == "done"


def test_run_prints_in_task_order_whatever_order_they_end_in(grid):
    script = "[ {} != 0 ] || until [ -e 30 ]; do sleep 0.05; done; touch {}; echo {}"
    assert (
        grid.text("run", "--array", "10-30:10,0,5", "--", "sh", "-c", script).split()
        == "0 5 10 20 30".split()
    )


def test_lines_and_commands_work_as_people_save_them(grid):
    (grid.work / "list").write_bytes(b"\xef\xbb\xbfa b\r\n\r\nc")
    assert grid.text("run", "--each-line", "list", "--", "printf", "<%s>") == "<a b><c>"
    commands = b"\xef\xbb\xbf# note\r\necho {} $HTCGRID_TASK_INDEX | tr 1 x\r\n\r\necho two"
    grid.cli("run", "--commands", "-", "--stdout", "out.{}", input=commands)
    assert [(grid.work / f"out.{index}").read_text() for index in (1, 2)] == ["{} x\n", "two\n"]


def test_ctrl_c_cancels_the_run(grid):
    run = grid.start("htcgrid", "run", "--array", "1-5", "--", *GATED)
    pid = grid.gated_pid()
    run.send_signal(signal.SIGINT)
    assert run.wait() == 1
    assert grid.counts("last") == {"cancelled": 5} and not is_alive(pid)


def test_wait_takes_any_and_a_timeout(grid):
    slow, quick = grid.submit("--", *GATED), grid.submit("--", "true")
    assert grid.text("wait", slow, quick, "--any") == f"{quick}\n"
    assert "timed out" in grid.refusal("wait", slow, quick, "--timeout", "100ms", status=3)
    grid.cli("wait", quick, "--timeout", "0s")
    assert [job["id"] for job in grid.json("list", "--unfinished")["jobs"]] == [slow]
    assert "still running" in grid.refusal("purge", slow)
    grid.open_gate()
    assert [job["state"] for job in grid.json("wait", slow, quick)["jobs"]] == ["done", "done"]


def test_wait_sleeps_in_one_request_until_an_event(grid):
    job = grid.submit("--hold", "--", "true")
    connection = UnixConnection(grid.home / "run" / "api.sock")
    version = grid.json("status", job)["version"]
    connection.request(
        "POST", "/v1/wait", json.dumps({"jobs": [job], "until": "change", "version": version, "timeout": 30})
    )
    grid.cli("run", "--array", "1-50", "--", "true")
    grid.cli("cancel", job)
    assert json.load(connection.getresponse())["jobs"][0]["state"] == "cancelled"


@pytest.mark.parametrize("command", ["run", "wait"])
def test_a_progress_bar_shows_on_a_terminal_and_nowhere_else(grid, command):
    job = [
        "--array",
        "1-1000",
        "--",
        "sh",
        "-c",
        "[ {} != 1000 ] || until [ -e go ]; do sleep 0.05; done; sleep 0.003",
    ]
    ours, theirs = pty.openpty()
    process = grid.start(
        "htcgrid", command, *(job if command == "run" else [grid.submit(*job)]), stderr=theirs
    )
    shown = bytearray()
    until(
        lambda: shown.extend(os.read(ours, 4096)) or re.search(rb"\[#*\.*\] \d+/1,000.*/s, \w+ left", shown)
    )
    grid.open_gate()
    assert process.wait() == 0
    assert grid.cli("run", *job).stderr == b""


def test_on_a_terminal_run_says_why_it_has_not_started(grid):
    ours, theirs = pty.openpty()
    grid.start("htcgrid", "run", "--hold", "--", "true", stderr=theirs)
    shown = bytearray()
    until(lambda: shown.extend(os.read(ours, 4096)) or b"htcgrid release 1" in shown)
    assert b"0/1, 1 held" in shown


def test_why_points_at_what_is_really_there(grid):
    grid.cli("run", "--array", "4-6", "--max-failures", 1, "--cpus", 2, "--stderr", "e{}", "false", status=1)
    assert re.match(r"Job 1 has 1 failed, 2 cancelled.* in 'e4'", grid.text("why", 1))
    child = grid.submit("--after", 1, "true")
    grid.cli("purge", 1)
    assert "has been purged" in grid.text("why", child)


def test_a_key_makes_a_repeated_submission_one_job(grid):
    assert grid.json("submit", "--key", "k", "--commands", "-", input=b"true") == {
        "id": 1,
        "created": True,
        "reused": 0,
    }
    assert grid.json("submit", "--key", "k", "--commands", "-", input=b"true") == {
        "id": 1,
        "created": False,
        "reused": 0,
    }
    assert "belongs to job 1" in grid.refusal("submit", "--key", "k", "--", "false")


def test_a_repeated_key_says_that_it_gives_the_earlier_job(grid):
    work = ["--key", "k", "echo", "hi"]
    assert grid.cli("run", *work).stderr == b""
    note = b"htcgrid: key 'k' belongs to job 1, so that job is used and no new one is submitted\n"
    for command, printed in (("run", b"hi\n"), ("submit", b"1\n")):
        result = grid.cli(command, *work)
        assert (result.stdout, result.stderr) == (printed, note)


def test_a_key_names_its_cancelled_job_until_that_is_purged(grid):
    work = ["--key", "k", "--hold", "true"]
    grid.cli("cancel", job := grid.submit(*work))
    assert grid.submit(*work) == job
    grid.cli("purge", job)
    assert grid.submit(*work) > job


def test_a_tasks_own_output_file_is_not_one_that_its_command_names(grid):
    grid.write({"in.txt": "b\na\n", "names": "in.txt\n"})
    run = ["run", "--each-line", "names"]
    for stream in ("--stdout", "--stderr"):
        for work in (["sort", "{}"], ["--shell", "sort '{}' | uniq"], ["--shell", "sort < {}"]):
            assert "would empty it" in grid.refusal(*run, stream, "{}", *work), work
    grid.cli(*run, "--stdout", "{}.out", "sort", "{}")
    assert (grid.read("in.txt"), grid.read("in.txt.out")) == ("b\na\n", "a\nb\n")


BAD_SUBMISSIONS = {
    "": "name a program",
    "-- no-such-program": "no program 'no-such-program' on the PATH",
    "-- ./absent": "No such file",
    "-- plain": "write ./plain",
    "-- ./plain": "chmod +x",
    "-- /tmp": "is a directory",
    "--array 9-1 true": "write 1-9",
    "--array 1-10000001 true": "the limit is 10,000,000",
    "--array 1-3 --each-line plain true": "excludes",
    "--commands plain true": "takes no program",
    "--each-line absent true": "cannot read 'absent': No such file",
    "--each-line . true": "Is a directory",
    "--each-line /dev/null true": "nothing to run",
    "--each-line /dev/zero true": "larger than the limit of 256M",
    "--each-line /bin/true true": "line 1: it holds a NUL",
    "--input absent true": "cannot read 'absent'",
    "--array 1-2 --input in{} true": "cannot read 'in1'",
    "--output ../up true": "without '..'",
    "--stdin absent true": "cannot read 'absent'",
    "--stdout plain/place true": "directory",
    "--stdout /dev/stdout true": "its output is captured",
    "--stdin plain --stdout plain true": "would empty it",
    "--output *.csv true": "no patterns",
    "--array 1 --array 2 true": "only once",
    "--cwd absent true": "there is no directory",
    "--time 90 true": "--time: '90' has no unit",
    "--memory 4096 true": "--memory: '4096' has no unit",
    "--time 0s true": "leave the option out",
    "--cpus 0 true": "from 1 to",
    "--mode smp true": "one of: vn, co",
    "--env UNSET true": "write NAME=VALUE",
    "--frobnicate true": "no option '--frobnicate'",
}


def test_bad_input_names_its_cause_and_starts_nothing(make_grid):
    grid = make_grid()
    (grid.work / "plain").write_text("text\n")
    for arguments, cause in BAD_SUBMISSIONS.items():
        assert cause in grid.refusal("submit", *arguments.split()), arguments
    assert json.loads(grid.text("submit", "--dry-run", "--time", "1m", "true"))["resources"]["time"] == 60
    assert not (grid.home / "run").exists()


def test_an_unknown_job_or_task_is_named_and_nothing_is_done(grid):
    assert "you have no jobs" in grid.refusal("status", "last")
    job = grid.submit("--hold", "--", "true")
    for command in ("status", "wait", "cat", "fetch", "why", "cancel", "hold", "release", "retry", "purge"):
        assert "there is no job 99: 'htcgrid list'" in grid.refusal(command, 99)
        assert "is not a job or a task" in grid.refusal(command, "seven")
        if command != "wait":
            assert f"there is no task {job}.2" in grid.refusal(command, f"{job}.2")
    grid.refusal("cancel", job, 99)
    grid.refusal("submit", "--after", 99, "--", "true")
    assert [job["state"] for job in grid.json("list")["jobs"]] == ["held"]


def test_with_no_gateway_the_status_is_3(make_grid):
    grid = make_grid()
    for command in (["status", 1], ["list"], ["wait", 1], ["info"], ["env"]):
        assert "htcgrid up" in grid.refusal(*command, status=3)
    assert "localhost:1 does not answer" in grid.refusal(
        "run", "true", env={"HTCGRID_URL": "https://localhost:1"}, status=3
    )


def test_every_command_has_help_with_an_example(make_grid):
    grid = make_grid()
    overview = grid.text("--help")
    for command in COMMANDS:
        assert f"\n  {command} " in overview
        assert re.search(rf"Examples?:\n(.*\n)*.*htcgrid {command}", grid.text(command, "--help"))
    grid.refusal()
    assert "no command 'stats'" in grid.refusal("stats")
    for command in ("site", "cluster", "token"):
        assert f"no command 'lsit'. Did you mean 'list'? See 'htcgrid {command} --help'" in grid.refusal(
            command, "lsit"
        )
    assert b"no command 'gatway'" in grid.call("htcgridd", "gatway", status=2).stderr


def test_info_counts_slots_and_queues(grid):
    grid.await_running(grid.submit("--array", "1-3%1", "--project", "p", "--", *GATED))
    info = json.loads(grid.text("info", "--format", "json"))
    assert (info["slots"], info["utilisation"]) == ({"total": 2, "busy": 1, "free": 1}, 0.5)
    assert [(queue["project"], queue["counts"]["ready"]) for queue in info["queues"]] == [("p", 2)]
    assert [process["role"] for process in info["processes"]] == ["database", "server", "launcher"]
    assert grid.text("info").startswith("2 slots: 1 busy, 1 free")


def test_the_api_refuses_bad_requests_and_carries_on(grid):
    for method, path, body, status in [
        ("POST", "/v1/jobs", b"{", 400),
        ("POST", "/v1/jobs", b"[" * 99999, 413),
        ("POST", "/v1/jobs", {"command": ["id"], "owner": "nobody"}, 400),
        ("GET", "/v1/jobs?limit=-1", None, 400),
        ("GET", "/v1/jobs/9", None, 404),
        ("GET", "/v1/jobs/9'--", None, 400),
        ("DELETE", "/", None, 404),
        ("PUT", "/v1/files/abc", b"x", 400),
        ("POST", "/v1/wait", {"jobs": [9]}, 404),
    ]:
        code, reply = grid.api(method, path, body)
        assert (code, sorted(reply)) == (status, ["cause", "error", "kind", "remedy", "subject"]), path
    _, reply = grid.api("POST", "/v1/jobs", {"tasks": [{"command": ["a\0"]}]})
    assert (reply["subject"], reply["remedy"]) == ("task 1", "remove it") and "NUL byte" in reply["cause"]
    connection = UnixConnection(grid.home / "run" / "api.sock")
    connection.request("POST", "/v1/jobs", headers={"Content-Length": str(256 * 2**20 + 1)})
    assert "limit of 256M" in json.load(connection.getresponse())["error"]
    assert grid.api("POST", "/v1/jobs", {"command": ["true"]}) == (
        200,
        {"id": 1, "created": True, "reused": 0},
    )
    grid.cli("wait", 1)


def test_last_passes_over_the_jobs_that_tasks_have_submitted(grid):
    from_python = "import htcgrid; htcgrid.Client().submit(['true'])"
    inner = f'htcgrid submit -- echo; /usr/bin/python3 -Bc "{from_python}"; htcgrid status last --json'
    outer = grid.submit("--env", f"PYTHONPATH={ROOT}/cli/python", "--shell", inner)
    grid.cli("wait", outer)
    assert grid.json("status", "last")["id"] == outer
    seen_by_task = json.loads(grid.text("cat", outer).split("\n", 1)[1])
    assert (seen_by_task["name"], seen_by_task["submitted_by"]) == ("true", {"job": outer, "index": 1})


def test_a_variable_that_would_be_overridden_is_refused(make_grid):
    grid = make_grid()
    for options in (["HTCGRID_ATTEMPT=9"], ["PWD=/"], ["CUDA_VISIBLE_DEVICES=0", "--gpus", 1]):
        assert "htcgrid sets" in grid.refusal("submit", "--env", *options, "--", "true")
    grid.write({"a.sub": "executable = a\nrequest_gpus = 1\nenvironment = CUDA_VISIBLE_DEVICES=0\nqueue"})
    assert "a.sub, line 3: htcgrid sets" in grid.refusal("submit", "--file", "a.sub")


def test_a_description_has_the_ulimits_of_its_submitter(make_grid):
    shown = make_grid().call("sh", "-c", "ulimit -Sn 123; htcgrid submit --dry-run -- true").stdout
    assert {"resource": "nofile", "value": 123} in json.loads(shown)["soft_limits"]


def test_two_tasks_may_not_take_one_file_for_their_own(make_grid):
    for option in ("--stdout", "--stderr"):
        said = make_grid().refusal("submit", "--each-line", "-", option, "{}.txt", "true", input=b"a\nb\na")
        assert "task 1 ('a') and task 3 ('a') would both write 'a.txt'" in said
