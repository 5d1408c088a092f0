"""Reads our own tuning tables, so that ``import`` can merge them."""

from collections.abc import Iterator

from runner.formats.base import Document, DocumentFormat, Entry
from runner.planning.tuning_reader import read_tuning_table
from runner.text import open_lines


def _recognises(document: Document) -> bool:
    """Return whether a table is being made, and the file starts as a JSON object does."""
    if document.target != "table":
        return False
    lines = (line.strip() for line in open_lines(document.path))
    return next(filter(None, lines), "").startswith("{")


def _entries(document: Document) -> Iterator[tuple[int, Entry]]:
    table = read_tuning_table(document.path)
    for row in table.tuned + table.splits + table.blocks:
        yield 1, Entry(None, tuning=row)


FORMAT = DocumentFormat("a tuning table", _recognises, _entries)
