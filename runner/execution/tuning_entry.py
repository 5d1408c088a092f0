"""What ``tune`` knows of each case, from the plan to the row that it prints."""

from dataclasses import dataclass, replace

from runner.model.backends import BACKENDS, libraries_of
from runner.model.case import Case
from runner.model.device import DeviceInfo
from runner.model.plan import Plan, PlannedCase
from runner.model.rows import Row, problem_row
from runner.model.tuning import Advice, TunedRow, TuningTable
from runner.planning.alignment import padded
from runner.planning.support import backends_for
from runner.planning.tuning_db import TunedIndex

# The fields of a tuning row and of its advice that the printed row repeats.
_PRINTED_ROW_FIELDS = (
    *("algorithm", "kernel", "n_batch", "workspace_used_bytes"),
    *("default_time_us", "time_us", "candidates", "candidates_listed"),
)
_PRINTED_ADVICE_FIELDS = ("m", "n", "k", "time_us", "time_with_copies_us")


@dataclass(slots=True, eq=False)
class Entry:
    """One case on one model of device, and how far its search has come."""

    case: Case
    device: DeviceInfo
    #: ``auto``, or the one backend that the job names.
    searched: str
    status: str = "not_searched"
    reason: str | None = None
    #: What the tuning table holds of its search.
    row: TunedRow | None = None
    advice: Advice | None = None
    #: Why an unaligned case has no advice.
    advice_missing: str | None = None
    #: The time of one call before any tuning.
    time_us: float = 0.0
    search_s: float = 0.0
    turns: int = 0
    peak_tflops: float | None = None

    @property
    def weight(self) -> float:
        """The time that an application spends in the case. It decides the share of a budget."""
        return self.case.calls * self.time_us

    @property
    def competing_backends(self) -> tuple[str, ...]:
        """The backends that take part in its search."""
        if self.searched != "auto":
            return (self.case.backend,)
        able = backends_for(self.case.problem, self.device)
        return tuple(name for name in able if name not in self.device.without_kernels)

    @property
    def absent_libraries(self) -> tuple[str, ...]:
        """The libraries that an ``auto`` search has to do without."""
        if self.searched != "auto":
            return ()
        unusable = {*self.device.missing, *self.device.without_kernels}
        return tuple(name for name in libraries_of(self.device.kind) if name in unusable)

    def take_row(self, row: TunedRow) -> None:
        """Take the row that its search has just stored, and the status that follows from it."""
        self.row = row
        if row.gain > 1:
            self.status = "tuned"
        else:
            self.status = "kept" if row.is_finished else "unfinished"

    def summary(self) -> Row:
        """Return its row of ``tune --format json``."""
        case, row, advice = self.case, self.row, self.advice
        return {
            **problem_row(case.problem),
            "label": case.label,
            "calls": case.calls,
            "workspace_bytes": case.workspace_bytes,
            "arch": self.device.arch,
            "status": self.status,
            "reason": self.reason,
            "backend": row.backend if row else case.backend,
            **{key: getattr(row, key) if row else None for key in _PRINTED_ROW_FIELDS},
            "finished": row.is_finished if row else None,
            "gain": _gain(row.default_time_us, row.time_us) if row else None,
            "search_s": round(self.search_s, 2),
            **{
                f"advice_{key}": getattr(advice, key) if advice else None
                for key in _PRINTED_ADVICE_FIELDS
            },
            "advice_missing": self.advice_missing,
            "advice_gain": _gain(advice.given_time_us, advice.time_us) if advice else None,
            "advice_gain_with_copies": (
                _gain(advice.given_time_us, advice.time_with_copies_us) if advice else None
            ),
        }


def entries_of(plan: Plan, table: TuningTable, advice_only: bool) -> dict[tuple[int, int], Entry]:
    """Return an entry for each planned case, by the indexes of its device and of the case.

    Those that are left to do have the status ``not_searched``.
    """
    auto_problems = {case.problem.id for case in plan.job.cases if case.backend == "auto"}
    index = TunedIndex(table)
    entries = {}
    for each in plan.devices:
        for planned in each.cases:
            # A plan names a backend for every case, and ``auto`` has chosen the best one.
            case = planned.case
            is_best = backends_for(case.problem, each.device)[:1] == [case.backend]
            searched = "auto" if is_best and case.problem.id in auto_problems else case.backend
            entry = _entry(planned, each.device, searched, index)
            wants_advice = advice_only and entry.advice_missing
            if entry.row and entry.row.is_finished and not wants_advice:
                entry.status = "known"
            entries[each.device.index, planned.index] = entry
    return entries


def _entry(planned: PlannedCase, device: DeviceInfo, searched: str, index: TunedIndex) -> Entry:
    case = planned.case
    entry = Entry(replace(case, backend=planned.choice.backend), device, searched)
    entry.peak_tflops = planned.peak_tflops
    if planned.reason:
        entry.status, entry.reason = "unsupported", planned.reason
        return entry
    if BACKENDS[case.backend].is_external:
        entry.status, entry.reason = "forced", f"{case.backend} chooses its own kernels"
        return entry
    if case.is_forced:
        entry.status, entry.reason = "forced", "the job sets algorithm or n_batch"
    elif row := index.current_row(case, device, searched):
        entry.row, entry.advice = row, row.advice
    if not entry.advice and padded(case.problem):
        entry.advice_missing = "the case was not reached, or did not run"
    return entry


def _gain(before_us: float | None, after_us: float | None) -> float | None:
    return round(before_us / after_us, 4) if before_us and after_us else None
