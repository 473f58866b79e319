"""Measures work that carries data, and tasks of each kind, beside the tools that users have today."""

import json
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from commands import PROGRAM, output_of, report, timed
from figures import Figure, ratios
from homes import fresh_home, quietly, seconds_to_run
from speed import alternate
from workflows import write_dag

ROUNDS = 3


def timed_with_sync(command: str) -> float:
    """The clock starts with nothing left to write, and stops when the command's files are durable."""
    output_of("sh", "-c", "rm -f out; sync")
    return timed("bash", "-c", f"{command} && sync")


def compare(title: str, yardstick: str, command: str, at_most: float, expected: str) -> Figure:
    """Both commands write the file `out`, which must be the same as what `expected` prints."""

    def ours() -> float:
        seconds = timed_with_sync(command)
        output_of("bash", "-c", f"cmp out <({expected})")
        for job in report("list")["jobs"]:
            quietly("htcgrid", "purge", job["id"])
        return seconds

    theirs, own = alternate(lambda: timed_with_sync(yardstick), ours, rounds=ROUNDS)
    detail = f"{median(own):.2f} and {median(theirs):.2f} s"
    return Figure(title, ratios(own, theirs), at_most=at_most, detail=detail)


def write_lines(name: str, megabytes: int) -> None:
    """The lines are random, so that no compression helps."""
    rng = random.Random(1)
    with open(name, "w") as file:
        for _ in range(megabytes):
            file.write(rng.randbytes(495_000).hex("\n", 50) + "\n")


def files() -> Iterator[Figure]:
    with fresh_home():
        write_lines("in", 1000)
        command = "htcgrid run --input in --output out -- cp in out"
        yield compare("1 GB in and out, over cp", "cp in out", command, 5, "cat in")


def farm() -> Iterator[Figure]:
    with fresh_home():
        write_lines("in", 200)
        command = "htcgrid farm -i in -o out --size {} -- cat 2>/dev/null"
        pipe = "parallel -j2 --pipe -k --block 1M cat <in >out"
        yield compare("Farm of 1M over parallel --pipe", pipe, command.format("1M"), 1, "cat in")
        parts = "parallel -j2 --pipepart -a in -k --block 10M cat >out"
        yield compare("Farm of 10M over --pipepart", parts, command.format("10M"), 1.25, "cat in")


def output(tasks: int = 1000) -> Iterator[Figure]:
    with fresh_home():
        write_lines("in", 1)
        program = "head -c 200000 in"
        each = f"seq {tasks} | xargs -I{{}}"
        command = f"htcgrid run --array 1-{tasks} -- {program} >out"
        yield compare(
            "200 kB each, over xargs", f"{each} -P2 {program} >out", command, 1.5, f"{each} {program}"
        )


def kinds(tasks: int = 5000) -> Iterator[Figure]:
    def rate(*command: object) -> Callable[[], float]:
        return lambda: tasks / timed("htcgrid", *command)

    array = ("--array", f"1-{tasks}", "--", PROGRAM)
    runners = {
        "With --memory": rate("run", "--memory", "10M", *array),
        "With --input": rate("run", "--input", "small", *array),
        "A wide DAG": rate("dag", "x.dag", "--wait"),
        "Tasks that all differ": rate("run", "--tasks", "tasks.jsonl"),
    }
    with fresh_home():
        Path("small").write_text("input\n")
        write_dag(tasks, [])
        # With just one argument, true would first load its locale.
        lines = (json.dumps({"command": [PROGRAM, "task", str(index)]}) + "\n" for index in range(tasks))
        Path("tasks.jsonl").write_text("".join(lines))
        ceiling, *ours = alternate(
            lambda: float(output_of("spawn_ceiling", tasks, 2, PROGRAM)), *runners.values(), rounds=ROUNDS
        )
    for name, rates in zip(runners, ours):
        yield Figure(f"{name}, over spawn_ceiling", ratios(rates, ceiling), at_least=0.85)


def many_requests(jobs: int = 2000) -> Iterator[Figure]:
    """The jobs wait for an empty pool, and all run once it is filled."""

    def seconds(memory_step: int) -> tuple[float, float]:
        with fresh_home():
            quietly("htcgrid", "resource", "set", "turn", 0)
            script = """for ((i = 0; i < $1; i++)); do
                htcgrid submit --resource turn=1 --memory $((10000 + i * $2))K -- "$3" || exit; done"""
            output_of("bash", "-c", script, "bash", jobs, memory_step, PROGRAM)
            other_work = seconds_to_run(2000, PROGRAM)
            began = time.monotonic()
            quietly("htcgrid", "resource", "set", "turn", 1000)
            quietly("htcgrid", "wait", *range(1, jobs + 1))
            return time.monotonic() - began, other_work

    alike, different = seconds(0), seconds(1)
    for title, ours, baseline in zip(
        ("Jobs of different memory", "Other work beside them"), different, alike
    ):
        detail = f"{ours:.1f} and {baseline:.1f} s"
        yield Figure(f"{title}, over alike", [ours / baseline], at_most=1.5, detail=detail)


def stall(nodes: int = 100_000) -> Iterator[Figure]:
    """Times single tasks while the first node of a chain fails, and all the others are cancelled."""
    with fresh_home():
        write_dag(nodes, [1])
        Path("fail").write_text("#!/bin/sh\nuntil [ -e go ]; do sleep 0.01; done; exit 1\n")
        Path("fail").chmod(0o755)
        with open("x.dag", "a") as dag:
            dag.write("SCRIPT PRE n0 fail\n")
        job = output_of("htcgrid", "dag", "x.dag")
        usual = median(timed("htcgrid", "run", "--", PROGRAM) for _ in range(21))
        Path("go").touch()
        times = [timed("htcgrid", "run", "--", PROGRAM)]
        while report("status", job)["ended"] is None:
            times.append(timed("htcgrid", "run", "--", PROGRAM))
    detail = f"a task usually takes {usual * 1000:.0f} ms"
    yield Figure("Longest stall by a DAG, in seconds", [max(times)], at_most=0.4, detail=detail)
