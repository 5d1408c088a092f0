"""The float64 reference for a block of D, and how far a right result may be from it."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from runner.devices.base import Array
from runner.devices.elements import saturated
from runner.model.case import Case
from runner.model.precision import TYPES

# Hopper's FP8 units keep about 14 bits between their additions into fp32.
_FP8_ACCUMULATOR = 2.0**-9
# Kernels compute GELU's tanh with a hardware approximation, good to about 11 bits.
_FAST_TANH = 2.0**-11
_GELU_SLOPE = 1.13


@dataclass(frozen=True, slots=True)
class Terms:
    """The pieces of one block, each already multiplied by its scalars and scales."""

    product: Array
    #: The root of the summed squares of the products: the size of a random sum of them.
    noise: Array
    #: beta C, or beta op(B) for geam, and the bias.
    addends: tuple[Array, Array]
    d_scale: float = 1.0


def gelu(x: Array) -> Array:
    """The tanh form, which both vendors' libraries use."""
    result: Array = 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return result


def error_ratios(case: Case, terms: Terms, got: Array) -> tuple[Array, Array]:
    """The reference, and for each entry its error beyond output rounding over its tolerance."""
    problem = case.problem
    out = TYPES[problem.precision.out_type]
    total = terms.product + sum(terms.addends)
    allowed = _accumulation_error(case, terms)
    if problem.activation == "relu":
        total = np.maximum(total, 0)
    elif problem.activation == "gelu":
        allowed = _GELU_SLOPE * allowed + _FAST_TANH * np.minimum(np.abs(total), 8)
        total = gelu(total)
    reference, allowed = total * terms.d_scale, allowed * terms.d_scale
    if out.digits:
        reference = saturated(reference, problem.precision.out_type)
        rounding = 2.0**-out.digits * np.abs(reference) + out.smallest_normal
    else:
        reference = np.clip(reference, -out.largest - 1, out.largest)
        rounding = np.full(reference.shape, 0.5)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        excess = np.abs(got - reference) - rounding
        # Written this way round so that a NaN fails.
        ratios = np.where(excess <= 0, 0.0, excess / allowed)
        overflowed = np.isinf(got) & (np.sign(got.real) * reference.real + allowed >= out.largest)
    return reference, np.where(overflowed, 0.0, np.nan_to_num(ratios, nan=np.inf, posinf=np.inf))


def _accumulation_error(case: Case, terms: Terms) -> Array:
    types, k = case.problem.precision, case.problem.k
    size: Array = terms.noise + np.abs(terms.product)
    if types.compute_type == "int32":
        return 0 * size
    unit = 2.0 ** -TYPES[types.scalar_type].digits
    growth = 8 + 4 * math.sqrt(k)
    if types.compute_type == "tf32" or (types.compute_type == "fp32" and types.a_type != "fp32"):
        growth += k / 4  # Matrix units may truncate, which adds up instead of cancelling.
    error: Array = unit * (growth * size + 4 * sum(map(np.abs, terms.addends)))
    if types.compute_type == "tf32":
        error += 2.0**-10 * (4 * terms.noise + 2 * np.abs(terms.product))
    if types.a.is_fp8:
        error += _FP8_ACCUMULATOR * size
    if case.narrow_reduction:
        error += 8 * 2.0 ** -TYPES[types.out_type].digits * size
    return error + _staging_error(case, terms)


def _staging_error(case: Case, terms: Terms) -> Array:
    """Some kernels store the sum in the output type before they add C or a bias, or apply GELU."""
    problem = case.problem
    # An FP8 output is staged in 16 bits.
    unit = 2.0 ** -max(TYPES[problem.precision.out_type].digits, TYPES["bf16"].digits)
    steps = (problem.reads_c, problem.has_bias, problem.activation == "gelu")
    partial_sums = itertools.accumulate([terms.product, *terms.addends])
    staged = (np.abs(value) for value, follows in zip(partial_sums, steps, strict=True) if follows)
    return unit * sum(staged, np.zeros(terms.product.shape))
