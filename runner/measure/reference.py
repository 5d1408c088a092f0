"""What each operation, scaling and activation should give. The checks hold every backend to this.

It shares no arithmetic with ``backends/numpy.py``, which is one of the backends under test.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from runner.devices.base import Array
from runner.measure import groups
from runner.measure.matrix import Parts
from runner.measure.prepared_case import PreparedCase
from runner.measure.readout import Block, Factors, Vector, gather, output_times, product, times
from runner.model.problem import Problem
from runner.model.table import Table

#: Gives the two matrices that an operation multiplies.
_Pair = Callable[[PreparedCase], tuple[Parts, Parts]]
#: Gives the factors of a block of D.
_FactorsOf = Callable[[PreparedCase, Block], Factors]
#: Gives the product of the factors, times x.
_ProductTimes = Callable[[PreparedCase, Vector], Vector]


@dataclass(frozen=True, slots=True)
class Terms:
    """The pieces of one block of D, each already multiplied by its scalars and scales."""

    product: Array
    #: The root of the summed squares of the products: the size of a random sum of them.
    noise: Array
    #: beta C, or beta op(B) for geam, and the bias.
    addends: tuple[Array, Array]
    d_scale: float = 1.0


@dataclass(frozen=True, slots=True)
class Reference:
    """One operation's expected output, in the two forms that the checks use."""

    #: Gives D x for operands of small integers, given x and whole numbers for alpha and beta.
    exact: Callable[[PreparedCase, Vector, int, int], Vector]
    #: Gives the terms of a block of D in double precision, for any operands.
    terms: Callable[[PreparedCase, Block], Terms]
    #: None for an operation that multiplies no matrices.
    factors: _FactorsOf | None = None
    #: Up to this k, the exact check may leave A dense. Above it, A is sparse to keep sums small.
    most_dense_k: int = 0
    #: The outputs whose values these give. A case with any other output cannot be checked.
    outputs: tuple[str, ...] = ("d",)


@dataclass(frozen=True, slots=True)
class Activation:
    """An activation, and what it does to the error that a right result may have."""

    apply: Callable[[Array], Array]
    #: Whether it leaves 0, and everything from 8 up, as it is once rounded. The exact check and
    #: the precision probe rely on that, and are left out for any other activation.
    keeps_large_values: bool = False
    #: Its steepest slope, which multiplies the error of its input.
    slope: float = 1.0
    #: The relative error of the kernels' own approximation of it.
    approximation_error: float = 0.0
    #: Whether a kernel may round to the output type before it, and so change the result.
    rounds_before: bool = False


def _row_and_column_scales(prepared: PreparedCase) -> tuple[Array, Array]:
    """Return a scale for each row of op(A) and each column of op(B). A single one serves all."""
    problem = prepared.problem
    if prepared.reads_inputs_scaled:
        return np.ones(problem.m), np.ones(problem.n)
    return prepared.vector("a_scale", problem.m, 1.0), prepared.vector("b_scale", problem.n, 1.0)


def _a_and_b(prepared: PreparedCase) -> tuple[Parts, Parts]:
    return prepared.parts("a"), prepared.parts("b")


def _a_and_its_transpose(prepared: PreparedCase) -> tuple[Parts, Parts]:
    a = prepared.parts("a")
    return a, [(matrix.transposed(), unit) for matrix, unit in a]


def _factors_of_block(pair: _Pair, prepared: PreparedCase, block: Block) -> Factors:
    return Factors(*pair(prepared), block)


def _product_times(pair: _Pair, prepared: PreparedCase, x: Vector) -> Vector:
    left, right = pair(prepared)
    return times(prepared, left, times(prepared, right, x))


def _scalars(prepared: PreparedCase) -> tuple[complex, complex]:
    """Return alpha and beta, as real numbers for a real problem."""
    problem = prepared.problem
    return problem.scalars if problem.precision.is_complex else (problem.alpha, problem.beta)


def _exact_product(
    product_times: _ProductTimes, prepared: PreparedCase, x: Vector, alpha: int, beta: int
) -> Vector:
    problem = prepared.problem
    total: Vector
    if problem.scaling == "none":
        total = alpha * product_times(prepared, x)
    else:
        # The exact check's scales are ±2 and ±1/2, so only their signs are left in the product.
        scales = _row_and_column_scales(prepared)
        a_signs, b_signs = (np.sign(each).astype(np.int64) for each in scales)
        total = alpha * a_signs * product_times(prepared, x * b_signs)
    if beta:
        total += beta * output_times(prepared, "c", x)
    if "bias" in prepared.operands:
        total[0] += prepared.vector("bias", problem.m, 0.0).astype(np.int64) * x.sum()
    return total


def _product_terms(factors: _FactorsOf, prepared: PreparedCase, block: Block) -> Terms:
    problem, (alpha, beta) = prepared.problem, _scalars(prepared)
    total, noise = product(prepared, factors(prepared, block))
    a_scales, b_scales = _row_and_column_scales(prepared)
    scale = alpha * np.outer(a_scales[block.rows], b_scales[block.cols])
    c = beta * gather(prepared, "c", block) if problem.reads_c else np.zeros(1)
    bias = prepared.vector("bias", problem.m, 0.0)[block.rows, None]
    return Terms(scale * total, np.abs(scale) * noise, (c, bias), 2.0**prepared.d_exponent)


def _exact_sum(prepared: PreparedCase, x: Vector, alpha: int, beta: int) -> Vector:
    a, b = _a_and_b(prepared)
    total: Vector = alpha * times(prepared, a, x) + beta * times(prepared, b, x)
    return total


def _sum_terms(prepared: PreparedCase, block: Block) -> Terms:
    alpha, beta = _scalars(prepared)
    first, second = alpha * gather(prepared, "a", block), beta * gather(prepared, "b", block)
    return Terms(first, np.abs(first), (second, np.zeros(1)))


def _gelu(x: Array) -> Array:
    """Return GELU in its tanh form, which both vendors' libraries use."""
    result: Array = 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return result


def _of_product(times_x: _ProductTimes, factors: _FactorsOf, most_dense_k: int = 0) -> Reference:
    exact, terms = partial(_exact_product, times_x), partial(_product_terms, factors)
    return Reference(exact, terms, factors, most_dense_k)


def _of_pair(pair: _Pair, most_dense_k: int = 0) -> Reference:
    times_x, factors = partial(_product_times, pair), partial(_factors_of_block, pair)
    return _of_product(times_x, factors, most_dense_k)


REFERENCES = Table(
    "reference for the operation",
    {
        "gemm": _of_pair(_a_and_b),
        "grouped_gemm": _of_product(groups.product_times, groups.factors_of_block),
        # A sparse A times its own transpose would be almost all zero, and so show little.
        "syrk": _of_pair(_a_and_its_transpose, most_dense_k=2**22),
        "geam": Reference(_exact_sum, _sum_terms),
    },
)
ACTIVATIONS = Table(
    "reference for the activation",
    {
        "relu": Activation(lambda x: np.maximum(x, 0), keeps_large_values=True),
        # Kernels compute GELU's tanh with a hardware approximation, good to about 11 bits.
        "gelu": Activation(
            _gelu,
            keeps_large_values=True,
            slope=1.13,
            approximation_error=2.0**-11,
            rounds_before=True,
        ),
    },
)


def keeps_large_values(problem: Problem) -> bool:
    """Return whether the problem has no activation, or one that the exact check can see through."""
    return problem.activation is None or ACTIVATIONS[problem.activation].keeps_large_values
