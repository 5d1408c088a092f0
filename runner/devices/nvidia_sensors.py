"""Clocks, power, temperature and throttling through NVML."""

from functools import cache, partial
from operator import methodcaller
from typing import Any

from runner.devices.optional import attempt
from runner.model.device import DeviceInfo
from runner.model.result import Readings

# Power cap, hardware slowdown, the two thermal slowdowns and the power brake. Idling is not one.
_THROTTLED = 0x4 | 0x8 | 0x20 | 0x40 | 0x80
# Older drivers lack the first of each pair, and the second is marked for removal in CUDA 14.
_TEMPERATURE_CALLS = ("nvmlDeviceGetTemperatureV", "nvmlDeviceGetTemperature")
_REASON_CALLS = (
    "nvmlDeviceGetCurrentClocksEventReasons",
    "nvmlDeviceGetCurrentClocksThrottleReasons",
)


@cache
def _open(uuid: str | None) -> tuple[Any, Any] | None:
    """Return pynvml and its handle for this GPU, or None."""

    def find() -> tuple[Any, Any]:
        import pynvml

        pynvml.nvmlInit()
        return pynvml, pynvml.nvmlDeviceGetHandleByUUID(uuid)

    return attempt(find)


def read(info: DeviceInfo) -> Readings:
    """Return the GPU's readings. What cannot be read is None."""
    if not (opened := _open(info.uuid)):
        return Readings()
    nvml, gpu = opened
    reasons = _ask(nvml, _REASON_CALLS, gpu)
    return Readings(
        clock_mhz=attempt(lambda: nvml.nvmlDeviceGetClockInfo(gpu, nvml.NVML_CLOCK_SM)),
        memory_clock_mhz=attempt(lambda: nvml.nvmlDeviceGetClockInfo(gpu, nvml.NVML_CLOCK_MEM)),
        power_w=attempt(lambda: round(nvml.nvmlDeviceGetPowerUsage(gpu) / 1000)),
        temperature_c=_ask(nvml, _TEMPERATURE_CALLS, gpu, nvml.NVML_TEMPERATURE_GPU),
        throttled=None if reasons is None else bool(reasons & _THROTTLED),
        other_processes=attempt(
            lambda: max(0, len(nvml.nvmlDeviceGetComputeRunningProcesses(gpu)) - 1)
        ),
    )


def _ask(nvml: Any, names: tuple[str, ...], *arguments: Any) -> Any:
    """Return the answer of the first of these functions that both bindings and driver have."""
    for name in names:
        answer = attempt(partial(methodcaller(name, *arguments), nvml))
        if answer is not None:
            return answer
    return None
