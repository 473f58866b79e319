"""Starting and stopping, for any user and in any home."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from harness import BIN, GATED, is_alive, remove_tree, until
from hosts import needs_root

USERS = [pytest.param("root", marks=needs_root), "ordinary"]
HOMES = {"plain": "home", "awkward": 'it\'s a, "home" \\ é', "long": "/".join(["very" * 20] * 3)}


def account_for(user):
    return "nobody" if user == "ordinary" and os.geteuid() == 0 else None


def every_process(grid):
    pids = [grid.supervisor()] + [process["pid"] for process in grid.json("info")["processes"]]
    return pids + [child.pid for pid in pids for child in psutil.Process(pid).children(recursive=True)]


@pytest.mark.parametrize("home", HOMES)
@pytest.mark.parametrize("user", USERS)
def test_it_works_for_root_and_others_in_any_home(make_grid, user, home):
    grid = make_grid(home_name=HOMES[home], user=account_for(user))
    uid = grid.call("id", "-u").stdout.decode()
    assert (uid == "0\n") == (user == "root")
    assert grid.text("run", "--", "id", "-u") == uid
    query = (
        'eval "$(htcgrid env)"; psql "$HTCGRID_DATABASE" -XAt -c "show fsync" -c "select count(*) from job"'
    )
    assert grid.call("sh", "-c", query).stdout == b"on\n1\n"
    pids = every_process(grid)
    grid.cli("down")
    until(lambda: not any(map(is_alive, pids)))
    grid.cli("up")
    assert grid.text("cat", 1) == uid


def test_two_homes_run_side_by_side(make_grid):
    grids = [make_grid().up(1), make_grid(user=account_for("ordinary")).up(1)]
    for grid in grids:
        assert grid.submit("--", *GATED) == 1
    pids = [grid.gated_pid() for grid in grids]
    grids[0].cli("down")
    assert [*map(is_alive, pids)] == [False, True]
    grids[1].open_gate()
    grids[1].cli("wait", 1)


@needs_root
def test_a_home_is_its_owners_alone(make_grid):
    ours, theirs = make_grid().up(1), make_grid(user="nobody").up(1)
    ours.home.chmod(0o755)
    assert "another user's home" in theirs.refusal("list", env={"HTCGRID_HOME": str(ours.home)})
    assert b"Permission denied" in theirs.call("psql", ours.database(), "-c", "", status=2).stderr
    # Root can reach any socket, but is told apart by the kernel's word.
    assert "serves only its owner" in ours.refusal("run", "true", env={"HTCGRID_HOME": str(theirs.home)})
    assert "another user" in ours.refusal("up", env={"HTCGRID_HOME": str(theirs.home)})


def test_down_interrupts_running_tasks_and_up_runs_them_again(make_grid):
    grid = make_grid(settings="max_losses = 0").up(3)
    job = grid.submit("--", *GATED)
    grid.gated_pid()
    for _ in range(2):
        grid.cli("down")
    grid.open_gate()
    grid.cli("up")
    grid.cli("wait", job)
    assert grid.reasons(job) == [["launcher_stopped", None]]
    assert grid.json("info")["slots"]["total"] == 3


def test_commands_that_race_to_start_a_home_share_one_gateway(make_grid):
    grid = make_grid()
    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(lambda _: grid.submit("--", "true"), range(6))) == [1, 2, 3, 4, 5, 6]
    grid.cli("up")
    before = grid.json("info")["processes"]
    grid.cli("up")
    assert grid.json("info")["processes"] == before and len(before) == 3


def test_deleting_a_home_ends_its_processes(grid):
    grid.submit("--", *GATED)
    grid.gated_pid()
    pids = every_process(grid)
    remove_tree(grid.home)
    until(lambda: not any(map(is_alive, pids)))


def test_a_newer_database_is_refused_and_left_alone(grid):
    grid.sql("insert into schema_version values (999)")
    grid.cli("down")
    message = grid.refusal("up")
    assert "schema version 999" in message and "upgrade htcgrid" in message
    grid.refusal("list", status=3)


def test_a_database_that_cannot_start_is_reported(grid):
    grid.cli("down")
    (grid.home / "database/cluster/data/postgresql.auto.conf").write_text("nonsense = 1\n")
    assert "nonsense" in grid.refusal("up", status=3)


def test_a_launcher_that_cannot_start_is_reported(make_grid):
    grid = make_grid()
    for program in ("htcgrid", "htcgridd"):
        shutil.copy(BIN / program, grid.base)
    broken = grid.base / "htcgrid-launcher"
    broken.write_text("#!/bin/sh\necho out of luck >&2\n")
    broken.chmod(0o755)
    grid.env["PATH"] = f"{grid.base}:/usr/bin:/bin"
    assert "out of luck" in grid.refusal("up", status=3)
    shutil.copy(BIN / "htcgrid-launcher", grid.base / "mended")
    (grid.base / "mended").replace(broken)
    assert grid.text("run", "echo", "fine") == "fine\n"


@pytest.mark.parametrize(
    "settings, cause",
    [
        ("\nlease = 30", "line 2: lease: '30' has no unit"),
        ('[local]\nmemroy = "1G"', "line 2: local.memroy: there is no such setting"),
        ("lease = 30s", "line 1"),
    ],
)
def test_a_wrong_setting_names_its_file_and_line(make_grid, settings, cause):
    assert "htcgrid.toml, " + cause in make_grid(settings=settings).refusal("up")


def test_settings_work_as_people_save_them(make_grid):
    grid = make_grid(settings='\ufeff\r\n[Local]\r\n\r\nMemory = "2g"').up(1)
    assert grid.json("info")["sites"][0]["node"]["memory"] == 2 << 30


def test_the_command_line_starts_without_libcurl(make_grid):
    assert b"libcurl" not in make_grid().call("ldd", BIN / "htcgrid").stdout
