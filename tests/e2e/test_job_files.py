"""htcgrid-ws, and job files on the command line."""

import signal
import subprocess

import pytest

from harness import GATED, is_alive, until
from soap import clean_up, shell

JOB = """<?xml version="1.0"?>
<job>
  <executable>/bin/echo</executable>
  <argument>é  b</argument>
  <maxWallTime>5</maxWallTime>
  <jobType>single</jobType>
</job>
"""


def states(result):
    return [
        line.split(": ")[1]
        for line in result.stderr.decode().splitlines()
        if line.startswith("Current job state")
    ]


def test_a_job_file_as_people_save_it_means_the_same(make_grid):
    grid = make_grid()
    clean = grid.json("submit", "--dry-run", "--file", "-", input=JOB.encode())
    assert (clean["command"], clean["resources"]["time"], clean["directory"]) == (
        ["/bin/echo", "é  b"],
        300,
        str(grid.work),
    )
    for saved in (
        JOB.replace("\n", "\r\n").encode("utf-8-sig"),
        JOB.replace("\n", "\r").strip().encode(),
        ("\n\n" + JOB.replace("\n", " \n\n")).encode(),
        JOB.encode("utf-16"),
        JOB.replace("?>", ' encoding="ISO-8859-1"?>').encode("latin-1"),
        JOB.replace("maxWallTime", "MAXWALLTIME")
        .replace("single", "Single")
        .replace("job>", "Job>")
        .encode(),
        JOB.replace("é  b", "<!-- & -->&#233;<![CDATA[  ]]>b").replace(">5<", "> 05 <").encode(),
    ):
        assert grid.json("submit", "--dry-run", "--file", "-", input=saved) == clean


@pytest.mark.parametrize(
    "good, bad, complaint",
    [
        ("</argument>", "</arg>", "line 4: it is not well-formed XML"),
        ("é  b", "a && b", "line 4: this & starts nothing that XML knows; for the character, write &amp;"),
        ("é  b", "a <b/>", "line 4: <argument> must be text"),
        ("maxWallTime", "walltime", "line 5: <walltime> has no place here; there can be: "),
        (">5<", ">5m<", "line 5: <maxWallTime> must be a whole number"),
        ("single", "serial", "line 6: <jobType> must be one of single, multiple, mpi, condor"),
        ("<jobType>", "<executable>b</executable><jobType>", "line 6: <executable> comes twice"),
        (
            "<jobType>",
            "<environment><name>A</name></environment><jobType>",
            "line 6: <environment> lacks <value>",
        ),
        ("é", "\udce9", "line 4: it is not UTF-8"),
    ],
)
def test_a_mistake_in_a_job_file_is_named_with_its_line(make_grid, good, bad, complaint):
    grid = make_grid()
    (grid.work / "job.xml").write_bytes(JOB.replace(good, bad).encode(errors="surrogateescape"))
    assert f"job.xml, {complaint}" in grid.refusal("submit", "--file", "job.xml")
    assert not (grid.home / "database").exists()


def test_options_override_a_job_file_and_a_multijob_is_several_jobs(gram):
    grid = gram.grid
    (grid.work / "job.xml").write_text(
        f"<job>{shell('echo $A$B$C; pwd')}<environment><name>A</name>"
        "<value>file</value></environment><maxTime>5</maxTime></job>"
    )
    assert (
        grid.text(
            "run", "--file", "job.xml", "--time", "1m", "--env", "B=-option", env={"A": "own", "C": "-own"}
        )
        == f"file-option-own\n{grid.work}\n"
    )
    assert grid.json("status", "last")["resources"]["time"] == 60
    assert (
        grid.text("run", "--file", "job.xml", "--cwd", "/usr", env={**gram.env, "C": "-own"})
        == "file\n/usr\n"
    )
    by_gridftp = f"<job>{shell('true')}{clean_up('gsiftp://localhost:1/a')}</job>".encode()
    assert "htcgrid-ws -submit -S" in grid.refusal("submit", "--file", "-", input=by_gridftp, env=gram.env)
    multi = f"<multiJob>{shell('echo ${GLOBUS_JOB_ID}')}<job/><job><count>2</count></job></multiJob>".encode()
    for _ in range(2):
        assert grid.text("submit", "--file", "-", "--key", "k", input=multi) == "3\n4\n"
    grid.cli("wait", 3, 4)
    assert grid.counts(4) == {"done": 2}


def test_htcgrid_ws_streams_output_and_exits_as_the_job_did(gram):
    result = gram.ws(
        "-submit",
        "-F",
        f"localhost:{gram.port}",
        "-Ft",
        "PBS",
        "-s",
        "-c",
        "sh",
        "-c",
        'echo "$0"; echo err >&2; exit 7',
        "-b\r<",
        status=7,
    )
    assert result.stdout == b"-b\r<\n" and b"err\n" in result.stderr
    assert states(result) == ["Pending", "Active", "Done"]
    (gram.work / "job.xml").write_text(
        f"<multiJob><directory>{gram.work}</directory><job>{shell('echo 1')}"
        f"<stdout>named</stdout></job><job>{shell('echo 2')}</job></multiJob>"
    )
    result = gram.ws("-submit", "-q", "-s", "-f", "job.xml")
    assert (result.stdout, result.stderr, (gram.work / "named").read_text()) == (b"1\n2\n", b"", "1\n")
    assert (
        b"Job failed: the program could not start" in gram.ws("-submit", "-q", "-c", "/nope", status=1).stderr
    )
    assert b"no factory 'Spoon'" in gram.ws("-submit", "-Ft", "Spoon", "-c", "true", status=2).stderr
    assert b"no option '-sumbit'" in gram.ws("-sumbit", status=2).stderr
    assert b"cannot write" in gram.ws("-submit", "-b", "-o", "/absent/epr", "-c", "true", status=2).stderr
    assert b"-monitor" in gram.ws("-help").stdout
    held = f"<job><holdState>Active</holdState>{shell('true')}</job>".encode()
    assert b"not at 'Active'" in gram.ws("-submit", "-b", "-o", "epr", "-f", "-", input=held, status=2).stderr
    assert (
        b"in the past"
        in gram.ws("-submit", "-term", "12/31/2001 10:00", "-o", "epr", "-c", "true", status=2).stderr
    )
    assert len(gram.grid.json("list")["jobs"]) == 4 and not (gram.work / "epr").exists()
    assert (
        b"termination time has passed"
        in gram.ws("-submit", "-term", "+3s", "-c", "sleep", "999", status=1).stderr
    )
    gram.ws(
        "-validate", "-f", "-", input=f"<job><localUserId>ann</localUserId>{shell('true')}</job>".encode()
    )


def test_htcgrid_ws_comes_back_to_a_batch_job(gram):
    script = f"echo early; {GATED[-1]}"
    (gram.work / "job.xml").write_text(
        f"<job><holdState>Pending</holdState><directory>{gram.work}</directory>{shell(script)}</job>"
    )
    assert gram.ws("-submit", "-b", "-J", "-o", "epr", "-term", "+01:00", "-f", "job.xml").stdout == b""
    assert gram.ws("-status", "-j", "epr").stdout == b"Current job state: Pending-Hold\n"
    gram.ws("-release", "-j", "epr")
    monitor = gram.grid.start(
        "htcgrid-ws", "-monitor", "-s", "-j", "epr", env=gram.env, stdout=subprocess.PIPE
    )
    assert monitor.stdout.readline() == b"early\n"
    pid = gram.grid.gated_pid()
    monitor.send_signal(signal.SIGINT)
    assert monitor.wait() == 1
    until(lambda: not is_alive(pid))
    assert b"there is no job" in gram.ws("-status", "-j", "epr", status=2).stderr
    assert gram.grid.sql("select count(*) from credential where not is_destroyed") == "0"

    references = {
        gram.ws("-submit", "-batch", flag, "id", "-c", "sleep", "999").stdout for flag in ("-Io", "-If")
    }
    [reference] = references
    gram.ws("-kill", "-j", "-", input=reference)
    until(lambda: gram.grid.counts("last") == {"cancelled": 1})
