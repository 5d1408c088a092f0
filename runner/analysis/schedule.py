"""What is expected of one job: on which nights it runs, and on which hosts."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median

from runner.analysis.clocks import NIGHT_S, is_dated
from runner.analysis.findings import Gap, accept_hint
from runner.analysis.job_names import IMPORTED, own_name
from runner.analysis.job_nights import DAY_S, JobNight, usual_interval
from runner.analysis.names import day_name, natural
from runner.analysis.nights import Night, run_gaps, silence_gaps
from runner.analysis.reruns import DUE_SHARE, HOST_DUE_SHARE
from runner.analysis.roster import Roster
from runner.logs.runs import RunInfo
from runner.model.job_name import is_from_command_line

#: A job is overdue once it is this late, or a quarter of its interval if that is less.
_GRACE_S = 6 * 3600


class Schedule:
    """One job's nights, by their numbers, and who came to each."""

    def __init__(
        self, job: str, nights: dict[int, JobNight], roster: Roster, accepted: int
    ) -> None:
        self.job, self.nights, self._accepted = job, nights, accepted
        #: The nights that are no reruns. The newest of them is ``tonight``.
        self.full = [number for number, night in nights.items() if not night.is_rerun] or [*nights]
        self.tonight = self.full[-1]
        self.interval_s = usual_interval([nights[number].started for number in self.full])
        #: For each host by its present name, its runs on each night.
        self.runs: dict[str | None, dict[int, list[RunInfo]]] = defaultdict(dict)
        for number, night in nights.items():
            for run in night.runs:
                if run.records:
                    self.runs[roster.host_of(run.host)].setdefault(number, []).append(run)
        tonight = nights[self.tonight]
        self._cases = tonight.cases
        starts = (run.started for run in tonight.runs if run.started < tonight.started + DAY_S)
        self._newest_start_s = max(starts, default=tonight.started)
        self._takes_one_host = all(nights[number].tasks == 1 for number in self.full)
        #: For each host, the night from which its results are current. Absent hosts have none.
        self.current_from = {
            host: first for host in self.runs if (first := self._current_from(host)) is not None
        }
        self.drained = [name for name in nights[self.tonight].drained if not self.is_present(name)]

    def is_present(self, host: str | None) -> bool:
        return host in self.current_from

    def is_expected(self, host: str | None) -> bool:
        """Return whether the job belongs on this host, and did not just land there."""
        own = self.attended(host)
        if not host or not own or self.job == IMPORTED:
            return False
        if any(run.shards for run in self.runs[host][own[-1]]):
            return False
        if self._takes_one_host:
            return len(own) > 2 and not self.nights[own[-1]].is_submitted
        return True

    def attended(self, host: str | None) -> list[int]:
        """Return the nights, reruns apart, on which a host reported."""
        return [number for number in self.runs.get(host, ()) if not self.nights[number].is_rerun]

    def first_after(self, night: int) -> int | None:
        """Return the job's next night after this one that is no rerun."""
        return next((number for number in self.full if number > night), None)

    def was_gone_when_accepted(self, last_night: int) -> bool:
        """Return whether what was last seen on that night had been missed by the accepted one."""
        missed = self.first_after(last_night)
        return missed is not None and missed <= self._accepted

    def due_s(self) -> float | None:
        """Return when the job's next night was due. None if it keeps no schedule."""
        if self.interval_s is None or self.job == IMPORTED:
            return None
        return self.nights[self.tonight].started + self.interval_s

    def is_overdue(self, newest_s: float) -> bool:
        """Return whether it is late, given when the newest night of any job began.

        Old logs are judged as on the morning after that. ``--max-age`` is for their age.
        """
        due_s, interval_s = self.due_s(), self.interval_s or 0
        if due_s is None or newest_s < due_s - (1 - DUE_SHARE) * min(interval_s, DAY_S):
            return False
        return min(time.time(), newest_s + NIGHT_S) > due_s + min(_GRACE_S, interval_s / 4)

    def silent(self) -> list[str]:
        """Return the tasks of the newest night and its reruns that have not reported since."""
        names = []
        for number, night in self.nights.items():
            for name in night.silent if number >= self.tonight else ():
                if not self._has_reported(name, number) and not self._is_given_up(name):
                    names.append(name)
        return sorted(set(names), key=natural)

    def gaps(self) -> list[Gap]:
        """Return what the newest night and its reruns lack, and no later run has made up for."""
        runs = [
            run
            for number, night in self.nights.items()
            for run in night.runs
            if number >= self.tonight or self.current_from.get(run.host) == number
            if not self._is_made_up_for(run, number)
        ]
        silent = self.silent()
        return run_gaps(runs) + [
            Gap(gap.text + self._since(silent)) for gap in silence_gaps(silent)
        ]

    def _since(self, silent: list[str]) -> str:
        """Return since when these tasks have been silent, if they are nodes that can be retired."""
        tonight = self.nights[self.tonight]
        if not tonight.hosts or any(name.startswith("shard-") for name in silent):
            return ""
        firsts = []
        for name in silent:
            others = (number for number in self.full if name not in self.nights[number].silent)
            firsts.append(self.first_after(max(others, default=-1)))
        if None in firsts:  # A task of a rerun.
            return ""
        starts = [self.nights[number].started for number in firsts if number is not None]
        return f" since {day_name(min(starts))}{accept_hint(max(starts))}"

    def _later_runs(self, night: int) -> Iterator[RunInfo]:
        """Yield the later runs that can stand in for a run of this night."""
        later = (own for number, own in self.nights.items() if number > night)
        return (run for own in later for run in own.runs if self._can_stand_in(run, night))

    def _can_stand_in(self, run: RunInfo, night: int) -> bool:
        """Return whether a run is complete, and the command line did not give it other cases."""
        name = own_name(run)
        if is_from_command_line(name) and name != self.job:
            return run.complete and any(run.job == each.job for each in self.nights[night].runs)
        return run.complete

    def _is_made_up_for(self, run: RunInfo, night: int) -> bool:
        if run.complete and not run.check_gaps:
            return False
        is_undated = not run.records and not self.nights[night].is_submitted
        if is_undated and self._accepted >= 0 and not is_dated(Path(run.path).name):
            return True  # It would be the newest night's gap for ever.
        task = run.shard or run.host or Path(run.path).name.partition(".jsonl")[0]
        return any(
            (other.shard or other.host) == task
            and other.results >= (run.planned_results or self._cases)
            for other in self._later_runs(night)
        )

    def _has_reported(self, task: str, night: int) -> bool:
        if self.current_from.get(task, -1) > night:
            return True
        # The shards of a job that was made on the command line have cases of their own.
        names = {run.job for run in self.nights[night].runs if is_from_command_line(run.job or "")}
        later = (run for run in self._later_runs(night) if not names or run.job in names)
        return any(task == f"shard-{run.shard}" for run in later)

    def _is_given_up(self, task: str) -> bool:
        """Return whether a node has been silent ever since a night that was accepted."""
        accepted = [number for number in self.full if number <= self._accepted]
        if not accepted or task.startswith("shard-") or not self.nights[self.tonight].hosts:
            return False
        was_listed = task in self.nights[accepted[-1]].silent
        return was_listed and max(self.runs.get(task, ()), default=-1) < accepted[-1]

    def _current_from(self, host: str | None) -> int | None:
        own = self.runs[host]
        if self.tonight in own:
            return self.tonight
        for number, runs in own.items():
            # A host that was late has caught up if it has since run the whole job.
            whole = (run for run in runs if self._can_stand_in(run, self.tonight))
            if number > self.tonight and any(run.cases >= self._cases for run in whole):
                return number
        nights = self.attended(host)
        if len(nights) < 3 or self.nights[self.tonight].is_submitted:
            return None
        # Hosts that start the job by themselves need not do so in step.
        starts = [own[number][0].started for number in nights]
        usual_s = median(later - earlier for earlier, later in pairwise(starts))
        is_due = self._newest_start_s - starts[-1] >= HOST_DUE_SHARE * usual_s
        came = self.nights[self.tonight].hosts
        then = (run.started for run in self.nights[nights[-1]].runs if run.host in came)
        was_in_step = any(
            abs(start - starts[-1]) < (1 - HOST_DUE_SHARE) * usual_s for start in then
        )
        return None if is_due or was_in_step else nights[-1]


def schedules_of(nights: Sequence[Night], roster: Roster, accepted: int) -> dict[str, Schedule]:
    """Return each job's schedule."""
    by_job: dict[str, dict[int, JobNight]] = defaultdict(dict)
    for number, night in enumerate(nights):
        for own in night.jobs:
            by_job[own.job][number] = own
    return {job: Schedule(job, own, roster, accepted) for job, own in by_job.items()}
