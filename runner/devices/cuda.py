"""The CUDA runtime through cuda-bindings, and the libraries that cuda-pathfinder finds."""

import contextlib
import ctypes
import re
import uuid
from pathlib import Path
from typing import Any

from runner.devices.runtime import Runtime, as_text
from runner.errors import CannotRunError
from runner.model.device import DeviceInfo

_DRIVER = "libcuda.so.1"


class Cuda(Runtime):
    """NVIDIA's runtime."""

    kind = "nvidia"
    prefix = "cuda"
    # CUDA submits a graph as a whole, so its nodes cost the host nothing.
    graph_launch_us = 50.0
    graph_node_us = 0.0

    def __init__(self) -> None:
        try:
            ctypes.CDLL(_DRIVER)
        except OSError as error:
            raise CannotRunError(f"NVIDIA's driver was not found (no {_DRIVER}).") from error
        try:
            from cuda.bindings import runtime
        except ImportError as error:
            raise CannotRunError(
                "NVIDIA GPUs need the cuda extra. In the checkout, run: pip install '.[cuda]'"
            ) from error
        self.binding = runtime

    def versions(self) -> dict[str, str]:
        found = {}
        for name, function in (("runtime", "RuntimeGetVersion"), ("driver", "DriverGetVersion")):
            number = int(self.call(function))
            found[name] = f"{number // 1000}.{number % 1000 // 10}"
        with contextlib.suppress(OSError):  # The kernel module's version says more.
            text = Path("/proc/driver/nvidia/version").read_text()
            if module := re.search(r"\s(\d{3,}\.\d+(\.\d+)?)\s", text):
                found["driver"] = module[1]
        return found

    def describe(self, index: int) -> DeviceInfo:
        def attribute(name: str) -> int:
            which = self.constant("DeviceAttr", f"DevAttr{name}")
            return int(self.call("DeviceGetAttribute", which, index))

        device = self.call("GetDeviceProperties", index)
        return DeviceInfo(
            kind=self.kind,
            arch=f"sm{device.major}{device.minor}",
            index=index,
            name=as_text(device.name),
            uuid=f"GPU-{uuid.UUID(bytes=bytes(device.uuid.bytes))}",
            bus_id=f"{device.pciDomainID:04x}:{device.pciBusID:02x}:{device.pciDeviceID:02x}.0",
            memory_bytes=device.totalGlobalMem,
            units=device.multiProcessorCount,
            clock_mhz=attribute("ClockRate") / 1000,
            l2_bytes=device.l2CacheSize,
            memory_clock_mhz=attribute("MemoryClockRate") / 1000,
            memory_bus_bits=device.memoryBusWidth,
        )

    def prefetch(self, address: int, nbytes: int, index: int, stream: Any) -> None:
        if self.binding.CUDART_VERSION < 13000:
            self.call("MemPrefetchAsync", address, nbytes, index, stream)
            return
        location = self.binding.cudaMemLocation()
        location.type = self.constant("MemLocationType", "MemLocationTypeDevice")
        location.id = index
        self.call("MemPrefetchAsync", address, nbytes, location, 0, stream)

    def is_managed(self, address: int) -> bool:
        found = self.call("PointerGetAttributes", address).type
        return bool(found == self.constant("MemoryType", "MemoryTypeManaged"))

    def library(self, name: str) -> ctypes.CDLL:
        if name == "cuda":
            return ctypes.CDLL(_DRIVER)
        try:
            from cuda.pathfinder import load_nvidia_dynamic_lib

            return ctypes.CDLL(load_nvidia_dynamic_lib(name).abs_path)
        except (ImportError, OSError, RuntimeError) as error:
            package = "nvidia-cuda-nvrtc" if name == "nvrtc" else "nvidia-cublas"
            raise CannotRunError(
                f"lib{name} was not found. Set CUDA_HOME, or run: pip install {package}"
            ) from error

    def installation(self) -> Path:
        return Path(self.library("cublasLt")._name)
