"""The server does what schemas/openapi.yaml says.

To add a route, describe it there and call it in one of the TOURS. If it takes JSON, add a body to BODIES.
The other tests find it by themselves.
"""

import base64
import copy
import hashlib
import json
import re
from pathlib import Path
from pprint import pformat

import jsonschema
from cryptography import x509

from harness import GATED, ROOT, until
from openapi import (
    DOCUMENT,
    JSON,
    OPERATIONS,
    Caller,
    as_in_server,
    fields_below,
    fields_with_values,
    places,
    schemas_in,
    validator,
)
from pki import PEM, Authority
from schedulers import StandIn
from soap import Client

META_SCHEMA = Path("/usr/share/openapi-specification/schemas/v3.0/schema.json")
REQUESTS = [operation.request for operation in OPERATIONS.values() if operation.request]
REPLIES = [
    content["schema"]
    for operation in OPERATIONS.values()
    for response in operation.definition["responses"].values()
    for content in response["content"].values()
]
PARTS = [part for schema in REQUESTS + REPLIES for part in schemas_in(schema)]

FILE = b"\xff" * (2**20 + 1)  # Of two pieces.
DIGEST = hashlib.sha256(FILE).hexdigest()
NOT_UTF8 = {"base64": base64.b64encode(b"caf\xe9").decode()}


def source(pattern):
    return "".join(path.read_text() for path in ROOT.glob(pattern))


def test_the_document_is_valid_openapi():
    jsonschema.Draft4Validator(json.loads(META_SCHEMA.read_text())).validate(DOCUMENT)
    for operation in OPERATIONS.values():
        assert re.findall(r"\{(\w+)\}", operation.path) == list(operation.subjects)
        content = operation.definition.get("requestBody", {}).get("content", {}).get(JSON, {})
        if "example" in content:
            validator(operation.request).validate(content["example"])
    text = source("schemas/openapi.yaml")
    for kind in ("parameters", "responses", "schemas"):
        assert set(re.findall(rf"#/components/{kind}/(\w+)", text)) == set(DOCUMENT["components"][kind])


def test_a_reply_has_all_its_fields_and_may_gain_more():
    for part in (part for reply in REPLIES for part in schemas_in(reply) if "properties" in part):
        assert set(part["required"]) == set(part["properties"])
        assert part.get("additionalProperties") is not False


def test_it_has_the_routes_of_the_server_and_says_who_may_use_them():
    route = r'\{"([A-Z]+)", "(/[^"]+)", [\w<>]+(?:, Access::(\w+))?\}'
    table = re.findall(route, source("server/api/routes.cpp"))
    as_described = {"": "user", "can_run_tasks": "user", "monitoring": "anybody"}
    served = [(method, path, as_described.get(who, who)) for method, path, who in table]
    described = [(one.method, as_in_server(one.path), one.access) for one in OPERATIONS.values()]
    assert sorted(described) == sorted([*served, ("POST", "/v1/wait", "user")])


def test_it_has_every_field_and_word_that_the_server_reads_or_writes():
    only_of_commands = set("FarmStatus FailedShard Exports StreamEvent TrialReport PageAddress".split())
    only_of_commands |= {"Finding", "Report", "SiteMatch", "LayoutReport", "ComponentPlace"}
    only_of_commands |= {"ClusterInfo", "ClusterList", "CommandExports", "OverviewWithJobs"}
    text = source("libhtcgrid/json/fields.hpp") + source("libhtcgrid/model/task_fields.hpp")
    text += source("libhtcgrid/json/admin.cpp") + source("server/page/json.cpp")
    text = (text + source("workflow/reports.cpp")).replace("ranks, named)", "ranks)")  # That is no field.
    renamed = re.findall(r'json_name<&(?:\w+::)?(\w+)::(\w+)> =\s+"(\w+)"', text)
    json_names = {(struct, member): name for struct, member, name in renamed}
    structs, bases_of_others = {}, set()
    for struct, bases, members in re.findall(
        r"BOOST_DESCRIBE_STRUCT\((\w+), \((.*?)\),\s+\((.*?)\)\)", text, re.S
    ):
        structs[struct] = {json_names.get((struct, member), member) for member in re.findall(r"\w+", members)}
        for base in re.findall(r"\w+", bases):
            structs[struct] |= structs[base]
            bases_of_others.add(base)
    for struct, body in re.findall(r"struct Fields<(\w+)> \{(.*?)\n\};", text, re.S):
        structs[struct] = set(re.findall(r'field\("(\w+)"', body))
    structs["JobDescription"] |= structs.pop("RestOfJobDescription")
    objects = [set(part["properties"]) for part in PARTS if "properties" in part]
    lacking = {name for name, fields in structs.items() if fields not in objects}
    assert lacking - bases_of_others == only_of_commands | {
        "JobReport"
    }  # That is one field of a campaign's report.

    headers = source("libhtcgrid/*/*.hpp") + source("workflow/*.hpp")
    names = re.findall(r"Names<([\w:]+)> \{[^{]*words\{(.*?)\}", headers, re.S)
    words = {frozenset(re.findall(r'"([^"]+)"', listed)) for _, listed in names}
    assert {frozenset(part["enum"]) - {None} for part in PARTS if "enum" in part} <= words


def wait_for(call, job):
    def look():
        return call("waitForJobs", body={"jobs": [job], "timeout": 30})["jobs"][0]

    return until(lambda: (status := look())["ended"] and status)


def upload(call):
    assert not call("offerFile", DIGEST)["stored"]
    assert not call("putFilePiece", DIGEST, body=FILE[:-1], size=len(FILE))["stored"]
    assert call("putFilePiece", DIGEST, body=FILE[-1:], size=len(FILE), offset=2**20)["stored"]


def tour_jobs(call, grid):
    script = 'echo "$1"; case $1 in long) seq 9999;; fail) exit 3;; kill) kill $$;; esac'
    lines = [NOT_UTF8, "long", "fail", "kill"]
    job = call("submitJob", body={"command": ["sh", "-c", script, "sh", "{}"], "lines": lines})["id"]
    assert wait_for(call, job)["counts"]["failed"] == 2
    assert [task["line"] for task in call("listTasks", job)["tasks"]] == lines
    assert call("listTasks", job, limit=1, state="failed", **{"from": 2})["next"] == 4
    assert call("getOutput", job, to=2)["tasks"][1]["overflow"]
    assert call("listEvents", job, after=0)["events"] and not call("listParents", job)["parents"]
    assert "3" in call("explain", f"{job}.3")["why"]
    groups = call("getSummary", job)["failures"]
    assert [group["examples"] for group in groups] == [[3], [4]]
    assert call("listFailedTasks", job, group=groups[0]["id"])["lines"] == ["fail"]
    assert call("getResults", job, limit=2)["next"] == 3
    assert [found["id"] for found in call("searchJobs", name="S", state="failed")["jobs"]] == [job]
    assert call("listJobsWithTasks", body={"states": ["failed"]})["jobs"][0]["tasks"][0]["reason"] == "exit"
    assert call("update", f"{job}.3", body={"changes": {"priority": 1}})["tasks"] == 1
    assert call("getInfo", disk=1)["disk"]
    assert call("retry", f"{job}.3")["tasks"] == 1
    wait_for(call, job)
    # Only release 0.1.0 has left such a file on a node.
    grid.sql("update output_overflow set host = 'far', path = '/far/output'")
    assert call("listTasks", job)["tasks"][1]["overflow"]
    assert call("getOutput", job, long="end")["tasks"][1]["stdout"].endswith("\n9999\n")
    assert call("purge", str(job))["overflow"]
    job = call("submitJob", body={"command": ["no-such-program"]})["id"]
    wait_for(call, job)
    assert call("listTasks", job)["tasks"][0]["history"][0]["detail_code"] == "bad_path"
    child = call("submitJob", body={"command": ["true"], "after": [{"job": job}]})["id"]
    assert call("listParents", child)["parents"] == [job]
    call("purge", str(child))
    call("purge", str(job))
    call("getJob", job, status=404)

    gated = {"command": GATED, "array": [{"last": 3}], "directory": str(grid.work), "key": "k"}
    gated |= {"labels": ["a=b"], "max_running": 2}
    job = call("submitJob", body=gated)["id"]
    grid.await_running(job)
    assert call("submitJob", body=gated) == {"id": job, "created": False, "reused": 0}
    call("submitJob", body={"command": ["true"], "key": "k"}, status=409)
    call("purge", str(job), status=409)
    assert call("hold", f"{job}.3")["tasks"] == call("release", f"{job}.3")["tasks"] == 1
    assert call("getJob", job)["state"] == call("listTasks", job)["tasks"][0]["state"] == "running"
    listed = call("listJobsWithTasks", body={"jobs": [job]})["jobs"][0]
    assert [tasks["state"] for tasks in listed["tasks"][:2]] == ["running", "ready"]
    assert (listed["labels"], listed["max_running"]) == (["a=b"], 2)
    assert call("getOutput", job)["blocked"] and call("getInfo")["queues"]
    assert [listed["id"] for listed in call("listJobs", unfinished=1)["jobs"]] == [job]
    assert call("cancel", str(job))["tasks"] == 3

    edges = [{"parent": 1, "child": 2}]
    job = call("submitJob", body={"command": ["true"], "lines": ["a", NOT_UTF8], "edges": edges})["id"]
    graph = call("getGraph", job)
    assert graph["edges"] == edges and [node["name"] for node in graph["nodes"]] == ["a", NOT_UTF8]

    grid.write({"x.dag": "JOB a {\nexecutable = /bin/true\n}"})
    job = grid.json("dag", "x.dag", "--wait", env={"HTCGRID_JOB_ID": "1", "HTCGRID_TASK_INDEX": "2"})["id"]
    assert call("getJob", job)["submitted_by"] == {"job": 1, "index": 2}
    [node] = call("listTasks", job, work=1)["tasks"]
    assert node["version"] and node["history"][0]["work"]

    job = grid.submit("--hold", "--param=a=1", "--input=x.dag", "--output=out{a}", "true")
    assert call("getJob", job, work=1)["work"]["outputs"] == ["out{a}"]
    [task] = call("listTasks", job, work=1)["tasks"]
    assert (task["parameters"], task["work"]["inputs"]) == ([{"name": "a", "value": "1"}], ["x.dag"])
    call("cancel", str(job))

    job = call("submitJob", body={"open": True})["id"]
    new_task = {"command": ["cat"], "inline_input": {"data": "a"}}
    assert call("addTasks", job, body={"defaults": {}, "tasks": [new_task]})["first"] == 1
    call("close", job)
    wait_for(call, job)
    assert call("getOutput", job)["tasks"][0]["stdout"] == "a"
    assert call("purgeDoneTasks", job, **{"from": 1, "to": 1})["tasks"] == 1
    call("getCampaign", job, status=404)
    call("reportCampaign", job, body=CAMPAIGN)
    assert call("getCampaign", job) == CAMPAIGN
    call("purge", str(job))
    assert grid.sql("select count(*) from job_report") == "0"


def tour_page(call, grid):
    grid.write({"steps": '{"name": "a", "shell": "rm e; exit 1", "stdout": "o", "stderr": "e"}\n'})
    failed = grid.submit("--tasks", "steps")
    wait_for(call, failed)
    grid.write({"o": "printed"})
    errors, printed = call("listStreamFiles", f"{failed}.1")["files"]
    assert "No such file" in errors["problem"] and printed["size"] == 7
    assert call("getStreamFilePiece", f"{failed}.1", stream="stdout", offset=1) == b"rinted"

    first = {"name": "a", "command": ["true"], "inputs": [{"name": "a", "digest": DIGEST}], "outputs": ["b"]}
    second = {"name": "b", "after": ["a"], "shell": "true", "environment": ["A=b"]}
    second["container"] = LIMITS["container"]
    job = call("submitJob", body={"tasks": [first, second], "hold": True, "max_running": 1})["id"]
    described = call("getDescription", job)
    assert [task.get("after") for task in described["tasks"]] == [None, ["a"]]
    assert described["left_out"] == ["--max-running 1"]
    assert call("getGroupedGraph", job)["edges"] == [{"parent": 0, "child": 1}]
    call("reportProgress", job, body={**PROGRESS, "earlier_jobs": [failed]})
    assert call("getJob", job)["progress"] == PROGRESS and call("getJob", failed)["part_of"] == job
    call("cancel", str(job))

    grid.write({"outer.dag": "SUBDAG EXTERNAL inner x.dag"})
    assert call("listTasks", grid.json("dag", "outer.dag", "--wait")["id"])["tasks"][0]["child_job"]
    call("putDraft", "job", body={"text": "typed"})
    assert (call("getDraft", "job"), call("getDraft", "workflow")) == ({"text": "typed"}, {"text": ""})


def delegate(call):
    request = x509.load_pem_x509_csr(call("requestProxy", "mine")["pem"].encode())
    chain = Authority().issue("Ann").proxy(public_key=request.public_key()).chain
    body = {"pem": "".join(link.public_bytes(PEM).decode() for link in chain)}
    call("putProxy", "mine", body=body)
    return body


def tour_files(call, grid):
    delegate(call)
    job = call("submitJob", body={"shell": 'test -s "$X509_USER_PROXY"', "delegation": "mine"})["id"]
    assert wait_for(call, job)["state"] == "done"
    upload(call)
    copying = {"command": ["cp", "a", "b"], "inputs": [{"name": "a", "digest": DIGEST}], "outputs": ["b"]}
    job = call("submitJob", body=copying)["id"]
    wait_for(call, job)
    listed = call("listFiles", str(job))
    data, part = b"", listed["files"][0]["part"]
    while len(data) < listed["files"][0]["size"]:
        data += call("getFilePiece", f"{job}.1", part=part, offset=len(data))
    assert data == FILE
    call("markDelivered", job, body=listed)
    assert call("listFiles", str(job), undelivered=1)["files"] == []


def tour_sites(call, grid):
    partition = call("issueTicket", body={"project": "chem", "mode": "co"})["partition"]
    assert partition in [listed["id"] for listed in call("listPartitions")["partitions"]]
    call("revokeTicket", partition)
    partition = call("putAllocation", body=ALLOCATION)["partition"]
    assert call("putAllocation", body=ALLOCATION)["partition"] == partition
    call("endAllocation", partition, confirmed=1)
    call("setPool", "solver", body={"amount": 2.5})
    assert call("listPools") == {"resources": [{"name": "solver", "amount": 2.5, "used": 0}]}
    call("removePool", "solver")

    def site(name):
        return next(listed for listed in call("listSites")["sites"] if listed["name"] == name)

    call("defineSite", "broken", body=SITE)
    until(lambda: site("broken")["problem"])
    call("testSite", "broken", status=409)
    settings = {"scheduler": "slurm", "env": [StandIn(grid).path], "address": "127.0.0.1", "poll": 0.3}
    call("defineSite", "batch", body=settings)
    until(lambda: site("batch")["checked"])
    assert_defaults(OPERATIONS["defineSite"].request, site("batch")["settings"], but=settings)
    assert wait_for(call, call("testSite", "batch")["id"])["state"] == "done"
    assert call("getSiteExample", "batch")["command"][0] == "sbatch"
    assert call("listPartitions", ended=10)["partitions"]
    assert call("getUsage", within=3600, site="batch")["usage"]
    assert site("batch")["predicted_wait"] is not None
    call("removeSite", "batch")
    call("removeSite", "broken")


def tour_gateway(call, grid):
    assert call("getLoad")["queues"][0]["slots"]["total"] == 1
    assert b"htcgrid_" in call("getMetrics")
    assert Path(call("getAccount")["scratch"]) == grid.home / "scratch"
    token = call("createToken", body={"name": "laptop", "lifetime": 60})
    call("createToken", body={"name": "laptop"}, status=409)
    assert call("listTokens")["tokens"] == [{**token, "token": None}]
    call("revokeToken", token["id"])
    assert call("getHistory", within=60)["step"] == 1
    assert call("logIn", body={"code": call("makeLink")["code"]})["user"] == call("getAccount")["name"]
    call("logOut")


def tour_administration(call, grid):
    call("getHealth")
    call("getReadiness")
    job = grid.submit("--hold", "--", "true")
    assert call("releaseAsAdmin", job)["tasks"] == 1
    wait_for(call, job)
    call("holdAsAdmin", job, body={"reason": "a"})
    assert call("getJob", job)["notice"] == "held by an administrator (a)"
    assert call("cancelAsAdmin", job)["tasks"] == 0
    assert call("readAuditLog", body={"job": job})["entries"][0]["action"] == "submit"
    assert call("readAccounting")["records"][-1]["job"] == job

    assert call("ban", body={"name": "/CN=a"}) == {"tasks": 0, "partitions": 0}
    call("drain", body={"deadline": 1})
    call("closeGateway")
    assert call("getAdminStatus")["closed"] == ""
    call("submitJob", body={"command": ["true"]}, status=409)
    call("resume")
    call("unban", body={"name": "/CN=a"})
    call("reload")
    token = call("createToken", body={"lifetime": 60})["id"]
    assert call("listAccess", body={"kind": "token"}) == call(
        "revokeAccess", body={"kind": "token", "id": token}
    )
    call("putShare", body=SHARE)
    assert call("listShares")["shares"][-1]["members"] == ["root"]
    call("removeShare", body={"kind": "project", "name": "a"})
    grid.cli("up", "--grid")
    assert call("getLoad")["gatekeeper_port"]


TOURS = [tour_jobs, tour_files, tour_page, tour_gateway, tour_administration, tour_sites]
# Only a gateway in trouble has values for these.
UNSEEN = {"quarantined", "host", "time_left", "problem", "warnings", "outages"}
UNSEEN = [*UNSEEN, *["next"] * 3]  # Only long listings of tasks, of failures and of accounting have one.
UNSEEN.append("problem")  # The status for administrators has one too, in an outage.


def test_every_operation_answers_as_described(make_grid):
    rule = '[[map]]\nrole = "/a"\naccount = "a"\nproject = "a"'
    grid = make_grid(settings=f'captured_output = "1K"\n[local]\ntime_limit = "1h"\n{rule}')
    grid.write({"podman": "#!/bin/sh\nexit 1"})  # One job names it, and is cancelled before it runs.
    grid.up(1, env={"PATH": f"{grid.env['PATH']}:{grid.work}"})
    call = Caller(grid)
    for tour in TOURS:
        tour(call, grid)
    assert call.succeeded == set(OPERATIONS)
    described = set().union(*(fields_below(one.reply) for one in OPERATIONS.values() if one.reply))
    assert sorted(name for name, _ in described - call.fields_seen) == sorted(UNSEEN)


def test_every_operation_is_refused_to_those_it_is_not_for(gram):
    stranger, holder = (
        Caller(gram.grid, Client(gram, token=token))
        for token in ("unknown", Caller(gram.grid)("createToken")["token"])
    )
    for name, operation in sorted(OPERATIONS.items(), key=lambda item: item[1].access != "anybody"):
        subjects = [999] * len(operation.subjects)  # There is no such thing to change.

        def status_for(caller):
            body = {"code": holder("makeLink")["code"]} if name == "logIn" else None
            return caller.attempt(name, *subjects, body=body)[0]

        assert status_for(stranger) == (200 if operation.access == "anybody" else 403), name
        for caller in (holder, Caller(gram.grid, gram.ann)):
            is_refused = status_for(caller) == 403
            assert is_refused == (operation.access in ("local", "admin", "admin_on_page")), name


def assert_defaults(schema, shown, but=()):
    defaults = [
        (path, value, part["default"])
        for path, part, value in places(schema, shown)
        if "default" in part and path[0] not in but
    ]
    assert defaults and [path for path, value, default in defaults if value != default] == []


def test_a_dry_run_prints_a_description_with_the_defaults_that_are_stated(make_grid):
    shown = json.loads(make_grid().text("submit", "--dry-run", "--json", "--", "true", umask=0o22))
    validator(OPERATIONS["submitJob"].request).validate(shown)
    assert_defaults(OPERATIONS["submitJob"].request, shown)


# Valid bodies, which together have every field. No job here can start, and no scheduler be found.
SITE = {
    **{"name": "a", "scheduler": "slurm", "env": ["PATH=/nowhere"], "address": "127.0.0.1", "shared": False},
    **dict.fromkeys(("queue", "project", "setup", "starter", "pe"), "a"),
    **dict.fromkeys(("nodes", "cores", "gpus", "max_partitions", "max_per_user", "max_nodes"), 1),
    **dict.fromkeys(("time", "core_hours", "idle", "fill", "poll", "patience"), 60),
    **{"memory": 2**30, "arg": ["--qos=low"], "directory": "~/batch", "bandwidth": 1},
    **{"ssh": "localhost", "ssh_arg": ["-oProxyCommand=false"], "front": ""},
    **{"architecture": "a", "mpiexec": "a", "resources": {"fpga": 1}},
    "programs": [{"name": "a", "version": "1", "path": "a", "setup": "a"}],
    **{"qos": "", "constraint": "", "reservation": "", "whole_nodes": False, "omit": ["memory"]},
}
ALLOCATION = {"batch_job": "slurm 1", "secret": "a" * 64, "sites": ["@allocation-0123456789ab"]}
ALLOCATION |= {"nodes": 1, "time": 60, "address": "127.0.0.1"}
JOB = {
    "command": ["echo", NOT_UTF8],
    "array": [{"first": 0, "last": 2, "step": 1}],
    **dict.fromkeys(
        ("name", "project", "site", "key", "architecture", "qos", "constraint", "reservation"), ""
    ),
    "resources": {"cpus": 1, "memory": 1, "gpus": 0, "time": 0.5, "mode": "vn", "nodes": 1, "ranks": 0},
    **dict.fromkeys(("priority", "retries", "max_failures", "max_running", "umask"), 1),
    **dict.fromkeys(("pin", "hold", "own_allocation", "new_files_are_outputs"), False),
    **{"race": False, "from_catalogue": False},
    **{"after": [{"job": 1, "index": 0}], "after_any": [{"job": 1}], "edges": [{"parent": 1, "child": 2}]},
    **{"environment": ["A=b"], "directory": "/", "stdin": "i", "stdout": "o", "stderr": "e"},
    "inputs": [{"name": "a", "digest": DIGEST, "executable": True, "task": 1}],
    "outputs": ["out{}"],
    "warning": {"signal": 10, "before": 60, "program": "a"},
}
TRANSFER = {"from": "file:///a", "to": "file:///b", "executable": True, "from_subject": "", "to_subject": ""}
STAGING = {
    **{"inputs": [TRANSFER], "outputs": [TRANSFER], "attempts": 2, "hold": "run"},
    **dict.fromkeys(("clean_up", "directories"), ["file:///nowhere/"]),
}
OPTIONS = {
    "streams": {"mode": "append", **dict.fromkeys(("capture", "keep_stdout", "keep_stderr", "at_end"), True)},
    **{"cpu_time": 60, **dict.fromkeys(("may_exceed_memory", "literal_braces", "search_directory"), True)},
    "command_label": "a script",
    **{"private_directory": True, "private_variables": ["A=%(private)"], "private_files": ["a=b"]},
}
SOURCE = {"name": "a", "digest": "b", "changed": 1}
TASK = {
    **{name: JOB[name] for name in "command resources site priority retries umask pin environment".split()},
    **{name: JOB[name] for name in "own_allocation directory stdin stdout stderr warning".split()},
    **OPTIONS,
    **{"name": "b", "after": ["a"], "throttle": "few", "version": "1", "processes": 1},
    **dict.fromkeys(("qos", "constraint", "reservation"), ""),
    **dict.fromkeys(("clean_environment", "new_files_are_outputs", "bare_scratch", "skip", "builtin"), False),
    **{"inputs": [{"name": "a", "digest": DIGEST}], "outputs": ["out"], "scratch": True},
    "inline_input": {"data": "a", "digest": DIGEST, "suffix": ".a"},
    "url_inputs": [{"name": "c", "url": "file:///c", "executable": True}],
    "url_outputs": [{"name": "d", "url": "file:///d", "on_success": True, "on_failure": True}],
    "soft_limits": [{"resource": "core", "value": 0}],
    "exit_rules": {"no_retry_on": 1, "abort_on": 2, "abort_result": 0, "abort_on_failure": True},
    "wrapper": {"program": "htcgrid-a", "input": "a", "bypass_if_unchanged": [SOURCE]},
}
RANGE = {"path": "/nowhere", "offset": 0, "size": 1, "stamp": "1 1.0"}
FIRST_TASK = {"name": "a", "shell": "true", "stdin_digest": DIGEST}
ADDITION = {"hold": True, "key": "", "inherited": ["A"], "request_id": "", "sources": [SOURCE]}
OUTPUT_FILE = dict(index=1, attempt=1, part=3, name="a", size=1, executable=False, succeeded=True)
LEG = {
    **{"number": 1, "state": "saved", "started": 1, "stops": 3, "ended": 2, "from": 0, "reached": 1},
    "note": "a",
    "places": [{"component": "a", "site": "a", "processes": 1, "job": 1}],
}
CAMPAIGN = {
    **{"id": "a", "job": 1, "note": "a", "unit": "a", "progress": 1, "goal": 2, "failures": 0, "legs": [LEG]},
    "queues": [{"site": "a", "processors": 1, "job": 1, "running": True, "problem": "a"}],
}
SWEEP = {"parameters": [{"names": ["a"], "values": ["1"]}], "varying_resources": ["cpus={a}"]}
LIMITS = {
    **{"resources": {"memory": 1, "time": 1}, "max_memory": 2, "max_time": 2, "source_paths": ["a"]},
    "container": {"image": "/nowhere", "mounts": ["/a"], "runtime": "podman"},
}
SHARE = {"kind": "project", "name": "a", "members": ["root"], "restart_budget": True}
SHARE |= dict.fromkeys(("weight", "max_cores", "max_gpus", "max_stored", "core_hours"), 1)
DRAIN = {"scope": "node", "name": "a", "reason": "a", "deadline": 1}
PROGRESS = {"unit": "shard", "done": 1.5, "total": 2, "failed": 0, "pace": 1}
BODIES = [
    ("reportProgress", {**PROGRESS, "earlier_jobs": [1]}),
    ("putDraft", {"text": "a"}),
    ("submitJob", {"command": ["true"], "part_of": 1}),
    ("reportCampaign", CAMPAIGN),
    ("submitJob", JOB),
    ("submitJob", {"command": ["cat", "{}"], "lines": ["a"], "stdin_digest": DIGEST}),
    ("submitJob", {"commands": ["true"]}),
    ("submitJob", {"shell": "true", "inherited": ["A"], "sources": [SOURCE]}),
    ("submitJob", {"command": ["true"], "soft_limits": [{"resource": "core", "value": 0}]}),
    ("submitJob", {"command": ["true"], "submitted_by": {"job": 1, "index": 1}}),
    ("submitJob", {"command": ["true"], "staging": STAGING, **OPTIONS}),
    ("submitJob", {"tasks": [FIRST_TASK, TASK], "throttles": {"few": 1}, "tasks_digest": "a"}),
    ("submitJob", {"tasks": [{"shell": "true", "inline_input": {"range": RANGE}, "result_suffix": ".a"}]}),
    ("submitJob", {"tasks": [FIRST_TASK], "final_task": 1, "open": False}),
    ("submitJob", {"tasks": [FIRST_TASK], "gang": {"timeout": 60, "tries": 1, "begin": 1}}),
    ("submitJob", {"command": ["true"], "run_once": True, "labels": ["a=b"], "after_failure": [{"job": 1}]}),
    ("submitJob", {"command": ["true"], "array": [{"first": 0, "last": 1}], "after_each": [1]}),
    ("submitJob", {"shell": "echo {a}", **SWEEP, "replace": "", "mail": "", **LIMITS}),
    ("submitJob", {"command": ["true"], "resume": 2, "delegation": "mine"}),
    ("putProxy", {"pem": "It is made when its turn comes."}),
    ("submitJob", {"tasks": [{"shell": "true", **LIMITS}], "hold": True}),
    ("addTasks", {"defaults": {"shell": "echo {a}"}, **SWEEP, "replace": ""}),
    ("update", {"changes": {"priority": 1}, "tasks": {"first": 0, "last": 2, "step": 1}}),
    ("update", {"changes": {"priority": 1}, "max_running": 1}),
    ("retry", {"reason": "exit", "cancelled": False}),
    ("listJobsWithTasks", {"jobs": [1], "names": ["a"], "states": ["held"], "ended_within": 60}),
    ("listJobsWithTasks", {"from": {"job": 1, "index": 0}}),
    ("addTasks", {"defaults": {"command": ["true"]}, "lines": ["a"], **ADDITION}),
    ("addTasks", {"defaults": {"command": ["true"]}, "array": [{"first": 1000, "last": 1000}]}),
    ("addTasks", {"commands": ["true"], "added_by": {"index": 1, "attempt": 1}}),
    ("addTasks", {"tasks": [{"command": ["true"]}]}),
    ("waitForJobs", {"jobs": [1], "until": "all", "version": 0, "timeout": 0}),
    ("markDelivered", {"directory": "/", "files": [OUTPUT_FILE]}),
    ("issueTicket", {"project": "a", "mode": "vn", "time": 60, "address": "127.0.0.1"}),
    ("putAllocation", ALLOCATION),
    ("createToken", {"name": "", "lifetime": 60}),
    ("logIn", {"code": "a"}),
    ("testSite", {"project": "a"}),
    ("setPool", {"amount": 1}),
    ("defineSite", SITE),
    *((action, {"tasks": {"first": 0, "last": 2, "step": 1}}) for action in ("hold", "release", "cancel")),
    *((name, {"reason": "a"}) for name in ("cancelAsAdmin", "closeGateway")),
    *((name, {"name": "/CN=a", "reason": "a"}) for name in ("ban", "unban")),
    ("drain", DRAIN),
    ("listAccess", {"user": "a", "kind": "token", "id": 1}),
    ("putShare", SHARE),
    ("removeShare", {"kind": "project", "name": "a"}),
    ("readAuditLog", {"after": 1, "since": 1, "until": 2, "user": "a", "action": "ban", "job": 1}),
    ("readAccounting", {"since": 1, "until": 2, "user": "a", "after": "1/1/1"}),
]
SUBJECTS = {"job": 1, "target": "1", "site": "batch", "digest": DIGEST, "pool": "solver", "partition": 999}
SUBJECTS |= {"delegation": "mine", "form": "job"}
# A schema cannot tell whether a value suits the others, or what the gateway has.
UNSUITED = "there is no site|no site (gives|can run)|which the job lacks|cobalt-bgl starts|link has been used"
UNSUITED += "|needs batch sites|must start above|has used up|has been stopped|runs backwards"
UNSUITED += "|cannot be divided evenly|from and to must give|from its first index to its last"
UNSUITED += "|is not banned|takes no name|only a project has members|has no share|a part of one node"
UNSUITED += "|no delegated|no such group of failures|no file for that stream"


def variations(schema, value):
    """Others that might stand in its place: of another type, and on both sides of each of its bounds."""
    yield from ([1], "1") if isinstance(value, (int, float)) else (1,)
    yield from [None] if schema.get("nullable") else []
    yield from [*schema["enum"], "other"] if "enum" in schema else []
    yield from [value + 0.5] if schema.get("type") == "integer" else []
    yield from [value + "!"] if "pattern" in schema else []
    for bound, beyond in (("minimum", -1), ("maximum", 1)):
        yield from (schema[bound], schema[bound] + beyond) if bound in schema else ()
    yield from ("x" * (schema["maxLength"] + more) for more in (0, 1) if "maxLength" in schema)
    yield from [value * (schema["maxItems"] + 1)] if 0 < schema.get("maxItems", 0) <= 10_000 else []
    if "properties" in schema:
        yield {**value, "unknown": 1}
        for name in schema.get("required", []):
            yield {other: member for other, member in value.items() if other != name}


def replaced(whole, path, value):
    if not path:
        return value
    whole = copy.copy(whole)
    whole[path[0]] = replaced(whole[path[0]], path[1:], value)
    return whole


def disagreement(is_valid, status, reply):
    if is_valid:
        return status != 200 and not re.search(UNSUITED, reply["error"]) and reply["error"]
    is_impossible_id = status == 404 and re.match(r"there is no (job 0|task 1\.-1):", reply["error"])
    return status not in (400, 413) and not is_impossible_id and f"it is answered with {status}"


def test_a_request_is_taken_just_if_the_document_allows_it(make_grid):
    idle = Caller(make_grid().up(0))
    idle("submitJob", body={"command": ["true"], "array": [{"first": 0}], "open": True})
    idle("submitJob", body={"command": ["true"]})
    idle("cancel", "2")  # This one can be resumed.
    upload(idle)
    delegate(idle)
    vary_parameters(idle)
    vary_bodies(idle)


def vary_bodies(idle):
    covered = set().union(*(fields_with_values(OPERATIONS[name].request, body) for name, body in BODIES))
    assert covered == set().union(*map(fields_below, REQUESTS))
    problems, verdicts = [], []
    for name, body in BODIES:
        operation = OPERATIONS[name]
        subjects = [SUBJECTS[subject] for subject in operation.subjects]
        if name == "testSite":  # Not before, or the jobs above would be run there.
            for job in idle("listJobs")["jobs"]:
                idle("cancel", str(job["id"]))
            StandIn(idle.grid, capacity=0).add()
        if name == "defineSite":
            subjects = ["other"]
        if name == "putProxy":
            body = delegate(idle)
        if name == "logIn":
            body = {"code": idle("makeLink")["code"]}
        assert not disagreement(True, *idle.attempt(name, *subjects, body=body)), name

        document = validator(operation.request)
        for path, schema, value in places(operation.request, body):
            for other in variations(schema, value):
                varied = replaced(body, path, other)
                verdicts.append(document.is_valid(varied))
                if problem := disagreement(verdicts[-1], *idle.attempt(name, *subjects, body=varied)):
                    problems.append((name, path, repr(other)[:80], problem))
    assert not problems, pformat(problems)
    assert min(verdicts.count(True), verdicts.count(False)) > 100


def vary_parameters(idle):
    problems, tried = [], 0
    for name, operation in OPERATIONS.items():
        for parameter, schema in operation.query.items():
            subjects = [SUBJECTS[subject] for subject in operation.subjects]
            for value in variations(schema, 1) if schema != {"type": "string"} else ():
                is_valid = validator(schema).is_valid(value)
                # A query has no types, and a piece must suit its size and offset.
                if value == "1" or (is_valid and name.endswith("FilePiece")):
                    continue
                tried += 1
                if problem := disagreement(is_valid, *idle.attempt(name, *subjects, **{parameter: value})):
                    problems.append((name, parameter, value, problem))
    assert not problems, pformat(problems)
    assert tried > 50
    for name, subject in (("getJob", 0), ("getJob", "1.1"), ("explain", "last"), ("offerFile", "a" * 63)):
        [schema] = OPERATIONS[name].subjects.values()
        assert not validator(schema).is_valid(subject) and idle.attempt(name, subject)[0] == 400
