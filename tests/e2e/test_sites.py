"""Adding, testing and removing sites, and their use. PBS and Cobalt are stand-ins, from their references."""

import csv
import getpass

import pytest

from harness import GATED, until
from schedulers import StandIn


@pytest.fixture
def grid(make_grid):
    return make_grid().up(0)


@pytest.mark.parametrize("kind", ["openpbs", "torque", "cobalt", "cobalt-bgl"])
def test_a_stand_in_is_asked_followed_and_cleared(grid, kind):
    is_blue_gene = kind == "cobalt-bgl"
    scheduler = StandIn(grid, kind, capacity=0)
    size = ["--arg=-K", "--arg=htc"] if is_blue_gene else ["--cores", 3]
    scheduler.add("--nodes", 2, "--queue", "q", "--idle", "1s", "--setup", f"touch {grid.work}/set-up", *size)
    scheduler.set(fault="limit")
    slots = 4 if is_blue_gene else 6
    job = grid.submit("--array", f"1-{slots}", "--project", "p", "--", *GATED)
    words = {"openpbs": "Maximum number", "torque": "Maximum number", "cobalt": "The limit of 20"}
    until(lambda: words.get(kind, "Filter") in grid.text("why", job))
    scheduler.set(fault="")
    reason = "Not Running: a" if kind in ("openpbs", "torque") else "is queued as batch job 1"
    until(lambda: reason in grid.text("why", job))
    scheduler.set(capacity=5)
    grid.await_running(job, slots)
    grid.open_gate()
    grid.cli("wait", job)
    until(lambda: not grid.json("partitions")["partitions"])
    [batch_job] = scheduler.jobs()
    assert (batch_job["nodes"], batch_job["seconds"], batch_job["state"]) == (2, 3600, "CANCELLED")
    assert {"q", "p"} < set(batch_job["arguments"]) and (grid.work / "set-up").exists()

    assert (
        grid.text("run", "--mode", "co", "--", "sh", "-c", "echo $HTCGRID_CPUS")
        == f"{1 if is_blue_gene else 3}\n"
    )
    if is_blue_gene:
        assert [(job["copies"], "co" in job["arguments"]) for job in scheduler.jobs()] == [
            (4, False),
            (2, True),
        ]
        assert "more than one node" in grid.refusal("submit", "--nodes", 2, "--", "true")
    else:
        hosts = grid.text("run", "--nodes", 3, "--", "sh", "-c", "cat $PBS_NODEFILE $COBALT_NODEFILE")
        assert hosts.split() == ["node0", "node1", "node2"]
    assert "works" in grid.text("site", "test", "batch")


def test_site_test_says_how_far_it_got(grid):
    scheduler = StandIn(grid).add("--nodes", 4)
    report = grid.json("site", "test", "batch")
    assert report["works"] and report["partition"]["joined"] == 2
    assert not scheduler.live() and grid.json("list")["jobs"] == []

    for options, words in {
        ("--setup", "echo no such module >&2; false; :"): "no such module | htcgrid: the site's setup ended",
        (
            "--patience",
            "2s",
            "--setup",
            "sed -i '/^disp/s/:[0-9]*/:1/' ticket",
        ): "cannot reach the dispatcher",
        ("--starter", "/no/such/starter"): "/no/such/starter: not found",
        ("--directory", "/proc/none"): "its files could not be written",
    }.items():
        scheduler.add(*options)
        assert words in grid.text("site", "test", "batch", status=1)
    scheduler.add().set(fault="limit")
    assert "QOSMaxSubmitJobPerUserLimit" in grid.text("site", "test", "batch", status=1)
    scheduler.set(fault="", capacity=0)
    assert "says: Priority" in grid.text("site", "test", "batch", "--timeout", "3s", status=3)
    until(lambda: not scheduler.live())
    assert "no batch site 'local'" in grid.refusal("site", "test", "local")


def test_a_wrong_site_is_refused_and_changes_nothing(grid):
    scheduler = StandIn(grid)
    assert "the queues are: long, short" in grid.refusal(*scheduler.adding("--queue", "lng"))
    assert [site["name"] for site in grid.json("site", "list")["sites"]] == ["local"]
    before = grid.json(*scheduler.adding("--queue", "long"))
    assert (before["node"]["cores"], before["time_limit"], before["max_nodes"]) == (4, 3600, 4)
    for options, words in {
        ("--time", "2h"): "the queue's limit is 30m",
        ("--nodes", "7"): "gives at most 6",
        ("--cores", "5"): "largest node has 4",
        ("--memory", "1T"): "largest node has 7.8G",
        ("--nodes", "0"): "--nodes: nodes must be a number from 1",
        ("--time", "30"): "--time",
        ("--env", "A B=1"): "NAME=VALUE",
        ("--shared",): "site mode",
        ("--env", "PATH=/nowhere", "--address", "0.0.0.0"): "not an address that a node",
    }.items():
        assert words in grid.refusal(*scheduler.adding(*options))
    until(lambda: grid.json("site", "list")["sites"][0] == before)
    for words, remedy in {
        "x --scheduler lsf": "slurm, gridengine, openpbs, torque, cobalt, cobalt-bgl",
        "x": "scheduler is needed",
        "x --scheduler torque": "cores is needed",
        "x --scheduler cobalt-bgl --address 127.0.0.1": "--env PATH=",
        "local --scheduler slurm": "reserved",
        "a/b --scheduler slurm": "letters, digits",
    }.items():
        assert remedy in grid.refusal("site", "add", *words.split())
    assert "no batch site 'x'" in grid.refusal("site", "remove", "x")


def test_the_size_of_a_node_is_learnt_where_the_scheduler_will_not_tell(grid):
    scheduler = StandIn(grid)
    scheduler.set(fault="secretive")
    scheduler.add()
    grid.cli("run", "--", "true")
    node = until(
        lambda: (site := grid.json("site", "list")["sites"][0])["node"]["cores"] == 4 and site["node"]
    )
    assert node["memory"] > 0
    grid.cli("run", "--cpus", 4, "--", "true")


def test_what_is_known_of_a_queue_outlives_a_bad_moment_of_its_scheduler(grid):
    scheduler = StandIn(grid).add()
    before = grid.json("site", "list")
    grid.cli("down")
    scheduler.set(fault="secretive")
    grid.cli("run", "--", "true")
    after = [{**site, "predicted_wait": None} for site in grid.json("site", "list")["sites"]]
    assert after == before["sites"]


def test_any_command_of_a_setup_that_fails_keeps_the_program_from_running(grid):
    """What fails within a function or a sourced file is their own affair, as it is with `module`."""
    StandIn(grid).add()
    grid.write({"profile": 'false\nmodule() { false; [ "$2" = good ] && export LOADED=$2; }\n'})
    start = f"show=/usr/bin/printenv; . {grid.work}/profile; [ -e /nonesuch ] && exit; false || true; "
    grid.cli("site", "program", "batch", start + "module load good")
    assert grid.text("run", "--program", "show", "--", "LOADED") == "good\n"
    for rest in ("module load bad; module load good", "module load good; module load bad && true"):
        grid.cli("site", "program", "batch", start + rest)
        failed = grid.cli("run", "--program", "show", "--", "LOADED", status=126)
        assert failed.stdout == b"" and b"the set-up ended with status 1" in failed.stderr


def test_programs_that_the_setup_provides_are_found_before_the_submitters(grid):
    (grid.work / "module").mkdir()
    for name in ("only-in-a-module", "uname"):
        (grid.work / "module" / name).symlink_to("/usr/bin/printenv")
    StandIn(grid).add("--setup", f"export PATH={grid.work}/module:$PATH")
    for options in ([], ["--nodes", 1]):
        for name in ("only-in-a-module", "uname"):
            assert (
                grid.text("run", *options, "--", name, "PATH") == f"{grid.work}/module:{grid.env['PATH']}\n"
            )
    assert grid.text("run", "--nodes", 1, "--cpus", 2, "--", "only-in-a-module", "OMP_NUM_THREADS") == "1\n"
    assert "no program" in grid.refusal("submit", "--site", "local", "--", "only-in-a-module")


def test_sites_may_come_from_the_settings_file(make_grid):
    grid = make_grid()
    scheduler = StandIn(grid)
    file = grid.home / "htcgrid.toml"
    good = (
        f'[site.Big]\r\nScheduler = "SLURM"\r\nmax-partitions = 2\r\nenv = ["{scheduler.path}", "A=1,2"]\r\n'
    )
    good += 'address = "127.0.0.1"\r\nsetup = """\r\nexport B=$A\r\n"""\r\n'
    for line, words in {
        'idle = "5"': "line 9: site.Big.idle",
        "node = 2": "line 9: site.Big.node: there is no such setting; the settings are address, arch",
        '[site.other]\nscheduler = "lsf"': "line 10: site.other.scheduler: 'lsf' is not one of: slurm",
        '[site.other]\nscheduler = "pbs"': "line 9: site.other: cores is needed",
    }.items():
        file.write_text(good + line, newline="")
        assert f"{file}, {words}" in grid.refusal("up")
    file.write_text("\ufeff" + good, newline="")
    assert grid.text("run", "--", "sh", "-c", "echo $B") == "1,2\n"
    assert "comes from the settings file" in grid.refusal("site", "remove", "Big")
    grid.cli("down")
    file.write_text("")
    grid.cli("run", "--", "true")
    assert len(scheduler.jobs()) == 1


def test_usage_outlives_purged_jobs_in_each_format(make_grid):
    grid = make_grid().up(2)
    for project, cpus in (("=a,b", 2), ("", 1)):
        grid.cli("run", f"--project={project}" if project else "--pin", "--cpus", cpus, "--", "sleep", "0.2")
    [attempt] = grid.tasks(1)[0]["history"]
    grid.cli("purge", 1, 2)
    plain, odd = grid.json("usage", "--since", "1h", "--site", "local")["usage"]
    assert (plain["project"], odd["user"], odd["tasks"], odd["idle_core_hours"]) == (
        "",
        getpass.getuser(),
        1,
        0,
    )
    assert odd["used_core_hours"] * 3600 == pytest.approx(
        2 * (attempt["ended"] - attempt["started"]), abs=0.002
    )
    rows = list(csv.DictReader(grid.text("usage", "--format", "csv").splitlines()))
    assert [list(row) for row in rows] == [list(odd)] * 2 and rows[1]["project"] == "'=a,b"
    assert "(all)" in grid.text("usage")
    assert "never been a site" in grid.refusal("usage", "--site", "nowhere")
