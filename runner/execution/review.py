"""``run --baseline``: gives the baseline's review fresh workers to measure its suspects in."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from runner.errors import InputError
from runner.execution.device_finder import DeviceFinder
from runner.execution.measuring import measure_plan
from runner.execution.progress import Progress
from runner.execution.recorder import Recorder
from runner.model.outcomes import FAILURES, status_text
from runner.model.plan import Plan
from runner.model.rows import Row, problem_from_row

if TYPE_CHECKING:
    from runner.analysis.baseline import Baseline


def open_baseline(paths: Sequence[Path], output: Path, progress: Progress) -> "Baseline | None":
    """A job's own folder holds nothing on its first night, which must not keep it from running."""
    if not paths:
        return None
    from runner.analysis.baseline import Baseline

    try:
        return Baseline(paths)
    except InputError as error:
        if not all(output.resolve().is_relative_to(path.resolve()) for path in paths):
            raise
        progress.notice(f"this run goes without a baseline: {error}")
        return None


def review(
    baseline: "Baseline", machine: DeviceFinder, plan: Plan, results: list[Row], recorder: Recorder
) -> list[str]:
    """A line for each confirmed regression, and for each repeat that failed."""
    failures = []

    def remeasure(device: int, indexes: list[int]) -> dict[int, float | None]:
        rows = _in_fresh_worker(machine, plan, device, set(indexes))
        for row in (row for row in rows if row["status"] in FAILURES):
            case = f"device {device}: {problem_from_row(row)} {row['backend']}"
            failures.append(f"{case}: when measured again, {status_text(row)}")
            recorder.notice(failures[-1])
        return {row["case_index"]: row["time_us"] for row in rows}

    lines = baseline.review(results, remeasure, recorder.event)
    for text in baseline.warnings:
        recorder.notice(text)
    return list(dict.fromkeys(lines + failures))


def _in_fresh_worker(
    machine: DeviceFinder, plan: Plan, device: int, indexes: set[int]
) -> list[Row]:
    """Nothing is logged as a result."""
    devices = tuple(
        replace(each, cases=tuple(planned for planned in each.cases if planned.index in indexes))
        for each in plan.devices
        if each.device.index == device
    )
    recorder = Recorder(Progress())
    machine.close()
    measure_plan(machine, replace(plan, devices=devices), recorder)
    return recorder.rows
