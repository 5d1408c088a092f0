"""One attempt at a run, from opening its log to closing it."""

import contextlib
import importlib
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.errors import ExitCode, InputError
from runner.execution import resume
from runner.execution.job_record import job_record
from runner.execution.launcher import WorkerLauncher
from runner.execution.measuring import announce, measure_plan, without_cases
from runner.execution.process import WorkerProcess
from runner.execution.progress import Progress
from runner.execution.recorder import Recorder
from runner.execution.review import open_baseline, review
from runner.execution.run_log import log_path, start_record
from runner.execution.stop import Stop, StoppedError
from runner.execution.variant_devices import select_devices
from runner.logs.provenance import variants_of
from runner.logs.read import Log, read_log
from runner.logs.write import LogWriter
from runner.model.floors import lacks_floor
from runner.model.job import Job
from runner.model.outcomes import NEVER_RAN, is_bad_result
from runner.model.plan import Plan
from runner.model.rows import Row
from runner.planning.holds import planned_timing
from runner.planning.variants import FoundDevices, plan_job, read_tuning_tables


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
    results: list[Row] = field(repr=False)
    #: How many results it still lacks.
    missing: int
    complete: bool
    #: A line for each regression against the baseline, and for each case that failed when it was
    #: measured again. None if there was no baseline, and no such case.
    regressions: list[str] | None
    exit_code: ExitCode
    #: The signal that interrupted it.
    signal: str | None = None
    #: A line for each device, or group of them, whose output bits differ from its peers'.
    bit_faults: tuple[str, ...] = ()


def run_job(
    job: Job,
    options: RunOptions,
    stop: Stop,
    progress: Progress,
    early: WorkerProcess | None = None,
) -> Run:
    """Run a job, or go on with its run. ``early`` is a worker that has been started already."""
    path = log_path(job, options.output, options.shard)
    if options.resume and path != options.output:
        raise InputError("--resume needs the log's own path: add -o PATH.jsonl")
    existed = path.exists()
    with contextlib.closing(WorkerLauncher(job, stop, early)) as launcher:
        attempt = _Attempt(launcher, options, progress)
        with LogWriter.reopen(path) if options.resume else LogWriter.create(path) as log:
            try:
                return attempt.run(log)
            finally:
                if not existed and not path.stat().st_size:  # It never began.
                    path.unlink()


class _Attempt:
    """One try at a run: the first, or one that resumes it."""

    def __init__(self, launcher: WorkerLauncher, options: RunOptions, progress: Progress) -> None:
        self._launcher, self._options, self._progress = launcher, options, progress
        self._job, self._began = launcher.job, time.monotonic()
        self._tables = read_tuning_tables(self._job)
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

        # structlog is slow to import, and this process only waits while the driver starts.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(importlib.import_module, "structlog")
            found = select_devices(self._launcher)
        plan = self._plan(found, earlier)
        # The plan still has the cases that are done, so every attempt gets the same hold.
        self._launcher.job = replace(self._job, timing=planned_timing(plan))
        if self._options.resume:
            _continue_run(log, earlier)
        start = log.write("run_start", **self._run_start(plan, earlier))
        if earlier:
            results += [log.write("result", **row) for row in resume.lost_wrong_results(earlier)]
        hold_s = self._launcher.job.timing.mode.hold_s
        recorder = Recorder(self._progress, log, hold_s)
        notices = [*found.notices, *plan.warnings]
        if earlier:
            notices += earlier.problems
            notices += [f"since the last attempt, {text}" for text in start["changes"]]
        for text in notices:
            recorder.notice(text)
        regressions, finished = None, False
        with contextlib.suppress(StoppedError):
            left = without_cases(plan, set(map(resume.key_of, results)))
            announce(left, self._progress, self._job.name, hold_s)
            strikes = resume.strikes(earlier) if earlier else None
            measure_plan(self._launcher, left, recorder, strikes)
            regressions = self._measure_suspects(plan, log.path, results + recorder.rows, recorder)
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

    def _measure_suspects(
        self, plan: Plan, path: Path, results: list[Row], recorder: Recorder
    ) -> list[str] | None:
        """Measure again what differs between variants or from the baseline. Return regressions."""
        launcher, failures = self._launcher, []
        if self._job.variants:
            from runner.execution.variant_repeats import repeat_suspects

            failures = repeat_suspects(launcher, plan, read_log(path), recorder, self._progress)
        if self._baseline:
            return failures + review(self._baseline, launcher, plan, results, recorder)
        return failures or None

    def _earlier_attempts(self, path: Path) -> Log | None:
        """Return the log that is being resumed, or None if this is the first attempt."""
        if not self._options.resume:
            return None
        earlier = read_log(path)
        if not earlier.records:
            return None
        resume.require_same_job(earlier, self._record, self._options.shard)
        return earlier

    def _plan(self, found: FoundDevices, earlier: Log | None) -> Plan:
        if earlier:
            whole = plan_job(replace(self._job, distribute="each"), found, self._tables)
            return resume.as_first_planned(earlier, whole)
        return plan_job(self._job, found, self._tables, self._options.shard)

    def _run_start(self, plan: Plan, earlier: Log | None) -> Row:
        """Return the body of this attempt's ``run_start`` record."""
        start = start_record(plan, self._record, self._launcher.environment, self._options.shard)
        if not earlier:
            return start
        planned, last = earlier.starts[0]["planned"], earlier.starts[-1]
        return start | {
            "attempt": last.get("attempt", 1) + 1,
            "cases": sum(end - first + 1 for each in planned.values() for first, end in each),
            "planned": planned,
            "plan_hashes": earlier.starts[0]["plan_hashes"],
            "changes": resume.changes_since(last, plan.devices),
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
        bit_faults = _bit_faults(path) if complete and len(start["devices"]) > 1 else ()
        other_findings = bool(regressions or bit_faults) or _lacks_named_library(self._job, start)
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
            bit_faults,
        )


def _bit_faults(path: Path) -> tuple[str, ...]:
    """Return how the run's devices disagree. Only its log says which attempt measured what."""
    from runner.analysis.detectors.bit_for_bit import bit_faults_in
    from runner.analysis.grouping import grouped

    log = read_log(path)
    by_variant = grouped(log.results, lambda row: row.get("variant")).values()
    findings = (each for own in by_variant for each in bit_faults_in(replace(log, results=own)))
    return tuple(finding.text for finding in findings)


def _lacks_named_library(job: Job, start: Row) -> bool:
    """Return whether a library that the job names has no kernel files for one of the devices."""
    sources = [*start["devices"], *variants_of(start).values()]
    lacking = {name for each in sources for name in each.get("without_kernels", ())}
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
    if any(map(lacks_floor, results)):  # The job asked for a verdict on speed, and got none.
        return ExitCode.FINDINGS
    return ExitCode.OK
