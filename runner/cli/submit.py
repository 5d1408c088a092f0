"""``gemm-runner submit``: freeze a job and send it to Slurm."""

import os
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from runner.cli.columns import accept_option
from runner.cli.examples import examples
from runner.cli.options import duration_option, job_from_options, job_options, tuning_option
from runner.cli.terminal import emit, say, warn
from runner.errors import CannotRunError, ExitCode
from runner.model.job import Slurm

if TYPE_CHECKING:
    from runner.slurm.folder import Receipt
    from runner.slurm.request import Request

#: A nightly job whose newest complete run is older than this has missed a night.
_STALE_S = 36 * 3600


def _slurm_flag(*names: str, **settings: Any) -> Callable[[Any], Any]:
    """Return a flag for a key of the ``slurm:`` block, checked by the job schema's rule for it."""

    def check(_: click.Context, flag: click.Parameter, value: str | tuple[str, ...] | None) -> Any:
        if value is None or value == ():
            return None
        from runner.jobs.rules import job_rule

        read = ((job_rule().keys or {})["slurm"].keys or {})[str(flag.name)].read or str
        try:
            return read(value) if isinstance(value, str) else tuple(map(read, value))
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return click.option(*names, callback=check, **settings)


@click.command(
    "submit",
    epilog=examples(
        "submit nightly.yaml --nodes all --partition gpu --gpus 8",
        "submit 8192x8192x8192 --precision bf16 --gpus 1 --dry-run",
    ),
)
@job_options
@tuning_option
@duration_option
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    default="results",
    show_default=True,
    help="Create the submission's folder in here. The nodes must be able to write to it.",
)
@click.option(
    "--dry-run",
    is_flag=True,
    help="Print the batch script, and submit nothing. This works without Slurm.",
)
@click.option(
    "--wait",
    is_flag=True,
    help="Wait for the tasks to end, and exit with the code that fleet would give.",
)
@accept_option
@click.option(
    "--baseline",
    metavar="LOGS",
    multiple=True,
    help="Have each task compare its times with these earlier logs. This may be the same folder as"
    " -o.",
)
@click.option("--strict", is_flag=True, help="Count an unsupported case as a finding.")
@_slurm_flag(
    "--nodes",
    metavar="LIST",
    multiple=True,
    help="Run the whole job on each of these nodes, such as node[01-64]. The word all means every "
    "node of the partition.",
)
@_slurm_flag("--shards", metavar="N", help="Split the cases among N tasks of a job array.")
@_slurm_flag("--partition", metavar="NAME", help="Run in this partition.")
@_slurm_flag("--account", metavar="NAME", help="Charge this account.")
@_slurm_flag("--time", metavar="LIMIT", help="Limit each attempt to this time, such as 02:00:00.")
@_slurm_flag("--gpus", metavar="[TYPE:]N", help="Request this many GPUs for each task.")
@_slurm_flag(
    "--requeues", metavar="N", help="Let a task requeue itself up to N times. The default is 3."
)
@_slurm_flag(
    "--setup",
    metavar="LINE",
    multiple=True,
    help="Run this shell line before the job, such as 'module load rocm'.",
)
@_slurm_flag(
    "--option",
    "options",
    metavar="TEXT",
    multiple=True,
    help="Pass this option to sbatch, as in --option=--exclusive.",
)
@_slurm_flag(
    "--after", metavar="COMMAND", help="Run this shell command after all tasks have ended."
)
def command(
    output: str,
    dry_run: bool,
    wait: bool,
    accept_s: float | None,
    baseline: tuple[str, ...],
    strict: bool,
    **flags: Any,
) -> ExitCode:
    """Submit a job to Slurm, and print the folder where its logs will be.

    The job and its files are copied into that folder, so later edits do not affect it. Flags such
    as --nodes replace the keys in the job's slurm block, but --setup and --option add to them.

    JOB is a job file, or the name of a bundled job (gemm-runner init lists them). In its place you
    can give one or more shapes as MxNxK, each with optional settings after it, such as
    6144x16x4096 TN.

    The exit code is 3 if a task could not be queued. With --nodes all, a drained node does not
    count.
    """
    from runner.slurm.all_nodes import nodes_meant
    from runner.slurm.request import make_request
    from runner.slurm.script import after_script, task_script
    from runner.slurm.send import send
    from runner.slurm.time_limit import time_limit_warning

    job = job_from_options(flags)
    job = replace(job, slurm=_with_flags(job.slurm, flags))
    all_nodes = nodes_meant(job.slurm, dry_run, warn)
    request = make_request(job, Path(output), strict=strict, nodes=all_nodes)
    scripts = [task_script(request), after_script(request)]
    earlier_logs = _checked_inputs(request, [Path(path) for path in baseline], dry_run)
    _warn_of_devices(request)
    if text := time_limit_warning(job):
        warn(text)
    if dry_run:
        emit("\n".join(filter(None, scripts)))
        if not wait:
            _suggest_schedule(request)
        return ExitCode.OK
    receipt = send(request, earlier_logs, warn)
    emit(str(request.folder))
    _describe(request, receipt)
    _report_age(request)
    if not wait:
        _suggest_schedule(request)
    # Only someone who named a node, and will not see the logs' verdict, is owed a 3 for its drain.
    whole = receipt.whole_but_for_drained if all_nodes or wait else receipt.whole
    code = ExitCode.OK if whole else ExitCode.CANNOT_RUN
    if wait:
        code = max(code, _follow(request, receipt, accept_s))
    return code


def _with_flags(slurm: Slurm, flags: dict[str, Any]) -> Slurm:
    """Return the block with the flags applied. ``setup`` and ``options`` add; others replace."""
    given = {each.name: flags[each.name] for each in fields(Slurm) if flags[each.name] is not None}
    for key in given.keys() & {"setup", "options"}:
        given[key] = getattr(slurm, key) + given[key]
    if "shards" in given and "nodes" not in given and slurm.nodes:
        warn("--shards replaces the job's nodes: the shards run on any nodes")
    if given.keys() & {"nodes", "shards"}:
        slurm = replace(slurm, nodes=(), shards=None)
    return replace(slurm, **given)


def _checked_inputs(request: "Request", baseline: list[Path], dry_run: bool) -> list[Path]:
    """Return the baseline's paths, after reading it and the tuning tables.

    A bad file is thus refused now, and does not end every task in the night.
    """
    from runner.planning.tuning_db import read_tuning_table
    from runner.slurm.earlier_submissions import earlier_baseline, usable_baseline

    for path in request.job.all_tuning:
        read_tuning_table(path)
    if dry_run or not baseline:  # Reading a baseline writes to the cache.
        return earlier_baseline(baseline, request.folder)
    return usable_baseline(baseline, request.folder, warn)


def _warn_of_devices(request: "Request") -> None:
    from runner.slurm.options import gpu_options

    job = request.job
    if job.devices == "cpu":
        return
    if job.slurm.gpus is None and not gpu_options(job.slurm):
        warn("the tasks request no GPU from Slurm, so they may get none. Add --gpus N.")
    if "HIP_VISIBLE_DEVICES" in os.environ:
        warn(
            "HIP_VISIBLE_DEVICES is set. Slurm passes it on unchanged, so it may hide GPUs that a "
            "task is given. Unset it unless you intend that."
        )


def _describe(request: "Request", receipt: "Receipt") -> None:
    """Say what was queued, and warn of what was not."""
    from runner.words import abbreviated, counted

    by_reason = defaultdict(list)
    for name, reason in receipt.not_queued.items():
        by_reason[reason].append(name)
    for reason, names in by_reason.items():
        warn(f"not queued: {abbreviated(names, 64)}: {reason}")
    if receipt.after_not_queued:
        warn(f"the follow-up is not queued: {receipt.after_not_queued}")
    queued = f"queued {len(receipt.job_ids)} of {counted(len(request.tasks), 'task')}"
    if receipt.job_ids:
        jobs = "job" if len(receipt.whole_job_ids) == 1 else "jobs"
        queued += f" as Slurm {jobs} {abbreviated(receipt.whole_job_ids)}"
    if receipt.after_job_id:
        queued += f", and the follow-up as {receipt.after_job_id}"
    say(f"{request.job.name}: {queued}")


def _report_age(request: "Request") -> None:
    """Say how old this job's newest complete run is. Warn if a night was missed."""
    from runner.analysis.names import age_name
    from runner.slurm.earlier_submissions import NIGHTS_SEARCHED, earlier_folders, newest_complete
    from runner.words import counted

    folders = earlier_folders(request)
    if ended := newest_complete(folders):
        age_s = time.time() - ended
        tell = warn if age_s > _STALE_S else say
        tell(f"the newest complete run is {age_name(age_s)} old")
    elif folders:
        searched = counted(min(len(folders), NIGHTS_SEARCHED), "submission")
        warn(f"there is no complete run in the last {searched} of this job")


def _suggest_schedule(request: "Request") -> None:
    """Print the crontab line that repeats this command line every night."""
    from runner.slurm.cron import cron_line

    context = click.get_current_context()
    flags = [flag for flag in context.command.params if isinstance(flag, click.Option)]
    arguments = list(context.params["source"])
    for flag in flags:
        name, value = max(flag.opts, key=len), context.params.get(str(flag.name))
        if name in ("--dry-run", "--accept") or value is None or value is False:
            continue
        values = value if isinstance(value, tuple | list) else [value]
        arguments += [name if each is True else f"{name}={each}" for each in values]
    if line := cron_line(arguments, f"{request.slug}.cron.out"):
        say(f"To submit this every night, add to crontab -e or scrontab -e:\n{line}")
    else:
        say("These flags do not fit on a crontab line. To schedule them, move them into the job.")


def _follow(request: "Request", receipt: "Receipt", accept_s: float | None) -> ExitCode:
    """Wait for the tasks, say how they ended, and return the exit code that their logs give."""
    from runner.slurm.outcome import judge
    from runner.slurm.wait import wait_for

    try:
        states = wait_for(request, receipt, say)
    except KeyboardInterrupt:
        raise CannotRunError(
            "stopped waiting, but the tasks continue. To cancel them, run: "
            f"scancel --me --name={request.task_job_name}"
        ) from None
    verdict = judge(request, receipt, states, accept_s)
    for line in verdict.lines:
        say(line)
    return verdict.exit_code
