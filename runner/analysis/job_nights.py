"""Groups one job's runs into its nights, and tells those from reruns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

from runner.analysis.clocks import (
    FEWEST_CLOCKS,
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
#: A job or a host is due again after this share of its usual interval.
DUE_SHARE = 0.75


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


def nights_by_hand(job: str, runs: Sequence[RunInfo]) -> list[JobNight]:
    """Return the nights of runs that belong to no submission, and have records."""
    if all(run.host for run in runs) and _are_apart(runs) and not _take_turns(runs):
        # One run on each of several machines makes one night, whatever the dates.
        future = [Doubt(run, "which lies in the future") for run in runs if is_future(run.started)]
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
    return nights + [_night(job, group, group[0].started, ()) for group in _by_time(loose)]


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


def with_future_placed(nights: list[JobNight]) -> list[JobNight]:
    """Return a job's nights in order, with the runs that claim to be in the future moved.

    Each fills the oldest night that lacks its host, or else comes before all. So it can never
    stand in for a newer result. Nights of the future that most hosts agree on stay as they are.
    """
    nights = sorted(nights, key=lambda night: night.started)
    most_hosts = max(len(night.hosts) for night in nights)
    believed: list[JobNight] = []
    strays: list[RunInfo] = []
    for night in nights:
        if is_future(night.started) and len(night.hosts) <= max(1, most_hosts / 2):
            strays += night.runs
        else:
            believed.append(night)
    if not believed:
        return nights
    before: list[JobNight] = []
    for run in strays:
        doubt = Doubt(run, "which lies in the future", is_dated=False)
        for place, night in enumerate(believed):
            if not night.is_submitted and 2 * len(night.hosts) >= most_hosts and _lacks(night, run):
                runs, doubts = (*night.runs, run), (*night.doubts, doubt)
                believed[place] = replace(night, runs=runs, doubts=doubts)
                break
        else:
            before.append(_night(nights[0].job, [run], believed[0].started - 1, [doubt]))
    return before + believed


def _lacks(night: JobNight, run: RunInfo) -> bool:
    return run.host not in night.hosts and run.cases >= min(each.cases for each in night.runs)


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


def with_reruns_marked(nights: Sequence[JobNight], borrowed: set[str]) -> list[JobNight]:
    """Return a job's nights, in order, with those marked that repeat a part of the one before.

    ``borrowed`` holds the ids of runs that went by another name, and are reruns in any case.
    """
    most = max(night.work for night in nights)
    starts = [night.started for night in nights if 2 * night.work > most]
    interval_s = (len(starts) > 2 and usual_interval(starts)) or DAY_S
    marked, last = [], None
    for night in nights:
        is_borrowed = bool(night.runs) and all(run.run_id in borrowed for run in night.runs)
        if night.is_undated or (last and (is_borrowed or _repeats_part(night, last, interval_s))):
            silent = night.silent if night.is_submitted else ()
            marked.append(replace(night, is_rerun=True, silent=silent))
        else:
            marked.append(last := night)
    return marked


def _repeats_part(night: JobNight, last: JobNight, interval_s: float) -> bool:
    """Return whether a night asks for less than ``last`` did, before the next one is due."""
    has_fewer_tasks = night.tasks < last.tasks
    if not has_fewer_tasks:
        if night.work >= last.work or not night.runs:
            return False
        has_all_cases = max(r.cases for r in night.runs) >= max(r.cases for r in last.runs)
        if has_all_cases and all(run.takes_all_devices for run in night.runs):
            return False  # It asked for as much, and found fewer devices.
    share = (night.started - last.started) / interval_s
    return share < DUE_SHARE or (share < 0.95 and 4 * night.work <= last.work)
