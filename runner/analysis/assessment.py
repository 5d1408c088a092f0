"""Judges the newest night once, from the fleet's view, the earlier nights and the trend."""

from dataclasses import dataclass
from itertools import combinations

from runner.analysis.compare import Side, compare_sides
from runner.analysis.comparison import Comparison
from runner.analysis.evidence import FEWEST_DEVICES, Evidence
from runner.analysis.findings import Finding, Gap, Topic, exit_code
from runner.analysis.fleet import Fleet, assess_fleet
from runner.analysis.names import device_name
from runner.analysis.nights import NO_NIGHT
from runner.analysis.series import Series, alike, grouped, model_of
from runner.analysis.store.history import History
from runner.analysis.trend import Trend, find_trends
from runner.analysis.verdicts import CaseVerdict, findings_among
from runner.errors import ExitCode
from runner.model.outcomes import is_bad_result

_MOST_MATCHES = 6


@dataclass(frozen=True, slots=True)
class Assessment:
    """All that is known of the newest night. Whatever presents it has nothing left to decide."""

    #: The findings of fleet, compare and trend, without duplicates.
    findings: list[Finding]
    gaps: list[Gap]
    warnings: list[str]
    fleet: Fleet
    trend: Trend
    #: The newest night against the earlier ones, where they ran on like devices.
    comparison: Comparison | None
    #: Each model's newest results, which need not be from the newest night.
    latest: list[Series]
    #: Model against model, and on each model backend against backend.
    matches: list[Comparison]

    @property
    def exit_code(self) -> ExitCode:
        return exit_code(self.findings, self.gaps)

    def faults(self, topic: Topic) -> list[Finding]:
        return [each for each in self.findings if each.is_fault and each.topic is topic]

    def is_judged(self, topic: Topic) -> bool:
        """Return whether the logs hold enough to say that a topic with no finding is fine."""
        return {
            Topic.HARDWARE: any(device.is_judged for device in self.fleet.evidence.devices),
            Topic.SOFTWARE: bool(self.comparison and self.comparison.ratios),
            Topic.ABSENT: True,
        }[topic]

    def is_told_elsewhere(self, topic: Topic) -> bool:
        """Return whether this topic has faults that are listed under another topic.

        The slow and the failed cases of a device that is to be drained are listed as hardware.
        """
        found = self.comparison.findings if self.comparison else []
        if any(each.is_fault and each.topic is topic for each in found):
            return True
        rows = (series.row for series in self.fleet.evidence.series)
        return topic is Topic.SOFTWARE and any(map(is_bad_result, rows))


def assess(history: History, max_age_s: float | None = None) -> Assessment:
    """Run every analysis that the logs allow. A night older than ``max_age_s`` is a gap."""
    fleet, trend = assess_fleet(history, max_age_s), find_trends(history)
    evidence = fleet.evidence
    base, latest = _base_and_latest(evidence)
    comparison, matches = None, _matches(latest)
    if base:
        sides = Side(base, evidence.earlier), Side(evidence.series, [evidence.tonight])
        comparison = compare_sides(*sides)
    if comparison and comparison.is_by_problem:
        matches, comparison = [comparison, *matches], None
    beyond = _beyond_fleet(comparison, fleet) if comparison else []
    return Assessment(
        [*fleet.faults, *beyond, *trend.findings, *fleet.remarks],
        fleet.gaps,
        fleet.warnings + (comparison.warnings if comparison else []),
        fleet,
        trend,
        comparison,
        latest,
        matches,
    )


def _beyond_fleet(comparison: Comparison, fleet: Fleet) -> list[Finding]:
    """Return the comparison's findings that ``fleet`` has not reported already."""
    told = {(each.host, each.device, each.case_id) for each in fleet.faults}
    is_model_slow = (None, None, None) in told
    slowed = {device_name(each.series.row): each for each in comparison.shifts if each.is_slowdown}
    told_devices = {*fleet.drain, *slowed}

    def is_told(case: CaseVerdict) -> bool:
        row = case.series.row
        if row["host"] in fleet.silent or device_name(row) in told_devices:
            return True
        subjects = (None, None, row["case_id"]), (row["host"], row["device"], row["case_id"])
        return case.verdict != "missing" and not told.isdisjoint(subjects)

    return findings_among(
        [case for case in comparison.verdicts if not is_told(case)],
        [shift for name, shift in slowed.items() if name not in fleet.drain and not is_model_slow],
        # Among many devices, chance makes some case slow on some device most nights.
        slower_is_suspect=len(fleet.evidence.devices) >= FEWEST_DEVICES,
    )


def _base_and_latest(evidence: Evidence) -> tuple[list[Series], list[Series]]:
    """Return the earlier results of tonight's models, and every model's newest results."""
    models = {model_of(series.row) for series in evidence.series}
    base, latest = [], list(evidence.series)
    for model, members in grouped(evidence.past, lambda series: model_of(series.row)).items():
        if any(alike(model, other) for other in models):
            base += members
        else:
            newest = max(series.last_night for series in members)
            latest += [series for series in members if series.last_night == newest]
    return base, latest


def _matches(latest: list[Series]) -> list[Comparison]:
    """Return comparisons of the models, and of each model's backends, that share a problem."""

    def problems(side: list[Series]) -> set[str]:
        return {series.row["problem_id"] for series in side if series.ok}

    models = grouped(latest, lambda series: model_of(series.row))
    sides = list(combinations(models.values(), 2))
    for members in models.values():
        sides += combinations(grouped(members, lambda series: series.row["backend"]).values(), 2)
    sides = [(base, new) for base, new in sides if problems(base) & problems(new)]
    matches = (
        compare_sides(Side(base, [NO_NIGHT]), Side(new, [NO_NIGHT]), by_problem=True)
        for base, new in sides[:_MOST_MATCHES]
    )
    return [match for match in matches if match.ratios]
