"""The checks must pass any honest order of summation, and catch the least fault."""

import functools
import random
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from runner.backends import open_backend
from runner.devices.cpu import Cpu
from runner.measure.checksum import launch_exact, verify_exact
from runner.measure.context import WorkerContext
from runner.measure.prepared_case import prepare_case
from runner.measure.reference import Terms
from runner.measure.rotation import reserve
from runner.measure.tolerance import error_ratios
from runner.measure.wrong_result import WrongResultError
from runner.model.backends import BACKENDS
from runner.model.case import Case
from runner.model.job import Measuring
from runner.model.precision import Precision
from runner.model.problem import make_problem


def case_of(precision, **settings):
    return Case(make_problem(precision=Precision.of(precision), **settings), "numpy")


def worst_ratio(precision, a, b, got):
    terms = Terms(a @ b, np.sqrt(a**2 @ b**2), (np.zeros(1), np.zeros(1)))
    case = case_of(precision, m=len(a), n=b.shape[1], k=len(b))
    return error_ratios(case, terms, got.astype(np.float64))[1].max()


def summed(a, b, dtype):
    """One product after the other, which is the least accurate honest order."""
    return np.cumsum(a.astype(dtype)[:, :, None] * b.astype(dtype), axis=1, dtype=dtype)[:, -1]


@pytest.mark.parametrize("k", [1, 7, 300, 20_000])
@pytest.mark.parametrize(("name", "dtype"), [("fp32", np.float32), ("bf16", ml_dtypes.bfloat16)])
def test_honest_rounding_passes_and_a_narrow_sum_does_not(name, dtype, k):
    draw = np.random.default_rng(k).standard_normal
    a, b = (draw(shape).astype(dtype).astype(np.float64) for shape in ((8, k), (k, 8)))
    assert worst_ratio(name, a, b, summed(a, b, np.float32).astype(dtype)) <= 1
    if k > 1:
        assert worst_ratio(name, a, b, summed(a, b, ml_dtypes.bfloat16)) > 1


def test_fp64_is_held_to_fp64():
    draw = np.random.default_rng(0).standard_normal
    a, b = draw((4, 200)), draw((200, 4))
    exact = [
        [sum(Fraction(x) * Fraction(y) for x, y in zip(r, c, strict=True)) for c in b.T] for r in a
    ]
    exact = np.array(exact, np.float64)
    assert worst_ratio("fp64", a, b, exact) <= 1
    assert worst_ratio("fp64", a, b, exact * (1 + 1e-11)) > 1
    assert worst_ratio("fp64", a, b, np.where(np.eye(4), np.nan, exact)) > 1


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("bf16", ml_dtypes.bfloat16), ("fp32", np.float32), ("fp64", np.float64), ("int8", np.int32)],
)
def test_any_flipped_bit_that_changes_a_value_is_found_and_located(name, dtype):
    device = Cpu()
    backend = functools.cache(lambda name: open_backend(BACKENDS[name], device))
    context, case = (
        WorkerContext(device, backend, Measuring(), print),
        case_of(name, m=90, n=70, k=300),
    )
    prepared = prepare_case(context, case, reserve(context, [case])[0], "numpy")
    launch_exact(prepared, prepared.call.default())
    verify_exact(prepared)
    width, chance = np.dtype(dtype).itemsize, random.Random(0)
    raw = device.read(context.arena.address("d"), 90 * 70 * width)
    values = raw.view(dtype)
    for _ in range(60):
        element, bit = chance.randrange(90 * 70), chance.randrange(8 * width)
        before = values[element]
        raw[element * width + bit // 8] ^= 1 << bit % 8
        if values[element] != before:
            with pytest.raises(WrongResultError, match=rf"D\[{element % 90}, {element // 90}\]"):
                verify_exact(prepared)
        values[element] = before
    # Having passed before must not spare the inputs from being read again.
    verify_exact(prepared)
    device.set(context.arena.address("b"), 0, 300 * 70)
    with pytest.raises(WrongResultError, match="exact checksum"):
        verify_exact(prepared)
