"""``tune``: gives each case's search its turns, over all like devices, and stores what it finds."""

import contextlib
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from runner.errors import InputError
from runner.execution.device_finder import DeviceFinder
from runner.execution.lane import Lane, UnusableError
from runner.execution.launcher import WorkerLauncher
from runner.execution.measuring import announce, measure_plan, without_cases
from runner.execution.messages import MeasurePadding
from runner.execution.process import WorkerLostError
from runner.execution.progress import Progress
from runner.execution.recorder import Recorder
from runner.execution.search import Turn
from runner.execution.stop import Stop, StoppedError
from runner.execution.supervisor import on_each_lane
from runner.execution.tuning_entry import Entry, entries_of
from runner.execution.tuning_queue import SearchQueue
from runner.model.device import DeviceInfo
from runner.model.job import Job
from runner.model.rows import Row
from runner.model.tuning import Candidate, Search, TunedRow, blank_row
from runner.planning.alignment import padded
from runner.planning.planner import make_plan
from runner.planning.search_rows import hints_for, tried_in, winner_of, with_search
from runner.planning.tuning_db import SharedTable
from runner.words import quoted

# A candidate has hung if it takes this long beyond so many calls of the default. Loading a library
# must fit in the seconds.
_HANG_S, _HANG_CALLS = 30.0, 200


@dataclass(frozen=True, slots=True)
class TuneOptions:
    """The flags of ``tune`` that are not part of the job."""

    #: The tuning table to write or extend.
    output: Path
    budget_s: float | None = None
    #: The fraction by which a candidate must beat the default.
    min_gain: float = 0.01
    #: Measure padding for the unaligned cases, and search nothing.
    advice_only: bool = False
    #: The variant whose environment is tuned. Needed only where the variants differ in that.
    variant: str | None = None


def tune_job(job: Job, options: TuneOptions, stop: Stop, progress: Progress) -> list[Row]:
    """Tune a job, and return a row for each case, in the job's order.

    After a stop, the cases that were not reached are ``not_searched``.
    """
    variant = _variant_to_tune(job, options.variant)
    job = replace(job, variants=tuple(replace(each, tuning=None) for each in job.variants))
    job = replace(job, distribute="spread", tuning=(), timing=job.timing.as_burst(), verify="full")
    stored = SharedTable(options.output)
    stored.update(lambda table: table)  # If the file cannot be read or written, fail now.
    with contextlib.closing(WorkerLauncher(job, stop)) as launcher:
        tuning = _Tuning(launcher.of(variant), stored, options, progress)
        with contextlib.suppress(StoppedError):
            tuning.run()
    keys = sorted(tuning.entries, key=lambda device_and_case: device_and_case[::-1])
    return [tuning.entries[key].summary() for key in keys]


def _variant_to_tune(job: Job, name: str | None) -> str | None:
    """Return the variant whose environment is tuned. Raises InputError if the user must say."""
    names = ", ".join(each.name for each in job.variants)
    if name is not None and name not in job.variant_names:
        advice = f"Choose from {names}." if names else "The job has none."
        raise InputError(f"--variant: there is no variant {quoted(name)}. {advice}")
    if name is None and any(each.env != job.variants[0].env for each in job.variants):
        raise InputError(f"the variants differ in env. Choose one of {names} with --variant.")
    return name or job.variant_names[0]


class _Tuning:
    """One run of ``tune``."""

    def __init__(
        self,
        launcher: WorkerLauncher,
        stored: SharedTable,
        options: TuneOptions,
        progress: Progress,
    ) -> None:
        self._launcher, self._stored, self._options = launcher, stored, options
        self._progress, self._recorder = progress, Recorder(progress)
        self._deadline = None if options.budget_s is None else time.monotonic() + options.budget_s
        self._finder = DeviceFinder(launcher)
        self._plan = make_plan(launcher.job, self._finder.select(for_search=True))
        self.entries = entries_of(self._plan, stored.table, options.advice_only)

    def run(self) -> None:
        """Weigh the cases, and then search until all are done or the budget is spent."""
        for text in (*self._finder.notices, *self._plan.warnings):
            self._recorder.notice(text)
        self._weigh()
        waiting = [entry for entry in self.entries.values() if entry.status == "not_searched"]
        queue = SearchQueue(waiting, [each.device for each in self._plan.devices], self._deadline)
        self._progress.start("searching", len(waiting), len(waiting))
        lanes = [Lane(self._launcher, each, self._recorder) for each in self._plan.devices]
        on_each_lane(self._launcher, lanes, partial(self._take_turns, queue))

    def _weigh(self) -> None:
        """Measure each case as it is, to learn which weigh most, and which cannot be tuned."""
        settled = {key for key, entry in self.entries.items() if entry.status != "not_searched"}
        plan = without_cases(self._plan, settled)
        announce(plan, self._progress, "weighing")
        measure_plan(self._launcher, plan, self._recorder)
        for row in self._recorder.rows:
            entry = self.entries[row["device"], row["case_index"]]
            entry.case = replace(entry.case, backend=row["backend"])
            entry.time_us = row["time_us"]
            if row["status"] != "ok":
                entry.status, entry.reason = row["status"], row["reason"]

    def _take_turns(self, queue: SearchQueue, lane: Lane) -> None:
        """Work through the queue on one lane, until it is empty or the device fails."""
        while taken := queue.take(lane.plan.device):
            entry, seconds = taken
            try:
                lane.worker()
                if self._options.advice_only:
                    self._advise(lane, entry)
                elif self._search(lane, entry, seconds):
                    queue.offer_another_turn(entry)
            except UnusableError as error:
                queue.put_back(entry)
                self._recorder.notice(f"{lane.plan.device} is no longer used: {error}")
                return
            entry.turns += 1
            finding = f"{entry.case.problem}: {entry.reason}" if entry.reason else None
            self._recorder.advance(1 if entry.turns == 1 else 0, finding)

    def _search(self, lane: Lane, entry: Entry, seconds: float) -> bool:
        """Give the case one turn, store its row, and return whether another turn would help."""
        device, began = lane.plan.device, time.monotonic()
        before = entry.row or replace(blank_row(entry.case, entry.device), searched=entry.searched)
        before = replace(before, absent=entry.absent_libraries)
        backends = entry.competing_backends
        search = Search(
            entry.case,
            backends,
            seconds,
            self._options.min_gain,
            screened={},
            leader=winner_of(before) if before.backend in backends else None,
            finalists=tried_in(before, "finalist", device),
            ruled_out=tried_in(before, "out", device),
            hints=hints_for(entry.case.problem, device, self._stored.table),
            peak_tflops=entry.peak_tflops,
        )
        timeout_s = min(self._launcher.job.timeout_s, _HANG_S + _HANG_CALLS * entry.time_us / 1e6)
        turn = Turn(lane, search, before, partial(self._save, entry), self._recorder.notice)
        try:
            row = turn.run(timeout_s)
        except WorkerLostError as error:
            entry.status, entry.reason = error.status, str(error)
            return False
        entry.search_s += time.monotonic() - began
        self._save(entry, row)
        entry.reason = turn.obstacle
        if entry.advice_missing and not entry.turns:
            self._advise(lane, entry)
        if entry.advice != row.advice:
            self._save(entry, replace(row, advice=entry.advice))
        newly_tried = _all_tried(row, device) - _all_tried(before, device)
        return bool(newly_tried) and not row.is_finished

    def _save(self, entry: Entry, row: TunedRow) -> None:
        """Write the row to the table's file, in place of the entry's earlier one."""
        self._stored.update(
            lambda table: with_search(table, row, entry.row, entry.case, entry.device)
        )
        entry.take_row(row)

    def _advise(self, lane: Lane, entry: Entry) -> None:
        """Measure what padding would win, if the case is unaligned."""
        case, aligned = entry.case, padded(entry.case.problem)
        if aligned is None:
            return
        if lane.plan.device.kind == "cpu":
            entry.advice_missing = "padding is measured on GPUs only"
            return
        try:
            timeout_s = self._launcher.job.timeout_s
            entry.advice = lane.worker().ask(MeasurePadding(case, aligned), timeout_s=timeout_s)
            entry.advice_missing = None
        except WorkerLostError as error:
            entry.advice_missing = str(error)
            self._recorder.notice(f"{case.problem}: padding could not be measured: {error}")


def _all_tried(row: TunedRow, device: DeviceInfo) -> frozenset[Candidate]:
    return tried_in(row, "out", device) | tried_in(row, "finalist", device)
