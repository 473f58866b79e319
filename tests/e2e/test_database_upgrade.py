"""A home moves from Debian's PostgreSQL 15 to conda-forge's 18."""

import contextlib
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from harness import POSTGRES, needs_all, until

OLD, WITHOUT_LZ4, NEW = (Path(f"/var/cache/htcgrid-postgresql-{major}/bin") for major in (14, 16, 18))
pytestmark = [
    needs_all,
    pytest.mark.skipif(not NEW.exists(), reason="PostgreSQL 18 comes through micromamba"),
]
WITHOUT_DEBIANS = [
    "unshare",
    "--mount",
    "sh",
    "-ec",
    'mount -t tmpfs tmpfs /usr/lib/postgresql; exec "$@"',
    "sh",
]


def major_of(grid):
    return int((grid.home / "database/cluster/data/PG_VERSION").read_text())


def contents(grid):
    return [grid.json("status", 1, "--tasks"), grid.text("cat", 1), grid.text("cat", 2), grid.counts(3)]


@pytest.fixture
def grid(make_grid):
    """It has jobs that are done, long output in the file store, and a job that is yet to run."""
    grid = make_grid().up(2)
    grid.cli("run", "--array", "1-200", "--env", "WORD=kept", "--", "sh", "-c", "echo $WORD {}")
    grid.cli("run", "--", "seq", 300_000)
    grid.submit("--hold", "--env", "WORD=sealed", "--", "printenv", "WORD")
    grid.cli("ticket", "t")  # With any other site than this machine, a restored database makes jobs wait.
    grid.before = contents(grid)
    assert major_of(grid) == int(POSTGRES.parent.name) < 18
    grid.env["PATH"] += f":{NEW}"
    return grid


def check_opens_whole_on_18(grid):
    grid.cli("down")
    grid.prefix = WITHOUT_DEBIANS
    grid.cli("up")
    assert major_of(grid) == 18 and contents(grid) == grid.before
    grid.cli("release", 3)
    grid.cli("wait", 3)
    assert grid.text("cat", 3) == "sealed\n" and grid.submit("--", "true") == 4


def test_one_command_moves_a_home_and_keeps_the_old_data(grid):
    assert "run 'htcgrid down' first" in grid.refusal("up", "--upgrade-database")
    grid.cli("down")
    told = grid.call(*WITHOUT_DEBIANS, "htcgrid", "up", status=3).stderr.decode()
    assert "written by PostgreSQL 15" in told and "This machine has version 18" in told

    assert b"moved from PostgreSQL 15 to 18" in grid.cli("up", "--upgrade-database").stderr
    assert (grid.home / "database/postgresql-15/data/PG_VERSION").read_text() == "15\n"
    check_opens_whole_on_18(grid)
    grid.cli("down")
    assert b"nothing to upgrade to" in grid.cli("up", "--upgrade-database").stderr


def test_a_move_that_is_killed_at_any_step_loses_nothing(grid):
    for step in ("initdb", "pg_dump", "pg_restore"):
        grid.cli("down")
        upgrade = psutil.Process(
            grid.start("htcgridd", "up", "--upgrade-database", stderr=subprocess.DEVNULL).pid
        )
        while not is_at(upgrade, step):
            assert upgrade.status() != psutil.STATUS_ZOMBIE
        upgrade.send_signal(signal.SIGKILL)
        until(lambda: upgrade.status() == psutil.STATUS_ZOMBIE)
        grid.cli("up")
        assert major_of(grid) == 15 and contents(grid) == grid.before
        assert {path.name for path in (grid.home / "database").iterdir()} <= {"cluster", "reserve"}

    grid.cli("down")
    grid.cli("up", "--upgrade-database")
    grid.cli("down")
    # This is how a crash between the last two renames leaves it.
    (grid.home / "database/cluster").rename(grid.home / "database/next-cluster")
    check_opens_whole_on_18(grid)


def is_at(upgrade, program):
    with contextlib.suppress(psutil.Error):
        return any(child.name() == program for child in upgrade.children(recursive=True))


def test_a_copy_that_differs_is_not_used(grid):
    grid.cli("down")
    damaging = (
        f'#!/bin/sh\n{NEW}/pg_restore "$@" && exec {NEW}/psql -d "$3" -c "update job set priority = 1"\n'
    )
    grid.write({"bin/pg_restore": damaging})
    for program in ("postgres", "initdb", "psql", "pg_dump"):
        (grid.work / "bin" / program).symlink_to(NEW / program)
    path = {"PATH": f"{grid.work}/bin:{grid.env['PATH']}"}
    told = grid.refusal("up", "--upgrade-database", env=path, status=3)
    assert "the copy of 'job' differs from the original; the home is unchanged" in told
    grid.cli("up")
    assert major_of(grid) == 15 and contents(grid) == grid.before


def test_a_version_that_is_too_old_is_named_as_such(make_grid):
    grid = make_grid()
    grid.env["PATH"] += f":{OLD}"
    told = grid.call(*WITHOUT_DEBIANS, "htcgrid", "run", "true", status=3).stderr.decode()
    assert f"PostgreSQL 14 in '{OLD}' is too old: install version 15 or later" in told


def test_a_build_that_lacks_lz4_is_passed_over(make_grid):
    grid = make_grid()
    grid.env["PATH"] += f":{WITHOUT_LZ4}:{NEW}"
    grid.prefix = WITHOUT_DEBIANS
    assert grid.text("run", "echo", "well") == "well\n" and major_of(grid) == 18
