"""Debian's globusrun and globus-job-* commands, as they are."""

import os
import random
import signal
import subprocess

import psutil

from harness import GATED, kill, needs_all, until
from site_mode import Site

pytestmark = needs_all

SLOW = "echo one; echo oops >&2; until [ -e go ]; do sleep 0.05; done; echo two"


def test_globusrun(globus):
    at = ("-r", globus.grid.json("env")["HTCGRID_GRAM5"])
    assert "successful" in globus.run("-a", *at)
    assert "Job Manager version: htcgrid" in globus.run("-j", *at)
    assert "Dryrun successful" in globus.run("-d", *at, "&(executable=/bin/true)")
    assert globus.grid.json("list")["jobs"] == []
    for version in ("TLS1_2_VERSION", "TLS1_3_VERSION"):
        tls = {f"GLOBUS_GSSAPI_{end}_TLS_PROTOCOL": version for end in ("MIN", "MAX")}
        rsl = "&(executable=/bin/echo)(arguments='it''s' \"\" $(LOGNAME)#1 ${GLOBUS_USER_NAME}{})"
        assert (
            globus.run("-o", *at, rsl.replace("${", "'$'#{"), env=tls)
            == "it's  root1 ${GLOBUS_USER_NAME}{}\n"
        )
    assert "exit code: 3" in globus.run(*at, "&(executable=/bin/sh)(arguments=-c 'exit 3')(two_phase=30)")

    contact = globus.run(
        "-q", "-b", *at, "&(executable=/bin/sleep)(arguments=1000)(project=p)(node_mode=co)"
    ).strip()
    globus.await_state(contact, "ACTIVE")
    job = globus.grid.json("status", "last")
    assert (job["project"], job["resources"]["mode"]) == ("p", "co")
    globus.run("-kill", contact)
    globus.await_state(contact, "FAILED")
    too_wide = globus.run(*at, "&(executable=/bin/true)(job_type=single)(count=999)", status=3)
    assert "count" in too_wide and "--cpus" not in too_wide


def test_output_is_live_and_whole_and_ctrl_c_cancels(globus):
    def start(script):
        command = (
            "globusrun",
            "-o",
            "-r",
            "localhost",
            f"&(executable=/bin/sh)(arguments=-c '{script}')(directory={globus.work})",
        )
        return globus.grid.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    interrupted, patient = start(SLOW), start(SLOW)
    assert [client.stdout.readline() for client in (interrupted, patient)] == [b"one\n"] * 2
    interrupted.send_signal(signal.SIGINT)
    interrupted.wait()
    until(
        lambda: sorted(job["state"] for job in globus.grid.json("list")["jobs"]) == ["cancelled", "running"]
    )
    globus.grid.open_gate()
    assert patient.communicate() == (b"two\n", b"oops\n") and patient.returncode == 0

    noise = random.Random(5).randbytes(3_500_000)
    (globus.work / "noise").write_bytes(noise)
    assert start("cat noise; cat noise >&2").communicate() == (noise, noise)
    assert globus.grid.cli("cat", "last").stdout == noise


def test_long_output_comes_once_when_the_job_runs_again(globus):
    noise = random.Random(6).randbytes(2_500_000)
    early = noise.index(b"\n", 700_000) + 1  # The client prints only whole lines while the job runs.
    (globus.work / "noise").write_bytes(noise)
    gate = GATED[-1].removesuffix("; echo attempt $HTCGRID_ATTEMPT")
    script = f"[ $HTCGRID_ATTEMPT = 2 ] && exec cat noise; head -c {early} noise; {gate}"
    command = ["globus-job-run", "localhost", "-d", globus.work, "/bin/sh", "script"]
    (globus.work / "script").write_text(script)
    client = globus.grid.start(*command, stdout=subprocess.PIPE)
    assert client.stdout.read(early) == noise[:early]
    kill(psutil.Process(globus.grid.gated_pid()).ppid())
    assert client.stdout.read() == noise[early:] and client.wait() == 0


def test_staging(globus):
    work = globus.work
    (work / "my program").write_text('#!/bin/sh\ntr a-z A-Z; cat "$@" > joined; : > empty; pwd >&2\n')
    (work / "words").write_text("quiet\n")
    shown = globus.text("globus-job-run", "localhost", "-d", work, "-stdin", "-s", "words", "-s", "/bin/cat")
    assert shown == "quiet\n"
    there = f"$(GLOBUSRUN_GASS_URL)#'{work}/%s'"
    rsl = f"""&(executable={there % "my program"})(stdin={there % "words"})(arguments=a sub/b $(GLOBUS_IO))
        (scratch_dir={work})(directory=$(SCRATCH_DIRECTORY))(remote_io_url=https://there/)
        (file_stage_in=({there % "words"} a))(file_stage_in_shared=({there % "words"} sub/b))
        (file_stage_out=(joined {there % "joined"})(empty {there % "empty"}))
        (stdout=({there % "out"})({work}/copy)($(GLOBUSRUN_GASS_URL)/dev/stdout))""".replace(
        " $(GLOBUS_IO)", ""
    )
    result = globus.grid.call("globusrun", "-w", "-r", "localhost", rsl)
    assert result.stdout == b"QUIET\n" and f"{work}/gram_scratch_".encode() in result.stderr
    texts = [(work / name).read_text() for name in ("joined", "empty", "out", "copy")]
    assert texts == ["quiet\nquiet\n", "", "QUIET\n", "QUIET\n"]
    assert not [*work.glob("gram_scratch_*"), *(globus.grid.home / "scratch").iterdir()]
    rsl = "&(executable=/bin/sh)(arguments=-c 'cat $GLOBUS_REMOTE_IO_URL')(remote_io_url=https://there/)"
    assert globus.run("-o", "-r", "localhost", rsl) == "https://there/\n"


def test_a_batch_job_from_submit_to_clean(globus):
    contact = globus.submit("-d", globus.work, "/bin/sh", "-c", "seq 3; " + SLOW)
    until(lambda: globus.text("globus-job-get-output", contact) == "1\n2\n3\none\n")
    assert globus.text("globus-job-status", contact) == "ACTIVE\n"
    follower = globus.grid.start("globus-job-get-output", "-f", 2, contact, stdout=subprocess.PIPE)
    assert follower.stdout.readline() == b"3\n"
    globus.grid.open_gate()
    assert follower.communicate()[0] == b"one\ntwo\n"
    globus.await_state(contact, "DONE")
    assert globus.text("globus-job-get-output", "-err", contact) == "oops\n"
    assert globus.text("globus-job-get-output", "-t", 2, contact) == "one\ntwo\n"
    assert globus.text("globus-job-get-output", "-t", 99, contact) == "1\n2\n3\none\ntwo\n"
    assert "Cleanup successful" in globus.text("globus-job-clean", "-f", contact)
    assert globus.grid.json("list")["jobs"] == []
    assert b"you have no job" in globus.grid.call("globus-job-get-output", contact, status=156).stderr

    contact = globus.submit("/bin/sleep", 1000)
    assert "Job canceled" in globus.text("globus-job-cancel", "-f", contact)
    globus.await_state(contact, "FAILED")


def test_a_renewed_proxy_reaches_the_running_task(globus):
    script = (
        'cp "$X509_USER_PROXY" first; while cmp -s "$X509_USER_PROXY" first; do sleep 0.05; done;'
        " grid-proxy-info"
    )
    contact = globus.submit("-d", globus.work, "/bin/sh", "-c", script)
    until((globus.work / "first").exists)
    globus.run("-y", contact)
    globus.await_state(contact, "DONE")
    assert "identity : /O=Grid/O=htcgrid-test/CN=root" in globus.text("globus-job-get-output", contact)


def test_the_delegated_proxy_opens_a_gridftp_server(globus):
    server = ("/usr/sbin/globus-gridftp-server", "-p", 2811, "-allow-root")
    files = {"X509_USER_CERT": "hostcert.pem", "X509_USER_KEY": "hostkey.pem", "GRIDMAP": "grid-mapfile"}
    variables = {name: str(globus.security / file) for name, file in files.items()}
    globus.grid.start(*server, env=variables)
    until(lambda: ":2811 " in globus.machine.run("ss", "-ltn"))
    (globus.work / "in").write_text("by GridFTP\n")
    there = f"gsiftp://localhost{globus.work}"
    globus.run("-r", "localhost", f"&(executable=/bin/cat)(stdin={there}/in)(stdout={there}/out)")
    assert (globus.work / "out").read_text() == "by GridFTP\n"


def test_in_site_mode_each_runs_as_their_own_account_with_their_own_proxy(machine):
    site = Site(machine.start_slurm(1), grid="gram_port = 2119")
    try:
        site.start().add("--shared")
        script = "id -un; grid-proxy-info -identity; head -c 2000000 /dev/zero"
        for user in (site.ann, site.bob):
            shown = user.call(
                "globus-job-run", "localhost", "/bin/sh", "-c", script, env=user.remote()
            ).stdout
            assert shown == f"{user.name}\n/O=Grid/CN={user.name}\n".encode() + bytes(2_000_000)
        contact = site.ann.call(
            "globus-job-submit", "localhost", "/bin/" + GATED[0], *GATED[1:], env=site.ann.remote()
        )
        site.bob.call("globusrun", "-kill", contact.stdout.strip(), env=site.bob.remote(), status=None)
        site.ann.await_running("last")
        as_root = {**site.ann.remote(), "X509_USER_PROXY": os.fspath(site.base / "proxy")}
        site.root.call("globus-job-run", "localhost", "/bin/true", env=as_root, status=7)
    finally:
        site.close()
