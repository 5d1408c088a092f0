"""The page's devices: those that were judged, and those that it names though they are gone."""

from collections import Counter
from collections.abc import Sequence

from runner.analysis.assessment import Assessment
from runner.analysis.evidence import DeviceScore
from runner.analysis.grouping import grouped
from runner.analysis.names import device_name, model_name, natural
from runner.analysis.series import Series
from runner.model.rows import Row
from runner.report.commands import device_slots
from runner.report.histories import Histories
from runner.report.listings import Entry
from runner.report.packing import short

#: A finding on more devices than this is the fleet's, and is not listed with each of them.
_MOST_LINKED = 256


class DeviceData:
    """The ``devices`` of the page's data, in the order of their names."""

    def __init__(
        self, assessment: Assessment, histories: Histories, entries: Sequence[Entry]
    ) -> None:
        fleet = assessment.fleet
        self._state, self._tonight = fleet.evidence.state, fleet.started or 0
        down, drain, drained = set(fleet.silent), set(fleet.drain), set(fleet.drained)
        named = {name for entry in entries for name in entry.subject.devices}
        judged = {own[0].place: max(own, key=_last_night) for own in fleet.evidence.by_device}
        gone = {
            series.place: series
            for series in histories.newest_of_each_device()
            if series.place not in judged and device_name(series.row) in named
        }
        newest, scores = judged | gone, fleet.evidence.scores
        ordered = sorted(newest.values(), key=lambda series: natural(device_name(series.row)))
        #: Each device's place in ``rows``.
        self.numbers = {series.place: number for number, series in enumerate(ordered)}
        self.rows: list[Row] = []
        namesakes = Counter(device_name(series.row) for series in ordered)
        for series in ordered:
            row, name, score = series.row, device_name(series.row), scores.get(series.place)
            if score:
                dates = self.dates_of(series)
            else:
                dates = {
                    "measured": assessment.trend.nights[series.last_night].started,
                    "old": True,
                }
            self.rows.append(
                {
                    # One index can be two cards: in two jobs, or before and after a repair.
                    "key": name if namesakes[name] == 1 else f"{name}/{row['device_uuid']}",
                    "name": name,
                    "model": model_name(row),
                    "driver": row["driver"],
                    "device_uuid": row["device_uuid"],
                    "drain": bool(score) and name in drain,
                    "drained": row["host"] in drained,
                    "stale": not score or score.is_stale,
                    "down": row["host"] in down,
                    "history": histories.of_device(series.place),
                    **device_slots(row),
                    **dates,
                    **(_score(score) if score else {}),
                }
            )
        self._by_name = grouped(range(len(ordered)), lambda number: self.rows[number]["name"])

    def numbers_of(self, names: Sequence[str]) -> list[int]:
        """Return the devices that a finding names, in order."""
        if len(names) > _MOST_LINKED:
            return []
        return sorted(number for name in names for number in self._by_name.get(name, ()))

    def is_old(self, series: Series) -> bool:
        """Return whether a result that was judged is from before tonight."""
        return series in self._state.stale or self._state.started(series.last_night) < self._tonight

    def dates_of(self, series: Series) -> Row:
        """Return the night on which a judged result was ``measured``, and whether it is ``old``."""
        return {"measured": self._state.started(series.last_night), "old": self.is_old(series)}


def _last_night(series: Series) -> int:
    return series.last_night


def _score(device: DeviceScore) -> Row:
    return {
        "ratio": short(device.ratio),
        "clock": short(device.clock_mhz),
        "power_limit": short(device.power_limit_w),
        "held_by": ", ".join(f"{flag} in {n:,}" for flag, n in device.throttle_causes.items()),
        "cases": device.cases,
        "wrong": device.wrong,
        "failed": device.failed,
    }
