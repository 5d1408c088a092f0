"""A view of device memory, and the few operations on it that every check is built from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from runner.devices.base import Array
from runner.model.layout import Layout
from runner.model.precision import TYPES

#: The most rows, and columns, of a sampled block.
PICKS = 64
#: What ``multiply`` takes an entry for that is no small integer. No right result holds it.
NOT_AN_INTEGER = 2**40 + 1
_UNBOUNDED = 2**62


@dataclass(frozen=True, slots=True)
class Scales:
    """The scales of a matrix's entries. Offsets and strides count scales."""

    address: int
    type: str
    #: Entry (i, j) has the scale in row ``i >> row_shift`` and column ``j >> col_shift``.
    row_shift: int
    col_shift: int
    row_stride: int
    col_stride: int
    batch_stride: int = 0
    offset: int = 0

    def transposed(self) -> "Scales":
        return replace(
            self,
            row_shift=self.col_shift,
            col_shift=self.row_shift,
            row_stride=self.col_stride,
            col_stride=self.row_stride,
        )

    def moved(self, batch: int, col: int) -> "Scales":
        """Return the scales from that batch and that column on. The column starts a block."""
        skipped = batch * self.batch_stride + (col >> self.col_shift) * self.col_stride
        return replace(self, offset=self.offset + skipped)


@dataclass(frozen=True, slots=True)
class Matrix:
    """A batch of real matrices. Offsets and strides count elements."""

    address: int
    type: str
    rows: int
    cols: int
    batch: int = 1
    row_stride: int = 1
    col_stride: int = 0
    batch_stride: int = 0
    offset: int = 0
    #: Only entries with low <= row - column <= high take part in a scan or a multiplication.
    low: int = -_UNBOUNDED
    high: int = _UNBOUNDED
    #: Where there are scales, an entry's value is its element times its scale. A scan ignores them.
    scales: Scales | None = None

    @property
    def span(self) -> int:
        """Elements from the first to the last, padding included."""
        last = (self.rows - 1) * self.row_stride + (self.cols - 1) * self.col_stride
        return last + (self.batch - 1) * self.batch_stride + 1

    @property
    def is_rectangle(self) -> bool:
        """Whether all of its entries take part, and not only a triangle."""
        return (self.low, self.high) == (-_UNBOUNDED, _UNBOUNDED)

    def transposed(self) -> "Matrix":
        return replace(
            self,
            rows=self.cols,
            cols=self.rows,
            row_stride=self.col_stride,
            col_stride=self.row_stride,
            low=-self.high,
            high=-self.low,
            scales=self.scales and self.scales.transposed(),
        )

    def member(self, index: int) -> "Matrix":
        """Return one matrix of the batch."""
        if self.batch == 1 and index == 0:
            return self
        return replace(
            self,
            batch=1,
            offset=self.offset + index * self.batch_stride,
            scales=self.scales and self.scales.moved(index, 0),
        )

    def columns(self, start: int, count: int) -> "Matrix":
        """Return so many of its columns."""
        return replace(
            self,
            cols=count,
            offset=self.offset + start * self.col_stride,
            scales=self.scales and self.scales.moved(0, start),
        )

    def triangle(self, uplo: str | None, diagonal: bool = True) -> "Matrix":
        """Return its lower or upper triangle, or for None all of it."""
        edge = 0 if diagonal else 1
        if uplo is None:
            return self
        return replace(self, low=edge) if uplo == "lower" else replace(self, high=-edge)


#: An operand: its real part, and for complex types its imaginary part, each with its unit.
Parts = list[tuple[Matrix, complex]]


def parts_of(address: int, type_name: str, stored: Layout, trans: str = "N") -> Parts:
    """Return op(X), for the operand stored at ``address``."""
    units = [1, -1j if trans == "C" else 1j] if TYPES[type_name].part else [1]
    width, parts = len(units), []
    for offset, unit in enumerate(units):
        matrix = Matrix(
            address,
            (TYPES[type_name].part or type_name),
            *(stored.rows, stored.cols, stored.batch),
            *(width, width * stored.ld, width * stored.stride, offset),
        )
        parts.append((matrix if trans == "N" else matrix.transposed(), unit))
    return parts


class Scan(NamedTuple):
    """What one pass over every entry of a matrix finds."""

    nans: int
    infinities: int
    #: The sum, modulo 2^64, of a hash of each entry's bits and place. So digests subtract.
    digest: int


class Slack(NamedTuple):
    """How far an entry may lie from the expected one: ``absolute + relative * |expected|``."""

    absolute: float
    relative: float


#: Allows no changed bit, not even the sign of a zero.
NO_SLACK = Slack(-1.0, 0.0)


@dataclass(frozen=True, slots=True)
class Comparison:
    """Some outputs, and the expected outputs that they must equal. Each is a flat array.

    Output j is compared with expected output ``j % expected_count``.
    """

    address: int
    count: int
    expected_address: int
    expected_count: int
    #: From one output to the next, and from one expected output to the next. A multiple of 16.
    stride_bytes: int
    #: A real type, and the entries of it that are compared, from each output's start.
    type: str
    entries: int
    slack: Slack = NO_SLACK


class Difference(NamedTuple):
    """How one output of a comparison differs from the expected one."""

    output: int
    #: The entries that lie beyond the slack. If there are none, only bits within it have changed.
    wrong: int
    first_wrong: int | None


#: Waits for a comparison, and returns a difference for each output in which any bit has changed.
PendingDifferences = Callable[[], list[Difference]]


class Inspector(Protocol):
    """The arithmetic of the checks, on the host or the device. It uses no library under test."""

    def scatter(self, matrix: Matrix, count: int, seed: int, values: tuple[float, float]) -> None:
        """Cut each row of zeroed memory into ``count`` stretches, and put a value into each."""

    def scan(self, matrix: Matrix) -> Scan:
        """Count the NaNs and infinities, and hash every entry."""

    def multiply(self, matrix: Matrix, x: Array) -> Array:
        """Return M x in int64, wrapping. x has one row, or one for each batch."""

    def gather(self, matrix: Matrix, rows: Array, cols: Array) -> Array:
        """Return the picked entries of the first batch, in float64."""

    def products(self, a: Matrix, b: Matrix, rows: Array, cols: Array) -> tuple[Array, Array]:
        """Return the picked entries of the first batch's A B and (A∘A)(B∘B), in float64."""

    def start_comparison(self, comparison: Comparison) -> PendingDifferences:
        """Queue a comparison without waiting for it. Ask for its answer before any other."""
