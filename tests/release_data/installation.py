"""A personal home or a site with a real Slurm, at the same paths, ports and accounts on every machine.

Jobs hold paths, addresses and account names, some of them inside digests. So the stored data is not adapted
to a machine: `isolated` gives a command the very surroundings in which it was written. That takes root.
"""

import ctypes
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from harness import BIN, POSTGRES, Grid
from pki import Credential
from schedulers import Machine
from site_mode import Site

HERE = Path(__file__).resolve().parent
MOUNT = Path("/var/opt")
BASE = MOUNT / "htcgrid"
DUMP, RECORD = BASE / "database.sql", BASE / "record.json"
CALLBACK_PORT, CONSUMER_PORT = 9001, 9002
# The jobs are to be there at any later date, and their lost launchers are to be given up soon.
SETTINGS = 'lease = "2s"\nkeep_jobs = "forever"\ncaptured_output = "4K"\n'


def isolated(*command):
    """The command gets an empty MOUNT, and every process that it starts ends with it."""
    script = f'mount -t tmpfs -o mode=755 tmpfs {MOUNT}; "$@"; exit'
    unshare = ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc"]
    return [*unshare, "bash", "-ec", script, "-", *map(str, command)]


def enter_network_of(pid):
    with open(f"/proc/{pid}/ns/net") as namespace:
        assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0


class Installation:
    """What both modes have. It is also the `endpoint` of the GRAM clients.

    Each mode takes a function `fill`, which puts the certificates in place, or all the files of an archive.
    """

    port, gram_port, url = 8443, 2119, "https://localhost:8443"

    def __init__(self):
        assert not any(MOUNT.iterdir()), "run this through installation.isolated"
        self.machine = Machine(BASE)
        # This process's own clients and consumers are to be on the machine's loopback.
        enter_network_of(self.machine.holder.pid)
        self.machine.start_slurm(nodes=6, cpus=8)
        self.security = BASE / "etc/grid-security"
        self.authorities = self.security / "certificates"
        self.work = self.machine.home("ann")

    def close_machine(self):
        """The machine kills whatever is left in its network, so this process leaves first."""
        enter_network_of(os.getppid())
        self.machine.close()

    def credential(self):
        """Ann's certificate."""
        text = (self.security / "ann.pem").read_bytes()
        certificate = re.search(rb"-----BEGIN CERTIFICATE.*?CERTIFICATE-----", text, re.S)[0]
        return Credential([x509.load_pem_x509_certificate(certificate)], load_pem_private_key(text, None))

    def give(self, name, *paths):
        number = self.machine.ACCOUNTS[name]
        subprocess.run(["chown", "-R", f"{number}:{number}", *paths], check=True)

    def load_dump(self, user, database):
        user.call("psql", database, "-Xq1", "-vON_ERROR_STOP=1", "-f-", input=DUMP.read_bytes())

    def dump(self):
        text = self.service.call(POSTGRES / "pg_dump", "--no-owner", self.service.database()).stdout
        # An older psql does not know these lines.
        DUMP.write_bytes(re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", text))


class PersonalInstallation(Installation):
    name = "home"
    kept = ["ann", "etc/grid-security"]

    def __init__(self, fill):
        super().__init__()
        self.ann = self.grid = self.admin = self.service = grid = Grid(BASE / "test")
        self.users = {"ann": grid}
        grid.work, grid.home, grid.bin = self.work, self.work / ".htcgrid", BASE / "bin"
        grid.prefix = self.machine.as_user("ann")
        grid.env = {"PATH": f"{grid.bin}:/usr/bin:/bin", "HOME": str(grid.work)}
        grid.bin.mkdir()
        for program in BIN.glob("htcgrid*"):
            shutil.copy(program, grid.bin)
        fill(self)
        self.give("ann", self.work, self.security)

    def start(self):
        grid = self.ann
        if not DUMP.exists():
            script = "mkdir -m 700 .htcgrid; cat > .htcgrid/htcgrid.toml"
            grid.call("sh", "-c", script, input=SETTINGS.encode())
            ports = ["--https-port", self.port, "--gram-port", self.gram_port]
            return grid.cli("up", "--slots", 16, "--grid", "--grid-security", self.security, *ports)
        data = grid.home / "database/cluster/data"
        access = ["--username=htcgrid", "--auth-local=trust", "--auth-host=reject"]
        grid.call(POSTGRES / "initdb", "--no-sync", "--encoding=UTF8", "--locale=C", *access, data)
        control = [POSTGRES / "pg_ctl", "-D", data, "-l", data / "loading.log", "-o", f"-k {data} -h ''"]
        grid.call(*control, "start", stdout=subprocess.DEVNULL, stderr=None)
        self.load_dump(grid, f"host={data} user=htcgrid dbname=postgres")
        grid.call(*control, "stop")
        grid.cli("up")

    def stop(self):
        self.ann.close()
        self.close_machine()


class SiteInstallation(Installation):
    name = "site"
    kept = ["ann", "bob", "etc"]

    def __init__(self, fill):
        super().__init__()
        installation = self

        class FilledSite(Site):
            def make_certificates(self):
                text = re.sub(r"(?m)^lease = .*\n", SETTINGS, self.settings.read_text())
                self.settings.write_text(text)
                fill(installation)
                installation.give("htcgrid", self.etc)
                for name in ("ann", "bob"):
                    installation.give(name, self.machine.home(name))

            def make_database(self):
                super().make_database()
                if DUMP.exists():
                    installation.load_dump(self.service, self.service.database())

        self.site = site = FilledSite(self.machine, grid=f"gram_port = {self.gram_port}")
        self.ann = self.grid = site.ann
        self.admin, self.service = site.root, site.service
        self.users = {"ann": site.ann, "bob": site.bob}

    def start(self):
        for role in ("gateway", "dispatcher", "controller"):
            self.site.role(role)

    def stop(self):
        self.site.close()
        self.close_machine()


KINDS = {kind.name: kind for kind in (PersonalInstallation, SiteInstallation)}


def archive_of(kind):
    return HERE / f"{kind.name}.tar.xz"


def pack(installation):
    """It leaves out what a backup does, but for the files of live partitions."""

    def keep(member):
        if re.search(r"\.htcgrid/(database|log|scratch)/|\.lock$", member.name):
            return None
        member.uid = member.gid = 0
        member.uname = member.gname = "root"
        return member

    with tarfile.open(archive_of(installation), "w:xz") as archive:
        for name in (*installation.kept, DUMP.name, RECORD.name):
            archive.add(BASE / name, name, filter=keep)


def unpack(installation):
    subprocess.run(["tar", "-C", BASE, "-xpf", archive_of(installation)], check=True)
