"""Has a device's variants take turns on it, so that drift favours none of them."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence

from runner.execution.blocks import Block, blocks_of
from runner.execution.lane import Lane, UnusableError
from runner.execution.launcher import WorkerLauncher
from runner.execution.recorder import Recorder
from runner.model.case import run_settings
from runner.model.plan import DevicePlan, PlannedCase

#: What the variants measure one after another: by a variant's name, its blocks of the same cases.
Turn = dict[str | None, list[Block]]


def turns_of(cases: Mapping[str | None, Sequence[PlannedCase]], alone: bool) -> list[Turn]:
    """Return each variant's cases as turns. With ``alone``, each case has a block of its own.

    The variants of a case share a turn, even where their installations give it other backends.
    """
    by_request: dict[object, dict[str | None, Block]] = {}
    first: dict[object, PlannedCase] = {}
    for name, own in cases.items():
        for planned in own:
            request = _request(planned)
            by_request.setdefault(request, {}).setdefault(name, []).append(planned)
            first.setdefault(request, planned)
    turns = []
    for block in [[each] for each in first.values()] if alone else blocks_of(first.values()):
        turn: Turn = {}
        for name in cases:
            own = [each for one in block for each in by_request[_request(one)].get(name, ())]
            turn[name] = [[each] for each in own] if alone else blocks_of(own)
        turns.append(turn)
    return turns


def _request(planned: PlannedCase) -> object:
    return planned.case.problem, run_settings(planned.case)


class SharedDevice:
    """A device with a lane for each variant. Only one lane works at a time."""

    def __init__(
        self, launcher: WorkerLauncher, plans: Iterable[DevicePlan], recorder: Recorder
    ) -> None:
        self._lanes = {
            plan.variant: Lane(launcher, plan, recorder, idle_workers=self._idle_workers)
            for plan in plans
        }
        #: Whether the device admits only one process, as in NVIDIA's exclusive mode.
        self._is_exclusive = False

    def run(self, turns: Sequence[Turn], before_block: Callable[[], None] = lambda: None) -> None:
        """Give every case a result. Each turn goes in the opposite order to the one before."""
        for name, lane in self._lanes.items():
            lane.assign([block for turn in turns for block in turn.get(name, ())])
        self._start_workers()
        names = list(self._lanes)
        for turn in turns:
            for name in names:
                lane = self._lanes[name]
                for _ in turn.get(name, ()):
                    lane.run_next(before_block)
                if self._is_exclusive:
                    lane.close()
                elif turn.get(name):
                    lane.release_memory()
            names.reverse()

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.close()

    def _start_workers(self) -> None:
        """Start every worker before the first turn, so that each variant has the same memory.

        If one does not start beside the others, each turn gets a worker of its own.
        """
        lanes = [lane for lane in self._lanes.values() if lane.has_blocks]
        for lane in lanes:
            lane.start_early()
        for lane in lanes:
            if any(other.has_worker for other in lanes):
                with contextlib.suppress(UnusableError):
                    lane.worker()
                    continue
                self.close()
                self._is_exclusive = lane.start_or_retire()
                if self._is_exclusive:
                    lane.close()
                    return
            else:
                lane.start_or_retire()

    def _idle_workers(self) -> int:
        """Return how many workers wait for their turn, while one measures."""
        return max(sum(lane.has_worker for lane in self._lanes.values()) - 1, 0)
