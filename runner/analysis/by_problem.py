"""Holds unlike devices or backends against each other, problem by problem."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from runner import stats
from runner.analysis.names import model_name
from runner.analysis.nights import HISTORY_NIGHTS
from runner.analysis.pairing import method_difference
from runner.analysis.series import Series, grouped, merged
from runner.analysis.verdicts import case_row
from runner.model.outcomes import FAILURES, status_text
from runner.model.rows import Row
from runner.words import exact_size_text


@dataclass(frozen=True, slots=True)
class _Entry:
    """One way in which a side ran a problem: the median over its devices and nights."""

    series: Series
    time_us: float


def flops_of(row: Row) -> float:
    """Real operations in one call. Unlike ``Problem.flops``, it takes a row with gaps."""
    m, n, k, batch = (float(row.get(key) or 1) for key in ("m", "n", "k", "batch"))
    if row.get("op") == "geam":
        return (3 if row.get("beta") else 1) * m * n * batch
    if row.get("op") == "syrk":
        return n * (n + 1) * k * batch
    return (8 if str(row.get("a_type")).startswith("complex") else 2) * m * n * k * batch


def by_problem(base: Sequence[Series], new: Sequence[Series]) -> tuple[list[Row], Row]:
    """A row for each problem, each side with its best backend, and the totals."""
    olds, news = (grouped(side, lambda series: series.row["problem_id"]) for side in (base, new))
    rows = [_problem(olds.get(key, []), news.get(key, [])) for key in {**olds, **news}]
    both = [row for row in rows if row["ratio"] is not None]
    base_us, new_us = (
        sum(row["calls"] * row[key] for row in both) for key in ("base_time_us", "new_time_us")
    )
    work_both, work = (sum(r["calls"] * flops_of(r) for r in part) for part in (both, rows))
    return rows, {
        "geomean_ratio": stats.geometric_mean(row["ratio"] for row in both) if both else None,
        "base_total_us": base_us,
        "new_total_us": new_us,
        "weighted_ratio": new_us / base_us if both else None,
        "work_share": work_both / work if work else 0.0,
    }


def _entries(members: list[Series]) -> list[_Entry]:
    """Fastest first."""
    ways = grouped((s for s in members if s.ok), lambda s: (s.row["case_id"], s.row.get("timer")))
    entries = [
        _Entry(series, median(list(series.times_us.values())[-HISTORY_NIGHTS:]))
        for series in map(merged, ways.values())
    ]
    return sorted(entries, key=lambda entry: entry.time_us)


def _problem(olds: list[Series], news: list[Series]) -> Row:
    before, after = _entries(olds), _entries(news)
    fair = (
        (old, new)
        for new in after
        for old in before
        if not method_difference(old.series.row, new.series.row)
    )
    if pair := next(fair, None):
        old, new = pair
        ratio = new.time_us / old.time_us
        verdict = "slower" if ratio > 1.03 else "faster" if ratio < 1 / 1.03 else "same"
        row = case_row(new.series, verdict) | {"ratio": ratio}
        before, after = [old], [new]
    elif before and after:
        reason = method_difference(before[0].series.row, after[0].series.row)
        row = case_row(after[0].series, "incomparable", reason)
    else:
        failed = any(series.row["status"] in FAILURES for series in news)
        verdict = "new" if after else "broken" if failed else "missing"
        sides = (("base", before, olds), ("new", after, news))
        reasons = [f"{name} side: {_why(members)}" for name, timed, members in sides if not timed]
        row = case_row(after[0].series if after else (news or olds)[0], verdict, "; ".join(reasons))
    return row | {
        # Each backend and workspace of a problem repeats the job's count of calls.
        "calls": max(series.row.get("calls") or 1 for series in olds + news),
        "base_time_us": before[0].time_us if before else None,
        "new_time_us": after[0].time_us if after else None,
        "base_runs": len(before[0].series.times_us) if before else 0,
        "base_backend": before[0].series.row.get("backend") if before else None,
        "new_backend": after[0].series.row.get("backend") if after else None,
        "base_peak_fraction": before[0].series.row.get("peak_fraction") if before else None,
        "new_peak_fraction": after[0].series.row.get("peak_fraction") if after else None,
    }


def _why(members: list[Series]) -> str:
    worst = max(members, key=lambda series: series.row["status"] in FAILURES, default=None)
    return status_text(worst.row) if worst else "not run"


def side_names(base: Sequence[Series], new: Sequence[Series], key: str | None) -> tuple[str, str]:
    """The first thing that tells the sides apart: model, backend, workspace or ``key``."""
    for describe in (
        model_name,
        lambda row: str(row.get("backend")),
        lambda row: f"workspace {exact_size_text(row.get('workspace_bytes') or 0)}",
        lambda row: f"{key} {row.get(key)}" if key else "",
    ):
        one, other = (", ".join(sorted({describe(s.row) for s in side})) for side in (base, new))
        if one != other and one and other:
            return one, other
    return "base", "new"
