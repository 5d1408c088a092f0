"""A case on its way through checking and timing, and how it gets its final result."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from runner.backends.base import Algorithm
from runner.errors import CannotRunError, UnsupportedError
from runner.measure.call_checker import CallChecker
from runner.measure.call_tally import CallTally
from runner.measure.prepared_case import PreparedCase
from runner.measure.sampler import Sampler
from runner.measure.timing import rounded_us
from runner.measure.verify import check_kernel_again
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
    #: Raises WrongResultError if a call has changed the job's data.
    require_same_inputs: Callable[[], None] = lambda: None

    def note_readings(self, readings: Readings) -> None:
        """Add the sensors' readings to the result, with the flags that they earn."""
        self.note(*readings.flags, readings=readings)
        self.prepared.context.uncorrected_memory_errors = readings.uncorrected_memory_errors

    def note_grouping(self) -> None:
        """Add how a grouped GEMM runs to the result."""
        if grouping := self.prepared.call.grouping(self.algorithm):
            self.note(grouping=grouping.name, needs_host_sizes=grouping.needs_host_sizes)

    def note(self, *flags: str, **fields: Any) -> None:
        """Add these flags to the result, and set these of its fields."""
        if flags or fields:
            self.result = replace(self.result, flags=(*self.result.flags, *flags), **fields)


@dataclass(frozen=True, slots=True)
class Ready:
    """A case that has passed its first checks, with what times it and what checks its calls."""

    trial: Trial
    sampler: Sampler
    #: None where the job asks for no checks, or there is no memory for an expected output.
    checker: CallChecker | None

    def raise_for_wrong_calls(self) -> None:
        """Add the tally to the result and raise WrongResultError, if any call has been wrong."""
        if self.checker and self.checker.tally.wrong:
            self.trial.result = self.checker.tally.added_to(self.trial.result)
            raise self.checker.tally.error()

    def check_after_timing(self) -> None:
        """Run the exact check again, and add the tally to the result. Raises WrongResultError."""
        self.trial.require_same_inputs()
        self.raise_for_wrong_calls()
        # If this fails, the expected outputs are in doubt, so "0 calls wrong" is not logged.
        check_kernel_again(self.trial.prepared, self.trial.algorithm)
        if self.checker:
            self.trial.result = self.checker.tally.added_to(self.trial.result)


@dataclass(frozen=True, slots=True)
class Reporter:
    """Hands on each case's final result, whether it was timed or failed on the way."""

    report: Callable[[PlannedCase, Result], None]
    #: Called before each step of a case, so that a long block is not taken for a hang.
    heartbeat: Callable[[], None]
    #: The job's seed, with which a wrong result can be reproduced.
    seed: int
    #: Takes the result that stands if a hold with a wrong call gets no further.
    report_so_far: Callable[[PlannedCase, Result], None]

    @contextlib.contextmanager
    def step(self, planned: PlannedCase, trial: Trial | None = None) -> Iterator[None]:
        """Run one step of a case. An error that concerns this case alone becomes its result."""
        self.heartbeat()
        try:
            yield
        except WrongResultError as error:
            self.report(planned, self._as_wrong(trial.result if trial else Result("ok"), error))
        except (BadPinError, UnsupportedError, CannotRunError) as error:
            status = "unsupported" if isinstance(error, UnsupportedError) else "failed"
            result = trial.result if trial else Result("ok")
            self.report(planned, replace(result, status=status, reason=str(error), check="none"))

    def wrong_so_far(self, trial: Trial, tally: CallTally) -> None:
        """Report the wrong calls of a hold that goes on."""
        result = self._as_wrong(tally.added_to(trial.result), tally.error())
        self.report_so_far(trial.planned, result)

    def finish(self, trial: Trial, samples_us: Sequence[float]) -> None:
        """Report a case that has been timed."""
        trial.note(samples_us=tuple(map(rounded_us, samples_us)))
        self.report(trial.planned, _judged(trial.planned, trial.result))

    def _as_wrong(self, result: Result, error: WrongResultError) -> Result:
        reason = f"{error}; seed {self.seed}"
        return replace(result, status="wrong", reason=reason, error_ratio=error.ratio)


def _judged(planned: PlannedCase, result: Result) -> Result:
    """Return the result, failed if its speed is impossible, and flagged if it is too low."""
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
    if tflops < (planned.case.min_tflops or 0):
        return replace(result, flags=(*result.flags, "under_floor"))
    return result
