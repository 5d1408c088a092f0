"""Bounds on imported values, so that whatever is written can be read again."""

from operator import attrgetter
from typing import Any

from runner.formats.base import LineError
from runner.formats.block_scales import check_scaled_types
from runner.model.precision import Precision
from runner.model.problem import PROBLEM_SETTINGS, Problem, make_problem

#: For a size, a leading dimension, a stride or a count. A job file has the same limit.
MAX_ELEMENTS = 10**12
_MAX_SCALAR = 1e200
# From a nanosecond to a day. A bench that ran no iterations prints 0, inf or nan.
_LEAST_US, _MOST_US = 1e-3, 8.64e10
_scalars = attrgetter(*(each.name for each in PROBLEM_SETTINGS if each.group == "scalar"))
_sizes_and_storage = attrgetter(
    *(each.name for each in PROBLEM_SETTINGS if each.group in ("size", "storage"))
)


def check_matrix_types(types: Precision) -> None:
    """Raise LineError if a file gives a matrix the type TF32, of which nothing else is known."""
    if "tf32" in (types.a_type, types.b_type, types.out_type):
        raise LineError("TF32 is a compute type, not the type of a matrix")


def checked_problem(*, precision: Precision, **settings: Any) -> Problem:
    """Return what ``make_problem`` does, but raise LineError if a job could not hold it."""
    check_matrix_types(precision)
    problem = make_problem(precision=precision, **settings)
    check_scaled_types(precision, problem.scaling)
    if "int32" in (precision.a_type, precision.b_type):
        raise LineError("int32 is a type for outputs, not for A or B")
    strides = (problem.stride_a, problem.stride_b, problem.stride_c, problem.stride_d)
    if max(problem.batch, *strides) > MAX_ELEMENTS:
        raise LineError("a matrix or a batch has over 10^12 elements, which is the limit")
    if max(_sizes_and_storage(problem)) > MAX_ELEMENTS:
        raise LineError("a size is over 10^12, which is the limit")
    if max(map(abs, _scalars(problem))) > _MAX_SCALAR:
        raise LineError("alpha or beta is too large")
    return problem


def checked_time_us(time_us: float) -> float:
    """Return the time. Raises LineError if no GEMM can have taken it."""
    if not _LEAST_US <= time_us <= _MOST_US:
        raise LineError(f"a time of {time_us:g} us is not a plausible measurement")
    return time_us
