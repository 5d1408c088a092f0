"""The error that a failed check raises."""

from runner.errors import RunnerError

#: The error ratio logged for a NaN, and for any error where a check has no tolerance.
#: JSON has no infinity.
UNBOUNDED_RATIO = 1e9


class WrongResultError(RunnerError):
    """A result is wrong. ``ratio`` is its error over its tolerance."""

    def __init__(self, reason: str, ratio: float = UNBOUNDED_RATIO) -> None:
        super().__init__(reason)
        self.ratio = ratio if ratio < UNBOUNDED_RATIO else UNBOUNDED_RATIO


def element_name(place: tuple[int, int, int], part: str = "") -> str:
    """Return ``D[3, 5]``, for a batch, a row and a column. ``part`` may be ``.imag``."""
    batch, row, col = place
    return f"D[{row}, {col}]{part}" + (f" of batch {batch}" if batch else "")


def wrong_element(place: tuple[int, int, int], got: complex, expected: complex) -> str:
    """Return ``D[3, 5] is 1.5, expected 2``. ``place`` is the batch, row and column."""

    def text(value: complex) -> str:
        return f"{value if value.imag else value.real:.9g}"

    return f"{element_name(place)} is {text(complex(got))}, expected {text(complex(expected))}"
