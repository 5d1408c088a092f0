"""amdsmi is played by dictionaries with the keys and quirks of its releases."""

import os
import sys
from types import SimpleNamespace

import pytest

from runner.devices import amd_sensors, nvidia_sensors
from runner.model.device import DeviceInfo
from runner.model.result import Readings

from runs import shapes

BUS = "0000:c5:00.0"
NO_SUCH_PID = 2**22 + 1


@pytest.fixture
def read(monkeypatch):
    def read(metrics, processes=(), arch="gfx942"):
        smi = SimpleNamespace(
            amdsmi_init=lambda: None,
            amdsmi_get_processor_handles=lambda: ["0000:05:00.0", BUS.upper()],
            amdsmi_get_gpu_device_bdf=lambda gpu: gpu,
            amdsmi_get_gpu_metrics_info=lambda gpu: metrics if gpu == BUS.upper() else {},
            amdsmi_get_gpu_process_list=lambda gpu: [
                {"pid": pid, "memory_usage": {"vram_mem": nbytes}} for pid, nbytes in processes
            ],
        )
        monkeypatch.setitem(sys.modules, "amdsmi", smi)
        amd_sensors._open.cache_clear()
        return amd_sensors.read(DeviceInfo("amd", arch, bus_id=BUS))

    monkeypatch.setattr(amd_sensors, "_residency", {})
    yield read
    amd_sensors._open.cache_clear()


@pytest.mark.parametrize("unset", ["N/A", 0xFFFF, 0xFFFFFFFF])
def test_the_card_is_found_by_bus_address_and_unset_fields_are_passed_over(read, unset):
    metrics = {"current_gfxclk": 2100, "current_uclk": unset, "temperature_hotspot": 61}
    metrics |= {
        "current_socket_power": unset,
        "average_socket_power": 540,
        "throttle_status": unset,
    }
    assert read(metrics) == Readings(2100, None, 540, 61, None, 0)


def test_throttling_by_status_or_by_rising_counters(read):
    assert read({"throttle_status": True}, arch="gfx90a").throttled is True
    assert read({"throttle_status": True}, arch="gfx1201").throttled is None
    seen = [read({"throttle_status": "N/A", "ppt_residency_acc": n}).throttled for n in (5, 5, 9)]
    assert seen == [None, False, True]


@pytest.mark.parametrize("arch", ["gfx942", "gfx950"])
def test_the_constant_status_of_older_mi300_drivers_says_nothing(read, arch):
    assert read({"throttle_status": 0}, arch=arch).throttled is None
    seen = [read({"throttle_status": 0, "ppt_residency_acc": n}, arch=arch) for n in (5, 9)]
    assert seen[1].throttled is True


@pytest.mark.parametrize(
    "names",
    [
        ("nvmlDeviceGetTemperatureV", "nvmlDeviceGetCurrentClocksEventReasons"),
        ("nvmlDeviceGetTemperature", "nvmlDeviceGetCurrentClocksThrottleReasons"),
    ],
)
def test_nvml_is_read_under_its_new_names_or_its_old(monkeypatch, names):
    answers = dict(zip(names, (lambda gpu, sensor: 61, lambda gpu: 0x4), strict=True))
    nvml = SimpleNamespace(
        nvmlInit=list, nvmlDeviceGetHandleByUUID=str, NVML_TEMPERATURE_GPU=0, **answers
    )
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    readings = nvidia_sensors.read(DeviceInfo("nvidia", "sm90", uuid=names[0]))
    assert (readings.temperature_c, readings.throttled) == (61, True)


@pytest.mark.parametrize(
    ("processes", "others"),
    [
        ([(os.getpid(), 2**30)], 0),
        ([(os.getpid(), 2**30), (1, 0)], 0),
        ([(os.getpid(), 2**30), (1, 2**30)], 1),
        ([(1, 2**30)], 1),
        ([(NO_SUCH_PID, 2**30)], None),
    ],
)
def test_only_others_that_hold_memory_share_the_device(read, processes, others):
    assert read({}, processes).other_processes == others


def test_missing_sensor_libraries_give_no_readings(monkeypatch):
    for name in ("amdsmi", "pynvml"):
        monkeypatch.setitem(sys.modules, name, None)
    assert amd_sensors.read(DeviceInfo("amd", "gfx942", bus_id="none")) == Readings()
    assert nvidia_sensors.read(DeviceInfo("nvidia", "sm90", uuid="none")) == Readings()


def test_readings_reach_the_log(run, tmp_path):
    bus = run.command("devices", "--format=json").json[0]["bus_id"]
    (tmp_path / "amdsmi.py").write_text(
        "amdsmi_init = list\n"
        f"amdsmi_get_processor_handles = lambda: [{bus!r}]\n"
        "amdsmi_get_gpu_device_bdf = str\n"
        "amdsmi_get_gpu_metrics_info = lambda gpu: dict(current_gfxclk=900, throttle_status=1)\n"
    )
    path = ":".join([str(tmp_path), *sys.path])
    [row] = run({"shapes": shapes(32)}, arch="gfx90a", PYTHONPATH=path).all_ok()
    assert (row["clock_mhz"], row["other_processes"]) == (900, None)
    assert "throttled" in row["flags"]
