"""Combinations of operation, types and epilogue that no backend runs, on any device."""

from runner.model.precision import TYPES, Precision, portable
from runner.model.problem import Problem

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
FULL_PRECISIONS = (Precision.of("fp32"), Precision.of("fp64"))


def why_invalid(problem: Problem) -> str | None:
    """The reason and what to change, or None for a problem that means something."""
    types = problem.precision
    if advice := _bad_combination(types):
        return (
            f"no backend multiplies {types.a_type} by {types.b_type} into {types.out_type} "
            f"with compute_type {types.compute_type}; {advice}"
        )
    if problem.op != "gemm":
        if types not in FULL_PRECISIONS:
            return f"{problem.op} runs only in fp32 and fp64, not {types.name}; use one of those"
        if problem.epilogue != "none" or problem.scaling != "none":
            return f"{problem.op} takes no epilogue or scaling; set both to none"
    is_integer = types.compute_type == "int32"
    if types.is_complex and problem.epilogue != "none":
        return f"{types.name} takes no epilogue; set epilogue to none"
    if is_integer and problem.activation == "gelu":
        return "int8 computes in integers, which GELU cannot; use relu or a floating-point type"
    if (is_integer or types.is_complex) and problem.scaling != "none":
        return f"{types.name} takes no scaling, which is for FP8 inputs; set scaling to none"
    return None


def _bad_combination(types: Precision) -> str | None:
    names = (types.a_type, types.b_type, types.out_type)
    if types.a.is_fp8 and types.b.is_fp8:
        if len({name.partition("_")[2] for name in names if TYPES[name].is_fp8} - {""}) > 1:
            return "keep to one FP8 family, OCP or FNUZ"
        outputs = ("bf16", "fp16", "fp32", "fp8", "bf8")
        if portable(types.out_type) not in outputs or types.compute_type != "fp32":
            return "FP8 computes in fp32, and writes bf16, fp16, fp32, fp8 or bf8"
        return None
    if types.a_type != types.b_type:
        return "give A and B the same type (only fp8 and bf8 may mix)"
    pairs = _COMBINATIONS.get(types.a_type)
    if pairs is None:
        return f"{types.a_type} is not an input type"
    if (types.out_type, types.compute_type) not in pairs:
        choices = ", or ".join(f"{out} and {compute}" for out, compute in pairs)
        return f"for {types.a_type}, set out_type and compute_type to {choices}"
    return None
