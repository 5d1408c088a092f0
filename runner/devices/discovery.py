"""Finds each kind of device, and explains an empty list."""

import contextlib
import importlib
import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from runner.devices.runtime import Runtime
from runner.errors import CannotRunError, NativeError, UnsupportedError
from runner.model.device import DeviceInfo, DeviceSearch
from runner.model.table import Table

if TYPE_CHECKING:  # It imports NumPy, which a worker does while the driver starts.
    from runner.devices.base import Device


@dataclass(frozen=True, slots=True, kw_only=True)
class _Vendor:
    """How to reach one vendor's GPUs, and how to tell why none is found."""

    #: The module and the class of its :class:`Runtime`.
    module: str
    runtime: str
    #: The file through which its driver is reached.
    device_file: Path
    pci_id: str
    #: The variables that hide GPUs, in the order in which they apply.
    visibility: tuple[str, ...]
    #: Whether its runtime tells its version where it finds no GPU.
    has_version_without_gpu: bool


_VENDORS = Table(
    "kind of GPU",
    {
        "amd": _Vendor(
            module="runner.devices.hip",
            runtime="Hip",
            device_file=Path("/dev/kfd"),
            pci_id="0x1002",
            visibility=("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"),
            has_version_without_gpu=True,
        ),
        "nvidia": _Vendor(
            module="runner.devices.cuda",
            runtime="Cuda",
            device_file=Path("/dev/nvidiactl"),
            pci_id="0x10de",
            visibility=("CUDA_VISIBLE_DEVICES",),
            has_version_without_gpu=False,
        ),
    },
)
# PCI classes of cards without a display: 3D controller, other display controller, accelerator.
_COMPUTE_CLASSES = ("0x0302", "0x0380", "0x1200")
_PCI_DEVICES = Path("/sys/bus/pci/devices")
# The statuses of a GPU that has no room for one more process, and of one in exclusive mode.
_TAKEN = (2, 46)


@cache
def runtime_of(kind: str) -> Runtime:
    """Return the runtime for ``amd`` or ``nvidia``. Raises CannotRunError if it is missing."""
    vendor = _VENDORS[kind]
    runtime: Runtime = getattr(importlib.import_module(vendor.module), vendor.runtime)()
    return runtime


def has_runtime(kind: str) -> bool:
    """Return whether the runtime and its binding load, whatever state the driver is in."""
    try:
        runtime_of(kind)
    except CannotRunError:
        return False
    return True


def memory_of(info: DeviceInfo) -> tuple[int, int] | None:
    """Return a GPU's free and total bytes, or None if another process keeps this one off it."""
    runtime = runtime_of(info.kind)
    # By release, either of these is the call that makes the context.
    for name, arguments in (("SetDevice", [info.index]), ("MemGetInfo", [])):
        status = getattr(runtime.binding, runtime.prefix + name)(*arguments)[0]
        if status in _TAKEN:
            return None
        if status != 0:
            raise NativeError(f"{runtime.prefix}{name} returned {runtime.status_text(status)}")
    return runtime.memory_info()


def open_device(info: DeviceInfo) -> "Device":
    if info.kind == "cpu":
        from runner.devices.cpu import Cpu

        return Cpu()
    from runner.devices.gpu import Gpu

    return Gpu(runtime_of(info.kind), info.index)


def discover(kind: str) -> DeviceSearch:
    """Return the devices of this kind, or why there are none."""
    if kind == "cpu":
        from runner.devices.cpu import describe_cpu

        return DeviceSearch(kind, (describe_cpu(),))
    try:
        runtime = runtime_of(kind)
    except CannotRunError as error:
        return DeviceSearch(kind, problem=str(error), broken=_has_hardware(kind))
    try:
        devices = [runtime.describe(index) for index in range(runtime.device_count())]
        has_version = devices or _VENDORS[kind].has_version_without_gpu
        versions = runtime.versions() if has_version else {}
    except (NativeError, UnsupportedError) as error:
        return DeviceSearch(kind, problem=f"{error}. Check the driver and the card.", broken=True)
    if devices:
        found = tuple(replace(device, libraries=versions) for device in devices)
        return DeviceSearch(kind, found, warning=_why_fewer(kind, len(found)))
    name = " ".join(filter(None, [runtime.prefix.upper(), versions.get("runtime")]))
    cause = _why_hidden(kind)
    problem = f"{name} is installed, but finds no GPU. {cause or ''}".strip()
    return DeviceSearch(kind, problem=problem, broken=cause is not None)


def visibility_variables(kind: str) -> tuple[str, ...]:
    """Return the names of the variables that hide GPUs of this kind."""
    return _VENDORS[kind].visibility


def cards_on_bus(kind: str) -> dict[str, str | None]:
    """Return this vendor's compute cards by PCI address, each with the driver that holds it."""
    cards = {}
    for card in sorted(_PCI_DEVICES.glob("*")):
        with contextlib.suppress(OSError):
            ours = (card / "vendor").read_text().strip() == _VENDORS[kind].pci_id
            if ours and (card / "class").read_text().startswith(_COMPUTE_CLASSES):
                driver = card / "driver"
                cards[card.name] = driver.readlink().name if driver.is_symlink() else None
    return cards


def _why_fewer(kind: str, found: int) -> str | None:
    """Return a warning if a visibility variable lists more GPUs than were found."""
    for name in _VENDORS[kind].visibility:
        listed = len({entry.strip() for entry in os.environ.get(name, "").split(",")} - {""})
        if listed > found:
            count = f"{name} lists {listed} GPUs, but the runtime finds only {found}."
            return f"{count} {_visibility_advice(kind)}"
    return None


def _visibility_advice(kind: str) -> str | None:
    """Return advice on the visibility variables that are set, or None if none is."""
    names = _VENDORS[kind].visibility
    settings = [f"{name}={os.environ[name]}" for name in names if name in os.environ]
    if len(settings) > 1:
        return (
            f"These variables stack: {', '.join(settings)}. The later ones count among the "
            "devices that ROCR_VISIBLE_DEVICES leaves, from 0. Keep only one."
        )
    if settings:
        return f"{settings[0]} may hide a GPU: correct or unset that variable."
    return None


def _why_hidden(kind: str) -> str | None:
    """Return why the runtime finds no GPU, or None if the machine seems simply to have none."""
    node = _VENDORS[kind].device_file
    if node.exists() and not os.access(node, os.R_OK | os.W_OK):
        return f"You may not open {node}: join its group (often render or video), and log in again."
    if advice := _visibility_advice(kind):
        return advice
    if not _has_hardware(kind):
        return None
    if node.exists():
        return "Ask the scheduler for a GPU, or pass one into the container."
    return f"There is a card but no {node}: load its driver, or pass it into the container."


def _has_hardware(kind: str) -> bool:
    """Return whether the machine has such a card, even one whose driver failed to load.

    A node with a broken driver must report that, and not run the job on its CPU.
    """
    return bool(cards_on_bus(kind)) or _VENDORS[kind].device_file.exists()
