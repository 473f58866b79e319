"""Unmodified workflow engines, which take htcgrid's Slurm commands for the real ones.

The engines open ports, and some look for outside addresses, so they run in a network of their own.
"""

import re
import shlex
import signal
from pathlib import Path

import pytest

from harness import PATIENCE, ROOT, needs_all, until

PROGRAMS = ROOT / "tests" / "engines"
CONDA = Path("/var/cache/htcgrid-engines")
needs_conda = pytest.mark.skipif(
    not (CONDA / "bin/python").exists(), reason=f"{CONDA} is absent: scripts/test --all needs micromamba"
)
SNAKEMAKE = ["snakemake", "--snakefile", PROGRAMS / "Snakefile"]


def use_slurm_commands(grid):
    path = grid.call("sh", "-c", 'eval "$(htcgrid env --slurm)"; printf %s "$PATH"').stdout.decode()
    grid.env |= {"PATH": path, "USER": "root"}
    return grid


@pytest.fixture
def engine_grid(request, machine, make_grid):
    """Its tasks run in local slots, or with the parameter "slurm" in partitions on a real Slurm."""
    grid = make_grid()
    grid.prefix = machine.enter
    if getattr(request, "param", "local") == "local":
        return use_slurm_commands(grid.up(2))
    grid.env |= machine.start_slurm(nodes=1).variables()
    use_slurm_commands(grid).up(0).cli("site", "add", "rig", "--scheduler", "slurm", "--poll", "1s")
    return grid


with_and_without_slurm = pytest.mark.parametrize("engine_grid", ["local", "slurm"], indirect=True)


def run_with_conda(grid, program):
    """Parsl finds its workers' programs on the PATH."""
    path = {"PATH": f"{grid.env['PATH']}:{CONDA}/bin"}
    return grid.call(CONDA / "bin/python", "-B", PROGRAMS / program, env=path).stdout.decode()


def final_states(grid):
    """Returns the state of every job, in the order of submission, once all have ended."""
    jobs = range(1, grid.json("status", "last")["id"] + 1)
    grid.cli("wait", *jobs, status=None)
    return [grid.json("status", job)["state"] for job in jobs]


def check_slurm_ran_only_partitions(machine, grid):
    """A partition is one batch job, with one step that starts its launchers."""
    if not machine.slurm:
        return
    partitions = {one["handle"] for one in grid.json("partitions", "--all")["partitions"]}
    assert partitions and set(machine.squeue("-t", "all", "-o", "%i")) == partitions
    steps = re.findall(r"launch task StepId=(\S+)", (machine.slurm / "log/slurmd-n1.log").read_text())
    assert steps and set(steps) <= {f"{partition}.0" for partition in partitions}


@needs_all
@with_and_without_slurm
def test_snakemake_runs_a_pipeline_sees_a_failure_and_cancels(machine, engine_grid):
    grid = engine_grid
    # Snakemake replaces a rate above 1 by one check in 33 seconds.
    snakemake = [*SNAKEMAKE, "--slurm", "--jobs", 2, "--max-status-checks-per-second"]
    failure = grid.call(*snakemake, 1, "--keep-going", "all", "bad", status=1).stderr.decode()
    assert grid.read("all") == "0 2 0\n1 2 0\n"
    assert "SLURM status is: 'FAILED'" in failure

    with (grid.work / "log").open("w") as log:
        process = grid.start(*snakemake, 0.3, "--verbose", "long", stderr=log)
    # Snakemake does not cancel a job while it is asking for that job's state, so the signal follows a reply.
    until(lambda: "|RUNNING" in grid.read("log"))
    process.send_signal(signal.SIGINT)
    process.wait(PATIENCE)
    assert sorted(final_states(grid)) == ["cancelled", "done", "done", "done", "failed"]
    check_slurm_ran_only_partitions(machine, grid)


@needs_all
def test_toil_runs_a_workflow_sees_a_failure_and_cancels_a_job_that_takes_too_long(engine_grid):
    def toil(job, *options, status):
        settings = "--batchSystem slurm --disableCaching --statePollingWait 1 --retryCount 0 --defaultDisk 1M"
        program = ["/usr/bin/python3", "-B", PROGRAMS / "toil_workflow.py", "--start-with", job]
        return engine_grid.call(*program, *settings.split(), "--workDir", ".", *options, job, status=status)

    assert toil("squares", status=0).stdout == b"[(1, '1'), (4, '2')]\n"
    assert b"Job failed with exit value 3" in toil("bad", status=1).stderr
    toil("long", "--maxJobDuration", 1, "--rescueJobsFrequency", 1, status=1)
    *squares, bad, long = final_states(engine_grid)
    assert (set(squares), bad, long) == ({"done"}, "failed", "cancelled")


@needs_all
def test_batchtools_runs_an_array_sees_a_failure_and_cancels(engine_grid):
    engine_grid.call("Rscript", PROGRAMS / "batchtools_workflow.R")
    assert final_states(engine_grid) == ["done", "failed", "cancelled"]


@needs_all
@needs_conda
def test_parsl_sees_a_block_fail_runs_apps_under_srun_and_cancels_its_workers(engine_grid):
    total, job, rank = run_with_conda(engine_grid, "parsl_workflow.py").split()
    *broken, working = final_states(engine_grid)
    assert (total, int(job), rank) == ("14", len(broken) + 1, "0")
    assert (broken[0], working) == ("failed", "cancelled")


@needs_all
@needs_conda
def test_dask_computes_on_a_worker_sees_it_die_and_cancels_another(engine_grid):
    assert run_with_conda(engine_grid, "dask_workflow.py") == "14 1\n"
    assert final_states(engine_grid) == ["failed", "cancelled"]


@needs_all
@needs_conda
@with_and_without_slurm
def test_submitit_requeues_from_a_checkpoint_runs_an_array_sees_a_failure_and_cancels(machine, engine_grid):
    run_with_conda(engine_grid, "submitit_workflow.py")
    assert final_states(engine_grid) == ["done", "done", "failed", "cancelled"]
    assert len(engine_grid.tasks(1)[0]["history"]) == 2
    check_slurm_ran_only_partitions(machine, engine_grid)


# The engines below are not packaged, so these tests make the calls that their sources make.


@pytest.fixture
def slurm(grid):
    """Runs a command line, and returns both of its streams as one text, as several engines read them."""
    use_slurm_commands(grid)

    def run(line, status=0, **options):
        return grid.call("sh", "-c", f"{line} 2>&1", status=status, **options).stdout.decode()

    return run


def test_nextflow_finds_its_jobs_and_the_members_of_its_arrays_in_the_queue(grid, slurm):
    header = (
        "#!/bin/bash\n#SBATCH -J nf-align_(1)\n#SBATCH -o {log}\n#SBATCH --no-requeue\n"
        "#SBATCH --signal B:USR2@30\n#SBATCH -c 1\n#SBATCH -t 00:05:00\n#SBATCH --mem 100M\n#SBATCH -A lab\n"
    )
    bodies = ["echo aligned", "exit 3", "#SBATCH --array 0-1\nsleep 1000"]
    for job, body in enumerate(bodies, 1):
        directory = grid.work / str(job)
        directory.mkdir()
        (directory / ".command.run").write_text(header.format(log=directory / ".command.log") + body + "\n")
        assert slurm("sbatch .command.run", cwd=directory) == f"Submitted batch job {job}\n"

    def listed(selection):
        return dict(map(str.split, slurm(f"squeue --noheader -o '%i %t' -t all {selection}").splitlines()))

    until(lambda: listed('-u "$(id -un)"') == {"1": "CD", "2": "F", "3_0": "R", "3_1": "R"})
    assert grid.read("1/.command.log") == "aligned\n"
    assert slurm("scancel 3_0 3_1") == ""
    until(lambda: listed("--only-job-state") == {"1": "CD", "2": "F", "3_0": "CA", "3_1": "CA"})


def test_the_slurm_plugin_of_snakemake_8_finds_its_jobs_by_their_shared_name(grid, slurm):
    assert re.search(r"^MinJobAge += \d+ sec$", slurm("scontrol show config"), re.MULTILINE)
    [partition] = re.findall(r"(\S+)\*", slurm("sinfo -o %P"))
    for job, command in enumerate(["echo made", "false", "sleep 1000"], 1):
        step = shlex.quote(f"srun -n1 --cpu-bind=q --cpus-per-task=1 {command}")
        line = (
            f"sbatch --parsable --job-name 5f-0c --output logs/%j.log --export=ALL --comment rule_a -A lab "
            f"-p {partition} -t 5 --mem 100 --ntasks=1 --cpus-per-task=1 -D {grid.work} --wrap={step}"
        )
        assert slurm(line) == f"{job}\n"
    slurm("sbatch --job-name other --wrap true")
    sacct = (
        "sacct -X --parsable2 --clusters all --noheader --format=JobIdRaw,State "
        "--starttime $(date -d '2 days ago' +%Y-%m-%dT%H:00) --endtime now --name 5f-0c"
    )
    until(lambda: slurm(sacct).split() == ["1|COMPLETED", "2|FAILED", "3|RUNNING"])
    assert grid.read("logs/1.log") == "made\n"
    slurm("scancel 3")
    until(lambda: "3|CANCELLED" in slurm(sacct).split())
    listed = slurm("squeue '--format=%i|%T' --states=all --noheader --name 5f-0c")
    assert sorted(listed.split()) == ["1|COMPLETED", "2|FAILED", "3|CANCELLED"]


def test_psi_j_reads_three_words_for_each_job(grid, slurm):
    options = "--nodes=1 --ntasks=1 --ntasks-per-node=1 --time=0:10:0 --export=ALL --mem=102400K".split()
    options += ["-e /dev/null", "-o /dev/null", '--job-name="a job"', f'--chdir="{grid.work}"']
    header = "#!/bin/bash\n" + "".join(f"#SBATCH {option}\n" for option in options)
    grid.write({"bad": header + "scontrol show hostnames > hosts; exit 3\n", "long": header + "sleep 1000\n"})
    slurm("sbatch bad && sbatch long")

    def listed():
        lines = slurm("squeue -O JobArrayID,StateCompact,Reason -t all --me").splitlines()
        return sorted(map(str.split, lines[1:]))

    until(lambda: listed() == [["1", "F", "NonZeroExitCode"], ["2", "R", "None"]])
    assert len(grid.read("hosts").split()) == 1
    assert sorted(slurm("squeue --me -o %i -h -r -t all").split()) == ["1", "2"]
    assert slurm("scancel -Q 2") == ""
    until(lambda: listed()[1][:2] == ["2", "CA"])


def test_cromwell_checks_that_its_job_is_alive_and_cancels_it(grid, slurm):
    grid.write({"call/script": "echo $PWD; echo warned >&2; sleep 1000\n"})
    call, partition = grid.work / "call", slurm("sinfo -h -o %R").strip()
    submitted = slurm(
        f"sbatch -J cromwell_1 -D {call} -o {call}/out -e {call}/err -t 600 -p {partition} -n 2 "
        f'--mem-per-cpu=100 --wrap "/usr/bin/env bash {call}/script"'
    )
    assert submitted.startswith("Submitted batch job 1\n")
    until(lambda: (call / "err").exists() and grid.read("call/err") == "warned\n")
    assert grid.read("call/out") == f"{call}\n"
    assert slurm("squeue -j 1").splitlines()[1].split()[0] == "1"
    slurm("squeue -j 99", status=1)
    slurm("scancel 1")
    assert final_states(grid) == ["cancelled"]


def test_miniwdl_waits_for_its_job_and_gets_the_exit_status(grid, slurm):
    grid.write({"task": '#!/bin/sh\necho "$HTCGRID_CPUS $2"; exit "$1"\n'})
    sbatch = "sbatch --wait --parsable --job-name call --ntasks 1 --mincpu 2 --mem 100M task"
    assert slurm(f"{sbatch} 0 --flag") == "1\n"
    assert grid.read("slurm-1.out") == "2 --flag\n"
    assert slurm(f"{sbatch} 3", status=3) == "2\n"


def test_a_warning_does_not_hide_the_id_from_an_engine_that_reads_both_streams_as_one(slurm):
    """batchtools takes the fourth word for the id, and Snakemake 7 takes the last."""
    words = slurm("sbatch --mail-type=END --wrap true").split()
    assert (words[3], words[-1]) == ("1", "1")


def test_the_snakemake_profile_takes_the_users_default_resources(grid):
    profile = ["--profile", ROOT / "examples/snakemake", "--default-resources", "mem_mb=500"]
    # Without CI in its environment, Snakemake asks for a job's state only every ten seconds.
    grid.call(*SNAKEMAKE, *profile, env={"CI": "true"})
    jobs = [grid.json("status", job) for job in (1, 3)]
    needs = [(job["name"], *map(job["resources"].get, ("cpus", "memory", "time"))) for job in jobs]
    assert needs == [("part", 2, 900 << 20, 300), ("all", 1, 500 << 20, 0)]
