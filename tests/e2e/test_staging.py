"""Files that a job moves and deletes, and the proxies that are delegated for that."""

import http.server
import os
import pwd
import socket
import ssl
import threading

import pytest

from harness import GATED, RIGS, free_port, until
from pki import HOUR, Authority, key_for
from soap import ME, Client, Fault, clean_up, find, shell, staging


class Files(http.server.BaseHTTPRequestHandler):
    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        content = self.server.files.get(self.path)
        if isinstance(content, list):
            content = content.pop(0)
        if isinstance(content, str):
            return self.answer(302, Location=content)
        self.answer(404, b"not this") if content is None else self.answer(200, content)

    def do_PUT(self):
        self.server.files[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(201)

    def do_DELETE(self):
        self.answer(404 if self.server.files.pop(self.path, None) is None else 204)

    def log_message(self, *_):
        pass


@pytest.fixture(params=["http", "https"])
def web(request, gram):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Files)
    if request.param == "https":
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(gram.host_file)
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.files, server.url = {}, f"{request.param}://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_job_stages_through_a_real_gridftp_server_with_a_delegated_proxy(make_grid):
    """With Globus's own proxy tools, and as an ordinary user, since the server takes no root."""
    user = "nobody" if os.geteuid() == 0 else None
    grid = make_grid(user=user)
    pki, remote, work, port = grid.base / "pki", grid.base / "remote", grid.work, free_port()
    grid.call("bash", "-s", pki, input=(RIGS / "gsi-credentials").read_bytes())
    grid.call(
        "sh",
        "-c",
        f"mkdir -p {remote}/tree/deep {remote}/old/dir; cd {remote}; "
        "echo leaf > tree/deep/leaf; echo data > 'in put'; touch stale; "
        "printf '#!/bin/sh\\ntr a-z A-Z < input; cat tree/deep/leaf; test -z \"$X509_USER_PROXY\"' > program",
    )
    trust = {"X509_CERT_DIR": str(pki / "certificates"), "GLOBUS_HOSTNAME": "localhost"}
    server_env = {
        **trust,
        "X509_USER_CERT": str(pki / "hostcert.pem"),
        "X509_USER_KEY": str(pki / "hostkey.pem"),
        "GRIDMAP": str(pki / "grid-mapfile"),
    }
    grid.start(
        "/usr/sbin/globus-gridftp-server",
        "-no-fork",
        "-control-interface",
        "127.0.0.1",
        "-data-interface",
        "127.0.0.1",
        "-port",
        port,
        "-allow-disabled-login",
        "-disable-usage-stats",
        env=server_env,
    )
    until(lambda: is_listening(port))
    grid.cli("up", "--grid-security", pki, "--https-port", free_port())
    client = {
        **trust,
        "X509_USER_PROXY": str(pki / f"{user or ME}-proxy.pem"),
        "HTCGRID_HTTPS": grid.json("env")["HTCGRID_HTTPS"],
    }
    there = f"gsiftp://localhost:{port}{remote}"
    job = (
        f"<job><executable>program</executable><directory>{work}/new</directory><stdout>output</stdout>"
        + staging(
            "fileStageIn",
            (f"{there}/program", f"file://{work}/new/"),
            (f"{there}/in%20put", f"file:///{work}/new/input"),
            (f"{there}/tree/", f"file://{work}/new/tree/"),
        )
        + staging(
            "fileStageOut",
            (f"file://{work}/new/output", f"{there}/results/output"),
            (f"{there}/in put", f"{there}/third-party"),
        )
        + clean_up(f"file://{work}/new/", f"{there}/stale", f"{there}/old/", f"{there}/never-there")
        + "</job>"
    )
    result = grid.call("htcgrid-ws", "-submit", "-S", "-f", "-", input=job.encode(), env=client)
    states = [line.split(": ")[1] for line in result.stderr.decode().splitlines() if "state" in line]
    assert states == ["StageIn", "Pending", "Active", "StageOut", "CleanUp", "Done"]
    assert (remote / "results/output").read_text() == "DATA\nleaf\n"
    assert (remote / "results/output").stat().st_uid == pwd.getpwnam(user or ME).pw_uid
    assert sorted(path.name for path in remote.iterdir()) == [
        "in put",
        "program",
        "results",
        "third-party",
        "tree",
    ]
    assert list(work.iterdir()) == []

    missing = job.replace("in%20put", "absent")
    failure = grid.call(
        "htcgrid-ws", "-submit", "-S", "-q", "-f", "-", input=missing.encode(), env=client, status=1
    ).stderr
    assert f"cannot copy '{there}/absent'".encode() in failure and b"No such file" in failure
    assert list(work.iterdir()) == []


def test_a_job_stages_over_http_whatever_its_exit_status(gram, web):
    web.files.update(
        {
            "/moved": "/tool",
            "/tool": b"#!/bin/sh\ncat a b > sum; exit 3\n",
            "/a": b"one ",
            "/b": [None, b"two"],
            "/old": b"",
        }
    )
    here = f"file://{gram.work}"
    stage_in = staging(
        "fileStageIn",
        (f"{web.url}/moved", f"{here}/tool"),
        (f"{web.url}/a", f"{here}/"),
        (f"{web.url}/b", f"{here}/b"),
    )
    job = gram.create(
        "<executable>tool</executable>"
        + stage_in.replace("<transfer>", "<maxAttempts>2</maxAttempts><transfer>", 1)
        + staging("fileStageOut", (f"{here}/sum", f"{web.url}/sum"), (f"{web.url}/a", f"{web.url}/copy"))
        + clean_up(f"{web.url}/old", f"{web.url}/never", f"{here}/tool", f"{here}/a", f"{here}/b")
    )
    assert (job.ending(), job["types:exitCode"]) == ("Done", "3")
    assert (web.files["/sum"], web.files["/copy"], "/old" in web.files) == (b"one two", b"one ", False)
    assert [path.name for path in gram.work.iterdir()] == ["sum"]

    # A failed download spares the file that was there, the program never runs, and the clean-up does.
    web.files["/sneaky"] = "file:///etc/passwd"
    for source, cause in (("/absent", "HTTP status 404"), ("/sneaky", "not supported")):
        (gram.work / "litter").touch()
        pairs = [(f"{web.url}/a", f"{here}/litter"), (web.url + source, f"{here}/sum")]
        fault = gram.create(
            shell("rm sum")
            + staging("fileStageIn", *pairs)
            + staging("fileStageOut", pairs[0])
            + clean_up(f"{here}/litter")
        ).fault()
        assert (fault["kind"], fault["attribute"], fault["source"], fault["destination"]) == (
            "stagingFault",
            "fileStageIn",
            *pairs[1],
        )
        assert cause in fault["Description"]
        assert {path.name: path.read_text() for path in gram.work.iterdir()} == {"sum": "one two"}


def test_stages_are_tasks_that_the_command_line_can_follow(grid):
    here = f"file://{grid.work}"
    (grid.work / "full").mkdir()
    (grid.work / "full" / "keep").touch()
    fields = (
        shell("echo $HTCGRID_TASK_INDEX >> made")
        + "<count>3</count>"
        + staging("fileStageOut", (f"{here}/absent", f"{here}/x"), (f"{here}/made", f"{here}/out/made"))
    )
    (grid.work / "job.xml").write_text(f"<job>{fields}{clean_up(f'{here}/made', f'{here}/full')}</job>")
    assert "Task 1.4 (stage-out) failed" in grid.cli("run", "--file", "job.xml", status=1).stderr.decode()
    assert [(task["index"], task["line"], task["state"]) for task in grid.tasks(1)[2:]] == [
        (3, None, "done"),
        (4, "stage-out", "failed"),
        (5, "clean-up", "cancelled"),
    ]
    assert sorted((grid.work / "out/made").read_text().split()) == ["1", "2", "3"]
    assert (grid.work / "made").exists()
    assert "submit it again" in grid.refusal("retry", 1)
    assert grid.call("htcgrid-seg", "--once", "-t", 0).stdout.endswith(b";1;4;155\n")

    job = f"<job>{shell('true')}{clean_up(f'{here}/made', f'{here}/full', f'{here}/link/')}</job>"
    (grid.work / "link").symlink_to("full")
    grid.cli("run", "--file", "-", input=job.encode(), status=1)
    assert {path.name for path in grid.work.iterdir()} == {"full", "job.xml", "out"}
    assert (grid.work / "full/keep").exists() and "end the URL with /" in grid.text("cat", "2.3", "--stderr")


@pytest.mark.parametrize("hold", ["", "<types:holdState>CleanUp</types:holdState>"])
def test_results_that_could_not_be_staged_out_are_not_cleaned_up(gram, hold):
    here = f"file://{gram.work}"
    (gram.work / "in-the-way").touch()
    job = gram.create(
        hold
        + shell("echo dear > result")
        + staging("fileStageOut", (f"{here}/result", f"{here}/in-the-way/result"))
        + clean_up(f"{here}/result")
    )
    assert job.ending() == "Failed" and gram.grid.read("result") == "dear\n"
    assert "fileStageOut" in find(job.properties("fault"), "*//faults:attribute/text()")
    assert "so that the results" in gram.grid.text("why", "1.3")


def test_staging_on_the_node_loses_no_data(grid):
    work, here = grid.work, f"file://{grid.work}"
    layout = (
        "mkdir results; touch real 'q?x'; seq 20 | xargs -I% touch results/%; "
        "mkfifo pipe results/pipe; ln -s nowhere results/dangling; ln -s real alias; "
        "echo new > fresh; mkdir -p out/7/in-the-way"
    )
    grid.call("sh", "-ec", layout)
    pairs = [
        ("results/", "out/"),
        ("results/", "results/backup/"),
        ("fresh", "pipe"),
        ("fresh", "alias"),
        ("q?x", "out/"),
    ]
    fields = shell("true") + staging("fileStageOut", *((f"{here}/{a}", f"{here}/{b}") for a, b in pairs))
    grid.cli("run", "--file", "-", input=f"<job>{fields}</job>".encode(), status=1)
    causes = grid.text("cat", "1.2", "--stderr").splitlines()
    assert len(causes) == 3 and "out/7'" in causes[0] and "into itself" in causes[1] and "a pipe" in causes[2]
    assert {path.name for path in (work / "out").iterdir()} == {*map(str, range(1, 21)), "dangling", "q?x"}
    assert (work / "alias").is_symlink() and (work / "real").read_text() == "new\n"


@pytest.mark.parametrize("state", ["Pending", "StageOut", "CleanUp"])
def test_a_job_that_has_failed_is_cleaned_up_in_spite_of_its_hold(gram, state):
    (gram.work / "litter").touch()
    source = "absent" if state == "Pending" else "litter"
    job = gram.create(
        f"<types:holdState>{state}</types:holdState><executable>/nope</executable>"
        + staging("fileStageIn", (f"file://{gram.work}/{source}", f"file://{gram.work}/copy"))
        + clean_up(f"file://{gram.work}/litter")
    )
    assert job.ending() == "Failed"
    assert not (gram.work / "litter").exists() and gram.grid.json("status", 1)["state"] == "failed"


def test_a_task_gets_a_proxy_of_its_own_which_a_refresh_renews(gram):
    credential = gram.ann.delegate(life=HOUR / 2, rights="limited")
    script = (
        "grid-proxy-info -exists -valid 0:45 && echo long; grid-proxy-info -identity -type; "
        "cp $X509_USER_PROXY copy; echo $X509_USER_PROXY > path"
    )
    fields = f"<jobCredentialEndpoint>{credential.reference}</jobCredentialEndpoint>" + shell(script)
    first, second = gram.create(fields), gram.create(fields + "<types:holdState>Pending</types:holdState>")
    assert first.ending() == "Done"
    assert gram.grid.text("cat", 1) == "/O=Grid/CN=Ann\nRFC 3820 compliant limited proxy\n"
    key = (gram.work / "copy").read_text().split("PRIVATE KEY-----")[1].split()[2]
    assert key not in (gram.grid.home / "run/delegation.pem").read_text()
    assert "PRIVATE KEY" not in gram.grid.sql("select encode(sealed_proxy, 'escape') from credential")
    assert not os.path.exists((gram.work / "path").read_text().strip())

    credential.call(f"<dlg:refreshRequest>{gram.ann.token_for_delegation()}</dlg:refreshRequest>")
    credential.destroy()  # As clients do, while a clean-up may still need it.
    assert credential.is_gone()
    with pytest.raises(Fault, match="no delegated credential"):
        gram.create(fields)
    second.release()
    assert second.ending() == "Done"
    assert gram.grid.text("cat", 2) == "long\n/O=Grid/CN=Ann\nRFC 3820 compliant impersonation proxy\n"
    unused = gram.ann.delegate()
    unused.destroy()
    until(lambda: gram.grid.sql(f"select count(*) from credential where key = '{unused.key}'") == "0")


def test_only_its_signer_can_delegate_or_use_a_proxy(gram):
    gram.grid_map.write_text(gram.grid_map.read_text() + f'"/O=Grid/CN=Cy" {ME}\n')
    cy, by_token = gram.client_for("Cy"), Client(gram, token=gram.grid.text("token", "create").strip())
    attempts = [
        (cy, {"signer": gram.ann.credential}, "who alone may delegate it"),
        (by_token, {"signer": gram.ann.credential}, "who alone may delegate it"),
        (gram.stranger, {"signer": gram.ann.credential}, "no certificate and no token"),
        (gram.ann, {"signer": Authority("Rogue CA").issue("Ann")}, "untrusted"),
        (gram.ann, {"public_key": key_for("other").public_key()}, "not a proxy for the key"),
        (gram.ann, {"life": -HOUR}, "expired"),
        (gram.ann, {"may_sign": False}, "path length"),
    ]
    for client, options, cause in attempts:
        with pytest.raises(Fault, match=cause):
            client.delegate(**options)
    credential = gram.ann.delegate()
    assert credential.seen_by(cy).is_gone()
    with pytest.raises(Fault, match="no delegated credential"):
        cy.create(f"<jobCredentialEndpoint>{credential.reference}</jobCredentialEndpoint>" + shell(GATED[-1]))
