"""Tells a job's nights from its reruns. A rerun is expected to lack things, and a night is not."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from runner.analysis.job_nights import DAY_S, JobNight, usual_interval
from runner.logs.runs import lost_shards
from runner.model.job_name import is_from_command_line

#: A job is due again after this share of its usual interval, and one host after this share.
DUE_SHARE, HOST_DUE_SHARE = 0.75, 0.9
#: A start within this share of the interval from the usual time is on schedule.
_ON_TIME_SHARE = 1 / 8


def with_reruns_marked(nights: Sequence[JobNight], borrowed: set[str]) -> list[JobNight]:
    """Return a job's nights, in order, with those marked that repeat a part of the one before.

    Hosts that only came late join that night. ``borrowed`` holds the ids of runs that went by
    another name, and are reruns in any case.
    """
    most = max(night.work for night in nights)
    starts = [night.started for night in nights if 2 * night.work > most]
    interval_s = (len(starts) > 2 and usual_interval(starts)) or DAY_S
    marked: list[JobNight] = []
    full: list[int] = []
    for night in nights:
        earlier = [marked[place] for place in full[-7:]]
        is_borrowed = bool(night.runs) and all(run.run_id in borrowed for run in night.runs)
        if earlier and not is_borrowed and _only_came_late(night, earlier[-1], interval_s):
            last = earlier[-1]
            runs, doubts = last.runs + night.runs, last.doubts + night.doubts
            marked[full[-1]] = replace(last, runs=runs, doubts=doubts)
        elif night.is_undated or (
            earlier and (is_borrowed or _is_rerun(night, earlier, interval_s))
        ):
            silent = _still_due(night, marked[full[-1] + 1 :] if full else [])
            marked.append(replace(night, is_rerun=True, silent=silent))
        else:
            full.append(len(marked))
            marked.append(night)
    return marked


def _still_due(rerun: JobNight, earlier_reruns: list[JobNight]) -> tuple[str, ...]:
    """Return the tasks that a rerun lacks.

    A shard that is run by hand repeats one of the night's, and needs no siblings. But shapes or
    flags make another job, whose shards must all report, in this rerun or in an earlier one.
    """
    if rerun.is_submitted:
        return rerun.silent
    own = {(run.job, run.shards) for run in rerun.runs if is_from_command_line(run.job or "")}
    runs = (run for each in (*earlier_reruns, rerun) for run in each.runs)
    return tuple(lost_shards(run for run in runs if (run.job, run.shards) in own))


def _only_came_late(night: JobNight, last: JobNight, interval_s: float) -> bool:
    """Return whether other hosts have run the whole job by hand, before it was due again."""
    if night.is_submitted or last.is_submitted or any(run.shards for run in night.runs):
        return False
    is_whole = night.cases >= last.cases and night.hosts.isdisjoint(last.hosts)
    return is_whole and night.started - last.started < HOST_DUE_SHARE * interval_s


def _is_rerun(night: JobNight, earlier: list[JobNight], interval_s: float) -> bool:
    """Return whether a night asked for less than the last, at a time when none was due."""
    last = earlier[-1]
    if not _asks_for_less(night, last):
        return False
    is_one_of_many = night.tasks == 1 < last.tasks and len(night.runs) == 1
    if is_one_of_many and night.runs[0].complete and 2 * night.cases <= last.cases:
        return True  # A few cases on one host of many are no night, whenever they ran.
    share = (night.started - last.started) / interval_s
    if share > _ON_TIME_SHARE and _is_on_schedule(night, earlier, interval_s):
        return False
    # Hosts can be lost, but somebody chose fewer cases, or a submission's shorter list of tasks.
    is_chosen = night.cases < last.cases or (night.is_submitted and night.tasks < last.tasks)
    return share < (1 if is_chosen else DUE_SHARE)


def _asks_for_less(night: JobNight, last: JobNight) -> bool:
    if night.tasks < last.tasks:
        return True
    if night.work >= last.work or not night.runs:
        return False
    # With all the tasks and cases, it has either chosen fewer devices or found fewer.
    has_found_fewer = night.is_submitted or all(run.takes_all_devices for run in night.runs)
    return night.cases < last.cases or not has_found_fewer


def _is_on_schedule(night: JobNight, earlier: list[JobNight], interval_s: float) -> bool:
    """Return whether a night began at the time of day at which most of the earlier ones did."""
    turns = [(night.started - each.started) / interval_s for each in earlier]
    return median(abs(turn - round(turn)) for turn in turns) <= _ON_TIME_SHARE
