"""Imports other tools' files as one job, log or tuning table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.errors import InputError
from runner.files import publish
from runner.formats.base import Stated, Target
from runner.formats.model_config import FORMAT as MODEL_FORMAT
from runner.formats.model_config import case_count, is_model_config, models_job_text
from runner.formats.reading import SUFFIXES, Source
from runner.formats.to_job import gather_cases, heaviest
from runner.formats.to_table import gather_table
from runner.jobs.source import MAX_JOB_BYTES
from runner.jobs.write import job_text
from runner.words import abbreviated, counted


@dataclass(frozen=True, slots=True)
class Imported:
    """What an import read and wrote."""

    #: Each file, with its counts of entries and the remarks on its lines.
    sources: Sequence[Source]
    #: What the output holds, in words.
    summary: str


def target_of(output: Path) -> Target:
    """Return what a file of this name should hold. Raises InputError if the name does not say."""
    for target, suffixes in SUFFIXES.items():
        if output.suffix.lower() in suffixes:
            return target
    raise InputError(
        f"-o {output}: the name says what to make. End it in .yaml for a job, "
        ".jsonl for a log, or .json for a tuning table."
    )


def import_job(
    paths: Sequence[Path], output: Path, stated: Stated, top: int | None, share: float | None
) -> Imported:
    """Write the files' calls as a job. ``top`` and ``share`` keep only the heaviest shapes."""
    sources = [Source(path, "job", stated) for path in paths]
    if all(map(is_model_config, paths)):
        if top or share:
            raise InputError("a model's job has all its GEMMs. Leave out --top and --share.")
        return _import_models(sources, output, stated)
    cases = gather_cases(sources)
    names = abbreviated([path.name for path in paths])
    comments = [f"Imported from {names}. Shapes are column-major: m x n x k."]
    comments += _omissions(sources)
    shapes = counted(len(cases), "shape")
    if top or share:
        cases, reached = heaviest(cases, top, share)
        shapes = f"the heaviest {len(cases):,} of {shapes}, about {reached:.1%} of the work"
        comments.append(f"These are {shapes}.")
    text = job_text(cases, comments, _job_settings(sources))
    if len(text.encode()) > MAX_JOB_BYTES:
        raise InputError(
            f"{shapes} make a job over the limit of {MAX_JOB_BYTES // 2**20} MiB. "
            "Keep the heaviest with --top or --share."
        )
    publish(output, text)
    calls = counted(sum(case.calls for case in cases), "call")
    if len(sources) > 1:
        calls += f" in the {len(sources):,} files together"
    return Imported(sources, f"{shapes}, {calls}")


def _omissions(sources: Sequence[Source]) -> list[str]:
    """Return a sentence for each part of the files' calls that the import lacks."""
    return [
        f"The import of {source.path.name} left out {text}."
        for source in sources
        for text in source.remarks.omissions
    ]


def _import_models(sources: Sequence[Source], output: Path, stated: Stated) -> Imported:
    """Write a job that names these models, once it is known to load."""
    cases = 0
    for source in sources:
        source.formats[MODEL_FORMAT.name] = 1
        cases += case_count(source.path, stated.precision_name, source.remarks)
    paths = [source.path for source in sources]
    publish(output, models_job_text(paths, output, stated.precision_name))
    return Imported(sources, f"{counted(len(sources), 'model')}, {counted(cases, 'case')}")


def _job_settings(sources: Sequence[Source]) -> dict[str, Any]:
    """Return the settings of the whole job. Raises InputError if the files differ in them."""
    first, *others = sources
    for other in others:
        for key in first.job_settings.keys() | other.job_settings.keys():
            if first.job_settings.get(key) != other.job_settings.get(key):
                raise InputError(
                    f"{first.path} and {other.path} differ in {key}, which applies to a whole "
                    "job. Import each file to a job of its own."
                )
    return first.job_settings


def import_log(
    paths: Sequence[Path], output: Path, stated: Stated, host: str | None, timestamp: str | None
) -> Imported:
    """Write the files' results as a log. ``host`` and ``timestamp`` are for rows that lack them."""
    from runner.formats.to_log import gather_results, write_log  # It loads the logging library.

    sources = [Source(path, "log", stated) for path in paths]
    rows = gather_results(sources, host, timestamp)
    write_log(output, rows, [path.name for path in paths], _omissions(sources))
    return Imported(sources, f"{counted(len(rows), 'result')}, marked imported and unchecked")


def import_table(paths: Sequence[Path], output: Path, stated: Stated) -> Imported:
    """Write the files' rows as a tuning table, in which a later file's replace an earlier one's."""
    from runner.planning.tuning_db import merge, write_tuning_table

    sources = [Source(path, "table", stated) for path in paths]
    table = merge(*map(gather_table, sources))
    write_tuning_table(output, table)
    sections = {"tuned row": table.tuned, "split row": table.splits, "block row": table.blocks}
    counts = [counted(len(rows), noun) for noun, rows in sections.items() if rows]
    return Imported(sources, ", ".join(counts) or "empty")
