import itertools
import random

import pytest

from runner.measure.race import confirm, race
from runner.measure.timing import Samples, in_shuffled_rounds, median_error, sustained
from runner.model.job import Timing


class Clock:
    now = 0.0

    def __call__(self):
        return self.now

    def taking(self, values, seconds=0.001):
        values = itertools.cycle(values)

        def take():
            self.now += seconds
            return next(values)

        return take


@pytest.mark.parametrize(
    ("values", "seconds", "count", "reason"),
    [
        ([10.0], 0.001, 7, "steady"),
        ([10.0] * 6 + [500.0], 0.001, 7, "steady"),
        ([10.0, 11.0, 12.0], 0.001, 25, "max_samples"),
        ([10.0, 11.0, 12.0], 0.03, 9, "time"),
        ([10.0], 30, 3, "time"),
        ([10.0, None], 0.001, 1, "dropped"),
    ],
)
def test_when_sampling_stops(values, seconds, count, reason):
    clock = Clock()
    series = Samples(clock.taking(values, seconds))
    list(in_shuffled_rounds([series], Timing(samples=7), 75, random.Random(0), clock))
    assert (len(series.samples_us), series.stop_reason) == (count, reason)


def test_each_round_samples_every_case_once_in_a_new_order():
    order = []
    series = [Samples(lambda name=name: order.append(name) or 1.0) for name in "abcdef"]
    list(in_shuffled_rounds(series, Timing(samples=7), 75, random.Random(0), Clock()))
    rounds = ["".join(order[at : at + 6]) for at in range(0, len(order), 6)]
    assert ["".join(sorted(each)) for each in rounds] == ["abcdef"] * 7
    assert len(set(rounds)) > 5


def test_the_medians_error_matches_a_simulation():
    chance = random.Random(1)
    draws = [sorted(chance.gauss(100, 2) for _ in range(101)) for _ in range(400)]
    seen = (sum((each[50] - 100) ** 2 for each in draws) / 400) ** 0.5 / 100
    assert sum(map(median_error, draws)) / 400 == pytest.approx(seen, rel=0.1)


def test_sustained_sampling_fills_the_duration_in_even_intervals():
    clock = Clock()
    times, medians = zip(*sustained(clock.taking([5.0, 5.0, 9.0], 0.125), 60, clock), strict=True)
    assert times == tuple(range(1, 61))
    assert set(medians) == {5.0}


def test_drift_favours_no_entrant_and_a_small_gain_is_not_kept():
    calls = itertools.count()

    def entrant(time_us):
        return lambda: time_us * (2 - next(calls) / 200)

    assert confirm(entrant(10), entrant(10), 0.01)[1] is None
    assert confirm(entrant(10), entrant(9.95), 0.01)[1] is None
    before, after = confirm(entrant(10), entrant(8), 0.01)
    assert before / after == pytest.approx(1.25, rel=1e-6)
    times = race({"a": entrant(10), "b": entrant(9), "c": entrant(11)}, random.Random(0))
    assert sorted(times, key=times.get) == ["b", "a", "c"]
