"""Tells, before a job is queued, whether its holds fit in Slurm's time limit."""

import math

from runner.jobs.spelling import duration_text
from runner.model.job import Job
from runner.slurm.options import seconds_in, task_options, warning_seconds


def time_limit_warning(job: Job) -> str | None:
    """Return a warning if the holds of a ``total_duration`` may outlast a task, or else None."""
    total_s, options = job.timing.total_duration_s, task_options(job.slurm)
    if total_s is None:
        return None
    holds = f"the job's total_duration is {duration_text(total_s)}"
    advice = f"Give --time {_ample_limit(total_s, len(job.cases))} or more."
    if "--time" not in options:
        return f"{holds}, and the partition's default time limit may be less. {advice}"
    limit_s = seconds_in(options["--time"])
    if limit_s is None:
        return None
    usable_s = max(limit_s - warning_seconds(limit_s), 0)
    if total_s < usable_s:
        return None
    stops = f"{holds}, and a task stops after {duration_text(usable_s)}"
    if total_s < usable_s * (job.slurm.requeues + 1):
        return f"{stops}, so it must requeue, and the GPUs cool down meanwhile. {advice}"
    return f"{stops}, so it cannot finish, even with its requeues. {advice}"


def _ample_limit(total_s: float, case_count: int) -> str:
    """Return a limit for sbatch with room for starting, stopping and setting up each case."""
    hours, minutes = divmod(math.ceil((total_s + 10 * case_count) / 60) + 5, 60)
    return f"{hours:02}:{minutes:02}:00"
