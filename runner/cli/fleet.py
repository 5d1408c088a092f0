"""``gemm-runner fleet``."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from runner.analysis.names import day_name, device_name, model_name
from runner.cli.columns import (
    accept_option,
    figure_column,
    logs_argument,
    max_age_option,
    print_findings,
    print_warnings,
    refuse_to_replace_log,
    varies,
    where_option,
)
from runner.cli.examples import examples
from runner.cli.output_file import format_for, printing_to
from runner.cli.render import Column, format_option, one_line, print_json
from runner.cli.terminal import emit, say, warn
from runner.errors import ExitCode
from runner.model.outcomes import THROTTLE_CAUSES
from runner.model.rows import Row
from runner.words import counted, percent

if TYPE_CHECKING:
    from runner.analysis.evidence import DeviceScore
    from runner.analysis.fleet import Fleet

#: A larger fleet is listed by its slowest devices, and those with a fault.
_SHORT_TABLE, _SLOWEST = 24, 10


@click.command(
    "fleet",
    epilog=examples(
        "fleet results --max-age 36h", "fleet results --where tag.rack=a --format slurm"
    ),
)
@logs_argument
@max_age_option
@accept_option
@where_option
@click.option("--all", "everything", is_flag=True, help="List every device, even in a large fleet.")
@format_option("prometheus", "slurm")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write to this file. Its extension sets the format: .csv, .json, .md or .prom.",
)
def command(
    logs: tuple[Path, ...],
    max_age_s: float | None,
    accept_s: float | None,
    conditions: tuple[str, ...],
    everything: bool,
    output_format: str,
    output: Path | None,
) -> ExitCode:
    """Find faulty or slow GPUs, and nodes that did not report.

    The verdict covers the newest result of each job, device and case. A fault is reported until it
    is fixed, or accepted with --accept. LOGS are log files, or folders of them.

    With --format slurm, it prints the scontrol commands that would drain the faulty nodes, but
    does not run them.

    The exit code is 1 if there is any finding. It is 3 if a job's newest night has an incomplete
    log, or a submitted task that never reported.
    """
    from runner.analysis.fleet import assess_fleet
    from runner.analysis.select import parse_condition
    from runner.analysis.state import Question
    from runner.analysis.store.history import open_history
    from runner.analysis.summaries import fleet_lines
    from runner.metrics.from_logs import fleet_metrics

    output_format = format_for(output, output_format)
    refuse_to_replace_log(output, logs)
    question = Question(accept_s, max_age_s, [parse_condition(text) for text in conditions])
    with open_history(logs) as history:
        fleet = assess_fleet(history, question)
    print_warnings(fleet.warnings, fleet.gaps, output_format)
    with printing_to(output):
        if output_format == "json":
            print_json({"summary": fleet.summary, "devices": fleet.devices})
        elif output_format == "prometheus":
            emit(fleet_metrics(fleet, output))
        elif output_format == "slurm":
            _print_drain_commands(fleet)
        else:
            _print_for_people(fleet, output_format, everything)
    if output_format in ("prometheus", "slurm"):
        for line in fleet_lines(fleet):
            say(one_line(line))
    return fleet.exit_code


def _print_drain_commands(fleet: "Fleet") -> None:
    """Print commands only, so that the output can go to a shell."""
    from runner.slurm.drain import drain_commands

    commands, remarks = drain_commands(fleet, drained=fleet.drained)
    for remark in remarks:
        warn(remark)
    for line in commands:
        emit(line)


def _print_for_people(fleet: "Fleet", output_format: str, everything: bool) -> None:
    from runner.analysis.summaries import fleet_lines

    devices, lines = fleet.devices, fleet_lines(fleet)
    if output_format != "csv":
        named = _states_from_findings(fleet)
        devices = [
            row | {"state": _state(row, score, fleet, named)}
            for row, score in zip(devices, fleet.scores, strict=True)
        ]
        if len(devices) > _SHORT_TABLE and not everything:
            with_fault = [
                device
                for device in devices[_SLOWEST:]
                if device["state"] not in ("ok", *named.values())
            ]
            devices = devices[:_SLOWEST] + with_fault
            lines.append(
                "Only the slowest and the faulty devices are shown. Add --all for the rest."
            )
    print_findings(lines, devices, _columns(devices), output_format, ("MHz", "cases"))


def _columns(devices: list[Row]) -> list[Column]:
    def over_peers(device: Row) -> str:
        return percent(device["ratio"]) if device["ratio"] else ""

    columns = [Column("device", device_name)]
    if varies(devices, "arch", "device_name"):
        columns.append(Column("model", model_name))
    return [
        *columns,
        Column("cases", lambda device: str(device["cases"]), right=True),
        Column("time vs peers", over_peers, right=True, optional=True),
        figure_column("MHz", "clock_mhz"),
        Column("state", lambda device: str(device["state"])),
    ]


def _states_from_findings(fleet: "Fleet") -> dict[str, str]:
    """Return a state for each device that a fault concerns, from the fault on fewest devices."""
    states: dict[str, str] = {}
    for fault in sorted(fleet.faults, key=lambda each: -len(each.devices)):
        what = "slowdown" if fault.is_slowdown else "finding"
        if len(fault.devices) < 2:
            state = f"has a {what} of its own"
        elif len(fault.devices) >= len(fleet.evidence.devices):
            state = f"shares a fleet-wide {what}"
        else:
            state = f"shares a {what} with {counted(len(fault.devices) - 1, 'other')}"
        states |= dict.fromkeys(fault.devices, state)
    return states


def _state(device: Row, score: "DeviceScore", fleet: "Fleet", named: dict[str, str]) -> str:
    """Return what is wrong with a device and whether to drain it, or else ``ok``.

    ``named`` holds the ``_states_from_findings``.
    """
    keys = ["wrong", "failed", "unchecked", "overheated", "hardware_slowdown"]
    if not any(device[cause] for cause in THROTTLE_CAUSES):  # An older log names no cause.
        keys.append("throttled")
    words = [f"{device[key]} {key}" for key in keys if device[key]]
    if device["outlier"]:
        words.insert(0, "outlier")
    if score.name in fleet.disputed:
        words.append("output differs from a peer")
    if score.is_stale:
        words.append(f"as of {day_name(score.measured)}")
    if not device["drain"]:
        return ", ".join(words) or named.get(score.name, "ok")
    if score.under_floor and not words:
        words.append("below min_tflops")
    text = f"drain: {', '.join(words)}" if words else "drain"
    if device["device_uuid"]:
        text += f" ({device['device_uuid']})"
    return text
