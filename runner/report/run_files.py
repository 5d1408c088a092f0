"""Finds the files that belong to a run: its job, its tuning tables and Slurm's output."""

import os.path
from pathlib import Path

from runner.analysis.series import Series
from runner.errors import InputError
from runner.formats.job_file import is_tuned
from runner.logs.layout import FROZEN_JOB, OUTPUT_FOLDER
from runner.logs.runs import RunInfo


def _is_file(path: str | Path) -> bool:
    """Like ``Path.is_file``, but false for a path that may not be read or is too long."""
    return os.path.isfile(path)  # noqa: PTH113


def task_output(folder: Path, log_name: str) -> Path | None:
    """Return Slurm's output for the task that writes this log, if there is any."""
    task = log_name.removesuffix(".gz").removesuffix(".jsonl")
    output = folder / OUTPUT_FOLDER / f"{task}.out"
    return output if _is_file(output) else None


class JobFiles:
    """The job files of some runs. Each is read once, and only if a result was tuned."""

    def __init__(self) -> None:
        self._tables: dict[tuple[Path, str | None], tuple[Path, ...]] = {}

    @staticmethod
    def job_of(run: RunInfo) -> Path | None:
        """Return the run's job file, if it is still there. A frozen copy comes first."""
        if run.submission_id and _is_file(run.folder / FROZEN_JOB):
            return run.folder / FROZEN_JOB
        return Path(run.job_file) if run.job_file and _is_file(run.job_file) else None

    def tables_of(self, series: Series) -> tuple[Path, ...] | None:
        """Return the tuning tables that a result needs. None if its table cannot be found."""
        if not is_tuned(series.row):
            return ()
        job = series.run and self.job_of(series.run)
        if not job:
            return None
        key = job, series.row.get("variant")
        if key not in self._tables:
            self._tables[key] = _read_tables(*key)
        # --tuning may have replaced the job's own tables.
        source = f"{series.row['tuning']} "
        is_named = any(f": {table.name} " in source for table in self._tables[key])
        return self._tables[key] if is_named else None


def _read_tables(path: Path, variant: str | None) -> tuple[Path, ...]:
    from runner.jobs.load import load_job

    try:
        job = load_job(path)
    except InputError:
        return ()
    return job.under(variant).tuning if variant in job.variant_names else ()
