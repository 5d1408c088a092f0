"""The fleet's state: for each job, device and case, the newest result and those before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from runner.analysis.changes import Change, what_changed, with_causes
from runner.analysis.findings import Finding, accept_hint
from runner.analysis.names import day_name, natural
from runner.analysis.newest import newest_of
from runner.analysis.nights import Night, first_of_newest, with_tags
from runner.analysis.schedule import Schedule, schedules_of
from runner.analysis.select import Condition
from runner.analysis.series import (
    Series,
    first_after,
    only,
    same_case,
)
from runner.analysis.store.history import History
from runner.analysis.store.table import Table


@dataclass(frozen=True, slots=True)
class Question:
    """What the user asks of the logs."""

    #: Nights that began before this moment, in seconds since 1970, set the normal.
    accept_s: float | None = None
    #: A newest complete run that is older than this is a gap.
    max_age_s: float | None = None
    where: Sequence[Condition] = ()
    #: The least change in a case's time that counts, as a fraction.
    threshold: float | None = None
    #: Only so many of the newest nights are read, with the reruns among them.
    most_nights: int | None = None
    #: Only this submission's job is judged, as it stood after that submission.
    submission_id: str | None = None


@dataclass(frozen=True)
class State:
    """What the logs say of the present. Nights are known by their place in ``nights``."""

    history: History
    nights: list[Night]
    table: Table
    where: Sequence[Condition]
    #: The number of the newest night that was accepted, or -1.
    accepted: int
    #: The jobs that have not been retired, and when the newest night of any began.
    schedules: dict[str, Schedule]
    newest_s: float
    #: The newest series of each job, device, case and variant that has not been retired.
    series: list[Series]
    #: For some of those, the series of another status or timer, or of a case that it replaced.
    earlier: dict[Series, list[Series]]
    #: Those of them that their job's newest night should have measured again, and did not.
    stale: set[Series]
    #: The last series of devices that their host has lost. They are not among ``series``.
    lost: list[Series]
    #: Those of ``series`` that match ``--where``. None if all do.
    shown: set[Series] | None

    def is_shown(self, one: Series) -> bool:
        return self.shown is None or one in self.shown

    def started(self, night: int) -> float:
        return self.nights[night].started

    def parts_of(self, one: Series) -> list[Series]:
        """Return a newest series and the earlier ones."""
        return [one, *self.earlier.get(one, ())]

    def is_only_in_reruns(self, one: Series) -> bool:
        """Return whether no night of its job has had this case on this device."""
        return all(self.nights[n].is_rerun for part in self.parts_of(one) for n in part.times_us)

    def began(self, one: Series) -> int:
        """Return the first night of the newest run of results with this status and timer."""
        others = max((each.last_night for each in self.earlier.get(one, ())), default=-1)
        return first_after(one, others)

    @cached_property
    def drained(self) -> list[str]:
        """The nodes that ``submit`` left out because an admin had drained them."""
        return sorted(
            {name for own in self.schedules.values() for name in own.drained}, key=natural
        )

    def result_before(self, one: Series, night: int) -> tuple[int, int] | None:
        """Return the key and the night of a case's last result before this night, if it has one."""
        earlier = (
            (number, part.key)
            for part in self.parts_of(one)
            for number in islice((n for n in reversed(part.times_us) if n < night), 1)
        )
        newest = max(earlier, default=None)
        return (newest[1], newest[0]) if newest else None

    def changed_on(self, one: Series, night: int) -> list[Change]:
        """Return how software or settings differed on that night from the case's result before."""
        before = self.result_before(one, night)
        if not before:
            return []
        wanted = before, (one.key, night)
        found = self.history.results_at(self.nights, wanted)
        (old, old_run), (new, new_run) = (found[key] for key in wanted)
        return [each for each in what_changed(old, new, old_run, new_run) if not each.is_symptom]

    def dated(
        self,
        finding: Finding,
        since: int,
        accept: int | None = None,
        causes: Sequence[Change | str | None] = (),
    ) -> Finding:
        """Return the finding with its first night, the night that would accept it, and causes."""
        text = f"{finding.text} since {day_name(self.started(since))}"
        if accept is not None:
            text += accept_hint(self.started(accept))
        return replace(finding, text=with_causes(text, causes), since=self.started(since))


def state_of(history: History, question: Question) -> State:
    """Return the state that the history's nights lead to."""
    nights = _chosen_nights(history, question)
    accept_s = question.accept_s
    accepted = -1 if accept_s is None else sum(night.started < accept_s for night in nights) - 1
    newest_s = max((night.started for night in nights if not night.is_rerun), default=0.0)
    schedules = {
        job: schedule
        for job, schedule in schedules_of(nights, history.roster, accepted).items()
        if not _is_retired(schedule, nights, accepted, accept_s, newest_s)
    }
    table = history.table(nights)
    newest = newest_of(table.series, schedules, history.roster)
    series, shown = newest.series, None
    if any(not condition.is_on_tag for condition in question.where):
        # What is left out still serves as the peers of what is kept.
        shown = set(only(series, question.where))
        cases = {same_case(one) for one in shown}
        series = [one for one in series if same_case(one) in cases]
    return State(
        history,
        nights,
        table,
        question.where,
        accepted,
        schedules,
        newest_s,
        series,
        newest.earlier,
        newest.stale,
        newest.lost,
        shown,
    )


def _chosen_nights(history: History, question: Question) -> list[Night]:
    nights = with_tags(history.nights, question.where)
    if question.submission_id:
        parts = [job for night in nights for job in night.jobs]
        ids = [job.submission_id for job in parts]
        if question.submission_id not in ids:  # Its folder has been removed.
            return []
        last = ids.index(question.submission_id)
        nights = [Night((job,)) for job in parts[: last + 1] if job.job == parts[last].job]
    return (
        nights[first_of_newest(nights, question.most_nights) :] if question.most_nights else nights
    )


def _is_retired(
    schedule: Schedule, nights: list[Night], accepted: int, accept_s: float | None, newest_s: float
) -> bool:
    """Return whether the job had stopped by the accepted night, while others went on."""
    if accept_s is None or max(schedule.nights) > accepted:
        return False
    if (due_s := schedule.due_s()) is not None:
        return due_s < accept_s and schedule.is_overdue(newest_s)
    return any(not night.is_rerun for night in nights[max(schedule.nights) + 1 : accepted + 1])
