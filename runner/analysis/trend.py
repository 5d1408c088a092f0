"""``trend``: the night on which a case or a group stepped, and slow drift."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import median

import numpy as np

from runner import stats
from runner.analysis import step_dating
from runner.analysis.arrays import Floats, as_dicts, middle
from runner.analysis.changes import what_changed
from runner.analysis.findings import Finding, Gap, closing_keys, covered_by, exit_code, is_covered
from runner.analysis.fleet import Fleet, assess_fleet
from runner.analysis.grouping import grouped
from runner.analysis.names import device_name
from runner.analysis.nights import TREND_NIGHTS, Night, first_of_newest, recent
from runner.analysis.pairing import base_levels, pair_up
from runner.analysis.select import Condition
from runner.analysis.series import PLACE_KEYS, Series, only, peer_key
from runner.analysis.state import Question, State
from runner.analysis.step_dating import DatedMove
from runner.analysis.steps import FEWEST_NIGHTS
from runner.analysis.store.history import open_history
from runner.analysis.trend_events import Event, TrendChange, trend_events
from runner.errors import ExitCode, InputError
from runner.logs.runs import timestamp_of
from runner.model.rows import Row

#: The newest nights whose median is compared with a pinned baseline.
_RECENT_NIGHTS = 5


@dataclass(frozen=True)
class Trend:
    """The steps and drift in some nights."""

    #: The assessment, whose findings and gaps are the trend's too.
    fleet: Fleet
    #: The nights that were searched. Reruns are not among them.
    nights: list[Night]
    #: Each case on each device, and each case as the median over a model's devices.
    series: list[Series]
    medians: list[Series]
    #: The series that are not ok.
    failures: list[Series]
    #: The changes of single cases, and those of groups of cases.
    changes: list[TrendChange]
    groups: list[TrendChange]
    #: Those of ``changes`` that are drift from pinned runs.
    drifted: list[TrendChange]

    @property
    def gaps(self) -> list[Gap]:
        return self.fleet.gaps

    @property
    def warnings(self) -> list[str]:
        return self.fleet.warnings

    @cached_property
    def events(self) -> list[Event]:
        return trend_events(self.changes, self.groups)

    @cached_property
    def findings(self) -> list[Finding]:
        """The assessment's findings, and the drift from pinned runs that none of them covers."""
        told = covered_by(self.fleet.faults)
        beyond = [
            change
            for change in self.drifted
            if change.standing
            and not is_covered(device_name(change.row), change.row["case_id"], told)
        ]
        return [*self.fleet.findings, *(event.finding() for event in trend_events(beyond, []))]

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


def trend_of_logs(
    logs: Sequence[Path],
    baseline: Sequence[Path],
    nights: int | None,
    accept_s: float | None,
    where: Sequence[Condition],
) -> Trend:
    """Return the trend in these logs. The other arguments are the flags of ``trend``."""
    pinned = read_pinned(baseline) if baseline else []
    with open_history(logs) as history:
        fleet = assess_fleet(history, Question(accept_s, where=where, most_nights=nights))
        return find_trends(fleet, nights or TREND_NIGHTS, pinned)


def read_pinned(paths: Sequence[str | Path]) -> list[Series]:
    """Return the timed series of ``trend --baseline``. Raises InputError if there is none."""
    with open_history(paths) as history:
        series = [one for one in history.series(recent(history.nights)) if one.ok]
    if not series:
        raise InputError(f"the baseline {', '.join(map(str, paths))} holds no timed result.")
    return series


def find_trends(
    fleet: Fleet, most_nights: int = TREND_NIGHTS, pinned: Sequence[Series] = ()
) -> Trend:
    """Search the newest nights. Drift is measured against ``pinned``, if there is any."""
    state = fleet.evidence.state
    newest = range(first_of_newest(state.nights, most_nights), len(state.nights))
    numbers = [number for number in newest if not state.nights[number].is_rerun]
    nights = [state.nights[number] for number in numbers]
    everything, times_us = _within(numbers, state)
    series = [one for one in everything if one.ok]
    times_us = times_us[[one.ok for one in everything]]
    medians = _medians(series, times_us)
    moves, noises = step_dating.case_moves(series)
    moves = step_dating.with_medians(moves, [one for one, count in medians.items() if count > 1])
    group_moves = list(step_dating.group_moves(series, np.log(times_us)))
    moves = step_dating.dated_by_groups(moves, group_moves)
    drifted = []
    if pinned:
        moves = [move for move in moves if move.kind == "step"]
        drifted = list(_against_pinned(pinned, series, moves, noises))
    changes, groups = (_described(fleet, nights, each) for each in (moves, group_moves))
    failures = [one for one in everything if not one.ok]
    return Trend(fleet, nights, series, list(medians), failures, changes + drifted, groups, drifted)


def _within(numbers: list[int], state: State) -> tuple[list[Series], Floats]:
    """Return the series that have a result on these nights, numbered anew, and their times."""
    series = only(state.table.series, state.where)
    times_us = state.table.times_us[[state.table.rows[one.key] for one in series]][:, numbers]
    if len(numbers) == len(state.nights):
        return series, times_us
    cut = zip(series, as_dicts(times_us), strict=True)
    kept = [replace(one, times_us=times) for one, times in cut if times]
    return kept, times_us[~np.isnan(times_us).all(axis=1)]


def _medians(series: list[Series], times_us: Floats) -> dict[Series, int]:
    """Return each case as the median over a model's devices, with the number of those."""
    medians = {}
    for rows in grouped(range(len(series)), lambda row: peer_key(series[row])).values():
        whole = max((series[row] for row in rows), key=lambda one: one.last_night)
        if len(rows) > 1:
            whole = replace(whole, times_us=as_dicts(middle(times_us[rows], axis=0)[None])[0])
        medians[whole] = len(rows)
    return medians


def _described(fleet: Fleet, nights: list[Night], moves: Sequence[DatedMove]) -> list[TrendChange]:
    """Return each move with its date, and with what else changed then.

    A move stands only where the assessment has a fault, so that the two cannot disagree.
    """
    state, told = fleet.evidence.state, covered_by(fleet.faults)
    slow_devices, slow_cases = ({pair[side] for pair in told} for side in (0, 1))
    accepted_s = state.started(state.accepted) if state.accepted >= 0 else -math.inf
    wanted = [(move.series.key, night) for move in moves for night in (move.night, move.versus)]
    results = state.history.results_at(nights, wanted)
    described = []
    for move in moves:
        series, night = move.series, nights[move.night]
        first, other = (results.get((series.key, number)) for number in (move.night, move.versus))
        # Drift is told from its first night to its last, a step from the night before it.
        old, new = (first, other) if move.kind == "drift" else (other, first)
        changes = what_changed(old[0], new[0], old[1], new[1]) if old and new else []
        if move.group:
            changes = [change for change in changes if not change.is_of_one_case]
        name, case_id = device_name(series.row), series.row["case_id"]
        if move.group:
            is_fault = name in slow_devices
        elif move.pooled:
            is_fault = not slow_cases.isdisjoint({case_id, None})
        else:
            is_fault = is_covered(name, case_id, told)
        described.append(
            TrendChange(
                row=series.row | dict.fromkeys(PLACE_KEYS) if move.pooled else series.row,
                kind=move.kind,
                ratio=math.exp(move.after - move.before),
                since=first[1].started if first and not move.pooled else night.started,
                night=night.started,
                before_us=math.exp(move.before),
                after_us=math.exp(move.after),
                standing=move.standing and is_fault and night.started > accepted_s,
                is_accepted=night.started <= accepted_s,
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
