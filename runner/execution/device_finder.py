"""Chooses a job's devices and reads their libraries' versions, through workers."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from runner.errors import CannotRunError
from runner.execution.installation import check_installation
from runner.execution.process import (
    WorkerLostError,
    WorkerProcess,
    without_call_logs,
    worker_environment,
)
from runner.execution.stop import Stop, stop_on_signals
from runner.model.backends import backends_of, runs_on
from runner.model.device import DeviceInfo, DeviceSearch
from runner.model.job import Job
from runner.planning.architectures import architecture_of

GPU_KINDS = ("amd", "nvidia")
_KERNELS_IN_FILES = ("hipblaslt", "rocblas")
# One library aborts and the other blames an argument, so only these words tell the cause.
_NO_KERNEL_FILE = re.compile(r"error: Cannot read .*TensileLibrary")


class DeviceFinder:
    """The worker that searched goes on to serve the device it opened, which saves a start."""

    def __init__(self, job: Job, stop: Stop, early: WorkerProcess | None = None) -> None:
        """``early`` was started while the job was read. It serves unless the job sets variables."""
        self.job, self.stop = job, stop
        self.environment = worker_environment(job)
        self.notices: list[str] = []
        self._scout = early if early and early.environment == self.environment else None
        self._opened: tuple[str, int] | None = None

    def select(self, every_backend: bool = False) -> list[DeviceInfo]:
        """The job's devices. Raises CannotRunError if one, or a library it names, is missing."""
        named = {case.backend for case in self.job.cases}
        devices = self._choose(named)
        chosen: list[DeviceInfo] = []
        for kind in dict.fromkeys(device.kind for device in devices):
            own = backends_of(kind)
            wanted = [name for name in own if name in named]
            if named & {"auto", "all"}:
                tuned = every_backend or self.job.tuning
                wanted = [name for name in own if name != "skinny" or name in named or tuned]
            if wanted:
                chosen += self.with_libraries([d for d in devices if d.kind == kind], wanted)
                # Without a compiler, skinny's cases are unsupported and the others still run.
                _require(chosen[-1], [name for name in wanted if name != "skinny"], named)
        if not chosen:
            raise CannotRunError(
                f"none of the job's backends ({', '.join(sorted(named))}) runs on {devices[0]}. "
                "Use --backends auto, or other --devices."
            )
        return chosen

    def search(self, kind: str) -> DeviceSearch:
        try:
            finding: DeviceSearch = self._worker().ask("discover", kind)
        except WorkerLostError as error:
            return DeviceSearch(kind, problem=f"looking for devices failed: {error}", broken=True)
        return finding

    def with_libraries(
        self, devices: Sequence[DeviceInfo], names: Iterable[str]
    ) -> list[DeviceInfo]:
        """Devices of one kind. Any of them can answer for all, so a broken one is passed over."""
        self._check_installation(devices[0].kind)
        versions, missing = {}, {}
        working = list(devices)
        for name in names:
            for device in list(working):
                try:
                    version, reason = self.opened(device).ask("library", name)
                except WorkerLostError as error:
                    version, reason = None, f"it failed to start on {device}: {error}"
                    working.append(working.pop(0))
                else:
                    break
            if version:
                versions[name] = version
            else:
                missing[name] = reason
        one_of_each = {device.arch: device for device in reversed(working)}
        lacking = {arch: self._without_kernels(one, versions) for arch, one in one_of_each.items()}
        return [
            replace(
                device,
                libraries=device.libraries | versions,
                missing=missing,
                without_kernels=lacking[device.arch],
            )
            for device in devices
        ]

    def opened(self, device: DeviceInfo) -> WorkerProcess:
        """The scout, with this device open."""
        if self._opened not in (None, (device.kind, device.index)):
            self.close()
        worker = self._worker()
        if self._opened is None:
            worker.ask("open", device)
            self._opened = device.kind, device.index
        return worker

    def start_worker(self, device: DeviceInfo) -> WorkerProcess:
        """A worker with this device open. The caller closes it."""
        if self._scout and self._scout.alive and self._opened == (device.kind, device.index):
            worker, self._scout, self._opened = self._scout, None, None
            return worker
        worker = WorkerProcess(self.environment, self.stop)
        worker.ask("open", device)
        return worker

    def close(self) -> None:
        if self._scout:
            self._scout.close()
        self._scout = self._opened = None

    def _without_kernels(self, device: DeviceInfo, names: Iterable[str]) -> dict[str, str]:
        """Those of the libraries that say that they have no kernel files for this architecture.

        Any other failure is the device's or the library's own, and is left for the cases to report.
        """
        found = {}
        for name in names:
            if name not in _KERNELS_IN_FILES or architecture_of(device).libraries.get(name) == "no":
                continue
            try:
                self.opened(device).ask("load_kernels", name)
            except WorkerLostError as error:
                if said := [line for line in error.errors if _NO_KERNEL_FILE.search(line)]:
                    found[name] = (
                        f"{name} has no kernel files for {device.arch}; install a build for that "
                        f"target to use it. It says: {said[0]}"
                    )
        return found

    def _check_installation(self, kind: str) -> None:
        def loaded_library() -> Path:
            path: Path = self._worker().ask("installation", kind)
            return path

        if warning := check_installation(kind, self.environment, self.job.env, loaded_library):
            self.notices.append(warning)

    def _worker(self) -> WorkerProcess:
        if not (self._scout and self._scout.alive):
            self._scout, self._opened = WorkerProcess(self.environment, self.stop), None
        return self._scout

    def _choose(self, named: set[str]) -> list[DeviceInfo]:
        wanted = self.job.devices
        kinds = {kind for kind in (*GPU_KINDS, "cpu") for name in named if runs_on(name, kind)}
        if wanted == "cpu" or (wanted == "auto" and kinds == {"cpu"}):
            return self._cpu()
        searched = [k for k in GPU_KINDS if k == wanted or (wanted not in GPU_KINDS and k in kinds)]
        findings = [self.search(kind) for kind in searched or GPU_KINDS]
        found = [finding for finding in findings if finding.devices]
        broken = [finding for finding in findings if finding.broken]
        if not found and not broken and wanted == "auto" and "cpu" in kinds:
            self.notices.append("this machine has no GPU, so the job runs on the CPU")
            return self._cpu()
        if not found:
            why = " ".join(str(finding.problem) for finding in broken or findings)
            asked = (
                f"{' or '.join(sorted(named))} needs a GPU"
                if "cpu" not in kinds
                else "no usable GPU"
            )
            raise CannotRunError(f"{asked}: {why} Nothing was run. " + _CPU_ADVICE["cpu" in kinds])
        if len(found) > 1:
            raise CannotRunError(
                "this machine has both AMD and NVIDIA GPUs, whose indices would clash in one log. "
                "Run the job twice, with --devices amd and --devices nvidia."
            )
        self.notices += [f"a GPU is left out: {finding.problem}" for finding in broken]
        if found[0].warning:
            self.notices.append(found[0].warning)
        return _by_index(found[0].devices, wanted)

    def _cpu(self) -> list[DeviceInfo]:
        finding = self.search("cpu")
        if not finding.devices:
            raise CannotRunError(str(finding.problem))
        return list(finding.devices)


_CPU_ADVICE = {
    True: "To use the CPU instead, add --devices cpu.",
    False: "To use the CPU instead, add --devices cpu --backends auto.",
}


def _by_index(visible: Sequence[DeviceInfo], wanted: str | tuple[int, ...]) -> list[DeviceInfo]:
    if isinstance(wanted, str):
        return list(visible)
    for index in wanted:
        if index >= len(visible):
            raise CannotRunError(
                f"there is no device {index}: indices count from 0 among the {len(visible)} "
                "visible GPUs. gemm-runner devices lists them."
            )
    return [visible[index] for index in dict.fromkeys(wanted)]


def _require(device: DeviceInfo, wanted: list[str], named: set[str]) -> None:
    absent = [name for name in wanted if name in device.missing]
    for name in absent:
        if name in named or absent == wanted:
            raise CannotRunError(f"{name} cannot be used: {device.missing[name]}")


@contextlib.contextmanager
def looking_at_machine(job: Job) -> Iterator[DeviceFinder]:
    """A machine for commands that measure nothing."""
    with stop_on_signals() as stop, contextlib.closing(DeviceFinder(job, stop)) as machine:
        machine.environment = without_call_logs(machine.environment)
        yield machine


def find_devices(job: Job) -> tuple[list[DeviceInfo], list[str]]:
    """The job's devices, and the warnings that a run would give about the machine."""
    with looking_at_machine(job) as machine:
        return machine.select(), machine.notices
