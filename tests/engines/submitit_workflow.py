"""Runs a job that requeues itself, an array, a job that fails, and a job that is cancelled."""

import os
import time

import submitit
from submitit.core.utils import FailedJobError


class Resumable:
    """It ends only once it has been started again from its checkpoint."""

    def __call__(self, progress):
        if progress == "fresh":
            time.sleep(1000)
        return progress, os.environ["SLURM_RESTART_COUNT"]

    def checkpoint(self, progress):
        return submitit.helpers.DelayedSubmission(self, "resumed")


def square(number):
    return number * number, submitit.JobEnvironment().array_task_id


def executor(**settings):
    made = submitit.AutoExecutor("logs")
    assert made.cluster == "slurm"
    made.update_parameters(mem_gb=1, **settings)
    return made


def await_state(job, state):
    while job.get_info().get("State") != state:
        time.sleep(0.2)


# The signal comes 50 seconds before the limit of one minute, which leaves Python 10 seconds to start.
resumable = executor(timeout_min=1, slurm_signal_delay_s=50).submit(Resumable(), "fresh")

array = executor(slurm_array_parallelism=2).map_array(square, range(3))
assert [job.result() for job in array] == [(0, "0"), (1, "1"), (4, "2")]
await_state(array[2], "COMPLETED")

bad = executor().submit(divmod, 1, 0)
assert isinstance(bad.exception(), FailedJobError) and "ZeroDivisionError" in str(bad.exception())
await_state(bad, "FAILED")

long = executor().submit(time.sleep, 1000)
await_state(long, "RUNNING")
long.cancel()
await_state(long, "CANCELLED")

assert resumable.result() == ("resumed", "1")
await_state(resumable, "COMPLETED")
