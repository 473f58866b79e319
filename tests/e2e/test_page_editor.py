"""The status page's workflow editor, in a real browser."""

import codecs
import json
import os
import re
import tempfile
from pathlib import Path

import pytest
import yaml
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys

from browser import link, origin_of
from harness import ROOT, until
from schedulers import StandIn

UNTIL_GO = "until [ -e go ]; do sleep 0.05; done"


def json_lines(*tasks):
    return "".join(json.dumps(task) + "\n" for task in tasks)


def tasks_in(text):
    return [json.loads(line) for line in text.splitlines() if not line.startswith("#")]


class Editor:
    """What a user does in the editor. `folder` stands for the files on the browser's machine."""

    def __init__(self, grid, browser, folder):
        self.grid, self.browser, self.folder = grid, browser, folder
        browser.resize(1280, 900)
        self.url = link(grid)
        browser.open(self.url)
        browser.click("New workflow")
        browser.sees(str(self.home()), "#command-line")
        self.type("workflow-directory", str(grid.work))

    def home(self):
        return self.grid.api("GET", "/v1/account")[1]["home"]

    def mouse(self):
        return ActionChains(self.browser.driver, duration=0)

    def press_with(self, modifier, key):
        self.mouse().key_down(modifier).send_keys(key).key_up(modifier).perform()

    def type(self, field, text):
        self.browser.find(f"#{field}").send_keys(Keys.CONTROL, "a", Keys.NULL, text or Keys.DELETE)

    def fill(self, **fields):
        for field, text in fields.items():
            self.type(f"step-{field}", text)

    def value(self, field):
        return self.browser.find(f"#{field}").get_property("value")

    def add(self, name, command, **fields):
        self.browser.click("Add step")
        self.fill(name=name, command=command, **fields)

    def box(self, name):
        return self.browser.find(f".editor-box:is([aria-label='{name}'], [aria-label^='{name}:'])")

    def dot(self, name):
        return self.browser.find(f"[aria-label='Draw an arrow from {name}']")

    def drag_arrow(self, parent, child):
        self.mouse().drag_and_drop(self.dot(parent), self.box(child)).perform()

    def boxes(self):
        return self.browser.attributes(".editor-box", "aria-label")

    def arrows(self):
        labels = self.browser.attributes(".editor-arrow", "aria-label")
        return [label.removeprefix("Arrow from ") for label in labels]

    def says(self, words):
        return self.browser.sees(words, "#editor-message")

    def choose_file(self, chooser, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        self.browser.find(f"#{chooser}").send_keys(str(self.folder / name))

    def open(self, content, name="opened.jsonl"):
        self.choose_file("workflow-file", name, content)
        self.says(f"Opened {name}")

    def file_name(self):
        return re.search(r"--tasks (\S+)", self.browser.texts("#command-line")[0])[1]

    def save(self):
        return self.browser.download("Save file", self.file_name()).decode()

    def submit(self):
        self.browser.click("Submit")
        return int(re.search(r"job (\d+)", self.says("is submitted as job"))[1])

    def run_saved_file(self):
        """Runs the very command that the editor shows, and returns the job."""
        command = self.browser.find("#command-line").get_property("textContent")
        self.grid.write({self.file_name(): self.save()})
        self.grid.call("sh", "-ec", command)
        return self.grid.json("status", "last")["id"]

    def log_in_again(self):
        """Opens a new link at this page's address, as happens over HTTPS or with 127.0.0.1."""
        self.browser.open(f"{origin_of(self.url)}/#{link(self.grid).partition('#')[2]}")
        self.browser.sees("No jobs yet")


@pytest.fixture
def editor(grid, browser):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Editor(grid, browser, Path(folder))


def sites_of(grid, job):
    return [task["history"][0]["site"] for task in grid.tasks(job)]


def test_three_drawn_steps_run_at_two_sites_and_the_saved_file_does_the_same(grid, browser, editor):
    for name in ("north", "south"):
        StandIn(grid, name=name).add()
    browser.driver.refresh()
    editor.add("make", "seq 4; echo $HTCGRID_SITE > sites", stdout="numbers-{}.txt", memory="64M", time="5m")
    browser.click("north", "#step-site label")
    editor.add("square", f"{UNTIL_GO}; awk '{{print $1 * $1}}' > squares; echo $HTCGRID_SITE >> sites")
    editor.fill(stdin="numbers-1.txt", cpus="2")
    browser.click("south", "#step-site label")
    editor.add("report", "cat squares sites; echo '{}'")
    browser.click("north", "#step-site label")
    browser.click("south", "#step-site label")
    editor.drag_arrow("make", "square")
    editor.drag_arrow("square", "report")
    assert editor.arrows() == ["make to square", "square to report"]

    drawn = editor.submit()
    until(lambda: editor.boxes() == ["make: done", "square: running", "report: waiting"])
    browser.driver.refresh()
    until(lambda: editor.boxes() == ["make: done", "square: running", "report: waiting"])
    grid.open_gate()
    until(lambda: editor.boxes() == ["make: done", "square: done", "report: done"])
    result = "1\n4\n9\n16\nnorth\nsouth\n{}\n"
    assert grid.text("cat", f"{drawn}.report") == result

    for name in ("numbers-1.txt", "squares", "sites"):
        (grid.work / name).unlink()
    typed = editor.run_saved_file()
    assert typed != drawn and grid.text("cat", f"{typed}.report") == result
    saved = tasks_in(grid.read("workflow.jsonl"))
    assert [task["site"] for task in saved] == ["north", "south", "north,south"]
    for job in (drawn, typed):
        assert sites_of(grid, job) in (["north", "south", "north"], ["north", "south", "south"])
    editor.box("report").click()
    browser.click(f"Output and attempts of task {drawn}.3")
    browser.sees("16 north south", "#stdout")


def test_the_keyboard_is_enough_to_compose_and_to_submit(grid, browser, editor):
    browser.driver.refresh()
    browser.sees("Add a step")
    for name, command in (("first", "echo one > file"), ("second", "cat file"), ("spare", "false")):
        browser.press("a", name, Keys.TAB, command, Keys.ESCAPE)
        assert browser.focused() == name
    browser.press(Keys.UP, Keys.UP, "c", Keys.DOWN, Keys.ENTER)
    assert editor.arrows() == ["first to second"]
    browser.press("c", Keys.LEFT, Keys.ENTER)
    editor.says("first → second → first")
    browser.press("c", Keys.ESCAPE, Keys.DOWN)
    assert browser.focused() == "spare"
    browser.press(Keys.TAB)
    assert browser.focused() == "Arrow from first to second"
    browser.press(Keys.DELETE)
    assert editor.arrows() == []
    editor.press_with(Keys.CONTROL, "z")
    browser.press(Keys.TAB)
    before = editor.box("spare").rect["x"]
    editor.press_with(Keys.SHIFT, Keys.RIGHT)
    assert editor.box("spare").rect["x"] > before
    browser.press(Keys.DELETE)
    assert (editor.boxes(), editor.arrows()) == (["first", "second"], ["first to second"])

    browser.press(Keys.TAB * 5)
    assert browser.focused() == "second"
    # The tabs pass the command, how it is run, and the parent, and then reach the site and the cores.
    browser.press(Keys.ENTER, Keys.TAB * 5, Keys.SPACE, Keys.TAB, "2")
    editor.press_with(Keys.CONTROL, Keys.ENTER)
    until(lambda: editor.boxes() == ["first: done", "second: done"])
    assert grid.text("cat", "1.second") == "one\n"
    second = grid.api("GET", "/v1/jobs/1/description")[1]["tasks"][1]
    assert (second["site"], second["resources"]["cpus"]) == ("local", 2)


def test_a_cycle_is_refused_while_it_is_drawn(browser, editor):
    for name in "abc":
        editor.add(name, "true")
    editor.drag_arrow("a", "b")
    editor.dot("b").click()
    editor.box("c").click()
    editor.mouse().click_and_hold(editor.dot("c")).move_to_element(editor.box("a")).perform()
    editor.says("That would make a cycle, in which no step could start: a → b → c → a.")
    assert browser.texts(".editor-step.refused b") == ["a", "b"]
    editor.mouse().release().perform()
    editor.says("a → b → c → a")

    editor.box("a").click()
    browser.click("b", "#step-after label")
    editor.says("a → b → a")
    assert browser.texts("#step-after :checked") == []
    editor.dot("a").click()
    editor.box("a").click()
    editor.says("A step cannot start after itself")
    assert editor.arrows() == ["a to b", "b to c"]


def test_steps_and_arrows_are_renamed_moved_and_deleted_and_each_edit_is_undone(browser, editor):
    editor.open(json_lines({"name": "a", "shell": "true"}, {"name": "b", "shell": "true", "after": "a"}))
    editor.box("a").click()
    editor.fill(name="b")
    browser.click("Save file")
    editor.says("The file is not saved")
    browser.sees("Another step has this name", "#step-name-hint")
    editor.fill(name="start")
    assert tasks_in(editor.save())[1]["after"] == ["start"]

    editor.mouse().click(browser.find(".editor-arrow")).perform()
    browser.click("Delete arrow")
    assert editor.arrows() == []
    browser.click("Undo")
    place = editor.box("b").rect
    editor.mouse().drag_and_drop_by_offset(editor.box("b"), 40, 90).perform()
    assert editor.box("b").rect == {**place, "x": place["x"] + 40, "y": place["y"] + 90}
    browser.click("Arrange")
    assert editor.box("b").rect == place

    editor.box("start").click()
    browser.click("Delete step")
    assert (editor.boxes(), editor.arrows()) == (["b"], [])
    browser.click("Undo")
    editor.box("start").click()
    for _ in range(3):
        browser.click("Undo")
    assert (editor.arrows(), editor.value("step-name")) == (["a to b"], "a")
    browser.click("Redo")
    assert (editor.arrows(), editor.value("step-name")) == (["start to b"], "start")


def test_a_mistake_is_shown_at_its_step_and_field(grid, browser, editor):
    editor.add("fine", "true", outputs="made.txt")
    editor.add("wrong", "")
    assert browser.texts("#problems li") == []
    editor.box("fine").click()
    browser.click("Submit")
    browser.sees("Give a command", "#step-command-hint")
    assert editor.boxes() == ["fine", "wrong: needs attention"]
    editor.fill(command="true")

    mistakes = [
        ("name", "7", "taken for an index", "wrong"),
        ("memory", "64", "with its unit", ""),
        ("time", "2h..1h", "from its least to its most", ""),
        ("cpus", "1.5", "whole number", ""),
        ("outputs", "./made.txt", "also an output of fine", ""),
        ("outputs", "../up", "must be a relative path", ""),
    ]
    for field, wrong, message, right in mistakes:
        editor.fill(**{field: wrong})
        browser.sees(message, f"#step-{field}-hint")
        editor.fill(**{field: right})
    assert browser.texts("#problems li") == []

    for field, wrong in (("cpus", "9999"), ("gpus", "64"), ("memory", "900T"), ("retries", "5000")):
        editor.fill(**{field: wrong})
        editor.box("fine").click()
        browser.click("Submit")
        browser.find(f"#step-{field}[aria-invalid]:focus")
        assert editor.value("step-name") == "wrong"
        editor.fill(**{field: ""})
    editor.type("workflow-directory", "relative")
    browser.sees("Give the whole path", "#workflow-directory-hint")
    assert grid.json("list")["jobs"] == []


def test_a_failure_shows_in_the_picture_until_the_workflow_is_edited(grid, browser, editor):
    editor.open(json_lines({"name": "a", "shell": "exit 3"}, {"name": "b", "shell": "true", "after": ["a"]}))
    editor.submit()
    until(lambda: editor.boxes() == ["a: failed", "b: cancelled"])
    browser.sees("status 3", "#run")
    browser.click("Submit")
    browser.sees("has been submitted as job 1", "dialog[open]")
    browser.click("No")
    editor.box("a").click()
    editor.fill(command="true")
    browser.sees("Job 1 was submitted from an earlier version", "#run")
    assert editor.boxes() == ["a", "b"]
    assert editor.submit() == 2
    until(lambda: editor.boxes() == ["a: done", "b: done"])


def test_a_file_loses_nothing_and_makes_the_same_job_as_on_the_command_line(grid, browser, editor):
    words = ["printf", "%s|", "it's", "", "a  b", "two\nlines", "$HOME", "{}", 'back\\slash"']
    tasks = [
        {"name": "words", "command": words, "directory": "sub", "stdout": "out-{}.txt", "priority": 3},
        {
            "name": "<b>env",
            "after": ["words"],
            "shell": "echo $RATE; cat sub/out-1.txt",
            "resources": {"cpus": 2, "memory": "0.5G..1G", "time": "00:01:30", "mode": "vn"},
            "retries": 1,
            "site": "local",
            "environment": {"RATE": 7},
            "source_paths": "sub/data",
        },
    ]
    text = "# The first comment.\n" + json_lines(*tasks) + "# The last comment.\n"
    grid.write({"sub/data": ""})
    editor.open(text)
    editor.box("<b>env").click()
    assert "resources.mode" in browser.sees('environment: {"RATE":7}', "#step-kept")
    saved = editor.save()
    assert tasks_in(saved) == tasks
    assert saved.splitlines()[::3] == ["# The first comment.", "# The last comment."]

    drawn = editor.submit()
    grid.cli("wait", drawn)
    typed = editor.run_saved_file()
    for job in (drawn, typed):
        assert grid.text("cat", f"{job}.2") == "7\n" + "".join(f"{word}|" for word in words[2:])
    first, second = (grid.api("GET", f"/v1/jobs/{job}/description")[1] for job in (drawn, typed))
    assert first["tasks"] and first == second
    browser.click("Remove environment")
    assert "environment" not in tasks_in(editor.save())[1]


def test_every_field_of_a_task_in_the_schema_is_opened(editor):
    schema = yaml.safe_load((ROOT / "schemas/openapi.yaml").read_text())["components"]["schemas"]["TaskSpec"]
    task = {field: None for field in schema["properties"] if field != "command"}
    editor.open(json_lines({**task, "shell": "true", "resources": {"memory": 123456789, "time": 5400}}))
    (saved,) = tasks_in(editor.save())
    assert saved["resources"] == {"memory": "120563.2705078125K", "time": "90m"}
    left_blank = "after site retries directory stdin stdout stderr inputs outputs"
    assert set(task) - set(saved) == set(left_blank.split())


def test_files_are_opened_as_people_save_them(grid, editor):
    tasks = [{"name": "é", "command": ["seq", 3]}, {"shell": "true", "after": "é"}]
    first, second = (json.dumps(task, ensure_ascii=False) for task in tasks)
    forms = {
        "windows": codecs.BOM_UTF8 + f"{first}\r\n\r\n  # A comment.\r\n{second}\r\n".encode(),
        "joined": f"\ufeff{first}\n\ufeff{second}".encode(),
        "powershell": f"{first}\r\n{second}\r\n".encode("utf-16"),
        "old-mac": f"{first}\r{second}\r".encode(),
        "latin-comment": b"# caf\xe9\n" + f"{first}\n{second}\n".encode(),
        "list": ("\n" + json.dumps(tasks, indent=2)).encode(),
    }
    for name, content in forms.items():
        editor.open(content, name)
        assert (editor.boxes(), editor.arrows()) == (["é", "task2"], ["é to task2"])
        assert len(grid.json("submit", "--dry-run", "--tasks", "-", input=content)["tasks"]) == 2


def test_a_bad_file_is_refused_with_its_line_and_leaves_the_draft_alone(grid, editor):
    editor.add("mine", "true")
    good = b'{"name": "a", "shell": "true"}'
    third_lines = {
        b'{"shell": "true",}': "Remove the last comma",
        b'{"shell": "true"},': "Remove the last comma",
        b'{"shell": "true"': "not valid JSON at its end",
        b'{"shell": "a", "shell": "b"}': "'shell' is given twice",
        b'{"shel": "true"}': "no field 'shel'",
        b'{"shell": "true", "cpus": 2}': "belongs in 'resources'",
        b'{"command": "echo hello"}': "'command' is a list",
        b'{"command": ["sleep", 1.0]}': "put the number 1.0 in quotes",
        b'{"shell": "true", "resources": {"memory": 512}}': 'such as "512M"',
        b'{"shell": "true", "after": ["b"]}': "no task has that name",
        b'{"name": "b", "shell": "true", "after": ["b"]}': "cannot start after itself",
        b'{"shell": "caf\xe9"}': "not UTF-8",
        b"7": "A task is an object",
        good: "also named 'a'",
    }
    for number, (line, message) in enumerate(third_lines.items()):
        content = good + b"\r\n\r\n" + line
        editor.choose_file("workflow-file", f"bad{number}", content)
        assert message in editor.says(f"Cannot open bad{number}, line 3: ")
        assert grid.refusal("submit", "--dry-run", "--tasks", "-", input=content)
    others = {
        "list": (b"[\n" + good + b',\n{"cwd": "/"}\n]', ", line 3: A task has no field 'cwd'"),
        "bytes": (b'{"shell": {"base64": "/w=="}}', ", line 1: 'shell' is given as bytes"),
        "empty": (b"# Nothing.\n", ": It has no tasks"),
        "long": (b'{"shell": "true"}\n' * 201, ": It has 201 tasks"),
    }
    for name, (content, message) in others.items():
        editor.choose_file("workflow-file", name, content)
        editor.says(f"Cannot open {name}{message}")
    assert editor.boxes() == ["mine"]


def test_what_the_page_cannot_run_as_the_command_line_would_is_refused(grid, browser, editor):
    tasks = [
        {"name": "maker", "shell": "true", "outputs": ["made"], "directory": "sub"},
        {"name": "user", "shell": "true", "inputs": ["made"]},
        {"name": "folder", "shell": "true", "inputs": ["data/"]},
        {"name": "boxed", "shell": "true", "container": "tools"},
        {"name": "away", "shell": "true", "site": "local,moon"},
    ]
    editor.open(json_lines(*tasks))
    browser.click("Submit")
    editor.says("not submitted")
    reasons = ["scratch", "an output of maker", "a whole directory", "write ./tools", "no site 'moon'"]
    for task, reason, shown in zip(tasks, reasons, browser.texts("#problems li"), strict=True):
        assert shown.startswith(task["name"]) and reason in shown
    assert tasks_in(editor.save()) == tasks and grid.json("list")["jobs"] == []


def test_inputs_are_uploaded_and_outputs_are_fetched(grid, browser, editor):
    script = "#!/bin/sh\ncat in/large empty - | wc -c > size-1; echo counted; echo warned >&2\n"
    files = {"count": script, "in/large": "x" * (2 * 2**20 + 5), "empty": "", "more-1": "abc"}
    editor.add("count", "./count", stdin="more-{}", stdout="log", stderr="errors", outputs="size-{}")
    browser.click("Without a shell")
    for name, path in (("large", "in/large"), ("empty", "empty"), ("count", "count")):
        editor.choose_file("input-files", name, files[path])
        editor.says(f"The file {name} is uploaded")
    browser.find("[aria-label='Path of input 1']").send_keys(Keys.HOME, "in/", Keys.TAB)
    browser.click("Submit")
    browser.sees("Choose the file for 'more-1'", "#step-inputs-hint")
    editor.choose_file("input-file-standard-input", "named-otherwise", files["more-1"])
    editor.says("is uploaded")

    browser.driver.refresh()
    job = editor.submit()
    browser.sees(f"until you run htcgrid fetch {job}", "#run")
    until(lambda: editor.boxes() == ["count: done"])
    results = {"size-1": f"{2 * 2**20 + 8}\n", "log": "counted\n", "errors": "warned\n"}
    assert not (grid.work / "size-1").exists()
    grid.cli("fetch", job)
    for name, content in results.items():
        assert grid.read(name) == content
        (grid.work / name).unlink()

    grid.write(files)
    editor.run_saved_file()
    assert tasks_in(grid.read("workflow.jsonl"))[0]["inputs"] == ["in/large", "empty"]
    assert {name: grid.read(name) for name in results} == results


def test_what_is_left_runs_after_a_failed_step_is_corrected(grid, browser, editor):
    editor.add("first", "echo first >> ran")
    editor.add("second", "exit 1")
    editor.drag_arrow("first", "second")
    grid.cli("wait", editor.submit(), status=1)
    editor.box("second").click()
    editor.fill(command="echo second >> ran")
    browser.click("Run what is left")
    until(lambda: editor.boxes() == ["first: done", "second: done"])
    assert grid.read("ran") == "first\nsecond\n"
    browser.click("Start afresh")
    editor.add("other", "true")
    assert browser.texts("#run") == [""]


def test_a_copy_has_every_setting_of_its_tasks_and_names_those_of_the_whole_job(grid, editor):
    own = ["--retries", 2, "--priority", 5, "--memory", "100M..400M", "--time", "1m..4m", "--pin"]
    grid.cli("run", *own, "--max-running", 1, "--array", "1-2", "--env", "N={#}", "--shell", "echo $N")
    editor.browser.go("#/compose?from=1")
    editor.says("The copy does not have: the variables and limits of the shell")
    editor.says("--max-running 1.")
    editor.box("task2").click()
    shown = [editor.value(f"step-{field}") for field in ("retries", "memory", "time")]
    assert shown == ["2", "100M..400M", "1m..4m"]
    for job in (editor.submit(), editor.run_saved_file()):
        grid.cli("wait", job)
        assert grid.text("cat", job) == "1\n2\n"
        original, copy = (grid.api("GET", f"/v1/jobs/{one}/description")[1]["tasks"] for one in (1, job))
        assert copy == original and (copy[0]["priority"], copy[0]["pin"]) == (5, True)


def test_a_job_opens_as_a_starting_point(grid, browser, editor):
    tasks = [
        {"name": "read", "command": ["cat", "data"], "inputs": ["data"], "resources": {"memory": "64M"}},
        {"shell": "echo $WORD", "after": ["read"], "environment": {"WORD": "kept"}},
    ]
    grid.write({"data": "sent once\n", "tasks.jsonl": json_lines(*tasks)})
    grid.cli("run", "--tasks", "tasks.jsonl", "--name", "original", "--time", "2m")
    editor.add("earlier", "true")
    browser.go("#/jobs/1")
    browser.click("Edit a copy")
    editor.says("Opened a copy of job 1, with 2 steps")
    assert (editor.arrows(), editor.value("workflow-name")) == (["read to task2"], "original")
    editor.box("read").click()
    shown = [editor.value(f"step-{field}") for field in ("command", "memory", "time")]
    assert shown == ["cat data", "64M", "2m"]
    editor.fill(command="cat data data")
    browser.driver.refresh()
    for job in (editor.submit(), editor.run_saved_file()):
        grid.cli("wait", job)
        assert grid.text("cat", job) == "sent once\nsent once\nkept\n"

    large = grid.submit("--hold", "--array", "1-201", "--", "true")
    from_zero = grid.submit("--hold", "--array", "0-3", "--", "true")
    for job, message in ((large, "200"), (from_zero, "other indices"), (99, "no job 99")):
        browser.go(f"#/compose?from={job}")
        editor.says(message)
        assert editor.arrows() == ["read to task2"]
    for _ in range(2):
        browser.click("Undo")
    assert editor.boxes() == ["earlier"]


def test_the_draft_outlasts_a_reload_and_a_login_from_another_tab(grid, browser, editor):
    editor.add("kept", "echo still here")
    browser.driver.refresh()
    editor.box("kept").click()
    grid.cli("web", "--logout")
    browser.click("Submit")
    browser.sees("Your login has ended", "#editor-warnings")
    editor.fill(name="edited")
    assert tasks_in(editor.save()) == [{"name": "edited", "shell": "echo still here"}]

    first_tab = browser.driver.current_window_handle
    browser.driver.switch_to.new_window("tab")
    editor.log_in_again()
    browser.click("New workflow")
    editor.box("edited")
    editor.add("added", "true")
    browser.driver.close()
    browser.driver.switch_to.window(first_tab)
    until(lambda: browser.texts("#editor-warnings") == [""])
    editor.box("added")
    job = editor.submit()
    grid.cli("wait", job)
    assert grid.text("cat", job) == "still here\n"


def await_saved_draft(grid, browser, words):
    until(lambda: words in grid.api("GET", "/v1/drafts/workflow")[1]["text"])
    until(lambda: browser.run("return sessionStorage.length") == 0)


def test_the_draft_is_there_after_a_login_at_a_new_address(grid, browser, editor):
    editor.add("kept", "echo still here")
    await_saved_draft(grid, browser, "still here")
    browser.open(link(grid))
    browser.click("New workflow")
    until(lambda: editor.boxes() == ["kept"])


def test_another_user_of_the_browser_gets_another_draft(grid, browser, editor):
    editor.add("private", "echo secret")
    await_saved_draft(grid, browser, "secret")
    grid.sql("delete from draft")  # The other user below has the same account at the gateway.
    rename = """const login = JSON.parse(localStorage["htcgrid.login"]);
        localStorage["htcgrid.login"] = JSON.stringify({ ...login, user: arguments[0] });
        return login.user"""
    owner = browser.run(rename, "somebody-else")
    browser.driver.refresh()
    browser.sees("Add a step")
    browser.run(rename, owner)
    browser.driver.refresh()
    until(lambda: editor.boxes() == ["private"])


def test_a_phone_fits_the_editor_and_a_finger_draws_an_arrow(browser, editor):
    long = {"name": "long" * 30, "shell": "wide" * 50, "environment": {"A": "b" * 200}, "inputs": ["c" * 200]}
    editor.open(json_lines({"name": "a", "shell": "true"}, {"name": "b", "shell": "true"}, long))
    browser.resize(360, 740)
    editor.box(long["name"]).click()
    browser.find("#step-kept")
    assert browser.run("return document.documentElement.scrollWidth") <= 360

    centre = "const { x, y, width, height } = arguments[0].getBoundingClientRect();"
    centre += "return { x: x + width / 2, y: y + height / 2 }"
    start, end = (browser.run(centre, element) for element in (editor.dot("a"), editor.box("b")))
    for kind, points in (("touchStart", [start]), ("touchMove", [end]), ("touchEnd", [])):
        browser.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    until(lambda: editor.arrows() == ["a to b"])
