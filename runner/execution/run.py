"""One attempt at a run, from opening its log to closing it."""

import contextlib
import os
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from runner import __version__
from runner.errors import ExitCode, InputError
from runner.execution import resume
from runner.execution.device_finder import DeviceFinder
from runner.execution.job_record import job_hash, job_record
from runner.execution.launcher import WorkerLauncher
from runner.execution.measuring import announce, measure_plan, without_cases
from runner.execution.process import WorkerProcess
from runner.execution.progress import Progress
from runner.execution.recorder import Recorder
from runner.execution.review import open_baseline, review
from runner.execution.stop import Stop, StoppedError
from runner.logs import provenance
from runner.logs.read import Log, read_log
from runner.logs.write import LogWriter
from runner.model.job import Job
from runner.model.outcomes import NEVER_RAN, is_bad_result
from runner.model.plan import Plan
from runner.model.rows import Row
from runner.planning.planner import make_plan
from runner.planning.tuning_db import read_tuning_table


@dataclass(frozen=True, slots=True)
class RunOptions:
    """The flags of ``run`` that are not part of the job."""

    #: A folder, or a path ending in ``.jsonl``.
    output: Path = Path("results")
    resume: bool = False
    shard: tuple[int, int] | None = None
    strict: bool = False
    baseline: tuple[Path, ...] = ()


@dataclass(frozen=True, slots=True)
class Run:
    """A run as it stands after an attempt."""

    path: Path
    #: The results of all its attempts, by device and then in the job's order.
    results: list[Row]
    #: How many results it still lacks.
    missing: int
    complete: bool
    #: A line for each regression against the baseline. None if there was no baseline.
    regressions: list[str] | None
    exit_code: ExitCode
    #: The signal that interrupted it.
    signal: str | None = None


def run_job(
    job: Job,
    options: RunOptions,
    stop: Stop,
    progress: Progress,
    early: WorkerProcess | None = None,
) -> Run:
    """Run a job, or go on with its run. ``early`` is a worker that has been started already."""
    path = _log_path(job, options)
    existed = path.exists()
    with contextlib.closing(WorkerLauncher(job, stop, early)) as launcher:
        attempt = _Attempt(launcher, options, progress)
        with LogWriter.reopen(path) if options.resume else LogWriter.create(path) as log:
            try:
                return attempt.run(log)
            finally:
                if not existed and not path.stat().st_size:  # It never began.
                    path.unlink()


def _log_path(job: Job, options: RunOptions) -> Path:
    """Return the log that ``-o`` names, or a new unique name in the folder that it names."""
    if options.output.suffix.lower() == ".jsonl":
        return options.output
    if options.output.suffix.lower() in (".csv", ".json") and not options.output.is_dir():
        raise InputError(
            f"-o {options.output}: give a folder, or a log's name ending in .jsonl. "
            "For CSV or JSON on standard output, use --format."
        )
    if options.resume:
        raise InputError("--resume needs the log's own path: add -o PATH.jsonl")
    shard = "-{}of{}".format(*options.shard) if options.shard else ""
    name = f"{job.name[:60]}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{provenance.host_name()}{shard}"
    plain = re.sub(r"[^A-Za-z0-9_.-]+", "_", name).lstrip(".-")
    return options.output / f"{plain}-{os.urandom(3).hex()}.jsonl"


class _Attempt:
    """One try at a run: the first, or one that resumes it."""

    def __init__(self, launcher: WorkerLauncher, options: RunOptions, progress: Progress) -> None:
        self._launcher, self._options, self._progress = launcher, options, progress
        self._finder = DeviceFinder(launcher)
        self._job, self._began = launcher.job, time.monotonic()
        self._tables = [read_tuning_table(path) for path in self._job.tuning]
        self._record = job_record(self._job)
        self._baseline = open_baseline(options.baseline, options.output, progress)

    def run(self, log: LogWriter) -> Run:
        """Measure what the log still lacks, between a ``run_start`` and a ``run_end``."""
        earlier = self._earlier_attempts(log.path)
        results = list(earlier.results) if earlier else []
        if earlier and earlier.complete:
            self._progress.notice(f"{log.path} is complete already, so nothing was run")
            regressions = earlier.records[-1].get("regressions")
            start = earlier.starts[-1] | {"cases": len(results)}
            return self._outcome(log.path, results, start, regressions, finished=True)

        plan = self._plan(earlier)
        if self._options.resume:
            _continue_run(log, earlier)
        start = log.write("run_start", **self._run_start(plan, earlier))
        recorder = Recorder(self._progress, log)
        notices = [*self._finder.notices, *plan.warnings]
        if earlier:
            notices += earlier.problems
            notices += [f"since the last attempt, {text}" for text in start["changes"]]
        for text in notices:
            recorder.notice(text)
        regressions, finished = None, False
        with contextlib.suppress(StoppedError):
            left = without_cases(plan, set(map(resume.key_of, results)))
            announce(left, self._progress, self._job.name)
            strikes = resume.strikes(earlier) if earlier else None
            measure_plan(self._launcher, left, recorder, strikes)
            if self._baseline:
                rows = results + recorder.rows
                regressions = review(self._baseline, self._launcher, plan, rows, recorder)
            finished = True
        run = self._outcome(log.path, results + recorder.rows, start, regressions, finished)
        log.write(
            "run_end",
            attempt=start["attempt"],
            counts=dict(Counter(row["status"] for row in run.results)),
            ended="finished" if finished else "interrupted",
            signal=run.signal,
            complete=run.complete,
            missing=run.missing,
            regressions=regressions,
            exit_code=int(run.exit_code),
            elapsed_s=round(time.monotonic() - self._began, 3),
        )
        return run

    def _earlier_attempts(self, path: Path) -> Log | None:
        """Return the log that is being resumed, or None if this is the first attempt."""
        if not self._options.resume:
            return None
        earlier = read_log(path)
        if not earlier.records:
            return None
        resume.require_same_job(earlier, self._record, self._options.shard)
        return earlier

    def _plan(self, earlier: Log | None) -> Plan:
        devices = self._finder.select()
        if earlier:
            whole = make_plan(replace(self._job, distribute="each"), devices, self._tables)
            return resume.as_first_planned(earlier, whole)
        return make_plan(self._job, devices, self._tables, self._options.shard)

    def _run_start(self, plan: Plan, earlier: Log | None) -> Row:
        """Return the body of this attempt's ``run_start`` record."""
        planned = {
            str(each.device.index): resume.ranges_of(case.index for case in each.cases)
            for each in plan.devices
        }
        hashes = {str(each.device.index): resume.plan_hash(each.cases) for each in plan.devices}
        if earlier:
            planned, hashes = earlier.starts[0]["planned"], earlier.starts[0]["plan_hashes"]
        shard, shards = self._options.shard or (None, None)
        return {
            "attempt": earlier.starts[-1].get("attempt", 1) + 1 if earlier else 1,
            "version": __version__,
            "cases": sum(last - first + 1 for each in planned.values() for first, last in each),
            "planned": planned,
            "plan_hashes": hashes,
            "devices": [
                asdict(each.device) | {"cache_bytes": each.cache_bytes, "peak_gbps": each.peak_gbps}
                for each in plan.devices
            ],
            "libraries": {k: v for each in plan.devices for k, v in each.device.libraries.items()},
            "scheduler": provenance.scheduler_ids(),
            "environment": provenance.logged_environment(self._launcher.environment),
            "tags": self._job.tags,
            "submission_id": provenance.submission_id(),
            "shard": shard,
            "shards": shards,
            "changes": resume.changes_since(earlier.starts[-1], plan.devices) if earlier else [],
            "job_hash": job_hash(self._record),
            "job": self._record,
        }

    def _outcome(
        self,
        path: Path,
        results: list[Row],
        start: Row,
        regressions: list[str] | None,
        finished: bool,
    ) -> Run:
        """Return how the run stands. ``finished`` says that this attempt was not interrupted."""
        results = sorted(results, key=resume.key_of)
        missing = start["cases"] - len(results)
        complete = finished and not missing
        other_findings = bool(regressions) or _lacks_named_library(self._job, start)
        code = exit_code(results, other_findings, self._options.strict)
        signal = None if finished else self._launcher.stop.signal
        return Run(
            path,
            results,
            missing,
            complete,
            regressions,
            code if complete else ExitCode.CANNOT_RUN,
            signal,
        )


def _lacks_named_library(job: Job, start: Row) -> bool:
    """Return whether a library that the job names has no kernel files for one of the devices."""
    lacking = {name for each in start["devices"] for name in each.get("without_kernels", ())}
    return bool(lacking) and any(case.backend in lacking for case in job.cases)


def _continue_run(log: LogWriter, earlier: Log | None) -> None:
    """Have a reopened log go on from its last record, or begin afresh if it has none."""
    if earlier:
        log.continue_run(earlier.run_id, earlier.records[-1]["seq"] + 1)
    else:
        log.continue_run(None, 0)


def exit_code(results: Sequence[Row], other_findings: bool, strict: bool) -> ExitCode:
    """Return the exit code of a complete run. A shard that was given no cases succeeds."""
    statuses = {row["status"] for row in results}
    if statuses and statuses <= NEVER_RAN:
        return ExitCode.CANNOT_RUN
    if other_findings or any(map(is_bad_result, results)) or (strict and "unsupported" in statuses):
        return ExitCode.FINDINGS
    return ExitCode.OK
