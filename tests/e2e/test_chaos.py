"""Real processes under random faults. scripts/chaos runs it at full size."""

import json
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from chaos.checker import Asked, Checker, Records, read_records
from chaos.deployment import Deployment
from chaos.faults import Faults
from harness import needs_all

TASKS, FAULTS, SEED = map(int, os.environ.get("HTCGRID_TEST_CHAOS", "3600 18 1").split())

TASK = """#!/bin/sh
me="$HTCGRID_JOB_ID $HTCGRID_TASK_INDEX $HTCGRID_ATTEMPT"
echo "$me began" >> marks
echo "$me"
[ $((HTCGRID_TASK_INDEX % 29)) != 0 ] || sleep 0.2
[ $((HTCGRID_TASK_INDEX % 67)) != 0 ] || sleep 1.5
echo "$me ended" >> marks
[ $((HTCGRID_TASK_INDEX % $1)) != 0 ] || exit 3
[ $((HTCGRID_TASK_INDEX % $2)) != 0 ] || [ $HTCGRID_ATTEMPT != 1 ] || exit 3
"""


def failures_of_array(index):
    return 1_000_000 if index % 101 == 0 else int(index % 53 == 0)


class Scientist:
    """Tries each command until it is answered, and notes the answers."""

    def __init__(self, user):
        self.user = user
        user.write({"task": TASK, "task.sub": "executable = task\narguments = 1000000 1000000\nqueue\n"})
        user.site.machine.give(user.work / "task", "ann")

    def ask(self, *command):
        while (result := self.user.cli(*command, "--json", status=None)).returncode == 3:
            time.sleep(0.2)
        assert result.returncode in (0, 1), result.stderr
        return json.loads(result.stdout)

    def run(self, serial, size):
        key = f"job-{serial}"
        if serial % 5 == 0:
            dice = random.Random(serial)
            edges = sorted(
                {
                    (dice.randrange(max(1, child - 60), child - 19), child)
                    for child in range(21, size + 1)
                    for _ in range(2)
                }
            )
            lines = [f"JOB n{index} task.sub" for index in range(1, size + 1)]
            lines += [f"PARENT n{parent} CHILD n{child}" for parent, child in edges]
            self.user.write({f"{key}.dag": "\n".join(lines)})
            asked, command = Asked(key, size, edges=edges, prints=False), ["dag", f"{key}.dag"]
        else:
            asked = Asked(key, size, 1, failures_of_array)
            command = ["submit", "--array", f"1-{size}", "--retries", 1, "./task", 101, 53]
        for _ in range(2):
            asked.ids.add(self.submit(command, key))
        [job, *_] = asked.ids
        while not (status := self.ask("status", job))["ended"]:
            asked.seen_ended.append(status["counts"]["done"] + status["counts"]["failed"])
            time.sleep(1)
        asked.told_counts = {state: count for state, count in status["counts"].items() if count}
        return asked

    def submit(self, command, key):
        words = [command[0], "--key", key, *command[1:]]
        if command[0] == "submit":
            words.insert(-3, "--")
        while (result := self.user.cli(*words, status=None)).returncode == 3:
            time.sleep(0.2)
        assert result.returncode == 0, result.stderr
        return int(result.stdout)


@pytest.fixture
def site(machine):
    made = Deployment(machine)
    yield made.start()
    made.close()


@needs_all
def test_no_task_is_lost_doubled_or_run_again_without_a_cause(site):
    faults, scientist = Faults(site, random.Random(SEED)), Scientist(site.ann)
    with ThreadPoolExecutor(24) as clients:
        jobs = []
        for serial in range(FAULTS):
            jobs.append(clients.submit(scientist.run, serial, TASKS // FAULTS))
            time.sleep(faults.dice.uniform(0.2, 1.6))  # The faults' own pace.
            faults.deal()
        faults.await_mendings()
        jobs = [job.result() for job in jobs]
    records = read_records(site.primary.sql)
    findings = list(Checker(site.ann.read("marks").splitlines(), records).findings(jobs))
    print(f"\n{len(records.states):,} tasks under {FAULTS} faults")
    print(*(f"{count:4} {kind}" for kind, count in sorted(faults.dealt.items())), sep="\n")
    logs = "".join(path.read_text() for path in site.base.glob("db?.log"))
    print("PostgreSQL found its disk full", logs.count("No space left"), "times")
    print(
        "Attempts by their endings:", dict(Counter(attempt[3] or "success" for attempt in records.attempts))
    )
    print("Findings:", dict(Counter(kind for kind, _ in findings)) or "none")
    assert findings == []
    assert len(records.states) == TASKS // FAULTS * FAULTS


SOUND = {
    "marks": ["1 1 1 began", "1 1 2 began", "1 1 2 ended", "1 2 1 began", "1 2 1 ended"],
    "jobs": {1: "key"},
    "states": [(1, 1, "done"), (1, 2, "done")],
    "attempts": [(1, 1, 1, "launcher_lost", ""), (1, 1, 2, "", 0), (1, 2, 1, "", 0)],
    "endings": [(1, 1), (1, 2)],
    "outputs": {(1, 1, 2): "1 1 2", (1, 2, 1): "1 2 1"},
}


@pytest.mark.parametrize(
    "change, finding",
    [
        ({}, None),
        ({"jobs": {1: "key", 2: "key"}}, "lost or doubled"),
        ({"states": [(1, 1, "done"), (1, 2, "ready")]}, "lost"),
        ({"states": [(1, 1, "done"), (1, 2, "failed")]}, "told otherwise"),
        ({"endings": [(1, 1), (1, 2), (1, 2)]}, "two results"),
        ({"marks": [*SOUND["marks"], "1 2 1 began"]}, "run again without a cause"),
        ({"marks": [*SOUND["marks"], "1 2 2 began"]}, "run again without a cause"),
        ({"marks": SOUND["marks"][:-1]}, "wrong result"),
        ({"marks": SOUND["marks"][::-1]}, "began before its parent"),
        ({"outputs": {(1, 1, 1): "1 1 1", (1, 2, 1): "1 2 1"}}, "wrong output"),
    ],
)
def test_the_checker_sees_each_kind_of_fault(change, finding):
    marks, *records = (SOUND | change).values()
    asked = Asked("key", 2, edges=[(1, 2)], ids={1}, told_counts={"done": 2})
    kinds = {kind for kind, _ in Checker(marks, Records(*records)).findings([asked])}
    assert finding in kinds if finding else not kinds
