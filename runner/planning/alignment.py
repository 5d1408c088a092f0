"""Finds shapes that miss the libraries' fast kernels, and the padded shapes that do not."""

from dataclasses import replace
from typing import Any

from runner.model.operands import operands_of
from runner.model.precision import TYPES
from runner.model.problem import MATRIX_ROLES, Problem

#: Matrix units load a column in pieces of this size.
_LOAD_BITS = 128
_PAD_TO = 64
#: Padding that multiplies the work by more than this, as for a matrix-vector product, is no advice.
_MOST_GROWTH = 4


def padding(problem: Problem) -> dict[str, tuple[int, int]]:
    """Return each setting that should grow, with its value and the value to give it.

    Only a GEMM on the matrix units gets advice. Only sizes that run along a column count: n of an
    untransposed B, say, shifts no address.
    """
    types = problem.precision
    if problem.op != "gemm" or (types.a.bits > 16 and types.compute_type != "tf32"):
        return {}
    changes = {}
    for role, operand in operands_of(problem).items():
        if role not in MATRIX_ROLES:
            continue
        # C must be aligned for the narrowest type in which a library reads it.
        bits = types.out.bits if role == "c" else TYPES[operand.type].bits
        # The ld derives from the size and the stride from the ld, so name the first that is off.
        for key in (problem.stored_sizes(role)[0], f"ld{role}", f"stride_{role}"):
            value = getattr(problem, key)
            if value * bits % _LOAD_BITS:
                changes[key] = (value, _rounded_up(value))
                break
    if not changes:
        return {}
    m, n, k = _sizes(problem, changes)
    if m * n * k > _MOST_GROWTH * problem.m * problem.n * problem.k:
        return {}
    # Sizes come first, k the last of them, then leading dimensions, then strides.
    return {key: changes[key] for key in sorted(changes, key=lambda key: (len(key), key == "k"))}


def padded(problem: Problem) -> Problem | None:
    """Return the aligned problem that holds this one, or None if there is no padding to advise."""
    changes = padding(problem)
    if not changes:
        return None
    m, n, k = _sizes(problem, changes)
    grown = replace(problem, m=m, n=n, k=k)
    storage: dict[str, Any] = {}
    for operand in MATRIX_ROLES:
        given, layout = problem.layout(operand), grown.layout(operand)
        ld = layout.rows if given.ld == given.rows else max(layout.rows, _rounded_up(given.ld))
        stride = max(ld * layout.cols, _rounded_up(given.stride))
        if given.stride == 0:
            stride = 0
        elif given.stride == given.ld * given.cols:
            stride = ld * layout.cols
        storage[f"ld{operand}"], storage[f"stride_{operand}"] = ld, stride
    return replace(grown, **storage)


def padding_text(problem: Problem) -> str:
    """Return the advice as ``m 50257 to 50304``, or empty text if there is none."""
    return ", ".join(f"{key} {old} to {new}" for key, (old, new) in padding(problem).items())


def _sizes(problem: Problem, changes: dict[str, tuple[int, int]]) -> list[int]:
    return [changes[key][1] if key in changes else getattr(problem, key) for key in "mnk"]


def _rounded_up(value: int) -> int:
    return -(-value // _PAD_TO) * _PAD_TO
