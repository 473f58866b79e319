"""Has a block of workers fail, and then runs apps on another, which Parsl cancels at the end."""

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.executors.errors import BadStateException
from parsl.launchers import SrunLauncher
from parsl.providers import SlurmProvider


class QuickSlurmProvider(SlurmProvider):
    status_polling_interval = 0.5  # It is 60 seconds otherwise, and the constructor has no setting for it.


def load(**settings):
    provider = QuickSlurmProvider(launcher=SrunLauncher(), init_blocks=0, max_blocks=1, **settings)
    executor = HighThroughputExecutor(provider=provider, address="127.0.0.1", max_workers_per_node=1)
    return parsl.load(parsl.Config(executors=[executor], strategy_period=0.5))


@parsl.python_app
def square(number):
    return number * number


@parsl.python_app
def add(*numbers):
    import os

    return sum(numbers), os.environ["HTCGRID_JOB_ID"], os.environ["SLURM_PROCID"]


# An executor that has failed can keep Parsl from starting another's blocks, so each has a run of its own.
with load(worker_init="exit 3"):
    failure = square(0).exception()
assert isinstance(failure, BadStateException) and "workers failed to register" in str(failure), failure

with load():
    print(*add(*map(square, range(4))).result())
