"""``compare``: run against run, run against history, machine against machine."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from runner.analysis.by_problem import by_problem, side_names
from runner.analysis.names import model_name
from runner.analysis.nights import Night, night_gaps, recent, split_newest
from runner.analysis.pairing import pair_up, unknown_methods
from runner.analysis.select import Condition, alternatives
from runner.analysis.series import Series, alike, model_of, only
from runner.analysis.store.history import History, open_histories
from runner.analysis.verdicts import (
    KNOWN_NOISE_NIGHTS,
    REGRESSIONS,
    VERDICTS,
    judge,
    missing_cases,
)
from runner.errors import ExitCode, InputError
from runner.model.bulk import collector_paused
from runner.model.outcomes import is_finding
from runner.model.rows import Row
from runner.words import abbreviated, counted


@dataclass(frozen=True, slots=True)
class Comparison:
    """``summary`` and ``cases`` are what ``compare --format json`` prints."""

    summary: Row
    cases: list[Row]
    exit_code: ExitCode


@dataclass(frozen=True, slots=True)
class Side:
    series: list[Series]
    nights: list[Night]
    #: Named by the user, and not just the newest night of a folder.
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
    """No run is its own base, unless it is all there is."""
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
    before, after, chosen = recent(before), recent(after), after is newer.nights
    return [Side(older.series(before), before), Side(newer.series(after), after, chosen)], warnings


def _only(side: Side, conditions: Sequence[Condition]) -> Side:
    return replace(side, series=only(side.series, conditions))


def compare_sides(
    base: Side,
    new: Side,
    threshold: float | None = None,
    unlike: bool = False,
    warnings: Sequence[str] = (),
    between_key: str | None = None,
) -> Comparison:
    notes = list(warnings)
    if unlike or _unlike(base.series, new.series):
        cases, summary = _machines(base.series, new.series, between_key)
        failed = [s for s in base.series + new.series if is_finding(s.row)]
        if failed:
            notes.append(f"{counted(len(failed), 'result')} failed or fell under a floor")
        found = bool(failed)
    else:
        cases, summary = _runs(base.series, new, threshold, notes)
        found = (
            any(case["verdict"] in REGRESSIONS for case in cases)
            or any(shift["ratio"] > 1 for shift in summary["shifts"])
            or any(is_finding(series.row) for series in new.series)
        )
    if unknown := unknown_methods([s.row for s in base.series + new.series if s.ok]):
        notes.append(
            f"{', '.join(unknown)} unknown for some results, as for imported ones: "
            "a difference in time may come from the method"
        )
    counts = Counter(case["verdict"] for case in cases)
    ratios = [case["ratio"] for case in cases if case["ratio"] is not None]
    gaps = _gaps(base.nights, new.nights, notes)
    if not ratios and not counts["broken"] + counts["fixed"]:
        gaps.append("the two sides have no comparable case in common")
    code = ExitCode.CANNOT_RUN if gaps else ExitCode.FINDINGS if found else ExitCode.OK
    summary |= {
        "median_ratio": median(ratios) if ratios else None,
        "pairs": len(ratios),
        "counts": {verdict: counts[verdict] for verdict in VERDICTS},
        "base_nights": len(base.nights),
        "new_nights": len(new.nights),
        "complete": not gaps,
        "gaps": gaps,
        "warnings": notes,
        "exit_code": int(code),
    }
    return Comparison(summary, cases, code)


def _unlike(base: list[Series], new: list[Series]) -> bool:
    """Whether the sides share no model of device, or no backend."""
    if not base or not new:
        return False
    olds, news = ({model_of(series.row) for series in side} for side in (base, new))
    if not any(alike(old, other) for old in olds for other in news):
        return True
    before, after = ({series.row.get("backend") for series in side} for side in (base, new))
    cases = {series.row["case_id"] for series in base}
    known = not {None, "auto"} & (before | after)
    return known and not before & after and not any(s.row["case_id"] in cases for s in new)


def _machines(
    base: list[Series], new: list[Series], between_key: str | None
) -> tuple[list[Row], Row]:
    for name, side in (("base", base), ("new", new)):
        models = sorted({model_name(series.row) for series in side})
        if len(models) > 1:
            raise InputError(
                f"the {name} side has several models of device: {abbreviated(models)}. "
                "Choose two with --between device_name=A,B or --between arch=A,B"
            )
    cases, totals = by_problem(base, new)
    base_name, new_name = side_names(base, new, between_key)
    return cases, {"mode": "problems", "base": base_name, "new": new_name, **totals}


def _runs(
    base: list[Series], new: Side, threshold: float | None, notes: list[str]
) -> tuple[list[Row], Row]:
    pairs = pair_up(base, new.series)
    cases, shifts = judge(pairs, threshold)
    missing, ignored = missing_cases(base, pairs, new.chosen)
    if ignored:
        notes.append(f"the new side is one host, so these were left out: {abbreviated(ignored)}")
    timed = [case for case in cases if case["ratio"] is not None]
    known = bool(timed) and median(case["base_runs"] for case in timed) >= KNOWN_NOISE_NIGHTS
    return cases + missing, {
        "mode": "history" if known else "runs",
        "noise_known": known,
        "threshold": threshold,
        "detectable": median(case["detectable"] for case in timed) if timed else None,
        "shifts": shifts,
    }


def _gaps(base: list[Night], new: list[Night], notes: list[str]) -> list[str]:
    """What keeps the comparison from being whole. A history may have bad nights in it."""

    def lacks(nights: list[Night]) -> list[list[str]]:
        return [night_gaps(night) for night in nights] or [["there is no log on one side"]]

    old_gaps, new_gaps = lacks(base), lacks(new)
    if len(base) == len(new) == 1 and _shards(base[0]) == _shards(new[0]) != set():
        # One shard against the same shard of another night lacks no sibling.
        old_gaps, new_gaps = (lacks([replace(side[0], silent=())]) for side in (base, new))
    gaps = [gap for night in new_gaps for gap in night]
    (gaps if all(old_gaps) else notes).extend(gap for night in old_gaps for gap in night)
    return list(dict.fromkeys(gaps))


def _shards(night: Night) -> set[int | None]:
    return {run.shard for run in night.runs if run.shards} if len(night.runs) == 1 else set()
