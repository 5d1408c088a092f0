"""The page's devices: those that were judged, and those that it names though they are gone."""

from collections import Counter
from collections.abc import Iterable, Sequence

from runner.analysis.assessment import Assessment
from runner.analysis.evidence import DeviceScore
from runner.analysis.names import device_name, model_name, natural
from runner.analysis.series import Series, grouped, place_of
from runner.model.rows import Row
from runner.report.commands import device_slots
from runner.report.histories import Histories
from runner.report.listings import Entry
from runner.report.packing import short

#: A finding leads to no more devices than this. The table of devices has them all.
_MOST_LINKED = 64


class DeviceData:
    """The ``devices`` of the page's data, in the order of their names."""

    def __init__(
        self, assessment: Assessment, histories: Histories, entries: Sequence[Entry]
    ) -> None:
        fleet = self._fleet = assessment.fleet
        self._nights = {
            run.run_id: night.started for night in assessment.trend.nights for run in night.runs
        }
        self._tonight = {run.run_id for run in fleet.evidence.tonight.runs}
        down, drain = set(fleet.silent), set(fleet.drain)
        named = {name for entry in entries for name in entry.subject.devices}
        newest = {
            series.place: series
            for series in histories.newest_of_each_device()
            if series.row["host"] in down or device_name(series.row) in named
        }
        for place, own in grouped(fleet.evidence.series, lambda series: series.place).items():
            newest[place] = max(own, key=self._night_of)
        scores = {place_of(score.row): score for score in fleet.evidence.devices}
        ordered = sorted(newest.values(), key=lambda series: natural(device_name(series.row)))
        #: Each device's place in ``rows``.
        self.numbers = {series.place: number for number, series in enumerate(ordered)}
        self.rows: list[Row] = []
        namesakes = Counter(device_name(series.row) for series in ordered)
        for series in ordered:
            row, name, score = series.row, device_name(series.row), scores.get(series.place)
            self.rows.append(
                {
                    # One index can be two cards: in two jobs, or before and after a repair.
                    "key": name if namesakes[name] == 1 else f"{name}/{row['device_uuid']}",
                    "name": name,
                    "model": model_name(row),
                    "driver": row["driver"],
                    "device_uuid": row["device_uuid"],
                    "drain": bool(score) and name in drain,
                    "down": row["host"] in down,
                    "history": histories.of_device(series.place),
                    **device_slots(row),
                    **self.dates_of(series),
                    **(_score(score) if score else {}),
                }
            )
        self._by_name = grouped(range(len(ordered)), lambda number: self.rows[number]["name"])

    def numbers_of(self, names: Iterable[str]) -> list[int]:
        return [n for name in names for n in self._by_name.get(name, ())][:_MOST_LINKED]

    def dates_of(self, series: Series) -> Row:
        """Return when a result was ``measured``, and whether it is ``old``: not tonight's."""
        is_old = bool(series.run and series.run.run_id not in self._tonight)
        return {"measured": round(self._night_of(series)), "old": is_old}

    def _night_of(self, series: Series) -> float:
        """Return the start of a result's night. Its own host's clock may be wrong."""
        return self._nights.get(series.run.run_id, series.run.ended) if series.run else 0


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
