import os
import pty
import re
import signal
import termios

import pytest

from harness import GATED, until


class Terminal:
    def __init__(self, grid):
        self.ours, self.theirs = pty.openpty()
        termios.tcsetwinsize(self.theirs, (24, 100))
        self.mode = termios.tcgetattr(self.theirs)
        self.process = grid.start("htcgrid", "top", "--every", "100ms", stdin=self.theirs, stdout=self.theirs)
        os.set_blocking(self.ours, False)

    def shows(self, pattern):
        shown = bytearray()

        def is_shown():
            try:
                shown.extend(os.read(self.ours, 65536))
            except BlockingIOError:
                pass
            return re.search(pattern.encode(), shown)

        until(is_shown)
        return bytes(shown)


def test_top_follows_a_job_and_rides_out_a_stopped_gateway(grid):
    grid.submit("--array", "1-3", "--name", "gated", "--", *GATED)
    terminal = Terminal(grid)
    job = r"1 +gated +running +\[\.+\] +0/3"
    terminal.shows(rf"(?s)2 of 2 busy.*2 running, 1 queued.*{job}.*local +running +2/2")
    grid.open_gate()
    terminal.shows(r"1 +gated +done +\[#+\] +3/3")
    grid.cli("down")
    terminal.shows("No answer: ")
    grid.up(3)
    terminal.shows("0 of 3 busy")


@pytest.mark.parametrize("ending", ["q", signal.SIGINT, signal.SIGTERM])
def test_top_gives_the_terminal_back(grid, ending):
    terminal = Terminal(grid)
    terminal.shows("No jobs")
    assert termios.tcgetattr(terminal.theirs) != terminal.mode
    os.write(terminal.ours, b"q") if ending == "q" else terminal.process.send_signal(ending)
    terminal.shows(r"\x1b\[\?1049l")
    assert terminal.process.wait() == 0
    assert termios.tcgetattr(terminal.theirs) == terminal.mode


def test_without_a_terminal_top_prints_once_with_unfinished_jobs_first(grid):
    grid.submit("--hold", "--", "true")
    grid.cli("run", "--", "false", status=1)
    assert re.search(r"\n1 +true +held.*\n2 +false +failed +\[#+\] +1/1 +1 ", grid.text("top"))
    glance = grid.json("top")
    assert ([job["id"] for job in glance["jobs"]], glance["info"]["slots"]["total"]) == ([1, 2], 2)
    assert "from 100ms to 1h" in grid.refusal("top", "--every", "1ms")
