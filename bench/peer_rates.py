"""Tasks a second of other task runners, from the first submission to the last result, with workers connected.

Usage: python peer_rates.py {taskvine|workqueue|parsl|dask} COUNT SLOTS [calls]
With `calls`, the last two run a trivial function in place of a program.
It needs conda-forge's ndcctools, parsl and distributed, with their bin/ on the PATH. TaskVine and Work Queue
listen on every address.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

PROGRAM = "/bin/true"


def warm_rate(run_tasks: Callable[[int], list[Any]], count: int) -> float:
    """`run_tasks` returns their exit statuses."""
    run_tasks(8)
    began = time.monotonic()
    if run_tasks(count) != [0] * count:
        raise SystemExit("not every task has succeeded")
    return count / (time.monotonic() - began)


def cctools_rate(manager: Any, make_task: Callable[[], Any], worker: str, count: int, slots: int) -> float:
    def run_tasks(tasks: int) -> list[Any]:
        for _ in range(tasks):
            manager.submit(make_task())
        results = []
        while not manager.empty():
            if task := manager.wait(5):
                results.append(0 if task.result in (0, "success") else 1)
        return results

    command = [worker, f"--cores={slots}", "127.0.0.1", str(manager.port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            return warm_rate(run_tasks, count)
        finally:
            process.terminate()


def taskvine(count: int, slots: int) -> float:
    vine = import_module("ndcctools.taskvine")
    return cctools_rate(vine.Manager(0), lambda: vine.Task(PROGRAM, cores=1), "vine_worker", count, slots)


def workqueue(count: int, slots: int) -> float:
    queue = import_module("ndcctools.work_queue")

    def make_task() -> Any:
        task = queue.Task(PROGRAM)
        task.specify_cores(1)
        return task

    return cctools_rate(queue.WorkQueue(0), make_task, "work_queue_worker", count, slots)


def call(program: str) -> int:
    import subprocess  # It runs in a worker that has not seen this module.

    return subprocess.call([program])


def do_nothing(_: str) -> int:
    return 0


FUNCTION = do_nothing if sys.argv[4:] == ["calls"] else call


def parsl(count: int, slots: int) -> float:
    library = import_module("parsl")
    executor = library.HighThroughputExecutor(
        address="127.0.0.1", max_workers_per_node=slots, prefetch_capacity=16
    )
    app = library.python_app(FUNCTION)
    with library.load(library.Config(executors=[executor], initialize_logging=False)):
        return warm_rate(lambda tasks: [one.result() for one in [app(PROGRAM) for _ in range(tasks)]], count)


def dask(count: int, slots: int) -> float:
    options = {"n_workers": slots, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with import_module("distributed").Client(**options) as client:
        return warm_rate(
            lambda tasks: list(client.gather(client.map(FUNCTION, [PROGRAM] * tasks, pure=False))), count
        )


if __name__ == "__main__":
    peer = {"taskvine": taskvine, "workqueue": workqueue, "parsl": parsl, "dask": dask}[sys.argv[1]]
    print(f"{peer(int(sys.argv[2]), int(sys.argv[3])):.0f}")
