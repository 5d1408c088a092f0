"""Finds shapes that miss the libraries' fast kernels, and the padded shapes that do not."""

from dataclasses import replace
from typing import Any

from runner.model.precision import TYPES
from runner.model.problem import Problem

#: Matrix units load a column in pieces of this size.
_LOAD_BYTES = 16
_PAD_TO = 64
#: Padding that multiplies the work by more than this, as for a matrix-vector product, is no advice.
_MOST_GROWTH = 4


def padding(problem: Problem) -> dict[str, tuple[int, int]]:
    """Each setting that should grow, with its value and the value to give it.

    Only sizes that run along a column count: n of an untransposed B, say, shifts no address.
    """
    types = problem.precision
    if problem.op != "gemm" or (TYPES[types.a_type].nbytes(1) > 2 and types.compute_type != "tf32"):
        return {}
    output = TYPES[types.out_type].nbytes(1)
    operands = [
        ("m" if problem.trans[0] == "N" else "k", "lda", "stride_a", TYPES[types.a_type].nbytes(1)),
        ("k" if problem.trans[1] == "N" else "n", "ldb", "stride_b", TYPES[types.b_type].nbytes(1)),
        *([("m", "ldc", "stride_c", output)] if problem.reads_c else []),
        ("m", "ldd", "stride_d", output),
    ]
    changes = {}
    for size, ld, stride, element_bytes in operands:
        # A later key follows from an earlier one, so name only the first that is off.
        for key in (size, ld, stride):
            value = getattr(problem, key)
            if value * element_bytes % _LOAD_BYTES:
                changes[key] = (value, _rounded_up(value))
                break
    if not changes:
        return {}
    m, n, k = _sizes(problem, changes)
    if m * n * k > _MOST_GROWTH * problem.m * problem.n * problem.k:
        return {}
    return {key: changes[key] for key in sorted(changes, key=lambda key: (len(key), key == "k"))}


def padded(problem: Problem) -> Problem | None:
    """The aligned problem that holds this one. None if it is aligned, or not worth advice."""
    changes = padding(problem)
    if not changes:
        return None
    m, n, k = _sizes(problem, changes)
    grown = replace(problem, m=m, n=n, k=k)
    storage: dict[str, Any] = {}
    for operand in "abcd":
        given, layout = problem.layout(operand), grown.layout(operand)
        ld = layout.rows if given.ld == given.rows else max(layout.rows, _rounded_up(given.ld))
        stride = max(ld * layout.cols, _rounded_up(given.stride))
        if given.stride in (0, given.ld * given.cols):
            stride = given.stride and ld * layout.cols
        storage[f"ld{operand}"], storage[f"stride_{operand}"] = ld, stride
    return replace(grown, **storage)


def padding_text(problem: Problem) -> str:
    """``m 50257 to 50304``, or nothing."""
    return ", ".join(f"{key} {old} to {new}" for key, (old, new) in padding(problem).items())


def _sizes(problem: Problem, changes: dict[str, tuple[int, int]]) -> list[int]:
    return [changes[key][1] if key in changes else getattr(problem, key) for key in "mnk"]


def _rounded_up(value: int) -> int:
    return -(-value // _PAD_TO) * _PAD_TO
