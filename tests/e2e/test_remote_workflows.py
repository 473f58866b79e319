"""Workflows and farms whose files travel to a remote gateway and back."""

import subprocess

import pytest

from harness import ROOT, until, write_files

NODE = "executable = node.sh\narguments = $(JOB)\noutput = logs/$(JOB).out\nqueue\n"


class Laptop:
    """A client whose directory is moved away while the gateway works, so that only what travels can count."""

    def __init__(self, gram):
        self.grid, self.directory = gram.grid, gram.grid.base / "laptop" / "flow"
        self.directory.mkdir(parents=True)
        self.options = {"env": {**gram.env, "HOME": str(self.directory.parent)}, "cwd": self.directory}

    def run_dag(self, *options, status=0):
        job = int(self.grid.text("dag", "x.dag", "--hold", *options, **self.options))
        self.finish(job, lambda: self.grid.cli("release", job), status)
        return job

    def finish(self, job, start, status):
        away = self.directory.rename(self.directory.with_name("away"))
        start()
        until(lambda: self.grid.json("status", job)["ended"])
        away.rename(self.directory)
        self.grid.cli("wait", job, status=status, **self.options)

    def read(self, name):
        return (self.directory / name).read_text()


@pytest.fixture
def laptop(gram):
    return Laptop(gram)


def test_daymet_gives_what_a_serial_run_gives(laptop):
    serial = laptop.grid.work / "serial"
    for directory in (laptop.directory, serial):
        subprocess.run([ROOT / "examples/daymet/make_workflow.py", "--tiles", "2", directory], check=True)
    subprocess.run(["sh", serial / "serial.sh"], check=True, env={"PATH": "/usr/bin:/bin"})
    (laptop.directory / "daymet.dag").rename(laptop.directory / "x.dag")
    laptop.run_dag()
    results = [
        {path.relative_to(top): path.read_text() for path in top.rglob("*.txt")}
        for top in (laptop.directory, serial)
    ]
    assert results[0] == results[1] and len(results[0]) == 2 * 21


def test_a_failed_workflow_returns_its_files_and_goes_on_where_it_failed(laptop):
    grid = laptop.grid
    script = f"#!/bin/sh\necho $1 >> {grid.work}/runs; echo said $1; [ $1 != B -o -e {grid.work}/mended ]\n"
    dag = (
        "JOB A n.sub\nJOB B n.sub\nJOB C n.sub\nPARENT A CHILD B\nPARENT B CHILD C\n"
        "SCRIPT POST C /bin/sh count.sh\n"
    )
    files = {"x.dag": dag, "n.sub": NODE, "node.sh": script, ".secret": "key", "edited": "old"}
    write_files(laptop.directory, {**files, "count.sh": "ls -A > listing; cat logs/* > all"})
    (laptop.directory / "logs").mkdir()
    job = laptop.run_dag(status=1)
    assert laptop.read("logs/B.out") == "said B\n" and not (laptop.directory / "logs/C.out").exists()
    assert b"with --resume 1" in grid.cli("wait", job, status=1, **laptop.options).stderr

    (laptop.directory / "edited").write_text("new")
    (grid.work / "mended").touch()
    laptop.finish(job, lambda: grid.cli("retry", job), 0)
    assert grid.read("runs").split() == list("ABBC") and laptop.read("all") == "said A\nsaid B\nsaid C\n"
    assert laptop.read("edited") == "new" and ".secret" not in laptop.read("listing")


def test_a_resumed_workflow_has_the_results_of_the_first_and_a_final_node_runs_last(laptop):
    grid = laptop.grid
    script = f"#!/bin/sh\necho $1 >> {grid.work}/runs; echo said $1\n"
    second = "executable = /bin/cat\narguments = {}\noutput = b\nqueue\n"
    dag = "JOB A n.sub\nJOB B b.sub\nFINAL F f.sub\nPARENT A CHILD B\n"
    final = "executable = /bin/grep\narguments = said b\noutput = final\nqueue\n"
    files = {"x.dag": dag, "n.sub": NODE, "node.sh": script, "b.sub": second.format("typo"), "f.sub": final}
    write_files(laptop.directory, {**files, "logs/keep": ""})
    first = laptop.run_dag(status=1)
    write_files(laptop.directory, {"b.sub": second.format("logs/A.out")})
    laptop.run_dag("--resume", first)
    assert grid.read("runs") == "A\n" and laptop.read("b") == laptop.read("final") == "said A\n"


def test_a_workflow_is_not_resumed_while_its_results_are_at_the_gateway(laptop):
    grid = laptop.grid
    script = f"#!/bin/sh\necho said; [ $1 = A ] || until [ -e {grid.work}/go ]; do sleep 0.1; done\n"
    dag = "JOB A n.sub\nJOB B n.sub\nPARENT A CHILD B\n"
    write_files(laptop.directory, {"x.dag": dag, "n.sub": NODE, "node.sh": script, "logs/keep": ""})
    grid.cli("dag", "x.dag", **laptop.options)
    until(lambda: grid.tasks(1)[1]["state"] == "running")
    grid.cli("cancel", 1)
    until(lambda: grid.json("status", 1)["ended"])
    assert "retry --cancelled 1" in grid.refusal("dag", "x.dag", "--resume", 1, **laptop.options)
    grid.open_gate()
    grid.cli("retry", "--cancelled", 1)
    until(lambda: grid.json("status", 1)["state"] == "done")
    assert "htcgrid fetch 1" in grid.refusal("dag", "x.dag", "--resume", 1, **laptop.options)
    grid.cli("fetch", 1, **laptop.options)
    assert laptop.read("logs/A.out") == laptop.read("logs/B.out") == "said\n"


def test_a_workflow_that_cannot_travel_is_refused(laptop):
    grid, home = laptop.grid, laptop.directory.parent
    files = {"n.sub": "executable = /bin/true\nqueue\n", "x.dag": "JOB A n.sub\n"}
    write_files(home, files)
    write_files(laptop.directory, {**files, "x.dag": "JOB A n.sub DIR ..\n"})
    assert "lies outside" in grid.refusal("dag", "x.dag", **laptop.options)
    assert "a directory of its own" in grid.refusal("dag", "x.dag", **{**laptop.options, "cwd": home})
    assert "the one node of a DAG" in grid.refusal("submit", "--file", "n.sub", **laptop.options)
    assert grid.json("list")["jobs"] == []


def test_a_farms_input_script_and_other_files_travel(laptop):
    records = "".join(f">{number}\nACGT\n" for number in range(50))
    script = '#!/bin/sh\ntest "$PWD" != "$1" && tr "$(cat letters)" acgt\n'
    write_files(laptop.directory, {"in.fa": records, "lower.sh": script, "letters": "ACGT"})
    words = ["farm", "-i", "in.fa", "-o", "out.fa", "--records", 7, "--send", "letters"]
    script_elsewhere = (laptop.directory / "lower.sh").rename(laptop.grid.work / "lower.sh")
    program = ["--send", script_elsewhere, "--", "./lower.sh", laptop.directory]
    laptop.grid.cli(*words, *program, **laptop.options)
    assert laptop.read("out.fa") == records.lower()

    words += ["--retries", 0, "--shell", "! grep -q -f letters && echo none"]
    write_files(laptop.directory, {"letters": ">42"})
    laptop.grid.cli(*words, status=1, **laptop.options)
    write_files(laptop.directory, {"letters": ">nothing"})
    assert "'letters' has changed" in laptop.grid.refusal(*words, **laptop.options)
