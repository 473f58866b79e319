"""Site mode on nine hosts, with a synchronous standby, and with whatever dies started again."""

import contextlib
import os
import signal
import subprocess
import threading
from pathlib import Path

import psutil

from chaos.network import Network
from harness import POSTGRES, as_words, until
from site_mode import Site

SETTINGS = """
database = "host={databases} dbname=postgres connect_timeout=2 tcp_user_timeout=5000 keepalives_idle=2"
socket = "{run}/api.sock"
dispatchers = ["{head1}:7512", "{head2}:7512"]
files = "{files}"
lease = "4s"
offline_limit = "6s"
max_losses = 1000
quarantine = "0s"
"""
POSTGRES_SETTINGS = """
listen_addresses = '*'
unix_socket_directories = ''
synchronous_standby_names = '*'
max_wal_size = 64MB
min_wal_size = 32MB
wal_keep_size = 128MB
wal_retrieve_retry_interval = 200ms
wal_receiver_timeout = 4s
wal_sender_timeout = 4s
"""
NODES = [f"node{number}" for number in range(1, 5)]


class Service:
    """A process that is kept running, as an init system would."""

    def __init__(self, site, name, host, user, *command):
        self.site, self.name, self.host = site, name, host
        self.command = as_words([*host.as_user(user), *command])
        self.process, self.is_wanted = None, True
        self.lock = threading.Lock()

    def tend(self):
        with self.lock:
            if not self.is_wanted or (self.process and self.process.poll() is None):
                return
            with (self.site.base / f"{self.name}.log").open("a") as log:
                options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                self.process = subprocess.Popen(self.command, cwd="/", env=self.site.service.env, **options)

    def family(self):
        """Itself first, and then its children."""
        with contextlib.suppress(psutil.NoSuchProcess):
            if self.process and self.process.poll() is None:
                return [psutil.Process(self.process.pid), *psutil.Process(self.process.pid).children()]
        return []

    def stop(self, processes=slice(None)):
        with self.lock:
            self.is_wanted = False
            send(self.family()[processes], signal.SIGKILL)
            if self.process:
                self.process.wait()

    def start(self):
        self.is_wanted = True
        self.tend()


def send(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Database(Service):
    """On a small disk of its own."""

    def __init__(self, site, host):
        self.disk = site.base / host.name
        self.disk.mkdir()
        site.machine.run("mount", "-t", "tmpfs", "-o", "size=700m,uid=61000,mode=700", "disk", self.disk)
        self.data = self.disk / "data"
        super().__init__(site, host.name, host, "htcgrid", POSTGRES / "postgres", "-D", self.data)

    def run(self, *command, check=True):
        words = as_words([*self.host.as_user("htcgrid"), *command])
        options = {"cwd": "/", "env": {**self.site.service.env, "PGCONNECT_TIMEOUT": "3"}, "text": True}
        result = subprocess.run(words, capture_output=True, **options)
        assert result.returncode == 0 or not check, result.stderr
        return result

    def sql(self, query, check=True):
        return self.run("psql", "-h", self.host.address, "postgres", "-XAtc", query, check=check).stdout

    def create(self):
        self.run(POSTGRES / "initdb", "-N", "--auth=trust", self.data)
        for file, text in {
            "postgresql.conf": POSTGRES_SETTINGS,
            "pg_hba.conf": "host all,replication all 10.77.0.0/16 trust\n",
        }.items():
            self.run("sh", "-c", 'printf %s "$1" >> "$2"', "sh", text, self.data / file)
        self.start()

    def follow(self, primary):
        def copy():
            self.run("rm", "-rf", self.data)
            return (
                self.run(
                    "pg_basebackup",
                    "-h",
                    primary.host.address,
                    "-NR",
                    "-c",
                    "fast",
                    "-D",
                    self.data,
                    check=False,
                ).returncode
                == 0
            )

        until(copy)
        self.start()

    def back_up(self):
        self.run("pg_dump", "-h", self.host.address, "-Fc", "-f", self.disk / "backup", "postgres")

    def restore(self):
        self.sql("drop schema public cascade; create schema public")
        self.run("pg_restore", "-h", self.host.address, "-d", "postgres", self.disk / "backup")

    def fill(self, disk):
        """Returns what empties the disk. No file on it can grow meanwhile."""
        self.run(
            "sh", "-c", f"fallocate -l $(df --output=avail -B1 {disk} | tail -1) {disk}/junk", check=False
        )
        return lambda: self.run("rm", "-f", disk / "junk")


class Deployment(Site):
    def make_database(self):
        self.network = Network(self.machine, ["db1", "db2", "login", "head1", "head2", *NODES])
        hosts = self.hosts = self.network.hosts
        self.primary, self.standby = Database(self, hosts["db1"]), Database(self, hosts["db2"])
        self.services = [self.primary, self.standby]
        self.is_closing = threading.Event()
        self.keeper = threading.Thread(target=self.keep_running, daemon=True)
        self.files = self.base / "files"
        self.files.mkdir()
        self.machine.run("mount", "-t", "tmpfs", "-o", "size=2g,uid=61000,mode=700", "disk", self.files)
        addresses = {name: host.address for name, host in hosts.items()}
        self.settings.write_text(
            SETTINGS.format(
                databases="{db1},{db2}".format(**addresses), run=self.run, files=self.files, **addresses
            )
        )
        self.primary.create()
        self.standby.follow(self.primary)
        self.keeper.start()
        self.await_replication()

    def await_replication(self):
        until(
            lambda: self.primary.sql("select sync_state, state from pg_stat_replication", check=False)
            == "sync|streaming\n"
        )

    def start(self):
        def role(name, host):
            return Service(
                self,
                f"{name}-{host}",
                self.hosts[host],
                "htcgrid",
                "htcgridd",
                name,
                "--config",
                self.settings,
            )

        self.roles = {
            "gateway": [role("gateway", "login")],
            "dispatcher": [role("dispatcher", host) for host in ("head1", "head2")],
            "controller": [role("controller", host) for host in ("head1", "head2")],
        }
        self.services += sum(self.roles.values(), [])
        until(Path(self.run, "api.sock").exists)
        self.roles["launcher"] = []
        for node in NODES:
            ticket = self.ann.work / node
            self.ann.cli("ticket", ticket)
            options = ("--slots", 4, "--scratch", self.ann.work)
            self.roles["launcher"].append(
                Service(self, node, self.hosts[node], "ann", "htcgrid-launcher", *options, ticket)
            )
        self.services += self.roles["launcher"]
        self.ann.await_launchers(len(NODES))
        return self

    def keep_running(self):
        while not self.is_closing.wait(0.2):
            for service in list(self.services):
                service.tend()

    def fail_over(self):
        """The old primary is fenced before the standby is promoted, and is then made its standby."""
        self.primary.stop()
        until(
            lambda: self.standby.sql("select not pg_is_in_recovery() or pg_promote()", check=False) == "t\n"
        )
        self.primary, self.standby = self.standby, self.primary
        self.standby.follow(self.primary)
        self.await_replication()

    def restore(self):
        """The services are stopped meanwhile, and the launchers are not."""
        services = [one for role in ("gateway", "dispatcher", "controller") for one in self.roles[role]]
        for service in services:
            service.stop()
        self.primary.restore()
        for service in services:
            service.start()
        until(lambda: self.ann.cli("list", status=None).returncode == 0)

    def close(self):
        self.is_closing.set()
        self.keeper.join()
        for service in reversed(self.services):
            send(service.family(), signal.SIGCONT)
            if isinstance(service, Database) and service.family():
                os.kill(service.process.pid, signal.SIGQUIT)  # Or its shared memory would stay.
                service.process.wait()
            service.stop(slice(1))
        for user in self.users:
            user.close()
        self.network.close()
