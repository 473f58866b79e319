"""Runs the job that --start-with names. The other arguments are Toil's own."""

import os
import time

from toil.common import Toil
from toil.job import Job


def square(number):
    return number * number, os.environ["HTCGRID_CPUS"]


def squares(job):
    return [job.addChildFn(square, number, cores=number).rv() for number in (1, 2)]


def bad(job):
    os._exit(3)


def long(job):
    time.sleep(1000)


if __name__ == "__main__":
    parser = Job.Runner.getDefaultArgumentParser()
    parser.add_argument("--start-with", choices=["squares", "bad", "long"])
    options = parser.parse_args()
    with Toil(options) as toil:
        print(toil.start(Job.wrapJobFn(globals()[options.start_with])))
