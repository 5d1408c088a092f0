"""``-o`` for the commands that otherwise print: the format that a name implies, and the writing."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path

import click

from runner.errors import InputError
from runner.files import publish
from runner.metrics.gauges import SUFFIX

_BY_SUFFIX = {
    ".csv": "csv",
    ".json": "json",
    ".md": "markdown",
    ".xml": "junit",
    ".parquet": "parquet",
    SUFFIX: "prometheus",
}


def format_for(output: Path | None, output_format: str) -> str:
    """Return the format to write. Unless ``--format`` says otherwise, the name's ending sets it."""
    if not output:
        return output_format
    suffix = output.suffix.lower()
    if suffix in (".xls", ".xlsx"):
        raise InputError(f"-o {output}: for a spreadsheet, end the name in .csv")
    if output_format != "table":
        return output_format
    implied = _BY_SUFFIX.get(suffix, "table")
    command = click.get_current_context().command
    [flag] = (each for each in command.params if each.name == "output_format")
    assert isinstance(flag.type, click.Choice)
    if implied not in flag.type.choices:
        raise InputError(
            f"-o {output}: {command.name} does not write {implied}. Choose another ending, or "
            "give --format."
        )
    return implied


@contextlib.contextmanager
def printing_to(output: Path | None) -> Iterator[None]:
    """Publish as ``output`` what the block prints. With no ``output``, let it print."""
    if not output:
        yield
        return
    with contextlib.redirect_stdout(io.StringIO()) as text:
        yield
    publish(output, text.getvalue().encode(errors="backslashreplace"))
