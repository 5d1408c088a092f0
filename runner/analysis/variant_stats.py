"""The tests that tell whether two variants of one case differ in speed.

A change is the logarithm of a ratio of times. docs/variants.md explains the rules.
"""

import math
from collections.abc import Sequence
from statistics import fmean, median, stdev

from runner import stats
from runner.model.rows import Row

#: Student's t by the number of rounds, exceeded by chance once in 10,000 times and once in 20.
_SURE = {3: 70.7, 4: 22.2, 5: 13.0, 6: 9.68, 7: 8.02, 8: 7.06, 9: 6.44, 10: 6.01}
_LIKELY = {3: 2.92, 4: 2.35, 5: 2.13, 6: 2.02, 7: 1.94, 8: 1.89, 9: 1.86, 10: 1.83}
FEWEST_ROUNDS, MOST_ROUNDS = min(_SURE), max(_SURE)
#: As shares of the least change that counts: a change that is worth measuring again, and one
#: that must be ruled out before a case is called the same. For 3% they are 2.5% and 5%.
_SUSPECT, _RULED_OUT = 5 / 6, 5 / 3
#: A slowdown of this size must be ruled out for a comparison to pass.
_LARGE_CHANGE = math.log(1.1)
#: The standard error of a median, over that of a mean.
_MEDIAN_ERROR = 1.25


def is_suspect(base: Row, new: Row, least: float = stats.SMALLEST_CHANGE) -> bool:
    """Return whether two timed results differ, or have samples too wild to say that they do not."""
    change = abs(math.log(new["time_us"] / base["time_us"]))
    error = math.hypot(_error(base), _error(new))
    return change > _SUSPECT * least or change + 2 * error > _RULED_OUT * least


def _error(row: Row) -> float:
    """Return the relative standard error of a result's time, as far as its samples show it."""
    spread: float = row.get("spread") or 0.0
    return _MEDIAN_ERROR * spread / math.sqrt(len(row.get("samples_us") or ()) or 1)


def round_changes(base_us: Sequence[float | None], new_us: Sequence[float | None]) -> list[float]:
    """Return the change in each round that timed both variants."""
    rounds = zip(base_us, new_us, strict=False)
    return [math.log(new / base) for base, new in rounds if base and new]


def verdict_of(changes: Sequence[float], least: float = stats.SMALLEST_CHANGE) -> str:
    """Return ``slower``, ``faster``, ``same`` or ``unsure``, from the changes of fresh rounds.

    The measurement that raised the suspicion must not be among them.
    """
    if len(changes) < FEWEST_ROUNDS:
        return "unsure"
    mean = fmean(changes)
    if min(abs(mean), abs(median(changes))) <= least:
        is_ruled_out = abs(mean) + margin(changes) <= _RULED_OUT * least
        return "same" if is_ruled_out else "unsure"
    if abs(mean) <= _SURE[min(len(changes), MOST_ROUNDS)] * _standard_error(changes):
        return "unsure"
    return "slower" if mean > 0 else "faster"


def margin(changes: Sequence[float]) -> float:
    """Return how far the true change may well lie from the mean of these."""
    return _LIKELY[min(len(changes), MOST_ROUNDS)] * _standard_error(changes)


def may_be_slower(changes: Sequence[float], least: float) -> bool:
    """Return whether unsure rounds make a slowdown likely, or leave room for a large one.

    A case whose time differs by some percent from process to process does neither.
    """
    mean, reach = fmean(changes), margin(changes)
    return mean > max(least, reach) or mean + reach > max(_LARGE_CHANGE, _RULED_OUT * least)


def _standard_error(changes: Sequence[float]) -> float:
    return max(stdev(changes), stats.NOISE_FLOOR) / math.sqrt(len(changes))
