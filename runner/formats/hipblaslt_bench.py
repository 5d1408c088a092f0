"""hipblaslt-bench command lines, as HIPBLASLT_LOG_MASK=32 logs them or as people write them."""

import math
from functools import partial

from runner.formats import hipblaslt
from runner.formats.base import Entry, Exported, LineFormat
from runner.formats.builds import version_of
from runner.formats.commands import (
    command_text,
    copies_rotated,
    ran_without_tf32,
    refuse_unknown,
    shared_notes,
    shared_options,
)
from runner.formats.fields import VENDOR_TYPES, Fields
from runner.formats.hipblaslt import SCALE_MODES
from runner.formats.shell import command_reader
from runner.model.footprint import copy_bytes
from runner.model.precision import portable
from runner.model.problem import Problem
from runner.model.rows import Row, case_from_row

# The last version known to take the scaling modes as letters, and to have no scale for D.
_LAST_EARLY_RELEASE = (0, 10)
_EARLY_MODES = {1: "s", 2: "v"}
_FIRST_WITH_NORMAL_DATA = (1, 1)


def _entry(fields: Fields) -> Entry:
    fields.note_unknown(hipblaslt.KEYS)
    # Older logs lack --any_stride, but their strides are the caller's all the same.
    logged = "api_method" in fields and "scale_type" in fields
    return hipblaslt.hipblaslt_entry(fields, as_called=logged)


FORMAT = LineFormat("hipblaslt-bench commands", partial(command_reader, "hipblaslt-bench", _entry))


def write_command(row: Row) -> Exported:
    """Return the command that runs a logged case. It gives all four types: the default is fp16."""
    case = case_from_row(row)
    problem, types = case.problem, case.problem.precision
    refuse_unknown("hipblaslt-bench", hipblaslt.VOCABULARY, problem, other="rocblas-bench")
    logged = row.get("backend") == "hipblaslt"
    # The bench resolves f8_r to the device's family, as a job does.
    options: dict[str, object] = {
        "--a_type": VENDOR_TYPES[portable(types.a_type)],
        "--b_type": VENDOR_TYPES[portable(types.b_type)],
        "--c_type": VENDOR_TYPES[portable(types.out_type)],
        "--d_type": VENDOR_TYPES[portable(types.out_type)],
        "--compute_type": hipblaslt.compute_name(types),
        "--transA": problem.trans[0],
        "--transB": problem.trans[1],
        **shared_options(row, case),
        "--bias_vector": problem.has_bias,
        "--bias_type": VENDOR_TYPES[types.bias_type] if problem.has_bias else None,
        "--activation_type": problem.activation,
    }
    version = version_of(row.get("library")) if logged else None
    release = version[:2] if version else None
    is_early = release is not None and release <= _LAST_EARLY_RELEASE
    if mode := SCALE_MODES[problem.scaling]:
        options["--scaleA"] = options["--scaleB"] = _EARLY_MODES[mode] if is_early else mode
    if types.out.takes_scales and not is_early:
        options["--scaleD"] = 1
    if case.fill == "normal" and release is not None and release >= _FIRST_WITH_NORMAL_DATA:
        options["--initialization"] = "norm_dist"
    if (copies := copies_rotated(row, case)) > 1:
        options["--rotating"] = math.ceil(copies * sum(copy_bytes(problem).values()) / 2**20)
    names_index = logged and isinstance(row.get("algorithm"), int) and not ran_without_tf32(row)
    if names_index:
        options |= {"--algo_method": "index", "--solution_index": row["algorithm"]}
    options |= {"--use_gpu_timer": True, "-v": row["status"] == "wrong"}
    notes = _notes(row, problem, is_early, names_index)
    notes += shared_notes(row, case, "hipblaslt", names_index)
    return Exported(command_text("hipblaslt-bench", options), notes=notes)


def _notes(row: Row, problem: Problem, is_early: bool, names_index: bool) -> list[str]:
    """Return notes on what this bench will not run as the case did."""
    types, notes = problem.precision, []
    if types.compute_type == "fp16":
        notes.append("the bench refuses f16_r, since hipBLASLt never sums in fp16; rocBLAS does")
    if types.is_complex:
        notes.append("hipBLASLt has complex types only from version 1.4; rocBLAS has them")
    if ran_without_tf32(row):
        notes.append(
            "TF32 ran as fp32, and the bench refuses the index of such a kernel, "
            "so the command leaves the choice to the library"
        )
    elif types.compute_type == "tf32" and names_index:
        notes.append("on a device without TF32 the bench refuses the index; leave it out there")
    if types.out.takes_scales and is_early:
        notes.append("the case scaled D, for which this version's bench has no option")
    if hipblaslt.has_own_d_stride(problem):
        note = f"the bench gives D the stride of C, and the case had {problem.stride_d}"
        if problem.stride_d > problem.stride_c:
            note += f"; so that D's batches stay apart, run it with --stride_c {problem.stride_d}"
        notes.append(note)
    return notes
