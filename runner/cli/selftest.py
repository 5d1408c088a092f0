"""``gemm-runner selftest``: every backend, operation and precision, and a report for a bug."""

import contextlib
import platform
import time
from collections import Counter

import click

from runner import __version__
from runner.cli.options import devices_option, parse_devices
from runner.cli.progress import shown_progress
from runner.cli.render import Column, format_option, print_rows
from runner.cli.terminal import emit, printable, say
from runner.errors import ExitCode
from runner.execution.stop import stop_on_signals
from runner.model.device import DeviceInfo
from runner.model.naming import precision_text, shape_text
from runner.model.outcomes import is_finding
from runner.model.rows import Row

_MOST_FAILURES = 20
COLUMNS = (
    Column("device", lambda row: str(row["device"])),
    Column("backend", lambda row: row["backend"]),
    *(
        Column(key, lambda row, key=key: str(row[key]), right=True)  # type: ignore[misc]
        for key in ("ok", "unsupported", "failed")
    ),
    Column("passed", lambda row: row["passed"]),
)


@click.command("selftest")
@devices_option
@format_option()
def command(devices: str | None, output_format: str) -> ExitCode:
    """Check every backend, operation and precision on this machine's devices.

    Ends with a report to paste into a bug. JSON and CSV give every case, with the reason for
    each that is unsupported. Exits 1 if anything is wrong.
    """
    from runner.execution.device_finder import DeviceFinder
    from runner.execution.measuring import announce, measure_plan
    from runner.execution.recorder import Recorder
    from runner.execution.resume import key_of
    from runner.execution.run import exit_code
    from runner.execution.selftest_job import selftest_job
    from runner.planning.planner import make_plan

    job, began = selftest_job(parse_devices(devices or "auto")), time.monotonic()
    with (
        stop_on_signals() as stop,
        contextlib.closing(DeviceFinder(job, stop)) as machine,
        shown_progress() as progress,
    ):
        found = machine.select()
        plan, recorder = make_plan(job, found), Recorder(progress)
        for text in (*machine.notices, *(t for d in found for t in d.without_kernels.values())):
            recorder.notice(text)
        announce(plan, progress, job.name)
        measure_plan(machine, plan, recorder)
    rows = sorted(recorder.rows, key=key_of)
    for_people = output_format in ("table", "markdown")
    print_rows(_tally(rows) if for_people else rows, COLUMNS, output_format)
    # A crash that no single case repeats is still a failure here.
    unproven = [device for device in found if not _ran_a_library(device, rows)]
    code = exit_code(rows, recorder.lost_workers > 0 or bool(unproven), strict=False)
    notices = [*recorder.notices, *(f"no library ran any case on {each}" for each in unproven)]
    verdict = f"selftest {'FAILED' if code else 'passed'} in {time.monotonic() - began:.0f} s"
    report = "\n".join(["", *_report(found, rows, notices, machine.environment), verdict])
    (emit if for_people else say)(printable(report))
    return code


def _ran_a_library(device: DeviceInfo, rows: list[Row]) -> bool:
    """Our own kernel passing says nothing about the vendor's libraries."""
    own = (row for row in rows if row["device"] == device.index and row["backend"] != "skinny")
    return any(row["status"] == "ok" for row in own)


def _tally(rows: list[Row]) -> list[Row]:
    groups: dict[tuple[int, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row["device"], row["backend_requested"]), []).append(row)
    tally = []
    for (device, backend), own in groups.items():
        counts = Counter("failed" if is_finding(row) else row["status"] for row in own)
        kinds = (
            r["precision"] if r["op"] == "gemm" else r["op"] for r in own if r["status"] == "ok"
        )
        tally.append(
            {key: counts[key] for key in ("ok", "unsupported", "failed")}
            | {"device": device, "backend": backend, "passed": " ".join(dict.fromkeys(kinds))}
        )
    return tally


def _report(
    devices: list[DeviceInfo], rows: list[Row], notices: list[str], environment: dict[str, str]
) -> list[str]:
    from importlib.metadata import PackageNotFoundError, version

    from runner.logs.provenance import logged_environment

    packages = [f"gemm-runner {__version__}", f"Python {platform.python_version()}"]
    for name in ("hip-python", "cuda-bindings", "numpy"):
        with contextlib.suppress(PackageNotFoundError):
            packages.append(f"{name} {version(name)}")
    lines = [", ".join(packages), platform.platform()]
    lines += [f"{device}: {device.name}, {device.units} units" for device in devices]
    lines.append(", ".join(f"{name} {text}" for name, text in devices[0].libraries.items()))
    lines += [f"{name} is missing: {reason}" for name, reason in devices[0].missing.items()]
    lines += [f"{name}={value}" for name, value in logged_environment(environment).items()]
    lines += [f"warning: {text}" for text in notices]
    failures = list(filter(is_finding, rows))
    lines += [
        f"{row['status']}: device {row['device']}, {row['backend']} {row['library']}, "
        f"{shape_text(row)} {precision_text(row)}: {row['reason']}"
        for row in failures[:_MOST_FAILURES]
    ]
    if len(failures) > _MOST_FAILURES:
        lines.append(f"and {len(failures) - _MOST_FAILURES} more; --format csv lists them all")
    return lines
