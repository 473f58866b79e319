"""Coupled jobs, and the joint start of a multijob. The schedulers are stand-ins, with four cores a node."""

import re

import pytest

from harness import GATED, is_alive, kill, until
from schedulers import StandIn
from soap import Fault, shell, staging


@pytest.fixture
def grid(make_grid):
    return make_grid().up(0)


@pytest.fixture
def sites(grid):
    return [StandIn(grid, name=name).add() for name in "ab"]


def component(name, script, site="", more=""):
    arguments = f"['-c', '''{script}''']"
    return f'[component.{name}]\nprogram = "sh"\narguments = {arguments}\nsite = "{site}"\n{more}\n'


def couple(grid, text, *options):
    grid.write({"job.toml": text})
    return int(grid.text("couple", "job.toml", *options))


def is_released(grid, sites):
    return until(lambda: not grid.json("partitions")["partitions"]) and not any(site.live() for site in sites)


def test_nothing_starts_before_all_are_allocated_and_each_is_told_of_the_others(grid, sites):
    sites[1].set(capacity=0)
    report = 'env | grep -E "^HTCGRID_(COMP|PEERS|PROC|SITE|PORT|HOST|RANK)" | sort'
    report += '; wc -l < "$HTCGRID_MACHINE_FILE"'
    files = 'inputs = ["in"]\noutputs = ["out"]'
    grid.write({"in/data": "data\n"})
    job = couple(
        grid,
        component("air", report + "; cp -r in out", "a", files)
        + component("sea", "echo $HTCGRID_RANK $HTCGRID_PORT_air", "b", "processes = 3"),
    )
    grid.await_launchers(1)
    assert re.search(
        "'sea' has no allocation: partition 2 of site 'b' is queued",
        until(lambda: (text := grid.text("why", job)) * ("queued" in text)),
    )
    sites[1].await_listings(2)
    assert grid.counts(job) == {"ready": 2}
    sites[1].set(capacity=1)
    grid.cli("wait", job)
    *lines, machines = grid.text("cat", f"{job}.air").splitlines()
    told = dict(line.removeprefix("HTCGRID_").split("=") for line in lines)
    expected = {"COMPONENT": "air", "PEERS": "sea", "PROCESSES": "1", "PROCESSES_sea": "3", "SITE_sea": "b"}
    assert expected.items() <= told.items() and told["HOST_sea"] and told["PORT"] != told["PORT_sea"]
    assert sorted(grid.text("cat", f"{job}.sea").splitlines()) == [
        f"{rank} {told['PORT']}" for rank in range(3)
    ]
    assert (machines, grid.read("out/data")) == ("1", "data\n") and is_released(grid, sites)
    grid.cli("purge", job)
    assert [grid.sql(f"select count(*) from {one}") for one in ("gang", "gang_member", "queue")] == ["0"] * 3


@pytest.mark.parametrize("end", ["exit", "lost", "preempted", "cancel"])
def test_when_one_component_ends_badly_the_rest_is_stopped_and_none_runs_again(grid, sites, end):
    gated = f"cd '{grid.work}'; {GATED[-1]}"
    failing = f"[ $HTCGRID_RANK = 1 ] || exec sleep 1000; {gated}; exit 9"
    job = couple(
        grid, component("air", failing, "a", "processes = 2") + component("sea", gated + "; sleep 1000", "b")
    )
    pids = [grid.gated_pid(index) for index in (1, 2)]
    if end == "exit":
        grid.open_gate()
    elif end == "lost":
        of_site = "select pid from launcher join partition on partition.id = partition_id where site = 'a'"
        kill(int(grid.sql(of_site)))
    elif end == "preempted":
        sites[0].run("scancel", "1", "PREEMPTED")
    else:
        grid.cli("cancel", f"{job}.air")
    why = grid.cli("wait", job, status=1).stderr.decode()
    words = {
        "exit": "exited with status 9",
        "lost": "lost its launcher",
        "preempted": "'air' lost its allocation",
        "cancel": "'air' was cancelled",
    }
    assert words[end] in why and "htcgrid retry" not in why
    assert grid.json("status", job)["state"] == ("cancelled" if end == "cancel" else "failed")
    assert [task["attempts"] for task in grid.tasks(job)] == [1, 1]
    until(lambda: not any(map(is_alive, pids)))
    assert is_released(grid, sites) and "submit it again" in grid.refusal("retry", job)


def test_a_copy_whose_status_is_lost_has_not_succeeded(grid, sites):
    job = couple(grid, component("air", "[ $HTCGRID_RANK = 0 ] || kill -9 $PPID", "a", "processes = 2"))
    assert "status 143" in grid.cli("wait", job, status=1).stderr.decode()


def test_all_is_released_after_so_many_failed_allocations_and_a_hold_stops_the_clock(grid, sites):
    sites[1].set(fault="limit")
    text = "tries = 2\n" + component("air", "true", "a") + component("sea", "true", "b")
    held = couple(grid, text, "--hold", "--timeout", "1s")
    why = grid.cli("wait", couple(grid, text), status=1).stderr.decode()
    assert re.search("2 allocations failed, the last for 'sea' at site 'b': .*QOSMaxSubmit", why)
    assert is_released(grid, sites) and grid.counts(held) == {"held": 2}


def test_a_begin_time_and_a_reservation_reach_the_schedulers_that_have_them(grid):
    kinds = ("slurm", "openpbs", "torque", "cobalt")
    sites = [StandIn(grid, kind, kind, capacity=0).add("--cores", 4) for kind in kinds]
    text = "".join(component(kind, "true", kind, 'reservation = "R7"') for kind in kinds)
    job = couple(grid, text, "--begin", "2099-01-31T18:00:05Z")
    slurm, openpbs, torque = (" ".join(until(site.live)[0]["arguments"]) for site in sites[:3])
    assert re.search(r"--begin=now\+\d{10} --reservation R7 ", slurm)
    assert "-q R7" in openpbs and "advres=R7" in torque
    assert "-a 209901311800.05" in openpbs and "-a 209901311800.05" in torque
    assert sites[1].live()[0]["environment"]["TZ"] == "UTC0"
    assert "its begin time is" in grid.text("why", job) and not sites[3].jobs()
    grid.sql("update gang set begin_at = now()")
    assert "-q R7" in " ".join(until(sites[3].live)[0]["arguments"])


def test_a_description_that_cannot_be_met_or_read_is_refused_and_one_as_people_save_it_is_not(grid):
    def refusal(text, *options):
        grid.write({"job.toml": text})
        return grid.refusal("couple", "job.toml", *options)

    air, sea = component("air", "true"), component("sea", "true")
    link = '[connection.x]\nbetween = ["air", "sea"]\nrate = "2M/s"\n'
    assert "it needs a batch site" in refusal(air)
    sites = [StandIn(grid, name=name).add("--max-partitions", 1, "--bandwidth", "1M/s") for name in "ab"]
    for text, words in {
        air + "processes = 5": "component 'air': it needs 5 cores, and a node of site 'a' has 4; it needs",
        air + 'processes = 25\nstart = "mpi"': "it needs 7 nodes, and site 'a' gives a task 6",
        air + 'architecture = "vax"': "and not 'vax'",
        air
        + sea
        + link: "their connections need 2M/s between site 'a' and others, and its bandwidth is 1M/s",
        air + sea + component("ice", "true"): "they need 2 allocations at site 'a', which allows 1",
        'time = "1h"\n' + air: "it needs 1h of time",
        '[component.a]\nprogram = "wrf@4"': "site 'a' has no program 'wrf@4'",
        component("air", "true", "c"): "there is no site 'c'",
        air + 'inputs = ["nonesuch"]': "component 'air': cannot read 'nonesuch'",
        air + 'outputs = ["../x"]': "job.toml, line 6: component.air.outputs: '../x' must be a relative path",
        air + 'outputs = ["x"]\n' + sea + 'outputs = ["x"]': "'x' is an output of 'air' too",
        '[component.a]\narguments = "-n 9"': "line 2: component.a.arguments: write it as a list",
        air + "cores = 2": "line 6: component.air.cores: there is no such setting",
        air + 'reservation = "r"': "a reservation is at one site",
        air + 'reservation = "r,nodes=9"': "a reservation's name is",
        air + link: "connection.x: there is no component 'sea'",
        air + sea + link.replace("2M/s", "2M"): "not a data rate",
        '[[component]]\nprogram = "sh"': "write each as a table with a name: [component.NAME]",
        component("a-b", "true"): "a component's name is",
        "".join(component(f"c{number}", "true") for number in range(33)): "the limit is 32 components",
        "": "has no component",
    }.items():
        assert words in refusal(text), text
    assert "is in the past" in refusal(air, "--begin", "2001-01-01T00:00")
    assert grid.json("list")["jobs"] == [] and not any(site.jobs() for site in sites)

    saved = '\ufeff\r\n[Component.Air]\r\nProgram = "sh"\r\nSTART = "MPI"\r\nprocesses = 9\r\n\r\n'
    saved += '[component.sea]\r\nprogram = "sh"'
    grid.write({"job.toml": saved + '\r\n[CONNECTION.x]\r\nbetween = ["air", "SEA"]\r\nrate = "1 mb/S"'})
    layout = grid.json("couple", "job.toml", "--dry-run")["components"]
    assert [(one["name"], one["site"], one["nodes"]) for one in layout] == [("Air", "a", 3), ("sea", "b", 1)]


def test_a_multijob_can_ask_for_a_joint_start(make_gram):
    gram = make_gram(0)
    grid = gram.grid
    sites = [StandIn(grid, name=name).add() for name in "ab"]
    sites[1].set(capacity=0)
    grid.write({"in": "staged\n"})
    stage_in = staging("fileStageIn", (f"file://{gram.work}/in", f"file://{gram.work}/here"))

    def create(first, second, timeout=""):
        subjobs = (
            f"<job>{shell(first)}<queue>a</queue>{stage_in}</job><job>{shell(second)}<queue>b</queue></job>"
        )
        return gram.create(
            f"<extensions><jointStart>{timeout}</jointStart></extensions>{subjobs}", root="multiJob"
        )

    multi = create("echo $HTCGRID_PEERS > first", "cat here > second")
    until((gram.work / "here").exists)
    sites[0].await_listings(2)
    assert not (gram.work / "first").exists()
    sites[1].set(capacity=1)
    assert multi.ending() == "Done" and (grid.read("first"), grid.read("second")) == ("subjob2\n", "staged\n")
    assert create("sleep 1000", "exit 3").ending() == "Failed"
    sites[1].set(capacity=0)
    assert create("touch never", "true", "2s").ending() == "Failed"
    assert "its timeout of 2s ran out" in grid.text("why", "last") and not (gram.work / "never").exists()
    assert is_released(grid, sites)
    sites[0].add("--max-partitions", 1)
    with pytest.raises(Fault, match="needs as many allocations at site 'a', which allows 1"):
        subjobs = f"<job>{shell('true')}<queue>a</queue></job>" * 2
        gram.create("<extensions><jointStart/></extensions>" + subjobs, root="multiJob")
    with pytest.raises(Fault, match="extension of a multiJob"):
        gram.create(shell("true") + "<extensions><jointStart/></extensions>")


def test_a_key_finds_only_the_same_coupled_job(grid, sites):
    options = ["--hold", "--key", "k", "--begin", "+2h"]
    job = couple(grid, component("one", "echo 1"), *options)
    assert couple(grid, component("one", "echo 1"), *options) == job
    with pytest.raises(AssertionError, match="runs something else"):
        couple(grid, component("one", "echo 2"), *options)
