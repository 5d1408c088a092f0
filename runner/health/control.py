"""Tries a worker without a GPU, to tell a broken installation from a broken node.

An installation is the same on many nodes, so its faults must not drain them.
"""

import contextlib

from runner.execution.launcher import WorkerLauncher
from runner.execution.messages import Discover, StartMeasuring
from runner.execution.process import WorkerLostError
from runner.health.verdict import Observation
from runner.model.job import Measuring


def starting_trouble(launcher: WorkerLauncher) -> Observation | None:
    """Return why a worker cannot answer a question that needs no driver, or None if it can."""
    try:
        launcher.scout().ask(Discover("cpu"))
    except WorkerLostError as error:
        return _broken(error)
    return None


def measuring_trouble(launcher: WorkerLauncher) -> Observation | None:
    """Return why a worker cannot get ready to measure on the CPU, or None if it can."""
    try:
        [cpu] = launcher.scout().ask(Discover("cpu")).devices
        with contextlib.closing(launcher.start_worker(cpu)) as worker:
            settings = Measuring.of(launcher.job, cache_bytes=0, exact_signed_sums=True)
            worker.ask(StartMeasuring(settings), on_message=lambda _: None)
    except WorkerLostError as error:
        return _broken(error)
    return None


def _broken(error: WorkerLostError) -> Observation:
    return Observation(
        "cannot_run", "cannot run, since a worker process fails even without a GPU", str(error)
    )
