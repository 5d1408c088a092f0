"""Reads the runs of jobs with variants, and matches each case's results across its variants."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.errors import InputError
from runner.logs.provenance import variables_of, variants_of
from runner.logs.read import Log
from runner.logs.runs import Gathered, RunInfo, gather, lost_shards, silent_tasks
from runner.model.keys import IDENTITY_KEYS
from runner.model.rows import Row
from runner.words import abbreviated

#: A log that begins this far in the future has a wrong clock.
_CLOCK_SLACK_S = 3600

#: One case on one device: its result under each variant that has one, by the variant's name.
Match = dict[str, Row]


@dataclass(frozen=True, slots=True)
class Repeats:
    """What a run found when it measured one result again: a ``variant_repeats`` event."""

    #: A time for each round, or None where the round gave none.
    times_us: tuple[float | None, ...] = ()
    #: How the case failed in one of them.
    failure: str | None = None
    #: Whether they were held for less time than the result was.
    is_shortened: bool = False


@dataclass(frozen=True, slots=True)
class VariantRun:
    """What a comparison needs of one log."""

    #: The variants in the job's order.
    names: tuple[str, ...]
    starts: list[Row]
    results: list[Row]
    #: By device and ``case_index``.
    repeats: dict[tuple[object, object], Repeats]

    def start_of(self, row: Row) -> Row:
        """Return the ``run_start`` of the attempt that measured this result."""
        return attempt_of(self.starts, row)

    def variables(self, row: Row) -> dict[str, str]:
        """Return the variables that this result's worker saw, as far as they are logged."""
        return variables_of(self.start_of(row), row["variant"])

    def libraries(self, row: Row) -> dict[str, str]:
        """Return the versions in this result's installation."""
        found = variants_of(self.start_of(row)).get(row["variant"], {}).get("libraries")
        return {name: str(text) for name, text in found.items()} if isinstance(found, dict) else {}

    def repeats_of(self, row: Row) -> Repeats:
        return self.repeats.get((row.get("device"), row.get("case_index")), Repeats())


def attempt_of(starts: Sequence[Row], row: Row) -> Row:
    """Return the last of these ``run_start`` records that came before the result."""
    return next((start for start in reversed(starts) if start["seq"] < row["seq"]), {})


def matches(results: Iterable[Row]) -> list[Match]:
    """Return one run's results, with those of one case and device together.

    They have one ``case_id``, unless an installation lacks the library that ``auto`` names in the
    others. Such results are matched by all else that the job asked for.
    """
    by_request: dict[tuple[object, ...], dict[str, Match]] = defaultdict(dict)
    for row in results:
        cases = by_request[row.get("device"), request_of(row)]
        cases.setdefault(row["case_id"], {})[row["variant"]] = row
    found: list[Match] = []
    for cases in by_request.values():
        joined = {name: row for match in cases.values() for name, row in match.items()}
        if len(joined) == sum(map(len, cases.values())):  # No variant has two of them.
            found.append(joined)
        else:
            found += cases.values()
    return found


def request_of(row: Row) -> tuple[object, ...]:
    """Return what a result's ``case_id`` is made of, but for the backend."""
    forced = row.get("forced") or ()
    return (
        row["problem_id"],
        *(row.get(key) for key in IDENTITY_KEYS),
        row.get("algorithm_requested") if "algorithm" in forced else None,
        row.get("n_batch") if "n_batch" in forced else None,
    )


def read_variant_runs(paths: Sequence[str | Path]) -> Gathered[VariantRun]:
    """Return the runs of the jobs that have variants, oldest first.

    A run that is dated in the future counts as the oldest. Raises InputError if there is none.
    """
    found = gather(paths, _variant_run)
    jobs = {info.job for info, run in found.runs if run.names}
    if not jobs:
        raise InputError(
            f"no run in {abbreviated(list(map(str, paths)))} has variants. "
            "Add `variants` to the job, or compare two logs."
        )
    # A log with no readable start may be that of any job.
    runs = [(info, run) for info, run in found.runs if run.names or not run.starts]
    latest = time.time() + _CLOCK_SLACK_S
    ahead = [info.path for info, _ in runs if info.started > latest]
    warnings = [f"{path} is dated in the future, and counts as the oldest" for path in ahead]
    runs.sort(key=lambda each: each[0].started <= latest)
    submissions = [each for each in found.submissions if each.job in jobs]
    return Gathered(runs, submissions, found.warnings + warnings)


def _variant_run(log: Log) -> VariantRun:
    results = [row for row in log.results if row.get("variant")]
    named = [name for start in log.starts for name in variants_of(start)]
    names = tuple(dict.fromkeys(named + [row["variant"] for row in results]))
    return VariantRun(names, list(map(without_cases, log.starts)), results, repeats_in(log))


def repeats_in(log: Log) -> dict[tuple[object, object], Repeats]:
    """Return the log's repeats by device and ``case_index``. The newest event of each counts."""
    repeats: dict[tuple[object, object], Repeats] = {}
    for record in log.records:
        key = record.get("device"), record.get("case_index")
        if record["event"] == "variant_repeats" and all(isinstance(each, int) for each in key):
            repeats[key] = _repeats(record)
    return repeats


def without_cases(start: Row) -> Row:
    """Return a ``run_start`` without the job's list of cases, which can be long."""
    job: Row = start.get("job") or {}
    return {**start, "job": {**job, "cases": []}}


def _repeats(event: Row) -> Repeats:
    """Return an event's evidence. The reader checks none of its keys."""
    times, failure = event.get("repeats_us"), event.get("failure")
    return Repeats(
        tuple(map(_time_or_none, times)) if isinstance(times, list) else (),
        str(failure) if failure else None,
        bool(event.get("shortened")),
    )


def _time_or_none(value: Any) -> float | None:
    return value if isinstance(value, int | float) and 1e-6 <= value <= 1e15 else None


def missing_runs(found: Gathered[VariantRun]) -> list[str]:
    """Return a line for each task whose newest log is incomplete, or that left none."""
    infos = found.infos
    newest = {_task_of(info): info for info in infos if info.records}
    # A log with no record names no job. A later whole run in its folder makes up for it.
    folders = {info.folder: info for info in infos}
    standing = [*newest.values(), *(info for info in folders.values() if not info.records)]
    lines = [info.shortfall for info in standing if info.shortfall]
    last_of_job = {info.job: info for info in infos if info.submission_id}
    for submission in found.submissions:
        last = last_of_job.get(submission.job)
        is_newest = last is None or last.submission_id == submission.submission_id
        if is_newest and (silent := silent_tasks(submission, infos)):
            lines.append(f"{submission.path}: {abbreviated(silent)} never reported")
    if len(infos) > 1 and (lost := lost_shards(_newest_shards(infos))):
        lines.append(f"there is no log of {abbreviated(lost)}")
    return lines


def _task_of(info: RunInfo) -> tuple[object, ...]:
    """Return what a later run must share with this one to take its place."""
    return (info.job, info.shard) if info.shards else (info.job, info.host)


def _newest_shards(infos: Sequence[RunInfo]) -> list[RunInfo]:
    """Return the runs that were submitted together with the newest run of their job."""
    last = {info.job: (info.submission_id, info.shards) for info in infos}
    return [info for info in infos if (info.submission_id, info.shards) == last[info.job]]
