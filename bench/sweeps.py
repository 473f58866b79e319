"""Python functions beside Parsl and Dask, and the submission of a large table."""

import os
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from commands import PROGRAM, output_of, peak_megabytes, report
from figures import Figure, ratios
from homes import fresh_home
from speed import peer_rate

PACKAGE = Path(__file__).resolve().parent.parent / "cli/python"
ROUNDS = 3
MAP = """
import sys, time, htcgrid
count = int(sys.argv[1])
began = time.monotonic()
with htcgrid.Executor() as executor:
    assert list(executor.map(lambda _: 0, ["/bin/true"] * count)) == [0] * count
print(count / (time.monotonic() - began))
"""


def calls(count: int = 10_000) -> Iterator[Figure]:
    """The peers' workers are warm before their clock starts, and the executor's are not."""
    if "PEERS" not in os.environ:
        print("calls: set PEERS as bench/peer_rates.py says", file=sys.stderr)
        return
    python = Path(os.environ["PEERS"])
    ours: list[float] = []
    theirs: dict[str, list[float]] = {"parsl": [], "dask": []}
    with fresh_home():
        for _ in range(ROUNDS):
            ours.append(float(output_of("env", f"PYTHONPATH={PACKAGE}", python, "-B", "-c", MAP, count)))
            if report("status", "last")["state"] != "done":
                raise SystemExit("the calls are not recorded as done")
            for peer, rates in theirs.items():
                rates.append(peer_rate(python, peer, count, 2, "calls"))
    fastest = [max(rates) for rates in zip(*theirs.values())]
    medians = {name: statistics.median(rates) for name, rates in {"htcgrid": ours, **theirs}.items()}
    detail = ", ".join(f"{name} {rate:,.0f}" for name, rate in medians.items()) + " a second"
    yield Figure("Executor.map over the faster peer", ratios(ours, fastest), at_least=2, detail=detail)


def accept_table(rows: int) -> tuple[float, float, float]:
    """Returns the seconds, and the peak memory of the client and of the server."""
    with fresh_home():
        with open("sheet.csv", "w") as sheet:
            sheet.write("sample,reads,dose\n")
            sheet.writelines(f"s{row:07},data/s{row:07}.fastq,{row % 100 / 10}\n" for row in range(rows))
        options = ("--hold", "--table=sheet.csv", "--stdout=out/{sample}", "--", PROGRAM, "{reads}", "{dose}")
        began = time.monotonic()
        output_of("/usr/bin/time", "--output=peak", "--format=%M", "htcgrid", "submit", *options)
        seconds = time.monotonic() - began
        if report("status", "last")["counts"]["held"] != rows:
            raise SystemExit("not every row has become a task")
        return seconds, int(Path("peak").read_text()) * 1024 / 1e6, peak_megabytes("server")


def table(rows: int = 1_000_000) -> Iterator[Figure]:
    rounds = [(accept_table(rows // 4), accept_table(rows)) for _ in range(ROUNDS)]
    growth = [whole[0] / (4 * quarter[0]) for quarter, whole in rounds]
    seconds, client, server = zip(*(whole for _, whole in rounds))
    detail = f"{statistics.median(seconds):.1f} s"
    yield Figure("A table's time for a row, over a quarter's", growth, at_most=1.25, detail=detail)
    yield Figure("Its client's memory, in MB", client, at_most=200)
    yield Figure("Its server's memory, in MB", server, at_most=200)
