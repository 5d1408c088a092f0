"""The child process that alone loads vendor libraries. It serves one device.

A request is a method's name and its arguments. Any number of messages may follow, and then
``done`` with the value, or ``error`` with the reason, after which the worker is replaced.
"""

import contextlib
import ctypes
import functools
import gc
import importlib
import os
import resource
import signal
import sys
import time
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from runner.errors import CannotRunError, RunnerError
from runner.execution.stop import STOP_SIGNALS
from runner.model.case import Case
from runner.model.device import DeviceInfo, DeviceSearch
from runner.model.job import Measuring
from runner.model.plan import PlannedCase
from runner.model.problem import Problem
from runner.model.result import Readings
from runner.model.tuning import Advice, Search, TunedRow

_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_HEARTBEAT_S = 0.05


class Worker:
    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._told_at = 0.0

    def tell(self, *message: Any) -> None:
        self._pipe.send(message)
        self._told_at = time.monotonic()

    def discover(self, kind: str) -> DeviceSearch:
        from runner.devices.discovery import discover

        return discover(kind)

    def open(self, info: DeviceInfo) -> None:
        from runner.backends import open_backend
        from runner.devices.discovery import open_device

        self._device = open_device(info)
        self._backend = functools.cache(lambda name: open_backend(name, self._device))

    def library(self, backend: str) -> tuple[str | None, str | None]:
        """The library's version, or else why it is missing."""
        try:
            return self._backend(backend).version, None
        except CannotRunError as error:
            return None, str(error)

    def load_kernels(self, backend: str) -> None:
        from runner.backends.probe import load_kernels

        load_kernels(self._device, backend, self._backend(backend))

    def installation(self, kind: str) -> Path:
        from runner.devices.discovery import runtime_of

        return runtime_of(kind).installation()

    def sensors(self) -> Readings:
        return self._device.sensors()

    def equip(self, settings: Measuring) -> None:
        from runner.measure.context import WorkerContext
        from runner.measure.executor import Executor

        self._context = WorkerContext(
            self._device, self._backend, settings, functools.partial(self.tell, "notice")
        )
        self._executor = Executor(
            self._context,
            lambda planned, result: self.tell("result", planned.index, result),
            self._beat,
        )

    def measure(self, block: Sequence[PlannedCase]) -> None:
        self._executor.run(block)

    def tune(self, search: Search) -> TunedRow:
        from runner.measure.autotune import Tuner

        return Tuner(self._context, search, self.tell).run()

    def advise(self, case: Case, padded: Problem) -> Advice:
        from runner.measure.advice import measure_padding

        return measure_padding(self._context, case, padded)

    def _beat(self) -> None:
        if time.monotonic() - self._told_at > _HEARTBEAT_S:
            self.tell("alive")


def _tie_to(supervisor: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != supervisor:  # It died before the line above.
        os._exit(1)
    # A terminal and a scheduler signal the whole group. Stopping is the supervisor's business.
    for number in STOP_SIGNALS:
        if number not in (signal.SIGTERM, signal.SIGHUP):  # These two may end a worker.
            signal.signal(number, signal.SIG_IGN)
    if not os.environ.get("GEMM_RUNNER_CORE_FILES"):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _warm_up() -> None:
    """Before the first request, since the supervisor may still be reading the job."""
    # Checks make and drop arrays of some MiB. Kept in the heap, they cost no page faults.
    with contextlib.suppress(AttributeError):  # Not glibc.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**24)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**27)
    for module in ("runner.devices.discovery", "runner.measure.executor"):
        importlib.import_module(module)
    gc.freeze()


def main() -> None:
    descriptor, supervisor = map(int, sys.argv[1:])
    _tie_to(supervisor)
    pipe = Connection(descriptor)
    worker = Worker(pipe)
    _warm_up()
    while True:
        try:
            name, *arguments = pipe.recv()
        except EOFError:
            break
        try:
            worker.tell("done", getattr(worker, name)(*arguments))
        except RunnerError as error:
            worker.tell("error", str(error))
        except MemoryError:
            worker.tell("error", "the host ran out of memory")
        except Exception as error:
            traceback.print_exc()
            worker.tell("error", f"a fault in gemm-runner itself: {error!r}")
    # The C library's exit handlers write the vendors' profiles. Python's own clean-up only waits.
    ctypes.CDLL(None).exit(0)


if __name__ == "__main__":
    main()
