"""Loads a job and changes it as the flags say. The commands and the Python functions share this."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from runner.errors import InputError
from runner.jobs.device_choice import parse_devices
from runner.jobs.load import JobFile, listed, read_job_file
from runner.jobs.python_values import checked_setting
from runner.model.bulk import collector_paused
from runner.model.job import Job
from runner.model.job_request import JobRequest


def requested_job(request: JobRequest, on_note: Callable[[str], None] = lambda note: None) -> Job:
    """Return the job. Raises InputError for a mistake in it, or in a flag."""
    if not isinstance(request.source, Job):
        return requested_job_file(request, on_note).job
    if request.precisions:
        raise InputError("a loaded job's precisions cannot be replaced. Give them to load_job.")
    return _changed(request.source, request, on_note)


@collector_paused()
def requested_job_file(request: JobRequest, on_note: Callable[[str], None]) -> JobFile:
    """Return the job as :func:`requested_job` does, with the settings as they were written."""
    assert not isinstance(request.source, Job)
    loaded = read_job_file(request.source, _names(request.precisions))
    for note in loaded.notes:
        on_note(note)
    return replace(loaded, job=_changed(loaded.job, request, on_note))


def _changed(job: Job, request: JobRequest, on_note: Callable[[str], None]) -> Job:
    if request.devices is not None:
        given = request.devices
        given = parse_devices(given) if isinstance(given, str) else given
        devices = checked_setting("devices", given, "--devices")
        job = replace(job, devices=devices if isinstance(devices, str) else tuple(listed(devices)))
    if request.env:
        env = checked_setting("env", request.env, "--env")
        job = replace(job, env=job.env | env)
        for variant in job.variants:
            if shared := sorted(env.keys() & variant.env.keys()):
                on_note(f"--env does not replace the {', '.join(shared)} of variant {variant.name}")
    if request.tags:
        job = replace(job, tags=job.tags | checked_setting("tags", request.tags, "--tag"))
    if request.backends:
        from runner.planning.planner import with_backends

        job = with_backends(job, _names(request.backends))
    if request.where:
        from runner.analysis.select_cases import select_cases

        job = select_cases(job, request.where)
    return job


def _names(texts: Sequence[str]) -> list[str]:
    return [name for text in texts for name in text.split(",")]
