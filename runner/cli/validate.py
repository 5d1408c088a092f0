"""``gemm-runner validate``: checks job files without running them."""

import click

from runner.cli.terminal import emit, printable, say
from runner.errors import ExitCode, InputError
from runner.words import counted


@click.command("validate")
@click.argument("sources", metavar="JOB...", nargs=-1, required=True)
def command(sources: tuple[str, ...]) -> ExitCode:
    """Check job files, with their shape files and tuning tables.

    Every mistake is listed with its file, line and column. JOB is a path or the name of a bundled
    job. To see what a device supports, use plan.
    """
    code = ExitCode.OK
    for source in sources:
        try:
            cases = _check(source)
        except InputError as error:
            say(f"error: {error}")
            code = ExitCode.BAD_INPUT
        else:
            emit(printable(f"{source}: ok, {cases}"))
    return code


def _check(source: str) -> str:
    """Check a job and its tuning tables, and return how many cases it has, in words."""
    from runner.jobs.load import read_job_file

    loaded = read_job_file(source)
    for note in loaded.notes:
        say(f"note: {note}")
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
