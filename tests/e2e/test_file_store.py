"""Large inputs, outputs and streams, which are files beside the database. See also scripts/large-file."""

import contextlib
import hashlib
import os
import random
import shutil
import socket
import subprocess
import threading
from pathlib import Path

import psutil
import pytest

from harness import SANITIZER, kill, needs_all, until
from site_mode import Site

M = 2**20
LARGE_FILE_BYTES = int(os.environ.get("HTCGRID_TEST_FILE_BYTES", 250 * M))
DATA = random.Random(1).randbytes(3 * M + 17)


def stored_files(grid):
    return [path for path in (grid.home / "files").rglob("*") if path.is_file()]


def bytes_in_database(grid):
    return int(grid.sql("select coalesce(sum(length(data)), 0) from output_chunk")) + int(
        grid.sql("select coalesce(sum(length(data)), 0) from file_piece")
    )


def test_large_items_are_files_and_a_purge_gives_their_room_back(grid):
    grid.write({"in": DATA})
    copy = ["run", "--input", "in", "--output", "out", "--", "sh", "-c", "cp in out; cat in; cat in >&2"]
    result = grid.cli(*copy)
    assert result.stdout == result.stderr == (grid.work / "out").read_bytes() == DATA
    assert bytes_in_database(grid) <= 2 * 32 * 1024 and len(stored_files(grid)) == 4
    grid.cli(*copy)
    grid.cli("purge", "1.1")
    assert len(stored_files(grid)) == 4
    grid.cli("purge", 1)
    assert grid.cli("cat", 2).stdout == DATA
    grid.cli("purge", 2)
    assert stored_files(grid) == []
    assert grid.cli(*copy).stdout == DATA


def test_an_output_of_several_chunks_is_linked_whole(grid):
    grid.cli("run", "--output", "out", "--", "sh", "-c", "seq 3000000 >out")
    assert (grid.work / "out").read_bytes() == grid.call("seq", 3_000_000).stdout
    assert grid.sql("select count(*), max(stored_size) from output_chunk") == f"3|{8 * M}"


def test_a_purge_empties_the_caches_of_nodes(grid):
    def copies():
        return grid.call(
            "grep", "-rl", "PRIVATE", grid.home / "partitions", grid.home / "scratch", status=None
        )

    grid.write({"in": "PRIVATE"})
    grid.cli("run", "--input", "in", "--", "test", "-s", "in")
    assert copies().stdout
    grid.cli("purge", 1)
    until(lambda: not copies().stdout)


def test_neither_a_task_nor_a_later_edit_alters_a_stored_file(grid):
    grid.write({"in": DATA, "own": DATA})
    spoil = "sha256sum <in; echo spoilt >>in"
    printed = grid.text("run", "--array", "1-4", "--input", "in", "--", "sh", "-c", spoil)
    assert printed == f"{hashlib.sha256(DATA).hexdigest()}  -\n" * 4
    grid.cli("run", "--output", "out", "--", "ln", grid.work / "own", "out")
    (grid.work / "own").write_text("edited")
    grid.cli("fetch", "last", "--to", "again")
    assert (grid.work / "again/out").read_bytes() == DATA


def test_an_input_that_the_store_has_lost_is_taken_again(grid):
    grid.write({"in": DATA})
    for _ in range(2):
        assert grid.text("run", "--input", "in", "--", "wc", "-c", "in") == f"{len(DATA)} in\n"
        [file] = stored_files(grid)
        file.unlink()


def test_an_upload_of_other_content_is_refused_and_the_right_one_then_taken(grid):
    path = f"/v1/files/{hashlib.sha256(DATA[:M]).hexdigest()}"
    status, reply = grid.api("PUT", path, bytes(M))
    assert status == 400 and "does not match" in str(reply)
    assert grid.api("PUT", path, DATA[:M]) == grid.api("PUT", path, bytes(M)) == (200, {"stored": True})
    assert [file.read_bytes() for file in stored_files(grid)] == [DATA[:M]]


def test_long_output_is_followed_as_it_comes_and_can_be_read_from_any_byte(grid):
    grid.write({"in": DATA})
    job = grid.submit("--", "sh", "-c", "echo small; sleep 0.5; cat in; until [ -e go ]; do sleep 0.05; done")
    follower = grid.start("htcgrid", "cat", job, "--follow", stdout=subprocess.PIPE)
    whole = b"small\n" + DATA
    assert follower.stdout.read(len(whole)) == whole
    for offset in (0, 3, M + 1, len(whole) - 1):
        url = f"http://localhost/v1/jobs/{job}.1/piece?part=1&offset={offset}"
        piece = grid.call("curl", "-sf", "--unix-socket", grid.home / "run/api.sock", url).stdout
        assert piece == whole[offset:][:M]
    [task] = grid.api("GET", f"/v1/jobs/{job}/output?unfinished=1&long=none")[1]["tasks"]
    assert (task["stdout"], task["overflow"][0]["size"]) == ("", len(whole))
    grid.open_gate()
    assert follower.stdout.read() == b"" and follower.wait() == 0


@pytest.mark.parametrize("second_end, status", [("same", 0), ("other", 2)])
def test_a_follower_compares_all_of_a_long_stream_when_its_task_runs_again(grid, second_end, status):
    grid.write({"in": DATA})
    script = f"""cat in; [ $HTCGRID_ATTEMPT = 1 ] || {{ echo {second_end}; exit; }}
        echo same; until [ -e go ]; do sleep 0.05; done; exit 1"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    job = grid.submit("--retries", 1, "--", "sh", "-c", script)
    run = grid.start("htcgrid", "cat", job, "--follow", bufsize=0, **pipes)
    first = b""
    while len(first) < len(DATA) + 5:
        first += run.stdout.read(M)
    grid.open_gate()
    rest, said = run.communicate()
    assert first == DATA + b"same\n" and rest == (b"" if status == 0 else DATA + b"other\n")
    assert (run.returncode, b"is shown again from the beginning" in said) == (status, status != 0)


def test_a_task_prints_on_while_the_gateway_is_away(grid):
    script = "until [ -e go ]; do sleep 0.05; done; seq 10000000; touch printed"
    job = grid.submit("--", "sh", "-c", script)
    grid.await_running(job)
    supervisor = psutil.Process(grid.supervisor())
    server = grid.pid("server")
    supervisor.suspend()
    try:
        os.kill(server, 9)
        grid.open_gate()
        until((grid.work / "printed").exists)
    finally:
        supervisor.resume()
    assert grid.cli("cat", job, "--follow").stdout == grid.call("seq", 10_000_000).stdout


class Relay:
    """Passes connections on to an address, and can cut them."""

    def __init__(self, port):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.port, self.sockets, self.passed = port, [], {"up": 0, "down": 0}
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        while True:
            try:
                near = self.listener.accept()[0]
            except OSError:
                return
            try:
                far = socket.create_connection(("127.0.0.1", self.port))
            except OSError:
                near.close()
                continue
            self.sockets += [near, far]
            for ends in ((near, far, "up"), (far, near, "down")):
                threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source, sink, direction):
        with contextlib.suppress(OSError):
            while data := source.recv(M):
                sink.sendall(data)
                self.passed[direction] += len(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        for one in self.sockets:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)


def peak_bytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def write_large_file(path):
    """Each piece begins differently, and the rest of it takes no room."""
    with path.open("wb") as file:
        for offset in range(0, LARGE_FILE_BYTES, M):
            file.seek(offset)
            file.write(b"%d" % offset)
        file.truncate(LARGE_FILE_BYTES)


def test_a_file_goes_in_and_out_of_a_node_without_shared_files_across_a_kill_and_a_cut(make_grid):
    grid = make_grid().up(0)
    relay = Relay(int((grid.home / "run/port").read_text()))
    grid.on_close.append(relay.listener.close)
    # The node does not see the home, and the gateway does not see the node's scratch directory.
    for name in ("disk", "scratch"):
        (grid.base / name).mkdir()
    apart = 'mount --bind "$1/disk" "$1/scratch" && mount -t tmpfs hidden "$1/home" && shift && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", apart, "sh", grid.base]
    ticket = grid.ticket("--dispatcher", relay.address)
    launcher = grid.start(
        *prefix, "htcgrid-launcher", "--scratch", grid.base / "scratch", "--slots", 2, ticket
    )
    write_large_file(grid.work / "in")
    measured = ["/usr/bin/time", "--format=%M", "--output=peak", "htcgrid", "run", "--site", "manual"]
    grid.await_launchers(1)
    run = grid.start(*measured, "--input", "in", "--output", "out", "--", "mv", "in", "out")
    peaks = []
    for direction in ("down", "up"):
        until(lambda: relay.passed[direction] > LARGE_FILE_BYTES / 5)
        relay.cut()
        until(lambda: relay.passed[direction] > LARGE_FILE_BYTES / 2)
        peaks.append(peak_bytes(server := grid.pid("server")))
        kill(server)
    while run.poll() is None:
        passed = relay.passed["up"]
        until(lambda: run.poll() is not None or relay.passed["up"] > passed + M)
    assert run.returncode == 0 and grid.reasons(1) == [[None]]
    grid.call("cmp", "in", "out")
    assert max(relay.passed.values()) < LARGE_FILE_BYTES + 40 * M
    node = [launcher.pid, *(child.pid for child in psutil.Process(launcher.pid).children())]
    peaks += [int(grid.read("peak")) * 1024, peak_bytes(grid.pid("server")), *map(peak_bytes, node)]
    print("The peaks of memory, in MB:", [round(peak / 1e6) for peak in peaks])
    assert SANITIZER or max(peaks) < 200e6


@needs_all
def test_output_waits_for_room_in_a_full_store_and_its_task_can_be_cancelled(machine, make_grid):
    grid = make_grid()
    (grid.home / "files").mkdir()
    machine.run("mount", "-t", "tmpfs", "-o", "size=40m,mode=700", "disk", grid.home / "files")
    grid.prefix = machine.enter
    grid.cli("up", "--slots", 4)
    endless = grid.submit("--", "yes")
    until(lambda: "has no room" in grid.log())
    waiting, unwanted = (grid.submit("--", "sh", "-c", f"seq 100000; touch {name}") for name in "ab")
    until((grid.work / "b").exists)
    grid.cli("cancel", unwanted)
    until(lambda: grid.counts(unwanted) == {"cancelled": 1})
    late = grid.submit("--", "sh", "-c", "seq 300000 & touch c")
    until((grid.work / "c").exists)
    assert grid.text("run", "echo", "small") == "small\n"
    grid.write({"in": DATA * 5})
    assert "has no room" in grid.refusal("run", "--input", "in", "--", "true")
    grid.cli("cancel", endless)
    until(lambda: grid.counts(endless) == {"cancelled": 1})
    assert grid.counts(waiting) == {"running": 1}
    grid.cli("purge", "--force", endless)
    assert grid.cli("cat", waiting, "--follow").stdout == grid.call("seq", 100_000).stdout
    assert grid.cli("cat", late, "--follow").stdout == grid.call("seq", 300_000).stdout


@needs_all
def test_a_site_may_add_a_store_which_all_its_roles_must_then_share(machine):
    with contextlib.closing(Site(machine)) as site:
        site.ann.write({"in": DATA})
        site.machine.give(site.ann.work / "in", "ann")
        settings = site.settings.read_text()

        def run_with_settings(text):
            site.settings.write_text(text)
            roles = [site.role("gateway"), site.role("dispatcher")]
            site.ann.cli("ticket", ticket := site.ann.work / f"ticket{len(text)}")
            roles.append(site.ann.start("htcgrid-launcher", "--scratch", site.ann.work, ticket))
            result = site.ann.cli("run", "--site", "manual", "--input", "in", "--", "cat", "in")
            assert result.stdout == site.ann.cli("cat", 1).stdout == DATA
            if text != settings:
                until(lambda: len(list(site.run.glob("files/*put/*"))) == 3)
                until(lambda: site.service.sql("select has_moved_items from installation") == "t")
                assert (
                    bytes_in_database(site.service) <= 2 * 32 * 1024 and site.ann.cli("cat", 1).stdout == DATA
                )
            for role in reversed(roles):
                role.terminate()
                role.wait()

        run_with_settings(settings)
        run_with_settings(f'files = "{site.run}/files"\n{settings}')
        assert len(list(site.run.glob("files/output/*/*"))) == 2
        shutil.move(site.run / "files", site.run / "moved")
        for text in (site.settings.read_text(), settings):
            site.settings.write_text(text)
            refusal = site.service.call("htcgridd", "dispatcher", "--config", site.settings, status=2).stderr
            assert b"set 'files' to the directory that all roles share" in refusal


def test_done_tasks_are_purged_by_range_and_a_file_that_another_task_needs_stays(grid):
    def task(content, command):
        digest = hashlib.sha256(content).hexdigest()
        grid.cli("run", "--stdin", "-", "--", "true", input=content)
        return {"shell": command, "inline_input": {"digest": digest}}

    tasks = [task(b"own", "cat"), task(b"shared", "cat"), task(b"shared", "test -e go && cat")]
    job = grid.api("POST", "/v1/jobs", {"tasks": tasks, "directory": str(grid.work)})[1]["id"]
    grid.cli("purge", 1, 2, 3)
    grid.cli("wait", job, status=1)
    assert grid.api("POST", f"/v1/jobs/{job}/purge-done?from=1&to=3")[0] == 409
    assert grid.text("cat", job) == "ownshared"
    assert grid.api("POST", f"/v1/jobs/{job}/purge-done?from=1&to=2")[0] == 200
    assert grid.sql("select size from file") == "6" and "purged" in grid.refusal("cat", f"{job}.2")
    grid.open_gate()
    grid.cli("retry", job)
    assert grid.text("cat", "--follow", f"{job}.3") == "shared"
