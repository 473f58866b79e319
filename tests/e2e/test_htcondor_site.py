"""A real HTCondor as a site. Its jobs see neither the gateway's files nor the build."""

import re

import pytest

from harness import BIN, RIGS, needs_all, until

pytestmark = needs_all

# Each job starts in a mount namespace in which those directories are empty.
HIDING = """#!/bin/sh
exec unshare --user --map-current-user --keep-caps --mount \\
    sh -ec 'mount -t tmpfs tmpfs "$0"; exec "$@"' '{}' "$@"
"""


@pytest.fixture
def grid(machine, make_grid):
    grid = make_grid()
    grid.hand_over(machine.ACCOUNTS["ann"], BIN / "htcgrid-launcher-static")
    wrapper, settings, pool = (machine.base / name for name in ("hide", "more.conf", "pool"))
    wrapper.write_text(HIDING.format(grid.base))
    wrapper.chmod(0o755)
    settings.write_text(f"USER_JOB_WRAPPER = {wrapper}\nMEMORY = 4096\n")
    options = {"HTCONDOR_USER": "ann", "HTCONDOR_CONF": str(settings)}
    machine.run(RIGS / "htcondor", "start", pool, **options)
    grid.on_close.append(lambda: machine.run(RIGS / "htcondor", "stop", pool, **options))
    programs = machine.run("bash", "-c", f". {pool}/env.sh; echo $PATH").split(":")[:2]
    grid.env.update(CONDOR_CONFIG=str(pool / "condor_config"), PATH=":".join([grid.env["PATH"], *programs]))
    grid.account, grid.prefix = {}, [*machine.as_user("ann"), "env", "-C", grid.work]
    return grid


def adding(*options):
    return [
        "site",
        "add",
        "pool",
        "--scheduler",
        "htcondor",
        "--poll",
        "1s",
        "--address",
        "127.0.0.1",
        *options,
    ]


def test_1000_tasks_with_files_run_across_an_eviction(grid):
    grid.cli(*adding("--idle", "1s", "--max-partitions", 2, "--project", 'a "$(b)"'))
    assert "Site pool works" in grid.text("site", "test", "pool")
    grid.write({f"in/{number}": f"{number}\n" for number in range(1, 1001)})
    # The task in the middle is still running when its machine is vacated.
    script = f"! test -e {grid.home} && mkdir -p out && rev in/{{}} > out/{{}}; "
    script += "[ {}.$HTCGRID_ATTEMPT != 500.1 ] || sleep 999"
    job = grid.submit("--array", "1-1000", "--input", "in/{}", "--output", "out/{}", "--shell", script)
    until(lambda: "is running" in grid.text("status", f"{job}.500"))
    assert set(grid.call("condor_q", "-af", "ProjectName").stdout.splitlines()) == {b'a "$(b)"'}
    grid.call("condor_vacate", "-all")
    grid.cli("wait", job)

    assert all(grid.read(f"out/{number}") == f"{str(number)[::-1]}\n" for number in range(1, 1001))
    reasons = grid.reasons(job)
    assert reasons[499] == ["launcher_stopped", None] and all(one.count(None) == 1 for one in reasons)
    until(
        lambda: not grid.call("condor_q", "-af", "ClusterId").stdout
        and all(one["site"] == "local" for one in grid.json("partitions")["partitions"])
    )
    assert not list(grid.home.glob("batch/*"))


def test_what_the_pool_refuses_or_holds_reaches_the_user(grid):
    assert re.search(
        "refuses its partitions: .*Parse error", grid.refusal(*adding("--constraint", "Arch =="))
    )
    assert "a part of one node" in grid.refusal(*adding("--nodes", 2))
    grid.cli(*adding("--arg=hold=true"))
    assert re.search("would never start.*submitted on hold", grid.text("site", "test", "pool", status=1))
    assert "a node of site 'pool' has 1G" in grid.refusal(
        "submit", "--site", "pool", "--memory", "2G", "true"
    )
