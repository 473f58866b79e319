"""Drains, limits, the audit log and accounting, as far as one user can show them."""

import getpass
import hashlib
import json
import subprocess

import pytest

from harness import GATED, ROOT, is_alive, until
from schedulers import StandIn

ME = getpass.getuser()


def set_share(grid, *options):
    grid.cli("admin", "share", "set", "--user", ME, *options)


def own_share(grid):
    return next(share for share in grid.json("admin", "share", "list")["shares"] if share["name"] == ME)


def audit(grid, *options):
    return [json.loads(line) for line in grid.text("admin", "audit", "--json", *options).splitlines()]


def test_the_alert_rules_pass_their_tests():
    subprocess.run(
        ["promtool", "test", "rules", ROOT / "scripts/packaging/prometheus/alerts_test.yml"], check=True
    )


def test_a_drain_lets_tasks_finish_until_its_deadline_and_costs_no_retry(grid):
    job = grid.submit("--array", "1-3", "--", *GATED)
    pid = grid.gated_pid(2)
    grid.cli("admin", "drain", "--reason", "a new kernel")
    assert "the gateway is Draining (a new kernel)" in grid.text("why", job)
    assert "GlueCEStateStatus: Draining" in grid.text("info", "--format", "glue1")
    assert "ServingState: draining" in grid.text("info", "--format", "glue2")
    assert "<status>Draining" in grid.text("info", "--format", "mds")
    assert is_alive(pid)
    grid.cli("admin", "drain", "--by", "1s")
    until(lambda: grid.counts(job) == {"ready": 3})
    assert "was interrupted when its node was drained" in grid.text("status", f"{job}.1")
    grid.cli("admin", "close")
    assert "GlueCEStateStatus: Closed" in grid.text("info", "--format", "glue1")
    grid.open_gate()
    grid.cli("down")
    grid.cli("up")
    grid.await_launchers(1)
    assert grid.counts(job) == {"ready": 3}
    grid.cli("admin", "resume")
    grid.cli("wait", job)
    assert grid.reasons(job) == [["launcher_stopped", None]] * 2 + [[None]]
    assert "no administrator has drained" in grid.refusal("admin", "resume")
    assert "there is no site 'typo'" in grid.refusal("admin", "drain", "--site", "typo")


def test_a_drain_takes_back_the_tasks_that_a_node_has_prefetched(grid):
    job = grid.submit("--array", "1-1000000", "--", "true")
    host = until(lambda: grid.json("status", f"{job}.1")["tasks"][0]["history"])[0]["host"]
    grid.cli("admin", "drain", "--node", host)
    until(lambda: grid.json("admin", "status")["drains"][0]["tasks"] == 0)
    assert f"node '{host}' is Draining" in grid.text("why", job)
    assert grid.json("info")["slots"]["free"] == 0


def test_a_closed_gateway_still_serves_the_work_that_it_has_accepted(grid):
    grid.write({"x.dag": "JOB a x.sub\n", "x.sub": "executable = /bin/true\nqueue 2\n"})
    grid.cli("admin", "drain")
    workflow, open_job = int(grid.text("dag", "x.dag")), grid.submit("--open")
    keyed = grid.submit("--key", "k", "--", "true")
    grid.cli("admin", "resume")
    grid.cli("admin", "close", "--reason", "moving")
    assert "Closed to new jobs (moving)" in grid.refusal("run", "--", "true")
    assert grid.submit("--key", "k", "--", "true") == keyed
    grid.cli("submit", "--into", open_job, "--", "true")
    grid.cli("close", open_job)
    grid.cli("wait", workflow, open_job)


def test_an_administrators_release_leaves_held_what_the_owner_had_held(make_grid):
    grid = make_grid().up(0)
    partly, wholly = grid.submit("--array", "1-9", "--", "true"), grid.submit("--hold", "--", "true")
    grid.cli("hold", f"{partly}.3-4", f"{partly}.9")
    grid.cli("hold", "--all-users", "--reason", "maintenance")
    later = grid.submit("--hold", "--", "true")
    assert grid.counts(partly) == {"held": 9}
    grid.cli("release", "--all-users")
    assert [grid.counts(job) for job in (partly, wholly, later)] == [
        {"held": 3, "ready": 6},
        {"held": 1},
        {"held": 1},
    ]
    grid.cli("release", wholly)
    grid.cli("release", later, "--reason", "you have asked us to")
    assert grid.counts(wholly) == grid.counts(later) == {"ready": 1}


def test_the_release_of_a_workflow_leaves_a_child_job_that_an_administrator_holds(grid):
    grid.write({"x.dag": "JOB a x.sub\n", "x.sub": "executable = gated\nqueue 3\n"})
    grid.write({"gated": "#!/bin/sh\ntouch began; until [ -e go ]; do sleep 0.05; done\n"})
    workflow = int(grid.text("dag", "x.dag"))
    until((grid.work / "began").exists)
    grid.cli("hold", 2, "--reason", "too busy")
    until(lambda: "held" in grid.counts(2))
    grid.cli("release", workflow)
    assert "held" in grid.counts(2)
    grid.cli("release", 2, "--reason", "better now")
    grid.open_gate()
    grid.cli("wait", workflow)


def test_a_repeated_drain_keeps_what_it_does_not_name(grid):
    grid.cli("admin", "drain", "--by", "2h", "--reason", "disks")
    [first] = grid.json("admin", "status")["drains"]
    grid.cli("admin", "drain", "--reason", "fans")
    assert grid.json("admin", "status")["drains"] == [{**first, "reason": "fans"}]
    grid.cli("admin", "drain", "--by", "3h")
    assert grid.json("admin", "status")["drains"][0]["reason"] == "fans"


def test_a_project_with_a_share_has_one_spelling(grid):
    grid.cli("admin", "share", "set", "--project", "survey", "--core-hours", 0)
    for name in ("Survey", "survey "):
        assert "is spelt 'survey'" in grid.refusal("submit", "--project", name, "--", "true")
        assert "is spelt 'survey'" in grid.refusal("admin", "share", "set", "--project", name, "--weight", 2)


def test_a_retry_that_does_nothing_keeps_an_administrators_reason(grid):
    job = grid.submit("--hold", "--", "true")
    grid.cli("cancel", job, "--reason", "a mistake")
    grid.cli("retry", job)
    grid.cli("release", job, "--reason", "nothing")
    assert "by an administrator (a mistake)" in grid.text("why", job)


def test_two_dispatchers_together_keep_to_a_limit_on_cores(make_grid):
    grid = make_grid().up(4)
    grid.launcher(grid.ticket("--dispatcher", grid.dispatcher()[1]), "--slots", 4)
    grid.await_launchers(2)
    set_share(grid, "--max-cores", 3)
    script = "mkdir -p now/{}; ls now | wc -l >> seen; sleep 0.02; rmdir now/{}"
    grid.cli("run", "--array", "1-200", "--", "sh", "-c", script)
    assert max(map(int, grid.read("seen").split())) in (2, 3)
    assert f"it needs 4 cores, and user '{ME}' has the limit max-cores 3" in grid.refusal(
        "run", "--cpus", 4, "--", "true"
    )
    set_share(grid, "--max-cores", 0)
    job = grid.submit("--cpus", 4, "--", "true")
    assert "max-cores 0" in grid.text("why", job)
    set_share(grid, "--max-cores", "none")
    grid.cli("wait", job)


def test_hundreds_of_queues_are_all_served_also_as_their_work_becomes_ready(grid):
    """Each project has a queue of its own. The dispatcher does not read so many again in every round."""
    grid.cli("admin", "drain")
    first = [grid.submit("--project", f"p{n}", "--array", "1-3", "--", "true") for n in range(140)]
    later = [grid.submit("--project", f"q{job}", "--after", job, "--", "true") for job in first[::20]]
    grid.cli("admin", "resume")
    grid.cli("run", "--project", "new", "--", "true")
    grid.cli("wait", *first, *later)


def test_partitions_are_ordered_only_for_what_a_limit_lets_run(make_grid):
    grid = make_grid().up(0)
    scheduler = StandIn(grid).add("--max-partitions", 10, "--fill", "0s")
    set_share(grid, "--max-cores", 6)
    job = grid.submit("--array", "1-1000", "--time", "5m", "--", *GATED)
    grid.await_running(job, 6)
    scheduler.await_listings(3)
    assert len(scheduler.jobs()) == 2


def test_a_budget_reserves_time_limits_and_starts_anew_when_it_is_set(grid):
    set_share(grid, "--core-hours", 1.5)
    job = grid.submit("--array", "1-2", "--time", "1h", "--", *GATED)
    grid.gated_pid()
    assert "budget of 1.5 core-hours, of which 1 are spent or reserved" in grid.text("why", job)
    grid.open_gate()
    grid.cli("wait", job)
    set_share(grid, "--core-hours", 0.001)
    job = grid.submit("--array", "1-100", "--", "sleep", "1")
    until(lambda: "running" not in grid.counts(job) and "budget of 0.001" in grid.text("why", job))
    done = grid.counts(job)["done"]
    assert 2 <= done <= 6
    set_share(grid, "--weight", 2)
    assert own_share(grid)["spent_core_hours"] >= 0.001
    set_share(grid, "--core-hours", 0.001)
    until(lambda: grid.counts(job)["done"] > done)


def test_stored_bytes_are_counted_until_they_are_purged(grid):
    grid.write({"in": b"x" * 100_000})
    grid.cli("run", "--input", "in", "--", "sh", "-c", "cat in in; echo small >&2")
    assert own_share(grid)["stored"] == 300_006
    set_share(grid, "--max-stored", "400K")
    grid.write({"other": b"y" * 200_000})
    assert "its limit max-stored is 400K" in grid.refusal("run", "--input", "other", "--", "true")
    waiting = grid.submit("--hold", "--", "true")
    grid.cli("run", "--", "cat", "other")
    assert "fetch and purge some jobs" in grid.refusal("run", "--", "true")
    set_share(grid, "--max-stored", "401K")
    grid.cli("release", waiting)
    assert "max-stored" in grid.text("why", waiting)
    grid.cli("purge", "1", "3.1")
    grid.cli("wait", waiting)
    assert own_share(grid)["stored"] == 0


def test_an_upload_cannot_grow_past_the_storage_limit(grid):
    content = b"x" * 20_000_000
    set_share(grid, "--max-stored", "10M")
    grid.write({"in": content})
    digest = hashlib.sha256(content).hexdigest()
    grid.sql(f"insert into file (owner, digest, size) values ('{ME}', '{digest}', 5000000)")
    assert "its limit max-stored is 10M" in grid.refusal("run", "--input", "in", "--", "true")


def test_a_child_job_waits_for_a_limit_and_does_not_fail(grid):
    grid.write({"x.dag": "JOB a x.sub\nSCRIPT PRE a pre\n", "x.sub": "executable = /bin/true\nqueue 2\n"})
    grid.write({"pre": "#!/bin/sh\ntouch began; until [ -e go ]; do sleep 0.05; done\n"})
    workflow = int(grid.text("dag", "x.dag"))
    until((grid.work / "began").exists)
    set_share(grid, "--max-stored", "0B")
    grid.open_gate()
    until(lambda: "runs as job 2" in grid.text("why", workflow))
    assert "max-stored" in grid.text("why", 2)
    grid.cli("admin", "share", "remove", "--user", ME)
    grid.cli("wait", workflow)
    assert [(entry["job"], entry["protocol"]) for entry in audit(grid, "--action", "submit")] == [
        (1, "socket"),
        (2, "internal"),
    ]


def test_the_audit_log_names_each_action_outlives_purge_and_expires(grid):
    job = grid.submit("--open", "--hold")
    grid.cli(
        "submit",
        "--into",
        job,
        "--",
        "sh",
        "-c",
        "[ -e added ] || htcgrid submit --into $HTCGRID_JOB_ID -- true; touch added; false",
    )
    for action in (["update", "--priority", 1], ["release"], ["close"]):
        grid.cli(action[0], job, *action[1:])
    grid.cli("wait", job, status=1)
    grid.cli("retry", job)
    grid.cli("wait", job, status=1)
    grid.cli("purge", job)
    entries = audit(grid, "--job", job)
    assert [
        one["action"] for one in entries if one["protocol"] == "socket"
    ] == "submit add update release close retry purge".split()
    assert [one["token"] for one in entries if one["protocol"] == "task"] == ["task 1.1"]
    assert audit(grid, "--after", entries[-2]["id"]) == entries[-1:]
    assert audit(grid, "--until", "1h") == [] and audit(grid, "--since", "1h") == entries

    # The retry came after the job's end, so its work has a record of its own.
    records = grid.json("admin", "accounting")["records"]
    assert [(one["job"], one["tasks"], one["state"]) for one in records] == [
        (job, 2, "failed"),
        (job, 1, "failed"),
    ]
    assert sum(one["core_hours"] for one in records) == pytest.approx(
        grid.json("usage")["usage"][0]["used_core_hours"], abs=1e-6
    )
    (grid.home / "htcgrid.toml").write_text('keep_audit = "1s"')
    grid.cli("admin", "reload")
    until(lambda: audit(grid) == [])


def test_a_submission_and_its_audit_entry_are_one_transaction(grid):
    job = grid.submit("--hold", "--", "true")
    tables = ("job_spec", "audit_entry", "job_record")
    writers = " union ".join(f"select xmin::text from {table}" for table in tables)
    assert len(grid.sql(writers).split()) == 1 and audit(grid)[0]["job"] == job


def test_long_logs_and_records_are_read_page_by_page(grid):
    grid.sql(
        """insert into job_record (job_id, owner, user_group, project, subject, name, cores, ended_at)
           select i, 'a', '', '', '', '=1', 1, case when i % 3 = 0 then now() else 'infinity' end
           from generate_series(1, 21000) i;
           insert into audit_entry (action, account, subject, token, address, protocol, owner, detail)
           select 'submit', 'a', '', '', '', '', '', '' from generate_series(1, 10001)"""
    )
    rows = grid.text("admin", "accounting", "--format", "csv").splitlines()[1:]
    assert sorted(int(row.split(",")[0]) for row in rows) == list(range(1, 21001)) and "'=1" in rows[0]
    assert [entry["id"] for entry in audit(grid)] == list(range(1, 10002))


def test_a_bad_file_changes_nothing_and_a_good_one_needs_no_restart(grid):
    settings, server = grid.home / "htcgrid.toml", grid.pid("server")
    named = '[grid]\nsite_name = "other"\n'
    for text, words in {
        named + "vos = 1 2": "line 3",
        'lease = "9s"\n' + named: "lease changes only with a restart",
    }.items():
        settings.write_text(text)
        assert words in grid.refusal("admin", "reload")
        assert grid.json("info")["load"]["site"] == "htcgrid"
    settings.write_text(
        named + f'[site.batch]\nscheduler = "slurm"\nenv = ["{StandIn(grid).path}"]\naddress = "127.0.0.1"'
    )
    grid.cli("admin", "reload")
    assert grid.json("info")["load"]["site"] == "other"
    until(lambda: "batch" in grid.text("site", "list"))
    assert grid.pid("server") == server
