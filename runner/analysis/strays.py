"""Moves the nights whose dates cannot be right, so that none stands in for a newer one."""

import re
import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from runner.analysis.clocks import IN_THE_FUTURE, NIGHT_S, Doubt, is_future
from runner.analysis.grouping import grouped
from runner.analysis.job_nights import DAY_S, JobNight, usual_interval
from runner.logs.runs import RunInfo

#: One host's run that comes this many intervals after all others may have a wrong date.
_FAR_AHEAD = 7
_LONG_AFTER = "long after the job's other runs"


def with_strays_placed(nights: list[JobNight]) -> list[JobNight]:
    """Return a job's nights in order, with the runs that are dated far ahead moved.

    Each fills the oldest night that lacks its host, or else comes before all. A date that most
    hosts agree on is believed.
    """
    nights = sorted(nights, key=lambda night: night.started)
    most_hosts = max(len(night.hosts) for night in nights)
    believed: list[JobNight] = []
    doubts: list[Doubt] = []
    for night in nights:
        is_alone = len(night.hosts) <= max(1, most_hosts / 2)
        is_late = night is nights[-1] and _is_long_after(night, believed)
        # A clock that is only a few hours ahead is most likely the newest run's.
        if is_alone and night.started > time.time() + NIGHT_S:
            doubts += [Doubt(run, IN_THE_FUTURE, is_dated=False) for run in night.runs]
        elif is_alone and is_late and _first_gap(night.runs[0], believed) is not None:
            doubts += [Doubt(run, _LONG_AFTER, is_dated=False) for run in night.runs]
        elif is_alone and (is_late or is_future(night.started)) and not night.doubts:
            why = _LONG_AFTER if is_late else IN_THE_FUTURE
            believed.append(replace(night, doubts=tuple(Doubt(run, why) for run in night.runs)))
        else:
            believed.append(night)
    if not believed:
        return nights
    before = []
    for doubt in doubts:
        place = _first_gap(doubt.run, believed)
        if place is None:
            started = believed[0].started - 1
            before.append(JobNight(nights[0].job, (doubt.run,), started, doubts=(doubt,)))
        else:
            night = believed[place]
            runs, own = (*night.runs, doubt.run), (*night.doubts, doubt)
            believed[place] = replace(night, runs=runs, doubts=own)
    return before + believed


def _is_long_after(night: JobNight, earlier: list[JobNight]) -> bool:
    interval_s = usual_interval([each.started for each in earlier])
    if night.is_submitted or interval_s is None:
        return False
    return night.started - earlier[-1].started > _FAR_AHEAD * max(interval_s, DAY_S)


def _first_gap(run: RunInfo, nights: Sequence[JobNight]) -> int | None:
    """Return the place of the first night by hand that had most hosts, but not this run's."""
    most_hosts = max(len(night.hosts) for night in nights)
    for place, night in enumerate(nights):
        is_whole = not night.is_submitted and 2 * len(night.hosts) > most_hosts > 1
        if is_whole and run.host not in night.hosts and run.cases >= night.cases:
            return place
    return None


def with_clocks_set_back(runs: list[RunInfo], submitted: Sequence[JobNight]) -> list[RunInfo]:
    """Return runs by hand, redated where a submission showed that their host's clock was ahead."""
    ahead = grouped(
        (
            (doubt.run, doubt.run.started - night.started)
            for night in submitted
            for doubt in night.doubts
            if doubt.run.started - night.started > NIGHT_S
        ),
        lambda pair: pair[0].host,
    )
    dated = []
    for run in runs:
        known = ahead.get(run.host, ())
        skew_s = next((skew for seen, skew in known if 0 <= run.started - seen.started < DAY_S), 0)
        dated.append(replace(run, started=run.started - skew_s, ended=run.ended - skew_s))
    return dated


def in_order_of_ids(nights: list[JobNight]) -> list[JobNight]:
    """Return submissions whose ids count upwards, given in that order, with dates that agree.

    Such ids hold no time. If they and the clocks agree but for a few nights, those have the wrong
    date, and are put just after the night before.
    """
    patterns = {re.sub("[0-9]+", "0", night.submission_id or "") for night in nights}
    kept = _longest_rise([night.started for night in nights])
    if len(patterns) > 1 or 4 * len(kept) < 3 * len(nights):
        return nights
    ordered: list[JobNight] = []
    for place, night in enumerate(nights):
        if place not in kept:
            started = ordered[-1].started + 1 if ordered else nights[min(kept)].started - 1
            doubts = (
                Doubt(run, "which does not fit the order of the submissions")
                for run in night.runs
                if run.records
            )
            night = replace(night, started=started, doubts=tuple(doubts))
        ordered.append(night)
    return ordered


def _longest_rise(values: Sequence[float]) -> set[int]:
    """Return the places of a longest run of values that rise, with any others between them."""
    tails: list[float] = []
    lengths = []
    for value in values:
        length = bisect_left(tails, value)
        tails[length : length + 1] = [value]
        lengths.append(length)
    places, wanted = set(), len(tails) - 1
    for place in reversed(range(len(values))):
        if lengths[place] == wanted:
            places.add(place)
            wanted -= 1
    return places
