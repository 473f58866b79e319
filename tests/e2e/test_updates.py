"""Changing tasks after their submission, growing their limits, and running only what is new."""

import json
import re
import shlex

import pytest

import htcgrid
from harness import GATED, kill, until

HOG = """#!/usr/bin/python3
import sys, time
data = b"x" * (int(sys.argv[1]) << 20)
time.sleep(len(data) >> 26)
"""
NOTES = '#!/bin/sh\necho "$*" >> ran\necho "result $*"\n'


@pytest.fixture
def grid(make_grid):
    return make_grid().up(2)


def ran(grid):
    """Returns what has run since the last look."""
    lines = sorted(grid.read("ran").splitlines()) if (grid.work / "ran").exists() else []
    (grid.work / "ran").unlink(missing_ok=True)
    return lines


def finish(grid, *options, status=0):
    job = grid.submit(*options)
    grid.cli("wait", job, status=status)
    return job


def reused(grid, earlier, *options):
    return json.loads(grid.text("submit", "--json", "--resume", earlier, *options))["reused"]


def test_the_command_that_why_gives_helps_and_descendants_go_on(grid):
    grid.write({"hog": HOG})
    first = grid.submit("--param=m=1,130", "--memory=100M", "--", "./hog")
    second = finish(grid, "--after", first, "--", "echo", "merged", status=1)
    advice = re.search(r"'htcgrid (retry [^']*--memory[^']*)'", grid.text("why", first))[1]
    grid.cli(*shlex.split(advice))
    grid.cli("wait", first, second)
    assert grid.reasons(first) == [[None], ["out_of_memory", None]]
    assert "Attempt 1 had 1 core, 100M." in grid.text("status", f"{first}.2")


def test_a_range_doubles_a_limit_without_using_up_retries(grid):
    grid.write({"hog": HOG})
    job = finish(grid, "--param=m=1,130,700", "--memory=50M..200M", "--", "./hog", status=1)
    short = ["out_of_memory"] * 2
    assert grid.reasons(job) == [[None], [*short, None], [*short, "out_of_memory"]]
    job = finish(grid, "--time=1s..1h", "--shell", "test $HTCGRID_ATTEMPT -gt 1 || sleep 600")
    assert grid.reasons(job)[0][0] == "time_limit"
    job = grid.submit("--time=1s..1h", "--hold", "--", "sleep", 600)
    grid.cli("update", job, "--time=1s")
    grid.cli("release", job)
    grid.cli("wait", job, status=1)
    assert grid.reasons(job) == [["time_limit"]]


def test_a_corrected_command_reaches_the_tasks_that_a_parent_has_cancelled(grid):
    first = grid.submit("--param=n=1,2", "--shell", "test {n} = 1 -o -e mended")
    second = finish(grid, "--param=n=1,2", "--after-each", first, "--shell", "ecoh {n}", status=1)
    grid.cli("retry", second, "--shell", "echo {n}")
    grid.write({"mended": ""})
    grid.cli("retry", first)
    grid.cli("wait", second)
    assert grid.text("cat", second) == "1\n2\n" and "command     echo {n}" in grid.text("status", second)


def test_an_update_reaches_the_tasks_that_have_not_run_and_outlasts_a_restart(grid):
    job = grid.submit("--array=1-6", "--hold", "--env=A=old", "--shell", "echo first {} $A")
    grid.cli("release", f"{job}.1")
    until(lambda: grid.counts(job).get("done"))
    assert grid.json("update", job, "--env=A=new")
    grid.cli("update", f"{job}.3-4", "--cpus=2", "--shell", "echo second {} $A $HTCGRID_CPUS")
    grid.cli("update", f"{job}.4", "--", "echo", "third", "{}")
    assert "1,000" in grid.refusal("update", job, "--cpus=1000", status=None).replace("1000", "1,000")
    kill(grid.pid("server"))
    grid.cli("release", job)
    grid.cli("wait", job)
    expected = ["first 1 old", "first 2 new", "second 3 new 2", "third 4", "first 5 new", "first 6 new"]
    assert grid.text("cat", job).splitlines() == expected


def test_max_running_can_be_raised_while_the_job_runs(grid):
    job = grid.submit("--array=1-4", "--max-running=1", "--", *GATED)
    grid.await_running(job, 1)
    grid.cli("update", job, "--max-running=2")
    grid.await_running(job, 2)
    grid.open_gate()
    grid.cli("wait", job)


def test_cancelled_tasks_come_back_only_on_request(grid):
    job = grid.submit("--array=1-3", "--hold", "--", "echo", "{}")
    child = grid.submit("--after", job, "--", "true")
    grid.cli("cancel", job)
    grid.cli("retry", job, status=None)
    assert grid.counts(job) == {"cancelled": 3}
    grid.cli("retry", job, "--cancelled")
    grid.cli("wait", job, child)
    assert grid.text("cat", job) == "1\n2\n3\n"


def test_resume_runs_only_new_failed_and_changed_work(grid):
    grid.write(
        {"work": NOTES + 'test "$1" != bad || test -e mended\n', "a": "1", "b": "1", "bad": "", "c": ""}
    )

    def resume(earlier, values, *options):
        return finish(
            grid, "--resume", earlier, f"--param=v={values}", "--source={v}", *options, "--", "./work", "{v}"
        )

    job = finish(grid, "--param=v=a,bad,b", "--source={v}", "--", "./work", "{v}", status=1)
    assert ran(grid) == ["a", "b", "bad"]
    grid.write({"mended": ""})
    earlier, job = job, resume(job, "c,b,bad,a", "--memory=1G")
    assert ran(grid) == ["bad", "c"]
    grid.cli("purge", earlier)
    assert grid.text("cat", job) == "result c\nresult b\nresult bad\nresult a\n"
    grid.write({"b": "2"})
    job = resume(job, "a,b,c")
    assert ran(grid) == ["b"]
    grid.write({"work": NOTES})
    job = resume(job, "a,b,c")
    assert ran(grid) == ["a", "b", "c"]
    resume(job, "a", "--env=MODE=other")
    assert ran(grid) == ["a"]


def test_resume_runs_the_descendants_of_a_changed_task(grid):
    tasks = [
        {"name": "left", "command": ["./left", "left"]},
        {"name": "right", "command": ["./right", "right"]},
        {"name": "child", "command": ["./right", "child"], "after": ["left"]},
        {"name": "last", "command": ["./right", "last"], "after": ["child", "right"]},
    ]
    grid.write({"left": NOTES, "right": NOTES, "tasks": "\n".join(map(json.dumps, tasks))})
    job = finish(grid, "--tasks=tasks")
    after = finish(grid, "--after", job, "--", "./right", "other job")
    ran(grid)
    job = finish(grid, "--tasks=tasks", "--resume", job)
    after = finish(grid, "--after", job, "--resume", after, "--", "./right", "other job")
    assert ran(grid) == []
    grid.write({"left": NOTES + "# edited\n"})
    job = finish(grid, "--tasks=tasks", "--resume", job)
    finish(grid, "--after", job, "--resume", after, "--", "./right", "other job")
    assert ran(grid) == ["child", "last", "left", "other job"]


def test_resume_from_python_notices_edits_too(grid, monkeypatch):
    monkeypatch.setenv("HTCGRID_HOME", str(grid.home))
    monkeypatch.chdir(grid.work)
    grid.write({"bin/work": NOTES.replace("ran", "../ran"), "a": "", "b": "", "c": ""})

    def sweep(values, earlier):
        job = htcgrid.Client().sweep(
            "cd bin && ./work {v}", {"v": values}, shell=True, sources=["{v}"], resume=earlier
        )
        job.wait()
        return job, ran(grid)

    job, _ = sweep(["a", "b"], None)
    grid.write({"b": "changed"})
    job, lines = sweep(["a", "b", "c"], job)
    assert lines == ["b", "c"]
    grid.write({"bin/work": NOTES.replace("ran", "../ran") + "# edited\n"})
    assert sweep(["a", "b", "c"], job)[1] == ["a", "b", "c"]


@pytest.mark.parametrize(
    "change, options",
    [
        ("ln -sfn two current", ["--source=current/x"]),
        ("echo edited > one/x", ["--source=links"]),
        ("rm script", ["--source=links"]),
        ("echo edited > one/x", []),
    ],
)
def test_resume_notices_swapped_linked_deleted_and_forgotten_sources(grid, change, options):
    grid.write({"one/x": "1", "two/x": "2", "script": "cat current/x"})
    grid.call("sh", "-ec", "ln -s one current; mkdir links; ln -s ../one links/one; ln -s . links/loop")
    job = finish(grid, *(options or ["--source=one/x"]), "--", "sh", "script")
    assert reused(grid, job, *options, "--", "sh", "script") == bool(options)
    grid.call("sh", "-ec", change)
    assert reused(grid, job, *options, "--", "sh", "script") == 0


def test_resume_tells_cores_apart_in_a_sweep_over_them(grid):
    options = ["--cpus={n}", "--shell", "echo $HTCGRID_CPUS"]
    job = finish(grid, "--resume", finish(grid, "--param=n=1", *options), "--param=n=2,1", *options)
    assert grid.text("cat", job) == "2\n1\n"


def test_resume_keeps_no_result_of_an_edit_that_was_undone(grid):
    grid.write({"script": "echo first"})
    job = grid.submit("--hold", "--", "sh", "script")
    grid.write({"script": "echo edited"})
    grid.cli("release", job)
    grid.cli("wait", job)
    grid.write({"script": "echo first"})
    assert grid.text("run", "--resume", job, "--", "sh", "script") == "first\n"
