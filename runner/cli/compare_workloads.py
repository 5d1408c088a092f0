"""Prints ``compare --by``: each workload's totals side by side."""

from collections.abc import Sequence
from operator import itemgetter

from runner.analysis.side_by_side import Cell, Line
from runner.analysis.total_lines import GEMM_TIME_ALONE, total_text
from runner.analysis.workload_comparison import WorkloadComparison, shortfalls
from runner.cli.columns import key_column, print_findings, print_warnings
from runner.cli.render import Column, number, print_json
from runner.errors import ExitCode
from runner.model.rows import Row
from runner.words import counted


def print_workloads(
    comparison: WorkloadComparison, keys: Sequence[str], output_format: str
) -> ExitCode:
    """Print the comparison, and return its exit code."""
    table = comparison.table
    print_warnings(comparison.warnings, comparison.gaps, output_format)
    if output_format == "json":
        print_json({"summary": comparison.summary, "totals": table.rows()})
        return comparison.exit_code
    lines = [f"INCOMPLETE: {gap.text}" for gap in comparison.gaps]
    lines += shortfalls(table)
    if comparison.findings:
        bad = counted(len(comparison.findings), "result")
        lines.append(f"{bad} failed, missed min_tflops or had memory errors.")
    lines.append(f"Each ratio is the time divided by that of {table.names[0]}. {GEMM_TIME_ALONE}")
    columns = [key_column(key, key) for key in dict.fromkeys(("workload", *keys))]
    for place, name in enumerate(table.names):
        columns.append(Column(name, itemgetter(f"total {place}"), right=True))
        if place:
            columns.append(Column("ratio", itemgetter(f"ratio {place}"), right=True))
    rows = table.rows() if output_format == "csv" else list(map(_shown_row, table.lines))
    print_findings(lines, rows, columns, output_format)
    return comparison.exit_code


def _shown_row(line: Line) -> Row:
    row = dict(line.keys)
    for place, cell in enumerate(line.cells):
        row[f"total {place}"] = _cell_text(cell)
        mark = "*" if cell.ratio and cell.compared_share != 1 else ""
        row[f"ratio {place}"] = number(cell.ratio) + mark
    return row


def _cell_text(cell: Cell) -> str:
    if cell.total_us is None:
        return "no time" if cell.costs else "not run"
    return total_text(cell.total_us, cell.is_complete)
