"""``gemm-runner validate``: checks job files without running them."""

from typing import Any

import click

from runner.cli.examples import examples
from runner.cli.options import job_flags, job_request
from runner.cli.terminal import emit, printable, say
from runner.errors import ExitCode, InputError
from runner.model.job_request import JobRequest
from runner.words import counted


@click.command(
    "validate", epilog=examples("validate nightly.yaml", "validate llm-inference --where 'm>=8192'")
)
@click.argument("sources", metavar="JOB|SHAPE...", nargs=-1, required=True)
@job_flags
def command(sources: tuple[str, ...], **flags: Any) -> ExitCode:
    """Check jobs for mistakes, including their shape tables and tuning tables.

    Every mistake is listed with its file, line and column. To see which cases a device supports,
    use plan.

    JOB is a job file, or the name of a bundled job (gemm-runner init lists them). In its place you
    can give one or more shapes as MxNxK, each with optional settings after it, such as
    6144x16x4096 TN.
    """
    from runner.jobs.typed_shapes import sources_in

    code = ExitCode.OK
    for source in sources_in(sources):
        try:
            cases = _check(job_request(source, flags))
        except InputError as error:
            say(f"error: {error}")
            code = ExitCode.BAD_INPUT
        else:
            emit(printable(f"{source}: ok, {cases}"))
    return code


def _check(request: JobRequest) -> str:
    """Check a job and its tuning tables, and return how many cases it has, in words."""
    from runner.execution.requested_job import requested_job_file

    loaded = requested_job_file(request, lambda note: say(f"note: {note}"))
    job, top = loaded.job, loaded.settings
    named = [(top, job.tuning)]
    named += [(top["variants"][each.name], each.tuning or ()) for each in job.variants]
    for settings, paths in named:
        for path in paths:
            from runner.planning.tuning_db import read_tuning_table

            try:
                read_tuning_table(path)
            except InputError as error:
                raise InputError(f"{settings.place_of('tuning')}: tuning: {error}") from error
    cases = counted(len(job.cases), "case")
    return f"{cases} under each of {len(job.variants)} variants" if job.variants else cases
