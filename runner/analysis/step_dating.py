"""Finds the steps and drift of cases and of groups of cases, and settles the night of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from runner import stats
from runner.analysis.arrays import Floats, middle
from runner.analysis.grouping import grouped
from runner.analysis.series import Series, peer_key
from runner.analysis.steps import FEWEST_NIGHTS, Move, Reading, find_steps
from runner.model.rows import Row

_FEWEST_IN_GROUP = 3
#: Noise can move a step by this many nights.
_DATING_ERROR = 2


@dataclass(frozen=True, slots=True)
class Group:
    """Cases of one device that are taken together."""

    cases: int
    #: The backend and precision that they share. None for all the device's cases.
    part: tuple[str, str] | None

    @property
    def name(self) -> str:
        return "all cases" if self.part is None else f"{self.part[0]} {self.part[1]}"

    def covers(self, row: Row) -> bool:
        """Return whether a case of its device belongs to it."""
        return self.part in (None, _part_of(row))


@dataclass(frozen=True, slots=True)
class DatedMove:
    """A step or a drift of one series. Nights are numbers, and levels are logarithms of times."""

    series: Series
    kind: str
    #: The first night at the new level, and the night to hold it against.
    night: int
    versus: int
    before: float
    after: float
    #: False for a slowdown that has since been undone, and for a speed-up.
    standing: bool
    #: Whether only the median over a model's devices shows it.
    pooled: bool = False
    #: For the move of a group, the group. ``series`` then has one member's row.
    group: Group | None = None


def case_moves(series: Sequence[Series]) -> tuple[list[DatedMove], dict[Series, float]]:
    """Return the moves of these series, and the noise of each that is long enough."""
    readings = find_steps([list(one.times_us.values()) for one in series])
    moves = [
        _dated(series[index], move, reading)
        for index, reading in sorted(readings.items())
        for move in reading.moves
    ]
    return moves, {series[index]: reading.noise for index, reading in readings.items()}


def _dated(series: Series, move: Move, reading: Reading) -> DatedMove:
    nights = list(series.times_us)
    remains = reading.moves[-1].after - move.before > stats.SMALLEST_CHANGE
    night, versus = nights[move.position], nights[move.position - 1]
    standing = move.after > move.before and remains
    return DatedMove(series, move.kind, night, versus, move.before, move.after, standing)


def with_medians(moves: list[DatedMove], medians: list[Series]) -> list[DatedMove]:
    """Return the moves as the medians over devices date them, and those only the medians show.

    The median is quieter than any one device.
    """
    by_case = grouped(moves, lambda move: peer_key(move.series))
    for whole in case_moves(medians)[0]:
        members = by_case.setdefault(peer_key(whole.series), [])
        members[:] = [_redated(move, whole) for move in members]
        if not any((move.night, move.kind) == (whole.night, whole.kind) for move in members):
            members.append(replace(whole, pooled=True))
    return [move for members in by_case.values() for move in members]


def dated_by_groups(moves: list[DatedMove], groups: list[DatedMove]) -> list[DatedMove]:
    """Return the moves, each on the night of its device's group if that took the same step."""
    by_place = grouped(groups, lambda move: move.series.place)
    dated = []
    for move in moves:
        for group in by_place.get(move.series.place, ()):
            move = _redated(move, group)
        dated.append(move)
    return dated


def _redated(move: DatedMove, wider: DatedMove) -> DatedMove:
    """Return the move on the night of ``wider``, if that is the same step seen in more data."""
    relative_size = (move.after - move.before) / (wider.after - wider.before)
    same = move.kind == wider.kind == "step" and 0.5 < relative_size < 2
    known = {wider.night, wider.versus} <= move.series.times_us.keys()
    if same and known and _coincide(move, wider):
        return replace(move, night=wider.night, versus=wider.versus)
    return move


def _coincide(one: DatedMove, other: DatedMove) -> bool:
    return one.kind == other.kind and abs(one.night - other.night) <= _DATING_ERROR


def group_moves(series: Sequence[Series], values: Floats) -> Iterator[DatedMove]:
    """Yield the moves of all a device's cases, or else of those of one backend and precision.

    ``values`` has a row of log times for each series.
    """
    wholes: dict[Series, Group] = {}
    parts: dict[Series, Group] = {}
    long = [row for row, one in enumerate(series) if len(one.times_us) >= FEWEST_NIGHTS]
    for rows in grouped(long, lambda row: (series[row].place, series[row].fleet)).values():
        wholes |= _together([series[row] for row in rows], values[rows], None)
        by_part = grouped(rows, lambda row: _part_of(series[row].row))
        if len(by_part) > 1:
            for part, own in by_part.items():
                parts |= _together([series[row] for row in own], values[own], part)
    found = case_moves(list(wholes))[0]
    for move in found:
        yield replace(move, group=wholes[move.series])
    told = grouped(found, lambda move: move.series.place)
    for move in case_moves(list(parts))[0]:
        if not any(_coincide(move, whole) for whole in told.get(move.series.place, ())):
            yield replace(move, group=parts[move.series])


def _part_of(row: Row) -> tuple[str, str]:
    return row["backend"], row["precision"]


def _together(
    members: list[Series], values: Floats, part: tuple[str, str] | None
) -> dict[Series, Group]:
    """Return one series, of each night's median relative time, with its group. Empty if too few."""
    if len(members) < _FEWEST_IN_GROUP:
        return {}
    table = values - np.nanmean(values, axis=1, keepdims=True)
    nights = np.flatnonzero(np.isfinite(table).sum(axis=0) >= _FEWEST_IN_GROUP)
    if not nights.size:
        return {}
    levels = np.exp(middle(table[:, nights], axis=0))
    times = dict(zip(nights.tolist(), levels.tolist(), strict=True))
    fullest = max(members, key=lambda member: len(member.times_us))
    return {replace(fullest, times_us=times): Group(len(members), part)}
