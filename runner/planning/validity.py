"""Combinations of operation, types and epilogue that no backend runs, on any device."""

from runner.model.operations import EPILOGUES, OPERATIONS
from runner.model.precision import Precision, portable
from runner.model.problem import Problem
from runner.model.scalings import SCALINGS
from runner.planning.answers import Refusal
from runner.planning.traits import Traits

#: For inputs other than FP8, the pairs of output and compute type that mean something.
_COMBINATIONS = {
    "fp64": (("fp64", "fp64"),),
    "fp32": (("fp32", "fp32"), ("fp32", "tf32")),
    "fp16": (("fp16", "fp32"), ("fp32", "fp32"), ("fp16", "fp16")),
    "bf16": (("bf16", "fp32"), ("fp32", "fp32")),
    "int8": (("int32", "int32"), ("int8", "int32")),
    "complex64": (("complex64", "complex64"),),
    "complex128": (("complex128", "complex128"),),
}
_FP8_OUTPUTS = ("bf16", "fp16", "fp32", "fp8", "bf8")


def why_invalid(case: Traits) -> Refusal | None:
    """Return why the case means nothing, or None if it does mean something."""
    types, operation = case.precision, OPERATIONS[case.op]
    if advice := _bad_combination(types):
        return Refusal(
            f"no backend multiplies {types.a_type} by {types.b_type} into {types.out_type} "
            f"with compute_type {types.compute_type}",
            advice,
        )
    if operation.precisions and types not in map(Precision.of, operation.precisions):
        only = " and ".join(operation.precisions)
        return Refusal(f"{case.op} runs only in {only}, not {types.name}", "use one of those")
    has_extras = case.epilogue != "none" or case.scaling != "none"
    if has_extras and "scaling" in operation.unused_settings:
        return Refusal(f"{case.op} takes no epilogue or scaling", "set both to none")
    if case.epilogue != "none" and "epilogue" in operation.unused_settings:
        return Refusal(f"{case.op} takes no epilogue", "set it to none")
    if operation.grouped and types.out.takes_scales:
        return Refusal(f"{case.op} does not write FP8", "use out_type: bf16")
    if case.block_scaled:
        return _bad_block_scales(case.block_scaled)
    if "fp4" in (types.a_type, types.b_type):
        return Refusal("fp4 needs block scales", "use the precision mxfp4 or nvfp4")
    is_integer = types.compute_type == "int32"
    if types.is_complex and case.epilogue != "none":
        return Refusal(f"{types.name} takes no epilogue", "set epilogue to none")
    activation = EPILOGUES[case.epilogue].activation
    if is_integer and activation and activation != "relu":
        why = f"int8 computes in integers, which {activation.upper()} cannot"
        return Refusal(why, "use relu or a floating-point type")
    if (is_integer or types.is_complex) and case.scaling != "none":
        why = f"{types.name} takes no scaling, which is for FP8 inputs"
        return Refusal(why, "set scaling to none")
    return None


def _bad_block_scales(problem: Problem) -> Refusal | None:
    types, scaling = problem.precision, problem.scaling
    inputs = SCALINGS[scaling].inputs or ()
    if not {portable(types.a_type), portable(types.b_type)} <= set(inputs):
        why = f"scaling {scaling} is for {' and '.join(inputs)} inputs, not {types.name}"
        return Refusal(why, "use fp8_block, mxfp8, mxfp4 or nvfp4, or set scaling to none")
    if types.out.takes_scales:
        return Refusal("block scales write bf16, fp16 or fp32", "use out_type: bf16")
    if problem.batch > 1:
        why = "no library defines a layout for block scales in a batch"
        return Refusal(why, "use batch 1, or op: grouped_gemm")
    if problem.ragged == "k":
        return Refusal("with ragged k, a block of scales would span two groups", "use ragged: n")
    for role, number in (("a", types.a), ("b", types.b)):
        stored = problem.layout(role)
        has_odd_stride = stored.batch > 1 and stored.stride % 2
        if number.bits == 4 and (stored.rows % 2 or stored.ld % 2 or has_odd_stride):
            size = problem.stored_sizes(role)[0]
            why = "two fp4 values share a byte, so each column must hold whole bytes"
            return Refusal(why, f"make {size}, ld{role} and any stride_{role} even")
        if number.bits == 4 and problem.ragged and problem.stored_sizes(role)[0] == "n":
            return Refusal("a group of fp4 cannot start inside a byte", "use trans TN or NN")
    return None


def _bad_combination(types: Precision) -> str | None:
    """Return what to change if the four types do not go together."""
    if types.a.takes_scales and types.b.takes_scales:
        if len({types.a.family, types.b.family, types.out.family} - {None}) > 1:
            return "keep to one FP8 family, OCP or FNUZ"
        if portable(types.out_type) not in _FP8_OUTPUTS or types.compute_type != "fp32":
            if "fp4" in (types.a_type, types.b_type):
                return "fp4 computes in fp32, and writes bf16, fp16 or fp32"
            return "FP8 computes in fp32, and writes bf16, fp16, fp32, fp8 or bf8"
        return None
    if types.a_type != types.b_type:
        return "give A and B the same type (only fp8, bf8 and fp4 may mix)"
    pairs = _COMBINATIONS.get(types.a_type)
    if pairs is None:
        return f"{types.a_type} is not an input type"
    if (types.out_type, types.compute_type) not in pairs:
        choices = ", or ".join(f"{out} and {compute}" for out, compute in pairs)
        return f"for {types.a_type}, set out_type and compute_type to {choices}"
    return None
