"""What a hipBLASLt call's arguments mean. Its commands, profiles and results share this."""

import re
from collections.abc import Mapping

from runner.formats.base import Entry, LineError
from runner.formats.fields import (
    BENCH_KEYS,
    CALL_KEYS,
    VENDOR_TYPES,
    Fields,
    at_least,
    bench_entry,
    operand_types,
    precision_of,
    stored_shapes,
)
from runner.formats.limits import checked_problem
from runner.formats.vocabulary import Vocabulary
from runner.model.precision import TYPES, Precision
from runner.model.problem import Problem
from runner.words import quoted

#: The number by which hipBLASLt's bench and files name each scaling.
SCALE_MODES = {"none": 0, "tensor": 1, "row": 2}
#: What its bench and its tuning file can say.
VOCABULARY = Vocabulary(
    types=VENDOR_TYPES,
    epilogues=("none", "bias", "relu", "gelu", "bias_relu", "bias_gelu"),
    scalings=SCALE_MODES,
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
#: The keys that hipBLASLt and its bench have. Any other gets a note.
KEYS = CALL_KEYS | BENCH_KEYS | _LEFT_OUT.keys() | {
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
    """Return a matmul call. Raises LineError for what a case cannot be.

    ``as_called`` is for what the library or the bench wrote down, whose strides really ran.
    """
    function = fields.word("function", "matmul")
    if function != "matmul":
        raise LineError(f"{quoted(function)} is another function than matmul")
    if fields.word("grouped_gemm", "0") not in ("0", "false"):
        raise LineError("a grouped GEMM")
    if fields.switch("gradient"):
        raise LineError("a gradient epilogue")
    m, n, k = (fields.integer(key, _DEFAULT_SIZE) for key in "mnk")
    trans, batch = fields.trans(), fields.integer("batch_count", 1)
    scalars = fields.scalars()
    storage = _storage(fields, stored_shapes("gemm", m, n, k, trans), batch, as_called)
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
        **scalars,
        **storage,
    )
    left_out = [key for key in _LEFT_OUT if fields.switch(key) and not _is_implied(key, problem)]
    fields.notes += [f"{_LEFT_OUT[key]} was left out" for key in left_out]
    return bench_entry(fields, problem)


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
    parts = ["bias"] if fields.switch("bias_vector") else []
    bias_type = fields.word("bias_type")
    if parts and bias_type.endswith("_r") and bias_type != VENDOR_TYPES[precision.bias_type]:
        fields.notes.append(f"the bias became {precision.bias_type}, which both vendors accept")
    activation = fields.word("activation_type", "none")
    if activation in ("relu", "gelu"):
        parts.append(activation)
    elif activation not in ("none", ""):
        fields.notes.append(f"the activation {quoted(activation)} was left out")
    return "_".join(parts) or "none"


def _scaling(fields: Fields) -> str:
    modes = set()
    for key in ("scalea", "scaleb"):
        word = fields.word(key, "0")
        if word not in _SCALINGS:
            is_block = word.isdecimal() or word.startswith("b")
            raise LineError("block scaling" if is_block else f"{key} is {quoted(word)}, not a mode")
        modes.add(_SCALINGS[word])
    return common_scaling(modes, fields.notes)


def common_scaling(modes: set[str], notes: list[str]) -> str:
    """Return one scaling for A and B. Where a call has two, it is the finer, which costs more."""
    finest = max(modes, key=SCALE_MODES.__getitem__)
    if len(modes) > 1:
        notes.append(f"A and B are scaled differently; both got {finest} scaling")
    return finest


def compute_name(precision: Precision) -> str:
    """Return hipBLASLt's name for the compute type. For a complex one, that is its real part."""
    return VENDOR_TYPES[TYPES[precision.scalar_type].part or precision.compute_type]
