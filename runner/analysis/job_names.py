"""Says to which job each run belongs. Jobs are renamed, and rerun in part under other names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from runner.analysis.clocks import NIGHT_S
from runner.analysis.grouping import grouped
from runner.analysis.job_nights import nights_by_hand, usual_interval
from runner.logs.runs import RunInfo
from runner.model.job_name import is_changed, is_from_command_line, name_without_changes

#: The one job of all imported logs, which are named after their files.
IMPORTED = "imported"
_SUSTAINED = " (sustained)"


@dataclass(frozen=True, slots=True)
class JobNames:
    """The names that stand for another job. Any other name is a job of its own."""

    #: By a job's former name, its present one.
    renamed: Mapping[str, str] = field(default_factory=dict)
    #: By the name of a few runs that repeat a part of a larger job, that job's name.
    reruns: Mapping[str, str] = field(default_factory=dict)
    #: The jobs that run some of another's cases on its hosts. Their times are never pooled.
    rivals: frozenset[str] = frozenset()

    def job_of(self, name: str) -> str:
        name = self.reruns.get(name, name)
        return self.renamed.get(name, name)

    def selection_of(self, run: RunInfo) -> str | None:
        """Return the name of a rerun that shapes or flags have made, and None for other runs."""
        name = own_name(run)
        return name if name in self.reruns and is_from_command_line(name) else None


def own_name(run: RunInfo) -> str:
    """Return the job's name in the log. A job that is also run with ``--duration`` is two jobs."""
    if run.is_imported:
        return IMPORTED
    return (run.job or "") + (_SUSTAINED if run.is_sustained else "")


@dataclass(frozen=True, slots=True)
class _Named:
    """The runs that go by one name, oldest first."""

    name: str
    runs: list[RunInfo]
    hosts: set[str | None]
    cases: set[str]


def job_names(
    runs: Sequence[RunInfo], cases_of: Callable[[Sequence[RunInfo]], set[str]]
) -> JobNames:
    """Return how the runs' names relate. ``cases_of`` gives the case ids in some runs."""
    by_name = grouped((run for run in runs if run.results and not run.is_imported), own_name)
    if len(by_name) < 2:
        return JobNames()
    named = [
        _Named(name, own, {run.host for run in own}, cases_of(own)) for name, own in by_name.items()
    ]
    reruns: dict[str, str] = {}
    for small in named:
        whole = name_without_changes(small.name)
        if whole != small.name and whole in by_name:
            if not _has_schedule(small):
                reruns[small.name] = whole
            continue
        wholes = [each for each in named if _is_part(small, each) and each.name not in reruns]
        wholes = [each for each in wholes if not is_changed(each.name)]
        if wholes and not _has_schedule(small) and not any(_succeeds(small, w) for w in wholes):
            reruns[small.name] = max(wholes, key=lambda each: len(each.runs)).name
    reruns = {
        name: reruns.get(whole, whole) if is_changed(name) else whole
        for name, whole in reruns.items()
    }
    jobs = [each for each in named if each.name not in reruns]
    renamed: dict[str, str] = {}
    for old in reversed(jobs):
        if new := next((each for each in jobs if _succeeds(each, old)), None):
            renamed[old.name] = renamed.get(new.name, new.name)
    rivals = {
        renamed.get(one.name, one.name)
        for one in jobs
        for other in jobs
        if renamed.get(one.name, one.name) != renamed.get(other.name, other.name)
        if one.hosts & other.hosts and one.cases & other.cases
    }
    return JobNames(renamed, reruns, frozenset(rivals))


def _are_timed_alike(one: _Named, other: _Named) -> bool:
    return one.runs[0].is_sustained == other.runs[0].is_sustained


def _is_part(small: _Named, whole: _Named) -> bool:
    """Return whether a name came later, and covers only some of another's cases or hosts."""
    is_within = small.cases <= whole.cases and small.hosts <= whole.hosts
    is_less = max(run.results for run in small.runs) < max(run.results for run in whole.runs)
    is_later = small.runs[0].started > whole.runs[0].started
    return (
        is_within
        and (is_less or small.hosts < whole.hosts)
        and is_later
        and _are_timed_alike(small, whole)
    )


def _has_schedule(named: _Named) -> bool:
    """Return whether some host has run it three times or more, at regular intervals."""
    for own in grouped(named.runs, lambda run: run.host).values():
        starts = sorted(night.started for night in nights_by_hand(named.name, own))
        if len(starts) > 2 and usual_interval(starts):
            return True
    return False


def _succeeds(new: _Named, old: _Named) -> bool:
    """Return whether a name began after another ended, with most of its cases and hosts."""
    return (
        not is_from_command_line(new.name)
        and not is_from_command_line(old.name)
        and new.runs[0].started > old.runs[-1].started + NIGHT_S
        and 2 * len(new.cases & old.cases) > len(old.cases)
        and 2 * len(new.hosts & old.hosts) > len(old.hosts)
        and _are_timed_alike(new, old)
    )
