"""``run --baseline``: measures again, in fresh workers, the cases that seem to be slower."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runner.errors import InputError
from runner.execution.launcher import WorkerLauncher
from runner.execution.measuring import measure_again
from runner.execution.progress import Progress
from runner.execution.recorder import Recorder
from runner.model.naming import case_name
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
        rows = measure_again(launcher, plan, {(device, index) for index in indexes})
        for row in rows:
            if row["status"] in FAILURES:
                failures.append(failure_line(row, status_text(row)))
                recorder.notice(failures[-1])
        return {row["case_index"]: row["time_us"] for row in rows}

    lines = baseline.review(results, remeasure, recorder.event)
    for text in baseline.warnings:
        recorder.notice(text)
    return list(dict.fromkeys(lines + failures))


def failure_line(row: Row, failure: str) -> str:
    """Return the line for a case that failed in this way when it was measured again."""
    return f"device {row['device']}: {case_name(row)}: when measured again, {failure}"
