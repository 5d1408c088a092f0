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
    def overlaps(self) -> bool:
        """Whether two batches may share an element. They may follow each other, or interleave."""
        if self.batch == 1 or self.stride >= (self.cols - 1) * self.ld + self.rows:
            return False
        interleaved = (self.batch - 1) * self.stride + self.rows <= self.ld
        return not (self.stride >= self.rows and interleaved)
