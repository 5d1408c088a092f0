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
from runner.measure.matrix import Parts
from runner.measure.prepared_case import PreparedCase
from runner.measure.wrong_result import WrongResultError, wrong_element
from runner.model.precision import TYPES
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

#: Real and imaginary halves, by batch, by entry. Real problems have no imaginary half.
Vector = Array


def can_be_exact(problem: Problem) -> bool:
    """Rows of A that partly share memory cannot each be given their own entries."""
    stored = problem.layout("a")
    return problem.op == "geam" or not (stored.overlaps and stored.stride)


def stand_in_scalars(problem: Problem) -> tuple[int, int]:
    """Kernels specialise on 0 and 1, so those stay. Anything else becomes a small integer."""
    others = (2, 2 if problem.activation else -1)
    alpha, beta = (
        int(value.real) if value in (0, 1) else other
        for value, other in zip(problem.scalars, others, strict=True)
    )
    return alpha, beta


def launch_exact(prepared: PreparedCase, algorithm: Algorithm) -> None:
    problem = prepared.problem
    alpha, beta = stand_in_scalars(problem)
    patterns = dict(_patterns(prepared))
    # syrk multiplies A by itself, which a sparse A would leave almost all zero.
    if problem.op == "gemm" or problem.k > 2**22:
        prepared.clear("a")
        first, second = map(float, patterns.pop("a"))
        for seed, (matrix, _) in enumerate(
            prepared.parts("a"), start=prepared.context.settings.seed % 2**63
        ):
            distinct = matrix if matrix.batch_stride else matrix.member(0)
            prepared.context.inspector.scatter(distinct, _entries(problem), seed, (first, second))
    prepared.load(patterns)
    prepared.reset_output()
    prepared.checking_launch(algorithm, alpha, beta)()


def verify_exact(prepared: PreparedCase) -> None:
    """Check what :func:`launch_exact` left in D. Raises WrongResultError."""
    x = _weights(prepared.problem.n, prepared.context.settings.seed)
    differs = (_found(prepared, x) != _expected(prepared, x)).any(axis=0)
    if not differs.any():
        return
    batch, row = map(int, np.argwhere(differs)[0])
    col = _bisect(
        x, lambda part: (_found(prepared, part) != _expected(prepared, part))[:, batch, row].any()
    )
    unit = np.zeros_like(x)
    unit[..., col] = 1
    expected = complex(*_expected(prepared, unit)[:, batch, row])
    if prepared.problem.uplo and (row < col) == (prepared.problem.uplo == "lower"):
        row, col = col, row
    picks = np.array([row]), np.array([col])
    got = sum(
        factor * prepared.context.inspector.gather(matrix.member(batch), *picks)[0, 0]
        for matrix, factor in prepared.parts("d")
    )
    raise WrongResultError(
        f"{wrong_element((batch, row, col), got, expected)} (exact checksum; "
        f"{differs.sum()} of {differs.size} rows differ)"
    )


def _patterns(prepared: PreparedCase) -> dict[str, Pattern]:
    """The values that each operand is drawn from, so that this device's sums are exact."""
    if prepared.problem.activation:
        return _LIFTED
    is_16_bit = prepared.problem.precision.a_type in ("fp16", "bf16")
    if is_16_bit and not prepared.context.settings.exact_signed_sums:
        return _NO_NEGATIVE_PRODUCTS
    return _SIGNED


def _entries(problem: Problem) -> int:
    """As many for each row of op(A) as keep every sum exact. The compute type is never narrower."""
    out = TYPES[problem.precision.out_type]
    exact = out.largest // (_LIFT if problem.activation else 1)
    if out.digits:
        exact = min(exact, 2**out.digits)
    alpha, beta = stand_in_scalars(problem)
    room = (int(exact) - abs(beta) - problem.has_bias) // max(alpha, 1)
    return min(_MOST_ENTRIES, problem.k, room)


@lru_cache(maxsize=4)
def _weights(n: int, seed: int) -> Vector:
    return np.random.default_rng([seed % 2**64, n]).integers(1, 2**20 + 1, (1, 1, n))


def _times(prepared: PreparedCase, parts: Parts, x: Vector) -> Vector:
    result = np.zeros((len(parts), prepared.problem.batch, parts[0][0].rows), np.int64)
    for matrix, unit in parts:
        for half, vector in enumerate(x):
            factor = complex(unit * 1j**half)
            product = prepared.context.inspector.multiply(matrix, vector)
            result[1 if factor.imag else 0] += round(factor.real + factor.imag) * product
    return result


def _output_times(prepared: PreparedCase, role: str, x: Vector) -> Vector:
    """C x or D x. syrk's one triangle stands for the whole symmetric matrix."""
    parts, uplo = prepared.parts(role), prepared.problem.uplo
    if uplo:
        matrix = parts[0][0]
        mirrored = matrix.triangle(uplo, diagonal=False).transposed()
        return _times(prepared, [(matrix.triangle(uplo), 1)], x) + _times(
            prepared, [(mirrored, 1)], x
        )
    return _times(prepared, parts, x)


def _found(prepared: PreparedCase, x: Vector) -> Vector:
    return _output_times(prepared, "d", x)


def _expected(prepared: PreparedCase, x: Vector) -> Vector:
    problem = prepared.problem
    alpha, beta = stand_in_scalars(problem)
    if problem.op == "geam":
        added: Vector = alpha * _times(prepared, prepared.parts("a"), x)
        added += beta * _times(prepared, prepared.parts("b"), x)
        return added
    # The scales are ±2 and ±1/2, so only their signs are left in the product.
    a_signs = np.sign(prepared.vector("a_scale", problem.m)).astype(np.int64)
    b_signs = np.sign(prepared.vector("b_scale", problem.n)).astype(np.int64)
    inner = _times(prepared, prepared.parts("b"), x * b_signs)
    total: Vector = alpha * a_signs * _times(prepared, prepared.parts("a"), inner)
    if beta:
        total += beta * _output_times(prepared, "c", x)
    total[0] += prepared.vector("bias", problem.m).astype(np.int64) * x.sum()
    return total


def _bisect(x: Vector, differs: Callable[[Vector], bool]) -> int:
    """The first column that makes the row differ."""
    low, high = 0, x.shape[-1]
    while high - low > 1:
        middle = (low + high) // 2
        part = np.zeros_like(x)
        part[..., low:middle] = x[..., low:middle]
        low, high = (low, middle) if differs(part) else (middle, high)
    return low
