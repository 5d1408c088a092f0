"""Prints ``compare --between variant``."""

import shlex
from collections.abc import Iterator, Sequence

from runner import stats
from runner.analysis.changes import with_causes
from runner.analysis.names import case_namer, device_name, slower_by
from runner.analysis.variant_verdicts import VariantVerdict
from runner.analysis.variants import VariantComparison, counts_of, installation_changes
from runner.analysis.verdicts import VERDICTS
from runner.cli.columns import (
    case_columns,
    figure_column,
    key_column,
    place_columns,
    print_findings,
    print_warnings,
)
from runner.cli.junit import Check, junit_text
from runner.cli.render import Column, number, print_json
from runner.cli.terminal import emit
from runner.errors import ExitCode
from runner.model.outcomes import FAILURES
from runner.model.rows import Row
from runner.words import counted, percent

#: A longer table leaves out the cases that are the same, unless asked for all.
_SHORT_TABLE = 30


def print_variants(comparison: VariantComparison, everything: bool, output_format: str) -> ExitCode:
    """Print the comparison, and return its exit code."""
    print_warnings(comparison.warnings, comparison.gaps, output_format)
    if output_format == "json":
        cases = [case.as_row() for case in comparison.verdicts]
        print_json({"summary": comparison.summary, "cases": cases})
    elif output_format == "junit":
        emit(junit_text("gemm-runner compare", _checks(comparison), comparison.gaps))
    else:
        _print_table(comparison, everything, output_format)
    return comparison.exit_code


def _print_table(comparison: VariantComparison, everything: bool, output_format: str) -> None:
    lines = [f"INCOMPLETE: {gap.text}" for gap in comparison.gaps]
    for (base, new), own in comparison.pairs.items():
        lines += _lines(base, new, own, is_complete=not comparison.gaps)
    cases = comparison.verdicts
    if output_format == "csv":
        print_findings(lines, [case.as_row() for case in cases], [], output_format)
        return
    cases = sorted(cases, key=lambda case: (VERDICTS.index(case.verdict), -(case.ratio or 0)))
    if not everything and len(cases) > _SHORT_TABLE:
        cases = [case for case in cases if case.verdict != "same" or case.is_fault]
        lines.append("Unchanged cases are not shown. Add --all to list them.")
    for log in dict.fromkeys(str(case.info.path) for case in cases if case.verdict == "slower"):
        command = shlex.join(["gemm-runner", "export", log, "--to", "bug-report"])
        lines.append(f"To write a bug report: {command}")
    rows = [case.as_row() | {"why": _why(case)} for case in cases]
    print_findings(lines, rows, _columns(rows), output_format, ("base us", "label", "new us"))


def _lines(
    base: str, new: str, cases: Sequence[VariantVerdict], is_complete: bool
) -> Iterator[str]:
    """Yield the verdict on one variant against another, and what differs between them."""
    counts = counts_of(cases)
    tally = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items() if count)
    yield f"{new} compared with {base}. {_headline(base, cases, is_complete)}: {tally}."
    if ratios := [case.ratio for case in cases if case.ratio]:
        mean = slower_by(stats.geometric_mean(ratios))
        yield f"Overall, {new} is {mean} (geometric mean of {counted(len(ratios), 'case')})."
    if changes := installation_changes(cases):
        yield f"From {base} to {new}: {'; '.join(changes)}"
    elif ratios and not any(_runs_otherwise(case) for case in cases):
        yield f"{base} and {new} have the same versions, variables and kernels."


def _headline(base: str, cases: Sequence[VariantVerdict], is_complete: bool) -> str:
    faults = [case for case in cases if case.is_fault]
    if any(case.verdict in ("slower", "broken", "missing") for case in faults):
        return "Regressions"
    if faults:
        return "Results under their floor or with memory errors"
    if not is_complete:
        return "No verdict"
    if doubts := sum(case.is_in_doubt for case in cases):
        return f"Could not tell for {counted(doubts, 'case')}"
    if any(case.verdict == "unsure" for case in cases):
        return "No regression confirmed, but some cases are inconclusive"
    if any(case.base and case.base["status"] in FAILURES for case in cases):
        return f"Failures under {base} only"
    return "No regressions"


def _runs_otherwise(case: VariantVerdict) -> bool:
    keys = ("backend", "algorithm", "kernel", "n_batch", "grouping", "scale_layout")
    return any(change.key in keys for change in case.case_changes)


def _why(case: VariantVerdict) -> str:
    return with_causes(case.reason, () if case.verdict == "same" else case.case_changes)


def _columns(rows: Sequence[Row]) -> list[Column]:
    return [
        *place_columns(rows),
        key_column("label", "label"),
        *(column for column in case_columns(rows) if column.title != "variant"),
        key_column("variant", "variant"),
        figure_column("base us", "base_time_us"),
        figure_column("new us", "new_time_us"),
        Column("change", lambda row: percent(row["ratio"]) if row["ratio"] else "", right=True),
        key_column("verdict", "verdict"),
        key_column("why", "why"),
    ]


def _checks(comparison: VariantComparison) -> list[Check]:
    """Return a JUnit check for each case. A fault is a failure, and a doubt an error."""
    name = case_namer(case.row for case in comparison.verdicts)
    checks = []
    for case in comparison.verdicts:
        outcome, message = "skipped", f"{case.verdict} against {case.base_variant}"
        if case.ratio:
            times = f"{number(case.base_time_us)} -> {number(case.new_time_us)} us"
            outcome, message = "", f"{message}, {percent(case.ratio)} ({times})"
        if case.is_fault:
            outcome = "failure"
        elif case.is_in_doubt:
            outcome = "error"
        elif case.verdict == "unsure":
            outcome = "skipped"
        if note := with_causes(case.reason, case.installation_changes + case.case_changes):
            message += f": {note}"
        checks.append(Check(device_name(case.row), name(case.row), outcome or None, message))
    return checks
