"""Real processes under random faults. scripts/chaos runs it at full size."""

import contextlib
import hashlib
import json
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from chaos.checker import Asked, Checker, Records, read_records
from chaos.deployment import Deployment
from chaos.faults import Faults
from harness import needs_all, until

TASKS, FAULTS, SEED = map(int, os.environ.get("HTCGRID_TEST_CHAOS", "3800 20 1").split())

TASK = """#!/bin/sh
me="$HTCGRID_JOB_ID $HTCGRID_TASK_INDEX $HTCGRID_ATTEMPT"
echo "$me began $$" >> marks
echo "$me"
work() {
    for _ in $1; do
        sleep "$2" || { echo "$me cut $$" >> marks; exit 0; }
        echo "$me works $$" >> marks
    done
}
[ $((HTCGRID_TASK_INDEX % 29)) != 0 ] || work "1" 0.2
[ $((HTCGRID_TASK_INDEX % 67)) != 0 ] || work "1 2 3" 0.5
[ "$HTCGRID_TASK_INDEX $HTCGRID_ATTEMPT" != "1 1" ] || work "1 2 3 4 5 6 7 8" 1
echo "$me ended $$" >> marks
[ $((HTCGRID_TASK_INDEX % $1)) != 0 ] || exit 3
[ $((HTCGRID_TASK_INDEX % $2)) != 0 ] || [ $HTCGRID_ATTEMPT != 1 ] || exit 3
"""


# It runs in a scratch directory. Its long output goes to standard error, since the checker reads the other.
DATA_TASK = """#!/bin/sh
{ cat in; echo $HTCGRID_TASK_INDEX; } > out$HTCGRID_TASK_INDEX
seq $((HTCGRID_TASK_INDEX % 10 == 0 ? 300000 : HTCGRID_TASK_INDEX * 100)) >&2
cd "$1" && exec ./task 1000000 1000000
"""


def digest(data):
    return hashlib.sha256(data).hexdigest()


def failures_of_array(index):
    return 1_000_000 if index % 101 == 0 else int(index % 53 == 0)


class Scientist:
    """Tries each command until it is answered, and notes the answers."""

    def __init__(self, user):
        self.user = user
        user.write({"task": TASK, "task.sub": "executable = task\narguments = 1000000 1000000\nqueue\n"})
        user.write({"data-task": DATA_TASK})
        for name in ("task", "data-task"):
            user.site.machine.give(user.work / name, "ann")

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
        elif serial % 5 == 2:
            return self.run_with_data(key, size)
        else:
            asked = Asked(key, size, 1, failures_of_array)
            command = ["submit", "--array", f"1-{size}", "--retries", 1, "--", "./task", 101, 53]
        return self.follow(asked, command)

    def run_with_data(self, key, size):
        data = random.Random(key).randbytes(100_000)
        self.user.write({f"{key}/in": data})
        self.user.site.machine.give(self.user.work / key, "ann")
        program = [self.user.work / "data-task", self.user.work]
        command = ["submit", "--array", f"1-{size}", "--input", "in", "--output", "out{}", "--", *program]
        asked = self.follow(Asked(key, size), command, cwd=self.user.work / key)
        [job, *_] = asked.ids
        lines = [b"%d\n" % number for number in range(1, max(300_000, size * 100) + 1)]
        streams = (lines[: 300_000 if index % 10 == 0 else index * 100] for index in range(1, size + 1))
        asked.digests = {f"out{index}": digest(data + b"%d\n" % index) for index in range(1, size + 1)}
        asked.digests["stderr"] = digest(b"".join(map(b"".join, streams)))
        self.insist("fetch", job, "--to", key)
        asked.received = {path.name: digest(path.read_bytes()) for path in self.user.work.glob(f"{key}/out*")}
        asked.received["stderr"] = digest(self.insist("cat", job, "--stderr").stdout)
        return asked

    def follow(self, asked, command, **options):
        for _ in range(2):
            asked.ids.add(int(self.insist(command[0], "--key", asked.key, *command[1:], **options).stdout))
        [job, *_] = asked.ids
        while not (status := self.ask("status", job))["ended"]:
            asked.seen_ended.append(status["counts"]["done"] + status["counts"]["failed"])
            time.sleep(1)
        asked.told_counts = {state: count for state, count in status["counts"].items() if count}
        return asked

    def insist(self, *command, **options):
        """An upload is refused while the file store is full."""
        while True:
            result = self.user.cli(*command, status=None, **options)
            if result.returncode != 3 and b"has no room" not in result.stderr:
                assert result.returncode == 0, result.stderr
                return result
            time.sleep(0.2)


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


@needs_all
def test_a_restore_under_running_and_cut_off_tasks_doubles_nothing(site):
    def submit(key, *options):
        job = site.ann.submit("--key", key, "--array", "1-4", *options, "--", "./task", 101, 53)
        return Asked(key, 4, ids={job})

    Scientist(site.ann)
    before = submit("before", "--hold")
    [job] = before.ids
    site.primary.back_up()
    site.ann.cli("release", job)
    forgotten = submit("forgotten")
    until(lambda: (site.ann.work / "marks").exists() and f"{job} 1 1 began" in site.ann.read("marks"))
    # The node that has the long task hears nothing of the restore.
    [busy] = [node for node in site.roles["launcher"] if runs_task(node, job, 1)]
    mend = site.network.split([busy.host], [site.hosts["head1"], site.hosts["head2"]])
    site.restore()
    after = submit("after")
    site.ann.cli("release", job)
    site.ann.cli("wait", job, *after.ids)
    mend()
    checker = Checker(site.ann.read("marks").splitlines(), read_records(site.primary.sql))
    assert list(checker.findings_after_a_restore([before, after], forgotten.ids)) == []


def runs_task(launcher, job, index):
    wanted = {"HTCGRID_JOB_ID": str(job), "HTCGRID_TASK_INDEX": str(index)}.items()
    for shepherd in launcher.family()[1:]:
        with contextlib.suppress(psutil.NoSuchProcess):
            if any(wanted <= task.environ().items() for task in shepherd.children()):
                return True
    return False


SOUND = {
    "marks": ["1 1 1 began 7", "1 1 2 began 8", "1 1 2 ended 8", "1 2 1 began 9", "1 2 1 ended 9"],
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
        ({"marks": [*SOUND["marks"], "1 2 1 began 10"]}, "run again without a cause"),
        ({"marks": [*SOUND["marks"], "1 2 2 began 10"]}, "run again without a cause"),
        ({"marks": [*SOUND["marks"], "1 1 1 works 7"]}, "two at once"),
        ({"marks": [*SOUND["marks"], "1 2 1 cut 9"]}, "partial run has a result"),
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


@pytest.mark.parametrize(
    "marks, forgotten, findings",
    [
        (SOUND["marks"], {2}, set()),
        (SOUND["marks"], {1}, {"job number given twice"}),
        ([*SOUND["marks"], "1 2 1 began 10", "1 2 1 works 9"], {2}, {"two at once"}),
    ],
)
def test_the_checker_sees_the_faults_of_a_restore(marks, forgotten, findings):
    _, *records = SOUND.values()
    found = Checker(marks, Records(*records)).findings_after_a_restore([Asked("key", 2, ids={1})], forgotten)
    assert {kind for kind, _ in found} == findings


@pytest.mark.parametrize(
    "received, findings", [({"out1": "a"}, []), ({"out1": "b"}, ["wrong data"]), ({}, ["wrong data"])]
)
def test_the_checker_compares_digests(received, findings):
    marks, *records = SOUND.values()
    asked = Asked("key", 2, ids={1}, told_counts={"done": 2}, digests={"out1": "a"}, received=received)
    assert [kind for kind, _ in Checker(marks, Records(*records)).findings([asked])] == findings
