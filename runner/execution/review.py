"""``run --baseline``: measures again, in fresh workers, the cases that seem to be slower."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from runner.errors import InputError
from runner.execution.launcher import WorkerLauncher
from runner.execution.measuring import measure_plan
from runner.execution.progress import Progress
from runner.execution.recorder import Recorder
from runner.model.naming import problem_name
from runner.model.outcomes import FAILURES, status_text
from runner.model.plan import Plan
from runner.model.rows import Row

if TYPE_CHECKING:
    from runner.analysis.baseline import Baseline


def open_baseline(paths: Sequence[Path], output: Path, progress: Progress) -> "Baseline | None":
    """Return the baseline in these logs, or None if there is none to compare with.

    Logs that cannot be read are an error, unless the run writes its own log among them. Such a
    folder is empty on the job's first night.
    """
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
    baseline: "Baseline",
    launcher: WorkerLauncher,
    plan: Plan,
    results: list[Row],
    recorder: Recorder,
) -> list[str]:
    """Return a line for each confirmed regression, and for each repeat that failed."""
    failures = []

    def remeasure(device: int, indexes: list[int]) -> dict[int, float | None]:
        rows = _in_fresh_worker(launcher, plan, device, set(indexes))
        for row in rows:
            if row["status"] in FAILURES:
                case = f"device {device}: {problem_name(row)} {row['backend']}"
                failures.append(f"{case}: when measured again, {status_text(row)}")
                recorder.notice(failures[-1])
        return {row["case_index"]: row["time_us"] for row in rows}

    lines = baseline.review(results, remeasure, recorder.event)
    for text in baseline.warnings:
        recorder.notice(text)
    return list(dict.fromkeys(lines + failures))


def _in_fresh_worker(
    launcher: WorkerLauncher, plan: Plan, device: int, indexes: set[int]
) -> list[Row]:
    """Measure some of one device's cases in a new process, and return the results unlogged."""
    devices = tuple(
        replace(each, cases=tuple(planned for planned in each.cases if planned.index in indexes))
        for each in plan.devices
        if each.device.index == device
    )
    recorder = Recorder(Progress())
    launcher.close()
    measure_plan(launcher, replace(plan, devices=devices), recorder)
    return recorder.rows
