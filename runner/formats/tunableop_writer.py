"""Writes tuning rows as the results file of PyTorch's TunableOp."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runner.errors import InputError
from runner.formats.base import Destination, Exported
from runner.formats.builds import arch_of, revision_of, version_of
from runner.formats.cells import split_cells
from runner.formats.table_rows import Keys, rows_for
from runner.formats.tunableop import ROW_START, TYPE_NAMES
from runner.formats.vocabulary import Vocabulary
from runner.model.precision import Precision
from runner.model.problem import Problem
from runner.model.tuning import TunedRow
from runner.text import open_lines

_BACKENDS = ("hipblaslt", "rocblas")
_VOCABULARY = Vocabulary(
    types=TYPE_NAMES,
    epilogues=("none", "bias", "bias_relu", "bias_gelu"),
    scalings=("none", "tensor", "row"),
)
_FILE_NAME_NOTE = (
    "use it with PYTORCH_TUNABLEOP_ENABLED=1. PyTorch puts each GPU's number into the name: with "
    "PYTORCH_TUNABLEOP_FILENAME=tuned.csv it reads tuned0.csv, tuned1.csv and so on, so make a "
    "copy for each GPU, or call torch.cuda.tunable.set_filename, which adds no number"
)


def read_example(path: Path) -> tuple[dict[str, str], str]:
    """Return the validators of a file that PyTorch wrote, and its other rows."""
    validators, rows = {}, []
    for line in open_lines(path):
        if start := ROW_START.match(line):
            cells = split_cells(line, start[2])
            if cells[0].lower() != "validator":
                rows.append(",".join(cells))
            elif len(cells) > 2:
                validators[cells[1]] = cells[2]
    if not validators:
        raise InputError(f"{path} has no Validator rows. Give a tunableop_results file.")
    return validators, "\n".join(rows)


def write_tuning_table(rows: Sequence[TunedRow], to: Destination) -> Exported:
    """Return the results file. Raises InputError if PyTorch's version is not known."""
    version = version_of(to.validators.get("PT_VERSION"))
    if version is None:
        raise InputError(
            "PyTorch ignores a file that does not name its own version and libraries. Give "
            "--like FILE, any results file that it wrote with PYTORCH_TUNABLEOP_ENABLED=1, "
            "or each value, as in --validator PT_VERSION=2.9.1"
        )
    kept, left_out = rows_for(rows, _BACKENDS, _VOCABULARY, _destination(rows, to))
    # The forms of signatures and of solutions changed between releases and their forks.
    with_ld = "_ld_" in to.example_rows if to.example_rows else version >= (2, 7, 0)
    hipblaslt_example = re.search(r"Gemm_Hipblaslt_([NTC]?)", to.example_rows)
    with_letters = bool(hipblaslt_example[1]) if hipblaslt_example else version < (2, 5, 0)
    keys, lines = Keys(left_out), []
    for row in kept:
        if reason := _why_left_out(row):
            left_out.append((row.problem, reason))
        elif keys.claim(key := _key(row.problem, with_ld), row):
            lines.append(f"{key},{_solution(row, with_letters)}")
    validators, notes = _validators(kept, to)
    if not to.example_rows and version[:2] in ((2, 5), (2, 6)):
        notes.append("builds of this PyTorch differ in how they write rows; --like settles it")
    head = [f"Validator,{key},{value}" for key, value in validators.items()]
    notes.append(_FILE_NAME_NOTE)
    return Exported("\n".join([*head, *lines, ""]), len(lines), left_out, notes)


def _destination(rows: Sequence[TunedRow], to: Destination) -> Destination:
    """Return the destination with the builds that the validators name. PyTorch bundles its own."""
    builds = list(to.libraries)
    named = {name: to.validators.get(f"{name.upper()}_VERSION") for name in _BACKENDS}
    for backend, build in named.items():
        tuned = {row.library for row in rows if row.backend == backend and row.library}
        if build:
            builds.append(build)
        elif any(named.values()) and len(tuned) == 1:
            builds += tuned
    arch = arch_of(to.validators.get("GCN_ARCH_NAME", "")) or to.arch
    return replace(to, arch=arch, libraries=tuple(builds))


def _validators(rows: Sequence[TunedRow], to: Destination) -> tuple[dict[str, str], list[str]]:
    """Return the file's validators, and a note if some are missing.

    Where there is no example file to copy, the rows add the builds that they name.
    """
    validators = dict(to.validators)
    if to.example_rows:
        return validators, []
    for row in rows:
        version, build = version_of(row.library), row.library or ""
        if version and row.backend == "hipblaslt":
            revision = revision_of(build)
            if revision is None:
                continue
            build = f"{version[0] * 100_000 + version[1] * 100 + version[2]}-{revision}"
        if version:
            validators.setdefault(f"{row.backend.upper()}_VERSION", build)
    missing = sorted({"HIPBLASLT_VERSION", "ROCBLAS_VERSION", "GCN_ARCH_NAME"} - set(validators))
    if not validators.keys() & {"HIP_VERSION", "ROCM_VERSION"}:
        missing.append("HIP_VERSION or ROCM_VERSION")
    warning = (
        f"PyTorch rejects the file unless it has every validator, and these are missing: "
        f"{', '.join(missing)}. Give them with --validator, or use --like"
    )
    return validators, [warning] if missing else []


def _why_left_out(row: TunedRow) -> str | None:
    """Return why PyTorch has no operator for the row, or None if it has one."""
    problem, types = row.problem, row.problem.precision
    scaled = types.a.takes_scales
    if not scaled and types not in (Precision.of(types.a_type), Precision.of("tf32")):
        return "PyTorch has no operator for this combination of types"
    if scaled != (problem.scaling != "none"):
        return "PyTorch scales FP8 inputs, and no others"
    if problem.batch > 1 and (scaled or problem.epilogue != "none"):
        return "PyTorch's batched operator has no epilogues or scales"
    if problem.activation and scaled:
        return "PyTorch has an activation only after the bias of an unscaled product"
    if row.backend == "rocblas" and (scaled or problem.has_bias):
        return "PyTorch runs this operator through hipBLASLt only"
    if problem.ldd != problem.ldc:
        return "PyTorch has one layout for C and D"
    return None


def _key(problem: Problem, with_ld: bool) -> str:
    """Return a row's operator and signature. Only later releases write ``with_ld``."""
    types = problem.precision
    signature = f"{problem.trans.lower()}_{problem.m}_{problem.n}_{problem.k}"
    if problem.batch > 1:
        signature += f"_B_{problem.batch}"
    if with_ld:
        signature += f"_ld_{problem.lda}_{problem.ldb}_{problem.ldc}"
    names = [types.name]
    if types.a.takes_scales:
        operator, names = "ScaledGemm", [types.a_type, types.b_type, types.out_type]
        if with_ld:
            bias = TYPE_NAMES[types.bias_type] if problem.has_bias else None
            signature += f"_rw_{int(problem.scaling == 'row')}_bias_{bias}"
    elif problem.batch > 1:
        operator = "GemmStridedBatched"
    elif problem.has_bias:
        operator = "GemmAndBias"
    else:
        operator = "Gemm"
    type_text = "_".join(TYPE_NAMES[name] for name in names)
    return f"{operator}TunableOp_{type_text}_{problem.trans},{signature}"


def _solution(row: TunedRow, with_letters: bool) -> str:
    """Return a row's solution and any time. Early releases put the transposes in hipBLASLt's."""
    letters = f"{row.problem.trans}_" if with_letters and row.backend == "hipblaslt" else ""
    text = f"Gemm_{row.backend.title()}_{letters}{row.algorithm}"
    if row.time_us:
        text += f",{row.time_us / 1000:g}"
    return text
