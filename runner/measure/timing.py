"""When to sample and when to stop. It knows no device, so a fake clock can test it."""

import math
import random
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from runner.model.job import Timing

#: Standard errors of the median, relative to it: sampling stops below the first, and a case
#: that ends above the second is flagged.
STEADY, NOISY = 0.0025, 0.02
# Past its least count, a case gets no further samples once they have taken this long.
_EXTRA_TIME_S = 0.25
_INTERVALS = 60


@dataclass(slots=True)
class Samples:
    """One case's samples so far."""

    take: Callable[[], float | None]
    samples_us: list[float] = field(default_factory=list)
    spent_s: float = 0.0
    stop_reason: str | None = None


def median_error(samples: Sequence[float]) -> float:
    """The median's standard error, relative to it."""
    median = statistics.median(samples)
    deviation = 1.4826 * statistics.median(abs(sample - median) for sample in samples)
    return 1.2533 * deviation / math.sqrt(len(samples)) / median if median else 0.0


def in_shuffled_rounds(
    series: Sequence[Samples],
    timing: Timing,
    limit_s: float,
    order: random.Random,
    clock: Callable[[], float] = time.perf_counter,
) -> Iterator[list[Samples]]:
    """Sample each once a round, so that drift favours none. Yields those that each round ends.

    ``limit_s`` bounds one case's sampling. A ``take`` that gives None drops its case.
    """
    active = list(series)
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


def _stop_reason(series: Samples, timing: Timing, limit_s: float) -> str | None:
    count = len(series.samples_us)
    if count < timing.samples:
        return "time" if series.spent_s > limit_s else None
    if median_error(series.samples_us) <= STEADY:
        return "steady"
    if count >= timing.max_samples:
        return "max_samples"
    return "time" if series.spent_s > _EXTRA_TIME_S else None


def sustained(
    take: Callable[[], float], duration_s: float, clock: Callable[[], float] = time.perf_counter
) -> Iterator[tuple[float, float]]:
    """Keep sampling for the duration. Yields each interval's end and its median."""
    started, now = clock(), 0.0
    while now < duration_s:
        samples, end = [take()], min(now + duration_s / _INTERVALS, duration_s)
        while (now := clock() - started) < end:
            samples.append(take())
        yield now, statistics.median(samples)
