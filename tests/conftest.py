import tempfile
from pathlib import Path

import pytest

from harness import Grid, remove_tree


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
