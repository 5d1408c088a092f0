"""Bounds on imported values, so that whatever is written can be read again."""

from typing import Any

from runner.formats.base import LineError
from runner.model.problem import Problem, make_problem

#: For a size, a leading dimension, a stride or a count. A job file has the same limit.
MAX_ELEMENTS = 10**12
_MAX_SCALAR = 1e200
# From a nanosecond to a day. A bench that ran no iterations prints 0, inf or nan.
_LEAST_US, _MOST_US = 1e-3, 8.64e10


def checked_problem(**settings: Any) -> Problem:
    types = settings["precision"]
    if "tf32" in (types.a_type, types.b_type, types.out_type):
        raise LineError("TF32 is a compute type, not the type of a matrix")
    problem = make_problem(**settings)
    if "int32" in (types.a_type, types.b_type):
        raise LineError("int32 is a type for outputs, not for A or B")
    strides = (problem.stride_a, problem.stride_b, problem.stride_c, problem.stride_d)
    if max(problem.batch, *strides) > MAX_ELEMENTS:
        raise LineError("a matrix or a batch has over 10^12 elements, which is the limit")
    if max(problem.m, problem.n, problem.k, *(problem.layout(x).ld for x in "abcd")) > MAX_ELEMENTS:
        raise LineError("a size is over 10^12, which is the limit")
    scalars = (problem.alpha, problem.alpha_imag, problem.beta, problem.beta_imag)
    if max(map(abs, scalars)) > _MAX_SCALAR:
        raise LineError("alpha or beta is too large")
    return problem


def checked_time_us(time_us: float) -> float:
    if not _LEAST_US <= time_us <= _MOST_US:
        raise LineError(f"a time of {time_us:g} us is no measurement")
    return time_us
