"""The real dispatcher, launcher and planner, under a simulated clock and seeded faults. See simulation/."""

import os
import re
import subprocess

import pytest

from harness import BIN

SEEDS = int(os.environ.get("HTCGRID_TEST_SEEDS", 2000))
WITHOUT_THE_ATTEMPT_CHECK = """
    create or replace function claim_of(launcher bigint, job bigint, task integer, number integer,
                                        told_token bigint)
    returns table (place tid) language sql stable
    begin atomic
    select ctid from claim where job_id = job and task_index = task and launcher_id = launcher; end"""
WITHOUT_THE_OFFLINE_LIMIT = """
    create function hurry() returns trigger language plpgsql
    as 'begin new.offline_limit_us = -1000000000; return new; end';
    create trigger hurry before insert or update on launcher for each row execute function hurry()"""


@pytest.fixture
def simulate(make_grid):
    grid = make_grid().up(0)

    def run(*arguments):
        variables = {"HTCGRID_DATABASE": grid.database()}
        process = grid.start(BIN / "simulation", *arguments, env=variables, stdout=subprocess.PIPE, text=True)
        return process.communicate()[0]

    return run


@pytest.mark.slow
@pytest.mark.parametrize("half", [0, 1])
def test_every_seed_keeps_the_promises(simulate, half):
    out = simulate(1 + half * SEEDS // 2, (half + 1) * SEEDS // 2)
    assert out.startswith(f"{SEEDS // 2} seeds kept the promises"), out


def test_it_catches_a_removed_attempt_check_and_names_a_seed_that_shows_it_again(simulate):
    found = re.match(r"seed (\d+): ", simulate(1, 500, WITHOUT_THE_ATTEMPT_CHECK))
    assert found
    seed = found[1]
    assert simulate(seed, seed, WITHOUT_THE_ATTEMPT_CHECK).splitlines()[-1].startswith(f"seed {seed}: ")
    assert simulate(seed, seed).splitlines()[-1].startswith("1 seeds kept")


@pytest.mark.parametrize(
    "flaws, finding",
    [
        ([WITHOUT_THE_OFFLINE_LIMIT], "runs twice at the same time"),
        (["--late-signals"], "did not run to its end|was cut short, and is blamed for it"),
        (["--unnoticed-restore"], "runs twice at the same time|lacks its own output"),
    ],
    ids=["no offline limit", "late signals", "unnoticed restore"],
)
def test_it_catches_overlapping_and_partial_runs(simulate, flaws, finding):
    assert re.match(f"seed \\d+: .*({finding})", simulate(1, 2000, *flaws))


def test_a_seed_tells_the_same_story_each_time(simulate):
    story = simulate(7, 7)
    assert "begins attempt 1" in story and story == simulate(7, 7)
