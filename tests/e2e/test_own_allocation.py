"""Commands inside a batch job of the user's own, on a real Slurm and a real Grid Engine."""

import contextlib
import csv
import os
import signal
import subprocess

import psutil
import pytest

from harness import BIN, GATED, RIGS, needs_all, until
from schedulers import StandIn

# Each command notes that it has run, and where. The gate makes the first batch job too short for all of them.
COMMANDS = "".join(
    f"echo {number} $(hostname) >> ran; [ -e go ] || sleep 3; echo {number}\n" for number in range(500)
)
TWO_LINES = f"#!/bin/sh\n{BIN}/htcgrid run --key big --commands commands.txt > results.txt\n"


def own_processes(grid):
    """Those of the gateway, the launchers and the commands, on whichever node."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if (
                process.name().startswith(("htcgrid", "postgres"))
                and process.status() != psutil.STATUS_ZOMBIE
            ):
                paths = [process.environ().get("HTCGRID_HOME", ""), process.cwd(), *process.cmdline()]
                found += [process] * any(str(grid.home) in path for path in paths)
    return found


def check_that_a_second_batch_job_finishes_the_first(grid, run_batch_job, hosts):
    grid.write({"commands.txt": COMMANDS, "job.sh": TWO_LINES})
    log = run_batch_job()
    assert "on 2 nodes with 6 cores" in log and "the batch job's time is nearly up. Job 1 has" in log
    assert not own_processes(grid)

    # No gateway runs between the two, so each of these starts its own, which runs no task.
    done = grid.counts(1)["done"]
    rows = list(csv.DictReader(grid.text("results", 1, "--format", "csv").splitlines()))
    assert 12 <= done < 500 == len(rows) and [row["state"] for row in rows].count("done") == done
    assert "run the same command with --key big in another" in grid.text("why", 1)
    assert not own_processes(grid) and len(grid.read("ran").splitlines()) == done

    grid.open_gate()
    assert "nearly up" not in run_batch_job()
    assert not own_processes(grid) and not list(grid.home.glob("batch/*"))
    assert grid.read("results.txt").split() == [str(number) for number in range(500)]
    numbers, places = zip(*map(str.split, grid.read("ran").splitlines()))
    assert sorted(map(int, numbers)) == list(range(500)) and set(places) == hosts


class Slurm:
    """Four nodes, each with a network and a name of its own, three cores and two GPUs."""

    def __init__(self, machine, grid):
        self.machine, self.grid = machine, grid
        machine.start_slurm(nodes=4, cpus=3, separate_hosts=True, gpus=2)
        grid.prefix = machine.enter
        grid.env.update(machine.variables())

    def submit(self, script, *options):
        command = ["sbatch", "--parsable", "-N2", "--exclusive", "-t5", *options]
        return int(self.grid.call(*command, input=b"#!/bin/sh\n" + script.encode()).stdout)

    def log(self, job):
        until(lambda: str(job) not in self.machine.squeue("-o", "%i"))
        return self.grid.read(f"slurm-{job}.out")


@pytest.fixture
def slurm(machine, make_grid):
    return Slurm(machine, make_grid(home_name="a home"))


@needs_all
def test_under_slurm_a_second_batch_job_finishes_what_the_time_limit_has_left(slurm):
    nodes = iter(["n[1-2]", "n[2-3]"])

    def run_batch_job():
        return slurm.log(slurm.submit(slurm.grid.read("job.sh"), "-t1", "-w", next(nodes)))

    check_that_a_second_batch_job_finishes_the_first(slurm.grid, run_batch_job, {"n1", "n2", "n3"})
    assert slurm.machine.squeue("-t", "all", "-o", "%T") == ["COMPLETED", "FAILED"]
    assert "job numbers go on from" not in slurm.grid.log()


@needs_all
def test_under_grid_engine_a_second_batch_job_finishes_what_the_time_limit_has_left(make_grid):
    grid = make_grid()
    rig = grid.base / "rig"
    subprocess.run(
        [RIGS / "gridengine", "start", rig], check=True, env={"PATH": "/usr/bin:/bin", "SLOTS": "3"}
    )
    grid.on_close.append(lambda: subprocess.run([RIGS / "gridengine", "stop", rig], check=True))
    grid.prefix = [rig / "enter"]
    limits = iter([45, 300])

    def run_batch_job():
        options = f"-sync y -V -cwd -j y -o log -pe mpi 6 -l h_rt={next(limits)}"
        (grid.work / "log").write_text("")
        grid.call("qsub", *options.split(), "job.sh", status=None)
        return grid.read("log")

    check_that_a_second_batch_job_finishes_the_first(grid, run_batch_job, {"sge1", "sge2"})


@needs_all
def test_run_farm_and_dag_use_all_cores_and_gpus_whatever_the_jobs_own_layout(slurm):
    grid = slurm.grid
    barrier = "touch $0.$HTCGRID_TASK_INDEX; until [ $(ls $0.* | wc -l) -ge $1 ]; do sleep 0.1; done"
    node = "JOB n{0} {{\nexecutable = meet\narguments = dag 6\noutput = dag-{0}.out\n}}\n"
    grid.write(
        {
            "meet": f"#!/bin/sh\nsh -c '{barrier}' \"$@\"; echo $(hostname)$CUDA_VISIBLE_DEVICES\n",
            "six.dag": "".join(map(node.format, range(6))),
            "lines": "a\n" * 6,
        }
    )
    script = """set -e
        htcgrid run --array 1-4 --gpus 1 -- ./meet gpus 4 > gpus-out
        htcgrid farm -i lines -o farm-out --records 1 -- ./meet farm 6
        htcgrid dag --wait six.dag
        htcgrid run -- htcgrid run -- echo nested > nested-out
        # Two commands at once share the launchers, and do not take the cores twice.
        htcgrid run --array 1-3 -- ./meet both 6 & htcgrid run --array 4-6 -- ./meet both 6; wait $!
        htcgrid run --cpus 4 -- true || htcgrid run --time 1h -- true || echo refused"""
    log = slurm.log(slurm.submit(script, "--gres=gpu:2", "-n6", "-c1", "-w", "n[1-2]"))
    assert "on 2 nodes with 6 cores and 4 GPUs" in log and log.endswith("refused\n"), log
    assert "a node of this batch job has 3" in log and "which this batch job does not have" in log
    assert sorted(grid.read("gpus-out").split()) == ["n10", "n11", "n20", "n21"]
    assert sorted(grid.read("farm-out").split()) == ["n1"] * 3 + ["n2"] * 3
    assert sorted(grid.read(f"dag-{number}.out") for number in range(6)) == ["n1\n"] * 3 + ["n2\n"] * 3
    assert grid.read("nested-out") == "nested\n" and not own_processes(grid)
    assert len(grid.json("partitions", "--all")["partitions"]) == 7


def gated_run(name, tasks):
    task = f"touch began-{name}.{{}}; until [ -e go-{name} ]; do sleep 0.1; done; "
    task += "echo $(hostname) $HTCGRID_ATTEMPT"
    return f"htcgrid run --key {name} --array 1-{tasks} -- sh -c '{task}' > {name}.txt"


def await_tasks(grid, name, count):
    until(lambda: len(list(grid.work.glob(f"began-{name}.*"))) >= count)


@needs_all
def test_two_batch_jobs_run_at_once_and_the_gateway_moves_to_whichever_is_left(slurm):
    grid = slurm.grid
    first = slurm.submit(gated_run("a", 12), "-w", "n[1-2]")
    await_tasks(grid, "a", 6)
    second = slurm.submit(gated_run("b", 6), "-w", "n[3-4]")
    await_tasks(grid, "b", 6)
    until(lambda: grid.counts(1) == {"running": 6, "ready": 6})
    assert b"runs only for a command on n1" in grid.cli("down").stderr

    (grid.work / "go-a").touch()
    assert "nearly up" not in slurm.log(first)
    assert set(grid.read("a.txt").splitlines()) <= {"n1 1", "n2 1"}
    until(lambda: [path for path in grid.home.glob("run/host.lock/*") if path.read_text().startswith("n3")])

    # Work that is submitted on the login node needs a gateway that stays, so that one takes over.
    assert grid.text("run", "hostname") == "front\n"
    (grid.work / "go-b").touch()
    slurm.log(second)
    assert sorted(grid.read("b.txt").splitlines()) == ["n3 1"] * 3 + ["n4 1"] * 3


@needs_all
@pytest.mark.parametrize("ending", ["cancelled", "killed"])
def test_a_batch_job_that_is_ended_from_outside_is_finished_by_the_next(slurm, ending):
    grid = slurm.grid
    first = slurm.submit(gated_run("a", 9), "-w", "n[1-2]")
    await_tasks(grid, "a", 6)
    until(lambda: grid.counts(1).get("running") == 6)
    # A control group reaches every process of a job, and the rig's Slurm knows only its descendants.
    processes = own_processes(grid)
    for number in [signal.SIGSTOP, signal.SIGKILL] if ending == "killed" else [signal.SIGTERM]:
        for process in processes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, number)
    slurm.machine.run("scancel", first)
    slurm.log(first)
    until(lambda: not own_processes(grid))

    (grid.work / "go-a").touch()
    log = slurm.log(slurm.submit(gated_run("a", 9), "-w", "n[3-4]"))
    assert sorted(line.split()[1] for line in grid.read("a.txt").splitlines()) == ["1"] * 3 + ["2"] * 6, log
    assert "job numbers go on from" not in grid.log() and not own_processes(grid)


@needs_all
def test_each_element_of_an_array_knows_its_time_limit(slurm):
    array = slurm.submit("htcgrid run -- true", "--array=1-2")
    until(lambda: not slurm.machine.squeue())
    assert all("for up to 4m" in slurm.grid.read(f"slurm-{array}_{index}.out") for index in (1, 2))


@needs_all
def test_under_salloc_a_command_uses_the_allocation_and_a_lasting_gateway_does_not_belong_to_it(slurm):
    grid, salloc = slurm.grid, ["salloc", "-N2", "-w", "n[3-4]", "htcgrid"]
    assert grid.call(*salloc, "run", "hostname").stdout in (b"n3\n", b"n4\n")
    grid.call(*salloc, "up")
    assert not (grid.home / "run/batch-job").exists()


@needs_all
def test_a_lasting_gateway_stops_with_the_batch_job_that_started_it(slurm):
    grid = slurm.grid
    log = slurm.log(slurm.submit("htcgrid submit -- sleep 999 && htcgrid submit -- true && htcgrid wait 2"))
    assert "htcgrid is up in" in log
    until(lambda: not own_processes(grid))
    assert grid.counts(2) == {"done": 1} and "done" not in grid.counts(1)


def pbs_job(grid, ranks, threads):
    """The variables of a job under a stand-in for OpenPBS."""
    scheduler = StandIn(grid, "openpbs")
    grid.write({"nodefile": "".join(f"{host}\n" for host in ranks)})
    variables = {"PBS_JOBID": "7.server", "PBS_NODEFILE": str(grid.work / "nodefile"), "NCPUS": str(threads)}
    return {**variables, "PATH": f"{scheduler.directory}/bin:{grid.env['PATH']}"}


def test_under_a_stand_in_for_pbs_each_node_has_the_cores_of_all_its_ranks(make_grid):
    grid = make_grid()
    variables = pbs_job(grid, "aabb", 2)
    told = grid.cli("run", "--cpus", 4, "--", "true", env=variables).stderr.decode()
    assert "on 2 nodes with 8 cores, for up to 57m" in told or "for up to 58m" in told
    failed = grid.refusal("run", "true", env={**variables, "HTCGRID_STARTER": "/no/such/starter"}, status=3)
    assert "the launchers did not start: " in failed and "/no/such/starter: not found" in failed
    assert len(grid.json("list")["jobs"]) == 1 and not own_processes(grid)


def test_a_starter_that_hangs_does_not_keep_the_command_past_the_time_limit(make_grid):
    grid = make_grid()
    grid.write({"bin/qstat": "#!/bin/sh\necho Resource_List.walltime = 00:00:19\n"})
    variables = pbs_job(grid, "ab", 1) | {"HTCGRID_STARTER": "sleep 999;"}
    variables["PATH"] = f"{grid.work}/bin:{variables['PATH']}"
    assert "time is nearly up" in grid.refusal("run", "true", env=variables, status=3)
    assert not own_processes(grid)


def test_a_job_of_a_batch_job_runs_nowhere_else_until_it_is_moved(make_grid):
    grid = make_grid()
    command = grid.start("htcgrid", "run", "--key", "k", "--", *GATED, env=pbs_job(grid, "a", 1))
    grid.gated_pid()
    command.terminate()
    until(lambda: not own_processes(grid))
    grid.open_gate()
    grid.cli("run", "--", "true")
    assert grid.counts(1) == {"ready": 1}
    assert "submitted inside a batch job" in grid.refusal("run", "--key", "k", "--", *GATED)
    grid.cli("update", 1, "--site", "local")
    grid.cli("wait", 1)


def test_a_batch_job_of_one_node_still_hands_its_work_to_the_sites(make_grid):
    grid = make_grid().up(0)
    variables = pbs_job(grid, "a", 1)
    StandIn(grid, name="cluster").add()
    grid.cli("down")
    assert grid.text("run", "--", "printenv", "HTCGRID_SITE", env=variables) == "cluster\n"
