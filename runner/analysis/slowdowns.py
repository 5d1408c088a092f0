"""Gathers what is slower than it was into the fewest slowdowns that account for all of it.

The widest explanation comes first: a whole model, then a device, then a case on every device, and
last single results. What a wider one accounts for is not told again.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from statistics import median

from runner.analysis.changes import Change, what_changed
from runner.analysis.evidence import Evidence
from runner.analysis.grouping import commonest
from runner.analysis.levels import Reading
from runner.analysis.ranking import Cause
from runner.analysis.series import Place, Series, peer_key
from runner.analysis.speeds import Shift


class Extent(Enum):
    """What has become slower."""

    MODEL = auto()
    DEVICE = auto()
    #: One case, on most of the devices that run it.
    CASE = auto()
    RESULT = auto()


@dataclass(frozen=True, slots=True)
class Slowdown:
    """Something that takes longer than it usually does."""

    extent: Extent
    #: The results that show it.
    members: list[Series]
    ratio: float
    since: int
    #: The first night at its present level, and so the earliest that accepts it.
    settled: int
    #: How many results in a row have shown it.
    results: int
    #: What else changed on the night on which it began.
    changes: Sequence[Change] = ()


def find_slowdowns(evidence: Evidence) -> list[Slowdown]:
    """Return the slowdowns against history that no lag behind peers accounts for."""
    search = _Search(evidence)
    found = [*search.models(), *search.devices(), *search.cases(), *search.results()]
    return _with_changes(found, evidence)


class _Search:
    """Remembers what the wider slowdowns have accounted for. Call its methods in order."""

    def __init__(self, evidence: Evidence) -> None:
        self._speeds, self._readings = evidence.speeds, evidence.speeds.readings
        #: Why each device lags behind its peers, if it does.
        self._lagging: dict[Place, Cause] = {
            each.place: lag.cause
            for lag in evidence.lags
            if not lag.is_excused
            for each in lag.devices
        }
        slower = [shift for shift in self._speeds.shifts if shift.reading.is_slower]
        self._models = [shift for shift in slower if shift.members[0].pooled_devices]
        self._devices = [shift for shift in slower if not shift.members[0].pooled_devices]
        #: For each result, the change that is accounted for.
        self._told: dict[Series, float] = {}
        self._own_device = {
            one: shift.reading.change + self._speeds.excuses.get(one, 0.0)
            for shift in self._devices
            for one in shift.members
        }

    def models(self) -> Iterator[Slowdown]:
        for shift in self._models:
            members = [one for pooled in shift.members for one in self._speeds.members[pooled]]
            if moved := self._those_that_moved(members, shift.reading):
                yield self._slowdown(Extent.MODEL, moved, shift.reading)
                self._told |= dict.fromkeys([*members, *shift.members], shift.reading.change)

    def devices(self) -> Iterator[Slowdown]:
        for shift in self._devices:
            if shift.members[0].place not in self._lagging and self._is_new(shift):
                yield self._slowdown(Extent.DEVICE, shift.members, shift.reading)
            for one in shift.members:
                self._told[one] = max(shift.reading.change, self._told.get(one, 0.0))

    def cases(self) -> Iterator[Slowdown]:
        for pooled, members in self._speeds.members.items():
            reading = self._readings[pooled]
            if not self._is_beyond(pooled):
                continue
            moved = self._those_that_moved(members, reading)
            own = [one for one in moved if self._has_history(one, reading.since)]
            # Where whole devices are slower, each of their cases is. That has been told.
            unexplained = (self._excess(one) > reading.change / 4 for one in own)
            if moved and 2 * sum(unexplained) >= len(own):
                yield self._slowdown(Extent.CASE, moved, reading)
                change = median(self._excess(one) for one in own) if own else reading.change
                for one in members:
                    self._told[one] = self._told.get(one, 0.0) + change

    def results(self) -> Iterator[Slowdown]:
        for one in self._speeds.series:
            if self._is_beyond(one) and self._lagging.get(one.place) is not Cause.HARDWARE:
                yield self._slowdown(Extent.RESULT, [one], self._readings[one])

    def _excess(self, one: Series) -> float:
        told = self._told.get(one, 0.0)
        if one in self._speeds.excuses:  # What has happened since does not bear on a stale result.
            told = max(self._speeds.excuses[one], self._own_device.get(one, 0.0))
        return self._readings[one].change - told

    def _is_beyond(self, one: Series) -> bool:
        """Return whether a series is slower, and by more than is accounted for."""
        reading = self._readings[one]
        return reading.is_slower and (one not in self._told or self._excess(one) > reading.limit)

    def _is_new(self, shift: Shift) -> bool:
        told = self._told.get(shift.members[0])
        return told is None or shift.reading.change - told > shift.reading.limit

    def _has_history(self, one: Series, night: int) -> bool:
        """Return whether a series was timed both before this night and since."""
        return self._speeds.nights_of(one)[0] < night <= one.last_night

    def _those_that_moved(self, members: list[Series], pooled: Reading) -> list[Series]:
        """Return the members that took part in a pooled slowdown, or none if most did not.

        Half a fleet moves a median too, and so do devices that are known to lag.
        """
        halfway = pooled.change / 2
        members = [one for one in members if one.last_night >= pooled.since]
        witnesses = {one for one in members if self._has_history(one, pooled.since)}
        moved = [o for o in members if o not in witnesses or self._readings[o].change > halfway]
        sound = [one for one in witnesses if one.place not in self._lagging]
        agreeing = sum(self._readings[one].change > halfway for one in sound)
        return moved if not sound or 2 * agreeing > len(sound) else []

    def _slowdown(self, extent: Extent, members: list[Series], reading: Reading) -> Slowdown:
        return Slowdown(
            extent,
            members,
            math.exp(reading.change),
            reading.since,
            reading.settled,
            reading.results,
        )


def _with_changes(slowdowns: list[Slowdown], evidence: Evidence) -> list[Slowdown]:
    """Return the slowdowns, each with what changed on its first night in one of its results."""
    state = evidence.state
    moments = [_around(slowdown, evidence) for slowdown in slowdowns]
    wanted = [
        (part.key, night)
        for pair in moments
        for one, night in pair
        for part in state.parts_of(one)
        if part.ok
    ]
    results = state.history.results_at(state.nights, wanted)
    found = []
    for slowdown, pair in zip(slowdowns, moments, strict=True):
        changes = []
        if pair:
            (old, old_run), (new, new_run) = (
                next(
                    results[key] for p in state.parts_of(one) if (key := (p.key, night)) in results
                )
                for one, night in pair
            )
            changes = what_changed(old, new, old_run, new_run)
        if slowdown.extent in (Extent.MODEL, Extent.DEVICE):
            changes = [change for change in changes if not change.is_of_one_case]
        found.append(replace(slowdown, changes=changes))
    return found


def _around(slowdown: Slowdown, evidence: Evidence) -> list[tuple[Series, int]]:
    """Return a typical member's last result before the slowdown and its first in it, or nothing."""
    speeds, since = evidence.speeds, slowdown.since
    usual = commonest(evidence.setups[one.place] for one in slowdown.members)
    for one in slowdown.members:
        nights = speeds.nights_of(one)
        if evidence.setups[one.place] == usual and nights[0] < since <= nights[-1]:
            first = next(night for night in nights if night >= since)
            return [(one, nights[nights.index(first) - 1]), (one, first)]
    # No device saw both sides, as when each night lands on another host.
    peers = speeds.peers[peer_key(slowdown.members[0])]
    sightings = [(peer, night) for peer in peers for night in speeds.nights_of(peer)]
    before = [each for each in sightings if each[1] < since]
    after = [each for each in sightings if each[1] >= since]
    if not before or not after:
        return []
    return [max(before, key=lambda each: each[1]), min(after, key=lambda each: each[1])]
