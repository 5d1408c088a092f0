"""Gives every case of a plan a result."""

from collections.abc import Container, Mapping
from dataclasses import replace

from runner.execution.blocks import Block, blocks_of
from runner.execution.lane import Lane
from runner.execution.launcher import WorkerLauncher
from runner.execution.progress import Progress
from runner.execution.recorder import Recorder, weight_of
from runner.execution.resume import MOST_STRIKES, CaseKey
from runner.execution.supervisor import run_blocks
from runner.model.plan import DevicePlan, Plan
from runner.model.result import Result


def without_cases(plan: Plan, done: Container[CaseKey]) -> Plan:
    """Return the plan without these cases."""
    devices = []
    for each in plan.devices:
        left = (case for case in each.cases if (each.device.index, case.index) not in done)
        devices.append(replace(each, cases=tuple(left)))
    return replace(plan, devices=tuple(devices))


def announce(plan: Plan, progress: Progress, title: str, hold_s: float = 0) -> None:
    """Tell ``progress`` how much work the plan holds."""
    weights = [weight_of(planned, hold_s) for each in plan.devices for planned in each.cases]
    progress.start(title, len(weights), sum(weights))


def measure_plan(
    launcher: WorkerLauncher,
    plan: Plan,
    recorder: Recorder,
    strikes: Mapping[CaseKey, int] | None = None,
) -> None:
    """Record a result for every case. ``strikes`` are those of a resumed run's earlier attempts."""
    blocks = {
        Lane(launcher, each, recorder): _blocks(launcher, each, recorder, strikes or {})
        for each in plan.devices
    }
    run_blocks(launcher, blocks)


def _blocks(
    launcher: WorkerLauncher, plan: DevicePlan, recorder: Recorder, strikes: Mapping[CaseKey, int]
) -> list[Block]:
    """Return a device's blocks, and record at once the results of cases that will not run.

    Cases that may have killed an earlier attempt go last and alone, where they hold up no other.
    """
    sound, suspects = [], []
    for planned in plan.cases:
        launcher.stop.check()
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
    if launcher.job.timing.mode.alone:
        return [[planned] for planned in sound] + suspects
    return blocks_of(sound) + suspects
