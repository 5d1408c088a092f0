"""In the worker: turns a block of cases into results.

The cases of a block pass through each stage together, so that operands are filled once for all
of them and their samples interleave.
"""

import contextlib
import random
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from runner.backends.base import Algorithm
from runner.errors import CannotRunError, OutOfMemoryError, UnsupportedError
from runner.measure import timing
from runner.measure.context import WorkerContext
from runner.measure.prepared_case import PreparedCase, Rotation, prepare_case, reserve
from runner.measure.sampled import verify_sampled
from runner.measure.sampler import Sampler, single_call_us
from runner.measure.verify import check_kernel, check_level, check_replay
from runner.measure.wrong_result import WrongResultError
from runner.model.plan import Choice, PlannedCase
from runner.model.result import Readings, Result

Report = Callable[[PlannedCase, Result], None]

# In sustained mode, how much work is queued at a time.
_STRETCH_US = 20_000
_SAG = 1.05
_HANDFUL = 10


class _BadPinError(Exception):
    """The job pins an algorithm that the library refuses."""


@dataclass(slots=True)
class _Trial:
    """One case on its way through the stages, with its result so far."""

    planned: PlannedCase
    prepared: PreparedCase
    algorithm: Algorithm
    result: Result

    def note(self, *flags: str, **fields: Any) -> None:
        self.result = replace(self.result, flags=(*self.result.flags, *flags), **fields)


class Executor:
    """Reports each case's result, unless a NativeError ends the block first."""

    def __init__(self, context: WorkerContext, report: Report, alive: Callable[[], None]) -> None:
        self._context, self._report, self._alive = context, report, alive

    def run(self, block: Sequence[PlannedCase]) -> None:
        try:
            rotations = reserve(self._context, [planned.case for planned in block])
        except UnsupportedError as error:
            if len(block) == 1:
                self._report(block[0], Result("unsupported", str(error)))
            for planned in block if len(block) > 1 else ():
                self.run([planned])
            return
        with contextlib.ExitStack() as self._owned:
            trials = []
            for planned, rotation in zip(block, rotations, strict=True):
                with self._outcome_of(planned):
                    trial = self._choose(planned, rotation)
                    with self._outcome_of(planned, trial):
                        trial.note(*check_kernel(trial.prepared, trial.algorithm))
                        trials.append(trial)
            armed = []
            for trial in trials:
                with self._outcome_of(trial.planned, trial):
                    armed.append((trial, self._arm(trial)))
            if duration_s := self._context.settings.timing.duration_s:
                for trial, sampler in armed:
                    with self._outcome_of(trial.planned, trial):
                        self._hold(trial, sampler, duration_s)
            else:
                self._sample(armed)

    @contextlib.contextmanager
    def _outcome_of(self, planned: PlannedCase, trial: _Trial | None = None) -> Iterator[None]:
        """Turn what is wrong with one case alone into its result."""
        self._alive()
        try:
            yield
        except (WrongResultError, _BadPinError, UnsupportedError, CannotRunError) as error:
            result = replace(trial.result if trial else Result("ok"), reason=str(error))
            if isinstance(error, WrongResultError):
                reason = f"{error}; seed {self._context.settings.seed}"
                result = replace(result, status="wrong", reason=reason, error_ratio=error.ratio)
            else:
                status = "unsupported" if isinstance(error, UnsupportedError) else "failed"
                result = replace(result, status=status, check="none")
            self._report(planned, result)

    def _choose(self, planned: PlannedCase, rotation: Rotation) -> _Trial:
        """The plan's choice; else the job's own without the table; else ``auto``'s next best."""
        case = planned.case
        forced = case.n_batch if case.n_batch and case.n_batch < case.problem.n else None
        backend = planned.default_backend or case.backend
        own = Choice(backend, case.algorithm, forced, planned.choice.source)
        set_aside = ["tuning_not_used"] * (planned.choice != own)
        attempts: list[tuple[Choice, list[str]]] = [(planned.choice, [])] if set_aside else []
        attempts.append((own, set_aside))
        attempts += [(replace(own, backend=b), [*set_aside, "fallback"]) for b in planned.fallbacks]
        reasons = []
        for choice, flags in attempts:
            try:
                trial = self._prepare(planned, rotation, choice)
            except UnsupportedError as error:
                reasons.append(str(error))
            else:
                trial.note(*flags)
                return trial
        raise UnsupportedError("; ".join(dict.fromkeys(reasons)))

    def _prepare(self, planned: PlannedCase, rotation: Rotation, choice: Choice) -> _Trial:
        prepared = prepare_case(
            self._context, planned.case, rotation, choice.backend, choice.n_batch
        )
        self._owned.callback(prepared.call.close)
        started, pin = time.perf_counter(), choice.algorithm
        try:
            algorithm = prepared.call.default() if pin is None else prepared.call.find(pin)
        except UnsupportedError as error:
            if planned.case.algorithm is None or isinstance(error, OutOfMemoryError):
                raise
            raise _BadPinError(f"algorithm {pin} cannot be used: {error}") from error
        lookup_us = round(1e6 * (time.perf_counter() - started), 1)
        flags = prepared.call.flags(algorithm)
        if rotation.copies < Rotation.full(planned.case, self._context).copies:
            flags.append("fewer_copies")
        if planned.is_second_choice:
            flags.append("fallback")
        # The table may be older than the installed library, so its kernels are counted.
        if choice.backend in planned.few_kernels and len(prepared.call.candidates()) <= _HANDFUL:
            flags.append("few_kernels")
        result = Result(
            "ok",
            flags=tuple(flags),
            backend=choice.backend,
            algorithm=algorithm.token,
            kernel=prepared.call.kernel(algorithm),
            workspace_used_bytes=algorithm.workspace_bytes,
            lookup_us=lookup_us,
            check=check_level(prepared),
        )
        return _Trial(planned, prepared, algorithm, result)

    def _arm(self, trial: _Trial) -> Sampler:
        prepared, settings = trial.prepared, self._context.settings
        prepared.load_job_data()
        if trial.result.check != "full":  # Nothing has loaded the kernel yet.
            single_call_us(prepared, trial.algorithm)
        call_us = single_call_us(prepared, trial.algorithm)
        sampler = Sampler(
            prepared,
            trial.algorithm,
            call_us,
            settings.timing.sample_time_s,
            trial.planned.peak_tflops,
        )
        self._owned.callback(sampler.close)
        ratio, digest = check_replay(sampler)
        trial.note(
            error_ratio=ratio and float(f"{ratio:.3g}"),
            digest=digest,
            timer=sampler.timer,
            repeats=sampler.repeats,
            copies=sampler.copies,
        )
        return sampler

    def _sample(self, armed: list[tuple[_Trial, Sampler]]) -> None:
        def take(trial: _Trial, sampler: Sampler) -> float | None:
            with self._outcome_of(trial.planned, trial):
                return sampler.sample_us()
            return None

        settings = self._context.settings
        series = [timing.Samples(partial(take, *pair)) for pair in armed]
        trials = {id(each): trial for each, (trial, _) in zip(series, armed, strict=True)}
        order, readings = random.Random(settings.seed), None
        for ended in timing.in_shuffled_rounds(
            series, settings.timing, settings.timeout_s / 4, order
        ):
            for each in ended:
                if each.stop_reason != "dropped":
                    readings = readings or self._context.device.sensors()
                    trial = trials[id(each)]
                    trial.note(*["noisy"] * (timing.median_error(each.samples_us) > timing.NOISY))
                    self._finish(trial, each.samples_us, readings, stop_reason=each.stop_reason)

    def _hold(self, trial: _Trial, sampler: Sampler, duration_s: float) -> None:
        stretch_us = min(_STRETCH_US, 1e6 * duration_s / 100)
        replays = max(1, int(stretch_us / max(sampler.unrested_us(1) * sampler.repeats, 1)))
        times, samples, readings = [], [], []
        for at, sample in timing.sustained(partial(sampler.unrested_us, replays), duration_s):
            times.append(round(at, 3))
            samples.append(sample)
            readings.append(self._context.device.sensors())
        if trial.result.check != "none":  # Some faults show only at full power.
            verify_sampled(trial.prepared)
        quarter = max(1, len(samples) // 4)
        sagged = statistics.median(samples[-quarter:]) > _SAG * statistics.median(samples[:quarter])
        trial.note(*["sagged"] * sagged, timer=f"{sampler.timer}_sustained")
        last = readings[-1]
        if any(each.throttled for each in readings):
            last = replace(last, throttled=True)
        self._finish(trial, samples, last, stop_reason="duration", sample_times_s=tuple(times))

    def _finish(
        self, trial: _Trial, samples_us: list[float], readings: Readings, **fields: Any
    ) -> None:
        samples = tuple(float(f"{sample:.6g}") for sample in samples_us)
        trial.note(samples_us=samples, readings=readings, **fields)
        self._report(trial.planned, _judged(trial.planned, trial.result))


def _judged(planned: PlannedCase, result: Result) -> Result:
    """Hold the speed against the device's peak and the case's floor."""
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
    applies = {
        "under_floor": tflops < (planned.case.min_tflops or 0),
        "throttled": result.readings.throttled,
        "shared_device": result.readings.other_processes,
    }
    return replace(result, flags=(*result.flags, *(flag for flag in applies if applies[flag])))
