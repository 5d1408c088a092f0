"""``gemm-runner import``: other tools' files as a job, a log or a tuning table."""

import os
import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import click

from runner.cli.examples import examples
from runner.cli.options import parse_percentage
from runner.cli.terminal import say, warn
from runner.errors import InputError
from runner.formats.base import Stated, Target
from runner.formats.builds import hipblaslt_build
from runner.formats.reading import Source
from runner.formats.result_csv import timestamp_text
from runner.jobs.llm.files import CONFIG_NAME
from runner.jobs.spelling import parse_type
from runner.model.precision import Precision
from runner.model.scalings import SCALED_PRECISIONS
from runner.words import quoted


@click.command(
    "import",
    epilog=examples(
        "import trace.json --top 50 -o job.yaml",
        "import bench-output.txt --arch MI300X -o results.jsonl",
    ),
)
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a job (NAME.yaml), a log (NAME.jsonl) or a tuning table (NAME.json).",
)
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="N",
    help="Keep only the N shapes that account for the most work.",
)
@click.option(
    "--share",
    metavar="95%",
    help="Keep the shapes with the most work, until they make up this share of it.",
)
@click.option(
    "--precision",
    metavar="NAME",
    help="Use this precision for results and tables that do not name one.",
)
@click.option(
    "--layout",
    type=click.Choice(["column", "row"], case_sensitive=False),
    help="Say how the matrices are stored, for a table that has only M, N and K. PyTorch uses row.",
)
@click.option(
    "--trans",
    metavar="NT",
    help="Say whether A and B are transposed in that layout, for a table that has only M, N and K.",
)
@click.option(
    "--arch", metavar="NAME", help="Use this architecture for files that do not name one."
)
@click.option(
    "--library", metavar="VERSION", help="Use this library version for files that do not name one."
)
@click.option("--host", metavar="NAME", help="Record that the results were measured on this host.")
@click.option(
    "--date",
    metavar="2026-01-31",
    help="Record that the results were measured on this date. The default is when the file was "
    "last modified.",
)
@click.option("--force", is_flag=True, help="Replace an existing job or tuning table.")
@click.option("-v", "--verbose", is_flag=True, help="List every line that was skipped or changed.")
def command(
    files: tuple[Path, ...],
    output: Path,
    top: int | None,
    share: str | None,
    precision: str | None,
    layout: str | None,
    trans: str | None,
    arch: str | None,
    library: str | None,
    host: str | None,
    date: str | None,
    force: bool,
    verbose: bool,
) -> None:
    """Convert other tools' files to a job, a log or a tuning table.

    Each file's format is recognised from its content, and several files are merged. The extension
    of -o decides what is written.

    A job (.yaml) can be made from rocblas-bench and hipblaslt-bench commands in logs or scripts,
    their profile YAMLs and test suites, RVS configurations, PyTorch profiler traces, a model's
    config.json, TunableOp files, cuBLASLt traces, shape tables, and the tables of AITER, CUTLASS
    and TransformerEngine.

    A log (.jsonl) can be made from the output of both benches, PyTorch profiler traces, the tables
    of AITER and CUTLASS, and a CSV file with the columns of show.

    A tuning table (.json) can be made from the tuning files of hipBLASLt, rocBLAS and TunableOp,
    libCEED's tables, and other tuning tables.

    Lines that cannot be imported are listed with the reason, and so are all assumptions. The exit
    code is 2 if a file has nothing to import.
    """
    from runner.formats.importing import import_job, import_log, import_table, target_of

    target, files = target_of(output), tuple(map(_file_of, files))
    _refuse_flags(output, target, meant_for="job", top=top, share=share)
    _refuse_flags(output, target, meant_for="log", host=host, date=date)
    refuse_to_replace(output, force, is_log=target == "log")
    stated = replace(_stated(precision, arch, library), layout=layout, trans=_trans(trans))
    match target:
        case "job":
            imported = import_job(files, output, stated, top, _share(share))
        case "log":
            imported = import_log(files, output, stated, host, _timestamp(date))
        case "table":
            imported = import_table(files, output, stated)
    for source in imported.sources:
        _report(source, verbose)
    say(f"wrote {output}: {imported.summary}")


def _file_of(path: Path) -> Path:
    """Return a file as it is, and for a model's folder its config.json."""
    if not path.is_dir():
        return path
    if not (path / CONFIG_NAME).is_file():
        raise InputError(f"{path} is a folder with no {CONFIG_NAME}. Name the files in it.")
    return path / CONFIG_NAME


def refuse_to_replace(output: Path, force: bool, is_log: bool) -> None:
    """Raise InputError if the output exists, unless ``--force`` is given and it is no log."""
    if not os.path.lexists(output):
        return
    if is_log:
        raise InputError(f"{output} exists. Choose another name: a log is never replaced.")
    if not force:
        raise InputError(f"{output} exists. Choose another name, or add --force to replace it.")


def _refuse_flags(output: Path, target: Target, meant_for: Target, **flags: object) -> None:
    """Raise InputError if one of these flags is given, though the output is of another kind."""
    for name, value in flags.items():
        if value is not None and target != meant_for:
            raise InputError(f"--{name} applies only to a {meant_for}, but {output} is a {target}.")


def _stated(precision: str | None, arch: str | None, library: str | None) -> Stated:
    try:
        name = "" if precision is None else parse_type(precision)
    except ValueError as error:
        raise InputError(f"--precision: {error}") from None
    return Stated(
        Precision.of(name) if name else None,
        stated_arch(arch),
        hipblaslt_build(library) if library else None,
        SCALED_PRECISIONS[name].scaling if name in SCALED_PRECISIONS else "none",
    )


def _trans(text: str | None) -> str | None:
    if text is not None and not re.fullmatch("[NTC]{2}", text.upper()):
        raise InputError(f"--trans is {quoted(text)}. Give N, T or C for A and for B, such as NT.")
    return text and text.upper()


def stated_arch(text: str | None) -> str | None:
    """Return the architecture that ``--arch`` names, which it may do by a product's name."""
    if text is None:
        return None
    from runner.planning.architectures import device_for

    return device_for(text).arch


def _share(text: str | None) -> float | None:
    if text is None:
        return None
    share = parse_percentage(text, is_bare_percent=lambda number: number > 1)
    if not 0 < share <= 1:
        raise InputError(
            f"--share is {quoted(text)}. Give a share of the work, such as 95% or 0.95."
        )
    return share


def _timestamp(text: str | None) -> str | None:
    try:
        return None if text is None else timestamp_text(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise InputError(
            f"--date is {quoted(text)}. Write 2026-01-31 or 2026-01-31T22:00Z."
        ) from None


def _report(source: Source, verbose: bool) -> None:
    """Print what was skipped or changed in one file, and then what was read."""
    for message in source.remarks.messages(verbose):
        warn(message)
    found = ", ".join(f"{count:,} from {name}" for name, count in source.formats.items())
    if skipped := source.remarks.skipped_lines:
        found += f"; skipped {skipped:,}"
    say(f"{source.path}: read {found}")
    for fact in source.remarks.facts:
        say(f"{source.path}: {fact}")
