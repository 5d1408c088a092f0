"""A self-contained copy of a job, so that later edits cannot change a run that is queued."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import yaml

from runner.errors import InputError
from runner.files import publish
from runner.jobs.expand import CASE_FIELDS
from runner.jobs.load import beside, read_job_file
from runner.jobs.rules import shape_rules
from runner.model.case import Case
from runner.model.job import Job
from runner.model.operations import OPERATIONS
from runner.model.precision import Precision
from runner.model.problem import make_problem

_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_STORAGE_GROUPS = (("lda", "stride_a"), ("ldb", "stride_b"), ("ldc", "ldd", "stride_c", "stride_d"))


def freeze_job(job: Job, folder: Path) -> Path:
    """Write ``job.yaml`` and all that it reads into ``folder``, and return its path.

    The copy loads to ``job``, apart from paths, even if ``job`` was changed after it was read.
    """
    settings = _job_settings(job)
    if job.tuning:
        copies = _Copies(folder, "tuning")
        settings["tuning"] = [copies.of(path) for path in job.tuning]
    settings |= _shapes_as_written(job, folder) or {"shapes": list(map(_shape, job.cases))}
    path = folder / "job.yaml"
    text = yaml.dump(settings, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=100)
    publish(path, text)
    return path


class _Copies:
    """Each file keeps its name, which logs show, in a numbered folder of its own."""

    def __init__(self, folder: Path, kind: str) -> None:
        self._folder, self._kind = folder, kind
        self._made: dict[Path, str] = {}

    def of(self, path: Path) -> str:
        if path not in self._made:
            try:
                content = path.read_bytes()
            except OSError as error:
                raise InputError(f"cannot read {path}: {error.strerror}") from error
            self._made[path] = f"{self._kind}/{len(self._made) + 1}/{path.name}"
            publish(self._folder / self._made[path], content)
        return self._made[path]


def _job_settings(job: Job) -> dict[str, Any]:
    timing = {key.removesuffix("_s"): value for key, value in asdict(job.timing).items()}
    settings: dict[str, Any] = _plain(
        {
            "version": 1,
            "name": job.name,
            "devices": job.devices,
            "distribute": job.distribute,
            "seed": job.seed,
            "timing": timing,
            "verify": job.verify,
            "timeout": job.timeout_s,
            "env": job.env,
            "tags": job.tags,
            "slurm": asdict(job.slurm),
        }
    )
    return settings


def _plain(value: Any) -> Any:
    """Fresh lists and dictionaries, without the settings that are unset."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _shapes_as_written(job: Job, folder: Path) -> dict[str, Any] | None:
    """The file's own sweeps and shape files, if they still give the job's cases."""
    if job.path is None or not job.path.is_file():
        return None
    try:
        source = read_job_file(job.path)
    except InputError:
        return None
    if source.job.cases != job.cases:
        return None
    job_path, copies = job.path, _Copies(folder, "shapes")

    def copied(value: Any) -> Any:
        if isinstance(value, dict):
            return {
                key: copies.of(beside(job_path, item)) if key == "file" else copied(item)
                for key, item in value.items()
            }
        return list(map(copied, value)) if isinstance(value, list) else value

    keys = {*shape_rules(), "shapes", "groups"}
    return {key: copied(value) for key, value in source.settings.items() if key in keys}


def _shape(case: Case) -> dict[str, Any]:
    """One case as a shape, with only the settings that are not at their default."""
    problem, types = case.problem, case.problem.precision
    shape: dict[str, Any] = {
        key: getattr(problem, key) for key in ("op", "m", "n", "k", "batch", "trans")
    }
    packed = make_problem(precision=types, **shape)
    for field in fields(problem):
        if getattr(problem, field.name) != getattr(packed, field.name):
            shape[field.name] = getattr(problem, field.name)
    # A stride's default follows its leading dimension, and D's follow C's.
    for group in _STORAGE_GROUPS:
        if shape.keys() & set(group):
            shape |= {key: getattr(problem, key) for key in group}
    shape["precisions"] = types.a_type if types == Precision.of(types.a_type) else asdict(types)
    usual = Case(problem)
    for key, name in CASE_FIELDS.items():
        if getattr(case, name) != getattr(usual, name):
            shape[key] = getattr(case, name)
    unused = {*OPERATIONS[problem.op].unused_settings}
    if problem.batch == 1:
        unused |= {"batch", "stride_a", "stride_b", "stride_c", "stride_d"}
    return {key: value for key, value in shape.items() if key not in unused}
