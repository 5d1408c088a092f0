"""Judges a submission as ``fleet`` would. What Slurm says only explains a gap."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.analysis.findings import Severity
from runner.analysis.fleet import assess_fleet
from runner.analysis.state import Question
from runner.analysis.store.history import open_history
from runner.analysis.summaries import finding_lines
from runner.errors import ExitCode, InputError
from runner.logs.layout import AFTER_OUTPUT
from runner.logs.read import Log, read_log
from runner.logs.runs import run_info
from runner.model.outcomes import is_bad_result, shortcomings
from runner.slurm.folder import Receipt
from runner.slurm.request import Request
from runner.words import counted

_TAIL_BYTES = 4096


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a submission ended."""

    exit_code: ExitCode
    #: A line for each task with something wrong, then a summary.
    lines: list[str]


def judge(
    request: Request, receipt: Receipt, states: Mapping[str, str], accept_s: float | None = None
) -> Outcome:
    """Return the verdict on the submission's job, with its earlier nights in the same folder.

    ``states`` is what Slurm last said of each job id.
    """
    with open_history([request.folder.parent]) as history:
        fleet = assess_fleet(history, Question(accept_s, submission_id=request.submission_id))
    lines, complete = [], 0
    statuses: Counter[str] = Counter()
    for task in request.tasks:
        log = _readable(request.folder / task.log)
        own = Counter(row["status"] for row in log.results) if log else Counter()
        statuses += own
        if log and log.complete:
            complete += 1
            if any(map(is_bad_result, log.results)):
                lines.append(f"{task.name}: {'; '.join([_tally(own), *shortcomings(log.results)])}")
        elif task.name not in fleet.drained:
            state = states.get(receipt.job_ids.get(task.name, ""))
            cause = receipt.not_queued.get(task.name) or _cause(state, request.folder / task.output)
            what = (
                f"{task.name}: {run_info(log).shortfall}" if log else f"{task.name} never reported"
            )
            lines.append(f"{what}; {cause}")
    # An incomplete log has its line above, with Slurm's word on it.
    lines += [gap.text for gap in fleet.gaps if not (gap.run and gap.run.shortfall)]
    lines += finding_lines(
        fleet, [each for each in fleet.findings if each.severity is not Severity.CAVEAT]
    )
    if (state := states.get(receipt.after_job_id or "", "COMPLETED")) != "COMPLETED":
        # A follow-up that judges the logs fails whenever they do, and its last line says little.
        cause = _cause(state, request.folder / AFTER_OUTPUT, errors_only=bool(fleet.exit_code))
        lines.append(f"the follow-up job did not complete; {cause}")
    summary = f"{complete} of {counted(len(request.tasks), 'task')} complete"
    lines.append(f"{request.job.name}: {summary}, {_tally(statuses)}")
    return Outcome(fleet.exit_code, lines)


def _readable(path: Path) -> Log | None:
    """Return the log, or None if it is absent, is no log or holds no record."""
    try:
        log = read_log(path)
    except InputError:
        return None
    return log if log.records else None


def _tally(statuses: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in statuses.most_common()) or "no results"


def _cause(state: str | None, output: Path, errors_only: bool = False) -> str:
    """Return why a task has no complete log. A state in capitals is Slurm's own word."""
    words = state or "it left the queue"
    if words.isupper():
        words = f"Slurm says {state}"
    last = _last_words(output, errors_only)
    if last:
        return f"{words}; {output} says: {last}"
    return f"{words}; see {output}" if errors_only else words


def _last_words(path: Path, errors_only: bool) -> str:
    """Return the last error in a task's output, or else, if that is wanted, its last line."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read().decode(errors="replace").strip().splitlines()
    except OSError:
        return ""
    errors = [line for line in lines if line.startswith("error:")]
    quoted = errors if errors or errors_only else lines
    return quoted[-1][:300] if quoted else ""
