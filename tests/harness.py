"""Drives the real programs in a home of their own."""

import atexit
import contextlib
import functools
import http.client
import itertools
import json
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("HTCGRID_TEST_BUILD", ROOT / "build"))
BIN = BUILD / "bin"
SANITIZER = os.environ.get("HTCGRID_TEST_SANITIZER")
RIGS = ROOT / "tests" / "rigs"
POSTGRES = max([*BUILD.glob("lib/postgresql/*/bin")] or Path("/usr/lib/postgresql").glob("*/bin"))
PATIENCE = int(os.environ.get("HTCGRID_TEST_PATIENCE", 120))

# Other people's schemas and samples, which may not be copied into the project.
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared, with GT4's own files, is absent")

# These need root, and start real schedulers.
needs_all = pytest.mark.all

# A task that notes its pid under its index and attempt, and ends once a file named "go" exists.
GATED = [
    "sh",
    "-c",
    "echo $$ > .$$; mv .$$ pid.$HTCGRID_TASK_INDEX.$HTCGRID_ATTEMPT; "
    "until [ -e go ]; do sleep 0.05; done; echo attempt $HTCGRID_ATTEMPT",
]


def until(condition):
    """Returns the condition's first true value."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < PATIENCE, "the condition never came to hold"
        time.sleep(min(0.03 + waited / 10, 0.25))  # Asking takes processor time from the other tests.
    return value


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    until(lambda: not is_alive(pid))


@contextlib.contextmanager
def stopped(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


def own_ports():
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    ports = list(range(10_000 + worker, 20_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))))
    random.SystemRandom().shuffle(ports)  # Another run may be going on.
    return itertools.cycle(ports)


PORTS = own_ports()


def free_port():
    """From below the ports that gateways and outgoing connections choose for themselves.

    It is not bound yet, so each worker has ports of its own, and hands them out in turn.
    """
    for port in PORTS:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def remove_tree(path):
    shutil.rmtree(path, ignore_errors=True)


def write_files(directory, files):
    """Those that start with #! can be run."""
    for name, text in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        path.chmod(0o755 if path.read_bytes().startswith(b"#!") else 0o644)


def as_words(arguments):
    return [word if isinstance(word, bytes) else str(word) for word in arguments]


@functools.cache
def empty_cluster():
    """Copying it is much quicker than the initdb of a first `up`, which the tests of personal mode run."""
    base = Path(tempfile.mkdtemp(prefix="htcgrid-test-"))
    atexit.register(remove_tree, base)
    account = {"user": "postgres"} if os.geteuid() == 0 else {}
    if account:
        shutil.chown(base, "postgres")
    options = "--no-sync --username=htcgrid --auth-local=trust --auth-host=reject --encoding=UTF8 --locale=C"
    subprocess.run(
        [POSTGRES / "initdb", *options.split(), "data"], cwd=base, check=True, capture_output=True, **account
    )
    return base


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost", timeout=PATIENCE)
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(str(path))


class Grid:
    def __init__(self, base, settings="", home_name="home", user=None):
        self.base = base
        self.work = base / "work"
        self.home = base / home_name
        self.work.mkdir(parents=True)
        self.home.mkdir(mode=0o700, parents=True)
        (self.home / "htcgrid.toml").write_text(settings)
        self.bin = BIN
        self.account = {}
        if user:
            self.hand_over(user)
        self.env = {
            "PATH": f"{self.bin}:/usr/bin:/bin",
            "HTCGRID_HOME": str(self.home),
            "HOME": str(self.work),
        }
        self.children = []
        self.prefix = []  # For every command, as to enter a namespace.
        self.on_close = []

    def hand_over(self, user, *more_programs):
        """The build may lie where that user cannot look, so the programs are copied."""
        self.bin = self.base / "bin"
        self.bin.mkdir()
        for program in (
            "htcgrid",
            "htcgridd",
            "htcgrid-launcher",
            "htcgrid-stage",
            "htcgrid-verify",
            "htcgrid-node",
            "htcgrid-ws",
            "htcgrid-slurm",
            *more_programs,
        ):
            shutil.copy(BIN / program, self.bin)
        shutil.copytree(BIN.parent / "libexec", self.base / "libexec", symlinks=True)
        for path in (self.base, *self.base.rglob("*")):
            shutil.chown(path, user)
        group = user if isinstance(user, int) else pwd.getpwnam(user).pw_gid
        self.account = {"user": user, "group": group, "extra_groups": []}

    def start(self, *command, env=None, **options):
        """A process that is ended with the test."""
        options = {"cwd": self.work, "stdin": subprocess.DEVNULL, **self.account, **options}
        words = as_words([*self.prefix, *command])
        self.children.append(subprocess.Popen(words, env={**self.env, **(env or {})}, **options))
        return self.children[-1]

    def call(self, *command, status=0, input=b"", **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self.start(*command, **{**pipes, **options})
        out, err = process.communicate(input, timeout=PATIENCE)
        assert status is None or process.returncode == status, (command, out, err)
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def build_client(self, source):
        """Compiles the C++ program ./client against the installed library."""
        self.write({"client.cpp": source})
        self.call("cmake", "--install", BUILD, "--component", "dev", "--prefix", "prefix")
        [package] = self.work.glob("prefix/**/htcgrid.pc")
        flags = self.call("pkg-config", "--cflags", "--libs", package).stdout.split()
        self.call("c++", "-std=c++20", "client.cpp", "-o", "client", *flags)

    def cli(self, *arguments, **options):
        return self.call("htcgrid", *arguments, **options)

    def text(self, *arguments, **options):
        return self.cli(*arguments, **options).stdout.decode()

    def json(self, *arguments, **options):
        return json.loads(self.text(*arguments, "--json", **options))

    def refusal(self, *arguments, status=2, **options):
        result = self.cli(*arguments, status=status, **options)
        assert result.stdout == b""
        return result.stderr.decode()

    def up(self, slots, *arguments, **options):
        if not self.account and not (self.home / "database").exists():
            (self.home / "database").mkdir(mode=0o700)
            subprocess.run(["cp", "-a", empty_cluster(), self.home / "database" / "cluster"], check=True)
        self.cli("up", "--slots", slots, *arguments, **options)
        return self

    def write(self, files):
        write_files(self.work, files)

    def read(self, name):
        return (self.work / name).read_text()

    def submit(self, *arguments, **options):
        return int(self.text("submit", *arguments, **options))

    def counts(self, job):
        return {state: count for state, count in self.json("status", job)["counts"].items() if count}

    def tasks(self, job):
        return self.json("status", job, "--tasks")["tasks"]

    def reasons(self, job):
        """Of each task's attempts."""
        return [[attempt["reason"] for attempt in task["history"]] for task in self.tasks(job)]

    def await_running(self, job, count=1):
        until(lambda: self.counts(job).get("running") == count)

    def gated_pid(self, index=1, attempt=1):
        path = self.work / f"pid.{index}.{attempt}"
        until(path.exists)
        return int(path.read_text())

    def open_gate(self):
        (self.work / "go").touch()

    def pid(self, role):
        def find():
            return [process["pid"] for process in self.json("info")["processes"] if process["role"] == role]

        return until(find)[0]

    def log(self):
        return (self.home / "log" / "server.log").read_text()

    def supervisor(self):
        """Its pid, by the lock that it holds."""
        inode = (self.home / "run" / "supervisor.lock").stat().st_ino
        locks = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
        return next((int(lock[4]) for lock in locks if lock[5].endswith(f":{inode}")), None)

    def database(self):
        return self.json("env")["HTCGRID_DATABASE"]

    def sql(self, statement):
        return self.call(POSTGRES / "psql", self.database(), "-XAtc", statement).stdout.decode().strip()

    @contextlib.contextmanager
    def locked(self, table):
        """Whoever would write to it waits meanwhile."""
        psql = self.start(
            POSTGRES / "psql", self.database(), "-XAtq", stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        psql.stdin.write(f"begin; lock {table} in share mode; select 1;\n".encode())
        psql.stdin.flush()
        psql.stdout.readline()
        yield
        psql.communicate(b"commit;")

    def api(self, method, path, body=None):
        with contextlib.closing(UnixConnection(self.home / "run" / "api.sock")) as connection:
            connection.request(
                method, path, body if body is None or isinstance(body, bytes) else json.dumps(body)
            )
            reply = connection.getresponse()
            return reply.status, json.loads(reply.read())

    def ticket(self, *options):
        path = self.base / f"ticket-{len(self.children)}"
        self.call("htcgridd", "ticket", *options, path)
        return path

    def launcher(self, ticket, *options, prefix=(), **more):
        return self.start(*prefix, "htcgrid-launcher", "--scratch", self.base, *options, ticket, **more)

    def await_launchers(self, count):
        until(lambda: sum(partition["launchers"] for partition in self.json("info")["partitions"]) == count)

    def dispatcher(self, prefix=(), **options):
        process = self.start(*prefix, "htcgridd", "dispatcher", stdout=subprocess.PIPE, **options)
        return process, process.stdout.readline().decode().strip()

    def close(self):
        for child in self.children:
            child.kill()
        for child in self.children:
            child.wait()
            for pipe in filter(None, (child.stdin, child.stdout, child.stderr)):
                pipe.close()
        try:
            self.shut_down()
        finally:
            for step in self.on_close:
                step()

    def shut_down(self):
        self.cli("down")
