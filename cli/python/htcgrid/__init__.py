"""Run many tasks through an htcgrid gateway.

    job = htcgrid.Client().map(["wc", "-w", "{}"], paths)
    for output in job.output():
        print(output.task.input, output.text)

Only the names here are public.
"""

from ._client import Client
from ._errors import Error, Failed, IncompleteOutput
from ._executor import Executor
from ._job import Job
from ._options import Options, TaskSpec
from ._records import Output, State, Status, Task

__all__ = [
    "Client",
    "Error",
    "Executor",
    "Failed",
    "IncompleteOutput",
    "Job",
    "Options",
    "Output",
    "State",
    "Status",
    "Task",
    "TaskSpec",
]
