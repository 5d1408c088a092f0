"""What a hipBLASLt call's arguments mean. Its commands, profiles and results share this."""

import re
from typing import Any

from runner.formats.base import Entry, LineError
from runner.formats.fields import (
    BENCH_KEYS,
    PROBLEM_KEYS,
    VENDOR_TYPES,
    Fields,
    at_least,
    bench_entry,
    operand_types,
    precision_of,
    shown,
    stored_shapes,
)
from runner.formats.limits import checked_problem
from runner.model.precision import TYPES, Precision
from runner.model.problem import Problem

#: The number by which hipBLASLt's bench and files name each scaling.
SCALE_MODES = {"none": 0, "tensor": 1, "row": 2}
#: Parts of a call that a case cannot have. The product itself is still worth measuring.
_LEFT_OUT = {
    "scalec": "the scale of C",
    "scaled": "the scale of D",
    "scalealpha_vector": "the vector of alphas",
    "amaxd": "the output's largest magnitude (amaxD)",
    "amaxscalea": "A's scaling by its largest magnitude",
    "amaxscaleb": "B's scaling by its largest magnitude",
    "use_e": "the auxiliary output E",
    "swizzlea": "the swizzled layout of A",
    "swizzleb": "the swizzled layout of B",
}
KEYS = PROBLEM_KEYS | BENCH_KEYS | _LEFT_OUT.keys() | {
    *("scalea", "scaleb", "scalee", "scale_type", "gradient", "grouped_gemm", "batch_mode"),
    *("bias_vector", "bias_source", "bias_type", "bias_stride", "aux_type", "lde", "stride_e"),
    *("activation_type", "activation_arg1", "activation_arg2", "c_equal_d", "use_user_args"),
    *("compute_input_typea", "compute_input_typeb", "api_method", "algo_method", "splitk", "wgm"),
    *("requested_solution", "requested_solution_num", "print_kernel_info", "rotating", "flush"),
    *("use_gpu_timer", "skip_slow_solution_ratio", "solution_name", "kernel_name", "use_ext"),
    *("dump_matrix", "allclose_check", "print_solution_found"),
}  # fmt: skip

# Letters up to 2024, numbers since. PyTorch's descriptions give the scale's type instead.
_SCALINGS = {
    **dict.fromkeys(("0", "none", "false"), "none"),
    **dict.fromkeys(("", "1", "s", "scalar", "true", "f32_r"), "tensor"),
    **dict.fromkeys(("2", "v", "vector"), "row"),
}
_DOWN_CONVERTING = re.compile(r"f32_(?:fast_)?(b?f16|b?f8\w*)_r")
_DEFAULT_SIZE = 128


def hipblaslt_entry(fields: Fields, as_called: bool) -> Entry:
    """``as_called`` is for what the library or the bench wrote down, whose strides really ran."""
    function = fields.word("function", "matmul")
    if function != "matmul":
        raise LineError(f"{shown(function)} is another function than matmul")
    if fields.word("grouped_gemm", "0") not in ("0", "false"):
        raise LineError("a grouped GEMM")
    if fields.switch("gradient"):
        raise LineError("a gradient epilogue")
    m, n, k = (fields.integer(key, _DEFAULT_SIZE) for key in "mnk")
    trans, batch = fields.trans(), fields.integer("batch_count", 1)
    strided = batch > 1 and fields.word("batch_mode", "0") == "0"
    if batch > 1 and not strided:
        fields.notes.append("a batch of pointers became a strided batch")
    keep_strides = as_called or fields.switch("any_stride")
    settings: dict[str, Any] = fields.scalars()
    for operand, (rows, cols) in stored_shapes(m, n, k, trans).items():
        ld = settings[f"ld{operand}"] = at_least(fields, f"ld{operand}", rows)
        key, stride = f"stride_{operand}", ld * cols
        if strided:
            stride = fields.integer(key, stride) if keep_strides else at_least(fields, key, stride)
        if strided and keep_strides and not as_called and key not in fields:
            fields.notes.append(
                f"{key} is not given; it became packed, but with --any_stride the bench uses 0"
            )
        if stride < 0:
            raise LineError(f"{key} is negative")
        settings[key] = stride
    precision = precision_of(*operand_types(fields, "fp16"), _compute_type(fields))
    problem = checked_problem(
        precision=precision,
        m=m,
        n=n,
        k=k,
        batch=batch,
        trans=trans,
        epilogue=_epilogue(fields, precision),
        scaling=_scaling(fields),
        **settings,
    )
    left_out = [key for key in _LEFT_OUT if fields.switch(key) and not _is_implied(key, problem)]
    fields.notes += [f"{_LEFT_OUT[key]} was left out" for key in left_out]
    return bench_entry(fields, problem)


def has_own_d_stride(problem: Problem) -> bool:
    """Whether D's batches are apart by another distance than C's, which the bench cannot run."""
    return problem.batch > 1 and problem.stride_d != problem.stride_c


def _is_implied(key: str, problem: Problem) -> bool:
    """A case scales an FP8 output anyway. The library then logs a scale for C too, read or not."""
    scales_output = problem.precision.out.is_fp8
    return scales_output and (key == "scaled" or (key == "scalec" and not problem.reads_c))


def _compute_type(fields: Fields) -> str | None:
    word = fields.word("compute_type").removeprefix("c_").replace("_pedantic", "")
    converts = fields.word("compute_input_typea") + fields.word("compute_input_typeb")
    if narrow := _DOWN_CONVERTING.fullmatch(word):
        word = "f32_r"
        converts += "" if fields.word("a_type") == f"{narrow[1]}_r" else narrow[1]
    if converts:
        fields.notes.append("the inputs' conversion inside the kernel was left out")
    if word:
        fields.values["compute_type"] = word
    return fields.type("compute_type")


def _epilogue(fields: Fields, precision: Precision) -> str:
    parts = ["bias"] if fields.switch("bias_vector") else []
    bias_type = fields.word("bias_type")
    if parts and bias_type.endswith("_r") and bias_type != VENDOR_TYPES[precision.bias_type]:
        fields.notes.append(f"the bias became {precision.bias_type}, which both vendors accept")
    activation = fields.word("activation_type", "none")
    if activation in ("relu", "gelu"):
        parts.append(activation)
    elif activation not in ("none", ""):
        fields.notes.append(f"the activation {shown(activation)} was left out")
    return "_".join(parts) or "none"


def _scaling(fields: Fields) -> str:
    modes = set()
    for key in ("scalea", "scaleb"):
        word = fields.word(key, "0")
        if word not in _SCALINGS:
            known = word.isdecimal() or word.startswith("b")
            raise LineError("block scaling" if known else f"{key} is {shown(word)}, not a mode")
        modes.add(_SCALINGS[word])
    return common_scaling(modes, fields.notes)


def common_scaling(modes: set[str], notes: list[str]) -> str:
    """A case scales A and B alike. Where a call does not, the finer mode costs more."""
    finest = max(modes, key=SCALE_MODES.__getitem__)
    if len(modes) > 1:
        notes.append(f"A and B are scaled differently; both got {finest} scaling")
    return finest


def compute_name(precision: Precision) -> str:
    """hipBLASLt names the compute type of a complex product by its real part."""
    return VENDOR_TYPES[TYPES[precision.scalar_type].part or precision.compute_type]
