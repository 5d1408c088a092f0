"""The tests that tell a slowdown from noise. Each answers another question.

A change is the logarithm of a ratio of times. docs/comparing.md and docs/verdict.md explain the
rules, and benchmarks/false_alarms.py measures them.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, median, quantiles
from typing import NamedTuple

#: A difference in time below this is never a finding.
SMALLEST_FRACTION = 0.03
SMALLEST_CHANGE = math.log(1 + SMALLEST_FRACTION)
#: Coarse timers can repeat exactly, and no noise at all would make one tick a finding.
NOISE_FLOOR = 0.002
#: The typical case counts as this many nights of evidence about each case's own noise.
PRIOR_NIGHTS = 4
#: How far healthy devices of one model lie apart.
DEVICE_NOISE = 0.01
#: The same where each is held at its power cap, so that the quality of its chip sets its clock.
CAPPED_DEVICE_NOISE = 0.025
#: From this many runs on, the noise between runs counts as known.
KNOWN_NOISE_NIGHTS = 3
#: The standard deviation of normal noise, over its median absolute deviation.
DEVIATION_PER_MAD = 1.4826
#: With fewer cases than this, their median change may well be a regression of most of them.
FEWEST_FOR_COMMON_SHIFT = 10

#: Even the fastest sample of a slower result must be slower, by this share of the threshold.
FASTEST_SAMPLE_SHARE = 0.5

#: The noise between runs, where a test needs one and too few runs have been seen.
_ASSUMED_NOISE = 0.02
#: The standard errors that a change must exceed if nobody measures it again.
_UNREPEATED_ERRORS = 4.5
#: The threshold of a comparison, by the fewest base runs for which it holds.
_DEFAULT_THRESHOLDS = ((7, SMALLEST_FRACTION), (KNOWN_NOISE_NIGHTS, 0.05), (0, 0.10))
#: A case is measured again if it is slower by this much, and by so many standard deviations.
_SUSPECT_CHANGE, _SUSPECT_DEVIATIONS = math.log(1.025), 2
#: Repeats must be slower by so many standard errors, and by this change before any excuse.
_CONFIRMED_ERRORS, _CONFIRMED_UNEXCUSED = 3.5, 0.02
#: A case moves with its device if it changes the same way by this much.
_MOVED_ALONG = 0.01
#: One case on one device must exceed this ratio to its peers, and so many of their deviations.
FAR_RATIO, FAR_DEVIATIONS = 1.25, 6
FAR_BEHIND = math.log(FAR_RATIO)
#: From this many like devices on, chance has many tries, and their spread is well known.
LARGE_FLEET = 32
#: The deviations by which a device must lag, by the fewest devices for which that holds.
_OUTLIER_DEVIATIONS = ((256, 4.5), (LARGE_FLEET, 4), (16, 3.5), (0, 3))
#: Among more than so many results, one alone must be off by this much: real noise has long tails.
_MANY_RESULTS, _LEAST_AMONG_MANY = 500, math.log(1.06)


class Level(NamedTuple):
    """Where a case has stood over ``nights`` runs."""

    mean: float
    #: The standard deviation between runs. None where one run is all there is.
    noise: float | None
    nights: int

    @property
    def is_noise_known(self) -> bool:
        return self.nights >= KNOWN_NOISE_NIGHTS

    def standard_error(self, repeats: int) -> float:
        """Return the standard error of the difference from the mean of so many new runs."""
        return (self.noise or 0.0) * math.sqrt(1 / repeats + 1 / self.nights)


def robust_deviation(values: Sequence[float]) -> float:
    """Return the standard deviation, estimated from the median absolute deviation."""
    centre = median(values)
    return DEVIATION_PER_MAD * median([abs(value - centre) for value in values])


def levels(histories: Sequence[Sequence[float]]) -> list[Level]:
    """Return each history's level, with wild nights clipped and noise pooled over them all."""
    deviations = [robust_deviation(values) if len(values) > 1 else 0.0 for values in histories]
    repeated = [index for index, values in enumerate(histories) if len(values) > 1]
    if not repeated:
        return [Level(values[0], None, 1) for values in histories]
    usual_deviation = max(NOISE_FLOOR, median([deviations[index] for index in repeated]))
    moments = [
        _clipped_moments(values, 4 * max(deviation, usual_deviation))
        for values, deviation in zip(histories, deviations, strict=True)
    ]
    usual_variance = median([moments[index][1] for index in repeated])
    found = []
    for values, (mean, variance) in zip(histories, moments, strict=True):
        own = len(values) - 1
        pooled = (own * variance + PRIOR_NIGHTS * usual_variance) / (own + PRIOR_NIGHTS)
        found.append(Level(mean, max(NOISE_FLOOR, math.sqrt(pooled)) if own else None, len(values)))
    return found


def _clipped_moments(values: Sequence[float], reach: float) -> tuple[float, float]:
    """Return the mean and variance, with each value pulled to within ``reach`` of the median."""
    centre = median(values)
    low, high = centre - reach, centre + reach
    clipped = [min(max(value, low), high) for value in values]
    mean = sum(clipped) / len(clipped)
    return mean, sum([(value - mean) ** 2 for value in clipped]) / max(1, len(clipped) - 1)


def default_threshold(base_runs: int) -> float:
    """Return the least change that counts against so many runs, as a fraction."""
    return next(each for nights, each in _DEFAULT_THRESHOLDS if base_runs >= nights)


def errors_needed(tests: int) -> float:
    """Return the standard errors that a change must exceed, where chance has so many tries."""
    return _UNREPEATED_ERRORS + 0.6 * math.log10(max(tests, 100) / 100)


def least_lone_change(tests: int) -> float:
    """Return the least change that counts in a single result, among so many."""
    return _LEAST_AMONG_MANY if tests > _MANY_RESULTS else 0.0


def spread_limit(one: float, other: float) -> float:
    """Return the change that two runs with these spreads of their samples may show by chance."""
    return 2 * math.hypot(one, other)


def median_limit(limit: float, count: int) -> float:
    """Return the limit for the median of so many changes, each of which has this limit."""
    return math.sqrt(math.pi / 2) * limit / math.sqrt(count)


def hidden_by_noise(changes: Sequence[float], limits: Sequence[float]) -> list[int]:
    """Return the places of the results in which wide noise may hide a real slowdown.

    Those are the changes that would count between two quiet runs. Where the typical limit is huge,
    they are all that have such a limit.
    """
    is_hopeless = bool(limits) and median(limits) > FAR_BEHIND
    large = math.log1p(default_threshold(0))
    return [
        place
        for place, (change, limit) in enumerate(zip(changes, limits, strict=True))
        if abs(change) <= limit and (change > large or (is_hopeless and limit > FAR_BEHIND))
    ]


def moved_along(change: float) -> bool:
    """Return whether a case is slower by enough to have moved with the rest of its device."""
    return change > _MOVED_ALONG


def comparison_limit(
    base: Level, new_runs: int, spreads: tuple[float, float], threshold: float | None, slack: float
) -> float:
    """Return the change past which ``compare`` calls a case slower or faster.

    ``spreads`` are those of the base's samples and of the new ones, and ``slack`` is how far the
    new time lies above its fastest sample. Without a ``threshold``, the more runs the base has, the
    smaller a change counts.
    """
    if threshold is None:
        threshold = default_threshold(base.nights)
    within_runs = spreads[1] if base.is_noise_known else spread_limit(*spreads)
    within_runs = max(within_runs, slack + FASTEST_SAMPLE_SHARE * math.log1p(threshold))
    between_runs = _UNREPEATED_ERRORS * base.standard_error(new_runs)
    # The cap keeps a wild spread from overflowing when the limit becomes a ratio again.
    return max(math.log1p(threshold), between_runs, min(10, within_runs))


def unsure_limit(base: Level, new_runs: int) -> float:
    """Return the change past which ``compare`` no longer calls a case the same."""
    return max(SMALLEST_CHANGE, 2 * base.standard_error(new_runs))


def is_tie(ratio: float) -> bool:
    """Return whether unlike devices or backends count as equally fast on a problem."""
    return 1 / (1 + SMALLEST_FRACTION) <= ratio <= 1 + SMALLEST_FRACTION


def drift_limit(pinned: Level, new_runs: int, noise: float | None) -> float:
    """Return the change from pinned runs past which a case with this noise has drifted."""
    level = pinned._replace(noise=noise or pinned.noise or _ASSUMED_NOISE)
    return max(SMALLEST_CHANGE, _UNREPEATED_ERRORS * level.standard_error(new_runs))


def is_machine_wide(changes: Sequence[float]) -> bool:
    """Return whether the median change counts, and three cases in four moved the same way."""
    if len(changes) < 3:
        return False
    lower, middle, upper = quantiles(changes, n=4, method="inclusive")
    slower = middle > SMALLEST_CHANGE and lower > _MOVED_ALONG
    faster = middle < -SMALLEST_CHANGE and upper < -_MOVED_ALONG
    return slower or faster


def common_shift(changes: Sequence[float]) -> float:
    """Return the small change that a night gives all cases alike, and that is no case's fault."""
    shift = median(changes) if len(changes) >= FEWEST_FOR_COMMON_SHIFT else 0.0
    return shift if abs(shift) <= SMALLEST_CHANGE else 0.0


def with_cautious_noise(level: Level) -> Level:
    """Return the level with at least the assumed noise, unless its own is known."""
    if level.is_noise_known:
        return level
    return level._replace(noise=max(level.noise or 0.0, _ASSUMED_NOISE))


def is_suspect(change: float, level: Level) -> bool:
    """Return whether a case is worth measuring again."""
    return change > max(_SUSPECT_DEVIATIONS * (level.noise or 0.0), _SUSPECT_CHANGE)


def is_confirmed(changes: Sequence[float], excused: float, level: Level) -> bool:
    """Return whether fresh measurements show a slowdown beyond the device's ``excused`` change.

    The measurement that raised the suspicion must not be among them.
    """
    # A night on which the other cases sped up does not make this one slower than it was.
    if median(changes) <= _CONFIRMED_UNEXCUSED:
        return False
    own = [change - excused for change in changes]
    mean, needed = fmean(own), _CONFIRMED_ERRORS * level.standard_error(len(own))
    return min(mean, median(own)) > SMALLEST_CHANGE and mean > needed


def outlier_limit(scores: Sequence[float], devices: int) -> float:
    """Return how far behind the median of these scores one of so many devices stands out."""
    deviations = next(each for fewest, each in _OUTLIER_DEVIATIONS if devices >= fewest)
    return deviations * max(robust_deviation(scores), DEVICE_NOISE)


def lone_case_limit(ratios: Sequence[float]) -> float:
    """Return the ratio past which one device is far behind its peers, given all their ratios."""
    return max(FAR_RATIO, 1 + FAR_DEVIATIONS * robust_deviation(ratios))


def drain_limit(references: int, noise: float | None = None) -> float:
    """Return the change from the middle of so many healthy devices past which one is unfit.

    Measuring again does not even out a difference between chips, so it counts as noise.
    """
    return drift_limit(Level(0.0, None, references), 1, max(noise or 0.0, CAPPED_DEVICE_NOISE))


def geometric_mean(ratios: Iterable[float]) -> float:
    return math.exp(fmean(map(math.log, ratios)))
