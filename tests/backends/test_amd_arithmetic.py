"""A healthy gfx90a flushes subnormals, and a healthy gfx11 adds signed terms inexactly."""

import numpy as np
import pytest

from runner.measure.fills import period

from runs import BOTH

SIXTEEN_BITS = [{"a": a, "out": out} for a in ("fp16", "bf16") for out in (a, "fp32")]
ONCE = {"samples": 1, "max_samples": 1, "sample_time": "100us"}


@pytest.mark.parametrize("fill", ["normal", "uniform"])
def test_no_fp16_subnormal_is_drawn(fill):
    sizes = np.abs(period("a", fill, "fp16", 0).astype(np.float64))
    assert not ((sizes > 0) & (sizes < 2.0**-14)).any()
    assert (sizes == 0).mean() < 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_right_results_pass_on_gfx90a(run, seed):
    cases = [{"m": [512, 1030], "n": 256, "k": [64, 128], "trans": ["NN", "TN"]}]
    job = {"precisions": "fp16", "out_type": "fp32", "cache": "hot", "timing": ONCE, "seed": seed}
    assert len(run(job | {"shapes": cases}, arch="gfx90a").all_ok()) == 8


# The table does not know the last target, so it cannot know its sums to be exact.
@pytest.mark.parametrize("arch", ["gfx1100", "gfx1151", "gfx1170"])
def test_right_results_pass_on_gfx11(run, arch):
    cases = [{"m": 40, "n": 24, "k": k} for k in (1, 16, 301, 8192)]
    cases += [{"size": 32, "alpha": -1.5, "beta": 0.5, "epilogue": ["bias", "bias_gelu"]}]
    cases += [{"size": 32, "fill": ["integers", "zeros"]}]
    job = {"precisions": SIXTEEN_BITS, "cache": "hot", "timing": ONCE, "shapes": cases}
    assert {row["check"] for row in run(job, arch=arch).all_ok()} == {"full"}


@pytest.mark.parametrize("arch", ["gfx90a", "gfx1100"])
@pytest.mark.parametrize("rtc", [False, True], ids=["on the host", "on the device"])
def test_one_wrong_element_is_still_found(run, arch, rtc):
    # Larger than the sampled block, so that one bad element needs the checksum.
    cases = [{"m": m, "n": 150, "k": 24} for m in (200, 208)]
    job = {"backends": BOTH, "precisions": SIXTEEN_BITS, "cache": "hot", "timing": ONCE}
    ran = run(job | {"shapes": cases}, arch=arch, fault="wrong:m=208", rtc=rtc)
    assert {(row["m"], row["status"]) for row in ran.results} == {(200, "ok"), (208, "wrong")}
    assert all("exact checksum" in row["reason"] for row in ran.results if row["m"] == 208)
