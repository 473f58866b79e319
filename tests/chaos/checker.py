"""Compares what clients were told, what tasks wrote and what is recorded, with none of htcgrid's code."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby

MISHAPS = ("launcher_lost", "launcher_stopped")


@dataclass
class Asked:
    """A job as it was submitted. A task fails at its first `failures(index)` attempts."""

    key: str
    tasks: int
    retries: int = 0
    failures: object = lambda index: 0
    edges: list = field(default_factory=list)
    prints: bool = True
    ids: set = field(default_factory=set)  # Those that were acknowledged for it.
    seen_ended: list = field(default_factory=list)  # How many tasks each look at it showed as ended.
    told_counts: dict = None  # At its end.
    digests: dict = field(default_factory=dict)  # What its long output and files must be, by a name of each.
    received: dict = field(default_factory=dict)  # The digests of what its client has got.


@dataclass
class Records:
    jobs: dict  # Key by id.
    states: list  # Job, index, state.
    attempts: list  # Job, index, number, reason, exit code.
    endings: list  # Job and index of each event that ends a task.
    outputs: dict  # By job, index and number.


def read_records(query):
    def rows(text):
        return [
            tuple(int(word) if word.isdigit() else word for word in line.split("|"))
            for line in query(text).splitlines()
        ]

    each = "generate_series(first_index, last_index, step) as index"
    printed = "rtrim(encode(string_agg(data, '' order by byte_offset), 'escape'), E'\\n')"
    return Records(
        dict(rows("select id, key from job")),
        rows(f"select job_id, index, state from task_span, {each}"),
        rows("select job_id, task_index, number, reason, exit_code from attempt order by 1, 2, 3"),
        rows(f"select job_id, index from event, {each} where state >= 'done'"),
        {
            row[:3]: row[3]
            for row in rows(
                f"select job_id, task_index, attempt, {printed} from output_chunk "
                "where output_number = 1 group by 1, 2, 3"
            )
        },
    )


class Checker:
    """`marks` are the lines that tasks appended to one file: job, index, attempt, a word, and the task's pid.

    The word is "began", "works", "cut" if its work was cut short, or "ended".
    """

    def __init__(self, marks, records):
        self.records = records
        self.marks, self.runs = defaultdict(list), defaultdict(set)
        self.processes = defaultdict(list)  # For each task, which process wrote each of its marks.
        for position, line in enumerate(marks):
            *numbers, what, pid = line.split()
            job, index, attempt = map(int, numbers)
            self.marks[job, index, attempt, what].append(position)
            self.runs[job, index].add(attempt)
            self.processes[job, index].append((attempt, pid))
        self.states, self.histories = defaultdict(list), defaultdict(list)
        for job, index, state in records.states:
            self.states[job, index].append(state)
        for job, index, *attempt in records.attempts:
            self.histories[job, index].append(attempt)
        self.endings = Counter(records.endings)

    def findings(self, jobs):
        """Each is a kind and a subject."""
        if sorted(self.records.jobs.values()) != sorted(asked.key for asked in jobs):
            yield "lost or doubled", "some job"
        for asked in jobs:
            [job, *others] = asked.ids
            if others or self.records.jobs.get(job) != asked.key:
                yield "lost or doubled", asked.key
            states = Counter(
                state for index in range(1, asked.tasks + 1) for state in self.states[job, index]
            )
            if states != asked.told_counts or asked.seen_ended != sorted(asked.seen_ended):
                yield "told otherwise", asked.key
            for name, digest in asked.digests.items():
                if asked.received.get(name) != digest:
                    yield "wrong data", f"{name} of job {job}"
            for index in range(1, asked.tasks + 1):
                yield from ((kind, f"{job}.{index}") for kind in self.faults_of(asked, job, index))
            for parent, child in asked.edges:
                ended = self.marks[job, parent, len(self.histories[job, parent]), "ended"]
                began = [
                    place for run in self.runs[job, child] for place in self.marks[job, child, run, "began"]
                ]
                if began and not (ended and ended[0] < min(began)):
                    yield "began before its parent", f"{job}.{child}"

    def findings_after_a_restore(self, jobs, forgotten_ids):
        """The records have lost part of the history, so only what the tasks did is judged."""
        for asked in jobs:
            [job] = asked.ids
            if job in forgotten_ids:
                yield "job number given twice", asked.key
            for index in range(1, asked.tasks + 1):
                subject = f"{job}.{index}"
                if self.overlaps(job, index):
                    yield "two at once", subject
                if self.states[job, index] != ["done"] or not any(
                    self.marks[job, index, run, "ended"] for run in self.runs[job, index]
                ):
                    yield "lost", subject

    def overlaps(self, job, index):
        """Whether one of its processes wrote a mark after a later one had begun."""
        turns = [process for process, _ in groupby(self.processes[job, index])]
        return len(turns) != len(set(turns))

    def faults_of(self, asked, job, index):
        states, history = self.states[job, index], self.histories[job, index]
        if not history or not states or states[0] not in ("done", "failed"):
            yield "lost"
            return
        *earlier, (last, reason, exit_code) = history
        if len(states) > 1 or self.endings[job, index] != 1 or any(not cause for _, cause, _ in earlier):
            yield "two results"
        numbers = [attempt[0] for attempt in history]
        own_failures = sum(cause not in MISHAPS for _, cause, _ in earlier)
        has_twice_begun = any(len(self.marks[job, index, number, "began"]) > 1 for number in numbers)
        if (
            has_twice_begun
            or own_failures > asked.retries
            or self.runs[job, index] - set(numbers)
            or numbers != list(range(1, last + 1))
        ):
            yield "run again without a cause"
        if self.overlaps(job, index):
            yield "two at once"
        for number, cause, code in history:
            if cause not in MISHAPS and self.marks[job, index, number, "cut"]:
                yield "partial run has a result"
            real = ("exit", 3) if number <= asked.failures(index) else ("", 0)
            if cause not in MISHAPS and (
                (cause, code) != real or not self.marks[job, index, number, "ended"]
            ):
                yield "wrong result"
        if (
            reason in MISHAPS
            or states[0] != ("failed" if reason else "done")
            or (reason and own_failures < asked.retries)
        ):
            yield "wrong result"
        if asked.prints and self.records.outputs.get((job, index, last)) != f"{job} {index} {last}":
            yield "wrong output"
