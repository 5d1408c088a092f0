"""A case on its way through checking and timing, and how it gets its final result."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from runner.backends.base import Algorithm
from runner.errors import CannotRunError, UnsupportedError
from runner.measure.prepared_case import PreparedCase
from runner.measure.timing import rounded_us
from runner.measure.wrong_result import WrongResultError
from runner.model.plan import PlannedCase
from runner.model.result import Readings, Result


class BadPinError(Exception):
    """The job pins an algorithm that the library refuses."""


@dataclass(slots=True)
class Trial:
    """One case that has an algorithm, with its result so far."""

    planned: PlannedCase
    prepared: PreparedCase
    algorithm: Algorithm
    result: Result

    def note(self, *flags: str, **fields: Any) -> None:
        """Add these flags to the result, and set these of its fields."""
        self.result = replace(self.result, flags=(*self.result.flags, *flags), **fields)


@dataclass(frozen=True, slots=True)
class Reporter:
    """Hands on each case's final result, whether it was timed or failed on the way."""

    report: Callable[[PlannedCase, Result], None]
    #: Called before each step of a case, so that a long block is not taken for a hang.
    heartbeat: Callable[[], None]
    #: The job's seed, with which a wrong result can be reproduced.
    seed: int

    @contextlib.contextmanager
    def step(self, planned: PlannedCase, trial: Trial | None = None) -> Iterator[None]:
        """Run one step of a case. An error that concerns this case alone becomes its result."""
        self.heartbeat()
        try:
            yield
        except (WrongResultError, BadPinError, UnsupportedError, CannotRunError) as error:
            result = replace(trial.result if trial else Result("ok"), reason=str(error))
            if isinstance(error, WrongResultError):
                reason = f"{error}; seed {self.seed}"
                result = replace(result, status="wrong", reason=reason, error_ratio=error.ratio)
            else:
                status = "unsupported" if isinstance(error, UnsupportedError) else "failed"
                result = replace(result, status=status, check="none")
            self.report(planned, result)

    def finish(self, trial: Trial, samples_us: Sequence[float], readings: Readings) -> None:
        """Report a case that has been timed."""
        trial.note(samples_us=tuple(map(rounded_us, samples_us)), readings=readings)
        self.report(trial.planned, _judged(trial.planned, trial.result))


def _judged(planned: PlannedCase, result: Result) -> Result:
    """Return the result, failed if its speed is impossible, and else with its last flags."""
    if not result.time_us and planned.case.problem.scalars == (0, 1):
        reason = "with alpha 0 and beta 1 the library does nothing, so there is nothing to time"
        return replace(result, status="unsupported", reason=reason)
    if not result.time_us:
        return replace(result, status="failed", reason="the timer measured no time at all")
    tflops = planned.case.problem.flops / result.time_us / 1e6
    if planned.peak_tflops and tflops > planned.peak_tflops:
        reason = (
            f"{tflops:.4g} TFLOP/s is above the device's peak of {planned.peak_tflops:.4g}: "
            "the timer is at fault, or the library skipped work"
        )
        return replace(result, status="failed", reason=reason)
    flags = list(result.flags)
    if tflops < (planned.case.min_tflops or 0):
        flags.append("under_floor")
    if result.readings.throttled:
        flags.append("throttled")
    if result.readings.other_processes:
        flags.append("shared_device")
    return replace(result, flags=tuple(flags))
