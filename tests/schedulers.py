"""Batch schedulers for tests: stand-ins, and real clusters in namespaces of their own."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import psutil

from harness import BIN, RIGS, as_words, until

COMMANDS = {
    "slurm": "sbatch squeue sinfo scancel srun scontrol",
    "openpbs": "qsub qselect qstat qdel pbsdsh mpiexec",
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
        for command in ("keep", "tick", "forget", *COMMANDS[kind].split()):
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

    def start_slurm(self, nodes=4, cpus=4, separate_hosts=False, settings="", gpus="", **more):
        self.slurm = self.base / "slurm"
        shape = {"NODES": str(nodes), "CPUS": str(cpus), "SEPARATE_HOSTS": "1" * separate_hosts}
        if separate_hosts:
            names = ["front", *(f"n{number + 1}" for number in range(nodes))]
            hosts = "".join(f"10.231.9.{number} {name}\n" for number, name in enumerate(names, 1))
            (self.base / "hosts").write_text("127.0.0.1 localhost\n" + hosts)
            script = """hostname front; mount --bind hosts /etc/hosts; ip address del 10.231.9.1/32 dev lo
                ip link add rig up type bridge; ip address add 10.231.9.1/24 dev rig"""
            self.run("sh", "-ec", script)
        quiet = ["sh", "-c", '"$@" > rig.log 2>&1 || { cat rig.log >&2; exit 1; }', "sh"]
        self.run(
            *quiet, RIGS / "slurm", "start", self.slurm, **shape, GPUS=str(gpus), EXTRA_CONF=settings, **more
        )
        return self

    def squeue(self, *options):
        return self.run("squeue", "-h", *options).splitlines()

    def close(self):
        if self.slurm:
            self.run(RIGS / "slurm", "stop", self.slurm)
        self.kill_stragglers()
        self.holder.communicate()

    def kill_stragglers(self):
        """Such as a transfer of the stock Globus server, which can outlive it and spin for ever."""
        network = os.readlink(f"/proc/{self.holder.pid}/ns/net")
        assert network != os.readlink("/proc/self/ns/net")
        for pid in psutil.pids():
            with contextlib.suppress(OSError):
                if pid != self.holder.pid and os.readlink(f"/proc/{pid}/ns/net") == network:
                    os.kill(pid, signal.SIGKILL)


class FarSite:
    """A second Slurm on a Machine, where Ann has an account behind a real sshd.

    It has mounts of its own, so it sees neither the gateway's files nor the build, and the gateway does not
    see Ann's home. Her start-up files print something, and only a login shell finds the scheduler.
    """

    def __init__(self, machine, grid, nodes, cpus):
        self.machine, self.grid = machine, grid
        self.home, self.directory = machine.home("ann"), machine.base / "far"
        script = f"""mount -t tmpfs tmpfs "$1"; mount -t tmpfs tmpfs "$2"
            mount -t tmpfs -o mode=700,uid={machine.ACCOUNTS["ann"]} tmpfs "$3"; echo ready; exec cat"""
        command = [*machine.enter, "unshare", "--mount", "sh", "-ec", script, "sh", grid.base, BIN, self.home]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline() == b"ready\n"
        self.enter = ["nsenter", f"--target={self.holder.pid}", "--net", "--uts", "--mount"]
        self.sshd = None
        grid.on_close.append(self.close)
        self.shell(
            'mkdir .ssh; echo "printf welcome" > .ssh/rc; echo "echo hello; export SLURM_CONF=$1" > .profile',
            self.directory / "slurm.conf",
        )
        self.as_root(RIGS / "sshd", "prepare", self.directory / "ssh", 2222)
        self.start_sshd()
        self.as_root(RIGS / "slurm", "start", self.directory, 24300, CLUSTER="far", NODES=nodes, CPUS=cpus)

    def as_root(self, *command, **variables):
        environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
        with (self.machine.base / "far.log").open("a") as log:
            subprocess.run(
                as_words([*self.enter, *command]), check=True, env=environment, stdout=log, stderr=log
            )

    def shell(self, script, *arguments):
        """As Ann, in her home."""
        command = [*self.enter, *"setpriv --reuid=ann --regid=ann --init-groups env -C".split(), self.home]
        environment = {"PATH": "/usr/bin:/bin", "SLURM_CONF": str(self.directory / "slurm.conf")}
        return subprocess.check_output(
            as_words([*command, "sh", "-ec", script, "sh", *arguments]), env=environment, text=True
        )

    def squeue(self, *options):
        return self.shell('squeue -h "$@"', *options).splitlines()

    def adding(self, *options):
        reach = ["--ssh", "ann@far", f"--ssh-arg=-F{self.directory}/ssh/ssh_config"]
        return ["site", "add", "far", "--scheduler", "slurm", *reach, "--poll", "1s", *options]

    def logins(self):
        return (self.directory / "ssh/log").read_text().count("Accepted publickey")

    def start_sshd(self):
        self.sshd = subprocess.Popen([*self.enter, RIGS / "sshd", "serve", self.directory / "ssh"])
        until(lambda: ":2222 " in self.machine.run("ss", "-Hltn"))

    @contextlib.contextmanager
    def stalled(self):
        """Its connections stay open, and nothing passes through them."""
        children = psutil.Process(self.sshd.pid).children(recursive=True)
        servers = []
        for process in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.name() == "sshd":
                    process.suspend()
                    servers.append(process)
        try:
            yield
        finally:
            for process in servers:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.resume()

    def stop_sshd(self):
        """With its connections, but not what they have started."""
        processes = [psutil.Process(self.sshd.pid), *psutil.Process(self.sshd.pid).children(recursive=True)]
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.name() == "sshd":
                    process.kill()
        self.sshd.wait()
        self.sshd = None

    def close(self):
        if self.sshd:
            self.stop_sshd()
        self.as_root(RIGS / "slurm", "stop", self.directory)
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
