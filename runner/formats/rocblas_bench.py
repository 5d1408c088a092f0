"""rocblas-bench command lines, as ROCBLAS_LAYER=2 logs them or as people write them."""

from functools import partial

from runner.formats import rocblas
from runner.formats.base import Entry, Exported, LineFormat
from runner.formats.commands import (
    command_text,
    copies_rotated,
    ran_without_tf32,
    refuse_unknown,
    shared_notes,
    shared_options,
)
from runner.formats.fields import VENDOR_TYPES, Fields
from runner.formats.shell import command_reader
from runner.formats.vocabulary import Vocabulary
from runner.model.problem import Problem
from runner.model.rows import Row, case_from_row

_VOCABULARY = Vocabulary(operations=("gemm", "syrk", "geam"), types=rocblas.TYPE_NAMES)


def _entry(fields: Fields) -> Entry:
    fields.note_unknown(rocblas.KEYS)
    return rocblas.rocblas_entry(fields, "command")


FORMAT = LineFormat("rocblas-bench commands", partial(command_reader, "rocblas-bench", _entry))


def write_command(row: Row) -> Exported:
    """Return the command that runs a logged case. It gives every value whose default surprises."""
    case = case_from_row(row)
    problem, types = case.problem, case.problem.precision
    refuse_unknown("rocblas-bench", _VOCABULARY, problem, other="hipblaslt-bench")
    options: dict[str, object] = {"-f": _function(problem)}
    if problem.op == "gemm":
        options |= {
            "--a_type": VENDOR_TYPES[types.a_type],
            "--b_type": VENDOR_TYPES[types.b_type],
            "--c_type": VENDOR_TYPES[types.out_type],
            "--d_type": VENDOR_TYPES[types.out_type],
            "--compute_type": VENDOR_TYPES[types.scalar_type],
            "--outofplace": True,
        }
    else:
        options |= {"-r": VENDOR_TYPES[types.a_type]}
        options |= {"--uplo": problem.uplo and problem.uplo[0].upper()}
    options |= dict(zip(("--transposeA", "--transposeB"), problem.trans, strict=False))
    options |= shared_options(row, case)
    notes = []
    if ran_without_tf32(row):
        notes.append("TF32 ran as fp32, and the bench refuses it on such a device, so this is fp32")
    elif types.compute_type == "tf32":
        options["--math_mode"] = 1
        notes.append("on a device without TF32 the bench refuses --math_mode 1; leave it out there")
    options["--atomics_not_allowed"] = row.get("atomics") is False
    if (copies := copies_rotated(row, case)) > 1:
        options["--flush_batch_count"] = copies
    index = row.get("algorithm")
    if row.get("backend") == "rocblas" and isinstance(index, int) and index != 0:
        options |= {"--algo": 1, "--solution_index": index}
    options["-v"] = 1 if row["status"] == "wrong" else None
    notes += shared_notes(row, case, "rocblas", names_index="--solution_index" in options)
    return Exported(command_text("rocblas-bench", options), notes=notes)


def _function(problem: Problem) -> str:
    """Return the function's name. Only gemm has the _ex form, which takes several types."""
    name = problem.op
    if problem.batch > 1:
        name += "_strided_batched"
    if problem.op == "gemm":
        name += "_ex"
    return name
