"""``gemm-runner devices``: what this machine has, and how to mend what is missing."""

import os
from collections.abc import Iterator
from dataclasses import asdict

import click

from runner.cli.render import Column, format_option, print_rows
from runner.cli.terminal import emit, printable, say
from runner.errors import ExitCode
from runner.model.device import DEVICE_KINDS, DeviceSearch
from runner.model.rows import Row
from runner.words import size_text

_VENDORS = {"amd": "AMD", "nvidia": "NVIDIA", "cpu": "CPU"}
_VISIBILITY = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")

COLUMNS = (
    Column("device", lambda row: "cpu" if row["kind"] == "cpu" else str(row["device"])),
    Column("arch", lambda row: row["arch"]),
    Column("units", lambda row: str(row["units"]), right=True),
    Column("memory", lambda row: size_text(row["memory_bytes"]), right=True),
    Column("bus", lambda row: row["bus_id"] or "", optional=True),
    Column("name", lambda row: row["name"]),
)


@click.command("devices")
@format_option()
def command(output_format: str) -> ExitCode:
    """List devices, their features and libraries, and say how to mend what is missing.

    Exits 3 if the machine seems to have a GPU that cannot be used.
    """
    from runner.execution.device_finder import open_finder
    from runner.model.backends import backends_of
    from runner.model.job import Job
    from runner.planning.architectures import features

    rows: list[Row] = []
    with open_finder(Job("", ())) as finder:
        searches = [finder.search(kind) for kind in DEVICE_KINDS]
        for search in searches:
            if search.devices:
                for device in finder.with_libraries(search.devices, backends_of(search.kind)):
                    row = asdict(device)
                    rows.append({"device": row.pop("index"), **row, "features": features(device)})
    print_rows(rows, COLUMNS, output_format)
    for line in (*_library_lines(rows), *_warning_lines(finder.notices, searches)):
        if output_format == "table":
            emit(printable(line))
        else:  # Programs get the rows alone on standard output.
            say(line)
    has_gpu = any(row["kind"] != "cpu" for row in rows)
    if any(search.broken for search in searches) and not has_gpu:
        return ExitCode.CANNOT_RUN
    return ExitCode.OK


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
        yield f"\nIndices count among the devices left by {' '.join(settings)}"
