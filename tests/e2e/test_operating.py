"""What an administrator does at a site with several users and a real Slurm."""

import collections
import csv
import json
import re
import subprocess
import threading

import pytest

from harness import GATED, ROOT, is_alive, kill, needs_all, until

pytestmark = needs_all

RULES = ROOT / "scripts/packaging/prometheus"
MONITORING = 'monitoring = "127.0.0.1:9512"'
SLEEPING_JOB = "<job><executable>/bin/sleep</executable><argument>1000</argument></job>"


def days_of_the_guide(site):
    """Each day's blocks of commands, with the paths of this site."""
    text = (ROOT / "docs/operating/administration.md").read_text()
    text = text.replace("/etc/htcgrid", str(site.etc)).replace("/usr/share/htcgrid/prometheus", str(RULES))
    days = re.split(r"^## (\w+):", text, flags=re.M)[1:]
    return {day: re.findall(r"```sh\n(.*?)```", part, re.S) for day, part in zip(days[::2], days[1::2])}


def refusals_on_every_way_in(user, token, page):
    """Gives what each protocol answers."""
    soap = user.call("htcgrid-ws", "-status", "-j", "job.epr", env=user.remote(), status=None)
    gram5 = user.call("globusrun", "-a", "-r", "localhost", env=user.remote(), status=None)
    return {
        "socket": user.cli("list", status=None).stderr,
        "token": user.cli("list", env=token, status=None).stderr,
        "proxy": user.cli("list", env=user.remote(), status=None).stderr,
        "ws-gram": soap.stderr,
        "gram5": b"banned from" if gram5.returncode else b"",
        "page": user.call(*page).stdout,
    }


def test_every_command_of_the_guide_does_what_it_says(machine, make_site):
    machine.start_slurm(nodes=3)
    site = make_site(MONITORING, grid=None).admit_three_users().start()
    site.add("--max-partitions", 5, name="cluster")
    root, ann, bob, eve = site.root, site.ann, site.bob, site.eve
    days = days_of_the_guide(site)

    def run_next(day):
        return root.call("bash", "-euo", "pipefail", "-c", days[day].pop(0)).stdout.decode()

    def banned_ways():
        return {
            way
            for way, answer in refusals_on_every_way_in(bob, token, page).items()
            if b"banned from" in answer
        }

    assert "https://localhost:2119/jobmanager-htcgrid" in run_next("Monday")
    until(lambda: bob.cli("list", env=bob.remote(), status=None).returncode == 0)
    assert 'htcgrid_role_copies{role="dispatcher"} 2' in run_next("Tuesday")
    assert re.search(r"project +survey .* 0.00 of 10000.00 +@physics,bob", run_next("Wednesday"))
    assert "not a member of the project" in eve.refusal("submit", "--project", "survey", "--", "true")

    ann.cli("run", "--project", "survey", "--", "true")
    assert bob.submit("--array", "1-2", "--env", "KEY=hidden", "--", *GATED) == 2
    mistake = eve.submit("--array", "1-3", "--", *GATED)
    eve.await_running(mistake, 2)
    assert "user 'eve' has the limit max-cores 2" in eve.text("why", mistake)
    shown = run_next("Thursday")
    assert re.search(r"^2 +bob", shown, re.M) and "until [ -e go ]" in shown and "hidden" not in shown
    assert re.search(
        r"root +socket +localhost +- +hold +2 +\(bob\) held by an administrator \(it fills", shown
    )
    assert "cancelled by an administrator (these were sent by mistake)" in eve.text("why", mistake)
    assert re.search(r"bob +socket +localhost +- +submit +2", run_next("Thursday"))

    stolen = {**bob.remote(), "HTCGRID_TOKEN": bob.text("token", "create").strip()}
    token = {**bob.remote(), "HTCGRID_TOKEN": bob.text("token", "create").strip()}
    page, grid_job, pid = bob.log_in(), bob.submit_by_soap(SLEEPING_JOB), bob.gated_pid()
    assert banned_ways() == set()
    assert re.search(r"login +1 +bob", run_next("Friday"))
    assert "revoked" in bob.refusal("list", env=stolen)
    assert banned_ways() == {"proxy", "ws-gram", "gram5"}
    until(lambda: "its certificate was banned (stolen)" in bob.text("why", grid_job))
    assert is_alive(pid)
    root.cli("admin", "unban", "/o=grid/cn=BOB")
    assert "bob has been banned by root" in run_next("Friday")
    assert banned_ways() == {"socket", "token", "proxy", "ws-gram", "gram5", "page"}
    until(lambda: not is_alive(pid) and not machine.squeue("-u", "bob"))
    refused = {entry["protocol"] for entry in site.audit("--action", "refused", "--user", "bob")}
    assert refused == {"socket", "https", "ws-gram", "gram5", "page"}
    root.cli("admin", "ban", "/O=Grid/CN=bob")
    run_next("Friday")
    assert banned_ways() == set()
    until(lambda: "its owner was banned (please call the help desk)" in bob.text("why", 2))

    running = ann.submit("--", *GATED)
    ann.gated_pid()
    waiting = ann.submit("--hold", "--", "true")
    assert re.search(r"Site 'cluster' is Draining \(new disks\). It still has 1 task", run_next("Saturday"))
    ann.cli("release", waiting)
    assert re.search("Draining .new disks.*Closed", ann.text("why", waiting))
    assert "Closed to new jobs (we are back on Sunday)" in ann.refusal("submit", "--", "true")
    assert bob.call("globus-job-run", "localhost", "/bin/true", env=bob.remote(), status=None).returncode != 0
    ann.open_gate()
    ann.cli("wait", running)
    until(lambda: not machine.squeue())
    assert ann.counts(waiting) == {"ready": 1}
    run_next("Saturday")
    ann.cli("wait", waiting)

    ann.cli("purge", running)
    run_next("Sunday")
    records = {int(row["job"]): row for row in csv.DictReader(root.read("week.csv").splitlines())}
    assert (records[running]["group"], records[running]["state"], records[1]["project"]) == (
        "physics",
        "done",
        "survey",
    )
    assert records[grid_job]["subject"] == "/O=Grid/CN=bob"
    heading, body = root.read("week.apel").split("\n", 1)
    first = dict(line.split(": ", 1) for line in body.split("%%\n")[0].splitlines())
    assert heading == "APEL-individual-job-message: v0.3"
    assert (first["Site"], first["LocalJobId"], first["VO"], first["ServiceLevel"]) == (
        "EXAMPLE",
        "1",
        "physics",
        "14.5",
    )
    assert {"WallDuration", "CpuDuration", "StartTime", "EndTime"} <= set(first)
    # scripts/check-upgrade runs the one command that is left.
    assert [block.split()[0] for blocks in days.values() for block in blocks] == ["apt"]


def test_an_administrator_sees_jobs_but_not_their_contents_and_users_cannot_administer(make_site):
    site = make_site('admins = ["bob"]').start()
    root, ann, bob = site.root, site.ann, site.bob
    ann.cli("ticket", "my.ticket")
    launcher = ann.launcher("my.ticket")
    ann.put("in", b"hidden")
    ann.cli(
        "run",
        "--env",
        "KEY=hidden",
        "--input",
        "in",
        "--",
        "sh",
        "-c",
        "cat in; echo $KEY >&2; false",
        status=1,
    )
    assert [job["owner"] for job in root.json("list")["jobs"]] == ["ann"]
    for admin in (root, bob):
        for command in (
            ["status", 1],
            ["status", "1.1", "--json"],
            ["why", 1],
            ["results", 1],
            ["list", "--user", "ann"],
        ):
            assert "hidden" not in (shown := admin.text(*command)) and shown
        for command in (["cat", 1], ["fetch", 1], ["results", 1, "--output"], ["purge", 1]):
            assert "job 1 belongs to ann" in admin.refusal(*command)
        for route in ("summary", "output", "files", "events"):
            reply = admin.call(
                "curl", "-s", "--unix-socket", site.run / "api.sock", f"http://x/v1/jobs/1/{route}"
            )
            assert b"not_found" in reply.stdout
    for action in ("hold", "release", "retry"):
        assert "with --user ann" in root.refusal(action, 1)
    for command in (["cancel"], ["list"], ["usage"], ["admin", "audit"], ["admin", "accounting"]):
        assert "no account 'anne'" in root.refusal(*command, "--user", "anne")
    assert "there is no job 1" in bob.refusal("status", 1, env=bob.remote())
    assert "through its socket" in bob.refusal("admin", "ban", "ann", env=bob.remote())
    assert "is an administrator" in root.refusal("admin", "ban", "bob")
    assert "no account 'anne'" in root.refusal("admin", "ban", "anne")
    for command in (
        ["list", "--all-users"],
        ["usage", "--user", "bob"],
        ["admin", "audit"],
        ["hold", 1, "--reason", "a"],
    ):
        assert "administrators" in ann.refusal(*command)
    assert len(site.audit("--action", "refused", "--user", "ann")) >= 2

    root.cli("admin", "revoke", "--user", "ann")
    until(lambda: launcher.poll() is not None)
    job = ann.submit("--", "true")
    bob.cli("hold", "--user", "ann", "--reason", "wait")
    assert "held by an administrator (wait)" in ann.text("status", job) + ann.text("why", job)
    assert "only an administrator can release it" in ann.refusal("release", job)
    root.cli("release", "--all-users")
    assert ann.counts(job) == {"ready": 1}

    site.settings.write_text(site.settings.read_text().replace('admins = ["bob"]', ""))
    site.gateway.send_signal(1)
    until(lambda: "have been read again" in site.gateway.log())
    assert "administrators" in bob.refusal("admin", "status")


def test_an_administrator_sees_no_script_or_variable_of_any_kind_of_job(make_site):
    site = make_site().start()
    root, ann = site.root, site.ann
    ann.cli("ticket", "my.ticket")
    ann.launcher("my.ticket")
    ann.put("s.sh", b"#!/bin/sh\n#SBATCH --export=ALL,KEY=hidden\nWORD=hidden\n")
    ann.put("p.sh", b"#!/bin/sh\n#PBS -v KEY=hidden\nWORD=hidden\n")
    ann.put("x.sub", b'executable = /bin/true\nenvironment = "KEY=hidden"\nqueue 2')
    ann.put("y.sub", b'executable = /bin/true\nenvironment = "KEY=$(word)"\nqueue')
    ann.put("x.dag", b'JOB a x.sub\nJOB b y.sub\nVARS b word="hidden"\nSCRIPT POST b /bin/true')
    ann.put("lines", b"hidden\n")
    for file in ("s.sh", "p.sh", "x.sub"):
        ann.cli("run", "--file", file)
    ann.cli("dag", "--wait", "x.dag")
    ann.cli("farm", "--input", "lines", "--output", "out", "--", "cat")
    variable = "<environment><name>KEY</name><value>hidden</value></environment>"
    ann.cli("wait", ann.submit_by_soap(f"<job><executable>/bin/true</executable>{variable}</job>"))
    jobs = [job["id"] for job in root.json("list")["jobs"]]
    assert len(jobs) >= 6
    for job in jobs:
        for route in ("?work=1", "/tasks?work=1", "/why"):
            reply = root.call(
                "curl", "-sf", "--unix-socket", site.run / "api.sock", f"http://x/v1/jobs/{job}{route}"
            )
            assert b"hidden" not in reply.stdout
    assert "a batch script" in root.text("status", 1)


def test_an_administrators_status_names_a_role_that_has_stopped(make_site):
    site = make_site()
    site.role("gateway")
    assert "dispatcher" in site.root.text("admin", "status")


def test_a_reload_that_could_not_take_effect_is_refused(make_site):
    site = make_site('monitoring = "127.0.0.1:9512"', grid=None).start()
    before = site.settings.read_text()
    for text, words in {
        before + '[grid]\nsecurity = "grid-security"\nport = 9512': "cannot listen on 127.0.0.1:9512",
        before + '[grid]\nsecurity = "grid-securty"': "cannot read",
        before + "[grid]\ngram_port = 2119": "opens nothing without grid.security",
        'admins = ["anne"]\n' + before: "no such account",
    }.items():
        site.settings.write_text(text)
        assert words in site.root.refusal("admin", "reload")
        assert words in site.audit("--action", "reload")[-1]["detail"]


def most_at_once(tasks):
    runs = [attempt for task in tasks for attempt in task["history"]]
    # The times of two nodes reach the database with different delays.
    return max(sum(run["started"] <= one["started"] + 0.25 < run["ended"] for run in runs) for one in runs)


def test_groups_get_their_shares_of_a_shared_partition_and_keep_to_their_limits(machine, make_site):
    machine.start_slurm(nodes=2)
    site = make_site().admit_three_users().start()
    site.add("--shared", "--max-partitions", 2)
    root, ann, bob, eve = site.root, site.ann, site.bob, site.eve
    root.cli("admin", "share", "set", "--group", "physics", "--weight", 3)
    root.cli("admin", "share", "set", "--group", "biology", "--weight", 1)
    filler = eve.submit("--array", "1-8", "--", *GATED)
    eve.await_running(filler, 8)
    jobs = {user: user.submit("--array", "1-1000", "--", "sleep", "1") for user in (ann, bob)}
    eve.open_gate()
    until(lambda: ann.counts(jobs[ann]).get("done", 0) >= 90)
    root.cli("cancel", "--all-users")
    hours = {row["group"]: row["core_hours"] for row in root.json("admin", "accounting")["records"]}
    assert hours["physics"] / (hours["physics"] + hours["biology"]) == pytest.approx(0.75, rel=0.05)

    root.cli("admin", "share", "set", "--group", "physics", "--max-cores", 3)
    limited = ann.submit("--array", "1-12", "--", "sleep", "1")
    ann.cli("wait", limited)
    assert most_at_once(ann.tasks(limited)) == 3


def test_a_node_that_slurm_drains_gets_no_tasks_and_is_given_back(machine, make_site):
    machine.start_slurm(nodes=2, cpus=2)
    site = make_site().start()
    site.add("--max-partitions", 2, "--idle", "1h")
    ann = site.ann
    first = ann.submit("--", *GATED)
    ann.gated_pid()
    node = ann.tasks(first)[0]["history"][0]["host"]
    machine.run("scontrol", "update", f"nodename={node}", "state=drain", "reason=fan")
    until(
        lambda: f"'{node}' is Draining in its scheduler (fan). It still has 1"
        in site.root.text("admin", "status")
    )
    later = ann.submit("--array", "1-6", "--", "true")
    ann.cli("wait", later)
    assert node not in {task["history"][0]["host"] for task in ann.tasks(later)}
    ann.open_gate()
    ann.cli("wait", first)
    until(lambda: not machine.squeue("-w", node))


def test_after_kills_of_every_role_the_audit_log_and_the_accounting_are_exact(machine, make_site):
    machine.start_slurm(nodes=2)
    site = make_site()
    roles = {name: site.role(name) for name in ("gateway", "dispatcher", "controller")}
    site.add("--shared")
    follower = site.root.start("htcgrid", "admin", "audit", "--json", "--follow", stdout=subprocess.PIPE)
    accepted, is_over = [], threading.Event()

    def submit_again_and_again(user):
        number = 0
        while not is_over.is_set():
            words = (
                "submit",
                "--key",
                f"k{number}",
                "--array",
                "1-2",
                "--retries",
                1,
                "--",
                "test",
                "{}",
                "=",
                1,
            )
            if (result := user.cli(*words, status=None)).returncode == 0:
                accepted.append((user.name, int(result.stdout)))
                number += 1
            is_over.wait(0.1)

    threads = [threading.Thread(target=submit_again_and_again, args=[user]) for user in (site.ann, site.bob)]
    for thread in threads:
        thread.start()
    try:
        for name in (*roles, "database", *roles):
            count = len(accepted)
            until(
                lambda: len(accepted) > count + 6 and site.service.sql("select count(*) from attempt") != "0"
            )
            if name == "database":
                site.postgres("restart")
            else:
                kill(roles[name].pid)
                roles[name] = site.role(name)
    finally:
        is_over.set()
        for thread in threads:
            thread.join()
    until(lambda: not site.root.json("list", "--unfinished")["jobs"])

    attempts = site.service.sql(
        "select job_id, count(*), extract(epoch from sum(ended_at - started_at)) from attempt group by 1"
    )
    site.ann.cli("purge", *(job for name, job in accepted if name == "ann"))
    submissions = site.audit("--action", "submit")
    assert sorted((entry["account"], entry["job"]) for entry in submissions) == sorted(accepted)
    everything = site.audit()
    assert [json.loads(follower.stdout.readline()) for _ in everything] == everything

    records = {record["job"]: record for record in site.root.json("admin", "accounting")["records"]}
    assert len(records) == len(accepted)
    for job, count, seconds in (line.split("|") for line in attempts.splitlines()):
        assert records[int(job)]["tasks"] == int(count) == 3
        assert records[int(job)]["core_hours"] * 3600 == pytest.approx(float(seconds), abs=0.002)
    for usage in (one for one in site.root.json("usage")["usage"] if one["user"]):
        total = collections.Counter()
        for record in (one for one in records.values() if one["user"] == usage["user"]):
            total.update(tasks=record["tasks"], hours=record["core_hours"])
        assert total["tasks"] == usage["tasks"]
        assert total["hours"] == pytest.approx(usage["used_core_hours"], abs=len(records) * 0.001 / 3600)


PROMETHEUS = """
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [alerts.yml]
scrape_configs: [{job_name: htcgrid, static_configs: [{targets: ["127.0.0.1:9512"]}]}]
"""


def test_stopping_each_role_fires_its_alert_in_prometheus(make_site):
    site = make_site(MONITORING)
    roles = {name: site.role(name) for name in ("gateway", "dispatcher", "controller")}
    root = site.root
    # The shipped rules wait for a minute or more before they fire.
    root.write(
        {
            "prometheus.yml": PROMETHEUS,
            "alerts.yml": re.sub(r"for: \w+", "for: 2s", (RULES / "alerts.yml").read_text()),
        }
    )
    options = (
        f"--config.file={root.work}/prometheus.yml",
        "--web.listen-address=127.0.0.1:9090",
        f"--storage.tsdb.path={root.work}/metrics",
    )
    root.start("prometheus", *options, stderr=subprocess.DEVNULL)

    def fetch(url):
        return root.call("curl", "-s", url, status=None).stdout

    def firing():
        alerts = json.loads(fetch("127.0.0.1:9090/api/v1/alerts"))["data"]["alerts"]
        return {alert["labels"]["alertname"] for alert in alerts if alert["state"] == "firing"}

    def roles_down():
        return {name for name in firing() if name.endswith("Down")}

    until(lambda: b"dispatcher" in fetch("127.0.0.1:9090/api/v1/query?query=htcgrid_role_copies"))
    root.call("promtool", "check", "metrics", input=fetch("127.0.0.1:9512/metrics"))
    assert b"this port serves" in fetch("127.0.0.1:9512/v1/load")
    until(lambda: "HtcgridCertificateExpiring" in firing() and not roles_down())
    for name, process in roles.items():
        process.terminate()
        until(lambda: roles_down() == {f"Htcgrid{name.title()}Down"})
        site.role(name)
        until(lambda: not roles_down())
    site.postgres("stop")
    until(lambda: roles_down() == {"HtcgridDatabaseDown"})
    assert fetch("127.0.0.1:9512/health") == b"{}" and b"unavailable" in fetch("127.0.0.1:9512/ready")
    site.postgres("start")


FLOOD = """
import json, socket, sys, time
held = []
for _ in range(int(sys.argv[3])):
    held.append(socket.socket(socket.AF_UNIX))
    held[-1].connect(sys.argv[1])
    held[-1].sendall(f"POST /v1/jobs/{sys.argv[2]}/hold HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n".encode())
print("sent", flush=True)
time.sleep(1000)
"""


def test_one_users_stuck_requests_leave_workers_and_connections_for_the_others(machine, make_site):
    site = make_site()
    site.service.prefix = ["prlimit", "--nofile=200", *machine.as_user("htcgrid")]
    site.role("gateway")
    job = site.ann.submit("--", "true")
    with site.service.locked("job"):
        site.ann.start(
            "python3", "-c", FLOOD, site.run / "api.sock", job, 150, stdout=subprocess.PIPE
        ).stdout.readline()
        assert site.bob.json("list") == {"jobs": []}


def test_one_users_failures_keep_only_that_user_off_a_shared_node(machine, make_site):
    machine.start_slurm(nodes=2, cpus=2)
    site = make_site().start()
    site.add("--shared", "--nodes", 2, "--max-partitions", 1, "--idle", "1h")
    ann, bob = site.ann, site.bob
    filler = bob.submit("--array", "1-4", "--", *GATED)
    bob.await_running(filler, 4)
    bob.open_gate()
    # The tasks fail under the launcher that the first of them has.
    script = "node=$(ps -o ppid= -p $PPID); ln -s $node bad; sleep 0.1; [ $node != $(readlink bad) ]"
    failing = ann.submit("--array", "1-100000", "--", "sh", "-c", script)
    until(lambda: any("gets none of 'ann'" in dispatcher.log() for dispatcher in site.dispatchers))
    ann.cli("cancel", failing)
    (bob.work / "go").unlink()
    bob.await_running(bob.submit("--array", "1-4", "--", *GATED), 4)


def test_init_as_root_makes_the_directory_of_the_socket(make_site):
    site = make_site()
    directory = site.base / "only-root-can-make-this"
    site.settings.write_text(
        site.settings.read_text().replace(f"{site.run}/api.sock", f"{directory}/api.sock")
    )
    refusal = site.service.call("htcgridd", "gateway", "--config", site.settings, status=2).stderr
    assert b"run 'htcgridd init' as root" in refusal
    site.root.call("htcgridd", "init", "--config", site.settings)
    site.role("gateway")
    site.ann.cli("list", env={"HTCGRID_URL": f"unix:{directory}/api.sock"})


def test_a_child_job_waits_for_room_among_its_owners_queued_tasks(make_site):
    site = make_site("[limits]\nqueued_tasks = 10").start()
    ann = site.ann
    ann.put("x.dag", b"JOB a x.sub\nJOB b x.sub\nPARENT a CHILD b")
    ann.put("x.sub", b"executable = /bin/true\nqueue 10")
    # No launcher has room for these.
    blocker = ann.submit("--cpus", 64, "--array", "1-3", "--", "true")
    workflow = int(ann.text("dag", "x.dag"))
    # These tasks and the workflow's own end only after the child job, so it must not wait for them.
    follower = ann.submit("--after", workflow, "--array", "1-3", "--", "true")
    ann.cli("ticket", "my.ticket")
    ann.launcher("my.ticket")
    until(lambda: "at the limit queued_tasks of 10" in ann.text("why", workflow))
    ann.cli("cancel", blocker)
    ann.cli("wait", workflow, follower)
