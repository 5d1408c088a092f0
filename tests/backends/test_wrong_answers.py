"""Each way that a library has been seen to be wrong must be caught, and never timed."""

import pytest

from runs import BOTH, shapes


def assert_only_wrong(ran, m):
    assert ran.code == 1
    for row in ran.results:
        assert row["status"] == ("wrong" if row["m"] == m else "ok"), row["reason"]
        assert (row["tflops"] is None) == (row["m"] == m)
    assert m in ran.column("m")


@pytest.mark.parametrize("rtc", [False, True], ids=["on the host", "on the device"])
@pytest.mark.parametrize("fault", ["wrong", "unwritten", "tail", "drop_alpha", "scribble"])
def test_exactly_the_bad_case_is_wrong(run, fault, rtc):
    # Larger than the sampled block, so that one bad element needs the checksum.
    cases = [{"m": m, "n": 150, "k": 24, "ldc": 256} for m in (200, 208)]
    job = {"backends": BOTH, "precisions": ["fp32", "bf16"], "alpha": 1.5, "beta": 0.5}
    ran = run(job | {"shapes": cases, "cache": "hot"}, fault=f"{fault}:m=208", rtc=rtc)
    assert_only_wrong(ran, 208)
    assert ("checks run on the host" in ran.err) != rtc


def test_a_syrk_must_leave_the_other_triangle_alone(run):
    cases = [{"op": "syrk", "n": [40, 48], "k": 24, "uplo": ["lower", "upper"]}]
    ran = run({"shapes": cases}, fault="scribble:m=48")
    assert_only_wrong(ran, 48)
    assert "other triangle" in ran.results[-1]["reason"]


def test_fp32_that_ran_as_tf32_is_wrong(run):
    ran = run({"backends": BOTH, "shapes": shapes(32, 48)}, fault="fp32_as_tf32:m=48")
    assert_only_wrong(ran, 48)
    assert "computed in tf32" in ran.results[-1]["reason"]


def test_an_unwritten_end_shows_past_two_to_the_nineteenth(run):
    n = 2**19 + 7
    cases = [{"m": m, "n": n, "k": 2} for m in (2, 3)]
    job = {"shapes": cases, "timing": {"samples": 1, "max_samples": 1}}
    ran = run(job, fault="tail:m=3")
    assert_only_wrong(ran, 3)
    assert f"D[0, {n - 1}] is nan" in ran.results[-1]["reason"]


def test_check_kernels_that_misbehave_are_replaced_by_the_host(run):
    ran = run({"shapes": shapes(32, 48)}, fault="bad_kernel;wrong:m=48", rtc=True)
    assert_only_wrong(ran, 48)
    assert "checks run on the host" in ran.err
    assert all("check_kernels_wrong" in flags for flags in ran.column("flags"))
    [no_compiler] = run({"shapes": shapes(32)}).all_ok()
    assert "check_kernels_wrong" not in no_compiler["flags"]


def test_a_speed_above_the_peak_is_a_failure(run):
    [row] = run({"shapes": shapes(48)}, fault="slow:factor=0.000001").results
    assert (row["status"], row["tflops"]) == ("failed", None)
    assert "above the device's peak" in row["reason"]


def test_unchecked_results_say_so(run):
    [row] = run({"verify": "none", "shapes": shapes(48)}, fault="wrong").all_ok()
    assert (row["check"], row["error_ratio"]) == ("none", None)


def test_like_devices_agree_on_the_digest_and_the_data_follows_seed_and_fill(run):
    job = {"shapes": shapes(48), "fill": ["normal", "uniform"]}
    digests = run(job, gpus=2).column("digest")
    assert digests[:2] == digests[2:]
    assert len({*digests, *run(job | {"seed": 1}).column("digest")}) == 4


@pytest.mark.parametrize("fault", ["wrong", "unwritten"])
def test_a_kernel_that_fails_only_after_a_graphs_first_call_is_caught(run, fault):
    job = {"timing": {"sample_time": "1ms"}, "shapes": shapes(48)}
    plain = sum(not call["captured"] for call in run(job).calls)
    assert_only_wrong(run(job, fault=f"{fault}:after={plain + 1}"), 48)
