"""Makes the page's figures small: short numbers, shared texts, and two bytes for each night."""

import base64
import math
from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from runner.model.rows import Row

#: A line holds a figure as its logarithm in these steps, which keeps it to within 0.05%.
_STEP = 0.001
#: The code of a night with no result. Those up to ``_LEAST_FIGURE`` stand for statuses.
_ABSENT = -32768
_LEAST_FIGURE = -32000
LONGEST_TEXT = 1000


class Numbering(dict[Hashable, int]):
    """A number for each distinct value, so that the page holds the value once."""

    def __missing__(self, value: Hashable) -> int:
        self[value] = len(self)
        return self[value]


def short(value: float | None) -> float | None:
    """Return the value to six digits, or None if JSON cannot hold it."""
    return None if value is None or not math.isfinite(value) else float(f"{value:.6g}")


class Lines:
    """Figures night by night, as 16-bit codes. A line is known by its number."""

    def __init__(self) -> None:
        self._lines: list[NDArray[np.int16]] = []
        self._count = 0
        self._statuses = Numbering()

    def add(self, logs: NDArray[np.float32]) -> int:
        """Store a line for each row of logarithms, where NaN is no result. Return the first's."""
        codes = np.clip(np.rint(logs / _STEP), _LEAST_FIGURE, -_LEAST_FIGURE)
        self._lines.append(np.where(np.isnan(codes), _ABSENT, codes).astype("<i2"))
        self._count += len(logs)
        return self._count - len(logs)

    def mark(self, row: int, nights: list[int], status: str) -> None:
        """Put a status in place of some figures, in a row of the lines that were added last."""
        self._lines[-1][row, nights] = min(_ABSENT + 1 + self._statuses[status], _LEAST_FIGURE - 1)

    def packed(self) -> Row:
        """Return what ``model.js`` reads."""
        codes = b"".join(lines.tobytes() for lines in self._lines)
        return {
            "codes": base64.b64encode(codes).decode(),
            "step": _STEP,
            "absent": _ABSENT,
            "least": _LEAST_FIGURE,
            "statuses": list(self._statuses),
        }
