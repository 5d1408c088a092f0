"""What a hipBLASLt call's arguments mean. Its commands, profiles and results share this."""

import re
from collections.abc import Mapping
from typing import Any

from runner.formats.base import Entry, LineError
from runner.formats.block_scales import common_scaling
from runner.formats.fields import (
    BENCH_KEYS,
    CALL_KEYS,
    VENDOR_TYPES,
    Fields,
    at_least,
    bench_entry,
    note_defaults,
    operand_types,
    precision_of,
    scalars_as_run,
    stored_shapes,
)
from runner.formats.hipblaslt_groups import (
    DEFAULT_SIZE,
    PER_GROUP_KEYS,
    grouped_settings,
    is_grouped,
)
from runner.formats.limits import checked_problem
from runner.formats.vocabulary import Vocabulary
from runner.model.precision import TYPES, Precision
from runner.model.problem import Problem
from runner.model.scalings import HIPBLASLT_MX_MULTIPLES
from runner.words import quoted

#: The number by which hipBLASLt's bench and files name each scaling.
SCALE_MODES = {"none": 0, "tensor": 1, "row": 2, "mx": 3, "nv": 6}
#: Its number for MX scales that are already swizzled, and the ``scale_layout`` of those.
SWIZZLED_MODE, SWIZZLED_LAYOUT = 1001, "tiles_32x8"
#: What its bench can say.
VOCABULARY = Vocabulary(
    operations=("gemm", "grouped_gemm"),
    types=VENDOR_TYPES,
    epilogues=("none", "bias", "relu", "gelu", "bias_relu", "bias_gelu"),
    scalings=SCALE_MODES,
    settings=("experts", "routing", "group_sizes", "ragged"),
)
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
#: The options by which the bench of ROCm 7.1 sizes mode 3's blocks, with their values for MX.
_MX_BLOCK = {
    "scaleablockrowsize": 32,
    "scaleablockcolsize": 1,
    "scalebblockrowsize": 1,
    "scalebblockcolsize": 32,
}
#: The keys that hipBLASLt and its bench have. Any other gets a note.
KEYS = CALL_KEYS | BENCH_KEYS | _LEFT_OUT.keys() | _MX_BLOCK.keys() | {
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
    **dict.fromkeys(("3", str(SWIZZLED_MODE)), "mx"),
    "6": "nv",
}
#: The other block modes of later versions.
_OTHER_BLOCKS = {
    "4": "an E8M0 scale for 16",
    "5": "an E4M3 scale for 32",
    "7": "an E5M3 scale for 32",
    "8": "an E5M3 scale for 16",
}
_DOWN_CONVERTING = re.compile(r"f32_(?:fast_)?(b?f16|b?f8\w*)_r")


def hipblaslt_entry(fields: Fields, as_called: bool) -> Entry:
    """Return a matmul call. Raises LineError for what a case cannot be.

    ``as_called`` is for what the library or the bench wrote down, whose strides really ran.
    """
    function = fields.word("function", "matmul")
    if function != "matmul":
        raise LineError(f"{quoted(function)} is a function other than matmul")
    if fields.switch("gradient"):
        raise LineError("a gradient epilogue")
    trans = fields.trans()
    if is_grouped(fields):
        shape = grouped_settings(fields, trans)
    else:
        shape = _plain_settings(fields, trans, as_called)
    precision = precision_of(*operand_types(fields, "fp16"), _compute_type(fields))
    epilogue = _epilogue(fields, precision)
    if is_grouped(fields) and epilogue != "none":
        fields.notes.append(f"the epilogue {epilogue} was left out, since a grouped_gemm has none")
        epilogue = "none"
    problem = checked_problem(
        precision=precision,
        trans=trans,
        epilogue=epilogue,
        scaling=_scaling(fields, precision),
        **scalars_as_run(fields, precision),
        **shape,
    )
    if "scale_type" in fields and _may_be_mxfp8(problem):  # Only the library writes that key.
        fields.notes.append(
            "hipBLASLt may log MX scales as none; if this call had them, give it precision mxfp8"
        )
    left_out = [key for key in _LEFT_OUT if fields.switch(key) and not _is_implied(key, problem)]
    fields.notes += [f"{_LEFT_OUT[key]} was left out" for key in left_out]
    note_defaults(fields, problem)
    return bench_entry(fields, problem)


def _plain_settings(fields: Fields, trans: str, as_called: bool) -> dict[str, Any]:
    """Return the sizes and storage of a call that is not grouped."""
    for key in sorted(fields.repeated_keys().intersection(PER_GROUP_KEYS)):
        fields.values[key] = fields.each(key)[0]
        fields.notes.append(f"{key} is repeated without --grouped_gemm, so its first value counts")
    m, n, k = (fields.integer(key, DEFAULT_SIZE) for key in "mnk")
    batch = fields.integer("batch_count", 1)
    storage = _storage(fields, stored_shapes("gemm", m, n, k, trans), batch, as_called)
    return {"m": m, "n": n, "k": k, "batch": batch, **storage}


def _storage(
    fields: Fields, shapes: Mapping[str, tuple[int, int]], batch: int, as_called: bool
) -> dict[str, int]:
    """Return every leading dimension and stride."""
    strided = batch > 1 and fields.word("batch_mode", "0") == "0"
    if batch > 1 and not strided:
        fields.notes.append("a batch of pointers became a strided batch")
    keep_strides = as_called or fields.switch("any_stride")
    storage = {}
    for role, (rows, cols) in shapes.items():
        ld = storage[f"ld{role}"] = at_least(fields, f"ld{role}", rows)
        key, packed = f"stride_{role}", ld * cols
        if not strided:
            storage[key] = packed
        elif not keep_strides:
            storage[key] = at_least(fields, key, packed)
        else:
            storage[key] = fields.integer(key, packed)
            if not as_called and key not in fields:
                fields.notes.append(
                    f"{key} is not given; it became packed, but with --any_stride the bench uses 0"
                )
        if storage[key] < 0:
            raise LineError(f"{key} is negative")
    return storage


def has_own_d_stride(problem: Problem) -> bool:
    """Return whether D has another stride than C, which the bench cannot run."""
    return problem.batch > 1 and problem.stride_d != problem.stride_c


def _is_implied(key: str, problem: Problem) -> bool:
    """Return whether the case has this part of the call anyway.

    A case scales an FP8 output. The library then logs a scale for C too, even if C is not read.
    """
    scales_output = problem.precision.out.takes_scales
    return scales_output and (key == "scaled" or (key == "scalec" and not problem.reads_c))


def _compute_type(fields: Fields) -> str | None:
    """Return our name for the compute type, or None if the call gives none."""
    word = fields.word("compute_type").removeprefix("c_").replace("_pedantic", "")
    converts = bool(fields.word("compute_input_typea") or fields.word("compute_input_typeb"))
    if narrow := _DOWN_CONVERTING.fullmatch(word):
        word = "f32_r"
        if fields.word("a_type") != f"{narrow[1]}_r":
            converts = True
    if converts:
        fields.notes.append("the inputs' conversion inside the kernel was left out")
    if word:
        fields.values["compute_type"] = word
    return fields.type("compute_type")


def _epilogue(fields: Fields, precision: Precision) -> str:
    parts = ["bias"] if fields.switch("bias_vector") or _is_pytorch_bias(fields) else []
    bias_type = fields.word("bias_type")
    if parts and bias_type.endswith("_r") and bias_type != VENDOR_TYPES[precision.bias_type]:
        fields.notes.append(f"the bias became {precision.bias_type}, which both vendors accept")
    activation = fields.word("activation_type", "none")
    if activation in ("relu", "gelu"):
        parts.append(activation)
    elif activation not in ("none", ""):
        fields.notes.append(f"the activation {quoted(activation)} was left out")
    return "_".join(parts) or "none"


def _is_pytorch_bias(fields: Fields) -> bool:
    """Return whether this is PyTorch's description of a call with a bias, which has no beta."""
    keys = fields.values.keys()
    has_its_keys = keys >= {"function", "stride_d", "scale_type", "bias_type"}
    return has_its_keys and keys.isdisjoint({"beta", "bias_vector"})


def _scaling(fields: Fields, precision: Precision) -> str:
    if fields.word("scalea") == "f32_r":
        fields.notes.append("PyTorch gives only the scales' type; one for each tensor was assumed")
    a, b = (_scaling_of(fields, key) for key in ("scalea", "scaleb"))
    scaling = common_scaling(a, b, fields.notes)
    if scaling == "none" and "fp4" in (precision.a_type, precision.b_type):
        fields.notes.append("fp4 needs block scales, and the call names none, so MX was assumed")
        return "mx"
    if scaling == "mx" and any(fields.integer(key, n) != n for key, n in _MX_BLOCK.items()):
        raise LineError("blocks of scales other than 32 along k")
    return scaling


def _scaling_of(fields: Fields, key: str) -> str:
    word = fields.word(key, "0")
    if word in _OTHER_BLOCKS:
        raise LineError(f"block scaling with {_OTHER_BLOCKS[word]}, which gemm-runner does not run")
    if word not in _SCALINGS:
        raise LineError(f"{key} is {quoted(word)}, not a mode that gemm-runner knows")
    return _SCALINGS[word]


def _may_be_mxfp8(problem: Problem) -> bool:
    """Return whether an unscaled FP8 call keeps to the limits of hipBLASLt's MX kernels."""
    types = problem.precision
    if problem.scaling != "none" or not types.a.is_fp8 or types.a.family == "fnuz":
        return False
    multiples = HIPBLASLT_MX_MULTIPLES.items()
    is_aligned = all(getattr(problem, size) % step == 0 for size, step in multiples)
    return is_aligned and problem.trans == "TN" and problem.batch == 1 and not types.out.is_fp8


def compute_name(precision: Precision) -> str:
    """Return hipBLASLt's name for the compute type. For a complex one, that is its real part."""
    return VENDOR_TYPES[TYPES[precision.scalar_type].part or precision.compute_type]
