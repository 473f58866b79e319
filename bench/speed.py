"""Measures how fast tasks and submissions go through, each beside a baseline."""

import json
import os
import selectors
import shutil
import socket
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from commands import PROGRAM, output_of, report, timed
from figures import Figure, ratios
from homes import fresh_home, quietly, seconds_to_run, simulated_launchers, sql, submit
from slurm import slurm_rig
from workflows import write_dag

HERE = Path(__file__).resolve().parent
ROUNDS = 5


def alternate(*runners: Callable[[], float], rounds: int = ROUNDS) -> list[list[float]]:
    """Returns each runner's results."""
    return [list(column) for column in zip(*([runner() for runner in runners] for _ in range(rounds)))]


def sql_floor(batch: int) -> float:
    return float(output_of(HERE / "sql_floor", batch))


def peer_rate(python: Path, *arguments: object) -> float:
    # Some listen on every address, so they get a network of their own.
    script = f'ip link set lo up; PATH="{python.parent}:$PATH" exec "$@"'
    isolated = ("unshare", "--map-root-user", "--net", "sh", "-ec", script, "sh")
    return float(output_of(*isolated, python, HERE / "peer_rates.py", *arguments).split()[-1])


def peers() -> dict[str, Callable[[], float]]:
    """Returns other task runners. Those of peer_rates.py are included if $PEERS names a Python with them."""

    def rate(tasks: int, *command: str) -> float:
        return tasks / timed(*command, PROGRAM, stdin="".join(f"{index}\n" for index in range(tasks)))

    def runner_of(peer: str, python: Path) -> Callable[[], float]:
        return lambda: peer_rate(python, peer, 1000, 2)

    runners = {
        "xargs": lambda: rate(10_000, "xargs", "-P2", "-I{}"),
        "GNU parallel": lambda: rate(500, "parallel", "-j2"),
    }
    if python := os.environ.get("PEERS"):
        for name in ("Parsl", "Dask", "TaskVine", "Work Queue"):
            runners[name] = runner_of(name.lower().replace(" ", ""), Path(python))
    return runners


def task_rate(tasks: int = 10_000) -> Iterator[Figure]:
    others = peers()
    with fresh_home():
        ceiling, ours, *theirs = alternate(
            lambda: float(output_of("spawn_ceiling", tasks, 2, PROGRAM)),
            lambda: tasks / seconds_to_run(tasks, PROGRAM),
            *others.values(),
        )
    for name, rates in zip(("htcgrid", *others), (ours, *theirs)):
        yield Figure(name, ratios(rates, ceiling), detail=f"{median(rates):,.0f} tasks a second")
    yield Figure("Task rate over spawn_ceiling", ratios(ours, ceiling), at_least=0.8)
    yield Figure("Task rate over xargs", ratios(ours, theirs[0]), at_least=1)


def dispatch_rate(tasks: int = 200_000) -> Iterator[Figure]:
    with fresh_home(slots=0), simulated_launchers(16, 64):
        floor, ours = alternate(lambda: sql_floor(256), lambda: tasks / seconds_to_run(tasks, PROGRAM))
    detail = f"{median(ours):,.0f} and {median(floor):,.0f} a second"
    yield Figure("Dispatch over sql_floor 256", ratios(ours, floor), at_least=0.5, detail=detail)


def latency() -> Iterator[Figure]:
    if os.geteuid() != 0 or not shutil.which("slurmctld"):
        print(
            "Without root and 'scripts/install-packages clusters' there is no srun to time.", file=sys.stderr
        )
        return
    with slurm_rig(), fresh_home(slots=0):
        # One node is left for srun.
        report("site", "add", "rig", "--scheduler", "slurm", "--nodes", "1", "--idle", "1h")
        quietly("htcgrid", "run", "--", PROGRAM)
        srun, ours = alternate(
            lambda: timed("srun", PROGRAM), lambda: timed("htcgrid", "run", "--", PROGRAM), rounds=41
        )
    detail = f"{median(ours) * 1000:.0f} and {median(srun) * 1000:.0f} ms"
    yield Figure("One task's time over srun's", ratios(ours, srun), at_most=0.5, detail=detail)


def chain(nodes: int = 1000) -> Iterator[Figure]:
    loop = f"for ((i = 0; i < {nodes}; i++)); do {PROGRAM}; done"
    with fresh_home():
        write_dag(nodes, [1])
        shell, ours = alternate(
            lambda: timed("bash", "-c", loop), lambda: timed("htcgrid", "dag", "x.dag", "--wait"), rounds=7
        )
    detail = f"{median(ours):.2f} and {median(shell):.2f} s"
    yield Figure("A chain's time over a loop's", ratios(ours, shell), at_most=2, detail=detail)


def submission_rate(jobs: int, clients: int) -> float:
    """Each client waits for its answer before it submits again."""
    body = json.dumps({"command": [PROGRAM]})
    request = (
        f"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    )
    began = time.monotonic()
    with selectors.DefaultSelector() as waiting:
        for _ in range(clients):
            client = socket.socket(socket.AF_UNIX)
            client.connect(os.environ["HTCGRID_HOME"] + "/run/api.sock")
            client.sendall(request)
            waiting.register(client, selectors.EVENT_READ, client)
        unsent = jobs - clients
        while waiting.get_map():
            for key, _ in waiting.select():
                if b'"created":true' not in (reply := key.data.recv(4096)):
                    raise SystemExit(f"a submission was refused: {reply!r}")
                if (unsent := unsent - 1) >= 0:
                    key.data.sendall(request)
                else:
                    waiting.unregister(key.data).data.close()
    return jobs / (time.monotonic() - began)


def submissions(jobs: int = 10_000, rounds: int = 3) -> Iterator[Figure]:
    with fresh_home():
        submit(2, "sleep", "1h")  # With both slots full, the dispatcher sees the new jobs but starts none.
        floor, ours = alternate(lambda: sql_floor(1), lambda: submission_rate(jobs, 64), rounds=rounds)
        if int(sql("select sum(ready) from job")) != jobs * rounds:
            raise SystemExit("not every submission is recorded")
    detail = f"{median(ours):,.0f} and {median(floor):,.0f} a second"
    yield Figure("Submissions over sql_floor 1", ratios(ours, floor), at_least=1, detail=detail)
