"""What the sensors leave in a run's log, its tables and its exit code."""

import re
import sys
from xml.etree import ElementTree

import fake_amdsmi
import pytest
from fake_amdsmi import Gpu

from runner.devices.sensors import read_idle
from runner.errors import UnknownNameError
from runner.model.device import DeviceInfo
from runner.model.outcomes import status_text
from runner.model.result import Readings

from runs import QUICK, shapes

pytestmark = pytest.mark.usefixtures("small_l2")

HELD = QUICK | {"duration": "100ms"}


@pytest.fixture
def run_on(run, tmp_path):
    """Runs one small case on a stand-in GPU for each of these."""

    def run_on(*gpus, timing=HELD, **switches):
        buses = fake_amdsmi.buses(run, gpus=len(gpus))
        switches |= fake_amdsmi.install(tmp_path, dict(zip(buses, gpus, strict=True)))
        return run({"timing": timing, "shapes": shapes(32)}, gpus=len(gpus), **switches)

    return run_on


def test_missing_sensor_libraries_give_no_readings(monkeypatch):
    for name in ("amdsmi", "pynvml"):
        monkeypatch.setitem(sys.modules, name, None)
    assert read_idle(DeviceInfo("amd", "gfx942", bus_id="none")) == Readings()
    assert read_idle(DeviceInfo("nvidia", "sm90", uuid="none")) == Readings()
    assert read_idle(DeviceInfo("cpu", "cpu")) == Readings()


def test_an_unknown_kind_of_device_raises():
    with pytest.raises(UnknownNameError):
        read_idle(DeviceInfo("tpu", "v5"))


@pytest.mark.parametrize("timing", [QUICK, HELD], ids=["burst", "sustained"])
def test_readings_reach_the_log(run_on, timing):
    [row] = run_on(Gpu(corrected=7, uncorrected=2), timing=timing).all_ok()
    expected = {
        "clock_mhz": 2100,
        "power_w": 600,
        "power_limit_w": 750,
        "corrected_memory_errors": 7,
        "uncorrected_memory_errors": 2,
        "memory_repair_failed": False,
        "compute_partition": "SPX",
        "memory_partition": "NPS1",
        "other_processes": 0,
        "mean_power_w": None,
        "gflops_per_joule": None,
    }
    assert {key: row[key] for key in expected} == expected
    assert status_text(row) in ("ok", "ok, sagged")


def test_the_log_keeps_throttled_and_tables_give_its_cause(run, run_on):
    causes = ("ppt", "hbm_thm", "prochot")
    ran = run_on(*(Gpu(rising={f"{cause}_residency_acc": 5}) for cause in causes))
    assert all(row["throttled"] and "throttled" in row["flags"] for row in ran.all_ok())
    table = run.command("show", ran.path, "--sort=device").out
    shown = re.findall("throttled|power_capped|overheated|hardware_slowdown", table)
    assert shown == ["power_capped", "overheated", "hardware_slowdown"]
    assert "throttled" not in run.command("show", ran.path, "--format=junit").out


def test_throttled_is_shown_where_a_log_gives_no_cause():
    assert status_text({"status": "ok", "flags": ["throttled"]}) == "ok, throttled"


def test_a_new_uncorrectable_error_fails_the_run_and_an_old_one_does_not(run, run_on):
    ran = run_on(Gpu(uncorrected=3), Gpu(uncorrected=[3, 5]))
    assert ran.column("new_uncorrected_memory_errors") == [0, 2]
    assert ["memory_errors" in flags for flags in ran.column("flags")] == [False, True]
    assert ran.code == 1
    shown = run.command("show", ran.path, "--format=junit")
    [failure] = ElementTree.fromstring(shown.out).iter("failure")
    assert shown.code == 1 and "memory_errors" in failure.text


def test_a_hold_gives_operations_for_a_joule(run, run_on):
    ran = run_on(Gpu(), timing=QUICK | {"duration": "2s"})
    [row] = ran.all_ok()
    assert "GFLOP/J" in run.command("show", ran.path).out
    joules_a_call = 600 * row["time_us"] / 1e6
    assert row["mean_power_w"] == 600
    assert row["gflops_per_joule"] == pytest.approx(2 * 32 * 40 * 24 / 1e9 / joules_a_call)


def test_devices_gives_each_gpus_limit_partition_and_memory_health(run, tmp_path):
    gpus = Gpu(), Gpu(uncorrected=2, bad_pages=[1], power_cap=550_000_000), Gpu(ecc=False)
    buses = fake_amdsmi.buses(run, gpus=4)  # amdsmi does not know the fourth.
    switches = fake_amdsmi.install(tmp_path, dict(zip(buses, gpus, strict=False)))
    rows = run.command("devices", "--format=json", gpus=4, **switches).json[:4]
    assert [row["power_limit_w"] for row in rows] == [750, 550, 750, None]
    assert [row["uncorrected_memory_errors"] for row in rows] == [0, 2, None, None]
    listed = run.command("devices", gpus=4, **switches)
    assert listed.code == 0 and "550 W  SPX/NPS1" in listed.out
    assert re.findall(r"^GPU (.*?): (\w+ \w+ \w+)", listed.out, re.MULTILINE) == [
        ("1", "2 uncorrected memory"),
        ("1", "bad memory is"),
        ("2", "memory errors cannot"),
        ("3", "no sensors can"),
    ]


def test_devices_are_listed_although_the_sensor_library_kills_its_process(run, tmp_path):
    switches = fake_amdsmi.install(tmp_path, {})
    (tmp_path / "amdsmi.py").write_text("import os\nos._exit(9)\n")
    listed = run.command("devices", "--format=json", gpus=2, **switches)
    assert [row["power_limit_w"] for row in listed.json if row["kind"] == "amd"] == [None, None]
    assert listed.code == 0 and "reading the sensors of device 0" in listed.err


def test_an_uncorrected_error_between_two_cases_is_new_in_the_second(run, tmp_path):
    [gpu, *_] = run.command("devices", "--format=json").json
    # The count is read as the worker starts, and then after each case.
    sensors = fake_amdsmi.install(tmp_path, {gpu["bus_id"]: Gpu(uncorrected=[0, 0, 1])})
    ran = run({"timing": {"duration": "20ms"}, "shapes": shapes(32, 48)}, **sensors)
    assert (ran.column("new_uncorrected_memory_errors"), ran.code) == ([0, 1], 1)
