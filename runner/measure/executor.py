"""In the worker: turns a block of cases into results.

The cases of a block pass through each stage together, so that operands are filled once for all
of them and their samples interleave.
"""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from runner.devices.base import Launch
from runner.errors import OutOfMemoryError, UnsupportedError
from runner.measure.call_checker import CallChecker
from runner.measure.context import WorkerContext
from runner.measure.modes import MODES
from runner.measure.prepared_case import prepare_case
from runner.measure.rotation import Rotation, reserve
from runner.measure.sampler import Sampler, is_timed_plainly, single_call_us
from runner.measure.trial import BadPinError, Ready, Reporter, Trial
from runner.measure.verify import check_kernel, check_level, check_replay
from runner.model.case import Case
from runner.model.group_ways import way_of
from runner.model.plan import Choice, PlannedCase
from runner.model.result import Result

# A library that lists no more kernels than this for a case gets the flag ``few_kernels``.
_FEW_KERNELS = 10


class Executor:
    """Prepares, checks and times blocks of cases."""

    def __init__(
        self,
        context: WorkerContext,
        report: Callable[[PlannedCase, Result], None],
        heartbeat: Callable[[], None],
        report_so_far: Callable[[PlannedCase, Result], None],
    ) -> None:
        self._context = context
        self._reporter = Reporter(report, heartbeat, context.settings.seed, report_so_far)
        method = MODES[context.settings.timing.mode.name]
        self._time_cases = method.time_cases
        is_checked = context.settings.verify != "none"
        self._wanted_rotation = method.checked_rotation if is_checked else Rotation.full

    def run(self, block: Sequence[PlannedCase]) -> None:
        """Report a result for each case, unless a NativeError ends the block first.

        If the block does not fit in memory, its cases run one at a time.
        """
        try:
            cases = [planned.case for planned in block]
            rotations = reserve(self._context, cases, self._wanted_rotation)
        except UnsupportedError as error:
            if len(block) == 1:
                self._reporter.report(block[0], Result("unsupported", str(error)))
            else:
                for planned in block:
                    self.run([planned])
            return
        step = self._reporter.step
        with contextlib.ExitStack() as self._owned:
            trials = []
            for planned, rotation in zip(block, rotations, strict=True):
                with step(planned):
                    trial = self._choose(planned, rotation)
                    with step(planned, trial):
                        trial.note(*check_kernel(trial.prepared, trial.algorithm))
                        trials.append(trial)
            ready = []
            for trial in trials:
                with step(trial.planned, trial):
                    ready.append(self._make_ready(trial))
            self._time_cases(self._context, ready, self._reporter)

    def _choose(self, planned: PlannedCase, rotation: Rotation) -> Trial:
        """Prepare the first choice that its library accepts. Raises UnsupportedError if none is."""
        reasons = []
        for choice, flags in _choices(planned):
            try:
                trial = self._prepare(planned, rotation, choice)
            except UnsupportedError as error:
                reasons.append(str(error))
            else:
                trial.note(*flags)
                return trial
        raise UnsupportedError("; ".join(dict.fromkeys(reasons)))

    def _prepare(self, planned: PlannedCase, rotation: Rotation, choice: Choice) -> Trial:
        """Set the case up on the choice's backend, and look up its algorithm."""
        prepared = prepare_case(
            self._context, planned.case, rotation, choice.backend, choice.n_batch
        )
        self._owned.callback(prepared.call.close)
        if prepared.call.may_write_inputs:  # Such a case has its block to itself.
            self._owned.callback(self._context.arena.forget)
        started, pin = time.perf_counter(), choice.algorithm
        try:
            algorithm = prepared.call.default() if pin is None else prepared.call.find(pin)
        except UnsupportedError as error:
            if not _pins_a_kernel(planned.case) or isinstance(error, OutOfMemoryError):
                raise
            raise BadPinError(f"algorithm {pin} cannot be used: {error}") from error
        lookup_us = round(1e6 * (time.perf_counter() - started), 1)
        flags = prepared.call.flags(algorithm)
        if rotation.copies < Rotation.full(planned.case, self._context).copies:
            flags.append("fewer_copies")
        if self._context.has_wrong_kernels:
            flags.append("check_kernels_wrong")
        if planned.is_second_choice:
            flags.append("fallback")
        # The architecture table may be older than the library, so its kernels are counted.
        may_have_few = choice.backend in planned.few_kernels
        if may_have_few and len(prepared.call.candidates()) <= _FEW_KERNELS:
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
            must_repeat=prepared.call.must_repeat(algorithm),
            scale_layout=prepared.call.scale_layout(algorithm),
        )
        trial = Trial(planned, prepared, algorithm, result)
        trial.note_grouping()
        return trial

    def _make_ready(self, trial: Trial) -> Ready:
        """Record the calls that will be timed, and check what they compute from the job's data."""
        prepared, settings = trial.prepared, self._context.settings
        prepared.load_job_data()
        trial.require_same_inputs = prepared.guard_inputs(prepared.rotation.inputs)
        checker, first_call = None, prepared
        if prepared.rotation.has_expected:
            checker = CallChecker(prepared, bool(trial.result.must_repeat))
            # The call that gives the rough time also makes the first expected output.
            first_call = checker.writing_expected(0)
            first_call.poison(1)
        if trial.result.check != "full":  # Nothing has loaded the kernel yet.
            single_call_us(prepared, trial.algorithm)
        call_us = single_call_us(first_call, trial.algorithm)
        sampler = Sampler(
            prepared,
            trial.algorithm,
            call_us,
            settings.timing.sample_time_s,
            trial.planned.peak_tflops,
        )
        self._owned.callback(sampler.close)
        trial.note_grouping()  # Recording may have shown that the call reads sizes on the host.
        trial.require_same_inputs()
        ratio, digest = check_replay(sampler, _expected_calls(trial, sampler, checker))
        trial.note(
            error_ratio=ratio and float(f"{ratio:.3g}"),
            digest=digest,
            input_digest=prepared.job_data_digest() if digest else None,
            timer=sampler.timer,
            repeats=sampler.repeats,
            copies=sampler.copies,
        )
        if checker:
            checker.check(range(sampler.outputs), at_s=0)
        elif trial.result.check != "none":
            trial.note("calls_unchecked")
        return Ready(trial, sampler, checker)


def _pins_a_kernel(case: Case) -> bool:
    """Return whether the job names one build's kernel. A way to run groups holds for any build."""
    if case.algorithm is None:
        return False
    way = way_of(case.algorithm)
    return way is None or way.solution is not None


def _expected_calls(trial: Trial, sampler: Sampler, checker: CallChecker | None) -> list[Launch]:
    """Return the work that makes the expected outputs which are still lacking.

    They come from plain calls into other memory, so they share no fault of the replay's. The first
    must equal the warm-up's output, which is checked against float64.
    """
    lacking = range(1 if is_timed_plainly(trial.prepared) else 0, sampler.copies)
    if not checker or not lacking:
        return []
    return [partial(checker.compute_expected, trial.algorithm, lacking)]


def _choices(planned: PlannedCase) -> Iterator[tuple[Choice, list[str]]]:
    """Yield the ways to run a case, the best first, each with the flags that it earns.

    They are a tuning table's choice, then the job's own, and then ``auto``'s other backends.
    """
    case = planned.case
    own = Choice(
        planned.default_backend or case.backend,
        case.algorithm,
        case.n_batch if case.is_split else None,
        planned.choice.source,
    )
    flags = []
    if planned.choice != own:
        yield planned.choice, []
        flags = ["tuning_not_used"]
    yield own, flags
    for backend in planned.fallbacks:
        yield replace(own, backend=backend), [*flags, "fallback"]
