"""The exact checksum: the same kernel on small integers, where every element must be exact.

Each row of op(A) holds so few entries of ±1 that no partial sum leaves the integers which the
output type holds. Any order of summation is then exact, and D x = alpha A (B x) + beta C x must
hold for a random x with no tolerance.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from runner.backends.base import Algorithm
from runner.devices.base import Array
from runner.measure.fills import Pattern
from runner.measure.groups import stretches_of
from runner.measure.prepared_case import PreparedCase
from runner.measure.readout import Block, Vector, gather, output_times
from runner.measure.reference import REFERENCES, keeps_large_values
from runner.measure.wrong_result import WrongResultError, wrong_element
from runner.model.problem import Problem

_MOST_ENTRIES = 128
_SIGNED: dict[str, Pattern] = {
    **{"a": (1, -1), "b": (1, -1), "c": (1, 0, -1), "bias": (1, 0, -1)},
    **{"a_scale": (2, -2), "b_scale": (0.5, -0.5)},
}
# For matrix units that add a product of the other sign inexactly, even a negative zero. C and the
# bias are added outside those units, and keep their signs.
_NO_NEGATIVE_PRODUCTS: dict[str, Pattern] = _SIGNED | {"a": (1, 1), "b": (0, 1)}
# ReLU and GELU change neither 0 nor anything from 8 up, once it is rounded.
_LIFT = 8
_LIFTED: dict[str, Pattern] = {
    **{"a": (1, 1), "b": (0, _LIFT), "c": (0, _LIFT), "bias": (0, _LIFT)},
    **{"a_scale": (2,), "b_scale": (0.5,)},
}
# For scales that the checks read together with their elements. Those of blocks have no sign, and
# must differ from block to block, or a wrong layout would pass. fp4 cannot hold an 8.
_SCALED: dict[str, Pattern] = {"a_scale": (1, 2, 4), "b_scale": (1, 2)}
_SCALED_AND_LIFTED: dict[str, Pattern] = _SCALED | {"b": (0, _LIFT / 2), "b_scale": (2, 4)}
_LARGEST_SCALE_PRODUCT = 8


def can_be_exact(problem: Problem) -> bool:
    """Return whether the exact check is possible.

    It is not for a product whose batches of A partly overlap, since rows that share memory cannot
    each be given their own entries. Nor is it under an activation that changes large values.
    """
    if not keeps_large_values(problem):
        return False
    stored = problem.layout("a")
    return not (problem.operation.is_product and stored.overlaps and stored.stride)


def stand_in_scalars(problem: Problem) -> tuple[int, int]:
    """Return small integers for alpha and beta. 0 and 1 stay, since kernels specialise on them."""
    others = (2, 2 if problem.activation else -1)
    alpha, beta = (
        int(value.real) if value in (0, 1) else other
        for value, other in zip(problem.scalars, others, strict=True)
    )
    return alpha, beta


def launch_exact(prepared: PreparedCase, algorithm: Algorithm) -> None:
    """Fill the first copy with small integers, and run the kernel on it."""
    problem, patterns = prepared.problem, _patterns(prepared)
    if problem.k > REFERENCES[problem.op].most_dense_k:
        _load_sparse_a(prepared, patterns["a"])
        prepared.load(patterns, keep=["a"])
    else:
        prepared.load(patterns)
    prepared.reset_output()
    prepared.checking_launch(algorithm, *stand_in_scalars(problem))()


def _load_sparse_a(prepared: PreparedCase, values: Pattern) -> None:
    """Give each row of op(A) a few entries, drawn from two values, and zero the rest."""
    context, count = prepared.context, _entries(prepared)
    first, second = map(float, values)
    prepared.clear("a")
    for seed, (matrix, _) in enumerate(prepared.parts("a"), start=context.settings.seed % 2**63):
        distinct = matrix if matrix.batch_stride else matrix.member(0)
        summed = [distinct]
        if prepared.problem.ragged == "k":  # Each group has sums of its own.
            stretches = (each for each in stretches_of(prepared.problem) if each.size)
            summed = [distinct.columns(each.start, each.size) for each in stretches]
        for offset, part in enumerate(summed):
            context.inspector.scatter(part, min(count, part.cols), seed + offset, (first, second))


def verify_exact(prepared: PreparedCase) -> None:
    """Check what :func:`launch_exact` left in D. Raises WrongResultError."""
    x = _weights(prepared.problem.n, prepared.context.settings.seed)
    differs = _differs(prepared, x)
    if not differs.any():
        return
    batch, row = map(int, np.argwhere(differs)[0])
    col = _bisect(x, lambda part: bool(_differs(prepared, part)[batch, row]))
    unit = np.zeros_like(x)
    unit[..., col] = 1
    expected = complex(*_expected(prepared, unit)[:, batch, row])
    if prepared.problem.uplo and (row < col) == (prepared.problem.uplo == "lower"):
        row, col = col, row
    got = gather(prepared, "d", Block(batch, np.array([row]), np.array([col])))[0, 0]
    raise WrongResultError(
        f"{wrong_element((batch, row, col), got, expected)} (exact checksum; "
        f"{differs.sum()} of {differs.size} rows differ)"
    )


def _patterns(prepared: PreparedCase) -> dict[str, Pattern]:
    """Return the values that each operand is drawn from, so that this device's sums are exact."""
    is_scaled = prepared.reads_inputs_scaled
    if prepared.problem.activation:
        return _LIFTED | _SCALED_AND_LIFTED if is_scaled else _LIFTED
    patterns = _SIGNED
    is_16_bit = prepared.problem.precision.a.bits == 16
    if is_16_bit and not prepared.context.settings.exact_signed_sums:
        patterns = _NO_NEGATIVE_PRODUCTS
    return patterns | _SCALED if is_scaled else patterns


def _entries(prepared: PreparedCase) -> int:
    """Return how many entries a row of op(A) may have, so that every sum stays exact.

    Only the output type counts, since the compute type is never narrower.
    """
    problem = prepared.problem
    out = problem.precision.out
    exact = out.largest // (_LIFT if problem.activation else 1)
    if out.digits:
        exact = min(exact, 2**out.digits)
    alpha, beta = stand_in_scalars(problem)
    largest_bias = 1 if problem.has_bias else 0
    room = (int(exact) - abs(beta) - largest_bias) // max(alpha, 1)
    if prepared.reads_inputs_scaled:
        room //= _LARGEST_SCALE_PRODUCT
    return min(_MOST_ENTRIES, problem.k, room)


@lru_cache(maxsize=16)
def _weights(n: int, seed: int) -> Vector:
    """Return the random x that the checksum multiplies by."""
    return np.random.default_rng([seed % 2**64, n]).integers(1, 2**20 + 1, (1, 1, n))


def _expected(prepared: PreparedCase, x: Vector) -> Vector:
    problem = prepared.problem
    return REFERENCES[problem.op].exact(prepared, x, *stand_in_scalars(problem))


def _differs(prepared: PreparedCase, x: Vector) -> Array:
    """Return, by batch and row, whether D x is not what it should be."""
    differs: Array = (output_times(prepared, "d", x) != _expected(prepared, x)).any(axis=0)
    return differs


def _bisect(x: Vector, differs: Callable[[Vector], bool]) -> int:
    """Return the first column that makes the row differ."""
    low, high = 0, x.shape[-1]
    while high - low > 1:
        middle = (low + high) // 2
        part = np.zeros_like(x)
        part[..., low:middle] = x[..., low:middle]
        low, high = (low, middle) if differs(part) else (middle, high)
    return low
