"""An NVIDIA GPU's sensors, through NVML."""

import os
from dataclasses import replace
from typing import Any

from runner.devices.optional import attempt
from runner.devices.sensor_base import Sensors, SlowdownTotals
from runner.model.device import DeviceInfo
from runner.model.result import Readings

# The bits of the reasons for a low clock. Idling, and clocks that a user has set, are left out.
_POWER_CAP = 0x4
_HARDWARE_SLOWDOWN = 0x8
_SOFTWARE_THERMAL = 0x20
_HARDWARE_THERMAL = 0x40
_POWER_BRAKE = 0x80
_THERMAL = _SOFTWARE_THERMAL | _HARDWARE_THERMAL
_HARDWARE = _HARDWARE_SLOWDOWN | _HARDWARE_THERMAL | _POWER_BRAKE
# The fields that total the time of software thermal slowdown, hardware thermal slowdown and the
# power brake. Before driver 580.82 these numbers mean other things, or nothing.
_SLOWDOWN_FIELDS = [269, 270, 271]
_FIRST_DRIVER_WITH_FIELDS = (580, 82)
# With no process on it, a GPU has less than this in use. A CUDA context takes more.
_IDLE_BYTES = 128 * 2**20


class NvidiaSensors(Sensors):
    """The sensors of the GPU with this UUID. Raises if NVML is missing or does not know it."""

    def __init__(self, info: DeviceInfo) -> None:
        import pynvml

        pynvml.nvmlInit()
        self._nvml = pynvml
        self._gpu = pynvml.nvmlDeviceGetHandleByUUID(info.uuid)
        version = attempt(lambda: tuple(map(int, pynvml.nvmlSystemGetDriverVersion().split("."))))
        self._has_slowdown_fields = version is not None and version >= _FIRST_DRIVER_WITH_FIELDS
        mig_modes = self._ask("MigMode")  # The present one, and the one after a reset.
        self._is_divided = bool(mig_modes and mig_modes[0])

    def moment(self) -> Readings:
        nvml = self._nvml
        # Older drivers lack the first call of each pair. The second is to go in CUDA 14.
        temperature_c = self._ask("TemperatureV", nvml.NVML_TEMPERATURE_GPU)
        if temperature_c is None:
            temperature_c = self._ask("Temperature", nvml.NVML_TEMPERATURE_GPU)
        reasons = self._ask("CurrentClocksEventReasons")
        if reasons is None:
            reasons = self._ask("CurrentClocksThrottleReasons")
        readings = Readings(
            clock_mhz=self._ask("ClockInfo", nvml.NVML_CLOCK_SM),
            memory_clock_mhz=self._ask("ClockInfo", nvml.NVML_CLOCK_MEM),
            power_w=_watts(self._ask("PowerUsage")),
            temperature_c=temperature_c,
        )
        if reasons is None:
            return readings
        return replace(
            readings,
            throttled=bool(reasons & (_POWER_CAP | _THERMAL | _HARDWARE)),
            power_capped=bool(reasons & _POWER_CAP),
            thermal_slowdown=bool(reasons & _THERMAL),
            hardware_slowdown=bool(reasons & _HARDWARE),
        )

    def with_condition(self, readings: Readings) -> Readings:
        pending, failed = self._repairs()
        return replace(
            readings,
            power_limit_w=_watts(self._ask("EnforcedPowerLimit")),
            corrected_memory_errors=self._errors(self._nvml.NVML_MEMORY_ERROR_TYPE_CORRECTED),
            uncorrected_memory_errors=self.uncorrected_memory_errors(),
            memory_repair_pending=pending,
            memory_repair_failed=failed,
        )

    def uncorrected_memory_errors(self) -> int | None:
        return self._errors(self._nvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED)

    def slowdown_totals(self) -> SlowdownTotals:
        """Return the totals, but for the power cap's, which almost any work moves a little."""
        if not self._has_slowdown_fields:
            status = self._ask("ViolationStatus", self._nvml.NVML_PERF_POLICY_THERMAL)
            return SlowdownTotals(thermal=None if status is None else status.violationTime)
        fields = self._ask("FieldValues", _SLOWDOWN_FIELDS)
        if fields is None:
            return SlowdownTotals()
        software, hardware, brake = (
            None if field.nvmlReturn else field.value.ullVal for field in fields
        )
        return SlowdownTotals(thermal=_sum(software, hardware), hardware=_sum(hardware, brake))

    def energy_j(self) -> float | None:
        millijoules = self._ask("TotalEnergyConsumption")
        return None if millijoules is None else millijoules / 1000

    def shares_power(self) -> bool:
        return self._is_divided

    def other_processes(self, opened: bool) -> int | None:
        processes = self._ask("ComputeRunningProcesses")
        if processes is None or self._is_divided:  # With MIG, the list is of all the instances.
            return None
        if opened:
            # One entry is ours, though in a container it may have the host's id. A list without
            # any hides us, and so would hide others.
            return len(processes) - 1 if processes else None
        if processes:
            return len([each for each in processes if each.pid != os.getpid()])
        # A container may not be shown the processes outside it, but their memory still counts.
        memory = attempt(lambda: self._ask("MemoryInfo", self._nvml.nvmlMemory_v2))
        if memory is not None and memory.used > _IDLE_BYTES:
            return None
        return 0

    def _errors(self, kind: int) -> int | None:
        """Return a count since the driver was loaded. NVML refuses the question if ECC is off."""
        count: int | None = self._ask("TotalEccErrors", kind, self._nvml.NVML_VOLATILE_ECC)
        return count

    def _repairs(self) -> tuple[bool | None, bool | None]:
        """Return whether a repair of the memory is pending, and whether one has ever failed."""
        if rows := self._ask("RemappedRows"):
            _corrected, _uncorrected, pending, failed = rows
            return bool(pending), bool(failed)
        pending = self._ask("RetiredPagesPendingStatus")  # Before Ampere, whole pages are retired.
        return None if pending is None else bool(pending), None

    def _ask(self, name: str, *arguments: Any) -> Any:
        """Return the answer of ``nvmlDeviceGet<name>``, or None if bindings or driver have none."""
        return attempt(lambda: getattr(self._nvml, f"nvmlDeviceGet{name}")(self._gpu, *arguments))


def _watts(milliwatts: int | None) -> int | None:
    return None if milliwatts is None else round(milliwatts / 1000)


def _sum(first: int | None, second: int | None) -> int | None:
    return None if first is None or second is None else first + second
