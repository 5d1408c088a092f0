"""How far a right result may be from the float64 reference."""

import itertools
import math

import numpy as np

from runner.devices.base import Array
from runner.devices.elements import saturated
from runner.measure.reference import ACTIVATIONS, Terms
from runner.model.case import Case
from runner.model.fills import mean_product
from runner.model.precision import TYPES

#: A short accumulator cuts off each product below the last bit of the sum. It loses up to this many
#: times more where the sum is far above most products.
_LOPSIDED_SUMS = 8


def error_ratios(case: Case, terms: Terms, got: Array) -> tuple[Array, Array]:
    """Return the reference for a block of D, and each entry's error ratio.

    That is the error beyond output rounding, over the tolerance. Above 1 the entry is wrong.
    """
    problem = case.problem
    out = problem.precision.out
    total = terms.product + sum(terms.addends)
    allowed = accumulation_error(case, terms)
    if problem.activation:
        activation = ACTIVATIONS[problem.activation]
        own_error = activation.approximation_error * np.minimum(np.abs(total), 8)
        allowed, total = activation.slope * allowed + own_error, activation.apply(total)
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


def accumulation_error(case: Case, terms: Terms) -> Array:
    """Return the error that summing in the case's types may leave in each entry."""
    types, k = case.problem.precision, case.problem.k
    sums_grow = mean_product(case.fill, types) > 0
    # Sums that grow can pass through values far above their last. This bounds all of those.
    total = math.sqrt(max(k, 1)) * terms.noise if sums_grow else np.abs(terms.product)
    size: Array = terms.noise + total
    if types.compute_type == "int32":
        return 0 * size
    unit = 2.0 ** -TYPES[types.scalar_type].digits
    growth = 8 + 4 * math.sqrt(k)
    if types.compute_type == "tf32" or (types.compute_type == "fp32" and types.a_type != "fp32"):
        growth += k / 4  # Matrix units may truncate, which adds up instead of cancelling.
    if sums_grow:
        growth += k / 2  # Like terms are added to like sums, and so are rounded alike.
    error: Array = unit * (growth * size + 4 * sum(map(np.abs, terms.addends)))
    if types.compute_type == "tf32":
        error += 2.0**-10 * (4 * terms.noise + 2 * total)
    if types.a.summing_error:
        is_lopsided = sums_grow or case.fill == "wide"
        error += types.a.summing_error * (_LOPSIDED_SUMS if is_lopsided else 1) * size
    if case.narrow_reduction:
        error += 8 * 2.0**-types.out.digits * size
    return error + _staging_error(case, terms)


def _staging_error(case: Case, terms: Terms) -> Array:
    """Return the error of kernels that round to the output type before C, a bias or GELU."""
    problem = case.problem
    # An FP8 output is staged in 16 bits.
    unit = 2.0 ** -max(problem.precision.out.digits, TYPES["bf16"].digits)
    before_activation = problem.activation and ACTIVATIONS[problem.activation].rounds_before
    steps = (problem.reads_c, problem.has_bias, before_activation)
    partial_sums = itertools.accumulate([terms.product, *terms.addends])
    staged = (np.abs(value) for value, follows in zip(partial_sums, steps, strict=True) if follows)
    return unit * sum(staged, np.zeros(terms.product.shape))
