"""A backend's answer for a case, and the table's doubts about one that it accepts."""

import re
from dataclasses import dataclass, replace

from runner.model.device import DeviceInfo
from runner.model.precision import Precision, portable
from runner.model.problem import Problem
from runner.planning.architectures import Architecture, architecture_of, table


@dataclass(frozen=True, slots=True)
class Support:
    """One backend's answer."""

    backend: str
    #: Why it cannot run the case. None if it can, as far as the table knows.
    reason: str | None = None
    notes: tuple[str, ...] = ()
    #: The library may well have no kernel, so ``auto`` tries the others first.
    doubtful: bool = False
    #: It has only a handful of kernels for the case, where the vendor's other library has many.
    few_kernels: bool = False


def accepted(backend: str, problem: Problem, device: DeviceInfo) -> Support:
    """The verdict on a case that is planned, with a note wherever the library may yet refuse."""
    row = architecture_of(device)
    support = Support(backend)
    if not row.known:
        note = f"{row.name} is not in the architecture table, so the library decides"
        return replace(support, notes=(note,))
    support = _noting(support, row.libraries.get(backend, "yes"), row.name, device)
    if backend == "hipblaslt":
        for key in _keys(problem):
            status = row.hipblaslt_types.get(key, "yes")
            support = _noting(support, status, f"{key} on {row.name}", device)
            # Even where it has come to have these types, rocBLAS has had them for longer.
            support = replace(support, doubtful=support.doubtful or status != "yes")
        for subject in _hipblaslt_gaps(problem, row):
            support = _noting(support, "no", subject, device)
    sparse = [key for key in _keys(problem) if key in row.few_kernels.get(backend, ())]
    if sparse and problem.op == "gemm":
        note = f"{backend} is known to have only a handful of kernels for {sparse[0]} on {row.name}"
        support = replace(support, notes=(*support.notes, note), few_kernels=True)
    if problem.precision.compute_type == "tf32" and "tf32" not in row.features:
        how = "emulates TF32" if "tf32_emulated" in row.features else "has no TF32"
        note = f"{row.name} {how}; a result computed in fp32 gets the flag tf32_as_fp32"
        support = replace(support, notes=(*support.notes, note))
    return support


def needs_64_bits(problem: Problem) -> bool:
    """Whether a size or a leading dimension is too large for a signed 32-bit number."""
    sizes = problem.m, problem.n, problem.k, problem.batch
    return max(*sizes, problem.lda, problem.ldb, problem.ldc, problem.ldd) >= 2**31


def _hipblaslt_gaps(problem: Problem, row: Architecture) -> list[str]:
    """What the problem asks, beyond its types, that hipBLASLt is not known to have."""
    kind, with_trans = _keys(problem)
    gaps = []
    epilogues = row.hipblaslt_epilogues.get(kind)
    if epilogues is not None and problem.epilogue not in ("none", *epilogues):
        gaps.append(f"{kind} with epilogue {problem.epilogue} on {row.name}")
    scaled = row.hipblaslt_row_scales
    if scaled is not None and problem.scaling == "row" and with_trans not in scaled:
        gaps.append(f"{with_trans} with row scales on {row.name} (only for {', '.join(scaled)})")
    if needs_64_bits(problem):
        gaps.append("a size or leading dimension of 2^31 or more")
    return gaps


def _keys(problem: Problem) -> tuple[str, str]:
    """The two ways in which the table can name a problem: by its types, or with its transposes."""
    kind = _type_key(problem.precision)
    return kind, f"{kind} {problem.trans}"


def _type_key(types: Precision) -> str:
    """The precision as the table spells it."""
    if types.is_complex:
        return "complex"
    if types.compute_type == "fp16":
        return "fp16/fp16"
    usual_output = types.out_type == Precision.of(types.a_type).out_type
    return types.name if usual_output else f"{types.name}>{portable(types.out_type)}"


def _noting(support: Support, status: str, subject: str, device: DeviceInfo) -> Support:
    """Add what the table says of ``subject``, unless the installed version settles it."""
    backend, too_old = support.backend, False
    if status == "yes":
        return support
    if status == "no":
        note = f"{backend} is not known to have kernels for {subject}"
    elif status == "some":
        note = f"only some builds of {backend} have kernels for {subject}"
    else:
        needed = table()["releases"][backend][status]
        note = f"{subject} needs {backend} {needed} (ROCm {status}) or later"
        if installed := _version(device.libraries.get(backend, "")):
            if installed >= _version(needed):
                return support
            note, too_old = f"{note}, and this is {device.libraries[backend]}", True
    notes = (*support.notes, f"{note}; the library decides")
    return replace(support, notes=notes, doubtful=support.doubtful or too_old)


def _version(text: str) -> tuple[int, ...]:
    match = re.match(r"(\d+)\.(\d+)", text)
    return (int(match[1]), int(match[2])) if match else ()
