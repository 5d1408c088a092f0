"""rocblas-bench command lines, as ROCBLAS_LAYER=2 logs them or as people write them."""

from functools import partial

from runner.errors import InputError
from runner.formats import rocblas
from runner.formats.base import Entry, Exported, Format
from runner.formats.commands import command_text, ran_without_tf32, shared_notes, shared_options
from runner.formats.fields import VENDOR_TYPES, Fields
from runner.formats.shell import command_reader
from runner.model.problem import Problem
from runner.model.rows import Row, case_from_row


def _entry(fields: Fields) -> Entry:
    fields.note_unknown(rocblas.KEYS)
    return rocblas.rocblas_entry(fields, "command")


FORMAT = Format("rocblas-bench commands", partial(command_reader, "rocblas-bench", _entry))


def write_command(row: Row) -> Exported:
    """The command that runs a logged case. Every value that has a surprising default is given."""
    case = case_from_row(row)
    problem, types = case.problem, case.problem.precision
    if problem.epilogue != "none" or problem.scaling != "none" or types.a.is_fp8:
        raise InputError(
            f"rocblas-bench cannot run {problem}: rocBLAS has no epilogues, scales or FP8. "
            "Use --to hipblaslt-bench or --to job."
        )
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
    if case.cache == "cold" and (row.get("copies") or 1) > 1:
        options["--flush_batch_count"] = row["copies"]
    if row.get("backend") == "rocblas" and isinstance(row.get("algorithm"), int):
        options |= {"--algo": 1, "--solution_index": row["algorithm"]} if row["algorithm"] else {}
    options["-v"] = 1 if row["status"] == "wrong" else None
    notes += shared_notes(row, "rocblas", names_index="--solution_index" in options)
    return Exported(command_text("rocblas-bench", options), notes=notes)


def _function(problem: Problem) -> str:
    batched = "_strided_batched" if problem.batch > 1 else ""
    return f"{problem.op}{batched}{'_ex' if problem.op == 'gemm' else ''}"
