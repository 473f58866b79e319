"""Site mode, set up as its manual says, on a machine with accounts of its own and a real Slurm."""

import json
import os
import shutil
import subprocess

from harness import BIN, POSTGRES, Grid, until
from pki import HOUR, Authority

FACTORY = "https://localhost:8443/wsrf/services/ManagedJobFactoryService"
SETTINGS = """
database = "host={run} dbname=postgres"
socket = "{run}/api.sock"
dispatchers = ["127.0.0.1:7512", "127.0.0.1:7513"]
lease = "6s"
{more}
"""
GRID = """[grid]
security = "grid-security"
{grid}
"""


class User(Grid):
    """One account's view of the site."""

    def __init__(self, site, name):
        self.site, self.name, self.bin = site, name, site.bin
        self.base = self.work = site.machine.home(name)
        self.account, self.children, self.on_close = {}, [], []
        self.prefix = site.machine.enter if name == "root" else site.machine.as_user(name)
        if name == "root":
            self.work = site.base
        self.env = {"PATH": f"{site.bin}:/usr/bin:/bin", "HOME": str(self.work)}
        self.env["HTCGRID_URL"] = f"unix:{site.run}/api.sock"

    def remote(self):
        return {
            "HTCGRID_URL": "https://localhost:8443",
            "X509_USER_PROXY": str(self.work / "proxy"),
            "X509_CERT_DIR": str(self.site.security / "certificates"),
        }

    def put(self, name, content):
        (self.work / name).write_bytes(content)
        self.site.machine.give(self.work / name, self.name)

    def submit_by_soap(self, document):
        self.put("job.xml", document.encode())
        options = ("-submit", "-b", "-J", "-F", FACTORY, "-f", "job.xml", "-o", "job.epr")
        self.call("htcgrid-ws", *options, env=self.remote())
        return self.json("status", "last")["id"]

    def log_in(self):
        """Returns the arguments with which curl lists the user's jobs as the status page does."""
        link = self.json("web")
        page = f"http://127.0.0.1:{link['port']}/v1"
        code = json.dumps({"code": link["url"].split("code=")[1]})
        login = json.loads(self.call("curl", "-s", "--json", code, f"{page}/login").stdout)["token"]
        return ["curl", "-s", "--oauth2-bearer", login, f"{page}/jobs"]

    def database(self):
        return f"host={self.site.run} dbname=postgres user=htcgrid"

    def shut_down(self):
        pass


class Site:
    def __init__(self, machine, more="", grid=""):
        """With a `grid` of None the grid ports stay closed."""
        self.machine, self.base = machine, machine.base
        self.bin, self.etc, self.run = (self.base / name for name in ("bin", "etc", "run"))
        self.install()
        for directory in (self.etc, self.run):
            directory.mkdir()
            machine.give(directory, "htcgrid")
        self.settings = self.etc / "htcgrid.toml"
        grid = "" if grid is None else GRID.format(grid=grid)
        self.settings.write_text(SETTINGS.format(run=self.run, more=more) + grid)
        self.users = [User(self, name) for name in ("htcgrid", "root", "ann", "bob", "eve")]
        self.service, self.root, self.ann, self.bob, self.eve = self.users
        self.make_certificates()
        self.make_database()
        self.service.call("htcgridd", "init", "--config", self.settings)

    def install(self):
        self.bin.mkdir()
        for program in BIN.glob("htcgrid*"):
            shutil.copy(program, self.bin)
        os.chown(self.bin / "htcgrid-switch", 0, self.machine.ACCOUNTS["htcgrid"])
        (self.bin / "htcgrid-switch").chmod(0o4750)

    def admit_three_users(self):
        """Ann is in the group physics, bob is in biology, and eve is in neither."""
        groups = self.base / "group"
        text = groups.read_text().replace("ann,bob", "ann,bob,eve")
        groups.write_text(text + "physics:x:61020:ann\nbiology:x:61021:bob\n")
        return self

    def audit(self, *options):
        return [
            json.loads(line) for line in self.root.text("admin", "audit", "--json", *options).splitlines()
        ]

    def make_database(self):
        self.service.call(POSTGRES / "initdb", "-N", "--auth=trust", "data")
        self.postgres("start")

    def make_certificates(self):
        self.security = self.etc / "grid-security"
        authority = self.authority = Authority().install(self.security / "certificates")
        for name in ("hostcert.pem", "hostkey.pem"):
            self.machine.give(authority.host().save(self.security / name), "htcgrid")
        names = ("ann", "bob")
        lines = [f'"/O=Grid/CN={name}" {name}\n' for name in (*names, "root")]
        (self.security / "grid-mapfile").write_text("".join(lines))
        for name in names:
            self.machine.give(
                authority.issue(name).proxy(8 * HOUR).save(self.machine.home(name) / "proxy"), name
            )
        authority.issue("root").proxy(8 * HOUR).save(self.base / "proxy")

    def postgres(self, action, mode="immediate"):
        options = ["-D", "data", "-l", "postgres.log", "-m", mode, "-o", f"-k {self.run} -h ''"]
        self.service.call(POSTGRES / "pg_ctl", action, *options, stdout=subprocess.DEVNULL, stderr=None)

    def role(self, name, *options):
        log = self.base / f"{name}-{len(self.service.children)}.log"
        with log.open("w") as stream:
            process = self.service.start(
                "htcgridd", name, "--config", self.settings, *options, stdout=stream, stderr=stream
            )
        process.log = log.read_text
        ready = {"gateway": "serves", "dispatcher": "127.0.0.1:75", "controller": "ready to lead"}[name]
        until(lambda: ready in process.log() or process.poll() is not None)
        assert process.poll() is None, process.log()
        return process

    def start(self):
        self.gateway = self.role("gateway")
        self.dispatchers = [self.role("dispatcher") for _ in range(2)]
        self.controllers = [self.role("controller") for _ in range(2)]
        return self

    def add(self, *options, name="rig"):
        variable = "SLURM_CONF=" + self.machine.variables()["SLURM_CONF"]
        self.root.cli(
            "site", "add", name, "--scheduler", "slurm", "--env", variable, "--poll", "1s", *options
        )

    def close(self):
        self.postgres("stop")
        for user in self.users:
            user.close()
