"""Expiry, and the commands of docs/operating/backup.md."""

import re

import pytest

from harness import GATED, ROOT, is_alive, needs_all, remove_tree, until
from site_mode import Site

BACK_UP_HOME, RESTORE_HOME, BACK_UP_SITE, RESTORE_SITE = re.findall(
    r"```sh\n(.*?)```", (ROOT / "docs/operating/backup.md").read_text(), re.DOTALL
)
[SECRETS] = re.findall(r'^ *secrets = "(.*)"$', (ROOT / "docs/operating/site-mode.md").read_text(), re.M)


def follow(user, commands, **variables):
    user.call("bash", "-euo", "pipefail", "-c", commands, env=variables)


def test_a_job_expires_with_its_parts_files_and_long_output_but_not_its_usage(make_grid):
    grid = make_grid(settings='keep_jobs = "1s"\ncaptured_output = "1K"').up(2)
    grid.write({"in": "x", "x.dag": "JOB a {\nexecutable = /bin/true\nqueue 2\n}\n"})
    held = grid.submit("--hold", "--", "true")
    for arguments in (["dag", "x.dag"], ["run", "--key", "k", "--input", "in", "--", "seq", 10_000]):
        grid.cli(*arguments)
    until(lambda: grid.sql("select string_agg(id::text, ',') from job") == str(held))
    until(lambda: not list(grid.home.glob("files/*/*")))
    assert grid.sql("select (select count(*) from file), (select count(*) from attempt)") == "0|0"
    assert "expired" in grid.refusal("status", held + 1)
    assert grid.json("usage")["usage"][0]["tasks"] >= 3
    assert grid.submit("--key", "k", "--hold", "true") > held


def test_jobs_can_be_kept_for_ever_and_a_wrong_time_is_named(make_grid):
    make_grid(settings='keep_jobs = "Forever"').up(0)
    assert '"forever"' in make_grid(settings='keep_jobs = "always"').refusal("up")


def test_a_home_that_was_backed_up_while_it_ran_is_restored_whole(make_grid):
    grid = make_grid(settings='captured_output = "1K"').up(1)
    grid.write({"in": "travels\n" * 10_000})
    printed = grid.text("run", "seq", 10_000)
    running = grid.submit("--", *GATED)
    waiting = grid.submit("--input", "in", "--key", "k", "--", "cat", "in")
    grid.await_running(running)
    task = grid.gated_pid()
    follow(grid, BACK_UP_HOME)
    forgotten = grid.submit("--hold", "true")
    grid.cli("down")
    remove_tree(grid.home)
    assert not is_alive(task)

    follow(grid, RESTORE_HOME)
    grid.open_gate()
    grid.cli("wait", running, waiting)
    assert (grid.text("cat", 1), grid.text("cat", waiting)) == (printed, "travels\n" * 10_000)
    assert grid.reasons(running) == [["launcher_lost", None]]
    assert grid.submit("--input", "in", "--key", "k", "--", "cat", "in") == waiting
    assert grid.submit("--hold", "true") > 1_000_000
    assert "there is no" in grid.refusal("status", forgotten)


@pytest.mark.parametrize("transfer", [["mv"], ["cp", "-a"]], ids=["moved", "copied"])
def test_long_output_goes_with_its_home_to_another_path(make_grid, transfer):
    old, new = make_grid(settings='captured_output = "1K"').up(1), make_grid()
    printed = old.text("run", "--array", "10000-10001", "seq", "{}")
    old.cli("down")
    remove_tree(new.home)
    old.call(*transfer, old.home, new.home)
    new.cli("up")
    assert new.text("cat", 1) == printed
    new.cli("purge", 1)
    assert not list(new.home.glob("files/output/*/*"))
    assert len(list(old.home.glob("files/output/*/*"))) == (0 if transfer == ["mv"] else 2)


@needs_all
def test_a_site_is_restored_into_a_new_cluster_and_its_unfinished_tasks_run_again(machine):
    # Only the machine sees this. The server's package makes the directory in the same way.
    machine.run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/var/lib")
    machine.run("install", "-d", "-o", "htcgrid", "-g", "htcgrid", "-m", 700, "/var/lib/htcgrid")
    site = Site(machine, f'secrets = "{SECRETS}"\noffline_limit = "6s"')
    try:
        ann, service = site.ann, site.service
        roles = [site.role("gateway"), site.role("dispatcher")]
        # The new cluster's transactions will have lower numbers.
        service.sql("do 'begin for i in 1..5000 loop perform pg_current_xact_id(); commit; end loop; end'")
        ann.cli("ticket", "ticket")
        ann.launcher("ticket", "--slots", 1)
        ann.await_launchers(1)
        ann.cli("run", "echo", "before")
        job = ann.submit("--", *GATED)
        ann.await_running(job)
        place = {"database": service.database()}
        follow(service, BACK_UP_SITE, **place)
        for role in roles:
            role.kill()
        site.postgres("stop")
        service.call("rm", "-r", "data", SECRETS)

        site.make_database()
        follow(service, RESTORE_SITE, **place)
        site.role("gateway"), site.role("dispatcher")
        ann.open_gate()
        ann.cli("wait", job)
        assert (ann.text("cat", 1), ann.reasons(job)) == ("before\n", [["launcher_lost", None]])
        assert ann.text("run", "echo", "after") == "after\n"
        assert service.sql("select count(*) from event where transaction_id > pg_current_xact_id()") == "0"
    finally:
        site.close()
