"""Spends a time budget on searches, over all like devices, and keeps the table up to date."""

import contextlib
import threading
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from runner.execution.device_finder import DeviceFinder
from runner.execution.lane import Lane, UnusableError
from runner.execution.measuring import announce, measure_plan, without
from runner.execution.process import WorkerLostError
from runner.execution.progress import Progress
from runner.execution.recorder import Recorder
from runner.execution.search import Turn
from runner.execution.stop import Stop, StoppedError
from runner.execution.supervisor import on_each
from runner.model.backends import libraries_of
from runner.model.case import Case
from runner.model.device import DeviceInfo
from runner.model.job import Job
from runner.model.plan import Plan
from runner.model.rows import Row, problem_row
from runner.model.tuning import Advice, Candidate, Search, TunedRow
from runner.planning.alignment import padded
from runner.planning.planner import make_plan
from runner.planning.search_rows import hints_for, tried_in, winner_of, with_search
from runner.planning.support import backends_for
from runner.planning.tuning_db import SharedTable, current_row

#: Each case's time when no budget is given, and the least that a budget gives a case.
SECONDS_A_CASE, _LEAST_SECONDS = 4.0, 1.0
# A candidate that takes this long beyond its due has hung. Loading a library must fit in it.
_HANG_S = 30.0


@dataclass(frozen=True, slots=True)
class TuneOptions:
    output: Path
    budget_s: float | None = None
    min_gain: float = 0.01
    #: Measure padding for the unaligned cases, and search nothing.
    advice_only: bool = False


@dataclass(slots=True)
class _Entry:
    """One case on one model of device."""

    case: Case
    device: DeviceInfo
    #: ``auto``, or the one backend that the job names.
    searched: str
    status: str = "not_searched"
    reason: str | None = None
    row: TunedRow | None = None
    advice: Advice | None = None
    #: Why an unaligned case has no advice.
    advice_missing: str | None = None
    time_us: float = 0.0
    search_s: float = 0.0
    turns: int = 0

    @property
    def weight(self) -> float:
        return self.case.calls * self.time_us


def tune_job(job: Job, options: TuneOptions, stop: Stop, progress: Progress) -> list[Row]:
    """A row for each case. After a stop, those that were not reached are ``not_searched``."""
    timing = job.timing.as_burst()
    job = replace(job, distribute="spread", tuning=(), timing=timing, verify="full")
    stored = SharedTable(options.output)
    stored.update(lambda table: table)  # Fails now if it ever would.
    with contextlib.closing(DeviceFinder(job, stop)) as machine:
        tuning = _Tuning(machine, stored, options, progress)
        with contextlib.suppress(StoppedError):
            tuning.run()
    return [
        _summary(entry) for _, entry in sorted(tuning.entries.items(), key=lambda e: e[0][::-1])
    ]


class _Tuning:
    def __init__(
        self, machine: DeviceFinder, stored: SharedTable, options: TuneOptions, progress: Progress
    ) -> None:
        self._machine, self._stored, self._options = machine, stored, options
        self._progress, self._recorder = progress, Recorder(progress)
        self._lock = threading.Lock()
        self._began = time.monotonic()
        self._plan = make_plan(machine.job, machine.select(every_backend=True))
        self.entries = self._entries(self._plan)
        self._waiting: list[_Entry] = []
        #: Searches that have had a turn, and get another if the budget lasts.
        self._unfinished: list[_Entry] = []

    def run(self) -> None:
        for text in (*self._machine.notices, *self._plan.warnings):
            self._recorder.notice(text)
        self._weigh()
        waiting = (entry for entry in self.entries.values() if entry.status == "not_searched")
        self._waiting = sorted(waiting, key=lambda entry: -entry.weight)
        self._progress.start("searching", len(self._waiting), len(self._waiting))
        lanes = [Lane(self._machine, each, self._recorder) for each in self._plan.devices]
        on_each(self._machine, lanes, self._work)

    def _entries(self, plan: Plan) -> dict[tuple[int, int], _Entry]:
        open_to_all = {case.problem.id for case in plan.job.cases if case.backend == "auto"}
        entries = {}
        for each in plan.devices:
            for planned in each.cases:
                case = planned.case
                first = backends_for(case.problem, each.device)[:1] == [case.backend]
                searched = "auto" if first and case.problem.id in open_to_all else case.backend
                entry = entries[each.device.index, planned.index] = _Entry(
                    replace(case, backend=planned.choice.backend), each.device, searched
                )
                if planned.reason:
                    entry.status, entry.reason = "unsupported", planned.reason
                elif case.algorithm is not None or case.n_batch is not None:
                    entry.status, entry.reason = "forced", "the job sets algorithm or n_batch"
                elif row := current_row(self._stored.table, case, each.device, searched):
                    entry.row, entry.advice = row, row.advice
                if not planned.reason and not entry.advice and padded(case.problem):
                    entry.advice_missing = "the case was not reached, or did not run"
                wants_advice = self._options.advice_only and entry.advice_missing
                if entry.row and entry.row.is_finished and not wants_advice:
                    entry.status = "known"
        return entries

    def _weigh(self) -> None:
        """Measure each case as it is, to learn which weigh most, and which cannot be tuned."""
        settled = {key for key, entry in self.entries.items() if entry.status != "not_searched"}
        plan = without(self._plan, settled)
        announce(plan, self._progress, "weighing")
        measure_plan(self._machine, plan, self._recorder)
        for row in self._recorder.rows:
            entry = self.entries[row["device"], row["case_index"]]
            entry.case, entry.time_us = replace(entry.case, backend=row["backend"]), row["time_us"]
            if row["status"] != "ok":
                entry.status, entry.reason = row["status"], row["reason"]

    def _work(self, lane: Lane) -> None:
        while taken := self._take(lane.plan.device):
            entry, seconds = taken
            try:
                lane.worker()
                if self._options.advice_only:
                    self._advise(lane, entry)
                else:
                    self._search(lane, entry, seconds)
            except UnusableError as error:
                with self._lock:
                    self._waiting.insert(0, entry)
                self._recorder.notice(f"{lane.plan.device} is retired: {error}")
                return
            entry.turns += 1
            finding = entry.reason and f"{entry.case.problem}: {entry.reason}"
            with self._lock:
                self._progress.advance(1 if entry.turns == 1 else 0, finding)

    def _take(self, device: DeviceInfo) -> tuple[_Entry, float] | None:
        """The heaviest case that is left for such a device, and its share of the time left."""

        def alike(other: DeviceInfo) -> bool:
            return (other.arch, other.name, other.units) == (device.arch, device.name, device.units)

        with self._lock:
            budget_s = self._options.budget_s
            left_s = None if budget_s is None else budget_s - (time.monotonic() - self._began)
            own = [entry for entry in self._waiting if alike(entry.device)]
            if not own and left_s is not None and left_s >= _LEAST_SECONDS:
                own = [entry for entry in self._unfinished if alike(entry.device)]
                own.sort(key=lambda entry: -entry.weight)
                self._unfinished = [each for each in self._unfinished if not alike(each.device)]
                self._waiting += own
            seconds = SECONDS_A_CASE
            if own and left_s is not None:
                lanes = sum(alike(each.device) for each in self._plan.devices)
                share = lanes * own[0].weight / (sum(entry.weight for entry in own) or 1)
                seconds = min(left_s, max(_LEAST_SECONDS, share * left_s))
            if not own or seconds <= 0:
                return None
            self._waiting = [entry for entry in self._waiting if entry is not own[0]]
            return own[0], seconds

    def _search(self, lane: Lane, entry: _Entry, seconds: float) -> None:
        """Give the case one turn, and store how far its search has come."""
        device, began = lane.plan.device, time.monotonic()
        before = replace(entry.row or _blank_row(entry), absent=_absent(entry))
        backends = _competing(entry)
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
        )
        timeout_s = min(self._machine.job.timeout_s, _HANG_S + 200 * entry.time_us / 1e6)
        turn = Turn(lane, search, before, partial(self._save, entry), self._recorder.notice)
        try:
            row = turn.run(timeout_s)
        except WorkerLostError as error:
            entry.status, entry.reason = error.status, str(error)
            return
        entry.search_s += time.monotonic() - began
        self._save(entry, row)
        entry.reason = turn.obstacle
        if entry.advice_missing and not entry.turns:
            self._advise(lane, entry)
        if entry.advice != row.advice:
            self._save(entry, replace(row, advice=entry.advice))
        if not row.is_finished and _all_tried(row, device) - _all_tried(before, device):
            with self._lock:
                self._unfinished.append(entry)

    def _save(self, entry: _Entry, row: TunedRow) -> None:
        change = partial(
            with_search, row=row, earlier=entry.row, case=entry.case, device=entry.device
        )
        self._stored.update(change)
        entry.row, entry.status = row, _status_of(row)

    def _advise(self, lane: Lane, entry: _Entry) -> None:
        """Measure what padding would win, if the case is unaligned."""
        case, aligned = entry.case, padded(entry.case.problem)
        if aligned is None:
            return
        if lane.plan.device.kind == "cpu":
            entry.advice_missing = "padding is measured on GPUs only"
            return
        try:
            timeout_s = self._machine.job.timeout_s
            entry.advice = lane.worker().ask("advise", case, aligned, timeout_s=timeout_s)
            entry.advice_missing = None
        except WorkerLostError as error:
            entry.advice_missing = str(error)
            self._recorder.notice(f"{case.problem}: padding could not be measured: {error}")


def _competing(entry: _Entry) -> tuple[str, ...]:
    """The backends that take part in the case's search."""
    if entry.searched != "auto":
        return (entry.case.backend,)
    able = backends_for(entry.case.problem, entry.device)
    return tuple(name for name in able if name not in entry.device.without_kernels)


def _absent(entry: _Entry) -> tuple[str, ...]:
    """The libraries that an ``auto`` search has to do without."""
    if entry.searched != "auto":
        return ()
    unusable = {*entry.device.missing, *entry.device.without_kernels}
    return tuple(name for name in libraries_of(entry.device.kind) if name in unusable)


def _all_tried(row: TunedRow, device: DeviceInfo) -> frozenset[Candidate]:
    return tried_in(row, "out", device) | tried_in(row, "finalist", device)


def _blank_row(entry: _Entry) -> TunedRow:
    """The row of a search that has found nothing yet."""
    case, device = entry.case, entry.device
    return TunedRow(
        case.problem,
        arch=device.arch,
        backend=case.backend,
        library=device.libraries.get(case.backend),
        device_name=device.name,
        workspace_bytes=case.workspace_bytes,
        atomics=case.atomics,
        narrow_reduction=case.narrow_reduction,
        searched=entry.searched,
    )


def _status_of(row: TunedRow) -> str:
    if row.gain > 1:
        return "tuned"
    return "kept" if row.is_finished else "unfinished"


def _summary(entry: _Entry) -> Row:
    row, advice = entry.row, entry.advice
    return {
        **problem_row(entry.case.problem),
        "label": entry.case.label,
        "calls": entry.case.calls,
        "workspace_bytes": entry.case.workspace_bytes,
        "arch": entry.device.arch,
        "status": entry.status,
        "reason": entry.reason,
        "backend": row.backend if row else entry.case.backend,
        **{key: getattr(row, key, None) for key in _ROW_KEYS},
        "finished": row.is_finished if row else None,
        "gain": _ratio(row.default_time_us, row.time_us) if row else None,
        "search_s": round(entry.search_s, 2),
        **{f"advice_{key}": getattr(advice, key, None) for key in _ADVICE_KEYS},
        "advice_missing": entry.advice_missing,
        "advice_gain": _ratio(advice.given_time_us, advice.time_us) if advice else None,
        "advice_gain_with_copies": (
            _ratio(advice.given_time_us, advice.time_with_copies_us) if advice else None
        ),
    }


_ADVICE_KEYS = ("m", "n", "k", "time_us", "time_with_copies_us")
_ROW_KEYS = (
    *("algorithm", "kernel", "n_batch", "workspace_used_bytes"),
    *("default_time_us", "time_us", "candidates", "candidates_listed"),
)


def _ratio(before: float | None, after: float | None) -> float | None:
    return round(before / after, 4) if before and after else None
