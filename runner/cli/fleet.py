"""``gemm-runner fleet``."""

from pathlib import Path

import click

from runner.analysis.names import device_name, model_name
from runner.cli.columns import figure_column, logs_argument, max_age_option, print_findings, varies
from runner.cli.render import Column, format_option, print_json
from runner.cli.terminal import warn
from runner.errors import ExitCode
from runner.model.rows import Row
from runner.words import percent

#: A larger fleet is listed by its slowest devices, and those with a fault.
_SHORT_TABLE = 24


@click.command("fleet")
@logs_argument
@max_age_option
@click.option("--all", "everything", is_flag=True, help="List every device of a large fleet.")
@format_option()
def command(
    logs: tuple[Path, ...], max_age_s: float | None, everything: bool, output_format: str
) -> ExitCode:
    """Judge the newest night in LOGS: which devices stand out, and which hosts are silent.

    Earlier nights, if given, show software regressions and hosts that used to report. Exits 1
    for any finding, and 3 if a log is incomplete or a submitted task never reported.
    """
    from runner.analysis.fleet import assess_fleet
    from runner.analysis.store.history import open_history
    from runner.analysis.summaries import fleet_lines

    with open_history(logs) as history:
        fleet = assess_fleet(history, max_age_s)
    summary, devices = fleet.summary, fleet.devices
    for message in summary["warnings"] + summary["gaps"] * (output_format == "json"):
        warn(message)
    if output_format == "json":
        print_json({"summary": summary, "devices": devices})
        return fleet.exit_code
    lines = fleet_lines(summary)
    if len(devices) > _SHORT_TABLE and not everything and output_format != "csv":
        devices = [
            device for rank, device in enumerate(devices) if rank < 10 or _state(device) != "ok"
        ]
        lines.append("The table has the slowest devices and those with a fault; --all lists all.")
    print_findings(lines, devices, _columns(devices), output_format, ("MHz", "cases"))
    return fleet.exit_code


def _columns(devices: list[Row]) -> list[Column]:
    return [
        Column("device", device_name),
        *[Column("model", model_name)] * varies(devices, "arch", "device_name"),
        Column("cases", lambda device: str(device["cases"]), right=True),
        Column("time over peers", lambda d: percent(d["ratio"]) if d["ratio"] else "", True, True),
        figure_column("MHz", "clock_mhz"),
        Column("state", _state),
    ]


def _state(device: Row) -> str:
    words = ["outlier"] * device["outlier"]
    words += [f"{device[key]} {key}" for key in ("wrong", "failed", "throttled") if device[key]]
    text = ", ".join(words)
    if device["drain"]:
        text = f"drain: {text or 'under a floor'}"
        text += f" ({device['device_uuid']})" if device["device_uuid"] else ""
    return text or "ok"
