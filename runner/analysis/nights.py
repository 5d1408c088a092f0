"""Groups runs into nights, and says what a night lacks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from runner.analysis.clocks import NIGHT_S, is_dated, is_future, time_in_name
from runner.analysis.findings import Gap
from runner.analysis.grouping import commonest, grouped
from runner.analysis.job_names import JobNames, own_name
from runner.analysis.job_nights import (
    JobNight,
    nights_by_hand,
    nights_by_time,
    submitted_night,
)
from runner.analysis.names import natural
from runner.analysis.reruns import with_reruns_marked
from runner.analysis.select import Condition, tags_match
from runner.analysis.strays import in_order_of_ids, with_clocks_set_back, with_strays_placed
from runner.logs.runs import Gathered, RunInfo
from runner.logs.submissions import Submission
from runner.model.job_name import is_from_command_line
from runner.words import abbreviated

#: How many nights make a case's history in a comparison of two sides.
HISTORY_NIGHTS = 20
#: How many nights a trend covers, unless the user says otherwise.
TREND_NIGHTS = 90


@dataclass(frozen=True, slots=True)
class Night:
    """The jobs of one evening, or one rerun."""

    jobs: tuple[JobNight, ...] = ()

    @property
    def runs(self) -> tuple[RunInfo, ...]:
        return tuple(run for job in self.jobs for run in job.runs)

    @property
    def silent(self) -> list[str]:
        """Tasks and shards that were due and left no record."""
        return sorted({name for job in self.jobs for name in job.silent}, key=natural)

    @property
    def started(self) -> float:
        return self.jobs[0].started if self.jobs else 0.0

    @property
    def is_rerun(self) -> bool:
        return any(job.is_rerun for job in self.jobs)

    def keeping(self, run_ids: set[str]) -> "Night":
        """Return the night with these of its runs alone, and without the jobs that have none."""
        jobs = (
            replace(job, runs=tuple(run for run in job.runs if run.run_id in run_ids))
            for job in self.jobs
        )
        return Night(tuple(job for job in jobs if job.runs))


NO_NIGHT = Night()


def nights_of(
    runs: Iterable[RunInfo], submissions: Sequence[Submission] = (), names: JobNames | None = None
) -> list[Night]:
    """Return the nights, oldest first. A submission is part of one, even if no task reported."""
    names = names or JobNames()
    logs = {log: each.submission_id for each in submissions for log in each.tasks.values()}
    submitted: dict[str, list[RunInfo]] = defaultdict(list)
    by_hand, empty = [], []
    for run in runs:
        if owner := run.submission_id or logs.get(Path(run.path.removesuffix(".gz"))):
            submitted[owner].append(run)
        elif run.records:
            by_hand.append(run)
        else:
            empty.append(run)
    parts = _submitted_nights(submitted, submissions, names)
    submitted_jobs = {part.job for part in parts}
    by_hand = with_clocks_set_back(by_hand, parts)
    for job, own in grouped(by_hand, lambda run: names.job_of(own_name(run))).items():
        # A run of selected cases is no part of a night, even on a host that the night lacks.
        for selection, alike in grouped(own, names.selection_of).items():
            if selection:
                parts += nights_by_time(job, alike)
            else:
                parts += nights_by_hand(job, alike, job not in submitted_jobs)
    borrowed = {run.run_id for part in parts for run in part.runs if own_name(run) in names.reruns}
    marked = [
        night
        for own in grouped(parts, lambda part: part.job).values()
        for night in with_reruns_marked(with_strays_placed(own), borrowed)
    ]
    return _joined(_with_empty_logs(sorted(marked, key=lambda part: part.started), empty))


def _submitted_nights(
    submitted: dict[str, list[RunInfo]], submissions: Sequence[Submission], names: JobNames
) -> list[JobNight]:
    """Return a night for each submission and job."""
    lists = {submission.submission_id: submission for submission in submissions}
    jobs_by_name = {
        run.job: own_name(run) for runs in submitted.values() for run in runs if run.results
    }
    nights: list[JobNight] = []
    for name in sorted({*submitted, *lists}, key=natural):
        runs, listed = submitted.get(name, []), lists.get(name)
        # A run that has no result yet does not show whether its job is sustained.
        job_names = [run.job for run in runs if run.records] or [listed.job if listed else None]
        usual = commonest(job_names) or (commonest(jobs_by_name) if jobs_by_name else None)
        by_job: dict[str | None, list[RunInfo]] = {usual: []}
        for run in runs:
            by_job.setdefault(run.job or usual, []).append(run)
        for job, own in by_job.items():
            timed = next((own_name(run) for run in own if run.results), None)
            line = names.job_of(timed or jobs_by_name.get(job, job or ""))
            night = submitted_night(line, name, own, listed if job == usual else None)
            if not night.started:
                # Nothing that is believed dates it, so it keeps its place among the ids.
                claimed = min((run.started for run in own if run.records), default=0.0)
                night = replace(night, started=nights[-1].started + 1 if nights else 0.0)
                if is_future(claimed) and not night.started:
                    night = replace(night, started=claimed)
            nights.append(night)
    alike = grouped(nights, lambda night: (night.job, is_dated(night.submission_id or "")))
    return [
        night
        for (_, has_time), own in alike.items()
        for night in (own if has_time else in_order_of_ids(own))
    ]


def _with_empty_logs(nights: list[JobNight], empty: Sequence[RunInfo]) -> list[JobNight]:
    """Return the nights with the logs that hold no record, and so no time.

    Each joins the night that its name is closest to, or else the newest in its folder or of all.
    """
    if empty and not nights:
        return [JobNight("", tuple(empty), 0.0)]
    for run in empty:
        places = range(len(nights) - 1, -1, -1)
        if named := time_in_name(Path(run.path).name):
            place = min((abs(nights[at].started - named), at) for at in places)[1]
        else:
            beside = (at for at in places if any(r.folder == run.folder for r in nights[at].runs))
            place = next(beside, places[0])
        nights[place] = replace(nights[place], runs=(*nights[place].runs, run))
    return nights


def _joined(parts: Sequence[JobNight]) -> list[Night]:
    """Return the nights, in each of which the different jobs of one evening are together."""
    nights: list[Night] = []
    for part in parts:
        last = nights[-1] if nights else NO_NIGHT
        is_close = bool(last.jobs) and part.started - last.started <= NIGHT_S
        is_other = all(each.job != part.job for each in last.jobs)
        if is_close and is_other and not part.is_rerun and not last.is_rerun:
            nights[-1] = Night((*last.jobs, part))
        else:
            nights.append(Night((part,)))
    return nights


def recent(nights: Sequence[Night], count: int = HISTORY_NIGHTS) -> list[Night]:
    """Return the nights that hold each host's newest ``count`` runs of each job.

    Reruns do not count. Those that fall among these nights are kept.
    """
    seen: Counter[tuple[str, str | None]] = Counter()
    kept = []
    for night in reversed(nights):
        slots = {(job.job, run.host) for job in night.jobs for run in job.runs}
        if any(seen[slot] < count for slot in slots):
            kept.append(night)
        if not night.is_rerun:
            seen.update(slots)
    return kept[::-1]


def first_of_newest(nights: Sequence[Night], count: int) -> int:
    """Return the number of the night with which the newest ``count`` nights begin.

    Reruns do not count. Nor do jobs that were made on the command line, if there is any other.
    """
    full = [number for number, night in enumerate(nights) if not night.is_rerun]
    of_files = [
        number
        for number in full
        if not all(is_from_command_line(job.job) for job in nights[number].jobs)
    ]
    counted = of_files or full
    return counted[-count] if len(counted) >= count else 0


def with_tags(nights: Sequence[Night], conditions: Sequence[Condition]) -> list[Night]:
    """Return the nights with only the runs whose tags meet the conditions that are on tags."""
    if not any(condition.is_on_tag for condition in conditions):
        return list(nights)
    runs = (run for night in nights for run in night.runs)
    wanted = {run.run_id for run in runs if tags_match(run.tags, conditions)}
    jobs = {job.job for night in nights for job in night.keeping(wanted).jobs}
    kept = []
    for night in nights:
        # A night with no record has no tags, and is what a job that matches has failed to do.
        blank = tuple(job for job in night.jobs if job.job in jobs and not job.hosts)
        matched = (job for job in night.jobs if any(run.run_id in wanted for run in job.runs))
        empty = {run.run_id for job in matched for run in job.runs if not run.records}
        kept.append(Night(night.keeping(wanted | empty).jobs + blank))
    return [night for night in kept if night.jobs]


def run_gaps(runs: Iterable[RunInfo]) -> list[Gap]:
    """Return a gap for each run that is incomplete, or is a check that could not tell."""
    gaps = []
    for run in runs:
        if run.shortfall:
            gaps.append(Gap(run.shortfall, run))
        if run.check_gaps and not run.check_faults:
            gaps.append(
                Gap(f"the check on {run.host} reached no verdict ({'; '.join(run.check_gaps)})")
            )
    return gaps


def silence_gaps(tasks: Sequence[str]) -> list[Gap]:
    """Return one gap for all these tasks, if there are any."""
    return [Gap(f"no results from {abbreviated(tasks, 64)}")] if tasks else []


def night_gaps(night: Night) -> list[Gap]:
    return run_gaps(night.runs) + silence_gaps(night.silent)


def gaps_in(gathered: Gathered[Any]) -> list[Gap]:
    """Return the gaps in these logs. Given one shard's log alone, the others are not gaps."""
    infos = gathered.infos
    if len(infos) == 1 and not gathered.submissions:
        return run_gaps(infos)
    gaps = [gap for night in nights_of(infos, gathered.submissions) for gap in night_gaps(night)]
    return gaps if infos or gaps else [Gap("there is no log among these files")]
