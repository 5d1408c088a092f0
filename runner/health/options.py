"""What a check is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from runner.model.job_request import JobRequest

#: The word for ``--devices`` that means the GPUs which Slurm gave to the job.
JOBS_OWN = "job"


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckOptions:
    """The argument and the flags of ``check``."""

    job: JobRequest
    #: How many GPUs the node should have.
    gpus: int | None
    #: As ``Job.devices``, or ``JOBS_OWN``. None leaves it to the job.
    devices: str | tuple[int, ...] | None
    baseline: tuple[Path, ...]
    timeout_s: float
    #: A folder, or a path ending in ``.jsonl``. None keeps no log.
    output: Path | None
    #: The folder for locks, and for what is known of memory errors.
    state: Path
    accept_memory_errors: bool
