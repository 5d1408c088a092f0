"""``gemm-runner export``: a logged case or a tuning table, in another tool's form."""

from collections.abc import Sequence
from pathlib import Path

import click

from runner.cli.examples import examples
from runner.cli.import_ import refuse_to_replace, stated_arch
from runner.cli.terminal import emit, say, warn
from runner.errors import InputError
from runner.files import publish
from runner.formats.base import Destination, Exported
from runner.formats.exporting import export_case, export_table
from runner.formats.registry import CASE_WRITERS, TABLE_WRITERS
from runner.formats.tunableop_writer import read_example
from runner.logs.read import SUFFIXES
from runner.words import counted, quoted


@click.command(
    "export",
    epilog=examples(
        "export results --case 3fa85f64 --to hipblaslt-bench",
        "export upgrade.jsonl --to bug-report -o bug.md",
        "export tuned.json --to hipblaslt-override -o override.txt",
    ),
)
@click.argument("source", metavar="LOG|TABLE", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--to",
    type=click.Choice([*CASE_WRITERS, "bug-report", *TABLE_WRITERS], case_sensitive=False),
    help="Choose the format. For a case, the default is the bench of the library that ran it, or a"
    " job if that library has none.",
)
@click.option(
    "--case",
    "case_id",
    metavar="ID",
    help="Export the case with this case_id. The start of the id is enough.",
)
@click.option("--variant", metavar="NAME", help="Export the result of this variant.")
@click.option(
    "--arch",
    metavar="NAME",
    help="Export this architecture's rows, if the tuning table has several.",
)
@click.option(
    "--library",
    "libraries",
    multiple=True,
    metavar="VERSION",
    help="Name the library version that will read the file. Rows that were tuned with another "
    "version are left out.",
)
@click.option(
    "--like",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="For TunableOp, copy the validators from this results file, which the target PyTorch "
    "wrote.",
)
@click.option(
    "--validator",
    "validators",
    multiple=True,
    metavar="KEY=VALUE",
    help="For TunableOp, set one validator, such as PT_VERSION=2.9.1.",
)
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file."
)
@click.option("--force", is_flag=True, help="Replace an existing file.")
@click.option("-v", "--verbose", is_flag=True, help="List every row that is left out.")
def command(
    source: Path,
    to: str | None,
    case_id: str | None,
    variant: str | None,
    arch: str | None,
    libraries: tuple[str, ...],
    like: Path | None,
    validators: tuple[str, ...],
    output: Path | None,
    force: bool,
    verbose: bool,
) -> None:
    """Convert a logged case or a tuning table for other tools.

    From a log or a folder of logs, it writes one case as a rocblas-bench or hipblaslt-bench
    command, or as a job. It can also write a bug report in Markdown, with every case that a run's
    later variants made slower or broke.

    From a tuning table, it writes an override file for hipBLASLt or rocBLAS, or a results file for
    PyTorch's TunableOp.

    It lists anything that the format cannot hold, or that a bench would run differently.
    """
    if output:
        refuse_to_replace(output, force, is_log=output.name.lower().endswith(SUFFIXES))
    if (like or validators) and to != "tunableop":
        raise InputError("--like and --validator apply only to --to tunableop.")
    if to in TABLE_WRITERS:
        if case_id or variant:
            flag = "--case" if case_id else "--variant"
            raise InputError(f"{flag} applies to a log, but --to {to} needs a tuning table.")
        destination = _destination(stated_arch(arch), libraries, like, validators)
        exported = export_table(source, to, destination, warn, list_all=verbose)
    elif arch or libraries or (not to and not case_id and source.suffix.lower() == ".json"):
        raise InputError(f"for a tuning table, choose a format: --to {', '.join(TABLE_WRITERS)}")
    elif to == "bug-report":
        from runner.cli.bug_report import bug_report

        exported = bug_report(source, case_id, variant)
    else:
        exported = export_case(source, case_id, to, warn, variant)
    _print(exported, output)


def _print(exported: Exported, output: Path | None) -> None:
    """Write the text to ``output`` or to standard output, and then the notes on it."""
    if output is None:
        emit(exported.text)
    else:
        publish(output, exported.text)
        rows = f": {counted(exported.held, 'row')}" if exported.held else ""
        say(f"wrote {output}{rows}")
    for note in exported.notes:
        say(f"note: {note}")


def _destination(
    arch: str | None, libraries: tuple[str, ...], like: Path | None, pairs: Sequence[str]
) -> Destination:
    """Return what the flags say of the software that will read the file."""
    validators, example_rows = read_example(like) if like else ({}, "")
    for pair in pairs:
        key, _, value = pair.partition("=")
        if not (key and value and pair.isprintable()) or "," in pair:
            raise InputError(
                f"--validator is {quoted(pair)}. Write KEY=VALUE, as in PT_VERSION=2.9.1"
            )
        validators[key.upper()] = value
    return Destination(arch, libraries, validators, example_rows)
