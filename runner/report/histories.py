"""Each device, case and result night by night, as lines for the page."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from runner.analysis.grouping import grouped
from runner.analysis.names import device_name
from runner.analysis.series import Model, Place, Series, case_of, model_of, place_of
from runner.analysis.trend import Trend
from runner.analysis.trend_events import TrendChange
from runner.model.outcomes import FAILURES
from runner.model.rows import Row
from runner.report.packing import Lines, short

#: A device is compared with the median of each case's first nights, which are this many.
_FIRST_NIGHTS = 5
_MOST_STEPS = 4
_Logs = NDArray[np.float32]
#: A column of the heat map: the case's id, the backend, the variant and the job.
Column = tuple[str, str | None, str | None, str]


def column_of(series: Series) -> Column:
    row = series.row
    return row["case_id"], row["backend"], row.get("variant"), series.job


def _track_of(series: Series) -> Hashable:
    """Return what a result shares with its own past, whatever the status, timer or backend was."""
    return series.place, case_of(series.row), series.job


class Histories:
    """The times of some nights, with a row for each case on each device."""

    def __init__(self, trend: Trend) -> None:
        self.lines = Lines()
        tracks = grouped((*trend.series, *trend.failures), _track_of)
        self._row_numbers = {track: number for number, track in enumerate(tracks)}
        self._tracks = list(tracks.values())
        self._logs = _log_times(self._tracks, len(trend.nights))
        #: For each row, the series that has its newest night.
        self._newest = [max(each, key=lambda one: one.last_night) for each in self._tracks]
        self._by_place = grouped(range(len(tracks)), lambda row: self._newest[row].place)
        self._peers: dict[Column, dict[Model, list[int]]] = {}
        for row, series in enumerate(self._newest):
            models = self._peers.setdefault(column_of(series), {})
            models.setdefault(model_of(series.row), []).append(row)
        self._over_peers = np.full_like(self._logs, np.nan)
        for rows in chain.from_iterable(models.values() for models in self._peers.values()):
            if len(rows) > 1:
                logs = self._logs[rows]
                has_peers = np.count_nonzero(~np.isnan(logs), axis=0) > 1
                self._over_peers[rows] = np.where(has_peers, logs - _spread(logs)[0], np.nan)
        self._night_numbers = {night.started: n for n, night in enumerate(trend.nights)}
        steps = [each for each in trend.changes if each.kind == "step"]
        self._steps_by_place = grouped(steps, lambda each: place_of(each.row))
        self._steps_by_case = grouped(steps, lambda each: (model_of(each.row), *case_of(each.row)))

    def newest_of_each_device(self) -> list[Series]:
        """Return a newest result for each device that any night had."""
        return [
            max((self._newest[row] for row in rows), key=lambda one: one.last_night)
            for rows in self._by_place.values()
        ]

    def of_results(self, results: Iterable[Series]) -> dict[Series, int]:
        """Store the times and the failed nights of these results, and return their lines."""
        found = ((series, self._row_numbers.get(_track_of(series))) for series in results)
        rows = {series: row for series, row in found if row is not None}
        first = self.lines.add(self._logs[list(rows.values())])
        for number, row in enumerate(rows.values()):
            for series in self._tracks[row]:
                if not series.ok:
                    self.lines.mark(number, list(series.times_us), series.row["status"])
        return {series: first + number for number, series in enumerate(rows)}

    def of_device(self, place: Place) -> Row | None:
        """Return a device's history, or None if no night has it.

        From ``line`` on come the median, least and most of its cases' times over their peers', and
        then the same over their own first nights.
        """
        rows = self._by_place.get(place)
        if not rows:
            return None
        logs = self._logs[rows]
        is_early = np.cumsum(~np.isnan(logs), axis=1) <= _FIRST_NIGHTS
        at_first = _spread(np.where(is_early, logs, np.nan).T)[0]
        spreads = _spread(self._over_peers[rows]), _spread(logs - at_first[:, None])
        return {
            "line": self.lines.add(np.concatenate(spreads)),
            "failures": self._failures(rows),
            "steps": self._steps(self._steps_by_place.get(place, ())),
        }

    def of_column(self, column: Column) -> dict[Model, Row]:
        """Return a case's history on each model.

        From ``line`` on come the median, least and most of the devices' times.
        """
        case_id, _, variant, _ = column
        return {
            model: {
                "line": self.lines.add(_spread(self._logs[rows])),
                "devices": len(rows),
                "failures": self._failures(rows),
                "steps": self._steps(self._steps_by_case.get((model, case_id, variant), ())),
            }
            for model, rows in self._peers.get(column, {}).items()
        }

    def _failures(self, rows: list[int]) -> dict[int, int]:
        """Return how many of these rows failed on each night that had a failure."""
        members = (series for row in rows for series in self._tracks[row])
        failed = (series.times_us for series in members if series.row["status"] in FAILURES)
        return Counter(chain.from_iterable(failed))

    def _steps(self, changes: Iterable[TrendChange]) -> list[Row]:
        """Return the nights on which most results stepped, and what else changed then."""
        nights = grouped(changes, lambda change: change.night)
        steps = []
        for night, members in sorted(nights.items(), key=lambda item: -len(item[1]))[:_MOST_STEPS]:
            middle = sorted(members, key=lambda change: change.ratio)[len(members) // 2]
            steps.append(
                {
                    "night": self._night_numbers[night],
                    "ratio": short(middle.ratio),
                    # A step of the median over a model's devices is no one device's.
                    "results": sum(bool(change.row["host"]) for change in members),
                    "device": device_name(middle.row),
                    "changes": "; ".join(map(str, middle.changes))[:300],
                }
            )
        return steps


def _log_times(tracks: Sequence[list[Series]], nights: int) -> _Logs:
    """Return the logarithm of each track's time on each night, or NaN where it has none."""
    times = np.full((len(tracks), nights), np.nan, np.float32)
    for row, members in zip(times, tracks, strict=True):
        for series in members:
            if series.ok:
                row[list(series.times_us)] = list(series.times_us.values())
    times[times <= 0] = np.nan
    return np.log(times, out=times)


def _spread(values: _Logs) -> _Logs:
    """Return three rows: each column's median, least and most, leaving out NaN.

    It is many times quicker than ``nanmedian`` on small arrays, of which a fleet has thousands.
    """
    ordered = np.sort(values, axis=0)  # NaN comes last.
    last = np.maximum(np.count_nonzero(~np.isnan(values), axis=0) - 1, 0)
    columns = np.arange(values.shape[1])
    median = (ordered[last // 2, columns] + ordered[(last + 1) // 2, columns]) / 2
    return np.array([median, ordered[0], ordered[last, columns]], np.float32)
