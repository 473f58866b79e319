"""Whether a personal gateway runs, and on which host, by the rules of libhtcgrid/base/host_record.cpp."""

from __future__ import annotations

import contextlib
import os
import socket
import time
from pathlib import Path


def is_gateway_lock_held(home: Path) -> bool:
    return any(is_locked(home / "run" / name) for name in ("supervisor.lock", "server.lock"))


def other_host(home: Path) -> str | None:
    """The name of the host that runs the gateway, or that died while it did, unless that is this host."""
    own_name = socket.gethostname()
    if (record := read_host_record(home)) is None:
        name = read_text(home / "run" / "supervisor.lock")
        if not name or name == own_name:
            return None
        return name if is_gateway_lock_held(home) or may_database_run(home) else None
    name, boot_id, *_ = *record.splitlines(), "", ""
    if name != own_name:
        return name or "an unknown host"
    own_boot_id = (read_text(Path("/proc/sys/kernel/random/boot_id")) or "").strip()
    return f"another host named {name}" if boot_id != own_boot_id and is_gateway_lock_held(home) else None


def may_database_run(home: Path) -> bool:
    data, hour = home / "database/cluster/data", 3600
    with contextlib.suppress(OSError):
        age = time.time() - (data / "global/pg_control").stat().st_mtime
        return age < hour and (data / "postmaster.pid").exists()
    return False


def read_host_record(home: Path) -> str | None:
    with contextlib.suppress(OSError):
        for path in (home / "run" / "host.lock").iterdir():
            if not path.name.startswith("."):
                return read_text(path)
    return None


def read_text(path: Path) -> str | None:
    with contextlib.suppress(OSError):
        return path.read_text(errors="replace")
    return None


def is_locked(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        try:
            os.lockf(file.fileno(), os.F_TEST, 0)
        except (BlockingIOError, PermissionError):
            return True
    return False
