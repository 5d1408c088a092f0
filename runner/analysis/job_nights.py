"""Groups one job's runs into its nights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from runner.analysis.clocks import (
    FEWEST_CLOCKS,
    IN_THE_FUTURE,
    NIGHT_S,
    Doubt,
    doubts_among,
    is_future,
    time_in_name,
    time_of_night,
)
from runner.analysis.grouping import grouped
from runner.analysis.names import natural
from runner.logs.runs import RunInfo, lost_shards, silent_tasks
from runner.logs.submissions import Submission

DAY_S = 86400


@dataclass(frozen=True, slots=True)
class JobNight:
    """One job's runs of one night."""

    job: str
    runs: tuple[RunInfo, ...]
    started: float
    #: Tasks and shards that were due and left no record, and nodes that ``submit`` found drained.
    silent: tuple[str, ...] = ()
    drained: tuple[str, ...] = ()
    submission_id: str | None = None
    #: Whether it only repeats a part of the night before it, so that it lacks nothing.
    is_rerun: bool = False
    doubts: tuple[Doubt, ...] = ()

    @property
    def is_submitted(self) -> bool:
        return self.submission_id is not None

    @property
    def is_undated(self) -> bool:
        """Whether it is only a run that nothing dates, and that was put before all others."""
        return len(self.runs) == 1 and any(not doubt.is_dated for doubt in self.doubts)

    @property
    def hosts(self) -> set[str | None]:
        return {run.host for run in self.runs if run.records}

    @property
    def cases(self) -> int:
        """The most cases that one of its runs has."""
        return max((run.cases for run in self.runs), default=0)

    @property
    def tasks(self) -> int:
        """The number of hosts or shards that were asked for."""
        reported = {(run.host, run.shard) for run in self.runs}
        unreported = self.silent if self.is_submitted else ()
        return len(reported) + len(unreported) + len(self.drained)

    @property
    def work(self) -> float:
        """The results that were asked for, as if the tasks with no log were like the others."""
        planned = sum(run.planned_results for run in self.runs)
        return planned * self.tasks / max(len({(run.host, run.shard) for run in self.runs}), 1)

    @property
    def ended(self) -> float | None:
        """When its newest complete run ended, by the clocks that are believed."""
        doubted = {doubt.run.run_id for doubt in self.doubts}
        complete = (run for run in self.runs if run.complete)
        ends = [self.started if run.run_id in doubted else run.ended for run in complete]
        return max(ends, default=None)


def submitted_night(
    job: str, submission_id: str, runs: Sequence[RunInfo], submission: Submission | None
) -> JobNight:
    """Return a submission's night, even if no task reported. ``started`` is 0 if it is unknown."""
    submitted = time_in_name(submission_id)
    silent = {*lost_shards(runs), *(silent_tasks(submission, runs) if submission else ())}
    drained = submission.drained - {run.host for run in runs} if submission else ()
    return JobNight(
        job,
        tuple(runs),
        time_of_night(runs, submitted) or 0.0,
        silent=tuple(sorted(silent, key=natural)),
        drained=tuple(sorted(drained, key=natural)),
        submission_id=submission_id,
        doubts=tuple(doubts_among(runs, submitted)),
    )


def nights_by_hand(job: str, runs: Sequence[RunInfo], are_all: bool = False) -> list[JobNight]:
    """Return the nights of runs that belong to no submission, and have records.

    ``are_all`` says that the job has no other runs.
    """
    if are_all and all(run.host for run in runs) and _are_apart(runs) and not _take_turns(runs):
        # One run on each of several machines makes one night, whatever the dates.
        future = [Doubt(run, IN_THE_FUTURE) for run in runs if is_future(run.started)]
        started = time_of_night(runs, None) or min(run.started for run in runs)
        return [_night(job, runs, started, future)]
    nights, loose = [], []
    for own in grouped(runs, lambda run: run.folder).values():
        if _is_one_night(own) and (started := time_of_night(own, None) or 0.0):
            nights.append(_night(job, own, started, doubts_among(own, None)))
        else:
            loose += own
    # The strays of a folder with a few runs may belong to a night that has other folders too.
    loose += [run for night in nights if not night.doubts for run in night.runs]
    nights = [night for night in nights if night.doubts]
    return nights + nights_by_time(job, loose)


def nights_by_time(job: str, runs: Sequence[RunInfo]) -> list[JobNight]:
    """Return the nights of runs whose clocks are believed."""
    return [_night(job, group, group[0].started, ()) for group in _by_time(runs)]


def _night(job: str, runs: Sequence[RunInfo], started: float, doubts: Sequence[Doubt]) -> JobNight:
    return JobNight(job, tuple(runs), started, tuple(lost_shards(runs)), doubts=tuple(doubts))


def _work_of(run: RunInfo) -> list[tuple[object, ...]]:
    """Return what no two runs of one night share: a device, and its share of the job."""
    devices: list[object] = [(card.uuid, card.device) for card in run.cards] or [None]
    return [(run.host, run.shard, device) for device in devices]


def _are_apart(runs: Sequence[RunInfo]) -> bool:
    work = [each for run in runs for each in _work_of(run)]
    return len(set(work)) == len(work)


def _take_turns(runs: Sequence[RunInfo]) -> bool:
    """Return whether the runs follow a schedule, as when each night lands on another host."""
    return len(runs) > 3 and bool(usual_interval(sorted(run.started for run in runs)))


def _is_one_night(runs: Sequence[RunInfo]) -> bool:
    """Return whether a folder holds one run of each host, and most of them are close in time."""
    middle = median(run.started for run in runs)
    close = sum(abs(run.started - middle) <= NIGHT_S / 2 for run in runs)
    is_one_each = len({run.host for run in runs}) == len(runs) >= FEWEST_CLOCKS
    return is_one_each and 2 * close > len(runs)


def _by_time(runs: Sequence[RunInfo]) -> Iterator[list[RunInfo]]:
    """Yield groups that span 12 hours at most, and in which no device does its work twice.

    Where a run does not fit, the group is cut at the longest pause that mends that.
    """
    group: list[RunInfo] = []
    newest_use: dict[object, RunInfo] = {}
    for run in sorted(runs, key=lambda run: run.started):
        uses = _work_of(run)
        repeated = {newest_use[use].run_id for use in uses if use in newest_use}
        newest_use |= dict.fromkeys(uses, run)
        clashes = [
            place
            for place, earlier in enumerate(group)
            if earlier.run_id in repeated or run.started - earlier.started > NIGHT_S
        ]
        group.append(run)
        if clashes:
            cuts = range(len(group) - 1, clashes[-1], -1)
            cut = max(cuts, key=lambda place: group[place].started - group[place - 1].started)
            yield group[:cut]
            group = group[cut:]
    if group:
        yield group


def usual_interval(starts: Sequence[float]) -> float | None:
    """Return the seconds between these moments, if they follow a schedule."""
    gaps = [later - earlier for earlier, later in pairwise(starts)]
    if not gaps:
        return None
    middle = sorted(gaps)[(len(gaps) - 1) // 2]
    on_time = sum(abs(gap - middle) <= middle / 4 for gap in gaps)
    if len(gaps) == 1:  # Two runs show a schedule only by starting at about one time of day.
        days = round(middle / DAY_S)
        return middle if days and abs(middle / DAY_S - days) < 0.1 else None
    return middle if middle >= 3600 and 2 * on_time > len(gaps) else None
