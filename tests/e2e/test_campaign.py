"""Campaigns under faults. The schedulers are stand-ins, and the components are shell scripts."""

import re

import pytest

from harness import kill, until
from schedulers import StandIn

# Once asked, it gets one step further. The file "NAME.LEG" in the test's directory can change how it stops.
COUNTER = r"""#!/bin/bash
step=$(cat step 2>/dev/null || echo 0)
trap 'touch asked' USR1
touch "$TEST/started.$HTCGRID_COMPONENT.$HTCGRID_LEG"
until [ -e asked ]; do sleep 0.05; done
mkdir -p "re start"
echo "$HTCGRID_LEG $HTCGRID_SITE $(cat input)" | tee result >> "re start/history"
echo $((step + 1)) > step
[ ! -e "$TEST/$HTCGRID_COMPONENT.$HTCGRID_LEG" ] || . "$TEST/$HTCGRID_COMPONENT.$HTCGRID_LEG"
"""
TOP = 'goal = 3\ngrace = "20s"\nchange = "1s"\n'


def component(name, more=""):
    return f"""[component.{name}]
        program = "./counter"
        scaling = {{ 1 = "1s" }}
        inputs = ["input"]
        outputs = ["result"]
        restart = ["re start"]
        progress = "step"
        {more}\n"""


class Campaign:
    def __init__(self, grid):
        self.grid, self.root = grid, grid.work / "it's.campaign"
        grid.write({"counter": COUNTER, "input": "in"})

    def describe(self, top=TOP, sites="[site.a]\nprocessors = 2\n", air="", sea=""):
        test = f'env = ["TEST={self.grid.work}"]\n'
        self.grid.write(
            {"it's.toml": top + sites + component("air", test + air) + component("sea", test + sea)}
        )
        return self

    def submit(self):
        self.job = int(self.grid.text("campaign", "it's.toml"))
        return self.job

    def report(self):
        return self.grid.json("campaign", "it's.toml", "--status")

    def await_start(self, leg):
        until(lambda: all((self.grid.work / f"started.{name}.{leg}").exists() for name in ("air", "sea")))

    def history(self, name="air"):
        return (self.root / "latest" / name / "re start/history").read_text().splitlines()


@pytest.fixture
def grid(make_grid):
    return make_grid().up(1)


@pytest.fixture
def campaign(grid):
    return Campaign(grid)


def is_released(grid, *sites):
    return until(lambda: not any(site.live() for site in sites)) and not list(
        grid.home.glob("batch/campaign-*")
    )


def test_a_set_of_restart_files_counts_only_if_it_is_whole(grid, campaign):
    site = StandIn(grid, name="a").add()
    faults = {
        "air.2": "echo half written >&2; exit 3",
        "sea.3": "echo 9 > step",
        "sea.4": "rm -r 're start'",
        "air.6": "kill -9 $$",
        "air.7": "echo soon > step",
    }
    grid.write(faults)
    campaign.describe(TOP + 'save_every = "1s"\nkeep = 2\n', sea='stop = "touch asked"').submit()
    grid.cli("wait", campaign.job)
    legs = campaign.report()["legs"]
    assert [leg["reached"] for leg in legs] == [1, None, None, None, 2, None, None, 3]
    for number, words in {
        2: "'air' at site 'a' exited with status 3 (it last printed: half written)",
        3: "'air' stopped at 2 and 'sea' at 9, so their restart files do not belong together",
        4: "'sea' at site 'a' left no restart file 're start'",
        6: "'air' at site 'a' exited with status 137",
        7: "'step' of 'air' does not begin with a number",
    }.items():
        assert words in legs[number - 1]["note"]
    assert campaign.history() == campaign.history("sea") == ["1 a in", "5 a in", "8 a in"]
    kept = {str(path.relative_to(campaign.root / "legs")) for path in campaign.root.glob("legs/*/air/*")}
    recent = {
        f"000{leg}/air/{name}" for leg in (5, 8) for name in ("result", "step", "re start", "SHA256SUMS")
    }
    assert kept == {"0001/air/result", *recent}
    assert "Leg 8 (air 1 at a, sea 1 at a) has reached step 3" in grid.text("cat", campaign.job)
    assert len(site.jobs()) == 1 and is_released(grid, site)


def test_it_stops_on_request_and_goes_on_from_the_last_set_that_is_undamaged(grid, campaign):
    site = StandIn(grid, name="a").add()
    campaign.describe(TOP.replace("goal = 3", "goal = 9"))
    for leg in (1, 2):
        job = campaign.submit()
        campaign.await_start(leg)
        assert campaign.submit() == job and f"runs leg {leg}: air 1 at a" in until(
            lambda: (text := grid.text("why", job)) * ("runs leg" in text)
        )
        assert (
            f"was stopped at step {leg} of 9" in grid.cli("campaign", "it's.toml", "--stop").stderr.decode()
        )
        assert grid.json("status", job)["state"] == "cancelled" and is_released(grid, site)

    (campaign.root / "latest/sea/re start/history").write_text("rot\n")
    campaign.submit()
    campaign.await_start(3)
    grid.cli("cancel", campaign.job)
    grid.cli("wait", campaign.job, status=1)
    notes = [leg["note"] for leg in campaign.report()["legs"]]
    assert notes == ["", "its restart files have been damaged since", "it was cancelled"]
    assert is_released(grid, site)
    campaign.describe(TOP.replace("goal = 3", 'goal = 2\nsave_every = "1s"')).submit()
    grid.cli("wait", campaign.job)
    assert campaign.history("sea") == ["1 a in", "4 a in"]

    for leg in ("0001", "0004"):
        (campaign.root / "legs" / leg / "air/step").unlink()
    why = grid.cli("wait", campaign.describe().submit(), status=1).stderr.decode()
    assert "no set of restart files is whole" in why and until(lambda: not site.live())


def test_it_rides_out_the_death_of_its_director_of_a_node_and_a_stop_of_the_gateway(grid, campaign):
    a, b = StandIn(grid, name="a").add(), StandIn(grid, name="b", capacity=0).add()
    campaign.describe(sites="site.a.processors = 2\nsite.b.processors = 2\n").submit()
    campaign.await_start(1)
    until(lambda: campaign.report()["legs"][0]["state"] == "running")
    director = grid.call("pgrep", "-f", f"as-director {grid.work}").stdout
    kill(int(director))
    until(lambda: grid.tasks(campaign.job)[0]["attempts"] == 2)
    a.await_listings(3)
    assert [leg["state"] for leg in campaign.report()["legs"]] == ["running"]

    b.set(capacity=1)
    a.set(capacity=0)
    a.run("scancel", "1", "NODE_FAIL")
    campaign.await_start(2)
    until(lambda: len(a.live()) == 1)
    grid.cli("down")
    grid.up(1)
    campaign.await_start(3)
    grid.cli("campaign", "it's.toml", "--stop")
    assert [leg["state"] for leg in campaign.report()["legs"]] == ["failed", "failed", "saved"]
    assert campaign.history() == ["3 b in"] and is_released(grid, a, b)


def test_repeated_failure_without_progress_stops_it_and_says_why(grid, campaign):
    site = StandIn(grid, name="a").add()
    grid.write({"air.1": "echo 0 > step", "sea.1": "echo 0 > step", "air.2": "echo stuck; sleep 1000"})
    top = 'goal = 3\ngrace = "3s"\nchange = "1s"\nsave_every = "1s"\ntries = 2\n'
    why = grid.cli("wait", campaign.describe(top).submit(), status=1).stderr.decode()
    assert re.search("given up at step 0 of 3: 2 legs in a row made no progress.*'air'.*grace.*stuck", why)
    assert campaign.report()["legs"][0]["note"] == "it started at 0 and stopped at 0"
    assert grid.tasks(campaign.job)[0]["attempts"] == 1 and until(lambda: not site.live())

    campaign.describe(top, sites='[site.a]\nprocessors = 2\ndirectory = "/dev/null"\n')
    why = grid.cli("wait", campaign.submit(), status=1).stderr.decode()
    assert re.search("cannot do without site 'a', where 2 jobs failed: mkdir.*Not a directory", why)
    assert until(lambda: not site.live())


def test_one_that_cannot_be_met_or_read_is_refused_before_any_allocation(grid, campaign):
    site = StandIn(grid, name="a").add()
    StandIn(grid, name="b").add()
    two = "site.a.processors = 2\nsite.b.processors = 1\n"
    for words, parts in {
        "component 'air' fits no queue: it needs 4 processors": {"air": 'sizes = "4,8"'},
        "need 3 processors between them": {"air": "sizes = 2"},
        "no component can run at site 'b'": {"sites": two, "air": 'site = "a"', "sea": 'site = "a"'},
        "there is no batch site 'c'": {"sites": "site.c.processors = 2\n"},
        "take 7 nodes, and site 'a' gives a job 6": {"sites": "site.a.processors = 25\n"},
        "the grace and two changes take 1h": {"top": 'goal = 1\ngrace = "50m"\n'},
        "it needs a goal": {"top": ""},
        "line 1: goal: '10y' is not a number": {"top": 'goal = "10y"\n'},
        "it has no queue": {"sites": ""},
        "component.air.signal: 'KILL' is not one of": {"air": 'signal = "KILL"'},
        "no component can be asked to stop": {"air": 'signal = "none"', "sea": 'signal = "None"'},
        "a plain component is one process": {"air": 'start = "plain"\nsizes = [1, 2]'},
        "component.air.processes: there is no such setting": {"air": "processes = 2"},
        "the limit is 1,000 sizes": {"air": 'sizes = "1-1001"'},
        "the limit is 16 sites": {"sites": "".join(f"site.s{n}.processors = 1\n" for n in range(17))},
    }.items():
        campaign.describe(**parts)
        assert words in grid.refusal("campaign", "it's.toml")
    assert "has not been submitted" in grid.refusal("campaign", "it's.toml", "--status")
    assert grid.json("list")["jobs"] == [] and not site.jobs() and not campaign.root.exists()

    campaign.describe(sites=two, air='SIZES = [1, 2]\nSite = "a"', sea='site = "b"')
    saved = "\ufeff" + grid.read("it's.toml").replace('1 = "1s"', '1 = "1s", 2 = "0.6s"').replace(
        "\n", "\r\n"
    )
    grid.write({"it's.toml": saved.strip()})
    layout = grid.json("campaign", "it's.toml", "--dry-run")["components"]
    assert [(one["site"], one["processes"]) for one in layout] == [("a", 2), ("b", 1)]
