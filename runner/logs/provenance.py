"""Where and under what a run happens: host, scheduler, and the variables that matter."""

import os
import re
from collections.abc import Mapping
from typing import Any

from runner.model.variables import CHOOSES_DEVICES

#: Variables that choose devices, libraries, kernels, precision or threads. No others are logged,
#: since a log gets shared and an environment holds secrets.
_LOGGED = re.compile(
    rf"{CHOOSES_DEVICES.pattern}|CUDA_MODULE_LOADING"
    r"|(ROCM|CUDA)_(PATH|HOME)|LD_LIBRARY_PATH|LD_PRELOAD|NVIDIA_TF32_OVERRIDE"
    r"|(ROCBLAS|HIPBLASLT|TENSILE|HSA|CUBLAS|CUBLASLT|OPENBLAS)_\w+"
    r"|HIP_FORCE_DEV_KERNARG|(HIP|CUDA)_LAUNCH_BLOCKING|GPU_MAX_HW_QUEUES"
    r"|(OMP|MKL)_NUM_THREADS|OMP_PROC_BIND|OMP_PLACES"
)
#: Those of them that only make a library say more.
_CALL_LOGGING = re.compile(r"\w+_(LOG\w*|LAYER|VERBOSE)")

#: Each scheduler's variables, under our names. The first shows that the scheduler is there.
_SCHEDULERS = {
    "slurm": {
        "job_id": "SLURM_JOB_ID",
        "array_job_id": "SLURM_ARRAY_JOB_ID",
        "array_task_id": "SLURM_ARRAY_TASK_ID",
        "restarts": "SLURM_RESTART_COUNT",
        "queue": "SLURM_JOB_PARTITION",
        "cluster": "SLURM_CLUSTER_NAME",
        "node": "SLURMD_NODENAME",
        "gpus": "SLURM_JOB_GPUS",
    },
    "pbs": {"job_id": "PBS_JOBID", "array_task_id": "PBS_ARRAY_INDEX", "queue": "PBS_QUEUE"},
    "lsf": {"job_id": "LSB_JOBID", "array_task_id": "LSB_JOBINDEX", "queue": "LSB_QUEUE"},
    # Inside a batch job, FLUX_JOB_ID counts within that job's own instance, and so can repeat.
    "flux": {
        "job_id": "FLUX_JOB_ID",
        "enclosing_id": "FLUX_ENCLOSING_ID",
        "array_task_id": "FLUX_JOB_CC",
    },
}


def host_name() -> str:
    """Return this host's name. Slurm's name for it comes first, since admins drain by that."""
    return os.environ.get("SLURMD_NODENAME") or os.uname().nodename


def logged_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """Return those of the variables that a log may hold."""
    return {name: environment[name] for name in sorted(environment) if _LOGGED.fullmatch(name)}


def variants_of(start: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the ``variants`` of a ``run_start``, which is empty if the job has none."""
    variants = _mapping(start.get("variants"))
    return {name: _mapping(each) for name, each in variants.items()}


def variables_of(start: Mapping[str, Any], variant: str | None = None) -> dict[str, str]:
    """Return the variables that a ``run_start`` holds for one variant's workers, or for all."""
    source = variants_of(start).get(variant or "", start)
    return {name: str(text) for name, text in _mapping(source.get("environment")).items()}


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def hides_devices(environment: Mapping[str, object]) -> bool:
    """Return whether a variable chooses among the host's devices, and not just their order."""
    return any(CHOOSES_DEVICES.fullmatch(name) for name in environment if "ORDER" not in name)


def only_logs_calls(name: str) -> bool:
    return bool(_CALL_LOGGING.fullmatch(name))


def steering_variables(logged: Mapping[str, object]) -> dict[str, str]:
    """Return the logged variables that can change a kernel or its time on a given device."""
    return {
        name: str(value)
        for name, value in logged.items()
        if not CHOOSES_DEVICES.fullmatch(name) and not only_logs_calls(name)
    }


def scheduler_ids() -> dict[str, str] | None:
    """Return the scheduler's name and its ids for this job, or None outside a scheduler."""
    for name, variables in _SCHEDULERS.items():
        if variables["job_id"] in os.environ:
            found = {key: os.environ[v] for key, v in variables.items() if v in os.environ}
            return {"name": name, **found}
    return None


def submission_id() -> str | None:
    """Return the id that the runs of one night share, if there is one."""
    return os.environ.get("GEMM_RUNNER_SUBMISSION_ID") or None
