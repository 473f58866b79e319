"""What a gateway reports of a job, through the command line alone."""

import json
import tempfile
from pathlib import Path

from installation import MOUNT


def files_of(user, job):
    """It fetches them, so afterwards `wait` does not."""
    with tempfile.TemporaryDirectory(dir=MOUNT) as directory:
        Path(directory).chmod(0o777)
        user.cli("fetch", job, "--to", directory)
        return {
            str(path.relative_to(directory)): {"bytes": path.read_bytes().hex(), "mode": path.stat().st_mode}
            for path in Path(directory).rglob("*")
            if path.is_file()
        }


def report_of(user, job):
    """Returns None if the job is not this user's."""
    status = user.cli("status", job, "--tasks", "--json", status=None)
    if b"there is no job" in status.stderr:
        return None
    return {
        "status": json.loads(status.stdout),
        "stdout": user.cli("cat", job).stdout.hex(),
        "stderr": user.cli("cat", job, "--stderr").stdout.hex(),
        "files": files_of(user, job),
    }
