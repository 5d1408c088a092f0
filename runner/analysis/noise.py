"""Estimates the noise between runs, from the differences between one result and the next."""

from collections.abc import Sequence

import numpy as np

from runner import stats
from runner.analysis.arrays import Floats, Truths, carried_forward, middle

#: So many like devices show a case's noise from their second night on.
MANY_PEERS = 8
#: They count as this many nights of evidence about each one's own noise.
_PEER_NIGHTS = 20
#: A difference is wild past this many deviations. So many of those are taken for real changes.
_WILD, _REAL_CHANGES = 3, 2


def noise_of(values: Floats, peers: Sequence[Sequence[int]]) -> tuple[Floats, Truths]:
    """Return each row's standard deviation between runs, and whether its peers vouch for it.

    ``peers`` lists the rows that should be about as noisy as each other. A row with only two
    values and too few peers gets 0: its one difference may be the change that is looked for.
    """
    differences = np.full_like(values, np.nan)
    differences[:, 1:] = values[:, 1:] - carried_forward(values)[:, :-1]
    counts = np.sum(~np.isnan(differences), axis=1)
    nights = np.where(counts > 1, counts, 0)
    own = np.zeros(len(values))
    variances = np.zeros(len(values))
    if (known := nights > 0).any():
        own[known] = _variances(np.abs(differences[known]))
        # The median of a few squares lies below their mean, by Wilson and Hilferty's factor.
        usual = np.median(own[known] / (1 - 2 / (9 * nights[known])) ** 3)
        blended = (nights * own + stats.PRIOR_NIGHTS * usual) / (nights + stats.PRIOR_NIGHTS)
        variances[known] = blended[known]
    vouched = np.zeros(len(values), bool)
    for rows in (list(rows) for rows in peers if len(rows) >= MANY_PEERS):
        if (found := _among_peers(differences[rows])) is not None:
            variances[rows], vouched[rows] = found, True
    return np.where(known | vouched, np.maximum(np.sqrt(variances), stats.NOISE_FLOOR), 0), vouched


def _variances(sizes: Floats) -> Floats:
    """Return each row's variance. Its wildest differences are left out, and the rest clipped."""
    typical = middle(sizes, axis=1, lower=True)
    overall = middle(sizes.ravel(), axis=0, lower=True)
    floor = max(float(overall), stats.NOISE_FLOOR)
    reach = _WILD * stats.DEVIATION_PER_MAD * np.maximum(typical, floor)
    dropped = np.minimum(np.sum(sizes > reach[:, None], axis=1), _REAL_CHANGES)
    squares = np.nansum(np.minimum(sizes, reach[:, None]) ** 2, axis=1) - dropped * reach**2
    variances: Floats = np.maximum(squares, 0) / (np.sum(~np.isnan(sizes), axis=1) - dropped) / 2
    return variances


def _among_peers(differences: Floats) -> Floats | None:
    """Return the variances of like devices, or None if too few ran on any two nights.

    What moved them all on one night is taken out, and its typical size is added back.
    """
    full = differences[:, np.sum(~np.isnan(differences), axis=0) >= MANY_PEERS]
    if not full.size:
        return None
    together = middle(full, axis=0)
    sizes = np.abs(full - together)
    shared = _robust_variance(sizes.ravel())
    counts = np.sum(~np.isnan(sizes), axis=1)
    nights, own = np.where(counts > 1, counts, 0), np.zeros(len(sizes))
    if nights.any():
        own[nights > 0] = _variances(sizes[nights > 0])
    blended = (nights * own + _PEER_NIGHTS * shared) / (nights + _PEER_NIGHTS)
    common = _robust_variance(np.abs(together)) if len(together) > 2 * _REAL_CHANGES else 0.0
    variances: Floats = np.maximum(blended, shared) + common
    return variances


def _robust_variance(sizes: Floats) -> float:
    return float(stats.DEVIATION_PER_MAD * middle(sizes, axis=0, lower=True)) ** 2 / 2
