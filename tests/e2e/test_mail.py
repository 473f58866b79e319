"""Mail at a job's end, through a real Exim that delivers only to a file."""

import mailbox

from harness import needs_all, until

EXIM = """
spool_directory = {base}/spool
log_file_path = {base}/spool/%s.log
keep_environment =
begin routers
everybody:
  driver = accept
  transport = to_file
begin transports
to_file:
  driver = appendfile
  file = {base}/inbox
  user = Debian-exim
  envelope_to_add
"""


def up_with_sendmail(grid, script):
    grid.write({"bin/sendmail": f"#!/bin/sh\n{script}\n"})
    grid.env["PATH"] = f"{grid.work}/bin:{grid.env['PATH']}"
    return grid.up(2)


@needs_all
def test_one_mail_reports_each_end_of_a_job(make_grid):
    grid = make_grid()
    base = grid.base / "exim"
    base.mkdir()
    base.chmod(0o777)
    (base / "conf").write_text(EXIM.format(base=base))
    up_with_sendmail(grid, f'exec /usr/sbin/exim4 -C {base}/conf -odf "$@"')

    def mails(count):
        until(lambda: (base / "inbox").exists() and len(mailbox.mbox(base / "inbox")) == count)
        return list(mailbox.mbox(base / "inbox"))

    job = grid.submit("--mail=me@localhost", "--name=fit", "--array=1-3", "--", "test", "-e", "go")
    [mail] = mails(1)
    assert (mail["Envelope-to"], mail["Subject"]) == ("me@localhost", f"htcgrid job {job} (fit): failed")
    assert "3 failed" in mail.get_payload() and f"htcgrid retry {job}" in mail.get_payload()
    grid.open_gate()
    grid.cli("retry", job)
    assert mails(2)[1]["Subject"].endswith("done")


def test_an_address_cannot_add_headers_or_options(make_grid):
    grid = up_with_sendmail(make_grid(), "exit 0")
    for address in ("me@localhost\nBcc: you@localhost", "-C/tmp/conf", "|program", "/tmp/file", "a b"):
        status, reply = grid.api("POST", "/v1/jobs", {"command": ["true"], "mail": address})
        assert status == 400 and "address" in reply["error"], address


def test_a_failure_of_sendmail_is_logged_and_the_mail_is_kept(make_grid):
    grid = up_with_sendmail(make_grid(), "echo the queue is full >&2; exit 75")
    grid.cli("wait", grid.submit("--mail=me@localhost", "--", "true"))
    until(lambda: "the queue is full" in grid.log())
    assert grid.sql("select count(*) from job_mail") == "1"
