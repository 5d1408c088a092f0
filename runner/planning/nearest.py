"""Finds the nearest row of a table by three sizes, for every kind of tuning row.

It is a k-d tree in whole numbers: ties are exact at any size, and planning needs no NumPy.
"""

from collections.abc import Iterable
from operator import itemgetter
from typing import Generic, NamedTuple, TypeVar

Point = tuple[int, int, int]
_Row = TypeVar("_Row")
#: A point, and its row's place in the table.
_Entry = tuple[int, int, int, int]
_LEAF_ENTRIES = 8


class _Node(NamedTuple):
    #: The corners of the box round its entries.
    low: Point
    high: Point
    entries: list[_Entry]
    #: The axis that divides the children, and the value halfway across the gap between them.
    axis: int = 0
    edge: int = 0
    children: tuple["_Node", ...] = ()


class Nearest(Generic[_Row]):
    """Finds the row at the least squared Euclidean distance. The first of equals wins."""

    def __init__(self, rows: Iterable[tuple[Point, _Row]]) -> None:
        firsts: dict[Point, _Row] = {}
        for point, row in rows:
            firsts.setdefault(point, row)
        self._rows = list(firsts.values())
        entries = [(*point, place) for place, point in enumerate(firsts)]
        self._root = _build(entries) if entries else None

    def find(self, point: Point) -> _Row | None:
        """Return the nearest row, or None if the point is far outside the table.

        Each size must lie between half the table's least and twice its greatest.
        """
        root = self._root
        if root is None:
            return None
        (x, y, z), (x0, y0, z0), (x1, y1, z1) = point, root.low, root.high
        if 2 * x < x0 or 2 * y < y0 or 2 * z < z0 or x > 2 * x1 or y > 2 * y1 or z > 2 * z1:
            return None
        return self._rows[_search(root, point)]


def _build(entries: list[_Entry]) -> _Node:
    xs, ys, zs, _ = zip(*entries, strict=True)
    low, high = (min(xs), min(ys), min(zs)), (max(xs), max(ys), max(zs))
    if len(entries) <= _LEAF_ENTRIES:
        return _Node(low, high, entries)
    axis = max(range(3), key=lambda each: high[each] - low[each])
    entries.sort(key=itemgetter(axis))
    # Equal values stay on one side, so that the two boxes do not touch.
    middle = min(entries[(len(entries) - 1) // 2][axis], high[axis] - 1)
    below = sum(entry[axis] <= middle for entry in entries)
    edge = (entries[below - 1][axis] + entries[below][axis]) // 2
    return _Node(low, high, [], axis, edge, (_build(entries[:below]), _build(entries[below:])))


def _search(root: _Node, point: Point) -> int:
    """Return the place of the nearest entry. The arithmetic is written out, for speed."""
    x, y, z = point
    # Within the table's reach, no distance comes near this.
    least = 16 * max(root.high) ** 2
    winner = 0
    pending = [root]
    while pending:
        (x0, y0, z0), (x1, y1, z1), entries, axis, edge, children = pending.pop()
        dx = x0 - x if x < x0 else x - x1 if x > x1 else 0
        dy = y0 - y if y < y0 else y - y1 if y > y1 else 0
        dz = z0 - z if z < z0 else z - z1 if z > z1 else 0
        if dx * dx + dy * dy + dz * dz > least:
            continue
        while children:
            near, far = children if point[axis] <= edge else children[::-1]
            pending.append(far)
            _, _, entries, axis, edge, children = near
        for ex, ey, ez, place in entries:
            dx, dy, dz = ex - x, ey - y, ez - z
            distance = dx * dx + dy * dy + dz * dz
            if distance <= least and (distance < least or place < winner):
                least, winner = distance, place
    return winner
