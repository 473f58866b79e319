"""One home on a shared file system, seen from several hosts; and copies of a home."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from gahp import Gahp
from harness import BIN, GATED, ROOT, is_alive, remove_tree, until
from hosts import Host, needs_root

BACK_UP, RESTORE, *_ = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/operating/backup.md").read_text(), re.S)
PYTHON = [sys.executable, "-Bc", "import htcgrid; htcgrid.Client().submit(['true'])"]
either_locks = pytest.mark.parametrize("locks", ["shared", "local"])


@pytest.fixture
def boot(make_grid):
    """Starts hosts that share one home. A takeover watches for a lease."""
    grid, hosts = make_grid(settings='lease = "6s"'), []
    grid.env["PYTHONPATH"] = str(ROOT / "cli/python")

    def make(name, locks="shared"):
        hosts.append(Host(grid, name, locks))
        return hosts[-1]

    yield make
    for host in hosts:
        host.crash()
    remove_tree(grid.home)


@needs_root
@either_locks
def test_every_client_on_another_host_reaches_the_gateway(boot, locks):
    first, second = boot("login1", locks), boot("login2", locks)
    here, there = first.grid.up(2), second.grid
    job = here.submit("--", *GATED)
    here.gated_pid()
    assert not (here.home / "run/host-ports").exists()
    # These take every pid that the gateway has on its host.
    there.call("sh", "-c", "for i in $(seq 100); do sleep infinity >/dev/null 2>&1 & done")
    bystanders, processes = second.processes(), here.json("info")["processes"]
    there.write({"x.dag": "JOB a {\nexecutable = /bin/true\n}\n", "in": "a\n"})
    assert there.text("run", "hostname") == "login1\n"
    commands = "list; up; info; top; dag --wait x.dag; farm -i in -o out cat; "
    commands += "site list; token create; ticket t; doctor"
    for command in commands.split(";"):
        there.cli(*command.split())
    assert there.read("out") == "a\n" and "@login1" in there.cli("web").stderr.decode()
    for command in (PYTHON, [BIN / "submit_poll_cancel"], ["htcgrid-info"]):
        there.call(*command)
    assert "runs on login1" not in " ".join(Gahp(there).ask("BLAH_PING", "htcgrid"))

    # These are about the gateway's own host, or need its database.
    for command in (
        *(["htcgrid", *words.split()] for words in ("up --slots 3 --grid", "env")),
        *(["htcgridd", *words.split()] for words in "supervise;serve;dispatcher;ticket t".split(";")),
        ["htcgrid-seg", "--once"],
    ):
        assert b"runs on login1" in there.call(*command, status=3).stderr, command

    assert set(bystanders) <= set(second.processes()) and not second.services()
    assert here.json("info")["processes"] == processes
    here.open_gate()
    there.cli("wait", job)
    assert here.reasons(job) == [[None]]

    there.cli("down")
    assert not first.services()
    assert there.text("run", "hostname") == "login2\n" == here.text("run", "hostname")


@needs_root
def test_the_port_for_other_hosts_serves_only_those_who_have_the_homes_key(boot):
    here, there = boot("login1").grid.up(0), boot("login2").grid
    there.cli("list")
    url = f"https://127.0.0.1:{(here.home / 'run/host-ports/127.0.0.1').read_text()}/v1/jobs"
    for key, is_served in (("hosts.pem", True), ("dispatcher.pem", False), (None, False)):
        options = ["--cert", here.home / "run" / key] if key else []
        assert (b"jobs" in there.call("curl", "-sk", *options, url, status=None).stdout) == is_served


@needs_root
@pytest.mark.slow
@either_locks
def test_two_hosts_submit_at_once_and_lose_nothing_when_either_is_killed(boot, locks):
    first, second = boot("login1", locks), boot("login2", locks)
    first.grid.up(2)
    loop = "for i in $(seq 9999); do id=$(htcgrid submit -- echo $0 $i) || exit; "
    loop += 'echo "$id $0 $i" >> acknowledged; done'

    def submit_from(*hosts):
        before = len(acknowledged())
        for host in hosts:
            host.grid.start("sh", "-c", loop, f"round-{len(host.grid.children)}")
        until(
            lambda: len({text.split()[0] for text in list(acknowledged().values())[before:]} - known)
            == len(hosts)
        )
        known.update(text.split()[0] for text in acknowledged().values())

    def acknowledged():
        path = first.grid.work / "acknowledged"
        return dict(line.split(" ", 1) for line in path.read_text().splitlines(True)) if path.exists() else {}

    known = set()
    submit_from(first, second)
    second.crash()
    second = boot("login2", locks)
    submit_from(second)
    first.crash()
    second.crash()
    survivor = boot("login2", locks).grid
    assert "if that host is gone" in survivor.refusal("up", status=3)
    survivor.cli("up", "--take-over")
    survivor.cli("wait", *acknowledged())
    assert {job: survivor.text("cat", job) for job in acknowledged()} == acknowledged()


@needs_root
@either_locks
def test_of_hosts_that_start_at_the_same_moment_one_runs_the_gateway(boot, locks):
    hosts = [boot(f"login{number}", locks) for number in range(4)]
    hosts[0].grid.up(0).cli("down")
    for _ in range(3):
        with ThreadPoolExecutor(len(hosts)) as pool:
            results = list(pool.map(lambda host: host.grid.cli("up", status=None), hosts))
        [winner] = [number for number, host in enumerate(hosts) if host.services()]
        assert [result.returncode for result in results] == [0] * len(hosts)
        assert sum(b", on login%d." % winner in result.stderr for result in results) == len(hosts) - 1
        hosts[winner].grid.cli("down")


@needs_root
def test_after_a_crash_only_the_same_host_starts_again_by_itself(boot):
    first, second = boot("login1", "local"), boot("login2", "local")
    job = first.grid.up(1).submit("--", *GATED)
    first.grid.gated_pid()
    first.crash()
    assert "htcgrid up --take-over" in second.grid.refusal("run", "true", status=3)
    rebooted = boot("login1", "local").grid
    rebooted.open_gate()
    assert rebooted.text("run", "hostname") == "login1\n"
    rebooted.cli("wait", job)


@needs_root
@either_locks
def test_two_hosts_with_one_name_do_not_share_a_gateway(boot, locks):
    first, second = boot("login", locks), boot("login", locks)
    first.grid.up(1)
    assert re.search("runs on another host.* named login", second.grid.refusal("up", "--slots", 1, status=3))
    assert not second.services() and first.grid.text("run", "echo", "well") == "well\n"


@needs_root
def test_a_host_that_is_renamed_keeps_its_gateway(boot):
    grid = boot("laptop").grid.up(1)
    grid.call("hostname", "visitor")
    until(lambda: grid.cli("list", status=None).returncode == 0)
    grid.call(*PYTHON)
    assert "is down" in grid.cli("down").stderr.decode()


@needs_root
def test_a_gateway_that_a_logout_has_stopped_is_free_for_any_host(boot):
    first, second = boot("login1"), boot("login2")
    first.grid.up(1)
    [supervisor] = [process for process in first.processes("htcgridd") if "supervise" in process.cmdline()]
    supervisor.terminate()
    until(lambda: not first.services())
    assert second.grid.text("run", "hostname") == "login2\n"


@needs_root
@pytest.mark.slow
def test_a_takeover_waits_for_silence_and_only_one_host_wins_it(boot):
    first, *others = (boot(f"login{number}", "local") for number in (1, 2, 3))
    first.grid.up(1).cli("run", "echo", "kept")
    job = first.grid.submit("--", *GATED)
    first.grid.gated_pid()
    assert "is alive on login1" in others[0].grid.refusal("up", "--take-over", status=3)
    with first.suspended("postgres"):  # The heartbeat alone is enough.
        assert "is alive on login1" in others[0].grid.refusal("up", "--take-over", status=3)
    first.crash()
    first.grid.open_gate()
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda host: host.grid.cli("up", "--take-over", status=None), others))
    [winner] = [host for host, result in zip(others, results) if result.returncode == 0]
    assert [host for host in others if host.services()] == [winner]
    winner.grid.cli("wait", job)
    assert winner.grid.text("cat", 1) == "kept\n"
    assert {path.name for path in (winner.grid.home / "database").iterdir()} == {"cluster", "reserve"}
    assert boot("login1", "local").grid.text("cat", 1) == "kept\n"


@needs_root
@pytest.mark.slow
@either_locks
def test_a_host_that_wakes_up_after_a_takeover_stops_at_once_and_harms_nothing(boot, locks):
    first, second = boot("login1", locks), boot("login2", locks)
    job = first.grid.up(1).submit("--", *GATED)
    first.grid.gated_pid()
    data = first.grid.home / "database/cluster/data"
    old_data = data.stat().st_ino
    with first.suspended():
        second.grid.cli("up", "--take-over")
        second.grid.gated_pid(attempt=2)
        assert data.stat().st_ino != old_data
        processes = second.grid.json("info")["processes"]
    until(lambda: len(first.processes()) == 1)  # That one is the host's own.
    assert first.grid.json("info")["processes"] == processes
    second.grid.open_gate()
    second.grid.cli("wait", job)
    assert second.grid.text("cat", job) == "attempt 2\n"


def test_a_takeover_that_was_cut_short_between_its_renames_loses_nothing(grid):
    grid.cli("run", "echo", "kept")
    grid.cli("down")
    (grid.home / "database/cluster").rename(grid.home / "database/next-cluster")
    grid.cli("up")
    assert grid.text("cat", 1) == "kept\n"


@needs_root
def test_a_home_from_before_the_host_record_is_known_by_its_lock_and_pid_file(boot):
    first, second = boot("login1"), boot("login2")
    first.grid.up(1).cli("run", "echo", "kept")
    with first.suspended():
        for name in ("host.lock", "copies"):
            second.grid.call("rm", "-r", second.grid.home / "run" / name)
        assert "is alive on login1" in second.grid.refusal("up", "--take-over", status=3)
        first.crash()
    assert "runs on login1" in second.grid.refusal("up", status=3)
    last_checkpoint = second.grid.home / "database/cluster/data/global/pg_control"
    second.grid.call("touch", "-d", "2 hours ago", last_checkpoint)
    second.grid.cli("up")
    assert second.grid.text("cat", 1) == "kept\n"


@needs_root
def test_a_backup_is_restored_on_another_host(boot):
    first, second = boot("login1"), boot("login2")
    first.grid.up(1).cli("run", "echo", "kept")
    first.grid.call("bash", "-euo", "pipefail", "-c", BACK_UP)
    first.crash()
    remove_tree(first.grid.home)
    second.grid.call("bash", "-euo", "pipefail", "-c", RESTORE)
    assert second.grid.text("cat", 1) == "kept\n"


@needs_root
def test_a_copy_does_not_start_while_its_original_runs_on_another_host(boot):
    first, second = boot("login1", "local"), boot("login2", "local")
    first.grid.up(0).cli("down")
    copy = first.grid.base / "copy"
    first.grid.call("cp", "-a", first.grid.home, copy)
    first.grid.cli("up")
    assert "the second is running on login1" in second.grid.refusal("up", env={"HTCGRID_HOME": str(copy)})


def test_a_home_and_its_copy_never_run_at_once(make_grid):
    original, copy = make_grid().up(1), make_grid()
    job = original.submit("--", *GATED)
    task = original.gated_pid()
    remove_tree(copy.home)
    original.call("bash", "-euo", "pipefail", "-c", BACK_UP + 'cp -a "$home"/partitions backup')
    (original.work / "backup").rename(copy.home)
    for command in (["up"], ["run", "true"]):
        assert f"HTCGRID_HOME={original.home} htcgrid down" in copy.refusal(*command).replace("'", "")
    assert "a copy of this home runs" in copy.text("doctor", status=1)
    copy.cli("down")
    assert is_alive(task)

    original.cli("down")
    original.open_gate()
    copy.cli("up")
    copy.cli("wait", job)
    assert "copies of one home" in original.refusal("up")

    # A new home at the old path has nothing to do with either.
    remove_tree(original.home)
    original.cli("up")
    copy.cli("down")
    copy.cli("up")


def test_a_copy_that_does_not_know_its_original_leaves_its_processes_alone(make_grid):
    original, copy = make_grid().up(1), make_grid()
    job = original.submit("--", *GATED)
    task = original.gated_pid()
    processes = original.json("info")["processes"]
    remove_tree(copy.home)
    original.call("bash", "-euo", "pipefail", "-c", BACK_UP + 'cp -a "$home"/partitions backup')
    (original.work / "backup").rename(copy.home)
    (copy.home / "run/copies").unlink()  # An earlier release kept no such note.
    copy.cli("down")
    assert is_alive(task) and original.json("info")["processes"] == processes
    original.open_gate()
    original.cli("wait", job)
    assert original.reasons(job) == [[None]]


def test_a_home_by_another_path_is_no_copy(grid):
    (grid.base / "link").symlink_to(grid.home)
    grid.cli("down")
    grid.cli("up", env={"HTCGRID_HOME": str(grid.base / "link")})
    grid.cli("down")
    moved = grid.home.rename(grid.base / "moved")
    grid.home.symlink_to(moved)
    assert grid.text("run", "echo", "well") == "well\n"
