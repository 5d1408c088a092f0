"""Measures again, in fresh workers, the cases on which a run's variants seem to differ.

``compare`` only reads logs, so the run has to gather the evidence that confirms a suspect.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, combinations

from runner.analysis import variant_stats
from runner.analysis.pairing import method_difference
from runner.analysis.variant_runs import attempt_of, matches, repeats_in
from runner.execution.launcher import WorkerLauncher
from runner.execution.measuring import measure_again
from runner.execution.progress import Progress
from runner.execution.recorder import Recorder
from runner.execution.resume import key_of
from runner.execution.review import failure_line
from runner.logs.read import Log
from runner.model.outcomes import FAILURES, status_text
from runner.model.plan import Plan
from runner.model.rows import Row

#: In sustained mode a repeat is held for no longer, or the repeats could outlast the run.
_LONGEST_HOLD_S = 2.0


@dataclass(slots=True)
class _Result:
    """One of a suspect's results, with its repeats so far."""

    row: Row
    times_us: list[float | None] = field(default_factory=list)
    failure: str | None = None


def repeat_suspects(
    launcher: WorkerLauncher, plan: Plan, log: Log, recorder: Recorder, progress: Progress
) -> list[str]:
    """Log a ``variant_repeats`` event for each result of a suspect, once its rounds settle it.

    ``log`` holds the run so far. Returns a line for each repeat that failed, in any attempt.
    """
    logged = repeats_in(log)
    failed = {key: each.failure for key, each in logged.items() if each.failure}
    suspects = [each for each in _suspects(log) if not all(key_of(r.row) in logged for r in each)]
    for result in chain(*suspects):
        result.failure = failed.get(key_of(result.row))
    if suspects:
        progress.start("confirming", len(suspects), len(suspects))
        _settle(launcher, plan, suspects, recorder)
    failed |= {key_of(each.row): each.failure for each in chain(*suspects) if each.failure}
    return [failure_line(row, failed[key_of(row)]) for row in log.results if key_of(row) in failed]


def _settle(
    launcher: WorkerLauncher, plan: Plan, suspects: list[list[_Result]], recorder: Recorder
) -> None:
    """Take rounds until each suspect is settled. A failure is logged at once, so none is lost."""
    job = launcher.job
    is_shortened = job.timing.mode.hold_s > _LONGEST_HOLD_S
    if is_shortened:
        launcher.job = replace(job, timing=replace(job.timing, duration_s=_LONGEST_HOLD_S))
    try:
        while suspects:
            for each in _take_round(launcher, plan, suspects):
                recorder.event("variant_repeats", **_event(each), shortened=is_shortened)
            for results in filter(_is_settled, suspects):
                for each in results:
                    recorder.event("variant_repeats", **_event(each), shortened=is_shortened)
                recorder.advance(1, None)
            suspects = [results for results in suspects if not _is_settled(results)]
            # The variant that went first now goes last.
            plan = replace(plan, devices=plan.devices[::-1])
    finally:
        launcher.job = job


def _suspects(log: Log) -> Iterator[list[_Result]]:
    """Yield the timed results of each case on which two variants may differ.

    Two that different attempts measured were not measured in turns, so they always count.
    """
    for match in matches(log.results):
        rows = [row for row in match.values() if row["status"] == "ok"]
        for base, new in combinations(rows, 2):
            is_apart = attempt_of(log.starts, base) is not attempt_of(log.starts, new)
            if (is_apart or variant_stats.is_suspect(base, new)) and not method_difference(
                base, new
            ):
                yield list(map(_Result, rows))
                break


def _take_round(
    launcher: WorkerLauncher, plan: Plan, suspects: list[list[_Result]]
) -> list[_Result]:
    """Measure each result once more, and return those that failed for the first time."""
    wanted = {key_of(each.row): each for results in suspects for each in results}
    rows = {key_of(row): row for row in measure_again(launcher, plan, wanted)}
    failures = []
    for key, each in wanted.items():
        row = rows.get(key)
        each.times_us.append(row["time_us"] if row else None)
        if row and row["status"] in FAILURES and not each.failure:
            each.failure = status_text(row)
            failures.append(each)
    return failures


def _is_settled(results: list[_Result]) -> bool:
    """Return whether more rounds are of no use."""
    if len(results[0].times_us) >= variant_stats.MOST_ROUNDS:
        return True
    sound = (each.times_us for each in results if not each.failure)
    changes = (variant_stats.round_changes(*pair) for pair in combinations(sound, 2))
    return all(variant_stats.verdict_of(each) != "unsure" for each in changes)


def _event(result: _Result) -> Row:
    return {
        **{key: result.row[key] for key in ("device", "case_index", "case_id", "variant")},
        "repeats_us": result.times_us,
        "failure": result.failure,
    }
