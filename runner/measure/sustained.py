"""Sustained mode: each case keeps its device busy, with no rest, for the time of a hold."""

import contextlib
import math
import statistics
import time
from collections.abc import Callable, Sequence

from runner.measure import timing
from runner.measure.call_checker import CallChecker
from runner.measure.context import WorkerContext
from runner.measure.hold import CheckedHold
from runner.measure.sampled import verify_sampled
from runner.measure.sensor_watch import SensorWatch
from runner.measure.trial import Ready, Reporter, Trial

# The most work that a hold queues at a time.
_LONGEST_STRETCH_US = 20_000
# A hold has sagged if its last quarter takes this many times as long as its first.
_SAGGED_RATIO = 1.05
# How often a hold that has had a wrong call sends its counts, in case it is cut short.
_REPORT_EVERY_S = 1.0


def time_in_holds(context: WorkerContext, block: Sequence[Ready], reporter: Reporter) -> None:
    """Hold each case in turn, and then check its kernel again."""
    stretch_us = min(_LONGEST_STRETCH_US, 1e6 * context.settings.timing.mode.hold_s / 100)
    for ready in block:
        trial = ready.trial
        with reporter.step(trial.planned, trial):
            if ready.checker:
                times_s, samples_us = _checked_hold(ready, ready.checker, stretch_us, reporter)
            else:
                times_s, samples_us = _unchecked_hold(ready, stretch_us, reporter)
            ready.check_after_timing()
            if _has_sagged(samples_us):
                trial.note("sagged")
            trial.note(stop_reason="duration", sample_times_s=tuple(times_s))
            reporter.finish(trial, samples_us)


def _checked_hold(
    ready: Ready, checker: CallChecker, stretch_us: float, reporter: Reporter
) -> tuple[list[float], list[float]]:
    trial = ready.trial
    with contextlib.closing(CheckedHold(trial.prepared, checker, reporter.heartbeat)) as hold:
        hold.record(trial.algorithm, ready.sampler.call_us, stretch_us)
        hold.make_expected_outputs()
        # Every call has an output of its own, which is not what a hot case's other times measure.
        timer = f"{hold.timer}_cold_output" if trial.planned.case.is_hot else hold.timer
        copies = trial.prepared.rotation.copies
        trial.note(timer=f"{timer}_sustained", repeats=hold.calls, copies=copies)
        started, reported_at = time.perf_counter(), -math.inf

        def take() -> float:
            nonlocal reported_at
            call_us = hold.next_call_us(started)
            if checker.tally.wrong and time.perf_counter() - reported_at > _REPORT_EVERY_S:
                reporter.wrong_so_far(trial, checker.tally)
                reported_at = time.perf_counter()
            return call_us

        times_s, samples_us = _hold(trial, take)
        held_s = max(times_s[-1], hold.checking_s, 0.001)  # The times are rounded.
        trial.note(
            checking_fraction=round(hold.checking_s / held_s, 4),
            checked_memory_bytes=hold.checked_memory_bytes,
        )
    return times_s, samples_us


def _unchecked_hold(
    ready: Ready, stretch_us: float, reporter: Reporter
) -> tuple[list[float], list[float]]:
    """Hold a case whose calls cannot be compared, or need not be. Only the last is checked."""
    trial, sampler = ready.trial, ready.sampler
    trial.note(timer=f"{sampler.timer}_sustained")
    replays = max(1, int(stretch_us / max(sampler.unrested_us(1) * sampler.repeats, 1)))

    def take() -> float:
        reporter.heartbeat()
        return sampler.unrested_us(replays)

    intervals = _hold(trial, take)
    if trial.result.check != "none":
        verify_sampled(trial.prepared)
    return intervals


def _hold(trial: Trial, take: Callable[[], float]) -> tuple[list[float], list[float]]:
    """Keep the device busy, note its sensors, and return each interval's end and time a call."""
    context = trial.prepared.context
    sensors = SensorWatch(context.device, errors_before=context.uncorrected_memory_errors)
    times_s, samples_us = [], []
    for at_s, sample_us in timing.sustained(take, context.settings.timing.mode.hold_s):
        times_s.append(round(at_s, 3))
        samples_us.append(sample_us)
        sensors.read()
    trial.note_readings(sensors.hold_summary())
    return times_s, samples_us


def _has_sagged(samples_us: Sequence[float]) -> bool:
    quarter = max(1, len(samples_us) // 4)
    first, last = samples_us[:quarter], samples_us[-quarter:]
    return statistics.median(last) > _SAGGED_RATIO * statistics.median(first)
