"""Imports what measuring needs while a worker would otherwise wait, for a request or a driver."""

import importlib
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from runner.devices.optional import attempt

_Answer = TypeVar("_Answer")

#: In the order in which a run needs them.
_MODULES = (
    "runner.devices.discovery",
    "numpy",
    "runner.measure.context",
    "runner.measure.prepared_case",
    "runner.measure.executor",
    "numpy.random",
)
_GPU_MODULES = ("runner.measure.inspector_proof", "ml_dtypes")


class EarlyImports:
    """The imports that are still to come. One that fails is left for the code that needs it."""

    def __init__(self) -> None:
        self._modules = deque(_MODULES)
        # NumPy would set and unset these as it loads, while the driver reads the environment.
        for name in ("OPENBLAS_MAIN_FREE", "GOTOBLAS_MAIN_FREE"):
            os.environ.setdefault(name, "1")

    def add_for_gpu(self, kind: str) -> None:
        """Add what only a worker on this kind of GPU needs."""
        self._modules += _GPU_MODULES
        if kind == "nvidia":
            self._modules.append("pynvml")

    def until(self, is_needed: Callable[[], bool]) -> None:
        """Import one module after another, until none is left or the worker has other work."""
        while self._modules and not is_needed():
            attempt(partial(importlib.import_module, self._modules.popleft()))

    def beside(self, driver_call: Callable[[], _Answer]) -> _Answer:
        """Return what a slow call into a driver returns, and import while it runs in a thread.

        The thread has ended by then, so it cannot disturb a sample.
        """
        with ThreadPoolExecutor(1) as thread:
            call = thread.submit(driver_call)
            self.until(call.done)
            return call.result()
