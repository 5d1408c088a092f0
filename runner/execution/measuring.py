"""Gives every case of a plan a result."""

from collections.abc import Container, Mapping
from dataclasses import replace

from runner.execution.blocks import Block, blocks_of
from runner.execution.device_finder import DeviceFinder
from runner.execution.lane import Lane
from runner.execution.progress import Progress
from runner.execution.recorder import Recorder
from runner.execution.resume import MOST_STRIKES, Key
from runner.execution.supervisor import run_blocks
from runner.model.plan import DevicePlan, Plan
from runner.model.result import Result
from runner.planning.cost import estimated_seconds


def without(plan: Plan, done: Container[Key]) -> Plan:
    devices = (
        replace(
            each, cases=tuple(p for p in each.cases if (each.device.index, p.index) not in done)
        )
        for each in plan.devices
    )
    return replace(plan, devices=tuple(devices))


def announce(plan: Plan, progress: Progress, title: str) -> None:
    cases = [planned.case for each in plan.devices for planned in each.cases]
    progress.start(title, len(cases), sum(map(estimated_seconds, cases)))


def measure_plan(
    machine: DeviceFinder, plan: Plan, recorder: Recorder, strikes: Mapping[Key, int] | None = None
) -> None:
    blocks = {
        Lane(machine, each, recorder): _blocks(machine, each, recorder, strikes or {})
        for each in plan.devices
    }
    run_blocks(machine, blocks)


def _blocks(
    machine: DeviceFinder, plan: DevicePlan, recorder: Recorder, strikes: Mapping[Key, int]
) -> list[Block]:
    """Cases that may have killed the run go last and alone, where they can hold up no other."""
    sound, suspects = [], []
    for planned in plan.cases:
        machine.stop.check()
        count = strikes.get((plan.device.index, planned.index))
        if planned.reason is not None:
            recorder.result(planned, plan, Result("unsupported", planned.reason))
        elif count is None:
            sound.append(planned)
        elif count < MOST_STRIKES:
            suspects.append([planned])
        else:
            reason = f"the whole run was killed each of the {count} times that this case ran alone"
            recorder.result(planned, plan, Result("crashed", reason))
    if machine.job.timing.mode.alone:
        return [[planned] for planned in sound] + suspects
    return blocks_of(sound) + suspects
