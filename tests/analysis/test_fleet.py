import json
import random

import pytest
from made_logs import result, write_log

from support import call


def write_night(folder, night=0, hosts=16, change=lambda host, index: {}, **keys):
    """``change`` gives a result's keys, and its ``factor``."""
    chance = random.Random(night)
    for host in range(hosts):
        own, rows = random.Random(host).gauss(1, 0.005), []
        for index in range(12):
            extra = change(host, index)
            time_us = 100 * own * chance.gauss(1, 0.01) * extra.pop("factor", 1)
            rows.append(result(index, time_us, **extra))
        write_log(
            folder / str(night) / f"n{host}.jsonl", rows, host=f"n{host}", night=night, **keys
        )


def fleet(folder, *flags):
    outcome = call("fleet", folder, *flags, "--format", "json")
    return outcome.code, outcome.json["summary"], outcome.json["devices"]


def kinds(summary):
    return [finding["kind"] for finding in summary["findings"]]


def test_one_of_16_devices_10_percent_slower_is_the_only_outlier(tmp_path):
    slow = {"factor": 1.1, "clock_mhz": 1800.0}
    write_night(tmp_path, change=lambda host, index: dict(slow) if host == 5 else {})
    code, summary, devices = fleet(tmp_path)
    (outlier,) = (device for device in devices if device["outlier"])
    assert (code, outlier["host"], kinds(summary)) == (1, "n5", ["hardware"])
    assert outlier["ratio"] == pytest.approx(1.1, abs=0.02)
    text = call("fleet", tmp_path).out
    assert "Drain: n5:0" in text and "1800 MHz against 2100" in text


def test_a_healthy_fleet_of_two_models_has_no_finding_but_can_be_too_old(tmp_path):
    other = {"factor": 2, "device_name": "Model B"}
    write_night(tmp_path, hosts=8, change=lambda host, index: dict(other) if host < 3 else {})
    code, summary, _ = fleet(tmp_path)
    assert (code, summary["findings"], summary["remarks"]) == (0, [], [])
    assert summary["newest_complete_run"].startswith("2025-03-01T22:00")
    assert "days ago" in call("fleet", tmp_path).out
    assert fleet(tmp_path, "--max-age", "36h")[0] == 3


def test_all_devices_slow_on_one_shape_is_software(tmp_path):
    for night in range(4):
        write_night(tmp_path, night, hosts=4)
    worse = {"factor": 1.3, "kernel": "kernel_b"}
    write_night(tmp_path, 4, hosts=4, change=lambda host, index: dict(worse) if index == 2 else {})
    code, summary, _ = fleet(tmp_path)
    assert (code, kinds(summary), summary["drain"]) == (1, ["software"], [])
    assert "192x256x128" in summary["findings"][0]["text"]
    assert "kernel_a -> kernel_b" in summary["findings"][0]["text"]


def test_a_wrong_answer_blames_the_device_only_where_its_peers_pass(tmp_path):
    def wrong(host, index):
        return {"status": "wrong", "reason": "off"} if (host, index) == (1, 0) or index == 5 else {}

    write_night(tmp_path, hosts=4, change=wrong)
    code, summary, _ = fleet(tmp_path)
    assert (code, sorted(kinds(summary)), summary["drain"]) == (
        1,
        ["hardware", "software"],
        ["n1:0"],
    )


def test_other_output_bits_are_remarked_only_for_the_same_kernel(tmp_path):
    odd = {1: {"digest": "odd"}, 2: {"digest": "other", "kernel": "kernel_b"}}
    write_night(tmp_path, hosts=5, change=lambda host, index: dict(odd.get(host, {})))
    code, summary, _ = fleet(tmp_path)
    assert (code, remarks(summary)) == (0, [("digest", "n1"), ("unjudged", None)])
    assert "outputs of n2:0 were not compared" in summary["remarks"][1]["text"]


def test_a_host_that_reported_before_is_missed(tmp_path):
    write_night(tmp_path, 0, hosts=4)
    write_night(tmp_path, 1, hosts=3)
    code, summary, devices = fleet(tmp_path)
    assert (code, summary["silent"], len(devices)) == (1, ["n3"], 3)


def test_a_rerun_of_one_host_mends_the_night(tmp_path):
    write_night(tmp_path, 0, hosts=4, change=lambda host, index: {"factor": 1 + (host == 0)})
    write_night(tmp_path, 0.3, hosts=1)
    code, _, devices = fleet(tmp_path)
    assert (code, len(devices)) == (0, 4)


@pytest.mark.parametrize(("hosts", "silent"), [(2, ["n2"]), (0, ["n0", "n1", "n2"])])
def test_tasks_that_never_reported_are_named(tmp_path, hosts, silent):
    write_night(tmp_path, hosts=hosts, submission_id="s")
    tasks = [{"name": f"n{host}", "log": f"n{host}.jsonl"} for host in range(3)]
    (tmp_path / "0").mkdir(exist_ok=True)
    (tmp_path / "0/submission.json").write_text(json.dumps({"submission_id": "s", "tasks": tasks}))
    code, summary, _ = fleet(tmp_path)
    assert (code, summary["silent"]) == (3, silent)
    assert call("report", tmp_path, "-o", tmp_path / "page.html").code == 3
    assert f"no results from {', '.join(silent)}" in (tmp_path / "page.html").read_text()
    assert [call(command, tmp_path).code for command in ("show", "trend")] == [3, 3]


def remarks(summary):
    return [(remark["kind"], remark["host"]) for remark in summary["remarks"]]


@pytest.mark.parametrize(("factor", "expected"), [(1.5, [("slow_case", "n2")]), (1.15, [])])
def test_one_case_far_behind_on_one_device_is_a_remark(tmp_path, factor, expected):
    def slow(host, index):
        return {"factor": factor} if (host, index) == (2, 3) else {}

    write_night(tmp_path, hosts=5, change=slow)
    code, summary, _ = fleet(tmp_path)
    assert (code, remarks(summary), summary["drain"]) == (0, expected, [])
    assert all("256x256x128" in remark["text"] for remark in summary["remarks"])
    opening = "Findings: none confirmed; 1 suspect." if expected else "Nothing stands out."
    assert opening in call("fleet", tmp_path).out


def test_a_crash_that_no_case_repeated_is_a_remark_unless_one_did(tmp_path):
    def crash(host, index):
        if (host, index) == (3, 0):
            return {"status": "crashed", "reason": "SIGSEGV"}
        return {"flags": ["retried"]} if host in (1, 3) else {}

    write_night(tmp_path, hosts=5, change=crash)
    _, summary, _ = fleet(tmp_path)
    assert (remarks(summary), summary["drain"]) == ([("retried", "n1")], ["n3:0"])
