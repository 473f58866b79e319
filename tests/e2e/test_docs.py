"""The docs are true."""

import csv
import json
import re
import shutil
import socket
import subprocess
import sys
import time
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import pytest
import yaml

from harness import PATIENCE, ROOT, free_port, needs_all, until

DOCS = ROOT / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


PAGES = [
    "index",
    "install",
    *(f"guide/{name}" for name in "jobs sweeps tasks resources page dags farm scripts".split()),
    *(f"clusters/{name}" for name in "sites centres".split()),
    *(f"grid/{name}" for name in "gateway arc globus ws-gram".split()),
    "reference/api",
]


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_the_commands_shown_work(make_grid, page):
    grid = make_grid()
    shutil.copy(ROOT / "README.md", grid.work)
    script = "".join(block for block in blocks(page, "sh") if "scripts/" not in block)
    assert "htcgrid" in script
    assert b'"error"' not in grid.call("bash", "-euo", "pipefail", "-c", script).stdout


def steps(text):
    """Each block of commands, with the block of output that follows it, or "" if none does."""
    return re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", text, re.DOTALL)


# What differs from run to run, and so is not compared.
VARYING = {
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "DATE",
    r"\b(\d+(\.\d+)?(ms|s|m|h))+\b": "DURATION",
    r"\b\d+(\.\d+)?[KMG]\b": "SIZE",
    r"with \d+ slots?": "with SLOTS",
    r"http://htcgrid-\w+\.localhost:\d+/#code=\w+": "LINK",
    r"-L \d+:127\.0\.0\.1:\d+ \S+": "TUNNEL",
    r" +": " ",
    # These are from the section on Slurm. Which progress lines `site test` prints depends on timing.
    r"(?m)^Partition \d+ (is|has) .*\n": "",
    r"batch job \d+": "batch job NUMBER",
    r"on n\d as \w+": "on NODE as USER",
    r"(?m)^\d+ local running - \w+ - 1 0/\d+": "LOCAL PARTITION",
    r"(?m)^\d+ cluster running \d+ \w+": "CLUSTER PARTITION",
}


class Reader:
    """Types a page's commands into one shell, and compares what they print with what the page shows."""

    END = "-- the end of a block --\n"

    def __init__(self, grid, env=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        shell = ["timeout", 3 * PATIENCE, "bash", "-euo", "pipefail"]
        self.shell = grid.start(*shell, env=env, text=True, bufsize=1, **pipes)
        self.grid = grid

    def type(self, commands):
        self.shell.stdin.write(f"{{\n{commands}}} < /dev/null\necho {self.END}")
        printed = ""
        while (line := self.shell.stdout.readline()) != self.END:
            assert line, f"{commands} has failed: {printed}"
            printed += line
        return printed

    def comparable(self, text):
        text = text.replace(str(self.grid.home), "/home/you/.htcgrid")
        text = text.replace(str(self.grid.work), "/home/you")
        text = re.sub(rf"(?<= ){re.escape(socket.gethostname())}(?=\s)", "laptop", text)
        for pattern, name in VARYING.items():
            text = re.sub(pattern, name, text)
        return text

    def check(self, commands, shown):
        """A command that only looks is repeated, since the page's reader is slower than this one."""
        only_looks = re.fullmatch(r"htcgrid (list|status|why|partitions)\b.*\n", commands)
        deadline = time.monotonic() + (PATIENCE if only_looks else 0)
        while self.comparable(printed := self.type(commands)) != self.comparable(shown):
            assert time.monotonic() < deadline, f"{commands}printed:\n{printed}and not:\n{shown}"
            time.sleep(0.2)


def tutorial_steps():
    """Those for the reader's own machine, and those for a cluster."""
    alone, on_cluster = (DOCS / "tutorial.md").read_text().split("## Run the same work on a Slurm cluster")
    return steps(alone), steps(on_cluster)


def test_the_tutorial_prints_what_it_shows(make_grid):
    grid = make_grid()
    # With this `sleep`, the slow job stays as the page shows it until the reader waits for it.
    grid.write({"bin/sleep": f"#!/bin/sh\nuntil [ -e '{grid.work}/go' ]; do /bin/sleep 0.05; done\n"})
    reader = Reader(grid, {"PATH": f"{grid.work}/bin:{grid.env['PATH']}"})
    for commands, shown in tutorial_steps()[0]:
        if commands.startswith("htcgrid wait"):
            grid.open_gate()
        reader.check(commands, shown)
    rows = csv.DictReader(grid.read("tutorial/results.csv").splitlines())
    assert [row["output"] for row in rows] == "40 42 46 306 310 308".split()
    assert len(grid.up(1).json("list")["jobs"]) == 7


@needs_all
@pytest.mark.core
def test_the_tutorial_prints_what_it_shows_on_a_real_slurm(machine, make_grid):
    grid = make_grid()
    machine.start_slurm()
    grid.prefix = machine.enter
    reader = Reader(grid, machine.variables())
    [write_the_script, *_], on_cluster = tutorial_steps()
    for commands, shown in (write_the_script, *on_cluster):
        reader.check(commands, shown)
    until(lambda: not machine.squeue())


def test_the_comparisons_print_what_they_show(grid):
    reader = Reader(grid)
    examples = steps((DOCS / "coming-from.md").read_text())
    assert examples
    for commands, shown in examples:
        reader.check(commands, shown)


def test_the_comparisons_name_only_commands_and_options_that_exist(make_grid):
    grid = make_grid()
    cells = re.findall(r"^\| .* \| (.*) \|$", (DOCS / "coming-from.md").read_text(), re.M)
    named = {}
    for code in re.findall(r"`(.*?)`", "\n".join(cells)):
        options = re.findall(r"(?<!\S)--\w[\w-]*", code)
        if command := re.match(r"htcgrid ((site )?\w+)", code):
            named.setdefault(command[1], set()).update(options)
        else:
            named.setdefault("submit", set()).update(options)
            named.setdefault("run", set()).update(options)
    assert len(named) > 15
    for command, options in named.items():
        described = grid.text(*command.split(), "--help")
        assert f"htcgrid {command} " in described
        assert options <= set(re.findall(r"--[\w-]+", described)), command


def test_the_recipes_give_what_they_say(make_grid):
    grid = make_grid().up(2)
    grid.call("bash", "-euo", "pipefail", "-c", "".join(blocks("docs/recipes.md", "sh")))
    sweep, larger, trim, align, count, merge, wings, tails = range(1, 9)

    rows = list(csv.DictReader(grid.read("sweep.csv").splitlines()))
    assert len(rows) == 80
    assert all(
        float(row["output"]) == int(row["size"]) * float(row["rate"]) + int(row["seed"]) for row in rows
    )
    first_starts = [[task["history"][0]["started"] for task in grid.tasks(job)] for job in (sweep, larger)]
    assert first_starts[1][:60] == first_starts[0]

    assert sorted(grid.read("all.txt").splitlines()) == sorted(f"3 aligned/s{n}" for n in range(1, 201))
    assert [len(reasons) for job in (trim, merge) for reasons in grid.reasons(job)] == [1] * 201
    assert grid.reasons(align).count(["out_of_memory", None]) == 4
    assert grid.reasons(count).count(["could_not_start", None]) == 196
    assert grid.counts(wings) == grid.counts(tails) == {"done": 3}


def test_the_soap_client_shown_works(gram):
    [program] = blocks("docs/grid/ws-gram.md", "python")
    shown = gram.grid.call("/usr/bin/python3", "-c", program, env={**gram.env, "HTCGRID_HTTPS": gram.url})
    assert b"Pending" in shown.stdout
    gram.grid.cli("wait", 1)


@pytest.mark.parametrize("page", ["guide/python", "guide/functions", "recipes"])
def test_the_python_shown_works_and_prints_what_it_says(make_grid, page):
    grid = make_grid()
    (grid.work / "cli").symlink_to(ROOT / "cli")
    [setup], program = blocks("docs/guide/python.md", "sh"), "".join(blocks(f"docs/{page}.md", "python"))
    shown = grid.call("bash", "-ec", setup + 'python3 -B -c "$0"', program).stdout.decode()
    assert shown.splitlines() == re.findall(r"# > (.*)", program)


def test_the_settings_shown_are_accepted(make_grid):
    [settings] = blocks("docs/reference/configuration.md", "toml")
    grid = make_grid(settings=settings.replace("\n# ", "\n")).up(1)
    assert grid.json("info")["sites"][0]["time_limit"] == 12 * 3600


def test_the_rules_shown_are_accepted(make_grid):
    grid = make_grid(settings="".join(blocks("docs/grid/users.md", "toml"))).up(1)
    [queue] = grid.json("info")["load"]["queues"]
    assert [organisation["name"] for organisation in queue["organisations"]] == ["atlas", "cms"]


def test_the_state_table_is_the_one_in_the_code():
    source = (ROOT / "libhtcgrid/model/states.hpp").read_text()
    in_code = re.findall(r'\{TaskState::(\w+), TaskState::(\w+),\s*"([^"]+)"\}', source)
    in_docs = re.findall(
        r"^\| ([a-z]+) \| ([a-z]+) \| (.+) \|$", (ROOT / "docs/development/architecture.md").read_text(), re.M
    )
    assert in_code and in_docs == in_code


def anchors(page):
    """Those that a git host gives to the page's headings."""
    prose = re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in (ROOT / "README.md", *DOCS.rglob("*.md")):
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, path, anchor)


def test_the_index_and_the_sites_menu_list_every_page_in_the_same_order():
    listed = re.findall(r"^\| \[(.*?)\]\((.*?)\)", (DOCS / "index.md").read_text(), re.M)
    assert sorted([DOCS / "index.md", *(DOCS / path for _, path in listed)]) == sorted(DOCS.rglob("*.md"))
    contents, *sections = yaml.load((ROOT / "mkdocs.yml").read_text(), yaml.BaseLoader)["nav"]
    entries = [entry for section in sections for pages in section.values() for entry in pages]
    assert contents == {"Contents": "index.md"}
    assert entries == [{title: path} for title, path in listed]


class BuiltPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.ids, self.links, self.fetched = set(), [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        for name, value in attributes:
            if name == "id":
                self.ids.add(value)
            elif name in ("href", "src"):
                (self.links if tag == "a" else self.fetched).append(value)


@pytest.fixture(scope="module")
def built_manual(tmp_path_factory):
    site = tmp_path_factory.mktemp("manual")
    build = [sys.executable, "-B", "-m", "mkdocs", "build", "--strict", "--site-dir", site]
    subprocess.run(build, cwd=ROOT, check=True)
    return site


def test_every_link_in_the_built_manual_leads_somewhere(built_manual):
    pages = {path: BuiltPage(path) for path in built_manual.rglob("*.html")}
    for path, page in pages.items():
        assert not [url for url in page.fetched if urlsplit(url).netloc], path
        for url in map(urlsplit, page.links + page.fetched):
            if url.netloc:
                continue
            start = built_manual if url.path.startswith("/") else path.parent
            target = (start / unquote(url.path).lstrip("/")).resolve() if url.path else path
            target = target / "index.html" if target.is_dir() else target
            assert target.is_relative_to(built_manual) and target.is_file(), (path, url)
            assert not url.fragment or unquote(url.fragment) in pages[target].ids, (path, url)
    for source in DOCS.rglob("*.md"):
        built = built_manual / source.relative_to(DOCS).with_suffix(".html")
        assert anchors(source) <= pages[built].ids, source
    assert "ocean.c" in (built_manual / "source/examples/coupled.html").read_text()


def test_the_built_manuals_search_finds_a_page_without_the_network(built_manual, make_grid, browser):
    index = json.loads((built_manual / "search/search_index.json").read_text())
    indexed = {entry["location"].partition("#")[0] for entry in index["docs"]}
    assert indexed == {str(page.relative_to(DOCS).with_suffix(".html")) for page in DOCS.rglob("*.md")}

    port = free_port()
    serve = [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", port]
    server = make_grid().start(*serve, cwd=built_manual, stdout=subprocess.PIPE)
    assert server.stdout.readline().startswith(b"Serving")
    # The fixture fails the test if the page asks anything of another host.
    browser.open(f"http://127.0.0.1:{port}/index.html")
    browser.find(".md-search__input").send_keys("HyperQueue")
    until(lambda: "coming-from.html" in "".join(browser.attributes(".md-search-result__link", "href")))
