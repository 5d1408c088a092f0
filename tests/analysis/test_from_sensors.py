"""What fleet, compare and the page make of the sensors."""

import fake_amdsmi
import pytest
from fake_amdsmi import Gpu
from made_logs import result, write_log
from page_text import report

from runs import QUICK, shapes
from support import call

CAPPED = {"flags": ["throttled", "power_capped"], "power_limit_w": 700.0}
#: As in a log from before the causes were told apart.
THROTTLED = {"flags": ["throttled"]}


def write_night(folder, usual, second, night=0):
    """Four hosts with four cases each, of which n1's have the keys ``second``."""
    for host in range(4):
        rows = [result(case, **second if host == 1 else usual) for case in range(4)]
        write_log(folder / f"{night}-{host}.jsonl", rows, host=f"n{host}", night=night)


def summary_of(logs):
    return call("fleet", logs, "--format=json").json["summary"]


@pytest.mark.parametrize("keys", [CAPPED, THROTTLED])
def test_a_power_cap_is_no_finding(tmp_path, keys):
    write_night(tmp_path, keys, keys)
    done = call("fleet", tmp_path)
    assert (done.code, "Nothing stands out." in done.out) == (0, True)


@pytest.mark.parametrize("flag", ["overheated", "hardware_slowdown", "memory_repair_pending"])
def test_a_warning_at_full_speed_rules_out_an_all_clear(tmp_path, flag):
    write_night(tmp_path, CAPPED, {"flags": [flag]})
    [remark] = summary_of(tmp_path)["remarks"]
    assert (remark["kind"], remark["host"]) == ("sensors", "n1")
    page = report(tmp_path, tmp_path / "page.html")
    assert page.verdict == "Findings: none confirmed; 1 suspect"
    assert f"{flag} in 4 cases" in page.cards["Hardware"]


@pytest.mark.parametrize(
    ("usual", "slow", "causes"),
    [
        (CAPPED, CAPPED, []),
        ({}, CAPPED, ["power_capped in 4 cases"]),
        (CAPPED, CAPPED | {"power_limit_w": 500.0}, ["power limit 500 W against 700"]),
        (CAPPED, {"flags": ["throttled", "overheated"]}, ["overheated in 4 cases"]),
        (THROTTLED, THROTTLED, ["throttled in 4 cases"]),
    ],
)
def test_a_slow_device_is_given_the_causes_that_set_it_apart(tmp_path, usual, slow, causes):
    write_night(tmp_path, usual, slow | {"time_us": 120.0})
    [finding] = summary_of(tmp_path)["findings"]
    assert finding["text"].split("; ")[1:] == causes


@pytest.mark.parametrize(
    ("before", "tonight", "drain", "suspects"),
    [(0, 0, [], 0), (0, 2, ["n1:0"], 0), (2, 2, [], 1), (None, 2, [], 1), (2, 0, [], 0)],
)
def test_uncorrectable_errors_since_the_last_night_drain(
    tmp_path, before, tonight, drain, suspects
):
    for night, count in enumerate((before, tonight)):
        write_night(tmp_path, {}, {"uncorrected_memory_errors": count}, night)
    summary = summary_of(tmp_path)
    assert (summary["drain"], len(summary["remarks"])) == (drain, suspects)


def test_an_uncorrectable_error_between_two_cases_drains(tmp_path):
    rows = [result(case, uncorrected_memory_errors=case) for case in range(2)]
    assert summary_of(write_log(tmp_path / "a.jsonl", rows))["drain"] == ["n1:0"]


def test_bad_memory_that_cannot_be_replaced_fails_every_reader(tmp_path):
    write_night(tmp_path, {}, {})
    write_night(tmp_path, {}, {"flags": ["memory_repair_failed"]}, night=1)
    summary = summary_of(tmp_path)
    assert (summary["drain"], len(summary["findings"]), summary["remarks"]) == (["n1:0"], 1, [])
    assert call("show", tmp_path).code == 1
    done = call("compare", tmp_path)
    assert (done.code, "floor" in done.out, "Bad memory" in done.out) == (1, False, True)


def test_compare_names_memory_errors_and_no_floor(tmp_path):
    write_night(tmp_path, {}, {})
    write_night(tmp_path, {}, {"flags": ["memory_errors"]}, night=1)
    done = call("compare", tmp_path)
    assert (done.code, "floor" in done.out) == (1, False)
    assert "Uncorrectable memory errors" in done.out


@pytest.mark.parametrize(
    ("old", "told"),
    [
        (THROTTLED, []),
        ({}, ["now power_capped"]),
        (CAPPED | {"power_limit_w": 750.0}, ["power limit 750 -> 700 W"]),
    ],
)
def test_a_cap_that_an_older_log_called_throttled_is_no_change(tmp_path, old, told):
    for night, keys in enumerate((old, CAPPED)):
        write_log(tmp_path / f"{night}.jsonl", [result(0, **keys)], night=night)
    [case] = call("compare", tmp_path, "--format=json").json["cases"]
    assert case["changes"] == told


def test_a_run_on_a_capped_a_hot_and_a_failing_gpu(run, tmp_path):
    gpus = [
        Gpu(rising={"ppt_residency_acc": 50}),
        Gpu(rising={"socket_thm_residency_acc": 50}),
        Gpu(uncorrected=list(range(100))),
    ]
    buses = fake_amdsmi.buses(run, gpus=3)
    switches = fake_amdsmi.install(tmp_path, dict(zip(buses, gpus, strict=True)))
    ran = run(
        {"timing": QUICK | {"duration": "100ms"}, "shapes": shapes(48)},
        gpus=3,
        l2=2**16,
        **switches,
    )
    done = call("fleet", ran.path, "--format=json")
    summary, devices = done.json["summary"], sorted(done.json["devices"], key=lambda d: d["device"])
    assert [(each["kind"], each["device"]) for each in summary["findings"]] == [("hardware", 2)]
    assert [(each["kind"], each["device"]) for each in summary["remarks"]] == [("sensors", 1)]
    assert [(d["power_capped"], d["overheated"]) for d in devices] == [(1, 0), (0, 1), (0, 0)]
    assert done.code == 1
    assert "memory_errors in 1 result on device 2: " in ran.err


@pytest.mark.parametrize(
    ("flags", "state"),
    [
        (["throttled", "power_capped"], "ok"),
        (["throttled", "power_capped", "overheated"], "1 overheated"),
        (["throttled"], "1 throttled"),
    ],
)
def test_fleets_table_does_not_count_a_power_cap_against_a_device(tmp_path, flags, state):
    log = write_log(tmp_path / "a.jsonl", [result(0, flags=flags)])
    lines = call("fleet", log).out.splitlines()
    assert [line for line in lines if line.startswith("n1:0 ") and line.endswith(f"  {state}")]
