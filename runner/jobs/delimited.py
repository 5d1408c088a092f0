"""Reads a table as spreadsheets and people save it, and the numbers in its cells."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from runner.errors import InputError
from runner.jobs.marks import guess_decimal_mark, guess_delimiter, plain_number, split_line
from runner.jobs.spelling import parse_integer, parse_number, plain_name
from runner.text import read_text
from runner.words import quoted

MAX_TABLE_BYTES = 64 * 2**20
MAX_LINES = 1_000_000
#: The header must be among this many first lines.
MAX_TITLE_LINES = 100

_LONGEST_HEADER = 10_000
# The cells of these columns show the decimal mark. Others may hold text that looks like a number.
_COUNT_COLUMNS = ("m", "n", "k", "batch", "calls", "lda", "ldb", "ldc", "size")
_REAL_COLUMNS = ("alpha", "beta", "min_tflops", "time_us", "tflops", "gbps")
_RULER = re.compile(r":?[-=]{2,}:?")


class TableRow(NamedTuple):
    """One row's cells, and the line on which it starts."""

    line: int
    #: By column name, stripped. Empty cells are left out. Of two columns with one name, the
    #: later counts.
    cells: dict[str, str]


@dataclass(frozen=True, slots=True)
class DelimitedTable:
    """A file's header and rows, with the cells still text."""

    path: Path
    header_line: int
    #: In lower case with underscores: ``Time (us)`` is ``time_us``.
    columns: tuple[str, ...]
    rows: list[TableRow]
    #: ``.`` or ``,``, or None where the file does not show which it uses.
    decimal_mark: str | None

    def integer(self, cell: str) -> int:
        """Return a cell's whole number. Raises ValueError."""
        return parse_integer(plain_number(cell, self.decimal_mark, whole=True))

    def number(self, cell: str) -> float:
        """Return a cell's number. Raises ValueError."""
        return parse_number(plain_number(cell, self.decimal_mark))


def has_header(path: Path) -> bool:
    """Return whether a first line names sizes. Raises InputError if the file is no table's text."""
    return _find_header(_table_text(path)) is not None


def read_delimited(path: Path) -> DelimitedTable:
    """Return the rows under the header that names the sizes. Raises InputError.

    Commas, semicolons, tabs, bars or spaces part the cells. Empty rows, ``#`` comments and
    repeats of the header are passed over.
    """
    text = _table_text(path)
    header = _find_header(text)
    if header is None:
        raise InputError(
            f"{path}: found no header with the columns m, n and k in the first lines; add one"
        )
    header_line, delimiter = header
    records = _records(path, text, header_line, delimiter)
    titles = next(records)[1]
    columns = tuple(map(_column_name, titles))
    rows = [
        _row(path, line, columns, cells, delimiter)
        for line, cells in records
        if cells != titles and not _is_filler(cells, columns)
    ]
    counts, reals = _cells_in(rows, _COUNT_COLUMNS), _cells_in(rows, _REAL_COLUMNS)
    decimal_mark = guess_decimal_mark(counts | reals, delimiter, counts)
    return DelimitedTable(path, header_line, columns, rows, decimal_mark)


def _table_text(path: Path) -> str:
    text = read_text(path, MAX_TABLE_BYTES)
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path}: more than {MAX_LINES:,} lines, which is the limit; split it")
    return text


def _column_name(title: str) -> str:
    name = plain_name(re.sub(r"[#*:()\[\]`]", " ", title.replace("µ", "u").replace("μ", "u")))
    # "M (rows)" is still m.
    return name[0] if re.fullmatch(r"[mnk] *[(\[].*", title.strip().lower()) else name


def _single_spaced(line: str) -> str:
    """Return a line of aligned columns as the csv module can split it at spaces."""
    return line.replace("\t", " ").strip()


def _header_score(titles: Sequence[str]) -> tuple[bool, int, int]:
    """Return whether the titles give a shape, how many of m, n and k they name, and their count."""
    names = set(map(_column_name, titles))
    sizes = len(names & {"m", "n", "k"})
    return sizes >= 2 or "shape" in names or "size" in names, sizes, len(titles)


def _find_header(text: str) -> tuple[int, str] | None:
    """Return the header's line number and its delimiter, or None if no line names sizes.

    A title may read like a poor header. So the line with the most sizes wins, a comment loses a
    tie, and spaces count as a delimiter only if no other does.
    """
    found = []
    for number, line in enumerate(itertools.islice(io.StringIO(text), MAX_TITLE_LINES), 1):
        if len(line) > _LONGEST_HEADER:
            continue
        is_comment = line.lstrip().startswith("#")
        readings = {guess_delimiter(line, _header_score): line, " ": _single_spaced(line)}
        for delimiter, header in readings.items():
            is_header, sizes, _ = _header_score(split_line(header, delimiter))
            if is_header:
                found.append((delimiter == " ", -sizes, is_comment, number, delimiter))
    if not found:
        return None
    *_, number, delimiter = min(found)
    return number, delimiter


def _records(
    path: Path, text: str, first_line: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's first line and its stripped cells, from the header on."""
    last_line = first_line - 1
    ended = False

    def lines() -> Iterator[str]:
        nonlocal last_line, ended
        for line in itertools.islice(io.StringIO(text), first_line - 1, None):
            last_line += 1
            if delimiter != " ":
                yield line
            elif last_line == first_line:
                yield _single_spaced(line.lstrip("# ")) + "\n"
            else:
                yield _single_spaced(line) + "\n"
        ended = True

    start = first_line
    unclosed = 'a cell is too long, or its quote (") is never closed'
    try:
        for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
            if ended:
                raise InputError(f"{path}:{start}: {unclosed}")
            yield start, [cell.strip() for cell in cells]
            start = last_line + 1
    except csv.Error as error:
        raise InputError(f"{path}:{start}: {unclosed}") from error


def _is_filler(cells: Sequence[str], columns: Sequence[str]) -> bool:
    """Return whether a row is empty, a ruler or a comment. A full row labelled ``#1`` is data."""
    if cells and cells[0].startswith("#"):
        is_label = columns[0] not in (*_COUNT_COLUMNS, "shape", "op") and cells[0][1:2] != " "
        return not (is_label and len(cells) == len(columns))
    return all(not cell or _RULER.fullmatch(cell) for cell in cells)


def _row(
    path: Path, line: int, columns: Sequence[str], cells: Sequence[str], delimiter: str
) -> TableRow:
    """Return the cells by column. Raises InputError if they do not fit the header."""
    if any(cells[len(columns) :]) or (delimiter == " " and len(cells) != len(columns)):
        raise InputError(
            f"{path}:{line}: {len(cells)} cells under {len(columns)} column names; put quotes "
            f"round any cell that holds {quoted(delimiter)}, and write 1024, not 1,024"
        )
    pairs = zip(columns, cells, strict=False)
    return TableRow(line, {column: cell for column, cell in pairs if cell})


def _cells_in(rows: Sequence[TableRow], columns: Sequence[str]) -> set[str]:
    """Return the distinct cells of these columns."""
    return {row.cells.get(column, "") for column in columns for row in rows}
