"""One device's share of a run: feeds its worker, replaces it, and blames the right case."""

import contextlib
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from runner.execution.blocks import Block
from runner.execution.launcher import WorkerLauncher
from runner.execution.messages import (
    CaseResult,
    LoadLibrary,
    Measure,
    ReleaseMemory,
    StartMeasuring,
    UnexpectedMessageError,
    WrongSoFar,
)
from runner.execution.process import START_TIMEOUT_S, WorkerLostError, WorkerProcess
from runner.execution.recorder import Recorder, cut_short
from runner.execution.stop import StoppedError
from runner.measure.messages import Message, Notice
from runner.model.backends import BACKENDS, function_named, is_function, libraries_of
from runner.model.case import Case
from runner.model.job import Job, Measuring
from runner.model.plan import Choice, DevicePlan, PlannedCase
from runner.model.precision import Precision
from runner.model.problem import make_problem
from runner.model.result import Result
from runner.planning.architectures import architecture_of
from runner.words import counted

#: After this many cases in a row have each cost a worker, the device must prove itself.
_LOSSES_IN_A_ROW = 3
_START_ATTEMPTS = 2
#: A hold that makes progress sends a heartbeat at least this often.
_HEARTBEAT_GAP_S = 1.0
_TRIVIAL_GEMM = make_problem(precision=Precision.of("fp32"), m=96, n=80, k=48)


class UnusableError(Exception):
    """The device can run nothing more."""


class Lane:
    """One device with its plan, and the succession of workers that serve it."""

    def __init__(
        self,
        launcher: WorkerLauncher,
        plan: DevicePlan,
        recorder: Recorder,
        ends_early: Callable[[Result], Result | None] = lambda result: None,
        idle_workers: Callable[[], int] = lambda: 0,
    ) -> None:
        """``ends_early`` sees each result. To end the lane, it returns one for the cases left.

        ``idle_workers`` counts the other variants' workers, which are no strangers on the device.
        """
        self.plan = plan
        self._ends_early, self._idle_workers = ends_early, idle_workers
        self._for_the_rest: Result | None = None
        self._launcher, self._job = launcher.of(plan.variant), launcher.job
        self._recorder = recorder
        self._worker: WorkerProcess | None = None
        self._unopened: WorkerProcess | None = None
        #: The user's file or module that the worker has imported, if any.
        self._imported: str | None = None
        self._queue: deque[Block] = deque()
        #: How many cases in a row have each cost a worker.
        self._losses = 0
        #: The indexes of the cases that were unfinished in a block that lost its worker.
        self._retried: set[int] = set()

    @property
    def has_blocks(self) -> bool:
        return bool(self._queue)

    @property
    def has_worker(self) -> bool:
        return bool(self._worker and self._worker.alive)

    def worker(self) -> WorkerProcess:
        """Return a worker that is ready to measure, starting one if need be.

        Raises UnusableError if none starts.
        """
        return self._worker_for(self._job)

    def _worker_for(self, job: Job) -> WorkerProcess:
        """Return the living worker, or else a new one that measures as this job says."""
        attempts = 0
        while not (self._worker and self._worker.alive):
            settings = Measuring.of(
                job,
                cache_bytes=self.plan.cache_bytes,
                exact_signed_sums=architecture_of(self.plan.device).exact_signed_sums,
            )
            unopened, self._unopened, self._imported = self._unopened, None, None
            try:
                self._worker = self._launcher.start_worker(self.plan.device, unopened)
                self._worker.ask(StartMeasuring(settings), on_message=self._pass_on_notice)
            except WorkerLostError as error:
                attempts += 1
                is_final = error.stuck or self._ends_early(Result(error.status, str(error)))
                if attempts == _START_ATTEMPTS or is_final:
                    raise UnusableError(f"no worker starts on it: {error}") from error
        return self._worker

    def start_early(self) -> None:
        """Start the next worker's process, which gets ready while other things are done."""
        self._unopened = self._launcher.start_unopened(self.plan.device)

    def start_or_retire(self) -> bool:
        """Return whether a worker is ready. If none starts, the lane's cases are ``not_run``."""
        try:
            self.worker()
        except UnusableError as error:
            self._retire(str(error))
        return self.has_worker

    def release_memory(self) -> None:
        """Have the worker free its operands. One that is lost in that has freed them too."""
        if self._worker and self._worker.alive:
            with contextlib.suppress(WorkerLostError):
                self._worker.ask(ReleaseMemory())

    def close(self) -> None:
        for worker in filter(None, (self._worker, self._unopened)):
            worker.close()
        self._unopened = None

    def run(self, blocks: Sequence[Block], before_block: Callable[[], None] = lambda: None) -> None:
        """Give every case a result. ``before_block`` is called once a block's worker is ready."""
        self.assign(blocks)
        while self._queue:
            self.run_next(before_block)

    def assign(self, blocks: Sequence[Block]) -> None:
        """Add blocks for ``run_next``."""
        self._queue.extend(blocks)

    def run_next(self, before_block: Callable[[], None]) -> None:
        """Give the next block's cases their results, or all that are left if the lane ends.

        When a block loses its worker, its unfinished cases run again one at a time. Only a case
        that loses a worker on its own is blamed.
        """
        queue, later = self._queue, max(len(self._queue) - 1, 0)
        try:
            while len(queue) > later and not self._for_the_rest:
                self._ready_worker(queue[0])
                before_block()
                self._run_block(queue.popleft())
        except UnusableError as error:
            self._retire(str(error))
        while queue and self._for_the_rest:
            for planned in queue.popleft():
                self._recorder.result(planned, self.plan, self._for_the_rest)

    def _ready_worker(self, block: Block) -> None:
        """Have a worker ready for the block. One that has run a user's code runs only that code.

        Such code can change its process's libraries and switches, and so other backends' results.
        """
        function = function_named(block[0].choice.backend)
        source = function.source if function else None
        if self._worker and self._imported not in (None, source):
            self._worker.close()
        self.worker()
        self._imported = source

    def _run_block(self, block: Block) -> None:
        """Measure a block, and deal with the loss of its worker. Raises UnusableError."""
        unfinished, lost = self._measure(block)
        if not lost:
            self._losses = 0
        elif len(block) > 1:
            self._retried.update(planned.index for planned in unfinished)
            self._queue.extendleft([planned] for planned in reversed(unfinished))
        elif unfinished:
            backend = block[0].choice.backend
            self._record(block[0], Result(lost.status, str(lost), backend=backend))
            self._losses += 1
        if lost and lost.stuck:
            raise UnusableError("its worker is stuck in the driver and cannot be killed")
        if self._losses >= _LOSSES_IN_A_ROW and self._queue:
            backends = {planned.choice.backend for each in self._queue for planned in each}
            # The failure of a user's function says nothing of the device.
            if built_in := {name for name in backends if not is_function(name)}:
                self._require_working_device(built_in)
            self._losses = 0

    def _record(self, planned: PlannedCase, result: Result) -> None:
        result = result.without_processes(self._idle_workers())
        self._recorder.result(planned, self.plan, result)
        self._for_the_rest = self._for_the_rest or self._ends_early(result)

    def _pass_on_notice(self, message: Message) -> None:
        match message:
            case Notice(text):
                self._recorder.notice(text)
            case _:
                raise UnexpectedMessageError(message)

    def _measure(self, block: Block) -> tuple[Block, WorkerLostError | None]:
        """Record a block's results. If its worker is lost, return the cases left and the error.

        A case that is alone has the job's timeout in all. In a hold, or among other cases, the
        timeout counts from the worker's latest sign of progress.
        """
        waiting = {planned.index: planned for planned in block}
        wrong_so_far: dict[int, Result] = {}
        device, hold_s = self.plan.device, self._job.timing.mode.hold_s

        def record(message: Message) -> None:
            match message:
                case CaseResult(index, result):
                    if index in self._retried:
                        result = replace(result, flags=(*result.flags, "retried"))
                    self._record(waiting.pop(index), result)
                case WrongSoFar(index, result):
                    if index not in wrong_so_far:
                        self._recorder.first_wrong_call(waiting[index], self.plan, result)
                    wrong_so_far[index] = result
                case _:
                    raise UnexpectedMessageError(message)

        def keep_wrong_results() -> None:
            """Record the holds that were wrong when cut short. Run again, they might pass."""
            for index in wrong_so_far.keys() & waiting.keys():
                self._record(waiting.pop(index), cut_short(wrong_so_far[index]))

        self._recorder.event("block_start", device=device.index, case_indexes=list(waiting))
        try:
            if changed := self._load_external(self.worker(), block):
                self._record(block[0], changed)
                return [], None
            self.worker().ask(
                Measure(tuple(block)),
                timeout_s=self._job.timeout_s + min(hold_s, _HEARTBEAT_GAP_S),
                on_message=record,
                renew=len(block) > 1 or hold_s > 0,
            )
        except StoppedError:
            keep_wrong_results()
            raise
        except WorkerLostError as error:
            self._recorder.event(
                "worker_lost",
                device=device.index,
                case_indexes=list(waiting),
                reason=str(error),
                output=error.output,
            )
            keep_wrong_results()
            if len(block) > 1:
                cases = counted(len(waiting), "case now runs", "cases now run")
                self._recorder.notice(f"{self.plan}: {error}. {cases} one at a time")
            return list(waiting.values()), error
        return [], None

    def _load_external(self, worker: WorkerProcess, block: Block) -> Result | None:
        """Load the block's external backends, which may take longer than a case is allowed.

        Returns a result for a user's function whose file no longer has the version that is logged.
        """
        libraries = self.plan.device.libraries
        for name in dict.fromkeys(planned.choice.backend for planned in block):
            if not BACKENDS[name].is_external:
                continue
            # In the scout's order, or this worker might find PyTorch's copy of a library instead.
            for own in filter(libraries.__contains__, libraries_of(self.plan.device.kind)):
                worker.ask(LoadLibrary(own))
            version = worker.ask(LoadLibrary(name))
            if is_function(name) and isinstance(version, str) and version != libraries.get(name):
                reason = f"the file of {name} has changed since the run began; start a new run"
                return Result("failed", reason, backend=name)
        return None

    def _require_working_device(self, backends: set[str]) -> None:
        """Raise UnusableError unless a worker survives a trivial GEMM on one of these backends.

        That keeps a run of bad cases from retiring a sound device.
        """
        timeout_s = min(self._job.timeout_s, START_TIMEOUT_S)
        # Even if the job holds each case for an hour, this one is not held.
        brief = replace(self._job, timing=self._job.timing.as_burst())
        reason = ""
        for backend in sorted(backends):
            trivial = PlannedCase(0, Case(_TRIVIAL_GEMM, backend, cache="hot"), Choice(backend))
            try:
                worker = self._worker_for(brief)
                self._load_external(worker, [trivial])
                worker.ask(Measure((trivial,)), timeout_s=timeout_s, on_message=lambda result: None)
            except WorkerLostError as error:
                reason = str(error)
            else:
                if brief.timing != self._job.timing:
                    self.close()
                return
        raise UnusableError(
            f"{_LOSSES_IN_A_ROW} cases in a row failed on it, and so did a trivial GEMM: {reason}"
        )

    def _retire(self, reason: str) -> None:
        """Give up the device, and record its remaining cases as ``not_run``."""
        device, recorder = self.plan.device, self._recorder
        left = [planned for block in self._queue for planned in block]
        self._queue.clear()
        indexes = [planned.index for planned in left]
        recorder.event("device_retired", device=device.index, reason=reason, case_indexes=indexes)
        cases = counted(len(left), "case")
        recorder.notice(f"{self.plan} is no longer used, with {cases} left to run: {reason}")
        for planned in left:
            recorder.result(planned, self.plan, Result("not_run", f"device retired: {reason}"))
