"""amdsmi is played by ``fake_amdsmi``, with the quirks of its releases and of each card."""

import ctypes
import sys
from types import SimpleNamespace

import fake_amdsmi
import pytest
from fake_amdsmi import Gpu

from runner.devices.amd_sensors import AmdSensors
from runner.devices.sensors import read_idle, sensors_of
from runner.measure.sensor_watch import SensorWatch
from runner.model.device import DeviceInfo
from runner.model.result import Readings

BUS, SECOND_PARTITION = "0000:c5:00.0", "0000:c5:00.1"
MI300 = DeviceInfo("amd", "gfx942", bus_id=BUS)
MI210 = DeviceInfo("amd", "gfx90a", name="AMD Instinct MI210", bus_id=BUS)
NO_SUCH_PID = 2**22 + 1
NO_TOTALS = {key: "N/A" for key in fake_amdsmi.HEALTHY_METRICS if key.endswith("_acc")}


@pytest.fixture
def plug(monkeypatch, tmp_path):
    """Puts a GPU at ``BUS``, behind another card, and returns the library."""
    library = fake_amdsmi.Library(tmp_path / "amdsmi.json")
    monkeypatch.setitem(sys.modules, "amdsmi", library)

    def plug(gpu, second=None):
        gpus = {"0000:05:00.0": Gpu(metrics=None), BUS.upper(): gpu}
        fake_amdsmi.install(tmp_path, gpus | ({SECOND_PARTITION: second} if second else {}))
        return library

    sensors_of.cache_clear()
    yield plug
    sensors_of.cache_clear()


def watched(info):
    return SensorWatch(SimpleNamespace(info=info)).summary()


def causes(readings):
    return readings.power_capped, readings.thermal_slowdown, readings.hardware_slowdown


@pytest.mark.parametrize("unset", ["N/A", 0xFFFF, 0xFFFFFFFF])
def test_the_card_is_found_by_bus_address_and_unset_fields_are_passed_over(plug, unset):
    plug(Gpu({"current_uclk": unset, "current_socket_power": unset, "average_socket_power": 540}))
    assert AmdSensors(MI300).moment() == Readings(2100, None, 540, 60)


@pytest.mark.parametrize(
    ("total", "expected"),
    [
        ("ppt", (True, False, False)),
        ("socket_thm", (False, True, False)),
        ("vr_thm", (False, True, False)),
        ("hbm_thm", (False, True, False)),
        ("prochot", (False, False, True)),
    ],
)
def test_each_total_of_an_mi300_has_its_cause(plug, total, expected):
    plug(Gpu(rising={f"{total}_residency_acc": 1}))
    readings = watched(MI300)
    assert (readings.throttled, causes(readings)) == (True, expected)


def test_a_slowdown_before_the_watch_is_not_counted(plug):
    plug(Gpu())
    watched(MI300)
    plug(Gpu({"hbm_thm_residency_acc": 500}))
    readings = watched(MI300)
    assert (readings.throttled, causes(readings)) == (False, (False, False, False))


def test_totals_that_the_card_has_not_brought_up_to_date_say_nothing(plug):
    plug(Gpu(rising={"accumulation_counter": 0}))
    readings = watched(MI300)
    assert (readings.throttled, causes(readings)) == (None, (None, None, None))


@pytest.mark.parametrize(("arch", "status"), [("gfx942", 0), ("gfx950", 0), ("gfx1201", True)])
def test_a_status_that_never_changes_says_nothing(plug, arch, status):
    plug(Gpu(NO_TOTALS | {"throttle_status": status}))
    readings = watched(DeviceInfo("amd", arch, bus_id=BUS))
    assert (readings.throttled, causes(readings)) == (None, (None, None, None))


@pytest.mark.parametrize(
    ("bit", "expected"),
    [  # SMU_THROTTLER_*_BIT in Linux's amdgpu_smu.h.
        pytest.param(0, (True, False, None), id="PPT0"),
        pytest.param(16, (True, False, None), id="TDC_GFX"),
        pytest.param(32, (False, True, None), id="TEMP_GPU"),
        pytest.param(45, (False, True, None), id="VRHOT1"),
        pytest.param(47, (False, False, True), id="PROCHOT_GFX"),
        pytest.param(57, (False, False, None), id="FIT"),
    ],
)
def test_an_older_card_has_a_bit_for_each_cause(plug, bit, expected):
    class Metrics(ctypes.Structure):
        _fields_ = (("indep_throttle_status", ctypes.c_uint64),)

    def fill(handle, pointer):
        pointer._obj.indep_throttle_status = 1 << bit
        return 0

    library = plug(Gpu(NO_TOTALS | {"throttle_status": True, "indep_throttle_status": True}))
    library.amdsmi_wrapper = SimpleNamespace(
        amdsmi_gpu_metrics_t=Metrics, amdsmi_get_gpu_metrics_info=fill
    )
    readings = watched(MI210)
    assert (readings.throttled, causes(readings)) == (True, expected)


def test_a_status_without_its_bits_has_no_cause(plug):
    plug(Gpu(NO_TOTALS | {"throttle_status": True}))
    assert watched(MI210).flags == ["throttled"]
    plug(Gpu(NO_TOTALS | {"throttle_status": False}))
    assert causes(watched(MI210)) == (False, False, None)


@pytest.mark.parametrize(("cap", "watts"), [(750, 750), (750_000_000, 750), (0, None)])
def test_the_power_limit_is_in_watts_in_every_release(plug, cap, watts):
    plug(Gpu(power_cap=cap))
    assert read_idle(MI300).power_limit_w == watts


@pytest.mark.parametrize("key", ["power", "energy_accumulator"])
def test_energy_is_counted_in_steps_of_microjoules(plug, key):
    # rocm-smi prints this count as 1004108.41 uJ.
    plug(Gpu()).amdsmi_get_energy_count = lambda gpu: {key: 65628, "counter_resolution": 15.3}
    assert AmdSensors(MI300).energy_j() == pytest.approx(1.00410841)


@pytest.mark.parametrize(
    ("gpu", "expected"),
    [(Gpu(corrected=9, uncorrected=1, deferred=2), (9, 3)), (Gpu(ecc=False), (None, None))],
)
def test_memory_errors_are_counted_only_with_ecc(plug, gpu, expected):
    plug(gpu)
    readings = read_idle(MI300)
    assert (readings.corrected_memory_errors, readings.uncorrected_memory_errors) == expected


@pytest.mark.parametrize(
    ("pages", "expected"),
    [([0], (False, False)), ([0, 1], (True, False)), ([2], (False, True)), (None, (None, None))],
)
def test_bad_pages_matter_until_they_are_out_of_use(plug, pages, expected):
    plug(Gpu(bad_pages=pages))
    readings = read_idle(MI300)
    assert (readings.memory_repair_pending, readings.memory_repair_failed) == expected


def test_a_partition_has_its_cards_readings_and_its_own_processes(plug):
    card = Gpu(compute_partition="CPX", memory_partition="NPS4", other_pids=[1], corrected=4)
    plug(card, Gpu(metrics=None, ecc=False, compute_partition=None, memory_partition=None))
    info = DeviceInfo("amd", "gfx942", bus_id=SECOND_PARTITION)
    readings = watched(info)
    assert (readings.compute_partition, readings.memory_partition) == ("CPX", "NPS4")
    assert (readings.temperature_c, readings.corrected_memory_errors) == (60, 4)
    assert (readings.clock_mhz, readings.other_processes) == (None, 0)
    assert sensors_of(info).shares_power()


def test_whole_cards_whose_addresses_differ_in_the_last_digit_are_not_confused(plug):
    plug(Gpu(), Gpu(uncorrected=6))
    info = DeviceInfo("amd", "gfx942", bus_id=SECOND_PARTITION)
    assert read_idle(info).uncorrected_memory_errors == 6


def test_the_dies_of_an_mi250_share_their_power(plug):
    plug(Gpu({"current_socket_power": "N/A", "average_socket_power": 0}, compute_partition=None))
    die = AmdSensors(DeviceInfo("amd", "gfx90a", name="AMD Instinct MI250X", bus_id=BUS))
    assert die.shares_power() and die.moment().power_w is None
    assert not AmdSensors(MI210).shares_power()


@pytest.mark.parametrize(
    ("gpu", "while_open", "before_opening"),
    [
        (Gpu(), 0, 0),
        (Gpu(other_pids=[1]), 1, 1),
        (Gpu(other_pids=[1], lists_caller=False), 1, 1),
        pytest.param(Gpu(other_pids=[NO_SUCH_PID], lists_caller=False), None, 1, id="container"),
        pytest.param(Gpu(lists_caller=False, compute_partition="CPX"), None, 0, id="partition"),
        (Gpu(other_pids=None), None, None),
    ],
)
def test_other_processes(plug, gpu, while_open, before_opening):
    plug(gpu)
    assert watched(MI300).other_processes == while_open
    assert read_idle(MI300).other_processes == before_opening


def test_a_process_without_memory_does_not_share_the_device(plug):
    listed = [{"pid": 1, "memory_usage": {"vram_mem": 0}}]
    plug(Gpu()).amdsmi_get_gpu_process_list = lambda gpu: listed
    assert read_idle(MI300).other_processes == 0
