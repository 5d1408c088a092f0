"""Loads a job: a file, a bundled job, shapes as text, or a dict."""

import contextlib
import copy
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from runner.bundled import bundled_jobs
from runner.errors import InputError
from runner.jobs.delimited import read_delimited
from runner.jobs.expand import Scope, cases_of
from runner.jobs.kernel_files import KernelFiles
from runner.jobs.llm.shape import ModelShapes, model_case_count
from runner.jobs.mistakes import Mistakes, Place
from runner.jobs.other_precisions import OtherPrecisions
from runner.jobs.python_values import Nodes, checked_setting
from runner.jobs.rules import MODEL_KEYS, job_rule
from runner.jobs.shape_file import notes_on, shapes_in
from runner.jobs.source import MAX_JOB_BYTES, Collection, Node, Scalar, parse
from runner.jobs.typed_shapes import is_shapes, read_shapes
from runner.jobs.validate import INVALID, Checker, Settings
from runner.jobs.variants import check_variants
from runner.model.backends import is_function
from runner.model.bulk import collector_paused
from runner.model.case import Case
from runner.model.job import Job, Slurm, Timing, Variant, job_key_of
from runner.model.job_name import name_of_shapes, name_with_change
from runner.model.naming import problem_name
from runner.model.operations import OPERATIONS
from runner.text import read_text
from runner.words import closest, quoted

MAX_CASES = 1_000_000
#: Keys that show a file to be something else.
_NO_JOBS = {"model_type": "a model's config.json", "traceEvents": "a profiler trace"}


@dataclass(frozen=True, slots=True)
class JobFile:
    """A loaded job, with what the file said."""

    job: Job
    #: The file's checked content, in the schema's spelling and with its sweeps not expanded.
    settings: Settings
    #: Remarks that are not mistakes.
    notes: tuple[str, ...]


#: A path, a bundled job's name, shapes as text, or a job file's keys and values.
Source = str | Path | Mapping[str, Any]


@collector_paused()  # Paused until the file's nodes are freed, so that it never walks them.
def load_job(source: Source, on_note: Callable[[str], None] = lambda note: None) -> Job:
    """Return the job that a source stands for.

    Raises InputError with every mistake and its place. ``on_note`` is told what a shape table holds
    that was not read, and what was assumed of a model.
    """
    loaded = read_job_file(source)
    for note in loaded.notes:
        on_note(note)
    return loaded.job


def read_job_file(source: Source, precisions: Sequence[str] = ()) -> JobFile:
    """Return the job as :func:`load_job` does, with the source's own settings and the notes.

    ``precisions`` are those of ``--precision``. If they change the cases, the job's name says so.
    """
    if precisions:
        precisions = list(dict.fromkeys(checked_setting("precisions", precisions, "--precision")))
    path, mistakes = None, Mistakes()
    is_typed = isinstance(source, str) and is_shapes(source)
    with collector_paused():
        if isinstance(source, Mapping):
            top = _checked_dict(source, mistakes)
        elif is_typed:
            top = _checked_shapes(str(source), precisions, mistakes)
        else:
            path = find_job(source)
            top = _checked(path, mistakes)
        shapes = _Shapes(path, mistakes)
        cases = shapes.cases(top)
    timing = _timing(top, mistakes)
    check_variants(top, mistakes)
    mistakes.raise_if_any()
    job = replace(_job(top, path, cases, timing), kernel_files=shapes.kernel_files.by_name)
    if precisions:
        shapes = _Shapes(path, mistakes)
        changed = shapes.cases(top, precisions)
        mistakes.raise_if_any()
        if Counter(changed) != Counter(cases):
            name = job.name if is_typed else name_with_change(job.name, "precision", precisions)
            job = replace(job, name=name, cases=changed)
    return JobFile(job, top, tuple(shapes.notes))


def find_job(source: str | Path) -> Path:
    """Return a job's path. A file wins over a bundled job of that name, and that over a folder."""
    if source == "":  # As from a shell variable that is not set.
        raise InputError("the job's name is empty. Give a job file, a bundled job or a shape.")
    path, jobs = Path(source), bundled_jobs()
    # Unlike Path's, these answer False for a name that is too long or not allowed.
    exists, is_folder = os.path.exists(path), os.path.isdir(path)  # noqa: PTH110, PTH112
    if exists and not is_folder:
        return path
    if str(source) in jobs:
        return jobs[str(source)]
    if is_folder:
        raise InputError(f"{path} is a folder; name a job file in it")
    near = list(jobs)
    with contextlib.suppress(OSError, ValueError):
        near += [str(file) for file in path.parent.glob("*.y*ml")]
    guess = closest(str(source), near, 0.75)
    advice = f"Did you mean {guess}?" if guess else f"The bundled jobs are {', '.join(jobs)}."
    if not guess:
        advice += " A shape such as 4096x4096x4096 is a job too."
    raise InputError(f"{source}: no such file or bundled job. {advice}")


def folder_of(job_path: Path | None) -> Path:
    """Return the folder that a job's paths start from: its file's, or else the working one."""
    return job_path.absolute().parent if job_path else Path.cwd()


def beside(job_path: Path | None, written: str) -> Path:
    """Return the path that a job means: relative to its file, with ``~`` for the home folder."""
    return folder_of(job_path) / os.path.expanduser(written)  # noqa: PTH111


def listed(value: Any) -> list[Any]:
    """Return a list as it is, and a single value in a list of its own."""
    return value if isinstance(value, list) else [value]


def _valid_entries(value: Any) -> list[Any]:
    return [entry for entry in listed(value) if entry is not INVALID]


def _field_names(kind: Any) -> dict[str, str]:
    """Return a dataclass's field names by job key."""
    return {job_key_of(each.name): each.name for each in fields(kind)}


def _checked(path: Path, mistakes: Mistakes) -> Settings:
    """Return the file's top-level settings. Raises InputError if they are of no use at all."""
    root = parse(read_text(path, MAX_JOB_BYTES), path, mistakes)
    if not (isinstance(root, Collection) and root.is_mapping):
        found = "is empty" if root is None else "is not a mapping of keys to values"
        mistakes.stop(
            Place(path, 1, 1),
            f"the job {found}. The least is `shapes: [256x128x64]`, with a space after the "
            "colon; `gemm-runner import` makes a job of a table or another tool's file",
        )
    for key in root.children[::2]:
        if isinstance(key, Scalar) and key.text in _NO_JOBS:
            advice = f"make one of it: gemm-runner import {path} -o job.yaml"
            mistakes.stop(Place(path, 1, 1), f"this is {_NO_JOBS[key.text]}, not a job; {advice}")
    return _top(Checker(path, mistakes), root, mistakes, "the job")


def _top(checker: Checker, root: Node, mistakes: Mistakes, name: str = "") -> Settings:
    top: Settings = checker.value(root, job_rule(), name)
    if top is INVALID:
        mistakes.raise_if_any()
    return top


def _checked_dict(job: Mapping[str, Any], mistakes: Mistakes) -> Settings:
    nodes = Nodes(mistakes)
    return _top(Checker(nodes.places, mistakes), nodes.of(job, "job", with_keys=True), mistakes)


def _checked_shapes(text: str, precisions: Sequence[str], mistakes: Mistakes) -> Settings:
    """Return the settings of a job that has these shapes. A mistake's place is its shape."""
    shapes, nodes = read_shapes(text), Nodes(mistakes)
    given: dict[str, Any] = {"name": name_of_shapes([each.text for each in shapes], precisions)}
    if precisions:
        given["precisions"] = precisions
    root = nodes.of(given | {"shapes": []}, quoted(text))
    assert isinstance(root, Collection) and isinstance(root.children[-1], Collection)
    root.children[-1].children += [nodes.of(each.settings, quoted(each.text)) for each in shapes]
    return _top(Checker(nodes.places, mistakes), root, mistakes)


class _Shapes:
    """Gathers a job's shapes, and counts their cases before it makes any."""

    def __init__(self, path: Path | None, mistakes: Mistakes) -> None:
        self._path, self._mistakes = path, mistakes
        self._folder = folder_of(path)
        self._relative_to = "the job file" if path else "the working folder"
        #: By its path, and whether the operation around it is grouped.
        self._tables: dict[tuple[Path, bool], list[Settings]] = {}
        self.notes: list[str] = []
        self.kernel_files = KernelFiles(self._folder, self._relative_to)

    def cases(self, top: Settings, precisions: Sequence[str] = ()) -> tuple[Case, ...]:
        """Return the job's cases, in ``precisions`` if there are any."""
        shapes = self._counted(self._block(top, Scope({})))
        if precisions:
            other = OtherPrecisions(precisions, top.place)
            shapes = self._counted(other.applied_to(shapes))
            if other.dropped:
                self.notes.append(
                    f"--precision leaves out the job's {', '.join(other.dropped)} wherever "
                    "that was set for another precision"
                )
        return self._expanded(shapes, top)

    def _counted(self, found: Iterator[Scope]) -> list[Scope]:
        """Return the shapes. Raises InputError once they make too many cases."""
        shapes, count = [], 0
        for shape in found:
            shapes.append(shape)
            count += model_case_count(shape) if "model" in shape.values else shape.case_count()
            if count > MAX_CASES:
                self._mistakes.stop(
                    shape.levels[0].place,
                    f"this shape brings the job to {count:,} cases, and the limit is "
                    f"{MAX_CASES:,}; sweep fewer values, or split the job",
                )
        return shapes

    def _expanded(self, shapes: list[Scope], top: Settings) -> tuple[Case, ...]:
        cases, models = [], ModelShapes(self._folder)
        for shape in shapes:
            expand = models.checked_cases if "model" in shape.values else cases_of
            cases += expand(shape, self._mistakes)
        self.notes += models.notes
        if not any("model" in shape.values for shape in shapes):
            blocks = (top, *_valid_entries(top.get("groups", [])))
            unused = [key for key in MODEL_KEYS if any(key in block for block in blocks)]
            self.notes += [
                f"{self._path or 'the job'}: {key} has no effect, since no shape is a model"
                for key in unused
            ]
        return tuple(cases)

    def _block(self, block: Settings, outer: Scope) -> Iterator[Scope]:
        """Yield the shapes of the job or of a group, in the file's order."""
        if not block.sound:
            return
        scope = self._under(outer, block)
        is_group = bool(outer.levels)
        if is_group and "name" in block and "label" not in block:
            scope.values["label"] = block["name"]
        for key in block:
            if key == "groups":
                for group in _valid_entries(block[key]):
                    yield from self._block(group, scope)
            elif key == "shapes":
                for entry in _valid_entries(block[key]):
                    yield from self._entry(entry, block, scope)

    def _entry(self, entry: Settings | str, block: Settings, scope: Scope) -> Iterator[Scope]:
        """Yield one entry's shape, or a shape for each row of the table that it names."""
        if isinstance(entry, str):
            text, entry = entry, Settings(block.place_of("shapes"))
            entry["shape"] = text
        if not entry.sound:
            return
        shape = self._under(scope, entry)
        if "file" not in entry or "model" in entry:
            yield shape
            return
        is_grouped = any(OPERATIONS[op].grouped for op in shape.ops())
        for row in self._rows(entry, is_grouped):
            if any(map(is_function, listed(row.get("backends")))):
                self._mistakes.add(
                    row.place,
                    "a shape table is data, and cannot name a function to run; "
                    "name it under backends in the job, and remove the column",
                )
            else:
                yield shape.under(row, self._mistakes)

    def _under(self, outer: Scope, settings: Settings) -> Scope:
        """Return the scope of a block or a shape. Its functions get the names that logs use."""
        written = listed(settings.get("backends"))
        if any(map(is_function, written)):
            settings = copy.copy(settings)
            try:
                settings["backends"] = list(map(self.kernel_files.backend, written))
            except ValueError as error:
                self._mistakes.add(settings.place_of("backends"), f"backends: {error}")
        return outer.under(settings, self._mistakes)

    def _rows(self, entry: Settings, is_grouped: bool) -> list[Settings]:
        """Return the rows of the entry's table. Each table is read, and its faults told, once."""
        path, place = beside(self._path, entry["file"]), entry.place_of("file")
        key = path, is_grouped
        if key in self._tables:
            return self._tables[key]
        self._tables[key] = []
        try:
            # Anything but a regular file might never end.
            if not os.path.isfile(path):  # noqa: PTH113
                raise InputError(f"no file at {path}; the path is relative to {self._relative_to}")
            if self._path and path.samefile(self._path):
                raise InputError(f"{quoted(entry['file'])} is the job itself; name a shape table")
            table = read_delimited(path)
        except InputError as error:
            self._mistakes.add(place, f"file: {error}")
            return []
        self.notes += notes_on(table, job_is_grouped=is_grouped)
        self._tables[key] = shapes_in(table, self._mistakes, is_grouped)
        return self._tables[key]


def _timing(top: Settings, mistakes: Mistakes) -> Timing:
    """Return the ``timing:`` block. If one bound on samples is given, the other makes way."""
    given = top.get("timing", INVALID)
    if given is INVALID or not given.sound:
        return Timing()
    names = _field_names(Timing)
    timing = Timing(**{names[key]: value for key, value in given.items()})
    _check_mode(timing, given, mistakes)
    if timing.samples <= timing.max_samples:
        return timing
    if "max_samples" not in given:
        return replace(timing, max_samples=timing.samples)
    if "samples" in given:
        mistakes.add(
            given.place_of("max_samples"),
            f"max_samples ({timing.max_samples}) is below samples ({timing.samples}); raise it",
        )
    return replace(timing, samples=timing.max_samples)


def _check_mode(timing: Timing, given: Settings, mistakes: Mistakes) -> None:
    """Report the keys of the ``timing:`` block that do not go with the mode that it asks for."""
    if timing.duration_s and timing.total_duration_s:
        mistakes.add(
            given.place_of("total_duration"),
            "duration is the time of each case, and total_duration that of all together; keep one",
        )
    if timing.memory_share and timing.mode.name != "sustained":
        mistakes.add(
            given.place_of("memory_share"),
            "memory_share applies only to sustained mode; add duration or total_duration, "
            "or remove it",
        )


def _job(top: Settings, path: Path | None, cases: tuple[Case, ...], timing: Timing) -> Job:
    """Return the job. A key that is not converted here goes into its field as it is."""
    as_written = {name: top[key] for key, name in _field_names(Job).items() if key in top}
    devices = top.get("devices", "auto")
    converted: dict[str, Any] = {
        "name": top.get("name") or _default_name(path, cases),
        "cases": cases,
        "devices": devices if isinstance(devices, str) else tuple(listed(devices)),
        "timing": timing,
        "tuning": _tuning(top, path) or (),
        "env": dict(top.get("env", {})),
        "tags": dict(top.get("tags", {})),
        "slurm": _slurm(top.get("slurm", {})),
        "path": path,
        "variants": tuple(
            Variant(name, dict(given.get("env", {})), _tuning(given, path))
            for name, given in top.get("variants", {}).items()
        ),
    }
    return Job(**(as_written | converted))


def _default_name(path: Path | None, cases: tuple[Case, ...]) -> str:
    """Return the file's name. A job with no file is named after its problems."""
    if path:
        return Path(path.name.removesuffix(".gz")).stem
    problems = dict.fromkeys(case.problem for case in cases)
    return name_of_shapes([problem_name(problem.flattened()) for problem in problems], ())


def _tuning(given: Settings, job_path: Path | None) -> tuple[Path, ...] | None:
    """Return the tables that a job or a variant names. None if it has no ``tuning``."""
    if "tuning" not in given:
        return None
    return tuple(beside(job_path, name) for name in listed(given["tuning"]))


def _slurm(given: dict[str, Any]) -> Slurm:
    """Return the ``slurm:`` block. A field that holds a tuple may be written as one value."""
    values = dict(given)
    for each in fields(Slurm):
        if isinstance(each.default, tuple) and each.name in given:
            values[each.name] = tuple(listed(given[each.name]))
    return Slurm(**values)
