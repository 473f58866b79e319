"""Measures htcgrid's task rate beside bare process starts and xargs, and its cost at a million tasks."""

import argparse
import http.client
import json
import os
import signal
import socket
import ssl
import statistics
import tempfile
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from commands import PROGRAM, output_of, peak_megabytes, report, timed

MILLION = 1_000_000


def htcgrid_rate(tasks: int) -> float:
    seconds = timed("htcgrid", "run", "--array", f"1-{tasks}", "--", PROGRAM)
    done = report("status", "last")["counts"]["done"]
    if done != tasks:
        raise SystemExit(f"only {done} of {tasks} tasks are recorded as done")
    return tasks / seconds


def compare_rates(tasks: int, slots: int, rounds: int) -> None:
    lines = "".join(f"{index}\n" for index in range(tasks))
    runners: dict[str, Callable[[], float]] = {
        "spawn_ceiling": lambda: float(output_of("spawn_ceiling", tasks, slots, PROGRAM)),
        "xargs": lambda: tasks / timed("xargs", f"-P{slots}", "-I{}", PROGRAM, stdin=lines),
        "htcgrid run": lambda: htcgrid_rate(tasks),
    }
    results = [{name: runner() for name, runner in runners.items()} for _ in range(rounds)]
    print(f"\n{tasks:,} x {PROGRAM} on {slots} slots; medians of {rounds} alternating rounds")
    print(f"{'':<14}{'tasks/s':>8}  share of the ceiling (least, most)")
    for name in runners:
        rate = statistics.median(result[name] for result in results)
        shares = [result[name] / result["spawn_ceiling"] for result in results]
        print(
            f"{name:<14}{rate:>8,.0f}  {statistics.median(shares):.2f} ({min(shares):.2f}, {max(shares):.2f})"
        )


def small_job_seconds() -> float:
    return statistics.median(timed("htcgrid", "run", "--array", "1-10", "--", PROGRAM) for _ in range(9))


def status_seconds(job: str) -> float:
    return statistics.median(timed("htcgrid", "status", job) for _ in range(21))


def measure_backlog() -> None:
    alone = small_job_seconds()
    small = str(report("status", "last")["id"])
    accepting = timed("htcgrid", "submit", "--array", f"1-{MILLION}", "--", PROGRAM)
    large = str(report("status", "last")["id"])
    beside = small_job_seconds()
    status_ratio = status_seconds(large) / status_seconds(small)
    cancelling = timed("htcgrid", "cancel", large)
    print(f"\nAn array of {MILLION:,} tasks")
    print(f"accepted in {accepting * 1000:.0f} ms, cancelled in {cancelling * 1000:.0f} ms")
    print(f"server's peak memory: {peak_megabytes('server'):.0f} MB")
    print(f"status takes {status_ratio:.2f} times as long as for ten tasks")
    print(f"a ten-task job takes {beside * 1000:.0f} ms while it runs, and {alone * 1000:.0f} ms alone")


def submit_singly(count: int) -> None:
    connection = http.client.HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(os.environ["HTCGRID_HOME"] + "/run/api.sock")
    for _ in range(count):
        connection.request("POST", "/v1/jobs", json.dumps({"command": [PROGRAM], "hold": True}))
        if "id" not in json.load(connection.getresponse()):
            raise SystemExit("a submission was refused")
    connection.close()


def submission_rate(clients: int, each: int = 20) -> float:
    began = time.monotonic()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(submit_singly, [each] * clients))
    return clients * each / (time.monotonic() - began)


def compare_notifications(database: str, rounds: int, clients: int = 64) -> None:
    """Freezing the one connection that notifies takes every NOTIFY away, and nothing else."""
    query = "select pid from pg_stat_activity where query ~ '^listen|^select pg_notify'"
    notifier = int(output_of("psql", database, "-XAtc", query))
    pairs = []
    for _ in range(rounds):
        notified = submission_rate(clients)
        os.kill(notifier, signal.SIGSTOP)
        try:
            pairs.append((notified, notified / submission_rate(clients)))
        finally:
            os.kill(notifier, signal.SIGCONT)
    rate, ratio = (statistics.median(column) for column in zip(*pairs))
    print(f"\nSingle-task submissions from {clients} API clients")
    print(f"{rate:,.0f} a second, which is {ratio:.2f} of the rate without notifications")


SOAP_SUBMISSION = """<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"
 xmlns="http://www.globus.org/namespaces/2004/10/gram/job">
<s:Header><ResourceID>Fork</ResourceID></s:Header>
<s:Body><createManagedJob><JobID>uuid:{id}</JobID>
<job xmlns="http://www.globus.org/namespaces/2004/10/gram/job/description">
<holdState xmlns="http://www.globus.org/namespaces/2004/10/gram/job/types">Pending</holdState>
<executable>{program}</executable></job></createManagedJob></s:Body></s:Envelope>"""


def kept_connection_rate(connection: http.client.HTTPConnection, path: str, bodies: list[str]) -> float:
    began = time.monotonic()
    for body in bodies:
        connection.request("POST", path, body.encode())
        reply = connection.getresponse()
        if (text := reply.read()) and reply.status != 200:
            raise SystemExit(f"a submission was refused: {text!r}")
    return len(bodies) / (time.monotonic() - began)


def compare_doors(rounds: int, count: int = 1000) -> None:
    """Held jobs, each with a key or JobID, one after another on one connection with a proxy."""
    output_of("htcgrid", "up", "--grid")
    exports = report("env")
    tls = ssl.create_default_context(capath=exports["X509_CERT_DIR"])
    tls.load_cert_chain(exports["X509_USER_PROXY"])
    connection = http.client.HTTPSConnection(exports["HTCGRID_HTTPS"].removeprefix("https://"), context=tls)
    results = []
    for _ in range(rounds):
        ids = [str(uuid.uuid4()) for _ in range(count)]
        as_json = [json.dumps({"command": [PROGRAM], "hold": True, "key": one}) for one in ids]
        as_soap = [SOAP_SUBMISSION.format(id=one, program=PROGRAM) for one in ids]
        json_rate = kept_connection_rate(connection, "/v1/jobs", as_json)
        soap_rate = kept_connection_rate(connection, "/wsrf/services/ManagedJobFactoryService", as_soap)
        results.append((json_rate, soap_rate, soap_rate / json_rate))
    json_rate, soap_rate, ratio = (statistics.median(column) for column in zip(*results))
    ratios = [result[2] for result in results]
    print("\nSubmissions on one kept HTTPS connection")
    print(
        f"JSON {json_rate:,.0f} a second, SOAP {soap_rate:,.0f}: "
        f"{ratio:.2f} ({min(ratios):.2f}, {max(ratios):.2f})"
    )


def measure_lines() -> None:
    lines = "".join(f"data/sample-{index:07}.fastq\n" for index in range(MILLION))
    accepting = timed("htcgrid", "submit", "--hold", "--each-line", "-", "--", PROGRAM, stdin=lines)
    print(f"\nA list of {MILLION:,} lines")
    print(f"accepted in {accepting:.1f} s; server's peak memory: {peak_megabytes('server'):.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--slots", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["HTCGRID_HOME"] = home
        try:
            output_of("htcgrid", "up", "--slots", options.slots)
            database = report("env")["HTCGRID_DATABASE"]
            for setting in ("fsync", "synchronous_commit"):
                print(setting, "is", output_of("psql", database, "-XAtc", f"show {setting}"))
            compare_rates(options.tasks, options.slots, options.rounds)
            measure_backlog()
            compare_notifications(database, options.rounds)
            compare_doors(options.rounds)
            measure_lines()
        finally:
            output_of("htcgrid", "down")


if __name__ == "__main__":
    main()
