"""PyTorch TunableOp's files of tuned and untuned GEMMs.

A row is ``operator,signature[,solution[,milliseconds]]``. The signature is already column-major.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from runner.errors import InputError
from runner.formats.base import Context, Destination, Entry, Exported, Format, LineError, Reader
from runner.formats.builds import (
    Keys,
    arch_of,
    cublaslt_build,
    hipblaslt_build,
    revision_of,
    rocblas_build,
    rows_for,
    solution_index,
    version_of,
)
from runner.formats.cells import plain_real, split_cells
from runner.formats.fields import real_number, shown
from runner.formats.limits import checked_problem, checked_time_us
from runner.model.case import Case, Token
from runner.model.precision import Precision
from runner.model.problem import Problem
from runner.model.tuning import TunedRow

_NAMES = {
    **{"fp64": "double", "fp32": "float", "tf32": "tf32", "fp16": "Half", "bf16": "BFloat16"},
    **{"complex64": "c10::complex<float>", "complex128": "c10::complex<double>"},
    **{"fp8_fnuz": "Float8_e4m3fnuz", "fp8_ocp": "Float8_e4m3fn"},
    **{"bf8_fnuz": "Float8_e5m2fnuz", "bf8_ocp": "Float8_e5m2"},
}
_TYPES = {theirs.lower(): ours for ours, theirs in _NAMES.items()}
_START = re.compile(r"""[\s"]*+(\w*TunableOp_[^,;\t"]*+|Validator)[ "]*+([,;\t])""", re.IGNORECASE)
_ANY_SIGNATURE = re.compile(r"[,;\t][nt]{2}_[0-9]+_[0-9]+_[0-9]+")
_OPERATOR = re.compile(r"(gemm|gemmandbias|gemmstridedbatched|scaledgemm)tunableop_(.+)_([ntc]{2})")
_SIGNATURE = re.compile(
    r"(?P<trans>[ntc]{2})_(?P<m>#)_(?P<n>#)_(?P<k>#)(?:_b_(?P<batch>#))?"
    r"(?:_ld_(?P<lda>#)_(?P<ldb>#)_(?P<ldc>#))?"
    r"(?:_rw_(?P<rw>[01]))?(?:_bias_(?P<bias>\w+))?".replace("#", "[0-9]{1,18}")
)
_SOLUTION = re.compile(r"gemm_(rocblas|hipblaslt)_(?:[ntc]{2}_)?(-?[0-9]{1,18})")

_CUBLASLT_SOLUTION = re.compile(
    r"gemm_cublaslt_id_(?P<id>#)_tile_(?P<tile>#)_stages_(?P<stages>#)_splitk_(?P<splitk>#)"
    r"_red_(?P<red>#)_swizzle_(?P<swizzle>#)_custom_(?P<custom>#)"
    r"(?:_inner_(?P<inner>#)_cluster_(?P<cluster>#))?".replace("#", "-?[0-9]{1,9}")
)
#: Those numbers in the order of our own token for a cuBLASLt algorithm.
_TOKEN_ORDER = ("id", "tile", "splitk", "red", "swizzle", "custom", "stages", "inner", "cluster")
_BUILDS = {"hipblaslt": hipblaslt_build, "rocblas": rocblas_build, "cublaslt": cublaslt_build}
_FILE_NAME_NOTE = (
    "use it with PYTORCH_TUNABLEOP_ENABLED=1. PyTorch puts each GPU's number into the name: with "
    "PYTORCH_TUNABLEOP_FILENAME=tuned.csv it reads tuned0.csv, tuned1.csv and so on, so make a "
    "copy for each GPU, or call torch.cuda.tunable.set_filename, which adds no number"
)


def _reader(context: Context) -> Reader:
    validators: dict[str, str] = {}

    def read(line: str) -> Entry | None:
        start = _START.match(line)
        if not start:
            if _ANY_SIGNATURE.search(line):
                raise LineError("it has TunableOp's signature, but does not start with an operator")
            return None
        operator, signature, *rest = [*split_cells(line, start[2]), "", ""]
        if operator.lower() == "validator":
            validators[signature.upper()] = rest[0]
            return None
        problem, notes = _problem(operator.lower(), signature.lower())
        tuning = _tuned(problem, rest, validators, context) if context.target == "table" else None
        return Entry(Case(problem), notes, tuning=tuning)

    return read


def _problem(operator: str, signature: str) -> tuple[Problem, tuple[str, ...]]:
    named, shape = _OPERATOR.fullmatch(operator), _SIGNATURE.fullmatch(signature)
    if not named:
        raise LineError(f"{shown(operator)} is not one of PyTorch's GEMM operators")
    kind = named[1]
    if not shape or shape["trans"] != named[3] or bool(shape["batch"]) != ("batched" in kind):
        raise LineError("the signature is not PyTorch's, which looks like tn_64_32_16_ld_16_16_64")
    names = re.findall(r"float8_\w+?(?=_|$)|[^_]+", named[2])
    if unknown := [name for name in names if name not in _TYPES]:
        raise LineError(f"{shown(unknown[0])} is a type that gemm-runner does not run")
    types = [_TYPES[name] for name in names]
    if len(types) != (3 if kind == "scaledgemm" else 1):
        raise LineError(f"{shown(operator)} does not name the types that this operator has")
    sizes = shape.groupdict()
    scaling, bias = sizes.pop("rw"), sizes.pop("bias")
    problem = checked_problem(
        precision=Precision.of(*types),
        trans=sizes.pop("trans").upper(),
        epilogue="bias" if kind == "gemmandbias" or bias not in (None, "none") else "none",
        scaling="none" if kind != "scaledgemm" else "row" if scaling == "1" else "tensor",
        **{key: int(text) for key, text in sizes.items() if text},
    )
    notes = []
    if problem.batch > 1:
        notes.append(
            "TunableOp does not record batch strides; the batches were taken to follow each other"
        )
    if problem.scaling == "tensor" and scaling is not None:
        notes.append(
            "TunableOp writes rw_0 for block scales too; one scale for each tensor was assumed"
        )
    return problem, tuple(notes)


def _solution(name: str) -> tuple[str, Token]:
    """The backend and the algorithm that a row names."""
    if name == "default":
        raise LineError("it keeps PyTorch's default, so it names no kernel")
    if not name or name.startswith("-"):
        raise LineError("it is not tuned")
    if amd := _SOLUTION.fullmatch(name):
        return amd[1], solution_index(int(amd[2]))
    if nvidia := _CUBLASLT_SOLUTION.fullmatch(name):
        return "cublaslt", ":".join(str(int(nvidia[key] or 0)) for key in _TOKEN_ORDER)
    raise LineError("it names no kernel of a known library")


def _tuned(
    problem: Problem, cells: list[str], validators: Mapping[str, str], context: Context
) -> TunedRow:
    backend, algorithm = _solution(cells[0].lower())
    build = _BUILDS[backend](validators.get(f"{backend.upper()}_VERSION", ""))
    try:
        time_us = checked_time_us(round(1000 * real_number("", plain_real(cells[1])), 6))
    except LineError:
        time_us = None  # The time is optional, and may be inf.
    return TunedRow(
        problem,
        arch=arch_of(validators.get("GCN_ARCH_NAME", "")) or context.stated.arch,
        backend=backend,
        library=build or context.stated.library,
        algorithm=algorithm,
        time_us=time_us,
        origin="tunableop",
    )


FORMAT = Format("TunableOp rows", _reader, ("job", "table"))


def read_example(lines: Iterable[str]) -> tuple[dict[str, str], str]:
    """The validators of a file that PyTorch wrote, and its other rows."""
    validators, rows = {}, []
    for line in lines:
        if start := _START.match(line):
            cells = split_cells(line, start[2])
            if cells[0].lower() != "validator":
                rows.append(",".join(cells))
            elif len(cells) > 2:
                validators[cells[1]] = cells[2]
    return validators, "\n".join(rows)


def write_tuning_table(rows: Sequence[TunedRow], to: Destination) -> Exported:
    version = version_of(to.validators.get("PT_VERSION"))
    if version is None:
        raise InputError(
            "PyTorch ignores a file that does not name its own version and libraries. Give "
            "--like FILE, any results file that it wrote with PYTORCH_TUNABLEOP_ENABLED=1, "
            "or each value, as in --validator PT_VERSION=2.9.1"
        )
    kept, left_out = rows_for(rows, ["hipblaslt", "rocblas"], _destination(rows, to))
    # The forms of signatures and of solutions changed between releases and their forks.
    with_ld = "_ld_" in to.example_rows if to.example_rows else version >= (2, 7, 0)
    hipblaslt_example = re.search(r"Gemm_Hipblaslt_([NTC]?)", to.example_rows)
    with_letters = bool(hipblaslt_example[1]) if hipblaslt_example else version < (2, 5, 0)
    keys, lines = Keys(left_out), []
    for row in kept:
        if reason := _obstacle(row):
            left_out.append((row.problem, reason))
        elif keys.claim(key := _key(row.problem, with_ld), row):
            letters = f"{row.problem.trans}_" * (with_letters and row.backend == "hipblaslt")
            time = f",{row.time_us / 1000:g}" if row.time_us else ""
            lines.append(f"{key},Gemm_{row.backend.title()}_{letters}{row.algorithm}{time}")
    validators, notes = _validators(kept, to)
    if not to.example_rows and version[:2] in ((2, 5), (2, 6)):
        notes.append("builds of this PyTorch differ in how they write rows; --like settles it")
    head = [f"Validator,{key},{value}" for key, value in validators.items()]
    notes.append(_FILE_NAME_NOTE)
    return Exported("\n".join([*head, *lines, ""]), len(lines), left_out, notes)


def _destination(rows: Sequence[TunedRow], to: Destination) -> Destination:
    """The validators say which builds this PyTorch has. It often bundles its own."""
    builds = list(to.libraries)
    named = {
        name: to.validators.get(f"{name.upper()}_VERSION") for name in ("hipblaslt", "rocblas")
    }
    for backend, build in named.items():
        tuned = {row.library for row in rows if row.backend == backend and row.library}
        if build:
            builds.append(build)
        elif any(named.values()) and len(tuned) == 1:
            builds += tuned
    arch = arch_of(to.validators.get("GCN_ARCH_NAME", "")) or to.arch
    return replace(to, arch=arch, libraries=tuple(builds))


def _validators(rows: Sequence[TunedRow], to: Destination) -> tuple[dict[str, str], list[str]]:
    """Those that were given. Without a file to copy, the table adds what it knows."""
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


def _obstacle(row: TunedRow) -> str | None:
    problem, types = row.problem, row.problem.precision
    scaled = types.a.is_fp8
    usual = Precision.of(types.name) if not scaled else types
    if types != usual or not {types.a_type, types.b_type, types.out_type} <= _NAMES.keys():
        return "PyTorch has no operator for this combination of types"
    if scaled != (problem.scaling != "none"):
        return "PyTorch scales FP8 inputs, and no others"
    if problem.batch > 1 and (scaled or problem.epilogue != "none"):
        return "PyTorch's batched operator has no epilogues or scales"
    if problem.activation and (scaled or not problem.has_bias):
        return "PyTorch has an activation only after the bias of an unscaled product"
    if row.backend == "rocblas" and (scaled or problem.has_bias):
        return "PyTorch runs this operator through hipBLASLt only"
    if problem.ldd != problem.ldc:
        return "PyTorch has one layout for C and D"
    return None


def _key(problem: Problem, with_ld: bool) -> str:
    """The operator and the signature."""
    types = problem.precision
    signature = f"{problem.trans.lower()}_{problem.m}_{problem.n}_{problem.k}"
    signature += f"_B_{problem.batch}" if problem.batch > 1 else ""
    signature += f"_ld_{problem.lda}_{problem.ldb}_{problem.ldc}" if with_ld else ""
    if not types.a.is_fp8:
        kind = "StridedBatched" if problem.batch > 1 else "AndBias" if problem.has_bias else ""
        return f"Gemm{kind}TunableOp_{_NAMES[types.name]}_{problem.trans},{signature}"
    if with_ld:
        bias = _NAMES[types.bias_type] if problem.has_bias else None
        signature += f"_rw_{int(problem.scaling == 'row')}_bias_{bias}"
    names = "_".join(_NAMES[name] for name in (types.a_type, types.b_type, types.out_type))
    return f"ScaledGemmTunableOp_{names}_{problem.trans},{signature}"
