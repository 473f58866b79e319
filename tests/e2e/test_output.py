"""Captured output, named files, and files that travel through the store."""

import os
import random
import re
import subprocess

from harness import is_alive, kill, until


def files_under(grid):
    return sum(len(names) for _, _, names in os.walk(grid.base))


def test_pitfall_25_many_tasks_make_no_files_and_any_one_can_be_read(grid):
    before = files_under(grid)
    assert grid.text("run", "--array", "1-20000", "--", "echo", "{}") == "".join(
        f"{n}\n" for n in range(1, 20001)
    )
    assert files_under(grid) - before < 50
    assert grid.text("cat", "last.12345") == "12345\n"


def test_pitfall_25_endless_output_fails_its_task_at_the_limit(make_grid):
    grid = make_grid(settings='overflow_output = "4M"').up(1)
    result = grid.cli("run", "yes", status=143)
    assert result.stdout == b"y\n" * (5 * 2**19) and b"its stdout passed the limit of 5M" in result.stderr
    assert grid.reasons(1) == [["output"]]


def test_long_output_arrives_whole_and_in_order(grid):
    data = random.Random(1).randbytes(3_000_000)
    (grid.work / "data").write_bytes(data)
    result = grid.cli("run", "--array", "1-6", "--", "sh", "-c", "cat data; echo {}; cat data >&2")
    assert result.stdout == b"".join(data + b"%d\n" % index for index in range(1, 7))
    assert result.stderr == data * 6


def test_pitfall_25_a_failed_write_is_never_a_success(grid):
    job = grid.submit("--stdout", "/dev/full", "--", "sh", "-c", "head -c 5000 /dev/zero; true")
    grid.cli("wait", job, status=1)
    assert "No space left on device" in grid.text("why", job)
    assert grid.reasons(job) == [["output"]]
    with open("/dev/full", "w") as full:
        assert b"No space left" in grid.cli("run", "--", "echo", "x", stdout=full, status=2).stderr


def test_pitfall_25_a_launchers_log_is_bounded(make_grid):
    grid = make_grid()
    log = grid.home / "log" / "launcher.log"
    log.parent.mkdir()
    log.write_bytes(b"old\n" * 2**20)
    grid.up(1)
    until(lambda: log.exists() and "connected" in log.read_text())
    assert log.stat().st_size < 1000


def test_streams_go_to_the_named_files(grid):
    both = ["--", "sh", "-c", "cat; echo out {}; echo err {} >&2"]
    (grid.work / "in").write_text("in\n")
    assert (
        grid.text(
            "run", "--array", "1-2", "--stdin", "in", "--stdout", "new/{}.out", "--stderr", "errors", *both
        )
        == ""
    )
    assert (grid.work / "new" / "2.out").read_text() == "in\nout 2\n"
    assert sorted((grid.work / "errors").read_text().splitlines()) == ["err 1", "err 2"]
    for _ in range(2):
        grid.cli("run", "--cwd", "new", "--stdout", "log", "--stderr", "log", *both)
    assert (grid.work / "new" / "log").read_text() == "out {}\nerr {}\n" * 2


def test_a_named_pipe_that_nobody_drains_does_not_defeat_the_time_limit(grid):
    os.mkfifo(grid.work / "pipe")
    with open(grid.work / "pipe", "r+b", buffering=0) as pipe:
        grid.cli("run", "--time", "1s", "--stdout", "pipe", "--", "yes", status=128 + 15)
        assert pipe.read(4) == b"y\ny\n"


def test_follow_shows_a_running_task_and_goes_on_in_order(grid):
    script = "echo begin {}; until [ -e go ]; do sleep 0.05; done; echo end {}"
    job = grid.submit("--array", "1-3", "--", "sh", "-c", script)
    follower = grid.start("htcgrid", "cat", job, "--follow", stdout=subprocess.PIPE)
    assert follower.stdout.readline() == b"begin 1\n"
    until(lambda: grid.text("cat", job) == "begin 1\nbegin 2\n")
    kill(grid.pid("server"))
    grid.open_gate()
    assert follower.stdout.read() == b"end 1\nbegin 2\nend 2\nbegin 3\nend 3\n"
    assert follower.wait() == 0


def test_files_travel_both_ways_with_no_shared_directory(make_grid):
    grid = make_grid().up(0)
    big = random.Random(2).randbytes(9_500_000)
    files = {
        "in/1": b"one",
        "in/2": b"",
        "ref/deep/big": big,
        "tool": b"#!/bin/sh\ncat in/$1 ref/deep/big - > out/$1; chmod +x out/$1; ls in; pwd >&2",
    }
    for name, content in files.items():
        (grid.work / name).parent.mkdir(parents=True, exist_ok=True)
        (grid.work / name).write_bytes(content)
    (grid.work / "tool").chmod(0o755)
    job = grid.submit(
        "--array",
        "1-2",
        "--input",
        "in/{}",
        "--input",
        "ref/",
        "--output",
        "out/{}",
        "--stdin",
        "-",
        "--stdout",
        "log.{}",
        "--",
        "./tool",
        "{}",
        input=b"fed",
    )
    for name in files:
        (grid.work / name).unlink()
    grid.up(2).cli("wait", job)
    for index in "12":
        assert (grid.work / "out" / index).read_bytes() == files[f"in/{index}"] + big + b"fed"
        assert os.access(grid.work / "out" / index, os.X_OK)
        assert (grid.work / f"log.{index}").read_text() == f"{index}\n"
    assert not any(map(os.path.exists, grid.text("cat", job, "--stderr").split()))

    (grid.work / "log.1").write_text("edited")
    grid.cli("wait", job)
    assert (grid.work / "log.1").read_text() == "edited"
    assert grid.json("fetch", f"{job}.1", "--to", "again") == {"files": 2}
    assert (grid.work / "again" / "log.1").read_text() == "1\n"


def test_a_file_is_stored_once_and_travels_to_a_node_once(grid):
    (grid.work / "data").write_text("shared")
    run = ["run", "--array", "1-5", "--input", "data", "--", "sh", "-c", "cat data; echo spoilt > data"]
    assert grid.text(*run) == "shared" * 5
    assert grid.sql("update file_piece set data = 'damage'") == "UPDATE 1"
    assert grid.text(*run) == "shared" * 5
    kill(grid.pid("launcher"))
    assert "arrived damaged" in grid.refusal(*run, status=1)


def test_an_output_that_was_not_made_fails_the_task_and_the_rest_still_arrive(grid):
    message = grid.refusal(
        "run",
        "--output",
        "made",
        "--output",
        "absent",
        "--",
        "sh",
        "-c",
        "mkdir -p made/sub; echo x > made/sub/file",
        status=1,
    )
    assert "it made no file 'absent'" in message
    assert (grid.work / "made" / "sub" / "file").read_text() == "x\n"


def test_no_file_is_lost_to_a_failed_task_a_blocked_path_or_a_hasty_purge(grid):
    (grid.work / "1").write_text("good")
    (grid.work / "2").mkdir()
    job = grid.submit("--array", "1-3", "--output", "{}", "--", "sh", "-c", "echo new > {}; [ {} != 1 ]")
    assert f"htcgrid fetch {job} --to DIR" in grid.refusal("wait", job)
    assert [(grid.work / name).read_text() for name in ("1", "1.failed", "3")] == ["good", "new\n", "new\n"]
    assert f"htcgrid fetch {job}" in grid.text("status", job)
    assert "never fetched" in grid.refusal("purge", job)
    grid.cli("fetch", job, "--to", "elsewhere")
    grid.cli("purge", job)


def test_run_cancels_its_job_when_nobody_reads_any_more(grid):
    run = grid.start(
        "htcgrid", "run", "--array", "1-1000000", "--", "sh", "-c", "echo $$", stdout=subprocess.PIPE
    )
    first = run.stdout.readline()
    run.stdout.close()
    assert run.wait() == 1
    assert re.fullmatch(rb"\d+\n", first) and not is_alive(int(first))
    grid.cli("wait", "last", status=1)
