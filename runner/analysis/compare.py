"""``compare``: run against run, run against history, machine against machine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.analysis.against_history import against_history, with_changes
from runner.analysis.by_problem import Totals, compare_by_problem, compare_workloads_of
from runner.analysis.check_logs import check_faults_among
from runner.analysis.comparison import Comparison, Sensitivity, sensitivity_of
from runner.analysis.findings import Gap, failed_results
from runner.analysis.fleet import assess_fleet
from runner.analysis.missing import missing_cases
from runner.analysis.nights import Night, night_gaps, recent, run_gaps, with_tags
from runner.analysis.pairing import pair_up, unknown_method_notes
from runner.analysis.select import Condition, alternatives, key_of, tag_row
from runner.analysis.series import Series, alike, model_of, only
from runner.analysis.state import Question
from runner.analysis.store.history import History, open_histories
from runner.analysis.verdicts import CaseVerdict, Shift, findings_among, judge
from runner.errors import InputError
from runner.model.bulk import collector_paused
from runner.model.job_name import is_from_command_line
from runner.model.workloads import STEP_SETTINGS
from runner.words import abbreviated, counted

_NOTHING_IN_COMMON = "the base and the new results have no comparable case in common"


@dataclass(frozen=True, slots=True)
class Side:
    """The base or the new side of a comparison."""

    series: list[Series]
    nights: list[Night]


@collector_paused()
def compare_logs(
    base: Sequence[str | Path],
    new: Sequence[str | Path],
    threshold: float | None = None,
    *,
    where: Sequence[Condition] = (),
    between: str | None = None,
    by_problem: bool = False,
    accept_s: float | None = None,
) -> Comparison:
    """Compare the logs in ``new`` with those in ``base``. Raises InputError for unusable input.

    ``threshold`` is the least change that counts, as a fraction: by default 0.10 between single
    runs, and less where the base has a history. With no ``new``, it is the fleet's assessment of
    ``base``, and ``accept_s`` is as in ``Question``. ``between`` is a key with two values, such as
    ``backend=rocblas,hipblaslt``: the first picks the base's results and the second the new.
    """
    if threshold is not None and not 0 < threshold < float("inf"):
        raise InputError(f"the threshold must be above 0, and is {threshold}.")
    with open_histories(*([base, new] if new else [base])) as histories:
        older, newer = histories[0], histories[-1]
        warnings = list(dict.fromkeys(older.warnings + newer.warnings))
        if between:
            sides, key = _between(older, newer, where, between)
            return compare_sides(*sides, threshold, True, warnings, key)
        if {run.run_id for run in older.runs} == {run.run_id for run in newer.runs}:
            if len(newer.nights) > 1:
                return _newest_night(newer, Question(accept_s, None, where, threshold), by_problem)
            if not new:
                raise InputError(
                    "there is only one night here. Give a second log, or compare within this one: "
                    "--between backend, or --between workspace=0,128MiB"
                )
            if {run.path for run in older.runs} == {run.path for run in newer.runs}:
                warnings.append("the base and the new log are the same run")
        sides = _side(older, _base_nights(older, newer), where), _side(newer, newer.nights, where)
    return compare_sides(*sides, threshold, by_problem, warnings)


def _newest_night(history: History, question: Question, by_problem: bool) -> Comparison:
    """Return a folder's assessment or, by problem, its newest night against the rest."""
    if not by_problem:
        fleet = assess_fleet(history, question)
        comparison = with_changes(against_history(fleet, question.threshold))
        if comparison.ratios or fleet.exit_code:
            return comparison
    # No case has an earlier time on a like device, so the newest night may be another machine's.
    *earlier, newest = history.nights
    sides = _side(history, earlier, question.where), _side(history, [newest], question.where)
    if by_problem or _are_unlike(sides[0].series, sides[1].series):
        return compare_sides(*sides, question.threshold, True, history.warnings)
    return replace(comparison, gaps=[Gap(_NOTHING_IN_COMMON)])


def _base_nights(older: History, newer: History) -> list[Night]:
    """Return the base's nights. Runs that the new side has too are left to it, unless all are."""
    own = {run.run_id for run in older.runs} - {run.run_id for run in newer.runs}
    if not own or len(own) == len(older.runs):
        return older.nights
    return [kept for night in older.nights if (kept := night.keeping(own)).jobs]


def _side(history: History, nights: Sequence[Night], where: Sequence[Condition]) -> Side:
    """Return what matches in the newest of these nights."""
    chosen = recent(with_tags(nights, where))
    return Side(only(history.series(chosen), where), chosen)


def _between(
    older: History, newer: History, where: Sequence[Condition], text: str
) -> tuple[tuple[Side, Side], str]:
    """Return the two sides of ``--between``, and its key."""
    if key_of(text) in (*STEP_SETTINGS, "workload"):
        raise InputError(
            f"workloads that differ in {key_of(text)} have different GEMMs. To set their totals "
            "side by side, add --by workload."
        )
    if key_of(text).startswith("tag."):
        first, second = alternatives(text, [tag_row(run.tags) for run in older.runs + newer.runs])
        base, new = (
            _side(older, older.nights, [*where, first]),
            _side(newer, newer.nights, [*where, second]),
        )
        for series in base.series + new.series:
            series.row.update(tag_row(series.run.tags if series.run else {}))
        return (base, new), first.key
    base = _side(older, older.nights, where)
    new = base if newer is older else _side(newer, newer.nights, where)
    first, second = alternatives(text, [series.row for series in base.series + new.series])
    return (_only(base, [first]), _only(new, [second])), first.key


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
    workloads = None
    if by_problem or _are_unlike(base.series, new.series):
        verdicts, overall = compare_by_problem(base.series, new.series, between_key)
        workloads = compare_workloads_of(base.series, new.series, overall, between_key)
        # A difference between unlike sides is no regression, but a failure on either counts.
        findings = failed_results(series.row for series in base.series + new.series)
        if findings:
            bad = counted(len(findings), "result")
            notes.append(f"{bad} failed, ran below min_tflops or had memory errors")
    else:
        pairs = pair_up(base.series, new.series)
        judged, shifts = judge(pairs, threshold)
        reruns = {number for number, night in enumerate(base.nights) if night.is_rerun}
        missing, left_out = missing_cases(base.series, pairs, reruns)
        if left_out:
            hosts = abbreviated(left_out)
            notes.append(
                f"the new results are from one host, so these other hosts were left out: {hosts}"
            )
        verdicts, overall = judged + missing, sensitivity_of(judged, threshold)
        findings = findings_among(verdicts, shifts)
        told = {case.series for case in judged if case.verdict in ("broken", "missing")}
        findings += failed_results(series.row for series in new.series if series not in told)
    findings += check_faults_among(new.series, told=())
    notes += unknown_method_notes([s.row for s in base.series + new.series if s.ok])
    gaps, passed_over = _gaps(base.nights, new.nights)
    notes += [gap.text for gap in passed_over]
    if not any(case.ratio is not None or case.verdict in ("broken", "fixed") for case in verdicts):
        gaps.append(Gap(_NOTHING_IN_COMMON))
    nights = len(base.nights), len(new.nights)
    return Comparison(verdicts, overall, shifts, findings, gaps, notes, *nights, None, workloads)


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


def _gaps(base: list[Night], new: list[Night]) -> tuple[list[Gap], list[Gap]]:
    """Return the gaps that leave the comparison incomplete, and those that it can do without.

    A base may have bad nights, as long as one is whole.
    """

    is_one_shard = len(base) == len(new) == 1 and _are_one_shard(base[0], new[0])

    def by_night(nights: list[Night]) -> list[list[Gap]]:
        gaps = [run_gaps(night.runs) if is_one_shard else night_gaps(night) for night in nights]
        return gaps or [[Gap("either the base or the new results have no log")]]

    base_nights = by_night(base)
    gaps = [gap for night in by_night(new) for gap in night]
    passed_over = [gap for night in base_nights for gap in night]
    # A run of selected cases is not a whole night, however complete it is.
    are_parts = [night.is_rerun and _is_selection(night) for night in base] or [False]
    if all(own or is_part for own, is_part in zip(base_nights, are_parts, strict=True)):
        gaps, passed_over = gaps + passed_over, []
    return list({gap.text: gap for gap in gaps}.values()), passed_over


def _is_selection(night: Night) -> bool:
    return all(is_from_command_line(run.job or "") for run in night.runs)


def _are_one_shard(base: Night, new: Night) -> bool:
    """Return whether each night is one run of the same shard, and so lacks no sibling."""
    if len(base.runs) != 1 or len(new.runs) != 1:
        return False
    before, after = base.runs[0], new.runs[0]
    return bool(before.shards and after.shards) and before.shard == after.shard
