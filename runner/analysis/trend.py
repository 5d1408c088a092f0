"""``trend``: the night on which a case or a group stepped, and slow drift."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median

from runner import stats
from runner.analysis import step_dating
from runner.analysis.changes import what_changed
from runner.analysis.findings import Finding, Gap, closing_keys, exit_code
from runner.analysis.nights import TREND_NIGHTS, Night, night_gaps, recent, split_newest
from runner.analysis.pairing import base_levels, pair_up
from runner.analysis.select import Condition
from runner.analysis.series import PLACE_KEYS, Series, grouped, merged, only, peer_key
from runner.analysis.step_dating import DatedMove
from runner.analysis.steps import FEWEST_NIGHTS
from runner.analysis.store.history import History, open_history
from runner.analysis.trend_events import Event, TrendChange, trend_events
from runner.errors import ExitCode, InputError
from runner.logs.runs import timestamp_of
from runner.model.rows import Row

#: The newest nights whose median is held against a pinned baseline.
_RECENT_NIGHTS = 5
#: Changes that belong to one case, and so say nothing about its group.
_OF_ONE_CASE = ("kernel", "algorithm")


@dataclass(frozen=True)
class Trend:
    """The steps and drift in some nights."""

    nights: list[Night]
    #: Each case on each device, and each case as the median over a model's devices.
    series: list[Series]
    medians: list[Series]
    #: The changes of single cases, and those of groups of cases.
    changes: list[TrendChange]
    groups: list[TrendChange]
    gaps: list[Gap]
    warnings: list[str]

    @cached_property
    def events(self) -> list[Event]:
        return trend_events(self.changes, self.groups)

    @property
    def findings(self) -> list[Finding]:
        return [event.finding() for event in self.events]

    @property
    def exit_code(self) -> ExitCode:
        return exit_code(self.findings, self.gaps)

    @property
    def has_enough_nights(self) -> bool:
        """Whether any case has run often enough to show a step."""
        return any(len(one.times_us) >= FEWEST_NIGHTS for one in self.medians)

    @property
    def results(self) -> int:
        return sum(run.results for night in self.nights for run in night.runs)

    @property
    def incomplete_earlier_runs(self) -> int:
        return sum(not run.complete for night in self.nights[:-1] for run in night.runs)

    @property
    def summary(self) -> Row:
        """The ``summary`` of ``trend --format json``."""
        nights = self.nights
        return {
            "nights": len(nights),
            "first_night": timestamp_of(nights[0].started) if nights else None,
            "last_night": timestamp_of(nights[-1].started) if nights else None,
            "series": len(self.series),
            "enough_nights": self.has_enough_nights,
            "results": self.results,
            "standing": sum(change.standing for change in self.changes),
            "groups": [group.as_row() for group in self.groups],
            "incomplete_earlier_runs": self.incomplete_earlier_runs,
            **closing_keys(self.findings, self.gaps, self.warnings),
        }


def read_pinned(paths: Sequence[str | Path]) -> list[Series]:
    """Return the timed series of ``trend --baseline``. Raises InputError if there is none."""
    with open_history(paths) as history:
        series = [one for one in history.series(recent(history.nights)) if one.ok]
    if not series:
        raise InputError(f"the baseline {', '.join(map(str, paths))} holds no timed result.")
    return series


def find_trends(
    history: History,
    most_nights: int = TREND_NIGHTS,
    pinned: Sequence[Series] = (),
    where: Sequence[Condition] = (),
) -> Trend:
    """Search the newest nights. Drift is measured against ``pinned``, if there is any."""
    nights = history.nights[-most_nights:]
    series = [one for one in only(history.series(nights), where) if one.ok]
    medians = {merged(peers): len(peers) for peers in grouped(series, peer_key).values()}
    moves, noises = step_dating.case_moves(series)
    moves = step_dating.with_medians(moves, [one for one, count in medians.items() if count > 1])
    group_moves = list(step_dating.group_moves(series))
    moves = step_dating.dated_by_groups(moves, group_moves)
    if pinned:
        steps = [move for move in moves if move.kind == "step"]
        changes = _described(history, nights, steps)
        changes += _against_pinned(pinned, series, steps, noises)
    else:
        changes = _described(history, nights, moves)
    gaps = night_gaps(split_newest(nights)[1])
    if not gaps and not series:
        gaps.append(Gap("these logs hold no timed result"))
    groups = _described(history, nights, group_moves)
    return Trend(nights, series, list(medians), changes, groups, gaps, history.warnings)


def _described(
    history: History, nights: list[Night], moves: Sequence[DatedMove]
) -> list[TrendChange]:
    """Return each move with its date, and with what else changed then."""
    wanted = [(move.series.key, night) for move in moves for night in (move.night, move.versus)]
    results = history.results_at(nights, wanted)
    described = []
    for move in moves:
        series, night = move.series, nights[move.night]
        first, other = (results.get((series.key, number)) for number in (move.night, move.versus))
        # Drift is told from its first night to its last, a step from the night before it.
        old, new = (first, other) if move.kind == "drift" else (other, first)
        changes = what_changed(old[0], new[0], old[1], new[1]) if old and new else []
        if move.group:
            changes = [change for change in changes if change.key not in _OF_ONE_CASE]
        described.append(
            TrendChange(
                row=series.row | dict.fromkeys(PLACE_KEYS) if move.pooled else series.row,
                kind=move.kind,
                ratio=math.exp(move.after - move.before),
                since=first[1].started if first and not move.pooled else night.started,
                night=night.started,
                before_us=math.exp(move.before),
                after_us=math.exp(move.after),
                standing=move.standing,
                changes=changes,
                log=series.log,
                group=move.group,
            )
        )
    return described


def _against_pinned(
    pinned: Sequence[Series],
    series: Sequence[Series],
    steps: list[DatedMove],
    noises: dict[Series, float],
) -> Iterator[TrendChange]:
    """Yield the cases whose last nights lie further from the pinned runs than steps explain."""
    stepped: dict[Series, float] = defaultdict(float)
    for step in steps:
        stepped[step.series] += step.after - step.before
    pairs = [pair for pair in pair_up(pinned, series) if pair.base]
    for pair, level in zip(pairs, base_levels(pairs), strict=True):
        old, new = pair.base, pair.new
        assert old and old.run
        latest = list(new.times_us.values())[-_RECENT_NIGHTS:]
        change = math.log(median(latest)) - level.mean
        limit = stats.drift_limit(level, len(latest), noises.get(new))
        if min(abs(change), abs(change - stepped[new])) > limit:
            yield TrendChange(
                row=new.row,
                kind="drift",
                ratio=math.exp(change),
                since=old.run.started,
                night=old.run.started,
                before_us=math.exp(level.mean),
                after_us=median(latest),
                standing=change > 0,
                changes=what_changed(old.row, new.row, old.run, new.run),
                log=new.log,
            )
