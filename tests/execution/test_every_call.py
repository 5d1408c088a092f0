"""Every call of a hold is checked, and every output that outlives a burst's sample.

The stand-ins spoil calls as they execute, and log each one. That log is the expected answer.
"""

import os
import subprocess
import sys

import pytest

from runs import QUICK
from support import ROOT, events, read_records

#: Larger than the sampled block, so that only a check of the whole output finds one element.
WIDE = {"m": 200, "n": 150, "k": 8}
TINY = {"m": 12, "n": 8, "k": 8}
#: More than the calls of the checks that come before a hold.
IN_THE_HOLD = 40


def held(duration="300ms", **timing):
    return QUICK | {"duration": duration} | timing


@pytest.fixture
def planted(tmp_path):
    return tmp_path / "planted.jsonl"


def assert_names_the_planted_calls(row, planted, part=""):
    calls = read_records(planted)
    assert (row["status"], row["time_us"], row["calls_wrong"]) == ("wrong", None, len(calls))
    first = calls[:20]
    assert row["wrong_elements"] == [
        f"D[{call['row']}, {call['col']}]{part}"
        + (f" of batch {call['batch_index']}" if call["batch_index"] else "")
        for call in first
    ]
    assert [int(bits, 16) for bits in row["wrong_bits"]] == [call["bits"] for call in first]
    assert [int(bits, 16) for bits in row["expected_bits"]] == [c["right_bits"] for c in first]
    assert row["reason"].startswith(row["wrong_elements"][0])
    assert f"wrong in {len(calls):,} of {row['calls_checked']:,} calls" in row["reason"]


@pytest.mark.parametrize("rtc", [False, True], ids=["on the host", "on the device"])
def test_one_wrong_element_in_one_call_of_ten_thousand_is_found_and_counted(run, planted, rtc):
    fault = f"corrupt:from=5000,every=10000,log={planted}"
    ran = run({"timing": held("3s"), "shapes": [TINY]}, fault=fault, rtc=rtc)
    [row] = ran.results
    assert_names_the_planted_calls(row, planted)
    assert row["calls_wrong"] >= 2 and ran.code == 1
    assert row["calls_wrong"] == pytest.approx(row["calls_checked"] / 10_000, abs=1)
    times = row["wrong_times_s"]
    assert times == sorted(times) and 0 < times[0] < times[-1] < 4


def test_the_first_wrong_call_is_told_at_once_and_only_once(run):
    ran = run({"timing": held(), "shapes": [TINY]}, fault=f"corrupt:from={IN_THE_HOLD},every=51")
    assert ran.results[0]["calls_wrong"] > 20 == len(ran.results[0]["wrong_elements"])
    assert ran.err.count("The case keeps running") == 1
    assert len(events(ran.records, "wrong_call")) == 1


@pytest.mark.parametrize("timing", [QUICK, held()], ids=["burst", "sustained"])
def test_a_fault_that_begins_after_the_first_checks_is_wrong_on_that_device_alone(run, timing):
    fault = "wrong:lib=hipblaslt,after=2,device=2"
    ran = run({"timing": timing, "shapes": [WIDE | {"k": 64}]}, gpus=4, fault=fault)
    assert (ran.column("status"), ran.code) == (["ok", "ok", "wrong", "ok"], 1)
    assert ran.results[2]["reason"].startswith("after the timing, D[")
    # Its expected outputs were wrong too, so it must not say that no call was.
    assert ran.column("calls_wrong") == [0, 0, None, 0]


@pytest.mark.parametrize(
    ("settings", "part"),
    [
        ({"precision": "bf16", "ldc": 17, "batch": 3, "stride_c": 200}, ""),
        ({"precision": "fp32", "ldc": 40, "batch": 3, "stride_c": 13, "backend": "rocblas"}, ""),
        ({"precision": "fp64", "beta": 1, "n_batch": 3}, ""),
        ({"precision": "complex64", "backend": "rocblas"}, ".real"),
        ({"precision": "int8", "trans": "TN"}, ""),
        ({"precision": "fp8", "out_type": "fp8", "trans": "TN", "scaling": "tensor"}, ""),
        ({"precision": "fp16", "epilogue": "bias_gelu", "cache": "hot"}, ""),
        ({"precision": "fp64", "op": "syrk", "m": None, "beta": 1}, ""),
    ],
    ids=["padded", "interleaved", "split", "complex", "int8", "fp8", "hot", "in place"],
)
def test_the_lowest_bit_is_found_in_every_kind_of_output(run, planted, settings, part):
    case = {key: value for key, value in (TINY | settings).items() if value is not None}
    fault = f"corrupt:from={IN_THE_HOLD},every=37,bit=0,log={planted}"
    ran = run({"timing": held(), "shapes": [case]}, fault=fault, l2=2**12, rtc=True)
    if "n_batch" in case:  # The library counts the columns of a part.
        assert ran.results[0]["calls_wrong"] == len(read_records(planted)) > 0
    else:
        assert_names_the_planted_calls(ran.results[0], planted, part)


@pytest.mark.parametrize("timing", [held(), held(memory_share="20%")], ids=["stretch", "memory"])
def test_a_call_that_writes_nothing_is_found_though_its_output_was_right_before(
    run, planted, timing
):
    # By then each output of a stretch has been written twice.
    fault = f"corrupt:from=1100,every=13,skip=1,log={planted}"
    [row] = run({"timing": timing, "shapes": [TINY]}, fault=fault, memory=2**28).results
    assert row["calls_wrong"] == len(read_records(planted)) > 10


def test_a_call_that_writes_nothing_is_found_where_both_sets_give_the_same(run, planted):
    fault = f"corrupt:from=1100,every=13,skip=1,log={planted}"
    [row] = run({"timing": held(), "shapes": [TINY], "fill": "zeros"}, fault=fault).results
    assert row["calls_wrong"] == len(read_records(planted)) > 10


@pytest.mark.parametrize(
    ("case", "which"),
    [
        (TINY, "until=300,every=5"),
        # Its one element gets the same wrong bits in the first two calls of the first stretch.
        ({"m": 1, "n": 1, "k": 8, "cache": "hot"}, "until=8,bit=0"),
    ],
)
def test_wrong_calls_are_outvoted_and_never_become_the_expected_output(run, planted, case, which):
    # Four calls of other checks, one of the warm-up and a plain one come first.
    fault = f"corrupt:from=6,{which},log={planted}"
    [row] = run({"timing": held(sample_time="50us"), "shapes": [case]}, fault=fault).results
    assert_names_the_planted_calls(row, planted)
    assert set(row["wrong_times_s"]) == {0}


def test_the_rate_is_known_even_where_most_calls_are_wrong(run):
    job = {"timing": held(), "shapes": [{"m": 100, "n": 70, "k": 8}]}
    [row] = run(job, fault="corrupt:from=12,rate=0.6").results
    assert row["calls_wrong"] / row["calls_checked"] == pytest.approx(0.6, abs=0.05)


def test_a_device_on_which_no_two_calls_agree_is_wrong(run):
    [row] = run({"timing": held(), "shapes": [WIDE]}, fault="corrupt:from=12").results
    assert row["status"] == "wrong" and row["reason"].startswith("no two calls")


@pytest.mark.parametrize("fault", ["unwritten", "wrong"])
def test_a_call_that_is_wrong_alike_in_every_sample_of_a_burst_is_found(run, tmp_path, fault):
    # The graph's second node has the fault. It does not write the copy that float64 checks.
    job = {"timing": QUICK | {"sample_time": "500us"}, "shapes": [{"m": 100, "n": 70, "k": 8}]}
    [row] = run(job, fault=f"{fault}:lib=hipblaslt,after=5,once={tmp_path / 'once'}").results
    assert (row["status"], row["calls_wrong"]) == ("wrong", 1)


@pytest.mark.parametrize("timing", [QUICK, held()], ids=["burst", "sustained"])
@pytest.mark.parametrize("rtc", [False, True], ids=["on the host", "on the device"])
def test_a_kernel_that_sums_in_changing_order_is_right_unless_it_promised_not_to(run, timing, rtc):
    case = {"m": 96, "n": 80, "k": 256, "backend": "rocblas"}
    job = {"timing": timing, "precisions": ["fp32", "bf16"], "shapes": [case]}
    for row in run(job | {"atomics": True}, fault="unsteady", rtc=rtc).all_ok():
        assert row["must_repeat"] is False and "not_reproducible" in row["flags"]
        assert row["calls_varied"] > 0 == row["calls_wrong"]
    assert run(job, fault="unsteady", rtc=rtc).column("status") == ["wrong", "wrong"]


def test_a_kernel_that_need_not_repeat_is_still_checked_in_every_call(run, planted):
    case = TINY | {"k": 64, "backend": "rocblas", "atomics": True, "precision": "fp32"}
    fault = f"unsteady;corrupt:from={IN_THE_HOLD},every=333,log={planted}"
    [row] = run({"timing": held(), "shapes": [case]}, fault=fault).results
    assert row["calls_wrong"] == len(read_records(planted)) > 0
    assert row["calls_varied"] > row["calls_wrong"]


def test_each_call_of_a_burst_is_checked_while_it_has_an_output_of_its_own(run, planted):
    job = {"timing": QUICK | {"sample_time": "1ms"}, "shapes": [TINY]}
    [right] = run(job).all_ok()
    calls = right["repeats"] * 3
    assert (right["calls_checked"], right["calls_wrong"]) == (right["repeats"] + calls, 0)
    # Four calls of other checks come first, and make the first expected output. Then come the
    # warm-up and the other expected outputs' calls.
    first = 4 + right["repeats"] + (right["repeats"] - 1)
    for execution in (first, first + 4, first + calls - 1):
        planted.unlink(missing_ok=True)
        fault = f"corrupt:from={execution},until={execution + 1},bit=0,log={planted}"
        assert_names_the_planted_calls(run(job, fault=fault).results[0], planted)


def test_a_wrong_sample_costs_only_its_own_case_of_a_block(run):
    job = {"shapes": [TINY, WIDE, TINY | {"ldc": 20}]}
    ran = run(job, fault="corrupt:m=200,from=8,skip=1")
    assert ran.column("status") == ["ok", "wrong", "ok"]
    assert "is nan" in ran.results[1]["reason"]
    assert len(events(ran.records, "block_start")) == 1


def test_a_share_of_the_memory_is_written_and_checked(run):
    case = {"m": 256, "n": 256, "k": 1, "precision": "fp32", "workspace": 0}
    job = {"timing": held("2s", memory_share="80%"), "shapes": [case]}
    [row] = run(job, memory=2**26).all_ok()
    assert 0.6 * 2**26 < row["checked_memory_bytes"] <= 0.8 * 2**26


@pytest.mark.parametrize("timing", [QUICK, held("50ms")], ids=["burst", "sustained"])
def test_calls_that_were_not_compared_are_never_counted_as_right(run, timing):
    case = {"m": 2048, "n": 1280, "k": 1, "precision": "fp32", "workspace": 0}
    # There is room for one output of 10 MiB, and not for two.
    ran = run({"timing": timing, "shapes": [case]}, memory=20 * 2**20)
    [cramped] = ran.all_ok()
    assert "calls_unchecked" in cramped["flags"] and "calls_unchecked" in ran.err
    [unasked] = run({"timing": timing, "verify": "none", "shapes": [TINY]}).all_ok()
    assert "calls_unchecked" not in unasked["flags"]
    for row in (cramped, unasked):
        assert row["calls_checked"] is row["calls_wrong"] is None


def test_with_room_for_only_one_output_beside_the_expected_one_every_call_is_checked(run, planted):
    case = {"m": 1024, "n": 1280, "k": 1, "precision": "fp32", "workspace": 0}
    job = {"timing": held("1s"), "shapes": [case]}
    fault = f"corrupt:from=8,every=3,skip=1,log={planted}"
    [row] = run(job, memory=15 * 2**20, fault=fault).results
    assert row["repeats"] == 1 and row["calls_wrong"] == len(read_records(planted)) > 0


def test_the_time_of_a_call_leaves_the_checking_out(run):
    job = {"timing": held(), "shapes": [{"m": 40, "n": 24, "k": 16}]}
    [checked] = run(job, rtc=True, fault="slow:lib=kernel,factor=50").all_ok()
    # By the stand-ins' clock a call costs 100 us, and its operations at 20 GFLOP/s.
    assert checked["time_us"] == pytest.approx(100 + 2 * 40 * 24 * 16 / 20e3, rel=0.01)


def test_a_hold_on_the_cpu_is_checked_too(run):
    job = {"devices": "cpu", "timing": held("100ms"), "shapes": [WIDE, WIDE | {"ldc": 210}]}
    for row in run(job).all_ok():
        assert row["calls_checked"] >= 2 * row["repeats"] and row["calls_wrong"] == 0
        assert 0 < row["checking_fraction"] < 1


def test_a_checked_hot_hold_is_not_compared_with_one_that_reused_its_output(run):
    job = {"timing": held("50ms"), "shapes": [TINY], "cache": ["hot", "cold"]}
    unchecked, checked = run(job | {"verify": "none"}), run(job)
    cases = run.command("compare", unchecked.path, checked.path, "--format=json").json["cases"]
    assert {case["cache"]: case["verdict"] == "incomparable" for case in cases} == {
        "hot": True,
        "cold": False,
    }


def test_the_benchmark_finds_each_bit_that_it_flips(run):
    code = (
        "from hold_flips import flip_in_holds\n"
        f"print(flip_in_holds('amd', [{WIDE!r}, {TINY | {'precision': 'bf16'}!r}], 6, 0.3))"
    )
    env = os.environ | run.environment(rtc=True) | {"PYTHONPATH": f"{ROOT}:{ROOT}/benchmarks"}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, check=True)
    assert done.stdout.decode().split() == ["6"]
