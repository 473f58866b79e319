"""What a task is given, and what becomes of its processes."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from harness import GATED, is_alive, kill, until

STUBBORN_FAMILY = """
trap 'touch got-term' TERM
sh -c 'trap "" TERM; echo $$ >> family; exec sleep 1000' &
setsid sh -c 'echo $$ >> family; exec sleep 1000' &
(setsid sh -c 'trap "" TERM; echo $$ >> family; exec sleep 1000' &)
while :; do wait; done
"""
NAME_SURVIVORS = "for pid in $(cat family); do if kill -0 $pid 2>/dev/null; then echo $pid; fi; done"


def family(grid):
    path = grid.work / "family"
    until(lambda: path.exists() and len(path.read_text().split()) == 3)
    return [int(pid) for pid in path.read_text().split()]


def environment_of(grid, *options, **more):
    lines = grid.cli("run", *options, "--", "env", "-0", **more).stdout.split(b"\0")[:-1]
    return dict(os.fsdecode(line).split("=", 1) for line in lines)


@pytest.mark.parametrize("reason", ["cancelled", "time_limit"])
def test_pitfall_1_no_descendant_outlives_its_task_or_shares_its_slot(make_grid, reason):
    grid = make_grid(settings='kill_grace = "1s"').up(1)
    job = grid.submit(
        *(["--time", "3s"] if reason == "time_limit" else []), "--", "sh", "-c", STUBBORN_FAMILY
    )
    pids = family(grid)
    successor = grid.submit("--", "sh", "-c", NAME_SURVIVORS)
    if reason == "cancelled":
        grid.cli("cancel", job)
    grid.cli("wait", job, status=1)
    assert not any(map(is_alive, pids))
    assert (grid.work / "got-term").exists()
    [task] = grid.tasks(job)
    assert (task["reason"], task["signal"]) == (reason, signal.SIGKILL)
    grid.cli("wait", successor)
    assert grid.text("cat", successor) == ""


def test_pitfall_2_tasks_die_with_their_launcher_and_are_queued_again(make_grid):
    grid = make_grid().up(5)
    job = grid.submit("--array", "1-4", "--", *GATED)
    grid.submit("--", "sh", "-c", STUBBORN_FAMILY)
    pids = [grid.gated_pid(index) for index in range(1, 5)] + family(grid)
    kill(grid.pid("launcher"))
    until(lambda: not any(map(is_alive, pids)))
    grid.open_gate()
    grid.cli("wait", job)
    assert grid.reasons(job) == [["launcher_lost", None]] * 4
    assert grid.text("cat", job) == "attempt 2\n" * 4
    assert "lost its launcher" in grid.text("status", f"{job}.1")


def test_a_task_does_not_outlive_its_shepherd_either(make_grid):
    grid = make_grid(settings="max_losses = 0").up(2)
    bystander = grid.submit("--", *GATED)
    job = grid.submit("--", "sh", "-c", "echo $PPID > shepherd\n" + STUBBORN_FAMILY)
    pids = family(grid)
    kill(int((grid.work / "shepherd").read_text()))
    grid.cli("wait", job, status=1)
    assert not any(map(is_alive, pids))
    grid.open_gate()
    grid.cli("wait", bystander)
    assert grid.reasons(job) + grid.reasons(bystander) == [["launcher_lost"], [None]]


def test_pitfall_3_only_the_task_that_takes_too_much_memory_dies(grid):
    healthy = grid.submit("--memory", "100M", "--", *GATED)
    grid.gated_pid()
    glutton = "import time; held = b'x' * 2**30; time.sleep(1000)"
    message = grid.refusal("run", "--memory", "100M", "--", sys.executable, "-c", glutton, status=128 + 9)
    assert "out of memory" in message and "It had 100M" in message
    [task] = grid.tasks("last")
    assert task["reason"] == "out_of_memory" and task["history"][0]["peak_memory"] > 100 * 2**20
    grid.open_gate()
    grid.cli("wait", healthy)


def test_pitfall_3_memory_is_summed_over_processes_but_shared_pages_count_once(grid):
    apart = "import os, time; os.fork(); os.fork(); held = b'x' * (60 << 20); time.sleep(1000)"
    grid.cli("run", "--memory", "150M", "--", sys.executable, "-c", apart, status=128 + 9)
    assert grid.reasons("last") == [["out_of_memory"]]
    shared = "import os, time; held = b'x' * (60 << 20); os.fork(); os.fork(); time.sleep(0.5)"
    grid.cli("run", "--memory", "150M", "--", sys.executable, "-c", shared)


def test_a_task_has_the_ulimits_of_its_submitter_and_not_those_of_the_gateways_shell(make_grid):
    grid = make_grid().up(1)
    grid.cli("down")
    grid.call("sh", "-c", "ulimit -Ss 4096; ulimit -Sn 512; htcgrid up")
    show = "htcgrid run -- sh -c 'ulimit -Ss; ulimit -Sn'"
    assert grid.call("sh", "-c", f"ulimit -Ss 6000; ulimit -Sn 99; {show}").stdout == b"6000\n99\n"
    assert grid.call("sh", "-c", f"ulimit -Ss 5000; ulimit -Sn 700; {show}").stdout == b"5000\n700\n"


def test_mapped_files_do_not_count_as_memory(grid):
    (grid.work / "database").write_bytes(b"x" * (200 << 20))
    search = (
        "import mmap, time; file = open('database')\n"
        "pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)\n"
        "for _ in range(3): pages.find(b'y'); time.sleep(0.2)"
    )
    grid.cli("run", "--memory", "60M", "--", sys.executable, "-c", search)
    assert grid.tasks("last")[0]["history"][0]["peak_memory"] < 60 << 20


def test_pitfall_3_every_attempt_records_peak_memory_and_cpu_time(grid):
    work = "import time\nheld = b'x' * (50 << 20)\nwhile time.process_time() < 0.3: pass"
    grid.cli("run", "--", "sh", "-c", '"$0" -c "$1"; true', sys.executable, work)
    [attempt] = grid.tasks("last")[0]["history"]
    assert 50 << 20 < attempt["peak_memory"] < 100 << 20
    assert 0.29 < attempt["cpu_time"] <= attempt["ended"] - attempt["started"] + 0.05


@pytest.mark.parametrize("count", [1, 2])
def test_pitfall_4_a_launcher_hands_out_only_the_cores_and_gpus_it_was_granted(make_grid, count):
    cpus = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))[-count:]]
    if len(cpus) < count:
        pytest.skip("needs two cores")
    grid = make_grid().up(0)
    grid.launcher(
        grid.ticket(), prefix=["taskset", "-c", ",".join(cpus)], env={"CUDA_VISIBLE_DEVICES": "4,6"}
    )
    grid.await_launchers(1)
    capacity = grid.json("info")["partitions"][0]["capacity"]
    assert (capacity["cores"], capacity["gpus"]) == (count, 2)

    show = "echo $CUDA_VISIBLE_DEVICES $(taskset -pc $$ | cut -d: -f2); until [ -e go ]; do sleep 0.05; done"
    job = grid.submit("--array", f"1-{count}", "--gpus", 1, "--pin", "--", "sh", "-c", show)
    grid.await_running(job, count)
    grid.open_gate()
    grid.cli("wait", job)
    assert sorted(line.split() for line in grid.text("cat", job).splitlines()) == [
        *map(list, zip("46", cpus))
    ]

    plain = environment_of(grid, "--cpus", count, env={"CUDA_VISIBLE_DEVICES": "0", "OMP_NUM_THREADS": "64"})
    assert (plain["CUDA_VISIBLE_DEVICES"], plain["OMP_NUM_THREADS"]) == ("", str(count))
    assert environment_of(grid, "--env", "CUDA_VISIBLE_DEVICES=0")["CUDA_VISIBLE_DEVICES"] == "0"
    assert grid.text("run", "--clean-env", "--", "env", "-u", "OMP_NUM_THREADS", "nproc") == f"{count}\n"
    assert environment_of(grid, "--gpus", 2)["CUDA_VISIBLE_DEVICES"] == "4,6"


def test_pitfall_5_neither_the_services_nor_an_outer_jobs_environment_reaches_a_task(make_grid):
    private = {"MARKER": "x", "PGPASSWORD": "secret", "SLURM_CPU_BIND": "mask"}
    grid = make_grid().up(1, env=private)
    assert not private.keys() & psutil.Process(grid.pid("launcher")).environ().keys()
    outer = {
        "SLURM_JOB_ID": "9",
        "SLURM_CPU_BIND": "x",
        "PBS_JOBID": "9",
        "TMPDIR": "/gone",
        "HTCGRID_TASK_INDEX": "77",
        "HTCGRID_DATABASE": "password=x",
        "MINE": "kept",
        "OVER": "old",
    }
    seen = environment_of(grid, "--env", "OVER=new", env=outer)
    user = psutil.Process().username()
    assert seen.pop("HTCGRID_JOB_CREDENTIAL")
    assert seen == {
        **grid.env,
        "MINE": "kept",
        "OVER": "new",
        "PWD": str(grid.work),
        "USER": user,
        "LOGNAME": user,
        "OMP_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "HTCGRID_CPUS": "1",
        "HTCGRID_SITE": "local",
        "HTCGRID_JOB_ID": "1",
        "HTCGRID_TASK_INDEX": "1",
        "HTCGRID_ATTEMPT": "1",
    }
    clean = environment_of(grid, "--clean-env", "--env", "MINE", "--env", "OMP_NUM_THREADS=3", env=outer)
    assert (clean["MINE"], clean["OMP_NUM_THREADS"], clean.get("OVER")) == ("kept", "3", None)


def test_pitfall_6_arguments_variables_directories_and_output_are_bytes(grid):
    awkward = [
        b"",
        b"'\"\\",
        b"$(touch hacked)",
        b"two\nlines",
        b"\xff",
        b"{}",
        b"[a,b]",
        b"--",
        b"--help",
        b" ",
    ]
    directory = os.fsencode(grid.work) + b"/dir \xff\n'"
    os.mkdir(directory)
    value = b"".join(awkward)
    script = 'printf "%s\\0" "$@" "$INHERITED" "$GIVEN" "$(pwd -P)"'
    result = grid.cli(
        "run",
        "--name",
        b"\x1b[2J\xff",
        "--env",
        b"GIVEN=" + value,
        "--",
        "sh",
        "-c",
        script,
        "sh",
        *awkward,
        cwd=directory,
        env={"LC_ALL": "C", "INHERITED": os.fsdecode(value)},
    )
    assert result.stdout.split(b"\0")[:-1] == [*awkward, value, value, directory]
    assert os.listdir(directory) == []
    assert grid.json("cat", "last")["tasks"][0]["stdout"].keys() == {"base64"}
    assert isinstance(grid.json("list")["jobs"][0]["name"], str)
    assert b"\x1b" not in grid.cli("list").stdout + grid.cli("status", "last").stdout

    lines = [b"$(touch hacked) \xff", b"{}", b"-n"]
    result = grid.cli("run", "--each-line", "-", "--", "printf", "<%s>", "{}", input=b"\n".join(lines))
    assert result.stdout == b"".join(b"<" + line + b">" for line in lines)
    assert [task["line"] for task in grid.tasks("last")] == [
        {"base64": "JCh0b3VjaCBoYWNrZWQpIP8="},
        "{}",
        "-n",
    ]

    every_byte = bytes(range(256)) * 100
    assert grid.cli("run", "--stdin", "-", "--", "cat", input=every_byte).stdout == every_byte


def test_pitfall_7_a_task_starts_with_default_signals_and_three_descriptors(make_grid):
    def spoil():
        for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGCHLD, signal.SIGUSR2):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR1])

    with open(os.devnull) as extra:
        grid = make_grid().up(1, preexec_fn=spoil, pass_fds=[extra.fileno()])
    masks = grid.text("run", "--", "grep", "-E", "^(Sig|Shd)(Blk|Ign|Pnd)", "/proc/self/status")
    assert [int(line.split()[1], 16) for line in masks.splitlines()] == [0] * 4
    assert grid.text("run", "--", "sh", "-c", "ls /proc/$$/fd; true").split() == ["0", "1", "2"]
    assert grid.text("run", "--", "sh", "-c", "umask", umask=0o027) == "0027\n"


def test_pitfall_7_a_task_that_drops_its_input_or_signals_its_group_harms_nobody(grid):
    launcher = grid.pid("launcher")
    grid.cli("run", "--stdin", "-", "--", "sh", "-c", "exec <&-", input=b"x" * 3_000_000)
    grid.cli("run", "--", "sh", "-c", "kill -TERM $PPID; kill -KILL 0", status=128 + 9)
    assert grid.reasons("last") == [["signal"]]
    assert grid.pid("launcher") == launcher


def test_pitfall_7_could_not_start_is_kept_apart_from_exit_codes_and_signals(grid):
    scripts = {
        "1": "#!/bin/sh\nexit 127",
        "2": "#!/bin/sh\nkill -SEGV $$",
        "4": "#!/bin/sh\r\ntrue\r\n",
        "5": "#!/no/python\n",
        "6": "true\n",
        "7": "#!/bin/sh\n",
    }
    for name, text in scripts.items():
        (grid.work / name).write_text(text)
        (grid.work / name).chmod(0o644 if name == "7" else 0o755)
    grid.cli("run", "--array", "1-7", "--", "./{}", status=1)
    outcomes = [(task["reason"], task["exit_code"], task["signal"]) for task in grid.tasks("last")]
    assert outcomes == [("exit", 127, None), ("signal", None, 11)] + [("could_not_start", None, None)] * 5
    causes = [
        "status 127",
        "SIGSEGV",
        "No such file",
        "Windows line endings",
        "'/no/python'",
        "#!/bin/sh",
        "chmod",
    ]
    for index, cause in enumerate(causes, 1):
        assert cause in grid.text("why", f"last.{index}")


def test_the_launcher_links_no_database_or_http_library(grid):
    libraries = subprocess.check_output(["ldd", grid.bin / "htcgrid-launcher"], text=True)
    assert "libssl" in libraries and "libpq" not in libraries and "libcurl" not in libraries


def test_an_attempt_that_cannot_start_names_the_path_in_a_field(grid):
    grid.write({"it's data": ""})
    for program, code in (("./it's data", "forbidden_path"), ("no-such-program", "bad_path")):
        job = grid.api("POST", "/v1/jobs", {"command": [program], "directory": str(grid.work)})[1]["id"]
        grid.cli("wait", job, status=1)
        [attempt] = grid.api("GET", f"/v1/jobs/{job}/tasks")[1]["tasks"][0]["history"]
        assert (attempt["detail_code"], attempt["detail_path"]) == (code, program)
