"""``gemm-runner show``: results as a table, or in a form for other programs."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from runner.analysis.findings import Finding, Gap, exit_code, failed_results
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
from runner.model.outcomes import FAILURES, status_text
from runner.model.rows import Row

_BY_SUFFIX = {
    ".csv": "csv",
    ".json": "json",
    ".md": "markdown",
    ".xml": "junit",
    ".parquet": "parquet",
}


@dataclass(frozen=True, slots=True)
class _Kept:
    """What is kept of one log while the others are read."""

    #: Its results that match. For Parquet they wait on disk instead, as ``part``.
    rows: list[Row]
    part: Path | None
    failures: list[Finding]
    regressions: list[Finding]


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
    from runner.analysis.nights import gaps_in
    from runner.analysis.regressions import confirmed_regressions
    from runner.analysis.select import in_order, matching, parse_condition, parse_order
    from runner.analysis.store.parquet import Spool
    from runner.logs.read import Log
    from runner.logs.runs import gather, run_info

    tests, order = [parse_condition(text) for text in conditions], parse_order(sort)
    if output and output_format == "table":
        output_format = _BY_SUFFIX.get(output.suffix.lower(), "table")
    if output and output.suffix.lower() in (".xls", ".xlsx"):
        raise InputError(f"-o {output}: for a spreadsheet, end the name in .csv")
    if output_format == "parquet" and not output:
        raise InputError("Parquet is not text. Name a file for it: -o results.parquet")
    refuse_to_replace_log(output, logs)

    with Spool() as spool:

        def keep(log: Log) -> _Kept:
            rows = matching(log.results, tests)
            found = failed_results(rows), confirmed_regressions(run_info(log), log.results)
            if output_format == "parquet":
                return _Kept([], spool.add(rows), *found)
            return _Kept(rows, None, *found)

        gathered = gather(logs, keep)
        kept, gaps = [each for _, each in gathered.runs], gaps_in(gathered)
        regressions = [regression for each in kept for regression in each.regressions]
        # With a filter, only the results that match are judged.
        counted = [] if tests else regressions
        for message in gathered.warnings + [gap.text for gap in gaps]:
            warn(message)
        if output and output_format == "parquet":
            parts = [each.part for each in kept if each.part]
            say(f"wrote {spool.write(parts, output, order, limit):,} results to {output}")
        else:
            rows = in_order([row for each in kept for row in each.rows], order)
            if tests and not rows:
                warn("no result matches")
            # A filter may leave one device's rows, and the reader must still learn whose.
            name_device = bool(tests or limit)
            with _printing_to(output):
                print_results(rows[:limit], output_format, gaps, name_device, counted)
    for regression in regressions:
        say(f"regression: {regression.host}: {regression.text}")
    return exit_code([failure for each in kept for failure in each.failures] + counted, gaps)


@contextlib.contextmanager
def _printing_to(output: Path | None) -> Iterator[None]:
    """Publish as ``output`` what the block prints. With no ``output``, let it print."""
    if not output:
        yield
        return
    with contextlib.redirect_stdout(io.StringIO()) as text:
        yield
    publish(output, text.getvalue())


def print_results(
    rows: Sequence[Row],
    output_format: str,
    gaps: Sequence[Gap] = (),
    name_device: bool = False,
    regressions: Sequence[Finding] = (),
) -> None:
    """Print ``result`` rows. In JUnit each gap is an error, and each regression a failure."""
    if output_format == "junit":
        name = case_namer(rows)
        checks = [Check(device_name(row), name(row), _outcome(row), _message(row)) for row in rows]
        checks += [
            Check(each.host or "logs", "regression", "failure", each.text) for each in regressions
        ]
        emit(junit_text("gemm-runner", checks, gaps))
    elif output_format in ("json", "csv"):
        print_table(rows, [], output_format)
    else:
        print_table(
            rows, _columns(rows, name_device), output_format, spare=("peak", "GB/s", "label")
        )


def _columns(rows: Sequence[Row], name_device: bool) -> list[Column]:
    def peak(row: Row) -> str:
        fraction = row.get("peak_fraction")
        if fraction is None:
            return ""
        return "<1%" if fraction < 0.01 else f"{fraction:.0%}"

    cases = {(row.get("host"), row.get("device"), row.get("case_id")) for row in rows}
    columns = []
    if varies(rows, "run_id") and len(cases) < len(rows):
        columns.append(Column("when (UTC)", lambda row: row["timestamp"][:19].replace("T", " ")))
    columns += [Column("device", device_name)] if name_device else place_columns(rows)
    return [
        *columns,
        key_column("label", "label"),
        *case_columns(rows),
        figure_column("time us", "time_us"),
        figure_column("TFLOPS", "tflops"),
        figure_column("GB/s", "gbps"),
        Column("peak", peak, right=True, optional=True),
        Column("status", status_text),
    ]


def _outcome(row: Row) -> str | None:
    """Return a result's outcome in JUnit, where None is a pass."""
    if row["status"] == "wrong" or "under_floor" in (row.get("flags") or ()):
        return "failure"
    if row["status"] in FAILURES:
        return "error"
    return None if row["status"] == "ok" else "skipped"


def _message(row: Row) -> str:
    """Return a result's message in JUnit."""
    if row["status"] != "ok":
        return status_text(row)
    floor = f", floor {number(row['min_tflops'])}" if row.get("min_tflops") else ""
    speed = f", {number(row['tflops'])} TFLOPS{floor}" if row.get("tflops") else ""
    return f"{status_text(row)}: {number(row['time_us'])} us{speed}"
