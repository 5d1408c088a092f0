"""Holds each newest time against its own history and against its peers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median, quantiles

import numpy as np

from runner import stats
from runner.analysis.arrays import Floats, Numbers, carried_forward, middle
from runner.analysis.grouping import grouped
from runner.analysis.levels import (
    POOLED_FASTER_NIGHTS,
    Levels,
    Reading,
    Rules,
    Times,
    follow_changes,
    follow_times,
)
from runner.analysis.series import PLACE_KEYS, Series, peer_key
from runner.analysis.state import State

#: With fewer cases than this, nothing is said of a device as a whole.
_FEWEST_CASES = 3


@dataclass(frozen=True, slots=True)
class Shift:
    """How a device's cases, or the medians of a model's, have moved together."""

    members: list[Series]
    reading: Reading


class Speeds:
    """The newest results that are ok, judged on their times.

    Each case that several like devices run also has a pooled series, the median over them. That
    shows a small change, and one on devices that have no history of their own.
    """

    def __init__(self, state: State, threshold: float | None) -> None:
        self._state, self._rules = state, Rules(state.accepted, threshold)
        self.series = [one for one in state.series if one.ok]
        self._rows = {one: row for row, one in enumerate(self.series)}
        self._is_stale = np.array([one in state.stale for one in self.series], bool)
        self._last_nights = np.array([one.last_night for one in self.series], int)
        self._read_table()
        self.peers = grouped(self.series, peer_key)
        groups = [self.rows_of(members) for members in self.peers.values()]
        times = Times(self._values, self._spreads, self._slacks, self._software)
        #: The members of each pooled series, and the reading of each series, pooled or not.
        self.members: dict[Series, list[Series]] = {}
        pooled_values, pooled = self._pool()
        speed_ups = np.zeros(self._values.shape, bool)
        for members, nights in zip(self.members.values(), pooled.speed_ups, strict=True):
            speed_ups[self.rows_of(members)] = nights
        own = follow_times(times, groups, self._rules, shared_speed_ups=speed_ups)
        self.readings = dict(zip(self.series, own.readings, strict=True))
        self.readings |= zip(self.members, pooled.readings, strict=True)
        #: For each stale result, by how much all its peers were slower on its night.
        self.excuses: dict[Series, float] = {}
        self._excuse_stale(own, pooled)
        self.shifts = self._shifts(self.series, self._values, own.changes)
        self.shifts += self._shifts(list(self.members), pooled_values, pooled.changes)
        #: For each series and night, its newest log time less the median of its peers' then.
        self.behind = self._behind()
        columns = np.where(self._is_stale, self._last_nights, -1)
        newest = self.behind[np.arange(len(self.series)), columns].tolist()
        #: For each series that has peers, its time over their median.
        self.ratios = {
            one: math.exp(gap)
            for one, gap in zip(self.series, newest, strict=True)
            if not math.isnan(gap)
        }

    def rows_of(self, members: Sequence[Series]) -> list[int]:
        return [self._rows[one] for one in members]

    def nights_of(self, one: Series) -> list[int]:
        """Return the nights on which a series, or a case that it replaced, was timed."""
        nights: list[int] = np.flatnonzero(~np.isnan(self._values[self._rows[one]])).tolist()
        return nights

    def moved_with_others(self, one: Series) -> bool:
        """Return whether its device as a whole, or its case on most devices, is slower."""
        return one in self._moved_together

    @cached_property
    def _moved_together(self) -> set[Series]:
        groups = [shift.members for shift in self.shifts if shift.reading.is_slower]
        groups += [own for pooled, own in self.members.items() if self.readings[pooled].is_slower]
        return {one for members in groups for one in members}

    def _read_table(self) -> None:
        """Take each series' times from the table, with those of the cases that it replaced."""
        table = self._state.table
        rows = [table.rows[one.key] for one in self.series]
        times_us, self._software = table.times_us[rows], table.software[rows]
        self._spreads, self._slacks = (
            table.spreads[rows].astype(float),
            table.slacks[rows].astype(float),
        )
        for row, one in enumerate(self.series):
            for part in self._state.earlier.get(one, ()):
                if part.ok and part.row["timer"] == one.row["timer"]:
                    nights = list(part.times_us)
                    times_us[row, nights] = list(part.times_us.values())
                    self._software[row, nights] = table.software[table.rows[part.key], nights]
        self._values = np.log(times_us)
        # A log that nothing dates may be from any level, so it must not set the first normal.
        for number, night in enumerate(self._state.nights):
            if any(job.is_undated for job in night.jobs):
                self._values[self._last_nights > number, number] = math.nan

    def _pool(self) -> tuple[Floats, Levels]:
        """Make the pooled series, and return their log times and their levels."""
        is_rerun = np.array([night.is_rerun for night in self._state.nights], bool)
        shared = [members for members in self.peers.values() if len(members) > 1]
        shape = len(shared), len(is_rerun)
        values, spreads, software = np.zeros(shape), np.zeros(shape), np.zeros(shape, np.int32)
        least_noise = np.zeros(len(shared))
        for row, members in enumerate(shared):
            rows = self.rows_of(members)
            block = self._values[rows]
            is_here = ~np.isnan(block)
            counts = is_here.sum(axis=0)
            # Without each device's own offset, the median does not jump when some are absent.
            offsets = middle(block - middle(block, axis=0), axis=1)
            values[row] = middle(block - offsets[:, None], axis=0)
            values[row, is_rerun & (2 * counts <= counts.max())] = math.nan
            spreads[row] = self._spreads[rows].sum(axis=0) / np.maximum(counts, 1) ** 1.5
            codes = np.where(is_here, self._software[rows], math.nan)
            software[row] = np.nan_to_num(middle(codes, axis=0, lower=True))
            if 2 * counts.max() <= len(rows):  # The case lands on other devices every night.
                least_noise[row] = stats.DEVICE_NOISE / math.sqrt(counts.max())
            self.members[self._pooled_series(members, values[row])] = members
        times = Times(values, spreads, np.zeros(shape), software)
        levels = follow_times(times, (), self._rules, least_noise, POOLED_FASTER_NIGHTS)
        return values, levels

    def _pooled_series(self, members: list[Series], values: Floats) -> Series:
        newest = max(members, key=lambda one: one.last_night)
        times = np.exp(values).tolist()
        return replace(
            newest,
            row=newest.row | dict.fromkeys(PLACE_KEYS),
            times_us={night: time_us for night, time_us in enumerate(times) if time_us > 0},
            pooled_devices=len(members),
        )

    def _excuse_stale(self, own: Levels, pooled: Levels) -> None:
        """Take from each stale result the slowdown that all its peers had then.

        They have been measured since, and say whether that one stands.
        """
        for members, shared in zip(self.members.values(), pooled.changes, strict=True):
            for one in members if self._state.stale else ():
                if one in self._state.stale:
                    excuse = np.fmax(shared, 0)
                    own.changes[self._rows[one]] -= excuse
                    reading = self.readings[one]
                    then = self.excuses[one] = excuse[one.last_night]
                    if then > stats.SMALLEST_CHANGE and reading.change - then < reading.limit:
                        self.readings[one] = reading._replace(is_slower=False)

    def _shifts(self, series: list[Series], values: Floats, changes: Floats) -> list[Shift]:
        """Return how each device has moved, in the median of its cases."""
        by_device = grouped(
            range(len(series)), lambda at: (series[at].job, series[at].place, series[at].fleet)
        )
        devices = [rows for rows in by_device.values() if len(rows) >= _FEWEST_CASES]
        tracks = np.full((len(devices), changes.shape[1]), math.nan)
        within = np.zeros(len(devices))
        for place, rows in enumerate(devices):
            nights = ~np.isnan(values[rows]).all(axis=0)
            tracks[place, nights] = np.nan_to_num(middle(changes[rows], axis=0)[nights])
            within[place] = self._blur([series[row] for row in rows])
        like = grouped(range(len(devices)), lambda at: series[devices[at][0]].fleet)
        levels = follow_changes(tracks, within, list(like.values()), self._rules)
        shifts = []
        for rows, reading in zip(devices, levels.readings, strict=True):
            known = [change for change in changes[rows, -1].tolist() if not math.isnan(change)]
            moved_along = len(known) >= _FEWEST_CASES and stats.moved_along(
                quantiles(known, n=4, method="inclusive")[0]
            )
            reading = reading._replace(is_slower=reading.is_slower and moved_along)
            shifts.append(Shift([series[row] for row in rows], reading))
        return shifts

    def _blur(self, members: list[Series]) -> float:
        """Return the change in the median of these cases that their samples' spread could make."""
        spread = median(one.row["spread"] or 0.0 for one in members)
        devices = members[0].pooled_devices or 1
        return stats.median_limit(stats.spread_limit(spread, spread), len(members) * devices)

    def _behind(self) -> Floats:
        newest = carried_forward(self._values)
        newest[self._is_stale] = self._values[self._is_stale]
        behind = np.full_like(newest, math.nan)
        for members in self.peers.values():
            # Another library's time says nothing about the hardware.
            for like in grouped(members, lambda one: one.row["backend"]).values():
                if len(like) > 1:
                    rows = np.array(self.rows_of(like))
                    behind[rows] = _less_median(newest[rows])
                    # A stale result is held only against those of its own night.
                    if (is_stale := self._is_stale[rows]).any():
                        behind[rows[is_stale]] = _less_median(self._values[rows])[is_stale]
                        self._hold_against_own_software(behind, rows, rows[is_stale])
        return behind

    def _hold_against_own_software(self, behind: Floats, rows: Numbers, stale: Numbers) -> None:
        """Hold each stale result against those with its software, if other hosts had it."""
        nights = self._last_nights[stale]
        for night, code in set(zip(nights, self._software[stale, nights], strict=True)):
            present = rows[~np.isnan(self._values[rows, night])]
            alike = present[self._software[present, night] == code]
            if len({self.series[row].row["host"] for row in alike}) > 2:
                own = np.intersect1d(alike, stale[nights == night])
                values = self._values[:, night]
                behind[own, night] = values[own] - np.median(values[alike])


def _less_median(block: Floats) -> Floats:
    """Return the rows less each night's median. A night with one value has no median."""
    has_peers = np.sum(~np.isnan(block), axis=0) > 1
    return block - np.where(has_peers, middle(block, axis=0), math.nan)
