"""Runs one thread for each device. The threads only wait on workers; none of them computes."""

import contextlib
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from runner.execution.lane import Lane
from runner.execution.launcher import WorkerLauncher
from runner.execution.turns import SharedDevice

#: A device's one lane, or the lanes of its variants.
_Lane = TypeVar("_Lane", Lane, SharedDevice)


def on_each_lane(
    launcher: WorkerLauncher, lanes: Sequence[_Lane], work: Callable[[_Lane], None]
) -> None:
    """Do the work on every lane, side by side unless the job says otherwise.

    The first error stops the other lanes too, and is raised here.
    """
    errors: list[BaseException] = []

    def guarded(lane: _Lane) -> None:
        with contextlib.closing(lane):
            try:
                work(lane)
            except BaseException as error:
                errors.append(error)
                launcher.stop.request()

    threads = [threading.Thread(target=guarded, args=[lane], daemon=True) for lane in lanes]
    groups = [threads] if launcher.job.timing.concurrent else [[each] for each in threads]
    for group in groups:
        for thread in group:
            thread.start()
        for thread in group:
            while thread.is_alive():
                thread.join(0.1)  # Signal handlers run only while this thread is awake.
        if errors:
            raise errors[0]


def run_blocks(launcher: WorkerLauncher, blocks: Mapping[_Lane, Sequence[Any]]) -> None:
    """Have every lane measure its blocks, or every shared device its turns."""
    barrier = _Lockstep(len(blocks))

    def work(lane: _Lane) -> None:
        if not launcher.job.timing.mode.lockstep:
            lane.run(blocks[lane])
            return
        try:
            lane.run(blocks[lane], before_block=barrier.wait)
        finally:
            barrier.leave()

    on_each_lane(launcher, list(blocks), work)


class _Lockstep:
    """A barrier that lanes can leave, so that sustained cases load all GPUs at the same time."""

    def __init__(self, parties: int) -> None:
        self._parties, self._waiting, self._step = parties, 0, 0
        self._changed = threading.Condition()

    def wait(self) -> None:
        """Return once every lane that has not left is waiting."""
        with self._changed:
            step = self._step
            self._waiting += 1
            self._release_if_all_wait()
            self._changed.wait_for(lambda: self._step > step)

    def leave(self) -> None:
        with self._changed:
            self._parties -= 1
            self._release_if_all_wait()

    def _release_if_all_wait(self) -> None:
        if self._waiting >= self._parties:
            self._waiting, self._step = 0, self._step + 1
            self._changed.notify_all()
