"""Seeded fuzzing of the JSON API, through to the database. scripts/fuzz takes its parser further."""

import copy
import json
import os
import random
import re
from collections import Counter
from contextlib import closing

from harness import ROOT, UnixConnection

ODD = [None, True, 0, -1, 1, 2**31 - 1, 2**31, 2**63 - 1, -(2**63), 2**64, 1e300, 0.5, [], {}, [[]]]
ODD += [
    "",
    "a",
    "\0",
    "'\"\\",
    "{}",
    "../a",
    "/",
    "é" * 128,
    "x" * 5000,
    {"base64": "/w=="},
    {"base64": "AA=="},
]
WORDS = [
    "1",
    "2",
    "1.1",
    "1.9",
    "0",
    "-1",
    "2147483647",
    "1.2147483648",
    "9223372036854775807",
    "a" * 64,
    "%00",
    "x",
]
PARAMETERS = (
    "before limit unfinished from to state after size offset part undelivered attempt ended within site"
)
JOB = {
    "command": ["true"],
    "array": [{"first": 1, "last": 3, "step": 1}],
    **dict.fromkeys(("name", "project", "stdout"), "a"),
    "key": "",
    "site": "",
    "resources": {"cpus": 1, "memory": 1, "gpus": 0, "time": 1, "mode": "vn", "nodes": 1},
    **dict.fromkeys(("priority", "retries", "max_failures", "max_running", "umask"), 1),
    "after": [{"job": 1, "index": 1}],
    "edges": [{"parent": 1, "child": 2}],
    "environment": {"A": "b"},
    "outputs": ["o{}"],
}
BODIES = {
    "/v1/jobs": JOB,
    "/v1/jobs/*/tasks": {"defaults": {"priority": 1}, "tasks": [{"name": "a", "command": ["true"]}]},
    "/v1/wait": {"jobs": [1], "until": "change", "version": -1},
    "/v1/jobs/*/delivered": {"files": [{"index": 1, "attempt": 1, "part": 3}]},
    "/v1/sites/*/test": {"project": "a"},
    "/v1/tickets": {"project": "a", "mode": "vn", "time": 100},
    "/v1/login": {"code": "a"},
    "/v1/tokens": {"name": "a", "lifetime": 100},
}


def mutate(value, dice):
    if not value or not isinstance(value, (dict, list)) or dice.random() < 0.05:
        return copy.deepcopy(dice.choice(ODD))
    key = dice.choice(list(value)) if isinstance(value, dict) else dice.randrange(len(value))
    value = copy.copy(value)
    value[key] = mutate(value[key], dice)
    return value


def test_no_request_makes_the_gateway_fail(make_grid):
    grid = make_grid().up(1)
    grid.cli("run", "--array", "1-2", "--", "echo", "a")
    grid.submit("--", "sleep", "1h")  # Nothing that is made up here is to run.
    grid.await_running("last")
    server = grid.pid("server")
    routes = re.findall(r'\{"([A-Z]+)", "(/[^"]+)"', (ROOT / "server/api/routes.cpp").read_text())
    routes += [("POST", "/v1/wait"), *[("POST", "/v1/jobs")] * 15]
    requests = int(os.environ.get("HTCGRID_TEST_MESSAGES", 4000))
    dice, statuses = random.Random(requests), Counter()
    with closing(UnixConnection(grid.home / "run" / "api.sock")) as connection:
        for _ in range(requests):
            method, pattern = dice.choice(routes)
            path = pattern.replace("*", dice.choice(WORDS))
            if re.match(r"/v1/jobs/2/|/v1/jobs/1/purge|/v1/tickets/1$", path):
                continue
            query = (f"{name}={dice.choice(WORDS)}" for name in dice.sample(PARAMETERS.split(), 2))
            path += "?" + "&".join(query)
            body = json.dumps(mutate(BODIES.get(pattern, {}), dice)) if method != "GET" else None
            connection.request(method, path, body)
            reply = connection.getresponse()
            text = reply.read()
            assert reply.status < 500, (method, path, body, text)
            assert reply.status == 200 or json.loads(text)["error"]
            statuses[method, reply.status] += 1
    assert statuses["POST", 200] > requests / 50 and statuses["POST", 400] > requests / 10
    assert grid.pid("server") == server
