"""Takes a picture of each view of the status page, with a workload on a real Slurm. It needs root.

Usage: /usr/bin/python3 tests/screenshots.py DIRECTORY
The manual's docs/guide/page.png is overview-desktop-light.png.
"""

import sys
import tempfile
import time
from pathlib import Path

from browser import Browser, tunnel
from harness import ROOT, Grid, remove_tree, until
from schedulers import Machine

SIZES = {"desktop": (1280, 800, 1), "phone": (390, 844, 2)}
DOCK = """#!/bin/sh
sleep $(($1 % 7 + $1 % 5 + 2)).$(($1 % 10))
[ $(($1 % 97)) != 0 ] || { echo "ligand $1: no such atom type: Xx" >&2; exit 2; }
[ $(($1 % 131)) != 0 ] || { echo "Error: cannot open ligands/$1.pdbqt" >&2; exit 2; }
[ $(($1 % 251)) != 0 ] || kill -SEGV $$
echo "ligand $1: best affinity -$(($1 % 9)).$(($1 % 7)) kcal/mol"
"""
STEPS = """{"name": "download", "shell": "seq 1000 > raw.txt"}
{"name": "fit", "shell": "sleep 600", "after": ["download"], "resources": {"cpus": 4}}
{"name": "check", "shell": "wc -l raw.txt", "after": ["download"]}
{"name": "report", "shell": "echo done", "after": ["fit", "check"]}
"""
VIEWS = {
    **{"overview": "#/", "job": "#/jobs/3", "task": "#/jobs/3.97", "workflow": "#/jobs/2"},
    **{"output": "#/jobs/3/output", "results": "#/jobs/1/results", "farm": "#/jobs/8"},
    **{"partitions": "#/partitions", "submit": "#/submit", "editor": "#/compose?from=7", "admin": "#/admin"},
}


def start_work(grid):
    grid.write({"dock": DOCK, "steps.jsonl": STEPS, "reads.txt": "ACGT\n" * 100_000})
    grid.call(sys.executable, ROOT / "examples/daymet/make_workflow.py", ".", "--tiles", 12)
    (grid.work / "tiles/5/lapse_tmin.txt").mkdir()
    headers = "\n".join(map(str, sorted(Path("/usr/include").glob("*/*.h")))).encode()
    grid.cli("run", "--name", "checksums", "--each-line", "-", "--", "sha256sum", "{}", input=headers)
    grid.cli("dag", "daymet.dag", "--wait", status=1)
    grid.submit("--name", "docking", "--array", "1-2400", "--", "./dock", "{}")
    until(lambda: grid.counts(3).get("done", 0) > 450)
    grid.submit("--name", "bootstrap", "--array", "1-1500", "--", "sleep", "0.8")
    grid.submit("--name", "rank hits", "--after", 3, "--", "true")
    grid.submit("--name", "full library", "--hold", "--array", "1-1000000", "--", "./dock", "{}")
    grid.submit("--name", "analysis", "--tasks", "steps.jsonl")
    grid.start("htcgrid", "farm", "-i", "reads.txt", "-o", "hits.txt", "--shell", "sleep 2; wc -l")
    until(lambda: grid.counts(4).get("done", 0) > 500)


def take_pictures(browser, directory):
    for view, place in VIEWS.items():
        browser.go(place)
        for size, (width, height, scale) in SIZES.items():
            for scheme in ("light", "dark"):
                browser.prefer(scheme)
                browser.resize(width, height, scale)
                time.sleep(1)  # For the charts to be drawn again.
                browser.resize(width, browser.run("return document.documentElement.scrollHeight"), scale)
                browser.driver.save_screenshot(directory / f"{view}-{size}-{scheme}.png")


def main(directory):
    directory.mkdir(parents=True, exist_ok=True)
    base = Path(tempfile.mkdtemp(prefix="htcgrid-test-"))
    base.chmod(0o755)
    machine = Machine(base / "machine").start_slurm(nodes=6, cpus=16)
    grid, outside, browser = Grid(base / "grid"), Grid(base / "outside"), Browser()
    try:
        grid.prefix = machine.enter
        grid.env.update(machine.variables())
        grid.up(0)
        grid.cli("site", "add", "cluster", "--scheduler", "slurm", "--nodes", 2, "--fill", "0s")
        start_work(grid)
        link = grid.json("web")
        browser.open(link["url"].replace(f":{link['port']}", f":{tunnel(outside, machine, link['port'])}"))
        browser.sees("docking")
        take_pictures(browser, directory)
    finally:
        for close in (browser.driver.quit, outside.close, grid.close, machine.close):
            close()
        remove_tree(base)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
