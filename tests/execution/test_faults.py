"""One bad case costs one case, and one bad device one device."""

import os
import signal
import subprocess
import time

import pytest

from runs import BOTH, shapes, until
from support import COMMAND, events, read_records


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("abort", "crashed", "SIGABRT"),
        ("segv", "crashed", "SIGSEGV"),
        ("hang", "timed_out", "timeout of 2 s"),
        ("error", "failed", "returned"),
    ],
)
@pytest.mark.parametrize("backend", BOTH)
def test_exactly_the_bad_case_fails(run, backend, fault, status, words):
    job = {"backends": BOTH, "timeout": 2 if fault == "hang" else 60, "shapes": shapes(32, 48, 64)}
    ran = run(job, fault=f"{fault}:m=48,lib={backend}")
    [bad] = [row for row in ran.results if row["status"] != "ok"]
    assert (bad["m"], bad["backend"], bad["status"]) == (48, backend, status)
    assert words in bad["reason"]
    assert (len(ran.results), ran.records[-1]["complete"], ran.code) == (6, True, 1)


def test_a_crash_that_no_case_repeats_blames_none_but_is_logged(run, tmp_path):
    ran = run({"shapes": shapes(32, 48)}, fault=f"abort:m=48,once={tmp_path}/fired")
    assert all("retried" in row["flags"] for row in ran.all_ok())
    assert len(events(ran.records, "worker_lost")) == 1
    assert "did not come back when its cases were retried" in run.command("fleet", ran.path).out


def test_a_librarys_printing_stays_out_of_the_log_but_is_kept_with_a_crash(run):
    ran = run({"shapes": shapes(32, 48)}, fault="print;abort:m=48")
    assert ran.column("status") == ["ok", "crashed"]
    assert "stand-in" in events(ran.records, "worker_lost")[-1]["output"].lower()
    assert "its last output" in ran.results[1]["reason"]


def test_seven_of_eight_devices_finish_and_the_log_explains_the_eighth(run):
    ran = run({"shapes": shapes(*range(32, 40))}, gpus=8, fault="abort:device=5")
    by_device = [[r["status"] for r in ran.results if r["device"] == d] for d in range(8)]
    assert by_device.pop(5) == ["crashed"] * 3 + ["not_run"] * 5
    assert by_device == [["ok"] * 8] * 7
    [retired] = events(ran.records, "device_retired")
    assert (retired["device"], retired["case_indexes"]) == (5, [3, 4, 5, 6, 7])
    assert "SIGABRT" in retired["reason"]
    assert ran.code == 1


def test_a_row_of_bad_cases_does_not_retire_a_sound_device(run):
    cases = [{"m": [32, 33, 34], "n": 40, "k": 8}, *shapes(48)]
    assert run({"shapes": cases}, fault="abort:k=8").column("status") == ["crashed"] * 3 + ["ok"]


def test_a_library_that_ends_its_process_does_not_end_ours(run):
    ran = run({"backends": "hipblaslt", "shapes": shapes(32)}, fault="exit_create")
    assert (ran.code, ran.results) == (3, [])
    assert "the worker" in ran.err


@pytest.mark.parametrize(("lacking", "other"), [BOTH, BOTH[::-1]])
def test_a_library_without_kernel_files_is_explained_once_and_passed_over(run, lacking, other):
    fault = f"no_library:lib={lacking}"
    cases = [*shapes(32), *(shape | {"backends": lacking} for shape in shapes(40, 48, 56))]
    ran = run({"shapes": cases}, fault=fault, gpus=2)
    outcomes = [(row["backend"], row["status"]) for row in ran.results]
    assert outcomes == [(other, "ok"), *[(lacking, "unsupported")] * 3] * 2
    [notice] = [each["text"] for each in events(ran.records, "notice") if lacking in each["text"]]
    assert "error: Cannot read" in notice and "lazy_other" not in notice
    assert (ran.code, events(ran.records, "worker_lost")) == (1, [])
    assert run({"backends": ["auto", "all"], "shapes": shapes(32)}, fault=fault).code == 0
    assert run({"backends": lacking, "shapes": shapes(32)}, fault=fault).code == 3
    assert f"{lacking} has no kernel files" in run.command("devices", fault=fault).out


def test_a_library_that_loses_its_kernels_later_is_quoted_by_its_error(run):
    ran = run({"backends": "rocblas", "shapes": shapes(32)}, fault="no_library:once=gone,after=1")
    [lost] = events(ran.records, "worker_lost")
    assert "rocBLAS error: Cannot read" in lost["reason"] and "lazy_other" not in lost["reason"]


def test_a_result_under_its_floor_is_timed_and_exits_1(run):
    # The stand-ins need 103 us for these 61,440 operations: 0.0006 TFLOP/s.
    cases = [{**shapes(32)[0], "min_tflops": 0.001}, {**shapes(33)[0], "min_tflops": 0.0005}]
    ran = run({"shapes": cases})
    assert ["under_floor" in flags for flags in ran.column("flags")] == [True, False]
    assert (ran.column("status"), ran.code) == (["ok", "ok"], 1)


def test_time_spent_suspended_does_not_count_against_a_case(run, tmp_path):
    job = run.job({"timeout": 1.5, "timing": {"duration": 0.5}, "shapes": shapes(32)})
    process = run.start("run", job, "-o", tmp_path / "log.jsonl")
    until(lambda: events(read_records(tmp_path / "log.jsonl"), "block_start"))
    os.killpg(process.pid, signal.SIGSTOP)
    time.sleep(2.5)
    os.killpg(process.pid, signal.SIGCONT)
    assert process.wait(timeout=30) == 0


def test_closed_output_does_not_stop_a_run(run, tmp_path):
    job = run.job({"devices": "cpu", "shapes": shapes(32)})
    closing = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"]
    subprocess.run([*closing, *COMMAND, "run", job, "-o", tmp_path / "log.jsonl"], check=True)
    assert read_records(tmp_path / "log.jsonl")[-1]["complete"]


def test_scalars_that_do_not_fit_or_leave_no_work_are_no_fault_of_the_library(run):
    for case in ({"precision": "int8", "alpha": 3e9}, {"compute_type": "fp16", "beta": 1e5}):
        ran = run({"precision": "fp16", "shapes": [shapes(32)[0] | case]})
        assert (ran.code, "keep it within" in ran.err) == (2, True)
    idle = {"op": "syrk", "n": 27, "k": 8, "alpha": 0, "beta": 1}
    assert run({"shapes": [idle]}).column("status") == ["unsupported"]
