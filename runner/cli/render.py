"""Prints rows as a table, JSON, CSV or Markdown. Users' text stays text in each."""

import csv
import io
import json
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import click

from runner.cli.terminal import emit, printable
from runner.model.rows import Row, with_newest_keys_last

FORMATS = ("table", "json", "csv", "markdown")
_Command = TypeVar("_Command", bound=Callable[..., Any])
# A last cell of this length or less stays on its row, even if the row is then too long.
_SHORT_CELL = 12


@dataclass(frozen=True, slots=True)
class Column:
    """One column of the forms that people read. JSON and CSV hold every key instead."""

    title: str
    text: Callable[[Row], str]
    #: Aligned to the right, as numbers are.
    right: bool = False
    #: Left out when all its cells are empty.
    optional: bool = False


def format_option(*more: str) -> Callable[[_Command], _Command]:
    """Return the ``--format`` flag, with ``more`` choices. It is passed as ``output_format``."""
    return click.option(
        "--format",
        "output_format",
        type=click.Choice([*FORMATS, *more], case_sensitive=False),
        default="table",
        show_default=True,
        help="Choose the output format.",
    )


def print_rows(rows: Sequence[Row], columns: Sequence[Column], output_format: str) -> None:
    """Print the rows in one of ``FORMATS``."""
    if output_format == "json":
        print_json(list(rows))
    elif output_format == "csv":
        emit(csv_text(rows))
    else:
        shown = []
        for column in columns:
            cells = [one_line(column.text(row)) for row in rows]
            if any(cells) or not column.optional:
                shown.append((column, cells))
        emit({"table": _table, "markdown": _markdown}[output_format](shown))


def print_json(data: Any) -> None:
    """Print strict JSON. A list has one row a line, which is quick to write and easy to grep."""
    encode = json.JSONEncoder(allow_nan=False).encode
    if isinstance(data, list):
        emit("[\n" + ",\n".join(map(encode, data)) + "\n]")
    else:
        emit(encode(data))


def csv_text(rows: Sequence[Row]) -> str:
    """Return the rows as CSV, with a column for every key that any row has."""
    keys = list(with_newest_keys_last(dict.fromkeys(key for row in rows for key in row)))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(keys)
    writer.writerows([_csv_cell(row.get(key)) for key in keys] for row in rows)
    return text.getvalue()


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list | tuple):
        value = "; ".join(map(str, value))
    if isinstance(value, dict | bool):
        return json.dumps(value)
    if isinstance(value, str):
        # A leading apostrophe keeps a spreadsheet from running the cell as a formula.
        if value.lstrip().startswith(("=", "+", "-", "@")):
            return "'" + printable(value)
        return printable(value)
    return value


def one_line(text: str) -> str:
    """Return the text on one line, with control characters spelt out."""
    return text if text.isprintable() else printable(re.sub(r"[\t\n]", " ", text))


def markdown_text(text: str) -> str:
    """Return the text on one line, escaped so that Markdown shows it as it is."""
    return re.sub(r"([\\`*\[\]|<>&~$]|\b_|_\b)", r"\\\1", one_line(text))


def _markdown(columns: list[tuple[Column, list[str]]]) -> str:
    lines = [
        [markdown_text(column.title) for column, _ in columns],
        ["--:" if column.right else "---" for column, _ in columns],
        *zip(*(map(markdown_text, cells) for _, cells in columns), strict=True),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _table(columns: list[tuple[Column, list[str]]]) -> str:
    """Return aligned text. On a terminal, a last cell that does not fit goes below its row."""
    from rich.cells import cell_len

    padded = []
    for column, cells in columns:
        texts = [one_line(column.title), *cells]
        lengths = [len(text) if text.isascii() else cell_len(text) for text in texts]
        width = max(lengths)
        gaps = [" " * (width - length) for length in lengths]
        if column.right:
            padded.append([gap + text for gap, text in zip(gaps, texts, strict=True)])
        else:
            padded.append([text + gap for gap, text in zip(gaps, texts, strict=True)])
    limit = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    lines = []
    for *first, last in zip(*padded, strict=True):
        line = "  ".join([*first, last]).rstrip()
        if len(line) > limit and len(last.strip()) > _SHORT_CELL:
            line = f"{'  '.join(first).rstrip()}\n    {last.strip()}"
        lines.append(line)
    return "\n".join(lines)


def number(value: float | None) -> str:
    """Return three or more significant digits, without an exponent where that is practical."""
    if value is None:
        return ""
    return f"{value:.0f}" if abs(value) >= 999.5 else f"{value:#.3g}".rstrip(".")
