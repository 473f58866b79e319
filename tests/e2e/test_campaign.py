"""Campaigns under faults. The schedulers are stand-ins, and the components are shell scripts."""

import contextlib
import json
import re

import psutil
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
        outputs = ["result", "re"]
        restart = ["./re start/"]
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

    def end_leg(self, leg):
        self.await_start(leg)
        for directory in self.grid.home.glob(f"batch/campaign-*/{leg}/*/"):
            (directory / "asked").touch()

    def director(self):
        return int(self.grid.call("pgrep", "-f", f"as-director {self.grid.work}").stdout)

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
        "air.5": "ln -sf nowhere result",
        "air.6": "kill -9 $$",
        "air.7": "echo soon > step",
        "sea.8": "touch -d yesterday step 're start/history'",
    }
    grid.write(faults)
    campaign.describe(TOP + 'save_every = "1s"\nkeep = 2\n', sea='stop = "touch asked"').submit()
    grid.cli("wait", campaign.job)
    legs = campaign.report()["legs"]
    assert [leg["reached"] for leg in legs] == [1, None, None, None, 2, None, None, None, 3]
    for number, words in {
        2: "'air' at site 'a' exited with status 3 (it last printed: half written)",
        3: "'air' stopped at 2 and 'sea' at 9, so their restart files do not belong together",
        4: "'sea' at site 'a' left no restart file 're start'",
        6: "'air' at site 'a' exited with status 137",
        7: "'step' of 'air' does not begin with a number",
        8: "'sea' at site 'a' wrote no new restart file",
    }.items():
        assert words in legs[number - 1]["note"]
    assert campaign.history() == campaign.history("sea") == ["1 a in", "5 a in", "9 a in"]
    kept = {str(path.relative_to(campaign.root / "legs")) for path in campaign.root.glob("legs/*/air/*")}
    recent = {
        f"000{leg}/air/{name}" for leg in (5, 9) for name in ("result", "step", "re start", "SHA256SUMS")
    }
    assert kept == {"0001/air/result", *recent} - {"0005/air/result"}
    assert "Leg 9 (air 1 at a, sea 1 at a) has reached step 3" in grid.text("cat", campaign.job)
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
    assert "and the rest of the campaign 8s" in grid.cli("campaign", "it's.toml", "--dry-run").stderr.decode()
    grid.cli("cancel", "last")
    grid.cli("wait", campaign.job, status=1)
    notes = [leg["note"] for leg in campaign.report()["legs"]]
    assert notes == ["", "its restart files have been damaged since", "it was cancelled"]
    assert is_released(grid, site)
    campaign.describe(TOP.replace("goal = 3", 'goal = 2\nsave_every = "1s"')).submit()
    grid.cli("wait", campaign.job)
    assert campaign.history("sea") == ["1 a in", "4 a in"]

    grid.write({"it's.toml": grid.read("it's.toml").replace("./re start/", "other")})
    assert "cannot change once files are saved" in grid.refusal("campaign", "it's.toml")
    for leg in ("0001", "0004"):
        (campaign.root / "legs" / leg / "air/step").unlink()
    why = grid.cli("wait", campaign.describe().submit(), status=1).stderr.decode()
    assert "no set of restart files is whole" in why and until(lambda: not site.live())


def test_it_rides_out_the_death_of_its_director_of_a_node_and_a_stop_of_the_gateway(grid, campaign):
    a, b = StandIn(grid, name="a").add(), StandIn(grid, name="b", capacity=0).add()
    campaign.describe(sites="site.a.processors = 2\nsite.b.processors = 2\n").submit()
    campaign.await_start(1)
    until(lambda: campaign.report()["legs"][0]["state"] == "running")
    kill(campaign.director())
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

    (grid.work / f"campaign-{campaign.report()['id']}-a").symlink_to("/tmp")
    campaign.describe(top, sites=f'[site.a]\nprocessors = 2\ndirectory = "{grid.work}"\n')
    why = grid.cli("wait", campaign.submit(), status=1).stderr.decode()
    assert re.search("cannot do without site 'a', where 2 jobs failed: .* is not our own directory", why)
    assert until(lambda: not site.live())


def test_a_site_where_legs_keep_failing_is_set_aside(grid, campaign):
    a, b = StandIn(grid, name="a").add(), StandIn(grid, name="b", capacity=0).add()
    grid.write({"counter": COUNTER.replace("trap", '[ "$HTCGRID_SITE" = b ] || exit 127\ntrap')})
    sites = "site.a.processors = 2\nsite.b.processors = 2\n"
    campaign.describe('goal = 1\ngrace = "20s"\nchange = "1m"\ntries = 3\n', sites).submit()
    until(lambda: re.search("set aside for 4m, since .* status 127", grid.text("why", campaign.job)))
    b.set(capacity=1)
    campaign.end_leg(3)
    grid.cli("wait", campaign.job)
    assert campaign.history() == ["3 b in"] and is_released(grid, a, b)


def test_slow_failing_and_interrupted_copies_cost_no_leg(grid, campaign):
    """The director's tar fails once, and its sha256sum waits while the file "hold" is there."""
    site = StandIn(grid, name="a").add()
    tar = f'#!/bin/sh\n! rm {grid.work}/fail 2>/dev/null && exec /bin/tar "$@"'
    sums = f"""#!/bin/sh
        while [ -e {grid.work}/hold ]; do touch {grid.work}/held; sleep 0.05; done
        exec /usr/bin/sha256sum "$@" """
    trip = 'touch "$TEST/fail" "$TEST/hold"'
    grid.write({"tar": tar, "sha256sum": sums, "air.1": trip, "air.2": trip})
    grid.env["PATH"] = f"{grid.work}:{grid.env['PATH']}"
    campaign.describe().submit()
    campaign.end_leg(1)
    until((grid.work / "held").exists)
    site.await_listings(15)
    for name in ("hold", "held"):
        (grid.work / name).unlink()
    campaign.end_leg(2)
    until((grid.work / "held").exists)
    director = psutil.Process(campaign.director())
    for process in [director, *director.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.terminate()
    until(lambda: grid.tasks(campaign.job)[0]["attempts"] == 2)
    (grid.work / "hold").unlink()
    campaign.end_leg(3)
    grid.cli("wait", campaign.job)
    first, second, third = campaign.report()["legs"]
    assert [leg["reached"] for leg in (first, second, third)] == [1, 2, 3]
    # The time that fetching takes does not put off the allocation's end.
    assert second["stops"] - first["stops"] < (second["started"] - first["ended"]) / 2
    assert not (grid.work / "fail").exists() and is_released(grid, site)


def test_stop_frees_what_a_cancelled_director_has_left_and_no_other_job(grid, campaign):
    site = StandIn(grid, name="a", capacity=0).add()
    campaign.describe().submit()
    until(lambda: site.live() and campaign.report()["queues"])
    other = grid.submit("--site", "local", "--priority", 10, "--", "sleep", 1000)
    kill(campaign.director())
    until(lambda: grid.json("status", other)["state"] == "running")
    grid.cli("cancel", campaign.job)
    assert "was stopped at step 0" in grid.cli("campaign", "it's.toml", "--stop").stderr.decode()
    until(lambda: not site.live())

    # As if the campaign had been at another gateway.
    grid.cli("cancel", other)
    other = grid.submit("--hold", "--", "true")
    state = campaign.report()
    state["queues"][0]["job"] = other
    (campaign.root / "state.json").write_text(json.dumps(state))
    campaign.submit()
    until(site.live)
    grid.cli("campaign", "it's.toml", "--stop")
    assert grid.json("status", other)["state"] == "held" and is_released(grid, site)


def test_one_that_cannot_be_met_or_read_is_refused_before_any_allocation(grid, campaign):
    site = StandIn(grid, name="a").add()
    StandIn(grid, name="b").add()
    two = "site.a.processors = 2\nsite.b.processors = 1\n"
    for words, parts in {
        "component 'air' fits no queue: it needs 4 processors": {"air": 'sizes = "4,8"'},
        "need 3 processors in total": {"air": "sizes = 2"},
        "no component can run at site 'b'": {"sites": two, "air": 'site = "a"', "sea": 'site = "a"'},
        "there is no batch site 'c'": {"sites": "site.c.processors = 2\n"},
        "take 7 nodes, and site 'a' gives a job 6": {"sites": "site.a.processors = 25\n"},
        "'grace' and twice 'change' add up to 1h": {"top": 'goal = 1\ngrace = "50m"\n'},
        "it needs a goal": {"top": ""},
        "line 1: goal: '10y' is not a number": {"top": 'goal = "10y"\n'},
        "it has no queue": {"sites": ""},
        "component.air.signal: 'KILL' is not one of": {"air": 'signal = "KILL"'},
        "no component can be asked to stop": {"air": 'signal = "none"', "sea": 'signal = "None"'},
        "a plain component is one process": {"air": 'start = "plain"\nsizes = [1, 2]'},
        "component.air.processes: there is no such setting": {"air": "processes = 2"},
        "'./' would include htcgrid's own checksum file": {"air": 'RESTART = ["./"]'},
        "'*.nc' is a pattern": {"air": 'OUTPUTS = ["*.nc"]'},
        "is to run at 'b', which has no": {"air": 'site = "b"'},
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


def test_a_retry_of_a_campaign_that_has_given_up_or_was_stopped_goes_on(grid, campaign):
    site = StandIn(grid, name="a").add()
    grid.write({"air.1": "exit 3"})
    job = campaign.describe(TOP + "tries = 1\n").submit()
    campaign.end_leg(1)
    grid.cli("wait", job, status=1)
    until(lambda: not site.live())
    grid.cli("retry", job)
    campaign.await_start(2)
    grid.cli("campaign", "it's.toml", "--stop")
    grid.cli("retry", job, "--cancelled")
    for leg in (3, 4):
        campaign.end_leg(leg)
    grid.cli("wait", job)
    until(lambda: not grid.json("list", "--unfinished", "--parts")["jobs"])
    [listed] = grid.json("list")["jobs"]
    assert [listed["progress"][name] for name in ("done", "total", "failed")] == [3, 3, 1]
    assert {part["part_of"] for part in grid.json("list", "--parts")["jobs"]} == {None, job}
    grid.cli("purge", job)
    assert grid.json("list")["jobs"] == grid.json("list", "--parts")["jobs"] != []
