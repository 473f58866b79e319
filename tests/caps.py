"""A gateway and clients that the kernel stops if they take too much memory or CPU time."""

import contextlib
import re
import resource
import tempfile
from pathlib import Path

from harness import SANITIZER, Grid, remove_tree
from soap import GramGateway

K, M, G = 2**10, 2**20, 2**30

# For each process. Sanitizers map terabytes, and are slow.
CAPS = {"cpu": 20 * 60} if SANITIZER else {"cpu": 60, "data": 2 * G}


def resource_named(name):
    return getattr(resource, f"RLIMIT_{name.upper()}")


def cap_server(grid):
    """For one that was started without caps."""
    for name, most in CAPS.items():
        resource.prlimit(grid.pid("server"), resource_named(name), (most, most))


class CappedGrid(Grid):
    """The gateway, its database and its tasks inherit the caps from `up`."""

    def start(self, *command, **options):
        caps = [f"--{name}={most}" for name, most in CAPS.items()]
        return super().start("prlimit", *caps, *command, **options)

    def processes(self):
        return self.api("GET", "/v1/info")[1]["processes"]

    def newest_job(self):
        return [job["id"] for job in self.api("GET", "/v1/jobs?limit=1")[1]["jobs"]]

    @contextlib.contextmanager
    def surviving(self):
        """The supervisor would hide a crash by starting another process."""
        before = self.processes()
        yield
        assert all(process in self.processes() for process in before)

    @contextlib.contextmanager
    def refusing(self):
        before = self.newest_job()
        with self.surviving():
            yield
        assert self.newest_job() == before


@contextlib.contextmanager
def capped_gram(settings=""):
    with contextlib.ExitStack() as stack:
        root = Path(tempfile.mkdtemp(prefix="htcgrid-test-"))
        stack.callback(remove_tree, root)
        root.chmod(0o711)
        grid = stack.enter_context(contextlib.closing(CappedGrid(root / "0", settings)))
        gram = GramGateway(grid, 2)
        grid.await_launchers(1)
        for name, most in CAPS.items():
            assert resource.prlimit(grid.pid("server"), resource_named(name)) == (most, most)
        yield gram


def names_limit(refusal, words):
    """With or without commas in its figure, and with no further digit."""
    return re.search(re.escape(words).replace(",", ",?") + r"(?!,?\d)", refusal)


def sparse(path, size):
    with open(path, "wb") as file:
        file.truncate(size)


def each(pattern, count):
    """The pattern so many times, with {0} as a number from 0 and {1} as the next."""
    return "".join(pattern.format(number, number + 1) for number in range(count))
