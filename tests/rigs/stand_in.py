#!/usr/bin/python3 -IS
"""A stand-in for a batch scheduler's commands, which runs its jobs as real processes on this machine.

It stands for Slurm where faults are to be injected, and for PBS and Cobalt, which cannot be installed. It is
started through links named like the commands, in DIR/bin. The files in DIR:

  kind       slurm, openpbs, torque, cobalt or cobalt-bgl
  capacity   how many jobs may run at once
  fault      words that change its behaviour; see the uses of `has_fault`
  calls      each command, as a line of JSON
  jobs.json  its jobs
  held       exists while there is a job that was submitted on hold
"""

import argparse
import contextlib
import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

COMMAND = Path(sys.argv[0]).name
DIRECTORY = Path(sys.argv[0]).absolute().parent.parent
KIND = (DIRECTORY / "kind").read_text()
SUFFIX = ".server.example.org" if KIND in ("openpbs", "torque") else ""
CORES = 4


def has_fault(word):
    return word in (DIRECTORY / "fault").read_text().split()


def stall_while(word):
    while has_fault(word):
        time.sleep(0.05)


def fail(message, status=1, stream=sys.stderr):
    print(message, file=stream)
    sys.exit(status)


@contextlib.contextmanager
def job_table():
    """Locked, and written back with whatever can start now started."""
    with (DIRECTORY / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        jobs = json.loads((DIRECTORY / "jobs.json").read_text())
        yield jobs
        room = int((DIRECTORY / "capacity").read_text()) - sum(job["state"] == "running" for job in jobs)
        for job in [job for job in jobs if job["state"] == "queued"][: max(room, 0)]:
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            keeper = subprocess.Popen([DIRECTORY / "bin/keep", job["id"]], start_new_session=True, **quiet)
            job.update(state="running", pid=keeper.pid, began=int(time.time()))
        (DIRECTORY / "draft").write_text(json.dumps(jobs))
        (DIRECTORY / "draft").rename(DIRECTORY / "jobs.json")


def parse(*options, flags=(), lists=()):
    """Takes only what the real command is known to take."""
    parser = argparse.ArgumentParser(COMMAND, add_help=False, allow_abbrev=False)
    for names, action in ((options, "store"), (flags, "store_true"), (lists, "append")):
        for name in names:
            parser.add_argument(name, action=action)
    parser.add_argument("words", nargs=argparse.REMAINDER)
    return parser.parse_args()


# Running a job


def variables_of(job):
    hosts = DIRECTORY / f"hosts.{job['id']}"
    hosts.write_text("".join(f"node{number}\n" for number in range(job["nodes"])))
    own = {
        "slurm": {"SLURM_JOB_ID": job["id"], "SLURM_CPUS_ON_NODE": CORES},
        "openpbs": {"PBS_JOBID": job["id"], "NCPUS": job["cores"], "PBS_NODEFILE": hosts},
        "torque": {"PBS_JOBID": job["id"], "PBS_NUM_PPN": job["cores"], "PBS_NODEFILE": hosts},
        "cobalt": {"COBALT_NODEFILE": hosts, "COBALT_ENDTIME": job["began"] + job["seconds"]},
        "cobalt-bgl": {},
    }[KIND]
    inherited = job["environment"] if KIND == "slurm" else {"PATH": f"{DIRECTORY}/bin:/usr/bin:/bin"}
    return {name: str(value) for name, value in {**inherited, **own, "STAND_IN_NODES": job["nodes"]}.items()}


def run_copies(count, command, **options):
    copies = [subprocess.Popen(command, **options) for _ in range(count)]
    return max(abs(copy.wait()) for copy in copies)


def keep():
    signal.signal(signal.SIGTERM, lambda *_: None)
    with job_table() as jobs:
        [job] = [job for job in jobs if job["id"] == sys.argv[1]]
    status = 1
    try:
        with open(job["log"], "a") as log:
            place = job["directory"] if KIND == "slurm" else "/"
            options = {"env": variables_of(job), "cwd": place, "stdout": log, "stderr": log}
            status = run_copies(job["copies"], job["command"], **options)
    finally:
        with job_table() as jobs:
            [job] = [job for job in jobs if job["id"] == sys.argv[1]]
            job["state"] = job.get("ending") or ("FAILED" if status else "COMPLETED")


def on_each_node(words):
    signal.signal(signal.SIGTERM, lambda *_: None)
    sys.exit(run_copies(int(os.environ["STAND_IN_NODES"]), words))


def srun():
    first = sys.argv.index("/bin/bash")
    on_each_node(sys.argv[first:])


def pbsdsh():
    if has_fault("alcf"):
        fail("pbsdsh: command not found", 127)
    if sys.argv[1:4:2] == ["-n", "--"] and KIND == "openpbs":
        os.execv(sys.argv[4], sys.argv[4:])
    if sys.argv[1] != {"openpbs": "--", "torque": "-u"}[KIND]:
        fail("usage: pbsdsh")
    on_each_node(sys.argv[2:])


def mpiexec():
    options = parse("-f", "-n", "-ppn", "--ppn", "--cpu-bind")
    hosts = Path(options.f or os.environ["PBS_NODEFILE"]).read_text().split()
    assert (int(options.n), options.ppn) == (len(hosts), "1")
    on_each_node(options.words)


# Submitting


def enqueue(name, command, log, nodes, seconds, cores=CORES, copies=1, held=False):
    if has_fault("limit"):
        message = {
            "slurm": "sbatch: error: QOSMaxSubmitJobPerUserLimit\n"
            "sbatch: error: Batch job submission failed: "
            "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)",
            "openpbs": "qsub: Maximum number of jobs for user U already in queue workq",
            "torque": "qsub: submit error (Maximum number of jobs already in queue for user)",
            "cobalt": "The limit of 20 jobs per user in the 'default' queue has been reached",
        }
        if KIND == "cobalt-bgl":
            fail("Filter /etc/cobalt/limits failed", 0, sys.stdout)
        fail(message[KIND])
    assert name[0].isalpha() and name.isalnum() and len(name) <= 15
    if held:
        (DIRECTORY / "held").touch()
        return print(f"0{SUFFIX}")
    with job_table() as jobs:
        job = {"id": f"{len(jobs) + 1}{SUFFIX}", "name": name, "command": command, "copies": copies}
        job.update(nodes=int(nodes), cores=int(cores), seconds=seconds, log=os.path.abspath(log))
        job.update(directory=os.getcwd(), environment=dict(os.environ), arguments=sys.argv[1:])
        jobs.append({**job, "state": "late" if has_fault("late") else "queued"})
    stall_while("submit-hangs")
    if has_fault("submit-fails") or has_fault("late"):
        print("Welcome to the supercomputer\n\nNo reservation for this job\n--> Verifying valid jobname...OK")
        fail("sbatch: error: Batch job submission failed: Socket timed out on send/recv operation")
    print("a site filter has 1 thing to say")
    print(job["id"] + (" (to be charged)" if KIND == "cobalt" else ""))


def script_of(options):
    [script] = options.words
    return ["/bin/sh", os.path.abspath(script)]


def sbatch():
    options = parse(
        *"-J -N -t -o -p -A --open-mode --ntasks-per-node --cpus-per-task --mem --gres --qos".split(),
        *("--begin", "--reservation", "--constraint"),
        flags=("--parsable", "--no-requeue", "--exclusive", "--no-kill"),
    )
    enqueue(options.J, script_of(options), options.o.replace("%%", "%"), options.N, 60 * int(options.t))


def check_rules_of_alcf(options, asked, nodes, seconds):
    """The rules and the messages are from the manual of Polaris."""
    if not options.A:
        fail("qsub: Account_Name is required to be set.", 32)
    if "filesystems" not in asked:
        fail("qsub: Resource: filesystems is required to be set.", 32)
    if options.q == "prod" and (nodes < 10 or seconds < 300):
        fail("qsub: Job rejected by all possible destinations", 39)
    if seconds < 300:
        fail("qsub: Job violates queue and/or server resource limits", 188)


def qsub_of_pbs():
    options = parse(
        *"-N -r -S -j -o -q -A -a".split(), flags=["-h", "-f" if KIND == "openpbs" else "-n"], lists=["-l"]
    )
    asked = dict(part.split("=", 1) for part in options.l)
    hours, minutes, seconds = map(int, asked.pop("walltime").split(":"))
    seconds += 3600 * hours + 60 * minutes
    if KIND == "openpbs":
        assert options.f and asked.pop("place") in ("scatter", "scatter:excl")
    nodes, *chunk = asked.pop("select" if KIND == "openpbs" else "nodes").split(":")
    assert set(asked) <= {"advres", "qos", "filesystems"} and options.r == "n"
    if has_fault("alcf"):
        check_rules_of_alcf(options, asked, int(nodes), seconds)
    cores = dict(part.partition("=")[::2] for part in chunk).get(
        "ncpus" if KIND == "openpbs" else "ppn", CORES
    )
    enqueue(options.N, script_of(options), options.o, nodes, seconds, cores, held=options.h)


def qsub_of_cobalt():
    options = parse(*"-n -t -q -A -O --jobname --cwd --mode".split())
    assert options.mode == "script" and os.access(options.words[0], os.X_OK)
    enqueue(options.jobname, options.words, options.O + ".error", options.n, 60 * int(options.t))


def cqsub():
    options = parse(*"-n -t -m -q -p -C -O -K".split())
    assert Path(options.words[0]).read_bytes().startswith(b"\x7fELF")
    copies = int(options.n) * {"co": 1, "vn": 2}[options.m]
    command = " ".join(options.words).split()
    enqueue(
        Path(options.O).name, command, options.O + ".error", options.n, 60 * int(options.t), copies=copies
    )


# Listing


def listed_jobs():
    stall_while("list-hangs")
    if has_fault("list-fails"):
        fail("slurm_load_jobs error: Unable to contact slurm controller (connect failure)")
    with job_table() as jobs:
        return [] if has_fault("list-denies") else [job for job in jobs if job["state"] != "late"]


def live_jobs():
    return [job for job in listed_jobs() if job["state"] in ("queued", "running")]


def squeue():
    options = parse("-t", "-u", "-o", "-j", flags=("-h", "-a"))
    if options.j:
        [job] = [job for job in json.loads((DIRECTORY / "jobs.json").read_text()) if job["id"] == options.j]
        began = job["began"] - (15 if has_fault("slow-prolog") else 0)
        return print(began, began + job["seconds"])
    for job in listed_jobs():
        state = {"queued": "PENDING", "running": "RUNNING"}.get(job["state"], job["state"])
        waits_for = "PartitionTimeLimit" if has_fault("hopeless") else "Priority"
        print(job["id"], state, waits_for if state == "PENDING" else "None", job["name"], sep="|")


def sinfo():
    if has_fault("secretive"):
        fail("slurm_load_partitions: Access/permission denied")
    print(f"short*|{CORES}|8000|30:00|6|1-infinite\nlong|{CORES}|8000|1-00:00:00|6|1-4")


def scontrol():
    """Without its configuration it is not asked to check jobs. A real Slurm tests that."""
    fail("scontrol: this is a stand-in")


def qselect():
    for job in live_jobs():
        print(job["id"])


def qstat_of_pbs():
    if len(sys.argv) == 3 and sys.argv[1] == "-f":
        return print(
            "Job Id: x\n    stime = "
            + time.ctime(time.time() - 60)
            + "\n    Resource_List.walltime = 01:01:00"
        )
    ids = [word for word in sys.argv[1:] if word.endswith(SUFFIX)]
    assert sys.argv[1:] == {"openpbs": ["-f", "-F", "dsv"], "torque": ["-x"]}[KIND] + ids and ids
    jobs = [job for job in live_jobs() if job["id"] in ids]
    for job in jobs:
        state, comment = ("Q", "Not Running: a | b") if job["state"] == "queued" else ("R", "Job run")
        if has_fault("hopeless"):
            state, comment = "H", "job held, too many failed attempts to run"
        if KIND == "openpbs":
            comment = comment.replace("|", "\\|")
            print(f"Job Id: {job['id']}|Job_Name={job['name']}|job_state={state}|comment={comment}")
        else:
            fields = {"Job_Id": job["id"], "Job_Name": job["name"], "job_state": state, "comment": comment}
            print("<Data><Job>", *(f"<{k}>{v}</{k}>" for k, v in fields.items()), "</Job></Data>", sep="")
    if len(jobs) < len(ids):
        fail("qstat: Unknown Job Id", 153)


def qstat_of_cobalt():
    parse("-u", "--header", flags=("-l", "-f"))
    jobs = live_jobs()
    for job in jobs:
        print(f"JobID: {job['id']}\n    JobName       : {job['name']}\n    State   : {job['state']}\n")
    sys.exit(1 if KIND == "cobalt" and not jobs else 0)


# Cancelling


def descendants(pid):
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                yield from descendants(child)
                yield int(child)


def cancel():
    """Like Slurm, it signals every process of the job, tasks first. A second word is the state to end in."""
    if sys.argv[1] == f"0{SUFFIX}":
        return (DIRECTORY / "held").unlink()
    with job_table() as jobs:
        for job in (job for job in jobs if job["id"] == sys.argv[1]):
            job["ending"] = sys.argv[2] if sys.argv[2:] else "CANCELLED"
            if job["state"] == "queued":
                job["state"] = job["ending"]
            for pid in list(descendants(job["pid"])) if job["state"] == "running" else ():
                with contextlib.suppress(OSError):
                    if KIND == "cobalt-bgl" or b"job.sh" not in Path(f"/proc/{pid}/cmdline").read_bytes():
                        os.kill(pid, signal.SIGTERM)


def forget():
    """For tests: the job ends in the given state and its processes live on, as on a node that is cut off."""
    with job_table() as jobs:
        [job] = [job for job in jobs if job["id"] == sys.argv[1]]
        job["state"] = job["ending"] = sys.argv[2]


def tick():
    """For tests, after they have changed the capacity or the faults."""
    with job_table() as jobs:
        for job in (job for job in jobs if job["state"] == "late" and not has_fault("late")):
            job["state"] = "queued"


COMMANDS = {
    **{
        one.__name__: one
        for one in (
            keep,
            tick,
            forget,
            srun,
            pbsdsh,
            mpiexec,
            sbatch,
            cqsub,
            squeue,
            sinfo,
            scontrol,
            qselect,
        )
    },
    **dict.fromkeys(("scancel", "qdel", "cqdel"), cancel),
    "qsub": qsub_of_cobalt if KIND == "cobalt" else qsub_of_pbs,
    "qstat": qstat_of_cobalt if KIND == "cobalt" else qstat_of_pbs,
    "cqstat": qstat_of_cobalt,
}

with (DIRECTORY / "calls").open("a") as calls:
    calls.write(json.dumps({"words": [COMMAND, *sys.argv[1:]], "at": time.time()}) + "\n")
COMMANDS[COMMAND]()
