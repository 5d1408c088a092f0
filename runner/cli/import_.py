"""``gemm-runner import``: other tools' files as a job, a log or a tuning table."""

import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runner.cli.options import parse_percentage
from runner.cli.terminal import say, warn
from runner.errors import InputError
from runner.files import publish
from runner.words import counted

if TYPE_CHECKING:
    from runner.formats.base import Stated, Target
    from runner.formats.reading import Source

_TARGETS: "dict[str, Target]" = {".yaml": "job", ".yml": "job", ".jsonl": "log", ".json": "table"}
_ONLY_FOR = {"job": ("top", "share"), "log": ("host", "date")}
_NAMED_FILES = 8


@click.command("import")
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="NAME.yaml gives a job, NAME.jsonl a log, NAME.json a tuning table.",
)
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Keep the N heaviest shapes.")
@click.option("--share", metavar="95%", help="Keep the heaviest shapes, up to this share of work.")
@click.option("--precision", metavar="NAME", help="The type of results and tables that name none.")
@click.option("--arch", metavar="NAME", help="The architecture, for files that name none.")
@click.option("--library", metavar="VERSION", help="The library build, for files that name none.")
@click.option("--host", metavar="NAME", help="Where the results were measured.")
@click.option("--date", metavar="2026-01-31", help="When. By default, when the file last changed.")
@click.option("--force", is_flag=True, help="Replace an existing job or tuning table.")
@click.option("-v", "--verbose", is_flag=True, help="List every line that was skipped or changed.")
def command(
    files: tuple[Path, ...],
    output: Path,
    top: int | None,
    share: str | None,
    precision: str | None,
    arch: str | None,
    library: str | None,
    host: str | None,
    date: str | None,
    force: bool,
    verbose: bool,
) -> None:
    """Read FILES, finding each one's format from its content, and merge them.

    \b
    To a job:    rocblas-bench and hipblaslt-bench commands in logs or scripts, both
                 profile YAMLs, TunableOp files, cuBLASLt traces, shape tables
    To a log:    both benches' output, a CSV with the columns of `show`
    To a table:  hipBLASLt's, rocBLAS's and TunableOp's tuning files, libCEED's
                 tables, other tuning tables

    Lines that cannot be imported are listed with the reason. A file with nothing to import
    exits 2.
    """
    from runner.formats.reading import Source

    target = _target(output, {"top": top, "share": share, "host": host, "date": date})
    refuse_to_replace(output, force and target != "log", can_force=target != "log")
    stated = _stated(precision, arch, library)
    sources = [Source(path, target, stated) for path in files]
    if target == "job":
        written = _write_job(sources, output, top, _share(share))
    elif target == "log":
        written = _write_log(sources, output, host, _timestamp(date))
    else:
        written = _write_table(sources, output)
    for source in sources:
        for message in source.remarks.messages(verbose):
            warn(message)
        found = ", ".join(f"{count:,} from {name}" for name, count in source.formats.items())
        skipped = source.remarks.skipped_lines
        say(f"{source.path}: read {found}" + f"; skipped {skipped:,}" * bool(skipped))
    say(f"wrote {output}: {written}")


def refuse_to_replace(output: Path, force: bool, can_force: bool = True) -> None:
    if os.path.lexists(output) and not force:
        advice = ", or add --force to replace it" if can_force else ": a log is never replaced"
        raise InputError(f"{output} exists. Choose another name{advice}.")


def _target(output: Path, given: dict[str, object]) -> "Target":
    target = _TARGETS.get(output.suffix.lower())
    if target is None:
        raise InputError(
            f"-o {output}: the name says what to make. End it in .yaml for a job, "
            ".jsonl for a log, or .json for a tuning table."
        )
    for kind, names in _ONLY_FOR.items():
        for name in names:
            if given[name] is not None and kind != target:
                raise InputError(f"--{name} is for making a {kind}, and {output} is a {target}.")
    return target


def _stated(precision: str | None, arch: str | None, library: str | None) -> "Stated":
    from runner.formats.base import Stated
    from runner.formats.builds import hipblaslt_build
    from runner.jobs.spelling import parse_type
    from runner.model.precision import Precision

    types = None
    if precision is not None:
        try:
            name = parse_type(precision)
        except ValueError as error:
            raise InputError(f"--precision: {error}") from None
        types = Precision.of(name)
    return Stated(types, stated_arch(arch), hipblaslt_build(library) if library else None)


def stated_arch(text: str | None) -> str | None:
    if text is None:
        return None
    from runner.planning.architectures import device_for

    return device_for(text).arch


def _share(text: str | None) -> float | None:
    if text is None:
        return None
    share = parse_percentage(text, is_bare_percent=lambda number: number > 1)
    if not 0 < share <= 1:
        raise InputError(f"--share is {text!r}. Give a part of the work, such as 95% or 0.95.")
    return share


def _timestamp(text: str | None) -> str | None:
    from runner.formats.result_csv import timestamp_text

    try:
        return None if text is None else timestamp_text(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise InputError(f"--date is {text!r}. Write 2026-01-31 or 2026-01-31T22:00Z.") from None


def _write_job(
    sources: "Sequence[Source]", output: Path, top: int | None, share: float | None
) -> str:
    from runner.formats.to_job import gather_cases, heaviest
    from runner.jobs.source import MAX_JOB_BYTES
    from runner.jobs.write import job_text

    cases = gather_cases(sources)
    names = ", ".join(source.path.name for source in sources[:_NAMED_FILES])
    more = f" and {len(sources) - _NAMED_FILES} more" * (len(sources) > _NAMED_FILES)
    comments = [f"Imported from {names}{more}. Shapes are column-major: m x n x k."]
    summary = counted(len(cases), "shape")
    if top or share:
        cases, reached = heaviest(cases, top, share)
        summary = f"the heaviest {len(cases):,} of {summary}, about {reached:.1%} of the work"
        comments.append(f"These are {summary}.")
    text = job_text(cases, comments)
    if len(text.encode()) > MAX_JOB_BYTES:
        raise InputError(
            f"{summary} make a job over the limit of {MAX_JOB_BYTES // 2**20} MiB. "
            "Keep the heaviest with --top or --share."
        )
    publish(output, text)
    return f"{summary}, {counted(sum(case.calls for case in cases), 'call')}"


def _write_log(
    sources: "Sequence[Source]", output: Path, host: str | None, timestamp: str | None
) -> str:
    from runner.formats.to_log import gather_results, write_log
    from runner.planning.architectures import canonical_arch

    rows = gather_results(sources, host, timestamp)
    for row in rows:
        row["arch"] = row["arch"] and canonical_arch(row["arch"])
    write_log(output, rows, [source.path.name for source in sources])
    return f"{counted(len(rows), 'result')}, marked imported and unchecked"


def _write_table(sources: "Sequence[Source]", output: Path) -> str:
    from runner.formats.to_table import gather_table
    from runner.planning.tuning_db import merge, read_tuning_table, write_tuning_table

    tables = []
    for source in sources:
        if starts_as_json(source.path):
            table = read_tuning_table(source.path)
            source.formats["a tuning table"] = len(table.tuned + table.splits + table.blocks)
        else:
            table = gather_table(source)
        tables.append(table)
    table = merge(*tables)
    write_tuning_table(output, table)
    sections = {"tuned row": table.tuned, "split row": table.splits, "block row": table.blocks}
    return ", ".join(counted(len(rows), name) for name, rows in sections.items() if rows) or "empty"


def starts_as_json(path: Path) -> bool:
    from runner.text import open_lines

    # Looking into a pipe would take its first lines away.
    lines = (line.strip() for line in open_lines(path)) if path.is_file() else iter(())
    return next(filter(None, lines), "").startswith("{")
