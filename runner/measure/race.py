"""Races between ways to run one case, arranged so that a drifting clock favours none."""

import random
import statistics
from collections.abc import Callable, Mapping
from typing import TypeVar

_Key = TypeVar("_Key")
#: Takes one sample, and returns its time.
Take = Callable[[], float]

_RACE_ROUNDS = 11
_CONFIRM_ROUNDS = 8


def race(entrants: Mapping[_Key, Take], order: random.Random) -> dict[_Key, float]:
    """Return each entrant's median time over shuffled rounds."""
    keys = list(entrants)
    samples: dict[_Key, list[float]] = {key: [] for key in keys}
    for _ in range(_RACE_ROUNDS):
        order.shuffle(keys)
        for key in keys:
            samples[key].append(entrants[key]())
    return {key: statistics.median(times) for key, times in samples.items()}


def confirm(default: Take, winner: Take, min_gain: float) -> tuple[float, float | None]:
    """Return the default's time, and the winner's if fresh samples show it faster by ``min_gain``.

    The race's own samples would flatter its winner. Each round here is default, winner, winner,
    default, which cancels a steady drift.
    """
    default_times, gains = [], []
    for _ in range(_CONFIRM_ROUNDS):
        first, second, third, fourth = default(), winner(), winner(), default()
        default_times.append((first + fourth) / 2)
        gains.append((first + fourth) / (second + third))
    default_us, gain = statistics.median(default_times), statistics.median(gains)
    wins_all_but_one = sorted(gains)[1] > 1  # One round may be lost to a spike.
    if gain >= 1 + min_gain and wins_all_but_one:
        return default_us, default_us / gain
    return default_us, None
