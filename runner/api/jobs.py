"""The public functions that take a job: ``load_job``, ``plan`` and ``run``."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from runner.api import arguments
from runner.api.arguments import Paths, StrPath, Texts, public
from runner.execution.progress import Progress
from runner.execution.requested_job import requested_job
from runner.execution.run import Run, RunOptions, run_job
from runner.execution.stop import stop_on_signals
from runner.execution.variant_devices import find_devices
from runner.model.job import Job
from runner.model.job_request import JobRequest
from runner.model.rows import Row, plan_row
from runner.planning.floors import device_to_plan_for
from runner.planning.variants import FoundDevices, plan_job, read_tuning_tables

#: A path, a bundled job's name, shapes such as ``4096x4096x4096``, a dict, or a loaded job.
JobSource = StrPath | Mapping[str, Any] | Job
Devices = str | int | Iterable[int] | None
Names = Mapping[str, Any] | None


@public
def load_job(
    source: JobSource,
    on_note: Callable[[str], None] = lambda note: None,
    *,
    precision: Texts = (),
    where: Texts = (),
    env: Names = None,
    tags: Names = None,
    devices: Devices = None,
    backends: Texts = (),
) -> Job:
    """Return a checked job: a file, a bundled job, shapes as text, or a job file's keys as a dict.

    The keywords change it as the flags of ``gemm-runner run`` do. ``on_note`` is called with each
    remark, such as what was assumed of a model. Raises InputError with every mistake.
    """
    if not isinstance(source, Mapping | Job):
        wanted = "a path, a bundled job's name, a shape such as '4096x4096x4096', or a dict"
        source = arguments.path("the job", source, wanted)
    if not callable(on_note):
        arguments.refuse("on_note", on_note, "a function, such as print")
    request = JobRequest(
        source,
        precisions=arguments.texts("precision", precision, "bf16"),
        backends=arguments.texts("backends", backends, "hipblaslt"),
        env=arguments.mapping("env", env),
        tags=arguments.mapping("tags", tags),
        where=arguments.texts("where", where, "m>=4096"),
        devices=devices,
    )
    return requested_job(request, on_note)


@public
def plan(
    job: JobSource,
    *,
    arch: str | None = None,
    precision: Texts = (),
    where: Texts = (),
    env: Names = None,
    tags: Names = None,
    devices: Devices = None,
    backends: Texts = (),
) -> list[Row]:
    """Return the rows of ``gemm-runner plan --format json``, for this machine or for ``arch``."""
    if not isinstance(arch, str | None):
        arguments.refuse("arch", arch, "one name, such as 'gfx942' or 'H200'")
    job = load_job(
        job,
        precision=precision,
        where=where,
        env=env,
        tags=tags,
        devices=devices,
        backends=backends,
    )
    found = FoundDevices.alike(job, [device_to_plan_for(job, arch)]) if arch else find_devices(job)
    made = plan_job(job, found, read_tuning_tables(job))
    return [plan_row(planned, each) for planned, each in made.cases_in_order()]


@public
def run(
    job: JobSource,
    output: StrPath = "results",
    *,
    resume: bool = False,
    shard: tuple[int, int] | None = None,
    strict: bool = False,
    baseline: Paths = (),
    precision: Texts = (),
    where: Texts = (),
    env: Names = None,
    tags: Names = None,
    devices: Devices = None,
    backends: Texts = (),
) -> Run:
    """Run a job as ``gemm-runner run`` does, without printing, and return how it stands."""
    if isinstance(output, str) and not output:
        output = "."
    options = RunOptions(
        Path(arguments.path("output", output, "a folder, or a path that ends in .jsonl")),
        arguments.switch("resume", resume),
        arguments.shard(shard),
        arguments.switch("strict", strict),
        arguments.paths("baseline", baseline, required=False),
    )
    job = load_job(
        job,
        precision=precision,
        where=where,
        env=env,
        tags=tags,
        devices=devices,
        backends=backends,
    )
    with stop_on_signals() as stop:
        return run_job(job, options, stop, Progress())
