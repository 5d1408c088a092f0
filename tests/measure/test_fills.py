"""Each fill must give results that can be checked, and that any honest kernel passes."""

import functools
import hashlib
import random

import numpy as np
import pytest

from runner.backends import open_backend
from runner.devices.cpu import Cpu
from runner.devices.elements import dtype_of
from runner.measure.context import WorkerContext
from runner.measure.fills import period, typical_peak
from runner.measure.prepared_case import prepare_case
from runner.measure.reference import Terms
from runner.measure.rotation import reserve
from runner.measure.sampled import verify_sampled
from runner.measure.tolerance import error_ratios
from runner.measure.wrong_result import WrongResultError
from runner.model.backends import BACKENDS
from runner.model.case import Case
from runner.model.job import Measuring
from runner.model.precision import TYPES, Precision
from runner.model.problem import make_problem
from runner.planning.growing_sums import why_sums_outgrow

FILLS = ("small", "large", "wide", "hpl", "trig", "rvs_rand")
PLAIN = ("fp64", "fp32", "tf32", "fp16", "bf16", "int8", "complex64", "complex128")
FP8 = ("fp8_ocp", "fp8_fnuz", "bf8_ocp", "bf8_fnuz")
PRECISIONS = [
    *map(Precision.of, PLAIN + FP8),
    *(Precision.of(name, out_type="fp32") for name in ("fp16", "bf16", "fp8_ocp")),
    *(Precision.of(name, out_type=out) for name in FP8 for out in ("fp16", name)),
    Precision.of("fp8_ocp", "bf8_ocp"),
    Precision.of("fp16", compute_type="fp16"),
]


def values_of(fill, type_name, role="a"):
    return period(role, fill, type_name, 0).astype(np.float64)


def case_of(fill, precision, **settings):
    return Case(make_problem(precision=precision, **settings), "numpy", 0, fill=fill, cache="hot")


def computed(case, seed=0):
    """The case after one call on the CPU, and a view of its D."""
    device = Cpu()
    backend = functools.cache(lambda name: open_backend(BACKENDS[name], device))
    context = WorkerContext(device, backend, Measuring(seed), print)
    prepared = prepare_case(context, case, reserve(context, [case])[0], "numpy")
    prepared.load_job_data()
    prepared.reset_output()
    with np.errstate(over="ignore"):
        prepared.launches(prepared.call.default(), 1)[0]()
    d = prepared.operands["d"]
    return prepared, device.read(context.arena.address("d"), d.nbytes).view(dtype_of(d.type))


def drawn_settings(chance, types):
    """A problem's settings: any that go with these types."""
    settings = {"m": chance.randint(1, 50), "n": chance.randint(1, 50)}
    settings |= {"k": chance.choice([1, 3, 45, 300, 2000, 9000]), "beta": chance.choice([0, 1, -2])}
    settings |= {"alpha": chance.choice([1, 1, -2]), "trans": chance.choice(["NN", "NT", "TN"])}
    if types.compute_type == "int32":
        return settings | {"epilogue": chance.choice(["none", "bias_relu"])}
    if not types.is_complex:
        settings["epilogue"] = chance.choice(["none", "bias", "relu", "gelu", "bias_gelu"])
        settings["scaling"] = chance.choice(["none", "tensor", "row"])
    return settings


@pytest.mark.parametrize("fill", FILLS)
def test_right_results_pass_and_stay_under_the_typical_peak(fill):
    chance, cases = random.Random(fill), []
    for types in PRECISIONS * 4:
        cases.append(case_of(fill, types, **drawn_settings(chance, types)))
    for types in map(Precision.of, ("fp32", "fp64")):
        cases.append(case_of(fill, types, op="syrk", n=40, k=3000, beta=1))
        cases.append(case_of(fill, types, op="geam", m=40, n=30, beta=2))
    for case in cases:
        if why_sums_outgrow(case):
            continue
        prepared, d = computed(case, chance.randrange(3))
        assert verify_sampled(prepared)[0] <= 1, case
        sizes = np.abs(d.astype(np.complex128)) / 2.0**prepared.d_exponent
        assert sizes[np.isfinite(sizes)].max() <= typical_peak(case), case


@pytest.mark.parametrize("types", PRECISIONS, ids=lambda types: types.id_text)
@pytest.mark.parametrize("fill", FILLS)
def test_long_sums_neither_overflow_nor_vanish_and_a_wrong_one_is_found(fill, types):
    case = case_of(fill, types, m=24, n=24, k=8192, trans="TN", beta=1)
    if why_sums_outgrow(case):
        assert fill in ("trig", "rvs_rand") and "fp16" in (types.out_type, types.compute_type)
        return
    prepared, d = computed(case)
    sizes = np.abs(d.astype(np.complex128))
    assert sizes.max() < types.out.largest
    assert np.mean(sizes > types.out.smallest_normal) > 0.9
    assert typical_peak(case) <= types.out.largest or types.out.takes_scales
    # A bound that is far too high would cost an FP8 output its range.
    assert typical_peak(case) * 2.0**prepared.d_exponent < 50 * sizes.max()
    verify_sampled(prepared)
    d[sizes.argmax()] = 0
    with pytest.raises(WrongResultError):
        verify_sampled(prepared)


def cut_sums(a, b, bits, flush_every):
    """A matrix unit that cuts each product off at the sum's last bit, and at times moves the sum
    into fp32. Hopper's FP8 units keep 14 bits for 128 products (DeepSeek-V3 report, 3.3.2)."""
    total, short = np.zeros((len(a), b.shape[1]), np.float32), 0.0
    for start in range(0, len(b), 32):
        products = a[:, start : start + 32, None] * b[start : start + 32]
        largest = np.maximum(np.abs(products).max(axis=1), np.abs(short))
        last_bit = np.exp2(np.frexp(largest)[1] - bits)
        kept = np.trunc(products / last_bit[:, None]).sum(axis=1) + np.trunc(short / last_bit)
        short = kept * last_bit
        if (start + 32) % flush_every == 0:
            total, short = total + short.astype(np.float32), 0.0
    return total + short


def one_by_one(a, b, dtype):
    return np.cumsum(a.astype(dtype)[:, :, None] * b.astype(dtype), axis=1, dtype=dtype)[:, -1]


def without_last_bits(values):
    """fp32 cut to TF32's 11 digits."""
    bits = values.astype(np.float32).view(np.uint32) & np.uint32(0xFFFFE000)
    return bits.view(np.float32).astype(np.float64)


#: For a precision, the least accurate honest ways to multiply.
HONEST = [
    (Precision.of("fp32"), lambda a, b: one_by_one(a, b, np.float32)),
    (Precision.of("fp16", compute_type="fp16"), lambda a, b: one_by_one(a, b, np.float16)),
    (Precision.of("fp16", out_type="fp32"), lambda a, b: cut_sums(a, b, 24, 2**30)),
    (Precision.of("bf16", out_type="fp32"), lambda a, b: cut_sums(a, b, 24, 2**30)),
    (Precision.of("tf32"), lambda a, b: cut_sums(*map(without_last_bits, (a, b)), 24, 2**30)),
    *((Precision.of(n, out_type="fp32"), lambda a, b: cut_sums(a, b, 14, 128)) for n in FP8[::2]),
]


# With A's elements 45 or 711 apart, trig's sums rise far and then fall back.
@pytest.mark.parametrize(("k", "a_step"), [(128, 1), (512, 1), (8192, 1), (355, 45), (8192, 711)])
@pytest.mark.parametrize("fill", FILLS)
def test_the_least_accurate_honest_sums_pass(fill, k, a_step):
    for types, multiply in HONEST:
        case = case_of(fill, types, m=16, n=16, k=k)
        if why_sums_outgrow(case):
            continue
        places = np.arange(16)[:, None] * (k + 1) + np.arange(k) * a_step
        a = values_of(fill, types.a_type).take(places, mode="wrap")
        b = values_of(fill, types.b_type, "b")[: 16 * k].reshape(16, k).T
        terms = Terms(a @ b, np.sqrt(a**2 @ b**2), (np.zeros(1), np.zeros(1)))
        assert error_ratios(case, terms, multiply(a, b).astype(np.float64))[1].max() <= 1, types


@pytest.mark.parametrize("name", ["fp64", "fp32", "bf16", "fp16", *FP8, "int8"])
def test_the_ranges_differ_and_wide_spans_many_exponents(name):
    small, normal, large, wide = (
        np.abs(values_of(fill, name)) for fill in ("small", "normal", "large", "wide")
    )
    assert 8 * np.median(small) < np.median(normal) < np.median(large) / 3
    assert len(np.unique(np.frexp(wide[wide > 0])[1])) >= min(TYPES[name].bits - 1, 16)


@pytest.mark.parametrize("role", ["a", "c", "bias"])
@pytest.mark.parametrize("fill", FILLS)
def test_no_fp16_value_is_subnormal(fill, role):
    sizes = np.abs(values_of(fill, "fp16", role))
    assert sizes[sizes > 0].min() >= 2.0**-14


def test_amds_data():
    """The values are those of rvs_blas.cpp, rocblas_random.hpp and hipblaslt_random.hpp."""
    assert set(values_of("rvs_rand", "bf16")) == {-2, -1, 0, 1, 2}
    assert set(values_of("rvs_rand", "fp8_fnuz")) == set(range(1, 11))
    assert set(values_of("rvs_rand", "int8")) == {1, 2, 3}
    assert set(values_of("hpl", "int8")) == {-1, 0, 1}
    hpl = values_of("hpl", "fp32")
    assert (hpl.min(), hpl.max()) == pytest.approx((-0.5, 0.5), abs=1e-3)
    places = np.arange(0, 2**24, 1009)
    trig = values_of("trig", "fp64").take(places, mode="wrap")
    assert trig == pytest.approx(np.sin(places), abs=1e-3)


def test_the_released_fills_keep_their_values():
    digest = hashlib.sha256()
    for fill in ("normal", "uniform", "integers", "zeros"):
        for name in ("fp64", "fp16", "fp8_fnuz", "int8", "int32", "complex64"):
            digest.update(period("c", fill, name, 1).tobytes())
    assert digest.hexdigest()[:16] == "7f0fee1f901ccc74"


@pytest.mark.parametrize("arch", ["gfx942", "gfx90a"])
def test_every_fill_is_ok_on_the_stand_ins(run, arch):
    shapes = [
        {"precisions": list(PLAIN), "beta": 1},
        {"precisions": ["fp16", "bf16"], "epilogue": "bias_gelu"},
    ]
    if arch == "gfx942":
        shapes.append({"precisions": ["fp8", "bf8_fp8"], "scaling": "tensor", "beta": 1})
        shapes.append({"precisions": "fp8", "out_type": "fp8"})
    job = {"shapes": shapes, "fill": list(FILLS), "shape": "32x16x1024", "trans": "TN"}
    ran = run(job | {"cache": "hot"}, arch=arch, gpus=1, rtc=arch == "gfx942")
    assert {row["check"] for row in ran.all_ok()} == {"full"}
