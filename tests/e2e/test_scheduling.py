"""What runs when, and why something does not."""

import subprocess

import psutil
import pytest

from harness import GATED, is_alive, until

NOTE = ["sh", "-c", "echo $0 >> order"]


def order(grid):
    return (grid.work / "order").read_text().split()


def test_pitfall_9_a_task_that_fits_nowhere_is_refused_with_the_limit(make_grid):
    grid = make_grid(settings='[local]\ntime_limit = "30m"\nmemory = "8G"').up(
        2, env={"CUDA_VISIBLE_DEVICES": ""}
    )
    for request, limit in [
        ("--time=2h", "has 29m55s"),
        ("--time=30m", "has 29m55s"),
        ("--memory=2P", "has 8G"),
        ("--cpus=3", "has 2"),
        ("--gpus=1", "has 0"),
        ("--nodes=2", "more than one node"),
        ("--site=mars", "no site 'mars'"),
    ]:
        assert limit in grid.refusal("submit", request, "--", "true")
    assert grid.json("list")["jobs"] == []
    assert grid.sql("select count(*) from partition") == "1"
    grid.cli("run", "--time", "29m55s", "--memory", "8G", "--cpus", 2, "--site", "local", "--", "true")


def test_pitfall_9_every_kind_of_waiting_has_its_own_answer(make_grid):
    grid = make_grid(settings='[local]\nmemory = "1G"').up(0, env={"CUDA_VISIBLE_DEVICES": "0"})
    first = grid.submit("--array", "1-2%1", "--memory", "600M", "--gpus", 1, "--", *GATED)
    assert "no launcher is connected" in grid.text("why", first)
    grid.up(2)
    grid.await_running(first)
    answers = {
        f"{first}.1": "is running on",
        f"{first}.2": "only 1 task at a time",
        grid.submit("--hold", "true"): "htcgrid release",
        grid.submit("--after", f"{first}.2", "true"): f"waiting for task {first}.2",
        grid.submit("--gpus", 1, "true"): "needs 1 free GPU",
        grid.submit("--memory", "600M", "true"): "needs 600M of free memory",
        grid.submit("--cpus", 2, "true"): "needs 2 free cores",
        grid.submit("--mode", "co", "true"): "needs an idle node",
    }
    for target, answer in answers.items():
        assert answer in grid.json("why", target)["why"]


def test_pitfall_24_a_backlog_that_cannot_run_delays_nobody(make_grid):
    grid = make_grid().up(2, env={"CUDA_VISIBLE_DEVICES": "0"})
    grid.cli("cancel", grid.submit("--hold", "--array", "1-1000000", "--", "true"))
    backlog = grid.submit("--array", "1-500000", "--gpus", 1, "--priority", 100, "--", *GATED)
    grid.await_running(backlog)
    assert grid.text("run", "--array", "1-10", "--", "echo", "{}").split() == [str(n) for n in range(1, 11)]
    assert grid.counts(backlog) == {"ready": 499999, "running": 1}


def test_a_small_job_is_not_stuck_behind_a_million_tasks(grid):
    large = grid.submit("--array", "1-1000000", "--", "true")
    until(lambda: grid.counts(large).get("done", 0) > 500)
    grid.cli("run", "--array", "1-4", "--", "sleep", "0.3")
    grid.cli("run", "--cpus", 2, "--", "true")
    grid.cli("cancel", large)
    grid.cli("wait", large, status=1)
    counts = grid.counts(large)
    assert counts["cancelled"] > 500_000 and sum(counts.values()) == 1_000_000


def test_higher_priority_goes_first_and_equal_ones_in_order(make_grid):
    grid = make_grid().up(0)
    jobs = [
        grid.submit("--priority", priority, "--", *NOTE, name)
        for name, priority in [("low", -5), ("first", 0), ("urgent", 5), ("second", 0)]
    ]
    grid.up(1).cli("wait", *jobs)
    assert order(grid) == ["urgent", "first", "second", "low"]


def test_a_throttle_and_a_request_for_cores_bound_how_many_run(make_grid):
    grid = make_grid().up(6)
    count_peers = "touch running.{}; sleep 0.05; ls running.* | wc -l; rm running.{}"
    for options in (["--array", "1-20%2"], ["--array", "1-20", "--cpus", 3]):
        assert max(map(int, grid.text("run", *options, "--", "sh", "-c", count_peers).split())) <= 2


def test_a_child_runs_after_its_parents_and_a_failure_stops_it_until_a_retry(grid):
    parent = grid.submit("--array", "1-3", "--", "sh", "-c", "[ {} != 2 ] || [ -e mended ]")
    child = grid.submit("--after", parent, "--", *NOTE, "child")
    grandchild = grid.submit("--after", f"{child},{parent}.1", "--", *NOTE, "grandchild")
    grid.cli("wait", grandchild, status=1)
    assert grid.tasks(grandchild)[0]["reason"] == "dependency"
    assert f"job {parent}, which it comes after" in grid.text("why", child)
    (grid.work / "mended").touch()
    assert grid.json("retry", parent) == {"tasks": 1}
    grid.cli("wait", grandchild)
    assert order(grid) == ["child", "grandchild"]
    assert grid.reasons(parent) == [[None], ["exit", None], [None]]


def test_retries_are_counted_and_only_the_last_attempt_is_printed(grid):
    script = "echo $HTCGRID_ATTEMPT; [ $HTCGRID_ATTEMPT = 3 ]"
    assert grid.text("run", "--retries", 5, "--", "sh", "-c", script) == "3\n"
    assert grid.text("run", "--retries", 1, "--", "sh", "-c", script, status=1) == "2\n"


def test_a_job_stops_at_its_failure_limit_and_retry_resumes_it(grid):
    grid.cli("run", "--array", "1-500", "--max-failures", 3, "--", "test", "-e", "mended", status=1)
    counts = grid.counts("last")
    assert counts["failed"] in (3, 4) and counts["cancelled"] == 500 - counts["failed"]
    assert "--max-failures" in grid.text("why", "last.500")
    (grid.work / "mended").touch()
    grid.cli("retry", "last")
    grid.cli("wait", "last")


def test_hold_lets_running_tasks_finish_and_starts_no_more(grid):
    job = grid.submit("--array", "1-5", "--", *GATED)
    grid.await_running(job, 2)
    assert grid.json("hold", job) == {"tasks": 3}
    grid.open_gate()
    until(lambda: grid.counts(job) == {"held": 3, "done": 2})
    grid.cli("cancel", f"{job}.4")
    grid.cli("release", job)
    grid.cli("wait", job, status=1)
    assert [task["state"] for task in grid.tasks(job)] == ["done"] * 3 + ["cancelled", "done"]


def test_a_partition_with_too_little_time_left_is_replaced(make_grid):
    grid = make_grid(settings='[local]\ntime_limit = "60s"').up(1)
    until(lambda: grid.json("info")["partitions"][0]["time_left"] < 55)
    grid.cli("run", "--time", "55s", "--", "true")
    assert grid.sql("select partition_id from attempt join launcher on launcher.id = launcher_id") != "1"


def test_changing_the_slots_lets_running_tasks_finish(grid):
    job = grid.submit("--", *GATED)
    grid.await_running(job)
    old = psutil.Process(grid.pid("launcher"))
    grid.up(3).cli("run", "--cpus", 3, "--", "true")
    grid.open_gate()
    grid.cli("wait", job)
    assert grid.reasons(job) == [[None]]
    until(lambda: [part["capacity"]["cores"] for part in grid.json("info")["partitions"]] == [3])
    until(lambda: not old.is_running())


def test_pitfall_21_tasks_pass_an_old_snapshot_and_info_names_it(grid):
    psql = grid.start("psql", grid.database(), "-XAtq", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    psql.stdin.write(b"begin isolation level repeatable read; select pg_backend_pid();\n")
    psql.stdin.flush()
    pid = int(psql.stdout.readline())
    chain = [{"parent": index, "child": index + 1} for index in range(1, 250)]
    grid.api("POST", "/v1/jobs", {"command": ["true"], "array": [{"first": 1, "last": 250}], "edges": chain})
    grid.cli("wait", "last")
    [warning] = until(lambda: grid.json("info")["warnings"])
    assert "program 'psql'" in warning and "Warning: an old transaction" in grid.text("info")
    assert grid.sql(warning.rpartition(": ")[2]) == "t"
    until(lambda: not is_alive(pid))
    assert grid.json("info")["warnings"] == []


@pytest.mark.parametrize("step", [1, 2500], ids=["chain", "wide"])
def test_a_failure_reaches_all_of_a_large_graph_and_a_retry_brings_all_back(grid, step):
    size = 7000
    edges = [{"parent": max(child - step, 1), "child": child} for child in range(2, size + 1)]
    tasks = [{"shell": "test -e go"}, *[{"skip": True}] * (size - 2), {"shell": "true"}]

    job = grid.api("POST", "/v1/jobs", {"tasks": tasks, "edges": edges, "directory": str(grid.work)})[1]["id"]
    grid.cli("wait", job, status=1)
    assert grid.counts(job) == {"failed": 1, "cancelled": size - 1}
    assert grid.sql("select count(*) from unrevised_task") == "0"
    grid.open_gate()
    grid.cli("retry", job)
    assert "cancelled" not in grid.counts(job)


def test_many_similar_requests_share_queues_and_each_job_keeps_its_own(make_grid):
    grid = make_grid(settings='[local]\nmemory = "1100M"').up(1)
    grid.cli("resource", "set", "turn", 0)
    amounts = [*range(900, 940), 1090]
    jobs = [grid.submit("--resource", "turn=1", "--memory", f"{amount}M", "--", "true") for amount in amounts]
    assert int(grid.sql("select count(*) from queue")) == 8 + 1 + 1
    assert [grid.json("status", job)["resources"]["memory"] / 2**20 for job in jobs] == amounts
    grid.cli("resource", "set", "turn", 1)
    grid.cli("wait", *jobs)
