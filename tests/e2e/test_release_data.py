"""The current build opens whole what the release has stored. Every migration must pass this.

tests/release_data/ has the data, the script that has made it, and in checks.py what is expected of it.
"""

import os
import subprocess
import sys

import pytest

from harness import ROOT, needs_all
from release_data.installation import KINDS, isolated


@needs_all
@pytest.mark.core
@pytest.mark.parametrize("kind", KINDS)
def test_what_the_release_has_stored_reads_the_same_and_runs_to_its_end(kind):
    command = isolated(sys.executable, "-B", "-m", "pytest", "-xq", "tests/release_data/checks.py")
    variables = {**os.environ, "HTCGRID_TEST_INSTALLATION": kind}
    result = subprocess.run(command, cwd=ROOT, env=variables, stdout=subprocess.PIPE, text=True)
    assert result.returncode == 0, result.stdout
