"""Clocks, power, temperature and throttling through amdsmi."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from runner.devices.optional import attempt
from runner.model.device import DeviceInfo
from runner.model.result import Readings

# ROCm 6.0 gives these where later releases say "N/A".
_UNSET = (2**16 - 1, 2**32 - 1, 2**64 - 1)
# Counters of the time for which each power or heat limit has held the card back.
_RESIDENCIES = tuple(
    f"{limit}_residency_acc" for limit in ("ppt", "prochot", "socket_thm", "vr_thm", "hbm_thm")
)
# A process that has only looked at a device holds less than this.
_IDLE_BYTES = 16 * 2**20
#: Each GPU's total of the residency counters at its last reading, by bus address.
_residency: dict[str | None, float] = {}


@cache
def _open(bus_id: str | None) -> tuple[Any, Any] | None:
    """Return amdsmi and its handle for the GPU at this bus address, or None.

    Its indices are of no use: amdsmi ignores the visibility variables, which HIP obeys.
    """

    def find() -> tuple[Any, Any]:
        import amdsmi

        amdsmi.amdsmi_init()
        gpus = amdsmi.amdsmi_get_processor_handles()
        return amdsmi, next(
            g for g in gpus if amdsmi.amdsmi_get_gpu_device_bdf(g).lower() == bus_id
        )

    return attempt(find)


def read(info: DeviceInfo) -> Readings:
    """Return the GPU's readings. What cannot be read is None."""
    if not (opened := _open(info.bus_id)):
        return Readings()
    smi, gpu = opened
    metrics = attempt(lambda: smi.amdsmi_get_gpu_metrics_info(gpu)) or {}
    return Readings(
        clock_mhz=_first(metrics, "current_gfxclk", "average_gfxclk_frequency"),
        memory_clock_mhz=_first(metrics, "current_uclk", "average_uclk_frequency"),
        power_w=_first(metrics, "current_socket_power", "average_socket_power"),
        temperature_c=_first(metrics, "temperature_hotspot", "temperature_edge"),
        throttled=_throttled(info, metrics),
        other_processes=attempt(lambda: _others(smi.amdsmi_get_gpu_process_list(gpu))),
    )


def _first(metrics: dict[str, Any], *keys: str) -> float | None:
    """Return the first of these metrics that is set. Each generation of cards fills other ones."""
    values = (metrics.get(key) for key in keys)
    return next((float(v) for v in values if isinstance(v, int | float) and v not in _UNSET), None)


def _throttled(info: DeviceInfo, metrics: dict[str, Any]) -> bool | None:
    """Return whether power or heat holds the clock down, or None if the card cannot tell."""
    if info.arch.startswith(("gfx11", "gfx12")):  # Some of these report a hot spot even at idle.
        return None
    # From MI300 on, a card counts the time that each limit has held it back. Drivers from before
    # those counters give it a status that is always 0.
    status = _first(metrics, "throttle_status", "indep_throttle_status")
    if status is not None and not info.arch.startswith(("gfx94", "gfx95")):
        return bool(status)
    counts = [count for key in _RESIDENCIES if (count := _first(metrics, key)) is not None]
    if not counts:
        return None
    before = _residency.get(info.bus_id)
    _residency[info.bus_id] = sum(counts)
    return None if before is None else sum(counts) > before


def _others(processes: list[dict[str, Any]]) -> int | None:
    """Return how many other processes use the GPU, or None if ours cannot be told from them.

    Some versions of amdsmi leave out the caller, and list every GPU's processes under each.
    """
    users = {each["pid"] for each in processes if each["memory_usage"]["vram_mem"] > _IDLE_BYTES}
    # In a container the list has the host's ids, among which we would not know our own.
    if users and os.getpid() not in users and not any(Path(f"/proc/{p}").exists() for p in users):
        return None
    return len(users - {os.getpid()})
