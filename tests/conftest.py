import signal
import tempfile
from pathlib import Path

import pytest

from globus import Globus
from harness import Grid, remove_tree
from schedulers import Machine
from site_mode import Site
from soap import Consumer, GramGateway


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also the tests that need root and real schedulers")
    parser.addoption("--core", action="store_true", help="also the few of those that are marked core")


def pytest_configure():
    """Lets the tests' processes start with default signals, however the tests were started.

    A shell ignores SIGINT and SIGQUIT for a command in the background, and nohup ignores SIGHUP. Children
    inherit an ignored signal but not a handler, so one that does nothing keeps this process as it was.
    """
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(config, items):
    """The long ones go first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: not (item.get_closest_marker("all") or item.get_closest_marker("slow")))
    for item in items:
        is_asked_for = config.getoption("--all") or (
            config.getoption("--core") and item.get_closest_marker("core")
        )
        if item.get_closest_marker("all") and not is_asked_for:
            item.add_marker(pytest.mark.skip(reason="it needs root and real schedulers: scripts/test --all"))


@pytest.fixture
def machine():
    """Ask for it before any home that is to live on it."""
    root = Path(tempfile.mkdtemp(prefix="htcgrid-test-"))
    root.chmod(0o755)
    made = Machine(root / "m")
    yield made
    made.close()
    remove_tree(root)


@pytest.fixture
def make_site(machine):
    sites = []

    def make(more="", grid=""):
        sites.append(Site(machine, more, grid))
        return sites[-1]

    yield make
    for site in sites:
        site.close()


@pytest.fixture
def make_grid():
    """Makes homes, not yet started, and leaves nothing of them behind."""
    grids = []
    root = Path(tempfile.mkdtemp(prefix="htcgrid-test-"))
    root.chmod(0o711)

    def make(**options):
        grids.append(Grid(root / str(len(grids)), **options))
        return grids[-1]

    yield make
    for grid in grids:
        grid.close()
    remove_tree(root)


@pytest.fixture
def grid(make_grid):
    return make_grid().up(2)


@pytest.fixture
def make_gram(make_grid):
    """Starts homes with their grid endpoints open, each under a CA of the test's."""
    return lambda slots=2, **options: GramGateway(make_grid(**options), slots)


@pytest.fixture
def gram(make_gram):
    return make_gram()


@pytest.fixture
def globus(machine, make_grid):
    return Globus(machine, make_grid())


@pytest.fixture
def make_consumer():
    consumers = []

    def make(*arguments, **options):
        consumers.append(Consumer(*arguments, **options))
        return consumers[-1]

    yield make
    for consumer in consumers:
        consumer.close()


@pytest.fixture(scope="module")
def chromium():
    # A build from conda-forge has no Selenium, and runs no test that needs it.
    from browser import Browser

    made = Browser()
    yield made
    made.driver.quit()


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.leave() == []
