"""Debian's ARC clients, against htcgrid and against the real A-REX."""

import re
import subprocess

import pytest

from arc import ArcClients, adl
from harness import RIGS, needs_all, until, write_files
from issuer import Issuer
from pki import HOUR
from soap import ME, GramGateway

SCRIPT = '#!/bin/sh\ncat - "sub/in put" > "re sult"; mkdir -p d/e; echo deep > d/e/f\n'
SCRIPT += ": > empty; touch undeclared\n"
FILES = {"run.sh": SCRIPT + 'printf "[%s]" "$@" "$A"; echo oh >&2', "stdin": "one ", "data": "two"}
JOB = (
    '&(jobname=first)(executable=run.sh)(arguments="a b" "" "{}")'
    "(stdin=stdin)(stdout=out)(stderr=err)(gmlog=log)"
    '(environment=(A "<x>"))(inputfiles=("sub/in put" data))(outputfiles=("re sult" "")(d/ "")(empty ""))'
    "(memory=100)(walltime=5)(count=1)"
)
RESULTS = {
    "re sult": b"one two",
    "d/e/f": b"deep\n",
    "empty": b"",
    "out": b"[a b][][{}][<x>]",
    "err": b"oh\n",
}


def shell_job(script, more="(stdout=out)"):
    return f"&(executable=/bin/sh)(arguments=-c '{script}'){more}"


@pytest.mark.parametrize("credential", ["proxy", "token"])
def test_each_of_arcs_programs_works(make_gram, credential):
    issuer = Issuer()
    gram = make_gram(settings=f'[[map]]\nissuer = "{issuer.url}"\naccount = "{ME}"\n')
    gram.grid.on_close.append(issuer.stop)
    issuer.start(gram.host_file).audience = gram.url
    # With a token, this version of arcsub still wants a proxy. Nobody's is mapped to no account.
    user = gram.ca.issue("Ann" if credential == "proxy" else "Nobody")
    proxy = user.proxy().save(gram.work / "proxy")
    token = {"BEARER_TOKEN": issuer.token()} if credential == "token" else {}
    arc = ArcClients(gram.grid, gram.grid.json("env")["HTCGRID_ARC"], gram.authorities, proxy, **token)
    write_files(arc.work, FILES)

    assert "Name: default" in arc.run("arcinfo", "-l", "-c", arc.url)
    job = arc.submit(JOB)
    status = arc.wait(job)
    assert (status["Name"], status["State"], status["Exit Code"]) == ("first", "Finished", "0")
    assert status["Proxy valid until"] < status["Results must be retrieved before"] > status["End Time"]
    assert status["Owner"] == (f"{issuer.url},ann" if token else "/O=Grid/CN=Ann")
    assert "Attempt 1 started" in arc.run("arccat", "-l", job) and arc.run("arccat", "-e", job).endswith(
        "oh\n"
    )
    assert arc.get(job) == RESULTS and gram.grid.sql("select count(*) from grid_session") == "0"

    watching = shell_job("while openssl x509 -noout -enddate -in $X509_USER_PROXY; do sleep 0.2; done")
    job = arc.submit(watching, "-Q", "NONE")
    until(lambda: "notAfter" in arc.run("arccat", job, status=None))
    user.proxy(5 * HOUR).save(proxy)
    arc.run("arcrenew", job)
    until(lambda: len({line for line in arc.run("arccat", job).splitlines() if "notAfter" in line}) == 2)
    arc.run("arckill", "-k", job)
    assert arc.wait(job)["State"] == "Killed"
    arc.run("arcclean", job)
    assert gram.grid.sql("select count(*) from grid_session") == "0"

    job = arc.submit(shell_job(f"test -e {gram.work}/mended", "(stdout=out)(runtimeenvironment=ENV/PROXY)"))
    assert arc.wait(job)["State"] == "Failed"
    (gram.work / "mended").touch()
    arc.run("arcresume", job)
    assert arc.wait(job)["State"] == "Finished"


# Each is a description for arcsub.
SAME_JOBS = {
    "files": JOB,
    "joined": shell_job("echo a; echo b >&2", "(stdout=both)(join=yes)"),
    "exit status": shell_job("echo partly; echo x > made; exit 3", '(stdout=out)(outputfiles=(made ""))'),
    "everything": shell_job("echo x > made; mkdir d; echo y > d/y", '(outputfiles=("/" ""))'),
    "home": shell_job('test "$HOME" = "$PWD" -a -s "$X509_USER_PROXY" -a "$GRID_GLOBAL_JOBID" && echo yes'),
    "executables": shell_job("./tool", "(inputfiles=(tool tool))(executables=tool)(stdout=out)"),
    "unknown queue": shell_job("true", "(queue=nowhere)"),
    "unknown environment": shell_job("true", "(runtimeenvironment=NO/SUCH-1)"),
}
# docs/grid/arc.md lists these differences. Each has A-REX's state, and ours.
DIFFERING_JOBS = {
    "missing output": (shell_job("true", '(stdout=out)(outputfiles=(never ""))'), "FINISHED", "FAILED"),
    "escaping output": (shell_job("true", '(outputfiles=("../x" ""))'), "FINISHED", "FAILED"),
    "variable": ('&(executable=/usr/bin/test)(arguments=-d "$HOME")', "FINISHED", "FAILED"),
}
# Each is a method, a path and a body.
SAME_REQUESTS = [
    ("POST", "jobs?action=new", "<ActivityDescription>"),
    ("POST", "jobs?action=new", "<ActivityDescription/>"),
    ("POST", "jobs?action=new", "&(executable="),
    ("POST", "jobs?action=new", adl("true", resources="<QueueName>nowhere</QueueName>")),
    ("POST", "jobs?action=new", "+(&(executable=/bin/true))(&(executable=/bin/true)(queue=nowhere))"),
    *[
        ("POST", f"jobs?action={action}", "<jobs><job><id>none</id></job></jobs>")
        for action in ("status", "info", "kill", "clean", "restart")
    ],
    ("POST", "jobs?action=dance", ""),
    ("GET", "jobs/none/session/x", ""),
    ("GET", "jobs/none/diagnose/errors", ""),
    ("GET", "nothing", ""),
    ("GET", "info?schema=other", ""),
]


@needs_all
def test_the_same_jobs_and_requests_give_the_same_results_as_on_a_real_arex(machine, make_grid):
    grid = make_grid()
    grid.prefix = machine.enter
    gram = GramGateway(grid, 2)
    arex = grid.start(
        RIGS / "arex",
        "run",
        machine.base / "arex",
        gram.security,
        "ann",
        stdout=subprocess.PIPE,
        env={"PATH": "/usr/sbin:/usr/bin"},
    )
    assert arex.stdout.readline() == b"ready\n"
    servers = [
        ArcClients(grid, url, gram.authorities, gram.ann.file, name)
        for name, url in (("theirs", "https://localhost:9443/arex"), ("ours", f"{gram.url}/arex"))
    ]
    descriptions = {**SAME_JOBS, **{name: case[0] for name, case in DIFFERING_JOBS.items()}}
    submitted = []
    for arc in servers:
        write_files(arc.work, {**FILES, "tool": "echo from the tool"})
        submitted.append({name: arc.try_submit(xrsl, "-Q", "NONE") for name, xrsl in descriptions.items()})

    def answer(arc, method, path, body):
        options = [
            "--capath",
            gram.authorities,
            "--cert",
            gram.ann.file,
            "-H",
            "Accept: text/xml",
            "-H",
            "Content-Type:",
        ]
        text = arc.run(
            "curl",
            "-s",
            *options,
            "-X",
            method,
            "--data-binary",
            body,
            "-w",
            "%{http_code}",
            f"{arc.url}/rest/1.0/{path}",
        )
        return text[-3:], re.findall("<(?:status-code|state)>(.*?)<", text)

    answers = [{request: answer(arc, *request) for request in SAME_REQUESTS} for arc in servers]
    assert answers[1] == answers[0]
    escaping = ("POST", "jobs?action=new", adl("true", ["../x"]))
    assert [answer(arc, *escaping)[1] for arc in servers] == [["201", "ACCEPTING"], ["500"]]

    def outcome(arc, job):
        """A job that is refused is as good as one that fails without running."""
        status = arc.wait(job) if job else {"Specific state": "FAILED"}
        return status["Specific state"], status.get("Exit Code"), arc.get(job) if job else {}

    theirs, ours = (
        {name: outcome(arc, job) for name, job in jobs.items()} for arc, jobs in zip(servers, submitted)
    )
    for name, (_, *states) in DIFFERING_JOBS.items():
        assert [theirs.pop(name)[0], ours.pop(name)[0]] == states
    assert ours == theirs and ours["files"] == ("FINISHED", "0", RESULTS)
