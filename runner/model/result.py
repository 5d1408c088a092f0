"""A result: the outcome of one case on one device."""

import statistics
from dataclasses import dataclass

from runner.model.case import Token

STATUSES = ("ok", "unsupported", "wrong", "failed", "crashed", "timed_out", "not_run")


@dataclass(frozen=True, slots=True)
class Readings:
    """A device's sensors while a case ran. None where there is no such sensor."""

    clock_mhz: float | None = None
    memory_clock_mhz: float | None = None
    power_w: float | None = None
    temperature_c: float | None = None
    throttled: bool | None = None
    other_processes: int | None = None


@dataclass(frozen=True, slots=True)
class Result:
    """What a worker found for one case. Each field becomes a key of the ``result`` record."""

    #: One of ``STATUSES``.
    status: str
    reason: str | None = None
    flags: tuple[str, ...] = ()
    #: The time of one call in each sample.
    samples_us: tuple[float, ...] = ()
    #: Sustained mode: when each sample ended, from the start of the case.
    sample_times_s: tuple[float, ...] = ()
    #: How a sample was timed, how many calls it held, and how many copies those went round.
    timer: str | None = None
    repeats: int | None = None
    copies: int | None = None
    #: Why sampling ended.
    stop_reason: str | None = None
    #: What really ran. None where it is the plan's choice, or nothing ran.
    backend: str | None = None
    algorithm: Token | None = None
    kernel: str | None = None
    workspace_used_bytes: int | None = None
    #: How long the library took to find the algorithm.
    lookup_us: float | None = None
    #: How far the output was checked: ``full``, ``sampled`` or ``none``.
    check: str = "none"
    #: The worst error over what is allowed. Above 1 is wrong.
    error_ratio: float | None = None
    #: A hash of the checked output. Like devices running one kernel on one seed agree on it.
    digest: str | None = None
    readings: Readings = Readings()

    @property
    def time_us(self) -> float | None:
        """The median of the samples, or None if there are none."""
        return statistics.median(self.samples_us) if self.samples_us else None
