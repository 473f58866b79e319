"""Batch schedulers for tests: stand-ins, and real clusters in namespaces of their own."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import psutil

from harness import RIGS, as_words, until

COMMANDS = {
    "slurm": "sbatch squeue sinfo scancel srun",
    "openpbs": "qsub qselect qstat qdel pbsdsh",
    "torque": "qsub qselect qstat qdel pbsdsh",
    "cobalt": "qsub qstat qdel mpiexec",
    "cobalt-bgl": "cqsub cqstat cqdel",
}


class StandIn:
    """See rigs/stand_in.py. Its nodes have four cores."""

    def __init__(self, grid, kind="slurm", name="batch", capacity=100):
        self.grid, self.kind, self.name = grid, kind, name
        self.directory = grid.base / f"scheduler-{name}"
        (self.directory / "bin").mkdir(parents=True)
        for command in ("keep", "tick", *COMMANDS[kind].split()):
            (self.directory / "bin" / command).symlink_to(RIGS / "stand_in.py")
        for file, content in {"kind": kind, "capacity": capacity, "fault": "", "jobs.json": "[]"}.items():
            (self.directory / file).write_text(str(content))
        self.path = f"PATH={self.directory}/bin:/usr/bin:/bin"
        grid.on_close.append(self.close)

    def adding(self, *options):
        defaults = {"--poll": "300ms", "--idle": "1h", "--address": "127.0.0.1"}
        more = [word for pair in defaults.items() if pair[0] not in options for word in pair]
        return ["site", "add", self.name, "--scheduler", self.kind, "--env", self.path, *more, *options]

    def add(self, *options):
        self.grid.cli(*self.adding(*options))
        return self

    def run(self, command, *arguments):
        subprocess.run([self.directory / "bin" / command, *arguments], check=True)

    def set(self, **files):
        for file, content in files.items():
            (self.directory / f"{file}.new").write_text(str(content))
            (self.directory / f"{file}.new").rename(self.directory / file)
        self.run("tick")

    def jobs(self, *states):
        jobs = json.loads((self.directory / "jobs.json").read_text())
        return [job for job in jobs if not states or job["state"] in states]

    def live(self):
        return self.jobs("queued", "running")

    def calls(self, command):
        """Those of the controller, and not of a job's script."""
        calls = map(json.loads, (self.directory / "calls").read_text().splitlines())
        return [call for call in calls if call["words"][0] == command and call["words"][1:3] != ["-h", "-j"]]

    def await_listings(self, count):
        """Time enough for the controller to have done whatever it would."""
        wanted = len(self.calls("squeue")) + count
        until(lambda: len(self.calls("squeue")) >= wanted)

    def close(self):
        self.set(capacity=0, fault="")
        for job in self.jobs("running"):
            with contextlib.suppress(psutil.NoSuchProcess):
                for process in psutil.Process(job["pid"]).children(recursive=True):
                    with contextlib.suppress(psutil.NoSuchProcess):
                        process.kill()


class Machine:
    """A host name, a network and a list of accounts of its own. It takes root."""

    ACCOUNTS = {"htcgrid": 61000, "ann": 61001, "bob": 61002, "eve": 61003}
    GROUPS = "htcgrid-users:x:61010:ann,bob,root\n"

    def __init__(self, base):
        self.base = base
        base.mkdir(mode=0o755)
        passwd, group = (
            "".join(line for line in Path(file).read_text().splitlines(True) if self.is_foreign(line))
            for file in ("/etc/passwd", "/etc/group")
        )
        for name, number in self.ACCOUNTS.items():
            passwd += f"{name}:x:{number}:{number}::{self.home(name)}:/bin/sh\n"
            group += f"{name}:x:{number}:\n"
            self.home(name).mkdir(mode=0o700)
            self.give(self.home(name), name)
        (base / "passwd").write_text(passwd)
        (base / "group").write_text(group + self.GROUPS)
        # Without an address beside 127.0.0.1, Slurm resolves no name.
        script = (
            "hostname localhost; ip link set lo up; ip address add 10.231.9.1/32 dev lo; "
            "mount --bind passwd /etc/passwd; mount --bind group /etc/group; echo ready; exec cat"
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.holder = subprocess.Popen(
            ["unshare", "--net", "--uts", "--mount", "sh", "-ec", script], cwd=base, **pipes
        )
        assert self.holder.stdout.readline() == b"ready\n"
        self.enter = ["nsenter", f"--target={self.holder.pid}", "--net", "--uts", "--mount", "--wd=."]
        self.slurm = None

    def is_foreign(self, line):
        return line.split(":")[0] not in (*self.ACCOUNTS, "htcgrid-users")

    def home(self, name):
        return self.base / name

    def give(self, path, name):
        os.chown(path, self.ACCOUNTS[name], self.ACCOUNTS[name])
        return path

    def as_user(self, name):
        return [*self.enter, "setpriv", f"--reuid={name}", f"--regid={name}", "--init-groups"]

    def run(self, *command, **variables):
        command = as_words([*self.enter, *command])
        options = {"env": {**os.environ, **self.variables(), **variables}, "cwd": self.base, "text": True}
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout

    def variables(self):
        return {"SLURM_CONF": str(self.slurm / "slurm.conf")} if self.slurm else {}

    def start_slurm(self, nodes=4, cpus=4):
        self.slurm = self.base / "slurm"
        quiet = ["sh", "-c", '"$@" > rig.log 2>&1 || { cat rig.log >&2; exit 1; }', "sh"]
        self.run(*quiet, RIGS / "slurm", "start", self.slurm, NODES=str(nodes), CPUS=str(cpus))
        return self

    def squeue(self, *options):
        return self.run("squeue", "-h", *options).splitlines()

    def close(self):
        if self.slurm:
            self.run(RIGS / "slurm", "stop", self.slurm)
        self.holder.communicate()


# Each rank prints its number, the sum of all, and a variable.
MPI_PROGRAM = r"""
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char** argv) {
    int rank, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d %d %s\n", rank, sum, getenv(argv[1]));
    return MPI_Finalize();
}
"""
