"""``gemm-runner devices``: what this machine has, and how to mend what is missing."""

import os
from dataclasses import asdict

import click

from runner.cli.render import Column, format_option, print_rows
from runner.cli.terminal import emit, printable, say
from runner.errors import ExitCode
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
    from runner.execution.device_finder import GPU_KINDS, looking_at_machine
    from runner.model.backends import backends_of
    from runner.model.job import Job
    from runner.planning.architectures import features

    rows: list[Row] = []
    with looking_at_machine(Job("", ())) as machine:
        findings = [machine.search(kind) for kind in (*GPU_KINDS, "cpu")]
        for finding in filter(lambda each: each.devices, findings):
            for device in machine.with_libraries(finding.devices, backends_of(finding.kind)):
                row = asdict(device)
                rows.append({"device": row.pop("index"), **row, "features": features(device)})
    print_rows(rows, COLUMNS, output_format)
    # Programs get the rows alone on standard output.
    explain = (lambda text: emit(printable(text))) if output_format == "table" else say
    for row in {(row["kind"], row["arch"]): row for row in rows}.values():
        explain(f"\n{_VENDORS[row['kind']]} {row['arch']}".removesuffix(" cpu"))
        details = {"features": " ".join(row["features"]), **row["libraries"]}
        details |= {name: f"missing: {reason}" for name, reason in row["missing"].items()}
        for name, text in details.items():
            if text:
                explain(f"  {name:10} {text}")
        for reason in row["without_kernels"].values():
            explain(f"  {reason}")
    for text in machine.notices:
        explain(f"\n{text}")
    for finding in findings:
        if finding.warning:
            explain(f"\n{finding.warning}")
        if not finding.devices:
            explain(f"\nNo {_VENDORS[finding.kind]} GPU: {finding.problem}")
    if settings := [f"{name}={os.environ[name]}" for name in _VISIBILITY if name in os.environ]:
        explain(f"\nIndices count among the devices left by {' '.join(settings)}")
    unusable = any(f.broken for f in findings) and all(row["kind"] == "cpu" for row in rows)
    return ExitCode.CANNOT_RUN if unusable else ExitCode.OK
