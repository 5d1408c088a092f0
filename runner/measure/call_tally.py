"""The count of a case's checked calls, and what is known of the wrong ones."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from runner.measure.wrong_result import WrongResultError
from runner.model.result import Result

#: A result describes this many wrong calls. The rest are only counted.
DESCRIBED_CALLS = 20


class WrongCall(NamedTuple):
    """A wrong call, by its first wrong element."""

    #: When its sample ended, from the start of the timing.
    at_s: float
    #: Such as ``D[3, 5]``.
    element: str
    value: float
    expected_value: float
    #: In hexadecimal, with all the type's digits.
    bits: str
    expected_bits: str
    #: How many of its elements are wrong.
    wrong_count: int

    def __str__(self) -> str:
        others = f", with {self.wrong_count - 1:,} more" if self.wrong_count > 1 else ""
        return (
            f"{self.element} is {self.value:.9g}, expected {self.expected_value:.9g} "
            f"(bits {self.bits}, expected {self.expected_bits}{others}; at {self.at_s:.3f} s)"
        )


@dataclass(slots=True)
class CallTally:
    """How many calls have been compared with an expected output, and how they fared."""

    checked: int = 0
    wrong: int = 0
    #: The calls whose bits changed by no more than another order of summation explains.
    varied: int = 0
    first_wrong: list[WrongCall] = field(default_factory=list)

    def added_to(self, result: Result) -> Result:
        """Return the result with these counts, and with the wrong calls that are described."""
        result = replace(
            result, calls_checked=self.checked, calls_wrong=self.wrong, calls_varied=self.varied
        )
        if self.varied:
            result = replace(result, flags=(*result.flags, "not_reproducible"))
        if not self.wrong:
            return result
        return replace(
            result,
            wrong_times_s=tuple(round(call.at_s, 3) for call in self.first_wrong),
            wrong_elements=tuple(call.element for call in self.first_wrong),
            wrong_bits=tuple(call.bits for call in self.first_wrong),
            expected_bits=tuple(call.expected_bits for call in self.first_wrong),
        )

    def error(self) -> WrongResultError:
        """Return the error that names the first wrong call. There must be one."""
        return WrongResultError(
            f"{self.first_wrong[0]}; wrong in {self.wrong:,} of {self.checked:,} calls"
        )
