"""``trend``: the night on which a case or a group stepped, and slow drift."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import numpy as np

from runner import stats
from runner.analysis.changes import what_changed
from runner.analysis.detectors import peer_key
from runner.analysis.nights import Night, night_gaps, recent, split_newest
from runner.analysis.pairing import base_levels, pair_up
from runner.analysis.select import Condition
from runner.analysis.series import Series, case_keys, grouped, merged, only, place_of
from runner.analysis.steps import FEWEST_NIGHTS, Move, Reading, find_steps
from runner.analysis.store.history import History, open_history
from runner.errors import ExitCode, InputError
from runner.logs.runs import timestamp_of
from runner.model.rows import Row

DEFAULT_NIGHTS = 90
#: The newest nights whose median is held against a pinned baseline.
_RECENT_NIGHTS = 5
_FEWEST_IN_GROUP = 3
_NO_DEVICE = dict.fromkeys(("host", "device", "device_uuid"))


@dataclass(frozen=True, slots=True)
class Trend:
    summary: Row
    changes: list[Row]
    exit_code: ExitCode
    nights: list[Night]
    #: Each case on each device, and each case as the median over a model's devices.
    series: list[Series]
    medians: list[Series]


@dataclass(frozen=True, slots=True)
class _Change:
    series: Series
    kind: str
    #: The first night at the new level, and the night to hold it against.
    night: int
    versus: int
    before: float
    after: float
    #: False for a slowdown that has since been undone, and for a speed-up.
    standing: bool
    pooled: bool = False


def read_pinned(paths: Sequence[str | Path]) -> list[Series]:
    with open_history(paths) as history:
        series = [one for one in history.series(recent(history.nights)) if one.ok]
    if not series:
        raise InputError(f"the baseline {', '.join(map(str, paths))} holds no timed result.")
    return series


def find_trends(
    history: History,
    most_nights: int = DEFAULT_NIGHTS,
    pinned: Sequence[Series] = (),
    where: Sequence[Condition] = (),
) -> Trend:
    """Search the newest nights. Drift is measured against ``pinned``, if there is any."""
    nights = history.nights[-most_nights:]
    series = [one for one in only(history.series(nights), where) if one.ok]
    peers = list(grouped(series, peer_key).values())
    medians = [merged(members) for members in peers]
    found, noises = _changes(series)
    found = _with_medians(found, [m for m, p in zip(medians, peers, strict=True) if len(p) > 1])
    groups = list(_groups(series))
    found = _dated_by_groups(found, groups)
    if pinned:
        found = [change for change in found if change.kind == "step"]
    changes = _rows(history, nights, found)
    if pinned:
        changes += _against_pinned(pinned, series, found, noises)
    group_rows = _group_rows(history, nights, groups)

    gaps = night_gaps(split_newest(nights)[1]) if nights else []
    gaps += ["these logs hold no timed result"] * (not series and not gaps)
    slower = any(row["standing"] for row in changes + group_rows)
    code = ExitCode.CANNOT_RUN if gaps else ExitCode.FINDINGS if slower else ExitCode.OK
    older = [run for night in nights[:-1] for run in night.runs if not run.complete]
    summary = {
        "nights": len(nights),
        "first_night": timestamp_of(nights[0].started) if nights else None,
        "last_night": timestamp_of(nights[-1].started) if nights else None,
        "series": len(series),
        "enough_nights": any(len(one.times_us) >= FEWEST_NIGHTS for one in medians),
        "results": sum(run.results for night in nights for run in night.runs),
        "standing": sum(row["standing"] for row in changes),
        "groups": group_rows,
        "incomplete_earlier_runs": len(older),
        "complete": not gaps,
        "gaps": gaps,
        "warnings": history.warnings,
        "exit_code": int(code),
    }
    return Trend(summary, changes, code, nights, series, medians)


def _changes(series: Sequence[Series]) -> tuple[list[_Change], dict[Series, float]]:
    readings = find_steps([list(one.times_us.values()) for one in series])
    changes = [
        _change(series[index], move, reading)
        for index, reading in sorted(readings.items())
        for move in reading.moves
    ]
    return changes, {series[index]: reading.noise for index, reading in readings.items()}


def _change(series: Series, move: Move, reading: Reading) -> _Change:
    nights = list(series.times_us)
    remains = reading.moves[-1].after - move.before > stats.SMALLEST_CHANGE
    night, versus = nights[move.position], nights[move.position - 1]
    standing = move.after > move.before and remains
    return _Change(series, move.kind, night, versus, move.before, move.after, standing)


def _with_medians(found: list[_Change], medians: list[Series]) -> list[_Change]:
    """The median over devices is quieter than any one: it dates their steps, and finds more."""
    by_case = grouped(found, lambda change: peer_key(change.series))
    for whole in _changes(medians)[0]:
        members = by_case.setdefault(peer_key(whole.series), [])
        members[:] = [_redated(change, whole) for change in members]
        if not any((change.night, change.kind) == (whole.night, whole.kind) for change in members):
            members.append(replace(whole, pooled=True))
    return [change for members in by_case.values() for change in members]


def _redated(change: _Change, better: _Change) -> _Change:
    """Noise can move a step by a night or two. A wider view of the same step knows better."""
    own, wider = change.after - change.before, better.after - better.before
    same = change.kind == better.kind == "step" and 0.5 < own / wider < 2
    known = {better.night, better.versus} <= change.series.times_us.keys()
    if same and known and abs(change.night - better.night) <= 2:
        return replace(change, night=better.night, versus=better.versus)
    return change


def _groups(series: Sequence[Series]) -> Iterator[_Change]:
    """Steps of a device's cases taken together: all, or else those of a backend and precision."""
    wholes, parts = [], []
    for members in grouped(series, lambda one: place_of(one.row)).values():
        kinds = grouped(members, lambda one: f"{one.row['backend']} {one.row['precision']}")
        wholes += _together(members, "all cases")
        for name, abbreviated in kinds.items() if len(kinds) > 1 else ():
            parts += _together(abbreviated, name)
    found = _changes(wholes)[0]
    yield from found
    told = grouped(found, lambda change: place_of(change.series.row))
    for change in _changes(parts)[0]:
        others = told.get(place_of(change.series.row), [])
        if not any(abs(o.night - change.night) <= 2 and o.kind == change.kind for o in others):
            yield change


def _together(members: list[Series], name: str) -> list[Series]:
    """One series, if there are enough: each night's median of the cases' relative times."""
    members = [member for member in members if len(member.times_us) >= FEWEST_NIGHTS]
    if len(members) < _FEWEST_IN_GROUP:
        return []
    table = np.full((len(members), max(member.last_night for member in members) + 1), np.nan)
    for line, member in zip(table, members, strict=True):
        line[list(member.times_us)] = list(member.times_us.values())
    table = np.log(table)
    table -= np.nanmean(table, axis=1, keepdims=True)
    nights = np.flatnonzero(np.isfinite(table).sum(axis=0) >= _FEWEST_IN_GROUP)
    if not nights.size:
        return []
    levels = np.exp(np.nanmedian(table[:, nights], axis=0))
    times = dict(zip(nights.tolist(), levels.tolist(), strict=True))
    fullest = max(members, key=lambda member: len(member.times_us))
    row = fullest.row | {"group": name, "cases": len(members)}
    return [Series(row, fullest.run, times, fullest.key)]


def _dated_by_groups(found: list[_Change], groups: list[_Change]) -> list[_Change]:
    by_place = grouped(groups, lambda change: place_of(change.series.row))
    dated = []
    for change in found:
        for group in by_place.get(place_of(change.series.row), ()):
            change = _redated(change, group)
        dated.append(change)
    return dated


def _rows(history: History, nights: list[Night], found: Sequence[_Change]) -> list[Row]:
    wanted = [(c.series.key, night) for c in found for night in (c.night, c.versus)]
    results = history.results_at(nights, wanted)
    rows = []
    for change in found:
        series = change.series
        first, other = (results.get((series.key, n)) for n in (change.night, change.versus))
        # Drift is told from its first night to its last, a step from the night before it.
        old, new = (first, other) if change.kind == "drift" else (other, first)
        began = first[1] if first and not change.pooled else nights[change.night]
        rows.append(
            case_keys(series.row)
            | (_NO_DEVICE if change.pooled else {})
            | {
                "kind": change.kind,
                "ratio": math.exp(change.after - change.before),
                "since": timestamp_of(began.started),
                "night": timestamp_of(nights[change.night].started),
                "before_us": math.exp(change.before),
                "after_us": math.exp(change.after),
                "standing": change.standing,
                "changes": what_changed(old[0], new[0], old[1], new[1]) if old and new else [],
                "log": series.run.path if series.run else None,
            }
        )
    return rows


def _group_rows(history: History, nights: list[Night], groups: list[_Change]) -> list[Row]:
    keys = ("host", "device", "device_uuid", "arch", "device_name", "kind", "ratio", "since")
    return [
        {key: change.series.row[key] for key in ("group", "cases")}
        | {key: row[key] for key in (*keys, "night", "standing", "log")}
        | {"changes": [c for c in row["changes"] if not c.startswith(("kernel ", "algorithm "))]}
        for change, row in zip(groups, _rows(history, nights, groups), strict=True)
    ]


def _against_pinned(
    pinned: Sequence[Series],
    series: Sequence[Series],
    steps: list[_Change],
    noises: dict[Series, float],
) -> list[Row]:
    """Cases whose last nights lie further from the pinned runs than their steps explain."""
    stepped: dict[Series, float] = defaultdict(float)
    for step in steps:
        stepped[step.series] += step.after - step.before
    pairs = [pair for pair in pair_up(pinned, series) if pair.base]
    rows = []
    for pair, level in zip(pairs, base_levels(pairs), strict=True):
        assert pair.base and pair.base.run and pair.new.run
        latest = list(pair.new.times_us.values())[-_RECENT_NIGHTS:]
        change = math.log(median(latest)) - level.mean
        level = level._replace(noise=noises.get(pair.new) or level.noise or 0.02)
        needed = max(stats.SMALLEST_CHANGE, 4.5 * level.standard_error(len(latest)))
        if min(abs(change), abs(change - stepped[pair.new])) > needed:
            since = timestamp_of(pair.base.run.started)
            rows.append(
                case_keys(pair.new.row)
                | {"kind": "drift", "ratio": math.exp(change), "since": since, "night": since}
                | {"before_us": math.exp(level.mean), "after_us": median(latest)}
                | {"standing": change > 0}
                | {
                    "changes": what_changed(
                        pair.base.row, pair.new.row, pair.base.run, pair.new.run
                    )
                }
                | {"log": pair.new.run.path}
            )
    return rows
