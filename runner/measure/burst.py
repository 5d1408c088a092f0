"""Burst mode: short samples on a rested device, with every output that outlives one checked."""

import random
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from runner.measure import timing
from runner.measure.context import WorkerContext
from runner.measure.matrix import PendingDifferences
from runner.measure.rotation import Rotation
from runner.measure.sensor_watch import SensorWatch
from runner.measure.trial import Ready, Reporter
from runner.model.case import Case


def burst_rotation(case: Case, context: WorkerContext) -> Rotation:
    """Return the usual rotation, with an expected output for each copy."""
    return replace(Rotation.full(case, context), has_expected=True)


def time_in_bursts(context: WorkerContext, block: Sequence[Ready], reporter: Reporter) -> None:
    """Sample the cases in shuffled rounds until each has enough samples, and check them again."""
    sensors = SensorWatch(
        context.device, errors_before=context.uncorrected_memory_errors, counts_energy=False
    )
    settings, started = context.settings, time.perf_counter()

    def take(ready: Ready) -> float | None:
        with reporter.step(ready.trial.planned, ready.trial):
            return _checked_sample_us(ready, started)
        return None

    context.rest()  # Now, or the warm-ups' rest would count as one case's time for sampling.
    cases = {timing.Samples(partial(take, ready)): ready for ready in block}
    rounds = timing.in_shuffled_rounds(
        list(cases), settings.timing, settings.timeout_s / 4, random.Random(settings.seed)
    )
    # A dropped case has had its failure reported.
    timed = [each for ended in rounds for each in ended if each.stop_reason != "dropped"]
    readings = sensors.summary()
    # Only now may the exact check run, since it overwrites the data that all the cases share.
    for samples in timed:
        ready = cases[samples]
        trial = ready.trial
        with reporter.step(trial.planned, trial):
            trial.note_readings(readings)
            ready.check_after_timing()
            trial.note(stop_reason=samples.stop_reason)
            if timing.median_error(samples.samples_us) > timing.NOISY:
                trial.note("noisy")
            reporter.finish(trial, samples.samples_us)


def _checked_sample_us(ready: Ready, started: float) -> float:
    """Take a sample, and compare the outputs that it leaves. Raises WrongResultError."""
    sampler, checker, prepared = ready.sampler, ready.checker, ready.trial.prepared
    if checker is None:
        return sampler.sample_us()
    ready.raise_for_wrong_calls()  # Those of the warm-up.
    written = sampler.next_outputs
    prepared.load_job_data()  # Another case's library may read C in another type.
    # On the CPU no lead-in would take the poison out of the cache again, so there it is used only
    # for padding, in which the block's other cases leave their results.
    if prepared.context.lead_in or not prepared.is_packed("d"):
        for outputs in written:
            prepared.from_output(outputs.start).poison(len(outputs))
    pending: list[PendingDifferences] = []
    # The host queues the comparison while the sample runs, so the device need not wait for it.
    sample_us = sampler.sample_us([lambda: pending.extend(map(checker.start_comparison, written))])
    for outputs, differences in zip(written, pending, strict=True):
        checker.count(outputs, differences(), time.perf_counter() - started)
    ready.raise_for_wrong_calls()
    return sample_us
