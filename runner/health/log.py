"""Writes a check's log. It is that of a run, with the verdict in its notices and its end."""

from collections import Counter
from pathlib import Path

from runner.errors import InputError
from runner.execution import resume
from runner.execution.job_record import job_record
from runner.execution.run_log import log_path, start_record
from runner.health.one_round import KeepingRecorder
from runner.health.verdict import Verdict
from runner.logs.write import LogWriter
from runner.model.job import Job
from runner.model.plan import Plan


def new_log_path(job: Job, output: Path) -> Path:
    """Return where the check's log will go. Raises InputError if a file is there already."""
    path = log_path(job, output)
    if path.exists():
        raise InputError(f"-o {output} exists, and a log is never overwritten. Give a folder.")
    return path


def write_log(
    path: Path,
    plan: Plan,
    recorder: KeepingRecorder,
    environment: dict[str, str],
    verdict: Verdict,
    elapsed_s: float,
) -> None:
    """Write the first round's results and the verdict. Raises RunnerError if that fails."""
    start = start_record(plan, job_record(plan.job), environment)
    cases = start["cases"]
    rows = sorted(recorder.rows, key=resume.key_of)
    with LogWriter.create(path) as log:
        log.write("run_start", **start)
        for event, fields in recorder.events:
            if event != "block_start":
                log.write(event, **fields)
        for row in rows:
            log.write("result", **row)
        for text in (verdict.line, *map(str, verdict.ranked)):
            log.write("notice", text=text)
        log.write(
            "run_end",
            attempt=1,
            counts=dict(Counter(row["status"] for row in rows)),
            ended="finished" if len(rows) == cases else "interrupted",
            signal=None,
            complete=len(rows) == cases,
            missing=cases - len(rows),
            regressions=None,
            observations=[each.as_row() for each in verdict.ranked],
            exit_code=int(verdict.exit_code),
            elapsed_s=round(elapsed_s, 3),
        )
