"""What the status page says is true, in a real browser."""

import re
import sys

from browser import SELECTED, link, origin_of
from harness import GATED, ROOT, stopped, until
from test_child_jobs import NESTED_DAGS


def counts_in(labels):
    """Sums labels such as "align_*: 11 done, 1 failed" and "merge: cancelled" by state."""
    sums = {}
    for label in labels:
        for count, state in re.findall(r"([\d,]*) ?([a-z]+)", label.rpartition(": ")[2].replace(", ", " ")):
            sums[state] = sums.get(state, 0) + int(count.replace(",", "") or 1)
    return sums


def test_the_graph_of_a_continent_has_every_node_and_its_failure_in_view(grid, browser):
    grid.call(sys.executable, ROOT / "examples/daymet/make_workflow.py", ".", "--tiles", 263)
    # A node in the middle of the file fails at once, and the others do nothing.
    dag = re.sub(r"^(JOB (\S+)) \S+.*", r"\1 true.sub", grid.read("daymet.dag"), flags=re.M)
    nodes = re.findall(r"^JOB (t130_\S+)", dag, re.M)
    dag = dag.replace(f"JOB {nodes[-2]} true.sub", f"JOB {nodes[-2]} false.sub")
    grid.write({f"{it}.sub": f"executable = /bin/{it}\nqueue\n" for it in ("true", "false")})
    grid.write({"daymet.dag": dag})
    grid.cli("dag", "daymet.dag", "--wait", status=1)
    browser.resize(700, 900)
    browser.open(link(grid, "last"))
    browser.find(".box.failed")
    labels = browser.attributes(".box", "aria-label")
    assert counts_in(labels) == grid.counts(1) and sum(grid.counts(1).values()) > 5000
    assert all(sum(counts_in([label]).values()) == 263 for label in labels if label.startswith("t*"))
    edges = f"return {SELECTED}.map(it => it.getBoundingClientRect()).map(it => [it.left, it.right])"
    [frame], [failed] = browser.run(edges, ".graph"), browser.run(edges, ".box.failed")
    assert frame[0] <= failed[0] and failed[1] <= frame[1]
    assert browser.run(f"return {SELECTED}[0].scrollLeft", ".graph") > 0
    assert browser.sees("% done", "#job").startswith("99% done")
    browser.find(".box.failed").click()
    browser.sees(f"{nodes[-2]} Failed", "h1")
    browser.resize(1280, 900)


def test_the_longest_run_is_of_all_tasks_and_not_of_the_sample(grid, browser):
    grid.cli("run", "--array", "1-6000", "--shell", "[ {} != 2020 ] || sleep 2")
    [slow] = [task["history"][0] for task in grid.tasks(1) if task["index"] == 2020]
    summary = grid.api("GET", "/v1/jobs/1/summary")[1]
    assert summary["longest"] >= slow["ended"] - slow["started"] - 0.001 > 1.9
    assert len(summary["run_times"]) <= 2000
    browser.open(link(grid, "last"))
    assert re.search(r"Longest [\d.]+ s ", browser.sees("a sample of", "#run-times"))


def test_the_time_left_counts_neither_time_on_hold_nor_held_tasks(grid, browser):
    job = grid.submit("--array", "1-1000", "--shell", f"[ {{}} -le 2 ] || {{ {GATED[2]}; }}")
    until(lambda: grid.counts(job) == {"done": 2, "running": 2, "ready": 996})
    grid.cli("hold", f"{job}.15-1000")
    # It began a week ago, and has been on hold since, but for two tasks of a minute each.
    grid.sql("update job set started_at = now() - interval '7 days', run_us = 120e6")
    browser.open(link(grid, "last"))
    browser.sees("6 min left, without the held", "#job")


def test_a_workflows_quick_step_does_not_promise_a_quick_end(grid, browser):
    tasks = [{"name": "quick", "shell": "true"}, {"name": "slow", "shell": "sleep 600", "after": ["quick"]}]
    grid.api("POST", "/v1/jobs", {"tasks": tasks})
    until(lambda: grid.counts(1) == {"done": 1, "running": 1})
    browser.open(link(grid))
    assert " so far" in browser.sees("Running 1 of 2", "#jobs")


def test_indices_may_have_spaces_between_them(grid, browser):
    browser.open(link(grid))
    browser.click("New job")
    browser.click("One for each index")
    browser.fill(command="true", array="1 2  3, 10 - 14 : 2 % 1")
    browser.click("Submit")
    browser.sees("Done", "h1")
    assert [task["index"] for task in grid.tasks(1)] == [1, 2, 3, 10, 12, 14]


def test_purged_output_is_called_purged(grid, browser):
    grid.cli("run", "--array", "1,2,9000", "--shell", "[ {} = 2 ] || seq {}")
    assert grid.api("POST", "/v1/jobs/1/purge-done?from=1&to=9000")[0] == 200
    browser.open(link(grid))
    for index, words in ((1, "been purged"), (2, "printed nothing"), (9000, "been purged")):
        browser.go(f"#/jobs/1.{index}")
        browser.sees(f"Task 1.{index}", "h1")
        browser.sees(words)
    browser.go("#/jobs/1/results")
    browser.sees("(purged)", "#results")


def test_a_sub_dag_shows_as_running_and_a_retry_inside_it_finishes_the_workflow(grid, browser):
    grid.write(NESTED_DAGS)
    grid.cli("dag", "middle.dag")
    browser.open(link(grid, "1"))
    browser.sees("Running", "h1")
    browser.sees("1 running 1 waiting", "#job")
    until(lambda: browser.attributes(".box", "aria-label") == ["inner: running", "c: waiting"])
    grid.open_gate()
    browser.sees("Failed", "h1")
    grid.write({"mended": ""})
    browser.click("Job 2")
    browser.click("Retry job 2")
    browser.sees("Done", "h1")
    browser.click("1", ".trail a")
    browser.sees("100% done, of 2 steps", "#job")
    assert grid.read("ran").split() == ["a", "b", "b", "c"]


def test_a_gateway_that_hangs_is_shown_with_the_age_of_the_figures(grid, browser):
    browser.open(link(grid))
    browser.sees("No jobs yet")
    with stopped(grid.pid("server")):
        shown = browser.sees("The gateway does not answer", "#trouble")
        assert int(re.search(r"These figures are (\d+) s old", shown)[1]) < 30
    until(lambda: browser.texts("#trouble") == [""])


def test_a_link_that_has_expired_does_not_log_in(grid, browser):
    url = link(grid)
    grid.sql("update login set expires_at = now() - interval '1 second'")
    browser.open(url)
    assert "expired" in browser.sees("That link", "h1")


def test_a_form_keeps_its_draft_when_its_login_expires_and_works_after_the_next(grid, browser):
    first = link(grid)
    browser.open(first)
    browser.click("New job")
    browser.fill(command="echo kept", name="draft")
    until(lambda: "draft" in grid.api("GET", "/v1/drafts/job")[1]["text"])
    assert "kept" not in grid.sql("select encode(sealed, 'escape') from draft")
    grid.sql("update login set expires_at = now() - interval '1 second'")
    browser.sees("Your login has ended")

    # A login in another tab of the same origin, as over HTTPS, brings the form back by itself.
    form_tab, second = browser.driver.current_window_handle, link(grid)
    browser.driver.switch_to.new_window("tab")
    browser.open(second.replace(origin_of(second), origin_of(first)))
    browser.sees("No jobs yet")
    browser.driver.close()
    browser.driver.switch_to.window(form_tab)
    assert browser.find("#command").get_attribute("value") == "echo kept"
    browser.click("Submit")
    browser.sees("kept", "#stdout")

    browser.open(link(grid))
    browser.click("New job")
    assert browser.find("#name").get_attribute("value") == "draft"
