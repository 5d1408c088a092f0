"""The problem that one call of a GEMM operator computes."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from runner.formats.base import LineError
from runner.formats.fields import precision_of
from runner.formats.limits import checked_problem
from runner.formats.profiler.arguments import Arguments, Tensor
from runner.formats.profiler.kernels import compute_type_in, transposes_in
from runner.formats.profiler.layout import grouped_settings, packed, product_settings, transposed
from runner.formats.profiler.operators import OPERATORS, Operator
from runner.formats.profiler.scales import scaling_of
from runner.model.precision import TYPES, Precision
from runner.model.problem import Problem

EMPTY = "a size is 0, so there is no product to compute"


def problem_of(
    name: str, recorded: bytes, kernel: str, in_linear: bool
) -> tuple[Problem, list[str]]:
    """Return a call's problem, and what was assumed. Raises one of ``LINE_ERRORS``.

    ``kernel`` is the name of its main kernel, if known, and ``in_linear`` whether ``aten::linear``
    made the call. They stand in for what the arguments do not say.
    """
    operator = OPERATORS[name]
    arguments = Arguments(recorded, operator.forms)
    x, y = _inputs(operator, arguments, kernel, in_linear)
    if operator.is_grouped and 2 in (len(x.dims), len(y.dims)):
        settings = grouped_settings(x, y, arguments.notes) | _groups(arguments)
    else:
        written = "c" if operator.in_place else "out"
        out = arguments.tensor(written) if written in arguments else None
        settings = product_settings(x, y, out)
    precision = _precision(operator, arguments, x, y, kernel)
    settings["scaling"] = scaling_of(arguments, x, y, operator.is_grouped)
    settings |= _additions(operator, arguments, precision, settings)
    if settings["layout"] == "column" and (settings["scaling"] == "block" or "bias" in arguments):
        raise LineError("a bias or 128 x 128 scales with an output that is stored by columns")
    if "out_scale" in arguments:
        arguments.notes.append("the scale of D was left out")
    if arguments.text("fast_accum") == "True":
        arguments.notes.append("fast accumulation was left out")
    if arguments.text("contraction") not in ("", "[]", "[1, 0]"):
        raise LineError("a product over other dimensions than the usual ones")
    return checked_problem(precision=precision, **settings), arguments.notes


def _inputs(
    operator: Operator, arguments: Arguments, kernel: str, in_linear: bool
) -> tuple[Tensor, Tensor]:
    """Return x and y as matrices or batches with strides."""
    x, y = arguments.tensor("x"), arguments.tensor("y")
    if operator.is_linear:
        x, y = _as_matrix(x), transposed(y)
    if len(x.dims) not in operator.ranks or len(y.dims) not in operator.ranks:
        raise LineError("the inputs have the wrong number of dimensions")
    if not x.count or not y.count:
        raise LineError(EMPTY)
    if y.strides is None:
        trans, source = transposes_in(kernel), "the kernel's name"
        if trans is None:
            is_weight = in_linear or operator.is_wrapper or y.type_text.startswith("c10::Float")
            trans, source = "TN" if is_weight else "NN", "the operator, as TN or NN"
        arguments.notes.append(
            f"strides are not recorded, so the matrices were taken as packed, "
            f"and their transposes from {source}"
        )
        x, y = packed(x, trans[1] == "T"), packed(y, trans[0] == "T")
    return x, y


def _as_matrix(x: Tensor) -> Tensor:
    """Return the input of a linear layer with a row for each token."""
    if len(x.dims) in (0, 2):
        return x
    return packed(replace(x, dims=(math.prod(x.dims[:-1]), x.dims[-1])))


def _groups(arguments: Arguments) -> dict[str, Any]:
    if "offsets" not in arguments:
        raise LineError("a grouped GEMM with no offsets")
    arguments.notes.append(
        "the sizes of groups are not recorded, so all rows were divided with routing: random"
    )
    return {"experts": arguments.tensor("offsets").count, "routing": "random"}


def _precision(
    operator: Operator, arguments: Arguments, x: Tensor, y: Tensor, kernel: str
) -> Precision:
    is_scaled = operator.is_scaled
    if not all(TYPES[each.type].takes_scales == is_scaled for each in (x, y)):
        raise LineError(f"{x.type} by {y.type} in this operator, which gemm-runner does not run")
    if x.type != y.type and not is_scaled:
        raise LineError(f"{x.type} by {y.type}, which gemm-runner does not run")
    usual = Precision.of(x.type).out_type
    # Unless it is asked for another type, _scaled_mm writes that of its input.
    default = x.type if is_scaled and not operator.is_grouped else usual
    out = arguments.out_type(default, likely=usual if is_scaled else "fp32")
    if "e8m0" in (x.type, out):
        raise LineError("E8M0 is a type for scales, not for matrices")
    compute = compute_type_in(kernel, x.type) if out == x.type else None
    if compute:
        arguments.notes.append(f"the compute type {compute} was taken from the kernel's name")
    elif x.type == "fp32" and not kernel:
        arguments.notes.append("only a kernel's name shows TF32, so plain fp32 was assumed")
    precision = precision_of(x.type, y.type, out, compute)
    if precision.is_complex:
        arguments.notes.append("conjugation is not recorded, so none was assumed")
    return precision


def _additions(
    operator: Operator, arguments: Arguments, precision: Precision, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """Return alpha, beta and the epilogue. A C that is no bias is copied into the output first."""
    alpha, beta = arguments.number("alpha", 1), 0j
    parts = []
    if "c" in arguments:
        beta, c = arguments.number("beta", 1), arguments.tensor("c")
        fuses = beta == 1 and not operator.in_place and _takes_an_epilogue(precision, settings)
        if fuses and c.dims == (settings["n"],) and c.strides in (None, (1,)):
            beta, parts = 0j, ["bias"]
        if fuses and "use_gelu" in arguments and (parts or len(c.dims) == 2):
            parts.append("gelu" if arguments.number("use_gelu", 0) else "relu")
    elif "bias" in arguments and "op" in settings:
        arguments.notes.append("the bias of a grouped GEMM was left out")
    elif "bias" in arguments:
        parts = ["bias"]
    return {
        "alpha": alpha.real,
        "alpha_imag": alpha.imag,
        "beta": beta.real,
        "beta_imag": beta.imag,
        "epilogue": "_".join(parts) or "none",
    }


def _takes_an_epilogue(precision: Precision, settings: Mapping[str, Any]) -> bool:
    """Return whether PyTorch would fuse a bias or an activation into this ``addmm``.

    These are the conditions of ``isInputCompliesAddmmCudaLt`` in its source.
    """
    is_contiguous = settings["layout"] == "row" and settings["ldc"] is None
    return (
        is_contiguous
        and "batch" not in settings
        and not precision.is_complex
        and min(settings["n"], settings["k"]) > 1
    )
