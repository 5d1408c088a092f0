"""An AMD GPU's sensors, through amdsmi."""

import ctypes
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from runner.devices.optional import attempt
from runner.devices.sensor_base import Sensors, SlowdownTotals
from runner.model.device import DeviceInfo
from runner.model.result import Readings

# ROCm 6.0 gives these where later releases say "N/A".
_UNSET = (2**16 - 1, 2**32 - 1, 2**64 - 1)
# From MI300 on, a card totals the time that each limit has held it back, and its status is empty
# or always 0. Some gfx11 and gfx12 cards have a status that shows a hot spot even at idle.
_WITHOUT_STATUS = ("gfx94", "gfx95", "gfx11", "gfx12")
_THERMAL_TOTALS = ("socket_thm_residency_acc", "vr_thm_residency_acc", "hbm_thm_residency_acc")
# The bits of indep_throttle_status, which are SMU_THROTTLER_* in the driver's amdgpu_smu.h.
_POWER_OR_CURRENT_BITS = 0x0000_0000_00FF_00FF
_TEMPERATURE_BITS = 0x0000_3FFF_0000_0000
_PROCHOT_BITS = 0x0000_C000_0000_0000
# The memory controller, among the blocks that can have ECC.
_UMC_BLOCK = 0x1
# Two states of a bad page. In the third it is safely out of use.
_PAGE_PENDING = 1
_PAGE_UNRESERVABLE = 2
# A process that has only looked at a device holds less than this.
_IDLE_BYTES = 16 * 2**20


class AmdSensors(Sensors):
    """The sensors of the GPU at this bus address. Raises if amdsmi is missing or does not know it.

    amdsmi's indices are of no use: it ignores the visibility variables, which HIP obeys.
    """

    def __init__(self, info: DeviceInfo) -> None:
        import amdsmi

        amdsmi.amdsmi_init()
        self._smi = amdsmi
        self._info = info
        handles: dict[str, Any] = {}
        for handle in amdsmi.amdsmi_get_processor_handles():
            if address := self._ask("gpu_device_bdf", handle):
                handles.setdefault(address.lower(), handle)
        bus_id = info.bus_id or ""
        self._gpu = handles[bus_id]
        # A card's partitions differ in the last digit of the address. Only the first is sure to
        # answer for what they share: power, heat and memory.
        first = handles.get(f"{bus_id[:-1]}0", self._gpu)
        self._is_divided = self._compute_partition(first) not in (None, "SPX")
        self._card = first if self._is_divided else self._gpu

    def moment(self) -> Readings:
        card = self._metrics(self._card)
        own = card if self._gpu is self._card else self._metrics(self._gpu)
        readings = Readings(
            clock_mhz=_first(own, "current_gfxclk", "average_gfxclk_frequency"),
            memory_clock_mhz=_first(card, "current_uclk", "average_uclk_frequency"),
            # The second die of an MI250 says 0.
            power_w=_first(card, "current_socket_power", "average_socket_power") or None,
            temperature_c=_first(card, "temperature_hotspot", "temperature_edge"),
        )
        status = _first(card, "throttle_status", "indep_throttle_status")
        if status is None or self._info.arch.startswith(_WITHOUT_STATUS):
            return readings
        bits = attempt(self._throttle_bits) if status else 0
        if bits is None or (status and not bits):
            return replace(readings, throttled=True)
        return replace(
            readings,
            throttled=bool(status),
            power_capped=bool(bits & _POWER_OR_CURRENT_BITS),
            thermal_slowdown=bool(bits & _TEMPERATURE_BITS),
            # The driver never sets these bits for an MI200, so that clear ones say nothing.
            hardware_slowdown=True if bits & _PROCHOT_BITS else None,
        )

    def with_condition(self, readings: Readings) -> Readings:
        errors = self._memory_errors()
        states = attempt(self._bad_page_states)
        return replace(
            readings,
            power_limit_w=self._power_limit_w(),
            corrected_memory_errors=_count(errors, "correctable_count"),
            uncorrected_memory_errors=_uncorrected(errors),
            memory_repair_pending=None if states is None else _PAGE_PENDING in states,
            memory_repair_failed=None if states is None else _PAGE_UNRESERVABLE in states,
            compute_partition=self._compute_partition(self._card),
            memory_partition=_mode(self._ask("gpu_memory_partition", self._card)),
        )

    def uncorrected_memory_errors(self) -> int | None:
        return _uncorrected(self._memory_errors())

    def slowdown_totals(self) -> SlowdownTotals:
        metrics = self._metrics(self._card)
        thermal = [total for key in _THERMAL_TOTALS if (total := _first(metrics, key)) is not None]
        return SlowdownTotals(
            power=_first(metrics, "ppt_residency_acc"),
            thermal=sum(thermal) if thermal else None,
            hardware=_first(metrics, "prochot_residency_acc"),
            updates=_first(metrics, "accumulation_counter"),
        )

    def energy_j(self) -> float | None:
        energy = self._ask("energy_count", self._card) or {}
        count = _first(energy, "energy_accumulator", "power")  # "power" before ROCm 6.3.
        microjoules = _first(energy, "counter_resolution")
        return None if count is None or microjoules is None else count * microjoules / 1e6

    def shares_power(self) -> bool:
        # An MI250 is two devices, of which the first reports the power of both.
        has_two_dies = self._info.arch == "gfx90a" and "MI210" not in self._info.name
        return self._is_divided or has_two_dies

    def other_processes(self, opened: bool) -> int | None:
        users = attempt(self._users)
        if users is None:
            return None
        if not opened or os.getpid() in users:
            return len(users - {os.getpid()})
        # Some versions of amdsmi leave out the caller. But the list may also be another
        # partition's, or, in a container, have the host's ids, of which one may be ours.
        if self._is_divided or (users and not any(Path(f"/proc/{pid}").exists() for pid in users)):
            return None
        return len(users)

    def _users(self) -> set[int]:
        """Return the ids of the processes that hold memory on the GPU.

        Some versions of amdsmi list every GPU's processes under each.
        """
        processes = self._smi.amdsmi_get_gpu_process_list(self._gpu)
        return {each["pid"] for each in processes if each["memory_usage"]["vram_mem"] > _IDLE_BYTES}

    def _throttle_bits(self) -> int | None:
        """Return the causes of throttling, from amdsmi's C function.

        Its Python function gives only True or False in their place, from ROCm 6.1 on.
        """
        wrapper = self._smi.amdsmi_wrapper
        metrics = wrapper.amdsmi_gpu_metrics_t()
        if wrapper.amdsmi_get_gpu_metrics_info(self._card, ctypes.byref(metrics)):
            return None
        bits: int = metrics.indep_throttle_status
        return None if bits == 2**64 - 1 else bits

    def _power_limit_w(self) -> float | None:
        limit = _first(self._ask("power_cap_info", self._card) or {}, "power_cap")
        if not limit:  # amdsmi leaves 0 where it could not read.
            return None
        return limit / 1e6 if limit >= 1e6 else limit  # Watts in ROCm 6.0, and microwatts later.

    def _memory_errors(self) -> dict[str, Any]:
        """Return the memory controller's counts, or none if it has no ECC.

        amdsmi's total of all blocks will not do, since it is 0 where none can be read.
        """
        enabled = self._ask("gpu_ecc_enabled", self._card)
        if not isinstance(enabled, int) or not enabled & _UMC_BLOCK:
            return {}
        block = attempt(lambda: self._smi.AmdSmiGpuBlock.UMC)
        return self._ask("gpu_ecc_count", self._card, block) or {}

    def _bad_page_states(self) -> set[int]:
        pages = self._smi.amdsmi_get_gpu_bad_page_info(self._card)
        if pages == "No bad pages found.":  # ROCm 6.0.
            return set()
        return {page["status"] for page in pages}

    def _compute_partition(self, handle: Any) -> str | None:
        if hasattr(self._smi, "amdsmi_get_gpu_compute_partition"):  # AMD means to remove it.
            return _mode(self._ask("gpu_compute_partition", handle))
        profile = self._ask("gpu_accelerator_partition_profile", handle)
        return _mode(attempt(lambda: profile["partition_profile"]["profile_type"]))

    def _metrics(self, handle: Any) -> dict[str, Any]:
        return self._ask("gpu_metrics_info", handle) or {}

    def _ask(self, name: str, *arguments: Any) -> Any:
        """Return the answer of ``amdsmi_get_<name>``, or None if amdsmi or the card has none."""
        return attempt(lambda: getattr(self._smi, f"amdsmi_get_{name}")(*arguments))


def _first(answer: dict[str, Any], *keys: str) -> float | None:
    """Return the first of these values that is set. Each generation of cards fills other ones."""
    values = (answer.get(key) for key in keys)
    return next((float(v) for v in values if isinstance(v, int | float) and v not in _UNSET), None)


def _count(errors: dict[str, Any], key: str) -> int | None:
    count = errors.get(key)
    return count if isinstance(count, int) and count != 2**64 - 1 else None


def _uncorrected(errors: dict[str, Any]) -> int | None:
    """Return the uncorrectable errors, with the deferred: those whose data is yet to be used."""
    count = _count(errors, "uncorrectable_count")
    return None if count is None else count + (_count(errors, "deferred_count") or 0)


def _mode(answer: Any) -> str | None:
    """Return a partition mode's name, or None for what amdsmi gives where there is none."""
    if not isinstance(answer, str) or answer in ("", "N/A", "UNKNOWN", "INVALID"):
        return None
    return answer
