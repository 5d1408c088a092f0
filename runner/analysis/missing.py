"""Finds the cases that the base of a comparison ran and the new side lacks."""

from collections.abc import Sequence

from runner.analysis.grouping import grouped
from runner.analysis.pairing import Pair
from runner.analysis.series import Series, alike, case_of, model_of
from runner.analysis.verdicts import CaseVerdict

NO_RESULT = "not in the new results"


def missing_cases(
    base: Sequence[Series], pairs: Sequence[Pair], reruns: set[int]
) -> tuple[list[CaseVerdict], list[str]]:
    """Return what the base's newest night ran and the new side lacks, and the hosts left out.

    One host's log is not expected to cover the other hosts. ``reruns`` are the numbers of the
    base's nights that repeat only a part.
    """
    due = grouped(_due(base, pairs, reruns), lambda series: series.place)
    paired = {series for pair in pairs for series in pair.candidates}
    paired_by_case = grouped(paired, lambda series: case_of(series.row))
    new_places = {pair.new.place for pair in pairs}
    new_hosts = {place[0] for place in new_places}
    on_both_sides = {
        series.place
        for pair in pairs
        for series in pair.candidates
        if pair.device_paired_by != "model"
    }
    is_one_host = on_both_sides and len(new_hosts) == 1
    # A case is not missing if a like device ran it, as when the scheduler picked other nodes.
    has_stand_ins = not on_both_sides or len(new_places) >= len(due)

    def ran_on_a_like_device(series: Series) -> bool:
        others = paired_by_case.get(case_of(series.row), ())
        return any(alike(model_of(other.row), model_of(series.row)) for other in others)

    missing, left_out = [], set()
    for place, members in due.items():
        host, is_gone = place[0], place not in on_both_sides
        if is_one_host and is_gone and host not in new_hosts:
            left_out.add(str(host))
            continue
        for series in members:
            if not series.ok or series in paired:
                continue
            may_move = _is_dealt_out(series) or (has_stand_ins and is_gone)
            if not (may_move and ran_on_a_like_device(series)):
                time_us = series.row["time_us"]
                missing.append(CaseVerdict(series, "missing", NO_RESULT, base_time_us=time_us))
    return missing, sorted(left_out)


def _is_dealt_out(series: Series) -> bool:
    """Return whether its run divided the cases, so that any device may get this one."""
    return bool(series.run and (series.run.shards or series.run.distribute == "spread"))


def _due(base: Sequence[Series], pairs: Sequence[Pair], reruns: set[int]) -> list[Series]:
    """Return the base's newest series of the new side's jobs, or of any job if it has none.

    A folder may hold other jobs, and cases dropped long ago. Neither is missed.
    """
    jobs = {pair.new.run.job for pair in pairs if pair.new.run}
    due = [series for series in base if series.run and series.run.job in jobs] or list(base)
    newest = max(
        (series.last_night for series in due if series.last_night not in reruns), default=0
    )
    return [series for series in due if series.last_night >= newest]
