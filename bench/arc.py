"""Measures ARC's clients against htcgrid and against ARC's own server, A-REX.

It must run as root, on a network of its own: A-REX listens on every address.
"""

import contextlib
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from clients import RIGS, gateway
from commands import output_of, report
from figures import Figure, ratios

AREX = "https://localhost:9443/arex"
DESCRIPTION = '&(executable="/bin/echo")(arguments="done")(stdout="out")(outputFiles=("out" ""))'


@contextlib.contextmanager
def running_arex(base: Path) -> Iterator[None]:
    with open(base / "arex.log", "w") as log:
        command = [str(word) for word in (RIGS / "arex", "run", base / "arex", base / "gsi", "daemon")]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
    try:
        if not process.stdout or process.stdout.readline() != "ready\n":
            raise SystemExit((base / "arex.log").read_text())
        yield
    finally:
        process.kill()
        process.wait()


def count_finished() -> int:
    """A-REX knows nothing of a job at first, and arcstat then fails."""
    states = subprocess.run(["arcstat", "-a"], capture_output=True, text=True).stdout
    if "State: Failed" in states:
        raise SystemExit(states)
    return states.count("State: Finished")


def seconds_with_clients(url: str) -> float:
    """Times one job from the start of arcsub to the end of arcget."""
    with TemporaryDirectory() as home, contextlib.chdir(home):
        os.environ["HOME"] = home
        began = time.monotonic()
        output_of("arcsub", "-C", url, "-T", "arcrest", "-e", DESCRIPTION)
        while count_finished() == 0:
            time.sleep((time.monotonic() - began) / 50)
        output_of("arcget", "-a")
        seconds = time.monotonic() - began
        if [path.read_text() for path in Path().glob("*/out")] != ["done\n"]:
            raise SystemExit(f"the job at {url} has not given its output")
    return seconds


def request(url: str, path: str, body: str = "") -> str:
    tls = ["--capath", os.environ["X509_CERT_DIR"], "--cert", os.environ["X509_USER_PROXY"]]
    headers = ["-H", "Accept: text/xml", "-H", "Content-Type:"]
    sending = ["--data-binary", "@-"] if body else []
    return output_of("curl", "-sSf", *tls, *headers, *sending, f"{url}/rest/1.0/{path}", stdin=body)


def seconds_for_many(url: str, jobs: int, per_request: int = 100) -> float:
    """Times the jobs from the first submission until the server lists them all as finished."""
    began = time.monotonic()
    ids: list[str] = []
    while len(ids) < jobs:
        count = min(per_request, jobs - len(ids))
        made = re.findall("<id>(.*?)</id>", request(url, "jobs?action=new", "+" + f"({DESCRIPTION})" * count))
        if len(made) != count:
            raise SystemExit(f"{url} has accepted only {len(made)} of {count} jobs")
        ids += made
    asking = "<jobs>" + "".join(f"<job><id>{job}</id></job>" for job in ids) + "</jobs>"
    while (states := request(url, "jobs?action=status", asking)).count(">FINISHED<") < jobs:
        if ">FAILED<" in states:
            raise SystemExit(f"a job at {url} has failed")
        time.sleep((time.monotonic() - began) / 50)
    seconds = time.monotonic() - began
    if request(url, f"jobs/{ids[-1]}/session/out") != "done":
        raise SystemExit(f"the last job at {url} has not given its output")
    return seconds


def comparison(title: str, theirs: list[float], ours: list[float], at_least: float) -> Figure:
    detail = f"A-REX {statistics.median(theirs):.3g} s, htcgrid {statistics.median(ours):.3g} s"
    return Figure(title, ratios(theirs, ours), at_least=at_least, detail=detail)


def main(jobs: int = 500, rounds: int = 3) -> None:
    with gateway() as base:
        ours = report("env")["HTCGRID_ARC"]
        with running_arex(base):
            pairs = [(seconds_with_clients(AREX), seconds_with_clients(ours)) for _ in range(rounds)]
            slow, quick = ([pair[side] for pair in pairs] for side in (0, 1))
            print(comparison("One job from arcsub to arcget, times quicker", slow, quick, 10), flush=True)
            theirs = seconds_for_many(AREX, jobs)
        print(comparison(f"{jobs} jobs, times sooner", [theirs], [seconds_for_many(ours, jobs)], 20))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
