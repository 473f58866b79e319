"""Measures a gateway with many slots, with a long queue, over a long run, and when idle."""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from commands import PROGRAM, output_of, peak_megabytes, peak_of, pid_of, timed
from figures import Figure, ratios
from homes import (
    database_megabytes,
    extra_dispatcher,
    fresh_home,
    quietly,
    seconds_to_run,
    simulated_launchers,
    sql,
)
from speed import alternate


def real_slots(slots: int = 256, waves: int = 60) -> Iterator[Figure]:
    """A slot counts as busy only for the second that each task asks for."""
    with fresh_home(slots):
        seconds_to_run(slots, "sleep", 1)
        busy = waves / seconds_to_run(slots * waves, "sleep", 1)
    yield Figure(f"Busy share of {slots} real slots", [busy], at_least=0.97)


BUSY_FRACTION = """
with run as (select started_at, ended_at from attempt),
     times as (select (select started_at from run order by 1 offset {slots} - 1 limit 1) as full_at,
                      max(started_at) as dry_at, min(started_at) as first_at from run)
select extract(epoch from sum(greatest(least(ended_at, dry_at) - greatest(started_at, full_at), '0')))
       / extract(epoch from dry_at - full_at) / {slots}, extract(epoch from full_at - first_at)
from run, times group by first_at, full_at, dry_at"""


def many_slots(launchers: int = 2048, each: int = 64, waves: int = 3) -> Iterator[Figure]:
    """Measures from when every slot has had a task until the last task starts."""
    slots = launchers * each
    with fresh_home(slots=0), simulated_launchers(launchers, each):
        seconds_to_run(slots * waves, "sleep", "60s")
        if int(sql("select count(*) from attempt")) != slots * waves:
            raise SystemExit("some task ran twice")
        busy, ramp = map(float, sql(BUSY_FRACTION.format(slots=slots)).split("|"))
        memory = peak_megabytes("server")
    yield Figure(f"Busy share of {slots:,} slots", [busy], at_least=0.98, detail=f"full after {ramp:.1f} s")
    yield Figure("Their server's memory, in GB", [memory / 1000], at_most=1)


def million_slots(
    dispatchers: int = 2, launchers: int = 16_384, each: int = 64, waves: int = 3
) -> Iterator[Figure]:
    """Like many_slots, with five-minute tasks of one job, and a process for each dispatcher."""
    slots, share = launchers * each, launchers // dispatchers
    with fresh_home(slots=0), contextlib.ExitStack() as stack:
        pids = []
        for number in range(dispatchers):
            pid, address = stack.enter_context(extra_dispatcher())
            pids.append(pid)
            stack.enter_context(simulated_launchers(share, each, address, beside=number * share))
        seconds_to_run(slots * waves, "sleep", "300s")
        if int(sql("select count(*) from attempt")) != slots * waves:
            raise SystemExit("some task ran twice")
        busy, ramp = map(float, sql(BUSY_FRACTION.format(slots=slots)).split("|"))
        memory = sum(map(peak_of, pids))
    detail = f"full after {ramp:.0f} s; the {dispatchers} dispatchers took {memory:,.0f} MB"
    yield Figure(f"Busy share of {slots:,} slots", [busy], at_least=0.98, detail=detail)


def with_backlog(jobs: int, each: int = 100_000) -> tuple[float, float, float, float]:
    """Returns the times of status and info, the rate of tasks 10,000 to 90,000, and the server's memory."""
    with fresh_home(slots=0):
        with simulated_launchers(1, 1):  # With nowhere to run, the jobs would be refused.
            ids = [
                output_of("htcgrid", "submit", "--hold", "--array", f"1-{each}", "--", PROGRAM)
                for _ in range(jobs)
            ]
        quietly("htcgrid", "release", *ids)
        commands = (lambda: timed("htcgrid", "status", ids[0]), lambda: timed("htcgrid", "info"))
        status, info = alternate(*commands, rounds=41)
        with simulated_launchers(16, 64):
            while int(sql("select sum(done) from job")) < 90_000:
                time.sleep(0.5)
        span = "select ended_at from attempt order by 1 offset 10000 limit 80000"
        seconds = float(sql(f"select extract(epoch from max(ended_at) - min(ended_at)) from ({span}) as run"))
        return median(status), median(info), 80_000 / seconds, peak_megabytes("server")


def backlog() -> Iterator[Figure]:
    rounds = [ratios(with_backlog(100), with_backlog(1)) for _ in range(3)]
    status, info, rate, memory = zip(*rounds)
    yield Figure("10 million queued over 100,000: rate", rate, at_least=0.8)
    yield Figure("The same for the time of status", status, at_most=1.2)
    yield Figure("The same for the time of info", info, at_most=1.2)
    yield Figure("The same for the server's memory", memory, at_most=1.2)


def soak(tasks: int = 5_000_000, jobs: int = 100) -> Iterator[Figure]:
    seconds, sizes = [], []
    with fresh_home(slots=0, settings='keep_jobs = "5s"'), simulated_launchers(16, 64):
        for _ in range(jobs):
            seconds.append(seconds_to_run(tasks // jobs, PROGRAM))
            sizes.append(database_megabytes())
    tenth = jobs // 10
    peaks = [max(sizes[start:][:tenth]) for start in range(0, jobs, tenth)]
    detail = f"{tasks / sum(seconds):,.0f} tasks a second"
    yield Figure(
        "Soak: last tenth over first", [sum(seconds[:tenth]) / sum(seconds[-tenth:])], 0.8, detail=detail
    )
    detail = "MB in each tenth: " + ", ".join(f"{peak:.0f}" for peak in peaks)
    yield Figure("Its database: last half over first", [max(peaks[5:]) / max(peaks[:5])], None, 1.2, detail)


@contextlib.contextmanager
def open_snapshot() -> Iterator[None]:
    with subprocess.Popen(
        ["psql", "-XAtq"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as psql:
        assert psql.stdin and psql.stdout
        print("begin isolation level repeatable read; select count(*) from job;", file=psql.stdin, flush=True)
        psql.stdout.readline()
        yield


def old_snapshot(tasks: int = 200_000) -> Iterator[Figure]:
    def rate() -> float:
        return tasks / seconds_to_run(tasks, PROGRAM)

    def rate_with_snapshot() -> float:
        with open_snapshot():
            return rate()

    with fresh_home(slots=0), simulated_launchers(16, 64):
        before, during, after = alternate(rate, rate_with_snapshot, rate, rounds=3)
    yield Figure("Dispatch beside an old snapshot", ratios(during, before), at_least=0.8)
    yield Figure("Dispatch after it", ratios(after, before), at_least=0.8)


def cpu_seconds(pid: int) -> float:
    """Returns the CPU time of the process and its descendants, living or dead."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    for thread in Path(f"/proc/{pid}/task").iterdir():
        seconds += int((thread / "schedstat").read_text().split()[0]) / 1e9
        for child in (thread / "children").read_text().split():
            with contextlib.suppress(OSError):
                seconds += cpu_seconds(int(child))
    return seconds


def idle(seconds: int = 60) -> Iterator[Figure]:
    with fresh_home():
        seconds_to_run(10, PROGRAM)
        supervisor = int(Path(f"/proc/{pid_of('server')}/stat").read_text().rpartition(")")[2].split()[1])
        time.sleep(35)
        before = cpu_seconds(supervisor)
        time.sleep(seconds)
        used = cpu_seconds(supervisor) - before
    yield Figure("Idle, with PostgreSQL: % of a core", [100 * used / seconds], at_most=0.1)
