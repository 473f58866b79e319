"""Measures what the status page's requests cost for a large job, beside a job of a hundredth of its size."""

import collections
import json
import statistics
import subprocess
import time
from typing import Any

from commands import report
from figures import Figure
from homes import connect_to_gateway, fresh_home, simulated_launchers

TASKS = 1_000_000
NODES = 100_000
STEPS = "abcdefghijklmnopqrst"
# A simulated launcher prints a line for each such task, and fails one in a hundred.
PROGRAM = ["print-and-fail-sometimes"]
ROUNDS = 41


class Client:
    def __init__(self) -> None:
        self.connection = connect_to_gateway()

    def ask(self, path: str, body: object = None) -> Any:
        self.connection.request("POST" if body else "GET", f"/v1/{path}", json.dumps(body) if body else None)
        reply = self.connection.getresponse()
        text = reply.read()
        if reply.status != 200:
            raise SystemExit(f"{path}: {text.decode()}")
        return json.loads(text)

    def seconds_for(self, paths: list[str]) -> float:
        began = time.monotonic()
        for path in paths:
            self.ask(path)
        return time.monotonic() - began


def array_of(tasks: int) -> dict[str, object]:
    return {"command": PROGRAM, "array": [{"first": 1, "last": tasks}]}


def chains_of(nodes: int) -> dict[str, object]:
    """Returns a workflow like the Daymet example: the same chain of steps for each of many tiles."""
    tasks = [
        {"name": f"t{tile}_{step}", "after": [f"t{tile}_{STEPS[at - 1]}"] if at else []}
        for tile in range(nodes // len(STEPS))
        for at, step in enumerate(STEPS)
    ]
    return {"command": PROGRAM, "tasks": tasks}


def requests_of_views(job: int) -> dict[str, list[str]]:
    """Returns the requests with which the page draws each view."""
    own = f"jobs/{job}"

    def outputs(indices: range, long: str) -> list[str]:
        return [f"{own}/output?from={index}&to={index}&unfinished=1&long={long}" for index in indices]

    whole_job = [own, f"{own}/why", f"{own}/summary", f"{own}/grouped-graph"]
    one_task = [own, f"{own}/tasks?from=50&limit=1&work=1", f"{own}.50/why", f"{own}.50/stream-files"]
    return {
        "overview": ["info", "history?within=600", "search?limit=16"],
        "job": [*whole_job, f"{own}/tasks?limit=15&joined=1", *outputs(range(1, 16), "end")],
        "failed tasks": [f"{own}/tasks?limit=10&state=failed"],
        "task": [*one_task, *outputs(range(50, 51), "none")],
        "output": [own, f"{own}/output?from=0&to=500&unfinished=1&long=none"],
        "results": [own, f"{own}/results?limit=50"],
    }


def check_counts(client: Client, job: int) -> None:
    counts = +collections.Counter(report("status", str(job))["counts"])
    while (summary := client.ask(f"jobs/{job}/summary"))["ungrouped"]:
        pass
    in_graph: collections.Counter[str] = collections.Counter()
    for group in client.ask(f"jobs/{job}/grouped-graph")["groups"]:
        in_graph += group["counts"]
    grouped = sum(group["tasks"] for group in summary["failures"])
    if grouped != counts["failed"] or (in_graph and in_graph != counts):
        raise SystemExit(f"status has {counts}, but the page has {grouped} failures and the graph {in_graph}")


def measure(description: dict[str, object]) -> dict[str, float]:
    """Runs the job, and returns the median seconds for each view, and the seconds for the very first look."""
    with fresh_home(slots=0), simulated_launchers(4, 500):
        job = Client().ask("jobs", description)["id"]
        subprocess.run(["htcgrid", "wait", str(job)], capture_output=True)
        client, views = Client(), requests_of_views(job)
        seconds = {"first look": client.seconds_for(views["job"])}
        check_counts(client, job)
        rounds = [{view: client.seconds_for(paths) for view, paths in views.items()} for _ in range(ROUNDS)]
        return seconds | {view: statistics.median(one[view] for one in rounds) for view in views}


def main() -> None:
    for title, describe, size in (("tasks", array_of, TASKS), ("nodes", chains_of, NODES)):
        small, large = measure(describe(size // 100)), measure(describe(size))
        print(f"\n{size:,} {title} beside {size // 100:,}; every count equals that of status")
        for view, seconds in large.items():
            detail = f"{seconds * 1000:.1f} ms and {small[view] * 1000:.1f} ms"
            print(Figure(view, [seconds / small[view]], at_most=2, detail=detail))


if __name__ == "__main__":
    main()
