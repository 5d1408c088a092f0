"""Judges a submission by its logs alone. What Slurm says only explains a gap."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.errors import ExitCode, InputError
from runner.logs.read import Log, read_log
from runner.logs.runs import run_info
from runner.model.outcomes import is_finding
from runner.slurm.folder import Receipt
from runner.slurm.layout import AFTER_OUTPUT
from runner.slurm.request import Request
from runner.words import abbreviated, counted

_TAIL_BYTES = 4096


@dataclass(frozen=True, slots=True)
class Verdict:
    exit_code: ExitCode
    #: A line for each task with something wrong, then a summary.
    lines: list[str]


def judge(request: Request, receipt: Receipt, states: Mapping[str, str]) -> Verdict:
    """``states`` is what Slurm last said of each job id."""
    lines, silent, codes = [], [], [ExitCode.OK]
    complete = 0
    statuses: Counter[str] = Counter()
    for task in request.tasks:
        log = _readable(request.folder / task.log)
        statuses.update(row["status"] for row in (log.results if log else ()))
        if log and log.complete:
            complete += 1
            code, remark = _closed(log, bool(task.shard), request.strict)
        else:
            state = states.get(receipt.job_ids.get(task.name, ""))
            cause = receipt.not_queued.get(task.name) or _cause(state, request.folder / task.output)
            code = ExitCode.CANNOT_RUN
            remark = f"{run_info(log).shortfall if log else 'never reported'}: {cause}"
            silent += [] if log else [task.name]
        codes.append(code)
        lines += [f"{task.name}: {remark}"] if code else []
    if complete == len(request.tasks) and statuses.keys() <= {"unsupported"}:
        codes.append(ExitCode.CANNOT_RUN)
        lines.append("no case is supported; each result gives the reason")
    if (state := states.get(receipt.after_job_id or "", "COMPLETED")) != "COMPLETED":
        lines.append(f"the follow-up: {_cause(state, request.folder / AFTER_OUTPUT)}")
    if silent:
        lines.append(f"never reported: {abbreviated(silent, 1000)}")
    summary = f"{complete} of {counted(len(request.tasks), 'task')} complete"
    return Verdict(max(codes), [*lines, f"{request.job.name}: {summary}, {_tally(statuses)}"])


def _readable(path: Path) -> Log | None:
    try:
        log = read_log(path)
    except InputError:
        return None
    return log if log.records else None


def _closed(log: Log, is_shard: bool, strict: bool) -> tuple[ExitCode, str]:
    """A complete log's own verdict, and what it rests on."""
    end = log.records[-1]
    statuses = Counter(row["status"] for row in log.results)
    if is_shard and statuses.keys() <= {"unsupported"}:
        # By itself it ran no case, but that is judged over all the shards.
        return ExitCode.FINDINGS if strict and statuses else ExitCode.OK, _tally(statuses)
    remarks = [_tally(statuses)]
    if under := sum("under_floor" in (row.get("flags") or ()) for row in log.results):
        remarks.append(f"{under} under the floor")
    remarks += map(str, end.get("regressions") or ())
    code = ExitCode.FINDINGS if any(map(is_finding, log.results)) else ExitCode.OK
    if end.get("exit_code") in list(ExitCode):
        code = max(code, ExitCode(end["exit_code"]))
    return code, "; ".join(remarks)


def _tally(statuses: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in statuses.most_common()) or "no results"


def _cause(state: str | None, output: Path) -> str:
    words = f"Slurm says {state}" if state and state.isupper() else state or "it left the queue"
    last = _last_words(output)
    return f"{words}; {output} says: {last}" if last else words


def _last_words(path: Path) -> str:
    """The last error in a task's output, or else its last line."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read().decode(errors="replace").strip().splitlines()
    except OSError:
        return ""
    errors = [line for line in lines if line.startswith("error:")]
    return (errors or lines or [""])[-1][:300]
