"""``gemm-runner check``: say in one line whether this node's GPUs are fit for work."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runner.cli.options import parse_devices, seconds_in
from runner.cli.render import one_line, print_json
from runner.cli.terminal import emit
from runner.errors import ExitCode, InputError
from runner.health.options import JOBS_OWN, CheckOptions

if TYPE_CHECKING:
    from runner.health.watchdog import Tell

_TIMEOUT_RANGE_S = (1, 86400)


@click.command("check")
@click.argument("source", metavar="[JOB]", default="node-check")
@click.option(
    "--gpus", type=click.IntRange(min=1), metavar="N", help="How many GPUs the node should have."
)
@click.option(
    "--devices",
    metavar="WHICH",
    help="Load only these GPUs: indices such as 0,1, or job for a Slurm job's own, amd or nvidia.",
)
# All paths are plain text, since click.Path would look at a disk that may hang.
@click.option(
    "--baseline", multiple=True, metavar="LOGS", help="Logs of good nodes, or a folder of them."
)
@click.option(
    "--timeout",
    "timeout_s",
    default="55s",
    show_default=True,
    metavar="TIME",
    callback=seconds_in,
    help="End within this time, whatever hangs.",
)
@click.option(
    "-o", "--output", metavar="PATH", help="Keep the log: a folder, or a path ending in .jsonl."
)
@click.option(
    "--state",
    metavar="FOLDER",
    help="Where checks take turns and remember memory errors. For root, /var/lib/gemm-runner.",
)
@click.option(
    "--accept-memory-errors",
    is_flag=True,
    help="Count the memory errors so far as known, in this check and later ones.",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json"], case_sensitive=False),
    default="table",
    show_default=True,
    help="How to print the verdict.",
)
def command(
    source: str,
    gpus: int | None,
    devices: str | None,
    baseline: tuple[str, ...],
    timeout_s: float,
    output: str | None,
    state: str | None,
    accept_memory_errors: bool,
    output_format: str,
) -> ExitCode:
    """Say whether this node's GPUs are fit for work.

    Finds missing, wrong, hung and slow GPUs, and new uncorrectable memory errors. JOB is
    node-check unless you give another. The first line of output is the verdict, short enough for
    a drain reason. Exits 0 if fit, 1 if unfit, and 3 if it could not tell.
    """
    deadline = time.monotonic() + timeout_s
    from runner.health.state import default_folder
    from runner.health.watchdog import within

    if not _TIMEOUT_RANGE_S[0] <= timeout_s <= _TIMEOUT_RANGE_S[1]:
        raise InputError(f"--timeout is {timeout_s:g} s. Give a time from a second to a day.")
    options = CheckOptions(
        source=source,
        gpus=gpus,
        devices=_devices(devices),
        baseline=tuple(map(Path, baseline)),
        timeout_s=timeout_s,
        output=Path(output) if output else None,
        state=Path(state) if state else default_folder(),
        accept_memory_errors=accept_memory_errors,
    )

    def check(tell: "Tell") -> None:
        from runner.health.check import Check

        Check(options, deadline, tell).run()

    verdict = within(deadline, check)
    if output_format == "json":
        print_json(verdict.as_row())
    else:
        lines = [verdict.line, *(f"  {each.weight.value}: {each}" for each in verdict.ranked)]
        if verdict.log:
            lines.append(f"  log: {verdict.log}")
        emit("\n".join(map(one_line, lines)))
    return verdict.exit_code


def _devices(text: str | None) -> str | tuple[int, ...] | None:
    if text is None:
        return None
    return JOBS_OWN if text.strip().lower() == JOBS_OWN else parse_devices(text)
