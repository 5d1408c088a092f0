"""The functions that Python users get. Each raises RunnerError for what a user can mend."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runner.errors import InputError
from runner.execution.progress import Progress
from runner.execution.run import Run, RunOptions, run_job
from runner.execution.stop import stop_on_signals
from runner.execution.variant_devices import find_devices
from runner.jobs.load import load_job
from runner.logs.read import read_log
from runner.model.job import Job
from runner.model.rows import Row, plan_row
from runner.planning.floors import device_to_plan_for
from runner.planning.variants import FoundDevices, plan_job, read_tuning_tables

if TYPE_CHECKING:
    from runner.analysis.comparison import Comparison

__all__ = ["compare", "load_job", "plan", "read_log", "run"]

StrPath = str | os.PathLike[str]


def plan(job: Job | StrPath, *, arch: str | None = None) -> list[Row]:
    """Return the rows of ``gemm-runner plan --format json``, for this machine or for ``arch``."""
    job = _job(job)
    found = FoundDevices.alike(job, [device_to_plan_for(job, arch)]) if arch else find_devices(job)
    made = plan_job(job, found, read_tuning_tables(job))
    return [plan_row(planned, each) for planned, each in made.cases_in_order()]


def run(
    job: Job | StrPath,
    output: StrPath = "results",
    *,
    resume: bool = False,
    shard: tuple[int, int] | None = None,
    strict: bool = False,
    baseline: StrPath | Sequence[StrPath] = (),
) -> Run:
    """Run a job as ``gemm-runner run`` does, without printing, and return how it stands."""
    options = RunOptions(Path(output), resume, shard, strict, _paths(baseline))
    with stop_on_signals() as stop:
        return run_job(_job(job), options, stop, Progress())


def compare(
    base: StrPath | Sequence[StrPath],
    new: StrPath | Sequence[StrPath],
    *,
    threshold: float | None = None,
) -> "Comparison":
    """Compare logs, or folders of them, as ``gemm-runner compare`` does.

    ``threshold`` is a fraction: 0.1 is 10%. By default it depends on the base's history.
    """
    from runner.analysis.compare import compare_logs

    if threshold is not None and threshold >= 1:
        raise InputError(f"threshold is a fraction: for {threshold:g}%, give {threshold / 100:g}.")
    return compare_logs(_paths(base), _paths(new), threshold=threshold)


def _job(job: Job | StrPath) -> Job:
    return job if isinstance(job, Job) else load_job(os.fspath(job))


def _paths(paths: StrPath | Sequence[StrPath]) -> tuple[Path, ...]:
    return (Path(paths),) if isinstance(paths, str | os.PathLike) else tuple(map(Path, paths))
