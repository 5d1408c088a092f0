"""How each result compares with its peers and its past, and which results a finding is about."""

import math
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from runner.analysis.assessment import Assessment
from runner.analysis.findings import Finding, Topic
from runner.analysis.grouping import grouped
from runner.analysis.names import device_name
from runner.analysis.series import Series, case_of, place_of
from runner.model.outcomes import is_bad_result

_MOST_EXAMPLES = 3
#: Slowdowns that may name neither a case nor a device. The slowest result then shows them.
_OF_A_WHOLE = ("software", "slowdown", "regression", "slower_as_a_whole")


class Standing(NamedTuple):
    """What was judged of one result."""

    #: Its time over that of its peers, and over that of earlier nights.
    over_peers: float | None
    over_earlier: float | None
    verdict: str
    #: Orders results by how much they need a look: failures first, and then the slowest.
    trouble: tuple[bool, float]

    @property
    def interest(self) -> tuple[bool, float]:
        """Like ``trouble``, but a result that is unusually fast counts too."""
        sizes = (abs(math.log(ratio or 1)) for ratio in (self.over_peers, self.over_earlier))
        return self.trouble[0], max(math.log(self.trouble[1]), *sizes)


def standings_of(assessment: Assessment) -> dict[Series, Standing]:
    """Return the standing of each result that was judged, in the order of the logs."""
    evidence, comparison = assessment.fleet.evidence, assessment.comparison
    verdicts = {case.series: case for case in comparison.verdicts} if comparison else {}
    stepped = {
        (place_of(change.row), case_of(change.row)): change.ratio
        for change in assessment.trend.changes
        if change.standing
    }
    standings = {}
    for series in evidence.series:
        row, case = series.row, verdicts.get(series)
        over_peers, over_earlier = evidence.ratios.get(series), case.ratio if case else None
        step = stepped.get((series.place, case_of(row)), 1)
        trouble = is_bad_result(row), max(over_peers or 1, over_earlier or 1, step)
        standings[series] = Standing(
            over_peers, over_earlier, case.verdict if case else "", trouble
        )
    return standings


@dataclass(frozen=True, slots=True)
class Subject:
    """What a finding is about."""

    #: The names of its devices. Empty if it names neither a device nor a host.
    devices: tuple[str, ...]
    #: The results that show it best, each of another case. Those of hosts that are up come first.
    examples: list[Series]


class Subjects:
    """Finds the subjects of findings, without a pass over all results for each."""

    def __init__(self, assessment: Assessment, standings: dict[Series, Standing]) -> None:
        self._standings = standings
        self._down = set(assessment.fleet.silent)
        self._drain = set(assessment.fleet.drain)
        self._by_case = grouped(standings, lambda series: series.row["case_id"])
        self._by_device = grouped(standings, lambda series: device_name(series.row))
        self._by_log = grouped(standings, lambda series: series.log)
        self._past = grouped(assessment.trend.series, lambda series: series.row["case_id"])
        self._on_host: dict[str | None, dict[str, None]] = {}
        one_of_each = {series.place: series for series in (*assessment.trend.series, *standings)}
        for series in one_of_each.values():
            self._on_host.setdefault(series.row["host"], {})[device_name(series.row)] = None

    def is_down(self, host: str | None) -> bool:
        return host in self._down

    def is_current(self, series: Series) -> bool:
        """Return whether a result was judged and its host is up, so that it can be run again."""
        return series in self._standings and not self.is_down(series.row["host"])

    def of(self, finding: Finding) -> Subject:
        devices = finding.devices or finding.disputed
        if not devices and finding.host and finding.device is not None:
            devices = (device_name({"host": finding.host, "device": finding.device}),)
        elif not devices and finding.host:
            devices = tuple(self._on_host.get(finding.host, ()))
        named = set(devices)

        def rank(series: Series) -> tuple[object, ...]:
            standing, name = self._standings.get(series), device_name(series.row)
            return (
                name in named,
                self.is_current(series),
                # A faulty GPU would hide what software does.
                finding.topic is Topic.HARDWARE or name not in self._drain,
                series.row["case_id"] == finding.case_id,
                standing.trouble if standing else (False, 0),
                series.log == finding.log,
            )

        by_case = grouped(self._candidates(finding, devices), lambda series: series.row["case_id"])
        best = sorted((max(own, key=rank) for own in by_case.values()), key=rank, reverse=True)
        return Subject(devices, best[: _MOST_EXAMPLES if finding.case_ids else 1])

    def _candidates(self, finding: Finding, devices: tuple[str, ...]) -> list[Series]:
        """Return the results that may show a finding."""
        if case_ids := finding.case_ids or tuple(filter(None, [finding.case_id])):
            own = (self._by_case.get(each) or self._past.get(each, ()) for each in case_ids)
            found = list(chain.from_iterable(own))
        elif finding.topic is Topic.ABSENT:
            found = []
        elif finding.device is not None or finding.devices:
            found = [one for name in devices for one in self._by_device.get(name, ())]
        elif finding.kind in _OF_A_WHOLE:
            found = self._by_log.get(finding.log) or list(self._standings)
        else:
            found = []
        return [
            one
            for one in found
            if finding.variant in (None, one.row.get("variant")) and finding.job in (None, one.job)
        ]
