"""``gemm-runner run``: measure a job and write its log."""

from collections import Counter
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Any

import click

from runner.cli.examples import examples
from runner.cli.options import (
    duration_option,
    job_from_options,
    job_options,
    shard_option,
    tuning_option,
)
from runner.cli.progress import shown_progress
from runner.cli.render import format_option
from runner.cli.terminal import say
from runner.errors import ExitCode
from runner.execution.stop import stop_on_signals
from runner.model.outcomes import shortcomings

if TYPE_CHECKING:
    from runner.execution.run import Run


@click.command(
    "run",
    epilog=examples(
        "run 4096x4096x4096 --precision bf16",
        "run 6144x16x4096 TN 6144x4096x4096 TN --precision bf16,fp8",
        "run llm-inference --where 'n<=16' --tag rocm=7.2 -o results",
    ),
)
@job_options
@tuning_option
@duration_option
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default="results",
    show_default=True,
    help="Write the log to this folder, under a unique name, or to this file if it ends in .jsonl.",
)
@click.option(
    "--resume",
    is_flag=True,
    help="Continue the log that -o PATH.jsonl names, or start it if there is none. Give the same "
    "job and flags as before.",
)
@shard_option
@click.option(
    "--baseline",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="LOGS",
    help="Compare with these earlier logs, or a folder of them. A case that seems slower is "
    "measured again, and counts as a regression only if it is still slower.",
)
@click.option("--strict", is_flag=True, help="Exit with 1 if any case is unsupported.")
@format_option()
def command(
    output: Path,
    resume: bool,
    shard: tuple[int, int] | None,
    baseline: tuple[Path, ...],
    strict: bool,
    output_format: str,
    **flags: Any,
) -> ExitCode:
    """Time each case of a job, check every result, and write a log.

    JOB is a job file, or the name of a bundled job (gemm-runner init lists them). In its place you
    can give one or more shapes as MxNxK, each with optional settings after it, such as
    6144x16x4096 TN.

    The exit code is 1 if a case is wrong, fails or is slower than its min_tflops, if min_tflops
    names only other devices, or if GPUs of the same model give different output bits. It is 3 if
    the run could not start or finish.
    """
    from runner.execution.process import WorkerProcess, worker_environment

    # The worker starts up while the job is read.
    with stop_on_signals() as stop, WorkerProcess(worker_environment(None), stop) as early:
        from runner.cli.show import print_results
        from runner.execution.run import RunOptions, run_job

        job = job_from_options(flags)
        with shown_progress() as progress:
            options = RunOptions(output, resume, shard, strict, baseline)
            run = run_job(job, options, stop, progress, early)
        if not run.signal:
            print_results(run.results, output_format)
        if job.has_totals:
            from runner.cli.totals import say_totals

            is_whole = run.complete and (shard or (1, 1))[1] == 1
            say_totals(run.results, job.name, is_whole)
        _summarise(run)
    return run.exit_code


def _summarise(run: "Run") -> None:
    """Say how the run ended, and how to go on with one that is incomplete."""
    for line in run.regressions or ():
        say(f"regression: {line}")
    for line in run.bit_faults:
        say(f"fault: {line}")
    counts = Counter(row["status"] for row in run.results)
    parts = [f"{count} {status}" for status, count in counts.items()] + shortcomings(run.results)
    if run.missing:
        parts.append(f"{run.missing} missing")
    say(f"{', '.join(parts) or 'no cases'}. Log: {run.path}")
    if run.complete and any(row.get("variant") for row in run.results):
        say(f"To judge the variants: gemm-runner compare {quote(str(run.path))} --between variant")
    if not run.complete:
        why = f"interrupted by {run.signal}" if run.signal else "the run is incomplete"
        say(f"error: {why}. To continue, add: --resume -o {run.path}")
    elif run.exit_code == ExitCode.CANNOT_RUN:
        say("error: no case could run; each row gives the reason")
