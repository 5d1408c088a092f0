"""The HIP runtime through hip-python 6.2 to 10, and the libraries installed beside it."""

import contextlib
import ctypes
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from runner.devices.optional import attempt
from runner.devices.runtime import Runtime, as_text
from runner.errors import CannotRunError, NativeError
from runner.model.device import DeviceInfo

_EVENT_DISABLE_SYSTEM_FENCE = 0x20000000


class Hip(Runtime):
    """AMD's runtime."""

    kind = "amd"
    prefix = "hip"
    # hipGraphLaunch submits node after node on the host. AMD's tracker reports 15 us for a graph of
    # one node and 3.9 us for each more (github.com/ROCm/rocm-systems/issues/10834).
    graph_launch_us = 200.0
    graph_node_us = 4.0

    def __init__(self) -> None:
        try:
            from hip import hip
        except ImportError as error:
            raise CannotRunError(
                f"hip-python cannot be imported ({error}). Install it with: pip install hip-python"
            ) from error
        self.binding = hip
        try:
            hip.hipRuntimeGetVersion()  # The library is opened by the first call.
        except RuntimeError as error:
            raise CannotRunError(_explain_missing_runtime(error)) from error

    def versions(self) -> dict[str, str]:
        number = int(self.call("RuntimeGetVersion"))
        found = {"runtime": f"{number // 10**7}.{number // 10**5 % 100}.{number % 10**5}"}
        # hipDriverGetVersion repeats the runtime's number. An in-tree driver has no version file.
        with contextlib.suppress(OSError):
            found["driver"] = Path("/sys/module/amdgpu/version").read_text().strip()
        return found

    def describe(self, index: int) -> DeviceInfo:
        device = self._struct("GetDeviceProperties", "hipDeviceProp_t", index)
        arch, _, features = as_text(device.gcnArchName).partition(":")
        return DeviceInfo(
            kind=self.kind,
            arch=arch.strip(),
            index=index,
            name=as_text(device.name),
            uuid=self._uuid(index),
            bus_id=as_text(self._bus_id(index)).lower(),
            arch_features=features,
            memory_bytes=device.totalGlobalMem,
            units=device.multiProcessorCount,
            clock_mhz=device.clockRate / 1000,
            l2_bytes=device.l2CacheSize,
            memory_clock_mhz=device.memoryClockRate / 1000,
            memory_bus_bits=device.memoryBusWidth,
        )

    def timing_event(self) -> Any:
        """Return an event without a system fence, which would flush the caches while timing."""
        try:
            return self.call("EventCreateWithFlags", _EVENT_DISABLE_SYSTEM_FENCE)
        except NativeError:  # A runtime that does not know the flag.
            return super().timing_event()

    def prefetch(self, address: int, nbytes: int, index: int, stream: Any) -> None:
        self.call("MemPrefetchAsync", address, nbytes, index, stream)

    def is_managed(self, address: int) -> bool:
        attributes = self._struct("PointerGetAttributes", "hipPointerAttribute_t", address)
        # Where the driver cannot migrate pages, "managed" memory stays on the host.
        device = self._struct("GetDeviceProperties", "hipDeviceProp_t", attributes.device)
        return bool(attributes.isManaged and device.managedMemory)

    def library(self, name: str) -> ctypes.CDLL:
        # Libraries of two installations must not mix, so none is taken from the loader's path.
        versioned = sorted(self._folder.glob(f"lib{name}.so*"))
        versioned = versioned or sorted(_wheel_folder(self._folder).glob(f"lib{name}.so*"))
        if not versioned:
            raise CannotRunError(
                f"lib{name}.so is not in {self._folder}, beside the HIP runtime. "
                f"Install ROCm's {name} package, or {_other_rocm_advice(self._folder)}."
            )
        try:
            return ctypes.CDLL(str(versioned[0]))
        except OSError as error:
            raise CannotRunError(f"{error}. Mend this ROCm, or choose another.") from error

    def installation(self) -> Path:
        lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
        mapped = next(line for line in lines if "/libamdhip64.so" in line)
        return Path(mapped.split(maxsplit=5)[5])

    @cached_property
    def _folder(self) -> Path:
        return self.installation().parent

    def _struct(self, function: str, struct: str, argument: int) -> Any:
        """Return the struct that a HIP function gives.

        hip-python 10 returns it. Earlier versions fill one that is passed first.
        """
        try:
            return self.call(function, argument)
        except TypeError:
            filled = getattr(self.binding, struct)()
            self.call(function, filled, argument)
            return filled

    def _bus_id(self, index: int) -> bytes:
        text = ctypes.create_string_buffer(64)
        self._direct("hipDeviceGetPCIBusId", text, len(text), index)
        return text.value

    def _uuid(self, index: int) -> str | None:
        """Return the card's unique id, or None if it has none.

        ROCm's 16 bytes are hex digits as text, or start with "XX" on a card without an id.
        """
        raw = ctypes.create_string_buffer(16)
        self._direct("hipDeviceGetUuid", raw, index)
        if raw.raw.startswith(b"XX") or not raw.raw.strip(b"\0" + b"0"):
            return None
        return f"GPU-{raw.raw.decode() if raw.raw.isalnum() else raw.raw.hex()}"

    def _direct(self, name: str, *arguments: Any) -> None:
        """Call a HIP function that fills raw bytes, through ctypes.

        Each version of hip-python wraps such functions in its own way.
        """
        if status := getattr(self.library("amdhip64"), name)(*arguments):
            raise NativeError(
                f"{name} returned {self.status_text(self.binding.hipError_t(status))}"
            )


def _other_rocm_advice(runtime_folder: Path) -> str:
    if "_rocm_sdk" in str(runtime_folder):
        return "remove ROCm's wheels, which hip-python takes whatever ROCM_PATH says"
    return "set ROCM_PATH to a complete ROCm"


def _wheel_folder(runtime_folder: Path) -> Path:
    """Return the folder of the BLAS libraries, which ROCm's wheels keep apart from the runtime."""

    def find() -> Path:
        import rocm_sdk

        runtime, blas = (rocm_sdk.find_libraries(name)[0] for name in ("amdhip64", "hipblaslt"))
        ours = Path(runtime).resolve().parent == runtime_folder
        return Path(blas).parent if ours else runtime_folder

    return attempt(find) or runtime_folder


def _explain_missing_runtime(error: RuntimeError) -> str:
    """Return why libamdhip64.so did not load, and how to mend that."""
    root = os.environ.get("ROCM_PATH") or os.environ.get("ROCM_HOME") or "/opt/rocm"
    folders = [f"{root}/lib", f"{root}/lib64", *os.environ.get("LD_LIBRARY_PATH", "").split(":")]
    for folder in map(Path, filter(None, folders)):
        plain = folder / "libamdhip64.so"
        if plain.exists():
            return (
                f"{plain} could not be loaded ({error}). "
                f"Add {folder} to LD_LIBRARY_PATH: hip-python before 10 looks only there."
            )
        if versioned := sorted(folder.glob("libamdhip64.so.*")):
            return (
                f"{folder} has {versioned[0].name} but no libamdhip64.so, the only name that "
                f"hip-python tries. In a folder on LD_LIBRARY_PATH, run: "
                f"ln -s {versioned[0]} libamdhip64.so"
            )
    return (
        "ROCm was not found (no libamdhip64.so). "
        "Load its module, or set ROCM_PATH and LD_LIBRARY_PATH to it."
    )
