"""The HTTPS listener: who gets in, and what it stands up to."""

import contextlib
import json
import os
import socket
import ssl
import warnings

import pytest

from caps import cap_server
from harness import free_port, kill, until
from pki import HOUR, Authority
from soap import FACTORY, ME, Client, Fault, envelope, shell, subscription

TRUE = "<executable>/bin/true</executable>"


def refusal_of(client, **options):
    """The same on both endpoints, and in the log."""
    status, body = client.request("GET", "/v1/jobs", **options)
    reason = json.loads(body)["error"]
    with pytest.raises(Fault) as raised:
        client.create(TRUE)
    assert status == 403 and reason in str(raised.value)
    assert f"refused 127.0.0.1: {reason}" in client.gram.grid.log()
    return reason


def is_let_in(client, **options):
    return client.request("GET", "/v1/jobs", **options)[0] == 200


@pytest.mark.parametrize("user", [None, "nobody"])
def test_up_with_grid_is_all_that_one_user_needs(make_grid, user):
    if user and os.geteuid() != 0:
        pytest.skip("only root can be another user")
    grid = make_grid(user=user, home_name="a home's name").up(1)
    assert grid.json("env")["HTCGRID_HTTPS"] is None
    port = free_port()
    grid.cli("up", "--grid", "--https-port", port)
    script = (
        'eval "$(htcgrid env)"; htcgrid-ws -submit -q -s -J -c grid-proxy-info -identity; '
        "HTCGRID_URL=$HTCGRID_HTTPS htcgrid run -- id -un"
    )
    assert grid.call("sh", "-ec", script).stdout.decode().endswith(f"/CN={user or ME}\n{user or ME}\n")
    kill(grid.pid("server"))
    grid.cli("up")
    grid.call("sh", "-ec", script)
    grid.cli("down")
    grid.cli("up")
    assert grid.json("env")["HTCGRID_HTTPS"] is None
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
    grid.cli("up", "--grid")
    assert grid.json("env")["HTCGRID_HTTPS"] == f"https://localhost:{port}"


def test_endpoints_that_cannot_open_say_why_and_leave_the_gateway_as_it_was(gram):
    grid = gram.grid
    assert "hostkey.pem" in grid.refusal("up", "--grid-security", "nowhere")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Address already in use" in grid.refusal("up", "--https-port", taken.getsockname()[1])
    gram.grid_map.write_text(gram.grid_map.read_text() + '"/O=Grid/CN=Unclosed ann\n')
    assert "grid-mapfile, line 3" in grid.cli("up", "--grid").stderr.decode()
    assert is_let_in(gram.ann)


def test_bad_credentials_are_refused_with_the_reason_logged(gram):
    ann = gram.ca.issue("Ann")
    rogue = Authority("Rogue CA")
    forged = ann.proxy()
    forged.chain[0] = gram.ca.issue("Bob").sign(forged.chain[0].subject, forged.key.public_key(), HOUR)
    cases = [
        (ann.proxy(life=-HOUR), "has expired: make a new one"),
        (gram.ca.issue("Ann", life=-HOUR).proxy(), "the certificate '/O=Grid/CN=Ann' has expired"),
        (rogue.issue("Ann").proxy(), "untrusted"),
        (forged, "untrusted"),
        (gram.ca.issue("Ann", organisation="Elsewhere").proxy(), "signing policy"),
        (gram.ca.issue("Dee").proxy(), "'/O=Grid/CN=Dee' is not mapped"),
        (gram.ca.issue("x/CN=Ann"), "could pass for"),
        (ann.proxy(rights="limited"), "limited"),
        (ann.proxy(rights="limited").proxy(), "limited"),
        (ann.proxy(rights="independent"), "independent"),
        (None, "no certificate and no token"),
    ]
    for credential, cause in cases:
        assert cause in refusal_of(Client(gram, credential))
    assert gram.grid.json("list")["jobs"] == []
    below = Authority("Lower CA", parent=gram.ca).install(gram.authorities)
    assert all(
        is_let_in(Client(gram, good))
        for good in (ann, ann.proxy().proxy().proxy(), below.issue("Ann").proxy())
    )
    below.stem.with_suffix(".signing_policy").unlink()
    assert "signing_policy" in refusal_of(Client(gram, below.issue("Ann")))


def test_a_change_to_the_files_counts_at_once_even_on_an_open_connection(gram):
    with contextlib.closing(gram.ann.connect()) as link:
        gram.ca.revoke(gram.ca.issue("Somebody"))
        assert is_let_in(gram.ann, connection=link)
        gram.ca.revoke(gram.ann.credential)
        assert "has been revoked" in refusal_of(gram.ann, connection=link)
        gram.ca.revoke(life=-HOUR)
        assert "revocation list has expired" in refusal_of(gram.ann, connection=link)
        gram.ca.stem.with_suffix(".r0").write_text("half a file")
        assert "revocation list is unreadable" in refusal_of(gram.ann, connection=link)
        gram.ca.revoke()
        gram.grid_map.write_text("# nobody\n")
        assert "not mapped" in refusal_of(gram.ann, connection=link)
        gram.grid_map.write_bytes(f'\ufeff\r\n"/o=grid/cn=ANN"\t{ME}'.encode())
        assert is_let_in(gram.ann, connection=link)


def test_another_users_job_looks_like_no_job_and_their_tasks_do_not_run_as_us(gram, make_consumer):
    job = gram.create(shell("sleep 1000"), subscription(make_consumer().url))
    gram.grid_map.write_text(gram.grid_map.read_text() + f'"/O=Grid/CN=Cy" {ME}\n')
    bob = gram.client_for("Bob")
    for other in (bob, gram.client_for("Cy")):
        assert job.seen_by(other).is_gone() and job.subscriptions[0].seen_by(other).is_gone()
        with pytest.raises(Fault, match=f"ResourceUnknownFault: there is no job '{job.key}'"):
            job.seen_by(other).destroy()
    assert json.loads(bob.request("GET", "/v1/jobs")[1]) == {"jobs": []}
    for method, path in (("GET", "/v1/jobs/1"), ("GET", "/v1/jobs/1/output"), ("POST", "/v1/jobs/1/cancel")):
        assert bob.request(method, path)[0] == 404
    assert bob.request("POST", "/v1/wait", '{"jobs": [1]}')[0] == 404
    assert bob.request("POST", "/v1/jobs", '{"command": ["true"]}')[0] == 403
    with pytest.raises(
        Fault, match=f"mapped to the account 'nobody', and this gateway can run tasks only as '{ME}'"
    ):
        bob.create(TRUE)
    assert gram.ann.request("POST", "/v1/jobs/1/cancel", headers={"Origin": "https://example.org"})[0] == 403
    job.await_state("Active")


def test_a_token_stands_for_its_maker_until_it_is_revoked_or_expires(gram):
    grid = gram.grid
    token = grid.text("token", "create", "--name", "laptop").strip()
    brief = Client(gram, token=grid.json("token", "create", "--time", "1ms")["token"])
    remote = {**gram.env, "X509_USER_PROXY": "/absent", "HTCGRID_TOKEN": token}
    assert grid.text("run", "--", "sh", "-c", "id -un; echo $HTCGRID_TOKEN", env=remote) == f"{ME}\n\n"
    assert Client(gram, token=token).create(TRUE).ending() == "Done"
    assert (
        token[8:]
        not in grid.sql("select token::text from token") + grid.text("token", "list", "--json") + grid.log()
    )
    assert [one["name"] for one in grid.json("token", "list", env=remote)["tokens"]] == ["laptop", ""]
    assert "own machine" in grid.refusal("token", "create", env=remote)
    assert "expired" in refusal_of(brief)
    assert gram.client_for("Bob").request("DELETE", "/v1/tokens/1")[0] == 404
    grid.cli("token", "revoke", "laptop")
    assert "revoked" in grid.refusal("list", env=remote)
    assert "no token" in grid.refusal("token", "revoke", 1)


def test_the_command_line_works_remotely_without_our_directory_or_variables(gram):
    grid, remote = gram.grid, {**gram.env, "PRIVATE": "1", "HTCGRID_HOME": str(gram.work / "unused")}
    (gram.work / "in").write_bytes(os.urandom(3_000_000))
    assert (
        grid.text(
            "run",
            "--env",
            "GIVEN=2",
            "--",
            "sh",
            "-c",
            'echo "$PRIVATE$GIVEN"; test $PWD = $HOME',
            env=remote,
        )
        == "2\n"
    )
    assert grid.text("run", "--cwd", "/usr", "--array", "1-2", "--", "pwd", env=remote) == "/usr\n/usr\n"
    job = grid.submit("--hold", "--input", "in", "--output", "out", "--", "cp", "in", "out", env=remote)
    waiter = grid.start("htcgrid", "wait", job, env=remote)
    kill(grid.pid("server"))
    grid.cli("release", job, env=remote)
    assert waiter.wait() == 0
    assert (gram.work / "out").read_bytes() == (gram.work / "in").read_bytes()
    assert not (gram.work / "unused").exists()
    assert "X509_CERT_DIR" in grid.refusal("list", env={**remote, "X509_CERT_DIR": str(gram.work)}, status=3)
    assert "/absent" in grid.refusal("list", env={**remote, "X509_USER_PROXY": "/absent"})
    assert "only by https" in grid.refusal("list", env={"HTCGRID_URL": "http://localhost"})


def test_tls_below_version_1_2_is_refused(gram):
    def shake_hands(version):
        tls = ssl.create_default_context(capath=gram.authorities)
        tls.set_ciphers("ALL:@SECLEVEL=0")
        with warnings.catch_warnings(action="ignore"):
            tls.minimum_version = tls.maximum_version = version
        tls.wrap_socket(
            socket.create_connection(("127.0.0.1", gram.port)), server_hostname="localhost"
        ).close()

    shake_hands(ssl.TLSVersion.TLSv1_2)
    shake_hands(ssl.TLSVersion.TLSv1_3)
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        shake_hands(ssl.TLSVersion.TLSv1_1)
    until(lambda: "TLS failed" in gram.grid.log())


def test_hostile_xml_gets_a_fault_that_names_the_limit(gram):
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 9}">' for n in range(9))
    cases = {
        "": "holds no XML",
        "POST / HTTP/1.1\r\n\r\n": "holds no XML",
        "<a><b></a>": "not well-formed",
        "<a/>": "not a SOAP 1.1 envelope",
        envelope("<job:release/>") * 2: "something outside",
        envelope("<job:release/>").replace(
            "schemas.xmlsoap.org/soap/envelope/", "www.w3.org/2003/05/soap-envelope"
        ): "SOAP 1.1",
        envelope("<job:launch/>"): "no operation 'launch'",
        envelope("<x:createManagedJob/>"): "no operation",
        envelope('<job:createManagedJob xsi:nil="true"/>'): "nil|no job",
        f'<!DOCTYPE a [<!ENTITY e0 "ha">{laughs}]>' + envelope("&e9;"): "DTD is not allowed",
        '<!DOCTYPE a SYSTEM "file:///etc/passwd">' + envelope("<job:release/>"): "DTD is not allowed",
        envelope("<a>&#0;</a>"): "starts nothing",
        envelope("<?x <!-- ?><a b='<!--'>&#xD800;</a>"): "starts nothing",
        envelope("<a>" * 90_000 + "</a>" * 90_000): "deeper than the limit of 32",
        envelope("<a>" + "<b/>" * 200_000 + "</a>"): "limit of 200,000",
        envelope("<a " + " ".join(f'a{n}=""' for n in range(200_000)) + "/>"): "limit of 100",
        envelope("x" * 5_000_000): "limit of 4M",
    }
    for message, cause in cases.items():
        with pytest.raises(Fault, match=cause):
            gram.ann.post(FACTORY, message)
    with pytest.raises(Fault, match="limit of 4M"):
        gram.ann.post(FACTORY, iter([b" " * 100_000] * 50))
    with pytest.raises(Fault, match="64K"):
        gram.stranger.post("DefaultIndexService", " " * 100_000)
    assert gram.stranger.request("POST", "/v1/jobs", " " * 100_000)[0] == 403
    large = gram.create(f"{TRUE}<extensions><htcgrid:a>{'x' * 3_000_000}</htcgrid:a></extensions>")
    with pytest.raises(Fault, match="limit of 8M"):
        large.properties(*["desc:serviceLevelAgreement"] * 99)
    staged = "<types:holdState>CleanUp</types:holdState><count>6000</count>"
    with pytest.raises(Fault, match="12,000 tasks, and the limit is 10,000"):
        gram.create(f"{TRUE}{staged}<job/><job/>", root="multiJob")
    assert large.ending() == "Done"


def test_a_costly_query_is_cut_short_and_its_sender_rationed(gram):
    cap_server(gram.grid)
    greedy = Client(gram, source="127.0.0.2").service("DefaultIndexService")
    costly = "count(//*)"
    for _ in range(12):
        costly = f"count(//*[{costly} > 0])"
    with pytest.raises(Fault, match="QueryEvaluationErrorFault: .*limit of 200ms"):
        greedy.query(costly)

    def is_rationed():
        with pytest.raises(Fault) as raised:
            greedy.query(costly)
        return "your address has had that" in str(raised.value)

    until(is_rationed)
    assert is_let_in(Client(gram, gram.ann.credential, source="127.0.0.2"))
    assert gram.stranger.request("GET", "/metrics")[0] == 200


def test_slow_and_idle_connections_starve_nobody(make_grid):
    grid = make_grid()
    port = free_port()
    grid.call("prlimit", "--nofile=400", "htcgrid", "up", "--slots", 1, "--grid", "--https-port", port)
    env = {
        **{name: value for name, value in grid.json("env").items()},
        "HTCGRID_URL": f"https://localhost:{port}",
    }
    tls = ssl.create_default_context(capath=env["X509_CERT_DIR"])
    with contextlib.ExitStack() as stack:
        for number in range(450):
            link = socket.create_connection(("127.0.0.1", port))
            if number % 3:
                link = tls.wrap_socket(link, server_hostname="localhost")
                link.sendall(
                    b"POST /v1/jobs HTTP/1.1\r\nContent-Length: 99\r\n" + b"\r\n{" * (number % 3 - 1)
                )
            stack.enter_context(link)
        assert grid.text("run", "--", "echo", "remote", env=env) == "remote\n"
        assert grid.text("run", "--", "echo", "local") == "local\n"
    assert "Too many open files" not in grid.log()
