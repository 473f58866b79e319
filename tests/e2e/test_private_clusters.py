"""Private clusters: the recipes on a real Slurm as an ordinary user, and the faults with a stand-in."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import psutil
import pytest

from harness import ROOT, is_alive, needs_all, until
from schedulers import StandIn

SPARK = Path("/var/cache/htcgrid-spark/bin")
QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # For runs this short.
# Its node command detaches a process, as daemons do.
ENGINE = """programs = ["sleep"]
    ports = 2
    env = ["ENGINE=$HTCGRID_HOST:$HTCGRID_PORT_2 `it's` \\"text\\""]
    prepare = 'test -s "$HTCGRID_SECRET_FILE"; echo prepared > mark'
    head = 'echo "head is $(cat mark)"; exec sleep 1000'
    node = '(setsid sleep 1000 & echo $! $HTCGRID_NODE_DIRECTORY > "$TEST/node")'
    ready = 'test -s "$TEST/node"'
"""


@pytest.fixture
def grid(make_grid):
    return make_grid().up(0)


def start(grid, recipe, *options, **more):
    grid.write({"engine.toml": recipe})
    (grid.work / "node").unlink(missing_ok=True)
    return grid.cli("cluster", "start", "engine.toml", "--env", f"TEST={grid.work}", *options, **more)


def is_gone(grid, site):
    pid, directory = grid.read("node").split()
    until(lambda: not is_alive(int(pid)) and not os.path.exists(directory) and not site.live())
    return until(lambda: not list(grid.home.glob("batch/*/cluster")))


@pytest.mark.parametrize("end", ["stop", "time", "cancel", "scheduler"])
def test_everything_goes_however_it_ends(grid, end):
    site = StandIn(grid).add()
    saved = "\ufeff" + ENGINE.replace("head =", "\nHead =").replace("\n", "\r\n").strip()
    job = int(start(grid, saved, "--time", "12s" if end == "time" else "5m").stdout)
    exports = grid.text("cluster", "env", job)
    shown = grid.call("sh", "-c", exports + 'echo "$ENGINE"; cat "$HTCGRID_CLUSTER/log/head"').stdout.decode()
    assert re.fullmatch(r"\S+:\d{5} `it's` \"text\"\nhead is prepared\n", shown)
    assert re.search(rf"\n{job} +engine +batch +1 +ready", grid.text("cluster", "list"))
    if end == "stop":
        grid.cli("cluster", "stop", job)
        assert not site.live()
    elif end == "cancel":
        grid.cli("cancel", job)
        until(lambda: "was stopped" in grid.text("why", job))
        assert "coupled" not in grid.text("why", job)
    elif end == "scheduler":
        site.run("scancel", "1", "PREEMPTED")
    grid.cli("wait", job, status=0 if end in ("stop", "time") else 1)
    assert is_gone(grid, site) and len(site.jobs()) == 1
    assert grid.json("cluster", "list") == {"clusters": []} and "has ended" in grid.refusal(
        "cluster", "env", job
    )


def test_an_engine_that_never_becomes_ready_is_taken_down_and_its_log_shown(grid):
    site = StandIn(grid).add()
    never = ENGINE.replace("ready = 'test", "patience = '3s'\nready = 'echo not yet; false; test")
    said = start(grid, never, status=1).stderr.decode()
    assert re.search("--- head\nhead is prepared\n--- ready\nnot yet\nit was not ready after", said)
    assert not site.live() and is_gone(grid, site)
    for words, (old, new) in {
        "no licence\n.*the head command has ended": ("exec sleep 1000'\n    node", "echo no licence'\nnode"),
        "the node command on .* has exited with status 7": ("node\")'", "node\"); exit 7'"),
        "the prepare command has exited with status 1": (
            'test -s "$HTCGRID_SECRET',
            'test -d "$HTCGRID_SECRET',
        ),
    }.items():
        said = start(grid, never.replace("'3s'", "'1m'").replace(old, new), status=1).stderr.decode()
        assert re.search(words, said, re.S) and not site.live()

    site.set(capacity=0)
    start(grid, ENGINE, "--timeout", "1s", status=3)
    until(lambda: not site.live())


def test_a_recipe_that_cannot_work_is_refused_before_any_allocation(grid):
    def refusal(recipe, *options):
        return start(grid, recipe, *options, status=2).stderr.decode()

    assert "there is no batch site" in refusal(ENGINE)
    site = StandIn(grid).add()
    assert "needs the program 'nonesuch', which site 'batch' lacks" in refusal(
        ENGINE.replace("sleep", "nonesuch")
    )
    assert "the set-up fails" in refusal(ENGINE + "setup = 'false'")
    assert "it needs 7 nodes" in refusal(ENGINE, "--nodes", 7)
    assert re.search("it needs 1d of time.*raise the site's", refusal(ENGINE, "--time", "1d"))
    assert "line 8: hed: there is no such setting" in refusal(ENGINE + "hed = 'x'")
    assert "once the engine is ready" in refusal("head = 'x'")
    assert "one of gridengine, spark" in grid.refusal("cluster", "start", "hadoop")
    assert not site.jobs() and grid.json("list")["jobs"] == []
    assert "is not a cluster" in grid.refusal("cluster", "stop", grid.submit("--hold", "--", "true"))


class Ann:
    """Her personal gateway, on the front end of a real Slurm with two nodes."""

    def __init__(self, machine, make_grid, separate_hosts):
        self.machine = machine.start_slurm(2, 2, separate_hosts)
        self.grid = make_grid(user="nobody")  # For its copies of the programs.
        for path in (self.grid.base, *self.grid.base.rglob("*")):
            machine.give(path, "ann")
        self.grid.prefix, self.grid.account = [*machine.as_user("ann"), "env", "-C", self.grid.work], {}
        self.grid.env["HOME"] = str(machine.home("ann"))
        self.grid.cli("up", "--slots", 0)
        adding = ["site", "add", "rig", "--scheduler", "slurm", "--poll", "1s", "--address", "10.231.9.1"]
        self.grid.cli(*adding, env=machine.variables())

    def start(self, recipe):
        self.cluster = int(
            self.grid.text("cluster", "start", recipe, "--site", "rig", "--nodes", 2, "--time", "8m")
        )
        self.variables = self.grid.json("cluster", "env", self.cluster)["environment"]
        self.variables = dict(entry.split("=", 1) for entry in self.variables)

    def shell(self, script):
        return self.grid.call(
            "bash", "-ec", f'eval "$(htcgrid cluster env {self.cluster})"; {script}'
        ).stdout.decode()

    def bob_tries(self, script):
        """He knows all that it tells its clients, and can read none of its files."""
        variables = {**self.grid.env, **self.variables, "HOME": str(self.machine.home("bob"))}
        command = [*self.machine.as_user("bob"), "bash", "-c", f"cd; exec 2>&1; {script}"]
        return subprocess.run(command, env=variables, cwd="/", stdout=subprocess.PIPE, text=True).stdout

    def processes(self):
        """Hers on this Machine, but for her gateway's."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                is_here = os.readlink(f"/proc/{process.pid}/ns/mnt") == os.readlink(
                    f"/proc/{self.machine.holder.pid}/ns/mnt"
                )
                if is_here and process.uids().real == self.machine.ACCOUNTS["ann"]:
                    found += [] if process.name() in ("postgres", "htcgridd") else [process]
        return found

    def stops_and_leaves_nothing(self):
        scratch = set()
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                scratch.add(process.environ().get("HTCGRID_NODE_DIRECTORY"))
        scratch.discard(None)
        self.grid.cli("cluster", "stop", self.cluster)
        until(lambda: not self.machine.squeue() and not self.processes())
        return scratch and not any(map(os.path.exists, [*scratch, self.variables["HTCGRID_CLUSTER"]]))


@needs_all
@pytest.mark.skipif(not SPARK.exists(), reason="scripts/test gets Spark only with micromamba")
def test_spark_counts_words_on_two_nodes_for_its_owner_alone(machine, make_grid):
    ann = Ann(machine, make_grid, separate_hosts=True)
    ann.grid.write(
        {
            "count.py": (ROOT / "examples/clusters/count.py").read_text(),
            "text": (ROOT / "docs/guide/jobs.md").read_text() * 20,
        }
    )
    ann.grid.env["PATH"] = f"{SPARK}:{ann.grid.env['PATH']}"
    ann.grid.env["JAVA_TOOL_OPTIONS"] = QUICK_JAVA
    ann.start("spark")
    log = ann.shell('spark-submit count.py "$PWD/text" "$PWD/counts" 2>&1')
    expected = ann.shell(
        r"tr -s ' \t' '\n' < text | grep . | LC_ALL=C sort | uniq -c | awk '{ print $1, $2 }'"
    )
    assert sorted(ann.shell("cat counts/part-*").splitlines()) == sorted(expected.splitlines())
    assert len(set(re.findall(r"Finished task .* on (10\.231\.9\.\d)", log))) == 2

    secret = ann.shell('cat "$HTCGRID_CLUSTER/.htcgrid/secret"')
    assert len(secret) == 64
    for process in ann.processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            assert process.name() != "java" or secret not in " ".join(process.cmdline())
    assert "Permission denied" in ann.bob_tries('cat "$SPARK_CONF_DIR"/spark-defaults.conf')
    bob = """unset SPARK_CONF_DIR; echo 'import pyspark; pyspark.SparkContext(appName="bob")' > knock.py
        setsid spark-submit --conf spark.ui.enabled=false knock.py > log 2>&1 &
        while kill -0 $! && ! grep -q "Failed to connect to master" log; do sleep 0.2; done
        kill -9 -$!; cat log"""
    assert "Failed to connect to master" in ann.bob_tries(bob)
    logs = ann.shell('cat "$HTCGRID_CLUSTER"/log/*')
    assert re.findall(r"Registering app (\w+)", logs) == ["count"]
    pages = re.findall(r"Bound \w+UI to .* started at (http\S+)", logs)
    assert [ann.bob_tries(f"curl -so /dev/null -w '%{{http_code}}' {page}/json/") for page in pages] == [
        "403"
    ] * 3
    assert ann.stops_and_leaves_nothing()


@needs_all
@pytest.mark.parametrize("separate_hosts", [True, False])
def test_grid_engine_runs_an_array_and_a_dependent_job_for_its_owner_alone(
    machine, make_grid, separate_hosts
):
    ann = Ann(machine, make_grid, separate_hosts)
    # No task ends before four have started, which takes both nodes.
    array = """#!/bin/bash
#$ -cwd -t 1-6 -N parts -j y
hostname > host.$SGE_TASK_ID
[[ $TMPDIR == */htcgrid-cluster-*/* ]] || exit
until [ "$(ls host.* | wc -l)" -ge 4 ]; do sleep 0.1; done
echo $((SGE_TASK_ID ** 2)) > part.$SGE_TASK_ID
"""
    ann.grid.write({"parts.sh": array, "sum.sh": "#$ -cwd -hold_jid parts\ncat part.* | xargs > all\n"})
    ann.start("gridengine")
    ann.shell("qsub parts.sh; qsub -sync y sum.sh")
    assert ann.grid.read("all") == "1 4 9 16 25 36\n"
    assert len(set(ann.shell("cat host.*").split())) == (2 if separate_hosts else 1)

    public = ann.shell(
        'cd "$SGE_ROOT"; tar -c default/common/{act_qmaster,bootstrap,sgeCA/cacert.pem} | base64 -w0'
    )
    knock = f"""echo {public} | base64 -d | tar -x; export SGE_ROOT=$PWD; qconf -sql"""
    forge = """export SGE_KEYFILE=$PWD/key SGE_CERTFILE=$PWD/cert
        openssl req -x509 -newkey rsa:2048 -nodes -subj "/CN=SGE admin user/UID=ann" -keyout key -out cert"""
    plain = "sed -i s/csp/none/ default/common/bootstrap; timeout 2 qconf -sql"
    said = ann.bob_tries(f"{forge}\n{knock}\n{plain}")
    assert "qmaster using port" in said and "all.q" not in said and "all.q" in ann.shell(knock), said
    ann.shell("qsub -cwd -N lingering -b y 'touch began; setsid sleep 1000 & sleep 1000'")
    until((ann.grid.work / "began").exists)
    assert ann.stops_and_leaves_nothing()
