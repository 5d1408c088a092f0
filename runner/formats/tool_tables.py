"""What the readers of other tools' tables share."""

from collections.abc import Callable, Container, Iterable, Iterator

from runner.errors import InputError
from runner.formats.base import LINE_ERRORS, Document, Entry, LineError
from runner.jobs.delimited import DelimitedTable, TableRow, header_columns, is_remark
from runner.jobs.spelling import parse_boolean, type_name
from runner.jobs.table_origins import origin_of
from runner.model.precision import TYPES
from runner.words import abbreviated, quoted


def is_from(tool: str, document: Document) -> bool:
    """Return whether the file is one of this tool's tables."""
    return origin_of(document.path, header_columns(document.path)) == tool


def unknown_columns(columns: Iterable[str], known: Container[str]) -> str | None:
    """Return a note on the columns that the tool is not known to write, or None if it has none."""
    unknown = [column for column in columns if column and column not in known]
    return f"columns not read: {abbreviated(unknown, 20)}" if unknown else None


def entries_by_row(
    table: DelimitedTable,
    document: Document,
    read: Callable[[TableRow], Iterable[Entry]],
    known: Container[str],
) -> Iterator[tuple[int, Entry]]:
    """Yield the entries of each row, and report the rows that have none and unknown columns.

    A job gets each case once, since a row for another GPU or kernel is not another call.
    """
    if not table.rows:
        raise InputError(f"{table.path}:{table.header_line}: there are no rows under the header")
    if note := unknown_columns(table.columns, known):
        document.remarks.change(table.header_line, note)
    for line in table.error_lines:
        document.remarks.skip(line, "it starts with a spreadsheet's error")
    seen = set()
    for row in table.rows:
        if is_remark(row, table):
            document.remarks.skip(row.line, "it is a comment or a total")
            continue
        try:
            entries = list(read(row))
        except (*LINE_ERRORS, ValueError) as error:
            document.remarks.skip(row.line, str(error))
            continue
        for entry in entries:
            if document.target != "job" or entry.case not in seen:
                seen.add(entry.case)
                yield row.line, entry


def cell_of(row: TableRow, column: str) -> str:
    """Return a cell that the row must have. Raises LineError."""
    if column not in row.cells:
        raise LineError(f"it has no {column}")
    return row.cells[column]


def count_in(table: DelimitedTable, row: TableRow, column: str) -> int:
    """Return a cell's whole number, which is 1 or more. Raises LineError."""
    try:
        count = table.integer(cell_of(row, column))
    except ValueError as error:
        raise LineError(f"column {column}: {error}") from None
    if count < 1:
        raise LineError(f"{column} is {count}, so there is no product to compute")
    return count


def is_set(row: TableRow, column: str) -> bool:
    """Return whether a cell is true. An empty one is not. Raises ValueError."""
    return parse_boolean(row.cells.get(column, "0").removesuffix(".0").removesuffix(",0"))


def type_in(row: TableRow, column: str) -> str:
    """Return our name for the number type in a cell. Raises LineError."""
    cell = cell_of(row, column)
    name = type_name(cell)
    if name is None or name not in TYPES:
        raise LineError(f"{column} is {quoted(cell)}, a type that gemm-runner does not run")
    return name
