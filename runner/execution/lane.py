"""One device's share of a run: feeds its worker, replaces it, and blames the right case."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

from runner.execution.blocks import Block
from runner.execution.device_finder import DeviceFinder
from runner.execution.process import START_TIMEOUT_S, WorkerLostError, WorkerProcess
from runner.model.case import Case
from runner.model.job import Measuring
from runner.model.plan import Choice, DevicePlan, PlannedCase
from runner.model.precision import Precision
from runner.model.problem import make_problem
from runner.model.result import Result
from runner.planning.architectures import architecture_of

#: After this many cases in a row have each cost a worker, the device must prove itself.
_LOSSES_IN_A_ROW = 3
_START_ATTEMPTS = 2
_CANARY = make_problem(precision=Precision.of("fp32"), m=96, n=80, k=48)


class Sink(Protocol):
    """Where a lane's outcomes go. Several lanes call it at once."""

    def result(self, planned: PlannedCase, plan: DevicePlan, result: Result) -> None: ...

    def event(self, event: str, **fields: Any) -> None: ...

    def notice(self, text: str) -> None: ...


class UnusableError(Exception):
    """The device can run nothing more."""


class Lane:
    def __init__(self, machine: DeviceFinder, plan: DevicePlan, sink: Sink) -> None:
        self.plan, self._machine, self._sink = plan, machine, sink
        self._worker: WorkerProcess | None = None
        self._retried: set[int] = set()

    def worker(self) -> WorkerProcess:
        """A worker that is ready to measure. Raises UnusableError."""
        job = self._machine.job
        settings = Measuring(
            job.seed,
            job.timing,
            job.verify,
            job.timeout_s,
            self.plan.cache_bytes,
            architecture_of(self.plan.device).exact_signed_sums,
        )
        attempts = 0
        while not (self._worker and self._worker.alive):
            try:
                self._worker = self._machine.start_worker(self.plan.device)
                self._worker.ask("equip", settings, on_message=self.on_notice)
            except WorkerLostError as error:
                attempts += 1
                if attempts == _START_ATTEMPTS or error.stuck:
                    raise UnusableError(f"no worker starts on it: {error}") from error
        return self._worker

    def on_notice(self, _kind: str, text: str) -> None:
        self._sink.notice(text)

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    def run(self, blocks: Sequence[Block], in_step: Callable[[], None] = lambda: None) -> None:
        """Give every case a result. ``in_step`` is called before each block, the worker ready."""
        queue, losses = deque(blocks), 0
        try:
            while queue:
                self.worker()
                in_step()
                block = queue.popleft()
                unfinished, lost = self._measure(block)
                if lost and len(block) > 1:
                    self._retried.update(planned.index for planned in unfinished)
                    queue.extendleft([planned] for planned in reversed(unfinished))
                elif lost and unfinished:
                    self._sink.result(block[0], self.plan, Result(lost.status, str(lost)))
                    losses += 1
                elif not lost:
                    losses = 0
                if lost and lost.stuck:
                    raise UnusableError("its worker is stuck in the driver and cannot be killed")
                if losses >= _LOSSES_IN_A_ROW and queue:
                    self._prove({planned.choice.backend for block in queue for planned in block})
                    losses = 0
        except UnusableError as error:
            self._retire(str(error), [planned for block in queue for planned in block])

    def _measure(self, block: Block) -> tuple[Block, WorkerLostError | None]:
        waiting = {planned.index: planned for planned in block}
        device, job = self.plan.device, self._machine.job

        def on_result(_kind: str, index: int, result: Result) -> None:
            if index in self._retried:
                result = replace(result, flags=(*result.flags, "retried"))
            self._sink.result(waiting.pop(index), self.plan, result)

        self._sink.event("block_start", device=device.index, case_indexes=list(waiting))
        try:
            self.worker().ask(
                *("measure", block),
                timeout_s=job.timeout_s + job.timing.mode.hold_s,
                on_message=on_result,
                renew=len(block) > 1,
            )
        except WorkerLostError as error:
            self._sink.event(
                "worker_lost",
                device=device.index,
                case_indexes=list(waiting),
                reason=str(error),
                output=error.output,
            )
            if len(block) > 1:
                self._sink.notice(f"{device}: {error}. {len(waiting)} cases now run one at a time")
            return list(waiting.values()), error
        return [], None

    def _prove(self, backends: set[str]) -> None:
        """A run of bad cases must not retire a sound device, so a trivial GEMM decides."""
        reason = ""
        for backend in sorted(backends):
            canary = PlannedCase(0, Case(_CANARY, backend, cache="hot"), Choice(backend))
            job = self._machine.job
            timeout_s = min(job.timeout_s, START_TIMEOUT_S) + job.timing.mode.hold_s
            try:
                self.worker().ask("measure", [canary], timeout_s=timeout_s)
            except WorkerLostError as error:
                reason = str(error)
            else:
                return
        raise UnusableError(
            f"{_LOSSES_IN_A_ROW} cases in a row failed on it, and so did a trivial GEMM: {reason}"
        )

    def _retire(self, reason: str, left: Block) -> None:
        device = self.plan.device
        indexes = [planned.index for planned in left]
        self._sink.event("device_retired", device=device.index, reason=reason, case_indexes=indexes)
        self._sink.notice(f"{device} is retired with {len(left)} cases left: {reason}")
        for planned in left:
            self._sink.result(planned, self.plan, Result("not_run", f"device retired: {reason}"))
