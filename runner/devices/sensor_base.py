"""What can be asked of a device's sensors. No question fails: what cannot be read is None."""

from dataclasses import dataclass

from runner.model.result import Readings


@dataclass(frozen=True, slots=True)
class SlowdownTotals:
    """Running totals of the time for which each cause has held the clock down, in any unit."""

    power: float | None = None
    thermal: float | None = None
    hardware: float | None = None
    #: Moves whenever the card brings the totals up to date. None if it has no such count.
    updates: float | None = None


class Sensors:
    """The sensors of a device that has none. Each vendor overrides what its library can tell."""

    def moment(self) -> Readings:
        """Return the clocks, the power, the temperature, and what holds the clock down now.

        This is the one question that is quick enough to ask often.
        """
        return Readings()

    def with_condition(self, readings: Readings) -> Readings:
        """Return the readings with the power limit, the memory's health and the partition modes."""
        return readings

    def uncorrected_memory_errors(self) -> int | None:
        return None

    def slowdown_totals(self) -> SlowdownTotals:
        return SlowdownTotals()

    def energy_j(self) -> float | None:
        """Return a running total of the energy used."""
        return None

    def shares_power(self) -> bool:
        """Return whether power and energy also cover other devices on the same card."""
        return False

    def other_processes(self, opened: bool) -> int | None:
        """Return how many others use the device. ``opened`` says whether this process does."""
        return None
