"""Something real is broken, and `htcgrid doctor` names it with a remedy that works."""

import json
import shutil

import pytest

from harness import BIN, free_port, needs_all, until
from pki import HOUR
from schedulers import StandIn
from site_mode import Site


def examine(grid, *options, **more):
    """The faults and warnings, as "VERDICT CHECK: DETAIL => REMEDY"."""
    result = grid.cli("doctor", "--json", *options, status=None, **more)
    report = json.loads(result.stdout)
    flaws = [finding for finding in report["findings"] if finding["verdict"] != "ok"]
    assert all(finding["remedy"] for finding in flaws)
    assert report["healthy"] == all(finding["verdict"] == "warning" for finding in flaws)
    assert result.returncode == (0 if report["healthy"] else 1)
    return ["{verdict} {check}: {detail} => {remedy}".format(**finding) for finding in flaws]


def faults(grid, *options, **more):
    return [line for line in examine(grid, *options, **more) if line.startswith("fault")]


def test_a_new_home_is_healthy_and_is_left_untouched(make_grid):
    grid = make_grid()
    text = grid.text("doctor", env={"HTCGRID_HOME": str(grid.base / "new" / "home")})
    assert text.endswith("\n0 faults, 0 warnings.\n")
    assert all(f" {check} " in text for check in ("htcgridd", "htcgrid-launcher", "PostgreSQL", "settings"))
    assert not (grid.base / "new").exists()


def test_a_home_that_cannot_be_and_a_wrong_setting(make_grid):
    grid = make_grid(settings="\nlease = 30")
    [fault] = faults(grid)
    assert "htcgrid.toml, line 2: lease: '30' has no unit" in fault
    assert "FAULT    settings" in grid.text("doctor", status=1)
    [fault] = faults(grid, env={"HTCGRID_HOME": "/dev/null/home"})
    assert fault.startswith("fault home") and "=> set HTCGRID_HOME" in fault


def test_programs_that_are_missing_broken_or_of_another_release(make_grid):
    grid = make_grid()
    shutil.copy(BIN / "htcgrid", grid.work)
    own = {"PATH": f"{grid.work}:/bin-that-is-absent"}
    [fault] = faults(grid, env=own)
    assert "fault htcgridd" in fault and "=> install the package htcgrid-server" in fault
    shutil.copy(BIN / "htcgridd", grid.work)
    grid.write({"htcgrid-launcher": "#!/bin/sh\necho htcgrid-launcher 0.0.1"})
    broken = (BIN / "htcgrid-node").read_bytes().replace(b"libfmt.", b"libnot.")
    (grid.work / "htcgrid-node").write_bytes(broken)
    (grid.work / "htcgrid-node").chmod(0o755)
    launcher, node, stage = faults(grid, env=own)
    assert "'htcgrid-launcher 0.0.1'" in launcher and "=> install the same release" in launcher
    assert "libnot.so" in node and "=> reinstall htcgrid-launcher" in node
    assert "=> install the package htcgrid-launcher" in stage


def test_data_from_a_postgres_that_is_not_installed(make_grid):
    grid = make_grid()
    grid.write({"other/database/cluster/data/PG_VERSION": "99\n"})
    [fault] = faults(grid, env={"HTCGRID_HOME": str(grid.work / "other")})
    assert "written by PostgreSQL 99, and only that version can read it" in fault


def test_the_database_and_a_scheduler_of_a_running_home(grid):
    scheduler = StandIn(grid).add()
    assert examine(grid) == []
    grid.sql("alter system set autovacuum = off")
    grid.sql("select pg_reload_conf()")
    [warning] = until(lambda: examine(grid))
    assert warning.startswith("warning database") and "=> set autovacuum = on" in warning
    (scheduler.directory / "bin" / "squeue").unlink()
    (scheduler.directory / "bin" / "squeue").symlink_to("/bin/false")
    assert "fault site batch: squeue exited with status 1" in "".join(faults(grid))
    grid.sql("insert into schema_version values (999)")
    assert "version 999" in faults(grid)[0] and "=> upgrade htcgrid" in faults(grid)[0]


def test_the_certificates_of_the_endpoints(gram):
    [warning] = examine(gram.grid)
    assert warning.startswith("warning host certificate: /O=Grid/CN=host/localhost is good for 8h")
    gram.host_file.chmod(0o644)
    [fault] = faults(gram.grid)
    gram.grid.call("sh", "-c", fault.partition(" => ")[2])
    assert faults(gram.grid) == []

    gram.ca.revoke(life=-HOUR)
    gram.ca.stem.with_suffix(".signing_policy").unlink()
    gram.grid_map.write_text('"/O=Grid/CN=Ann\n')
    _, policy, revocations, grid_map = examine(gram.grid)
    assert f"{gram.ca.stem.name}.0 => install each one's HASH.signing_policy" in policy
    assert f"{gram.ca.stem.name}.r0 => fetch them anew" in revocations
    assert "grid-mapfile, line 1" in grid_map

    gram.ca.issue("host/elsewhere", life=-HOUR).save(gram.security / "hostcert.pem")
    expired, misnamed = faults(gram.grid)
    assert "host/elsewhere expired 1h" in expired and "=> set grid.host_name" in misnamed


def test_a_remote_gateway(gram):
    def remotely(**variables):
        return faults(gram.grid, env={**gram.env, **{name: str(value) for name, value in variables.items()}})

    [warning] = examine(gram.grid, env=gram.env)
    assert warning.startswith("warning proxy: /O=Grid/CN=Ann") and "grid-proxy-init" in warning
    proxy = gram.ca.issue("Ann").proxy(-HOUR).save(gram.work / "proxy")
    assert "expired 1h" in remotely(X509_USER_PROXY=proxy)[0]
    gram.ca.issue("Eve").proxy(8 * HOUR).save(proxy).chmod(0o640)
    key, account = remotely(X509_USER_PROXY=proxy)
    assert key.endswith(f"=> chmod 600 '{proxy}'")
    assert "'/O=Grid/CN=Eve' is not mapped" in account and "administrator" in account
    assert "=> make one with grid-proxy-init" in remotely(X509_USER_PROXY="absent")[0]
    assert "=> make a new one on the gateway's host" in remotely(HTCGRID_TOKEN="stale")[0]
    authorities, gateway = remotely(X509_CERT_DIR=gram.work)
    assert authorities.startswith("fault CAs") and "is not trusted" in gateway
    assert "does not answer" in remotely(HTCGRID_URL=f"https://localhost:{free_port()}")[0]
    assert "=> set it to https://HOST:PORT" in remotely(HTCGRID_URL="http://localhost")[0]


@pytest.fixture
def site(machine):
    made = Site(machine, grid="gram_port = 2119")
    yield made
    made.close()


def site_faults(site):
    return faults(site.root, "--config", site.settings)


@needs_all
def test_the_roles_and_ports_of_a_site(site):
    controller, first, second = site_faults(site)
    assert "systemctl start htcgrid-controller" in controller
    assert "127.0.0.1:7512 does not answer" in first and "systemctl start htcgrid-dispatcher" in second
    assert "an administrator should run" in faults(site.ann)[0]

    squatter = site.eve.start("/usr/bin/python3", "-m", "http.server", "--bind", "127.0.0.1", "8443")
    taken = until(lambda: site_faults(site)[3:])
    assert "what listens on 127.0.0.1:8443 does not have our certificate" in taken[0]
    squatter.kill()
    squatter.wait()

    site.start()
    assert site_faults(site) == faults(site.service, "--config", site.settings) == []
    assert [line.split(":")[0] for line in examine(site.ann)] == ["warning sites"]
    assert "usermod -aG htcgrid-users" in faults(site.eve)[0]
    assert "=> run this as root" in faults(site.ann, "--config", site.settings)[0]

    # As on a host where init was run again, in place of copying the secrets.
    shutil.rmtree(site.etc / "secrets")
    assert "htcgridd init" in site_faults(site)[0]
    site.service.call("htcgridd", "init", "--config", site.settings)
    assert ["give it this host's keys" in fault for fault in site_faults(site)] == [True, True]


@needs_all
def test_the_switch_secrets_and_database_of_a_site(site):
    def first_fault():
        return site_faults(site)[0]

    switch = site.bin / "htcgrid-switch"
    for path, mode in ((switch, 0o750), (switch, 0o4755), (site.etc / "secrets", 0o755)):
        path.chmod(mode)
        assert str(path) in first_fault()
        site.root.call("sh", "-c", first_fault().partition(" => ")[2].removeprefix("as root, "))
        assert first_fault().startswith("fault controller")
    site.machine.run("mount", "--bind", "-o", "nosuid", site.bin, site.bin)
    assert "mounted nosuid" in first_fault()
    site.machine.run("umount", site.bin)

    settings = site.settings.read_text()
    site.root.sql("create role guest login")
    site.root.sql("create database empty")
    for database, remedy in {
        "dbname=absent": "as postgres, createdb -O htcgrid",
        "dbname=postgres user=absent": "as postgres, createuser",
        "dbname=empty": "runuser -u htcgrid -- htcgridd init",
        "dbname=empty user=guest": "make it the owner",
        "port=1": "start PostgreSQL",
    }.items():
        site.settings.write_text(settings.replace("dbname=postgres", database))
        assert f"=> {remedy}" in first_fault()
    site.settings.write_text(settings)
    site.root.sql("alter system set fsync = off")
    site.root.sql("select pg_reload_conf()")
    until(lambda: "=> set fsync = on" in first_fault())
