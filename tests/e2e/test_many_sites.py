"""Two real Slurms of two nodes with two cores: near, and far behind a real sshd with files of its own."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from harness import ROOT, kill, needs_all, until
from schedulers import FarSite

pytestmark = needs_all

# It notes each run in the home of its site, and ends once a file named "go" is there.
NOTED = [
    "sh",
    "-c",
    "echo $HTCGRID_ATTEMPT >> runs; until [ -e go ]; do sleep 0.05; done; echo $HTCGRID_SITE",
]


@pytest.fixture
def grid(machine, make_grid):
    grid = make_grid(home_name="a home whose path is too long " * 3)
    machine.start_slurm(2, 2)
    grid.prefix = machine.enter
    return grid.up(1)


@pytest.fixture
def far(machine, grid):
    far = FarSite(machine, grid, 2, 2)
    common = ["--idle", "0s", "--mpiexec", "mpiexec.mpich"]
    grid.cli("site", "add", "near", "--scheduler", "slurm", "--poll", "1s", *common, env=machine.variables())
    grid.cli(*far.adding("--directory", "it's $here", *common))
    return far


def fill_near(machine):
    """Returns the one line that its queue then has."""
    machine.run("sbatch", "-N2", "--exclusive", "-Jbusy", "-o/dev/null", "--wrap", "sleep 600")
    return until(lambda: machine.squeue("-tR", "-o%j"))


def nothing_is_allocated(machine, grid, far, but=()):
    until(lambda: all(one["site"] == "local" for one in grid.json("partitions")["partitions"]))
    return machine.squeue("-o%j") == list(but) and not far.squeue()


def test_raced_work_runs_once_at_the_free_site_and_a_script_can_copy_build_race_and_fetch(machine, grid, far):
    busy = fill_near(machine)
    for shape in (["--nodes", 2], []):
        far.shell("rm -f go runs")
        job = grid.submit("--site", "near,far", "--race", "--time", "1m", *shape, "--", *NOTED)
        grid.cli("wait", "--until", "running", job)
        if shape:
            until(lambda: machine.squeue("-o%j") == busy)
        far.shell("touch go")
        grid.cli("wait", job)
        assert (grid.text("cat", job), far.shell("cat runs")) == ("far\n", "1\n")
        assert [attempt["site"] for attempt in grid.tasks(job)[0]["history"]] == ["far"]
        assert nothing_is_allocated(machine, grid, far, but=busy)
    losers = [one for one in grid.json("partitions", "--all")["partitions"] if one["site"] == "near"]
    assert [(one["started"], bool(one["handle"])) for one in losers] == [(None, True)] * 2

    shutil.copytree(ROOT / "examples/race", grid.work / "example")
    shown = grid.call("example/run", "near", "far").stdout.decode()
    assert re.fullmatch(r"(hello\n|welcome)*Job \d, at far, has counted (9592|78498) primes.\n", shown)
    assert nothing_is_allocated(machine, grid, far, but=busy)
    until(lambda: not far.shell("ls -d it*/*/htc* 2>/dev/null || true"))
    assert far.logins() == 1


def test_a_dag_passes_files_from_one_site_to_the_other_and_back_and_names_stay_text(machine, grid, far):
    step = """executable = step.sh
        arguments = $(from) $(to)
        transfer_input_files = $(from)
        output = $(JOB).out
        queue"""
    dag = """JOB a step.sub
        JOB b step.sub
        JOB c step.sub
        VARS a from="0.txt" to="1.txt" htcgrid_site="near"
        VARS b from="1.txt" to="2.txt" htcgrid_site="far"
        VARS c from="2.txt" to="3.txt" htcgrid_site="near"
        SCRIPT POST b /usr/bin/test -s 2.txt
        PARENT a CHILD b
        PARENT b CHILD c"""
    script = (
        f'#!/bin/sh\n{{ cat "$1"; echo $HTCGRID_SITE; }} > "$2"; id -un; ls "{grid.work}/0.txt" 2>&- || true'
    )
    grid.write({"step.sub": step, "flow.dag": dag, "step.sh": script, "0.txt": "start\n"})
    job = int(grid.text("dag", "flow.dag"))

    odd = "-a b'c\"$(touch no);*\\n\n`!`"
    grid.write({f"{odd}/{odd}": os.urandom(300_000), f"{odd}/deep/run": "#!/bin/sh\necho ran\n"})
    grid.cli("cp", f"./{odd}", "far:")
    grid.cli("cp", f"far:{odd}/{odd}", f"far:{odd}/deep", "near:back")
    assert (grid.work / "back" / odd).read_bytes() == (grid.work / odd / odd).read_bytes()
    assert grid.call("back/deep/run").stdout == b"ran\n"
    login = ["run", "--site", "far", "--login", "--cwd", odd]
    assert grid.text(
        *login, "--", "sh", "-c", 'ls -A | grep -c deep; printf %s "$1"; exit 7', "sh", odd, status=7
    ).endswith(f"1\n{odd}")
    assert "no file or directory 'far:nonesuch'" in grid.refusal("cp", "far:nonesuch", "0.txt")
    assert "was not copied" in grid.refusal("cp", "0.txt", "far:/etc/")
    assert "must be the name of a host" in grid.refusal(
        "site", "add", "x", "--scheduler", "slurm", "--ssh=-oProxyCommand=x"
    )
    assert far.shell("find . -name no -o -name '.htcgrid-*'") == "" and grid.read("0.txt") == "start\n"

    grid.cli("wait", job)
    assert grid.read("3.txt") == "start\nnear\nfar\nnear\n"
    assert (grid.read("a.out"), grid.read("b.out")) == (f"root\n{grid.work}/0.txt\n", "ann\n")
    assert nothing_is_allocated(machine, grid, far)
    grid.cli("purge", job)


def test_no_protocol_sends_our_variables_or_our_directory_to_a_remote_site(grid, far):
    far.shell("mkdir model")
    report = 'echo "$PWD ${OURS:-none} ${PBS_O_WORKDIR:-$PWD}" >> ~/seen'
    grid.write({"job.sh": f"#!/bin/sh\n#PBS -l walltime=30\n{report}\n"})
    where = f"(queue=far)(directory={far.home}/model)"
    grid.write({"job.rsl": f"&(executable=/bin/sh)(arguments=-c '{report}'){where}"})
    there = ["--site", "far", "--cwd", "model"]
    ways = ([*there, "--", "sh", "-c", report], [*there, "--file", "job.sh"], ["--file", "job.rsl"])
    jobs = [int(grid.text("submit", *way, env={"OURS": "secret"})) for way in ways]
    call = f"submit({['sh', '-c', report]}, site='far', cwd='model')"
    program = f"import htcgrid; print(htcgrid.Client().{call}.id)"
    variables = {"OURS": "secret", "PYTHONPATH": str(ROOT / "cli/python")}
    jobs.append(int(grid.call(sys.executable, "-Bc", program, env=variables).stdout))
    grid.cli("wait", *jobs)
    assert far.shell("cat seen") == f"{far.home}/model none {far.home}/model\n" * 4
    assert "add --input ./job.sh" in grid.cli("submit", "--site", "far", "--hold", "./job.sh").stderr.decode()


def heat_on_one_machine(steps):
    line = [0.0] * 61 + [100.0] * 21
    for _ in range(steps):
        line[1:-1] = [(left + 2 * own + right) / 4 for left, own, right in zip(line, line[1:], line[2:])]
    return [f"{cell:.17g}" for cell in line[1:-1]]


def test_coupled_components_run_at_two_sites_or_leave_nothing_allocated(machine, grid, far):
    for file in (ROOT / "examples/coupled").iterdir():
        shutil.copy(file, grid.work)
    grid.call("mpicc.mpich", "-o", "ocean", "ocean.c")
    # The ocean fills either cluster.
    layout = grid.json("couple", "coast.toml", "--dry-run")["components"]
    assert {one["site"] for one in layout} == {"near", "far"} and [one["nodes"] for one in layout] == [1, 2]
    pinned = grid.read("coast.toml").replace('start = "mpi"', 'start = "mpi"\nsite = "far"')
    grid.write({"coast.toml": pinned})
    report = grid.json("couple", "coast.toml", "--wait")
    assert (grid.read("ocean.txt") + grid.read("land.txt")).split() == heat_on_one_machine(100)
    assert [(task["line"], task["history"][0]["site"]) for task in report["tasks"]] == [
        ("land", "near"),
        ("ocean", "far"),
    ]
    assert nothing_is_allocated(machine, grid, far)

    # One allocation never starts, and the controller is killed while it holds the other.
    busy = fill_near(machine)
    job = int(grid.text("couple", "coast.toml", "--timeout", "15s"))
    until(
        lambda: any(
            one["site"] == "far" and one["launchers"] for one in grid.json("partitions")["partitions"]
        )
    )
    kill(grid.pid("server"))
    why = grid.cli("wait", job, status=1).stderr.decode()
    assert re.search("timeout of 15s ran out while 'land' has no allocation.*is queued", why)
    assert [task["attempts"] for task in grid.tasks(job)] == [0, 0]
    assert nothing_is_allocated(machine, grid, far, but=busy)

    machine.run("scancel", "-nbusy")
    terms = "reservation=ours starttime=now duration=10 users=root nodes=n2 flags=ignore_jobs"
    machine.run("scontrol", "create", "reservation", *terms.split())
    booked = """[component.a]
        program = "printenv"
        arguments = ["SLURM_JOB_RESERVATION"]
        site = "near"
        reservation = 'ours'"""
    grid.write({"booked.toml": booked})
    report = grid.json("couple", "booked.toml", "--begin", "+3s", "--wait")
    assert grid.text("cat", "last.a") == "ours\n" and report["started"] > report["submitted"] + 2


def test_a_dropped_connection_loses_nothing_and_a_site_that_is_down_is_set_aside(machine, grid, far):
    # To reconnect, the gateway will need the agent of a login that came after its own start.
    agent, key = {"SSH_AUTH_SOCK": str(machine.base / "agent")}, far.directory / "ssh/key"
    keeper = subprocess.Popen(["ssh-agent", "-D", "-a", machine.base / "agent"], stdout=subprocess.DEVNULL)
    grid.on_close.append(lambda: (keeper.terminate(), keeper.wait()))
    until((machine.base / "agent").exists)
    machine.run("ssh-add", "-q", key, **agent)
    grid.cli("run", "--site", "far", "--login", "--", "true", env=agent)

    running = grid.submit("--site", "far", "--nodes", 2, "--", *NOTED)
    grid.cli("wait", "--until", "running", running)
    assert grid.json("info")["slots"]["busy"] == 2
    withdrawn = grid.submit("--site", "far", "--", "true")
    until(lambda: len(far.squeue()) == 2)
    assert "still has partitions at its slurm on ann@far" in grid.refusal(
        "site", "add", "far", "--scheduler", "slurm", "--ssh", "bob@far"
    )
    key.unlink()
    far.stop_sshd()
    grid.cli("cancel", withdrawn)
    later = grid.submit("--site", "far", "--project", "later", "--", "true")
    until(lambda: "set aside until it answers again" in grid.text("why", later))
    assert "cannot be reached" in grid.refusal("cp", "far:runs", ".", status=3)
    elsewhere = grid.submit("--site", "far,near", "--project", "elsewhere", "--", "printenv", "HTCGRID_SITE")
    until(lambda: any(one["site"] == "near" for one in grid.json("partitions", "--all")["partitions"]))
    far.shell("touch go")
    far.start_sshd()
    grid.cli("wait", running, later, elsewhere)
    assert (grid.reasons(running), far.shell("cat runs")) == ([[None]], "1\n")
    assert nothing_is_allocated(machine, grid, far)

    grid.cli("down")
    until(lambda: not machine.run("ss", "-Htn", "state", "established", "sport", "2222"))
    (far.directory / "ssh/known_hosts").write_text("")
    assert "host key of ann@far is unknown" in grid.refusal(*far.adding())


@pytest.mark.parametrize("where", [None, "arguments", "file"])
def test_a_connection_outlasts_a_stall_unless_the_users_own_options_say_otherwise(machine, grid, where):
    far = FarSite(machine, grid, 1, 1)
    short = ["ServerAliveInterval=1", "ServerAliveCountMax=2"]
    if where == "file":
        config = far.directory / "ssh/ssh_config"
        config.write_text("\n".join([*short, config.read_text()]))
    grid.cli(*far.adding(*[f"--ssh-arg=-o{option}" for option in short if where == "arguments"]))
    job = grid.submit("--site", "far", "--", *NOTED)
    until(lambda: far.shell("cat runs 2>/dev/null || true"))
    logins = far.logins()
    with far.stalled():
        # That takes a lease.
        until(lambda: far.logins() > logins or "1 launcher stopped answering" in grid.log())
    far.shell("touch go")
    grid.cli("wait", job)
    assert grid.reasons(job) == [[None]] and (far.logins() > logins) == (where is not None)


def test_why_tells_that_a_remote_partition_runs_only_the_jobs_that_name_its_site(grid, far):
    waiting = grid.submit("--hold", "true")
    grid.await_running(grid.submit("--site", "far", "--", *NOTED))
    grid.cli("site", "remove", "near")
    grid.cli("up", "--slots", 0)
    until(lambda: all(one["site"] == "far" for one in grid.json("partitions")["partitions"]))
    grid.cli("release", waiting)
    assert "site 'far' runs only the jobs that name it" in grid.text("why", waiting)
    far.shell("touch go")
