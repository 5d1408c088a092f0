"""What each mode checks and flags. The stand-ins' clock is virtual, so these repeat exactly."""

import sys

import pytest

from runner.devices.cpu import Cpu
from runner.errors import UnknownNameError
from runner.measure.context import WorkerContext
from runner.measure.executor import Executor
from runner.model.job import Measuring, Mode, Timing

from runs import QUICK, shapes
from support import events

HELD = QUICK | {"duration": "500ms"}


def test_a_fault_that_shows_only_during_a_hold_is_found_after_it(run):
    # Without graphs every launch is a call. The checks before the hold make fewer than 30.
    fault = "no_capture;wrong:after=30"
    [burst] = run({"shapes": shapes(32)}, fault=fault).all_ok()
    ran = run({"timing": HELD, "shapes": shapes(32)}, fault=fault)
    [held] = ran.results
    assert (held["status"], held["time_us"], ran.code) == ("wrong", None, 1)
    assert held["reason"].startswith("D[") and held["error_ratio"] > 1
    # Only a case that has passed every check before its hold has a digest.
    assert held["digest"] == burst["digest"] is not None


def test_each_held_case_has_a_block_of_its_own(run):
    def blocks(timing):
        ran = run({"timing": timing, "shapes": shapes(32, 48)})
        return [each["case_indexes"] for each in events(ran.records, "block_start")]

    assert blocks(QUICK) == [[0, 1]]
    assert blocks(QUICK | {"duration": "50ms"}) == [[0], [1]]


def test_samples_that_scatter_are_flagged_as_noisy(run):
    steady, drifting = run({"shapes": shapes(32)}, gpus=2, fault="drift:device=1,rate=0.2").all_ok()
    assert max(steady["samples_us"]) < 1.02 * min(steady["samples_us"])
    assert max(drifting["samples_us"]) > 1.15 * min(drifting["samples_us"])
    assert ["noisy" in row["flags"] for row in (steady, drifting)] == [False, True]


@pytest.mark.parametrize("timing", [QUICK, HELD], ids=["burst", "sustained"])
def test_only_a_device_on_which_another_process_holds_memory_is_flagged(run, tmp_path, timing):
    rows = run.command("devices", "--format=json", gpus=2).json
    buses = [row["bus_id"] for row in rows if row["kind"] == "amd"]
    (tmp_path / "amdsmi.py").write_text(
        "import os\n"
        "amdsmi_init = list\n"
        f"amdsmi_get_processor_handles = lambda: {buses!r}\n"
        "amdsmi_get_gpu_device_bdf = str\n"
        "amdsmi_get_gpu_metrics_info = lambda gpu: {}\n"
        "def amdsmi_get_gpu_process_list(gpu):\n"
        f"    pids = [os.getpid(), os.getppid()] if gpu == {buses[1]!r} else [os.getpid()]\n"
        "    return [{'pid': pid, 'memory_usage': {'vram_mem': 2**30}} for pid in pids]\n"
    )
    path = ":".join([str(tmp_path), *sys.path])
    rows = run({"timing": timing, "shapes": shapes(32)}, gpus=2, PYTHONPATH=path).all_ok()
    assert [row["other_processes"] for row in rows] == [0, 1]
    assert ["shared_device" in row["flags"] for row in rows] == [False, True]


def test_a_mode_that_has_no_row_is_not_timed_as_another():
    class Soak(Timing):
        mode = Mode("soak")

    context = WorkerContext(Cpu(), None, Measuring(timing=Soak()), print)
    with pytest.raises(UnknownNameError, match="no mode 'soak'"):
        Executor(context, print, print, print)
