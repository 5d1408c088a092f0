"""``gemm-runner export``: a logged case or a tuning table, in another tool's form."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runner.cli.import_ import refuse_to_replace, stated_arch
from runner.cli.terminal import emit, say, warn
from runner.errors import InputError
from runner.files import publish
from runner.formats.registry import CASE_WRITERS, TABLE_WRITERS
from runner.model.rows import Row
from runner.words import counted

if TYPE_CHECKING:
    from runner.formats.base import Destination, Exported

_LISTED_ROWS = 20


@click.command("export")
@click.argument("source", metavar="LOG|TABLE", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--to",
    type=click.Choice([*CASE_WRITERS, *TABLE_WRITERS], case_sensitive=False),
    help="For a case, the default is the bench of the library that ran it, or else a job.",
)
@click.option("--case", "case_id", metavar="ID", help="A logged case_id, or the start of one.")
@click.option("--arch", metavar="NAME", help="Table: the architecture, if it has several.")
@click.option(
    "--library",
    "libraries",
    multiple=True,
    metavar="VERSION",
    help="Table: the build that will read the file. Rows tuned with another are left out.",
)
@click.option(
    "--like",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="TunableOp: any results file from the PyTorch that will read this one.",
)
@click.option(
    "--validator",
    "validators",
    multiple=True,
    metavar="KEY=VALUE",
    help="TunableOp: one validator.",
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
    arch: str | None,
    libraries: tuple[str, ...],
    like: Path | None,
    validators: tuple[str, ...],
    output: Path | None,
    force: bool,
    verbose: bool,
) -> None:
    """Write a logged case as a bench command or a job, or a tuning table as a library's own file.

    \b
    gemm-runner export LOG --case ID --to rocblas-bench|hipblaslt-bench|job
    gemm-runner export TABLE --to hipblaslt-override|rocblas-override|tunableop

    What the format cannot hold is listed, and so is what a bench would run differently.
    """
    from runner.logs.read import SUFFIXES

    if output:
        is_log = output.name.lower().endswith(SUFFIXES)
        refuse_to_replace(output, force and not is_log, can_force=not is_log)
    if (like or validators) and to != "tunableop":
        raise InputError("--like and --validator are for --to tunableop.")
    if to in TABLE_WRITERS:
        if case_id:
            raise InputError(f"--case picks from a log, and --to {to} is for a tuning table.")
        destination = _destination(stated_arch(arch), libraries, like, validators)
        exported = _export_table(source, to, destination, verbose)
    elif arch or libraries or (not to and not case_id and source.suffix.lower() == ".json"):
        raise InputError(f"for a tuning table, choose a format: --to {', '.join(TABLE_WRITERS)}")
    else:
        exported = _export_case(source, case_id, to)
    if output:
        publish(output, exported.text)
        say(f"wrote {output}" + f": {counted(exported.held, 'row')}" * bool(exported.held))
    else:
        emit(exported.text)
    for note in exported.notes:
        say(f"note: {note}")


def _export_case(source: Path, case_id: str | None, to: str | None) -> "Exported":
    from runner.logs.runs import gather
    from runner.model.rows import case_from_row

    prefix = (case_id or "").strip().lower()
    found = gather(
        [source], lambda log: [r for r in log.results if r["case_id"].startswith(prefix)]
    )
    for message in found.warnings:
        warn(message)
    row = _chosen(
        [row | {"seed": run.seed} for run, rows in found.runs for row in rows], source, prefix
    )
    try:
        case_from_row(row)
    except (KeyError, TypeError, IndexError, InputError) as error:
        raise InputError(
            f"{source}: the record of case {row['case_id']} is incomplete ({error})."
        ) from None
    bench = f"{row.get('backend')}-bench"
    if to is None and bench in CASE_WRITERS:
        try:
            return CASE_WRITERS[bench](row)
        except InputError:
            pass  # The case was unsupported by that library. A job can still hold it.
    return CASE_WRITERS[to or "job"](row)


def _chosen(rows: Sequence[Row], source: Path, prefix: str) -> Row:
    """Of one case's results, the latest that went wrong, since this is for a bug report."""
    from runner.model.naming import precision_text, shape_text
    from runner.model.outcomes import is_finding

    cases = {row["case_id"]: row for row in rows}
    listing = f"`gemm-runner show {source} --format csv` lists each case_id."
    if not cases:
        what = f"no case_id starts with {prefix!r}" if prefix else "there is no result"
        raise InputError(f"{source}: {what}. {listing}")
    if len(cases) > 1:
        lines = [
            f"  {key}  {shape_text(row)} {precision_text(row)} {row.get('backend')} {row['status']}"
            for key, row in list(cases.items())[:_LISTED_ROWS]
        ]
        start = f"start with {prefix!r}" if prefix else "are logged"
        head = f"{source}: {len(cases):,} cases {start}. Choose one with --case ID:"
        raise InputError("\n".join([head, *lines, *[listing] * (len(cases) > _LISTED_ROWS)]))
    return max(reversed(rows), key=is_finding)


def _destination(
    arch: str | None, libraries: tuple[str, ...], like: Path | None, pairs: Sequence[str]
) -> "Destination":
    from runner.formats.base import Destination
    from runner.formats.tunableop import read_example
    from runner.text import open_lines

    validators, example_rows = read_example(open_lines(like)) if like else ({}, "")
    if like and not validators:
        raise InputError(f"{like} has no Validator rows. Give a tunableop_results file.")
    for pair in pairs:
        key, _, value = pair.partition("=")
        if not (key and value and pair.isprintable()) or "," in pair:
            raise InputError(f"--validator is {pair!r}. Write KEY=VALUE, as in PT_VERSION=2.9.1")
        validators[key.upper()] = value
    return Destination(arch, libraries, validators, example_rows)


def _export_table(source: Path, to: str, destination: "Destination", verbose: bool) -> "Exported":
    from runner.model.naming import precision_text, shape_text
    from runner.model.rows import problem_row
    from runner.planning.tuning_db import read_tuning_table

    table = read_tuning_table(source)
    exported = TABLE_WRITERS[to](table.tuned, destination)
    by_reason: dict[str, list[str]] = {}
    for problem, reason in exported.left_out:
        row = problem_row(problem)
        by_reason.setdefault(reason, []).append(f"{shape_text(row)} {precision_text(row)}")
    for reason, names in by_reason.items():
        shown = names if verbose else names[:_LISTED_ROWS]
        rest = [f"and {len(names) - len(shown):,} more; --verbose lists them"] * (shown != names)
        warn("\n  ".join([f"{counted(len(names), 'row')} left out: {reason}", *shown, *rest]))
    if others := len(table.splits) + len(table.blocks):
        warn(f"{counted(others, 'row')} left out: libCEED's splits and block sizes name no kernel")
    if not exported.held:
        raise InputError(f"{source} has no row that {to} can hold, so nothing was written.")
    exported.notes.append("a file that does not suit its reader is ignored silently; check its use")
    return exported
