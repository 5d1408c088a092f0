"""``gemm-runner init``: lists the bundled jobs, or copies one to start from."""

import shlex
from pathlib import Path

import click

from runner.bundled import bundled, bundled_jobs
from runner.cli.examples import examples
from runner.cli.render import Column, format_option, print_rows
from runner.cli.terminal import emit, printable, say
from runner.errors import CannotRunError, InputError

_COLUMNS = (
    Column("Job", lambda row: row["name"]),
    Column("Cases", lambda row: str(row["cases"]), right=True),
    Column("Purpose", lambda row: row["purpose"]),
)


@click.command("init", epilog=examples("init", "init llm-inference -o my-job.yaml"))
@click.argument("name", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="Write the copy to this file or folder. The default is NAME.yaml in the current folder.",
)
@click.option(
    "--schema", is_flag=True, help="Print the JSON Schema of job files, for use in an editor."
)
@format_option()
def command(name: str | None, output: Path | None, schema: bool, output_format: str) -> None:
    """List the bundled jobs, or copy the one called NAME so that you can edit it.

    An existing file is never overwritten.
    """
    if schema:
        if name or output:
            raise click.UsageError("--schema prints to standard output, and takes no NAME or -o")
        emit(bundled("schemas/job.schema.json").read_text(encoding="utf-8"))
    elif name:
        _copy(name.lower().removesuffix(".yaml"), output or Path())
    elif output:
        raise click.UsageError("-o needs the NAME of the job to copy")
    else:
        _list(output_format)


def _list(output_format: str) -> None:
    from runner.jobs.load import load_job

    rows = [
        {
            "name": name,
            "cases": len(load_job(path).cases),
            "purpose": path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# "),
        }
        for name, path in bundled_jobs().items()
    ]
    print_rows(rows, _COLUMNS, output_format)
    if output_format == "table":
        say("Run one with: gemm-runner run NAME. Copy one here with: gemm-runner init NAME")


def _copy(name: str, output: Path) -> None:
    from runner.jobs.load import load_job
    from runner.words import closest, quoted

    jobs = bundled_jobs()
    if name not in jobs:
        guess = closest(name, jobs)
        advice = f"Did you mean {guess}?" if guess else f"The bundled jobs are {', '.join(jobs)}."
        raise InputError(f"no bundled job is called {quoted(name)}. {advice}")
    is_folder = output.is_dir() or not output.suffix
    path = output / f"{name}.yaml" if is_folder else output
    files = {path: jobs[name]}
    for kernel in load_job(jobs[name]).kernel_files.values():
        files[path.parent / kernel.relative_to(jobs[name].parent)] = kernel
    # The job comes last, so that it never names a file of the user's that was in the way.
    for target, source in reversed(files.items()):
        _write_new(target, source.read_bytes())
    emit(printable(str(path)))
    for kernel in list(files)[1:]:
        say(f"Also wrote {kernel}, which holds the kernel that the job runs.")
    say(f"Edit the job, then: gemm-runner run {shlex.quote(str(path))}")


def _write_new(path: Path, content: bytes) -> None:
    """Create a file. An existing one is refused, and a half-written one is removed."""
    created = False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            created = True
            file.write(content)
    except OSError as error:
        if isinstance(error, FileExistsError):
            raise InputError(
                f"{error.filename} exists, and was left as it is. Choose another path with -o."
            ) from error
        if created:
            path.unlink()
        raise CannotRunError(f"cannot write {path}: {error.strerror}") from error
