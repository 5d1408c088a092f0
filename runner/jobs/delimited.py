"""Reads a table as spreadsheets and people save it, and the numbers in its cells."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from runner.errors import InputError
from runner.jobs.spelling import parse_integer, parse_number, plain_name
from runner.text import read_text
from runner.words import quoted

MAX_TABLE_BYTES = 64 * 2**20
MAX_LINES = 1_000_000
#: The header must be among this many first lines.
MAX_TITLE_LINES = 100

_LONGEST_HEADER = 10_000
_DELIMITERS = ",;\t| "
_SIZE_COLUMNS = ("m", "n", "k", "batch", "calls", "lda", "ldb", "ldc", "size")
_NUMBER_COLUMNS = ("alpha", "beta", "min_tflops", "time_us", "tflops", "gbps")
_ONE_GROUP = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_GROUPS = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}(\1[0-9]{3})*((?!\1)[.,][0-9]*)?")
_DECIMALS = re.compile(r"[+-]?[0-9]*([.,])[0-9]+([eE][+-]?[0-9]+)?")
_OTHER_MARK = {".": ",", ",": "."}
_RULER = re.compile(r":?[-=]{2,}:?")


class TableRow(NamedTuple):
    line: int
    #: By column name, stripped. Empty cells are left out. Of two columns with one name, the
    #: later counts.
    cells: dict[str, str]


@dataclass(frozen=True, slots=True)
class Table:
    path: Path
    header_line: int
    #: In lower case with underscores: ``Time (us)`` is ``time_us``.
    columns: tuple[str, ...]
    rows: list[TableRow]
    #: ``.`` or ``,``, or None where the file does not show which it uses.
    decimal_mark: str | None

    def integer(self, cell: str) -> int:
        """Raises ValueError, as :meth:`number` does."""
        return parse_integer(self.numeral(cell, whole=True))

    def number(self, cell: str) -> float:
        return parse_number(self.numeral(cell))

    def numeral(self, cell: str, whole: bool = False) -> str:
        """A cell with a decimal point and no marks for thousands. Other text stays as it is."""
        if one := _ONE_GROUP.fullmatch(cell):
            if self.decimal_mark is None:
                raise ValueError(
                    f"the {quoted(one[1])} in {quoted(cell)} could mark thousands or decimals; "
                    "save the numbers without marks for thousands"
                )
            if one[1] == self.decimal_mark:
                return cell[:-4] if whole and cell.endswith("000") else cell.replace(",", ".")
        if groups := _GROUPS.fullmatch(cell):
            cell = cell.replace(groups[1], "")
        return cell.replace(",", ".") if cell.count(",") == 1 else cell


def names_sizes(columns: Collection[str]) -> bool:
    """Whether these columns give a shape."""
    return len({"m", "n", "k"} & set(columns)) >= 2 or "shape" in columns or "size" in columns


def read_delimited(
    path: Path,
    is_header: Callable[[Collection[str]], bool] = names_sizes,
    wanted: str = "the columns m, n and k",
) -> Table:
    """The rows under the first line whose column names satisfy ``is_header``.

    Commas, semicolons, tabs, bars or spaces part the cells. Empty rows, ``#`` comments and
    repeats of the header are passed over. ``wanted`` describes the header in the InputError
    for a file that has none.
    """
    text = read_text(path, MAX_TABLE_BYTES)
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path}: more than {MAX_LINES:,} lines, which is the limit; split it")
    header = _find_header(text, is_header)
    if header is None:
        raise InputError(f"{path}: found no header with {wanted} in the first lines; add one")
    header_line, delimiter = header
    records = _records(path, text, header_line, delimiter)
    titles = next(records)[1]
    columns = tuple(map(column_name, titles))
    rows = [
        _row(path, line, columns, cells, delimiter)
        for line, cells in records
        if cells != titles and not _is_filler(cells, columns)
    ]
    return Table(path, header_line, columns, rows, _decimal_mark(rows, delimiter))


def column_name(title: str) -> str:
    name = plain_name(re.sub(r"[#*:()\[\]`]", " ", title.replace("µ", "u").replace("μ", "u")))
    # "M (rows)" is still m.
    return name[0] if re.fullmatch(r"[mnk] *[(\[].*", title.strip().lower()) else name


def _reader(lines: Iterator[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _find_header(text: str, is_header: Callable[[Collection[str]], bool]) -> tuple[int, str] | None:
    """Its line and delimiter. The fullest one wins, since a title may read like a poor header."""
    found = []
    for number, line in enumerate(itertools.islice(io.StringIO(text), MAX_TITLE_LINES), 1):
        for delimiter in _DELIMITERS if len(line) <= _LONGEST_HEADER else "":
            names = [column_name(title) for title in next(_reader(iter([line]), delimiter), [])]
            if is_header(names):
                sizes = len({"m", "n", "k"} & set(names))
                is_comment = line.lstrip().startswith("#")
                found.append((delimiter == " ", -sizes, is_comment, number, -len(names), delimiter))
    if not found:
        return None
    *_, number, _, delimiter = min(found)
    return number, delimiter


def _records(
    path: Path, text: str, first_line: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line and stripped cells."""
    last_line = first_line - 1
    ended = False

    def lines() -> Iterator[str]:
        nonlocal last_line, ended
        for line in itertools.islice(io.StringIO(text), first_line - 1, None):
            last_line += 1
            yield line.lstrip("# ") if last_line == first_line and delimiter == " " else line
        ended = True

    start = first_line
    unclosed = 'a cell is too long, or its quote (") is never closed'
    try:
        for cells in _reader(lines(), delimiter):
            if ended:
                raise InputError(f"{path}:{start}: {unclosed}")
            yield start, [cell.strip() for cell in cells]
            start = last_line + 1
    except csv.Error as error:
        raise InputError(f"{path}:{start}: {unclosed}") from error


def _is_filler(cells: Sequence[str], columns: Sequence[str]) -> bool:
    """An empty row, a ruler, or a comment. A full row with a label such as ``#1`` is data."""
    if cells and cells[0].startswith("#"):
        is_label = columns[0] not in (*_SIZE_COLUMNS, "shape", "op") and cells[0][1:2] != " "
        return not (is_label and len(cells) == len(columns))
    return all(not cell or _RULER.fullmatch(cell) for cell in cells)


def _row(
    path: Path, line: int, columns: Sequence[str], cells: Sequence[str], delimiter: str
) -> TableRow:
    if any(cells[len(columns) :]) or (delimiter == " " and len(cells) != len(columns)):
        raise InputError(
            f"{path}:{line}: {len(cells)} cells under {len(columns)} column names; put quotes "
            f"round any cell that holds {quoted(delimiter)}, and write 1024, not 1,024"
        )
    pairs = zip(columns, cells, strict=False)
    return TableRow(line, {column: cell for column, cell in pairs if cell})


def _decimal_mark(rows: Sequence[TableRow], delimiter: str) -> str | None:
    """From the cells that can be read in one way only."""
    marks = set()
    for column in _SIZE_COLUMNS + _NUMBER_COLUMNS:
        for cell in {row.cells.get(column, "") for row in rows}:
            if one := _ONE_GROUP.fullmatch(cell):
                if column in _SIZE_COLUMNS and not cell.endswith("000"):
                    marks.add(_OTHER_MARK[one[1]])
            elif groups := _GROUPS.fullmatch(cell):
                marks.add(_OTHER_MARK[groups[1]])
            elif decimals := _DECIMALS.fullmatch(cell):
                marks.add(decimals[1])
    if not marks and delimiter == ",":
        return "."
    return marks.pop() if len(marks) == 1 else None
