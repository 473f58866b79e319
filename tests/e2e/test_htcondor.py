"""Real Condor-G and DAGMan, as a client over HTTPS and as the yardstick for `htcgrid dag`."""

import json
import re
import shutil
import subprocess

import psutil
import pytest

from dag_cases import CASES, COMMON, files_made
from harness import BIN, RIGS, ROOT, kill, needs_all, until, write_files
from issuer import Issuer
from soap import ME, GramGateway

pytestmark = needs_all

FILES_AND_ARGUMENTS = """arguments = "a 'b c'"
environment = "A='x y'"
input = in
transfer_output_files = made"""


class Pool:
    """It runs as ann on a machine of its own, and knows the gateway only by its URL and a proxy.

    With the route "arc" it has nothing of htcgrid's.
    """

    def __init__(self, machine, grid, route):
        self.machine, self.grid, self.home = machine, grid, machine.home("ann")
        grid.prefix = machine.enter
        self.gram = GramGateway(grid, 2)
        shutil.copytree(self.gram.authorities, self.home / "certificates")
        shutil.copy(self.gram.ann.file, self.home / "proxy")
        options = {"HTCONDOR_USER": "ann", "X509_CERT_DIR": str(self.home / "certificates")}
        if route == "arc":
            [lines] = re.findall("grid_resource = arc [^`]*</Key>.*", (ROOT / "docs/grid/arc.md").read_text())
            lines = lines.replace("gw.example.org:8443", f"localhost:{self.gram.port}")
            self.route = lines.replace("/tmp/x509up_u1000", f"{self.home}/proxy")
        else:
            self.route = "grid_resource = batch htcgrid"
            options["HTCONDOR_CONF"] = str(self.install_gahp())
        self.directory = machine.base / "pool"
        self.give_files()
        machine.run(RIGS / "htcondor", "start", self.directory, **options)
        grid.on_close.append(lambda: machine.run(RIGS / "htcondor", "stop", self.directory, **options))

    def install_gahp(self):
        shutil.copy(BIN / "htcgrid-gahp", self.machine.base)
        settings = f'url = "{self.gram.url}"\nproxy = "~/proxy"\nca_directory = "~/certificates"\n'
        more = f"HTCGRID_GAHP = {self.machine.base}/htcgrid-gahp\n"
        write_files(self.home, {".config/htcgrid/gahp.toml": settings, "more.conf": more})
        return self.home / "more.conf"

    def give_files(self):
        owner = str(self.machine.ACCOUNTS["ann"])
        subprocess.run(["chown", "-R", owner, self.home], stderr=subprocess.DEVNULL)

    def run(self, *command):
        self.give_files()
        script = f'. {self.directory}/env.sh; cd {self.home}; as_condor "$@"'
        return self.machine.run("bash", "-c", script, "bash", *command)

    def submit(self, name, script, more=""):
        (self.home / f"{name}.sh").write_text("#!/bin/sh\n" + script)
        lines = f"universe = grid\n{self.route}\nexecutable = {name}.sh\nlog = {name}.log\n"
        (self.home / f"{name}.sub").write_text(f"{lines}output = {name}.out\n{more}\nqueue\n")
        return self.run("condor_submit", "-terse", f"{name}.sub").split()[0]

    def await_log(self, name, words, times=1):
        until(lambda: (self.home / f"{name}.log").read_text().count(words) >= times)

    def gridmanager(self):
        master = psutil.Process(int((self.directory / "master.pid").read_text()))
        return next(
            (one for one in master.children(recursive=True) if one.name().startswith("condor_gridman")), None
        )


@pytest.fixture
def pool(machine, make_grid):
    return Pool(machine, make_grid(), "batch")


@pytest.mark.parametrize("route", ["batch", "arc"])
def test_dagman_runs_eight_tiles_with_a_retry_and_a_restart_and_equals_a_serial_run(
    machine, make_grid, route
):
    pool = Pool(machine, make_grid(), route)
    flow, serial = pool.home / "flow", pool.home / "serial"
    for directory in (flow, serial):
        subprocess.run([ROOT / "examples/daymet/make_workflow.py", "--tiles", "8", directory], check=True)
    submit_file = flow / "step.sub"
    submit_file.write_text(submit_file.read_text().replace("grid_resource = batch htcgrid", pool.route))
    shutil.copy(flow / "step.awk", pool.grid.work)
    (flow / "flaky.sh").write_text(
        f'#!/bin/sh\n[ "$TRY" = 1 ] && exec {pool.grid.work}/step.awk "$@"\ntouch $2.txt; exit 7\n'
    )
    with (flow / "daymet.dag").open("a") as dag:
        dag.write('VARS t3_lapse_tmin APPEND executable="flaky.sh" environment="TRY=$(RETRY)"\n')
    pool.run("sh", "-c", "cd flow && condor_submit_dag daymet.dag")
    subprocess.run(["sh", serial / "serial.sh"], check=True, env={"PATH": "/usr/bin:/bin"})

    # Each wait is for a part of the way, since the whole may take longer than one wait allows.
    for step in ("weights", "lapse_tmin", "smooth_tmin", "summary"):
        until(lambda: len(list(flow.glob(f"tiles/*/{step}.txt"))) == 8)
        if step == "lapse_tmin":
            pool.gram.restart()
    until(lambda: "EXITING WITH STATUS" in (flow / "daymet.dag.dagman.out").read_text())
    assert "EXITING WITH STATUS 0" in (flow / "daymet.dag.dagman.out").read_text()
    results = [
        {path.relative_to(top): path.read_text() for path in top.rglob("*.txt")} for top in (flow, serial)
    ]
    assert results[0] == results[1] and len(results[0]) == 8 * 21
    assert pool.grid.sql("select sum(done), sum(failed), count(*) from job") == "168|1|169"


def test_the_arc_route_takes_a_token_reports_failures_and_removes_a_job(machine, make_grid):
    issuer = Issuer()
    pool = Pool(machine, make_grid(settings=f'[[map]]\nissuer = "{issuer.url}"\naccount = "{ME}"\n'), "arc")
    issuer.audience = pool.gram.url
    # The issuer lies outside this machine's network, so the gateway is given its keys.
    keys = json.dumps({"keys": [key.public() for key in issuer.keys]})
    pool.grid.sql(f"insert into issuer_keys values ('{issuer.url}', '{keys}', now())")
    write_files(pool.home, {"token": issuer.token(), "in": "text"})
    pool.route = f"grid_resource = arc localhost:{pool.gram.port}\nscitokens_file = {pool.home}/token"
    pool.submit("files", 'printf "[%s]" "$@" "$A"; cat - > made', FILES_AND_ARGUMENTS)
    pool.submit("failed", "exit 3")
    pool.submit("unfinished", "true", "transfer_output_files = never")
    job = pool.submit("long", "sleep 1000")
    pool.await_log("files", "Normal termination (return value 0)")
    assert [(pool.home / name).read_text() for name in ("files.out", "made")] == ["[a][b c][x y]", "text"]
    pool.await_log("failed", "Normal termination (return value 3)")
    pool.await_log("unfinished", "made no file 'never'")
    pool.await_log("long", "Job executing")
    pool.run("condor_rm", job)
    until(lambda: pool.grid.sql("select sum(cancelled) from job") == "1")


def test_killing_the_gridmanager_within_a_submit_runs_nothing_twice(pool):
    grid = pool.grid
    with grid.locked("job_spec"):
        pool.submit("once", f"echo ran >> {grid.work}/runs; echo result")
        until(lambda: grid.sql("select count(*) from pg_locks where not granted") == "1")
        gridmanager = pool.gridmanager()
        gridmanager.suspend()
    until((grid.work / "runs").exists)
    kill(gridmanager.pid)
    pool.await_log("once", "Normal termination (return value 0)")
    assert (grid.work / "runs").read_text() == "ran\n" and (pool.home / "once.out").read_text() == "result\n"
    assert len(grid.json("list")["jobs"]) == 1


def test_arguments_remaps_signals_hold_release_and_removal(pool):
    grid = pool.grid
    show = 'printf "[%s]" "$@" "$A" | tee made'
    pool.submit(
        "new",
        show,
        (
            "arguments = \"a 'b c' 'it''s' \"\"q\"\" é\\\\\"\nenvironment = \"A='x y'\"\n"
            'transfer_output_files = made\ntransfer_output_remaps = "made=moved"\n+remote_Odd = {1, 2}'
        ),
    )
    pool.submit("old", show, 'arguments = a b\\"c\nenvironment = A=1 2;B=3')
    pool.submit("killed", "kill -9 $$")
    pool.submit("unfinished", "true", "transfer_output_files = never")
    job = pool.submit("long", "sleep 1000")
    pool.await_log("killed", "Abnormal termination (signal 9)")
    pool.await_log("unfinished", "made no file 'never'")
    for name in ("new", "old"):
        pool.await_log(name, "Normal termination")
    assert (pool.home / "moved").read_text() == '[a][b c][it\'s]["q"][é\\\\][x y]'
    assert (pool.home / "made").read_text() == (pool.home / "old.out").read_text() == '[a][b"c][1 2]'

    def states():
        return [one["state"] for one in grid.json("list")["jobs"] if one["name"] == "long.sh"]

    pool.await_log("long", "Job executing")
    pool.run("condor_hold", job)
    until(lambda: states() == ["cancelled"] and "undefined" in pool.run("condor_q", job, "-af", "GridJobId"))
    pool.run("condor_release", job)
    pool.await_log("long", "Job executing", 2)
    pool.run("condor_rm", job)
    until(lambda: states() == ["cancelled"] * 2)


def test_each_feature_of_a_dag_makes_the_files_that_it_makes_under_dagman(pool):
    theirs, ours = pool.home / "cases", pool.grid.work
    for case, (_, files) in CASES.items():
        for top in (theirs, ours):
            write_files(top / case, {**COMMON, **files})
    pool.run("sh", "-c", "for case in cases/*; do (cd $case && OURS=1 condor_submit_dag x.dag); done")
    differences = []
    for case, (status, _) in CASES.items():
        pool.grid.cli("dag", "x.dag", "--wait", cwd=ours / case, status=status, env={"OURS": "1"})
        story = theirs / case / "x.dag.dagman.out"
        until(lambda: story.exists() and "EXITING WITH STATUS" in story.read_text())
        made = [files_made(top / case, case).items() for top in (theirs, ours)]
        assert made[1]
        if made[0] != made[1] or f"EXITING WITH STATUS {status}" not in story.read_text():
            complaints = [
                line for line in story.read_text().splitlines() if "ERROR:" in line or "EXITING" in line
            ]
            differences.append(
                f"{case}: theirs {made[0] - made[1]}, ours {made[1] - made[0]}, {complaints[:4]}"
            )
    assert not differences, "\n".join(differences)
