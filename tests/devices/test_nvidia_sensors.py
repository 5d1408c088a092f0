"""pynvml is played by a table of answers. The numbers are those of nvml.h."""

import os
import sys
from types import SimpleNamespace

import pytest

from runner.devices.sensors import read_idle, sensors_of
from runner.measure.sensor_watch import SensorWatch
from runner.model.device import DeviceInfo

H100 = DeviceInfo("nvidia", "sm90", uuid="GPU-0")
NOT_SUPPORTED = 3


@pytest.fixture
def plug(monkeypatch):
    """Gives pynvml these ``nvmlDeviceGet`` functions, each as a function or as its one answer."""
    nvml = SimpleNamespace(
        nvmlInit=list,
        nvmlDeviceGetHandleByUUID=str,
        nvmlMemory_v2=0x02000028,
        NVML_CLOCK_SM=1,
        NVML_CLOCK_MEM=2,
        NVML_TEMPERATURE_GPU=0,
        NVML_PERF_POLICY_THERMAL=1,
        NVML_MEMORY_ERROR_TYPE_CORRECTED=0,
        NVML_MEMORY_ERROR_TYPE_UNCORRECTED=1,
        NVML_VOLATILE_ECC=0,
    )
    monkeypatch.setitem(sys.modules, "pynvml", nvml)

    def plug(driver="580.178.04", **answers):
        nvml.nvmlSystemGetDriverVersion = lambda: driver
        for name, answer in answers.items():
            function = answer if callable(answer) else lambda *_, answer=answer: answer
            setattr(nvml, f"nvmlDeviceGet{name}", function)

    sensors_of.cache_clear()
    yield plug
    sensors_of.cache_clear()


def watched():
    return SensorWatch(SimpleNamespace(info=H100)).summary()


def rising_field(rising, status=0):
    """``nvmlDeviceGetFieldValues``, in which one field rises at every call."""
    totals = {269: 40, 270: 50, 271: 60}

    def values(gpu, fields):
        totals[rising] = totals.get(rising, 0) + 1000
        return [
            SimpleNamespace(nvmlReturn=status, value=SimpleNamespace(ullVal=totals[field]))
            for field in fields
        ]

    return values


@pytest.mark.parametrize(
    "names",
    [
        ("TemperatureV", "CurrentClocksEventReasons"),
        ("Temperature", "CurrentClocksThrottleReasons"),
    ],
)
def test_nvml_is_read_under_its_new_names_or_its_old(plug, names):
    plug(**dict(zip(names, (61, 0x4), strict=True)))
    readings = read_idle(H100)
    assert (readings.temperature_c, readings.throttled) == (61, True)


@pytest.mark.parametrize(
    ("reasons", "flags"),
    [
        pytest.param(0x1 | 0x2, [], id="idle, with application clocks"),
        (0x4, ["throttled", "power_capped"]),
        (0x8, ["throttled", "hardware_slowdown"]),
        (0x20, ["throttled", "overheated"]),
        (0x40, ["throttled", "overheated", "hardware_slowdown"]),
        (0x80, ["throttled", "hardware_slowdown"]),
    ],
)
def test_each_reason_has_its_flag(plug, reasons, flags):
    plug(CurrentClocksEventReasons=reasons)
    assert watched().flags == flags


@pytest.mark.parametrize(
    ("field", "flags"),
    [
        (None, []),
        (269, ["throttled", "overheated"]),
        (270, ["throttled", "overheated", "hardware_slowdown"]),
        (271, ["throttled", "hardware_slowdown"]),
    ],
)
def test_a_slowdown_between_readings_is_found_by_its_total(plug, field, flags):
    plug(CurrentClocksEventReasons=0, FieldValues=rising_field(field))
    assert watched().flags == flags


def test_a_field_that_the_driver_refuses_says_nothing(plug):
    plug(FieldValues=rising_field(269, NOT_SUPPORTED))
    assert watched().thermal_slowdown is None


@pytest.mark.parametrize("driver", ["575.57.08", "580.65.06"])
def test_an_older_driver_is_asked_for_its_thermal_violations_and_not_for_the_fields(plug, driver):
    times = iter([5, 9])
    plug(
        driver,
        FieldValues=rising_field(271),
        ViolationStatus=lambda gpu, policy: SimpleNamespace(violationTime=next(times) * policy),
    )
    assert watched().flags == ["throttled", "overheated"]


def test_units_and_memory_health(plug):
    volatile_and_aggregate = {0: (12, 900), 1: (1, 30)}
    plug(
        EnforcedPowerLimit=700_000,
        TotalEnergyConsumption=2500,
        TotalEccErrors=lambda gpu, kind, since: volatile_and_aggregate[kind][since],
        RemappedRows=(3, 8, 0, 1),
    )
    readings = read_idle(H100)
    assert (readings.power_limit_w, sensors_of(H100).energy_j()) == (700, 2.5)
    assert (readings.corrected_memory_errors, readings.uncorrected_memory_errors) == (12, 1)
    assert readings.flags == ["memory_repair_failed"]


def test_what_nvml_refuses_is_null(plug):
    plug(RetiredPagesPendingStatus=1)
    readings = watched()
    assert (readings.memory_repair_pending, readings.memory_repair_failed) == (True, None)
    assert readings.uncorrected_memory_errors is readings.new_uncorrected_memory_errors is None
    assert readings.throttled is readings.other_processes is None


@pytest.mark.parametrize(
    ("pids", "used_mib", "while_open", "before_opening"),
    [
        ([], 1, None, 0),
        pytest.param([], 30_000, None, None, id="hidden from a container"),
        ([os.getpid()], 600, 0, 0),
        pytest.param([77_001], 600, 0, 1, id="the host's ids"),
        pytest.param([77_001, 77_001], 1200, 1, 2, id="one id for all"),
    ],
)
def test_other_processes(plug, pids, used_mib, while_open, before_opening):
    plug(
        ComputeRunningProcesses=[SimpleNamespace(pid=pid) for pid in pids],
        MemoryInfo=SimpleNamespace(used=used_mib * 2**20),
    )
    assert watched().other_processes == while_open
    assert read_idle(H100).other_processes == before_opening


def test_a_mig_instance_has_neither_the_cards_power_nor_its_processes_to_itself(plug):
    plug(MigMode=[1, 1], ComputeRunningProcesses=[SimpleNamespace(pid=1)] * 3)
    assert sensors_of(H100).shares_power() and watched().other_processes is None
