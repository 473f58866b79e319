"""Several users, several copies of each role, and a real Slurm."""

import contextlib
import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from harness import GATED, ROOT, is_alive, kill, needs_all, stopped, until

pytestmark = needs_all

WS_JOB = """<job><executable>/bin/sh</executable><argument>-c</argument>
<argument>id -un; echo $X509_USER_PROXY > ws.place; grid-proxy-info -identity
until [ -e go ]; do sleep 0.1; done
</argument><stdout>ws.out</stdout></job>"""


@contextlib.contextmanager
def shut_out(site, name):
    groups = site.base / "group"
    before = groups.read_text()
    groups.write_text(before.replace("ann,bob", {"ann": "bob", "bob": "ann"}[name]))
    yield
    groups.write_text(before)


@pytest.mark.parametrize("sharing", ["private", "shared"])
def test_two_users_run_as_themselves_and_get_nothing_of_each_others(machine, make_site, sharing):
    machine.start_slurm(cpus=5)
    site = make_site().start()
    site.add(
        "--max-partitions",
        *((1, "--shared") if sharing == "shared" else (2, "--whole-nodes")),
        "--idle",
        "3s",
    )
    ann, bob = site.ann, site.bob
    jobs, grid_jobs = {}, {}
    for user in (ann, bob):
        user.put("secret", user.name.encode() * 500_000)
        script = f"id -un; pwd > {user.work}/place; cat secret secret > copy; cd {user.work}; {GATED[2]}"
        jobs[user] = user.submit("--input", "secret", "--output", "copy", "--", "sh", "-c", script)
        grid_jobs[user] = user.submit_by_soap(WS_JOB)
    for user in (ann, bob):
        assert psutil.Process(user.gated_pid()).uids() == (machine.ACCOUNTS[user.name],) * 3
        until(lambda: (user.work / "ws.out").exists() and "CN=" in (user.work / "ws.out").read_text())
        assert (user.work / "ws.out").read_text() == f"{user.name}\n/O=Grid/CN={user.name}\n"
    assert sorted(machine.squeue("-t", "R", "-o", "%u")) == (
        ["htcgrid"] if sharing == "shared" else ["ann", "bob"]
    )

    for job in (jobs[ann], grid_jobs[ann]):
        for command in ("status", "cat", "why", "fetch", "cancel", "hold", "purge"):
            assert f"there is no job {job}" in bob.refusal(command, job)
        assert f"there is no job {job}" in bob.refusal("cancel", job, env=bob.remote())
    bob.put("stolen.epr", (ann.work / "job.epr").read_bytes())
    for action in ("-status", "-kill"):
        assert (
            bob.call("htcgrid-ws", action, "-j", "stolen.epr", env=bob.remote(), status=None).returncode != 0
        )
    for command in ("list", "info", "partitions", "usage"):
        assert '"ann"' not in bob.text(command, "--json") and '"ann"' in site.root.text("usage", "--json")
    private = [(ann.work / name).read_text().strip() for name in ("place", "ws.place")]
    private += [str(path) for path in site.base.glob("[ah]*/.htcgrid-batch/*/ticket")] + [
        site.etc / "secrets"
    ]
    assert len(private) == 4
    look = 'for path; do [ -r "$path" ] && echo "$path"; done; kill -0 $0 2>&- && echo signal; true'
    assert bob.text("run", "--", "sh", "-c", look, ann.gated_pid(), *private) == ""
    theirs = bob.json("submit", "--dry-run", "--", "cat")
    theirs["stdin_digest"] = ann.call("sha256sum", "secret").stdout.decode().split()[0]
    posting = [
        "curl",
        "-s",
        "--unix-socket",
        site.run / "api.sock",
        "http://x/v1/jobs",
        "-d",
        json.dumps(theirs),
    ]
    assert b"no file with digest" in bob.call(*posting).stdout

    for user in (ann, bob):
        user.open_gate()
        user.cli("wait", jobs[user], grid_jobs[user])
        assert user.text("cat", jobs[user]) == f"{user.name}\nattempt 1\n"
        assert (user.work / "copy").read_text() == user.name * 1_000_000
    users = {one["user"] for one in site.root.json("usage")["usage"]}
    assert users == ({"", "ann", "bob"} if sharing == "shared" else {"ann", "bob"})
    assert "as ann, and has ended" in ann.text("site", "test", "rig")
    until(lambda: not machine.squeue())


def test_a_shared_pool_grows_and_shrinks_and_clears_up_after_a_user_who_kills_a_shepherd(machine, make_site):
    machine.start_slurm()
    site = make_site().start()
    private_scratch = "export TMPDIR=$HOME"  # As Grid Engine and PBS have it.
    site.add("--shared", "--idle", "1s", "--max-partitions", 3, "--setup", private_scratch)
    ann, bob = site.ann, site.bob
    tail = ann.submit("--", "sh", "-c", "setsid sleep 1000 & echo $! > stray; " + GATED[2])
    task = psutil.Process(ann.gated_pid())
    stray = int((ann.work / "stray").read_text())
    ann.call("kill", "-9", task.ppid())
    ann.gated_pid(attempt=2)
    assert not is_alive(stray)

    forks = "import os, time; data = b'x' * 60_000_000; [os.fork() for _ in range(3)]; time.sleep(1); {}"
    bob.cli("run", "--memory", "200M", "--", "python3", "-c", forks.format(""))
    greedy = forks.format("data = b'y' * 60_000_000; time.sleep(100)")
    bob.cli("run", "--memory", "200M", "--", "python3", "-c", greedy, status=137)
    assert bob.reasons("last") == [["out_of_memory"]]

    crowd = bob.submit("--array", "1-11", "--", *GATED)
    bob.await_running(crowd, 11)
    assert machine.squeue("-o", "%u") == ["htcgrid"] * 3
    bob.open_gate()
    until(lambda: len(machine.squeue()) == 1)
    mpi = "<job><executable>/usr/bin/id</executable><argument>-un</argument><stdout>ranks</stdout>"
    bob.cli("wait", bob.submit_by_soap(mpi + "<count>6</count><jobType>mpi</jobType></job>"))
    assert (bob.work / "ranks").read_text() == "bob\n" * 6
    assert machine.squeue("-t", "all", "-u", "bob", "-o", "%D") == ["2"]
    ann.cli("cancel", tail)
    assert ann.reasons(tail) == [["launcher_lost", "cancelled"]]
    until(lambda: not machine.squeue())


def test_a_user_who_is_shut_out_leaves_no_partition_and_no_problem_behind(machine, make_site):
    machine.start_slurm(nodes=1)
    site = make_site().start()
    site.add("--env", "LD_LIBRARY_PATH=/opt/lib", "--setup", "export SEEN=$LD_LIBRARY_PATH")
    assert site.ann.text("run", "--", "printenv", "SEEN") == "/opt/lib\n"
    job = site.bob.submit("--", "true")
    until(lambda: "bob" in machine.squeue("-o", "%u"))
    with shut_out(site, "bob"):
        until(lambda: machine.squeue("-o", "%u") == ["ann"])
        assert site.ann.json("info")["problem"] is None
    assert "its owner was taken out of the group htcgrid-users" in site.bob.text("why", job)
    with shut_out(site, "ann"):
        until(lambda: not machine.squeue())
    assert site.bob.text("run", "--", "id", "-un") == "bob\n"


@pytest.mark.parametrize("options", [[], ["--shared"]], ids=["private", "shared"])
def test_a_user_who_is_shut_out_is_refused_on_every_path_and_their_work_stops(machine, make_site, options):
    machine.start_slurm(nodes=2)
    site = make_site(grid="gram_port = 2119").start()
    site.add("--max-partitions", 3, *options)
    ann, bob = site.ann, site.bob
    bob.cli("run", "--", "false", status=1)
    failed = bob.json("status", "last")["id"]
    grid_job = bob.submit_by_soap(WS_JOB)
    running, others = (user.submit("--", *GATED) for user in (bob, ann))
    pid = bob.gated_pid()
    bob.cli("ticket", "--project", "own", "my.ticket")
    launcher = bob.launcher("my.ticket")
    bob.cli("run", "--project", "own", "--", "true")
    token = {**bob.remote(), "HTCGRID_TOKEN": bob.text("token", "create").strip()}
    page = bob.log_in()
    waiting = bob.start("htcgrid", "wait", running, stderr=subprocess.PIPE)
    bob.call("globusrun", "-a", "-r", "localhost", env=bob.remote())

    with shut_out(site, "bob"):
        for command in (["retry", failed], ["token", "create"], ["ticket", "other"], ["cat", failed]):
            assert "not in the group htcgrid-users" in bob.refusal(*command)
        for credential in (bob.remote(), token):
            assert "not in the group htcgrid-users" in bob.refusal("retry", failed, env=credential)
        assert b"htcgrid-users" in bob.call(*page).stdout
        soap = bob.call("htcgrid-ws", "-status", "-j", "job.epr", env=bob.remote(), status=None)
        assert b"htcgrid-users" in soap.stderr
        assert bob.call("globusrun", "-a", "-r", "localhost", env=bob.remote(), status=None).returncode != 0
        assert b"htcgrid-users" in waiting.communicate()[1]
        until(lambda: not is_alive(pid) and launcher.poll() is not None and not machine.squeue("-u", "bob"))
        assert bob.launcher("my.ticket").wait() != 0
    until(lambda: [bob.json("status", job)["state"] for job in (running, grid_job)] == ["cancelled"] * 2)
    ann.open_gate()
    ann.cli("wait", others)
    assert ann.reasons(others) == [[None]]


def test_killing_or_freezing_the_leader_or_a_dispatcher_costs_no_task_and_doubles_no_partition(
    machine, make_site
):
    machine.start_slurm(nodes=3)
    site = make_site().start()
    site.add("--max-partitions", 10, "--idle", "2s")
    ann = site.ann
    job = ann.submit("--array", "1-16", "--time", "8m", "--", *GATED)
    ann.await_running(job, 12)
    until(lambda: len(machine.squeue()) == 4)
    firsts = {
        re.search(r"75\d\d", path.read_text().split("dispatchers")[1])[0]
        for path in ann.work.glob(".*/*/ticket")
    }
    assert firsts == {"7512", "7513"}

    leader, follower = sorted(site.controllers, key=lambda one: "controller leads" not in one.log())
    assert "controller leads" not in follower.log()
    kill(leader.pid)
    kill(site.dispatchers[0].pid)
    until(lambda: "controller leads" in follower.log())
    third = site.role("controller")
    with stopped(follower.pid):
        until(lambda: "controller leads" in third.log())
    until(lambda: "no longer leads" in follower.log())
    assert len(machine.squeue("-t", "all")) == 4

    stream = ann.submit("--array", "1-1500", "--", "sh", "-c", "echo {} >> seen; sleep 0.03")
    ann.open_gate()
    until(lambda: ann.counts(stream).get("done", 0) > 100)
    site.role("dispatcher")
    # Until the first of these tasks had ended, their length was unknown, and may have called for more.
    ordered = len(ann.json("partitions", "--all")["partitions"])
    kill(site.dispatchers[1].pid)
    kill(third.pid)
    ann.cli("wait", job, stream)
    assert sorted(map(int, (ann.work / "seen").read_text().split())) == list(range(1, 1501))
    assert ann.reasons(job) == [[None]] * 16
    until(lambda: not machine.squeue())
    assert len(machine.squeue("-t", "all")) == len(ann.json("partitions", "--all")["partitions"]) == ordered


def test_pitfall_23_a_pooler_is_refused_and_a_restart_of_postgresql_is_ridden_out(make_site):
    site = make_site().start()
    ann, service = site.ann, site.service
    (site.etc / "users").write_text('"htcgrid" ""\n')
    (site.etc / "pooler.ini").write_text(
        f"[databases]\n* = host={site.run}\n[pgbouncer]\nunix_socket_dir = {site.run}\nlisten_port = 6432\n"
        f"pool_mode = transaction\nauth_type = trust\nauth_file = {site.etc}/users\n"
    )
    service.start("/usr/sbin/pgbouncer", site.etc / "pooler.ini", stderr=subprocess.DEVNULL)
    pooled = site.etc / "pooled.toml"
    pooled.write_text(site.settings.read_text().replace("dbname=", "port=6432 dbname="))
    for role in ("gateway", "dispatcher", "controller"):
        assert b"such as PgBouncer" in service.call("htcgridd", role, "--config", pooled, status=2).stderr

    ann.cli("ticket", "my.ticket")
    for _ in range(30):
        ann.launcher("my.ticket", "--slots", 1, stderr=subprocess.DEVNULL)
    ann.await_launchers(30)
    job = ann.submit("--array", "1-3000", "--", "sh", "-c", "echo {} >> seen; sleep 0.1")
    until(lambda: ann.counts(job).get("done", 0) > 100)
    site.postgres("restart")
    ann.cli("wait", job)
    assert sorted(map(int, (ann.work / "seen").read_text().split())) == list(range(1, 3001))
    assert (
        int(service.sql("select count(*) from pg_stat_activity where backend_type = 'client backend'")) < 30
    )


def test_only_the_switch_has_rights_and_it_keeps_to_ordinary_users(make_site):
    site = make_site().start()
    service, switch = site.service, site.bin / "htcgrid-switch"
    for role in (site.gateway, *site.dispatchers, *site.controllers):
        assert 0 not in psutil.Process(role.pid).uids()
    assert service.call(switch, "ann", "/usr/bin/id").stdout == site.ann.call("id").stdout
    for name, words in {
        "root": "as root",
        "htcgrid": "group htcgrid",
        "eve": "htcgrid-users",
        "0": "no such",
    }.items():
        assert words in service.call(switch, name, "/usr/bin/id", status=126).stderr.decode()
    for arguments, words in {
        ("root", "slurm", "htc0123456789ab"): b"as root",
        ("eve", "slurm", "thesis"): b"not the name of a batch job of htcgrid",
        ("eve", "/usr/bin/id", "htc0123456789ab"): b"cannot be cancelled by name",
    }.items():
        assert words in service.call(switch, "--cancel", *arguments, status=126).stderr
    switch.chmod(0o4755)
    assert b"only members" in site.ann.call(switch, "bob", "/usr/bin/id", status=126).stderr
    switch.chmod(0o755)
    assert b"chmod 4750" in service.call("htcgridd", "controller", "--config", site.settings, status=2).stderr
    assert (
        b"not run as root"
        in site.root.call("htcgridd", "gateway", "--config", site.settings, status=2).stderr
    )

    assert "as root" in site.root.refusal("submit", "--", "true")
    assert "as root" in site.root.refusal("submit", "--", "true", env=site.root.remote())
    assert "htcgrid-users" in site.eve.refusal("submit", "--", "true")
    assert "administrators" in site.ann.refusal("site", "add", "x", "--scheduler", "slurm")
    assert "through its socket" in site.root.refusal("site", "remove", "x", env=site.root.remote())

    site.bob.cli("ticket", "my.ticket")
    waiting = site.ann.submit("--", "true")
    site.bob.launcher("my.ticket")
    site.bob.cli("run", "--", "true")
    assert site.ann.counts(waiting) == {"ready": 1}


def test_each_user_has_a_limit_on_queued_tasks_and_on_requests(make_site):
    site = make_site("[limits]\nqueued_tasks = 100\nrequests_per_second = 20").start()
    ann, bob = site.ann, site.bob
    second = {"HTCGRID_URL": f"unix:{site.run}/second.sock"}
    site.role("gateway", "--socket", site.run / "second.sock", "--https-port", 8444)
    with ThreadPoolExecutor(8) as pool:
        attempts = pool.map(
            lambda env: ann.cli("submit", "--array", "1-30", "--", "true", env=env, status=None),
            [{}, second] * 4,
        )
    refusals = [one.stderr.decode() for one in attempts if one.returncode]
    assert len(refusals) == 5 and all("you have 90 tasks" in one and "is 100" in one for one in refusals)
    bob.submit("--array", "1-100", "--", "true")
    ann.cli("cancel", "last")
    ann.submit("--array", "1-40", "--", "true")

    flood = ann.call(
        "curl", "-s", "--unix-socket", site.run / "api.sock", "http://x/v1/account?[1-2000]"
    ).stdout
    assert b"the limit for one user is 20 requests a second" in flood
    assert (
        b"limit"
        not in bob.call("curl", "-s", "--unix-socket", site.run / "api.sock", "http://x/v1/account").stdout
    )
    ann.cli("list")


def test_the_settings_in_the_manual_are_accepted_and_wrong_ones_are_named(make_site):
    site = make_site()
    page = (ROOT / "docs/operating/site-mode.md").read_text()
    settings, files = re.findall(r"```toml\n(.*?)```", page, re.S)
    shown = files + settings
    file = site.etc / "shown.toml"
    good = re.sub(r"database = .*", f'database = "{site.service.database()}"', shown)
    good = good.replace("/var/lib/htcgrid", str(site.etc))
    file.write_text(good)
    site.service.call("htcgridd", "init", "--config", file)
    for content, words in {
        "dispatcher = 1\n"
        + good: f"{file}, line 1: dispatcher: there is no such setting; the settings are admins",
        good.replace("database =", "#"): "needs a line such as: database",
    }.items():
        file.write_text(content)
        assert words in site.service.call("htcgridd", "init", "--config", file, status=2).stderr.decode()
    shutil.rmtree(site.etc / "secrets")
    assert (
        b"htcgridd init"
        in site.service.call("htcgridd", "gateway", "--config", site.settings, status=2).stderr
    )


@pytest.mark.parametrize("options", [[], ["--shared"]], ids=["private", "shared"])
def test_workflows_scripts_and_farms_run_as_their_owner(make_site, machine, options):
    machine.start_slurm(1)
    site = make_site().start()
    site.add(*options)
    ann = site.ann
    job = (
        "executable = /usr/bin/id\narguments = -un\noutput = $(JOB).$(Process)\nshould_transfer_files = YES\n"
    )
    ann.put("s.sub", f"{job}request_cpus = $(cpus:1)\nqueue $(n:1)".encode())
    ann.put("x.dag", b'JOB A s.sub\nJOB B s.sub\nVARS A cpus="2"\nVARS B n="2"\nPARENT A CHILD B')
    ann.put("job.sh", b"#!/bin/sh\n#SBATCH -a 1-2\nid -un")
    ann.put("in", b"short\n" + b"x" * 2_000_000)
    ann.cli("dag", "x.dag", "--wait")
    assert ann.read("A.0") + ann.read("B.1") == ann.text("run", "--file", "job.sh") == "ann\nann\n"
    assert "no job" in site.bob.refusal("status", 2)
    ann.cli(
        "farm", "-i", "in", "-o", "out", "--records", 1, "--", "sh", "-c", "id -un; cat", env=ann.remote()
    )
    assert ann.read("out") == "ann\nshort\nann\n" + "x" * 2_000_000
    ann.write({"far/x.dag": "JOB A {\nexecutable = /usr/bin/id\narguments = -un\noutput = who\n}\n"})
    ann.call("sh", "-c", "cp -r far mine && cd mine && htcgrid dag x.dag --wait", env=ann.remote())
    assert ann.read("mine/who") == "ann\n"
