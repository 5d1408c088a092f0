"""Chooses how to run a case from tuning tables. docs/tuning-tables.md states the rules."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from runner.model.case import SEARCH_LIMITS, Case, run_settings
from runner.model.device import DeviceInfo
from runner.model.plan import Choice
from runner.model.precision import portable
from runner.model.problem import PROBLEM_SETTINGS, Problem
from runner.model.tuning import TunedRow, TuningTable
from runner.planning.libceed_rows import LibceedRows, table_name
from runner.planning.limits import bad_algorithm
from runner.planning.nearest import Nearest
from runner.planning.tuning_db import (
    holds_for_any_build,
    is_of_other_build,
    knows_build,
    staleness,
    surviving_places,
)
from runner.words import counted

#: What a neighbouring problem must share exactly: all but its sizes, storage and scalars.
_kind = attrgetter(
    *(each.name for each in PROBLEM_SETTINGS if each.group is None and each.name != "group_sizes")
)
#: The limits on a search, but for the workspace, where a row says how much its winner needs.
_OTHER_LIMITS = [each for each in SEARCH_LIMITS if each.name != "workspace_bytes"]


class _Entry(NamedTuple):
    """A tuning row, its table's name, and its place among all rows. Later rows win ties."""

    row: TunedRow
    table_name: str
    place: int


class Selector:
    """Chooses for one kind of device, from the rows of the tables that bear on it."""

    def __init__(self, tables: Sequence[TuningTable], device: DeviceInfo) -> None:
        self._device = device
        self._libceed = LibceedRows(tables, device)
        self._current: dict[Problem, list[_Entry]] = defaultdict(list)
        self._stale: dict[Problem, list[tuple[str, str]]] = defaultdict(list)
        self._kinds: dict[tuple[object, ...], list[Problem]] = defaultdict(list)
        self._neighbours: dict[tuple[object, ...], Nearest[_Entry]] = {}
        named = [(row, table_name(each)) for each in tables for row in each.tuned]
        for place in surviving_places([row for row, _ in named]):
            entry = _Entry(*named[place], place)
            problem = entry.row.problem.portable()
            if cause := staleness(entry.row, device):
                self._stale[problem].append((entry.table_name, cause))
            else:
                self._current[problem].append(entry)
        for problem in self._current:
            self._kinds[_kind(problem)].append(problem)

    def warnings(self) -> list[str]:
        """Return a line for each table and cause of stale rows that no current row replaces."""
        counts = Counter(
            stale
            for problem, stales in self._stale.items()
            if problem not in self._current
            for stale in stales
        )
        return [
            f"{name}: {counted(count, 'stale row is', 'stale rows are')} not used ({cause}). "
            "Run tune again here."
            for (name, cause), count in counts.items()
        ]

    def choose(self, case: Case, others: tuple[str, ...]) -> tuple[Choice, tuple[str, ...]]:
        """Return the choice for a supported case, and notes on it.

        ``others`` are the backends that a row may change to: none, unless the job said ``auto``.
        """
        if case.is_forced:
            return forced_choice(case), ()
        notes: tuple[str, ...] = ()
        if self._current or self._stale:
            problem = case.problem.portable()
            if entry := self._best(self._current.get(problem, ()), case, others):
                choice, notes = self._from_row(entry, case, f"exact: {entry.table_name}")
                if entry.row.is_cut_short:
                    notes += (f"the search in {entry.table_name} is unfinished; run tune again",)
                return choice, notes
            notes = self._unused(problem, case, others)
            if entry := self._nearest(problem, case, others):
                near = entry.row.problem
                source = f"nearest: {entry.table_name} ({near.m}x{near.n}x{near.k})"
                choice, more = self._from_row(entry, case, source)
                return choice, notes + more
        return self._libceed.choose(case, others), notes

    def _best(
        self, entries: Iterable[_Entry], case: Case, others: tuple[str, ...]
    ) -> _Entry | None:
        """Return the usable row, of one problem's, whose search was most like this case."""

        def rank(entry: _Entry) -> tuple[int, ...]:
            row = entry.row
            return (
                not row.is_only_progress,
                not is_of_other_build(row, self._device),
                row.arch is not None and row.library is not None,
                bool(others) and row.searched == "auto",
                row.device_name == self._device.name,
                all(getattr(row, each.name) == getattr(case, each.name) for each in _OTHER_LIMITS),
                row.workspace_bytes == case.workspace_bytes,
                entry.place,
            )

        usable = (e for e in entries if _is_for(e.row, case, others) and not _misfit(e.row, case))
        return max(usable, key=rank, default=None)

    def _nearest(self, problem: Problem, case: Case, others: tuple[str, ...]) -> _Entry | None:
        """Return the best row of the nearest like problem, or None if none is near."""
        kind = _kind(problem)
        key = (kind, case.problem.precision, case.backend, others, run_settings(case))
        if key not in self._neighbours:
            best = (self._best(self._current[p], case, others) for p in self._kinds.get(kind, ()))
            self._neighbours[key] = Nearest(
                ((entry.row.problem.m, entry.row.problem.n, entry.row.problem.k), entry)
                for entry in best
                if entry and not entry.row.is_only_progress
            )
        return self._neighbours[key].find((problem.m, problem.n, problem.k))

    def _unused(self, problem: Problem, case: Case, others: tuple[str, ...]) -> tuple[str, ...]:
        """Return why the rows for this very problem were passed over."""
        notes = [
            f"the row in {name} is stale and not used ({cause})"
            for name, cause in self._stale.get(problem, ())
        ]
        notes += [
            f"the row in {entry.table_name} is not used: {_misfit(entry.row, case)}"
            for entry in self._current.get(problem, ())
            if _is_for(entry.row, case, others)
        ]
        notes += [
            f"the row in {entry.table_name} is from a search of {entry.row.backend} alone, and "
            f"auto takes {case.backend}; name that backend, or tune with auto"
            for entry in self._current.get(problem, ())
            if entry.row.backend in others and not _is_for(entry.row, case, others)
        ]
        return tuple(dict.fromkeys(notes))

    def _from_row(self, entry: _Entry, case: Case, source: str) -> tuple[Choice, tuple[str, ...]]:
        """Return the row's choice for this case, and notes on how far it can be trusted."""
        row, problem = entry.row, case.problem
        splits = row.n_batch and row.n_batch < min(row.problem.n, problem.n) and problem.can_split
        choice = Choice(row.backend, row.algorithm, row.n_batch if splits else None, source)
        if row.algorithm is None:
            return choice, ()
        if holds_for_any_build(row):
            if is_of_other_build(row, self._device):
                return choice, (
                    f"the grouping method was tuned with {row.backend} {row.library}; "
                    "run tune again to see whether it is still the best",
                )
            return choice, ()
        known = {"architecture": row.arch, "build": knows_build(row, self._device)}
        unknown = [name for name, value in known.items() if not value]
        if unknown:
            return choice, (
                f"{entry.table_name} does not name the {' or '.join(unknown)} of its algorithm, "
                f"which runs only if {row.backend} accepts it",
            )
        if row.backend not in self._device.libraries:
            return choice, (f"the tuned algorithm is valid only for {row.backend} {row.library}",)
        return choice, ()


def forced_choice(case: Case) -> Choice:
    """Return the job's own algorithm and split. If it sets either, no table is consulted."""
    n_batch = case.n_batch if case.is_split else None
    return Choice(case.backend, case.algorithm, n_batch, "job" if case.is_forced else "default")


def _is_for(row: TunedRow, case: Case, others: tuple[str, ...]) -> bool:
    """Return whether the case may run on the row's backend."""
    if row.backend == case.backend:
        return True
    # A search within one library shows nothing about the library that ``auto`` would take.
    return row.backend in others and (row.origin != "tune" or row.searched in (None, "auto"))


def _misfit(row: TunedRow, case: Case) -> str | None:
    """Return why the case's own settings rule the row out, or None if they do not."""
    if (row.workspace_used_bytes or 0) > case.workspace_bytes:
        return (
            f"it needs {row.workspace_used_bytes} bytes of workspace, "
            f"and the case allows {case.workspace_bytes}"
        )
    for limit in _OTHER_LIMITS:
        tuned_with, asked = getattr(row, limit.name), getattr(case, limit.name)
        if limit.is_permission and tuned_with and not asked:
            return f"it was tuned with {limit.name}, which the case forbids"
        if not limit.is_permission and tuned_with != asked:
            return f"it was tuned with {limit.name} {tuned_with}, and the case has {asked}"
    tuned, wanted = row.problem.precision.a_type, case.problem.precision.a_type
    if tuned not in (wanted, portable(wanted)):
        return f"it was tuned for {tuned}, and the case has {wanted}"
    refusal = bad_algorithm(row.backend, row.problem.op, row.algorithm)
    return str(refusal) if refusal else None
