"""Beside Globus's own server: the same requests to both, and our adapter behind its gatekeeper."""

import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

from globus import STOCK
from harness import BIN, ROOT, needs_all, until

pytestmark = needs_all

TRUE = "&(executable=/bin/true)"
ODD_RELATIONS = """
    bogus=1, count=x, count=1 2, count>1, job_type=odd, job_type=a b, dry_run=maybe, dry_run=a b,
    save_state=maybe, save_state=a b, two_phase=x, gram_my_job=odd, gram_my_job=a b, directory=/nonesuch,
    directory=a b, stdin=/nonesuch, stdin=a b, stdin=$(GLOBUSRUN_GASS_URL)/nonesuch, stdout=/nonesuch/a/b,
    stderr=/nonesuch/a/b, stdout=a b c, stderr=(a b c), arguments=(a), arguments=$(NOPE),
    arguments=$(HOME x), bogus=$(NOPE), environment=a, environment=(a b c), file_stage_in=a,
    file_stage_in=(a b), file_stage_in=($(GLOBUSRUN_GASS_URL)/nonesuch /tmp/b), file_stage_in_shared=a,
    file_stage_out=a, file_stage_out=(nonesuch $(GLOBUSRUN_GASS_URL)/dev/stdout), file_clean_up=nonesuch,
    scratch_dir=a b, scratch_dir=/proc, rsl_substitution=(a), username=nobody, proxy_timeout=x,
    gass_cache=a b, remote_io_url=a b, loglevel=a b, savejobdescription=odd, stdout_position=0,
    restartcontacts=no"""
SHELL = "&(executable=/bin/sh)(arguments=-c '%s')"

# For `globusrun -s`, which prints only the job's output, or an error.
ALIKE = [
    SHELL % "echo out; echo err >&2; exit 3",
    SHELL % "echo $A $B; pwd" + "(environment=(A 'a  b')(B $(LOGNAME)x))(directory=/usr)",
    (
        '&(EXE_cutable=/bin/echo)(rsl_substitution=(A 1)(B $(A)2))(arguments=p$(B)q $(A)\'r\' ^/a//b/ """"'
        " $(GLOBUS_ID))"
    ),
    "&(executable=/bin/echo)(arguments=lost)(arguments=kept)(count=3)",
    "&(executable=/bin/echo)(arguments=once)(count=2)(job_type=single)(two_phase=yes)",
    "&(executable=$(GLOBUSRUN_GASS_URL)/bin/cat)(stdin=$(GLOBUSRUN_GASS_URL)/etc/debian_version)",
    (
        "&(executable=/bin/ls)(scratch_dir=/tmp)(directory=$(SCRATCH_DIRECTORY))"
        "(file_stage_in=($(GLOBUSRUN_GASS_URL)/etc/group here))"
    ),
    "&(arguments=a)",
    "|(executable=/bin/true)",
    *(f"&(executable={value})" for value in ("a b", "(a)", "''", "/nonesuch", "/etc/passwd", "/etc")),
    "&(executable=$(GLOBUSRUN_GASS_URL)/nonesuch)",
    *(f"&(restart={value})" for value in ("x", "a b", "https://localhost:2120/1/2/")),
    *(f"{TRUE}({relation.strip()})" for relation in ODD_RELATIONS.split(",")),
]

# The exit status of the stock server, and ours. docs/grid/globus.md explains each.
DIFFERENT = {
    TRUE + "(count=0)": (126, 14),
    TRUE + "(max_wall_time=x)": (0, 102),
    TRUE + "(max_memory=1 2)": (0, 85),
    TRUE + "(queue=nonesuch)": (0, 37),
    TRUE + "(job_type=condor)": (26, 0),
    TRUE + "(node_mode=co)": (1, 0),
    TRUE + "(&(count=1))": (10, 48),
    TRUE + "(file_clean_up=/etc)": (0, 155),
    "&(executable=true)": (5, 0),
    SHELL % "kill -9 $$": (0, 17),
}


def told(globus, *command):
    """The exit status and the output. Of a failure, which each server words its own way, the code."""
    result = globus.grid.call(*command, status=None)
    failure = re.compile(r"GRAM Job (submission )?failed.*(\(error code \d+\)).*", re.S)
    return result.returncode, result.stdout.decode(), failure.sub(r"\2", result.stderr.decode())


def told_by_stock(globus, rsl):
    """Under load the stock server now and then leaves a client waiting for ever. Only it is asked again."""
    for _ in range(3):
        answer = told(globus, "timeout", "--signal=KILL", 30, "globusrun", "-s", "-r", STOCK, rsl)
        if answer[0] not in (-signal.SIGKILL, 128 + signal.SIGKILL):
            break
    return answer


def test_the_same_requests_get_the_same_answers(globus):
    globus.start_stock()

    def both(rsl):
        return [told_by_stock(globus, rsl), told(globus, "globusrun", "-s", "-r", "localhost", rsl)]

    assert both(ALIKE[0]) == [(0, "out\n", "err\n")] * 2
    with ThreadPoolExecutor(4) as pool:
        answers = dict(zip([*ALIKE, *DIFFERENT], pool.map(both, [*ALIKE, *DIFFERENT])))
    assert {rsl: answers[rsl] for rsl in ALIKE if answers[rsl][0] != answers[rsl][1]} == {}
    assert {rsl: (answers[rsl][0][0], answers[rsl][1][0]) for rsl in DIFFERENT} == DIFFERENT
    page = (ROOT / "docs/grid/globus.md").read_text()
    assert [rsl for rsl in DIFFERENT if f"`{rsl.removeprefix(TRUE).removeprefix('&')}`" not in page] == []


def test_the_same_commands_get_the_same_answers(globus):
    globus.start_stock()

    def session(server):
        port = server.split("/")[0]
        yield told(globus, "globusrun", "-a", "-r", server)
        yield told(globus, "globusrun", "-a", "-r", f"{port}/nonesuch")
        yield told(globus, "globusrun", "-r", f"{port}/nonesuch", TRUE)
        yield told(globus, "globusrun", "-d", "-r", server, TRUE)
        status, out, err = told(globus, "globusrun", "-r", server, SHELL % "exit 3")
        yield status, re.sub(r".*STATE_PENDING\n|exit code: 3\n", "", out), err
        yield told(globus, "globus-job-run", server, "-env", "A=b", "/usr/bin/printenv", "A")
        contact = globus.text("globus-job-submit", server, "/bin/sh", "-c", "seq 3; sleep 1000").strip()
        globus.await_state(contact, "ACTIVE")
        yield told(globus, "globusrun", "-y", contact)
        until(lambda: globus.text("globus-job-get-output", "-r", server, contact, status=None))
        yield told(globus, "globus-job-get-output", "-r", server, "-t", 2, contact)
        yield told(globus, "globusrun", "-status", re.sub(r"(:\d+)/[^/]*", r"\1/1", contact))
        yield told(globus, "globus-job-cancel", "-f", contact)
        yield told(globus, "globus-job-clean", "-f", "-r", server, contact)

    assert list(session("localhost:2119/jobmanager-fork")) == list(session(STOCK))


def test_the_stock_gatekeeper_runs_jobs_through_the_adapter(globus):
    grid, adapter = globus.grid, ROOT / "gram_adapter/job_manager"
    for index, directory in enumerate(
        ("/etc/globus", "/usr/share/perl5/Globus/GRAM/JobManager", "/var/lib/globus")
    ):
        copy = shutil.copytree(directory, grid.base / f"copy-{index}", symlinks=True)
        globus.machine.run("mount", "--bind", copy, directory)
    install = f"""install -D htcgrid.rvf /etc/globus/gram/htcgrid.rvf
        cp htcgrid.pm /usr/share/perl5/Globus/GRAM/JobManager
        printf '%s\\n' htcgrid={BIN}/htcgrid home={grid.home} > /etc/globus/globus-htcgrid.conf"""
    grid.call("sh", "-ec", install, cwd=adapter)
    globus.start_stock()
    run = globus.security / "gatekeeper"
    service = (adapter / "jobmanager-htcgrid").read_text()
    service = service.replace("/etc/globus/globus-gram-job-manager.conf", f"{run}/job-manager.conf")
    service = service.replace("/usr/sbin/globus-job-manager", f"/usr/bin/env env HOME={run}/home").replace(
        " globus-job", " /usr/sbin/globus-job"
    )
    (run / "services/jobmanager-htcgrid").write_text(service)
    grid.start(
        "htcgrid-seg", "--log-directory", "/var/lib/globus/globus-seg-htcgrid", stderr=subprocess.DEVNULL
    )
    server = "localhost:2120/jobmanager-htcgrid"

    shown = globus.text(
        "globus-job-run", server, "-env", "A=x y", "/bin/sh", "-c", 'echo "$A" $HTCGRID_JOB_ID $0', "it's"
    )
    assert shown == "x y 1 it's\n"
    assert "exit code: 42" in globus.run(
        "-r", server, SHELL % "exit 42" + "(node_mode=co)(project=p)(count=2)"
    )
    job = grid.json("status", 2)
    assert (job["project"], job["resources"]["mode"], job["counts"]["failed"]) == ("p", "co", 2)
    globus.run("-r", server, "&(executable=/nonesuch)", status=5)
    assert "nonesuch" in globus.run("-r", server, TRUE + "(queue=nonesuch)", status=17)
    contact = globus.text("globus-job-submit", server, "/bin/sleep", 1000).strip()
    globus.await_state(contact, "ACTIVE")
    globus.run("-kill", contact)
    until(lambda: grid.counts(3) == {"cancelled": 1})
