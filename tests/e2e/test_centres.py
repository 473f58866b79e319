"""The rules of real computing centres, as their manuals give them. No centre itself has been used.

A real Slurm enforces those that it can. PBS and systemd are stand-ins, and devices are only named.
"""

import json
import re
import subprocess

import pytest

from harness import GATED, ROOT, needs_all, until
from schedulers import StandIn

# Each queue stands for one centre.
FILTER = """
function slurm_job_submit(job, partitions, user)
    local function refuse(words) slurm.log_user(words) return slurm.ERROR end
    if job.partition == "frontera" and job.pn_min_memory ~= slurm.NO_VAL64 then
        return refuse("The --mem option is not available")
    elseif job.partition == "frontera" and job.min_nodes < 3 then
        return refuse("Too few nodes requested")
    elseif job.partition == "stampede" and job.tres_per_node then
        return refuse("The --gres option is not supported")
    elseif job.partition == "nersc" and not (job.features and job.qos) then
        return refuse("Job request does not match any supported policy.")
    end
    return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""
QUEUES = "".join(f"PartitionName={name} Nodes=ALL MaxTime=60\n" for name in ("frontera", "stampede", "nersc"))


@pytest.fixture
def grid(make_grid):
    return make_grid().up(0)


@pytest.fixture
def start_slurm(machine, make_grid):
    def start(**options):
        grid = make_grid()
        machine.start_slurm(**options)
        grid.prefix = machine.enter
        grid.env.update(machine.variables())
        return grid.up(0)

    return start


def adding(*options, idle="0s"):
    return ["site", "add", "rig", "--scheduler", "slurm", "--poll", "1s", "--idle", idle, *options]


def last_job(machine, fields):
    return max(
        machine.squeue("-t", "all", "-o", f"%9i {fields}"), key=lambda line: int(line.split()[0])
    ).split()[1:]


@needs_all
def test_a_submit_filter_is_heard_at_site_add_with_the_setting_to_change(machine, start_slurm):
    grid = start_slurm(settings=QUEUES, FILTER=FILTER, NODE_CONF="Features=cpu,large")
    for options, words in {
        "--queue frontera --nodes 4": "The --mem option is not available.*add --omit memory",
        "--queue frontera --omit memory": "Too few nodes requested.*give --nodes 3",
        "--queue stampede --gpus 2": "gres.*add --omit gpus",
        "--queue nersc": "does not match any supported policy.*give --qos and --constraint",
        "--constraint none": "Invalid feature specification.*change --constraint",
    }.items():
        assert re.search(words, grid.refusal(*adding(*options.split())))
    assert not machine.squeue("-t", "all") and not list(grid.home.glob("batch/*"))

    # The test of a site is as small as the filter allows, and a parallel job has no --mem either.
    grid.cli(*adding("--preset", "frontera", "--queue", "frontera", "--cores", 4, "--nodes", 4))
    assert "had 4 launchers" in grid.text("site", "test", "rig")
    grid.cli("run", "--nodes", 3, "--", "true")

    grid.cli(*adding("--preset", "stampede3-gpu", "--queue", "stampede", "--cores", 4, "--gpus", 2))
    assert grid.text("run", "--gpus", 2, "--", "printenv", "CUDA_VISIBLE_DEVICES") == "0,1\n"

    grid.cli(*adding("--preset", "perlmutter", "--queue", "nersc", "--cores", 4))
    for options, constraint in (([], "cpu"), (["--constraint", "cpu&large"], "cpu&large")):
        grid.cli("run", *options, "--project", constraint[-3:], "--", "true")
        assert last_job(machine, "%f") == [constraint]


@needs_all
def test_a_sites_own_options_replace_those_that_cannot_go_with_them(machine, start_slurm):
    grid = start_slurm(gpus=2)
    own = ["--arg=--mem-per-cpu=100M", "--arg=--gpus-per-node={gpus}", "--arg=--oversubscribe"]
    grid.cli(*adding("--gpus", 2, *own, "--omit", "name,survive", "--arg=--comment={nodes}x{minutes}"))
    shown = grid.json("site", "show", "rig")
    assert {option["name"] for option in shown["options"] if not option["used"]} == set(
        "memory gpus exclusive name survive".split()
    )
    assert re.search(r"^sbatch --parsable .* --gpus-per-node=2 ", grid.text("site", "show", "rig"), re.M)
    job = grid.submit("--gpus", 2, "--cpus", 4, "--", *GATED)
    grid.gated_pid()

    # What `site show` prints is what the scheduler has, but for the partition's own name.
    [tag, comment, number] = last_job(machine, "%j %k %i")
    script = machine.run("scontrol", "write", "batch_script", number, "-")
    assert (comment, script) == ("1x10", shown["job_script"].replace("htc000000000000", tag))
    grid.open_gate()
    grid.cli("wait", job)


@needs_all
@pytest.mark.parametrize("maker, variable", [("amd", "ROCR_VISIBLE_DEVICES"), ("intel", "ZE_AFFINITY_MASK")])
def test_tasks_get_amd_and_intel_gpus_by_their_makers_variable(start_slurm, maker, variable):
    grid = start_slurm(nodes=1, gpus=2, GPU_CONF=f"Flags={maker}_gpu_env")
    grid.cli(*adding("--gpus", 2, idle="1m"))
    show = f"echo ${{CUDA_VISIBLE_DEVICES-unset}} ${variable}"
    meet = "touch at.{}; until [ -e at.1 -a -e at.2 ]; do sleep 0.1; done; "
    told = grid.text("run", "--array", "1-2", "--gpus", 1, "--shell", meet + show)
    assert sorted(told.splitlines()) == ["unset 0", "unset 1"]
    assert grid.text("run", "--shell", show) == {"amd": "\n", "intel": "-1\n"}[maker]


@needs_all
def test_a_site_can_ask_for_a_type_of_gpu(machine, start_slurm):
    grid = start_slurm(nodes=1, gpus=2, GPU_CONF="Type=a100", NODE_CONF="Gres=gpu:a100:2")
    refusal = grid.refusal(*adding("--gpus", 2, "--arg=--gres=gpu:h100:{gpus}"))
    assert re.search("refuses its partitions: .*(gres|node configuration)", refusal)
    grid.cli(*adding("--gpus", 2, "--arg=--gres=gpu:a100:{gpus}"))
    assert grid.text("run", "--gpus", 2, "--", "printenv", "CUDA_VISIBLE_DEVICES") == "0,1\n"
    assert last_job(machine, "%b") == ["gres:gpu:a100:2"]


@needs_all
def test_a_site_promises_only_the_cores_and_memory_that_jobs_can_have(machine, start_slurm):
    shape = "Sockets=1 CoresPerSocket=8 ThreadsPerCore=2 CoreSpecCount=1 MemSpecLimit=1000"
    grid = start_slurm(nodes=1, cpus=16, NODE_CONF=shape, settings="TaskPlugin=task/none")
    site = grid.json(*adding())
    assert (site["node"]["cores"], site["node"]["memory"]) == (7, 7000 * 2**20)
    assert grid.text("run", "--mode", "co", "--", "printenv", "HTCGRID_CPUS") == "7\n"
    # Slurm counts both threads of each core.
    assert "CPUAlloc=6 " in grid.text("run", "--cpus", 3, "--", "scontrol", "-o", "show", "node", "n1")
    assert "a node of site 'rig' has 7" in grid.refusal("submit", "--cpus", 8, "--", "true")


@needs_all
def test_a_partition_takes_no_more_of_a_node_than_its_tasks_can_use_unless_asked(machine, start_slurm):
    grid = start_slurm(cpus=8)
    assert b"takes only as many of those cores" in grid.cli(*adding()).stderr
    for number, (options, size) in enumerate(
        {"--array 1-2": "2 2000M", "--memory 2500M": "3 3000M", "--array 1-100": "8 0"}.items()
    ):
        grid.cli("run", "--project", number, "--time", "5s", *options.split(), "--", "true")
        assert last_job(machine, "%C %m") == size.split()
    grid.cli(*adding("--whole-nodes"))
    grid.cli("run", "--project", "whole", "--", "true")
    assert last_job(machine, "%C") == ["8"]
    assert not any(one["failed"] for one in grid.json("partitions", "--all")["partitions"])


@needs_all
def test_a_site_has_the_limits_of_the_queue_that_its_own_arguments_choose(machine, start_slurm):
    grid = start_slurm()
    for words in (["--partition=long"], ["-p", "long"], ["-plong"]):
        grid.cli(*adding("--time", "2h", *[f"--arg={word}" for word in words]))
    assert "the queue's limit is 10m" in grid.refusal(*adding("--time", "2h"))
    assert " -plong " in grid.text("site", "show", "rig")
    memory = grid.json(*adding("--whole-nodes", "--arg=--comment={megabytes}"))["node"]["memory"]
    assert memory > 0 and f" --comment={memory >> 20} " in grid.text("site", "show", "rig")


@needs_all
def test_run_and_farm_tell_the_schedulers_refusal_also_without_a_terminal(start_slurm):
    grid = start_slurm()
    grid.cli(*adding())
    grid.write({"in": "a\n"})
    for words in (["run"], ["farm", "-i", "in", "-o", "out"]):
        command = grid.start(
            "htcgrid", *words, "--constraint", "misspelt", "--", "true", stderr=subprocess.PIPE
        )
        assert b"Invalid feature specification" in command.stderr.readline()


@needs_all
def test_a_job_has_its_own_qos_and_one_that_can_never_start_is_not_waited_for(machine, start_slurm):
    grid = start_slurm(ACCOUNTING="1")
    for command in (
        "add qos fast",
        "add qos wide MinTRESPerJob=node=3",
        "add qos strict MinTRESPerJob=node=3 Flags=DenyOnLimit",
        "add qos thin MaxTRESPerNode=cpu=1",
        "modify user root set qos=normal,fast,wide,strict,thin",
    ):
        machine.run("sacctmgr", "-i", "-Q", *command.split())
    until(
        lambda: grid.call("sbatch", "--test-only", "--qos=fast", "--wrap=true", status=None).returncode == 0
    )
    assert re.search("Invalid qos specification.*another --qos", grid.refusal(*adding("--qos", "none")))
    assert re.search("QOSMinNode.*give --nodes 3", grid.refusal(*adding("--qos", "strict")))

    grid.cli(*adding("--cores", 2))
    grid.write({"job.sh": "#!/bin/sh\n#SBATCH --qos=fast\ntrue\n"})
    grid.cli("run", "--site", "rig", "--file", "job.sh")
    assert last_job(machine, "%q") == ["fast"]
    for qos, reason in (("wide", "QOSMinNode"), ("thin", "QOSMaxCpuPerNode")):
        job = grid.submit("--qos", qos, "--", "true")
        until(lambda: re.search(f"would never start batch job .*{reason}", grid.text("why", job)))
    # Their failures do not hold up the jobs that ask for neither.
    grid.cli("run", "--", "true")
    assert "cannot be asked for that QOS" in grid.up(1).refusal(
        "submit", "--site", "local", "--qos", "fast", "true"
    )


def test_alcfs_rules_are_learnt_from_a_stand_in_for_its_pbs(grid):
    scheduler = StandIn(grid, "openpbs")
    scheduler.set(fault="alcf")
    bare = ["--cores", 4, "--queue", "debug"]
    assert b"give --project" in grid.cli(*scheduler.adding(*bare)).stderr
    refusal = grid.refusal(*scheduler.adding(*bare, "--project", "p"))
    assert "filesystems is required to be set. To change that, name them with --arg=-l" in refusal

    polaris = ["--preset", "polaris", "--project", "p", "--cores", 1, "--idle", "0s"]
    assert "give --nodes 10" in grid.refusal(*scheduler.adding(*polaris, "--queue", "prod"))
    rules = grid.json(*scheduler.adding(*polaris, "--queue", "prod", "--nodes", 10))["rules"]
    assert (rules["least_nodes"], rules["least_time"]) == (10, 300)
    assert "had 10 launchers" in grid.text("site", "test", "batch")
    scheduler.add(*polaris)
    grid.cli("run", "--nodes", 2, "--time", "10s", "--", "true")
    assert scheduler.jobs()[-1]["seconds"] == 300 and not (scheduler.directory / "held").exists()

    scheduler.set(fault="alcf hopeless", capacity=0)
    assert re.search(
        "would never start.*too many failed attempts", grid.text("site", "test", "batch", status=1)
    )


def test_a_stand_in_for_ncars_pbs_is_asked_for_ranks_and_for_no_whole_node(grid):
    scheduler = StandIn(grid, "openpbs").add("--cores", 2)
    grid.cli("run", "--constraint", "cpu_type=milan", "--", "true")
    assert {"select=1:ncpus=2:mpiprocs=1:cpu_type=milan", "place=scatter"} < set(
        scheduler.jobs()[-1]["arguments"]
    )
    assert "cannot hold '+'" in grid.refusal("submit", "--constraint", "a=1+500:b=2", "--", "true")
    scheduler.add("--preset", "derecho")
    grid.write({"job.sh": "#!/bin/sh\n#PBS -l select=4:ncpus=128:mpiprocs=32:ompthreads=4\ntrue\n"})
    grid.cli("run", "--file", "job.sh")
    wanted = {"select=4:ncpus=128:mpiprocs=32:ompthreads=4", "place=scatter:excl"}
    assert wanted < set(scheduler.jobs()[-1]["arguments"])


def test_every_preset_is_valid_and_says_that_it_has_not_been_tried(grid):
    names = [line.split()[0] for line in grid.text("site", "presets").splitlines()[1:]]
    assert sorted(names) == sorted(path.stem for path in (ROOT / "cli/presets").glob("*.toml"))
    schedulers = {kind: StandIn(grid, kind, name=kind) for kind in ("slurm", "openpbs")}
    schedulers["slurm"].set(fault="secretive")
    for name in names:
        text = grid.text("site", "presets", name)
        scheduler = schedulers[re.search('scheduler = "(.*)"', text)[1]]
        added = grid.cli(
            "site", "add", name, "--preset", name, "--env", scheduler.path, "--address", "127.0.0.1"
        )
        assert re.search(b"(not been|nor) tried there", added.stderr)
    grid.write({"mine.toml": b"\xef\xbb\xbfScheduler = 'slurm'\r\nNodes = 2\r\nnode = 3\r\n"})
    assert "mine.toml, line 3: node: there is no such setting" in grid.refusal(
        "site", "add", "x", "--preset", "mine.toml"
    )
    assert "neither a preset nor a file" in grid.refusal("site", "add", "x", "--preset", "fronterra")
    assert "none of: id, check" in grid.refusal("site", "add", "x", "--preset", "lumi", "--omit", "mem")


def test_a_preset_may_be_a_table_of_the_settings_file_and_options_override_it(grid):
    table = "[site.ours]\nscheduler = 'slurm'\nwhole_nodes = true\ncores = 1\n"
    grid.write({"one.toml": table, "two.toml": table + "[site.theirs]\n"})
    options = ["--env", StandIn(grid).path, "--address", "127.0.0.1"]

    def command(*more):
        grid.cli("site", "add", "x", "--preset", "one.toml", *options, *more)
        return grid.json("site", "show", "x")["command"]

    assert "--exclusive" in command() and "--exclusive" not in command("--whole-nodes=false")
    assert "describes one site" in grid.refusal("site", "add", "x", "--preset", "two.toml")


def test_a_site_that_wastes_allocations_gets_no_more_until_its_test_passes(grid):
    scheduler = StandIn(grid).add("--setup", f"test -e {grid.work}/mended")
    job = grid.submit("--", "true")

    def is_suspended():
        grid.sql("update submit_backoff set at = at - interval '1 hour'")
        return "no more are ordered until 'htcgrid site test batch' passes" in grid.text("why", job)

    until(is_suspended)
    grid.sql("update submit_backoff set at = at - interval '2 days'")
    (grid.work / "mended").touch()
    grid.cli("run", "--project", "another", "--", "true")
    assert len(scheduler.jobs("FAILED")) == 5 and grid.counts(job) == {"ready": 1}
    grid.cli("site", "test", "batch")
    grid.cli("wait", job)


# The stand-in for loginctl prints these properties, and that for systemd-run notes what it starts.
SYSTEMD = {
    "bin/loginctl": '#!/bin/sh\ncat "$HOME/$1"\n',
    "bin/systemd-run": '#!/bin/sh\nshift 3; echo "$*" >> "$HOME/scopes"; exec "$@"\n',
    "show-session": "KillUserProcesses=yes\nKillExcludeUsers=somebody\n",
    "show-user": "Linger=no\n",
}


def test_the_gateway_leaves_a_session_that_would_kill_it_and_doctor_says_when_it_cannot(make_grid):
    grid = make_grid()
    grid.write(SYSTEMD)
    grid.env.update(PATH=f"{grid.work}/bin:{grid.env['PATH']}", XDG_SESSION_ID="3")

    def logout_findings():
        return [one for one in grid.json("doctor")["findings"] if one["check"] == "logout"]

    assert "loginctl enable-linger" in json.dumps(logout_findings())
    assert b"It will stop at logout" in grid.cli("up").stderr
    grid.cli("down")
    grid.write({"show-user": "Linger=yes\n"})
    assert b"logout" not in grid.cli("up").stderr and not logout_findings()
    assert "htcgridd supervise\n" in grid.read("scopes")
    grid.write({"show-user": "Linger=no\n", "show-session": "KillUserProcesses=no\n"})
    assert not logout_findings()
