"""Groups runs into nights, and says what a night lacks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from runner.analysis.findings import Gap
from runner.analysis.names import natural
from runner.logs.runs import Gathered, RunInfo, Submission, lost_shards, silent_tasks
from runner.words import abbreviated

#: Runs started by other means than ``submit`` share a night if they start this close together.
NIGHT_S = 12 * 3600
#: How many nights make a case's history.
HISTORY_NIGHTS = 20
#: How many nights a trend covers, unless the user says otherwise.
TREND_NIGHTS = 90


@dataclass(frozen=True, slots=True)
class Night:
    """The runs that are judged together."""

    runs: tuple[RunInfo, ...]
    #: Tasks and shards that were due and left no record.
    silent: tuple[str, ...]
    started: float


NO_NIGHT = Night((), (), 0)


def nights_of(runs: Iterable[RunInfo], submissions: Sequence[Submission] = ()) -> list[Night]:
    """Return the nights, oldest first.

    A submission is part of one night, even if none of its tasks reported. Other runs share a night
    while they start within 12 hours of its first, and no host runs one job and shard twice.
    """
    folders = {submission.path.parent: submission.submission_id for submission in submissions}
    submitted: dict[str, list[RunInfo]] = defaultdict(list)
    loose: list[list[RunInfo]] = []
    slots: set[tuple[Any, ...]] = set()
    for run in sorted(runs, key=lambda run: run.started):
        if owner := run.submission_id or (not run.records and folders.get(run.folder)):
            submitted[owner].append(run)
            continue
        slot = (run.host, run.job, run.shard, *run.devices)
        if not loose or slot in slots or run.started - loose[-1][0].started > NIGHT_S:
            loose.append([])
            slots.clear()
        loose[-1].append(run)
        slots.add(slot)

    parts = [(_night(group, None), {run.job for run in group}) for group in loose]
    lists = {submission.submission_id: submission for submission in submissions}
    for name in {*submitted, *lists}:
        jobs = {run.job for run in submitted[name] if run.records}
        if name in lists:  # It names the job even if no task has reported.
            jobs.add(lists[name].job)
        parts.append((_night(submitted[name], lists.get(name)), jobs))
    return _joined(sorted(parts, key=lambda part: part[0].started))


def _joined(parts: list[tuple[Night, set[str | None]]]) -> list[Night]:
    """Join the different jobs of one evening into a night, or the later would hide the earlier."""
    nights: list[Night] = []
    present: set[str | None] = set()
    for night, jobs in parts:
        if nights and jobs and not jobs & present and night.started - nights[-1].started <= NIGHT_S:
            last = nights.pop()
            silent = tuple(sorted({*last.silent, *night.silent}, key=natural))
            night, jobs = Night(last.runs + night.runs, silent, last.started), jobs | present
        nights.append(night)
        present = jobs
    return nights


def _night(runs: list[RunInfo], submission: Submission | None) -> Night:
    silent = set(lost_shards(runs))
    stamps = [run.started for run in runs if run.records] or [run.started for run in runs]
    if submission:
        silent.update(silent_tasks(submission, runs))
        stamps = stamps or [submission.path.stat().st_mtime]
    return Night(tuple(runs), tuple(sorted(silent, key=natural)), min(stamps))


def recent(nights: Sequence[Night], count: int = HISTORY_NIGHTS) -> list[Night]:
    """Return the nights that hold each host's newest ``count`` runs of each job."""
    seen: Counter[tuple[str | None, str | None]] = Counter()
    kept = []
    for night in reversed(nights):
        slots = {(run.job, run.host) for run in night.runs}
        seen.update(slots)
        if any(seen[slot] <= count for slot in slots):
            kept.append(night)
    return kept[::-1]


def split_newest(nights: Sequence[Night]) -> tuple[list[Night], Night]:
    """Return the earlier nights, and the one that shows the present.

    Two rules cover runs that were started by hand. One run on each of several machines makes one
    night, whatever the dates. A rerun on a few hosts replaces their runs in the night before it.
    """
    if not nights:
        return [], NO_NIGHT
    *earlier, newest = nights
    runs = [run for night in nights for run in night.runs]
    machines = [(run.host, *run.devices) for run in runs]
    by_hand = not any(run.submission_id for run in runs) and all(night.runs for night in nights)
    if by_hand and all(run.host for run in runs) and len(set(machines)) == len(machines):
        silent = tuple(lost_shards(runs))
        return [], Night(tuple(runs), silent, nights[0].started)
    hosts = {run.host for run in newest.runs}
    if earlier and newest.runs and not newest.runs[0].submission_id:
        mended = earlier[-1]
        others = tuple(run for run in mended.runs if run.host not in hosts)
        if newest.started - mended.started < NIGHT_S and len(others) > len(hosts):
            silent = tuple(name for name in mended.silent if name not in hosts)
            return earlier[:-1], Night(others + newest.runs, silent, mended.started)
    return earlier, newest


def night_gaps(night: Night) -> list[Gap]:
    """Return a gap for each incomplete run or undecided check, and one for all silent tasks."""
    gaps = [Gap(run.shortfall, run) for run in night.runs if run.shortfall]
    for run in night.runs:
        if run.check_gaps and not run.check_faults:
            gaps.append(Gap(f"check on {run.host} could not tell: {'; '.join(run.check_gaps)}"))
    if night.silent:
        gaps.append(Gap(f"never reported: {abbreviated(night.silent, 64)}"))
    return gaps


def gaps_in(gathered: Gathered[Any]) -> list[Gap]:
    """Return the gaps in these logs. Given one shard's log alone, the others are not gaps."""
    infos = gathered.infos
    if len(infos) == 1 and not gathered.submissions:
        return night_gaps(Night((infos[0],), (), infos[0].started))
    gaps = [gap for night in nights_of(infos, gathered.submissions) for gap in night_gaps(night)]
    return gaps if infos or gaps else [Gap("there is no log among these files")]
