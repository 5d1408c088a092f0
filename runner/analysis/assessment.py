"""All that the page shows: the fleet's assessment, with the comparisons and the trend behind it."""

from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from runner.analysis.against_history import against_history
from runner.analysis.by_problem import Totals
from runner.analysis.compare import Side, compare_sides
from runner.analysis.comparison import Comparison
from runner.analysis.findings import Finding, Gap, Topic
from runner.analysis.fleet import Fleet, assess_fleet
from runner.analysis.grouping import grouped
from runner.analysis.nights import NO_NIGHT
from runner.analysis.series import Series, model_of
from runner.analysis.state import Question
from runner.analysis.store.history import History
from runner.analysis.trend import Trend, find_trends
from runner.errors import ExitCode
from runner.model.outcomes import is_bad_result

_MOST_MATCHES = 6


@dataclass(frozen=True, slots=True)
class Assessment:
    """The verdict and what it rests on. Whatever presents it has nothing left to decide."""

    fleet: Fleet
    trend: Trend
    #: The newest results against their normals. None if no case has an earlier time.
    comparison: Comparison | None
    #: Model against model, backend against backend, and one imported file against another.
    matches: list[Comparison]

    @property
    def findings(self) -> list[Finding]:
        return self.fleet.findings

    @property
    def gaps(self) -> list[Gap]:
        return self.fleet.gaps

    @property
    def warnings(self) -> list[str]:
        return self.fleet.warnings

    @property
    def exit_code(self) -> ExitCode:
        return self.fleet.exit_code

    @property
    def latest(self) -> list[Series]:
        """The newest result of each job, device and case."""
        return self.fleet.evidence.series

    def faults(self, topic: Topic) -> list[Finding]:
        return [each for each in self.findings if each.is_fault and each.topic is topic]

    def is_judged(self, topic: Topic) -> bool:
        """Return whether the logs hold enough to say that a topic with no finding is fine."""
        return {
            Topic.HARDWARE: any(device.is_judged for device in self.fleet.scores),
            Topic.SOFTWARE: self.comparison is not None,
            Topic.ABSENT: True,
        }[topic]

    def is_told_elsewhere(self, topic: Topic) -> bool:
        """Return whether this topic has faults that are listed under another topic.

        A device's failures and slowness are listed as hardware, and so is its loss. A device that
        lags for its software, or in one case, is listed as a slowdown.
        """
        hardware = self.faults(Topic.HARDWARE)
        if topic is Topic.ABSENT:
            return any(each.host and not each.devices for each in hardware)
        if topic is Topic.HARDWARE:
            has_lags = any(not lag.is_excused for lag in self.fleet.evidence.lags)
            return has_lags or any(len(each.devices) == 1 for each in self.faults(Topic.SOFTWARE))
        has_failures = any(is_bad_result(series.row) for series in self.latest)
        return has_failures or any(each.devices or each.disputed for each in hardware)


def assess(history: History, question: Question) -> Assessment:
    """Run every analysis that the logs allow."""
    fleet = assess_fleet(history, question)
    comparison = against_history(fleet)
    matches = [*_imported_match(fleet), *_matches(fleet.evidence.series)]
    return Assessment(fleet, find_trends(fleet), comparison if comparison.ratios else None, matches)


def _side_by_side(base: list[Series], new: list[Series]) -> Comparison:
    return compare_sides(Side(base, [NO_NIGHT]), Side(new, [NO_NIGHT]), by_problem=True)


def _matches(latest: list[Series]) -> list[Comparison]:
    """Return comparisons of the models, and of each model's backends, that share a problem."""

    def problems(side: list[Series]) -> set[str]:
        return {series.row["problem_id"] for series in side if series.ok}

    models = grouped(latest, lambda series: model_of(series.row))
    sides = list(combinations(models.values(), 2))
    for members in models.values():
        sides += combinations(grouped(members, lambda series: series.row["backend"]).values(), 2)
    sides = [(base, new) for base, new in sides if problems(base) & problems(new)]
    matches = (_side_by_side(base, new) for base, new in sides[:_MOST_MATCHES])
    return [match for match in matches if match.ratios]


def _imported_match(fleet: Fleet) -> list[Comparison]:
    """Return the two newest imported logs against each other, if they are of one model."""
    state = fleet.evidence.state
    imported = [(night, run) for night in state.nights for run in night.runs if run.is_imported]
    if len(imported) < 2:
        return []
    sides = [state.history.series([night.keeping({run.run_id})]) for night, run in imported[-2:]]
    if len({model_of(series.row) for side in sides for series in side}) != 1:
        return []
    match = _side_by_side(*sides)
    assert isinstance(match.overall, Totals)
    base, new = (Path(run.path).name for _, run in imported[-2:])
    return (
        [replace(match, overall=replace(match.overall, base=base, new=new))] if match.ratios else []
    )
