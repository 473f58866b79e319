"""The programs' --help, and the command reference that is made from it."""

import runpy

from harness import BIN, ROOT

REFERENCE = runpy.run_path(str(ROOT / "scripts/command_reference.py"))


def completions(grid, *words):
    return dict(line.partition("\t")[::2] for line in grid.text("--complete", *words).splitlines())


def test_the_command_reference_is_current():
    is_current = REFERENCE["PAGE"].read_text() == REFERENCE["make_page"](BIN)
    assert is_current, "run: python3 scripts/command_reference.py"


def test_every_command_is_in_exactly_one_group(make_grid):
    grid = make_grid()
    groups = REFERENCE["command_groups"](grid.text("--help"))
    assert "run" in groups["Running work"]
    assert sorted(name for names in groups.values() for name in names) == sorted(completions(grid, ""))


def test_help_is_wrapped_and_a_list_of_commands_has_only_their_summaries(make_grid):
    assert max(map(len, REFERENCE["make_page"](BIN).splitlines())) <= 110
    grid = make_grid()
    summary, details = grid.text("down", "--help").splitlines()[:2]
    assert completions(grid, "down") == {"down": summary}
    assert summary in grid.text("--help") and details not in grid.text("--help")


def test_completion_reads_the_values_out_of_an_options_help(make_grid):
    grid = make_grid()
    assert list(completions(grid, "farm", "--format", "")) == ["fasta", "fastq", "csv", "lines"]
    assert list(completions(grid, "admin", "revoke", "")) == ["token", "ticket", "login", "assignment"]


def test_help_is_a_word_for_the_option(grid):
    assert grid.text("help") == grid.text("--help")
    assert grid.text("help", "site", "add") == grid.text("site", "add", "--help")
    assert grid.text("help", "run", "echo", "hi") == grid.text("run", "--help")
