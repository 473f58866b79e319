"""What the status page stands on: `htcgrid web`, logins, and the routes that were made for it."""

import http.client
import json
import os
import pty
import random
import re
import socket
import time
from collections import Counter
from contextlib import closing

import psutil
import pytest

from harness import GATED, PATIENCE, kill, until
from pki import HOUR
from soap import Client


def ask(port, method, path, body=None, token=None, **headers):
    if token:
        headers["Authorization"] = f"Bearer {token}"
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.request(method, path, body and json.dumps(body), headers)
        reply = connection.getresponse()
        reply.body = reply.read()
        return reply


def code_of(link):
    return {"code": re.search("#code=([0-9a-f]{32})", link["url"])[1]}


def log_in(grid):
    link = grid.json("web")
    return link["port"], json.loads(ask(link["port"], "POST", "/v1/login", code_of(link)).body)["token"]


def test_the_port_opens_on_loopback_when_it_is_asked_for_and_stays_the_same(make_grid):
    grid = make_grid().up(1)

    def ports():
        links = psutil.Process(grid.pid("server")).connections()
        return {tuple(link.laddr) for link in links if link.status == psutil.CONN_LISTEN}

    before = ports()
    printed = grid.cli("web")
    port = int(re.fullmatch(rb"http://htcgrid-\w{16}\.localhost:(\d+)/#code=\w+\n", printed.stdout)[1])
    assert f"ssh -N -L {port}:127.0.0.1:{port} " in printed.stderr.decode()
    assert ports() - {("::1", port)} == before | {("127.0.0.1", port)}
    _, token = log_in(grid)
    kill(grid.pid("server"))
    assert ("127.0.0.1", port) in ports()
    assert ask(port, "GET", "/v1/jobs", token=token).status == 403  # Anybody could have listened meanwhile.
    assert "no job 7" in grid.refusal("web", 7)

    grid.cli("down")
    with socket.create_server(("127.0.0.1", port)):
        assert ask(grid.json("web")["port"], "GET", "/").status == 200


def test_a_browser_is_opened_only_on_a_display_and_never_with_the_code_in_its_arguments(grid):
    grid.write({"bin/xdg-open": '#!/bin/sh\necho "$@" >> "$HOME/.opened"; cp "$HOME/.opened" "$HOME/opened"'})
    env = {"PATH": f"{grid.work}/bin:{grid.env['PATH']}", "TMPDIR": str(grid.work)}
    screen, terminal = pty.openpty()
    for more, options in (({}, []), ({"DISPLAY": ":0"}, ["--no-browser"])):
        assert b"ssh" in grid.cli("web", *options, env={**env, **more}, stdout=terminal).stderr
    assert b"ssh" in grid.cli("web", env={**env, "DISPLAY": ":0"}).stderr
    assert b"browser" in grid.cli("web", env={**env, "DISPLAY": ":0"}, stdout=terminal).stderr
    url = os.read(screen, 4096).decode().split()[-1]
    for end in (screen, terminal):
        os.close(end)
    [file] = until(lambda: (grid.work / "opened").exists() and grid.read("opened").split())
    assert url in grid.read(file) and os.stat(file).st_mode & 0o077 == 0


def test_strangers_and_other_origins_get_nothing(grid):
    port, token = log_in(grid)
    page = ask(port, "GET", "/")
    assert page.status == 200 and page.getheader("X-Content-Type-Options") == "nosniff"
    policy = page.getheader("Content-Security-Policy")
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert ask(port, "GET", "/page/../../etc/passwd").status == 404

    unopened, lasting = code_of(grid.json("web"))["code"], grid.text("token", "create").strip()
    for bearer in (None, token + "0", unopened, "htcgrid_page_" + unopened, lasting):
        for path in ("/v1/jobs", "/v1/load", "/metrics", "/v1/history"):
            assert ask(port, "GET", path, token=bearer).status == 403, (bearer, path)
    assert ask(port, "POST", "/v1/login", {"code": token}).status == 403

    job = {"command": ["true"]}
    own = f"127.0.0.1:{port}"
    near = (f"http://127.0.0.1:{port + 1}", f"http://a.localhost:{port}", f"https://{own}")
    for origin in ("http://example.org", *near, "null"):
        assert ask(port, "POST", "/v1/jobs", job, token, Origin=origin).status == 403
        assert ask(port, "POST", "/v1/login", {"code": unopened}, Origin=origin).status == 403
        assert "Access-Control-Allow-Origin" not in ask(port, "OPTIONS", "/v1/jobs", Origin=origin).headers
    for host in (f"example.org:{port}", "a.localhost.example.org", "notlocalhost", "127.0.0.1.example", ""):
        for path in ("/", "/v1/jobs"):
            assert ask(port, "GET", path, token=token, Host=host, Origin=f"http://{host}").status == 403
    assert grid.json("list")["jobs"] == []
    for host in (own, "localhost:9000", "[::1]:9000", "a.localhost:9000"):
        assert ask(port, "POST", "/v1/jobs", job, token, Host=host, Origin=f"http://{host}").status == 200


def test_a_login_expires_and_makes_nothing_that_would_outlive_it(grid):
    port, token = log_in(grid)
    site = {"scheduler": "slurm"}
    for method, path in (("POST", "tokens"), ("POST", "tickets"), ("POST", "links"), ("PUT", "sites/a")):
        assert ask(port, method, f"/v1/{path}", site if method == "PUT" else None, token).status == 403
    link = grid.json("web")
    stored = grid.sql("select login::text from login") + grid.log()
    assert token[-32:] not in stored and code_of(link)["code"] not in stored
    minutes = "select round(extract(epoch from expires_at - created_at) / 60) from login order by 1"
    assert grid.sql(minutes).split() == ["10", "720"]

    grid.sql("update login set expires_at = now()")
    assert b"expired" in ask(port, "POST", "/v1/login", code_of(link)).body
    assert b"has ended" in ask(port, "GET", "/v1/jobs", token=token).body
    codes = [grid.api("POST", "/v1/links")[1]["code"] for _ in range(101)]
    assert grid.sql("select count(*) from login") == "100"
    assert [ask(port, "POST", "/v1/login", {"code": code}).status for code in codes[:2]] == [403, 200]


def test_a_remote_login_ends_with_its_proxy_or_token_and_each_keeps_to_its_port(gram):
    grid = gram.grid

    def log_in_remotely(**env):
        link = grid.json("web", env={**gram.env, **env})
        return json.loads(gram.stranger.request("POST", "/v1/login", json.dumps(code_of(link)))[1])

    proxy = gram.ca.issue("Ann").proxy(HOUR).save(grid.work / "brief")
    assert log_in_remotely(X509_USER_PROXY=str(proxy))["expires"] <= time.time() + 3601
    token = grid.json("token", "create", "--time", "2h")
    login = log_in_remotely(HTCGRID_TOKEN=token["token"])
    assert login["expires"] == token["expires"]

    client = Client(gram, token=login["token"])
    assert client.request("GET", "/v1/jobs", headers={"Origin": gram.url})[0] == 200
    assert client.request("GET", "/v1/jobs", headers={"Origin": "https://example.org"})[0] == 403
    assert b"not for the grid" in client.request("POST", "/wsrf/services/ManagedJobFactoryService", "<a/>")[1]
    port, local = log_in(grid)
    assert ask(port, "GET", "/v1/jobs", token=login["token"]).status == 403
    assert Client(gram, token=local).request("GET", "/v1/jobs")[0] == 403
    grid.cli("token", "revoke", token["id"])
    assert client.request("GET", "/v1/jobs")[0] == 403

    job = grid.submit("--", "true")
    for route in ("summary", "graph"):
        assert gram.client_for("Bob").request("GET", f"/v1/jobs/{job}/{route}")[0] == 404


@pytest.mark.slow
def test_the_history_adds_up_and_an_idle_gateway_takes_no_samples(grid):
    def points(within):
        history = grid.api("GET", f"/v1/history?within={within}")[1]
        assert len(history["points"]) <= 122
        return history["step"], history["points"]

    grid.cli("run", "--array", "1-50", "--", "true")
    grid.submit("--cpus", 2, "--", *GATED)
    until(lambda: points(10)[1][-1]["busy"] > 1.99)
    grid.open_gate()
    grid.cli("wait", "last")
    grid.cli("up", "--slots", 1)  # The first partition ends, and what it has done still counts.
    grid.cli("run", "--array", "1-9", "--", "true")
    # A sample is skipped if the last is under 4 seconds old, so a gap of 7 seconds may come before this one.
    until(lambda: grid.sql("select sum(tasks) from load_sample") == "60")
    rests = "select now() - max(ended_at) > '7s' from load_sample, pg_sleep(0.5)"
    until(lambda: grid.sql(rests) == "t")

    step, steps = points(120)
    assert step == 1 and sum(point["throughput"] for point in steps) == pytest.approx(60, abs=0.01)
    used = grid.json("usage")["usage"][0]["used_core_hours"] * 3600
    assert float(grid.sql("select sum(busy_seconds) from load_sample")) == pytest.approx(used, abs=0.01)
    assert [steps[-1][field] for field in ("slots", "busy", "throughput")] == [1, 0, 0]
    assert points(86400)[0] == 720 and grid.api("GET", "/v1/history?within=86401")[0] == 400


def failures_of(grid, job):
    summary = until(lambda: not (it := grid.api("GET", f"/v1/jobs/{job}/summary")[1])["ungrouped"] and it)
    return [(group["exit_code"], group["tasks"], group["message"]) for group in summary["failures"]]


def test_every_failure_is_grouped_a_part_at_a_time_and_retries_are_followed(grid):
    script = '[ ! -e mended$1 ] || exit 0; case $1 in *0) exit 0;; *1) echo "no row $1" >&2; exit 2;; esac'
    grid.write({"odd": f"#!/bin/sh\n{script}; exit $(($1 == 5 && HTCGRID_ATTEMPT > 1 ? 3 : 1))"})
    grid.cli("run", "--array", "1-6000", "--", "./odd", "{}", status=1)
    summary = grid.api("GET", "/v1/jobs/1/summary")[1]
    assert summary["command"] == ["./odd", "{}"] and summary["directory"] == str(grid.work)
    assert summary["ungrouped"] == 400
    assert len(summary["run_times"]) == 200 and summary["run_times"] == sorted(summary["run_times"])
    assert failures_of(grid, 1) == [(1, 4800, ""), (2, 600, "no row 1")]
    listed = grid.api("GET", f"/v1/jobs/1/failures?group={summary['failures'][1]['id']}&from=5000&limit=2")[1]
    assert (listed["indices"], listed["next"]) == ([5001, 5011], 5021)

    grid.cli("retry", "1.5")
    grid.cli("wait", 1, status=1)
    assert failures_of(grid, 1) == [(1, 4799, ""), (2, 600, "no row 1"), (3, 1, "")]
    grid.write({"mended1": ""})
    grid.cli("retry", "1.1")
    grid.cli("wait", 1, status=1)
    assert failures_of(grid, 1) == [(1, 4799, ""), (2, 599, "no row 11"), (3, 1, "")]


def test_the_grouped_graph_and_the_failures_agree_with_the_status_through_any_changes(grid):
    rng, tasks = random.Random(7), []
    for chain in range(40):
        for step in range(3):
            shell = f"[ $(({chain * 3 + step} % 7)) -gt $((2 - HTCGRID_ATTEMPT)) ]"
            after = [f"c{chain}_{'abc'[step - 1]}"] if step else []
            tasks.append({"name": f"c{chain}_{'abc'[step]}", "shell": shell, "after": after})
    job = grid.api("POST", "/v1/jobs", {"tasks": tasks, "hold": True, "open": True})[1]["id"]
    for turn in range(25):
        first = rng.randrange(1, 120)
        action = rng.choice(["release", "release", "release", "hold", "cancel", "retry"])
        grid.api("POST", f"/v1/jobs/{job}/{action}", {"tasks": {"first": first, "last": first + 25}})
        if turn % 10 == 9:
            added = {"tasks": [{"name": f"c{turn}_d", "shell": "false", "after": [f"c{turn}_a"]}]}
            assert grid.api("POST", f"/v1/jobs/{job}/tasks", added)[0] == 200
        grid.api("GET", f"/v1/jobs/{job}/grouped-graph")
        grid.api("GET", f"/v1/jobs/{job}/summary")
        counts = until(lambda: not {"ready", "running"} & set(now := grid.counts(job)) and now)
        groups = grid.api("GET", f"/v1/jobs/{job}/grouped-graph")[1]["groups"]
        assert +sum((Counter(group["counts"]) for group in groups), Counter()) == counts
        assert sum(tasks for _, tasks, _ in failures_of(grid, job)) == counts.get("failed", 0)
    assert [group["name"] for group in groups] == ["c*_a", "c*_b", "c*_c", "c*_d"] and len(counts) >= 4


def test_a_large_graph_is_cut_to_its_start_and_its_end(make_grid):
    grid = make_grid().up(1)
    edges = [{"parent": a, "child": b} for it in range(2, 100) for a, b in ((1, it), (it, 100))]
    job = {"command": ["true"], "array": [{"first": 1, "last": 100}], "hold": True}
    for description in ({**job, "edges": edges}, job):
        assert grid.api("POST", "/v1/jobs", description)[0] == 200
    whole = grid.api("GET", "/v1/jobs/1/graph")[1]
    assert whole["whole"] and len(whole["nodes"]) == 100 and len(whole["edges"]) == len(edges)
    cut = grid.api("GET", "/v1/jobs/1/graph?limit=4")[1]
    assert not cut["whole"] and [node["index"] for node in cut["nodes"]] == [1, 2, 99, 100]
    assert {(it["parent"], it["child"]) for it in cut["edges"]} == {(1, 2), (1, 99), (2, 100), (99, 100)}
    assert grid.api("GET", "/v1/jobs/2/graph")[1]["nodes"] == []


def test_a_wait_may_have_a_query_like_any_other_route(grid):
    job = grid.submit("--", "true")
    assert grid.api("POST", "/v1/wait?unused", {"jobs": [job], "timeout": 30})[0] == 200
