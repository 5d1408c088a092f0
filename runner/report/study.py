"""Runs every analysis that the logs allow, once, for the page to draw on."""

from dataclasses import dataclass
from itertools import combinations

from runner.analysis.compare import Comparison, Side, compare_sides
from runner.analysis.fleet import Fleet, assess_fleet
from runner.analysis.nights import Night, recent, split_newest
from runner.analysis.series import Series, alike, grouped, model_of
from runner.analysis.store.history import History
from runner.analysis.trend import Trend, find_trends

_MOST_MATCHES = 6


@dataclass(frozen=True, slots=True)
class Study:
    history: History
    tonight: Night
    fleet: Fleet
    trend: Trend
    #: The newest night against the earlier ones, where they ran on like devices.
    comparison: Comparison | None
    #: Each model's newest results, which need not be from the newest night.
    latest: list[Series]
    #: Model against model, and on each model backend against backend.
    matches: list[Comparison]


def study(history: History, max_age_s: float | None = None) -> Study:
    earlier, tonight = split_newest(history.nights) if history.nights else ([], Night((), (), 0))
    earlier = recent(earlier)
    fleet = assess_fleet(history, max_age_s)
    models = {model_of(series.row) for series in fleet.series}
    by_model = grouped(fleet.past, lambda series: model_of(series.row))
    base, latest = [], list(fleet.series)
    for model, members in by_model.items():
        if any(alike(model, other) for other in models):
            base += members
        else:
            newest = max(series.last_night for series in members)
            latest += [series for series in members if series.last_night == newest]
    comparison = None
    if base:
        comparison = compare_sides(Side(base, earlier), Side(fleet.series, [tonight]))
    matches = _matches(latest)
    if comparison and comparison.summary["mode"] == "problems":
        matches, comparison = [comparison, *matches], None
    return Study(history, tonight, fleet, find_trends(history), comparison, latest, matches)


def _matches(latest: list[Series]) -> list[Comparison]:
    models = grouped(latest, lambda series: model_of(series.row))
    sides = list(combinations(models.values(), 2))
    for members in models.values():
        sides += combinations(grouped(members, lambda series: series.row["backend"]).values(), 2)
    matches: list[Comparison] = []
    for base, new in sides:
        shared = {s.row["problem_id"] for s in base if s.ok}.intersection(
            s.row["problem_id"] for s in new if s.ok
        )
        if shared and len(matches) < _MOST_MATCHES:
            whole = [Night((), (), 0)]
            matches.append(compare_sides(Side(base, whole), Side(new, whole), unlike=True))
    return [match for match in matches if match.summary["pairs"]]
