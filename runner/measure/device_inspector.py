"""The checks' operations as kernels."""

import ctypes
from ctypes import c_int64, c_uint64
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from runner.devices.base import Array, Launch
from runner.devices.elements import dtype_of
from runner.devices.gpu import Gpu
from runner.measure.matrix import (
    PICKS,
    Comparison,
    Difference,
    Matrix,
    PendingDifferences,
    Scales,
    Scan,
)
from runner.model.precision import TYPES

#: In the order of check.cu's enum.
KERNEL_TYPES = (
    *("fp64", "fp32", "fp16", "bf16", "int32", "int8"),
    *("fp8_ocp", "fp8_fnuz", "bf8_ocp", "bf8_fnuz", "fp4", "e8m0"),
)
_FIELDS = (
    "offset",
    "rows",
    "cols",
    "batch",
    "row_stride",
    "col_stride",
    "batch_stride",
    "low",
    "high",
)
_SCALE_FIELDS = ("offset", "row_shift", "col_shift", "row_stride", "col_stride", "batch_stride")
_KERNELS = (
    *("scatter", "scan", "multiply", "multiply_eights"),
    *("gather", "products", "compare", "evict"),
)
_THREADS = 256
_RUN = 32
_DEPTH = 32
_PAIR_BYTES = 16


class _Scales(ctypes.Structure):
    _fields_ = (
        ("address", c_uint64),
        *((name, c_int64) for name in _SCALE_FIELDS),
        *((name, ctypes.c_int32) for name in ("type", "bits")),
    )


class _Matrix(ctypes.Structure):
    _fields_ = (
        ("address", c_uint64),
        *((name, c_int64) for name in _FIELDS),
        *((name, ctypes.c_int32) for name in ("type", "bits")),
        ("scales", _Scales),
    )


@lru_cache(maxsize=256)
def _packed(matrix: Matrix) -> _Matrix:
    scales = _Scales(*_values(matrix.scales, _SCALE_FIELDS)) if matrix.scales else _Scales()
    return _Matrix(*_values(matrix, _FIELDS), scales)


def _values(array: Matrix | Scales, fields: tuple[str, ...]) -> list[int]:
    """Return the address, these fields, and the number and width of the type."""
    sizes = (getattr(array, name) for name in fields)
    return [array.address, *sizes, KERNEL_TYPES.index(array.type), TYPES[array.type].bits]


class _Comparison(ctypes.Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("address", "expected_address")),
        *((name, c_int64) for name in ("count", "expected_count", "stride", "entries")),
        *((name, ctypes.c_double) for name in ("absolute", "relative", "largest")),
        *((name, ctypes.c_int32) for name in ("type", "bytes")),
    )


class DeviceInspector:
    """An ``Inspector`` that runs the kernels of check.cu."""

    def __init__(self, device: Gpu) -> None:
        self._device = device
        self._kernels = {name: device.compiler.kernel("check", name, _THREADS) for name in _KERNELS}
        self._scratch_address = self._scratch_bytes = 0
        #: How many operations have used the scratch memory.
        self._operations = 0
        #: The array that is on its way there.
        self._given: Array | None = None

    def evictor(self, zeros: int, nbytes: int, passes: int) -> Launch:
        """Return one launch that reads a buffer of zeros, ``passes`` times over."""
        arguments = c_uint64(zeros), c_int64(nbytes // _PAIR_BYTES), c_int64(passes)
        return self._kernels["evict"].bind(nbytes, *arguments)

    def scatter(self, matrix: Matrix, count: int, seed: int, values: tuple[float, float]) -> None:
        typed = np.array(values).astype(dtype_of(matrix.type))
        bits = map(c_uint64, typed.view(f"u{typed.itemsize}").tolist())
        blocks = _blocks(matrix.batch * matrix.rows * count)
        self._launch("scatter", blocks, _packed(matrix), c_int64(count), c_uint64(seed), *bits)

    def scan(self, matrix: Matrix) -> Scan:
        nbytes = 3 * _THREADS * 8
        _, totals = self._stage(None, nbytes)
        self._launch("scan", _run_blocks(matrix), _packed(matrix), totals)
        sums = self._device.read(totals.value, nbytes).view(np.uint64).reshape(3, -1).sum(axis=1)
        return Scan(*sums.tolist())

    def multiply(self, matrix: Matrix, x: Array) -> Array:
        nbytes = 8 * matrix.batch * matrix.rows
        given, y = self._stage(x, nbytes)
        stride = c_int64(matrix.cols if len(x) > 1 else 0)
        if eights := _in_eights(matrix):
            down = c_int64(eights.rows < matrix.rows)
            arguments = _packed(eights), given, stride, y, down
            self._launch("multiply_eights", _run_blocks(eights), *arguments)
        else:
            self._launch("multiply", _run_blocks(matrix), _packed(matrix), given, stride, y)
        return self._device.read(y.value, nbytes).view(np.int64).reshape(matrix.batch, -1)

    def gather(self, matrix: Matrix, rows: Array, cols: Array) -> Array:
        picked: Array = self._picked("gather", _blocks(PICKS**2), [matrix], rows, cols)[0]
        return picked

    def products(self, a: Matrix, b: Matrix, rows: Array, cols: Array) -> tuple[Array, Array]:
        blocks = min(-(-a.cols // _DEPTH), 2 * self._device.info.units)
        sums, squares = self._picked("products", blocks, [a, b], rows, cols)
        return sums, squares

    def start_comparison(self, comparison: Comparison) -> PendingDifferences:
        number, entries = TYPES[comparison.type], comparison.entries
        packed = _Comparison(
            *(comparison.address, comparison.expected_address),
            *(comparison.count, comparison.expected_count),
            *(comparison.stride_bytes // _PAIR_BYTES, entries),
            *(*comparison.slack, number.largest),
            *(KERNEL_TYPES.index(comparison.type), number.nbytes(1)),
        )
        nbytes, pairs = 3 * 8 * comparison.count, -(-number.nbytes(entries) // _PAIR_BYTES)
        _, out = self._stage(None, nbytes)
        self._launch("compare", _blocks(pairs * comparison.expected_count), packed, out)
        operation = self._operations

        def differences() -> list[Difference]:
            if self._operations != operation:
                raise RuntimeError("a later operation has overwritten a comparison's answer")
            totals = self._device.read(out.value, nbytes).view(np.int64).reshape(-1, 3)
            found = []
            for output in np.flatnonzero(totals[:, 0]).tolist():
                _, wrong, to_the_end = totals[output].tolist()
                found.append(Difference(output, wrong, entries - to_the_end if wrong else None))
            return found

        return differences

    def _picked(
        self, name: str, blocks: int, matrices: list[Matrix], rows: Array, cols: Array
    ) -> Array:
        picks = np.zeros((2, PICKS), np.int64)
        picks[0, : len(rows)], picks[1, : len(cols)] = rows, cols
        nbytes = len(matrices) * PICKS**2 * 8
        given, out = self._stage(picks, nbytes)
        self._launch(name, blocks, *map(_packed, matrices), given, out)
        values = self._device.read(out.value, nbytes).view(np.float64)
        return values.reshape(-1, PICKS, PICKS)[:, : len(rows), : len(cols)]

    def _stage(self, given: Array | None, out_bytes: int) -> tuple[c_uint64, c_uint64]:
        """Return the addresses of a copy of ``given``, and of zeroed memory for the output."""
        self._operations += 1
        needed = out_bytes + (0 if given is None else given.nbytes)
        if needed > self._scratch_bytes:
            if self._scratch_bytes:
                self._device.release(self._scratch_address)
            size, self._scratch_bytes = max(needed, 2**23), 0
            self._scratch_address, self._scratch_bytes = self._device.allocate(size), size
        out = self._scratch_address
        if given is not None:
            # Every operation that is given an array goes on to wait for its answer.
            self._given = np.ascontiguousarray(given)
            self._device.start_write(out + out_bytes, self._given)
        self._device.set(out, 0, out_bytes)
        return c_uint64(out + out_bytes), c_uint64(out)

    def _launch(self, name: str, blocks: int, *arguments: Any) -> None:
        self._kernels[name].bind(blocks, *arguments)()


def _in_eights(matrix: Matrix) -> Matrix | None:
    """Return the matrix with each 16 bytes as one element, or None unless it can be read so.

    That takes bf16 or fp16, with no scales or triangle, and rows or columns of aligned eights.
    """
    if matrix.type not in ("bf16", "fp16") or matrix.scales or not matrix.is_rectangle:
        return None
    if matrix.row_stride == 1 and matrix.rows % 8 == 0:
        divided = "rows", "col_stride", "batch_stride", "offset"
    elif matrix.col_stride == 1:
        divided = "cols", "row_stride", "batch_stride", "offset"
    else:
        return None
    if matrix.address % _PAIR_BYTES or any(getattr(matrix, name) % 8 for name in divided):
        return None
    return replace(matrix, **{name: getattr(matrix, name) // 8 for name in divided})


def _blocks(items: int) -> int:
    return -(-items // _THREADS)


def _run_blocks(matrix: Matrix) -> int:
    return _blocks(matrix.batch * matrix.rows * -(-matrix.cols // _RUN))
