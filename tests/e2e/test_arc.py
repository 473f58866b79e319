"""ARC's REST interface, request by request."""

import contextlib
import hashlib
import http.server
import json
import random
import re
import threading
from xml.etree import ElementTree

import psutil
import pytest

from arc import Rest, adl
from harness import kill, until
from schedulers import StandIn
from soap import ME


@pytest.fixture
def ann(gram):
    return Rest(gram, gram.ann.file)


def stored_bytes(grid):
    return sum(path.stat().st_size for path in (grid.home / "files").rglob("*") if path.is_file())


def test_a_job_waits_for_its_uploads_and_is_an_ordinary_job(gram, ann):
    grid = gram.grid
    job = ann.submit(
        adl("cat a sub/b > c; echo $HOME $GRID_GLOBAL_JOBID; pwd; echo oh >&2", ["a", "sub/b"], ["c"])
    )
    assert ann.put(job, "a", "one ").status == 200
    assert ann.state(job) == "PREPARING" and ann.get(job, "a").data == b"one "
    assert "is held until its client has uploaded 'sub/b'" in grid.text("why", 1)
    assert "cannot run before its client has uploaded 'sub/b'" in grid.refusal("release", 1)
    assert ann.request("DELETE", f"jobs/{job}/session/a").status == 202
    assert ann.put(job, "sub//b", "two").status == 200 and "uploaded 'a'" in grid.json("status", 1)["notice"]

    kill(grid.pid("server"))
    grid.cli("status", 1)
    until(lambda: "grid endpoints are open" in grid.log().split("grid endpoints are open", 1)[1])
    assert ann.put(job, "a", "ONE ").status == 200
    info = ann.wait(job)
    assert (info["State"], info["ExitCode"], info["LocalIDFromManager"]) == (["arcrest:FINISHED"], "0", "1")
    assert json.loads(ann.get(job).data) == {"file": ["c", "err", "out"]}
    assert ann.get(job, "c").data == b"ONE two" and ann.get(job, "err").data == b"oh\n"
    home, identity, directory = ann.get(job, "out").data.decode().split()
    assert home == directory and identity == job and directory in grid.text("cat", 1)

    # A client that has lost the reply to its last upload sends it again.
    assert [ann.put(job, name, text).status for name, text in (("a", "ONE "), ("a", "x"), ("d", ""))] == [
        200,
        409,
        409,
    ]
    assert b"Attempt 1 " in ann.request("GET", f"jobs/{job}/diagnose/errors").data
    assert ann.request("DELETE", f"jobs/{job}/session/c").status == 202 and ann.get(job, "c").status == 404
    assert ann.act("clean", job)[0]["status-code"] == "202" and ann.jobs() == []
    assert ann.act("status", job) == [
        {"id": job, "reason": "Job not found", "state": "None", "status-code": "404"}
    ]
    audit = [json.loads(line) for line in grid.text("admin", "audit", "--json").splitlines()]
    assert {(one["action"], one["subject"]) for one in audit if one["protocol"] == "arc"} == {
        (action, "/O=Grid/CN=Ann") for action in ("submit", "destroy", "purge")
    }
    assert '"state":"done"' in grid.call("htcgrid-seg", "--since", "1h", "--once", "--json").stdout.decode()
    assert "/O=Grid/CN=Ann" in grid.text("admin", "accounting")


def test_large_files_are_streamed_with_ranges_and_leave_with_the_job(gram, ann):
    content = random.Random(1).randbytes(2**20 + 17) * 150
    server = psutil.Process(gram.grid.pid("server"))
    job = ann.submit(adl("cat big small > copy; head -c 3000000 big", ["big", "small"], ["copy"]))
    assert ann.put(job, "big", content).status == 200
    assert ann.get(job, "big", Range="bytes=2000000-2000009").data == content[2000000:2000010]
    assert ann.put(job, "small", iter([b"in ", b"chunks"])).status == 200
    ann.wait(job)
    assert hashlib.md5(ann.get(job, "copy").data).digest() == hashlib.md5(content + b"in chunks").digest()
    assert ann.get(job, "out").data == content[:3000000]
    assert json.loads(ann.get(job).data) == {"file": ["copy", "err", "out"]}
    peak = re.search(r"VmHWM:\s+(\d+)", open(f"/proc/{server.pid}/status").read())
    assert int(peak[1]) * 1024 < len(content)

    size = len(content) + 9
    middle = ann.get(job, "copy", Range="bytes=5-3000004")
    assert (middle.status, middle.headers["content-range"]) == (206, f"bytes 5-3000004/{size}")
    assert middle.data == content[5:3000005] and ann.get(job, "copy", Range="bytes=-6").data == b"chunks"
    assert ann.get(job, "copy", Range=f"bytes={size}-").status == 416
    head = ann.request("HEAD", f"jobs/{job}/session/copy")
    assert (head.headers["content-length"], head.data) == (str(size), b"")
    ann.act("clean", job)
    assert stored_bytes(gram.grid) < 1000


def test_an_upload_that_breaks_off_starts_nothing_and_the_job_ends_in_time(make_gram):
    gram = make_gram(settings='[grid]\nupload_timeout = "3s"\n')
    ann = Rest(gram, gram.ann.file)
    job = ann.submit(adl(f"touch {gram.work}/ran", ["data"]))
    for size in (10, 5_000_000):
        connection = ann.connect()
        connection.request(
            "PUT", f"{ann.base}/jobs/{job}/session/data", b"x" * (size - 1), {"Content-Length": size}
        )
        connection.close()
    assert ann.put(job, "data", "half", Content_Range="bytes 0-3/8").status == 501
    info = ann.wait(job)
    assert (
        info["State"] == ["arcrest:FAILED"]
        and "never uploaded 'data'" in info["Error"]
        and "ExitCode" not in info
    )
    assert ann.put(job, "data", "late").status == 409 and ann.act("restart", job)[0]["status-code"] == "505"
    assert "never uploaded 'data'" in gram.grid.text("why", 1)
    assert (
        "cannot run before" in gram.grid.refusal("retry", "--cancelled", 1)
        and not (gram.work / "ran").exists()
    )


def test_an_upload_stops_at_the_owners_limit_and_leaves_nothing(gram, ann):
    gram.grid.cli("admin", "share", "set", "--user", ME, "--max-stored", "150M")
    job = ann.submit(adl("wc -c < data", ["data"]))
    with contextlib.suppress(OSError):  # The gateway may close the connection before the client reads.
        assert ann.put(job, "data", bytes(200 << 20)).status == 413
    assert ann.state(job) == "PREPARING" and ann.put(job, "data", bytes(100 << 20)).status == 200
    assert ann.wait(job) and ann.get(job, "out").data == b"104857600\n"
    assert gram.grid.sql("select count(*) from file where not complete") == "0"


def test_a_job_expires_once_its_files_are_fetched_or_cleaned(make_gram):
    gram = make_gram(settings='keep_jobs = "1s"')
    ann = Rest(gram, gram.ann.file)
    fetched, cleaned = (ann.submit(adl("head -c 3000000 /dev/zero")) for _ in range(2))
    until(lambda: gram.grid.sql("select count(*) from job where kept_from = 'infinity'") == "2")
    assert len(ann.get(fetched, "out").data) == 3000000 and ann.get(fetched, "err").status == 200
    ann.act("clean", cleaned)
    until(lambda: gram.grid.json("list")["jobs"] == [])


def test_no_path_leaves_a_session_and_nobody_sees_anothers(gram, ann):
    (gram.work / "secret").write_text("secret")
    for name in ("../x", "/etc/passwd", "a/../../x"):
        assert "relative path" in ann.refusal(adl("true", [name])) and "relative path" in ann.refusal(
            adl("true", [], [name])
        )
    job = ann.submit(adl("true", ["in"]))
    for path in ("../x", "%2e%2e/x", "a/..%2f..%2fx", "in%00", f"{gram.work}/sub/../secret"):
        assert ann.put(job, path, "x").status == ann.get(job, path).status == 404
    assert ann.get(job, f"{gram.work}/secret").status == ann.get(job, "/etc/passwd").status == 404

    # Carl has Ann's account, and Bob another.
    gram.grid_map.write_text(gram.grid_map.read_text() + gram.grid_map.read_text().replace("Ann", "Carl"))
    for name in ("Carl", "Bob"):
        other = Rest(gram, gram.client_for(name).file)
        assert (
            other.jobs() == [] and other.put(job, "in", "x" * 100_000).status == other.get(job).status == 404
        )
        for action in ("status", "info", "kill", "clean", "restart", "delegations"):
            assert other.act(action, job)[0]["status-code"] == "404"
    stranger = Rest(gram)
    assert stranger.request("GET", "jobs").status == stranger.put(job, "in", "x").status == 403
    assert stranger.request("GET", "info").status == 200 and ann.state(job) == "PREPARING"


def test_one_bad_entry_does_not_affect_the_others(gram, ann):
    jobs = [
        adl("echo 1"),
        adl("true", resources="<QueueName>nowhere</QueueName>"),
        adl("true", application="<PreExecutable><Path>/bin/true</Path></PreExecutable>"),
        adl("true", resources="<SlotRequirement><NumberOfSlots>99</NumberOfSlots></SlotRequirement>"),
        adl("true", staging="<DelegationID>none</DelegationID>"),
        adl("true", resources="<WallTime>soon</WallTime>"),
        adl(
            "echo 2",
            resources='<Coprocessor optional="true">CUDA</Coprocessor><NodeAccess>outbound</NodeAccess>',
        ),
    ]
    entries = ann.entries("new", f"<ActivityDescriptions>{''.join(jobs)}</ActivityDescriptions>")
    causes = (
        "Created",
        "no site 'nowhere'",
        "PreExecutable: ",
        "lower count",
        "no delegated",
        "WallTime: ",
        "Created",
    )
    assert [cause in entry["reason"] for cause, entry in zip(causes, entries, strict=True)] == [True] * 7
    first, last = entries[0]["id"], entries[-1]["id"]
    assert ann.jobs() == [first, last] and ann.wait(first)["ExitCode"] == ann.wait(last)["ExitCode"] == "0"
    assert b"NodeAccess has no effect" in ann.request("GET", f"jobs/{last}/diagnose/errors").data
    assert [entry["status-code"] for entry in ann.act("restart", "x\0", first)] == ["404", "505"]
    reply = ann.request(
        "POST", "jobs?action=status", f"<jobs><job><id>{last}</id></job></jobs>", Accept="text/xml"
    )
    assert ElementTree.fromstring(reply.data).findtext("job/state") == "FINISHED"
    assert len(json.loads(ann.request("GET", "jobs?state=FAILED,FINISHED").data)["job"]) == 2
    assert ann.request("POST", "jobs?action=dance").status == 501
    assert ann.request("POST", "jobs?action=status", "[").status == 400

    xrsl = (
        '\ufeff(* saved on Windows *)\r\n+(&(Executable="/bin/echo")(arguments="a b" $(X))'
        "(rsl_substitution=(X y)))\r\n"
        '(&(rsl_substitution=(X y))(executable="/bin/echo")(arguments="a b" $(X))\r\n'
        '(stdout=o)(wallTime="2 hours, 1 minute"))'
        "(&(executable=/bin/true)(colour=red))"
    )
    undefined, good, unknown = ann.entries("new", xrsl)
    assert "'X' is not defined" in undefined["reason"] and "line 4: colour" in unknown["reason"]
    assert (
        ann.wait(good["id"])["RequestedTotalWallTime"] == "7260"
        and ann.get(good["id"], "o").data == b"a b y\n"
    )
    assert "line 1" in ann.refusal("<ActivityDescription>") and "no job description" in ann.refusal(" ")


def test_version_1_1_has_instances_and_token_delegation_and_a_key_makes_one_job(gram):
    ann = Rest(gram, gram.ann.file, version="1.1")
    assert json.loads(ann.request("GET", "/arex/rest").data) == {"version": ["1.0", "1.1"]}
    made = ann.request("POST", "delegations?action=new&type=jwt", X_Token_Delegation="bearer a.b.c")
    name = made.headers["location"].split("/")[-1]
    assert made.status == 201 and json.loads(ann.request("GET", "delegations").data) == {
        "delegation": [{"id": name}]
    }
    entries = ann.entries(f"new&instances=3&delegation_id={name}", adl('cat "$BEARER_TOKEN_FILE"'))
    assert len({entry["id"] for entry in entries}) == 3
    ann.wait(job := entries[2]["id"])
    assert ann.get(job, "out").data == b"a.b.c" and ann.act("delegations", job)[0]["delegation_id"] == [name]

    keyed = adl("sleep 1000", application="<Key>submit#8.0</Key>")
    assert "cannot go with instances" in ann.entries("new&instances=2", keyed)[0]["reason"]
    assert ann.request("POST", "jobs?action=new&instances=1000", adl("#" * 100_000)).status == 413
    first = ann.submit(keyed)
    assert len(ann.act("info", first, first)) == 1
    assert ann.submit(keyed) == first and ann.act("kill", first)[0]["status-code"] == "202"
    assert ann.wait(first)["State"] == ["arcrest:KILLED"] and ann.submit(keyed) != first


def test_failures_are_reported_and_a_restart_runs_the_job_again(gram, ann):
    retried = ann.submit(adl(f"cat in; test -e {gram.work}/mended || exit 3", ["in"]), {"in": "text"})
    lacking = ann.submit(adl("touch one", [], ["one", "two"]))
    slow = ann.submit(adl("echo begun; sleep 1000", resources="<WallTime>1</WallTime>"))
    signalled = ann.submit(adl("kill -9 $$"))
    assert ann.wait(retried)["ExitCode"] == "3" and ann.wait(signalled)["ExitCode"] == "137"
    assert "no file 'two'" in ann.wait(lacking)["Error"] and ann.get(lacking, "one").status == 200
    assert "time limit" in ann.wait(slow)["Error"] and ann.get(slow, "out").data == b"begun\n"
    assert "ExitCode" not in ann.info(lacking) and "ExitCode" not in ann.info(slow)
    (gram.work / "mended").touch()
    assert ann.act("restart", retried)[0]["status-code"] == "202"
    assert ann.wait(retried)["State"] == ["arcrest:FINISHED"] and ann.get(retried, "out").data == b"text"

    running = ann.submit(adl("head -c 100000 /dev/zero | tee made; sleep 1000", [], ["made"]))
    until(lambda: len(ann.get(running, "out").data) == 100000)
    ann.act("clean", running)
    until(
        lambda: gram.grid.sql("select count(*) from grid_session") == "4" and stored_bytes(gram.grid) < 1000
    )
    assert gram.grid.counts(5) == {"cancelled": 1}
    assert "has cleaned it" in gram.grid.refusal("retry", "--cancelled", 5)


def test_inputs_and_outputs_travel_by_url(gram, ann):
    files = {"/program": b"#!/bin/sh\necho made > result; echo said; exit $1"}

    class Storage(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in files else 404)
            self.end_headers()
            self.wfile.write(files.get(self.path, b""))

        def do_PUT(self):
            files[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(403 if "closed" in self.path else 201)
            self.end_headers()

        def log_message(self, *_):
            pass

    def job(source, status, target):
        return ann.submit(
            f'&(executable=run)(arguments={status})(stdout=out)(inputFiles=(run "{url}/{source}"))'
            f'(outputFiles=(result "{url}/{target}")(out "{url}/{target}.out"))'
        )

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Storage) as storage:
        threading.Thread(target=storage.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{storage.server_port}"
        good, failed, missing = job("program", 0, "good"), job("program", 1, "failed"), job("none", 0, "x")
        refused = ann.submit(f'&(executable=/bin/touch)(arguments=a)(outputFiles=(a "{url}/closed"))')
        assert ann.wait(good)["ExitCode"] == "0" and (files["/good"], files["/good.out"]) == (
            b"made\n",
            b"said\n",
        )
        assert ann.wait(failed)["ExitCode"] == "1" and "/failed" not in files
        assert (
            "HTTP status 404" in ann.wait(missing)["Error"]
            and "HTTP status 403" in ann.wait(refused)["Error"]
        )
        assert ann.get(refused, "a").status == 200 and ann.get(good, "result").status == 404
        storage.shutdown()
    assert "not a file, http" in ann.refusal('&(executable=/bin/true)(inputFiles=(a "root://localhost/a"))')


def test_runtime_environments_are_the_programs_of_a_sites_catalogue(make_gram):
    gram = make_gram(0)
    gram.grid.write({f"{version}/tool": f"#!/bin/sh\necho {version} $MODE" for version in ("1.2", "1.10")})
    programs = [
        f"APPS/TOOL@{version}={gram.work}/{version}/tool;export MODE=fast" for version in ("1.2", "1.10")
    ]
    StandIn(gram.grid).add("--program", programs[0], "--program", programs[1])
    ann = Rest(gram, gram.ann.file)
    published = ElementTree.fromstring(ann.request("GET", "info", Accept="application/xml").data)
    assert [name.text for name in published.findall(".//{*}AppName")] == [
        "APPS/TOOL",
        "APPS/TOOL",
        "ENV/PROXY",
    ]
    template = "&(executable=/bin/sh)(arguments=-c tool)(stdout=out)(runtimeenvironment=ENV/PROXY)"
    template += "(runtimeenvironment{})"
    jobs = [ann.submit(template.format(wanted)) for wanted in ("=APPS/TOOL-1.2", ">=APPS/TOOL-1.3")]
    assert [ann.wait(job) and ann.get(job, "out").data for job in jobs] == [b"1.2 fast\n", b"1.10 fast\n"]
    assert "no site has the runtime environment 'APPS/TOOL@2'" in ann.refusal(template.format("=APPS/TOOL-2"))
