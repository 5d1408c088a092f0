"""Medians and filling for arrays of nights, in which NaN stands for a night with no result."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Numbers = NDArray[np.int64]
Truths = NDArray[np.bool_]


def middle(values: Floats, axis: int, lower: bool = False) -> Floats:
    """Return the median of what is not NaN, or with ``lower`` the lower of two in the middle.

    On small arrays this is many times as fast as ``nanmedian``, and it warns of nothing.
    """
    ordered = np.sort(values, axis=axis)
    counts = np.sum(~np.isnan(values), axis=axis, keepdims=True)
    low = np.take_along_axis(ordered, np.maximum(counts - 1, 0) // 2, axis)
    high = low if lower else np.take_along_axis(ordered, counts // 2, axis)
    return np.squeeze((low + high) / 2, axis)


def as_dicts(values: Floats) -> list[dict[int, float]]:
    """Return each row's values by their nights."""
    is_here = ~np.isnan(values)
    nights, flat = np.nonzero(is_here)[1].tolist(), values[is_here].tolist()
    ends = np.cumsum(is_here.sum(axis=1)).tolist()
    spans = zip([0, *ends], ends, strict=False)
    return [dict(zip(nights[first:end], flat[first:end], strict=True)) for first, end in spans]


def last_seen(values: Floats) -> Numbers:
    """Return, for each row and night, the newest night up to it that has a value, or else 0."""
    nights = np.where(np.isnan(values), 0, np.arange(values.shape[1]))
    return np.maximum.accumulate(nights, axis=1)


def carried_forward(values: Floats) -> Floats:
    """Return the rows with each gap holding the value before it."""
    return np.take_along_axis(values, last_seen(values), axis=1)


def start_of_rise(gaps: Floats) -> int:
    """Return the night from which one row of values has been nearer its last value than 0."""
    nights = np.flatnonzero(~np.isnan(gaps))
    excess = gaps[nights] - gaps[nights[-1]] / 2
    return int(nights[::-1][np.argmax(np.cumsum(excess[::-1]))])


def first_near_last(gaps: Floats, since: int, tolerance: float) -> int:
    """Return the first night from ``since`` on which one row came this near its last value."""
    nights = since + np.flatnonzero(~np.isnan(gaps[since:]))
    return int(nights[np.argmax(gaps[nights] >= gaps[nights[-1]] - tolerance)])
