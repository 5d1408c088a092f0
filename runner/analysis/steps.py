"""Finds steps and drift in series of log times. Arrays in, positions out."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import median

import numpy as np
from numpy.typing import NDArray

from runner import stats

#: Three nights on each side of a step.
FEWEST_NIGHTS = 6
#: A step this large needs only two nights on a side.
_PLAIN_STEP = math.log(1.08)
#: Splits this good are tried, and kept only if they pass the full test beside their neighbours.
_CANDIDATE_Z = 3.5
_Array = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Move:
    """A change of level in one series. ``before`` and ``after`` are logarithms of times."""

    #: ``step`` or ``drift``.
    kind: str
    #: A step's first night at the new level. For drift, 0.
    position: int
    before: float
    after: float


@dataclass(frozen=True, slots=True)
class Reading:
    """What was found in one series."""

    moves: list[Move]
    #: The standard deviation between nights.
    noise: float


def find_steps(histories: Sequence[Sequence[float]]) -> dict[int, Reading]:
    """Return the moves and the noise of each series of times that is long enough, by its index."""
    lengths = defaultdict(list)
    for index, times in enumerate(histories):
        if len(times) >= FEWEST_NIGHTS:
            lengths[len(times)].append(index)
    if not lengths:
        return {}
    blocks = [(rows, np.log([histories[row] for row in rows])) for rows in lengths.values()]
    variances = [_variances(block) for _, block in blocks]
    everyone = np.concatenate(variances)
    usual = float(np.median(everyone))
    # The threshold rises above 1,000 series, to correct for multiple comparisons.
    needed_z = 5 + max(0.0, math.log10(len(everyone) / 1000))
    readings = {}
    for (rows, block), own in zip(blocks, variances, strict=True):
        nights = block.shape[1] - 1
        pooled = (nights * own + stats.PRIOR_NIGHTS * usual) / (nights + stats.PRIOR_NIGHTS)
        noises = np.maximum(np.sqrt(pooled), stats.NOISE_FLOOR)
        values = _without_spikes(block, noises)
        hopeful = (_best_scores(values) > _CANDIDATE_Z * noises) & (
            np.ptp(values, axis=1) > stats.SMALLEST_CHANGE
        )
        for place, (row, noise) in enumerate(zip(rows, noises.tolist(), strict=True)):
            moves = _moves(values[place].tolist(), noise, needed_z) if hopeful[place] else []
            readings[row] = Reading(moves, noise)
    return readings


def _variances(block: _Array) -> _Array:
    """Return each row's variance, from successive differences clipped so that no step counts."""
    differences = np.abs(np.diff(block, axis=1))
    typical = stats.DEVIATION_PER_MAD * np.median(differences, axis=1, keepdims=True)
    reach = 3 * np.maximum(typical, np.median(typical))
    variances: _Array = np.mean(np.minimum(differences, reach) ** 2, axis=1) / 2
    return variances


def _without_spikes(block: _Array, noises: _Array) -> _Array:
    """Return the rows, with each night far from both its neighbours set to the middle of three."""
    before, own, after = block[:, :-2], block[:, 1:-1], block[:, 2:]
    middle = np.clip(own, np.minimum(before, after), np.maximum(before, after))
    smooth = np.pad(middle, ((0, 0), (1, 1)), mode="edge")
    return np.where(np.abs(block - smooth) > 4 * noises[:, None], smooth, block)


def _best_scores(block: _Array) -> _Array:
    """Return each row's largest difference of means over any split, in errors of unit noise."""
    count = block.shape[1]
    left = np.arange(1, count)
    sums = np.cumsum(block - block.mean(axis=1, keepdims=True), axis=1)[:, :-1]
    scores: _Array = np.max(np.abs(sums) * np.sqrt(count / (left * (count - left))), axis=1)
    return scores


def _moves(values: list[float], noise: float, needed_z: float) -> list[Move]:
    """Return the steps that pass the full test, or one drift if a line fits the values better."""
    sums = [0.0, *accumulate(values)]
    edges = [0, *_splits(sums, 0, len(values), noise), len(values)]
    while len(edges) > 2:
        margins = [
            _margin(values, sums, edges[i - 1 : i + 2], needed_z * noise)
            for i in range(1, len(edges) - 1)
        ]
        if min(margins) > 1:
            break
        del edges[1 + margins.index(min(margins))]
    means = [(sums[end] - sums[start]) / (end - start) for start, end in pairwise(edges)]
    centre = sums[-1] / len(values)
    explained = sum(
        (end - start) * (mean - centre) ** 2
        for (start, end), mean in zip(pairwise(edges), means, strict=True)
    )
    rise, explained_by_line = _line(values)
    # A staircase can follow any line, so each further step has a price. A single step is more
    # common than drift, so it gets a small bonus.
    price = noise**2 * (10 * (len(means) - 2) - 4) if len(means) > 1 else 0.0
    if explained_by_line > max(explained - price, (needed_z * noise) ** 2):
        drift = Move("drift", 0, centre - rise / 2, centre + rise / 2)
        if abs(rise) > stats.SMALLEST_CHANGE and (len(means) > 1 or _is_gradual(values, rise)):
            return [drift]
    return [
        Move("step", position, before, after)
        for position, (before, after) in zip(edges[1:-1], pairwise(means), strict=True)
    ]


def _is_gradual(values: list[float], rise: float) -> bool:
    """Return whether the ends of the series differ enough to bear out a line's rise.

    A step too small to report also tilts a line, by more than it moves the ends.
    """
    quarter = max(3, len(values) // 4)
    moved = median(values[-quarter:]) - median(values[:quarter])
    return moved * math.copysign(1, rise) > stats.SMALLEST_CHANGE


def _splits(sums: list[float], start: int, end: int, noise: float) -> Iterator[int]:
    """Yield the best split and, recursively, the best of each part, in order of position."""
    count, mean = end - start, (sums[end] - sums[start]) / (end - start)
    scores = [
        (sums[start + left] - sums[start] - left * mean) ** 2 / (left * (count - left))
        for left in range(2, count - 1)
    ]
    if scores and max(scores) * count > (_CANDIDATE_Z * noise) ** 2:
        best = start + 2 + scores.index(max(scores))
        yield from _splits(sums, start, best, noise)
        yield best
        yield from _splits(sums, best, end, noise)


def _margin(values: list[float], sums: list[float], edges: list[int], needed: float) -> float:
    """Return over 1 if the step at the middle of three edges is large and certain enough."""
    start, split, end = edges
    left, right = split - start, end - split
    change = (sums[end] - sums[split]) / right - (sums[split] - sums[start]) / left
    middle = (median(values[split:end]) - median(values[start:split])) * math.copysign(1, change)
    least = stats.SMALLEST_CHANGE if min(left, right) >= 3 else _PLAIN_STEP
    certainty = abs(change) / (needed * math.sqrt(1 / left + 1 / right))
    return min(min(abs(change), middle) / least, certainty)


def _line(values: list[float]) -> tuple[float, float]:
    """Return the least-squares line's whole rise, and the sum of squares that it explains."""
    count = len(values)
    middle, spread = (count - 1) / 2, count * (count**2 - 1) / 12
    slope = sum([(index - middle) * value for index, value in enumerate(values)]) / spread
    return slope * (count - 1), slope**2 * spread
