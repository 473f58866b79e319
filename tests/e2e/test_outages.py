"""A full disk, silent database connections and stopped services are named, and work goes on afterwards."""

import contextlib
import os
import select
import socket
import subprocess
import threading

import pytest

from harness import GATED, is_alive, kill, needs_all, stopped, until
from site_mode import Site

DISK_FULL = "the disk of the database or file store is full"


@pytest.fixture
def small_grid(machine, make_grid):
    """Its home is on a file system of its own, which only processes on `machine` see."""
    grid = make_grid()
    machine.run("mount", "-t", "tmpfs", "-o", "size=300m,mode=700", "disk", grid.home)
    grid.prefix = machine.enter
    grid.cli("up", "--slots", 2)
    return grid


@pytest.fixture
def site(machine):
    made = Site(machine)
    yield made
    made.close()


def metrics(grid):
    lines = grid.text("info", "--format", "prometheus").replace('queue="default",', "").splitlines()
    return dict(line.rsplit(" ", 1) for line in lines if line[0] != "#")


@needs_all
def test_a_full_disk_is_named_and_cancel_and_purge_still_work(small_grid):
    grid = small_grid
    old = grid.submit("--array", "1-20", "--", "head", "-c", 500_000, "/dev/urandom")
    grid.cli("wait", old)
    doomed = grid.submit("--array", "1-1000", "--", *GATED)
    pid = grid.gated_pid()
    grid.await_running(doomed, 2)
    kept = grid.submit("--array", "1-20", "--", "sh", "-c", "echo {} >> starts")
    grid.call("cp", "/dev/zero", grid.home / "filler", status=1)

    assert f"waits because {DISK_FULL}" in grid.text("why", kept)
    assert DISK_FULL in grid.json("info")["problem"]
    assert {"htcgrid_up": "0", 'htcgrid_outage{cause="disk_full"}': "1"}.items() <= metrics(grid).items()
    grid.cli("cancel", doomed)
    grid.cli("wait", doomed, status=1)
    assert not is_alive(pid) and grid.counts(doomed) == {"cancelled": 1000}
    grid.cli("purge", old, doomed)
    assert [job["id"] for job in grid.json("list")["jobs"]] == [kept]

    grid.cli("down")
    grid.cli("up")
    grid.call("rm", grid.home / "filler")
    grid.cli("wait", kept)
    assert sorted(map(int, grid.read("starts").split())) == list(range(1, 21))
    until(lambda: metrics(grid)["htcgrid_up"] == "1")


@needs_all
def test_purging_makes_room_on_a_disk_that_output_has_filled(small_grid):
    grid = small_grid
    chatty = ["--", "sh", "-c", "head -c 1000000 /dev/urandom; sleep 0.1"]
    old = grid.submit("--array", "1-30", *chatty)
    grid.cli("wait", old)
    endless = grid.submit("--array", "1-1000", *chatty)
    until(lambda: DISK_FULL in grid.text("why", endless, status=None))
    grid.cli("cancel", endless)
    job = grid.submit("--", "echo", "room")
    grid.cli("purge", old)
    grid.cli("wait", job)
    assert grid.text("cat", job) == "room\n"


@needs_all
def test_stopped_services_show_in_why_and_in_all_that_is_published(site):
    ann = site.ann
    site.role("gateway")
    dispatcher, controller = site.role("dispatcher"), site.role("controller")
    running = ann.submit("--", *GATED)
    assert "start one with 'htcgrid ticket', or ask the administrator" in ann.text("why", running)
    ann.cli("ticket", "my.ticket")
    ann.launcher("my.ticket", "--slots", 2)
    wide = ann.submit("--cpus", 3, "--", "true")
    ann.await_running(running)
    healthy = {"htcgrid_up": "1", 'htcgrid_slots{state="free"}': "1"}
    until(lambda: healthy.items() <= metrics(ann).items())

    with stopped(controller.pid):
        until(lambda: "no running partition suits it, and no controller is working" in ann.text("why", wide))
        assert "At present no controller is working, so no partition is ordered" in ann.text("why", running)
    until(lambda: healthy.items() <= metrics(ann).items())

    kill(dispatcher.pid)
    kill(controller.pid)
    outage = "no dispatcher is working and no controller is working"
    until(lambda: outage in (ann.json("info")["problem"] or ""))
    job = ann.submit("--", "true")
    assert f"waits because {outage}, so no task is started" in ann.text("why", job)
    assert f"at its last report. At present {outage}" in ann.text("why", running)
    assert {
        "htcgrid_up": "0",
        'htcgrid_slots{state="free"}': "0",
        'htcgrid_outage{cause="dispatcher"}': "1",
        'htcgrid_outage{cause="controller"}': "1",
        'htcgrid_outage{cause="disk_full"}': "0",
    }.items() <= metrics(ann).items()
    ldif = set(ann.call("htcgrid-info", status=None).stdout.decode().splitlines())
    assert {
        "GlueCEStateStatus: Closed",
        "GlueCEStateFreeJobSlots: 0",
        "GLUE2EndpointHealthState: critical",
        "GLUE2ComputingShareFreeSlots: 0",
    } <= ldif
    assert ann.json("info")["load"]["outages"] == ["dispatcher", "controller"]

    site.role("dispatcher")
    site.role("controller")
    ann.cli("wait", job)
    until(lambda: metrics(ann)["htcgrid_up"] == "1")


class Relay:
    """Passes connections on to PostgreSQL. Once armed, those that are open fall silent in a transaction."""

    def __init__(self, directory, target):
        self.target, self.era, self.is_armed, self.sockets = target, 0, False, []
        directory.mkdir()
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(directory / target.name))
        os.chmod(directory / target.name, 0o777)
        self.listener.listen(100)
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                pair = self.listener.accept()[0], socket.socket(socket.AF_UNIX)
                self.sockets += pair
                pair[1].connect(str(self.target))
                threading.Thread(target=self.forward, args=(*pair, self.era), daemon=True).start()

    def forward(self, client, server, era):
        in_transaction = b"Z\0\0\0\5T"
        with contextlib.suppress(OSError, ValueError):
            while source := select.select([client, server], [], [])[0][0]:
                data = source.recv(65536)
                if era != self.era:
                    return
                if not data:
                    break
                (server if source is client else client).sendall(data)
                if self.is_armed and source is server and data.endswith(in_transaction):
                    self.is_armed, self.era = False, self.era + 1
        client.close()
        server.close()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        for one in (self.listener, *self.sockets):
            one.close()


@needs_all
def test_connections_that_fall_silent_in_a_transaction_are_given_up_and_logged(site):
    ann = site.ann
    with contextlib.closing(Relay(site.base / "relay", site.run / ".s.PGSQL.5432")) as relay:
        direct = site.settings.read_text()
        site.settings.write_text(direct.replace(f"host={site.run}", f"host={site.base}/relay"))
        _, dispatcher, _ = map(site.role, ("gateway", "dispatcher", "controller"))
        ann.cli("ticket", "my.ticket")
        ann.launcher("my.ticket", "--slots", 2)
        job = ann.submit("--array", "1-30", "--", "sh", "-c", "echo {} >> starts; " + GATED[2])
        ann.await_running(job, 2)
        relay.is_armed = True
        ann.open_gate()
        until(lambda: "gave up a connection to the task database that was silent" in dispatcher.log())
        ann.cli("wait", job)
        assert sorted(map(int, ann.read("starts").split())) == list(range(1, 31))
        until(lambda: metrics(ann)["htcgrid_up"] == "1")


def test_a_statement_that_waits_for_a_lock_is_logged_and_not_given_up(make_grid):
    grid = make_grid().up(0)
    with grid.locked("job"):
        submit = grid.start("htcgrid", "submit", "--", "true", stdout=subprocess.PIPE)
        until(lambda: "has been busy with one statement" in grid.log())
    assert submit.communicate()[0] == b"1\n" and "gave up" not in grid.log()
