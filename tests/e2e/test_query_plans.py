"""No query scans a table that grows with tasks, whatever the statistics say when it is planned."""

import json
import re

import pytest

from harness import ROOT

LARGE = re.compile(
    r"task_(?!group)\w+|parameter_row|claim|attempt|dependency|event|output_\w+|job_file|file_piece"
)
SINGLE_TASK_JOBS = """
    insert into task_span select i, 1, 1, 1, 'done', null, 1, 0, 0, 0 from generate_series(1, 5000) i;
    insert into attempt select i, 1, 1, 1, now(), now() from generate_series(1, 5000) i;
    insert into output_chunk select i, 1, 1, 1, 0, '' from generate_series(1, 5000) i;
    insert into dependency select i, -1, i + 1, -1, 'open' from generate_series(1, 5000) i;"""
STATISTICS = {"none": "", "empty": "vacuum analyze;", "one row a job": SINGLE_TASK_JOBS + "vacuum analyze;"}
KEYS = re.compile(
    r"\b(job_id|task_index|last_index|state|parent_job|parent_index|child_job|child_index|file_id)\b"
)
# These read the whole of an index that holds only the claims that are wanted.
READS_A_PARTIAL_INDEX = {"read_pending_actions": "claim_expr_idx", "read_pool_use": "claim_with_pools"}


def queries():
    for path in (ROOT / "schemas" / "queries").glob("*.sql"):
        parts = re.split(r"-- name: (\w+)\n", path.read_text())
        pairs = zip(parts[1::2], parts[2::2])
        yield from ((name, text) for name, text in pairs if not text.startswith(("begin", "commit")))


def faults(node):
    """Scans that skip their index's keys, and joins that compare every row with every other."""
    if LARGE.fullmatch(node.get("Relation Name", "")) and node["Node Type"] not in (
        "ModifyTable",
        "Tid Scan",
    ):
        if "Index Cond" not in node or KEYS.search(node.get("Filter", "")):
            yield node
    if KEYS.search(node.get("Join Filter", "")):
        yield node
    for child in node.get("Plans", []):
        yield from faults(child)


@pytest.mark.parametrize("statistics", STATISTICS)
def test_every_query_goes_straight_to_its_rows(make_grid, statistics):
    grid = make_grid().up(0)
    settings = re.search(
        r'session_settings = R"\((.*?)\)"', (ROOT / "libhtcgrid/db/connection.cpp").read_text(), re.S
    )
    script = STATISTICS[statistics] + settings[1] + ";"
    names = []
    for name, text in queries():
        nulls = ",".join(["null"] * max(map(int, re.findall(r"\$(\d+)", text)), default=0))
        script += f"prepare {name} as {text} explain (format json) execute {name}{nulls and f'({nulls})'};"
        names.append(name)
    out = grid.call("psql", grid.database(), "-XAtq0", "-vON_ERROR_STOP=1", input=script.encode()).stdout
    plans = dict(zip(names, (json.loads(plan)[0]["Plan"] for plan in out.split(b"\0")[:-1]), strict=True))
    assert len(plans) > 50
    assert {name for name, plan in plans.items() if any(faults(plan))} <= set(READS_A_PARTIAL_INDEX)
    assert all(index in json.dumps(plans[name]) for name, index in READS_A_PARTIAL_INDEX.items())
