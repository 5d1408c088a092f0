"""Runs the selftest's job, judges it, and writes the report that a user pastes into a bug."""

import contextlib
import platform
import time
from collections import Counter
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version

from runner import __version__
from runner.errors import ExitCode
from runner.execution.device_finder import DeviceFinder
from runner.execution.launcher import WorkerLauncher
from runner.execution.measuring import announce, measure_plan
from runner.execution.progress import Progress
from runner.execution.recorder import Recorder
from runner.execution.resume import key_of
from runner.execution.run import exit_code
from runner.execution.selftest_job import selftest_job
from runner.execution.stop import Stop
from runner.logs.provenance import logged_environment
from runner.model.backends import BACKENDS
from runner.model.device import DeviceInfo
from runner.model.naming import problem_name
from runner.model.outcomes import is_bad_result
from runner.model.rows import Row
from runner.planning.planner import make_plan

_MOST_FAILURES_LISTED = 20


@dataclass(frozen=True, slots=True)
class Selftest:
    """What a selftest found."""

    devices: list[DeviceInfo]
    #: By device, and then in the job's order.
    results: list[Row]
    notices: list[str]
    #: Those of the workers' variables that a log would hold.
    environment: dict[str, str]
    exit_code: ExitCode
    elapsed_s: float

    def tally(self) -> list[Row]:
        """Return a row for each device and backend, with its counts and what it passed."""
        groups: dict[tuple[int, str], list[Row]] = {}
        for row in self.results:
            groups.setdefault((row["device"], row["backend_requested"]), []).append(row)
        tally = []
        for (device, backend), rows in groups.items():
            counts = Counter("failed" if is_bad_result(row) else row["status"] for row in rows)
            passed = dict.fromkeys(_kind_of_case(row) for row in rows if row["status"] == "ok")
            tally.append(
                {key: counts[key] for key in ("ok", "unsupported", "failed")}
                | {"device": device, "backend": backend, "passed": " ".join(passed)}
            )
        return tally

    def report(self) -> list[str]:
        """Return lines that give the software, the devices, what went wrong, and the outcome."""
        first = self.devices[0]
        lines = [", ".join(_package_versions()), platform.platform()]
        lines += [f"{device}: {device.name}, {device.units} units" for device in self.devices]
        lines.append(", ".join(f"{name} {text}" for name, text in first.libraries.items()))
        lines += [f"{name} is missing: {reason}" for name, reason in first.missing.items()]
        lines += [f"{name}={value}" for name, value in self.environment.items()]
        lines += [f"warning: {text}" for text in self.notices]
        failures = list(filter(is_bad_result, self.results))
        lines += [
            f"{row['status']}: device {row['device']}, {row['backend']} {row['library']}, "
            f"{problem_name(row)}: {row['reason']}"
            for row in failures[:_MOST_FAILURES_LISTED]
        ]
        if unlisted := failures[_MOST_FAILURES_LISTED:]:
            lines.append(f"and {len(unlisted)} more; --format csv lists them all")
        outcome = "passed" if self.exit_code == ExitCode.OK else "FAILED"
        return [*lines, f"selftest {outcome} in {self.elapsed_s:.0f} s"]


def run_selftest(devices: str | tuple[int, ...], stop: Stop, progress: Progress) -> Selftest:
    """Run the selftest, on devices as a job's ``devices`` setting gives them."""
    job, began, recorder = selftest_job(devices), time.monotonic(), Recorder(progress)
    with contextlib.closing(WorkerLauncher(job, stop)) as launcher:
        finder = DeviceFinder(launcher)
        found = finder.select()
        plan = make_plan(job, found)
        lacking = [reason for device in found for reason in device.without_kernels.values()]
        for text in (*finder.notices, *lacking):
            recorder.notice(text)
        announce(plan, progress, job.name)
        measure_plan(launcher, plan, recorder)
    results = sorted(recorder.rows, key=key_of)
    unproven = [device for device in found if not _ran_a_library(device, results)]
    # A crash that no single case repeats is still a failure here.
    other_findings = recorder.lost_workers > 0 or bool(unproven)
    return Selftest(
        found,
        results,
        [*recorder.notices, *(f"no library ran any case on {device}" for device in unproven)],
        logged_environment(launcher.environment),
        exit_code(results, other_findings, strict=False),
        time.monotonic() - began,
    )


def _ran_a_library(device: DeviceInfo, results: list[Row]) -> bool:
    """Return whether one of the device's own libraries passed a case. Our kernels do not count."""
    return any(
        row["device"] == device.index
        and row["status"] == "ok"
        and BACKENDS[row["backend"]].automatic
        for row in results
    )


def _kind_of_case(row: Row) -> str:
    """Return a GEMM's precision, or the name of any other operation."""
    return str(row["precision"] if row["op"] == "gemm" else row["op"])


def _package_versions() -> list[str]:
    packages = [f"gemm-runner {__version__}", f"Python {platform.python_version()}"]
    for name in ("hip-python", "cuda-bindings", "numpy"):
        with contextlib.suppress(PackageNotFoundError):
            packages.append(f"{name} {version(name)}")
    return packages
