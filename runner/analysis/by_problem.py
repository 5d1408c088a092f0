"""Compares different device models or backends, problem by problem."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import median

from runner import stats
from runner.analysis.costs import uses_of_series
from runner.analysis.counterparts import ACROSS, by_counterpart
from runner.analysis.grouping import grouped
from runner.analysis.names import model_name
from runner.analysis.nights import HISTORY_NIGHTS
from runner.analysis.pairing import method_difference
from runner.analysis.series import Series, case_of, merged
from runner.analysis.side_by_side import Side, SideBySide, side_by_side
from runner.analysis.verdicts import CaseVerdict
from runner.analysis.workload_rows import are_layers
from runner.errors import InputError
from runner.model.operations import OPERATIONS
from runner.model.outcomes import FAILURES, outcome_text
from runner.model.precision import TYPES
from runner.model.rows import Row
from runner.model.workloads import step_settings
from runner.words import abbreviated, exact_size_text


@dataclass(frozen=True, kw_only=True)
class ProblemVerdict(CaseVerdict):
    """One problem of a comparison, each side with its best backend."""

    calls: int
    #: The real operations in one call.
    flops: float
    #: Each side's newest result of that backend. Empty for a side that has no time.
    base_row: Row
    new_row: Row

    def as_row(self) -> Row:
        return super().as_row() | {
            "calls": self.calls,
            "base_backend": self.base_row.get("backend"),
            "new_backend": self.new_row.get("backend"),
            "base_peak_fraction": self.base_row.get("peak_fraction"),
            "new_peak_fraction": self.new_row.get("peak_fraction"),
            "base_grouping": self.base_row.get("grouping"),
            "base_needs_host_sizes": self.base_row.get("needs_host_sizes"),
        }


@dataclass(frozen=True, slots=True)
class Totals:
    """The sums over the problems that both sides ran. Its fields are keys of the JSON summary."""

    #: The names of the two sides.
    base: str
    new: str
    geomean_ratio: float | None
    #: The times, weighted by calls, and their ratio. None for several steps of a model.
    base_total_us: float | None
    new_total_us: float | None
    weighted_ratio: float | None
    #: The share of all operations that these problems have.
    work_share: float


@dataclass(frozen=True, slots=True)
class _Entry:
    """One way in which a side ran a problem: the median over its devices and nights."""

    series: Series
    time_us: float


def flops_of(row: Row) -> float:
    """Return the real operations in one call, for a row that may have gaps.

    For an operation or a type of a newer release they come from the logged time and speed.
    For such an operation they are 0 if the row has no speed.
    """
    operation, a_type = OPERATIONS.get(row.get("op") or "gemm"), TYPES.get(row.get("a_type") or "")
    logged = 1e6 * (row.get("tflops") or 0.0) * (row.get("time_us") or 0.0)
    if operation is None or (a_type is None and logged):
        return logged
    m, n, k, batch = (row.get(key) or 1 for key in ("m", "n", "k", "batch"))
    is_complex = bool(a_type and a_type.part)
    each = operation.flops(m, n, k, has_beta=bool(row.get("beta")), is_complex=is_complex)
    return float(batch * each)


def compare_by_problem(
    base: Sequence[Series], new: Sequence[Series], between_key: str | None
) -> tuple[list[ProblemVerdict], Totals]:
    """Return a verdict for each problem, and the totals. Each side must have one model."""
    for name, side in (("base", base), ("new", new)):
        models = sorted({model_name(series.row) for series in side})
        if len(models) > 1:
            raise InputError(
                f"the {name} results come from several device models: {abbreviated(models)}. "
                "Choose two with --between device_name=A,B or --between arch=A,B, "
                "or set all side by side with --by workload"
            )
    olds, news = (by_counterpart(side, between_key) for side in (base, new))
    problems = [_problem(olds.get(key, []), news.get(key, [])) for key in {**olds, **news}]
    both = [each for each in problems if each.ratio]
    base_us = sum(each.calls * each.base_time_us for each in both if each.base_time_us)
    new_us = sum(each.calls * each.new_time_us for each in both if each.new_time_us)
    work_both, work = (sum(each.calls * each.flops for each in part) for part in (both, problems))
    ratios = [each.ratio for each in problems if each.ratio]
    totals = Totals(
        *_side_names(base, new, between_key),
        geomean_ratio=stats.geometric_mean(ratios) if both else None,
        base_total_us=base_us,
        new_total_us=new_us,
        weighted_ratio=new_us / base_us if both else None,
        work_share=work_both / work if work else 0.0,
    )
    if any(map(_has_several_steps, (base, new))):
        totals = replace(totals, base_total_us=None, new_total_us=None, weighted_ratio=None)
    return problems, totals


def _has_several_steps(side: Sequence[Series]) -> bool:
    """Return whether a side has a model's step and any other workload."""
    names = {name for series in side for name in series.row.get("workloads") or [""]}
    return len(names) > 1 and any(map(step_settings, names))


def compare_workloads_of(
    base: Sequence[Series], new: Sequence[Series], totals: Totals, between_key: str | None
) -> SideBySide | None:
    """Return each workload's totals on the two sides. None for a plain sweep of shapes."""
    if not are_layers(series.row for series in (*base, *new)):
        return None
    sides = [
        Side(name, uses_of_series(series, _usual_time_us))
        for name, series in ((totals.base, base), (totals.new, new))
    ]
    return side_by_side(sides, between=between_key)


def _usual_time_us(series: Series) -> float:
    return median(list(series.times_us.values())[-HISTORY_NIGHTS:])


def _entries(members: list[Series]) -> list[_Entry]:
    """Return each way in which these series ran their problem, the fastest first."""
    ways = grouped((s for s in members if s.ok), lambda s: (case_of(s.row), s.row.get("timer")))
    entries = [_Entry(series, _usual_time_us(series)) for series in map(merged, ways.values())]
    return sorted(entries, key=lambda entry: entry.time_us)


def _best_entries(olds: list[Series], news: list[Series]) -> tuple[_Entry | None, _Entry | None]:
    """Return the fastest two entries that were measured alike, or else each side's fastest."""
    before, after = _entries(olds), _entries(news)
    for new in after:
        for old in before:
            if not method_difference(old.series.row, new.series.row):
                return old, new
    return next(iter(before), None), next(iter(after), None)


def _problem(olds: list[Series], news: list[Series]) -> ProblemVerdict:
    old, new = _best_entries(olds, news)
    ratio = None
    if old and new:
        verdict, reason = "incomparable", method_difference(old.series.row, new.series.row)
        if not reason:
            ratio = new.time_us / old.time_us
            verdict = _speed_verdict(ratio)
    else:
        sides = (("base", old, olds), ("new", new, news))
        reason = "; ".join(_why(name, ran) for name, best, ran in sides if not best)
        if new:
            verdict = "new"
        elif any(series.row["status"] in FAILURES for series in news):
            verdict = "broken"
        else:
            verdict = "missing"
    return ProblemVerdict(
        new.series if new else (news or olds)[0],
        verdict,
        reason,
        ratio,
        base_time_us=old.time_us if old else None,
        new_time_us=new.time_us if new else None,
        base_runs=len(old.series.times_us) if old else 0,
        # Each backend and workspace of a problem repeats the job's count of calls.
        calls=max(series.row.get("calls") or 1 for series in olds + news),
        flops=max(flops_of(series.row) for series in olds + news),
        base_row=old.series.row if old else {},
        new_row=new.series.row if new else {},
    )


def _speed_verdict(ratio: float) -> str:
    if stats.is_tie(ratio):
        return "same"
    return "slower" if ratio > 1 else "faster"


def _why(side: str, members: list[Series]) -> str:
    """Return why a side has no time for a problem."""
    worst = max(members, key=lambda series: series.row["status"] in FAILURES, default=None)
    if worst is None:
        return f"not in the {side} results"
    return f"in the {side} results it {outcome_text(worst.row)}"


def _side_names(base: Sequence[Series], new: Sequence[Series], key: str | None) -> tuple[str, str]:
    """Return names from the first that tells the sides apart: model, backend, workspace, key."""
    describers: list[Callable[[Row], str]] = [
        model_name,
        lambda row: row.get("backend") or "the imported log",
        lambda row: f"workspace {exact_size_text(row.get('workspace_bytes') or 0)}",
    ]
    if key:
        # Such sides may well differ in their backends too, but the key is what was asked about.
        is_first = key.startswith("tag.") or key in (*ACROSS, "grouping")
        place = 0 if is_first else len(describers)
        describers.insert(place, lambda row: f"{key} {row.get(key)}")
    for describe in describers:
        one, other = (", ".join(sorted({describe(s.row) for s in side})) for side in (base, new))
        if one != other and one and other:
            return one, other
    return "base", "new"
