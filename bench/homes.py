"""A gateway of its own for each measurement, and simulated launchers for it."""

import contextlib
import http.client
import os
import shlex
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from commands import output_of, report


@contextlib.contextmanager
def fresh_home(slots: int = 2, settings: str = "") -> Iterator[None]:
    """Starts a gateway. Inside the block the working directory is new, and psql reaches its database."""
    with tempfile.TemporaryDirectory() as base, contextlib.chdir(base):
        os.environ["HTCGRID_HOME"] = f"{base}/home"
        Path("home").mkdir()
        Path("home/htcgrid.toml").write_text(settings)
        try:
            quietly("htcgrid", "up", "--slots", slots)
            place = dict(word.split("=") for word in shlex.split(report("env")["HTCGRID_DATABASE"]))
            os.environ.update(PGHOST=place["host"], PGUSER=place["user"], PGDATABASE=place["dbname"])
            if sql("select current_setting('fsync'), current_setting('synchronous_commit')") != "on|on":
                raise SystemExit("commits are not durable")
            yield
        finally:
            quietly("htcgrid", "down")


def quietly(*command: object) -> None:
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if result.returncode != 0:
        raise SystemExit(result.stderr)


def sql(query: str) -> str:
    return output_of("psql", "-XAtc", query)


def connect_to_gateway() -> http.client.HTTPConnection:
    connection = http.client.HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(os.environ["HTCGRID_HOME"] + "/run/api.sock")
    return connection


def database_megabytes() -> float:
    return int(sql("select pg_database_size(current_database())")) / 1e6


@contextlib.contextmanager
def extra_dispatcher() -> Iterator[tuple[int, str]]:
    """Gives the process id and the address of another dispatcher."""
    with open("dispatchers.log", "a") as log:
        process = subprocess.Popen(["htcgridd", "dispatcher"], stdout=subprocess.PIPE, stderr=log, text=True)
    try:
        yield process.pid, process.stdout.readline().strip() if process.stdout else ""
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def simulated_launchers(count: int, slots: int, dispatcher: str = "", beside: int = 0) -> Iterator[None]:
    """Returns once they have connected, in addition to `beside` launchers of the same size."""
    ticket = Path(f"ticket{dispatcher}")
    quietly("htcgridd", "ticket", *(["--dispatcher", dispatcher] if dispatcher else []), ticket)
    with open("launchers.log", "a") as log:
        command = ["simulated_launchers", str(ticket), str(count), str(slots)]
        process = subprocess.Popen(command, stderr=log)
    try:
        while report("info")["slots"]["total"] < (beside + count) * slots:
            if process.poll() is not None:
                raise SystemExit(Path("launchers.log").read_text())
            time.sleep(0.2)
        yield
    finally:
        process.terminate()
        process.wait()
        ticket.unlink()


def submit(tasks: int, *command: object) -> str:
    return output_of("htcgrid", "submit", "--array", f"1-{tasks}", "--", *command)


def seconds_to_run(tasks: int, *command: object) -> float:
    """Times `htcgrid run` until the last result is recorded and its output has been read."""
    began = time.monotonic()
    output_of("htcgrid", "run", "--array", f"1-{tasks}", "--", *command)
    seconds = time.monotonic() - began
    if (done := report("status", "last")["counts"]["done"]) != tasks:
        raise SystemExit(f"only {done} of {tasks} tasks are recorded as done")
    return seconds
