"""Each stated limit, one past its edge and under caps. A case's name starts with its constant, if any."""

import contextlib
import json
import re

import pytest

from caps import G, K, M, capped_gram, each, names_limit, sparse
from gahp import Gahp
from harness import ROOT, UnixConnection
from test_grid_limits import CASES as GRID_CASES

TRUE = "executable = /bin/true\n"
DAYS = 24 * 3600
DIGEST = "0" * 64


@pytest.fixture(scope="module")
def gateway():
    with capped_gram() as gram:
        gram.grid.write({"s.sub": TRUE + "queue\n"})
        yield gram.grid


def cli(*words, files=dict):
    """The files come from a function, since some are large. A number stands for a sparse one."""

    def refusal(grid):
        made = files()
        grid.write({name: text for name, text in made.items() if not isinstance(text, int)})
        for name in (name for name, size in made.items() if isinstance(size, int)):
            sparse(grid.work / name, made[name])
        return grid.refusal(*words)

    return refusal


def submit(*options, **files):
    return cli("submit", "--hold", *options, "--", "true", **files)


def reading(*words, then=()):
    return lambda content: cli(*words, "file", *then, files=lambda: {"file": content()})


lines = reading("submit", "--hold", "--each-line", then=["--", "echo"])
commands = reading("submit", "--hold", "--commands")
task_file = reading("submit", "--hold", "--tasks")
job_file, dag = reading("submit", "--hold", "--file"), reading("dag", "--hold")


def nested_dags(line):
    return cli(
        "dag",
        "--hold",
        "0.dag",
        files=lambda: {**{f"{n}.dag": line.format(n + 1) for n in range(33)}, "33.dag": "JOB A s.sub\n"},
    )


def site(*options, name="far"):
    return cli("site", "add", name, "--scheduler", "cobalt", "--cores", 1, *options)


def api(path, body=lambda: None, method="POST"):
    def refusal(grid):
        status, reply = grid.api(method, path, body())
        assert status in (400, 413), reply
        return reply["error"]

    return refusal


def job(fields):
    return api("/v1/jobs", lambda: {"command": ["true"], "hold": True, **fields()})


def staged(options, **fields):
    return job(lambda: {"staging": {"clean_up": ["file:///absent"], **options()}, **fields})


def tasks(*listed):
    return job(lambda: {"tasks": [make() for make in listed]})


def announced_request(grid):
    with contextlib.closing(UnixConnection(grid.home / "run" / "api.sock")) as connection:
        connection.request("POST", "/v1/jobs", headers={"Content-Length": str(256 * M + 1)})
        return json.load(connection.getresponse())["error"]


def launcher(*options, **env):
    def refusal(grid):
        words = ["htcgrid-launcher", "--scratch", grid.base, "--patience", "5s", *options, grid.ticket()]
        result = grid.call(*words, env=env, status=None)
        assert result.returncode > 0
        return result.stderr.decode()

    return refusal


def own_addition(grid):
    grid.write({"file": ("x" * 127 * K + "\n") * 260})
    task = {"HTCGRID_JOB_ID": "1", "HTCGRID_TASK_INDEX": "1", "HTCGRID_ATTEMPT": "1"}
    env = {**task, "HTCGRID_JOB_CREDENTIAL": "a:b"}
    return grid.refusal("submit", "--into", 1, "--commands", "file", env=env)


def file_names(total, size=4000):
    """Distinct ones, of so many bytes in all."""
    return [f"{start}".ljust(min(size, total - start), "x") for start in range(0, total, size)]


def inputs(names):
    return {"inputs": [{"name": name, "digest": DIGEST} for name in names]}


def dense_dag():
    children = each(" c{0}", 1000)
    nodes = each("JOB p{0} s.sub NOOP\nJOB c{0} s.sub NOOP\n", 1000)
    return nodes + each("PARENT p{0} CHILD" + children + "\n", 1000) + "PARENT p0 CHILD p1\n"


CASES = {
    "tasks_per_job": (job(lambda: {"array": [{"first": 0, "last": 10**7}]}), "limit is 10,000,000"),
    "highest index": (submit("--array", 2**31), "2,147,483,647"),
    "array_ranges": (
        job(lambda: {"array": [{"first": 9 * n, "last": 9 * n + 1} for n in range(100_001)]}),
        "limit of 100,000 ranges",
    ),
    "url_bytes_per_task": (
        tasks(
            lambda: {
                "url_inputs": [{"name": f"{n:04}", "url": "file:///".ljust(4000, "x")} for n in range(131)]
            }
        ),
        "limit is 524,288",
    ),
    "lines_per_job": (lines(lambda: "x\n" * 2_000_001), "limit of 2,000,000"),
    "lines_per_job as commands": (commands(lambda: "x\n" * 2_000_001), "limit of 2,000,000"),
    "lines_per_job by API": (job(lambda: {"lines": ["x"] * 2_000_001}), "limit is 2,000,000"),
    "argument_bytes": (job(lambda: {"command": ["true", "x" * 128 * K]}), "limit is 131,071"),
    "argument_bytes in a line": (lines(lambda: "x" * 128 * K), "limit is 131,071"),
    # The name and the = count.
    "argument_bytes in a variable": (job(lambda: {"environment": ["A=".ljust(128 * K, "x")]}), "is 131,069"),
    "no NUL": (job(lambda: {"command": ["true", "\0"]}), "NUL"),
    "command_bytes": (
        job(
            lambda: {
                "command": ["x" * 1023] * K,
                "environment": [f"{n:04}={'x' * (1018 + (n == 0))}" for n in range(K)],
            }
        ),
        "2,097,153 bytes of arguments and environment, and the limit is 2,097,152",
    ),
    "path_bytes": (job(lambda: {"stdout": "/" + "x" * 4095}), "limit is 4,095"),
    **{
        f"label_bytes of {one}": (submit(one, "x" * 256), "limit is 255")
        for one in ("--name", "--project", "--key")
    },
    "label_bytes of a token": (cli("token", "create", "--name", "x" * 256), "at most 255"),
    "file_bytes": (submit("--input", "large", files=lambda: {"large": 1024 * G + 1}), "limit of 1T"),
    "file_bytes by API": (
        api(f"/v1/files/{DIGEST}?size={1024 * G + 1}", lambda: bytes(M), "PUT"),
        "limit of 1T",
    ),
    "parameters": (
        job(lambda: {"parameters": [{"names": [f"p{n}"], "values": ["1"]} for n in range(1001)]}),
        "1,000",
    ),
    "container_mounts": (job(lambda: {"container": {"image": "/a", "mounts": ["/b"] * 101}}), "limit is 100"),
    "labels": (job(lambda: {"labels": [f"{number}=a" for number in range(33)]}), "limit is 32"),
    "file_piece_bytes": (api(f"/v1/files/{DIGEST}", lambda: bytes(M + 1), "PUT"), "pieces of 1048576"),
    "files_per_task in": (job(lambda: inputs(map(str, range(10_001)))), "limit is 10,000"),
    "files_per_task out": (job(lambda: {"outputs": list(map(str, range(10_001)))}), "limit is 10,000"),
    "file_name_bytes in": (job(lambda: inputs(file_names(4 * M + 1))), "limit is 4,194,304"),
    "file_name_bytes out": (job(lambda: {"outputs": file_names(4 * M + 1)}), "limit is 4,194,304"),
    "inputs_per_job": (job(lambda: {"inputs": [{}] * 500_001}), "limit is 500,000"),
    "parents": (submit("--after", ",".join(map(str, range(1, 10_002)))), "limit is 10,000"),
    "jobs_per_wait": (api("/v1/wait", lambda: {"jobs": list(range(1, 10_002))}), "limit is 10,000"),
    "page_rows": (api("/v1/jobs?limit=10001", method="GET"), "10,000"),
    "edges": (
        job(lambda: {"tasks": [{"name": "a"}, {"after": ["a"] * 1_000_001}]}),
        "limit is 1,000,000",
    ),
    "edges in a DAG": (dag(dense_dag), "limit is 1,000,000 edges"),
    "tasks_with_edges": (
        job(lambda: {"array": [{"first": 1, "last": 500_001}], "edges": [{"parent": 1, "child": 2}]}),
        "limit is 500,000",
    ),
    "tasks_with_edges in a DAG": (dag(lambda: each("JOB n{0} s.sub\n", 500_001)), "500,000"),
    "tasks_with_edges in a list": (job(lambda: {"tasks": [{}] * 500_001}), "limit of 500,000"),
    "tasks_with_edges in a submit file": (job_file(lambda: TRUE + "queue 500001"), "limit is 500,000 jobs"),
    "task_groups": (
        dag(lambda: each("JOB n{0} s.sub NOOP\nCATEGORY n{0} c{0}\nMAXJOBS c{0} 1\n", 10_001)),
        "limit is 10,000",
    ),
    "workflow_file_bytes": (dag(lambda: 128 * M + 1), "limit of 128M"),
    "workflow_depth of splices": (nested_dags("SPLICE S {}.dag\n"), "limit of 32"),
    "workflow_depth of includes": (nested_dags("INCLUDE {}.dag\n"), "limit of 32"),
    "workflow_depth of sub-DAGs": (nested_dags("SUBDAG EXTERNAL S {}.dag\n"), "limit of 32"),
    "workflow_depth of macros": (
        job_file(lambda: TRUE + each("m{0} = $(m{1})\n", 32) + "m32 = x\narguments = $(m0)\nqueue"),
        "limit of 32",
    ),
    "workflow_depth of a submit file's includes": (
        cli(
            *("submit", "--hold", "--file", "0.sub"),
            files=lambda: {
                "33.sub": "",
                **{f"{n}.sub": f"{TRUE}include : {n + 1}.sub\n" + "queue\n" * (n == 0) for n in range(33)},
            },
        ),
        "limit of 32",
    ),
    "request_bytes of a submit file": (
        job_file(lambda: f"{TRUE}arguments = {'x' * 90 * K}\nqueue 3000"),
        "limit of 256M",
    ),
    "tasks_with_edges in a file": (task_file(lambda: "[" + "{}," * 500_000 + "{}]"), "limit is 500,000"),
    "named_resources": (job(lambda: {"resources": {f"r{n}": 1 for n in range(33)}}), "limit is 32"),
    "resource_name_bytes": (submit("--resource", "x" * 61 + "=1"), "up to 59 more"),
    "resource_amount": (submit("--resource", "x=1000000001"), "to 1,000,000,000"),
    "own_addition_bytes": (own_addition, "can add 32M at once"),
    "task_values": (
        api("/v1/jobs", lambda: b'{"tasks": [' + (b"[" + b"0," * 3_999_000 + b"0],") * 5 + b"0]}"),
        "limit of 16,000,000",
    ),
    "workflow_task_bytes": (tasks(lambda: {"inline_input": {"data": "x" * (2 * M + 1)}}), "2,097,152"),
    "failed_shards": (
        cli("farm", "-i", "s.sub", "-o", "out", "--max-failures", 100_001, "--", "cat"),
        "100,000",
    ),
    "retries": (submit("--retries", 1001), "1,000"),
    "retries by API": (job(lambda: {"retries": 1001}), "0 and 1,000"),
    "priority": (submit("--priority", 1_000_001), "1,000,000"),
    "priority by API": (job(lambda: {"priority": -1_000_001}), "-1,000,000 and 1,000,000"),
    "time": (submit("--time", "3650d1s"), "limit of 3,650 days"),
    "time by API": (job(lambda: {"resources": {"time": 3650 * DAYS + 1}}), "3,650 days"),
    "slots": (cli("up", "--slots", 4097), "4,096"),
    "slots of a launcher": (launcher("--slots", 4097), "4,096"),
    "slots as a launcher's GPUs": (launcher(CUDA_VISIBLE_DEVICES=",".join(map(str, range(4097)))), "4,096"),
    "node_memory of a launcher": (launcher("--memory", f"{64 * M + 1}M"), "64T"),
    "node_memory of a site": (site("--memory", f"{64 * M + 1}M"), "64T"),
    "nodes": (site("--nodes", 1_000_001), "1,000,000"),
    "programs_per_site": (site(*(f"--program=p{n}=/p" for n in range(1001))), "1,000"),
    "components": (reading("couple")(lambda: each("component.c{}.program = 'x'\n", 33)), "32"),
    "partitions": (site("--max-partitions", 10_001), "10,000"),
    "a site's name": (site(name="x" * 61), "up to 60"),
    "a site's settings": (
        api("/v1/sites/far", lambda: {"scheduler": "cobalt", "cores": 1, "setup": "x" * (64 * K + 1)}, "PUT"),
        "settings is 64K",
    ),
    "request_bytes": (announced_request, "limit of 256M"),
    "request_bytes of lines": (lines(lambda: 256 * M + 1), "limit of 256M"),
    "request_values": (api("/v1/jobs", lambda: b"[" + b"0," * 4_000_000 + b"0]"), "limit of 4,000,000"),
    "request_depth": (api("/v1/jobs", lambda: b"[" * 17 + b"]" * 17), "limit of 16"),
    "xml_bytes in a file": (job_file(lambda: "<job/>".ljust(4 * M + 1)), "limit of 4M"),
    "xml_bytes of RSL": (job_file(lambda: "&(executable=a)".ljust(4 * M + 1)), "limit of 4M"),
    "xml_bytes of a script": (job_file(lambda: "#!/bin/sh\n#PBS -N a\n".ljust(4 * M + 1)), "limit of 4M"),
    # The request and the relation are two levels.
    "rsl_depth": (job_file(lambda: f"&(executable=a)(arguments={'(' * 31}a{')' * 31})"), "limit of 32"),
    "rsl_expansion_bytes": (
        job_file(
            lambda: f"&(rsl_substitution=(A {'x' * 64 * K})(B x))(executable=$(B))(arguments={'$(A) ' * 64})"
        ),
        "limit of 4M",
    ),
    "subjobs in RSL": (job_file(lambda: "+" + "(&(executable=/bin/true))" * 1001), "1,000"),
    "staged_tasks": (staged(dict, array=[{"first": 1, "last": 10_001}]), "limit is 10,000"),
    "staged_files": (staged(lambda: {"clean_up": ["file:///absent"] * 5001}), "limit is 5,000"),
    "staging_attempts": (staged(lambda: {"attempts": 101}), "1 and 100"),
    "URLs of a stage": (
        staged(lambda: {"clean_up": ["file:///absent/".ljust(K - 1, "x")] * K}),
        "URLs in one stage, and the limit is 1,048,576",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_one_past_a_limit_is_refused_by_name(gateway, name):
    refusal, words = CASES[name]
    with gateway.refusing():
        assert names_limit(refusal(gateway), words)


@pytest.mark.parametrize(
    "script, words",
    [
        (f"truncate -s {1024 * G + 1} out", "limit of 1T"),
        ("mkdir out; cd out; seq 10001 | xargs touch", "limit of 10,000 output files"),
    ],
    ids=["file_bytes", "files_per_task"],
)
def test_a_task_that_makes_too_much_fails(gateway, script, words):
    with gateway.surviving():
        result = gateway.text("run", "--json", "--output", "out", "--", "sh", "-c", script, status=None)
        [failed] = json.loads(result)["tasks"]
        assert failed["reason"] == "output" and words in failed["history"][0]["detail"]


def test_a_gateway_may_have_1000_pools(grid):
    grid.sql("insert into pool select 'p' || n, 1000 from generate_series(1, 999) as n")
    for _ in range(2):
        grid.cli("resource", "set", "last", 1)
    assert "limit is 1,000 pools" in grid.refusal("resource", "set", "more", 1)


def test_a_user_may_have_100_tickets_and_1000_tokens():
    """In a home of its own, where no other test has taken any."""
    with capped_gram() as gram, gram.grid.refusing():
        for things, most in (("tickets", 100), ("tokens", 1000)):
            for _ in range(most):
                assert gram.grid.api("POST", f"/v1/{things}", {})[0] == 200
            assert f"limit is {most:,} {things}" in api(f"/v1/{things}", dict)(gram.grid)


def test_a_workflow_file_of_the_most_lines_fits_in_memory(gateway):
    gateway.write({"blank.dag": "JOB A s.sub".ljust(128 * M, "\n")})
    assert gateway.json("dag", "--dry-run", "blank.dag") == {"nodes": 1, "edges": 0}


def test_a_long_line_to_the_gahp_is_an_error(gateway):
    """The protocol's error has no room for a reason."""
    with gateway.refusing():
        gahp = Gahp(gateway)
        for size, answer in ((8 * M + 1, "E"), (8 * M, "S")):
            gahp.process.stdin.write("VERSION".ljust(size) + "\n")
            assert gahp.hear()[0] == answer


# Those that are not refusals, or that need more than one request.
OTHER_TESTS = {
    "tickets_per_user": "test_limits.py::test_a_user_may_have_100_tickets_and_1000_tokens",
    "tokens_per_user": "test_limits.py::test_a_user_may_have_100_tickets_and_1000_tokens",
    "shard_bytes": "test_farm_input.py::test_an_input_without_the_end_of_a_record_is_refused_at_4g",
    "header_bytes": "test_farm_input.py::test_a_header_is_refused_past_1m",
    "listing_rows": "test_slurm_commands.py::test_a_list_that_takes_several_replies_is_whole",
    "small_item_bytes": "test_file_store.py::test_large_items_are_files_and_a_purge_gives_their_room_back",
    "largest_chunk_bytes": "test_file_store.py::test_an_output_of_several_chunks_is_linked_whole",
    "pools": "test_limits.py::test_a_gateway_may_have_1000_pools",
    "gahp_line_bytes": "test_limits.py::test_a_long_line_to_the_gahp_is_an_error",
    "chain_certificates": "test_grid_limits.py::test_a_chain_may_have_16_certificates",
    "grid_map_bytes": "test_grid_limits.py::test_too_large_a_grid_mapfile_maps_nobody",
    "https_connections": "test_grid_limits.py::test_one_connection_too_many_closes_the_longest_idle",
    "subscriptions_per_job": "test_grid_limits.py::test_a_job_may_have_100_subscriptions",
    "pool_accounts": "test_grid_users.py::test_a_mistake_in_a_rule_is_named",
    "tail_bytes": "test_grid_limits.py::test_a_tail_is_of_the_last_16m",
    "xpath_time": "test_https.py::test_a_costly_query_is_cut_short_and_its_sender_rationed",
}


def test_every_constant_is_tried():
    header = (ROOT / "libhtcgrid/base/limits.hpp").read_text().partition("namespace limits {")[2]
    constants = re.findall(r"constexpr [^={]*?(\w+) ?[={]", header)
    assert len(constants) == header.count("constexpr") > 0
    assert set(constants) - {name.split()[0] for name in (*CASES, *GRID_CASES, *OTHER_TESTS)} == set()
    for file, test in (place.split("::") for place in OTHER_TESTS.values()):
        assert f"def {test}(" in (ROOT / "tests/e2e" / file).read_text()
