"""How a batch of column-major matrices lies in memory."""

from typing import NamedTuple


class Layout(NamedTuple):
    """One operand as it is stored, in elements."""

    rows: int
    cols: int
    ld: int
    stride: int
    batch: int

    @property
    def span(self) -> int:
        """The elements from the first to the last, padding included."""
        if not self.rows or not self.cols:
            return 0
        return (self.batch - 1) * self.stride + (self.cols - 1) * self.ld + self.rows

    @property
    def distinct(self) -> int:
        """The elements that a call has to touch."""
        return min(self.span, self.rows * self.cols * (self.batch if self.stride else 1))

    @property
    def is_in_sequence(self) -> bool:
        """Whether each batch starts after the one before it has ended."""
        return self.batch == 1 or self.stride >= (self.cols - 1) * self.ld + self.rows

    @property
    def overlaps(self) -> bool:
        """Whether two batches may share an element. They may follow each other, or interleave."""
        if self.is_in_sequence:
            return False
        interleaved = (self.batch - 1) * self.stride + self.rows <= self.ld
        return not (self.stride >= self.rows and interleaved)

    def place_of(self, index: int) -> tuple[int, int, int] | None:
        """Return an element's batch, row and column, or None for padding. Batches must be apart."""
        if self.is_in_sequence:
            batch, rest = divmod(index, self.stride) if self.batch > 1 else (0, index)
            col, row = divmod(rest, self.ld)
        else:
            col, rest = divmod(index, self.ld)
            batch, row = divmod(rest, self.stride)
        if batch < self.batch and row < self.rows and col < self.cols:
            return batch, row, col
        return None
