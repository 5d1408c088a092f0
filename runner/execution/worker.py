"""The child process that alone loads vendor libraries. It serves one device.

``messages.py`` defines what it can be asked, and what it replies.
"""

import contextlib
import ctypes
import functools
import gc
import os
import resource
import signal
import sys
import time
import traceback
from multiprocessing.connection import Connection
from typing import Any

from runner.errors import CannotRunError, RunnerError
from runner.execution.early_imports import EarlyImports
from runner.execution.messages import (
    CaseResult,
    Discover,
    Done,
    Failed,
    HasRuntime,
    Heartbeat,
    LoadKernels,
    LoadLibrary,
    LocateRuntime,
    Measure,
    MeasurePadding,
    MissingLibrary,
    OpenDevice,
    ReadIdle,
    ReadMemory,
    ReleaseMemory,
    StartMeasuring,
    Tune,
    UnexpectedMessageError,
    WrongSoFar,
)
from runner.execution.stop import STOP_SIGNALS
from runner.measure.messages import Message, Notice
from runner.model.device import GPU_KINDS, DeviceSearch
from runner.model.job import Measuring
from runner.model.table import Table

# Option numbers of prctl and mallopt.
_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_HEARTBEAT_S = 0.05


class Worker:
    """Serves the supervisor's requests. It imports what a request needs when that arrives."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._sent_at = 0.0
        self._imports = EarlyImports()

    def serve(self) -> None:
        """Reply to each request, until the supervisor closes the pipe."""
        while True:
            self._imports.until(self._pipe.poll)
            try:
                request = self._pipe.recv()
            except EOFError:
                return
            try:
                self._send(self._carry_out(request))
            except RunnerError as error:
                self._send(Failed(str(error)))
            except MemoryError:
                self._send(Failed("the host ran out of memory"))
            except Exception as error:
                traceback.print_exc()
                self._send(Failed(f"a fault in gemm-runner itself: {error!r}"))

    def _carry_out(self, request: object) -> Done[Any]:
        from runner.devices.discovery import has_runtime, memory_of, runtime_of

        match request:
            case Discover(kind):
                return request.done(self._discover(kind))
            case LocateRuntime(kind):
                return request.done(runtime_of(kind).installation())
            case HasRuntime(kind):
                return request.done(has_runtime(kind))
            case ReadIdle(device):
                from runner.devices.sensors import read_idle

                return request.done(read_idle(device))
            case ReadMemory(device):
                return request.done(memory_of(device))
            case OpenDevice():
                self._open_device(request)
                return request.done(None)
            case LoadLibrary(backend):
                try:
                    return request.done(self._backend(backend).version)
                except CannotRunError as error:
                    return request.done(MissingLibrary(str(error)))
            case LoadKernels(backend):
                from runner.backends.probe import load_kernels

                load_kernels(self._device, backend, self._backend(backend))
                return request.done(None)
            case StartMeasuring(settings):
                self._start_measuring(settings)
                return request.done(None)
            case Measure(block):
                self._executor.run(block)
                return request.done(None)
            case ReleaseMemory():
                self._context.arena.release()
                return request.done(None)
            case Tune(search):
                from runner.measure.autotune import Tuner

                return request.done(Tuner(self._context, self._specs, search, self._send).run())
            case MeasurePadding(case, padded):
                from runner.measure.advice import measure_padding

                return request.done(measure_padding(self._context, case, padded))
            case _:
                raise UnexpectedMessageError(request)

    def _discover(self, kind: str) -> DeviceSearch:
        from runner.devices.discovery import discover, has_runtime

        if kind in GPU_KINDS and has_runtime(kind):
            return self._imports.beside(functools.partial(discover, kind))
        return discover(kind)

    def _open_device(self, request: OpenDevice) -> None:
        from runner.backends import open_backend
        from runner.devices.discovery import open_device, runtime_of

        info = request.device
        if info.kind in GPU_KINDS:
            self._imports.add_for_gpu(info.kind)
            self._imports.beside(functools.partial(runtime_of(info.kind).make_context, info.index))
        self._device = open_device(info)
        self._specs = Table("backend", {spec.name: spec for spec in request.backends})
        self._backend = functools.cache(lambda name: open_backend(self._specs[name], self._device))

    def _start_measuring(self, settings: Measuring) -> None:
        from runner.measure.context import WorkerContext
        from runner.measure.executor import Executor

        self._context = WorkerContext(
            self._device, self._backend, settings, lambda text: self._send(Notice(text))
        )
        self._executor = Executor(
            self._context,
            lambda planned, result: self._send(CaseResult(planned.index, result)),
            self._heartbeat,
            lambda planned, result: self._send(WrongSoFar(planned.index, result)),
        )
        gc.freeze()  # Later searches for garbage then pass over all that has been imported.

    def _send(self, reply: Message | Done[Any] | Failed) -> None:
        self._pipe.send(reply)
        self._sent_at = time.monotonic()

    def _heartbeat(self) -> None:
        if time.monotonic() - self._sent_at > _HEARTBEAT_S:
            self._send(Heartbeat())


def _tie_to(supervisor: int) -> None:
    """Make this process die with its supervisor, leave signals to it, and write no core file."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != supervisor:  # It died before the line above.
        os._exit(1)
    # A terminal and a scheduler signal the whole group. Stopping is the supervisor's business.
    for number in STOP_SIGNALS:
        if number not in (signal.SIGTERM, signal.SIGHUP):  # These two may end a worker.
            signal.signal(number, signal.SIG_IGN)
    if not os.environ.get("GEMM_RUNNER_CORE_FILES"):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _keep_freed_memory() -> None:
    """Keep freed arrays in the heap. Checks make and drop many, which then cost no page faults."""
    with contextlib.suppress(AttributeError):  # Not glibc.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**24)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**27)


def main() -> None:
    descriptor, supervisor = map(int, sys.argv[1:])
    _tie_to(supervisor)
    _keep_freed_memory()
    Worker(Connection(descriptor)).serve()
    # The C library's exit handlers write the vendors' profiles. Python's own clean-up only waits.
    ctypes.CDLL(None).exit(0)


if __name__ == "__main__":
    main()
