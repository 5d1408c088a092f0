"""Each backend's limits: what it cannot run, and how its algorithms are named.

These hold for every build of a library. What depends on the build is for the worker to refuse.

The rules decide which backend an ``auto`` case's id names. So a new rule for a case that a release
has planned would change stored ids, and belongs in the backend's ``prepare`` instead.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from runner.model.backends import BACKENDS, is_function
from runner.model.case import ROWS_AND_COLUMNS, Token
from runner.model.device import DeviceInfo
from runner.model.group_ways import CUBLAS_GROUPED_PRECISIONS, WAY_NAMES, WAYS_TEXT, way_of
from runner.model.operations import OPERATIONS
from runner.model.precision import Precision
from runner.model.table import Table
from runner.planning.answers import Refusal
from runner.planning.architectures import architecture_of
from runner.planning.block_scales import cublaslt_refusal, hipblaslt_refusal
from runner.planning.traits import SKINNY_LARGEST_SIDE, Traits

SKINNY_MOST_COLUMNS = 4096

_GEMMS = ("gemm", "grouped_gemm")
_SCALING_NEEDS_FP8 = Refusal("scaling is for FP8 inputs only", "set scaling to none")


@dataclass(frozen=True, slots=True)
class AlgorithmForm:
    """How a backend names its algorithms."""

    fits: Callable[[Token], bool]
    description: str


@dataclass(frozen=True, slots=True)
class Limits:
    """One backend's limits."""

    #: Gives the reason why the backend cannot run a case, or None.
    rule: Callable[[Traits, DeviceInfo], Refusal | None]
    #: None if a job cannot pin its algorithm.
    algorithm_form: AlgorithmForm | None = None
    #: The vendor's other library, to suggest in its place.
    alternative: str | None = None
    #: The ways in which it can run a grouped GEMM.
    group_ways: tuple[str, ...] = ("loop", "branches")


def bad_algorithm(backend: str, op: str, algorithm: Token | None) -> Refusal | None:
    """Return why this cannot name one of the backend's algorithms, whatever the library's build."""
    limits = LIMITS[backend]
    if algorithm is None:
        return None
    if OPERATIONS[op].grouped:
        return _bad_way(backend, algorithm)
    form = limits.algorithm_form
    if form is None:
        why = f"{backend} cannot pin an algorithm"
        return Refusal(why, "leave algorithm out", instead=limits.alternative)
    if form.fits(algorithm):
        return None
    return Refusal(f"algorithm {algorithm} is not one of {backend}'s", f"give {form.description}")


def _bad_way(backend: str, algorithm: Token) -> Refusal | None:
    way, limits = way_of(algorithm), LIMITS[backend]
    if way is None:
        return Refusal(
            f"algorithm {algorithm} does not apply to a grouped_gemm", f"give {WAYS_TEXT}"
        )
    if way.name in limits.group_ways:
        if (way.parts or 1) > 1 and not BACKENDS[backend].shares_units:
            why = f"{backend} chooses every kernel for the whole device"
            return Refusal(why, f"use branches:{way.branches}:1")
        return None
    other = limits.alternative
    return Refusal(
        f"{backend} cannot run a grouped_gemm as {way.name}",
        f"give {' or '.join(limits.group_ways)}" if limits.group_ways else "leave algorithm out",
        instead=other if other and way.name in LIMITS[other].group_ways else None,
    )


def _blas_rule(backend: str, case: Traits, device: DeviceInfo) -> Refusal | None:
    """Return what rocBLAS and cuBLAS both lack."""

    def only_in_lt(why: str) -> Refusal:
        lt = LIMITS[backend].alternative
        if lt and architecture_of(device).libraries.get(lt) != "no":
            return Refusal(why, instead=lt)
        return Refusal(why, "leave that out on this device")

    if case.op not in (*_GEMMS, "syrk", "geam"):
        return Refusal(f"{backend} has no {case.op}")
    if case.block_scaled:
        return only_in_lt(f"{backend} has no block scales")
    if case.precision.a.is_fp8:
        return only_in_lt(f"{backend} has no FP8")
    if case.epilogue != "none":
        return only_in_lt(f"{backend} has no epilogues ({case.epilogue})")
    if case.scaling != "none":
        return _SCALING_NEEDS_FP8
    if case.precision.out_type == "int8":
        return only_in_lt(f"{backend} writes int8 products only as int32, not int8")
    return None


def _lt_rule(backend: str, case: Traits, device: DeviceInfo) -> Refusal | None:
    """Return what hipBLASLt and cuBLASLt both lack."""
    row = architecture_of(device)
    if case.op not in _GEMMS:
        return Refusal(f"{backend} has no {case.op}", instead=LIMITS[backend].alternative)
    if case.scaling != "none" and not case.precision.a.takes_scales:
        return _SCALING_NEEDS_FP8
    if case.precision.a.is_fp8 and row.fp8_tn_only and case.trans != "TN":
        return Refusal(
            f"FP8 on {row.name} runs only as TN, not {case.trans}",
            "use trans: TN (NT with layout: row)",
        )
    return None


def _rocblas_rule(case: Traits, device: DeviceInfo) -> Refusal | None:
    return _blas_rule("rocblas", case, device)


def _hipblaslt_rule(case: Traits, device: DeviceInfo) -> Refusal | None:
    if case.block_scaled:
        return hipblaslt_refusal(case.block_scaled, device)
    return _lt_rule("hipblaslt", case, device)


def _cublas_rule(case: Traits, device: DeviceInfo) -> Refusal | None:
    if refusal := _blas_rule("cublas", case, device):
        return refusal
    if case.op != "gemm" and case.is_batched:
        return Refusal(f"cublas has no batched {case.op}", "use batch 1")
    usual = map(Precision.of, CUBLAS_GROUPED_PRECISIONS)
    if case.op == "grouped_gemm" and case.algorithm == "grouped" and case.precision not in usual:
        return Refusal("cublas has no grouped call for these types", "use algorithm: branches")
    if case.needs_separate_output:
        return Refusal(
            "cublas overwrites C, so with a beta it needs ldd = ldc and stride_d = stride_c",
            "make them equal",
            instead="cublaslt",
        )
    return None


def _cublaslt_rule(case: Traits, device: DeviceInfo) -> Refusal | None:
    if case.precision.name == "bf8":
        return Refusal("cublaslt cannot multiply bf8 by bf8 (E5M2)", "use fp8, fp8_bf8 or bf8_fp8")
    if case.block_scaled and (refusal := cublaslt_refusal(case.block_scaled, device)):
        return refusal
    return _lt_rule("cublaslt", case, device)


def _numpy_rule(case: Traits, device: DeviceInfo) -> Refusal | None:
    """Return None: it has every type, and itself refuses an operation that it has no code for."""
    return None


def _skinny_rule(case: Traits, device: DeviceInfo) -> Refusal | None:
    needs = {
        "op gemm": case.op in _GEMMS,
        "fp32 or fp64": case.precision in (Precision.of("fp32"), Precision.of("fp64")),
        "trans NN or TN": case.trans in ("NN", "TN"),
        f"m and k of at most {SKINNY_LARGEST_SIDE}": case.is_narrow,
        "batch 1": not case.is_batched,
        "no epilogue or scaling": case.epilogue == case.scaling == "none",
    }
    if unmet := [need for need, met in needs.items() if not met]:
        return Refusal(f"skinny needs {', and '.join(unmet)}", "use backends: auto")
    return None


def _is_skinny_algorithm(token: Token) -> bool:
    if isinstance(token, int):
        return 1 <= token <= SKINNY_MOST_COLUMNS
    return bool(ROWS_AND_COLUMNS.fullmatch(token))


def _torch_rule(case: Traits, device: DeviceInfo) -> Refusal | None:
    """Return what no PyTorch has. The rest depends on its release, and is for it to refuse."""
    if case.op not in _GEMMS:
        return Refusal(f"torch has no {case.op}", "use backends: auto")
    if case.scaling != "none" and not case.precision.a.takes_scales:
        return _SCALING_NEEDS_FP8
    return None


def _function_rule(case: Traits, device: DeviceInfo) -> Refusal | None:
    """Return what no user's function is given. Planning never looks at the function itself."""
    if case.op not in _GEMMS:
        return Refusal(f"a function of your own cannot run {case.op}", "use backends: auto")
    if "C" in case.trans:
        return Refusal(
            "a function of your own cannot take conjugated operands", "write T for C in trans"
        )
    return None


class _LimitsTable(Table[Limits]):
    """The built-in backends' limits. Looking up a user's function gives those of any function."""

    def __missing__(self, name: str) -> Limits:  # type: ignore[override]
        if not is_function(name):
            super().__missing__(name)
        return Limits(_function_rule, group_ways=())


_SOLUTION_INDEX = AlgorithmForm(
    lambda token: isinstance(token, int) and -(2**31) <= token < 2**31,
    "a solution index, a signed 32-bit number",
)
_NINE_NUMBERS = AlgorithmForm(
    lambda token: re.fullmatch(r"-?\d+(:-?\d+){8}", str(token)) is not None,
    "nine numbers joined by colons, as a result or a tuning table gives them",
)
_COLUMNS = AlgorithmForm(
    _is_skinny_algorithm,
    f"the columns of a block's tile, from 1 to {SKINNY_MOST_COLUMNS}, or a thread's rows and "
    "columns, such as 2:8",
)

LIMITS = _LimitsTable(
    "limits for the backend",
    {
        "hipblaslt": Limits(
            _hipblaslt_rule, _SOLUTION_INDEX, alternative="rocblas", group_ways=WAY_NAMES
        ),
        "rocblas": Limits(_rocblas_rule, _SOLUTION_INDEX, alternative="hipblaslt"),
        "cublaslt": Limits(_cublaslt_rule, _NINE_NUMBERS, alternative="cublas"),
        "cublas": Limits(_cublas_rule, alternative="cublaslt", group_ways=WAY_NAMES),
        "numpy": Limits(_numpy_rule, group_ways=("loop",)),
        "skinny": Limits(_skinny_rule, _COLUMNS),
        "torch": Limits(_torch_rule, group_ways=()),
    },
)
