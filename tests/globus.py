"""Debian's Globus clients. They listen on every address, so they live on a machine of their own."""

import subprocess

from harness import RIGS, until

STOCK = "localhost:2120/jobmanager-fork"


class Globus:
    """The gateway is at the usual port of localhost. The stock gatekeeper can be started beside it."""

    def __init__(self, machine, grid):
        self.machine, self.grid, self.work = machine, grid, grid.work
        self.security = grid.base / "gsi"
        subprocess.run([RIGS / "gsi-credentials", self.security], check=True)
        grid.prefix = machine.enter
        grid.env.update(
            X509_CERT_DIR=str(self.security / "certificates"),
            X509_USER_PROXY=str(self.security / "root-proxy.pem"),
            GLOBUS_HOSTNAME="localhost",
            LOGNAME="root",
        )
        grid.up(2, "--grid-security", self.security)

    def start_stock(self):
        rig = RIGS / "globus-gatekeeper"
        self.machine.run(rig, "start", self.security, 2120)
        self.grid.on_close.append(lambda: self.machine.run(rig, "stop", self.security))

    def text(self, *command, **options):
        return self.grid.call(*command, **options).stdout.decode()

    def run(self, *arguments, **options):
        """What globusrun says, on either stream."""
        result = self.grid.call("globusrun", *arguments, **options)
        return (result.stdout + result.stderr).decode()

    def submit(self, *command):
        return self.text("globus-job-submit", "localhost", *command).strip()

    def await_state(self, contact, state):
        until(lambda: self.text("globus-job-status", contact) == state + "\n")
