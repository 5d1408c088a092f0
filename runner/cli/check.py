"""``gemm-runner check``: say in one line whether this node's GPUs are fit for work."""

import importlib
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from runner.cli.examples import examples
from runner.cli.options import job_flags, job_request, seconds_in
from runner.cli.render import one_line, print_json
from runner.cli.terminal import emit
from runner.errors import ExitCode, InputError
from runner.health.options import JOBS_OWN, CheckOptions
from runner.jobs.device_choice import parse_devices
from runner.metrics.gauges import SUFFIX

if TYPE_CHECKING:
    from runner.health.verdict import Verdict
    from runner.health.watchdog import Tell

_TIMEOUT_RANGE_S = (1, 86400)
# The end of the time limit is kept for writing the metrics, if they are wanted.
_METRICS_S = 2.0


@click.command(
    "check",
    epilog=examples("check --gpus 8", "check --gpus 8 --baseline good-nodes --timeout 2min"),
)
@click.argument("source", metavar="[JOB|SHAPE...]", nargs=-1)
@job_flags
@click.option(
    "--gpus",
    type=click.IntRange(min=1),
    metavar="N",
    help="Expect the node to have this many GPUs.",
)
@click.option(
    "--devices",
    metavar="WHICH",
    help="Test only these GPUs: indices such as 0,1, a vendor (amd or nvidia), or the word job for"
    " the GPUs of the current Slurm job.",
)
# All paths are plain text, since click.Path would look at a disk that may hang.
@click.option(
    "--baseline",
    multiple=True,
    metavar="LOGS",
    help="Compare with these logs of good nodes, or a folder of them.",
)
@click.option(
    "--timeout",
    "timeout_s",
    default="55s",
    show_default=True,
    metavar="TIME",
    callback=seconds_in,
    help="Give a verdict within this time, even if something hangs.",
)
@click.option(
    "-o",
    "--output",
    multiple=True,
    metavar="PATH",
    help="Save the log in this folder, or in this file if it ends in .jsonl. A file that ends in "
    ".prom gets Prometheus metrics instead. Give -o twice for both.",
)
@click.option(
    "--state",
    metavar="FOLDER",
    help="Keep the lock files and the known memory errors in this folder. For root, the default is"
    " /var/lib/gemm-runner.",
)
@click.option(
    "--accept-memory-errors",
    is_flag=True,
    help="Treat the memory errors so far as known, in this check and in later ones.",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json", "prometheus"], case_sensitive=False),
    default="table",
    show_default=True,
    help="Choose the output format.",
)
def command(
    source: tuple[str, ...],
    gpus: int | None,
    devices: str | None,
    baseline: tuple[str, ...],
    timeout_s: float,
    output: tuple[str, ...],
    state: str | None,
    accept_memory_errors: bool,
    output_format: str,
    **flags: Any,
) -> ExitCode:
    """Say whether this node's GPUs are fit for work.

    The check finds GPUs that are missing, wrong, hung or slow, and new uncorrectable memory
    errors. The first line of output is the verdict, which is short enough for a Slurm drain
    reason.

    It runs the bundled job node-check, unless you give another job or shapes.

    The exit code is 0 if the node is fit, 1 if it is unfit, and 3 if the check could not tell.
    """
    deadline = time.monotonic() + timeout_s
    from runner.health.state import default_folder
    from runner.health.verdict import Observation, Verdict
    from runner.metrics.from_check import save_metrics

    logs = [Path(path) for path in output if not path.endswith(SUFFIX)]
    metrics = [Path(path) for path in output if path.endswith(SUFFIX)]
    if len(metrics) > 1:
        raise InputError(f"-o names {len(metrics)} files that end in {SUFFIX}. Keep one.")
    if metrics:
        importlib.import_module("prometheus_client")  # Later, there may be no time for it.
    try:
        if not _TIMEOUT_RANGE_S[0] <= timeout_s <= _TIMEOUT_RANGE_S[1]:
            raise InputError(f"--timeout is {timeout_s:g} s. Give a time from a second to a day.")
        options = CheckOptions(
            # Nothing may look at the disk before the time limit holds, so the words are joined.
            job=job_request(" ".join(source or ["node-check"]), flags),
            gpus=gpus,
            devices=_devices(devices),
            baseline=tuple(map(Path, baseline)),
            timeout_s=timeout_s,
            output=logs[-1] if logs else None,
            state=Path(state) if state else default_folder(),
            accept_memory_errors=accept_memory_errors,
        )
        verdict = _checked(options, deadline - _METRICS_S if metrics else deadline)
    except InputError:
        if metrics:  # The last check's verdict must not stand for this one's.
            refused = Verdict((Observation("cannot_run", "bad input"),))
            save_metrics(refused, ExitCode.BAD_INPUT, metrics[0], _METRICS_S)
        raise
    if metrics:
        verdict = save_metrics(verdict, verdict.exit_code, metrics[0], _METRICS_S)
    _print(verdict, "table" if metrics and output_format == "prometheus" else output_format)
    return verdict.exit_code


def _checked(options: CheckOptions, deadline: float) -> "Verdict":
    """Run the check, and return how it stands by the deadline."""
    from runner.health.watchdog import within

    def check(tell: "Tell") -> None:
        from runner.health.check import Check

        Check(options, deadline, tell).run()

    return within(deadline, check)


def _print(verdict: "Verdict", output_format: str) -> None:
    from runner.metrics.from_check import check_metrics

    if output_format == "json":
        print_json(verdict.as_row())
    elif output_format == "prometheus":
        emit(check_metrics(verdict, verdict.exit_code, None))
    else:
        lines = [verdict.line, *(f"  {each.weight.value}: {each}" for each in verdict.ranked)]
        if verdict.log:
            lines.append(f"  log: {verdict.log}")
        emit("\n".join(map(one_line, lines)))


def _devices(text: str | None) -> str | tuple[int, ...] | None:
    if text is None:
        return None
    return JOBS_OWN if text.strip().lower() == JOBS_OWN else parse_devices(text)
