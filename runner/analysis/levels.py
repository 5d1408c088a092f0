"""Follows each row of log times night by night, and says whether it is above its usual level.

A row's normal is the mean of its first 20 ordinary results, and then stays put, so that neither a
lasting slowdown nor a slow drift ever becomes the norm. Results that lie to one side of it form an
episode. A slow episode that passes the test stands until the row comes back. A fast one becomes
the new normal.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from runner import stats
from runner.analysis.arrays import Floats, Truths, last_seen
from runner.analysis.nights import HISTORY_NIGHTS
from runner.analysis.noise import noise_of

#: A result starts an episode if it lies this far from the normal.
_EPISODE = stats.SMALLEST_CHANGE / 2
#: An episode's level is a running mean over about this many results.
_EPISODE_NIGHTS = 10
#: An episode of so many results that lies within so many standard errors is only noise.
_QUIET_NIGHTS, _QUIET_ERRORS = 5, 3
#: A speed-up is the new normal after this many results, or at once if the software changed.
_FASTER_NIGHTS = 3
#: The same for a median over devices, whose results bear each other out.
POOLED_FASTER_NIGHTS = 2


class Reading(NamedTuple):
    """The state of one row after its newest result. Times and changes are logarithms."""

    #: The level that the newest result was compared with, and the results that it rests on.
    normal: float
    nights: int
    #: The standard deviation between runs, or 0 if it is unknown.
    noise: float
    #: NaN for a row's first result.
    change: float
    #: The change that would have counted in that one result.
    limit: float
    is_slower: bool
    #: The night on which the episode began, its first at the present level, and its results.
    since: int
    settled: int
    results: int


@dataclass(frozen=True, slots=True)
class Levels:
    """A reading for each row, and on each night how far its newest result lay from its normal."""

    readings: list[Reading]
    changes: Floats
    #: By row and night, whether a speed-up became the normal.
    speed_ups: Truths


@dataclass(frozen=True, slots=True)
class Times:
    """Log times by row and night, and what else a ``Table`` has of each."""

    values: Floats
    spreads: Floats
    slacks: Floats
    software: NDArray[np.int32]


@dataclass(frozen=True, slots=True)
class Rules:
    """What the user has said."""

    #: What had changed by the night of this number is normal. -1 for none.
    accepted: int = -1
    #: The least change that counts, as a fraction. None leaves it to the length of the history.
    threshold: float | None = None


def follow_times(
    times: Times,
    peers: Sequence[Sequence[int]],
    rules: Rules,
    least_noise: Floats | float = 0.0,
    faster_nights: int = _FASTER_NIGHTS,
    shared_speed_ups: Truths | bool = False,
) -> Levels:
    """Return the levels of rows of log times. ``peers`` lists the rows that share a noise.

    A speed-up on a night of ``shared_speed_ups`` is believed at once, as one with new software is.
    """
    values, spreads, software = times.values, times.spreads, times.software
    noise, vouched = noise_of(values, peers)
    earlier = np.sum(~np.isnan(values), axis=1) - 1
    earlier = np.where(vouched, np.maximum(earlier, stats.KNOWN_NOISE_NIGHTS), earlier)
    by_count = [stats.default_threshold(count) for count in range(HISTORY_NIGHTS)]
    least = np.log1p(rules.threshold or np.take(by_count, np.clip(earlier, 0, len(by_count) - 1)))
    # Without a known noise, the samples' own spread has to stand in for it.
    widest = np.max(spreads, axis=1, keepdims=True, initial=0)
    is_known = (earlier >= stats.KNOWN_NOISE_NIGHTS)[:, None]
    within = np.minimum(np.where(is_known, spreads, 2 * np.hypot(widest, spreads)), 10)
    within = np.maximum(within, times.slacks + stats.FASTEST_SAMPLE_SHARE * least[:, None])
    alone = least if rules.threshold else np.maximum(least, stats.least_lone_change(len(values)))
    tracker = _Tracker(np.maximum(noise, least_noise), least, alone, faster_nights, learns=True)
    before = np.take_along_axis(software, last_seen(values), axis=1)
    is_new = np.zeros(values.shape, bool)
    is_new[:, 1:] = software[:, 1:] != before[:, :-1]
    return tracker.follow(values, within, is_new | shared_speed_ups, rules.accepted)


def follow_changes(
    changes: Floats, within: Floats, peers: Sequence[Sequence[int]], rules: Rules
) -> Levels:
    """Return the levels of rows that are changes already, so that their normal is 0."""
    least = np.full(len(changes), stats.SMALLEST_CHANGE)
    tracker = _Tracker(noise_of(changes, peers)[0], least, least, _FASTER_NIGHTS, learns=False)
    spreads = np.broadcast_to(within[:, None], changes.shape)
    return tracker.follow(changes, spreads, np.zeros(changes.shape, bool), rules.accepted)


class _Tracker:
    """The normal and the episode of every row, as the nights go by."""

    def __init__(
        self, noise: Floats, least: Floats, least_alone: Floats, faster_nights: int, learns: bool
    ) -> None:
        count = len(noise)
        self._faster_nights = faster_nights
        self._noise, self._least, self._least_alone = noise, least, least_alone
        self._errors, self._learns = stats.errors_needed(count), learns
        self._normal = np.full(count, math.nan if learns else 0.0)
        self._nights = np.full(count, 1.0 if learns else math.inf)
        self._newest = np.full(count, math.nan)
        # The episode: its mean distance from the normal, its results, and its first night.
        self._level, self._results = np.zeros(count), np.zeros(count)
        self._since = np.zeros(count, int)
        self._is_confirmed, self._was_doubtful = np.zeros(count, bool), np.zeros(count, bool)
        # What the newest result was compared with.
        self._held = np.full((3, count), math.nan)

    def follow(self, values: Floats, within: Floats, is_new: Truths, accepted: int) -> Levels:
        changes, speed_ups = np.full(values.shape, math.nan), np.zeros(values.shape, bool)
        for night, column in enumerate(values.T):
            is_here = ~np.isnan(column)
            self._newest = np.where(is_here, column, self._newest)
            is_judged = is_here & ~np.isnan(self._normal)
            speed_ups[:, night] = self._step(night, is_judged, within[:, night], is_new[:, night])
            self._normal = np.where(np.isnan(self._normal), column, self._normal)
            if night == accepted:
                self._accept()
            changes[:, night] = self._newest - self._held[0]
        normal, nights, limit = self._held
        change = self._newest - normal
        is_small = self._was_doubtful & (change < stats.SMALLEST_CHANGE)
        is_slower = self._is_confirmed & (self._level > 0) & ~is_small
        is_level = changes >= (change - limit / 2)[:, None]
        is_level &= np.arange(values.shape[1]) >= self._since[:, None]
        settled = np.argmax(is_level, axis=1) if is_level.size else self._since
        columns = (
            *(normal, np.nan_to_num(nights, posinf=0).astype(int), self._noise, change, limit),
            *(is_slower, self._since, settled, self._results.astype(int)),
        )
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return Levels([Reading(*row) for row in rows], changes, speed_ups)

    def _error(self, results: Floats | float) -> Floats:
        """Return the standard error of the mean change in so many results."""
        error: Floats = self._noise * np.sqrt(1 / np.maximum(results, 1) + 1 / self._nights)
        return error

    def _step(self, night: int, is_here: Truths, within: Floats, is_new: Truths) -> Truths:
        """Take in one night's results, for the rows that have a normal and a result.

        Return the rows whose speed-up has now become their normal.
        """
        limit = np.maximum(np.maximum(self._least_alone, within), self._errors * self._error(1))
        self._held = np.where(is_here, (self._normal, self._nights, limit), self._held)
        change = np.where(is_here, self._newest - self._normal, 0)
        is_far = is_here & (np.abs(change) > limit + 1e-9)
        self._end_episodes(is_here, change, is_far)

        begins = is_here & (self._results == 0) & (is_far | (np.abs(change) > _EPISODE))
        self._since = np.where(begins, night, self._since)
        is_in_episode = begins | (is_here & (self._results > 0))
        self._results = self._results + is_in_episode
        weight = np.clip(self._results, 1, _EPISODE_NIGHTS)
        self._level += np.where(is_in_episode, (change - self._level) / weight, 0)
        self._absorb(is_here & ~is_in_episode, self._newest, 1)

        size, error = np.abs(self._level), self._error(weight)
        needed = np.maximum(np.maximum(self._least, within / np.sqrt(weight)), self._errors * error)
        bears_out = is_in_episode & (np.sign(self._level) * change > stats.SMALLEST_CHANGE)
        self._is_confirmed |= is_far | (bears_out & (self._results > 1) & (size > needed))
        is_quiet = (self._results >= _QUIET_NIGHTS) & (size < _QUIET_ERRORS * error)
        self._dissolve(is_in_episode & ~self._is_confirmed & ((size < _EPISODE) | is_quiet))
        is_faster = is_here & (self._level < 0)
        is_settled = self._is_confirmed & (self._results >= self._faster_nights)
        is_upgrade = is_new & (self._is_confirmed | (-change > stats.SMALLEST_CHANGE))
        has_sped_up: Truths = is_faster & (is_settled | is_upgrade)
        self._make_normal(has_sped_up)
        return has_sped_up

    def _end_episodes(self, is_here: Truths, change: Floats, is_far: Truths) -> None:
        """End the episodes that tonight's results no longer belong to."""
        along, size = np.sign(self._level) * change, np.abs(self._level)
        is_back = is_here & (along < size / 2) & ~(is_far & (along > 0))
        # One result that may only be noise does not end a small slowdown. Two in a row do.
        is_over = is_back & (self._was_doubtful | (size - along > 3 * self._noise) | is_far)
        is_over &= self._is_confirmed | (size > stats.SMALLEST_CHANGE)
        self._was_doubtful = np.where(is_here, is_back & self._is_confirmed, self._was_doubtful)
        self._clear(is_over)
        is_other = (along < 0) | (is_far & (along > 2 * size))
        self._dissolve(is_here & ~self._is_confirmed & (self._results > 0) & is_other)

    def _absorb(self, rows: Truths, value: Floats, results: Floats | float) -> None:
        """Let so many results with this mean count towards the normal, while it has room."""
        if self._learns:
            added = np.where(rows, np.clip(HISTORY_NIGHTS - self._nights, 0, results), 0)
            self._nights = self._nights + added
            self._normal += np.where(rows, added * (value - self._normal) / self._nights, 0)

    def _dissolve(self, rows: Truths) -> None:
        """End episodes that were only noise."""
        self._absorb(rows, self._normal + self._level, self._results)
        self._clear(rows)

    def _make_normal(self, rows: Truths) -> None:
        """End these episodes, and take their level for the normal."""
        if self._learns:
            change = self._newest - self._normal
            has_moved_on = np.abs(change - self._level) > 3 * self._noise
            self._normal += np.where(rows, np.where(has_moved_on, change, self._level), 0)
            nights = np.where(has_moved_on, 1, np.minimum(self._results, _EPISODE_NIGHTS))
            self._nights = np.where(rows, nights, self._nights)
        self._clear(rows)

    def _accept(self) -> None:
        rows = (self._results > 0) & (self._level > 0)
        self._make_normal(rows)
        self._held[0] = np.where(
            rows, self._normal if self._learns else self._newest, self._held[0]
        )

    def _clear(self, rows: Truths) -> None:
        self._level[rows] = self._results[rows] = 0
        self._is_confirmed[rows] = self._was_doubtful[rows] = False
