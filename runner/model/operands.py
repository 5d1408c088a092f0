"""The operands of a problem, as data. Memory plans, filling and checking all loop over them."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from runner.model.layout import Layout
from runner.model.operations import SCALINGS
from runner.model.precision import TYPES
from runner.model.problem import Problem


class Operand(NamedTuple):
    """One array that a call reads or writes."""

    #: ``a``, ``b``, ``c``, ``d``, ``bias``, ``a_scale``, ``b_scale`` or ``d_scale``.
    role: str
    type: str
    layout: Layout
    #: The bytes of it that one call must move, which is what ``gbps`` counts.
    traffic_bytes: int
    #: An output is poisoned before a check, has a guard zone behind it, and is scanned and hashed.
    written: bool = False
    #: Successive calls use different copies of it, so that it is not in the cache.
    rotates: bool = True

    @property
    def nbytes(self) -> int:
        """The bytes from its first element to its last."""
        return TYPES[self.type].nbytes(self.layout.span)


@lru_cache(maxsize=64)
def operands_of(problem: Problem) -> Mapping[str, Operand]:
    """Return the operands that the problem has, by role.

    C has the widest type in which any library reads it. ``Call.operands`` has one library's own.
    """
    types, operation = problem.precision, problem.operation
    operands = []
    for role, name in zip(operation.inputs, (types.a_type, types.b_type), strict=False):
        layout = problem.layout(role)
        is_read = role != operation.beta_multiplies or problem.beta
        traffic = TYPES[name].nbytes(layout.distinct) if is_read else 0
        operands.append(Operand(role, name, layout, traffic))

    elements = problem.n * (problem.n + 1) // 2 if operation.triangular else problem.m * problem.n
    output_traffic = types.out.nbytes(elements * problem.batch)
    if problem.reads_c:
        # cuBLASLt reads C as fp16 when it writes FP8.
        c_type = "fp16" if types.out.takes_scales else types.out_type
        operands.append(Operand("c", c_type, problem.layout("c"), output_traffic))
    operands.append(Operand("d", types.out_type, problem.layout("d"), output_traffic, written=True))

    if problem.has_bias:
        traffic = TYPES[types.bias_type].nbytes(problem.m)
        operands.append(_vector("bias", types.bias_type, problem.m, traffic))
    # These scales have never counted in gbps, and logged figures must stay comparable.
    scaling = SCALINGS[problem.scaling]
    for role, count in scaling.counts(problem.m, problem.n, problem.k).items():
        operands.append(_vector(role, scaling.type, count, traffic_bytes=0))
    if types.out.takes_scales:
        operands.append(_vector("d_scale", "fp32", 1, traffic_bytes=0))
    return {operand.role: operand for operand in operands}


def _vector(role: str, type_name: str, count: int, traffic_bytes: int) -> Operand:
    """Return an operand that all batches share, and that is too small to be worth rotating."""
    return Operand(role, type_name, Layout(count, 1, count, 0, 1), traffic_bytes, rotates=False)
