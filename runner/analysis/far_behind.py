"""Finds the results that are far behind their peers', on devices that are not slow as a whole."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from runner import stats
from runner.analysis.arrays import Floats, first_near_last, middle, start_of_rise
from runner.analysis.changes import Setup
from runner.analysis.evidence import Evidence
from runner.analysis.grouping import grouped
from runner.analysis.ranking import FEWEST_DEVICES, Cause, is_only_a_few_faster, leading_group
from runner.analysis.series import SLACK_KEY, Series

#: In a large fleet, a result this far behind may count. In a small one it must be far behind.
_BEHIND_MANY = math.log(1.06)


@dataclass(frozen=True, slots=True)
class Straggler:
    """One result that lags behind those of like devices."""

    series: Series
    #: One of the peers that it lags behind.
    leader: Series
    ratio: float
    since: int
    #: The earliest night that accepts it.
    settled: int
    #: Whether a large fleet or a second night bears it out.
    is_confirmed: bool


def find_stragglers(evidence: Evidence) -> Iterator[Straggler]:
    """Yield the stragglers. That needs no history, so it finds what was slow from the start."""
    faulty = {lag.devices[0].place for lag in evidence.lags if lag.cause is Cause.HARDWARE}
    for peers in evidence.speeds.peers.values():
        peers = [one for one in peers if one in evidence.ratios]
        if len(peers) >= FEWEST_DEVICES:
            yield from (each for each in _among(peers, evidence) if each.series.place not in faulty)


def _among(peers: list[Series], evidence: Evidence) -> Iterator[Straggler]:
    is_large = len(peers) >= stats.LARGE_FLEET
    least = _BEHIND_MANY if is_large else stats.FAR_BEHIND
    gaps = np.log([evidence.ratios[one] for one in peers])
    if np.ptp(gaps) <= least:
        return
    # A slow chip is behind in every case, and that does not count against this one.
    own = gaps - [evidence.own_scores[one.job, one.place] for one in peers]
    places = leading_group(own.tolist(), stats.DEVICE_NOISE)
    errors = stats.errors_needed(len(evidence.timed)) if is_large else stats.FAR_DEVIATIONS
    limit = max(least, errors * stats.robust_deviation(own[places].tolist()))
    slow = np.flatnonzero(own - np.median(own[places]) > limit).tolist()
    if not slow or is_only_a_few_faster(len(places), len(slow), math.exp(np.ptp(own))):
        return
    alike = grouped(places, lambda place: evidence.setups[peers[place].place])
    speeds, accepted = evidence.speeds, evidence.state.accepted
    tracks: dict[Setup | None, Floats] = {}
    for place in slow:
        one = peers[place]
        setup = evidence.setups[one.place] if evidence.setups[one.place] in alike else None
        leaders = alike[setup] if setup else places
        if setup not in tracks:
            rows = speeds.rows_of([peers[leader] for leader in leaders])
            tracks[setup] = np.nan_to_num(middle(speeds.behind[rows], axis=0))
        history = speeds.behind[speeds.rows_of([one])[0]] - tracks[setup]
        gap = history[one.last_night if one in evidence.state.stale else -1]
        # A device that is faster in its other cases is not slow in this one for that.
        if gap <= limit / 2 or (accepted >= 0 and gap - history[accepted] < limit):
            continue
        since = start_of_rise(history)
        is_repeated = sum(night >= since for night in one.times_us) > 1
        if not is_repeated and gap - one.row[SLACK_KEY] < limit / 2:
            continue  # Its fastest sample kept up.
        leader = peers[leaders[len(leaders) // 2]]
        settled = first_near_last(history, since, limit / 2)
        yield Straggler(one, leader, math.exp(gap), since, settled, is_large or is_repeated)
