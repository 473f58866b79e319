"""`htcgrid dag`, and HTCondor's submit files. test_htcondor.py compares them with the real DAGMan."""

import json
import re
import shutil
import subprocess

import pytest

from dag_cases import CASES, COMMON
from harness import GATED, ROOT, SHARED, kill, needs_shared, until

TRUE = "executable = /bin/true\nqueue\n"
WAITS = {"gated": "#!/bin/sh\n" + GATED[2], "gated.sub": "executable = gated\nqueue $(n:1)\n"}


def start(grid, dag, files=None, *options):
    grid.write({**COMMON, **WAITS, "true.sub": TRUE, "x.dag": dag, **(files or {})})
    return int(grid.text("dag", "x.dag", *options))


def states(grid, job):
    return {task["line"]: task["state"] for task in grid.tasks(job)}


@needs_shared
def test_the_samples_have_the_nodes_and_edges_of_their_readmes(make_grid):
    grid = make_grid()
    readmes = list(SHARED.glob("samples/dag/*/README.md"))
    for readme in readmes:
        top, nodes, edges = re.search(
            r"Top file: `(.+)`\n- Nodes: (\d+)\n- Edges: (\d+)", readme.read_text()
        ).groups()
        assert grid.json("dag", top, "--dry-run", cwd=readme.parent) == {
            "nodes": int(nodes),
            "edges": int(edges),
        }
        assert grid.text("dag", readme.parent / top, "--dot").count("->") == int(edges)
    assert len(readmes) >= 7 and not (grid.home / "database").exists()


def test_every_case_has_its_outcome(grid):
    for case, (status, files) in CASES.items():
        grid.write({f"{case}/{name}": text for name, text in {**COMMON, **files}.items()})
        grid.cli("dag", "x.dag", "--wait", cwd=grid.work / case, status=status)
    assert grid.read("order/order") == "[A]\n[B]\n[C]\n[D]\n"
    assert grid.read("splices/order") == "[L+A]\n[L+deep+A]\n[R+A][paired]\n[R+B][paired]\n"
    assert (
        grid.read("retries/always.tries") == "3 0\n3 1\n3 2\n"
        and grid.read("final/order") == "[last][2][1]\n"
    )
    assert grid.read("subdags/first.ran") == "[]\n" and grid.read("subdags/tries") == "\n\n"
    for job in grid.json("list")["jobs"]:
        grid.cli("purge", job["id"])
    tables = ("job", "child_job", "task_group", "dependency")
    assert {grid.sql(f"select count(*) from {table}") for table in tables} == {"0"}


def test_a_mistake_is_told_with_its_place_and_nothing_runs(make_grid):
    grid = make_grid()
    pair = "JOB A true.sub\nJOB B true.sub\n"
    doubling = "a0 = x\n" + "".join(f"a{n + 1} = $(a{n})$(a{n})\n" for n in range(30))
    for (dag, submit_file), words in {
        (
            pair + "PARENT A CHILD B\nPARENT B CHILD A",
            "",
        ): "x.dag, line 4: this closes a cycle, whose nodes could never start: B -> A -> B",
        (pair + "PARENT A CHILD A", ""): "line 3: this closes a cycle",
        (pair + "PARENT A CHILD C", ""): "x.dag, line 3: there is no node 'C'",
        (pair + "RETRY a 2", ""): "there is 'A': letter case counts",
        (
            pair + "JOB C absent.sub\nPARENT A CHILD C",
            "",
        ): "line 3: there is no file 'absent.sub'; if an earlier node",
        (pair + "JOB A true.sub", ""): "line 3: there is a node or a splice 'A' already",
        (pair + "PARENT A B", ""): "line 3: the form is PARENT",
        (pair + "RETRY A many", ""): "line 3: the number of retries must be",
        (pair + "VARS A x=1", ""): "line 3: 'x=1' is not of the form NAME=\"VALUE\"",
        (pair + "SCRIPT PRE A absent", ""): "there is no file 'absent'",
        (pair + "SERVICE S true.sub", ""): "line 3: SERVICE cannot be honoured",
        (pair + "JOBS C true.sub", ""): "line 3: DAGMan has no command 'JOBS'",
        (pair + "FINAL F true.sub\nPARENT A CHILD F", ""): "line 4: a FINAL node has no parents",
        ("JOB A {\nexecutable = /bin/true", ""): "line 1: no line with '}' ends",
        ("JOB A {\n\nuniverse = vm\n}", ""): "x.dag, line 3: the universe 'vm' cannot be honoured",
        ("SPLICE S absent.dag", ""): "x.dag, line 1: cannot read",
        ("SPLICE S x.dag", ""): "does one name itself?",
        ("INCLUDE x.dag", ""): "does one name itself?",
        ("SUBDAG EXTERNAL S x.dag", ""): "does one name itself?",
        ("SUBDAG EXTERNAL S absent.dag", ""): "line 1: there is no file 'absent.dag'",
        ("# nothing", ""): "it has no JOB line",
        ("JOB A s.sub", "executable = absent\nqueue"): "x.dag, line 1: there is no file 'absent'",
        ("JOB A s.sub", "executable = /bin/true"): "s.sub: it has no queue statement",
        ("JOB A s.sub", "queue"): "s.sub, line 1: the job has no executable",
        ("JOB A s.sub", "\nexecutable /bin/true"): "s.sub, line 2: 'executable /bin/true' is neither",
        (
            "JOB A s.sub",
            "executable = /bin/true\nqueue from absent",
        ): "s.sub, line 2: there is no file 'absent'",
        ("JOB A s.sub", "executable = /bin/true\nqueue many"): "line 2: queue takes a number",
        ("JOB A s.sub", "transfer_input_files = absent\n" + TRUE): "there is no file 'absent'",
        ("JOB A s.sub", "universe = docker\n" + TRUE): "line 1: the universe docker needs docker_image",
        ("JOB A s.sub", "cron_minute = 0\n" + TRUE): "line 1: cron_minute cannot be honoured",
        ("JOB A s.sub", "deferral_time = time() + 60\n" + TRUE): "line 1: deferral_time cannot be honoured",
        ("JOB A s.sub", "request_cpus = -1\n" + TRUE): "line 1: request_cpus must be from 1",
        ("JOB A s.sub", 'arguments = "a\n' + TRUE): "line 1: '\"a' starts with a double quote",
        ("JOB A s.sub", "arguments = $$(OpSys)\n" + TRUE): "line 1: $$(OpSys) stands for",
        ("JOB A s.sub", "a = $(b)\nb = $(a)\narguments = $(a)\n" + TRUE): "line 3: macros are nested deeper",
        ("JOB A s.sub", doubling + "arguments = $(a30)\n" + TRUE): "macros expand past the limit",
        ("JOB A s.sub", "if true\n" + TRUE): "line 1: this if has no endif",
    }.items():
        grid.write({"x.dag": dag, "true.sub": TRUE, "s.sub": submit_file})
        assert words in grid.refusal("dag", "x.dag"), dag
    assert not (grid.home / "database").exists()


def test_what_has_no_effect_is_named_once(make_grid):
    grid = make_grid()
    odd = "request_cpu = 2\nrequest_memory = max(A, 2)\nused = x\narguments = $(used) $(usde)\n" + TRUE
    grid.write({"x.dag": "JOB A s.sub\nJOB B s.sub\nDOT x.dot", "s.sub": odd})
    assert grid.cli("dag", "x.dag", "--dry-run").stderr.decode().splitlines() == [
        "htcgrid: warning: s.sub, line 1: request_cpu has no effect here",
        (
            "htcgrid: warning: s.sub, line 2: request_memory is not a number that can be worked out here, and"
            " is left out"
        ),
        "htcgrid: warning: s.sub, line 4: arguments has $(usde), which is not defined",
        "htcgrid: warning: x.dag, line 3: DOT has no effect here",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_work_however_they_were_saved(grid, encoding):
    files = {
        "x.dag": 'job A s.sub\n\nVars A word="é"\n  Job B s.sub  \nparent A \\\n child B',
        "s.sub": "Executable = note\nARGUMENTS = out$(Process) $(WORD) $(Item)\nQueue FROM list",
        "list": "one\n\ntwo",
    }
    grid.write(
        {**COMMON, **{name: text.replace("\n", "\r\n").encode(encoding) for name, text in files.items()}}
    )
    grid.cli("dag", "x.dag", "--wait")
    assert grid.read("out0") + grid.read("out1") == "[é][one]\n[one]\n[é][two]\n[two]\n"


def test_retry_goes_on_from_a_failure_with_the_files_as_they_are_then(grid):
    dag = "JOB A own.sub\nJOB B bad.sub\nJOB C own.sub\nJOB D own.sub\nPARENT A CHILD B D\nPARENT B CHILD C\n"
    final = 'FINAL F fail.sub\nVARS F status="$(FAILED_COUNT)"'
    job = start(grid, dag + final, {"bad.sub": "executable = /bin/false\nqueue"})
    assert "Task 1.2 (B) failed: it exited with status 1" in grid.refusal("wait", job, status=1)
    assert states(grid, job) == {"A": "done", "B": "failed", "C": "cancelled", "D": "done", "F": "failed"}
    assert "because task 1.2 (B), which it comes after" in grid.text("why", "last.C")
    grid.write(
        {"bad.sub": "executable = /bin/sh\narguments = \"-c 'echo $HTCGRID_CPUS'\"\nrequest_cpus = 2\nqueue"}
    )
    grid.cli("retry", job)
    grid.cli("wait", job)
    assert [grid.read(f"{node}.ran") for node in "ACD"] == ["[]\n"] * 3 and grid.read(
        "F.tries"
    ) == "1 0\n0 0\n"
    assert grid.text("cat", job + 1) == "2\n" and [one["id"] for one in grid.json("list")["jobs"]] == [job]
    assert "has no task named 'Z'" in grid.refusal("cat", "last.Z")


def test_an_edited_dag_resumes_an_earlier_run(grid):
    dag = "JOB A own.sub\nJOB B {\nexecutable = /bin/false\nerror = e\n}\nPARENT A CHILD B"
    assert f"error is in {grid.work}/e). Fix the cause" in grid.refusal("wait", start(grid, dag), status=1)
    grid.cli("wait", start(grid, dag.replace("false", "true"), {}, "--resume", "last"))
    assert grid.read("A.ran") == "[]\n"


def test_an_abort_stops_parts_too_and_retry_resumes_them(grid):
    final = 'FINAL {0} note.sub\nVARS {0} words="$(DAG_STATUS)"'
    files = {
        "in.dag": "JOB first own.sub\nJOB slow gated.sub\nPARENT first CHILD slow\n" + final.format("inner"),
        "bad": "#!/bin/sh\nuntil [ -e pid.2.1 ]; do sleep 0.05; done; [ -e go ]",
    }
    job = start(
        grid,
        "SUBDAG EXTERNAL S in.dag\nJOB bad {\nexecutable = bad\n}\nABORT-DAG-ON bad 1\n"
        + final.format("outer"),
        files,
    )
    grid.cli("wait", job)
    assert "a node's result stopped the workflow" in grid.text("why", "last.S")
    grid.open_gate()
    grid.cli("retry", job)
    grid.cli("wait", job)
    assert (
        grid.read("first.ran") == "[]\n"
        and grid.read("order") == "[inner][3]\n[outer][3]\n[inner][0]\n[outer][0]\n"
    )


def test_a_sub_dag_goes_on_where_it_failed_at_any_depth_though_its_files_are_edited(grid):
    files = {
        "middle.dag": "JOB M own.sub\nSUBDAG EXTERNAL deep deep.dag",
        "deep.dag": 'JOB D own.sub\nJOB bad fail.sub\nVARS bad status="1"',
    }
    grid.cli("wait", start(grid, "SUBDAG EXTERNAL S middle.dag", files), status=1)
    assert re.search(r"in job 2.*in job 3.*Task 3.2 .bad. failed.*'htcgrid retry 1'", grid.text("why", 1))
    grid.write({"deep.dag": "JOB new own.sub\nJOB bad own.sub\nJOB D own.sub"})
    grid.cli("retry", 1)
    grid.cli("wait", 1)
    assert [grid.read(f"{node}.ran") for node in ("M", "D", "bad", "new")] == ["[]\n"] * 4


@pytest.mark.parametrize("other_lane", ["", "JOB other true.sub"])
def test_a_category_counts_the_nodes_that_run_as_parts(make_grid, other_lane):
    grid = make_grid().up(8)
    dag = "".join(f'JOB n{n} gated.sub\nVARS n{n} n="2"\nCATEGORY n{n} c\n' for n in range(3))
    job = start(grid, dag + "MAXJOBS c 1\n" + other_lane)
    until(lambda: grid.json("info")["slots"]["busy"] == 2 and grid.counts(job).get("running") == 1)
    assert "may run only 1" in grid.text("why", "last.n2") and grid.counts(job)["ready"] == 2
    grid.open_gate()
    grid.cli("wait", job)
    assert grid.sql("select sum(active_children) + (select sum(used) from throttle) from job") == "0"


def test_a_deferred_script_leaves_its_slot_to_others(make_grid):
    grid = make_grid().up(1)
    dag = (
        "JOB early own.sub\nSCRIPT DEFER 4 0 PRE early needs late.ran\nJOB after fail.sub\nVARS after"
        ' status="7"\n'
    )
    dag += "SCRIPT DEFER 4 1 POST after needs early.ran $RETURN\nJOB late own.sub"
    grid.cli("wait", start(grid, dag, {"needs": '#!/bin/sh\n[ -e $1 ] || exit 4; echo "$@" >> met'}))
    assert grid.read("met") == "late.ran\nearly.ran 7\n" and grid.read("after.tries") == "7 0\n"


def test_hold_release_and_cancel_reach_into_parts(grid):
    job = start(grid, 'JOB many gated.sub\nVARS many n="5"')
    child = until(lambda: re.search(r"runs as job (\d+)", grid.text("why", job)))[1]
    grid.await_running(child, 2)
    grid.cli("hold", job)
    assert grid.counts(child) == {"running": 2, "held": 3}
    grid.cli("release", job)
    assert grid.counts(child) == {"running": 2, "ready": 3} and grid.counts(job) == {"running": 1}
    grid.cli("cancel", job)
    grid.cli("wait", child, status=1)
    assert grid.counts(child) == {"cancelled": 5} and grid.counts(job) == {"cancelled": 1}


def test_a_file_that_is_bad_only_when_its_turn_comes_fails_its_node_with_the_cause(grid):
    dag = (
        "JOB A true.sub\nSUBDAG EXTERNAL S never.dag\nJOB wide wide.sub\nJOB lazy lazy.sub\nPARENT A CHILD S"
        " wide"
    )
    files = {
        "wide.sub": "request_cpus = 64\nexecutable = /bin/true\nqueue 2",
        "lazy.sub": "transfer_output_files = x\n" + TRUE,
    }
    grid.cli("wait", start(grid, dag, files), status=1)
    assert "could not start: cannot read" in grid.text("why", "last.S")
    assert "'process0'" in grid.text("why", "last.wide") and "64 cores" in grid.text("why", "last.wide")
    assert "it made no file 'x'" in grid.text("why", "last.lazy")
    grid.write({"x.dag": "JOB wide wide.sub", "wide.sub": "request_cpus = 64\n" + TRUE})
    assert "('wide'): this job could never run" in grid.refusal("dag", "x.dag")


def test_each_node_gets_what_it_asks_for_and_a_category_its_limit(make_grid):
    grid = make_grid().up(8)
    sized = "executable = gated\nrequest_cpus = $(cpus:1)\nrequest_memory = 1k\nqueue"
    dag = "".join(f"JOB {name}{n} sized.sub\n" for name in ("few", "wide") for n in range(3))
    dag += (
        "".join(f'CATEGORY few{n} scarce\nVARS wide{n} cpus="3"\n' for n in range(3))
        + "MAXJOBS scarce 1\nPRIORITY few2 9"
    )
    job = start(grid, dag, {"sized.sub": sized})
    grid.await_running(job, 3)
    assert {name for name, state in states(grid, job).items() if state == "running"} == {
        "few2",
        "wide0",
        "wide1",
    }
    assert grid.json("info")["slots"]["busy"] == 7
    assert "its category may run only 1 task" in grid.text("why", "last.few0")
    assert "3 free cores" in grid.text("why", "last.wide2")
    kill(grid.pid("server"))
    kill(grid.pid("launcher"))
    grid.open_gate()
    grid.cli("wait", job)
    assert grid.sql("select sum(live), sum(claimed), sum(runs) from task_group") == "0|0|6"


def test_max_running_holds_across_lanes(make_grid):
    grid = make_grid().up(8)
    dag = "".join(f'JOB n{n} sized.sub\nVARS n{n} size="{n + 1}"\n' for n in range(4))
    job = start(
        grid, dag, {"sized.sub": "executable = gated\nrequest_memory = $(size)\nqueue"}, "--max-running", 2
    )
    grid.await_running(job, 2)
    assert grid.sql("select count(*) from claim") == "2"
    grid.open_gate()
    grid.cli("wait", job)


def test_a_workflow_outlives_the_server_and_the_database_and_equals_a_serial_run(grid):
    for name in ("flow", "serial"):
        subprocess.run(
            [ROOT / "examples/daymet/make_workflow.py", "--tiles", "8", grid.work / name], check=True
        )
    grid.call("sh", "serial/serial.sh")
    grid.call("sed", "-i", "s/IF_NEEDED/YES/", "flow/step.sub")
    job = start(grid, "JOB gate gated.sub\nSUBDAG EXTERNAL S daymet.dag DIR flow\nPARENT gate CHILD S")
    grid.await_running(job)
    with grid.locked("job_spec"):
        grid.open_gate()
        until(lambda: grid.sql("select count(*) from pg_locks where not granted") == "1")
        kill(grid.pid("server"))
    until(lambda: list(grid.work.glob("flow/tiles/*/weights.txt")))
    kill(grid.pid("database"))
    grid.cli("wait", job)
    flow, serial = (
        {path.relative_to(top): path.read_text() for path in top.rglob("*.txt")}
        for top in (grid.work / "flow", grid.work / "serial")
    )
    assert flow == serial and len(flow) == 168
    assert grid.sql("select count(*), sum(done) from job") == "2|170"


def test_two_wide_layers_meet_in_one_node(grid):
    first, second = ([f"{layer}{n}" for n in range(110)] for layer in "ab")
    dag = "".join(f"JOB {name} note.sub\n" for name in first + second)
    job = start(grid, dag + f"PARENT {' '.join(first)} CHILD {' '.join(second)}")
    assert grid.json("dag", "x.dag", "--dry-run") == {"nodes": 220, "edges": 12_100}
    grid.cli("wait", job)
    assert re.sub("[^ab]", "", grid.read("order")) == "a" * 110 + "b" * 110
    assert grid.sql("select count(*) from dependency") == "220"


def test_dagmans_rescue_file_is_honoured(grid):
    job = start(
        grid,
        "JOB A note.sub\nJOB B note.sub\nPARENT A CHILD B",
        {"x.dag.rescue001": "", "x.dag.rescue002": "DONE A\n"},
    )
    grid.cli("wait", job)
    assert grid.read("order") == "[B]\n"


def test_a_submit_file_alone_is_a_job(grid):
    text = (
        "+Note = 1\nexecutable = show\narguments = $(Item)\noutput = out.$(Cluster).$(Process)\ngetenv ="
        " A*\nqueue in (x, y)"
    )
    grid.write(
        {
            "s.sub": text,
            "show": '#!/bin/sh\necho "$1 $AB-$B"',
            "plain.sub": "executable = show\nqueue 2\narguments = more\nqueue",
        }
    )
    shown = json.loads(grid.text("submit", "--file", "s.sub", "--dry-run", "--cpus", 2))
    assert (shown["command"][1], shown["array"][0]["last"], shown["resources"]["cpus"]) == ("x", 2, 2)
    grid.cli("run", "--file", "s.sub", env={"AB": "1", "B": "2"})
    assert (grid.read("out.1.0"), grid.read("out.1.1")) == ("x 1-\n", "y 1-\n")
    assert grid.text("run", "--file", "plain.sub") == " -\n -\nmore -\n"
    shutil.move(grid.work / "show", grid.work / "gone")
    assert "there is no file" in grid.refusal("submit", "--file", "s.sub")


def test_an_input_may_be_a_url(grid):
    inputs = f"transfer_input_files = file://{grid.work}/far/$(name)\n"
    files = {"far/a": "fetched\n", "s.sub": inputs + "executable = /bin/cat\narguments = $(name)\nqueue"}
    grid.cli("wait", start(grid, 'JOB A s.sub\nVARS A name="a"', files))
    assert grid.text("cat", "last") == "fetched\n"


def test_a_child_job_does_not_race_unless_its_workflow_does(grid):
    grid.write({"x.dag": "JOB a many.sub\n", "many.sub": "executable = /bin/true\nqueue 3\n"})
    grid.cli("dag", "x.dag", "--wait")
    assert grid.sql("select is_race from job where parent_job = 1") == "f"
