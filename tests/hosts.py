"""Login nodes that share a home. Each has its own name, boot id, pids and mounts.

They share the test's network, where their names are unknown, so they reach each other on loopback.
"""

import contextlib
import copy
import os
import subprocess
import uuid

import psutil
import pytest

from harness import stopped

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

# With local locks, as under Lustre's localflock or NFS's nolock, each host locks files of its own.
BOOT = """hostname "$1"; echo "hosts: files" > "$2/nsswitch"; mount --bind "$2/nsswitch" /etc/nsswitch.conf
mount --bind "$2/boot_id" /proc/sys/kernel/random/boot_id
for lock in $4; do touch "$2/$lock" "$3/$lock"; mount --bind "$2/$lock" "$3/$lock"; done
echo booted; sleep infinity & wait"""


class Host:
    def __init__(self, grid, name, locks):
        own = grid.base / f"host-{uuid.uuid4()}"
        for directory in (own, grid.home / "run"):
            directory.mkdir(mode=0o700, exist_ok=True)
        (own / "boot_id").write_text(f"{uuid.uuid4()}\n")
        local = "supervisor.lock server.lock lifecycle.lock" if locks == "local" else ""
        unshare = "unshare --uts --pid --mount-proc --kill-child".split()
        words = ["bash", "-ec", BOOT, "bash", name, own, grid.home / "run", local]
        self.holder = grid.start(*unshare, *words, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline() == b"booted\n"
        [self.init] = psutil.Process(self.holder.pid).children()
        self.grid = copy.copy(grid)  # The same home, with commands that run on this host.
        self.grid.prefix = ["nsenter", f"--target={self.init.pid}", "--uts", "--pid", "--mount", "--wd=."]

    def processes(self, *names):
        found = []
        for process in self.init.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.status() != psutil.STATUS_ZOMBIE and (not names or process.name() in names):
                    found.append(process)
        return found

    def services(self):
        return self.processes("postgres", "htcgridd", "htcgrid-launcher")

    @contextlib.contextmanager
    def suspended(self, *names):
        with contextlib.ExitStack() as stack:
            for process in self.processes(*names):
                with contextlib.suppress(ProcessLookupError):  # A task's brief children come and go.
                    stack.enter_context(stopped(process.pid))
            yield

    def crash(self):
        """The kernel kills everything in a pid namespace along with its first process."""
        with contextlib.suppress(psutil.NoSuchProcess):
            self.init.kill()
        self.holder.wait()
