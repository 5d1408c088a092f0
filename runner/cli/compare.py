"""``gemm-runner compare``."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from runner.analysis.names import case_namer, device_name, grouping_text
from runner.cli.columns import (
    accept_option,
    by_option,
    case_columns,
    figure_column,
    key_column,
    place_columns,
    print_findings,
    print_warnings,
    varies,
    where_option,
)
from runner.cli.examples import examples
from runner.cli.junit import Check, junit_text
from runner.cli.options import parse_percentage
from runner.cli.render import Column, format_option, number, print_json
from runner.cli.terminal import emit
from runner.errors import ExitCode, InputError
from runner.model.bulk import collector_paused
from runner.model.rows import Row
from runner.words import percent

if TYPE_CHECKING:
    from runner.analysis.comparison import Comparison

#: A longer table leaves out the cases that did not change, unless asked for all.
_SHORT_TABLE = 30


def _fraction(
    _context: click.Context, _parameter: click.Parameter, text: str | None
) -> float | None:
    """Read ``--threshold``. A bare number from 1 up is a percentage, and below that a fraction."""
    if text is None:
        return None
    change = parse_percentage(text, is_bare_percent=lambda number: number >= 1)
    if not 0 < change < 1e4:
        raise click.BadParameter(f"{text!r} is not a percentage. Write one such as 5% or 0.05.")
    return change


@click.command(
    "compare",
    epilog=examples(
        "compare before.jsonl after.jsonl",
        "compare results --between backend=rocblas,hipblaslt",
        "compare mi300x.jsonl h200.jsonl --by workload",
    ),
)
@click.argument(
    "logs", nargs=-1, required=True, metavar="BASE... NEW", type=click.Path(path_type=Path)
)
@click.option(
    "--threshold",
    callback=_fraction,
    metavar="CHANGE",
    help="Ignore changes smaller than this, such as 5% or 0.05. The default is 10%. It falls to 5%"
    " once the base has three runs, and to 3% with seven.",
)
@click.option(
    "--between",
    metavar="KEY[=A,B]",
    help="Compare two values of a key, within one log or across two, such as backend, tag.rocm or "
    "workspace=0,128MiB. The key variant compares each of a run's variants with the first.",
)
@click.option(
    "--by-problem",
    is_flag=True,
    help="Show which side is faster at each problem, as for different GPU models, instead of "
    "looking for regressions.",
)
@by_option(
    "Show the total time of each workload or label, with a column for each log. With "
    "--between, there is a column for each value instead, as in --by workload --between "
    "precision."
)
@where_option
@accept_option
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="List the unchanged cases too, even if the table is long.",
)
@format_option("junit")
@collector_paused()
def command(
    logs: tuple[Path, ...],
    threshold: float | None,
    between: str | None,
    by_problem: bool,
    by_keys: list[str],
    conditions: tuple[str, ...],
    accept_s: float | None,
    everything: bool,
    output_format: str,
) -> ExitCode:
    """Compare the results in NEW with those in BASE. Each is a log or a folder of logs.

    GPUs of the same model are compared case by case. The exit code is then 1 if a case is slower,
    broken or missing, or if a GPU is slower overall. For different models or backends, the table
    shows which is faster at each problem.

    If you give only one folder, its newest results are compared with their history, and the
    findings and the exit code are those of fleet.

    The exit code is 3 if a log is incomplete, or if the two sides have no case in common.
    """
    from runner.analysis.compare import compare_logs
    from runner.analysis.select import parse_condition
    from runner.analysis.variants import chosen_variants, compare_variants

    base, new = (logs[:-1], logs[-1:]) if len(logs) > 1 else (logs, ())
    where = [parse_condition(text) for text in conditions]
    source = click.get_current_context().get_parameter_source("accept_s")
    if source is click.core.ParameterSource.COMMANDLINE and (
        new or between or by_problem or by_keys
    ):
        raise InputError(
            "--accept applies only when one folder is compared with its own history. "
            "Give just that folder, or leave out --accept."
        )
    if by_keys:
        from runner.analysis.workload_comparison import compare_workloads
        from runner.cli.compare_workloads import print_workloads

        if threshold or output_format == "junit":
            flag = "--threshold" if threshold else "--format junit"
            raise InputError(f"--by shows totals, not verdicts on cases. Leave out {flag}.")
        totals = compare_workloads(logs, by_keys, where, between)
        return print_workloads(totals, by_keys, output_format)
    if (variants := chosen_variants(between)) is not None:
        from runner.cli.compare_variants import print_variants

        judged = compare_variants(logs, variants, threshold, where)
        return print_variants(judged, everything, output_format)
    comparison = compare_logs(
        base, new, threshold, where=where, between=between, by_problem=by_problem, accept_s=accept_s
    )
    print_warnings(comparison.warnings, comparison.gaps, output_format)
    if output_format == "json":
        print_json({"summary": comparison.summary, "cases": comparison.cases})
    elif output_format == "junit":
        emit(junit_text("gemm-runner compare", _checks(comparison), comparison.gaps))
    else:
        _print(comparison, everything or output_format == "csv", output_format)
    return comparison.exit_code


def _print(comparison: "Comparison", everything: bool, output_format: str) -> None:
    from runner.analysis.by_problem import Totals
    from runner.analysis.changes import shared_changes
    from runner.analysis.summaries import comparison_lines
    from runner.analysis.verdicts import VERDICTS

    cases, lines = comparison.cases, comparison_lines(comparison)
    if isinstance(totals := comparison.overall, Totals):
        columns = _problem_columns(cases, *_headings(cases, totals.base, totals.new))
        print_findings(lines, cases, columns, output_format, ("label", "calls"))
        return
    timed = [case.changes for case in comparison.verdicts if case.ratio is not None]
    shared = [str(change) for change in shared_changes(timed)] if len(timed) > 1 else []
    if shared:
        lines.append(f"Changed for every case: {'; '.join(shared)}")
    columns = _case_columns(cases, shared)
    if output_format != "csv":
        cases = sorted(cases, key=lambda c: (VERDICTS.index(c["verdict"]), -(c["ratio"] or 0)))
    if not everything and len(cases) > _SHORT_TABLE:
        # A time that is the same may still be under its floor.
        cases = [c for c in cases if c["verdict"] != "same" or (c["reason"] and c["ratio"])]
        lines.append("Unchanged cases are not shown. Add --all to list them.")
    spare = ["base us", "label", "backend", "new us"]
    if varies(cases, "backend"):
        spare.remove("backend")
    print_findings(lines, cases, columns, output_format, spare)


def _case_columns(cases: list[Row], shared: list[str]) -> list[Column]:
    """Return the columns for like devices. No row repeats the changes that are ``shared``."""

    def why(case: Row) -> str:
        parts = [case["reason"]]
        if case["verdict"] != "same":
            parts += [change for change in case["changes"] if change not in shared]
        return "; ".join(filter(None, parts))

    return [
        *place_columns(cases),
        key_column("label", "label"),
        *case_columns(cases),
        figure_column("base us", "base_time_us"),
        figure_column("new us", "new_time_us"),
        Column("change", lambda case: percent(case["ratio"]) if case["ratio"] else "", right=True),
        key_column("verdict", "verdict"),
        Column("why", why, optional=True),
    ]


def _headings(cases: list[Row], base: str, new: str) -> tuple[str, str]:
    """Return the sides' names if they are backends. Others, such as a GPU's, are too long."""
    backends = {case[key] for case in cases for key in ("base_backend", "new_backend")}
    return (base, new) if {base, new} <= backends else ("base", "new")


def _problem_columns(cases: list[Row], base: str, new: str) -> list[Column]:
    """Return the columns for unlike devices or backends, given the names of the two sides."""
    backends_vary = varies(cases, "base_backend", "new_backend")

    def winner(case: Row) -> str:
        if not case["ratio"]:
            return f"{case['verdict']}: {case['reason']}"
        if case["verdict"] == "same":
            return "tie"
        side = {"faster": "new", "slower": "base"}[case["verdict"]]
        name, backend = {"base": base, "new": new}[side], case[f"{side}_backend"]
        return f"{name} ({backend})" if backends_vary and backend != name else name

    columns = [key_column("label", "label")]
    columns += [
        column for column in case_columns(cases) if column.title not in ("backend", "groups")
    ]
    columns.append(Column(f"{base} groups", _base_grouping, optional=True))
    columns.append(Column(f"{new} groups", _new_grouping, optional=True))
    if varies(cases, "calls"):
        columns.append(Column("calls", lambda case: str(case["calls"]), right=True))
    return [
        *columns,
        figure_column(f"{base} us", "base_time_us"),
        figure_column(f"{new} us", "new_time_us"),
        figure_column(f"{new}/{base}", "ratio"),
        Column("faster", winner),
    ]


def _base_grouping(case: Row) -> str:
    return grouping_text({key: case[f"base_{key}"] for key in ("grouping", "needs_host_sizes")})


def _new_grouping(case: Row) -> str:
    return grouping_text(case) if case["new_time_us"] else ""


def _checks(comparison: "Comparison") -> list[Check]:
    """Return a JUnit check for each case and each shift. Some fail if the command exits 1."""
    from runner.analysis.changes import with_causes
    from runner.analysis.findings import Severity
    from runner.analysis.verdicts import REGRESSIONS, VERDICTS

    name = case_namer(case.series.row for case in comparison.verdicts)
    failing = ("broken",) if comparison.is_by_problem else REGRESSIONS
    checks = []
    for case in comparison.verdicts:
        row, message = case.series.row, case.verdict
        outcome = None if case.ratio else "skipped"
        if case.verdict in failing and (not comparison.fleet or comparison.fleet.faults):
            outcome = "failure"
        if case.ratio:
            times = f"{number(case.base_time_us)} -> {number(case.new_time_us)} us"
            message += f" {percent(case.ratio)} ({times})"
        if note := with_causes(case.reason, case.changes):
            message += f": {note}"
        checks.append(Check(device_name(row), name(row), outcome, message))
    for shift in comparison.shifts:
        outcome = "failure" if shift.is_slowdown else None
        device = device_name(shift.series.row)
        checks.append(Check(device, "all cases", outcome, percent(shift.ratio)))
    # The cases show a comparison's own findings, but not a folder's, nor those of a check.
    shown = () if comparison.fleet else (*VERDICTS, "slower_as_a_whole")
    for each in comparison.findings:
        if each.kind not in shown and each.severity in (Severity.FAULT, Severity.SUSPECT):
            outcome = "failure" if each.is_fault else "skipped"
            checks.append(Check(each.host or "logs", each.kind, outcome, each.text))
    return checks
