"""Computes on one worker, has that worker die, and cancels a second one that is held in the queue."""

import os

import dask
from dask_jobqueue import SLURMCluster
from distributed import Client, KilledWorker


def cluster(**settings):
    on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return SLURMCluster(
        cores=1, memory="1GB", nanny=False, log_directory="logs", scheduler_options=on_loopback, **settings
    )


dask.config.set({"distributed.scheduler.allowed-failures": 0})
with cluster(n_workers=1) as working, Client(working) as client:
    squares = client.map(lambda number: number * number, range(4))
    print(client.submit(sum, squares).result(), client.submit(os.getenv, "HTCGRID_JOB_ID").result())
    del squares
    assert isinstance(client.submit(os._exit, 3).exception(), KilledWorker)
    # The cluster cancels its jobs as it closes, which could come before the worker's exit is recorded.
    os.system("htcgrid wait 1 >&2")

# A running worker is asked to leave before its job is cancelled, so its job may end either way.
cluster(n_workers=1, job_extra_directives=["--hold"]).close()
