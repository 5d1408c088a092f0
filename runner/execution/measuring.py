"""Gives every case of a plan a result."""

from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from functools import partial

from runner.execution.blocks import blocks_of
from runner.execution.lane import Lane
from runner.execution.launcher import WorkerLauncher
from runner.execution.progress import Progress
from runner.execution.recorder import Recorder, weight_of
from runner.execution.resume import MOST_STRIKES, CaseKey
from runner.execution.supervisor import run_blocks
from runner.execution.turns import SharedDevice, turns_of
from runner.model.plan import DevicePlan, Plan, PlannedCase
from runner.model.result import Result
from runner.model.rows import Row


def without_cases(plan: Plan, done: Container[CaseKey]) -> Plan:
    """Return the plan without these cases."""
    return _with_cases(plan, lambda key: key not in done)


def _with_cases(plan: Plan, is_kept: Callable[[CaseKey], bool]) -> Plan:
    devices = []
    for each in plan.devices:
        kept = (case for case in each.cases if is_kept((each.device.index, case.index)))
        devices.append(replace(each, cases=tuple(kept)))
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
    sorted_out = partial(_sorted_out, launcher, recorder, strikes or {})
    alone = launcher.job.timing.mode.alone
    if plan.job.variants:
        turns = {}
        for plans in plan.by_device.values():
            cases = {each.variant: sorted_out(each) for each in plans}
            sound = turns_of({name: own for name, (own, _) in cases.items()}, alone)
            suspects = turns_of({name: own for name, (_, own) in cases.items()}, alone=True)
            turns[SharedDevice(launcher, plans, recorder)] = sound + suspects
        run_blocks(launcher, turns)
        return
    blocks = {}
    for each in plan.devices:
        first, last = sorted_out(each)
        together = [[planned] for planned in first] if alone else blocks_of(first)
        blocks[Lane(launcher, each, recorder)] = together + [[planned] for planned in last]
    run_blocks(launcher, blocks)


def _sorted_out(
    launcher: WorkerLauncher, recorder: Recorder, strikes: Mapping[CaseKey, int], plan: DevicePlan
) -> tuple[list[PlannedCase], list[PlannedCase]]:
    """Return the sound cases and the suspect ones, and record the results of those that won't run.

    A suspect may have killed an earlier attempt. It goes last and alone, and holds up no other.
    """
    sound, suspects = [], []
    for planned in plan.cases:
        launcher.stop.check()
        count = strikes.get((plan.device.index, planned.index))
        if plan.problem:
            recorder.result(planned, plan, Result("not_run", plan.problem))
        elif planned.reason is not None:
            recorder.result(planned, plan, Result("unsupported", planned.reason))
        elif count is None:
            sound.append(planned)
        elif count < MOST_STRIKES:
            suspects.append(planned)
        else:
            reason = f"the whole run was killed each of the {count} times that this case ran alone"
            recorder.result(planned, plan, Result("crashed", reason))
    return sound, suspects


def measure_again(launcher: WorkerLauncher, plan: Plan, wanted: Container[CaseKey]) -> list[Row]:
    """Measure some of the plan's cases in fresh workers, and return the results unlogged."""
    some = _with_cases(plan, lambda key: key in wanted)
    recorder = Recorder(Progress())
    launcher.close()
    measure_plan(launcher, some, recorder)
    return recorder.rows
