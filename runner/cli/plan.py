"""``gemm-runner plan``: what a job would run, and why the rest cannot."""

from dataclasses import replace
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import click

from runner.cli.columns import by_option, print_table
from runner.cli.examples import examples
from runner.cli.options import (
    duration_option,
    job_from_options,
    job_options,
    shard_option,
    tuning_option,
)
from runner.cli.render import Column, format_option
from runner.cli.terminal import say, warn
from runner.errors import CannotRunError, ExitCode, InputError
from runner.model.floors import has_no_floor_note
from runner.model.job import Job
from runner.model.naming import precision_text, shape_text
from runner.model.plan import DevicePlan, Plan, PlannedCase
from runner.model.rows import Row, plan_row, plan_status
from runner.words import size_text

if TYPE_CHECKING:
    from runner.planning.variants import FoundDevices

#: Adding up a longer plan takes seconds, so that is left to ``--by``.
_MOST_ROWS_TO_TOTAL = 5000
COLUMNS = tuple(
    Column(
        title,
        itemgetter(title),
        right=title in ("workspace", "memory", "floor"),
        optional=title in ("label", "fill", "variant", "floor", "remarks"),
    )
    for title in (
        *("device", "label", "shape", "precision", "fill", "variant", "backend"),
        *("workspace", "memory", "floor", "status", "remarks"),
    )
)


@click.command(
    "plan",
    epilog=examples(
        "plan llm-inference --arch MI300X,H200",
        "plan 4096x4096x4096 TN --precision fp8 --arch gfx942",
    ),
)
@job_options
@tuning_option
@duration_option
@click.option(
    "--arch",
    "archs",
    metavar="NAME",
    multiple=True,
    help="Plan for this architecture or product, such as gfx942, MI300X, sm90 or cpu, instead of "
    "this machine. This needs no GPU. For several, repeat the flag or use commas.",
)
@by_option(
    "Instead of the cases, show the shortest possible time (the roofline) for each workload, "
    "label or other key."
)
@shard_option
@click.option(
    "--strict",
    is_flag=True,
    help="Exit with 1 if any case is unsupported, or if its min_tflops names only other devices.",
)
@format_option()
def command(
    archs: tuple[str, ...],
    by_keys: list[str],
    shard: tuple[int, int] | None,
    strict: bool,
    output_format: str,
    **flags: Any,
) -> ExitCode:
    """List a job's cases without running them.

    Each case is shown with its backend, the memory that it needs and its tuning choice, or with
    the reason why it cannot run.

    JOB is a job file, or the name of a bundled job (gemm-runner init lists them). In its place you
    can give one or more shapes as MxNxK, each with optional settings after it, such as
    6144x16x4096 TN.

    The exit code is 3 if no case is supported, and 1 if a variant cannot run on this machine.
    """
    from runner.model.bulk import collector_paused
    from runner.planning.variants import plan_job, read_tuning_tables

    if by_keys and shard:
        raise InputError("--by gives the totals of a whole job. Leave out --shard.")
    job = job_from_options(flags)
    tables = read_tuning_tables(job)
    names = [name for text in archs for name in text.split(",")]
    found = _devices(job, names)
    with collector_paused():
        plan = plan_job(job, found, tables, shard)
        rows = _rows(plan, output_format)
        spare = ["workspace", "label", "memory"]
        if len(plan.by_device) == 1:
            spare.insert(0, "device")
        if by_keys:
            from runner.cli.plan_totals import print_rooflines, roofline_rows

            print_rooflines(roofline_rows(plan, names, by_keys), by_keys, output_format)
        else:
            print_table(rows, COLUMNS, output_format, spare)
    for warning in plan.warnings:
        warn(warning)
    if not by_keys and not shard and job.has_totals and len(rows) <= _MOST_ROWS_TO_TOTAL:
        from runner.cli.plan_totals import roofline_rows, say_rooflines

        say_rooflines(roofline_rows(plan, names, ["workload"]))
    _describe_holds(plan)
    return _summarise(plan, rows, strict)


def _devices(job: Job, archs: list[str]) -> "FoundDevices":
    """Return a device for each ``--arch``, or without any the job's devices on this machine."""
    if not archs:
        from runner.execution.variant_devices import find_devices

        found = find_devices(job)
        for text in found.notices:
            warn(text)
        return found
    from runner.planning.floors import device_to_plan_for
    from runner.planning.variants import FoundDevices

    devices = [replace(device_to_plan_for(job, name), index=i) for i, name in enumerate(archs)]
    return FoundDevices.alike(job, devices)


def _rows(plan: Plan, output_format: str) -> list[Row]:
    make_row = plan_row if output_format in ("json", "csv") else _shown_row
    return [make_row(planned, each) for planned, each in plan.cases_in_order()]


def _shown_row(planned: PlannedCase, plan: DevicePlan) -> Row:
    """Return only the table's cells. A full row's ids would slow a long plan by a sixth."""
    case, problem = planned.case, planned.case.problem.flattened()
    status = plan_status(planned, plan)
    remarks = "; ".join(filter(None, [_tuning(planned), *planned.notes]))
    return {
        "device": f"{plan.device.index} {plan.device.arch}",
        "label": case.label,
        "shape": shape_text(problem),
        "precision": precision_text(problem),
        "fill": "" if case.fill == "normal" else case.fill,
        "variant": plan.variant or "",
        "backend": planned.choice.backend,
        "workspace": size_text(case.workspace_bytes),
        "memory": size_text(planned.memory_bytes),
        "floor": "" if case.min_tflops is None else f"{case.min_tflops:g}",
        "status": status["status"],
        "remarks": status["reason"] or remarks,
    }


def _tuning(planned: PlannedCase) -> str:
    """Return where the case's choice came from and what it is, or empty text for the default."""
    choice, words = planned.choice, []
    if choice.source != "default":
        words.append(choice.source)
    if choice.algorithm is not None:
        words.append(f"algorithm {choice.algorithm}")
    if choice.n_batch is not None:
        words.append(f"n_batch {choice.n_batch}")
    return ", ".join(words)


def _describe_holds(plan: Plan) -> None:
    """In sustained mode, say how long the holds take."""
    from runner.jobs.spelling import duration_text
    from runner.planning.holds import holds_in_a_row, planned_timing

    hold_s, count = planned_timing(plan).mode.hold_s, holds_in_a_row(plan)
    if hold_s and count:
        say(
            f"each case runs for {duration_text(hold_s)}, "
            f"which makes {duration_text(count * hold_s)} in total, not counting setup"
        )


def _summarise(plan: Plan, rows: list[Row], strict: bool) -> ExitCode:
    """Print the counts of planned and unsupported cases, and return the exit code."""
    unsupported = sum(row["status"] == "unsupported" for row in rows)
    not_run = sum(row["status"] == "not_run" for row in rows)
    counts = f"{len(rows) - unsupported - not_run} planned, {unsupported} unsupported"
    if not_run:
        counts += f", {not_run} under a variant that cannot run"
    say(f"{plan.job.name}: {counts}")
    # No rows at all is a shard that nothing fell to.
    if rows and unsupported + not_run == len(rows):
        raise CannotRunError("no case is supported; each row gives the reason")
    notes = (note for each in plan.devices for planned in each.cases for note in planned.notes)
    if not_run or (strict and (unsupported or has_no_floor_note(notes))):
        return ExitCode.FINDINGS
    return ExitCode.OK
