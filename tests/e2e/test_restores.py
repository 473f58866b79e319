"""A restored database gives out no job number again, and starts no second copy of a task."""

import re
import subprocess

import pytest

from harness import POSTGRES, needs_all, remove_tree, until
from schedulers import StandIn
from site_mode import Site

MILLION = 1_000_000
WAITS = (
    r"is ready, and waits for another \w+ because the database was restored: it may have been started "
    r"after the backup, and may run until then on a node that is out of contact\."
)


def back_up(grid):
    grid.cli("down")
    grid.call("cp", "-a", grid.home, "backup")


def restore(grid, in_place=False):
    grid.cli("down")
    if not in_place:
        remove_tree(grid.home)
    grid.call("cp", "-aT", "backup", grid.home)


def test_each_restore_of_a_home_skips_the_job_numbers_and_a_restart_does_not(make_grid):
    grid = make_grid().up(1)
    held = grid.submit("--hold", "--", "true")
    grid.sql("update job set submitted_at = now() - interval '1 day'")
    grid.sql("update installation set noted_at = 'epoch'")
    back_up(grid)
    restore(grid, in_place=True)
    first = grid.up(1).submit("--", "true")
    assert 0 < first - MILLION - 100 * 24 * 3600 < MILLION
    assert f"restored, copied or failed over, so job numbers go on from {first}\n" in grid.log()
    # This gateway has no other site, so nothing can be running elsewhere.
    grid.cli("release", held)
    grid.cli("wait", held)
    grid.cli("down")
    assert grid.up(1).submit("--", "true") == first + 1
    restore(grid)
    assert grid.up(1).submit("--", "true") > first + 1


def test_after_a_restore_old_jobs_wait_for_nodes_that_are_out_of_contact(make_grid):
    grid = make_grid().up(1)
    scheduler = StandIn(grid).add()
    grid.write({"job.toml": 'timeout = "1m"\n[component.a]\nprogram = "true"\nsite = "batch"\n'})
    old = [grid.submit("--hold", "--site", site, "--", "true") for site in ("local", "batch")]
    old.append(int(grid.text("couple", "--hold", "job.toml")))
    back_up(grid)
    restore(grid)
    grid.up(1).cli("release", *old)
    assert "earlier jobs start no task for 10m10" in grid.log()
    assert grid.text("run", "--site", "local", "--", "echo", "new") == "new\n"
    for job in old:
        assert re.fullmatch(f"Job {job} {WAITS}\n", grid.text("why", job))
    assert (scheduler.jobs(), grid.sql("select gathering_since from gang")) == ([], "")

    grid.sql("update installation set waits_until = now()")
    grid.cli("down")
    grid.up(1).cli("wait", *old)


@needs_all
@pytest.mark.parametrize("standby", ["synchronous", "asynchronous"])
def test_a_failover_is_noticed_by_roles_that_run_on(machine, standby):
    site = Site(machine)
    try:
        ann, service = site.ann, site.service
        service.call(POSTGRES / "pg_basebackup", "-d", service.database(), "-NRc", "fast", "-D", "copy")
        spare = ["-D", "copy", "-l", "copy.log", "-o", f"-k {service.work} -h '' -p 5433"]
        service.call(POSTGRES / "pg_ctl", "start", *spare, stdout=subprocess.DEVNULL, stderr=None)
        if standby == "synchronous":
            service.sql("alter system set synchronous_standby_names = '*'")
            service.sql("select pg_reload_conf()")
            until(lambda: service.sql("select sync_state from pg_stat_replication") == "sync")
        hosts = f"host={site.run},{service.work} port=5432,5433"
        site.settings.write_text(site.settings.read_text().replace(f"host={site.run}", hosts))
        site.role("gateway"), site.role("dispatcher")
        ann.cli("ticket", "ticket")
        ann.launcher("ticket", "--slots", 1)
        old = ann.submit("--hold", "--", "true")

        site.postgres("stop", "fast")
        service.call(POSTGRES / "pg_ctl", "promote", "-D", "copy")
        until(lambda: ann.cli("release", old, status=None).returncode == 0)
        new = ann.submit("--", "true")
        assert new > MILLION
        ann.cli("wait", new)
        if standby == "synchronous":
            ann.cli("wait", old)
        else:
            assert re.search(WAITS, ann.text("why", old))
    finally:
        service.call(POSTGRES / "pg_ctl", "stop", "-D", "copy", "-m", "immediate", status=None)
        service.call(POSTGRES / "pg_ctl", "stop", "-D", "data", "-m", "immediate", status=None)
        for user in site.users:
            user.close()
