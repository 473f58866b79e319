"""htcgrid's own sbatch, squeue, scancel, sacct, sinfo, scontrol and srun, with no Slurm anywhere."""

import getpass
import shlex

import pytest

from harness import GATED, kill, until

WAITS = shlex.join(GATED)


class Slurm:
    def __init__(self, grid):
        self.grid = grid
        grid.env.update(grid.json("env", "--slurm"))

    def __call__(self, command, **options):
        return self.grid.call("bash", "-c", command, **options).stdout.decode()

    def submit(self, options, command="true"):
        return int(self(f"sbatch --parsable {options} --wrap {shlex.quote(command)}"))

    def error(self, command):
        result = self.grid.call("bash", "-c", command, status=1)
        assert result.stdout == b""
        return result.stderr.decode()

    def states(self, job):
        return dict(line.split("|") for line in self(f"sacct -XnP -o jobid,state -j {job}").split())


@pytest.fixture
def slurm(grid):
    return Slurm(grid)


def test_the_exports_put_the_commands_first_once_and_need_no_gateway(make_grid):
    grid = make_grid()
    script = 'for _ in 1 2; do eval "$(htcgrid env --slurm)"; done; echo "$PATH"; command -v srun'
    path, srun = grid.call("bash", "-c", script).stdout.decode().split()
    assert path == srun.removesuffix("/srun") + ":" + grid.env["PATH"]


def test_a_script_comes_from_a_file_from_standard_input_or_from_wrap(slurm, grid):
    grid.write({"job.sh": '#!/bin/sh\n#SBATCH -a 4 --mail-type=END\necho "$@"; echo error >&2; exit 3\n'})
    assert slurm("sbatch -W job.sh -x {} 2>warnings", status=3) == "Submitted batch job 1\n"
    assert "line 2: --mail-type has no effect" in grid.read("warnings")
    assert grid.read("slurm-1_4.out") == "-x {}\nerror\n"
    assert slurm("sbatch --wait --parsable", input=b"#!/bin/sh\necho $SLURM_JOB_NAME\n") == "2\n"
    assert slurm("sbatch -QW -o %x.out --wrap 'echo $SLURM_JOB_ID'") == ""
    assert (grid.read("slurm-2.out"), grid.read("wrap.out")) == ("sbatch\n", "3\n")
    assert slurm("sbatch --test-only job.sh; squeue -ht all -o %i") == "2\n3\n1_4\n"


def test_what_is_not_supported_is_refused_by_name(slurm):
    for command, words in {
        "sbatch -p nope --wrap true": "sbatch: error: invalid partition specified: nope",
        "sbatch --mem=4000G --wrap true": "; ask for less",
        "srun -c 999 true": "; ask for less",
        "sbatch --begin=noon --wrap true": "--begin: it cannot be honoured",
        "sbatch -n1 : -n2 job.sh": "a heterogeneous job",
        "printf '#!/bin/sh\\n#PBS -J 1-2\\n' | sbatch": "line 2: this is a directive for PBS",
        "printf '#!/bin/sh\\r\\n' | sbatch": "DOS line breaks",
        "squeue --steps": "--steps is not supported",
        "squeue -o %H": "'%H' is not supported",
        "squeue -O jobid,sockets": "'sockets' is not supported",
        "squeue -t lost": "invalid job state specified: lost",
        "squeue -j 99": "Invalid job id specified",
        "sacct -o jobid,ConsumedEnergy": "'ConsumedEnergy' is not supported",
        "sinfo -o %X": "'%X' is not supported",
        "scancel -s USR1 1": "--signal=USR1 is not supported",
        "scancel": "No job identification",
        "scancel -u root -n ''": "No job identification",
        "scontrol update jobid=1 timelimit=5": "'update' is not supported",
        "srun --pty bash": "--pty is not supported",
    }.items():
        assert words in slurm.error(command)
    assert slurm("squeue -h -t all; squeue -h -j 98,99; sacct -n -j 99; scancel 99") == ""


def test_jobs_and_arrays_are_listed_in_each_state(slurm, grid):
    failed = slurm.submit("-J bad", "exit 3")
    late = slurm.submit("-t 0:1", "sleep 100")
    grid.cli("wait", failed, late, status=1)
    array = slurm.submit("-a 1-6%1 -J many", WAITS)
    held = slurm.submit("-H -A chem --mem 2G --comment why")
    grid.gated_pid()
    assert slurm("squeue -h -o '%i %t %r'").splitlines() == [
        f"{array}_[2-6%1] PD JobArrayTaskLimit",
        f"{held} PD JobHeldUser",
        f"{array}_1 R None",
    ]
    assert slurm("squeue -hr -n many -S -i -o %K").split() == list("654321")
    assert (
        slurm(f"squeue -j {held} -O account:6,minmemory:.8,comment:")
        == "ACCOUNMIN_MEMOCOMMENT\nchem        2Gwhy\n"
    )
    assert slurm(f"squeue -j {failed} -o %i; squeue -h -u somebody-else") == "JOBID\n"
    assert slurm(f"sacct -P -o JobID,State,ExitCode -j {failed} -j {late}").splitlines() == [
        "JobID|State|ExitCode",
        f"{failed}|FAILED|3:0",
        f"{failed}.batch|FAILED|3:0",
        f"{late}|TIMEOUT|0:0",
        f"{late}.batch|CANCELLED|0:15",
    ]
    assert (
        slurm("sacct -X --name bad -S now-1hour -E now -o jobid%-3,state%4")
        == "Jo+ Sta+ \n--- ---- \n1   FAI+ \n"
    )
    assert slurm("sacct -n -S 2001-01-01 -E 2001-01-02") == ""
    shown = slurm(f"scontrol show job {array}_1")
    assert "JobState=RUNNING" in shown and f"StdOut={grid.work}/slurm-{array}_1.out" in shown

    own_number = slurm(f"squeue -h -j {array}_3 -o %A").strip()
    slurm(f"scancel {own_number} {array}_[5-6]; scontrol release {held}")
    grid.open_gate()
    grid.cli("wait", array, held, status=1)
    done = {f"{array}_{index}": "COMPLETED" for index in (1, 2, 4)}
    assert slurm.states(f"{array},{held}") == {
        **done,
        f"{array}_[3,5-6%1]": "CANCELLED",
        str(held): "COMPLETED",
    }


def test_scancel_selects_by_name_user_and_state(slurm, grid):
    running = slurm.submit("-J a -a 1-3%1", WAITS)
    others = [slurm.submit(f"-H -J {name}") for name in "bc"]
    grid.gated_pid()
    assert slurm("scancel -n b; scancel -t PD -n a; squeue -h -o %i").split() == [
        str(others[1]),
        f"{running}_1",
    ]
    slurm(f"scancel -u {getpass.getuser()}")
    until(lambda: not slurm("squeue -h"))


def test_sinfo_and_scontrol_describe_the_sites_and_expand_hosts(slurm):
    assert slurm("sinfo -o '%P %G %l %c'") == "PARTITION GRES TIMELIMIT CPUS\nlocal* (null) infinite 2\n"
    assert slurm("scontrol show hostnames 'n[08-10,7],x'").split() == ["n08", "n09", "n10", "n7", "x"]
    assert slurm("scontrol show hostlist n08,n09,n10,n12,x") == "n[08-10,12],x\n"
    assert slurm("sbatch -QW -p local -o out --wrap 'echo $SLURM_JOB_PARTITION'; cat out") == "local\n"


def test_a_job_can_wait_for_a_failure_or_task_by_task(slurm, grid):
    first = slurm.submit("-H -a 1-4", "[ $SLURM_ARRAY_TASK_ID != 2 ] || [ -e mended ]")
    second = slurm.submit(f"-a 1-4 -d aftercorr:{first}")
    third = slurm.submit(f"-a 1-3,9 -d aftercorr:{second}")
    on_failure = slurm.submit(f"-d afternotok:{first}")
    not_needed = slurm.submit(f"-d afternotok:{first}_1")
    slurm(f"scontrol release {first}_1,{first}_2")
    until(lambda: grid.counts(third) == {"done": 1, "cancelled": 1, "waiting": 2})
    assert grid.counts(on_failure) == {"waiting": 1} and grid.counts(not_needed) == {"cancelled": 1}
    assert f"only if task {first}.1 failed" in grid.text("why", not_needed)
    slurm(f"scontrol release {first}")
    grid.cli("wait", on_failure)
    grid.cli("wait", third, status=1)
    assert grid.counts(third) == {"done": 2, "cancelled": 2}
    late = slurm.submit(f"-a 1-2 -d aftercorr:{first}")
    grid.write({"mended": ""})
    slurm(f"scontrol requeue {first}_2")
    grid.cli("wait", first, second, third, late)


def test_singleton_waits_only_for_jobs_of_that_very_name(slurm, grid):
    slurm.submit("-H -J 'a*'")
    slurm.submit("-H -J ab")
    slurm("scancel -n 'a*'; sbatch -QW -J 'a*' -d singleton --wrap true")
    assert grid.counts(slurm.submit("-J ab -d singleton")) == {"waiting": 1}


def test_a_warning_goes_to_the_steps_or_with_b_to_the_script(slurm, grid):
    step = "srun bash -c 'trap \"echo step; exit\" USR1; sleep 100 & wait'"
    slurm(f"sbatch -QW -o steps -t 1 --signal=USR1@58 --wrap {shlex.quote(step + '; echo after')}")
    assert grid.read("steps").replace("User defined signal 1\n", "") == "step\nafter\n"
    script = "trap 'echo script; kill $!; exit 0' USR1; srun sleep 100 2>&- & wait"
    slurm(f"sbatch -QW -o script -t 1 --signal=B:USR1@58 --wrap {shlex.quote(script)}")
    assert grid.read("script") == "script\n"


def test_a_script_requeues_itself_unless_it_is_interrupted_and_must_not_start_again(slurm, grid):
    body = 'echo "run $SLURM_RESTART_COUNT"; [ "$SLURM_RESTART_COUNT" = 2 ] || scontrol requeue $SLURM_JOB_ID'
    slurm(f"sbatch -QW -a 5 -o out --open-mode=append --wrap {shlex.quote(body)}")
    assert grid.read("out") == "run \nrun 1\nrun 2\n"
    once = slurm.submit("--no-requeue", WAITS)
    grid.gated_pid()
    kill(grid.pid("launcher"))
    grid.cli("wait", once, status=1)
    assert slurm.states(once) == {str(once): "NODE_FAIL"}


def test_srun_outside_a_job_is_a_job_with_its_input_output_and_status(slurm):
    ranks = slurm("seq 2 | srun -n2 -l sh -c 'cat; exit $((SLURM_PROCID * 5))'", status=5)
    assert sorted(ranks.splitlines()) == ["0: 1", "0: 2", "1: 1", "1: 2"]
    assert (
        slurm("htcgrid run --cpus 2 -- srun -n2 echo step; sacct -XnP -o jobname") == "step\nstep\nsh\nsrun\n"
    )


def test_ranks_keep_their_lines_whole_and_one_that_reads_nothing_holds_up_no_other(slurm, grid):
    reads = "[ $SLURM_PROCID = 1 ] && exec wc -l; until [ -e read ]; do sleep 0.1; done"
    body = "srun seq 100000 | sort -n | uniq -c | grep -c ' 2 '\n"
    body += f"seq 500000 | srun sh -c '{reads}' | {{ head -1; touch read; }}"
    slurm(f"sbatch -QW -n2 -o out --wrap {shlex.quote(body)}")
    assert grid.read("out") == "100000\n500000\n"


def test_a_list_that_takes_several_replies_is_whole(slurm, grid):
    grid.cli("submit", "--hold", "--array", "1-120000:2", "--", "true")
    grid.sql(
        "delete from task_span; insert into task_span (job_id, first_index, last_index, step, state,"
        "attempts, failures, losses, interruptions) values (1, 1, 119999, 2, 'held', 1, 0, 0, 0)"
    )
    last = slurm.submit("-H")
    status, first = grid.api("POST", "/v1/listing", {})
    assert (status, first["next"]) == (200, {"job": 1, "index": 100_001})
    assert slurm("squeue -hr -o %i").split() == [f"1_{index}" for index in range(1, 120_000, 2)] + [str(last)]


def test_a_script_that_opens_its_output_again_loses_no_line(slurm, grid):
    grid.write({"one.txt": "earlier\n"})
    slurm("sbatch -W -o one.txt --wrap 'echo first; echo second >>/dev/stderr; echo a longer third'")
    assert grid.read("one.txt") == "first\nsecond\na longer third\n"
    slurm("sbatch -W -o two.txt -e ./two.txt --wrap 'echo first; echo second >&2; echo third'")
    assert grid.read("two.txt") == "first\nsecond\nthird\n"
    assert "what 'two.txt' already holds" in slurm("sbatch -a 1-2 -o two.txt --wrap true 2>&1 >/dev/null")


@pytest.mark.parametrize("start", ["#!/bin/bash -l\n", "#!/bin/bash\n. /etc/profile"])
def test_a_script_that_reads_the_profile_is_run_and_keeps_its_srun(slurm, grid, start):
    grid.write({"job.sh": f"{start}\n#SBATCH -n 1\n(return 0 2>/dev/null) || srun echo line $LINENO\n"})
    slurm("sbatch -W -o out job.sh")
    assert grid.read("out") == "line 4\n"


def test_a_step_has_a_thread_for_each_core_of_a_rank_unless_the_user_has_chosen(make_grid):
    slurm = Slurm(make_grid().up(2))
    slurm.grid.write({"threads": "#!/bin/sh\nprintenv OMP_NUM_THREADS\n"})
    steps = "srun -n1 -c2 sh threads; srun -n2 -c1 sh threads"
    slurm(
        f"sbatch -W -n2 -o default --wrap '{steps}'; OMP_NUM_THREADS=1 sbatch -W -n2 -o own --wrap '{steps}'"
    )
    assert (slurm.grid.read("default"), slurm.grid.read("own")) == ("2\n1\n1\n", "1\n1\n1\n")


def test_a_trial_submission_checks_the_sites_and_sacct_takes_units_and_short_names(slurm):
    assert "it needs 64 cores" in slurm.error("sbatch --test-only -c 64 --wrap true")
    slurm("sbatch --test-only --wrap true && sbatch -W --mem=512M --wrap true")
    assert slurm("sacct -XP --units=G -o jobid,reqm") == "JobID|ReqMem\n1|0.50G\n"
