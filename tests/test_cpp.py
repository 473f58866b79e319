"""Runs the Boost.Test programs, so that one command and one report cover every test."""

import re
import subprocess

import pytest

from harness import BIN, ROOT


def suites(folder):
    sources = "".join(path.read_text() for path in sorted((ROOT / "tests" / folder).glob("*.cpp")))
    return re.findall(r"_TEST_SUITE\((\w+)", sources)


@pytest.mark.parametrize("suite", suites("unit"))
def test_unit(suite):
    assert subprocess.run([BIN / "unit_tests", f"--run_test={suite}"]).returncode == 0


@pytest.mark.parametrize("suite", suites("database"))
def test_database(make_grid, suite):
    grid = make_grid().up(0)
    tests = grid.start(
        BIN / "database_tests", f"--run_test={suite}", env={"HTCGRID_DATABASE": grid.database()}
    )
    assert tests.wait() == 0
