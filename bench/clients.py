"""Measures Globus's clients against htcgrid and the stock gatekeeper, and DAGMan with a continent of tiles.

It must run as root, on a network and with a host name of its own: those clients listen on every address.
"""

import contextlib
import json
import os
import shutil
import statistics
import sys
import tempfile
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
    """Configures an HTCondor pool that runs as the user nobody, and reaches the gateway with a token."""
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


def make_continent(directory: Path) -> Path:
    output_of(ROOT / "examples/daymet/make_workflow.py", directory)
    return directory


def results_in(directory: Path) -> list[str]:
    return [path.read_text() for path in sorted(directory.glob("tiles/*/summary.txt"))]


def time_dagman(base: Path, flow: Path) -> float:
    output_of("chown", "-R", "nobody", flow)
    prepare_pool(base)
    output_of(RIGS / "htcondor", "start", base / "pool")
    try:
        script = "as_condor condor_submit_dag daymet.dag && as_condor condor_wait daymet.dag.dagman.log"
        return timed("bash", "-c", f". {base}/pool/env.sh && cd {flow} && {script}")
    finally:
        output_of(RIGS / "htcondor", "stop", base / "pool")


def time_native(flow: Path, transfers: str) -> float:
    submit_file = flow / "step.sub"
    submit_file.write_text(submit_file.read_text().replace("IF_NEEDED", transfers))
    return timed("htcgrid", "dag", flow / "daymet.dag", "--cwd", flow, "--wait")


def run_continent(rounds: int = 3) -> None:
    with gateway() as base:
        serial = make_continent(base / "serial")
        alone = timed("env", "PATH=/usr/bin:/bin", "sh", serial / "serial.sh")
        dagman = time_dagman(base, make_continent(base / "flow-dagman"))
        [usage] = report("usage")["usage"]
        partitions = len(report("partitions", "--all")["partitions"])
        native = {
            transfers: [
                time_native(make_continent(base / f"flow-{transfers}-{n}"), transfers) for n in range(rounds)
            ]
            for transfers in ("IF_NEEDED", "YES")
        }
        if any(results_in(flow) != results_in(serial) for flow in base.glob("flow-*")):
            raise SystemExit("not all results are those of the serial run")
        print(f"\n{len(results_in(serial))} tiles on two slots, each time with the results of a serial run")
    print(f"serial shell script: {alone:.1f} s")
    print(
        f"DAGMan and Condor-G over HTTPS: {dagman:.0f} s, for {usage['tasks']:,} tasks on"
        f" {partitions} partition"
    )
    for transfers, times in native.items():
        seconds = statistics.median(times)
        print(f"htcgrid dag, with should_transfer_files = {transfers}: {seconds:.1f} s, ", end="")
        print(f"{dagman / seconds:.1f} times quicker ({dagman / max(times):.1f}, {dagman / min(times):.1f})")


if __name__ == "__main__":
    {"globus": compare_gatekeepers, "dagman": run_continent}[sys.argv[1]]()
