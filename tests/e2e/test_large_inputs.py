"""Each kind of input at ten times its usual size, under caps."""

import random

import pytest

from caps import K, M, capped_gram, each
from harness import until
from soap import ME

USUAL = {
    "array tasks": 100_000,
    "lines": 10_000,
    "arguments": 1_000,
    "variables": 200,
    "files": 100,
    "file bytes": 2 * M,
    "captured bytes": 100 * K,
    "DAG nodes": 1_000,
    "procs": 1_000,
    "script lines": 500,
    "job file arguments": 100,
    "FASTA records": 2_000,
    "settings lines": 50,
    "mapped subjects": 5_000,
    "API edges": 2_000,
}
LARGE = {kind: 10 * size for kind, size in USUAL.items()}
VOS = [f"vo{number}" for number in range(LARGE["settings lines"])]


@pytest.fixture(scope="module")
def capped():
    with capped_gram("[grid]\nvos = [\n" + "".join(f'  "{vo}",  # one a line\n' for vo in VOS) + "]") as gram:
        yield gram


@pytest.fixture
def gateway(capped):
    with capped.grid.surviving():
        yield capped.grid


def output_of_last(grid, job, count):
    """Of a held job. Only that task is run."""
    assert grid.counts(job) == {"held": count}
    grid.cli("release", f"{job}.{count}")
    until(lambda: not {"ready", "running"} & set(grid.counts(job)))
    assert grid.counts(job) == {"held": count - 1, "done": 1}
    return grid.text("cat", f"{job}.{count}")


@pytest.mark.parametrize(
    "kind, pattern, options",
    [
        ("array tasks", "", ["--array", f"1-{LARGE['array tasks']}", "--", "echo", "{}"]),
        ("lines", "{1}\n", ["--each-line", "list", "--", "echo", "{}"]),
        ("lines", "echo {1}\n", ["--commands", "list"]),
    ],
    ids=["array", "each-line", "commands"],
)
def test_many_tasks(gateway, kind, pattern, options):
    gateway.write({"list": pattern and each(pattern, LARGE[kind])})
    assert output_of_last(gateway, gateway.submit("--hold", *options), LARGE[kind]) == f"{LARGE[kind]}\n"


def test_arguments(gateway):
    words = each("samples/{0}.fastq\n", LARGE["arguments"])
    assert gateway.text("run", "--", "printf", r"%s\n", *words.split()) == words


def test_environment(gateway):
    variables = {f"V{number}": f"{number:0200}" for number in range(LARGE["variables"])}
    seen = dict(line.split("=", 1) for line in gateway.text("run", "--", "env", env=variables).splitlines())
    assert variables.items() <= seen.items()


def test_files_that_travel(gateway):
    files = {str(number): b"%d" % number for number in range(LARGE["files"])}
    files["large"] = random.Random(1).randbytes(LARGE["file bytes"])
    gateway.write({f"in/{name}": content for name, content in files.items()})
    gateway.cli("run", "--input", "in", "--output", "out", "--", "cp", "-rL", "in", "out")
    assert {path.name: path.read_bytes() for path in (gateway.work / "out").iterdir()} == files


def test_standard_input_and_output(gateway):
    content = random.Random(2).randbytes(LARGE["file bytes"])
    gateway.cli("run", "--stdin", "-", "--stdout", "copy", "--", "cat", input=content)
    assert (gateway.work / "copy").read_bytes() == content
    size = LARGE["captured bytes"]
    assert gateway.cli("run", "--", "head", "-c", size, "copy").stdout == content[:size]


def test_dag(gateway):
    count = LARGE["DAG nodes"]
    nodes = each('JOB n{0} node.sub\nVARS n{0} word="{0}"\n', count)
    gateway.write(
        {
            "node.sub": "executable = /bin/echo\narguments = $(word)\nqueue\n",
            "large.dag": nodes + each("PARENT n{0} CHILD n{1}\n", count - 1),
        }
    )
    assert gateway.json("dag", "--dry-run", "large.dag") == {"nodes": count, "edges": count - 1}
    job = gateway.json("dag", "--hold", "large.dag")["id"]
    assert [task["line"] for task in gateway.tasks(job)] == each("n{0} ", count).split()


def test_submit_file(gateway):
    count = LARGE["procs"]
    gateway.write({"many.sub": f"executable = /bin/echo\narguments = $(Process)\nqueue {count}\n"})
    assert output_of_last(gateway, gateway.submit("--hold", "--file", "many.sub"), count) == f"{count - 1}\n"


@pytest.mark.parametrize(
    "kind, start, pattern, end",
    [
        ("script lines", "#!/bin/sh\n#SBATCH --output=printed\n", "echo {0}\n", ""),
        (
            "job file arguments",
            "&(executable=/bin/echo)(stdout=printed)(directory=WORK)(arguments=",
            '"{0}"\n',
            ")",
        ),
        (
            "job file arguments",
            "<job><executable>/bin/echo</executable><directory>WORK</directory>",
            "<argument>{0}</argument>\n",
            "<stdout>printed</stdout></job>",
        ),
    ],
    ids=["batch script", "RSL", "XML"],
)
def test_job_files(gateway, kind, start, pattern, end):
    text = start.replace("WORK", str(gateway.work)) + each(pattern, LARGE[kind]) + end
    gateway.write({"job": text, "printed": ""})
    gateway.cli("run", "--file", "job")
    assert gateway.read("printed").split() == each("{0} ", LARGE[kind]).split()


def test_fasta(gateway):
    records = each(">protein{0}\n" + ("ACDEFGHIKLMNPQRSTVWY" * 3 + "\n") * 5, LARGE["FASTA records"])
    gateway.write({"in.faa": records})
    gateway.cli("farm", "-i", "in.faa", "-o", "out.faa", "--records", 200, "--", "cat")
    assert gateway.read("out.faa") == records


def test_settings(gateway):
    assert gateway.json("info")["load"]["vos"] == VOS


def test_grid_mapfile(capped, gateway):
    count = LARGE["mapped subjects"]
    capped.grid_map.write_text(each(f'"/O=Grid/CN=User {{1}}" {ME}\n', count))
    for number, status in ((1, 200), (count, 200), (count + 1, 403)):
        assert capped.client_for(f"User {number}").request("GET", "/v1/account")[0] == status


def test_api_request(gateway):
    count = LARGE["API edges"]
    edges = [{"parent": 1, "child": child} for child in range(2, count + 2)]
    status, reply = gateway.api(
        "POST", "/v1/jobs", {"commands": ["false"] + ["true"] * count, "edges": edges}
    )
    assert status == 200
    gateway.cli("wait", reply["id"], status=1)
    assert gateway.counts(reply["id"]) == {"failed": 1, "cancelled": count}
