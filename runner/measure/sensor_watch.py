"""Reads a device's sensors while it is timed, and sums the readings up."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from runner.devices.base import Device
from runner.devices.sensor_base import SlowdownTotals
from runner.devices.sensors import sensors_of
from runner.model.result import Readings

# Listing processes is slow. One that starts a GPU runtime and uses it lives longer than this.
_PROCESS_INTERVAL_S = 0.25
# A power reading may be the mean of the last second, and so cover the time before a hold.
_POWER_LAG_S = 1.0
# Energy counters move in steps of about 0.1 s, which would be over 5% of a shorter hold.
_SHORTEST_HOLD_S = 2.0
# The energy counter is not used if over this share of its time came after the hold's last reading.
_LONGEST_TAIL = 0.05
# Nor is it if it is this many times the power readings, or they are this many times it. On some
# AMD cards it stands still, or counts in another unit than it says.
_IMPLAUSIBLE_RATIO = 2.0


class SensorWatch:
    """The readings of one hold, or of one block's samples. Create it just before they begin.

    Slow questions are asked here and in the summaries. Running totals, which are read at both
    ends, cover the time between readings.
    """

    def __init__(
        self,
        device: Device,
        clock: Callable[[], float] = time.perf_counter,
        errors_before: int | None = None,
        counts_energy: bool = True,
    ) -> None:
        """Uncorrected memory errors are new if they came after the count ``errors_before``.

        The energy counter takes milliseconds to read, and only ``hold_summary`` has a use for it.
        """
        self._sensors = sensors_of(device.info)
        self._clock = clock
        if errors_before is None:
            errors_before = self._sensors.uncorrected_memory_errors()
        self._errors_before = errors_before
        self._process_counts = [self._sensors.other_processes(opened=True)]
        self._totals_before = self._sensors.slowdown_totals()
        self._energy_before_j = self._sensors.energy_j() if counts_energy else None
        self._started = clock()
        self._processes_listed_s = 0.0
        self._moments: list[Readings] = []
        self._times_s: list[float] = []

    def read(self) -> None:
        """Take a reading. The device idles meanwhile."""
        now_s = self._elapsed_s()
        self._times_s.append(now_s)
        self._moments.append(self._sensors.moment())
        if now_s - self._processes_listed_s >= _PROCESS_INTERVAL_S:
            self._processes_listed_s = now_s
            self._process_counts.append(self._sensors.other_processes(opened=True))

    def summary(self) -> Readings:
        """Return the last reading, with every slowdown, process and new error since the start."""
        if not self._moments:
            self.read()
        readings = self._sensors.with_condition(self._with_slowdowns(self._moments[-1]))
        self._process_counts.append(self._sensors.other_processes(opened=True))
        return replace(
            readings,
            other_processes=_most(self._process_counts),
            new_uncorrected_memory_errors=_rise(
                self._errors_before, readings.uncorrected_memory_errors
            ),
        )

    def hold_summary(self) -> Readings:
        """Return the summary with the mean power. Call it straight after the last reading."""
        mean_power_w = self._mean_power_w()
        return replace(
            self.summary(), mean_power_w=round(mean_power_w, 1) if mean_power_w else None
        )

    def _with_slowdowns(self, last: Readings) -> Readings:
        """Return the reading with each cause that any reading showed, or whose total has moved."""
        before, after = self._totals_before, self._sensors.slowdown_totals()
        if before.updates is not None and before.updates == after.updates:
            after = SlowdownTotals()  # The card has counted nothing since, so nothing is known.
        moments = self._moments
        power = _either(
            _any([each.power_capped for each in moments]), _moved(before.power, after.power)
        )
        thermal = _either(
            _any([each.thermal_slowdown for each in moments]), _moved(before.thermal, after.thermal)
        )
        hardware = _either(
            _any([each.hardware_slowdown for each in moments]),
            _moved(before.hardware, after.hardware),
        )
        throttled = _either(
            _any([each.throttled for each in moments]), _any([power, thermal, hardware])
        )
        return replace(
            last,
            throttled=throttled,
            power_capped=power,
            thermal_slowdown=thermal,
            hardware_slowdown=hardware,
        )

    def _mean_power_w(self) -> float | None:
        """Return the mean power by the energy counter, or else by the readings, or None."""
        if max(self._times_s, default=0) < _SHORTEST_HOLD_S or self._sensors.shares_power():
            return None
        counted_w, read_w = self._counted_power_w(), self._read_power_w()
        if not counted_w or not read_w:
            return counted_w or read_w
        if max(counted_w / read_w, read_w / counted_w) > _IMPLAUSIBLE_RATIO:
            return read_w
        return counted_w

    def _counted_power_w(self) -> float | None:
        before_j, after_j = self._energy_before_j, self._sensors.energy_j()
        elapsed_s = self._elapsed_s()
        if before_j is None or after_j is None or after_j <= before_j:
            return None
        if elapsed_s - self._times_s[-1] > _LONGEST_TAIL * elapsed_s:
            return None
        return (after_j - before_j) / elapsed_s

    def _read_power_w(self) -> float | None:
        powers_w = [
            moment.power_w
            for at_s, moment in zip(self._times_s, self._moments, strict=True)
            if at_s >= _POWER_LAG_S and moment.power_w is not None
        ]
        return statistics.fmean(powers_w) if powers_w else None

    def _elapsed_s(self) -> float:
        return self._clock() - self._started


def _any(answers: Sequence[bool | None]) -> bool | None:
    """Return True if any answer is, and False only if all are."""
    if any(answers):
        return True
    return None if None in answers else False


def _either(first: bool | None, second: bool | None) -> bool | None:
    """Return what two ways to tell one thing say together. One of them is enough."""
    if first is None:
        return second
    return first or bool(second)


def _moved(before: float | None, after: float | None) -> bool | None:
    """Return whether a running total has moved. One that wraps round has."""
    return None if before is None or after is None else after != before


def _rise(before: int | None, after: int | None) -> int | None:
    """Return how far a count has risen, or None if it was unread or has been cleared."""
    if before is None or after is None or after < before:
        return None
    return after - before


def _most(counts: Sequence[int | None]) -> int | None:
    """Return the largest count. It is 0 only if every count could be read."""
    most = max(count or 0 for count in counts)
    return None if most == 0 and None in counts else most
