"""The status page, in a real browser."""

import re

from selenium.webdriver.common.keys import Keys

from browser import SELECTED, link, origin_of, tunnel
from harness import GATED, is_alive, kill, needs_all, until
from schedulers import StandIn
from site_mode import Site
from test_campaign import TOP, Campaign

MARKUP = "<img src=/x onerror=alert(1)><script>alert(2)</script>"


def test_a_link_logs_in_once_and_the_login_ends_with_the_server(grid, browser):
    url = link(grid)
    browser.open(origin_of(url))
    browser.sees("You are not logged in")
    browser.open(url)
    browser.sees("No jobs yet")
    assert "code" not in browser.driver.current_url and browser.driver.get_cookies() == []

    grid.cli("down")
    browser.sees("The gateway does not answer", "#trouble")
    grid.cli("run", "--name", "afterwards", "--", "true")
    browser.sees("Your login has ended")
    grid.cli("web", "--logout")
    browser.open(link(grid))
    browser.sees("afterwards Done", "#jobs")
    until(lambda: browser.texts("#trouble") == [""])

    browser.click("Log out")
    browser.sees("You are logged out")
    assert grid.sql("select count(*) from login") == "0"
    browser.open(url)
    browser.sees("That link has been used")

    browser.open(link(grid, "last"))
    browser.sees("afterwards", "h1")
    grid.cli("web", "--logout")
    browser.sees("Your login has ended")


def test_submit_watch_open_a_failure_and_retry(grid, browser):
    browser.open(link(grid))
    browser.click("Submit one")
    script = "case {} in 2|3) [ -e mended ] || { echo no input for {} >&2; exit 7; };; "
    script += "4) [ -e mended ] || kill -SEGV $$;; "
    script += "6) until [ -e go ]; do sleep 0.05; done;; esac; echo result {}"
    browser.click("One for each index")
    browser.fill(command=script, array="1-6", name="sweep", directory=str(grid.work), memory="64")
    browser.click("Submit")
    browser.sees("Give a size with its unit", "#memory-hint")
    browser.fill(memory="64M", cpus="9999")
    browser.click("Submit")
    browser.sees("core", "[role=alert]")
    assert grid.json("list")["jobs"] == []
    browser.fill(cpus="1", time="1h30m")
    browser.click("Submit")

    card = browser.sees("2 done 3 failed 1 running", "#job")
    assert "33% done, of 6 tasks" in card and "1 core, 64M, 1 h 30 min" in card
    browser.sees("Task 1.6 is running", "#job")
    grid.open_gate()
    browser.sees("Failed", "h1")
    assert "Killed by SIGSEGV 1 task" in browser.sees("Exit status 7 2 tasks no input for", "#failures")
    browser.sees("3 tasks done", "#run-times")
    browser.click("Failed", "#tasks button")
    until(lambda: browser.texts("#tasks td.name") == ["1.2", "1.3", "1.4"])
    assert browser.texts("#tasks td.words")[0] == "no input for 2"

    browser.click("Exit status 7")
    browser.sees("no input for 2", "#stderr")
    browser.sees("Task 1.2 failed: it exited with status 7")
    grid.write({"mended": ""})
    browser.click("Retry task 1.2")
    browser.sees("result 2", "#stdout")
    until(lambda: browser.texts("#attempts td.cause") == ["Exit status 7", "Succeeded"])
    browser.click("Jobs")
    browser.click("Retry job 1")
    browser.sees("Retrying 2 tasks", "#toast")
    browser.sees("sweep Done 6 of 6", "#jobs")
    assert grid.counts(1) == {"done": 6}
    until(lambda: re.search(r"up to 0?\.?[1-9]", browser.attributes("#throughput canvas", "aria-label")[0]))


def test_the_keyboard_is_enough_to_submit_and_to_cancel(grid, browser):
    grid.write({"gated": "#!/bin/sh\n" + f"cd {grid.work}; {GATED[2]}"})
    browser.open(link(grid))
    browser.sees("No jobs yet")
    browser.press("n")
    browser.find("#command")
    browser.press(f"{grid.work}/gated")
    browser.find("#command").send_keys(Keys.CONTROL, Keys.ENTER)
    browser.sees("gated Running", "h1")
    pid = grid.gated_pid()
    browser.press("u")
    browser.sees("gated Running", "#jobs")
    browser.press("j", Keys.TAB)
    assert browser.focused() == "Cancel job 1"
    grid.submit("--hold", "--name", "newer", "--", "true")
    browser.sees("newer Held", "#jobs")
    assert browser.focused() == "Cancel job 1"

    browser.press(Keys.ENTER)
    browser.sees("Cancel job 1?", "dialog[open]")
    browser.press(Keys.ESCAPE)
    until(lambda: browser.focused() == "Cancel job 1")
    assert grid.counts(1) == {"running": 1}
    browser.press(Keys.ENTER)
    browser.find("dialog[open]")
    browser.press(Keys.TAB, Keys.ENTER)
    browser.sees("gated Cancelled", "#jobs")
    assert not is_alive(pid)
    browser.press("j", Keys.ENTER)
    browser.sees("newer Held", "h1")
    browser.click("Release job 2")
    browser.sees("newer Done", "h1")


def test_names_lines_and_output_stay_text(grid, browser):
    name = MARKUP + "\u202e"
    script = f"echo '{MARKUP}'; printf '\\377' >&2; exit 1"
    grid.cli("run", "--name", name, "--", "sh", "-c", script, status=1)
    browser.open(link(grid))
    browser.sees(MARKUP + "\\", "#jobs td.name")
    browser.go("#/jobs/1")
    browser.sees(MARKUP, "#stdout")
    browser.sees("\ufffd", "#stderr")
    browser.sees(MARKUP, ".command")
    assert browser.texts("main img, main script") == []

    browser.click("New job")
    browser.click("One for each line")
    command = 'printf %s "[{}]"'
    browser.fill(command=command, lines=f"{MARKUP}\n$(touch run); 'a  b", directory=str(grid.work))
    browser.click("Submit")
    browser.sees(f"[{MARKUP}]", "#tasks td.words")
    browser.sees("printf Done", "h1")
    browser.sees(command, ".command")
    assert grid.text("cat", "2.2") == "[$(touch run); 'a  b]" and not (grid.work / "run").exists()
    assert browser.texts("main img, main script") == []


def test_a_workflow_is_a_graph_and_a_wide_one_is_grouped(grid, browser):
    steps = [f"align_{number}" for number in range(1, 13)]
    nodes = {"split": "true", **dict.fromkeys(steps, "true"), "align_5": "false", "<b>merge": "true"}
    dag = "".join(f"JOB {node} {program}.sub\n" for node, program in nodes.items())
    dag += "PARENT split CHILD {0}\nPARENT {0} CHILD <b>merge\n".format(" ".join(steps))
    grid.write({f"{it}.sub": f"executable = /bin/{it}\nqueue\n" for it in ("true", "false")})
    grid.write({"w.dag": dag})
    grid.cli("dag", "w.dag", "--wait", status=1)
    browser.open(link(grid, "last"))
    browser.find(".box")
    labels = ["split: done", "align_*: 11 done, 1 failed", "<b>merge: cancelled"]
    assert browser.attributes(".box", "aria-label") == labels
    assert browser.attributes(".box", "class") == ["box done", "box failed", "box cancelled"]
    places = browser.run(f"return {SELECTED}.map(it => it.getBoundingClientRect().x)", ".box")
    assert places == sorted(set(places))
    browser.click("Each step")
    until(lambda: (len(browser.texts(".box")), len(browser.texts(".arrow"))) == (14, 24))
    browser.click("align_5: failed", ".box")
    browser.sees("align_5 Failed", "h1")


def test_a_partition_that_waits_shows_the_reason_and_every_view_fits_a_phone(make_grid, browser):
    grid = make_grid().up(1)
    batch = StandIn(grid, capacity=0).add()
    browser.open(link(grid))
    browser.click("New job")
    browser.fill(command="echo " + "wide" * 50, name="long" * 30)
    browser.find("#site option[value=batch]").click()
    browser.click("Submit")
    browser.sees("Priority", "#job .notice")
    browser.click("Overview")
    browser.click("1 queued")
    assert "Queued" in browser.sees("The scheduler says: Priority", ".timeline li")
    batch.set(capacity=1)
    assert "batch job" in browser.sees("0 of 4 slots busy", ".timeline li")
    grid.cli("wait", 1)

    browser.resize(360, 740)
    views = {"#/": "#jobs td", "#/jobs/1": "#stdout", "#/jobs/1.1": "#attempts", "#/partitions": "#sites"}
    views |= {"#/jobs/1/output": ".printed", "#/jobs/1/results": ".results", "#/admin": "#bans"}
    for place, last_part in {**views, "#/submit": "#command"}.items():
        browser.go(place)
        browser.find(last_part)
        assert browser.run("return document.documentElement.scrollWidth") <= 360, place
    browser.resize(1280, 900)


def test_a_million_tasks_are_shown_a_page_at_a_time_and_a_hidden_tab_asks_for_nothing(grid, browser):
    grid.submit("--hold", "--array", "1-1000000", "--", "true")
    url = link(grid, "last")
    browser.open(url)
    browser.sees("1,000,000 held", "#job")
    browser.fill(**{"from-index": "999999" + Keys.ENTER})
    until(lambda: browser.texts("#tasks td.name") == ["1.999999", "1.1000000"])
    browser.go("#/jobs/2")
    browser.sees("There is no job 2")
    browser.go("#/jobs/1")
    browser.sees("1,000,000 held", "#job")

    def polls(tab):
        return sum(asker == tab and asked.endswith("/v1/jobs/1") for asker, asked in browser.asked_for())

    first = browser.driver.current_window_handle
    browser.driver.switch_to.new_window("tab")
    second = browser.driver.current_window_handle
    browser.open(origin_of(url) + "/#/jobs/1")
    until(lambda: polls(second) >= 2)
    before = polls(first)
    until(lambda: polls(second) >= 5)
    assert polls(first) == before > 0
    browser.driver.close()
    browser.driver.switch_to.window(first)
    until(lambda: polls(first) > before)


def test_a_remote_user_gets_the_page_over_https(gram, browser):
    gram.grid.cli("run", "--name", "remote", "--", "true")
    url = link(gram.grid, env=gram.env)
    assert url.startswith(gram.url + "/#code=")
    browser.open(url)
    browser.sees("remote Done", "#jobs")
    assert "Admin" not in browser.texts("nav a")
    browser.click("New job")
    browser.fill(command="seq 200000")
    browser.click("Submit")
    browser.sees("200000", "#stdout")
    assert browser.download("Download all", "2.1.stdout.txt") == gram.grid.cli("cat", 2).stdout


@needs_all
def test_two_users_see_only_their_own_jobs_through_a_tunnel_and_at_any_gateway(machine, make_grid, browser):
    site = Site(machine, "page_port = 8500")
    try:
        first = site.role("gateway")
        other = ["--socket", site.run / "other.sock", "--https-port", 8444]
        site.role("gateway", *other, "--page-port", 8501)
        site.ann.cli("ticket", "ticket")
        for user in (site.ann, site.bob):
            user.submit("--hold", "--name", f"of {user.name}", "--", "true")
        of_first = site.ann.json("web")
        assert of_first["port"] == 8500
        kill(first.pid)
        at_other = {"HTCGRID_URL": f"unix:{site.run / 'other.sock'}"}
        links = {user.name: user.json("web", env=at_other) for user in (site.ann, site.bob)}
        local = tunnel(make_grid(), machine, 8501)
        browser.open(of_first["url"].replace(":8500", f":{local}"))
        browser.sees("That link has been used")  # Whoever listens on the first port now could have it.
        for name, others in (("ann", 2), ("bob", 1)):
            browser.open(links[name]["url"].replace(":8501", f":{local}"))
            browser.sees(name, "#account")
            browser.sees(f"of {name}", "#jobs")
            assert len(browser.texts("#jobs td.name")) == 1
            browser.go("#/partitions")
            browser.find("#timeline h2")
            assert len(browser.texts(".track")) == (name == "ann")
            browser.go(f"#/jobs/{others}")
            browser.sees(f"There is no job {others}")
    finally:
        site.close()


def test_a_campaign_shows_what_ran_where_and_its_progress(grid, browser):
    a, b = StandIn(grid, name="a").add(), StandIn(grid, name="b", capacity=0).add()
    sites = "site.a.processors = 2\nsite.b.processors = 2\n"
    campaign = Campaign(grid).describe(TOP + 'unit = "<b>"\n', sites)
    browser.open(link(grid, campaign.submit()))
    browser.sees("Leg 1 Running", "#legs")
    b.set(capacity=1)
    a.set(capacity=0)
    a.run("scancel", "1", "NODE_FAIL")
    campaign.await_start(2)
    grid.cli("campaign", "it's.toml", "--stop")
    browser.sees("<b> 1 of 3", "#progress")
    assert "lost its allocation" in browser.sees("Leg 2 Saved", "#legs")
    assert browser.attributes("#places .track i", "aria-label") == [
        f"Leg {leg}: {name} at {site} on 1 processor"
        for name in ("air", "sea")
        for leg, site in (("1, failed", "a"), ("2, saved", "b"))
    ]
    assert "1 failure" in browser.sees("33% done: <b> 1 of 3", "#job")

    until(lambda: not grid.json("list", "--unfinished", "--parts")["jobs"])
    again = campaign.submit()
    browser.click("Jobs")
    browser.sees("of running left", "#jobs")
    until(lambda: browser.texts("#jobs td.name") == [f"{again}it's"])
    assert "<b> 1 of 3" in browser.texts("#jobs td.progress")[0]
