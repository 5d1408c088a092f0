"""When to sample and when to stop. It knows no device, so a fake clock can test it."""

import math
import random
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from runner.model.job import Timing
from runner.stats import robust_deviation

#: Standard errors of the median, relative to it: sampling stops below the first, and a case
#: that ends above the second is flagged.
STEADY, NOISY = 0.0025, 0.02
# Past its least count, a case gets no further samples once they have taken this long.
_EXTRA_TIME_S = 0.25
# A sustained hold is logged as up to this many intervals.
_INTERVALS = 60
# For normal data, the median's standard error is the mean's times the root of pi / 2.
_MEDIAN_OVER_MEAN_ERROR = 1.2533


@dataclass(slots=True, eq=False)
class Samples:
    """One case's samples so far, and how to take another."""

    #: Returns one sample, or None if the case has failed.
    take: Callable[[], float | None]
    samples_us: list[float] = field(default_factory=list)
    spent_s: float = 0.0
    stop_reason: str | None = None


def median_error(samples: Sequence[float]) -> float:
    """Return the median's standard error, relative to the median."""
    median = statistics.median(samples)
    if not median:
        return 0.0
    return _MEDIAN_OVER_MEAN_ERROR * robust_deviation(samples) / math.sqrt(len(samples)) / median


def rounded_us(time_us: float) -> float:
    """Return a time with the six digits that logs and tuning tables keep."""
    return float(f"{time_us:.6g}")


def in_shuffled_rounds(
    cases: Sequence[Samples],
    timing: Timing,
    limit_s: float,
    order: random.Random,
    clock: Callable[[], float] = time.perf_counter,
) -> Iterator[list[Samples]]:
    """Sample each case once a round, and after each round yield the cases that have ended.

    Every round has a new order, so that drift favours no case. ``limit_s`` bounds one case's
    sampling. A case whose ``take`` returns None ends as ``dropped``.
    """
    active = list(cases)
    while active:
        order.shuffle(active)
        for each in active:
            started, sample = clock(), each.take()
            each.spent_s += clock() - started
            if sample is None:
                each.stop_reason = "dropped"
            else:
                each.samples_us.append(sample)
                each.stop_reason = _stop_reason(each, timing, limit_s)
        yield [each for each in active if each.stop_reason]
        active = [each for each in active if not each.stop_reason]


def _stop_reason(case: Samples, timing: Timing, limit_s: float) -> str | None:
    """Return why the case needs no more samples, or None if it does."""
    count = len(case.samples_us)
    if count < timing.samples:
        return "time" if case.spent_s > limit_s else None
    if median_error(case.samples_us) <= STEADY:
        return "steady"
    if count >= timing.max_samples:
        return "max_samples"
    return "time" if case.spent_s > _EXTRA_TIME_S else None


def sustained(
    take: Callable[[], float], hold_s: float, clock: Callable[[], float] = time.perf_counter
) -> Iterator[tuple[float, float]]:
    """Sample without a pause for ``hold_s``, and yield each interval's end and its median."""
    started, now = clock(), 0.0
    while now < hold_s:
        samples, end = [take()], min(now + hold_s / _INTERVALS, hold_s)
        while (now := clock() - started) < end:
            samples.append(take())
        yield now, statistics.median(samples)
