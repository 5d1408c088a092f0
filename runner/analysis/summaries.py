"""Says what a comparison, a fleet or a trend comes to. The commands and the page share it."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import TYPE_CHECKING

from runner import stats
from runner.analysis.by_problem import Totals
from runner.analysis.changes import with_causes
from runner.analysis.comparison import Comparison, Sensitivity
from runner.analysis.findings import Finding, Gap, count_suspects
from runner.analysis.names import (
    age_name,
    date_name,
    day_name,
    device_name,
    slower_by,
    speed_against,
    time_name,
)
from runner.analysis.verdicts import REGRESSIONS
from runner.analysis.workload_comparison import pair_line
from runner.model.outcomes import is_unchecked
from runner.words import abbreviated, counted, percent

if TYPE_CHECKING:
    from runner.analysis.fleet import Fleet
    from runner.analysis.trend import Trend

TOO_NOISY = "Too noisy to tell"
_MOST_WORKLOADS = 16


def none_confirmed(suspects: int) -> str:
    """Return the text that replaces an all-clear while there are suspects."""
    return f"none confirmed; {counted(suspects, 'suspect')}"


def _gap_lines(gaps: Sequence[Gap]) -> list[str]:
    return [f"INCOMPLETE: {gap.text}" for gap in gaps]


def comparison_lines(comparison: Comparison) -> list[str]:
    """Return the gaps, the verdict, and what the verdict rests on."""
    lines = _gap_lines(comparison.gaps)
    if comparison.fleet:
        assert isinstance(comparison.overall, Sensitivity)
        verdict, *rest = _case_lines(comparison, comparison.overall)
        return [*lines, verdict, *finding_lines(comparison.fleet, comparison.findings), *rest]
    lines += [f"Fault: {each.text}" for each in comparison.findings if each.kind == "unfit"]
    if isinstance(comparison.overall, Totals):
        return lines + _problem_lines(comparison, comparison.overall)
    return [*lines, *_case_lines(comparison, comparison.overall)]


def _overall_verdict(comparison: Comparison) -> str:
    slowed = any(shift.is_slowdown for shift in comparison.shifts)
    if slowed or any(comparison.counts[verdict] for verdict in REGRESSIONS):
        return "Regressions"
    if comparison.gaps:
        return "No verdict"
    if any(case.series.has_flag("memory_errors") for case in comparison.verdicts):
        return "Uncorrectable memory errors"
    if any(case.series.has_flag("memory_repair_failed") for case in comparison.verdicts):
        return "Bad memory still in use"
    if any(finding.kind == "unfit" for finding in comparison.findings):
        return "Unfit"
    if any(case.series.has_flag("under_floor") for case in comparison.verdicts):
        return "Results below min_tflops"
    if comparison.exit_code:
        return "Findings"
    return reservation(comparison.findings, comparison.counts["incomparable"]) or _all_clear(
        "No regressions", any(is_unchecked(case.series.row) for case in comparison.verdicts)
    )


def reservation(findings: Sequence[Finding], incomparable: int = 0) -> str | None:
    """Return the text that replaces an all-clear, where there is no fault but some doubt."""
    if any(each.kind == "too_noisy" for each in findings):
        return TOO_NOISY
    if suspects := count_suspects(findings):
        return f"Findings: {none_confirmed(suspects)}"
    return f"No verdict on {counted(incomparable, 'case')}" if incomparable else None


def _all_clear(text: str, has_unchecked: bool) -> str:
    return f"{text} in speed, but some results were not checked" if has_unchecked else text


def _case_lines(comparison: Comparison, sensitivity: Sensitivity) -> Iterator[str]:
    counts, ratios = comparison.counts, comparison.ratios
    tally = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items() if count)
    if slowed := sum(shift.is_slowdown for shift in comparison.shifts):
        tally = f"{counted(slowed, 'device')} slower as a whole; {tally}"
    yield f"{_overall_verdict(comparison)}: {tally or 'no cases'}."
    for shift in comparison.shifts:
        if comparison.fleet and shift.is_slowdown:
            continue  # It is among the findings.
        how = f"{slower_by(shift.ratio)} as a whole, over {counted(shift.cases, 'case')}"
        yield with_causes(f"{device_name(shift.series.row)} is {how}", shift.changes) + "."
    if ratios:
        yield (
            f"The median change in time is {percent(median(ratios))} (ratio {median(ratios):.4f}) "
            f"over {counted(len(ratios), 'pair')} of results. A typical case must change by "
            f"{sensitivity.detectable:.1%} to count as slower or faster."
        )
    if sensitivity.noise_known:
        yield (
            f"Run-to-run noise was estimated from {counted(comparison.base_nights, 'base night')}."
        )
    elif ratios:
        yield (
            "Run-to-run noise is unknown, so a change may be chance. To confirm one, give "
            "three or more base runs, or use run --baseline."
        )


def _total_lines(comparison: Comparison, totals: Totals) -> list[str]:
    """Return a sentence for each workload that both sides have. They are never added together."""
    base, new = totals.base, totals.new
    lines = comparison.workloads.lines if comparison.workloads else []
    shared = [line for line in lines if line.cells[1].ratio]
    closing = "This is GEMM time, not the speed of a model."
    if len(shared) <= 1 and totals.base_total_us and totals.new_total_us:
        return [
            f"Weighted by calls, {new} is "
            f"{speed_against(totals.new_total_us / totals.base_total_us)} {base} "
            f"({time_name(totals.new_total_us)} against {time_name(totals.base_total_us)}). "
            f"{closing}"
        ]
    sentences = [pair_line(line, base, new) for line in lines[:_MOST_WORKLOADS]]
    if len(lines) > _MOST_WORKLOADS:
        closing = f"--by workload lists all {len(lines):,} workloads. {closing}"
    if any(each.ratio is None and each.series.row.get("pad_sizes") for each in comparison.verdicts):
        closing += (
            " A GEMM that only one of the two padded counts in both totals, but has no ratio of "
            "its own."
        )
    return [*sentences, closing]


def _problem_lines(comparison: Comparison, totals: Totals) -> list[str]:
    if not comparison.ratios:
        return []
    new, counts = totals.new, comparison.counts
    return [
        *_total_lines(comparison, totals),
        f"The geometric mean of the time ratios is {totals.geomean_ratio:.3g}. {new} is faster "
        f"on {counted(counts['faster'], 'problem')}, slower on {counts['slower']:,}, and within "
        f"{stats.SMALLEST_FRACTION:.0%} on {counts['same']:,}.",
        f"Both ran {len(comparison.ratios):,} of {counted(len(comparison.verdicts), 'problem')}, "
        f"with {totals.work_share:.1%} of the FLOPs. A difference in speed here does not count as "
        "a regression.",
    ]


def age_line(fleet: "Fleet", until: str = "ago") -> str:
    """Return how old the newest complete run is. ``until`` follows the age."""
    if fleet.age_s is None:
        return "No run is complete."
    return f"The newest complete run ended {age_name(fleet.age_s)} {until}."


def fleet_size(fleet: "Fleet") -> str:
    return f"{counted(len(fleet.scores), 'device')} on {counted(fleet.hosts, 'host')}"


def finding_lines(fleet: "Fleet", findings: Sequence[Finding]) -> list[str]:
    """Return the devices to drain, and a line for each fault and remark."""
    lines = [f"Drain: {abbreviated(fleet.drain, 64)}"] if fleet.drain else []
    faults = (each for each in findings if each.is_fault)
    lines += [f"{each.kind.replace('_', ' ').capitalize()}: {each.text}" for each in faults]
    return lines + [f"Remark: {each.text}" for each in findings if not each.is_fault]


def fleet_lines(fleet: "Fleet") -> list[str]:
    """Return the gaps, the devices to drain, each finding, and what was looked at."""
    lines = _gap_lines(fleet.gaps)
    if not fleet.exit_code:
        has_unchecked = any(device.unchecked for device in fleet.scores)
        verdict = reservation(fleet.findings) or _all_clear("Nothing stands out", has_unchecked)
        lines.append(f"{verdict}.")
    lines += finding_lines(fleet, fleet.findings)
    if fleet.started is not None:
        nights = len(fleet.evidence.earlier)
        earlier = counted(nights, "earlier night") if nights else "no earlier night"
        lines.append(
            f"The logs cover {fleet_size(fleet)}, as of {date_name(fleet.started)} UTC, with "
            f"{earlier} to compare with."
        )
    return [*lines, age_line(fleet)]


def trend_lines(trend: "Trend") -> list[str]:
    """Return the gaps, the count of events, and the nights that were searched."""
    lines = _gap_lines(trend.gaps)
    if trend.events:
        standing = counted(sum(event.standing for event in trend.events), "slowdown")
        lines.append(f"{counted(len(trend.events), 'change')}; {standing} still in effect.")
    elif not trend.has_enough_nights:
        lines.append(
            "There is too little history to find a step in speed. That takes six nights of a case."
        )
    elif not trend.exit_code and not count_suspects(trend.findings):
        lines.append("No step or drift in speed was found.")
    lines += finding_lines(trend.fleet, trend.findings)
    if nights := trend.nights:
        first, last = (day_name(night.started) for night in (nights[0], nights[-1]))
        days = first if first == last else f"{first} to {last}"
        lines.append(
            f"{counted(trend.results, 'result')} in {counted(len(nights), 'night')}, {days} (UTC)."
        )
    if trend.incomplete_earlier_runs:
        lines.append(f"Incomplete earlier runs: {trend.incomplete_earlier_runs:,}.")
    return lines
