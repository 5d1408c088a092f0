"""``gemm-runner show``: results as a table, or in a form for other programs."""

import contextlib
import io
from collections.abc import Sequence
from pathlib import Path

import click

from runner.analysis.names import case_namer, device_name
from runner.cli.columns import (
    case_columns,
    figure_column,
    key_column,
    logs_argument,
    place_columns,
    print_table,
    refuse_to_replace_log,
    varies,
    where_option,
)
from runner.cli.junit import Check, junit_text
from runner.cli.render import Column, format_option, number
from runner.cli.terminal import emit, say, warn
from runner.errors import ExitCode, InputError
from runner.files import publish
from runner.model.outcomes import FAILURES, is_finding, status_text
from runner.model.rows import Row

_BY_SUFFIX = {
    ".csv": "csv",
    ".json": "json",
    ".md": "markdown",
    ".xml": "junit",
    ".parquet": "parquet",
}


@click.command("show")
@logs_argument
@where_option
@click.option(
    "--sort", multiple=True, metavar="KEYS", help="Order by keys; - descends: precision,-tflops."
)
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Keep the first N rows.")
@format_option("junit", "parquet")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write to this file. Its ending sets the format: .csv, .json, .md, .xml or .parquet.",
)
def command(
    logs: tuple[Path, ...],
    conditions: tuple[str, ...],
    sort: tuple[str, ...],
    limit: int | None,
    output_format: str,
    output: Path | None,
) -> ExitCode:
    """Show the results in LOGS, which are files or folders.

    Exits 1 if a result that matches is wrong, failed or under its floor, and 3 if a log is
    incomplete.
    """
    from runner.analysis.nights import shortfalls
    from runner.analysis.select import in_order, matching, parse_condition, parse_order
    from runner.analysis.store.parquet import Spool
    from runner.logs.read import Log
    from runner.logs.runs import gather

    tests, order = [parse_condition(text) for text in conditions], parse_order(sort)
    if output and output_format == "table":
        output_format = _BY_SUFFIX.get(output.suffix.lower(), "table")
    if output and output.suffix.lower() in (".xls", ".xlsx"):
        raise InputError(f"-o {output}: for a spreadsheet, end the name in .csv")
    if output_format == "parquet" and not output:
        raise InputError("Parquet is not text. Name a file for it: -o results.parquet")
    refuse_to_replace_log(output, logs)

    with Spool() as spool:

        def keep(log: Log) -> tuple[bool, list[Row], Path | None]:
            rows = matching(log.results, tests)
            found = any(map(is_finding, rows))
            return (
                (found, [], spool.add(rows)) if output_format == "parquet" else (found, rows, None)
            )

        gathered = gather(logs, keep)
        gaps = shortfalls(gathered)
        for message in gathered.warnings + gaps:
            warn(message)
        if output and output_format == "parquet":
            parts = [part for _, (_, _, part) in gathered.runs if part]
            say(f"wrote {spool.write(parts, output, order, limit):,} results to {output}")
        else:
            rows = in_order([row for _, (_, kept, _) in gathered.runs for row in kept], order)
            if tests and not rows:
                warn("no result matches")
            # A filter may leave one device's rows, and the reader must still learn whose.
            _deliver(rows[:limit], output_format, gaps, output, name_device=bool(tests or limit))
    regressions = [f"{run.host}: {line}" for run in gathered.infos for line in run.regressions]
    for line in regressions:
        say(f"regression: {line}")
    if gaps:
        return ExitCode.CANNOT_RUN
    found = any(kept[0] for _, kept in gathered.runs) or (regressions and not tests)
    return ExitCode.FINDINGS if found else ExitCode.OK


def _deliver(
    rows: list[Row], output_format: str, gaps: list[str], output: Path | None, name_device: bool
) -> None:
    if not output:
        print_results(rows, output_format, gaps, name_device)
        return
    with contextlib.redirect_stdout(io.StringIO()) as text:
        print_results(rows, output_format, gaps, name_device)
    publish(output, text.getvalue())


def print_results(
    rows: Sequence[Row], output_format: str, gaps: Sequence[str] = (), name_device: bool = False
) -> None:
    """Print ``result`` rows. In JUnit each of ``gaps``, what did not run, is an error."""
    if output_format == "junit":
        name = case_namer(rows)
        checks = [Check(device_name(row), name(row), _outcome(row), _message(row)) for row in rows]
        checks += [Check("logs", "complete", "error", gap) for gap in gaps]
        emit(junit_text("gemm-runner", checks))
    elif output_format in ("json", "csv"):
        print_table(rows, [], output_format)
    else:
        print_table(
            rows, _columns(rows, name_device), output_format, spare=("peak", "GB/s", "label")
        )


def _columns(rows: Sequence[Row], name_device: bool) -> list[Column]:
    def peak(row: Row) -> str:
        fraction = row.get("peak_fraction")
        return "" if fraction is None else "<1%" if fraction < 0.01 else f"{fraction:.0%}"

    cases = {(row.get("host"), row.get("device"), row.get("case_id")) for row in rows}
    repeated = varies(rows, "run_id") and len(cases) < len(rows)
    when = Column("when (UTC)", lambda row: row["timestamp"][:19].replace("T", " "))
    return [
        *[when] * repeated,
        *([Column("device", device_name)] if name_device else place_columns(rows)),
        key_column("label", "label"),
        *case_columns(rows),
        figure_column("time us", "time_us"),
        figure_column("TFLOPS", "tflops"),
        figure_column("GB/s", "gbps"),
        Column("peak", peak, right=True, optional=True),
        Column("status", status_text),
    ]


def _outcome(row: Row) -> str | None:
    if row["status"] == "wrong" or "under_floor" in (row.get("flags") or ()):
        return "failure"
    if row["status"] in FAILURES:
        return "error"
    return None if row["status"] == "ok" else "skipped"


def _message(row: Row) -> str:
    if row["status"] != "ok":
        return status_text(row)
    floor = f", floor {number(row['min_tflops'])}" if row.get("min_tflops") else ""
    speed = f", {number(row['tflops'])} TFLOPS{floor}" if row.get("tflops") else ""
    return f"{status_text(row)}: {number(row['time_us'])} us{speed}"
