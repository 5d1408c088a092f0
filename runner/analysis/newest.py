"""Picks the newest series of each job, device, case and variant that still counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from runner.analysis.grouping import grouped
from runner.analysis.pairing import method_difference
from runner.analysis.roster import Roster
from runner.analysis.schedule import Schedule
from runner.analysis.series import Place, Series, case_of, place_of_card


@dataclass(slots=True)
class Newest:
    """The fields of ``State`` that have these names."""

    series: list[Series] = field(default_factory=list)
    earlier: dict[Series, list[Series]] = field(default_factory=dict)
    stale: set[Series] = field(default_factory=set)
    lost: list[Series] = field(default_factory=list)


def newest_of(
    everything: Sequence[Series], schedules: Mapping[str, Schedule], roster: Roster
) -> Newest:
    """Return the newest series, without those of replaced cards and of what has been retired."""
    replaced = {place_of_card(each.card) for each in roster.devices if each.is_replaced}
    replaced -= {place_of_card(each.card) for each in roster.devices if not each.is_replaced}
    found = Newest()
    lost_on: dict[Place, int] = {}
    for (job, place), own in grouped(everything, lambda one: (one.job, one.place)).items():
        if job not in schedules or place in replaced:
            continue
        schedule = schedules[job]
        by_case = _newest_by_case(own, schedule)
        due_from = schedule.current_from.get(own[0].row["host"])
        last = max(by_case, key=lambda one: one.last_night)
        if (
            due_from is not None
            and last.last_night < due_from
            and _is_lost(last, schedule, due_from)
        ):
            found.lost += by_case
            lost_on[place] = due_from
            continue
        due_from = schedule.tonight if due_from is None else min(due_from, schedule.tonight)
        for newest, others in by_case.items():
            if newest.last_night < due_from:
                if schedule.was_gone_when_accepted(newest.last_night):
                    continue
                found.stale.add(newest)
            found.series.append(newest)
            if others:
                found.earlier[newest] = others
    if lost_on:  # Other jobs have not missed such a device yet.
        found.series = [one for one in found.series if one.last_night >= lost_on.get(one.place, 0)]
        found.stale &= set(found.series)
    return found


def _is_lost(last: Series, schedule: Schedule, night: int) -> bool:
    """Return whether a device's host has since run to the end with fewer devices."""
    runs = schedule.runs[last.row["host"]]
    counts = {number: sum(len(run.cards) for run in own) for number, own in runs.items()}
    now, then = (
        counts[night],
        max((counts[at] for at in counts if at <= last.last_night), default=0),
    )
    return now < then and all(run.complete and not run.shards for run in runs[night])


def _newest_by_case(own: list[Series], schedule: Schedule) -> dict[Series, list[Series]]:
    """Return the newest series of each of one device's cases, each with the earlier ones.

    A case that another took over from, as when ``auto`` chose another backend, is among the
    earlier series of that one. Only a night can hand a case over, and never a rerun.
    """
    found = {}
    for members in grouped(own, lambda one: case_of(one.row)).values():
        newest = members[0]
        if len(members) > 1:
            newest = max(members, key=lambda one: (one.last_night, not one.ok))
        found[newest] = [one for one in members if one is not newest]
    last_night = max(one.last_night for one in found)
    ended = [one for one in found if one.last_night < last_night]
    if not ended:
        return found
    full = set(schedule.full)

    def first_night(one: Series) -> int:
        nights = (night for part in (one, *found[one]) for night in part.times_us)
        return min(full.intersection(nights), default=-1)

    by_problem = grouped(found, lambda one: one.row["problem_id"])
    for old in sorted(ended, key=lambda one: one.last_night):
        heirs = [
            one
            for one in by_problem[old.row["problem_id"]]
            if one in found
            and first_night(one) > old.last_night
            and old.row["variant"] in (None, one.row["variant"])
            and not method_difference(old.row, one.row)
        ]
        if heirs:
            parts = [old, *found.pop(old)]
            for heir in heirs:
                found[heir] += parts
    return found
