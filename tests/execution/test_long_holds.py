"""A hold may last far longer than the job's timeout, and is heard from while it lasts."""

import os
import signal
import subprocess

import pytest

import runner

from runs import shapes, until
from support import events, read_records

pytestmark = pytest.mark.usefixtures("small_l2")


def test_a_hold_that_makes_progress_outlasts_the_timeout(run):
    [row] = run({"timeout": 2, "timing": {"duration": 4}, "shapes": shapes(32)}).all_ok()
    assert row["stop_reason"] == "duration"


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_wrong_call_is_told_at_once_and_stands_however_the_hold_ends(run, tmp_path, ending):
    log, shown = tmp_path / "log.jsonl", tmp_path / "shown"
    settings = {"timing": {"duration": "1h"}, "shapes": shapes(32)}
    variables = os.environ | run.environment(gpus=2, fault="corrupt:from=1500,until=1501")
    with shown.open("w") as stderr:
        process = subprocess.Popen(
            [*run.program, "run", run.job(settings), "-o", log], env=variables, stderr=stderr
        )
    run.started.append(process)
    until(lambda: shown.read_text().count("a call is wrong") == 2)
    assert (process.poll(), events(read_records(log), "result")) == (None, [])
    process.send_signal(ending)
    process.wait()
    assert len(events(read_records(log), "result")) == (2 if ending == signal.SIGTERM else 0)

    # The GPUs are now sound, and are another node's.
    resumed = run(settings, "--resume", log=log, gpus=2, SLURMD_NODENAME="other")
    assert (resumed.code, resumed.column("calls_wrong"), resumed.calls) == (1, [1, 1], [])
    first = resumed.records[0]
    assert resumed.column("device_uuid") == [device["uuid"] for device in first["devices"]]
    assert resumed.column("host") == [first["host"]] * 2
    assert all(reason.endswith("the hold was cut short") for reason in resumed.column("reason"))
    assert runner.read_log(log).complete


def test_a_worker_that_dies_after_a_wrong_call_leaves_the_wrong_result(run, tmp_path):
    log, trace = tmp_path / "log.jsonl", tmp_path / "trace"
    job = run.job({"timing": {"duration": "1h"}, "shapes": shapes(32)})
    process = run.start("run", job, "-o", log, trace=trace, fault="corrupt:from=1500,every=500")
    until(lambda: events(read_records(log), "wrong_call"))
    os.kill(read_records(trace)[-1]["pid"], signal.SIGKILL)
    assert process.wait(timeout=60) == 1
    kinds = [record.get("status", record["event"]) for record in read_records(log)]
    assert kinds[-3:] == ["worker_lost", "wrong", "run_end"]


def test_a_worker_that_stops_in_a_long_hold_is_given_up_after_the_timeout(run, tmp_path):
    log, trace = tmp_path / "log.jsonl", tmp_path / "trace"
    job = run.job({"timeout": 2, "timing": {"duration": "1h"}, "shapes": shapes(32)})
    process = run.start("run", job, "-o", log, trace=trace)
    until(lambda: any(call["captured"] for call in read_records(trace)))
    os.kill(read_records(trace)[-1]["pid"], signal.SIGSTOP)
    assert process.wait(timeout=60) == 1
    assert [row["status"] for row in events(read_records(log), "result")] == ["timed_out"]


def test_the_trivial_gemm_that_proves_a_device_is_not_held_but_the_next_case_is(run):
    cases = [{"m": [32, 33, 34], "n": 40, "k": 8}, *shapes(48)]
    ran = run({"timing": {"duration": "50ms"}, "shapes": cases}, fault="abort:k=8")
    assert ran.column("status") == ["crashed"] * 3 + ["ok"]
    assert ran.results[-1]["stop_reason"] == "duration"
    trivial, held = ({call["pid"] for call in ran.calls if call.get("m") == m} for m in (96, 48))
    assert trivial and held and not trivial & held
