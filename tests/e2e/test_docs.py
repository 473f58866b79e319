"""The docs are true."""

import csv
import re
import shutil

import pytest

from harness import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


PAGES = [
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


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    pages = sorted(ROOT.glob("docs/**/*.md"))
    for page in (ROOT / "README.md", *pages):
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, path, anchor)
    listed = re.findall(r"^\| \[.*?\]\((docs/.*?)\)", (ROOT / "README.md").read_text(), re.M)
    assert sorted(ROOT / path for path in listed) == pages
