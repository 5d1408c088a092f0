"""One action of the ROCm Validation Suite as a case.

The defaults are those of each module's ``action.cpp``, and the calls those of ``rvs_blas.cpp``.
"""

from collections.abc import Mapping
from typing import Any

from runner.formats.base import LineError
from runner.formats.block_scales import common_scaling
from runner.formats.fields import Fields, precision_of, real_number, stored_shapes
from runner.formats.limits import checked_problem
from runner.formats.listings import UNCOUNTED, label_for
from runner.formats.rvs.modules import SIZE_KEYS, Module, unsigned
from runner.model.case import DEFAULT_WORKSPACE_BYTES, Case
from runner.model.precision import Precision
from runner.words import quoted

_DEFAULT_SIZE = 5760
_HIPBLASLT_WORKSPACE_BYTES = 32 * 2**20
_MOST_GFLOPS = 1e12
_OPS_TYPES = {"sgemm": "fp32", "dgemm": "fp64", "hgemm": "fp16"}
_DATA_TYPES = {
    **{f"{name}_r": name for name in ("fp64", "fp32", "fp16", "bf16", "fp4")},
    **dict.fromkeys(("fp8_e4m3_r", "mxfp8_e4m3_r"), "fp8_ocp"),
    **dict.fromkeys(("fp8_e5m2_r", "mxfp8_e5m2_r"), "bf8_ocp"),
    "fp8_r": "fp8_fnuz",
    "i8_r": "int8",
}
_COMPUTE_TYPES = {
    **{f"{name}_r": name for name in ("fp64", "fp32", "fp16")},
    "xf32_r": "tf32",
    "i32_r": "int32",
}


def _choice(fields: Fields, key: str, names: Mapping[str, str], default: str = "") -> str:
    """Return our name for a key's value, or ``default`` if the key is absent."""
    word = fields.word(key)
    if word and word not in names:
        raise LineError(f"{key} is {quoted(word)}, which gemm-runner does not run")
    return names.get(word, default)


def action_case(fields: Fields, module: Module) -> Case:
    """Return the GEMM that an action holds. Raises LineError, or a SettingError."""
    if "cp_workload" in fields and not fields.switch("cp_workload"):
        raise LineError("with cp_workload off, it runs no GEMM")
    if fields.switch("bw_workload"):
        fields.notes.append("the memory traffic that runs beside the GEMM was left out")
    if fields.switch("error_inject"):
        fields.notes.append("error_inject was left out")
    library = fields.word("blas_source", "rocblas")
    if library not in ("rocblas", "hipblaslt"):
        raise LineError(f"blas_source is {quoted(library)}, not rocblas or hipblaslt")
    precision = _precision(fields, library)
    backend = library
    if library == "rocblas" and precision.a.takes_scales:
        backend = "hipblaslt"
        fields.notes.append("it runs on hipBLASLt, since gemm-runner gives rocBLAS no such type")
    scalings = [_choice(fields, f"scale_{role}", {"block": "mx"}, "none") for role in "ab"]
    problem = checked_problem(
        precision=precision,
        scaling=common_scaling(scalings[0], scalings[1], fields.notes),
        alpha=real_number("alpha", fields.word("alpha", "1")),
        beta=real_number("beta", fields.word("beta", "1")),
        **_shape(fields, library),
    )
    rotates = unsigned(fields, "rotating", 0) and unsigned(fields, "hot_calls", 1) > 1
    is_cold = rotates and library == "hipblaslt"
    if is_cold:
        fields.notes.append("rotating became cache: cold, for which the cache sets the rotation")
    return Case(
        problem,
        backend=backend,
        workspace_bytes=(
            _HIPBLASLT_WORKSPACE_BYTES if backend == "hipblaslt" else DEFAULT_WORKSPACE_BYTES
        ),
        fill=_fill(fields),
        cache="cold" if is_cold else "hot",
        label=label_for(fields.values.get("name", "")),
        calls=UNCOUNTED,
        min_tflops=_floor(fields, module),
    )


def _precision(fields: Fields, library: str) -> Precision:
    """Return the types. rocBLAS gets ``ops_type`` first, and hipBLASLt ``data_type``."""
    by_ops = _choice(fields, "ops_type", _OPS_TYPES)
    by_data = _choice(fields, "data_type", _DATA_TYPES)
    if not (by_ops or by_data):
        fields.notes.append("no type is given, so it is RVS's default of sgemm")
    if library == "hipblaslt":
        a = by_data or by_ops or "fp32"
        out = _choice(fields, "out_data_type", _DATA_TYPES, a)
        return precision_of(a, a, out, _choice(fields, "compute_type", _COMPUTE_TYPES) or None)
    a = by_ops or by_data or "fp32"
    precision = precision_of(a, a, a, "fp16" if by_ops == "fp16" else None)
    if not by_ops and fields.word("data_type") not in ("", "fp16_r", "bf16_r", "fp8_r"):
        fields.notes.append("on rocBLAS, RVS launches nothing for this data_type; the job does")
    if by_data and by_data != a:
        fields.notes.append("ops_type and data_type differ; ops_type was taken")
    if _choice(fields, "out_data_type", _DATA_TYPES, a) != a:
        fields.notes.append("RVS ignores out_data_type on rocBLAS, and so does the job")
    if fields.word("compute_type") == "xf32_r":
        fields.notes.append("RVS ignores compute_type on rocBLAS, and so does the job")
    return precision


def _sizes(fields: Fields) -> list[int]:
    """Return m, n and k, which are ``matrix_size_a``, ``_b`` and ``_c``."""
    keys = SIZE_KEYS
    if fields.word("module") == "tst":
        keys = ("matrix_size_a",) * 3
    elif fields.word("module") == "iet" and not all(unsigned(fields, key, 0) for key in keys):
        keys = ("matrix_size",) * 3
    for key in dict.fromkeys(keys):
        if key not in fields:
            fields.notes.append(f"{key} is not given, so it is RVS's default of {_DEFAULT_SIZE}")
    sizes = [unsigned(fields, key, _DEFAULT_SIZE) for key in keys]
    given = zip(SIZE_KEYS, sizes, strict=True)
    if any(fields.integer(key, size) not in (0, size) for key, size in given):
        fields.notes.append(f"{fields.word('module')} takes all three sizes from {keys[0]} here")
    return sizes


def _shape(fields: Fields, library: str) -> dict[str, Any]:
    """Return the sizes, transposes and storage, for ``make_problem``."""
    m, n, k = _sizes(fields)
    given = unsigned(fields, "transa", 0), unsigned(fields, "transb", 1)
    trans = "".join("T" if number else "N" for number in given)
    shape: dict[str, Any] = {
        "m": m,
        "n": n,
        "k": k,
        "trans": trans,
        "batch": _batch(fields, library),
    }
    stored = stored_shapes("gemm", m, n, k, trans)
    # On rocBLAS, RVS sizes A and B as if both were transposed, whatever they are.
    assumed = stored_shapes("gemm", m, n, k, "TT") if library == "rocblas" else stored
    has_d = library == "hipblaslt" or (not fields.word("ops_type") and fields.word("data_type"))
    for role in "abcd" if has_d else "abc":
        least = max(stored[role][0], assumed[role][0])
        written = unsigned(fields, f"ld{role}", 0)
        ld = shape[f"ld{role}"] = max(written, least)
        if ld > max(written, stored[role][0]):
            fields.notes.append(f"ld{role} is more than the matrix needs, as RVS raises it")
        elif 0 < written < ld:
            fields.notes.append(f"ld{role} is too small; it was raised")
        stride = unsigned(fields, f"stride_{role}", 0)
        shape[f"stride_{role}"] = stride or ld * assumed[role][1]
        if shape["batch"] > 1 and not stride and assumed[role][1] != stored[role][1]:
            fields.notes.append(f"stride_{role} is not given, and RVS's default is not packed")
    return shape


def _batch(fields: Fields, library: str) -> int:
    if fields.word("gemm_mode") != "strided_batched":
        if unsigned(fields, "batch_size", 0) > 1:
            fields.notes.append("without gemm_mode: strided_batched, RVS runs a batch of 1")
        return 1
    batch = unsigned(fields, "batch_size", 0)
    if batch == 0:
        raise LineError("batch_size is 0 or not given, so there is no product to compute")
    if batch > 1 and library == "hipblaslt":
        fields.notes.append(
            "the whole batch runs here; on hipBLASLt, RVS runs one matrix and counts them all"
        )
    return batch


def _fill(fields: Fields) -> str:
    word = fields.word("matrix_init", "default")
    if word == "trig":
        return "trig"
    if fields.word("data_type").startswith(("fp4", "mx")):
        return "hpl"
    if word == "rand":
        return "rvs_rand"
    fields.notes.append(
        f"matrix_init {quoted(word)} became fill: uniform, which unlike it has negative values. "
        "The data changes the speed"
    )
    return "uniform"


def _floor(fields: Fields, module: Module) -> float | None:
    """Return the least TFLOPS at which RVS passes the action, or None if any speed will do."""
    if module.target != "target_stress":
        fields.notes.append(f"{module.target} was dropped, so nothing checks that it is reached")
        return None
    if "target_stress" not in fields:
        fields.notes.append("target_stress is not given, so the case has no min_tflops")
        return None
    gflops, tolerance = real_number("target_stress", fields.word("target_stress")), 0.0
    if not 0 <= gflops <= _MOST_GFLOPS:
        raise LineError(f"target_stress is {gflops:g} GFLOPS, which is out of range")
    if module.tolerance is not None:
        tolerance = real_number("tolerance", fields.word("tolerance", str(module.tolerance)))
    if not 0 <= tolerance < 1:
        raise LineError(f"tolerance is {tolerance:g}; give a share of the target, such as 0.05")
    return float(f"{gflops * (1 - tolerance) / 1000:.12g}") or None
