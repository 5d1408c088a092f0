"""Which backend can run a case on a device, and if none can, what to change."""

import re

from runner.model.backends import backends_of
from runner.model.case import Case, Token
from runner.model.device import DeviceInfo
from runner.model.precision import portable
from runner.model.problem import Problem
from runner.planning.architectures import architecture_of, fp8_family
from runner.planning.caveats import Support, accepted, needs_64_bits
from runner.planning.validity import FULL_PRECISIONS, why_invalid

SKINNY_LARGEST_SIDE = 384
SKINNY_MOST_COLUMNS = 4096

_LT = {"amd": "hipblaslt", "nvidia": "cublaslt"}
_PLAIN = {"amd": "rocblas", "nvidia": "cublas"}


def backends_for(problem: Problem, device: DeviceInfo) -> list[str]:
    """Every backend that can run the problem, best first, with skinny last."""
    family = fp8_family(device)
    case = Case(problem.in_family(family) if family else problem)
    return [
        support.backend for support in support_by_backend(case, device) if support.reason is None
    ]


def support_by_backend(case: Case, device: DeviceInfo) -> list[Support]:
    """The answer of each backend of this kind of device, best first. FP8 must be resolved."""
    shared = why_invalid(case.problem) or _beyond_device(case, device) or _bad_split(case)
    answers = [
        Support(backend, shared) if shared else _support(backend, case, device)
        for backend in backends_of(device.kind)
    ]
    return sorted(answers, key=lambda answer: (answer.backend == "skinny", answer.doubtful))


def signature(case: Case) -> tuple[object, ...]:
    """All that :func:`verdicts` reads of a case. A large sweep has only a few signatures."""
    problem = case.problem
    return (
        *(problem.op, problem.trans, problem.precision, problem.epilogue, problem.scaling),
        *(problem.batch > 1, _is_narrow(problem), _needs_separate_output(problem)),
        *(case.memory, case.algorithm, is_split(case), needs_64_bits(problem)),
    )


def is_split(case: Case) -> bool:
    return case.n_batch is not None and case.n_batch < case.problem.n


def can_split(problem: Problem) -> bool:
    return problem.op == "gemm" and problem.batch == 1 and problem.scaling != "row"


def bad_algorithm(backend: str, algorithm: Token | None) -> str | None:
    """Why this cannot name one of the backend's algorithms, whatever the library's build."""
    if algorithm is None:
        return None
    if backend in ("rocblas", "hipblaslt"):
        fits = isinstance(algorithm, int) and -(2**31) <= algorithm < 2**31
        form = "a solution index, a signed 32-bit number"
    elif backend == "cublaslt":
        fits = re.fullmatch(r"-?\d+(:-?\d+){8}", str(algorithm)) is not None
        form = "nine numbers joined by colons, as a result or a tuning table gives them"
    elif backend == "skinny":
        fits = isinstance(algorithm, int) and 1 <= algorithm <= SKINNY_MOST_COLUMNS
        form = f"the columns that a block works on, from 1 to {SKINNY_MOST_COLUMNS}"
    else:
        other = ", or use cublaslt" if backend == "cublas" else ""
        return f"{backend} cannot pin an algorithm; leave algorithm out{other}"
    return None if fits else f"algorithm {algorithm} is not one of {backend}'s; give {form}"


def _is_narrow(problem: Problem) -> bool:
    return problem.m <= SKINNY_LARGEST_SIDE and problem.k <= SKINNY_LARGEST_SIDE


def _needs_separate_output(problem: Problem) -> bool:
    differs = problem.ldc != problem.ldd or problem.stride_c != problem.stride_d
    return differs and problem.reads_c


def _beyond_device(case: Case, device: DeviceInfo) -> str | None:
    if device.kind == "cpu":
        managed = case.memory == "managed"
        return "the CPU has no managed memory; use memory: device" if managed else None
    row, types = architecture_of(device), case.problem.precision
    if not types.a.is_fp8:
        return None
    if row.fp8 is None:
        has_it = "gfx94x, gfx950 or gfx12" if device.kind == "amd" else "sm89 or newer"
        return f"{row.name} has no FP8, which needs {has_it}; use bf16, fp16 or int8 here"
    family = types.a_type.partition("_")[2]
    if family != row.fp8 and (row.known or device.kind == "nvidia"):
        return (
            f"{row.name} has {row.fp8.upper()} FP8, not {family.upper()} ({types.a_type}); "
            f"write {portable(types.a_type)}, which means the device's own family"
        )
    return None


def _bad_split(case: Case) -> str | None:
    if is_split(case) and not can_split(case.problem):
        return "n_batch splits only a gemm with batch 1 and no row scaling; leave n_batch out"
    return None


def _support(backend: str, case: Case, device: DeviceInfo) -> Support:
    row = architecture_of(device)
    if row.libraries.get(backend) == "no":
        reason = f"{backend} has no kernels for {row.name}"
        plain, needs = _PLAIN[device.kind], "it needs CDNA, gfx11 or gfx12"
        usable = _beyond_plain(plain, case.problem, device) is None
        return Support(backend, f"{reason}; use {plain}" if usable else f"{reason} ({needs})")
    if backend in device.missing:
        return Support(backend, f"{backend} is not available: {device.missing[backend]}")
    if backend in _PLAIN.values():
        limit = _beyond_plain(backend, case.problem, device)
    elif backend in _LT.values():
        limit = _beyond_lt(backend, case.problem, device)
    else:
        limit = _beyond_skinny(case.problem) if backend == "skinny" else None
    if refusal := limit or bad_algorithm(backend, case.algorithm):
        return Support(backend, refusal)
    return accepted(backend, case.problem, device)


def _beyond_plain(backend: str, problem: Problem, device: DeviceInfo) -> str | None:
    lt = _LT[device.kind]
    has_lt = architecture_of(device).libraries.get(lt) != "no"
    instead = f"use {lt}" if has_lt else "leave that out on this device"
    if problem.precision.a.is_fp8:
        return f"{backend} has no FP8; {instead}"
    if problem.epilogue != "none":
        return f"{backend} has no epilogues ({problem.epilogue}); {instead}"
    if problem.scaling != "none":
        return "scaling is for FP8 inputs only; set scaling to none"
    if problem.precision.out_type == "int8":
        return f"{backend} writes int8 products only as int32, not int8; {instead}"
    if backend == "cublas" and problem.op != "gemm" and problem.batch > 1:
        return f"cublas has no batched {problem.op}; use batch 1"
    if backend == "cublas" and _needs_separate_output(problem):
        return (
            "cublas overwrites C, so with a beta it needs ldd = ldc and stride_d = stride_c; "
            "make them equal, or use cublaslt"
        )
    return None


def _beyond_lt(backend: str, problem: Problem, device: DeviceInfo) -> str | None:
    types, row = problem.precision, architecture_of(device)
    if problem.op != "gemm":
        return f"{backend} has no {problem.op}; use {_PLAIN[device.kind]}"
    if not types.a.is_fp8:
        scaled = problem.scaling != "none"
        return "scaling is for FP8 inputs only; set scaling to none" if scaled else None
    if backend == "cublaslt" and types.name == "bf8":
        return "cublaslt cannot multiply bf8 by bf8 (E5M2); use fp8, fp8_bf8 or bf8_fp8"
    if row.fp8_tn_only and problem.trans != "TN":
        return (
            f"FP8 on {row.name} runs only as TN, not {problem.trans}; "
            "use trans: TN (NT with layout: row)"
        )
    return None


def _beyond_skinny(problem: Problem) -> str | None:
    needs = {
        "op gemm": problem.op == "gemm",
        "fp32 or fp64": problem.precision in FULL_PRECISIONS,
        "trans NN or TN": problem.trans in ("NN", "TN"),
        f"m and k of at most {SKINNY_LARGEST_SIDE}": _is_narrow(problem),
        "batch 1": problem.batch == 1,
        "no epilogue or scaling": problem.epilogue == problem.scaling == "none",
    }
    unmet = [need for need, met in needs.items() if not met]
    return f"skinny needs {', and '.join(unmet)}; use backends: auto" if unmet else None
