"""Output that nobody has fetched yet neither expires nor replaces a newer file."""

import datetime
import json
import os
import subprocess

import pytest

import htcgrid
from harness import SANITIZER, until
from soap import shell

EXPIRING = 'keep_jobs = "1s"\ncaptured_output = "1K"'


def await_end(grid, job):
    """Unlike `htcgrid wait` it fetches no files."""
    until(lambda: grid.json("status", job)["ended"])
    return job


def writing(text, more=""):
    return ["--output", "r.txt", "--", "sh", "-c", f"echo {text} > r.txt; {more}"]


def exists(grid, job):
    return grid.cli("status", job, status=None).returncode == 0


def outlive_a_later_job(grid):
    later = grid.submit("true")
    until(lambda: not exists(grid, later))


def test_expiry_spares_files_and_long_output_until_all_is_fetched(make_grid):
    grid = make_grid(settings=EXPIRING).up(2)
    files = grid.submit("--array", "1-3", "--output", "{}", "--", "sh", "-c", "echo {} > {}; [ {} != 3 ]")
    by_cat, by_python = (grid.submit("seq", 1000) for _ in range(2))
    for job in (files, by_cat, by_python):
        await_end(grid, job)
    outlive_a_later_job(grid)
    grid.cli("fetch", f"{files}.1")
    grid.cli("purge", "--force", f"{files}.2")
    assert grid.text("cat", by_cat).split()[-1] == "1000"
    [output] = htcgrid.Client(f"unix:{grid.home}/run/api.sock").job(by_python).output()
    assert output.text.split()[-1] == "1000"
    until(lambda: not exists(grid, by_cat) and not exists(grid, by_python))
    outlive_a_later_job(grid)
    grid.cli("wait", files, status=1)
    assert (grid.read("1"), grid.read("3")) == ("1\n", "3\n")
    until(lambda: not exists(grid, files) and not list((grid.home / "output").iterdir()))


def test_expiry_spares_a_workflow_for_the_output_of_its_part(make_grid):
    grid = make_grid(settings=EXPIRING).up(2)
    grid.write({"x.dag": "JOB a {\nexecutable = /usr/bin/seq\narguments = 1000\nqueue 2\n}\n"})
    workflow = await_end(grid, int(grid.text("dag", "x.dag")))
    outlive_a_later_job(grid)
    assert len(grid.text("cat", workflow + 1).split()) == 2000
    until(lambda: not exists(grid, workflow) and not exists(grid, workflow + 1))


def test_a_gram_job_lasts_until_its_termination_time(make_gram):
    gram = make_gram(settings=EXPIRING)
    tomorrow = datetime.datetime.utcnow() + datetime.timedelta(days=1)
    job = gram.create(shell("until [ -e go ]; do sleep 0.05; done"))
    job.end_at(tomorrow.strftime("%Y-%m-%dT%H:%M:%SZ"))
    number = job.number()
    gram.grid.open_gate()
    assert job.ending() == "Done"
    outlive_a_later_job(gram.grid)
    assert job.state() == "Done"
    job.destroy()
    until(lambda: not exists(gram.grid, number))


@pytest.mark.parametrize("command", ["wait", "fetch"])
def test_an_old_job_does_not_replace_a_newer_jobs_file_even_if_it_ends_later(grid, command):
    old, late = await_end(grid, grid.submit(*writing("old"))), grid.submit("--hold", *writing("late"))
    grid.cli("run", *writing("new"))
    grid.cli("release", late)
    await_end(grid, late)
    for job, text in ((old, "old"), (late, "late")):
        message = grid.refusal(command, job)
        assert f"is newer than job {job}" in message and f"r.txt.{job}.1" in message
        assert (grid.read("r.txt"), grid.read(f"r.txt.{job}.1")) == ("new\n", f"{text}\n")
        grid.cli("wait", job)
    assert len(os.listdir(grid.work)) == 3


def test_a_file_that_was_edited_since_the_submission_is_kept_and_other_jobs_files_still_arrive(make_gram):
    gram = make_gram()
    grid = gram.grid
    for variables in ({}, gram.env):
        grid.write({"r.txt": "before"})
        grid.cli("run", *writing("first"), env=variables)
        assert grid.read("r.txt") == "first\n"
        job = await_end(grid, grid.submit(*writing("second", "sleep 0.1"), env=variables))
        other = grid.submit("--output", f"other.{job}", "--", "touch", f"other.{job}", env=variables)
        grid.write({"r.txt": "edited", f"r.txt.{job}.1": "mine"})
        grid.cli("wait", job, other, env=variables, status=2)
        names = ("r.txt", f"r.txt.{job}.1", f"r.txt.{job}.1.{job}.1", f"other.{job}")
        assert [grid.read(name) for name in names] == ["edited", "mine", "second\n", ""]


def has_extended_attributes(directory):
    try:
        os.setxattr(directory, "user.test", b"1")
        return True
    except OSError:
        return False


def test_jobs_that_are_waited_for_in_order_replace_each_others_files(grid):
    if not has_extended_attributes(grid.work):
        pytest.skip("the temporary directory has no extended attributes")
    jobs = [await_end(grid, grid.submit(*writing(text))) for text in ("one", "two")]
    grid.cli("wait", *jobs)
    assert (os.listdir(grid.work), grid.read("r.txt")) == (["r.txt"], "two\n")


@pytest.fixture(params=["usual", "without extended attributes"])
def work_anywhere(request, grid):
    """The second is like many cluster file systems."""
    if request.param == "usual":
        return grid
    script = 'mount -t ramfs ramfs "$0" && echo ready && exec cat'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    holder = grid.start("unshare", "--mount", "sh", "-c", script, grid.work, **pipes)
    if holder.stdout.readline() != b"ready\n":
        pytest.skip("mounting a file system takes root")
    grid.prefix = ["nsenter", f"--target={holder.pid}", "--mount", "env", "-C", grid.work]
    grid.read = lambda name: grid.call("cat", name).stdout.decode()
    grid.shut_down = lambda: subprocess.run([grid.bin / "htcgrid", "down"], env=grid.env, check=True)
    return grid


def test_a_new_run_and_a_retry_replace_a_file_and_an_old_job_does_not(work_anywhere):
    grid = work_anywhere
    grid.cli("run", *writing("$HTCGRID_ATTEMPT", "sleep 0.1; [ $HTCGRID_ATTEMPT = 2 ]"), status=1)
    grid.cli("retry", "last")
    grid.cli("wait", "last")
    grid.cli("fetch", "last")
    assert grid.read("r.txt") == "2\n"
    old = await_end(grid, grid.submit(*writing("old", "sleep 0.1")))
    for text in ("new", "newer"):
        grid.cli("run", *writing(text))
    grid.cli("wait", old, status=2)
    assert (grid.read("r.txt"), grid.read(f"r.txt.{old}.1")) == ("newer\n", "old\n")


@pytest.mark.parametrize(
    "reader",
    [
        {"shell": "cat ./out/1.txt"},
        {"shell": "sort < out/1.txt"},
        {"shell": "cat out/*.txt > all"},
        {"command": ["bash", "-ec", "wc out/[12].txt"]},
        {"command": ["fit", "--data=plots/a.png"]},
        {"command": ["cat"], "stdin": "out/1.txt"},
        {"command": ["cat", "1.txt"], "directory": "out"},
    ],
)
def test_a_task_cannot_read_an_old_file_in_place_of_its_parents_output(grid, reader):
    maker = {"name": "a", "shell": "true", "outputs": ["out/{#}.txt", "plots/"]}

    def submit(task, **expected):
        lines = f"{json.dumps(maker)}\n{json.dumps({**task, 'after': ['a']})}\n"
        return grid.cli("submit", "--dry-run", "--tasks", "-", input=lines.encode(), **expected)

    assert b"outputs come back only after the job has ended" in submit(reader, status=2).stderr
    submit({"shell": "cat out/2.txt *.log; make plots; echo out/1.txt is ready"})


def test_a_job_cannot_read_an_old_file_in_place_of_its_parents_output(grid):
    grid.write({"r.txt": "old\n"})
    first = grid.submit("--hold", *writing("new"))
    reader = ("run", "--after", first, "--", "cat", "r.txt")
    assert f"run 'htcgrid wait {first}' first" in grid.refusal(*reader)
    script = ("--after", first, "--", "sh", "reads-it")
    assert "'r.txt' could be read in place" in grid.refusal("submit", *script)
    (grid.work / "r.txt").unlink()
    assert b"will not see the outputs" in grid.cli("submit", *script).stderr
    grid.cli("release", first)
    await_end(grid, first)
    assert "only when it is fetched" in grid.refusal(*reader)
    grid.cli("wait", first)
    assert grid.text(*reader) == "new\n"


def test_the_outputs_of_arrays_and_lists_are_not_read_before_they_are_fetched(grid):
    array = grid.submit("--hold", "--array", "1-2", "--output", "part.{}", "--", "touch", "part.{}")
    lines = b'{"name": "a", "shell": "touch q.txt", "outputs": ["q.txt"]}\n{"shell": "make", "after": ["a"]}'
    listed = grid.cli("submit", "--hold", "--tasks", "-", input=lines)
    assert b"will not see the outputs of task 1" in listed.stderr
    for parent, name in ((array, "part.2"), (listed.stdout.decode().strip(), "q.txt")):
        grid.write({"commands": f"cat {name}\n", "tasks": json.dumps({"command": ["cat", name]})})
        for reader in (("--", "cat", name), ("--commands", "commands"), ("--tasks", "tasks")):
            assert f"'{name}' is an output of job" in grid.refusal("submit", "--after", parent, *reader)
        grid.submit("--hold", "--after", parent, "--", "cat", name)


def test_two_added_tasks_with_one_output_name_both_arrive_and_the_message_says_why(grid):
    job = grid.submit("--open")
    for text in ("one", "two"):
        grid.cli("submit", "--into", job, *writing(text))
    grid.cli("close", job)
    assert f"is an output of another task of job {job}" in grid.refusal("wait", job)
    assert (grid.read("r.txt"), grid.read(f"r.txt.{job}.2")) == ("one\n", "two\n")


def test_an_old_file_of_any_task_of_the_parent_is_found(grid):
    array = grid.submit("--hold", "--array", "1-2500", "--output", "part{}", "--", "touch", "part{}")
    grid.write({"part2400": "old\n"})
    pairs = ("--after-each", array, "--array", "1-2500")
    assert "'part2400' could be read" in grid.refusal("submit", *pairs, "--", "true")
    assert "'part2400' could be read" in grid.refusal("submit", "--after", f"{array}.2400", "--", "true")
    grid.submit("--after", f"{array}.7", "--", "true")


def test_an_output_that_has_been_fetched_is_not_taken_for_an_old_file(grid):
    script = "touch part{}; test {} = 1 || sleep 1h"
    array = grid.submit("--array", "1-2", "--output", "part{}", "--shell", script)
    until(lambda: grid.json("status", array)["counts"]["done"] == 1)
    grid.cli("fetch", f"{array}.1")
    grid.cli("run", "--after", f"{array}.1", "--", "test", "-e", "./part1")
    grid.submit("--after", array, "--", "true")


def test_a_list_is_refused_while_a_later_task_could_read_an_old_output(grid):
    tasks = [
        {"name": "a", "shell": "echo new > result", "outputs": ["result"]},
        {"name": "b", "shell": "touch other", "outputs": ["other"], "after": ["a"]},
        {"name": "c", "shell": "true", "after": ["b"]},
        {"name": "d", "shell": "touch unrelated", "outputs": ["unrelated"]},
    ]
    grid.write({"tasks": "\n".join(map(json.dumps, tasks)), "result": "old\n", "unrelated": "old\n"})
    run = ("run", "--key", "once", "--tasks", "tasks")
    assert "'result' is replaced by the output of task 1" in grid.refusal(*run)
    (grid.work / "result").unlink()
    grid.cli(*run)
    assert grid.read("result") == "new\n"
    assert b"belongs to job" in grid.cli(*run).stderr


def test_a_directory_that_an_ended_parent_will_replace_is_not_read(grid):
    grid.write({"out/stale": "old\n"})
    parent = await_end(grid, grid.submit("--output", "out", "--shell", "mkdir -p out; touch out/new"))
    assert "'out' is an output" in grid.refusal("submit", "--after", parent, "--", "grep", "-r", ".", "out/")


def test_the_outputs_of_a_list_without_names_are_awaited(grid):
    grid.write({"r.txt": "old\n", "tasks": '{"outputs": ["r.txt"]}'})
    parent = grid.submit("--hold", "--tasks", "tasks", "--shell", "echo new > r.txt")
    assert "'r.txt' could be read" in grid.refusal("submit", "--after", parent, "--", "true")


def test_a_job_that_fetches_for_itself_may_start_beside_an_old_file(grid):
    grid.write({"r.txt": "old\n"})
    parent = grid.submit(*writing("new"))
    assert "'r.txt'" in grid.refusal("submit", "--after", parent, "--shell", "echo htcgrid; cat r.txt")
    assert grid.text("run", "--after", parent, "--shell", f"htcgrid fetch {parent} && cat r.txt") == "new\n"


def test_an_added_task_cannot_read_an_old_file_in_place_of_an_earlier_tasks_output(grid):
    grid.write({"r.txt": "old\n", "reader": '{"shell": "sh reads-it", "after": ["maker"]}'})
    job = grid.submit("--open")
    grid.cli("submit", "--into", job, "--name", "maker", *writing("new"))
    addition = ("submit", "--into", job, "--tasks", "reader")
    assert "'r.txt' could be read" in grid.refusal(*addition)
    until(lambda: grid.json("status", job)["counts"]["done"] == 1)
    grid.cli("fetch", job)
    grid.cli(*addition)


def test_a_list_can_be_resumed_beside_the_outputs_that_it_has_fetched(grid):
    maker = {"name": "a", "shell": "touch result", "outputs": ["result"]}
    grid.write({"tasks": json.dumps(maker) + '\n{"shell": "test -e go", "after": ["a"]}'})
    grid.cli("run", "--tasks", "tasks", status=1)
    grid.write({"go": ""})
    grid.cli("run", "--tasks", "tasks", "--resume", "last")


def test_python_does_not_read_an_old_file_in_place_of_a_parents_output(grid, monkeypatch):
    monkeypatch.setenv("HTCGRID_HOME", str(grid.home))
    monkeypatch.setenv("PATH", grid.env["PATH"])
    client = htcgrid.Client()
    grid.write({"r.txt": "old\n"})
    parent = grid.submit("--hold", *writing("new"))

    def read():
        return client.submit(["cat", "r.txt"], after=client.job(parent), cwd=grid.work)

    with pytest.raises(htcgrid.Error, match="could be read in place"):
        read()
    grid.cli("release", parent)
    await_end(grid, parent)
    with pytest.raises(htcgrid.Error, match="could be read in place"):
        read()
    fetcher = client.submit(f"htcgrid fetch {parent}", shell=True, after=client.job(parent), cwd=grid.work)
    fetcher.wait()
    assert [output.text for output in read().output()] == ["new\n"]


def test_an_old_file_is_not_read_in_place_of_the_output_of_a_parents_parent(grid, monkeypatch):
    monkeypatch.setenv("HTCGRID_HOME", str(grid.home))
    grid.write({"r.txt": "old\n"})
    first = parent = grid.submit("--hold", *writing("new"))
    for name in ("a", "b"):
        parent = grid.submit("--after", parent, "--output", name, "--", "touch", name)
    assert f"the output of job {first}" in grid.refusal("submit", "--after", parent, "--", "make")
    client = htcgrid.Client()
    with pytest.raises(htcgrid.Error, match=f"in place of the output of job {first}"):
        client.submit(["make"], after=client.job(parent), cwd=grid.work)
    grid.cli("release", first)
    grid.cli("wait", first, parent)
    assert grid.text("run", "--after", parent, "--", "cat", "r.txt") == "new\n"


def test_a_job_is_found_by_its_key_after_its_parent_has_been_purged(grid, monkeypatch):
    monkeypatch.setenv("HTCGRID_HOME", str(grid.home))
    client = htcgrid.Client()
    parent = client.submit(["true"])
    child = client.submit(["true"], after=parent, key="once")
    child.wait()
    grid.cli("purge", parent.id)
    assert client.submit(["true"], after=parent, key="once").id == child.id


def test_all_of_a_job_is_checked_if_a_parent_waits_for_all_of_it(grid):
    array = grid.submit("--hold", "--array", "1-2", "--output", "part{}", "--", "touch", "part{}")
    parent = grid.submit("--after", array, "--output", "a", "--", "touch", "a")
    grid.write({"part2": "old\n"})
    assert "'part2' could be read" in grid.refusal("submit", "--after", f"{array}.1,{parent}", "make")


CLIENT = r"""
#include <iostream>
#include <htcgrid/client.hpp>
int main(int, char** words) {
    const std::string step = words[1];
    const htcgrid::JobId job{std::stol(words[2])};
    const std::string here = std::filesystem::current_path();
    htcgrid::Client client;
    try {
        if (step == "submit") client.submit({.command = {"make"}, .after = {{job}}, .directory = here});
        if (step == "add") client.add_tasks(job, {.defaults = {.after = {"maker"}, .command = {"make"}}});
        if (step == "key") client.add_tasks(job, {.defaults = {.command = {"sh", "script"}}, .key = "k"});
        if (step == "mixed") client.add_tasks(job, {.commands = {"a", "b"}, .tasks = {{}}, .key = "k"});
    } catch (const htcgrid::Error& error) {
        std::cout << error.what();
    }
}
"""


@pytest.mark.skipif(bool(SANITIZER), reason="it would have to be built with the sanitizer too")
def test_the_cpp_client_notices_old_outputs_and_edited_scripts(grid):
    grid.build_client(CLIENT)
    grid.write({"r.txt": "old\n", "script": "true\n"})
    job = grid.submit("--open", "--hold")
    grid.cli("submit", "--into", job, "--name", "maker", *writing("new"))

    def refusal(step):
        return grid.call("./client", step, job).stdout.decode()

    assert "'r.txt' could be read" in refusal("submit") and "'r.txt' could be read" in refusal("add")
    (grid.work / "r.txt").unlink()
    assert [refusal(step) for step in ("submit", "add", "key", "key")] == [""] * 4
    grid.write({"script": "false\n"})
    assert "'script' has changed" in refusal("key") and "only one of" in refusal("mixed")
