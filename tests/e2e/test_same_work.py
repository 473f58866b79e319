"""A key finds its job, and a resumed run keeps its results, only if the work is the same."""

import hashlib

import pytest

import htcgrid
from harness import PATIENCE, kill, until

REFUSED = "which runs something else"


def script(version):
    return f"#!/bin/sh\necho {version} >> $1.ran\n[ ! -e $1.fails ]\n"


def test_a_key_with_different_work_is_refused(grid):
    grid.write({"a/x": "", "b/x": "", "in": "1"})
    for number, (first, second) in enumerate(
        [
            (["--env", "RATE=0.1"], ["--env", "RATE=0.5"]),
            (["--env", "RATE=0.1"], []),
            (["--cwd", "a"], ["--cwd", "b"]),
            (["--stdin", "a/x"], ["--stdin", "b/x"]),
            (["--stdout", "a/x"], []),
            (["--input", "a"], ["--input", "b"]),
            (["--time", "1h"], ["--time", "2h"]),
        ]
    ):
        submit = ["submit", "--hold", "--key", number]
        job = grid.text(*submit, *first, "true", env={"SSH_TTY": "1", "RATE": "9"})
        assert grid.text(*submit, *first, "--name", "other", "true", env={"SSH_TTY": "2"}) == job
        assert REFUSED in grid.refusal(*submit, *second, "true"), second


def test_a_key_is_refused_after_an_edit_to_a_script_but_not_to_data(grid):
    dag = "JOB a {\nexecutable = /bin/echo\narguments = %s\n}"
    grid.write({"n.sub": "executable = s\ngetenv = SSH*\nqueue", "n.dag": "JOB n n.sub", "s": script(0)})
    grid.write({"outer.dag": "SUBDAG EXTERNAL inner n.dag"})
    for number, (name, text, command) in enumerate(
        [
            ("s", script("%s"), ["submit", "./s", "data"]),
            ("s", script("%s"), ["submit", "nice", "-n", 1, "sh", "s", "data"]),
            ("s", script("%s"), ["submit", "--shell", "true && ./s data > log"]),
            ("s", script("%s"), ["submit", "--file", "s"]),
            ("s", script("%s"), ["submit", "--file", "n.sub"]),
            ("s", script("%s"), ["dag", "n.dag"]),
            ("s", script("%s"), ["dag", "outer.dag"]),
            ("x.dag", dag, ["dag", "x.dag"]),
            ("n.sub", "executable = s\narguments = %s\nqueue", ["dag", "n.dag"]),
        ]
    ):
        words = [command[0], "--hold", "--key", number, *command[1:]]
        grid.write({name: text % 1, "data": "1"})
        job = grid.text(*words, env={"SSH_TTY": "1"})
        grid.write({name: text % 1, "data": "2"})
        assert grid.text(*words, env={"SSH_TTY": "2"}) == job, command
        grid.write({name: text % 2})
        assert REFUSED in grid.refusal(*words), command


NAMED_BY_THE_SHELL = ["sh ~/s", 'sh "$HOME/s"', "$PWD/s", "sh ${HERE}/s", "bash < s", "$RUNNER <s"]


def test_a_key_is_refused_after_an_edit_to_a_script_that_only_the_shell_can_find(grid):
    variables = {"HERE": str(grid.work), "RUNNER": "sh"}
    grid.write({"d/x": ""})
    for text in [*NAMED_BY_THE_SHELL, "cd ~/d && sh $PWD/../s", "bash -c 'sh $HERE/s'"]:
        text += "; sort < ~/data; sh -c cat < data; sh 3< data"
        grid.write({"commands": text})
        for work in (["--shell", text], ["--commands", "commands"]):
            words = ["submit", "--hold", "--key", work[0][2:] + text, *work]
            grid.write({"s": script(1), "data": "1"})
            job = grid.text(*words, env=variables)
            grid.write({"data": "2"})
            assert grid.text(*words, env=variables) == job, work
            grid.write({"s": script(2)})
            assert "s' has changed since" in grid.refusal(*words, env=variables), work


def test_a_key_of_the_python_client(grid, monkeypatch):
    monkeypatch.setenv("HTCGRID_HOME", str(grid.home))
    monkeypatch.chdir(grid.work)
    client = htcgrid.Client()
    for name, value in {"HOME": grid.work, "HERE": grid.work, "RUNNER": "sh"}.items():
        monkeypatch.setenv(name, str(value))
    commands = [["./s", "a"], ["env", "A=1", "sh", "-e", "s", "a"], "true; ./s a | cat", *NAMED_BY_THE_SHELL]
    for key, command in enumerate(commands):
        options = {"key": str(key), "shell": isinstance(command, str)}
        grid.write({"s": script(1)})
        job = client.submit(command, **options)
        monkeypatch.setenv("SSH_TTY", str(key))
        assert client.submit(command, **options).id == job.id
        with pytest.raises(htcgrid.Error, match=REFUSED):
            client.submit(command, **options, env={"SSH_TTY": key})
        grid.write({"s": script(2)})
        with pytest.raises(htcgrid.Error, match="has changed since"):
            client.submit(command, **options)


def test_stored_digests_depend_on_the_gateways_secret(grid, make_grid):
    grid.write({"x.dag": "JOB a {\nexecutable = /bin/true\n}"})
    digests = []
    for one in (grid, make_grid().up(0)):
        one.cli("dag", "x.dag", "--key", "k", "--env", "PIN=1234", cwd=grid.work)
        digests += one.sql("select fingerprint from job union all select version from task_detail").split()
    assert len(set(digests)) == 4


def test_a_key_with_the_fingerprint_of_the_first_release_finds_its_job(grid):
    submit = ["submit", "--key", "k", "--env", "RATE=1"]
    job = grid.text(*submit, "true")
    fingerprint = hashlib.sha256(b"1:true\x000:0:1-1:1,").hexdigest()
    grid.sql(f"update job set fingerprint = '{fingerprint}'; update job_spec set sources = null")
    assert grid.text(*submit, "true", env={"SSH_TTY": "2"}) == job
    for other in (["false"], ["--env", "RATE=2", "true"], ["--cwd", "/", "true"]):
        assert REFUSED in grid.refusal(*submit, *other)


def runs(grid, nodes):
    return {node: grid.read(f"{node}.ran").split() for node in nodes}


def test_a_resumed_dag_runs_edited_nodes_and_their_descendants_again(grid):
    def node(name, program, more=""):
        return f"JOB {name} {{\nexecutable = {program}\narguments = {name} {more}\n}}\n"

    def dag(more):
        nodes = node("a", "edited") + node("b", "same") + node("c", "same", more) + "JOB d d.sub\n"
        return nodes + node("z", "same") + "PARENT a CHILD b\nPARENT b c d CHILD z\n"

    submit_file = "executable = /bin/sh\narguments = same d\nrequest_memory = %s\nqueue"
    grid.write({"x.dag": dag(1), "edited": script(1), "same": script(1), "d.sub": submit_file % 10})
    grid.write({"z.fails": ""})
    grid.cli("dag", "x.dag", "--wait", status=1)
    grid.write({"x.dag": dag(2), "edited": script(2), "same": script(1), "d.sub": submit_file % 20})
    resume = ["dag", "x.dag", "--resume", "last", "--wait"]
    assert b"3 nodes that had been done will run again" in grid.cli(*resume, status=1).stderr
    after_edit = {"a": ["1", "2"], "b": ["1", "1"], "c": ["1", "1"], "d": ["1"]}
    assert runs(grid, "abcd") == after_edit
    grid.cli(*resume, status=1, env={"SSH_TTY": "2"})
    assert runs(grid, "abcd") == after_edit
    grid.cli(*resume, "--env", "RATE=2", status=1)
    assert runs(grid, "d") == {"d": ["1", "1"]}


def test_a_node_is_known_by_the_version_that_it_ran_in(grid):
    grid.write({"x.dag": "JOB a {\nexecutable = s\narguments = a\n}", "s": script(1)})
    grid.cli("dag", "x.dag", "--hold")
    grid.write({"s": script(2)})
    grid.cli("release", "last")
    grid.cli("wait", "last")
    grid.cli("dag", "x.dag", "--resume", 1, "--wait")
    assert runs(grid, "a") == {"a": ["2"]}
    grid.write({"s": script(1)})
    grid.cli("dag", "x.dag", "--resume", 1, "--wait")
    assert runs(grid, "a") == {"a": ["2", "1"]}


def test_a_retried_sub_dag_runs_its_edited_nodes_again(grid):
    inner = "".join(f"JOB {name} {{\nexecutable = {name}.sh\narguments = {name}\n}}\n" for name in "abz")
    grid.write({f"{name}.sh": script(1) for name in "abz"})
    grid.write({"x.dag": "SUBDAG EXTERNAL in in.dag", "in.dag": inner + "PARENT a b CHILD z", "z.fails": ""})
    grid.cli("dag", "x.dag", "--wait", status=1)
    grid.write({"a.sh": script(2)})
    (grid.work / "z.fails").unlink()
    grid.cli("retry", "last")
    grid.cli("wait", "last")
    grid.cli("dag", "x.dag", "--resume", "last", "--wait")
    assert runs(grid, "abz") == {"a": ["1", "2"], "b": ["1"], "z": ["1", "1"]}


FARM = ["farm", "-i", "in", "-o", "out", "--records", 1, "--retries", 0]


def filter_script(version):
    wait = "[ $n = 1 ] || { touch waits; until [ -e go ]; do sleep 0.05; done; }"
    return f"#!/bin/sh\nread -r n; {wait}; [ ! -e $n.fails ] && echo v{version} $n\n"


def test_a_farm_does_not_resume_with_another_program(grid):
    grid.write({"in": "1\n2\n", "s": filter_script(1), "go": "", "2.fails": "", "d/s": filter_script(1)})
    grid.cli(*FARM, "sh", "s", status=1)
    (grid.work / "2.fails").unlink()
    for options in (["--env", "RATE=2"], ["--cwd", "d"]):
        assert "the directory or a variable of --env has changed" in grid.refusal(*FARM, *options, "sh", "s")
    grid.write({"s": filter_script(2)})
    assert "'s' has changed since the unfinished run" in grid.refusal(*FARM, "sh", "s")
    grid.write({"s": filter_script(1)})
    grid.cli(*FARM, "sh", "s", env={"SSH_TTY": "2"})
    assert grid.read("out") == "v1 1\nv1 2\n"


def test_a_farm_does_not_resume_after_an_edit_to_a_script_in_the_home_directory(grid):
    grid.write({"in": "1\n2\n", "s": filter_script(1), "go": "", "2.fails": ""})
    grid.cli(*FARM, "--shell", "sh ~/s", status=1)
    grid.write({"s": filter_script(2)})
    assert "/s' has changed since the unfinished run" in grid.refusal(*FARM, "--shell", "sh ~/s")


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_farm_takes_no_result_of_an_edit_that_was_made_meanwhile(make_grid, is_killed):
    grid = make_grid().up(1)
    grid.write({"in": "1\n2\n3\n", "s": filter_script(1), "edited": filter_script(2)})
    farm = grid.start("htcgrid", *FARM, "./s")
    until(lambda: (grid.work / "waits").exists() and grid.read("out") == "v1 1\n")
    if is_killed:
        kill(farm.pid)
    (grid.work / "edited").rename(grid.work / "s")
    grid.open_gate()
    assert farm.wait(PATIENCE) == (-9 if is_killed else 2)
    until(lambda: not {"ready", "running"} & set(grid.counts(1)))
    grid.write({"s": filter_script(1)})
    grid.cli(*FARM, "./s")
    assert grid.read("out") == "v1 1\nv1 2\nv1 3\n"
