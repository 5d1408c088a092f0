"""Prints the totals of workloads, for ``show --by`` and at the end of ``run``."""

from collections.abc import Sequence

from runner.analysis.names import time_name
from runner.analysis.total_lines import (
    GEMM_TIME_ALONE,
    advice_text,
    caveats,
    line_below_table,
    total_text,
    workload_line,
    workload_titles,
)
from runner.analysis.totals import PLACE_KEYS, Workload, workload_totals
from runner.analysis.workload_rows import use_rows
from runner.cli.columns import (
    count_column,
    key_column,
    limit_text,
    print_findings,
    share_column,
    varies,
)
from runner.cli.render import Column, print_json
from runner.cli.terminal import say
from runner.model.rows import Row
from runner.planning.savings import savings_of

#: With more workloads than this, the table alone tells of each.
_MOST_SENTENCES = 12


def _time_column(title: str, key: str) -> Column:
    def text(row: Row) -> str:
        return "" if row.get(key) is None else time_name(row[key])

    return Column(title, text, right=True, optional=True)


def print_totals(
    workloads: Sequence[Workload],
    keys: Sequence[str],
    output_format: str,
    notes: Sequence[str] = (),
    limit: int | None = None,
) -> None:
    """Print each workload's totals by these keys, ``limit`` of them at most, and what they mean."""
    totals = [part for workload in workloads for part in workload.parts[:limit]]
    has_whole_totals = list(keys) == ["workload"]
    if has_whole_totals:
        totals = totals[:limit]
    rows = [total.as_row() for total in totals]
    lines = [*caveats([workload.whole for workload in workloads]), *notes]
    if output_format == "json":
        print_json(rows)
        for line in lines:
            say(line)
        return
    if len(workloads) <= _MOST_SENTENCES:
        sentences = _sentences(workloads)
        if has_whole_totals and output_format != "csv":
            sentences[:limit] = map(line_below_table, workloads[:limit], workload_titles(workloads))
        lines = [*sentences, *lines]
    if output_format != "csv":
        rows = [
            row | {"saves": advice_text(total)} for row, total in zip(rows, totals, strict=True)
        ]
    lines.append(GEMM_TIME_ALONE)
    print_findings(lines, rows, _columns(rows, keys), output_format, ("calls", "cases", "roofline"))


def say_totals(results: Sequence[Row], job: str, is_whole: bool) -> None:
    """Say what the workloads of a run come to."""
    if not is_whole:
        say("No totals are shown, because this run has only some of the job's cases.")
        return
    workloads = workload_totals(use_rows(results, job), ["workload"], savings_of)
    for line in _sentences(workloads[:_MOST_SENTENCES]):
        say(line)
    for line in caveats([workload.whole for workload in workloads]):
        say(line)


def _sentences(workloads: Sequence[Workload]) -> list[str]:
    return list(map(workload_line, workloads, workload_titles(workloads)))


def _columns(rows: Sequence[Row], keys: Sequence[str]) -> list[Column]:
    def total(row: Row) -> str:
        if row["total_us"] is None:
            return ""
        return total_text(row["total_us"], row["complete"])

    told = [key for key in ("workload", *PLACE_KEYS) if key in keys or varies(rows, key)]
    columns = [key_column(key, key) for key in dict.fromkeys((*told, *keys))]
    if any(row["cases"] > 1 for row in rows):
        columns.append(count_column("cases", "cases"))
    columns += [count_column("calls", "calls"), Column("total", total, right=True)]
    if any(row["share"] != 1 for row in rows):
        columns.append(share_column("share", "share"))
    return [
        *columns,
        _time_column("roofline", "roofline_us"),
        _time_column("lost", "lost_us"),
        Column(
            "of limit", lambda row: limit_text(row["roofline_fraction"], row["limit"]), True, True
        ),
        key_column("would save most", "saves"),
    ]
