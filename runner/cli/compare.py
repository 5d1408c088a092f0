"""``gemm-runner compare``."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from runner.analysis.names import case_namer, device_name
from runner.cli.columns import (
    case_columns,
    figure_column,
    key_column,
    place_columns,
    print_findings,
    varies,
    where_option,
)
from runner.cli.junit import Check, junit_text
from runner.cli.options import parse_percentage
from runner.cli.render import Column, format_option, number, print_json
from runner.cli.terminal import emit, warn
from runner.errors import ExitCode
from runner.model.bulk import collector_paused
from runner.model.rows import Row
from runner.words import percent

if TYPE_CHECKING:
    from runner.analysis.compare import Comparison

#: A longer table leaves out the cases that did not change, unless asked for all.
_SHORT_TABLE = 30


def _fraction(
    _context: click.Context, _parameter: click.Parameter, text: str | None
) -> float | None:
    if text is None:
        return None
    change = parse_percentage(text, is_bare_percent=lambda number: number >= 1)
    if not 0 < change < 1e4:
        raise click.BadParameter(f"{text!r} is no change in time. Write one such as 5% or 0.05.")
    return change


@click.command("compare")
@click.argument(
    "logs", nargs=-1, required=True, metavar="BASE... NEW", type=click.Path(path_type=Path)
)
@click.option(
    "--threshold",
    callback=_fraction,
    metavar="CHANGE",
    help="The least change that counts, such as 5% or 0.05. Default: 10%, or 5% from three base "
    "runs and 3% from seven.",
)
@click.option(
    "--between",
    metavar="KEY[=A,B]",
    help="Compare two values of a key, within one log or across two: backend, workspace=0,128MiB.",
)
@click.option("--by-problem", is_flag=True, help="Compare as unlike machines, whatever they are.")
@where_option
@click.option(
    "--all", "everything", is_flag=True, help="List the unchanged cases in long tables too."
)
@format_option("junit")
@collector_paused()
def command(
    logs: tuple[Path, ...],
    threshold: float | None,
    between: str | None,
    by_problem: bool,
    conditions: tuple[str, ...],
    everything: bool,
    output_format: str,
) -> ExitCode:
    """Compare NEW with BASE. Each is a log or a folder of logs.

    Like devices are compared case by case; exits 1 if a case is slower, broken or missing, or a
    device is slower as a whole. Unlike devices or backends are compared problem by problem. Given
    one folder, compares its newest night with the earlier ones. Exits 3 if a log is incomplete or
    no case is in common.
    """
    from runner.analysis.compare import compare_logs
    from runner.analysis.select import parse_condition

    base, new = (logs[:-1], logs[-1:]) if len(logs) > 1 else (logs, ())
    where = [parse_condition(text) for text in conditions]
    comparison = compare_logs(
        base, new, threshold, where=where, between=between, by_problem=by_problem
    )
    for message in comparison.summary["warnings"] + comparison.summary["gaps"] * (
        output_format in ("json", "junit")
    ):
        warn(message)
    if output_format == "json":
        print_json({"summary": comparison.summary, "cases": comparison.cases})
    elif output_format == "junit":
        emit(junit_text("gemm-runner compare", _checks(comparison)))
    else:
        _print(comparison, everything or output_format == "csv", output_format)
    return comparison.exit_code


def _print(comparison: "Comparison", everything: bool, output_format: str) -> None:
    from runner.analysis.summaries import comparison_lines
    from runner.analysis.verdicts import VERDICTS

    summary, cases = comparison.summary, comparison.cases
    lines = comparison_lines(summary)
    if summary["mode"] == "problems":
        print_findings(lines, cases, _machine_columns(cases), output_format, ("label", "calls"))
        return
    columns = _run_columns(cases, lines)
    if output_format != "csv":
        cases = sorted(cases, key=lambda c: (VERDICTS.index(c["verdict"]), -(c["ratio"] or 0)))
    if not everything and len(cases) > _SHORT_TABLE:
        # A time that is the same may still be under its floor.
        cases = [c for c in cases if c["verdict"] != "same" or (c["reason"] and c["ratio"])]
        lines.append("The table leaves out the cases that are the same; --all lists them.")
    spare = ("base us", "label", *["backend"] * (not varies(cases, "backend")), "new us")
    print_findings(lines, cases, columns, output_format, spare)


def _run_columns(cases: list[Row], lines: list[str]) -> list[Column]:
    """Adds to ``lines`` what changed for every case, which the rows then need not repeat."""
    timed = [case["changes"] for case in cases if case["ratio"] is not None]
    shared = (
        [c for c in timed[0] if all(c in changes for changes in timed)] if len(timed) > 1 else []
    )
    if shared:
        lines.append(f"Changed for every case: {'; '.join(shared)}")

    def note(case: Row) -> str:
        changes = [] if case["verdict"] == "same" else case["changes"]
        return _note(case | {"changes": [change for change in changes if change not in shared]})

    return [
        *place_columns(cases),
        key_column("label", "label"),
        *case_columns(cases),
        figure_column("base us", "base_time_us"),
        figure_column("new us", "new_time_us"),
        Column("change", lambda case: percent(case["ratio"]) if case["ratio"] else "", right=True),
        key_column("verdict", "verdict"),
        Column("why", note, optional=True),
    ]


def _machine_columns(cases: list[Row]) -> list[Column]:
    def winner(case: Row) -> str:
        side = {"faster": "new", "slower": "base"}.get(case["verdict"])
        if side and varies(cases, "base_backend", "new_backend"):
            return f"{side} ({case[f'{side}_backend']})"
        return side or ("tie" if case["ratio"] else f"{case['verdict']}: {case['reason']}")

    return [
        key_column("label", "label"),
        *(column for column in case_columns(cases) if column.title != "backend"),
        *[Column("calls", lambda case: str(case["calls"]), right=True)] * varies(cases, "calls"),
        figure_column("base us", "base_time_us"),
        figure_column("new us", "new_time_us"),
        figure_column("new/base", "ratio"),
        Column("faster", winner),
    ]


def _note(case: Row) -> str:
    return "; ".join(filter(None, [case["reason"], *case["changes"]]))


def _checks(comparison: "Comparison") -> list[Check]:
    """The report fails exactly when the command does."""
    from runner.analysis.verdicts import REGRESSIONS

    summary, name = comparison.summary, case_namer(comparison.cases)
    failing = ("broken",) if summary["mode"] == "problems" else REGRESSIONS
    checks = []
    for case in comparison.cases:
        outcome = "failure" if case["verdict"] in failing else None if case["ratio"] else "skipped"
        message = case["verdict"]
        if case["ratio"]:
            times = f"{number(case['base_time_us'])} -> {number(case['new_time_us'])} us"
            message += f" {percent(case['ratio'])} ({times})"
        message = ": ".join(filter(None, [message, _note(case)]))
        checks.append(Check(device_name(case), name(case), outcome, message))
    for shift in summary.get("shifts", ()):
        outcome = "failure" if shift["ratio"] > 1 else None
        checks.append(Check(device_name(shift), "all cases", outcome, percent(shift["ratio"])))
    if comparison.exit_code == ExitCode.FINDINGS and all(c.outcome != "failure" for c in checks):
        checks.append(Check("logs", "results", "failure", "a result failed or is under its floor"))
    return checks + [Check("logs", "complete", "error", gap) for gap in summary["gaps"]]
