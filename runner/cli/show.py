"""``gemm-runner show``: results as a table, or in a form for other programs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runner.analysis.findings import Finding, Gap, exit_code, failed_results
from runner.analysis.names import case_namer, device_name, grouping_text, natural
from runner.cli.columns import (
    by_option,
    case_columns,
    count_column,
    figure_column,
    key_column,
    limit_text,
    logs_argument,
    place_columns,
    print_table,
    refuse_to_replace_log,
    where_option,
)
from runner.cli.examples import examples
from runner.cli.junit import Check, junit_text
from runner.cli.output_file import format_for, printing_to
from runner.cli.render import FORMATS, Column, format_option, number
from runner.cli.terminal import emit, say, warn
from runner.errors import ExitCode, InputError
from runner.model.floors import lacks_floor
from runner.model.outcomes import (
    CAUTIONS,
    FAILURES,
    binding_limit,
    has_bad_flag,
    is_hold,
    status_text,
)
from runner.model.rows import Row
from runner.words import abbreviated, counted

if TYPE_CHECKING:
    from runner.analysis.select import Condition
    from runner.logs.runs import Gathered


@dataclass(frozen=True, slots=True)
class _Kept:
    """What is kept of one log while the others are read."""

    #: Its results that match. For Parquet they wait on disk instead, as ``part``.
    rows: list[Row]
    part: Path | None
    failures: list[Finding]
    #: What the run as a whole shows: regressions, other output bits, and a check's faults.
    of_the_run: list[Finding]


@click.command(
    "show",
    epilog=examples(
        "show results --where precision=bf16 --sort -tflops --limit 10",
        "show results --by workload",
        "show results -o results.csv",
    ),
)
@logs_argument
@where_option
@by_option(
    "Instead of single results, show the total time (calls x time) for each workload, label "
    "or other key, as in label,precision. Different workloads are never added together."
)
@click.option(
    "--sort",
    multiple=True,
    metavar="KEYS",
    help="Sort by these keys. A minus sign puts the largest first, as in precision,-tflops.",
)
@click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help="Show only the first N rows."
)
@format_option("junit", "parquet", "prometheus")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write to this file. Its extension sets the format: .csv, .json, .md, .xml, .parquet or "
    ".prom.",
)
def command(
    logs: tuple[Path, ...],
    conditions: tuple[str, ...],
    by_keys: list[str],
    sort: tuple[str, ...],
    limit: int | None,
    output_format: str,
    output: Path | None,
) -> ExitCode:
    """Show the results in logs as a table, or export them to another format.

    LOGS are log files, or folders of them.

    The exit code is 1 if a result that matches is wrong, failed, is slower than its min_tflops or
    had an uncorrectable memory error. It is also 1 if GPUs of the same model gave different output
    bits, or if a check found its node unfit. It is 3 if a log is incomplete.
    """
    from runner.analysis.check_logs import check_faults
    from runner.analysis.detectors.bit_for_bit import bit_faults_in
    from runner.analysis.nights import gaps_in
    from runner.analysis.regressions import confirmed_regressions
    from runner.analysis.select import in_order, matching, parse_condition, parse_order
    from runner.analysis.store.parquet import Spool
    from runner.logs.read import Log
    from runner.logs.runs import Gathered, gather, run_info
    from runner.metrics.from_logs import show_metrics

    tests, order = [parse_condition(text) for text in conditions], parse_order(sort)
    output_format = format_for(output, output_format)
    if output_format == "parquet" and not output:
        raise InputError("Parquet cannot be printed. Name a file for it: -o results.parquet")
    refuse_to_replace_log(output, logs)
    if by_keys and (sort or output_format not in FORMATS):
        raise InputError(
            f"--by always lists the largest total first, and its formats are {', '.join(FORMATS)}. "
            f"Leave out {'--sort' if sort else f'the format {output_format}'}."
        )

    with Spool() as spool:

        def keep(log: Log) -> _Kept:
            run = run_info(log)
            rows = matching(log.results, tests, run.tags)
            of_the_run = confirmed_regressions(run, log.results) + bit_faults_in(log)
            of_the_run += check_faults(run, log.results, of_the_run)
            found = failed_results(rows), of_the_run
            if output_format == "parquet":
                return _Kept([], spool.add(rows), *found)
            # A total's conditions are tested on each use of a case, once those are known.
            return _Kept(log.results if by_keys else rows, None, *found)

        gathered = gather(logs, keep)
        kept, gaps = [each for _, each in gathered.runs], gaps_in(gathered)
        of_runs = [finding for each in kept for finding in each.of_the_run]
        # With a filter, only the results that match are judged.
        judged = [] if tests else of_runs
        findings = [failure for each in kept for failure in each.failures] + judged
        for message in gathered.warnings + [gap.text for gap in gaps]:
            warn(message)
        if by_keys:
            runs = [(run, each.rows) for run, each in gathered.runs]
            results = Gathered(runs, gathered.submissions, [])
            with printing_to(output):
                gaps += _print_by(results, by_keys, tests, output_format, limit, gaps)
        elif output and output_format == "parquet":
            parts = [each.part for each in kept if each.part]
            say(f"wrote {spool.write(parts, output, order, limit):,} results to {output}")
        else:
            rows = in_order([row for each in kept for row in each.rows], order)
            if tests and not rows:
                warn("no result matches")
            # A filter may leave one device's rows, and the reader must still learn whose.
            name_device = bool(tests or limit)
            with printing_to(output):
                if output_format == "prometheus":
                    emit(show_metrics(rows, gathered.infos, findings, gaps, limit, output))
                else:
                    print_results(rows[:limit], output_format, gaps, name_device, judged)
    for finding in of_runs:
        if finding.kind == "regression":
            say(f"regression: {finding.host}: {finding.text}")
        else:
            say(f"fault: {finding.text}")
    return exit_code(findings, gaps)


def _print_by(
    results: "Gathered[list[Row]]",
    keys: list[str],
    tests: "list[Condition]",
    output_format: str,
    limit: int | None,
    told: list[Gap],
) -> list[Gap]:
    """Print the totals. Returns the gaps that matter only to them, which are not yet ``told``."""
    from runner.analysis.newest_uses import newest_uses
    from runner.analysis.totals import keys_apart, workload_totals
    from runner.cli.totals import print_totals
    from runner.planning.savings import savings_of

    newest = newest_uses(results, tests, keys_apart(keys))
    gaps = [gap for gap in newest.gaps if gap.text not in {each.text for each in told}]
    for gap in gaps:
        warn(gap.text)
    notes = list(newest.notes)
    if tests:
        notes.append(
            "The totals include only the results that match."
            if newest.rows
            else "No result matches."
        )
    print_totals(workload_totals(newest.rows, keys, savings_of), keys, output_format, notes, limit)
    for line in _cautions(newest.rows):
        warn(line)
    return gaps


def print_results(
    rows: Sequence[Row],
    output_format: str,
    gaps: Sequence[Gap] = (),
    name_device: bool = False,
    findings: Sequence[Finding] = (),
) -> None:
    """Print ``result`` rows, and warn of their flags that need attention.

    In JUnit each gap is an error, and each of the findings a failure.
    """
    if output_format == "junit":
        name = case_namer(rows)
        checks = [Check(device_name(row), name(row), _outcome(row), _message(row)) for row in rows]
        checks += [Check(each.host or "logs", each.kind, "failure", each.text) for each in findings]
        emit(junit_text("gemm-runner", checks, gaps))
    elif output_format in ("json", "csv"):
        print_table(rows, [], output_format)
    else:
        spare = ("GB/s", "of limit", "GFLOP/J", "checked", "wrong", "label")
        print_table(rows, _columns(rows, name_device), output_format, spare)
    for line in _cautions(rows):
        warn(line)


def _cautions(rows: Sequence[Row]) -> Iterator[str]:
    """Yield a line for each of the ``CAUTIONS`` that the rows have, naming the devices."""
    for flag, meaning in CAUTIONS.items():
        if flagged := [row for row in rows if flag in (row.get("flags") or ())]:
            devices = abbreviated(sorted(set(map(_place, flagged)), key=natural))
            yield f"{flag} in {counted(len(flagged), 'result')} on {devices}: {meaning}"


def _place(row: Row) -> str:
    """Return ``node3:1``, or ``device 1`` for a result that names no host, as in ``run``."""
    if row.get("host") or row.get("device") is None:
        return device_name(row)
    return f"device {row['device']}"


def _limit_text(row: Row) -> str:
    """Return the share of the limit that binds. Without the bandwidth, that is not known."""
    if limit := binding_limit(row):
        return limit_text(row["roofline_fraction"], limit)
    return limit_text(row.get("peak_fraction"), "of peak")


def _columns(rows: Sequence[Row], name_device: bool) -> list[Column]:
    cases = {(row.get("host"), row.get("device"), row.get("case_id")) for row in rows}
    columns = []
    # The results that ``run`` has just measured have no ``run_id``, unlike those it resumed from.
    runs = {row["run_id"] for row in rows if "run_id" in row}
    if len(runs) > 1 and len(cases) < len(rows):
        columns.append(Column("when (UTC)", lambda row: row["timestamp"][:19].replace("T", " ")))
    columns += [Column("device", device_name)] if name_device else place_columns(rows)
    return [
        *columns,
        key_column("label", "label"),
        *case_columns(rows),
        figure_column("time us", "time_us"),
        figure_column("TFLOPS", "tflops"),
        figure_column("GB/s", "gbps"),
        figure_column("GFLOP/J", "gflops_per_joule"),
        Column("of limit", _limit_text, right=True, optional=True),
        *_call_columns(rows),
        Column("status", status_text),
    ]


def _call_columns(rows: Sequence[Row]) -> list[Column]:
    """Return columns for the calls checked and wrong, if there is a hold or a wrong call."""
    if not any(is_hold(row) or row.get("calls_wrong") for row in rows):
        return []
    return [count_column("checked", "calls_checked"), count_column("wrong", "calls_wrong")]


def _outcome(row: Row) -> str | None:
    """Return a result's outcome in JUnit, where None is a pass."""
    if row["status"] == "wrong" or has_bad_flag(row):
        return "failure"
    if row["status"] in FAILURES or lacks_floor(row):
        return "error"
    return None if row["status"] == "ok" else "skipped"


def _message(row: Row) -> str:
    """Return a result's message in JUnit."""
    if row["status"] != "ok":
        return status_text(row)
    figures = [f"{number(row['time_us'])} us"]
    if row.get("tflops"):
        figures.append(f"{number(row['tflops'])} TFLOPS")
        if row.get("min_tflops"):
            figures.append(f"floor {number(row['min_tflops'])}")
    if row.get("grouping"):
        figures.append(grouping_text(row))
    if row.get("gflops_per_joule"):
        figures.append(f"{number(row['gflops_per_joule'])} GFLOP/J")
    if is_hold(row) and row.get("calls_checked"):
        figures.append(f"{counted(row['calls_checked'], 'call')} checked")
    return f"{status_text(row)}: {', '.join(figures)}"
