"""How each mode times a block's cases. ``Timing.mode`` says which mode a job has."""

import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from runner.measure import timing
from runner.measure.context import WorkerContext
from runner.measure.sampled import verify_sampled
from runner.measure.sampler import Sampler
from runner.measure.trial import Reporter, Trial
from runner.model.result import Readings
from runner.model.table import Table

#: Cases that have passed their checks, each with the sampler that times it.
Ready = Sequence[tuple[Trial, Sampler]]

# The most work that a sustained hold queues at a time.
_LONGEST_STRETCH_US = 20_000
# A hold has sagged if its last quarter takes this many times as long as its first.
_SAGGED_RATIO = 1.05


def _burst(context: WorkerContext, ready: Ready, reporter: Reporter) -> None:
    """Sample the cases in shuffled rounds, on a rested device, until each has enough samples."""

    def take(trial: Trial, sampler: Sampler) -> float | None:
        with reporter.step(trial.planned, trial):
            return sampler.sample_us()
        return None

    settings = context.settings
    trials = {timing.Samples(partial(take, trial, sampler)): trial for trial, sampler in ready}
    rounds = timing.in_shuffled_rounds(
        list(trials), settings.timing, settings.timeout_s / 4, random.Random(settings.seed)
    )
    readings = None
    for ended in rounds:
        for samples in ended:
            if samples.stop_reason == "dropped":  # Its failure has been reported.
                continue
            readings = readings or context.device.sensors()
            trial = trials[samples]
            trial.note(stop_reason=samples.stop_reason)
            if timing.median_error(samples.samples_us) > timing.NOISY:
                trial.note("noisy")
            reporter.finish(trial, samples.samples_us, readings)


def _sustained(context: WorkerContext, ready: Ready, reporter: Reporter) -> None:
    """Run each case without a rest for the mode's time, and then check its output again."""
    for trial, sampler in ready:
        with reporter.step(trial.planned, trial):
            times_s, samples_us, readings = _hold(context, sampler)
            if trial.result.check != "none":  # Some faults show only at full power.
                verify_sampled(trial.prepared)
            if _has_sagged(samples_us):
                trial.note("sagged")
            trial.note(
                timer=f"{sampler.timer}_sustained",
                stop_reason="duration",
                sample_times_s=tuple(times_s),
            )
            reporter.finish(trial, samples_us, readings)


def _hold(context: WorkerContext, sampler: Sampler) -> tuple[list[float], list[float], Readings]:
    """Keep the device busy, and return each interval's end, its time a call, and the sensors.

    The readings are the last ones, but count as throttled if any interval's were.
    """
    hold_s = context.settings.timing.mode.hold_s
    stretch_us = min(_LONGEST_STRETCH_US, 1e6 * hold_s / 100)
    replays = max(1, int(stretch_us / max(sampler.unrested_us(1) * sampler.repeats, 1)))
    times_s, samples_us, readings = [], [], []
    for at_s, sample_us in timing.sustained(partial(sampler.unrested_us, replays), hold_s):
        times_s.append(round(at_s, 3))
        samples_us.append(sample_us)
        readings.append(context.device.sensors())
    last = readings[-1]
    if any(each.throttled for each in readings):
        last = replace(last, throttled=True)
    return times_s, samples_us, last


def _has_sagged(samples_us: Sequence[float]) -> bool:
    quarter = max(1, len(samples_us) // 4)
    first, last = samples_us[:quarter], samples_us[-quarter:]
    return statistics.median(last) > _SAGGED_RATIO * statistics.median(first)


#: By a mode's name, the function that times a block's cases and reports a result for each.
MODES: Table[Callable[[WorkerContext, Ready, Reporter], None]] = Table(
    "mode", {"burst": _burst, "sustained": _sustained}
)
