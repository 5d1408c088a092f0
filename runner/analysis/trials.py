"""Finds the results of reruns that passed on easier terms, and so must not clear a fault."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from runner.analysis.grouping import grouped
from runner.analysis.nights import Night
from runner.analysis.series import Series, case_of
from runner.logs.runs import RunInfo
from runner.model.outcomes import is_bad_result, is_unchecked
from runner.model.rows import Row

#: A series' key and the number of a night.
Cell = tuple[int, int]
ResultsAt = Callable[[Iterable[Cell]], Mapping[Cell, tuple[Row, RunInfo]]]


class _Measured(NamedTuple):
    row: Row
    run: RunInfo


def easier_passes(
    series: Sequence[Series], nights: Sequence[Night], results_at: ResultsAt
) -> set[Cell]:
    """Return the results of reruns that say nothing of how the job's own settings would do."""
    reruns = {number for number, night in enumerate(nights) if night.is_rerun}
    if not reruns:
        return set()
    repeated = {_subject(one) for one in series if not reruns.isdisjoint(one.times_us)}
    cases = grouped((one for one in series if _subject(one) in repeated), _subject)
    chains = [(job, chain) for (job, *_), own in cases.items() for chain in _chains(own, reruns)]
    results = results_at(cell for _, chain in chains for cell in chain)
    found = set()
    for job, (first, *later) in chains:
        before = _Measured(*results[first])
        nightly = None if first[1] in reruns else before
        for cell in later:
            new = _Measured(*results[cell])
            if _is_easier(new, before, nightly) and not _stands_in(new.run, job, nights[: cell[1]]):
                found.add(cell)
            else:
                before = new
    return found


def _subject(one: Series) -> tuple[str, object, object]:
    return one.job, one.place, case_of(one.row)


def _chains(own: Sequence[Series], reruns: set[int]) -> Iterator[list[Cell]]:
    """Yield each result of one case on one device that reruns followed, with those reruns."""
    cells = sorted(((one.key, night) for one in own for night in one.times_us), key=lambda c: c[1])
    chains: list[list[Cell]] = []
    for cell in cells:
        if chains and cell[1] in reruns:
            chains[-1].append(cell)
        else:
            chains.append([cell])
    yield from (chain for chain in chains if len(chain) > 1)


def _is_easier(new: _Measured, before: _Measured, nightly: _Measured | None) -> bool:
    """Return whether a result looks better than the one before, but was not held to its terms."""
    row, old = new.row, before.row
    if is_bad_result(row):
        return False
    if "under_floor" in (old["flags"] or ()) and (row["tflops"] or 0) < (old["min_tflops"] or 0):
        return True
    if old["status"] == "wrong" and is_unchecked(row):
        return True
    if not nightly or _settings(new) == _settings(nightly):
        return False
    are_timed = row["status"] == old["status"] == "ok" and row["timer"] == old["timer"]
    return is_bad_result(old) or not are_timed or row["time_us"] < old["time_us"]


def _settings(measured: _Measured) -> tuple[object, ...]:
    """Return what ``--env`` and ``--tuning`` change without making it another case."""
    row = measured.row
    tuned = (row["tuning"], row["algorithm"]) if row["tuning"] not in (None, "default") else None
    return measured.run.variables_of(row["variant"]), tuned


def _stands_in(run: RunInfo, job: str, earlier: Sequence[Night]) -> bool:
    """Return whether a rerun is the whole job, on a host that the job's last night lacked."""
    own = (each for night in reversed(earlier) for each in night.jobs if each.job == job)
    last = next((each for each in own if not each.is_rerun), None)
    if not last or run.host in last.hosts:
        return False
    return run.complete and run.cases >= last.cases and any(run.job == r.job for r in last.runs)
