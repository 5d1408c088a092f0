"""``gemm-runner plan``: what a job would run, and why the rest cannot."""

from dataclasses import replace
from operator import itemgetter

import click

from runner.cli.columns import print_table
from runner.cli.options import (
    duration_option,
    job_from_options,
    job_options,
    shard_option,
    with_duration,
)
from runner.cli.render import Column, format_option
from runner.cli.terminal import say, warn
from runner.errors import CannotRunError, ExitCode
from runner.model.device import DeviceInfo
from runner.model.floors import has_no_floor_note
from runner.model.job import Job
from runner.model.naming import precision_text, shape_text
from runner.model.plan import DevicePlan, Plan, PlannedCase
from runner.model.rows import Row, plan_row
from runner.words import size_text

COLUMNS = tuple(
    Column(
        title,
        itemgetter(title),
        right=title in ("workspace", "memory", "floor"),
        optional=title in ("label", "fill", "floor", "remarks"),
    )
    for title in (
        *("device", "label", "shape", "precision", "fill", "backend"),
        *("workspace", "memory", "floor", "status", "remarks"),
    )
)


@click.command("plan")
@job_options
@duration_option
@click.option(
    "--arch",
    "archs",
    metavar="NAME",
    multiple=True,
    help="Plan for this architecture or product (gfx942, MI300X, sm90, cpu), not for this "
    "machine. Needs no GPU. Repeat it, or use commas, for several.",
)
@shard_option
@click.option(
    "--strict",
    is_flag=True,
    help="Exit 1 if any case is unsupported, or its floors leave out the device.",
)
@format_option()
def command(
    source: str,
    devices: str | None,
    backends: tuple[str, ...],
    tuning: tuple[str, ...],
    duration: float | None,
    archs: tuple[str, ...],
    shard: tuple[int, int] | None,
    strict: bool,
    output_format: str,
) -> ExitCode:
    """List each case with its backend, memory need and tuning choice, or why it cannot run.

    JOB is a job file, or the name of a bundled job. Exits 3 if no case is supported.
    """
    from runner.model.bulk import collector_paused
    from runner.planning.planner import make_plan
    from runner.planning.tuning_db import read_tuning_table

    job = with_duration(job_from_options(source, devices, backends, tuning), duration)
    tables = [read_tuning_table(path) for path in job.tuning]
    found = _devices(job, archs)
    with collector_paused():
        plan = make_plan(job, found, tables, shard)
        rows = _rows(plan, output_format)
        spare = ["workspace", "label", "memory"]
        if len(found) == 1:
            spare.insert(0, "device")
        print_table(rows, COLUMNS, output_format, spare)
    for warning in plan.warnings:
        warn(warning)
    _describe_holds(plan)
    return _summarise(plan, rows, strict)


def _devices(job: Job, archs: tuple[str, ...]) -> list[DeviceInfo]:
    """Return a device for each ``--arch``, or without any the job's devices on this machine."""
    if not archs:
        from runner.execution.device_finder import find_devices

        devices, warnings = find_devices(job)
        for text in warnings:
            warn(text)
        return devices
    from runner.planning.floors import device_to_plan_for

    names = [name for text in archs for name in text.split(",")]
    return [replace(device_to_plan_for(job, name), index=index) for index, name in enumerate(names)]


def _rows(plan: Plan, output_format: str) -> list[Row]:
    make_row = plan_row if output_format in ("json", "csv") else _shown_row
    return [make_row(planned, each) for each in plan.devices for planned in each.cases]


def _shown_row(planned: PlannedCase, plan: DevicePlan) -> Row:
    """Return only the table's cells. A full row's ids would slow a long plan by a sixth."""
    case, problem = planned.case, planned.case.problem.flattened()
    return {
        "device": f"{plan.device.index} {plan.device.arch}",
        "label": case.label,
        "shape": shape_text(problem),
        "precision": precision_text(problem),
        "fill": "" if case.fill == "normal" else case.fill,
        "backend": planned.choice.backend,
        "workspace": size_text(case.workspace_bytes),
        "memory": size_text(planned.memory_bytes),
        "floor": "" if case.min_tflops is None else f"{case.min_tflops:g}",
        "status": "planned" if planned.reason is None else "unsupported",
        "remarks": planned.reason or "; ".join(filter(None, [_tuning(planned), *planned.notes])),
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
            f"each case is held for {duration_text(hold_s)}, "
            f"which makes {duration_text(count * hold_s)} in all, without setting up"
        )


def _summarise(plan: Plan, rows: list[Row], strict: bool) -> ExitCode:
    """Print the counts of planned and unsupported cases, and return the exit code."""
    unsupported = sum(row["status"] == "unsupported" for row in rows)
    say(f"{plan.job.name}: {len(rows) - unsupported} planned, {unsupported} unsupported")
    # No rows at all is a shard that nothing fell to.
    if rows and unsupported == len(rows):
        raise CannotRunError("no case is supported; each row gives the reason")
    notes = (note for each in plan.devices for planned in each.cases for note in planned.notes)
    if strict and (unsupported or has_no_floor_note(notes)):
        return ExitCode.FINDINGS
    return ExitCode.OK
