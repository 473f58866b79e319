"""Measures the cost of a job of a million tasks, and of notifications and SOAP."""

import http.client
import json
import os
import signal
import ssl
import statistics
import time
import uuid

from commands import PROGRAM, output_of, peak_megabytes, report, timed
from homes import fresh_home, sql, submit
from speed import submission_rate

MILLION = 1_000_000


def small_job_seconds() -> float:
    return statistics.median(timed("htcgrid", "run", "--array", "1-10", "--", PROGRAM) for _ in range(9))


def measure_backlog() -> None:
    alone = small_job_seconds()
    accepting = timed("htcgrid", "submit", "--array", f"1-{MILLION}", "--", PROGRAM)
    large = str(report("status", "last")["id"])
    beside = small_job_seconds()
    cancelling = timed("htcgrid", "cancel", large)
    print(f"\nAn array of {MILLION:,} tasks")
    print(f"accepted in {accepting * 1000:.0f} ms, cancelled in {cancelling * 1000:.0f} ms")
    print(f"server's peak memory: {peak_megabytes('server'):.0f} MB")
    print(f"a ten-task job takes {beside * 1000:.0f} ms while it runs, and {alone * 1000:.0f} ms alone")


def compare_notifications(rounds: int, clients: int = 64) -> None:
    """Freezing the one connection that notifies suppresses every NOTIFY, and changes nothing else."""
    submit(2, "sleep", "1h")
    query = "select pid from pg_stat_activity where query ~ '^listen|^select pg_notify'"
    notifier = int(sql(query))
    pairs = []
    for _ in range(rounds):
        notified = submission_rate(2000, clients)
        os.kill(notifier, signal.SIGSTOP)
        try:
            pairs.append((notified, notified / submission_rate(2000, clients)))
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


def compare_protocols(rounds: int, count: int = 1000) -> None:
    """Submits held jobs, each with a key or JobID, one after another on one connection with a proxy."""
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


if __name__ == "__main__":
    with fresh_home():
        measure_backlog()
        compare_protocols(rounds=5)
        measure_lines()
        compare_notifications(rounds=5)
