"""Judges a submission by its logs alone. What Slurm says only explains a gap."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.analysis.detectors.bit_for_bit import bit_faults_in
from runner.analysis.findings import Finding, Gap, exit_code, failed_results
from runner.analysis.regressions import confirmed_regressions
from runner.errors import ExitCode, InputError
from runner.logs.read import Log, read_log
from runner.logs.runs import run_info
from runner.model.outcomes import shortcomings
from runner.slurm.folder import Receipt
from runner.slurm.layout import AFTER_OUTPUT
from runner.slurm.request import Request
from runner.words import abbreviated, counted

_TAIL_BYTES = 4096


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a submission ended."""

    exit_code: ExitCode
    #: A line for each task with something wrong, then a summary.
    lines: list[str]


def judge(request: Request, receipt: Receipt, states: Mapping[str, str]) -> Outcome:
    """Return a submission's outcome. ``states`` is what Slurm last said of each job id."""
    findings: list[Finding] = []
    gaps: list[Gap] = []
    lines, silent, complete = [], [], 0
    statuses: Counter[str] = Counter()
    for task in request.tasks:
        log = _readable(request.folder / task.log)
        if log:
            statuses.update(row["status"] for row in log.results)
        else:
            silent.append(task.name)
        if log and log.complete:
            complete += 1
            own_findings, own_gaps = _judge_log(log, bool(task.shard), request.strict)
            remark = _contents(log) if own_findings or own_gaps else ""
        else:
            state = states.get(receipt.job_ids.get(task.name, ""))
            cause = receipt.not_queued.get(task.name) or _cause(state, request.folder / task.output)
            remark = f"{run_info(log).shortfall if log else 'never reported'}: {cause}"
            own_findings, own_gaps = [], [Gap(remark)]
        if exit_code(own_findings, own_gaps):
            lines.append(f"{task.name}: {remark}")
        findings += own_findings
        gaps += own_gaps
    if complete == len(request.tasks) and statuses.keys() <= {"unsupported"}:
        gaps.append(Gap("no case is supported; each result gives the reason"))
        lines.append(gaps[-1].text)
    if (state := states.get(receipt.after_job_id or "", "COMPLETED")) != "COMPLETED":
        lines.append(f"the follow-up: {_cause(state, request.folder / AFTER_OUTPUT)}")
    if silent:
        lines.append(f"never reported: {abbreviated(silent, 1000)}")
    summary = f"{complete} of {counted(len(request.tasks), 'task')} complete"
    lines.append(f"{request.job.name}: {summary}, {_tally(statuses)}")
    return Outcome(exit_code(findings, gaps), lines)


def _readable(path: Path) -> Log | None:
    """Return the log, or None if it is absent, is no log or holds no record."""
    try:
        log = read_log(path)
    except InputError:
        return None
    return log if log.records else None


def _judge_log(log: Log, is_shard: bool, strict: bool) -> tuple[list[Finding], list[Gap]]:
    """Return the findings and the gaps of a complete log."""
    if is_shard and all(row["status"] == "unsupported" for row in log.results):
        # By itself it ran no case, but that is judged over all the shards.
        if strict and log.results:
            return [Finding("failure", "cases are unsupported, and the run is strict")], []
        return [], []
    findings = failed_results(log.results) + confirmed_regressions(run_info(log), log.results)
    # The run knew more than its results show, such as a named library that has no kernel files.
    own_code = log.records[-1].get("exit_code")
    if own_code == ExitCode.FINDINGS:
        findings.append(Finding("failure", "the run ended with findings"))
    if own_code in (ExitCode.BAD_INPUT, ExitCode.CANNOT_RUN):
        return findings, [Gap("the run could not measure any case")]
    return findings, []


def _contents(log: Log) -> str:
    """Return a complete log's statuses, and whatever else failed it, in a line."""
    statuses = Counter(row["status"] for row in log.results)
    findings = confirmed_regressions(run_info(log), log.results) + bit_faults_in(log)
    causes = shortcomings(log.results) + [each.text for each in findings]
    if not causes and statuses.keys() <= {"ok"}:
        causes = [f"the run exited {log.records[-1].get('exit_code')}, and its output says why"]
    return "; ".join([_tally(statuses), *causes])


def _tally(statuses: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in statuses.most_common()) or "no results"


def _cause(state: str | None, output: Path) -> str:
    """Return why a task has no complete log. A state in capitals is Slurm's own word."""
    words = state or "it left the queue"
    if words.isupper():
        words = f"Slurm says {state}"
    last = _last_words(output)
    return f"{words}; {output} says: {last}" if last else words


def _last_words(path: Path) -> str:
    """Return the last error in a task's output, or else its last line."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read().decode(errors="replace").strip().splitlines()
    except OSError:
        return ""
    errors = [line for line in lines if line.startswith("error:")]
    return (errors or lines or [""])[-1][:300]
