"""Takes the lanes' outcomes to the log, and to whoever is watching."""

import threading
from dataclasses import replace
from typing import Any

from runner.execution.progress import Progress
from runner.logs.write import LogWriter
from runner.model.naming import problem_name
from runner.model.outcomes import is_bad_result, status_text
from runner.model.plan import DevicePlan, PlannedCase
from runner.model.result import Result
from runner.model.rows import Row, result_row
from runner.planning.cost import estimated_seconds


def weight_of(planned: PlannedCase, hold_s: float) -> float:
    """Return how far a case moves the progress bar: its estimated seconds, with any hold."""
    return estimated_seconds(planned.case) + (0 if planned.reason else hold_s)


def cut_short(result: Result) -> Result:
    """Return a hold's wrong result so far as its last."""
    return replace(result, reason=f"{result.reason}; the hold was cut short")


class Recorder:
    """Gathers results, events and warnings, and writes them to the log if there is one.

    Several lanes call it at once.
    """

    def __init__(self, progress: Progress, log: LogWriter | None = None, hold_s: float = 0) -> None:
        self._hold_s = hold_s
        self.rows: list[Row] = []
        self.notices: list[str] = []
        self.lost_workers = 0
        self._reasons_shown: set[str] = set()
        self._progress, self._log = progress, log
        self._lock = threading.Lock()

    def result(self, planned: PlannedCase, plan: DevicePlan, result: Result) -> None:
        """Record one case's result."""
        row = result_row(planned, plan, result)
        if self._log:
            self._log.write("result", **row)
        finding = None
        if is_bad_result(row) and result.status != "not_run":
            what = status_text(row)
            if result.reason and result.reason not in self._reasons_shown:
                # In full, with any traceback, the first time.
                self._reasons_shown.add(result.reason)
                what = f"{result.status}: {result.reason}"
            finding = f"{plan}, {problem_name(row)}, {row['backend']}: {what}"
        with self._lock:
            self.rows.append(row)
        self.advance(weight_of(planned, self._hold_s), finding)

    def first_wrong_call(self, planned: PlannedCase, plan: DevicePlan, result: Result) -> None:
        """Tell of a wrong call in a hold that goes on, and log it in case the run is killed."""
        row = result_row(planned, plan, cut_short(result))
        with self._lock:
            self.event("wrong_call", result=row)
            self._progress.notice(
                f"{plan}, {problem_name(row)}: a call is wrong: {result.reason}. "
                "The case keeps running, to count its wrong calls"
            )

    def advance(self, weight: float, finding: str | None) -> None:
        """Pass on to the watcher that one more piece of work is done."""
        with self._lock:
            self._progress.advance(weight, finding)

    def event(self, event: str, **fields: Any) -> None:
        """Log an event, and sync the log to disk.

        Every block starts with an event. Syncing that often is enough, and costs the GPU little.
        """
        if event == "worker_lost":
            self.lost_workers += 1
        if self._log:
            self._log.write(event, **fields)
            self._log.sync()

    def notice(self, text: str) -> None:
        """Show and log a warning, unless it has been given already."""
        with self._lock:
            if text not in self.notices:
                self.notices.append(text)
                self._progress.notice(text)
                self.event("notice", text=text)
