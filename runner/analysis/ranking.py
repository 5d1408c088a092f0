"""Finds the devices that are slower than their peers, and says whether hardware is to blame."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from statistics import median

import numpy as np

from runner import stats
from runner.analysis.arrays import Floats, first_near_last, middle, start_of_rise
from runner.analysis.changes import Setup, setup_differences
from runner.analysis.grouping import commonest, grouped
from runner.analysis.series import Place, Series
from runner.analysis.speeds import Speeds

#: With fewer like devices than this, nothing says which of them is the odd one.
FEWEST_DEVICES = 3
#: Scores fall into two groups if these lie so many deviations apart.
_GROUPS_APART = 6
#: Devices that lag are a group, and not faulty one by one, if they are this share of the fleet.
_GROUP_SHARE = 0.4
#: So many devices are enough to date what all of them did.
_SAMPLE = 32


@dataclass(frozen=True, slots=True, eq=False)
class Contender:
    """A device, as far as ranking goes."""

    #: Its results that have peers, and the median of their log ratios.
    members: list[Series]
    score: float
    setup: Setup
    is_stale: bool

    @property
    def place(self) -> Place:
        return self.members[0].place


class Cause(Enum):
    """Why some devices lag."""

    #: Peers with the same software and settings do not.
    HARDWARE = auto()
    #: They have another library, driver, variable or power limit.
    SETUP = auto()
    #: They are much of the fleet, and the logs show nothing that sets them apart.
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class Lag:
    """Devices that are slower than the ``leaders``. For hardware, it is one device."""

    cause: Cause
    devices: list[Contender]
    leaders: list[Contender]
    ratio: float
    since: int
    #: The earliest night that accepts it for all its devices.
    settled: int
    #: Whether it is only that a few devices are faster, as when an upgrade is tried on them first.
    is_excused: bool


def leading_group(values: Sequence[float], least_deviation: float) -> list[int]:
    """Return the places of the fastest values that belong together. That is all, in one group.

    The median would not do for a standard: half a fleet can be slow.
    """
    order = np.argsort(values)
    ordered = np.asarray(values)[order]
    first, end = 0, len(ordered)
    while end - first >= FEWEST_DEVICES:
        split = first + _best_split(ordered[first:end])
        fast, slow = ordered[first:split].tolist(), ordered[split:end].tolist()
        distance = median(slow) - median(fast)
        if distance < _GROUPS_APART * max(stats.robust_deviation(fast), least_deviation):
            break
        if len(fast) > 1 or distance > stats.FAR_BEHIND:
            end = split
        else:
            first = split  # One lucky chip sets no standard.
    places: list[int] = order[first:end].tolist()
    return places


def is_only_a_few_faster(leaders: int, others: int, ratio: float) -> bool:
    """Return whether so few lead, and by so little, that the others are the standard."""
    return 4 * leaders < others and ratio < stats.FAR_RATIO


def _best_split(ordered: Floats) -> int:
    """Return how many of the sorted values go in the lower of the two most distinct groups."""
    lower = np.arange(1, len(ordered))
    sums = np.cumsum(ordered - ordered.mean())[:-1]
    return int(lower[np.argmax(sums**2 / (lower * (len(ordered) - lower)))])


def _behind(
    devices: list[Contender], leaders: list[Contender], centre: float, limit: float
) -> list[Contender]:
    """Return the devices that are too far behind the leaders, whose median score is ``centre``.

    A stale score is from the peers of its own night, and how the leaders stand now has no bearing.
    """
    stale_centre = centre if leaders[0].is_stale else 0.0
    return [d for d in devices if d.score - (stale_centre if d.is_stale else centre) > limit]


class Ranking:
    """The devices of one model, compared with the fastest group among them."""

    def __init__(self, devices: list[Contender], speeds: Speeds, accepted: int) -> None:
        self._devices, self._speeds, self._accepted = devices, speeds, accepted
        self._leaders, self.centre, self._limit = self._standard(devices)

    def lags(self) -> Iterator[Lag]:
        """Yield the lags, leaving out what was so already on the accepted night."""
        if len(self._devices) < FEWEST_DEVICES:
            return
        usual = commonest(each.setup for each in self._leaders)
        leaders = [each for each in self._leaders if each.setup == usual]
        for setup, cohort in grouped(self._devices, lambda each: each.setup).items():
            behind = _behind(cohort, self._leaders, self.centre, self._limit)
            is_slow = len(behind) == len(cohort) or (
                len(cohort) >= FEWEST_DEVICES
                and not all(each.is_stale for each in cohort)
                and self._standard(cohort)[1] - self.centre > self._limit
            )
            is_explained = is_slow and bool(setup_differences(setup, usual))
            odd: list[Contender] = []
            if len(cohort) >= FEWEST_DEVICES and (is_explained or not is_slow):
                peers, centre, limit = self._standard(cohort)
                odd = _behind(cohort, peers, centre, limit)
                yield from self._among_equals(odd, peers, len(cohort))
            elif not is_explained:
                yield from self._among_equals(behind, self._leaders, len(self._devices))
            if is_explained:
                apart = set(odd)
                rest = [each for each in cohort if each not in apart]
                yield from self._lag(Cause.SETUP, rest, leaders, self._track(leaders))

    def _standard(self, devices: list[Contender]) -> tuple[list[Contender], float, float]:
        """Return the leading devices, their median score, and how far behind it is too far."""
        current = [each for each in devices if not each.is_stale] or devices
        places = leading_group([each.score for each in current], stats.DEVICE_NOISE)
        scores = [current[place].score for place in places]
        limit = stats.outlier_limit(scores, len(self._devices))
        return [current[place] for place in places], median(scores), limit

    def _among_equals(
        self, slow: list[Contender], peers: list[Contender], count: int
    ) -> Iterator[Lag]:
        """Yield the lags of devices whose setup is no excuse, among ``count`` in all."""
        if not slow:
            return
        track = self._track(peers)
        share = len(slow) / max(count, len(self._devices) / 2)
        if len(slow) > 1 and share >= (_GROUP_SHARE if len(slow) > 2 else 0.5):
            group, centre, limit = self._standard(slow)
            worse = {each for each in slow if each.score - centre > limit}
            if 2 * (len(slow) - len(worse)) >= len(group) > 1:
                rest = [each for each in slow if each not in worse]
                yield from self._lag(Cause.UNKNOWN, rest, peers, track)
                slow = [each for each in slow if each in worse]
        centre = median(each.score for each in peers)
        for device in slow:
            own_centre = 0.0 if device.is_stale and not peers[0].is_stale else centre
            yield from self._lag(Cause.HARDWARE, [device], peers, track, own_centre)

    def _lag(
        self,
        cause: Cause,
        devices: list[Contender],
        leaders: list[Contender],
        track: Floats,
        centre: float | None = None,
    ) -> Iterator[Lag]:
        """Yield the lag of those devices that have fallen behind since the accepted night."""
        if centre is None:
            centre = median(each.score for each in leaders)
        if self._accepted >= 0:
            devices = [each for each in devices if not self._is_accepted(each, centre, track)]
        if devices:
            gaps = self._track(devices) - np.nan_to_num(track)
            ratio = math.exp(median(each.score for each in devices) - centre)
            slowed = sum(self._speeds.moved_with_others(each.members[0]) for each in devices)
            is_excused = 2 * slowed < len(devices) and is_only_a_few_faster(
                len(leaders), len(devices), ratio
            )
            since = start_of_rise(gaps)
            arrived = max(self._speeds.nights_of(each.members[0])[0] for each in devices)
            settled = max(first_near_last(gaps, since, self._limit / 4), arrived)
            yield Lag(cause, devices, leaders, ratio, since, settled, is_excused)

    def _is_accepted(self, device: Contender, centre: float, track: Floats) -> bool:
        then = (self._track([device]) - np.nan_to_num(track))[self._accepted]
        return bool(device.score - centre - then < self._limit)

    def _track(self, devices: list[Contender]) -> Floats:
        """Return the median score of some of these devices on each night."""
        sample = devices[:: math.ceil(len(devices) / _SAMPLE)]
        behind = self._speeds.behind
        tracks = [middle(behind[self._speeds.rows_of(each.members)], axis=0) for each in sample]
        return tracks[0] if len(tracks) == 1 else middle(np.array(tracks), axis=0)
