"""The controller against a scheduler that misbehaves on request. test_slurm.py has the real one."""

import re
import signal

import pytest

from harness import GATED, kill, until
from schedulers import StandIn


@pytest.fixture
def grid(make_grid):
    return make_grid().up(0)


def partitions(grid, *options):
    return [one for one in grid.json("partitions", *options)["partitions"] if one["site"] != "local"]


def ended(grid):
    return [one for one in partitions(grid, "--all") if one["state"] == "ended"]


def option_of(job, name):
    return job["arguments"][job["arguments"].index(name) + 1]


def test_pitfall_8_failing_pilots_back_off_show_their_last_words_and_resume_with_one_probe(grid):
    broken = grid.work / "broken"
    broken.touch()
    setup = f"if [ -e {broken} ]; then echo 'libfoo.so: not found' >&2; exit 1; fi"
    sick = StandIn(grid, name="sick").add("--setup", setup, "--max-partitions", 3)
    StandIn(grid, name="well").add()
    job = grid.submit("--site", "sick", "--array", "1-12", "--", *GATED)
    until(lambda: "tried again in" in grid.text("why", job) and len(sick.jobs("FAILED")) >= 6)
    assert "libfoo.so: not found" in grid.text("why", job)
    assert "libfoo.so: not found" in grid.json("info")["problem"]
    assert grid.text("run", "--", "echo", "elsewhere") == "elsewhere\n"

    times = [call["at"] for call in sick.calls("sbatch")]
    pauses = [later - earlier for earlier, later in zip(times[2:], times[3:6])]
    assert all(pause >= least for pause, least in zip(pauses, (1, 2, 4), strict=True))
    sick.set(capacity=0)
    broken.unlink()
    until(lambda: sick.jobs("queued"))
    sick.await_listings(4)
    assert len(sick.live()) == 1
    sick.set(capacity=10)
    grid.open_gate()
    grid.cli("wait", job)
    until(lambda: grid.json("info")["problem"] is None)
    assert grid.reasons(job) == [[None]] * 12


def test_pitfall_9_what_no_site_allows_is_refused_and_orders_nothing(grid):
    scheduler = StandIn(grid).add()
    for option, limit in {
        "--time=2h": "has 27m for a task",
        "--time=30m": "has 27m for a task",
        "--memory=2048T": "has 7.8G",
        "--cpus=5": "has 4; lower --cpus",
        "--gpus=1": "has 0; lower --gpus",
        "--nodes=7": "gives a task 6",
    }.items():
        assert limit in grid.refusal("submit", option, "--", "true")
    assert not scheduler.jobs()

    scheduler.set(capacity=0)
    job = grid.submit("--time", "20m", "--", "true")
    until(lambda: "the scheduler says: Priority" in grid.text("why", job))
    grid.cli("cancel", job)
    held = grid.submit("--hold", "--time", "20m", "--", "true")
    scheduler.add("--time", "10m")
    grid.cli("release", held)
    assert "no site can run it: it needs 20m of time" in grid.text("why", held)
    grid.cli("site", "remove", "batch")
    until(lambda: not scheduler.live())
    assert len(scheduler.jobs()) == 1


def test_pitfall_10_only_runnable_tasks_count_less_what_is_there(grid):
    scheduler = StandIn(grid, capacity=0).add("--nodes", 4, "--max-partitions", 10)
    job = grid.submit("--", "true")
    for _ in range(9):
        job = grid.submit("--after", job, "--", "true")
    until(scheduler.jobs)
    scheduler.await_listings(3)
    fourteen = grid.submit("--array", "1-14", "--", "true")
    scheduler.await_listings(3)
    scheduler.set(capacity=10)
    grid.cli("wait", job, fourteen)
    assert (len(scheduler.jobs()), scheduler.calls("scancel")) == (1, [])


def test_pitfall_11_surplus_goes_at_once_the_idle_after_a_while_and_the_busy_never(grid):
    scheduler = StandIn(grid, capacity=1).add("--idle", "4s")
    job = grid.submit("--array", "1-16", "--time", "20m", "--", *GATED)
    until(lambda: len(scheduler.jobs("queued")) == 3)
    grid.await_running(job, 4)
    grid.cli("cancel", *(f"{job}.{index}" for index in range(2, 17)))
    until(lambda: not scheduler.jobs("queued"))
    assert grid.counts(job) == {"running": 1, "cancelled": 15}
    grid.open_gate()
    until(lambda: not partitions(grid))
    assert [one["note"] for one in ended(grid)] == ["it was idle"] + ["it was no longer needed"] * 3
    assert scheduler.calls("scancel")[-1]["at"] >= grid.tasks(job)[0]["history"][0]["ended"] + 4

    attempts = [attempt for task in grid.tasks(job) for attempt in task["history"]]
    used = sum(attempt["ended"] - attempt["started"] for attempt in attempts)
    [usage] = grid.json("usage")["usage"]
    assert usage["used_core_hours"] * 3600 == pytest.approx(used, abs=0.01)
    assert usage["idle_core_hours"] * 3600 >= 4 * 4
    charged = grid.json("site", "list")["sites"][0]["core_hours_spent"]
    assert usage["used_core_hours"] + usage["idle_core_hours"] == pytest.approx(charged, abs=1e-5)


def test_pitfall_12_only_what_fits_starts_and_the_time_counts_from_the_allocations_start(grid):
    scheduler = StandIn(grid).add("--time", "1m", "--max-partitions", 1)
    scheduler.set(fault="slow-prolog")
    short = grid.submit("--time", "5s", "--", *GATED)
    long = grid.submit("--time", "50s", "--", "true")
    grid.await_running(short)
    assert partitions(grid)[0]["time_left"] < 45
    assert grid.counts(long) == {"ready": 1}
    scheduler.set(fault="")
    grid.open_gate()
    grid.cli("wait", long)
    assert [one["note"] for one in ended(grid)] == ["it could not run the tasks that were waiting"]


def test_pitfall_12_a_task_is_warned_before_its_own_end_and_its_partitions(grid):
    StandIn(grid).add("--time", "20s")
    script = "trap 'echo warned; exit 0' USR1; while :; do sleep 0.1; done"
    own = grid.submit("--time", "10s", "--warn", "USR1@9s", "--", "sh", "-c", script)
    # To exit at the warning of the partition's end is not to be done, whatever the status.
    resuming = f"[ ! -e checkpoint ] || exec cat checkpoint; exec > checkpoint; {script}"
    assert grid.text("run", "--warn", "sigusr1@15s", "--", "sh", "-c", resuming) == "warned\n"
    assert grid.reasons("last") == [["launcher_stopped", None]]
    grid.cli("wait", own)
    assert grid.text("cat", own) == "warned\n"
    assert "such as USR1@5m" in grid.refusal("submit", "--warn", "USR1", "--", "true")


def test_pitfall_13_preemption_after_useful_work_pauses_nothing_and_costs_no_retry(grid):
    scheduler = StandIn(grid).add("--max-partitions", 1)
    job = grid.submit("--", *GATED)
    for number in range(1, 11):
        grid.gated_pid(attempt=number)
        grid.cli("run", "--", "true")
        scheduler.run("scancel", str(number), ("PREEMPTED", "TIMEOUT")[number % 2])
    grid.gated_pid(attempt=11)
    grid.open_gate()
    grid.cli("wait", job)
    assert grid.reasons(job) == [["launcher_stopped"] * 10 + [None]]
    assert [one["failed"] for one in ended(grid)] == [False] * 10


def test_pitfall_13_a_task_that_kills_its_nodes_stops_at_last(make_grid):
    grid = make_grid(settings="max_losses = 1").up(0)
    StandIn(grid).add()
    script = (
        "until htcgrid status $HTCGRID_JOB_ID | grep -q running; do :; done; kill -9 $(ps -o ppid= $PPID)"
    )
    job = grid.submit("--", "sh", "-c", script + "; sleep 100")
    grid.cli("wait", job, status=1)
    assert grid.reasons(job) == [["launcher_lost"] * 2]


def test_pitfall_14_a_status_command_that_hangs_fails_or_denies_harms_no_running_partition(grid):
    scheduler = StandIn(grid, capacity=1).add("--patience", "2s", "--max-partitions", 3)
    job = grid.submit("--array", "1-12", "--time", "20m", "--", *GATED)
    grid.await_running(job, 4)
    until(lambda: len(scheduler.jobs()) == 3)
    for fault, words in (
        ("list-hangs", "squeue gave no answer within 2s"),
        ("list-fails", "Unable to contact"),
    ):
        scheduler.set(fault=fault)
        until(lambda: words in (grid.json("info")["problem"] or ""))
        assert words in grid.text("why", f"{job}.12")
    scheduler.await_listings(10)
    assert (len(scheduler.live()), len(scheduler.jobs()), scheduler.calls("scancel")) == (3, 3, [])
    assert not any("-j" in call["words"] for call in scheduler.calls("squeue"))

    scheduler.set(fault="list-denies")
    until(lambda: len(ended(grid)) >= 2)
    assert "no longer lists it and it has left no log" in ended(grid)[0]["note"]
    assert scheduler.calls("scancel") == []
    scheduler.set(fault="")
    until(lambda: [one["state"] for one in scheduler.jobs()[:3]] == ["running", "CANCELLED", "CANCELLED"])
    grid.open_gate()
    grid.cli("wait", job)
    assert grid.reasons(job) == [[None]] * 12


@pytest.mark.parametrize("fault", ["submit-fails", "submit-hangs"])
def test_pitfall_15_a_submission_that_failed_or_was_cut_short_is_found_by_its_tag(grid, fault):
    scheduler = StandIn(grid, capacity=0).add()
    scheduler.set(fault=fault)
    job = grid.submit("--", "true")
    until(scheduler.jobs)
    if fault == "submit-hangs":
        kill(grid.pid("server"))
    until(lambda: [one["handle"] for one in partitions(grid)] == ["1"])
    scheduler.set(capacity=1, fault="")
    grid.cli("wait", job)
    assert len(scheduler.jobs()) == len(partitions(grid, "--all")) == 1


def test_pitfall_15_a_job_that_turns_up_after_it_was_written_off_is_cancelled(grid):
    scheduler = StandIn(grid, capacity=0).add("--patience", "2s")
    scheduler.set(fault="late")
    job = grid.submit("--", "true")
    until(lambda: "may or may not have been submitted" in grid.text("why", job))
    assert "Socket timed out" in until(lambda: ended(grid))[0]["note"]
    grid.cli("cancel", job)
    scheduler.set(fault="")
    until(lambda: not scheduler.live())
    assert scheduler.jobs()[0]["state"] == "CANCELLED"


def four_launchers(grid):
    """The first says so to its tasks."""
    ticket = grid.ticket()
    for number in range(4):
        grid.launcher(
            ticket, "--slots", 1, "--lead", env={"NODE": str(number), "SLURMD_NODENAME": f"n{number}"}
        )
    grid.await_launchers(4)


def test_pitfall_16_a_bad_node_is_quarantined_for_a_while_and_its_retries_go_elsewhere(make_grid):
    grid = make_grid(settings='quarantine = "6s"').up(0)
    four_launchers(grid)
    script = "[ $NODE != 0 ] || [ -e mended ] || exit 1; until [ -e go ]; do sleep 0.05; done"
    job = grid.submit("--array", "1-200", "--retries", 1, "--", "sh", "-c", script)
    [node] = until(lambda: partitions(grid)[0]["quarantined"])
    assert node["host"] == "n0" and "n0 is quarantined for" in grid.text("partitions")
    until(lambda: grid.counts(job)["running"] == 3)
    assert grid.counts(job) == {"ready": 197, "running": 3}
    assert sum(reasons == ["exit"] for reasons in grid.reasons(job)) < 32
    (grid.work / "mended").touch()
    grid.await_running(job, 4)
    assert not partitions(grid)[0]["quarantined"]
    grid.open_gate()
    grid.cli("wait", job)


def test_pitfall_16_a_job_that_fails_everywhere_blames_no_node(grid):
    four_launchers(grid)
    grid.cli("run", "--array", "1-300", "--retries", 1, "--", "false", status=1)
    assert grid.counts("last") == {"failed": 300}
    grid.cli("run", "--array", "1-5000", "--max-failures", 60, "--", "false", status=1)
    assert grid.counts("last")["cancelled"] > 4000
    assert grid.sql("select count(quarantined_until) from launcher") == "0"


def test_pitfall_26_a_path_that_appears_late_is_waited_for_and_one_that_never_does_is_named(make_grid):
    grid = make_grid(settings='file_patience = "4s"').up(0)
    StandIn(grid).add()
    late = grid.submit("--hold", "--cwd", "new", "--stdin", "parent.out", "--", "cat")
    never = grid.submit("--hold", "--stdin", "nothing.txt", "--", "cat")
    grid.cli("release", late, never)
    grid.await_running(late)
    (grid.work / "draft").mkdir()
    (grid.work / "draft" / "parent.out").write_text("at last\n")
    (grid.work / "draft").rename(grid.work / "new")
    grid.cli("wait", late)
    assert (grid.text("cat", late), grid.reasons(late)) == ("at last\n", [[None]])
    grid.cli("wait", never, status=1)
    [attempt] = grid.tasks(never)[0]["history"]
    assert "nothing.txt" in attempt["detail"] and attempt["ended"] - attempt["started"] >= 4


def test_a_request_that_would_wait_for_ever_is_withdrawn_with_the_schedulers_reason(grid):
    scheduler = StandIn(grid, capacity=0).add()
    scheduler.set(fault="hopeless")
    job = grid.submit("--", "true")
    until(lambda: "would never start batch job 1: PartitionTimeLimit" in grid.text("why", job))
    until(lambda: scheduler.jobs("CANCELLED"))


def test_the_budget_shortens_the_last_partition_and_then_holds_the_tasks(grid):
    scheduler = StandIn(grid, capacity=0).add("--time", "30m", "--core-hours", "3")
    grid.submit("--array", "1-100", "--time", "10m", "--", "true")
    until(lambda: len(scheduler.jobs()) == 2)
    other = grid.submit("--project", "other", "--", "true")
    assert "site 'batch' has reached its limit of 3 core-hours" in grid.text("why", other)
    assert [option_of(job, "-t") for job in scheduler.jobs()] == ["30", "15"]


def test_an_idle_partition_makes_way_for_another_project(grid):
    scheduler = StandIn(grid).add("--max-partitions", 1, "--project", "usual")
    grid.cli("run", "--", "true")
    grid.cli("run", "--project", "other", "--mode", "co", "--", "true")
    assert [option_of(job, "-A") for job in scheduler.jobs()] == ["usual", "other"]
    [partition] = ended(grid)
    assert partition["note"] == "it was released to make room for a partition for other tasks"


def test_names_and_paths_reach_the_scheduler_as_text_and_our_environment_does_not(make_grid):
    grid = make_grid(home_name="a $(touch pwned) 'b'\n#SBATCH --bad")
    grid.up(0, env={"MARKER": "1", "SLURM_CPU_BIND": "x"})
    odd = "$(touch pwned); 'x' \"y\" `z`"
    scheduler = StandIn(grid).add("--env", f"ODD={odd}", "--arg=--qos=a b", "--setup", 'export MINE="<$ODD>"')
    shown = grid.text("run", "--clean-env", f"--project={odd}", "--", "env")
    assert f"MINE=<{odd}>\n" in shown and not re.search("^(ODD|MARKER|SLURM|HTCGRID_BEFORE)", shown, re.M)
    [job] = scheduler.jobs()
    assert option_of(job, "-A") == odd and "--qos=a b" in job["arguments"]
    passed_on = {"PATH", "HOME", "USER", "LOGNAME", "ODD", "HTCGRID_SITE_COMMANDS"}
    assert set(job["environment"]) - {"LC_CTYPE"} == passed_on
    assert not list(grid.base.rglob("pwned"))
    [ticket] = grid.home.glob("batch/*/ticket")
    secret = re.search(r"secret = .(\w+)", ticket.read_text())[1]
    assert secret not in (scheduler.directory / "calls").read_text() + str(job)
    assert ticket.stat().st_mode & 0o77 == ticket.parent.stat().st_mode & 0o77 == 0


def test_this_machine_steps_back_while_there_is_a_site_and_down_leaves_nothing_queued(make_grid):
    grid = make_grid().up(1)
    scheduler = StandIn(grid, capacity=1).add()
    job = grid.submit("--array", "1-8", "--", *GATED)
    until(lambda: len(scheduler.live()) == 2)
    grid.await_running(job, 4)
    assert grid.json("info")["slots"]["total"] == 4
    grid.cli("run", "--site", "local", "--", "true")
    grid.cli("down")
    assert not scheduler.live() and not list(grid.home.glob("batch/*"))
    scheduler.set(capacity=0)
    grid.up(1)
    assert grid.reasons(job) == [["launcher_stopped"]] * 4 + [[]] * 4
    grid.cli("site", "remove", "batch")
    grid.open_gate()
    grid.cli("wait", job)
    until(lambda: not scheduler.live())


def test_a_launcher_heeds_a_schedulers_warning(grid):
    launcher = grid.launcher(grid.ticket())
    job = grid.submit("--", *GATED)
    grid.await_running(job)
    launcher.send_signal(signal.SIGUSR2)
    assert (launcher.wait(), grid.reasons(job)) == (0, [["launcher_stopped"]])


def test_a_task_that_outlasts_its_partition_is_told_so_and_the_site_is_not_blamed(grid):
    StandIn(grid).add("--time", "10s")
    job = grid.submit("--", *GATED)
    grid.gated_pid(attempt=2)
    assert "interrupted when its partition reached its time limit" in grid.text("why", job)
    assert "If it needs longer than a whole partition, raise the site's time limit." in grid.text("why", job)
    assert [(one["note"], one["failed"]) for one in until(lambda: ended(grid))] == [
        ("its time was up", False)
    ]


def test_a_parallel_job_stages_out_in_the_allocation_that_it_has(grid):
    scheduler = StandIn(grid).add("--time", "1m")
    (grid.work / "job.xml").write_text(
        "<job><executable>/bin/sleep</executable><argument>11</argument><jobType>single</jobType>"
        f"<fileCleanUp><deletion><file>file://{grid.work}/job.xml</file></deletion></fileCleanUp></job>"
    )
    grid.cli("run", "--nodes", 2, "--time", "48s", "--file", "job.xml")
    assert len(scheduler.jobs()) == 1 and not (grid.work / "job.xml").exists()


def test_a_revoked_ticket_ends_its_launchers(grid):
    grid.cli("ticket", "my.ticket")
    launcher = grid.launcher("my.ticket", "--time", "1h")
    grid.await_launchers(1)
    [partition] = partitions(grid)
    assert partition["time_left"] <= 3600
    grid.cli("ticket", "--revoke", partition["id"])
    assert launcher.wait() == 3
    assert "no ticket" in grid.refusal("ticket", "--revoke", partition["id"])
