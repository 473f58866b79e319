"""Measures the loading of large DAGs, and a farm's memory."""

import filecmp
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from commands import PROGRAM, peak_megabytes, peak_of, pid_of, timed
from homes import database_megabytes, fresh_home


def write_dag(nodes: int, steps_back: list[int]) -> None:
    Path("true.sub").write_text(f"executable = {PROGRAM}\narguments = $(word)\nqueue\n")
    lines = [f'JOB n{node} true.sub\nVARS n{node} word="{node}"\n' for node in range(nodes)]
    lines += [f"PARENT n{node - back} CHILD n{node}\n" for back in steps_back for node in range(back, nodes)]
    Path("x.dag").write_text("".join(lines))


def measure_loading() -> None:
    print("\nLoading a DAG with two parents for each node, until it is committed; medians of 3")
    for nodes in (12_500, 25_000, 50_000, 100_000):
        write_dag(nodes, [100, 101])
        seconds = statistics.median(timed("htcgrid", "dag", "x.dag", "--hold") for _ in range(3))
        print(f"{nodes:>7,} nodes in {seconds:.2f} s: {seconds / nodes * 1e6:.0f} microseconds each")


def write_proteins(gigabytes: float) -> None:
    rng = random.Random(1)
    letters = bytes(b"ACDEFGHIKLMNPQRSTVWY"[byte % 20] for byte in range(256))
    with open("in.faa", "wb") as file:
        while file.tell() < gigabytes * 1e9:
            file.write(b">p%d\n%s\n" % (file.tell(), rng.randbytes(rng.randint(100, 700)).translate(letters)))


def measure_farm(gigabytes: float = 2) -> None:
    write_proteins(gigabytes)
    began = time.monotonic()
    farm = subprocess.Popen(["htcgrid", "farm", "-i", "in.faa", "-o", "out.faa", "--", "cat"])
    sizes = []
    while not (ended := os.wait4(farm.pid, os.WNOHANG))[0]:
        sizes.append(database_megabytes())
        time.sleep(1)
    seconds = time.monotonic() - began
    if ended[1] != 0 or not filecmp.cmp("in.faa", "out.faa", shallow=False):
        raise SystemExit("the farm's output is not its input")
    launcher = pid_of("launcher")
    shepherds = Path(f"/proc/{launcher}/task/{launcher}/children").read_text().split()
    print(f"\nFarming cat over {gigabytes} GB of FASTA, 32 records a shard, in {seconds:.0f} s. Peak memory:")
    print(
        f"farm {ended[2].ru_maxrss * 1024 / 1e6:.0f} MB, server {peak_megabytes('server'):.0f} MB, ", end=""
    )
    print(
        f"launcher {peak_of(launcher):.0f} MB, shepherd {max(peak_of(int(pid)) for pid in shepherds):.0f} MB"
    )
    peaks = [max(size for n, size in enumerate(sizes) if 4 * n // len(sizes) == i) for i in range(4)]
    print("The database's size in each quarter of the run, in MB:", *(f"{peak:.0f}" for peak in peaks))


if __name__ == "__main__":
    measures: dict[str, Callable[[], None]] = {"loading": measure_loading, "farm": measure_farm}
    for name in sys.argv[1:] or measures:
        with fresh_home():
            measures[name]()
