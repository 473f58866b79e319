"""What users do on the status page: find, read, mend, follow and administer, in a real browser."""

from selenium.webdriver.common.keys import Keys

from browser import link, tunnel
from harness import GATED, kill, needs_all, until
from site_mode import Site


def names(browser):
    return browser.texts("#jobs td.name bdi")


def test_a_job_is_found_by_name_state_or_date_and_the_address_keeps_the_place(grid, browser):
    grid.cli("run", "--name", "Align 50%", "--", "false", status=1)
    grid.cli("run", "--name", "old", "--", "true")
    for number in range(20):
        grid.api("POST", "/v1/jobs", {"command": ["true"], "name": f"align {number}", "hold": True})
    grid.sql("update job set submitted_at = '2020-03-15 12:00Z' where name = 'old'")
    browser.open(link(grid))
    browser.sees("align 19", "#jobs")
    browser.press("/", "ALIGN")
    browser.click("Older")
    oldest = [*(f"align {number}" for number in range(4, -1, -1)), "Align 50%"]
    until(lambda: names(browser) == oldest)
    browser.driver.refresh()
    until(lambda: names(browser) == oldest)
    browser.find("#filter-state option[value=failed]").click()
    until(lambda: names(browser) == ["Align 50%"])
    browser.find("#jobs a.row").click()
    browser.sees("Align 50% Failed", "h1")
    browser.driver.back()
    until(lambda: names(browser) == ["Align 50%"])
    assert browser.find("#filter-name").get_attribute("value") == "ALIGN"
    browser.driver.back()
    until(lambda: names(browser) == oldest)

    for place, found in (("since=2020-03-14&until=2020-03-16", ["old"]), ("name=0%25", ["Align 50%"])):
        browser.go(f"#/?{place}")
        until(lambda: names(browser) == found)
    browser.go("#/?until=2020-03-13&pages=x&state=nonsense")
    browser.sees("No job matches", "#jobs")


def test_long_output_is_read_from_its_start_searched_and_downloaded(grid, browser):
    script = "seq -f 'é%g' 500000; echo the Error at the end; exit 1"
    printed = grid.cli("run", "--shell", script, status=1).stdout
    browser.open(link(grid, "1.1"))
    assert "Showing the last 100K" in browser.sees("é500000 the Error at the end", "#stdout")
    browser.click("Start")
    browser.sees("é1 é2 é3", "#stdout pre")
    first = browser.find("#stdout pre").get_attribute("textContent")
    browser.click("Later")
    browser.sees("bytes 102,401 to", "#stdout")
    assert printed.decode().startswith(first + browser.find("#stdout pre").get_attribute("textContent"))
    browser.find("#stdout input").send_keys("É25000", Keys.ENTER)
    browser.sees("11 matching lines", "#stdout")
    browser.click("Line 250,009")
    until(lambda: browser.texts("#stdout pre")[0].startswith("é250009 é250010"))
    assert browser.download("Download all", "1.1.stdout.txt") == printed


def test_a_whole_jobs_output_is_paged_searched_and_downloaded(grid, browser):
    script = "echo task {}; [ {} != 70 ] || { seq 300000; echo needle; echo warning >&2; }"
    printed = grid.cli("run", "--array", "1-80", "--shell", script).stdout
    browser.open(link(grid, "last"))
    browser.click("Output")
    assert "task 51" not in browser.sees("1.1 task 1 1.2 task 2", "#printed")
    browser.click("Next")
    assert "task 80" in browser.sees("Read all 1.9M", "#printed")
    assert browser.download("Download all", "1.stdout.txt") == printed
    browser.press("/", "NEEDLE", Keys.ENTER)
    browser.sees("1 matching line. 1.70 needle", "#printed")
    browser.go("#/jobs/1/output?stream=stderr")
    assert browser.sees("warning", "#printed") == "1.70 warning"


FAILING_NODES = {
    "fail": "#!/bin/sh\nseq 100000 >&2; echo \"Error: no tile $1\" >&2; echo Execution halted >&2; exit 1",
    "n.sub": "executable = fail\narguments = $(JOB)\nerror = $(JOB).err\nqueue\n",
    "w.dag": "JOB north n.sub\nJOB south n.sub\nSCRIPT PRE south /bin/true\n",
}


def test_a_nodes_error_file_is_read_and_gives_its_failure_a_message(grid, browser):
    grid.write(FAILING_NODES)
    grid.cli("dag", "w.dag", "--wait", status=1)
    browser.open(link(grid, "last"))
    browser.sees("Exit status 1 2 tasks Error: no tile", "#failures")
    for index, node in enumerate(("north", "south"), 1):
        browser.go(f"#/jobs/1.{index}")
        assert f"{grid.work}/{node}.err" in browser.sees(f"Error: no tile {node}", "#stderr-file")
    assert browser.download("Download all", "south.err").decode() == grid.read("south.err")
    (grid.work / "north.err").unlink()
    browser.go("#/jobs/1.1")
    browser.sees("The file cannot be read: No such file or directory", "#stderr-file")


def test_failures_are_grouped_by_message_and_retried_with_more(grid, browser):
    script = """case {} in
        lost*) echo "cannot open {}: no such file" >&2; exit 1;;
        odd) echo "bad magic number" >&2; exit 1;;
        slow) [ -e seen ] || { touch seen; sleep 600; };;
        large) python3 -c 'import time; x = b"x" * 2**27; time.sleep(1)';;
    esac"""
    lines = b"lost a.fq\nfine\nodd\nlost b.fq\nslow\nlarge\n"
    grid.cli("run", "--each-line=-", "--time=8s", "--memory=64M", "--shell", script, input=lines, status=1)
    browser.open(link(grid, "last"))
    shown = browser.sees("Exit status 1 2 tasks cannot open lost a.fq: no such file", "#failures")
    assert "1.1 lost a.fq 1.4 lost b.fq" in shown and "Exit status 1 1 task bad magic number" in shown
    for job in range(2, 20):  # The gateway forgets the groups of the first job.
        grid.api("POST", "/v1/jobs", {"command": ["true"], "hold": True})
        grid.api("GET", f"/v1/jobs/{job}/summary")
    browser.click("Copy inputs")
    browser.find("dialog textarea")
    selected = "const it = document.activeElement; return it.value.slice(it.selectionStart, it.selectionEnd)"
    assert browser.run(selected) == "lost a.fq\nlost b.fq"
    assert browser.download("Download", "1.failed.txt") == b"lost a.fq\nlost b.fq\n"
    browser.press(Keys.ESCAPE)

    def open_retry(cause):
        browser.driver.find_element("xpath", f"//li[a='{cause}']//button[.='Retry with more…']").click()

    open_retry("Out of memory")
    assert int(browser.find("#dialog-memory").get_attribute("value").removesuffix("M")) >= 128
    browser.fill(**{"dialog-memory": "512" + Keys.ENTER})
    browser.sees("Give a size with its unit", "dialog")
    browser.fill(**{"dialog-memory": "512M" + Keys.ENTER})
    browser.sees("2 done 4 failed", "#job")
    until(lambda: "Out of memory" not in browser.texts("#failures")[0])
    open_retry("Ran past its time limit")
    browser.click("Retry", "dialog button")
    browser.sees("3 done 3 failed", "#job")
    needs = [grid.json("status", f"1.{index}")["tasks"][0]["work"]["resources"] for index in (5, 6)]
    assert [(need["time"], need["memory"] >> 20) for need in needs] == [(16, 64), (8, 512)]


def test_a_sweeps_results_are_a_table_that_downloads_as_the_command_prints_it(grid, browser):
    script = "[ {n} != 7 ] && echo '={word}',$(expr {n} + {n})"
    numbers = ",".join(map(str, range(1, 31)))
    grid.cli("run", "--param", f"n={numbers}", "--param", "word=a,b", "--shell", script, status=1)
    browser.open(link(grid, "last"))
    browser.click("Results")
    browser.sees("2 1 b =b,2 Done", "#results")
    assert browser.texts("#results th")[:5] == ["index", "n", "word", "output", "state"]
    printed = grid.cli("results", 1, "--output", "--format", "csv").stdout
    assert browser.download("Download CSV", "1.results.csv") == printed and printed.count(b"\n") == 61
    browser.click("Failed", "#results button")
    until(lambda: browser.texts("#results td:first-child") == ["13", "14"])


def test_the_downloaded_results_have_long_outputs_whole_or_are_refused(grid, browser):
    for lines in (20_000, 300_000):
        grid.cli("wait", grid.submit("--array", "1-2", "--shell", f"seq {{}} {lines}"))
    browser.open(link(grid))
    browser.go("#/jobs/1/results")
    browser.sees("see 'htcgrid cat 1.1'", "#results")
    printed = grid.cli("results", 1, "--output", "--format", "csv").stdout
    assert browser.download("Download CSV", "1.results.csv") == printed and len(printed) > 200_000
    status, refusal = grid.api("GET", "/v1/jobs/2/results?whole=1")
    assert status == 413 and "htcgrid results 2 --output --format csv" in str(refusal)


def test_a_farm_is_one_entry_with_its_share_done_and_its_failures(grid, browser):
    program = f"read n; [ $n != 2 ] || [ -e mended ] || exit 3; [ $n -le 6 ] || {{ {GATED[2]}; }}; echo $n"
    grid.write({"in.txt": "".join(f"{n}\n" for n in range(1, 11)), "work": f"#!/bin/sh\n{program}"})
    command = ["htcgrid", "farm", "-i", "in.txt", "-o", "out", "--records=1", "--retries=0", "--", "./work"]
    farm = grid.start(*command)
    browser.open(link(grid))
    assert " left" in browser.sees("farm out Running 5 of 10 shards 1 failure", "#jobs")
    farm.terminate()
    farm.wait()
    browser.sees("farm out Failed", "#jobs")
    grid.write({"mended": ""})
    grid.open_gate()
    grid.call(*command)
    browser.sees("farm out Done 10 of 10 shards", "#jobs")
    assert names(browser) == ["farm out"] and "10 of 10 shards" in grid.text("list")
    assert [len(grid.json("list", *more)["jobs"]) for more in ([], ["--parts"])] == [1, 2]
    grid.cli("purge", "last")
    assert [job["id"] for job in grid.json("list")["jobs"]] == [1]


def test_a_farm_that_is_retried_on_the_page_is_incomplete_until_its_results_are_merged(grid, browser):
    grid.write({"in.txt": "1\n2\n", "work": "#!/bin/sh\nread n; [ $n = 1 ] || [ -e mended ] && echo $n"})
    grid.cli("farm", "-i", "in.txt", "-o", "out", "--records=1", "--retries=0", "--", "./work", status=1)
    grid.write({"mended": ""})
    browser.open(link(grid, "last"))
    browser.sees("work", "#job pre")
    browser.click("Retry", "button.retry")
    browser.sees("Incomplete", "h1")
    browser.sees("still lacks the results of 1 shard. Run htcgrid wait 1", "#job")
    grid.cli("wait", 1)
    browser.sees("Done", "h1")
    assert grid.read("out") == "1\n2\n" and grid.text("why", 1) == "Job 1 is done.\n"
    browser.go("#/jobs/1.1")
    browser.sees("moved into the farm's output file")


def test_retry_with_more_starts_from_the_limit_that_the_tasks_have_now(grid, browser):
    grid.cli("run", "--array", "1-3", "--time", "1s", "--shell", "[ {} = 1 ] || sleep 60", status=1)
    grid.cli("retry", 1, "--time", "2s")
    grid.cli("wait", 1, status=1)
    assert "some tasks have other settings" in grid.text("status", 1)
    assert grid.api("GET", "/v1/jobs/1/summary")[1]["longest"] >= 2
    browser.open(link(grid, "last"))
    browser.sees("Some tasks have other settings", "#job")
    browser.click("Retry with more…", "#failures button")
    assert browser.find("#dialog-time").get_attribute("value") == "4s"
    browser.press(Keys.ESCAPE)
    browser.go("#/jobs/1.2")
    assert "sleep 60" in browser.sees("Needs 1 core, 2 s", "#work")


def test_the_owner_drains_and_resumes_by_keyboard(grid, browser):
    browser.open(link(grid))
    browser.click("Admin")
    browser.sees("Dispatcher 1 working Controller 1 working", "#health")
    browser.find("#drains footer button").send_keys(Keys.ENTER)
    browser.find("dialog[open]")
    browser.press("new disks", Keys.ENTER)
    browser.sees("The gateway new disks", "#drains")
    job = grid.submit("--", "true")
    browser.sees("1 ready", "#users")
    assert "new disks" in grid.text("why", job)
    browser.find("#drains td button").send_keys(Keys.ENTER)
    grid.cli("wait", job)


@needs_all
def test_only_a_sites_administrators_administer_and_a_file_is_read_as_its_owner(machine, make_grid, browser):
    site = Site(machine, 'page_port = 8500\nadmins = ["bob"]')
    try:
        site.role("gateway")
        dispatcher = site.role("dispatcher")
        site.ann.cli("ticket", "ticket")
        site.ann.launcher("ticket", "--slots", 2)
        script = "echo a secret >&2; chmod 600 own.err; exit 1"
        site.ann.cli("run", "--stderr", "own.err", "--shell", script, status=1)
        site.ann.submit("--", "sleep", 600)
        local = tunnel(make_grid(), machine, 8500)

        def log_in(user):
            browser.open(user.json("web")["url"].replace(":8500", f":{local}"))
            browser.sees(user.name, "#account")

        def status_of(path):
            token = "JSON.parse(localStorage['htcgrid.login']).token"
            request = f"fetch(arguments[0], {{headers: {{Authorization: 'Bearer ' + {token}}}}})"
            return browser.run(f"return {request}.then(reply => reply.status)", path)

        log_in(site.ann)
        assert "Admin" not in browser.texts("nav a") and status_of("/v1/admin/status") == 403
        assert status_of("/v1/jobs/1.1/stream-piece?stream=stderr") == 404
        browser.go("#/jobs/1.1")
        browser.click("Read it with a task")
        browser.sees("a secret", "#stdout")
        until(lambda: [job["id"] for job in site.ann.json("list")["jobs"]] == [1, 2])

        log_in(site.bob)
        assert [status_of(f"/v1/{path}") for path in ("jobs/1.1/stream-files", "admin/shares")] == [404, 403]
        browser.click("Admin")
        browser.sees("ann 1 job 1 running", "#users")
        browser.sees("Dispatcher 1 working Controller None working", "#health")
        browser.click("Ban ann")
        browser.fill(**{"dialog-reason": "it fills the disk" + Keys.ENTER})
        browser.sees("ann it fills the disk", "#bans")
        assert "it fills the disk" in site.ann.cli("list", status=None).stderr.decode()
        browser.click("Lift the ban on ann")
        browser.sees("Nobody is banned", "#bans")
        assert [entry["account"] for entry in site.audit("--action", "ban")] == ["bob"]
        kill(dispatcher.pid)
        browser.sees("Dispatcher None working", "#health")
    finally:
        site.close()
