"""A real Grid Engine, of two hosts that have networks of their own."""

import subprocess

import pytest

from harness import RIGS, needs_all, until

pytestmark = needs_all


@pytest.fixture
def grid(make_grid):
    grid = make_grid(home_name="a home")
    rig = grid.base / "rig"
    subprocess.run(
        [RIGS / "gridengine", "start", rig], check=True, env={"PATH": "/usr/bin:/bin", "SLOTS": "3"}
    )
    grid.on_close.append(lambda: subprocess.run([RIGS / "gridengine", "stop", rig], check=True))
    grid.prefix = [rig / "enter"]
    return grid.up(0)


def test_tasks_run_on_both_hosts_and_leave_nothing(grid):
    site = grid.json(
        "site", "add", "ge", "--scheduler", "sge", "--nodes", 2, "--idle", "1s", "--max-partitions", 1
    )
    assert (site["node"]["cores"], site["max_nodes"]) == (3, 2)
    job = grid.submit("--project", "alpha", "--array", "1-300", "--", "sh", "-c", "sleep 0.1; hostname")
    grid.await_launchers(2)
    assert grid.json("info")["slots"]["total"] == 6
    [partition] = grid.json("partitions")["partitions"]
    assert b"alpha" in grid.call("qstat", "-j", partition["handle"]).stdout
    grid.cli("wait", job)
    assert set(grid.text("cat", job).split()) == {"sge1", "sge2"}

    ranks = grid.text("run", "--nodes", 2, "--", "mpiexec.mpich", "-n", 6, "hostname")
    assert sorted(ranks.split()) == ["sge1"] * 3 + ["sge2"] * 3
    until(lambda: not grid.call("qstat").stdout and not grid.json("partitions")["partitions"])
    assert not any(one["failed"] for one in grid.json("partitions", "--all")["partitions"])


def test_one_slot_is_enough_though_the_script_counts_as_the_first_task(grid):
    grid.call("qconf", "-mattr", "pe", "job_is_first_task", "TRUE", "mpi")
    grid.cli("site", "add", "ge", "--scheduler", "sge", "--cores", 1, "--idle", "1s")
    assert grid.text("run", "--", "printenv", "HTCGRID_SITE") == "ge\n"


def test_what_goes_wrong_is_explained_and_cleared(grid):
    add = ["site", "add", "ge", "--scheduler", "gridengine"]
    assert "the queues are: all.q" in grid.refusal(*add, "--queue", "none.q")
    assert "the queue's limit is 1d" in grid.refusal(*add, "--time", "25h")
    assert "give another --pe" in grid.refusal(*add, "--pe", "other")
    for options, words in {
        ("--arg=-o", "--arg=/no/such/place"): "can't open output file",
        ("--nodes", 2, "--address", "127.0.0.1", "--patience", "3s"): "The nodes cannot reach the dispatcher",
    }.items():
        grid.cli(*add, *options)
        assert words in grid.text("site", "test", "ge", status=1)
    assert not grid.call("qstat").stdout


SHOWN = """JOB_NAME REQUEST NSLOTS NHOSTS NQUEUES PE QUEUE RESTARTED SGE_TASK_ID SGE_TASK_FIRST
    SGE_TASK_LAST SGE_TASK_STEPSIZE SGE_O_HOME SGE_O_HOST SGE_O_WORKDIR SGE_CWD_PATH MARK OTHER""".split()
REPORT = f"""for name in {" ".join(SHOWN)}; do echo "$name=$(printenv $name)"; done
echo "$(pwd) ${{JOB_ID//[0-9]/}} ${{SGE_STDOUT_PATH%/*}}"
[ "$NHOSTS" = 2 ] || (cd "${{TMP:?}}" && ls -A && touch mine)
[ -z "$PE" ] || cut -d' ' -f2 "$PE_HOSTFILE" | sort -r
cat; echo error >&2
"""
DIRECTIVES = [
    "",
    "-N named -j y",
    "-j yes -j n -i input",
    "-t 2-7:2 -o out.$TASK_ID -e err.$JOB_NAME.$TASK_ID",
    "-t 3 -tc 1 -o out.$TASK_ID",
    "-o :out.$TASK_ID.$USER",
    "-v MARK=1,OTHER=a=b -v MARK=2",
    "-v MARK='a b',NOT_SET",
    "-pe mpi 3",
    "-pe mpi 6",
    "-pe mpi 5",
    "-l h_rt=0:5: -r n -p -5 -m n -R y -A account -hard",
    "-l h_rt=300,h_vmem=2G -soft -l arch=none",
    "-wd HERE/sub",
    "-l h_rt=soon",
    "-l nosuch=1",
    "-j maybe",
    "-pe mpi",
    "-p 5000",
    "-nosuch",
]


def test_scripts_are_accepted_alike_and_see_and_write_the_same_as_under_qsub(grid):
    def outcomes(submit, wait):
        found = {}
        for number, line in enumerate(DIRECTIVES):
            folder = grid.work / str(number)
            directives = f"#$ -S /bin/bash -cwd -q all.q -o out -e err\n#$ {line}\n"
            script = directives.replace("HERE", str(folder)) + REPORT
            grid.write({f"{number}/job.sh": script, f"{number}/input": "in\n", f"{number}/sub/a": ""})
            found[line] = grid.call(*submit, "job.sh", cwd=folder, status=None).returncode == 0
            # Grid Engine would spread a parallel job over whatever slots are free.
            if "-pe" in " ".join(DIRECTIVES[number:][:2]):
                until(wait)
        until(wait)
        for number, line in enumerate(DIRECTIVES):
            folder = grid.work / str(number)
            paths = [*folder.rglob("out*"), *folder.rglob("err*")]
            found[line] = found[line] and {str(path): path.read_text() for path in paths}
            for path in paths:
                path.unlink()
        return found

    real = outcomes(["qsub"], lambda: not grid.call("qstat").stdout)
    grid.cli("site", "add", "ge", "--scheduler", "sge", "--queue", "all.q", "--idle", "1s", "--poll", "1s")
    ours = outcomes(["htcgrid", "submit", "--file"], lambda: not grid.json("list", "--unfinished")["jobs"])
    assert {line: (ours[line], real[line]) for line in DIRECTIVES if ours[line] != real[line]} == {}
    assert list(real.values()).count(False) == 6
