"""A hold on a made-up card with a clock of its own, so that the true mean power is known."""

import math
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

from runner.devices.sensor_base import Sensors
from runner.measure import sensor_watch
from runner.model.result import Readings

IDLE_W, BUSY_W = 100, 700


class Card(Sensors):
    """Idle until time 0. Its power reading is the last second's mean, as on Hopper."""

    def __init__(self):
        self.now_s = 0.0
        self.asked = Counter()
        self.busy_w = lambda at_s: BUSY_W
        self.counter = lambda joules: joules
        self.hot = lambda at_s: False
        self.guests = lambda at_s: 0
        self.errors = lambda at_s: 0

    def used_j(self, until_s):
        if until_s < 0:
            return IDLE_W * until_s
        return sum(self.busy_w(ms / 1000) for ms in range(round(1000 * until_s))) / 1000

    def moment(self):
        power_w = self.used_j(self.now_s) - self.used_j(self.now_s - 1)
        return Readings(power_w=power_w, thermal_slowdown=self.hot(self.now_s))

    def energy_j(self):
        self.asked["energy"] += 1
        return self.counter(5000 + self.used_j(math.floor(10 * self.now_s) / 10))

    def other_processes(self, opened):
        self.asked["processes"] += 1
        return self.guests(self.now_s)

    def uncorrected_memory_errors(self):
        self.asked["errors"] += 1
        return self.errors(self.now_s)

    def with_condition(self, readings):
        errors = self.uncorrected_memory_errors()
        return replace(readings, uncorrected_memory_errors=errors)

    def hold(self, hold_s, then_s=0):
        watch = sensor_watch.SensorWatch(SimpleNamespace(info=None), lambda: self.now_s)
        for interval in range(1, 61):
            self.now_s = hold_s * interval / 60
            watch.read()
        self.now_s += then_s
        self.burst = watch.summary
        return watch.hold_summary()


@pytest.fixture
def card(monkeypatch):
    card = Card()
    monkeypatch.setattr(sensor_watch, "sensors_of", lambda info: card)
    return card


def test_the_mean_power_is_the_whole_holds(card):
    card.busy_w = lambda at_s: 700 if at_s < 1 else 500
    assert card.hold(4).mean_power_w == 550
    assert card.burst().mean_power_w is None


@pytest.mark.parametrize(
    "counter",
    [lambda joules: None, lambda joules: 8152, lambda joules: joules / 1000, lambda j: 10 * j],
    ids=["absent", "stuck", "too slow", "too fast"],
)
def test_without_a_sound_counter_the_readings_after_the_first_second_are_used(card, counter):
    card.counter = counter
    assert card.hold(3).mean_power_w == BUSY_W


def test_a_pause_after_the_hold_does_not_lower_its_power(card):
    card.busy_w = lambda at_s: BUSY_W if at_s < 4 else IDLE_W
    assert card.hold(4, then_s=1).mean_power_w == BUSY_W


def test_a_short_hold_has_no_mean_power(card):
    assert card.hold(1.5).mean_power_w is None


def test_a_device_that_shares_its_power_has_no_mean_power(card):
    card.shares_power = lambda: True
    assert card.hold(4).mean_power_w is None


def test_a_slowdown_and_a_guest_in_the_middle_of_a_hold_show(card):
    card.hot = lambda at_s: 1.95 < at_s < 2.05
    card.guests = lambda at_s: int(1 < at_s < 1.4)
    assert card.hold(4).flags == ["throttled", "overheated", "shared_device"]


def test_sensors_that_fail_during_a_hold_give_no_all_clear(card):
    card.hot = lambda at_s: False if at_s < 2 else None
    card.guests = card.errors = lambda at_s: 0 if at_s < 2 else None
    readings = card.hold(4)
    assert readings.thermal_slowdown is readings.other_processes is None
    assert readings.new_uncorrected_memory_errors is None


@pytest.mark.parametrize(("after", "new"), [(4, 0), (5, 1), (0, None)])
def test_new_errors_are_the_rise_unless_the_count_was_cleared(card, after, new):
    card.errors = lambda at_s: after if at_s else 4
    assert card.hold(4).new_uncorrected_memory_errors == new


def test_slow_questions_stay_out_of_most_readings(card):
    card.hold(2)
    assert card.asked["energy"] == card.asked["errors"] == 2
    assert card.asked["processes"] <= 10
