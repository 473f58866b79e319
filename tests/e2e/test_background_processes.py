"""What a task leaves running in the background is waited for while it works, and ended when it is idle."""

import gzip

from harness import is_alive

SLOW_GZIP = "{ for i in 1 2 3 4; do head -c 100000; sleep 0.3; done; cat; } | gzip"
EXPECTED = "".join(f"{number}\n" for number in range(1, 70_001))
SCRIPT = f"seq 70000 > all; ({SLOW_GZIP} > out.gz) < all &"


def test_a_helper_that_is_still_writing_is_waited_for(grid):
    grid.cli("run", "--", "bash", "-c", "echo whole > >(sleep 0.5; gzip > small.gz); " + SCRIPT)
    assert gzip.decompress((grid.work / "small.gz").read_bytes()) == b"whole\n"
    assert gzip.decompress((grid.work / "out.gz").read_bytes()).decode() == EXPECTED
    assert not grid.tasks("last")[0]["history"][0]["detail"]


def test_a_helper_that_only_computes_is_waited_for(grid):
    helper = "import time\nwhile time.process_time() < 2.5: pass\nprint('computed')"
    assert grid.text("run", "--", "sh", "-c", '/usr/bin/python3 -c "$0" &', helper) == "computed\n"


def test_a_helper_that_has_yet_to_read_its_input_is_waited_for(grid):
    grid.cli("run", "--", "bash", "-c", "seq 3 > >(sleep 4; sort -r > sorted)")
    assert grid.read("sorted") == "3\n2\n1\n"


def test_a_nodes_orphans_are_collected_while_it_runs(grid):
    script = "#!/bin/sh\n(sleep 0.1 & echo $! > pid)\nwhile kill -0 $(cat pid); do sleep 0.05; done\n"
    nodes = "JOB a job.sub\nSCRIPT POST a /bin/true\n"
    grid.write({"job": script, "job.sub": "executable = job\nqueue\n", "a.dag": nodes})
    grid.cli("dag", "--wait", "a.dag")
    assert grid.counts("last") == {"done": 1}


def test_an_idle_helper_is_ended_and_the_attempt_says_so(grid):
    pid = int(grid.text("run", "--", "sh", "-c", "setsid sleep 1000 & echo $!"))
    assert not is_alive(pid)
    assert grid.counts("last") == {"done": 1}
    assert "1 idle background process was ended: sleep" in grid.text("status", "last.1")


def test_a_helper_that_is_cut_short_by_a_limit_fails_its_task(grid):
    grid.cli("run", "--time", "1s", "--", "sh", "-c", "yes > /dev/null &", status=None)
    assert grid.reasons("last") == [["time_limit"]]


def test_a_nodes_post_script_starts_after_its_jobs_helpers(grid):
    grid.write(
        {
            "job": f"#!/bin/bash\n{SCRIPT}\n",
            "job.sub": "executable = job\nqueue\n",
            "a.dag": "JOB a job.sub\nSCRIPT POST a /bin/gzip -t out.gz\n",
        }
    )
    grid.cli("dag", "--wait", "a.dag")
    assert gzip.decompress((grid.work / "out.gz").read_bytes()).decode() == EXPECTED
