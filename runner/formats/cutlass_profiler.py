"""Reads the CSV of CUTLASS's profiler, in its own file or after the report that it prints.

It has a row for each kernel and problem. A matrix is given as ``f16:column``, and times are in ms.
"""

import re
from dataclasses import replace

from runner.formats.base import Context, Entry, LineError, LineFormat, Reader
from runner.formats.cells import row_fields, split_cells
from runner.formats.fields import Fields, precision_of, real_number
from runner.formats.limits import checked_problem, checked_time_us
from runner.formats.speed_checks import GFLOPS, against_speed
from runner.formats.tool_tables import unknown_columns
from runner.jobs.marks import guess_delimiter
from runner.jobs.spelling import plain_name
from runner.model.case import Case
from runner.model.precision import Precision
from runner.model.rows import Row
from runner.words import quoted

_TYPES = {
    **{"f64": "fp64", "f32": "fp32", "tf32": "fp32", "f16": "fp16", "bf16": "bf16"},
    **{"cf64": "complex128", "cf32": "complex64", "s8": "int8", "s32": "int32"},
    **{"e4m3": "fp8_ocp", "e5m2": "bf8_ocp", "e2m1": "fp4"},
    **{"fe4m3": "fp8_ocp", "fe5m2": "bf8_ocp", "fe2m1": "fp4"},
}
#: Block-scaled kernels name the scales' type before that of each input.
_SCALINGS = {"_ue8m0x": "mx", "_ue4m3x": "nv"}
_PROVIDERS = frozenset({"CUTLASS", "cuBLAS"})
_COMPLEX = re.compile(r"(.+?)\+i(.+)")
_UNTIMED = ("not_run", "not_supported", "invalid_problem", "invalid")
_COLUMNS = {
    *("problem", "provider", "operationkind", "operation", "disposition", "status", "gemm_kind"),
    *("m", "n", "k", "a", "b", "c", "d", "lda", "ldb", "ldc", "alpha", "beta", "batch_count"),
    *("split_k_mode", "split_k_slices", "raster_order", "swizzle_size", "use_pdl", "op_class"),
    *("runtime_input_datatype_a", "runtime_input_datatype_b", "accum", "stages", "min_cc"),
    *("enable_sm90_mixed_dtype_shuffle_test", "max_cc", "bytes", "flops", "runtime", "gflops"),
    *map(plain_name, ("Flops/Byte", "GB/s")),
    *(f"{part}_{size}" for part in ("cta", "cluster", "warps", "inst") for size in "mnk"),
    *(f"cluster_{size}_fallback" for size in "mnk"),
}
_ONLY_A_REPORT = (
    "It is the report that CUTLASS's profiler prints, without its CSV. "
    "Run the profiler with --output=NAME, and import the file that it writes"
)


def _reader(context: Context) -> Reader:
    columns: list[str] = []
    delimiter = ","

    def read(line: str) -> Entry | None:
        nonlocal columns, delimiter
        if "isposition" in line or "ISPOSITION" in line:
            mark = guess_delimiter(line.strip())
            names = [
                plain_name(cell).replace("operation_", "operation")
                for cell in split_cells(line, mark)
            ]
            if "operationkind" in names and "disposition" in names:
                columns, delimiter = names, mark
                return None
            if "Disposition:" in line:
                context.advice = _ONLY_A_REPORT
        if not columns or delimiter not in line:
            return None
        cells = split_cells(line, delimiter)
        # A row that was cut short still names its provider.
        if 2 * len(cells) < len(columns) and not _PROVIDERS.intersection(cells):
            return None
        if "runtime" in columns[: len(cells)]:
            cells += [""] * (len(columns) - len(cells))  # A row with no time has no speeds.
        fields = row_fields(columns, cells, delimiter)
        if note := unknown_columns(columns, _COLUMNS):
            fields.notes.append(note)
        return _entry(fields, context)

    return read


def _entry(fields: Fields, context: Context) -> Entry:
    kind, variant = fields.word("operationkind"), fields.word("gemm_kind", "universal")
    if kind not in ("gemm", "block_scaled_gemm"):
        raise LineError(f"{quoted(kind)} is an operation other than gemm")
    if variant not in ("gemm", "universal", "batched", "array"):
        raise LineError(f"the gemm_kind {quoted(variant)}, which gemm-runner does not run")
    if absent := [key for key in ("m", "n", "k", "a", "b", "c") if not fields.word(key)]:
        raise LineError(f"it has no {absent[0].upper()}; keep all of the profiler's columns")
    # Before there was a column for D, C was the output.
    output = "d" if fields.word("d") else "c"
    a, b, layout = (_layout(fields, role) for role in ("a", "b", output))
    for key in ("alpha", "beta"):
        if parts := _COMPLEX.fullmatch(fields.word(key)):
            fields.values[key], fields.values[f"{key}i"] = parts.groups()
    problem = checked_problem(
        precision=_precision(fields, output),
        scaling=_scaling(fields) if kind == "block_scaled_gemm" else "none",
        layout=layout,
        trans="".join("N" if each == layout else "T" for each in (a, b)),
        batch=fields.integer("batch_count", 1),
        **{size: fields.integer(size, 0) for size in "mnk"},
        **{key: fields.integer(key, 0) or None for key in ("lda", "ldb", "ldc")},
        **fields.scalars(),
    )
    if layout == "row":
        fields.facts.append(
            "a row-major output makes the column-major n x m x k, with A and B swapped"
        )
    entry = Entry(Case(problem), tuple(fields.notes), search=problem, facts=tuple(fields.facts))
    return _result(entry, fields, context) if context.target == "log" else entry


def _layout(fields: Fields, role: str) -> str:
    layout = fields.word(role).partition(":")[2]
    if layout not in ("column", "row"):
        raise LineError(f"{role.upper()} is {quoted(fields.word(role))}, not column or row")
    return layout


def _type(fields: Fields, key: str) -> str:
    name = fields.word(key).partition(":")[0]
    if name not in _TYPES:
        raise LineError(f"{quoted(name)} is a type that gemm-runner does not run")
    return _TYPES[name]


def _precision(fields: Fields, output: str) -> Precision:
    a, b, out = (_type(fields, role) for role in ("a", "b", output))
    compute = _type(fields, "accum") if "accum" in fields else None
    says_tf32 = "tf32" in fields.word("a") or "tf32" in fields.word("operation")
    if a == "fp32" and (says_tf32 or fields.word("op_class") == "tensorop"):
        compute = "tf32"
        if not says_tf32:
            fields.notes.append("fp32 on tensor cores was assumed to be TF32")
    return precision_of(a, b, out, compute)


def _scaling(fields: Fields) -> str:
    for word, scaling in _SCALINGS.items():
        if word in fields.word("operation"):
            return scaling
    raise LineError("the kernel's name does not give the type of its block scales")


def _result(entry: Entry, fields: Fields, context: Context) -> Entry:
    """Return the entry as a result. One that went wrong stands beside the fastest."""
    provider, disposition = fields.word("provider"), fields.word("disposition")
    kernel = fields.values.get("operation") if provider == "cutlass" else provider
    if disposition in _UNTIMED:
        raise LineError(f"its disposition is {disposition}, so it has no time")
    measured: Row = {"backend": "auto", "kernel": kernel}
    measured |= {"arch": context.stated.arch, "library": context.stated.library}
    status = fields.word("status", "success")
    if disposition not in ("passed", "not_verified") or status != "success":
        ours = "wrong" if disposition == "incorrect" else "failed"
        reason = (
            f"the profiler's disposition is {quoted(disposition)}, and its status {quoted(status)}"
        )
        return replace(
            entry,
            notes=(*entry.notes, f"{reason}, so it is {ours}"),
            measured=measured | {"status": ours, "reason": reason},
            search=(entry.search, kernel),
        )
    time_ms = fields.word("runtime")
    measured["time_us"] = checked_time_us(round(1000 * real_number("Runtime", time_ms), 6))
    entry = replace(entry, measured=measured, search=(entry.search, provider, "timed"))
    return against_speed(entry, time_ms, fields.word("gflops"), 1000 * GFLOPS)


FORMAT = LineFormat("CUTLASS profiler rows", _reader, ("job", "log"))
