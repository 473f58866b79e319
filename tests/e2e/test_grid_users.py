"""Grid tokens, VOMS roles, and the rules that map them to accounts and projects."""

import json
import sys
import time

import pytest

from arc import Rest, adl
from harness import ROOT, needs_all, until
from issuer import ALL_SCOPES, Issuer, SigningKey
from pki import Authority, fake_voms_proxy, trust_voms_server
from soap import ME


@pytest.fixture
def issuer():
    made = Issuer()
    yield made
    made.stop()


@pytest.fixture
def gateway(make_gram, issuer):
    rules = (
        f'[[map]]\nissuer = "{issuer.url}"\ngroup = "/cms"\naccount = "{ME}"\nproject = "cms"\n'
        f'[[map]]\nissuer = "{issuer.url}"\nsubject = "an*"\naccount = "{ME}"\n'
        f'[[map]]\nissuer = "{issuer.url}"\ngroup = "/guests"\npool_accounts = "guest[01-02]"\n'
        f'[[map]]\nrole = "/atlas/Role=production"\naccount = "{ME}"\nproject = "atlas"\n'
    )
    gram = make_gram(settings=rules)
    issuer.start(gram.host_file).audience = gram.url
    return gram


def remotely(gateway, **variables):
    return {"env": {"HTCGRID_URL": gateway.url, "X509_CERT_DIR": str(gateway.authorities), **variables}}


def test_a_bad_token_is_refused_with_its_reason_and_no_other_issuer_is_contacted(gateway, issuer):
    other = Issuer().start(gateway.host_file)
    other.audience = gateway.url
    forger = SigningKey("RS256")
    forger.id = issuer.keys[0].id
    header, claims, signature = issuer.token("annie").split(".")
    refusals = {
        other.token(): "is not one that this gateway trusts",
        issuer.token(key=forger): "the token cannot be verified",
        issuer.token(key=SigningKey()): "the token cannot be verified",
        ".".join([header, issuer.token().split(".")[1], signature]): "the token cannot be verified",
        issuer.token(header={"alg": "none"}).rpartition(".")[0] + ".": "the token cannot be verified",
        issuer.token(header={"alg": "HS256"}): "the token cannot be verified",
        issuer.token(nbf=int(time.time()) + 999): "the token cannot be verified",
        issuer.token(life=-1): "the token expired",
        issuer.token(exp=None): "lacks a usable claim 'exp'",
        issuer.token(aud="https://localhost:1"): "audience is 'https://localhost:1'",
        issuer.token(aud=None): "audience is missing",
        issuer.token("bob"): "no rule maps",
        issuer.token(scope="openid"): "no scope for jobs",
        issuer.token("bob", "storage.read:/", **{"wlcg.groups": ["/cms"]}): "no scope for jobs",
        "a.b.c": "not a JSON Web Token",
    }
    for token, reason in refusals.items():
        time.sleep(0.1)  # Strangers have a rate limit, beyond which their refusals are not logged.
        for path in ("jobs", "/v1/jobs"):
            client = Rest(gateway, token=token)
            reply = until(lambda: (answer := client.request("GET", path)).status != 503 and answer)
            assert (reply.status, reason in reply.data.decode()) == (403, True), (reason, reply.data)
    assert (
        all(reason in gateway.grid.log() for reason in refusals.values()) and claims not in gateway.grid.log()
    )
    other.stop()
    assert other.requests == []
    accepted = [
        issuer.token(aud=["elsewhere", "https://wlcg.cern.ch/jwt/v1/any"]),
        issuer.token(
            scope="condor:/READ", ver="scitoken:2.0", aud=f"localhost:{gateway.port}", **{"wlcg.ver": None}
        ),
        issuer.token("bob", None, **{"wlcg.groups": ["/cms"]}),
    ]
    assert [Rest(gateway, token=token).jobs() for token in accepted] == [[]] * 3


def test_each_request_needs_its_scope(gateway, issuer):
    job = Rest(gateway, token=issuer.token()).submit(adl("true", ["in", "other"]))
    ids = json.dumps({"job": {"id": job}})
    requests = {
        "read": [
            ("GET", "jobs"),
            ("POST", "jobs?action=info", ids),
            ("PROPFIND", f"jobs/{job}/session"),
            ("GET", "/v1/jobs/1"),
            ("POST", "/v1/wait", '{"jobs":[1]}'),
        ],
        "create": [
            ("POST", "jobs?action=new", adl("true")),
            ("POST", "delegations?action=new"),
            ("POST", "/v1/jobs", '{"command":["true"]}'),
        ],
        "modify": [
            ("PUT", f"jobs/{job}/session/in", "x"),
            ("PUT", f"jobs/{job}/session/in", "x" * 99999),
            ("POST", "/v1/jobs/1/hold"),
        ],
        "cancel": [
            ("POST", "/v1/jobs/1/cancel"),
            ("POST", "jobs?action=kill", ids),
            ("POST", "jobs?action=clean", ids),
        ],
    }
    creator = Rest(gateway, token=issuer.token(scope="compute.create"))
    assert b"compute.modify" in creator.request("POST", "/v1/jobs/1/retry", '{"changes":{"shell":"id"}}').data
    for scope, needing in requests.items():
        lacking = Rest(gateway, token=issuer.token(scope=ALL_SCOPES.replace(f"compute.{scope}", "")))
        having = Rest(gateway, token=issuer.token(scope=f"compute.{scope}"))
        for request in needing:
            refused = lacking.request(*request)
            assert (
                refused.status == 403 and f"lacks the scope compute.{scope}" in refused.data.decode()
            ), request
            assert having.request(*request).status < 300, request
        assert f"lacks the scope compute.{scope}" in gateway.grid.log()
        assert lacking.request("POST", "/v1/links").status == 403
        assert (
            b"lacks the scope"
            in lacking.request("POST", "/wsrf/services/ManagedJobFactoryService", "<a/>").data
        )


def test_work_goes_on_when_the_issuer_rotates_its_key_and_goes_down(gateway, issuer):
    grid = gateway.grid
    brief = Rest(gateway, token=issuer.token(life=4))
    job = brief.submit(adl(f"until [ -e {grid.work}/go ]; do sleep 0.1; done; echo survived"))
    old = Rest(gateway, token=issuer.token())
    assert old.jobs() == [job] and len(issuer.requests) == 2

    issuer.keys = [SigningKey()]
    assert Rest(gateway, token=issuer.token()).jobs() == [job] and len(issuer.requests) == 4
    assert old.request("GET", "jobs").status == 403
    issuer.stop()
    until(lambda: b"expired" in brief.request("GET", "jobs").data)
    grid.open_gate()
    assert Rest(gateway, token=issuer.token()).wait(job)["ExitCode"] == "0"

    def list_after_restart(age):
        grid.sql(f"update issuer_keys set fetched_at = now() - interval '{age}'")
        gateway.restart()
        return Rest(gateway, token=issuer.token()).request("GET", "jobs").status

    assert (
        list_after_restart("2 days") == 200
        and Rest(gateway, token=issuer.token()).get(job, "out").data == b"survived\n"
    )
    assert list_after_restart("5 days") == 503
    issuer.start(gateway.host_file)
    assert Rest(gateway, token=issuer.token()).jobs() == [job]


def test_the_command_line_and_python_find_a_token_and_its_project_counts(gateway, issuer):
    grid = gateway.grid
    token = issuer.token("bob", **{"wlcg.groups": ["/cms"]})
    grid.write({"token": f"\ufeff{token}\r\n", f"run/bt_u{grid.work.stat().st_uid}": token})
    ways = (
        {"BEARER_TOKEN": token},
        {"BEARER_TOKEN_FILE": "token"},
        {"XDG_RUNTIME_DIR": str(grid.work / "run")},
    )
    script = "import htcgrid; client = htcgrid.Client(); client.submit(['true'], after=client.job(1))"
    for way in ways:
        grid.submit("--hold", "--", "true", **remotely(gateway, **way))
        grid.call(
            sys.executable, "-c", script, **remotely(gateway, PYTHONPATH=str(ROOT / "cli/python"), **way)
        )
    assert {job["project"] for job in grid.json("list")["jobs"]} == {"cms"}
    as_bob = remotely(gateway, BEARER_TOKEN=token)
    assert "is for the project 'cms'" in grid.refusal("submit", "--project", "lhcb", "--", "true", **as_bob)

    link = json.loads(Rest(gateway, token=token).request("POST", "/v1/links").data)
    login = json.loads(Rest(gateway).request("POST", "/v1/login", json.dumps({"code": link["code"]})).data)
    Rest(gateway, token=login["token"]).request("POST", "/v1/jobs", '{"command":["true"]}')
    grid.await_running(grid.submit("--", "sleep", "1000", **as_bob))
    grid.cli("wait", 7)
    assert grid.json("status", 7)["project"] == "cms" and "VO: cms" in grid.text(
        "admin", "accounting", "--format", "apel"
    )
    assert json.loads(Rest(gateway).request("GET", "/v1/load").data)["queues"][0]["organisations"] == [
        {"name": "atlas", "running": 0, "waiting": 0, "blocked": 0},
        {"name": "cms", "running": 1, "waiting": 0, "blocked": 6},
    ]
    shares = {
        entry.split(",")[0].split(":")[-1]: entry
        for entry in grid.text("info", "--format", "glue2").split("\n\n")
    }
    assert "RunningJobs: 1" in shares["cms"] and "RunningJobs: 0" in shares["atlas"]

    grid.cli("admin", "ban", f"{issuer.url},bob")
    assert "is banned" in grid.refusal("list", **as_bob) and grid.counts(1) == {"cancelled": 1}


def test_each_person_keeps_one_account_of_a_pool(gateway, issuer):
    def guest(name):
        return Rest(gateway, token=issuer.token(name, **{"wlcg.groups": ["/guests"]})).request("GET", "jobs")

    def assignments():
        return {
            one["user"]: one["name"].split(",")[1] for one in gateway.grid.json("admin", "access")["access"]
        }

    assert [guest(name).status for name in ("x", "y", "x", "z")] == [200, 200, 200, 403]
    assert b"no account from guest01 to guest02 is free" in guest("z").data
    assert assignments() == {"guest01": "x", "guest02": "y"}
    holder = Rest(gateway, token=issuer.token("x", **{"wlcg.groups": ["/guests"]}))
    link = holder.request("POST", "/v1/links").data
    login = Rest(gateway).request("POST", "/v1/login", json.dumps({"code": json.loads(link)["code"]}))
    page = Rest(gateway, token=json.loads(login.data)["token"])
    assert page.request("GET", "/v1/jobs").status == 200
    gateway.grid.cli("admin", "revoke", "assignment", 1)
    assert page.request("GET", "/v1/jobs").status == 403
    assert guest("z").status == 200 and assignments() == {"guest01": "z", "guest02": "y"}


def test_a_role_must_be_verifiable_and_doctor_explains_the_mapping(gateway, issuer):
    grid = gateway.grid
    server = gateway.ca.issue_for_voms()
    trust_voms_server(gateway.security, "atlas", server)

    def proxy(*roles, signer=server, options=()):
        file = grid.work / f"proxy-{len(list(grid.work.iterdir()))}"
        return fake_voms_proxy(
            file, gateway.ca.issue_for_voms("Dora"), signer, gateway.authorities, roles, *options
        )

    good = proxy("/atlas/Role=NULL/Capability=NULL", "/atlas/Role=production/Capability=NULL")
    dora = Rest(gateway, good)
    assert dora.wait(dora.submit(adl("true")))["UserDomain"] == "atlas"
    assert "rule 4 gives it the account" in grid.text("doctor", "--credential", good)
    bad = {
        proxy("/atlas/Role=production", signer=gateway.ca.issue_for_voms("impostor")): "cannot be verified",
        proxy("/atlas/Role=production", signer=Authority("Other CA").issue_for_voms()): "cannot be verified",
        proxy("/atlas/Role=production", options=("-vomslife", 1, "-pastac", "2:00")): "cannot be verified",
        proxy("/atlas", "/cms/Role=production"): "cannot be verified",
    }
    for file, reason in bad.items():
        reply = Rest(gateway, file).request("GET", "jobs")
        assert (reply.status, reason in reply.data.decode()) == (403, True), reply.data
        assert reason in grid.text("doctor", "--credential", file, status=1) and reason in grid.log()
    assert b"is not mapped" in Rest(gateway, proxy("/atlas/Role=pilot")).request("GET", "jobs").data
    assert "the grid-mapfile gives it" in grid.text("doctor", "--credential", gateway.ann.file)

    grid.write({"token": issuer.token("x", "compute.read", **{"wlcg.groups": ["/guests"]})})
    explained = grid.text("doctor", "--credential", "token")
    assert (
        "rule 3 gives it a free account from guest01 to guest02" in explained
        and "lacks compute.create" in explained
    )
    assert grid.json("admin", "access")["access"] == []
    assert "names the account 'guest01', which this host lacks" in grid.text("doctor", status=1)


@pytest.mark.parametrize(
    "rule, cause",
    [
        ('[map]\nname = "/a"', "begin each with the line [[map]]"),
        ('[[map]]\naccount = "a"', "line 1: map: a rule is either for certificates"),
        ('[[map]]\nissuer = "https://a"\nsubject = ""\naccount = "a"', "line 3: map.subject: it is empty"),
        ('[[map]]\nissuer = "http://a"\naccount = "a"', "whole https URL"),
        ('[[map]]\nrole = "/a"\ngroup = "/a"\naccount = "a"', "subject and group are for tokens"),
        ('[[map]]\nrole = "/a"\npool_accounts = "a[0-100000]"', "at most 100,000 accounts"),
        ('[[map]]\nrole = "/a"\npool_accounts = "a[2-1]"', "like this: atlas[001-100]"),
        (
            '[[map]]\nrole = "/a"\npool_accounts = "a[1-3]"\n[[map]]\nname = "/b"\naccount = "a2"',
            "'a2' is a pool account",
        ),
    ],
)
def test_a_mistake_in_a_rule_is_named(make_grid, rule, cause):
    assert cause in make_grid(settings=rule).refusal("up")


@needs_all
def test_two_roles_of_one_person_are_two_accounts_that_cannot_see_each_other(make_site):
    rules = '[[map]]\nrole = "/atlas/Role=production"\naccount = "ann"\nproject = "atlas"\n'
    rules += '[[map]]\nrole = "/atlas"\npool_accounts = ["bob"]\n'
    site = make_site(grid=rules).start()
    site.machine.start_slurm()
    site.add()
    server = site.authority.issue_for_voms()
    trust_voms_server(site.security, "atlas", server)

    def with_roles(name, *roles):
        file = fake_voms_proxy(
            site.base / name,
            site.authority.issue_for_voms("Dora"),
            server,
            site.security / "certificates",
            roles,
        )

        def request(method, path, *options):
            tls = ["--capath", site.security / "certificates", "--cert", file]
            url = f"https://localhost:8443{path if path.startswith('/') else '/arex/rest/1.0/' + path}"
            return site.root.call("curl", "-s", *tls, "-X", method, *options, url).stdout.decode()

        return request

    production, plain = with_roles("production", "/atlas", "/atlas/Role=production"), with_roles(
        "plain", "/atlas"
    )
    # This site has no file store, so the input's pieces go to the database.
    (site.base / "big").write_bytes(b"x" * 2_500_000)
    jobs = {}
    for caller in (production, plain):
        job = jobs[caller] = json.loads(
            caller("POST", "jobs?action=new", "-d", adl("id -un; wc -c < big", ["big"]))
        )["job"][0]["id"]
        caller("PUT", f"jobs/{job}/session/big", "-T", "big")
    for caller, other, account in ((production, plain, "ann"), (plain, production, "bob")):
        until(lambda: jobs[caller] in caller("GET", "jobs?state=FINISHED"))
        assert caller("GET", f"jobs/{jobs[caller]}/session/out") == f"{account}\n2500000\n"
        assert jobs[caller] not in other("GET", "jobs") and "no job" in other(
            "GET", f"jobs/{jobs[caller]}/session/out"
        )
        assert [job["owner"] for job in json.loads(caller("GET", "/v1/jobs"))["jobs"]] == [account]
    explained = site.root.text("doctor", "--config", site.settings, "--credential", site.base / "plain")
    assert "rule 2 gives it the account bob" in explained
