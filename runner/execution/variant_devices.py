"""Finds a job's devices under each of its variants, and makes sure that they are the same ones."""

from collections.abc import Sequence
from dataclasses import replace

from runner.errors import CannotRunError
from runner.execution.device_finder import DeviceFinder, open_launcher
from runner.execution.launcher import WorkerLauncher
from runner.execution.stop import StoppedError
from runner.model.device import DeviceInfo
from runner.model.job import Job
from runner.planning.variants import FoundDevices, said_by


def find_devices(job: Job) -> FoundDevices:
    """Return the job's devices, for a command that measures nothing."""
    with open_launcher(job) as launcher:
        return select_devices(launcher)


def select_devices(launcher: WorkerLauncher) -> FoundDevices:
    """Return the job's devices. Raises CannotRunError if no variant can run.

    A variant that cannot use a device still gets it, with the reason.
    """
    if not launcher.job.variants:
        finder = DeviceFinder(launcher)
        return FoundDevices({None: finder.select()}, notices=finder.notices)
    seen: dict[str | None, list[DeviceInfo]] = {}
    notices: dict[str | None, list[str]] = {}
    errors: dict[str | None, list[str]] = {}
    for name in launcher.job.variant_names:
        launcher.of(name).scout()  # They start up side by side.
    for name in launcher.job.variant_names:
        finder = DeviceFinder(launcher.of(name))
        try:
            seen[name], notices[name] = finder.select(), finder.notices
        except StoppedError:
            raise
        except CannotRunError as error:
            errors[name] = [str(error)]
        # A scout that stayed would count as another user of the device.
        launcher.of(name).close()
    if not seen:
        raise CannotRunError("\n".join(said_by(errors)))

    # A broken installation sees fewer GPUs, or none and so takes the CPU.
    wanted = max(seen.values(), key=lambda devices: (devices[0].kind != "cpu", len(devices)))
    by_variant: dict[str | None, list[DeviceInfo]] = {}
    problems: dict[tuple[str | None, int], str] = {}
    for name in launcher.job.variant_names:
        by_variant[name] = []
        for device in wanted:
            own = _same_device(device, seen.get(name, ()))
            by_variant[name].append(own or replace(device, libraries={}))
            if own is None:
                why = errors.get(name, [f"it does not find {device}, which another variant does"])
                text = why[0].replace(" Nothing was run.", "")
                problems[name, device.index] = f"variant {name} cannot run: {text}"
    return FoundDevices(
        by_variant, problems, [*said_by(notices), *dict.fromkeys(problems.values())]
    )


def _same_device(device: DeviceInfo, others: Sequence[DeviceInfo]) -> DeviceInfo | None:
    """Return this device as another installation sees it, but under the same name."""
    for other in others:
        if (other.kind, other.index, other.bus_id) == (device.kind, device.index, device.bus_id):
            return replace(other, name=device.name)
    return None
