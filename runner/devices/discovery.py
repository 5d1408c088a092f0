"""Finds each kind of device, and explains an empty list."""

import contextlib
import importlib
import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from runner.devices.base import Device
from runner.devices.runtime import Runtime
from runner.errors import CannotRunError, NativeError, UnsupportedError
from runner.model.device import DeviceInfo, DeviceSearch

#: For each vendor: its runtime's module and class, its driver's device file, its PCI vendor id.
_VENDORS = {
    "amd": ("hip", "Hip", "/dev/kfd", "0x1002"),
    "nvidia": ("cuda", "Cuda", "/dev/nvidiactl", "0x10de"),
}
_VISIBILITY = {
    "amd": ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"),
    "nvidia": ("CUDA_VISIBLE_DEVICES",),
}
# PCI classes of cards without a display: 3D controller, other display controller, accelerator.
_COMPUTE_CLASSES = ("0x0302", "0x0380", "0x1200")


@cache
def runtime_of(kind: str) -> Runtime:
    module, name, *_ = _VENDORS[kind]
    runtime: Runtime = getattr(importlib.import_module(f"runner.devices.{module}"), name)()
    return runtime


def open_device(info: DeviceInfo) -> Device:
    if info.kind == "cpu":
        from runner.devices.cpu import Cpu

        return Cpu()
    from runner.devices.gpu import Gpu

    return Gpu(runtime_of(info.kind), info.index)


def discover(kind: str) -> DeviceSearch:
    if kind == "cpu":
        from runner.devices.cpu import describe_cpu

        return DeviceSearch(kind, (describe_cpu(),))
    try:
        runtime = runtime_of(kind)
    except CannotRunError as error:
        return DeviceSearch(kind, problem=str(error), broken=_has_hardware(kind))
    try:
        devices = [runtime.describe(index) for index in range(runtime.device_count())]
        versions = runtime.versions() if devices or kind == "amd" else {}
    except (NativeError, UnsupportedError) as error:
        return DeviceSearch(kind, problem=f"{error}. Check the driver and the card.", broken=True)
    if devices:
        found = tuple(replace(device, libraries=versions) for device in devices)
        return DeviceSearch(kind, found, warning=_why_fewer(kind, len(found)))
    name = " ".join(filter(None, [runtime.prefix.upper(), versions.get("runtime")]))
    cause = _why_hidden(kind)
    problem = f"{name} is installed, but finds no GPU. {cause or ''}".strip()
    return DeviceSearch(kind, problem=problem, broken=cause is not None)


def _why_fewer(kind: str, found: int) -> str | None:
    """A warning if a visibility variable lists more GPUs than were found."""
    for name in _VISIBILITY[kind]:
        listed = len({entry.strip() for entry in os.environ.get(name, "").split(",")} - {""})
        if listed > found:
            count = f"{name} lists {listed} GPUs, but the runtime finds only {found}."
            return f"{count} {_visibility_advice(kind)}"
    return None


def _visibility_advice(kind: str) -> str | None:
    settings = [f"{name}={os.environ[name]}" for name in _VISIBILITY[kind] if name in os.environ]
    if len(settings) > 1:
        return (
            f"These variables stack: {', '.join(settings)}. The later ones count among the "
            "devices that ROCR_VISIBLE_DEVICES leaves, from 0. Keep only one."
        )
    return f"{settings[0]} may hide a GPU: correct or unset that variable." if settings else None


def _why_hidden(kind: str) -> str | None:
    """None where the machine seems simply to have no such GPU."""
    node = Path(_VENDORS[kind][2])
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
    """True also for a card whose driver failed to load: that node must not run on its CPU."""
    _, _, node, vendor = _VENDORS[kind]
    for card in Path("/sys/bus/pci/devices").glob("*"):
        with contextlib.suppress(OSError):
            ours = (card / "vendor").read_text().strip() == vendor
            if ours and (card / "class").read_text().startswith(_COMPUTE_CLASSES):
                return True
    return Path(node).exists()
