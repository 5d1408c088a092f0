"""Guesses a file's delimiter and decimal mark, which spreadsheets choose by their locale."""

import csv
import re
from collections.abc import Callable, Iterable
from typing import Any

from runner.words import quoted

#: Where two fit a line equally well, the earlier one is taken.
DELIMITERS = ",\t;|"

_AMBIGUOUS = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_GROUPED = re.compile(
    r"[+-]?[1-9][0-9]{0,2}(?P<thousands>[.,' ])[0-9]{3}(?:(?P=thousands)[0-9]{3})*"
    r"(?:(?!(?P=thousands))(?P<decimal>[.,])[0-9]*)?"
)
_DECIMAL = re.compile(r"[+-]?[0-9]*([.,])[0-9]+(?:[eE][+-]?[0-9]+)?")
_OTHER_MARK = {".": ",", ",": "."}


def split_line(line: str, delimiter: str) -> list[str]:
    """Return one line's cells, without their quotes and padding."""
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # A cell of over 128 KiB.
        cells = line.split(delimiter)
    return [cell.strip() for cell in cells]


def guess_delimiter(header: str, score: Callable[[list[str]], Any] = len) -> str:
    """Return the delimiter that splits a header best: by default, into the most cells."""
    return max(DELIMITERS, key=lambda delimiter: score(split_line(header, delimiter)))


def guess_decimal_mark(
    cells: Iterable[str], delimiter: str, counts: Iterable[str] = ()
) -> str | None:
    """Return ``.`` or ``,``, from those cells that can be read in one way only.

    ``counts`` are cells that must be whole numbers, so that a mark in one is for thousands.
    Returns None if the cells disagree, or if none shows the mark and commas do not part them.
    """
    marks = {_decimal_mark_in(cell) for cell in cells}
    marks |= {_OTHER_MARK[mark] for cell in counts if (mark := thousands_mark_in(cell))}
    marks.discard(None)
    if not marks and delimiter == ",":
        return "."
    return marks.pop() if len(marks) == 1 else None


def _decimal_mark_in(cell: str) -> str | None:
    """Return the decimal mark that this cell alone proves, or None."""
    if ambiguous_mark_in(cell):
        return None
    if grouped := _GROUPED.fullmatch(cell):
        return grouped["decimal"] or _OTHER_MARK.get(grouped["thousands"])
    decimal = _DECIMAL.fullmatch(cell)
    return decimal[1] if decimal else None


def ambiguous_mark_in(cell: str) -> str | None:
    """Return the mark in a cell like ``1,024``, which could be for thousands or for decimals."""
    ambiguous = _AMBIGUOUS.fullmatch(cell)
    return ambiguous[1] if ambiguous else None


def thousands_mark_in(count: str) -> str | None:
    """Return the mark in a whole number like ``1.024``. ``1.000`` gives None, as it could be 1."""
    return None if count.endswith("000") else ambiguous_mark_in(count)


def is_marked_number(cell: str) -> bool:
    """Return whether the cell is a number with a mark for thousands or for decimals."""
    return bool(_DECIMAL.fullmatch(cell) or _GROUPED.fullmatch(cell))


def plain_number(cell: str, decimal_mark: str | None, whole: bool = False) -> str:
    """Return a number's text with a decimal point, and with no marks for thousands.

    ``whole`` drops three decimals that are all 0. Raises ValueError if the value depends on the
    decimal mark, and that is None.
    """
    if mark := ambiguous_mark_in(cell):
        if decimal_mark is None:
            raise ValueError(
                f"the {quoted(mark)} in {quoted(cell)} could mark thousands or decimals; "
                "save the numbers without marks for thousands"
            )
        if mark == decimal_mark:
            return cell[:-4] if whole and cell.endswith("000") else cell.replace(",", ".")
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped["thousands"], "")
    return cell.replace(",", ".") if cell.count(",") == 1 else cell
