"""``compare``: run against run, run against history, machine against machine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from runner import stats
from runner.analysis.by_problem import Totals, compare_by_problem
from runner.analysis.check_logs import check_faults_among
from runner.analysis.comparison import Comparison, Sensitivity
from runner.analysis.findings import Gap, failed_results
from runner.analysis.missing import missing_cases
from runner.analysis.nights import Night, night_gaps, recent, split_newest
from runner.analysis.pairing import pair_up, unknown_methods
from runner.analysis.select import Condition, alternatives
from runner.analysis.series import Series, alike, model_of, only
from runner.analysis.store.history import History, open_histories
from runner.analysis.verdicts import CaseVerdict, Shift, findings_among, judge
from runner.errors import InputError
from runner.model.bulk import collector_paused
from runner.words import abbreviated, counted


@dataclass(frozen=True, slots=True)
class Side:
    """The base or the new side of a comparison."""

    series: list[Series]
    nights: list[Night]
    #: Whether the user named it, so that it is not just the newest night of a folder.
    chosen: bool = False


@collector_paused()
def compare_logs(
    base: Sequence[str | Path],
    new: Sequence[str | Path],
    threshold: float | None = None,
    *,
    where: Sequence[Condition] = (),
    between: str | None = None,
    by_problem: bool = False,
) -> Comparison:
    """Compare the logs in ``new`` with those in ``base``. Raises InputError for unusable input.

    ``threshold`` is the least change that counts, as a fraction: by default 0.10 between single
    runs, and less where the base has a history. With no ``new``, the newest night in ``base`` is
    held against the earlier ones. ``between`` is a key with two values, such as
    ``backend=rocblas,hipblaslt``: the first picks the base's results and the second the new.
    """
    if threshold is not None and not 0 < threshold < float("inf"):
        raise InputError(f"the threshold must be above 0, and is {threshold}.")
    with open_histories(*([base, new] if new else [base])) as histories:
        sides, warnings = _sides(histories[0], histories[-1], split=not between)
    sides = [_only(side, where) for side in sides]
    if between:
        choices = alternatives(between, [series.row for side in sides for series in side.series])
        sides = [_only(side, [choice]) for side, choice in zip(sides, choices, strict=True)]
    elif not new and sides[0].nights == sides[1].nights:
        raise InputError(
            "there is only one night here. Give a second log, or compare within this one: "
            "--between backend, or --between workspace=0,128MiB"
        )
    key = choices[0].key if between else None
    return compare_sides(sides[0], sides[1], threshold, by_problem or bool(key), warnings, key)


def _sides(older: History, newer: History, split: bool) -> tuple[list[Side], list[str]]:
    """Return the base, the new side, and warnings.

    With ``split``, runs that are in both histories are left to the new side. If the histories are
    the same, the new side is the newest night. A single night stays on both sides.
    """
    warnings = list(dict.fromkeys(older.warnings + newer.warnings))
    before, after = older.nights, newer.nights
    mine = {run.run_id for run in newer.runs}
    shared = mine.intersection(run.run_id for run in older.runs)
    if split and shared and len(shared) < len(older.runs):
        before = [
            replace(night, runs=kept)
            for night in before
            if (kept := tuple(run for run in night.runs if run.run_id not in shared))
        ]
    elif split and shared:
        earlier, newest = split_newest(after)
        if earlier and len(mine) == len(shared):
            before, after = earlier, [newest]
        elif {run.path for run in older.runs} == {run.path for run in newer.runs}:
            warnings.append("both sides are the same run")
    chosen = after is newer.nights
    before, after = recent(before), recent(after)
    return [Side(older.series(before), before), Side(newer.series(after), after, chosen)], warnings


def _only(side: Side, conditions: Sequence[Condition]) -> Side:
    return replace(side, series=only(side.series, conditions))


def compare_sides(
    base: Side,
    new: Side,
    threshold: float | None = None,
    by_problem: bool = False,
    warnings: Sequence[str] = (),
    between_key: str | None = None,
) -> Comparison:
    """Compare like devices case by case, and unlike ones (or any, ``by_problem``) by problem."""
    notes = list(warnings)
    verdicts: Sequence[CaseVerdict]
    overall: Sensitivity | Totals
    shifts: list[Shift] = []
    if by_problem or _are_unlike(base.series, new.series):
        verdicts, overall = compare_by_problem(base.series, new.series, between_key)
        # A difference between unlike sides is no regression, but a failure on either counts.
        findings = failed_results(series.row for series in base.series + new.series)
        if findings:
            bad = counted(len(findings), "result")
            notes.append(f"{bad} failed or fell under a floor, or met memory errors")
    else:
        pairs = pair_up(base.series, new.series)
        judged, shifts = judge(pairs, threshold)
        missing, left_out = missing_cases(base.series, pairs, new.chosen)
        if left_out:
            hosts = abbreviated(left_out)
            notes.append(f"the new side is one host, so these were left out: {hosts}")
        verdicts, overall = judged + missing, _sensitivity(judged, threshold)
        findings = findings_among(verdicts, shifts)
        findings += failed_results(series.row for series in new.series)
    findings += check_faults_among(new.series, told=())
    if unknown := unknown_methods([s.row for s in base.series + new.series if s.ok]):
        notes.append(
            f"{', '.join(unknown)} unknown for some results, as for imported ones: "
            "a difference in time may come from the method"
        )
    gaps, passed_over = _gaps(base.nights, new.nights)
    notes += [gap.text for gap in passed_over]
    if not any(case.ratio is not None or case.verdict in ("broken", "fixed") for case in verdicts):
        gaps.append(Gap("the two sides have no comparable case in common"))
    nights = len(base.nights), len(new.nights)
    return Comparison(verdicts, overall, shifts, findings, gaps, notes, *nights)


def _are_unlike(base: list[Series], new: list[Series]) -> bool:
    """Return whether the sides share no model of device, or no backend."""
    if not base or not new:
        return False
    olds, news = ({model_of(series.row) for series in side} for side in (base, new))
    if not any(alike(old, other) for old in olds for other in news):
        return True
    before, after = ({series.row.get("backend") for series in side} for side in (base, new))
    cases = {series.row["case_id"] for series in base}
    known = not {None, "auto"} & (before | after)
    return known and not before & after and not any(s.row["case_id"] in cases for s in new)


def _sensitivity(cases: list[CaseVerdict], threshold: float | None) -> Sensitivity:
    limits = [case.detectable for case in cases if case.detectable is not None]
    if not limits:
        return Sensitivity(False, threshold, None)
    base_runs = median(case.base_runs for case in cases if case.detectable is not None)
    return Sensitivity(base_runs >= stats.KNOWN_NOISE_NIGHTS, threshold, median(limits))


def _gaps(base: list[Night], new: list[Night]) -> tuple[list[Gap], list[Gap]]:
    """Return the gaps that leave the comparison incomplete, and those that it can do without.

    A base may have bad nights, as long as one is whole.
    """

    def by_night(nights: list[Night]) -> list[list[Gap]]:
        return [night_gaps(night) for night in nights] or [[Gap("there is no log on one side")]]

    if len(base) == len(new) == 1 and _are_one_shard(base[0], new[0]):
        base, new = ([replace(side[0], silent=())] for side in (base, new))
    base_nights = by_night(base)
    gaps = [gap for night in by_night(new) for gap in night]
    passed_over = [gap for night in base_nights for gap in night]
    if all(base_nights):
        gaps, passed_over = gaps + passed_over, []
    return list({gap.text: gap for gap in gaps}.values()), passed_over


def _are_one_shard(base: Night, new: Night) -> bool:
    """Return whether each night is one run of the same shard, and so lacks no sibling."""
    if len(base.runs) != 1 or len(new.runs) != 1:
        return False
    before, after = base.runs[0], new.runs[0]
    return bool(before.shards and after.shards) and before.shard == after.shard
