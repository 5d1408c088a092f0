"""Series as arrays, with a row for each series and a column for each night."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from runner.analysis.series import Series
from runner.analysis.store.cache import LASTING_FLAGS


@dataclass(frozen=True)
class Table:
    """What is known of each series on each night."""

    series: list[Series]
    #: NaN where there is no result, and 0 where it is not ok.
    times_us: NDArray[np.float64]
    spreads: NDArray[np.float32]
    #: The logarithm of the time over the fastest sample.
    slacks: NDArray[np.float32]
    #: A number that changes with the library, the driver, the runtime, a steering variable or the
    #: power limit.
    software: NDArray[np.int32]
    #: A bit for each of ``LASTING_FLAGS``.
    marks: NDArray[np.uint8]
    #: The device's count of uncorrectable memory errors, or -1 where it is unknown.
    memory_errors: NDArray[np.int32]

    @cached_property
    def rows(self) -> dict[int, int]:
        """Each series' row, by its key."""
        return {one.key: row for row, one in enumerate(self.series)}

    def nights_without(self, one: Series, flag: str) -> list[int]:
        """Return the nights on which the series had a result without one of ``LASTING_FLAGS``."""
        marks, bit = self.marks[self.rows[one.key]], 1 << LASTING_FLAGS.index(flag)
        return [night for night in one.times_us if not marks[night] & bit]
