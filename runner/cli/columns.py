"""What the tables of show, compare, fleet and trend share: columns that appear only if needed."""

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from runner.analysis.accepted_day import end_of_accepted_day
from runner.analysis.findings import Gap
from runner.analysis.names import device_name, distinguisher, grouping_text
from runner.cli.options import seconds_in
from runner.cli.render import Column, markdown_text, number, one_line, print_rows
from runner.cli.terminal import emit, say, warn
from runner.errors import InputError
from runner.logs.read import SUFFIXES
from runner.model.naming import precision_text, shape_text
from runner.model.rows import Row

_Command = TypeVar("_Command", bound=Callable[..., Any])

logs_argument = click.argument("logs", nargs=-1, required=True, type=click.Path(path_type=Path))
where_option = click.option(
    "--where",
    "conditions",
    multiple=True,
    metavar="CONDITION",
    help="Keep only the results that match, such as 'm>=4096', precision=bf16,fp8, status!=ok, "
    "label~qkv (contains) or tag.rack=a. If you repeat the flag, all conditions must hold.",
)


def _keys(_context: object, _option: object, texts: tuple[str, ...]) -> list[str]:
    """Return the keys of ``--by``, as results spell them."""
    if not texts:
        return []
    from runner.analysis.select import known_key

    words = (word.strip() for text in texts for word in text.split(","))
    return list(dict.fromkeys(map(known_key, words)))


def by_option(help_text: str) -> Callable[[_Command], _Command]:
    """Return the ``--by`` flag. It is passed as ``by_keys``."""
    return click.option(
        "--by", "by_keys", multiple=True, metavar="KEYS", callback=_keys, help=help_text
    )


max_age_option = click.option(
    "--max-age",
    "max_age_s",
    callback=seconds_in,
    metavar="TIME",
    help="Exit with 3 if the newest complete run is older than this, such as 36h.",
)


def _end_of_day(_context: object, _option: object, text: str | None) -> float | None:
    """Return the end of ``--accept``'s day in UTC, in seconds since 1970."""
    if not text:
        return None
    try:
        return end_of_accepted_day(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


accept_option = click.option(
    "--accept",
    "accept_s",
    callback=_end_of_day,
    envvar="GEMM_RUNNER_ACCEPT",
    show_envvar=True,
    metavar="DATE",
    help="Accept what had changed by the night of this date (UTC) as the new normal. That covers "
    "slowdowns, and hosts, devices, cases or jobs that are gone.",
)


def refuse_to_replace_log(output: Path | None, logs: Sequence[Path]) -> None:
    """Raise InputError if writing ``output`` could destroy a log."""
    if output and (
        output.name.lower().endswith(SUFFIXES)
        or output.resolve() in [log.resolve() for log in logs]
    ):
        raise InputError(
            f"{output} is a log, or named like one. Logs are never replaced, so change -o."
        )


def print_warnings(warnings: Sequence[str], gaps: Sequence[Gap], output_format: str) -> None:
    """Print the warnings, and the gaps too if the format has no lines for people to hold them."""
    for message in warnings:
        warn(message)
    if output_format in ("json", "junit"):
        for gap in gaps:
            warn(gap.text)


def varies(rows: Iterable[Row], *keys: str) -> bool:
    """Return whether the rows differ in any of these keys."""
    return len({tuple(row.get(key) for key in keys) for row in rows}) > 1


def key_column(title: str, key: str) -> Column:
    return Column(title, lambda row: "" if row.get(key) is None else str(row[key]), optional=True)


def figure_column(title: str, key: str) -> Column:
    return Column(title, lambda row: number(row.get(key)), right=True, optional=True)


def count_column(title: str, key: str) -> Column:
    def text(row: Row) -> str:
        return "" if row.get(key) is None else f"{row[key]:,}"

    return Column(title, text, right=True, optional=True)


def share_column(title: str, key: str) -> Column:
    return Column(title, lambda row: "" if row[key] is None else f"{row[key]:.1%}", right=True)


def limit_text(fraction: float | None, limit: str | None) -> str:
    """Return ``90% memory``: the share that a speed is of the limit that binds it."""
    if fraction is None:
        return ""
    return f"{'<1%' if fraction < 0.01 else f'{fraction:.0%}'} {limit}"


def place_columns(rows: Sequence[Row]) -> list[Column]:
    """Return a column for where each row ran, if they did not all run in one place."""
    if varies(rows, "host"):
        return [Column("device", device_name)]
    return [key_column("dev", "device")] if varies(rows, "device") else []


def case_columns(rows: Sequence[Row]) -> list[Column]:
    """Return enough columns to tell each case from the others."""
    return [
        Column("shape", shape_text),
        Column("type", precision_text),
        key_column("backend", "backend"),
        Column("groups", grouping_text, optional=True),
        key_column("variant", "variant"),
        Column("settings", distinguisher(rows), optional=True),
    ]


def print_table(
    rows: Sequence[Row], columns: Sequence[Column], output_format: str, spare: Sequence[str] = ()
) -> None:
    """Print the rows. A narrow terminal loses ``spare`` columns, in order, until they fit."""
    shown = list(columns)
    if output_format == "table" and sys.stdout.isatty():
        widths = {column.title: _width(column, rows) for column in columns}
        # A long last cell goes on a line of its own.
        widths[columns[-1].title] = min(widths[columns[-1].title], len(columns[-1].title) + 2)
        for title in spare:
            if sum(widths[column.title] for column in shown) - 2 > _terminal_width():
                shown = [column for column in shown if column.title != title]
    print_rows(rows, shown, output_format)


def _width(column: Column, rows: Sequence[Row]) -> int:
    longest = max((len(column.text(row)) for row in rows), default=0)
    return max(longest, len(column.title)) + 2 if longest or not column.optional else 0


def _terminal_width() -> int:
    return shutil.get_terminal_size().columns


def print_findings(
    lines: Sequence[str],
    rows: Sequence[Row],
    columns: Sequence[Column],
    output_format: str,
    spare: Sequence[str] = (),
) -> None:
    """Print a table and the lines that sum it up: above it in Markdown, below it on a terminal."""
    if output_format == "csv":
        print_rows(rows, columns, output_format)
        for line in lines:
            say(line)
    elif output_format == "markdown":
        bullets = "".join(f"- {markdown_text(line)}\n" for line in lines)
        if rows:
            emit(bullets + "\n")
            print_rows(rows, columns, output_format)
        else:
            emit(bullets)
    else:
        if rows:
            print_table(rows, columns, output_format, spare)
            emit("")
        emit("\n".join(_wrapped(one_line(line)) for line in lines))


def _wrapped(line: str) -> str:
    if not sys.stdout.isatty():
        return line
    return textwrap.fill(
        line,
        _terminal_width(),
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
