"""The checks' operations in NumPy: the reference for the device kernels, and their fallback."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from runner.devices.base import Array, Device
from runner.devices.elements import dtype_of, packed, unpacked
from runner.measure.matrix import (
    NOT_AN_INTEGER,
    Comparison,
    Difference,
    Matrix,
    PendingDifferences,
    Scan,
)
from runner.model.precision import TYPES

# Entries handled at a time, which keeps temporaries in the cache.
_PIECE = 2**16
_Piece = tuple[slice, slice, slice]
#: Takes values and their batches, rows and columns, and returns the values times their scales.
_Scaler = Callable[[Array, Array | int, Array, Array], Array]


class HostInspector:
    """An ``Inspector`` that reads device memory back to the host."""

    def __init__(self, device: Device) -> None:
        self._device = device

    def scatter(self, matrix: Matrix, count: int, seed: int, values: tuple[float, float]) -> None:
        memory, view = self._fetch(matrix)
        choices = np.array(values).astype(view.dtype)
        edges = np.arange(count + 1) * matrix.cols // count
        lines, step = matrix.batch * matrix.rows, max(1, _PIECE // count)
        for first in range(0, lines, step):
            line = np.arange(first, min(first + step, lines))[:, None]
            hashed = _mix(_mix(np.array([seed], np.uint64), line * count + np.arange(count)), 0)
            col = edges[:-1] + (hashed >> 1).astype(np.int64) % np.diff(edges)
            view[line // matrix.rows, line % matrix.rows, col] = choices[hashed & 1]
        self._device.write(_first_byte(matrix), packed(memory, matrix.type))

    def scan(self, matrix: Matrix) -> Scan:
        view = self._fetch(matrix)[1]
        nans = infinities = digest = 0
        for piece in _pieces(matrix):
            batch, row, col = _indices(piece)
            places = matrix.offset + batch * matrix.batch_stride + col * matrix.col_stride
            hashes = _mix(view[piece].view(f"u{view.itemsize}"), places + row * matrix.row_stride)
            values, inside = _widened(view[piece]), _inside(matrix, piece)
            if not np.isfinite(values).all():
                nans += int(np.sum(np.isnan(values), where=inside))
                infinities += int(np.sum(np.isinf(values), where=inside))
            digest += int(hashes.sum(where=inside))
        return Scan(nans, infinities, digest % 2**64)

    def multiply(self, matrix: Matrix, x: Array) -> Array:
        view, scaled = self._fetch(matrix)[1], self._scaler(matrix)
        x = np.broadcast_to(x, (matrix.batch, matrix.cols))
        y = np.zeros((matrix.batch, matrix.rows), np.int64)
        for piece in _pieces(matrix):
            batches, rows, cols = piece
            values = scaled(_widened(view[piece]), *_indices(piece))
            with np.errstate(invalid="ignore"):
                integers = values.astype(np.int64)
                integers[~(np.abs(values) < 2**30) | (integers != values)] = NOT_AN_INTEGER
            if (inside := _inside(matrix, piece)) is not True:
                integers *= inside
            y[batches, rows] += np.einsum("brc,bc->br", integers, x[batches, cols])
        return y

    def gather(self, matrix: Matrix, rows: Array, cols: Array) -> Array:
        picked: Array = self._fetch(matrix.member(0))[1][0][np.ix_(rows, cols)]
        with np.errstate(invalid="ignore"):  # Signalling NaNs.
            return self._scaler(matrix)(picked.astype(np.float64), 0, *np.ix_(rows, cols))

    def products(self, a: Matrix, b: Matrix, rows: Array, cols: Array) -> tuple[Array, Array]:
        left, right = self._fetch(a.member(0))[1][0], self._fetch(b.member(0))[1][0]
        sums, squares = np.zeros((2, len(rows), len(cols)))
        a_scaled, b_scaled = self._scaler(a.member(0)), self._scaler(b.member(0))
        for part in _slices(a.cols, 4096):
            along_k = np.arange(part.start, part.stop)
            x = a_scaled(left[rows, part].astype(np.float64), 0, *np.ix_(rows, along_k))
            y = b_scaled(right[part, cols].astype(np.float64), 0, *np.ix_(along_k, cols))
            # einsum, since matmul is the library under test on the CPU.
            sums += np.einsum("ik,kj->ij", x, y)
            squares += np.einsum("ik,kj->ij", x * x, y * y)
        return sums, squares

    def start_comparison(self, comparison: Comparison) -> PendingDifferences:
        return partial(self.compare, comparison)

    def compare(self, comparison: Comparison) -> list[Difference]:
        """Return a difference for each output in which any bit has changed."""
        outputs = self._rows_of_bits(comparison, comparison.address, comparison.count)
        expected = self._rows_of_bits(
            comparison, comparison.expected_address, comparison.expected_count
        )
        differences = []
        for index, got in enumerate(outputs):
            wanted = expected[index % len(expected)]
            changed = np.flatnonzero(got != wanted)
            if changed.size:
                wrong = changed[~_within_slack(comparison, got[changed], wanted[changed])]
                first = int(wrong[0]) if wrong.size else None
                differences.append(Difference(index, wrong.size, first))
        return differences

    def _rows_of_bits(self, comparison: Comparison, address: int, count: int) -> Array:
        """Return so many outputs, as one row of unsigned integers each."""
        size = TYPES[comparison.type].nbytes(1)
        memory = self._device.read(address, count * comparison.stride_bytes)
        return memory.view(f"u{size}").reshape(count, -1)[:, : comparison.entries]

    def _fetch(self, matrix: Matrix) -> tuple[Array, Array]:
        """Return the elements of the bytes that hold a matrix, and it by batch, row and column."""
        number = TYPES[matrix.type]
        # 1 for a 4-bit matrix that starts in the middle of a byte.
        skipped = matrix.offset * number.bits % 8 // number.bits
        stored = self._device.read(_first_byte(matrix), number.nbytes(skipped + matrix.span))
        memory = unpacked(stored, matrix.type)
        steps = (matrix.batch_stride, matrix.row_stride, matrix.col_stride)
        return memory, np.ndarray(
            (matrix.batch, matrix.rows, matrix.cols),
            memory.dtype,
            memory.view(np.uint8),
            skipped,
            [memory.itemsize * step for step in steps],
        )

    def _scaler(self, matrix: Matrix) -> _Scaler:
        """Return the function that applies the matrix's scales, if it has any."""
        scales = matrix.scales
        if scales is None:
            return lambda values, batch, row, col: values
        grid = Matrix(
            scales.address,
            scales.type,
            rows=((matrix.rows - 1) >> scales.row_shift) + 1,
            cols=((matrix.cols - 1) >> scales.col_shift) + 1,
            batch=matrix.batch,
            row_stride=scales.row_stride,
            col_stride=scales.col_stride,
            batch_stride=scales.batch_stride,
            offset=scales.offset,
        )
        factors = self._fetch(grid)[1].astype(np.float64)
        return lambda values, batch, row, col: (
            values * factors[batch, row >> scales.row_shift, col >> scales.col_shift]
        )


def _first_byte(matrix: Matrix) -> int:
    return matrix.address + matrix.offset * TYPES[matrix.type].bits // 8


def _within_slack(comparison: Comparison, got_bits: Array, expected_bits: Array) -> Array:
    """Return which entries are near enough. An infinity counts as the largest finite value."""
    dtype, largest = dtype_of(comparison.type), TYPES[comparison.type].largest
    absolute, relative = comparison.slack
    with np.errstate(invalid="ignore", over="ignore"):
        got, expected = (
            np.clip(bits.view(dtype).astype(np.float64), -largest, largest)
            for bits in (got_bits, expected_bits)
        )
        within: Array = np.abs(got - expected) <= absolute + relative * np.abs(expected)
    return within


def _mix(values: Array, places: Array | int) -> Array:
    """Return a 64-bit hash of each value and its place, as check.cu computes it."""
    hashed: Array = values + np.atleast_1d(places).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    hashed ^= hashed >> 32
    hashed *= np.uint64(0xD6E8FEB86659FD93)
    hashed ^= hashed >> 29
    return hashed


def _widened(values: Array) -> Array:
    with np.errstate(invalid="ignore"):  # Signalling NaNs.
        return values.astype(np.float32 if values.itemsize < 4 else np.float64, copy=False)


def _pieces(matrix: Matrix) -> Iterator[_Piece]:
    """Yield slices that cover the matrix, each as long as it can be in the order of memory."""
    if matrix.col_stride < matrix.row_stride:
        yield from ((batches, rows, cols) for batches, cols, rows in _pieces(matrix.transposed()))
        return
    rows = min(matrix.rows, _PIECE)
    cols = min(matrix.cols, _PIECE // rows)
    for batches in _slices(matrix.batch, _PIECE // (rows * cols)):
        for some_cols in _slices(matrix.cols, cols):
            for some_rows in _slices(matrix.rows, rows):
                yield batches, some_rows, some_cols


def _slices(size: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, size)) for start in range(0, size, step))


def _indices(piece: _Piece) -> tuple[Array, ...]:
    return np.ix_(*(np.arange(part.start, part.stop) for part in piece))


def _inside(matrix: Matrix, piece: _Piece) -> Array | bool:
    """Return which entries of the piece are in the matrix's triangle, or True for all."""
    if matrix.low <= -matrix.cols and matrix.high >= matrix.rows:
        return True
    _, row, col = _indices(piece)
    return (row - col >= matrix.low) & (row - col <= matrix.high)
