"""Scripts with a scheduler's directives, and Snakemake, which submits its jobs as scripts."""

import json
import signal
import socket

from harness import GATED, PATIENCE, ROOT, until
from schedulers import StandIn


def described(grid, directives, *options, body="true"):
    grid.write({"job.sh": f"#!/bin/sh\n{directives}\n{body}\n"})
    return json.loads(grid.text("submit", "--file", "job.sh", "--dry-run", *options))


def needs(job):
    return tuple(job["resources"][name] for name in ("nodes", "cpus", "memory", "gpus", "time"))


def test_the_three_dialects_ask_for_the_same(make_grid):
    grid = make_grid()
    for directives in (
        (
            "#SBATCH -J 'my job' -c4 --mem-per-cpu=512  # why\n\n# note\n#SBATCH --gres gpu:a100:2 -t 1-2:30"
            " -A p\n#SBATCH --array=1-9:2%3 -H --dependency=afterany:7"
        ),
        (
            "#SBATCH --job='my job' --cpus-per-t=4 --mem-per-c=512 --gres gpu:2 --time 1-2:30"
            " --acco p --begin=now\n"
            "#SBATCH --arr=1-9:2%3 --hol --depend=afterany:7"
        ),
        (
            "#PBS -N 'my job' -l select=1:ncpus=4:mem=2gb:ngpus=2,walltime=26:30:00\n"
            "#PBS -A p -J 1-9:2%3 -h -W depend=afterany:7.server"
        ),
        (
            "#PBS -N 'my job' -lnodes=1:ppn=4:gpus=2 -l pmem=512mb -l walltime=95400 -A p -t 1-9:2%3 -h\n"
            "#PBS -W depend=afteranyarray:7[]"
        ),
        (
            "#$ -N 'my job' -pe smp 4-8 -l h_vmem=512M,gpu=2,h_rt=26:30:\n#$-P p -t 1-9:2 -tc 3 -h -hold_jid"
            " 7 -cwd -V"
        ),
    ):
        job = described(grid, directives)
        assert needs(job) == (1, 4, 2 << 30, 2, 95_400) and not job["own_allocation"]
        assert (job["name"], job["project"], job["hold"], job["max_running"]) == ("my job", "p", True, 3)
        assert (job["array"], job["after_any"]) == (
            [{"first": 1, "last": 9, "step": 2}],
            [{"job": 7, "index": None}],
        )
    for text, seconds in {"5": 300, "5:30": 330, "1:02:03": 3723, "2-3": 183_600, "1-0:0:1": 86_401}.items():
        assert needs(described(grid, f"#SBATCH --time {text}"))[4] == seconds
    assert needs(described(grid, "#SBATCH -N 2 -n 7 --mem 1G", "--memory", "3G")) == (2, 4, 3 << 30, 0, 0)
    assert needs(described(grid, "#SBATCH -c 8 -G 1", "--cpus", 1, "--gpus", 0)) == (1, 1, 0, 0, 0)
    assert b"count only with --file" in grid.cli("submit", "--dry-run", "--", "./job.sh").stderr
    assert described(grid, "#PBS -l select=4", body="out=$(/usr/bin/mpirun ./a)")["own_allocation"]
    assert not described(grid, "#SBATCH -n 4", body="srun ./a")["own_allocation"]


def test_chunks_and_slots_are_fitted_to_the_nodes_of_the_site(make_grid):
    grid = make_grid().up(0)
    StandIn(grid, capacity=0).add("--gpus", 2)
    for directives, (nodes, cpus, ranks, gpus) in {
        "#PBS -l select=4:ncpus=1": (1, 4, 0, 0),
        "#PBS -l select=8:ncpus=1": (2, 4, 4, 0),
        "#PBS -l select=2:ncpus=1,place=scatter": (2, 1, 1, 0),
        "#PBS -l select=2:ncpus=4:mpiprocs=2:ompthreads=2": (2, 4, 2, 0),
        "#PBS -l select=4:ncpus=1:ngpus=1": (2, 2, 2, 2),
        "#PBS -l nodes=2:ppn=3": (2, 3, 3, 0),
        "#$ -pe mpi 10": (3, 4, 4, 0),
        "#$ -pe smp 10": (1, 10, 0, 0),
        "#SBATCH -n 3 -c 2": (2, 4, 2, 0),
        "#SBATCH -G 4": (2, 1, 1, 2),
        "#SBATCH --exclusive": (1, 1, 0, 2),
    }.items():
        resources = described(grid, directives)["resources"]
        assert [resources[name] for name in ("nodes", "cpus", "ranks", "gpus")] == [nodes, cpus, ranks, gpus]


def test_a_qos_a_feature_or_a_licence_is_met_by_the_site_or_pool_that_has_it(make_grid):
    grid = make_grid().up(0)
    StandIn(grid, name="plain", capacity=0).add()
    StandIn(grid, name="fast", capacity=0).add("--arg=-q", "--arg=high", "--arg=--constraint=avx")
    grid.cli("resource", "set", "solver", 4)
    job = described(grid, "#SBATCH --qos=high -C avx -L solver@db:2")
    assert (job["site"], job["resources"]["solver"]) == ("fast", 2)
    job = described(grid, "#SBATCH -C avx", "--site", "plain")
    assert (job["site"], job["constraint"]) == ("plain", "avx")
    StandIn(grid, name="long", capacity=0).add("--qos", "long")
    assert described(grid, "#SBATCH --qos=long")["site"] == "long"
    assert "no site offers 'low'" in grid.refusal("submit", "--file", "-", input=b"#SBATCH --qos=low\n")


def test_each_task_has_a_temporary_directory_that_goes_with_it(grid):
    (grid.work / "tmp").mkdir()
    body = 'ls -A "$TMPDIR"; touch "$TMPDIR/mine"; echo "$TMPDIR"'
    for directive in ("#SBATCH -a 1-3", "#PBS -J 1-3", "#$ -t 1-3"):
        grid.write({"job.sh": f"#!/bin/sh\n{directive}\n{body}\n"})
        places = grid.text("run", "--file", "job.sh", env={"TMPDIR": f"{grid.work}/tmp"}).split()
        assert len(set(places)) == len(places) == 3
        assert all(place.startswith(f"{grid.work}/tmp/") for place in places)
        assert not list((grid.work / "tmp").iterdir())
    grid.write({"job.sh": f"#!/bin/sh\n#SBATCH --export=ALL,TMPDIR={grid.work}/tmp\n{body}\n"})
    grid.cli("run", "--file", "job.sh")
    assert (grid.work / "tmp/mine").exists()


def test_pbs_gives_threads_and_processes_and_joins_either_stream(make_grid):
    grid = make_grid().up(4)
    body = "echo $OMP_NUM_THREADS $NCPUS $(wc -l <$PBS_NODEFILE) $LIST; echo error >&2"
    directives = "#PBS -l select=1:ncpus=4:mpiprocs=2:ompthreads=2 -j eo -o out -e err -v \"LIST='a,b'\""
    grid.write({"job.sh": f"#!/bin/sh\n{directives}\n{body}\n"})
    grid.cli("run", "--file", "job.sh")
    assert grid.read("err") == "2 2 2 a,b\nerror\n" and not (grid.work / "out").exists()


def test_a_long_script_and_one_with_a_key_run_like_any_other(grid):
    body = 'cat; [ "$1" = again ] && echo {} "$0" | grep -c {} || exec "$0" again\n'
    grid.write(
        {"short.sh": "#!/bin/sh\n#SBATCH -a 1\n" + body, "long.sh": "#!/bin/sh\n" + "#'\n" * 100_000 + body}
    )
    assert grid.text("run", "--file", "short.sh") == grid.text("run", "--file", "long.sh") == "1\n"
    first = grid.submit("--key", "k", "--file", "short.sh")
    assert grid.submit("--key", "k", "--file", "short.sh", env={"LANG": "C"}) == first


def test_a_mistake_has_its_line_and_what_is_ignored_a_warning(grid):
    for directive, words in {
        "#SBATCH --time=soon": "job.sh, line 2: --time: 'soon' is not a time",
        "#SBATCH -c": "line 2: --cpus-per-task: it needs a value",
        "#SBATCH --mem = 4G": "line 2: '4G' is not an option",
        "#SBATCH -d after:3": "'after' cannot be honoured",
        "#SBATCH hetjob": "line 2: a heterogeneous job cannot be honoured",
        "#SBATCH --container=a": "line 2: --container: it cannot be honoured",
        "#SBATCH --no-such-option": "line 2: the option --no-such-option is not supported",
        "#SBATCH --qos=low": "line 2: --qos: no site offers 'low'",
        "#SBATCH --gres=gpumem:20g": "line 2: --gres: no site offers 'gpumem:20g'",
        "#PBS -l select=1:model=bro": "line 2: -l: no site offers 'model=bro'",
        "#$ -l arch=sol-sparc": "line 2: -l: no site offers 'arch=sol-sparc'",
        "#$ -nosuch": "line 2: -nosuch: there is no such option",
        "#BSUB -n 2": "line 2: the directives of LSF cannot be honoured",
        "#HQ --cpus=2": "line 2: the directives of HyperQueue cannot be honoured",
        "# @ queue": "line 2: the directives of LoadLeveler cannot be honoured",
        "#SBATCH -d afterok:$JOB": "shell variables are not expanded",
        "#SBATCH --begin=now+1day": "line 2: --begin: it cannot be honoured",
        "#SBATCH -b 18:00": "line 2: --begin: it cannot be honoured",
        "#SBATCH --export-file=vars": "it cannot be honoured: use --export",
        "#SBATCH --ex=NONE": "--ex may stand for --exclusive or --export",
        "#PBS -W stageout=a@host:b": "it cannot be honoured: copy the files",
        "#PBS -W umask=;id": "is not a umask",
        "#$ -a 12312359": "line 2: -a: it cannot be honoured",
        "#PBS -l nodes=1+2": "several kinds",
        "#$ -N 'open": "line 2: a quote is never closed",
    }.items():
        grid.write({"job.sh": f"#!/bin/sh\n{directive}\n"})
        assert words in grid.refusal("submit", "--file", "job.sh")
    grid.write(
        {"job.sh": "#!/bin/sh\n#SBATCH --mail-type=END\n#PBS -h\n##SBATCH -H\nsrun true\n#SBATCH -H\n"}
    )
    shown = grid.cli("submit", "--file", "job.sh", "--dry-run")
    assert not json.loads(shown.stdout)["hold"]
    for words in (
        "line 2: --mail-type has no effect",
        "line 3: the directives of a second",
        "line 6: a directive after",
    ):
        assert words in shown.stderr.decode()


def test_arrays_get_their_variables_and_their_files(grid):
    scripts = {
        "slurm": (
            "#SBATCH -a 2-3 -J \"it's\" -o 'logs/%x $HOME {}-%A_%3a.out'\necho"
            ' $SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT $SLURM_JOB_ID "$1" ${SLURM_SUBMIT_DIR##*/}; echo'
            " e >&2"
        ),
        "pbs": (
            "#PBS -J 4-5 -o out.^array_index^ -e errors/ -N n\necho $PBS_ARRAY_INDEX $PBS_ARRAYID $PBS_JOBID;"
            " echo e >&2"
        ),
        "sge": (
            "#$ -t 6-7 -N n -j y -o $JOB_NAME.$JOB_ID.$TASK_ID -v file=1\necho $SGE_TASK_ID $SGE_TASK_LAST"
            " $NSLOTS $file >&2"
        ),
    }
    for name, text in scripts.items():
        grid.write({name: ("\ufeff#!/bin/sh\n" + text).replace("\n", "\r\n")})
        assert grid.text("run", "--file", name, "--", "an argument") == ""
    assert grid.read("logs/it's $HOME {}-1_003.out") == "3/2 1100000013 an argument work\ne\n"
    assert (grid.read("out.5"), grid.read("errors/n.e2.4")) == ("5 5 2[5]\n", "e\n")
    assert grid.read("n.3.6") == "6 7 1 1\n"


def test_a_script_has_its_node_file_and_its_umask(make_grid):
    grid, host = make_grid().up(2), socket.gethostname()
    (grid.work / "tmp").mkdir()
    for text, printed in {
        "#PBS -l ncpus=2 -W umask=0067\nwc -l <$PBS_NODEFILE; cat $PBS_NODEFILE; umask": (
            f"2\n{host}\n{host}\n0067\n"
        ),
        "#$ -pe smp 2\ncut -d' ' -f1,2 $PE_HOSTFILE": f"{host} 2\n",
    }.items():
        grid.write({"job.sh": f"#!/bin/sh\n{text}\n"})
        assert grid.text("run", "--env", f"TMPDIR={grid.work}/tmp", "--file", "job.sh") == printed
    assert not list((grid.work / "tmp").iterdir())


def test_the_script_is_copied_and_waits_for_its_parents(grid):
    first = grid.submit("--name", "first", "--", "sh", "-c", GATED[2] + "; exit 1")
    kinds = {
        "ok": f"#SBATCH -d afterok:{first}",
        "any": f"#SBATCH -d afterany:{first}",
        "named": "#$ -hold_jid fir*",
    }
    jobs = {}
    for kind, directive in kinds.items():
        grid.write(
            {"job.sh": f"#!/usr/bin/env python3\n{directive}\nimport sys\nprint('{kind}', sys.stdin.read())"}
        )
        jobs[kind] = grid.submit("--file", "job.sh")
        assert grid.counts(jobs[kind]) == {"waiting": 1}
    grid.open_gate()
    grid.cli("wait", *jobs.values(), status=1)
    assert [grid.text("cat", job) for job in jobs.values()] == ["", "any \n", "named \n"]
    assert grid.text("run", "--after-any", first, "--", "echo", "anyway") == "anyway\n"


SNAKEFILE = """
rule all:
    input: expand("{n}.txt", n=range(3))
    output: "all"
    shell: "cat {input} > {output}"
rule part:
    output: "{n}.txt"
    threads: 2
    resources: mem_mb=900, runtime=5
    shell: "echo {wildcards.n} $HTCGRID_CPUS > {output}"
rule bad:
    output: "bad"
    shell: "exit 3"
rule long:
    output: "long"
    shell: "touch started; sleep 1000"
"""


def test_snakemake_runs_a_pipeline_sees_a_failure_and_cancels(grid):
    grid.write({"Snakefile": SNAKEFILE})
    snakemake = ["snakemake", "--profile", ROOT / "examples/snakemake"]
    # Otherwise it asks only every ten seconds.
    quick = {"CI": "true"}
    grid.call(*snakemake, env=quick)
    assert grid.read("all") == "0 2\n1 2\n2 2\n"
    assert needs(grid.json("status", 1)) == (1, 2, 900 << 20, 0, 300)
    assert b"Error executing rule bad on cluster" in grid.call(*snakemake, "bad", status=1, env=quick).stderr
    with (grid.work / "log").open("w") as log:
        process = grid.start(*snakemake, "long", env=quick, stderr=log)
    # The task may start before Snakemake has read its number.
    until(lambda: (grid.work / "started").exists() and "Submitted job" in grid.read("log"))
    process.send_signal(signal.SIGINT)
    process.wait(PATIENCE)
    until(lambda: grid.json("status", "last")["state"] == "cancelled")
