"""``gemm-runner devices``: what this machine has, and how to mend what is missing."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import click

from runner.cli.examples import examples
from runner.cli.render import Column, format_option, print_rows
from runner.cli.terminal import emit, printable, say, warn
from runner.errors import ExitCode
from runner.model.device import DEVICE_KINDS, DeviceInfo, DeviceSearch
from runner.model.outcomes import CAUTIONS
from runner.model.result import Readings
from runner.model.rows import Row
from runner.words import counted, size_text

_VENDORS = {"amd": "AMD", "nvidia": "NVIDIA", "cpu": "CPU"}
_VISIBILITY = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
_SENSOR_PACKAGES = {"amd": "amdsmi from your ROCm", "nvidia": "nvidia-ml-py"}
#: The readings that mean something while a GPU is idle.
_SENSOR_KEYS = (
    *("power_limit_w", "compute_partition", "memory_partition"),
    *("corrected_memory_errors", "uncorrected_memory_errors"),
    *("memory_repair_pending", "memory_repair_failed"),
)


def _power_limit(row: Row) -> str:
    return "" if row["power_limit_w"] is None else f"{row['power_limit_w']:.0f} W"


def _partition(row: Row) -> str:
    return "/".join(filter(None, (row["compute_partition"], row["memory_partition"])))


COLUMNS = (
    Column("device", lambda row: "cpu" if row["kind"] == "cpu" else str(row["device"])),
    Column("arch", lambda row: row["arch"]),
    Column("units", lambda row: str(row["units"]), right=True),
    Column("memory", lambda row: size_text(row["memory_bytes"]), right=True),
    Column("limit", _power_limit, right=True, optional=True),
    Column("partition", _partition, optional=True),
    Column("bus", lambda row: row["bus_id"] or "", optional=True),
    Column("name", lambda row: row["name"]),
)


@click.command("devices", epilog=examples("devices"))
@format_option()
def command(output_format: str) -> ExitCode:
    """List this machine's devices, with their features, libraries and health.

    If a driver or a library is missing, it says how to fix that. The exit code is 3 if the machine
    seems to have a GPU that cannot be used.
    """
    from runner.execution.device_finder import open_finder
    from runner.model.backends import backends_of
    from runner.model.job import Job
    from runner.planning.architectures import features

    devices: list[DeviceInfo] = []
    with open_finder(Job("", ())) as finder:
        searches = [finder.search(kind) for kind in DEVICE_KINDS]
        for search in searches:
            if search.devices:
                devices += finder.with_libraries(search.devices, backends_of(search.kind))
    readings = _idle_readings(devices)
    rows: list[Row] = []
    for device in devices:
        row = asdict(device)
        sensors = {key: getattr(readings[device], key) for key in _SENSOR_KEYS}
        rows.append({"device": row.pop("index"), **row, "features": features(device), **sensors})
    print_rows(rows, COLUMNS, output_format)
    for line in (
        *_library_lines(rows),
        *_sensor_lines(readings),
        *_warning_lines(finder.notices, searches),
    ):
        if output_format == "table":
            emit(printable(line))
        else:  # Programs get the rows alone on standard output.
            say(line)
    has_gpu = any(row["kind"] != "cpu" for row in rows)
    if any(search.broken for search in searches) and not has_gpu:
        return ExitCode.CANNOT_RUN
    return ExitCode.OK


def _idle_readings(devices: Sequence[DeviceInfo]) -> dict[DeviceInfo, Readings]:
    """Return each device's readings, from a worker that opens none. They are empty if it dies."""
    from runner.execution.launcher import WorkerLauncher
    from runner.execution.messages import ReadIdle
    from runner.execution.process import WorkerLostError
    from runner.execution.stop import stop_on_signals
    from runner.model.job import Job

    readings = dict.fromkeys(devices, Readings())
    job = Job("", ())
    with stop_on_signals() as stop, contextlib.closing(WorkerLauncher(job, stop)) as launcher:
        try:
            for device in devices:
                if device.kind != "cpu":
                    readings[device] = launcher.scout().ask(ReadIdle(device))
        except WorkerLostError as error:
            warn(f"reading the sensors of {device} failed: {error}")
    return readings


def _sensor_lines(readings: dict[DeviceInfo, Readings]) -> Iterator[str]:
    """Yield a paragraph on the GPUs whose memory has had errors, or cannot be asked about them."""
    gpus: dict[str, list[str]] = {}
    for device, each in readings.items():
        if device.kind != "cpu":
            for remark in _sensor_remarks(device, each):
                gpus.setdefault(remark, []).append(str(device.index))
    if gpus:
        yield ""
    for remark, indexes in gpus.items():
        yield f"GPU {', '.join(indexes)}: {remark}"


def _sensor_remarks(device: DeviceInfo, readings: Readings) -> Iterator[str]:
    if readings == Readings():
        yield f"no sensors can be read. To read them, install {_SENSOR_PACKAGES[device.kind]}."
    elif readings.uncorrected_memory_errors is None:
        yield "memory errors cannot be read. ECC may be off or absent."
    elif readings.uncorrected_memory_errors:
        errors = counted(readings.uncorrected_memory_errors, "uncorrected memory error")
        yield f"{errors} since the driver was loaded or the GPU was reset."
    for flag in readings.flags:
        if flag in CAUTIONS:
            yield CAUTIONS[flag]


def _library_lines(rows: list[Row]) -> Iterator[str]:
    """Yield a paragraph for each architecture, with its features and its libraries."""
    one_of_each = {(row["kind"], row["arch"]): row for row in rows}
    for row in one_of_each.values():
        yield f"\n{_VENDORS[row['kind']]} {row['arch']}".removesuffix(" cpu")
        details = {"features": " ".join(row["features"]), **row["libraries"]}
        details |= {name: f"missing: {reason}" for name, reason in row["missing"].items()}
        for name, text in details.items():
            if text:
                yield f"  {name:10} {text}"
        for reason in row["without_kernels"].values():
            yield f"  {reason}"


def _warning_lines(notices: list[str], searches: list[DeviceSearch]) -> Iterator[str]:
    """Yield a paragraph for each warning, and for each reason why GPUs may not be listed."""
    for text in notices:
        yield f"\n{text}"
    for search in searches:
        if search.warning:
            yield f"\n{search.warning}"
        if not search.devices:
            yield f"\nNo {_VENDORS[search.kind]} GPU: {search.problem}"
    if settings := [f"{name}={os.environ[name]}" for name in _VISIBILITY if name in os.environ]:
        yield f"\nDevice numbers refer to the GPUs that are visible under {' '.join(settings)}"
