"""The campaign of examples/, on two real Slurms with short time limits. One is behind a real sshd."""

import contextlib
import shutil

import psutil

from harness import ROOT, kill, needs_all, until
from schedulers import FarSite

pytestmark = needs_all


def uninterrupted(grid, steps):
    """The restart files of one run of each half, on one rank."""
    variables = {"HTCGRID_GOAL": str(steps), "HTCGRID_HOST_sea": "127.0.0.1", "HTCGRID_PORT_sea": "9999"}
    both = "for half in air sea; do mkdir $half; (cd $half && exec ../weather $half 0) & done; wait"
    grid.call("sh", "-c", both, env=variables)
    return [grid.read(f"{half}/state.txt") for half in ("air", "sea")]


def ranks_of(grid, half):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.cmdline()[:2] == ["./weather", half] and process.environ()["TEST"] == str(grid.work):
                found.append(process)
    return found


def test_a_campaign_ends_bit_for_bit_as_an_uninterrupted_run_does(machine, make_grid):
    grid = make_grid()
    machine.start_slurm(2, 2)
    grid.prefix = machine.enter
    grid.up(1)
    far = FarSite(machine, grid, 2, 2)
    near = ["site", "add", "near", "--scheduler", "slurm", "--poll", "1s", "--mpiexec", "mpiexec.mpich"]
    grid.cli(*near, "--time", "25s", env=machine.variables())
    grid.cli(*far.adding("--time", "40s", "--mpiexec", "mpiexec.mpich"))
    for file in (ROOT / "examples/campaign").iterdir():
        shutil.copy(file, grid.work)
    grid.call("mpicc.mpich", "-O2", "-o", "weather", "weather.c")
    text = grid.read("weather.toml").replace("progress =", f'env = ["TEST={grid.work}"]\nprogress =')
    grid.write({"weather.toml": "tries = 20\n" + text})

    def let_start(near_state, far_state):
        machine.run("scontrol", "update", "partitionname=short", f"state={near_state}")
        far.as_root(
            "scontrol",
            "update",
            "partitionname=short",
            f"state={far_state}",
            SLURM_CONF=far.directory / "slurm.conf",
        )

    def report():
        """Meanwhile it checks that neither queue ever has two jobs."""
        assert max(len(machine.squeue("-tPD,R")), len(far.squeue("-tPD,R"))) <= 1
        return grid.json("campaign", "weather.toml", "--status")

    def layouts(state):
        legs = [leg for leg in report()["legs"] if leg["state"] == state]
        return [[(place["site"], place["processes"]) for place in leg["places"]] for leg in legs]

    def changes():
        saved = layouts("saved")
        return sum(one != other for one, other in zip(saved, saved[1:]))

    def await_leg_at(*sites):
        until(lambda: any({site for site, _ in layout} == set(sites) for layout in layouts("running")))

    let_start("up", "down")
    job = int(grid.text("campaign", "weather.toml"))
    await_leg_at("near")
    let_start("down", "up")
    await_leg_at("near", "far")
    await_leg_at("far")
    kill(grid.pid("server"))
    let_start("down", "down")
    until(lambda: "waits for an allocation" in report()["note"] and not far.squeue("-tR"))
    until(lambda: machine.squeue("-tPD") and far.squeue("-tPD"))
    assert not ranks_of(grid, "air") and not layouts("running") and report()["progress"] > 0

    let_start("up", "up")
    until(lambda: ranks_of(grid, "sea"))[0].kill()
    until(lambda: any("'sea' at site" in leg["note"] for leg in report()["legs"]))
    for wanted in range(changes() + 1, 6):
        until(lambda: changes() >= wanted)

    grid.cli("campaign", "weather.toml", "--stop")
    goal = int(report()["progress"]) + 20
    grid.write({"weather.toml": text.replace("goal = 20000", f"goal = {goal}")})
    grid.cli("campaign", "weather.toml", "--wait")
    ours = [grid.read(f"weather.campaign/latest/{half}/state.txt") for half in ("air", "sea")]
    assert ours == uninterrupted(grid, goal) and ours[0].startswith(f"{goal}\n")
    assert grid.tasks(job)[0]["attempts"] == 1
    until(lambda: not machine.squeue() and not far.squeue())
    assert not far.shell("ls -d .htcgrid-batch/campaign* 2>/dev/null || true")
