"""The choice among sites, and their catalogues. The schedulers are stand-ins."""

import json
import platform
import re

import pytest

from harness import GATED, until
from schedulers import StandIn


@pytest.fixture
def grid(make_grid):
    return make_grid().up(0)


@pytest.fixture
def sites(grid):
    return [StandIn(grid, name=name).add("--idle", "0s") for name in "ab"]


def site_of(grid, *options):
    return grid.text("run", *options, "--", "printenv", "HTCGRID_SITE").strip()


def test_work_goes_where_waits_and_run_times_have_been_shortest_and_why_shows_them(grid, sites):
    assert [site_of(grid, "--site", name) for name in "ab"] == ["a", "b"]
    until(lambda: grid.sql("select string_agg(site, '' order by site) from run_time_estimate") == "ab")
    until(lambda: not grid.json("partitions")["partitions"])
    grid.sql("update partition set submitted_at = started_at - interval '1 hour' where site = 'a'")
    assert site_of(grid) == "b"
    until(lambda: not grid.json("partitions")["partitions"])
    grid.sql("update run_time_estimate set mean_us = 7200000000 where site = 'b'")
    sites[0].set(capacity=0)
    job = grid.submit("--", "printenv")
    until(sites[0].live)
    assert re.search(
        r"Predicted: at site 'a', 5\dm in the queue and .*; at site 'b', .* and 2h to run\.",
        grid.text("why", job),
    )
    assert not sites[1].live()

    # The longer it has waited, the longer is likely to remain.
    grid.sql("update partition set created_at = now() - interval '3 hours' where ended_at is null")
    grid.cli("wait", job)
    assert grid.tasks(job)[0]["history"][0]["site"] == "b"
    until(lambda: not sites[0].live())
    assert "there is no site 'c'" in grid.refusal("submit", "--site", "a,c", "--", "true")


def test_wait_until_running_returns_with_the_first_to_start(grid, sites):
    sites[0].set(capacity=0)
    stuck, started = (grid.submit("--site", name, "--", *GATED) for name in "ab")
    assert grid.text("wait", "--any", "--until", "running", stuck, started) == f"{started}\n"
    grid.refusal("wait", "--until", "running", "--timeout", "100ms", stuck, started, status=3)
    grid.cli("cancel", stuck)
    assert "cancelled" in grid.refusal("wait", "--until", "running", stuck, started, status=1)


def test_a_copy_of_a_job_keeps_its_architectures_sites_and_refuses_a_catalogues_program(grid, sites):
    sites[1].add("--idle", "0s", "--architecture", "riscv64", "--program", "tool@3=/bin/true")
    job = grid.submit("--hold", "--arch", "riscv64", "--", "/bin/true")
    assert grid.api("GET", f"/v1/jobs/{job}/description")[1]["tasks"][0]["site"] == "b"
    job = grid.submit("--hold", "--program", "tool")
    status, reply = grid.api("GET", f"/v1/jobs/{job}/description")
    assert status == 400 and "its program is from the sites' catalogues" in str(reply)


def test_a_job_may_name_a_program_and_its_needs_and_discover_says_who_has_them(grid, sites):
    grid.write({f"tool-{name}": f'#!/bin/sh\necho {name} "$MODULE" "$@"' for name in ("old", "new", "arm")})
    sites[1].add("--idle", "0s", "--architecture", "riscv64", "--program", f"tool@3={grid.work}/tool-arm")
    grid.cli("site", "program", "a", f"tool@2.9={grid.work}/tool-old")
    grid.cli("site", "program", "a", "tool@2.10 = ~/nonesuch")
    grid.cli("site", "program", "a", f"tool@2.10={grid.work}/tool-new; export MODULE='{{}};'")
    sites[0].add("--idle", "0s")
    here = ["--arch", platform.machine()]
    assert grid.text("run", "--program", "tool", *here, "--array", "7", "--", "{}") == "new {}; 7\n"
    assert grid.text("run", "--program", "Tool@2.9") == "old \n"
    assert grid.text("run", "--program", "tool@2.11+", "--", "a b") == "arm  a b\n"
    assert grid.text("run", "--site", "a", "--login", "--program", "tool", "--", "x") == "new {}; x\n"

    def reasons(*options, status=0):
        return {
            one["site"]["name"]: one["why_not"]
            for one in grid.json("discover", *options, status=status)["sites"]
        }

    assert reasons("--program", "tool@3") == {
        "a": "site 'a' has no program 'tool@3', only tool@2.9, tool@2.10",
        "b": None,
    }
    assert "has 'riscv64' processors" in reasons(*here)["b"]
    assert reasons("--cpus", 5, status=1)["a"] == "it needs 5 cores, and a node of site 'a' has 4"
    assert re.search(r"\na +yes .* 4 cores, 7.8G +6 .* it has tool@2.10, tool@2.9\n", grid.text("discover"))
    grid.cli("site", "program", "b", "tool", "--remove")
    assert "site 'b' has no program 'tool@3'" in grid.refusal("submit", "--program", "tool@3")
    assert "needs a path" in grid.refusal("site", "program", "a", "tool")
    assert "takes no --cpus" in grid.refusal("run", "--site", "a", "--login", "--cpus", 2, "--", "true")


def test_a_site_that_an_earlier_release_has_stored_is_still_checked(grid):
    StandIn(grid).add()
    settings = json.loads(grid.sql("select definition from site where name = 'batch'"))
    earlier = json.dumps(dict(list(settings.items())[: list(settings).index("ssh")]))
    grid.sql(f"update site set definition = $${earlier}$$, is_checked = false where name = 'batch'")
    until(lambda: grid.sql("select is_checked from site where name = 'batch'") == "t")


def test_a_job_that_travels_has_its_streams_its_status_and_its_retries(make_grid):
    grid = make_grid().up(1)
    StandIn(grid).add()
    script = '#!/bin/sh\ntr a-z A-Z; echo "$1" >&2; mkdir made; ls -d "$PWD" > made/where; exit "$1"'
    description = """executable = job.sh
        arguments = $(Process)
        input = in.txt
        output = out.$(Process)
        error = err.$(Process)
        transfer_output_files = made/where
        transfer_output_remaps = "where = where.$(Process)"
        htcgrid_site = batch
        queue 2"""
    grid.write({"job.sh": script, "job.sub": description, "in.txt": "quiet\n"})
    job = grid.submit("--file", "job.sub")
    grid.cli("wait", job, status=1)
    assert [(task["state"], task["exit_code"]) for task in grid.tasks(job)] == [("done", 0), ("failed", 1)]
    assert [grid.read(name) for name in ("out.0", "err.0", "out.1", "err.1")] == [
        "QUIET\n",
        "0\n",
        "QUIET\n",
        "1\n",
    ]
    assert "/task-" in grid.read("where.0") and not list(grid.work.glob("_condor*"))
    grid.write({"job.sh": script.replace('exit "$1"', "")})
    grid.cli("retry", job)
    grid.cli("wait", job)
    grid.write({"job.sub": description.replace("= batch", "= nowhere")})
    assert "there is no site 'nowhere'" in grid.refusal("run", "--file", "job.sub", status=1)
