"""What a task inherits from the program that submits it. See cli/submission/environment.cpp."""

from __future__ import annotations

import os
import re
import resource
from collections.abc import Mapping
from pathlib import Path

# These say where a scheduler or a gateway is, which a task may need in order to submit more.
ADDRESS_VARIABLES = b"SLURM_CONF SGE_ROOT SGE_CELL PBS_CONF_FILE HTCGRID_HOME HTCGRID_URL".split()
OUTER_PREFIXES = (
    b"SLURM_ SLURMD_ SRUN_ PBS_ SGE_ COBALT_ LSB_ _CONDOR_ FLUX_JOB_ PMI_ PMIX_ OMPI_COMM_ HTCGRID_".split()
)
GPU_VARIABLES = b"CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES ZE_AFFINITY_MASK".split()
OUTER_RESOURCES = [b"OMP_NUM_THREADS", b"GPU_DEVICE_ORDINAL", *GPU_VARIABLES]
BATCH_JOB_MARKERS = b"SLURM_JOB_ID PBS_JOBID SGE_TASK_ID COBALT_JOBID LSB_JOBID _CONDOR_SCRATCH_DIR".split()
# Outside a batch job these common names are the user's own.
SET_BY_SCHEDULERS = (
    b"TMPDIR TMP TEMP JOB_ID JOB_NAME JOB_SCRIPT NSLOTS NHOSTS NCPUS PE_HOSTFILE QUEUE ENVIRONMENT".split()
)
SET_FOR_EACH_TASK = (
    b"HTCGRID_JOB_ID HTCGRID_TASK_INDEX HTCGRID_ATTEMPT HTCGRID_CPUS HTCGRID_SITE HTCGRID_JOB_CREDENTIAL PWD"
).split()
LIMITED_RESOURCES = "cpu fsize data stack core rss nproc nofile memlock as".split()


def inheritable(environment: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    """Returns the environment without the variables that describe an outer batch job."""
    is_nested = any(name in environment for name in BATCH_JOB_MARKERS)
    unwanted = OUTER_RESOURCES + (SET_BY_SCHEDULERS if is_nested else [])
    return {
        name: value
        for name, value in environment.items()
        if name in ADDRESS_VARIABLES or not (name in unwanted or name.startswith(tuple(OUTER_PREFIXES)))
    }


def current_umask() -> int | None:
    """Reads the umask from /proc, because os.umask changes it for a moment, which other threads would see."""
    try:
        found = re.search(rb"^Umask:\s*(\d+)", Path("/proc/self/status").read_bytes(), re.MULTILINE)
    except OSError:
        return None
    return int(found[1], 8) if found else None


def current_soft_limits() -> list[dict[str, object]]:
    numbers = {name: getattr(resource, f"RLIMIT_{name.upper()}") for name in LIMITED_RESOURCES}
    limits = {name: resource.getrlimit(number) for name, number in numbers.items()}
    return [{"resource": name, "value": None if soft < 0 else soft} for name, (soft, _) in limits.items()]


def own_task() -> dict[str, int] | None:
    """Returns the task that this process belongs to, if any."""
    job, index = os.environ.get("HTCGRID_JOB_ID", ""), os.environ.get("HTCGRID_TASK_INDEX", "")
    is_task = job.isdecimal() and index.isdecimal() and int(job) > 0
    return {"job": int(job), "index": int(index)} if is_task else None
