"""Launchers and dispatchers that are started by hand, and the network between them."""

import re
import signal
import socket
import ssl
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from harness import BUILD, GATED, kill, stopped, until


def dead_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def own_address(grid):
    return "127.0.0.1:" + (grid.home / "run" / "port").read_text()


def test_pitfall_19_wrong_and_stepping_clocks_expire_nothing_and_bend_no_duration(make_grid):
    grid = make_grid(settings='lease = "4s"').up(0)
    ticket = grid.ticket("--time", "5m")
    library = BUILD / "tests" / "libwrong_clock.so"
    clocks = [grid.base / "fast", grid.base / "slow"]
    for clock, offset in zip(clocks, ("600", "-600")):
        clock.write_text(offset)
        grid.launcher(
            ticket,
            "--slots",
            1,
            "--log",
            f"{clock}.log",
            env={"LD_PRELOAD": str(library), "WRONG_CLOCK": str(clock)},
        )
    began = time.time()
    job = grid.submit("--array", "1-2", "--time", "4m", "--", *GATED)
    grid.await_running(job, 2)
    logged = [
        time.mktime(time.strptime(clock.with_suffix(".log").read_text()[:19], "%Y-%m-%d %H:%M:%S"))
        for clock in clocks
    ]
    assert logged[0] - logged[1] > 1000, "the clocks are not really apart"

    clocks[0].write_text("-7200")
    clocks[1].write_text("7200")
    stepped = grid.sql("select now()")
    until(lambda: grid.sql(f"select min(expires_at) > '{stepped}'::timestamptz + '9s' from launcher") == "t")
    grid.open_gate()
    grid.cli("wait", job)
    assert grid.reasons(job) == [[None]] * 2
    for task in grid.tasks(job):
        [attempt] = task["history"]
        assert began - 1 < attempt["started"] < attempt["ended"] - 4 < time.time()


def test_pitfall_20_past_its_descriptors_a_dispatcher_says_so_and_keeps_working(make_grid):
    grid = make_grid().up(0)
    log = grid.base / "dispatcher.log"
    with log.open("w") as stderr:
        _, address = grid.dispatcher(prefix=["prlimit", "--nofile=64"], stderr=stderr)
    ticket = grid.ticket("--dispatcher", address)
    logs = [grid.base / f"{number}.log" for number in range(200)]
    for path in logs:
        path.touch()  # A launcher that is slow to start has not yet made its log when we first read it.
    launchers = [grid.launcher(ticket, "--slots", 1, "--log", path) for path in logs]
    until(lambda: "the limit on open files is 64" in log.read_text())
    grid.await_launchers(40)
    assert grid.text("run", "--array", "1-200", "--", "echo", "{}").split() == [str(n) for n in range(1, 201)]

    admitted = [launcher for launcher, path in zip(launchers, logs) if "connected to" in path.read_text()]
    assert len(admitted) == 40
    for launcher in admitted:
        assert all(link.status != psutil.CONN_LISTEN for link in psutil.Process(launcher.pid).connections())
        launcher.terminate()
    until(lambda: sum("connected to" in path.read_text() for path in logs) == 80)
    assert all(launcher.poll() is None for launcher in launchers if launcher not in admitted)


def test_pitfall_20_a_launcher_fails_over_from_dead_killed_and_frozen_dispatchers(make_grid):
    grid = make_grid(settings='lease = "10s"').up(0)
    (first, first_address), (second, second_address) = grid.dispatcher(), grid.dispatcher()
    addresses = [dead_address(), first_address, second_address, own_address(grid)]
    log = grid.base / "launcher.log"
    grid.launcher(
        grid.ticket(*(f"--dispatcher={address}" for address in addresses)), "--slots", 2, "--log", log
    )
    job = grid.submit("--array", "1-20", "--", *GATED)
    grid.await_running(job, 2)
    kill(first.pid)
    until(lambda: f"connected to {second_address}" in log.read_text())
    # It is frozen at the worst moment: within a transaction that has locked the launcher and the job.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    obstacle = grid.start("psql", grid.database(), "-XAtq", **pipes)
    obstacle.stdin.write("begin; select id from job for update;\n")
    assert obstacle.stdout.readline() == f"{job}\n"
    grid.open_gate()
    until(lambda: grid.sql("select pid from pg_locks where not granted"))
    with stopped(second.pid):
        obstacle.communicate("commit;\n")
        grid.cli("wait", job)
    assert re.findall(r"connected to (\S+)", log.read_text()) == addresses[1:]
    assert grid.reasons(job) == [[None]] * 20


def test_two_dispatchers_share_one_job(make_grid):
    grid = make_grid().up(1)
    grid.launcher(grid.ticket("--dispatcher", grid.dispatcher()[1]), "--slots", 1)
    grid.await_launchers(2)
    grid.cli("run", "--array", "1-2000", "--", "sh", "-c", "echo {} >> seen")
    assert sorted(map(int, (grid.work / "seen").read_text().split())) == list(range(1, 2001))
    assert grid.sql("select count(distinct launcher_id) from attempt") == "2"


def test_prefetched_tasks_go_back_to_an_idle_launcher(make_grid):
    grid = make_grid().up(1)
    script = "[ {} != 300 ] || { touch stuck; until [ -e go ]; do sleep 0.05; done; }"
    job = grid.submit("--array", "1-400", "--", "sh", "-c", script)
    until((grid.work / "stuck").exists)
    grid.launcher(grid.ticket(), "--slots", 1)
    until(lambda: grid.counts(job) == {"done": 399, "running": 1})
    assert {task["attempts"] for task in grid.tasks(job)} == {1}


def test_pitfall_22_wake_ups_are_merged(make_grid):
    grid = make_grid().up(0)
    listener = grid.start("psql", grid.database(), "-XAt", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    listener.stdin.write(b"listen htcgrid;\n")
    listener.stdin.flush()
    assert listener.stdout.readline() == b"LISTEN\n"
    job = {"command": ["true"], "array": [{"first": 1, "last": 1000}]}
    began = time.monotonic()
    with ThreadPoolExecutor(64) as pool:
        replies = list(pool.map(lambda _: grid.api("POST", "/v1/jobs", job), range(640)))
    assert len({reply["id"] for _, reply in replies}) == 640
    notifications = listener.communicate(b"select 1;\n")[0].count(b"Asynchronous notification")
    # At most one each 20 ms, however fast or slow this machine is.
    assert 1 <= notifications <= (time.monotonic() - began) / 0.02 + 1


def test_pitfall_22_work_and_cancels_arrive_with_no_listener(make_grid):
    grid = make_grid().up(0)
    grid.launcher(grid.ticket("--dispatcher", grid.dispatcher()[1]))
    grid.await_launchers(1)
    query = "select pid from pg_stat_activity where query ~ '^listen|^select pg_notify'"
    until(lambda: len(grid.sql(query).split()) == 2)
    with stopped(*map(int, grid.sql(query).split())):
        job = grid.submit("--", *GATED)
        grid.gated_pid()
        grid.cli("cancel", job)
        grid.cli("wait", job, status=1)
    assert grid.reasons(job) == [["cancelled"]]


def test_a_launcher_that_is_told_to_leave_hands_its_tasks_back(make_grid):
    grid = make_grid(settings="max_losses = 0").up(0)
    launcher = grid.launcher(grid.ticket(), "--slots", 1)
    job = grid.submit("--", *GATED)
    grid.await_running(job)
    launcher.send_signal(signal.SIGTERM)
    assert launcher.wait() == 0
    assert (grid.counts(job), grid.reasons(job)) == ({"ready": 1}, [["launcher_stopped"]])
    assert grid.json("info")["slots"]["total"] == 0


def test_a_partition_takes_only_its_project_and_what_fits_its_time(make_grid):
    grid = make_grid().up(0)
    other_project = grid.submit("--project", "b", "--", "true")
    too_long = grid.submit("--project", "a", "--time", "2h", "--", "true")
    grid.launcher(grid.ticket("--project", "a", "--time", "1h"))
    grid.cli("run", "--project", "a", "--time", "50m", "--", "true")
    assert "project" in grid.text("why", other_project)
    assert "it needs 2h of time" in grid.text("why", too_long)


def test_a_launcher_needs_the_secret_in_a_private_file(make_grid):
    grid = make_grid().up(1)
    ticket = grid.ticket()
    secret = re.search(r"secret = .(\w+)", ticket.read_text())[1]
    assert secret not in grid.sql("select partition::text from partition")
    ticket.write_text(ticket.read_text().replace(secret, "guess"))
    assert (
        b"no partition has that number and secret" in grid.call("htcgrid-launcher", ticket, status=3).stderr
    )
    refused = grid.json("admin", "audit", "--action", "refused")
    assert (refused["protocol"], refused["address"]) == ("launcher", "127.0.0.1")
    ticket.chmod(0o644)
    assert b"chmod 600" in grid.call("htcgrid-launcher", ticket, status=2).stderr


def test_a_launcher_tells_nothing_to_a_dispatcher_with_another_certificate(make_grid):
    grid, stranger = make_grid().up(0), make_grid().up(0)
    ticket = grid.ticket("--dispatcher", own_address(stranger))
    result = grid.call("htcgrid-launcher", "--patience", "1s", ticket, status=3)
    assert b"certificate verify failed" in result.stderr
    assert "refused a launcher" not in (stranger.home / "log" / "server.log").read_text()


def test_garbage_on_the_dispatchers_port_is_dropped_and_harms_nobody(grid):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    host, port = own_address(grid).split(":")
    server = grid.pid("server")
    a_report = b"\0\0\0\2\x12\0"
    for garbage in (struct.pack(">I", 2**21), b"\0\0\0\3\xff\xff\xff", a_report):
        with context.wrap_socket(socket.create_connection((host, int(port)), timeout=60)) as link:
            link.sendall(garbage)
            assert link.recv(100) == b""
    with socket.create_connection((host, int(port))):
        assert grid.text("run", "--", "echo", "fine") == "fine\n"
    assert grid.pid("server") == server
