"""Reads sums and blocks out of operands in device memory, through the inspector."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from runner.devices.base import Array
from runner.measure.matrix import PICKS, Parts
from runner.measure.prepared_case import PreparedCase

#: An int64 array, indexed by real or imaginary half, batch and entry. A real one has one half.
Vector = Array


class Block(NamedTuple):
    """Some rows and some columns of one matrix of a batch."""

    batch: int
    rows: Array
    cols: Array


class Factors(NamedTuple):
    """The two matrices whose product holds a block of D, and where that block is in the product."""

    left: Parts
    right: Parts
    block: Block


@lru_cache(maxsize=256)
def picked(size: int, seed: int, axis: int, count: int = PICKS) -> Array:
    """Return up to ``count`` seeded rows or columns, with the first and the last."""
    if size <= count:
        return np.arange(size)
    drawn = np.random.default_rng([seed, axis]).integers(0, size, count - 2)
    return np.array(sorted({0, size - 1, *drawn.tolist()}))


def times(prepared: PreparedCase, parts: Parts, x: Vector) -> Vector:
    """Return a matrix of small integers times x, exactly."""
    if len(parts) == len(x) == 1:  # Both are real.
        return prepared.context.inspector.multiply(parts[0][0], x[0])[None]
    result = np.zeros((len(parts), parts[0][0].batch, parts[0][0].rows), np.int64)
    for matrix, unit in parts:
        for half, vector in enumerate(x):
            factor = complex(unit * 1j**half)
            product = prepared.context.inspector.multiply(matrix, vector)
            if factor.imag:
                result[1] += round(factor.imag) * product
            else:
                result[0] += round(factor.real) * product
    return result


def output_times(prepared: PreparedCase, role: str, x: Vector) -> Vector:
    """Return C x or D x. One triangle stands for the whole symmetric matrix."""
    parts, uplo = prepared.parts(role), prepared.problem.uplo
    if uplo is None:
        return times(prepared, parts, x)
    matrix = parts[0][0]
    stored, mirrored = matrix.triangle(uplo), matrix.triangle(uplo, diagonal=False).transposed()
    return times(prepared, [(stored, 1)], x) + times(prepared, [(mirrored, 1)], x)


def gather(prepared: PreparedCase, role: str, block: Block) -> Array:
    """Return a block of op(A), op(B), C or D, in double precision."""
    inspector = prepared.context.inspector
    with np.errstate(invalid="ignore"):  # Infinity times the imaginary unit.
        halves = [
            unit * inspector.gather(matrix.member(block.batch), block.rows, block.cols)
            for matrix, unit in prepared.parts(role)
        ]
        return np.asarray(sum(halves))


def product(prepared: PreparedCase, factors: Factors) -> tuple[Array, Array]:
    """Return a block of the product, and the size that a random sum of its terms would have."""
    left, right, (batch, rows, cols) = factors
    total: Array = np.zeros((len(rows), len(cols)))
    squares = total
    if not left[0][0].cols:  # An empty group.
        return total, squares
    for a, a_unit in left:
        for b, b_unit in right:
            sums = prepared.context.inspector.products(a.member(batch), b.member(batch), rows, cols)
            total, squares = total + a_unit * b_unit * sums[0], squares + sums[1]
    return total, np.sqrt(squares)
