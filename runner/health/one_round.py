"""One round of a check: takes the GPUs that are free, and runs the job on all of them at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from runner.errors import CannotRunError
from runner.execution.device_finder import DeviceFinder
from runner.execution.lane import Lane
from runner.execution.launcher import WorkerLauncher
from runner.execution.messages import ReadIdle, ReadMemory
from runner.execution.process import WorkerLostError, WorkerProcess
from runner.execution.progress import Progress
from runner.execution.recorder import Recorder
from runner.execution.stop import StoppedError
from runner.execution.supervisor import run_blocks
from runner.health.verdict import Observation
from runner.model.backends import is_function
from runner.model.device import DeviceInfo
from runner.model.plan import Plan
from runner.model.result import Readings, Result
from runner.model.rows import Row
from runner.planning.holds import planned_timing
from runner.planning.planner import make_plan
from runner.planning.tuning_db import read_tuning_table
from runner.words import counted, size_text

IN_USE = "in use by another process"
#: A worker's own context takes well under this much of a GPU's memory.
_OWN_BYTES = 2 * 2**30


class KeepingRecorder(Recorder):
    """A recorder that keeps its events in memory, since a log's disk may hang."""

    def __init__(self) -> None:
        super().__init__(Progress())
        self.events: list[tuple[str, Row]] = []

    def event(self, event: str, **fields: Any) -> None:
        self.events.append((event, fields))


class Round:
    """What happened on each GPU in one round. Other threads may read it while it runs."""

    def __init__(
        self,
        launcher: WorkerLauncher,
        gpus: Sequence[DeviceInfo],
        on_readings: Callable[[DeviceInfo, Readings], None],
    ) -> None:
        """``on_readings`` gets each GPU's sensors before the GPU is touched."""
        self.gpus = list(gpus)
        self.recorder = KeepingRecorder()
        self.plan: Plan | None = None
        #: By index: why a GPU is left alone, and how a worker was lost on it outside any case.
        self.busy: dict[int, Observation] = {}
        self.finder = DeviceFinder(launcher)
        self.losses = self.finder.losses
        self._launcher, self._on_readings = launcher, on_readings
        self._workers: dict[int, WorkerProcess] = {}
        self._sees_processes: dict[int, bool] = {}
        self._free_bytes: dict[int, int] = {}

    def run(self, measure: bool = True) -> None:
        """Run the round. Without ``measure``, only find out which GPUs are in use."""
        # Started here, since the kernel kills a worker when the thread that started it ends.
        self._workers = {gpu.index: self._launcher.start_unopened(gpu) for gpu in self.gpus}
        try:
            # No GPU is opened until all have been read, lest our own workers count as neighbours.
            self._on_each_free(self._read_sensors)
            self._on_each_free(self._open)
            if measure and self._free:
                self._plan_and_measure()
        finally:
            with ThreadPoolExecutor(len(self._workers) or 1) as pool:
                pool.map(WorkerProcess.close, [w for w in self._workers.values() if w.alive])

    def found_in_use(self, gpu: DeviceInfo, how: str) -> None:
        self.busy.setdefault(gpu.index, Observation("busy", f"not checked ({IN_USE})", how, gpu))

    def sees_processes(self, gpu: DeviceInfo) -> bool:
        """Return whether the GPU's sensors tell of other processes."""
        return self._sees_processes.get(gpu.index, False)

    @property
    def _free(self) -> list[DeviceInfo]:
        return [g for g in self.gpus if g.index not in self.busy and g.index not in self.losses]

    def _on_each_free(self, step: Callable[[DeviceInfo, WorkerProcess], None]) -> None:
        """Take a step on all free GPUs side by side, so that one that hangs holds up no other."""

        def guarded(gpu: DeviceInfo) -> None:
            try:
                step(gpu, self._workers[gpu.index])
            except WorkerLostError as error:
                self.losses[gpu.index] = error

        with ThreadPoolExecutor(len(self.gpus) or 1) as pool:
            list(pool.map(guarded, self._free))

    def _read_sensors(self, gpu: DeviceInfo, worker: WorkerProcess) -> None:
        readings = worker.ask(ReadIdle(gpu))
        self._sees_processes[gpu.index] = readings.other_processes is not None
        self._on_readings(gpu, readings)
        if readings.other_processes:
            self.found_in_use(gpu, counted(readings.other_processes, "process", "processes"))

    def _open(self, gpu: DeviceInfo, worker: WorkerProcess) -> None:
        memory = worker.ask(ReadMemory(gpu))
        if memory is None:
            self.found_in_use(gpu, "it does not accept another process")
        elif not self.sees_processes(gpu) and memory[1] - memory[0] > _OWN_BYTES:
            self.found_in_use(gpu, f"{size_text(memory[1] - memory[0])} of its memory are taken")
        else:
            self._free_bytes[gpu.index] = memory[0]
            self._launcher.open_and_keep(worker, gpu)
        if gpu.index in self.busy:
            worker.close()

    def _plan_and_measure(self) -> None:
        job = self._launcher.job
        try:
            gpus = self.finder.with_job_libraries(self._free)
        except StoppedError:
            raise
        except CannotRunError:
            if self._free:
                raise
            return  # The library is there, and every GPU lost a worker in it.
        plan = make_plan(job, gpus, [read_tuning_table(path) for path in job.tuning])
        self._launcher.job = replace(job, timing=planned_timing(plan))
        for each in plan.devices:
            free = self._free_bytes[each.device.index]
            needed = max((case.memory_bytes for case in each.cases if not case.reason), default=0)
            if needed > free:
                detail = f"the job needs {size_text(needed)}, and {size_text(free)} are free"
                brief = "not checked (too little free memory)"
                self.busy[each.device.index] = Observation("busy", brief, detail, each.device)
        free_indexes = {gpu.index for gpu in self._free}
        plans = tuple(each for each in plan.devices if each.device.index in free_indexes)
        self.plan = replace(plan, devices=plans)
        blocks = {}
        for each in plans:
            for planned in each.cases:
                if planned.reason is not None:
                    self.recorder.result(planned, each, Result("unsupported", planned.reason))
            # One case a block, so that a lost worker needs no second try to name its case.
            lane = Lane(self._launcher, each, self.recorder, _for_the_rest)
            blocks[lane] = [[planned] for planned in each.cases if planned.reason is None]
        run_blocks(self._launcher, blocks)


def _for_the_rest(result: Result) -> Result | None:
    """Return the result of a GPU's remaining cases if this one ends its round, or else None."""
    if result.readings.other_processes:
        return Result("unsupported", f"the GPU is {IN_USE}")
    if result.status in ("failed", "crashed", "timed_out") and not is_function(result.backend):
        return Result("not_run", "an earlier case failed")
    return None
