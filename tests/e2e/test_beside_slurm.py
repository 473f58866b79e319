"""The same scripts under a real Slurm and under htcgrid's sbatch, with that Slurm behind htcgrid."""

import difflib
import random
import re
import shlex
from pathlib import Path
from pprint import pformat

import pytest

from harness import needs_all, until, write_files

pytestmark = needs_all

QUICK = "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0"
OPEN_MPI = Path("/var/cache/htcgrid-engines/bin")
MODULE_SYSTEMS = {"modules": "/var/cache/htcgrid-environment-modules", "lmod": "/var/cache/htcgrid-lmod"}


class Side:
    """A user's shell, whose commands are either Slurm's or htcgrid's."""

    def __init__(self, grid, name, variables):
        self.grid, self.variables = grid, variables
        self.directory = grid.work / name
        self.directory.mkdir()

    def shell(self, script, status=0):
        done = self.grid.call("bash", "-c", script, cwd=self.directory, env=self.variables, status=status)
        return done.stdout.decode()

    def run(self, scripts, options="", before=""):
        """Submits each script in a directory of its own. Returns the files of those that are accepted."""
        write_files(self.directory, {f"{name}/job.sh": text for name, text in scripts.items()})
        loop = f'for name in {shlex.join(scripts)}; do (cd "$name"; sbatch --parsable {options} job.sh'
        self.shell(f"{before}\n{loop} > ../$name.id 2> ../$name.err); done; true")
        until(lambda: not self.shell("squeue -h"))
        ids = {name: (self.directory / f"{name}.id").read_text().strip() for name in scripts}
        return {name: self.files(name, job) if job else "refused" for name, job in ids.items()}

    def files(self, name, job):
        def without_id(text):
            return re.sub(rf"(?<=id)0*{job}(?![0-9])", "JOB", text).replace(str(self.directory), "")

        paths = [path for path in (self.directory / name).rglob("*") if path.is_file()]
        texts = {str(path.relative_to(self.directory / name)): path.read_text() for path in paths}
        del texts["job.sh"]
        return {
            without_id(re.sub(r"^slurm-", "slurm-id", file)): without_id(text).splitlines()
            for file, text in texts.items()
        }


@pytest.fixture
def sides(machine, make_grid):
    grid = make_grid()
    machine.start_slurm(separate_hosts=True, settings=QUICK, gpus=4)
    grid.prefix = machine.enter
    grid.up(0)
    real = Side(grid, "real", machine.variables())
    ours = Side(grid, "ours", {**machine.variables(), **grid.json("env", "--slurm")})
    # The site is added from the shell that has htcgrid's commands first on its PATH.
    ours.shell("htcgrid site add short --scheduler slurm --gpus 4 --idle 1s --poll 1s --max-partitions 2")
    return real, ours


def compare(sides, scripts, **options):
    real, ours = (side.run(scripts, **options) for side in sides)
    problems = []
    for name in (name for name in scripts if ours[name] != real[name]):
        lines = (pformat(results[name], width=200).splitlines() for results in (real, ours))
        problems += re.findall("#SBATCH.*", scripts[name]) + list(difflib.unified_diff(*lines, n=0))[2:]
        problems += [(side.directory / f"{name}.err").read_text() for side in sides]
    assert not problems, "\n".join(problems)
    return real


# These name a host, a process or a cluster, or are Slurm's own business.
INCOMPARABLE = (
    "CLUSTER_NAME CONF GET_USER_ENV JOB_GPUS JOB_ID JOBID JOB_NODELIST NODELIST TASK_PID TOPOLOGY_ADDR "
    "WORKING_CLUSTER ARRAY_JOB_ID"
).split()
VARIABLES = f"""env | grep -E '^(SLURM_|ENVIRONMENT|MARK)' |
grep -Ev '^SLURM_({"|".join(INCOMPARABLE)})=' | sort
echo "${{SLURM_JOB_ID//[0-9]/}}" "${{CUDA_VISIBLE_DEVICES//[0-9]/D}}" "$(pwd)" $# "$(umask)"
[ "$SLURM_JOBID $SLURM_NODELIST" = "$SLURM_JOB_ID $SLURM_JOB_NODELIST" ] || echo they differ
"""
RANKS = """srun bash -c 'echo $SLURM_PROCID $SLURM_LOCALID $SLURM_NODEID of $SLURM_NTASKS \\
    on $SLURM_STEP_TASKS_PER_NODE with ${CUDA_VISIBLE_DEVICES//[0-9]/D}' 2>/dev/null | sort
"""


def script(directives, body=VARIABLES + RANKS):
    return "#!/bin/bash\n" + "".join(f"#SBATCH {line}\n" for line in directives) + body


def spelled(chance, name, letter, value):
    """Returns the option in one of the ways that sbatch takes."""
    forms = [f"--{name}={value}", f"--{name} {value}", f'--{name}="{value}"', f"--{name} '{value}' # why"]
    forms += [f"-{letter}{value}", f"-{letter} {value}"] if letter else []
    # The start of a name may or may not be enough.
    return chance.choice(forms + [f"--{name[:chance.randint(3, len(name))]}={value}"])


CHOICES = [
    [("ntasks", "n", [1, 2, 2, 0, "two", 9]), ("ntasks-per-node", "", [1, 2])],
    [("cpus-per-task", "c", [1, 2, 2, -1])],
    [("mem", "", ["100", "1g", "1GB", "99000K", "1.5G"]), ("mem-per-cpu", "", ["200M", "1G", "1X"])],
    [("gpus", "G", [1, 2]), ("gres", "", ["gpu", "gpu:2", "gpu:0", "none", "gpumem:20g"])],
    [("time", "t", ["5", "4:30", "0:05:00", "0-0:5", "0:200", "soon"])],
    [("job-name", "J", ["plain", "100%", "a.b"]), ("account", "A", ["chem"])],
    [("export", "", ["ALL", "ALL,MARK=1", "ALL,MARK=a=b"]), ("comment", "", ["x"])],
    [("open-mode", "", ["append", "truncate"]), ("threads-per-core", "", [1])],
    [("constraint", "C", ["none"]), ("partition", "p", ["short", "short", "nowhere"])],
    [("output", "o", ["out", "id%j.%x", "id%5j-%2t-%n-%s", "%u%%%q", "none"]), ("error", "e", ["id%J.err"])],
]


def generated(chance):
    picked = [chance.choice(group) for group in CHOICES if chance.random() < 0.35]
    lines = [spelled(chance, name, letter, chance.choice(values)) for name, letter, values in picked]
    return script(["-N1", *lines], "echo to stderr >&2\n" + VARIABLES + RANKS)


def test_generated_scripts_are_accepted_alike_and_see_and_write_the_same(sides):
    chance = random.Random(7)
    results = compare(sides, {f"case{number}": generated(chance) for number in range(70)})
    refused = list(results.values()).count("refused")
    assert 10 < refused < 40


def test_every_option_of_the_real_sbatch_is_known(sides):
    real, ours = ({*re.findall(r"--([a-z][a-z-]+)", side.shell("sbatch --help"))} for side in sides)
    assert len(real) > 80 and not real - ours


ONE_NODE = [
    "-n2 --gpus-per-task=1",
    "--gpus-per-task=1 -G3",
    "--gpus-per-task=2",
    "-G2 --cpus-per-gpu=2",
    "-G2 --ntasks-per-gpu=2",
    "-G2 --mem-per-gpu=100",
    "-n3 --ntasks-per-node=2",
    "-n2 --ntasks-per-node=4",
    "--mem=1 --mem-per-cpu=1",
    "--mincpus=3",
    "-O -n6",
    "--hint=nomultithread",
    "-a 3 -o id%A_%a",
    "-a 0-8:4 -o %a.out",
    "-a 1,1,2,7 -o id%A-%3a.out",
    "-o 'a\\\\%j'",
    "-D .. -o /dev/null",
    "-t 1 stray",
    "--Mem=1",
    "--hold=yes",
    "-J 'a b' --comment=x#y -o id%j",
]
STEPS = r"""
step() { echo "srun $*"; srun "$@" 2>/dev/null | sort; echo "${PIPESTATUS[0]}"; }
show='echo $SLURM_PROCID/$SLURM_NTASKS $SLURM_CPUS_PER_TASK $SLURM_CPUS_ON_NODE $CUDA_VISIBLE_DEVICES'
for options in -l -n5 -N2 '-n2 -c2' -c2 '-O -n11 -l' '-n2 --gpus-per-task=1' '-n1 --exact -G1' \
    '-n1 --exclusive' '-n1 --gres=none' '-n2 -E' '-n4 --gpu-bind=single:2' '-n2 --gpu-bind=map_gpu:1,0'; do
    step $options sh -c "$show"
done
step -n2 sh -c 'exit $((SLURM_PROCID + 2))'
step -n2 sh -c 'kill -9 $$'
step -n2 -K sh -c '[ $SLURM_PROCID = 0 ] && exit 3; exec sleep 100'
step -n1 no-such-program
step -n2 -l printf 'no newline'
seq 3 | step -n2 -l cat
seq 3 | step -n2 -i0 -l cat
step -n2 -o 'id%j-%2t-%x' sh -c 'echo out; echo err >&2'
MARK=outer step -n1 --export=NONE /usr/bin/printenv MARK
MARK=outer step -n1 --export=ALL,MARK=inner printenv MARK
step -n1 -D / pwd
printf '0 echo a %%t\n1-2 echo b %%o\n* echo c\n' > programs
step -l --multi-prog programs
# Steps that ask for one core each run side by side, and each waits for the other's file.
for pair in 'a b' 'b a'; do
    srun -n1 --exact -G1 sh -c 'echo $CUDA_VISIBLE_DEVICES > $0; until [ -s $1 ]; do sleep 0.1; done' $pair &
done
wait; sort a b; rm a b
"""


def test_scripts_on_one_node_and_their_steps_get_the_same(sides):
    scripts = {f"case{number}": script(["-N1", line]) for number, line in enumerate(ONE_NODE)}
    scripts["steps"] = script(["-N1 -n4 -G2"], STEPS)
    # This Slurm gives the GPUs of a whole node to the script, but not to its steps.
    scripts.update(
        {f"whole{ranks}": script([f"-N1 --exclusive {ranks}"], VARIABLES) for ranks in ("", "-n2")}
    )
    scripts["exported"] = script(["--export=ALL,HOME=/given,MARK='\"a,b\"'"], "echo $HOME $MARK")
    scripts["nothing"] = script(
        ["--export=MARK=1,UNSET"], "echo $MARK ${OUTER-gone}; srun /usr/bin/printenv MARK"
    )
    scripts["late"] = script(["-N1"], "true\n#SBATCH -n2\n" + VARIABLES)
    scripts["indented"] = "#!/bin/bash\n #SBATCH -n2\n#sbatch -c2\n#SBATCH-J joined\n" + VARIABLES
    scripts["bare"] = "echo no first line\n"
    scripts["crlf"] = "#!/bin/sh\r\necho\r\n"
    scripts["python"] = "#!/usr/bin/env python3\n#SBATCH -c2\nimport os\nprint(os.environ['SLURM_JOB_NAME'])"
    results = compare(sides, scripts, before="export OUTER=1")
    assert len(results["steps"]["slurm-idJOB.out"]) > 90
    compare(
        sides,
        {f"layers{kind}": script([f"-J file -A file -c1 --mem{kind}=10"]) for kind in ("", "-per-cpu")},
        options="-c2 --mem-per-cpu=50",
        before="export SBATCH_JOB_NAME=variable SRUN_CPUS_PER_TASK=2",
    )


SEVERAL_NODES = [
    "-N2",
    "-N2 -n7",
    "-n8",
    "-n3 -c3",
    "-N2 --ntasks-per-node=2 -c2",
    "-n5 --ntasks-per-node=2",
    "-N2 -G8",
    "-n4 --gpus-per-task=2",
    "-N2 -n1",
]


def test_ranks_are_placed_alike_on_several_nodes(sides):
    ids = "srun -n1 -N1 -o id%j.step bash -c 'echo id$SLURM_JOB_ID' 2>/dev/null\n"
    ids += "scontrol show hostnames | wc -l\n"
    # A job's own allocation has its nodes whole, and so all their GPUs.
    ranks = RANKS.replace("with ${CUDA_VISIBLE_DEVICES//[0-9]/D}", "")
    body = VARIABLES.replace("|MARK)'", ")' | grep -v GPUS_ON").replace("CUDA_VISIBLE_DEVICES", "NONE")
    scripts = {
        f"case{number}": script([line], body + ranks + ids) for number, line in enumerate(SEVERAL_NODES)
    }
    # One at a time, since Slurm would otherwise spread a job over whatever cores are free.
    assert "refused" not in compare(sides, scripts, options="--wait").values()


HYBRID = r"""
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
int main(int argc, char** argv) {
    int rank, size, threads = 0, all;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
#pragma omp parallel reduction(+ : threads)
    threads = 1;
    if (argc > 1 && rank == 1) MPI_Abort(MPI_COMM_WORLD, 7);
    MPI_Allreduce(&threads, &all, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d has %d of %d threads\n", rank, size, threads, all);
    return MPI_Finalize();
}
"""


def hybrid_scripts(program, starters, setup=""):
    body = f"{setup}\nexport OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK\n"
    body += "".join(f"{starter} {program} 2>/dev/null | sort\n" for starter in starters)
    body += f"{starters[-1]} {program} abort &>/dev/null || echo aborted\n"
    return {"one": script(["-N1 -n2 -c2"], body), "two": script(["-N2 --ntasks-per-node=2 -c2"], body)}


def lines_of(ranks):
    return [f"rank {rank} of {ranks} has 2 of {2 * ranks} threads" for rank in range(ranks)]


def test_a_hybrid_program_gives_the_same_under_mpich(sides):
    grid = sides[0].grid
    grid.write({"hybrid.c": HYBRID})
    grid.call("mpicc.mpich", "-fopenmp", "-o", "hybrid", "hybrid.c")
    results = compare(sides, hybrid_scripts(grid.work / "hybrid", ["mpiexec.mpich", "srun --mpi=pmi2"]))
    assert results["one"]["slurm-idJOB.out"] == lines_of(2) * 2 + ["aborted"]
    assert results["two"]["slurm-idJOB.out"] == lines_of(4) * 2 + ["aborted"]


@pytest.mark.skipif(not OPEN_MPI.exists(), reason="conda-forge's Open MPI is not installed")
def test_a_hybrid_program_gives_the_same_under_open_mpi(sides):
    grid = sides[0].grid
    grid.write({"hybrid.c": HYBRID})
    grid.call(OPEN_MPI / "mpicc", "-fopenmp", "-o", "hybrid", "hybrid.c", env={"OMPI_CC": "gcc"})
    # The rig's nodes claim more cores than the machine may have, so Open MPI must not count or bind them.
    setup = f"PATH=$PATH:{OPEN_MPI}; export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"
    mpirun = f"env -u SLURM_CPUS_PER_TASK {OPEN_MPI}/mpirun --bind-to none"
    results = compare(sides, hybrid_scripts(grid.work / "hybrid", [mpirun], setup))
    assert results["one"]["slurm-idJOB.out"] == lines_of(2) + ["aborted"]
    assert results["two"]["slurm-idJOB.out"] == lines_of(4) + ["aborted"]
    # This Slurm has no PMIx, so there is nothing to compare its srun with.
    direct = hybrid_scripts(grid.work / "hybrid", ["srun"], setup)["one"]
    assert sides[1].run({"direct": direct})["direct"]["slurm-idJOB.out"] == lines_of(2) + ["aborted"]


@pytest.mark.parametrize("system", MODULE_SYSTEMS)
def test_modules_load_alike(sides, system):
    start = next(Path(MODULE_SYSTEMS[system]).glob("**/init/bash"), None)
    if not start:
        pytest.skip(f"conda-forge's {system} is not installed")
    grid = sides[0].grid
    for name in ("first/1", "second/1", "second/2"):
        home = grid.work / "programs" / name
        module = f"#%Module\nprepend-path PATH {home}\nsetenv {name[:-2].upper()} {name[-1]}\n"
        grid.write({f"modules/{name}": module, f"programs/{name}/{name[:-2]}": f"#!/bin/sh\necho {name}\n"})
    body = """first; module load second/1; second; module switch second/1 second/2 2>/dev/null
        srun -n1 second; srun -n1 bash -c 'module unload first; echo "$FIRST-$SECOND"'
        module purge; echo "$FIRST-$SECOND"; srun -n1 echo after the purge"""
    scripts = {"plain": script(["-N1"], body), "wide": script(["-N2"], body.replace("-n1", "-n1 -N1"))}
    results = compare(sides, scripts, before=f". {start}; module use {grid.work}/modules; module load first")
    expected = ["first/1", "second/1", "second/2", "-2", "-", "after the purge"]
    assert [files["slurm-idJOB.out"] for files in results.values()] == [expected] * 2


def test_steps_and_absolute_paths_never_reach_the_slurm_around_the_partition(machine, sides):
    body = "srun echo step; /usr/bin/srun echo escaped 2>/dev/null || echo stopped\n"
    scripts = {"plain": script(["-n2"], body), "login": script(["-n2"], body).replace("bash", "bash -l", 1)}
    ours = sides[1]
    for files in ours.run(scripts).values():
        assert files["slurm-idJOB.out"] == ["step", "step", "stopped"]
    assert ours.shell("htcgrid run --file plain/job.sh") == "step\nstep\nstopped\n"
    assert all(name.startswith("htc") for name in machine.squeue("-t", "all", "-o", "%j"))
    assert set(machine.squeue("--steps", "-o", "%j")) <= {"batch", "bash"}
