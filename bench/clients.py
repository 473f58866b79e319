"""Measures Globus's clients against htcgrid and the stock gatekeeper, and DAGMan with a continent of tiles.

It is to run as root, on a network and with a host name of its own: those clients listen on every address.
"""

import contextlib
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from commands import PROGRAM, output_of, report, timed

ROOT = Path(__file__).resolve().parent.parent
RIGS = ROOT / "tests" / "rigs"


@contextlib.contextmanager
def gateway() -> Iterator[Path]:
    """Yields a directory that holds the certificates, as gsi/."""
    with tempfile.TemporaryDirectory() as name:
        base = Path(name)
        base.chmod(0o755)
        output_of(RIGS / "gsi-credentials", base / "gsi")
        os.environ.update(
            HTCGRID_HOME=f"{base}/home",
            X509_CERT_DIR=f"{base}/gsi/certificates",
            X509_USER_PROXY=f"{base}/gsi/root-proxy.pem",
            GLOBUS_HOSTNAME="localhost",
        )
        try:
            output_of("htcgrid", "up", "--slots", 2, "--grid-security", base / "gsi")
            yield base
        finally:
            output_of("htcgrid", "down")


def compare_gatekeepers(rounds: int = 11) -> None:
    with gateway() as base:
        contacts = [
            output_of(RIGS / "globus-gatekeeper", "start", base / "gsi", 2120),
            report("env")["HTCGRID_GRAM5"],
        ]
        try:
            pairs = [
                [timed("globus-job-run", contact, PROGRAM) for contact in contacts] for _ in range(rounds)
            ]
        finally:
            output_of(RIGS / "globus-gatekeeper", "stop", base / "gsi")
        if [job["state"] for job in report("list")["jobs"]] != ["done"] * rounds:
            raise SystemExit("not every job is recorded as done")
    stock, ours = (statistics.median(column) for column in zip(*pairs))
    ratios = [stock / ours for stock, ours in pairs]
    print(f"\nglobus-job-run {PROGRAM}; medians of {rounds} alternating rounds")
    print(
        f"the stock gatekeeper {stock:.2f} s, htcgrid {ours:.3f} s: "
        f"{statistics.median(ratios):.1f} times quicker ({min(ratios):.1f}, {max(ratios):.1f})"
    )


def prepare_pool(base: Path) -> None:
    """It runs as nobody, and has a token."""
    files = base / "pool-files"
    files.mkdir()
    shutil.copy(ROOT / "build/bin/htcgrid-gahp", files)
    (files / "token").write_text(output_of("htcgrid", "token", "create"))
    settings = {"url": report("env")["HTCGRID_HTTPS"], "token_file": "token", "journal": "journal"}
    (files / "gahp.toml").write_text(
        "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    )
    (files / "gahp").write_text(
        f"#!/bin/sh\nHTCGRID_GAHP_CONFIG={files}/gahp.toml exec {files}/htcgrid-gahp\n"
    )
    (files / "gahp").chmod(0o755)
    (files / "more.conf").write_text(f"HTCGRID_GAHP = {files}/gahp\n")
    output_of("chown", "-R", "nobody", files)
    os.environ.update(HTCONDOR_USER="nobody", HTCONDOR_CONF=f"{files}/more.conf")


def run_continent() -> None:
    with gateway() as base:
        flow, serial = base / "flow", base / "serial"
        for directory in (flow, serial):
            output_of(ROOT / "examples/daymet/make_workflow.py", directory)
        output_of("chown", "-R", "nobody", flow)
        alone = timed("env", "PATH=/usr/bin:/bin", "sh", serial / "serial.sh")
        prepare_pool(base)
        output_of(RIGS / "htcondor", "start", base / "pool")
        try:
            began = time.monotonic()
            script = "as_condor condor_submit_dag daymet.dag && as_condor condor_wait daymet.dag.dagman.log"
            output_of("bash", "-c", f". {base}/pool/env.sh && cd {flow} && {script}")
            seconds = time.monotonic() - began
        finally:
            output_of(RIGS / "htcondor", "stop", base / "pool")
        ours, theirs = (
            [path.read_text() for path in sorted(top.glob("tiles/*/summary.txt"))] for top in (flow, serial)
        )
        if ours != theirs:
            raise SystemExit("DAGMan's results are not those of the serial run")
        [usage] = report("usage")["usage"]
        partitions = len(report("partitions", "--all")["partitions"])
    print(f"\n{len(ours)} tiles through DAGMan and Condor-G over HTTPS, with results equal to a serial run's")
    print(
        f"{usage['tasks']:,} tasks on {partitions} partition in {seconds:.0f} s: {seconds / alone:.1f} times the serial run's {alone:.0f} s"
    )


if __name__ == "__main__":
    {"globus": compare_gatekeepers, "dagman": run_continent}[sys.argv[1]]()
