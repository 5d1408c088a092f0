"""Library builds as other tools name them, and the tuning rows that hold for one."""

import re
from collections.abc import Sequence

from runner.errors import InputError
from runner.formats.base import Destination, LineError
from runner.model.problem import Problem
from runner.model.tuning import EMPTY_REVISION, TunedRow

LeftOut = list[tuple[Problem, str]]

_PACKED_VERSION = re.compile(r"([0-9]{3,7})(-.*)?")
_DOTTED_VERSION = re.compile(r"([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}))?(?:[-.](.*))?")


def hipblaslt_build(text: str) -> str:
    """As our logs name it: ``100200-2a3887e159`` is ``1.2.0-2a3887e159``."""
    if not (match := _PACKED_VERSION.fullmatch(text)):
        return text
    number = int(match[1])
    return f"{number // 100_000}.{number // 100 % 1000}.{number % 100}{match[2] or ''}"


def cublaslt_build(text: str) -> str:
    """As our logs name it: ``130100`` is ``13.1.0``."""
    if not re.fullmatch(r"[0-9]{5,6}", text):
        return text
    number = int(text)
    return f"{number // 10_000}.{number // 100 % 100}.{number % 100}"


def rocblas_build(text: str) -> str:
    """As rocBLAS names itself. Older PyTorch puts a hyphen before the revision."""
    return re.sub(r"^(\d+\.\d+\.\d+)-", r"\1.", text)


def version_of(build: str | None) -> tuple[int, int, int] | None:
    match = _DOTTED_VERSION.match(build or "")
    return (int(match[1]), int(match[2]), int(match[3] or 0)) if match else None


def revision_of(build: str) -> str | None:
    """The git revision: empty for a build from outside git, and None where it is not stated.

    hipBLASLt's tuning files name a build by that alone.
    """
    if build == EMPTY_REVISION:
        return ""
    match = _DOTTED_VERSION.fullmatch(build)
    return match[4] if match else build


def arch_of(reported: str) -> str:
    return reported.partition(":")[0].strip().lower()


def solution_index(index: int) -> int:
    if not -(2**31) <= index < 2**31:
        raise LineError("the solution index does not fit 32 bits")
    return index


def rows_for(
    rows: Sequence[TunedRow], backends: Sequence[str], to: Destination
) -> tuple[list[TunedRow], LeftOut]:
    """The rows that name a kernel of one architecture and of one build of each backend."""
    ours = [row for row in rows if row.backend in backends]
    arch = to.arch or _only({row.arch for row in ours}, "architectures", "--arch")
    ours = [row for row in ours if row.arch in (arch, None)]
    if not to.libraries:
        for backend in backends:
            builds = {row.library for row in ours if row.backend == backend}
            _only(builds, f"builds of {backend}", "--library")
    kept: dict[Problem, TunedRow] = {}
    left_out = []
    for row in rows:
        if row.backend not in backends:
            reason = f"the choice is {row.backend}, and this file holds {' and '.join(backends)}"
        elif row.arch not in (arch, None):
            reason = f"it was tuned on {row.arch}, not {arch}"
        elif to.libraries and not any(_same_build(row, build) for build in to.libraries):
            reason = (
                f"it is stale: it was tuned with {row.backend} {row.library}, "
                "and an index holds for one build only"
            )
        elif row.problem.op != "gemm":
            reason = "the file holds GEMMs only"
        elif row.n_batch not in (None, row.problem.n):
            reason = f"the choice splits n into batches of {row.n_batch}"
        elif not isinstance(row.algorithm, int):
            reason = "the choice is the library's default, which needs no entry"
        elif kept.setdefault(row.problem, row) is not row:
            kept[row.problem], reason = row, "a later row has the same problem"
        else:
            continue
        left_out.append((row.problem, reason))
    return list(kept.values()), left_out


def _only(values: set[str | None], what: str, flag: str) -> str | None:
    known = sorted(value for value in values if value)
    if len(known) > 1:
        raise InputError(
            f"the table has rows for several {what}: {', '.join(known)}. Choose one with {flag}."
        )
    return known[0] if known else None


def _same_build(row: TunedRow, stated: str) -> bool:
    """A row from a file that names no build is taken at the user's word."""
    if row.library is None:
        return True
    build = (hipblaslt_build if row.backend == "hipblaslt" else rocblas_build)(stated)
    if build == row.library:
        return True
    mine, theirs = version_of(row.library), version_of(build)
    if mine and theirs:
        return mine == theirs and None in (revision_of(row.library), revision_of(build))
    return revision_of(row.library) == revision_of(build)


class Keys:
    """A file matches on less than a whole problem, so two rows can claim one entry."""

    def __init__(self, left_out: LeftOut) -> None:
        self._owners: dict[object, TunedRow] = {}
        self._left_out = left_out

    def claim(self, key: object, row: TunedRow) -> bool:
        owner = self._owners.setdefault(key, row)
        if owner is not row:
            reason = "the file cannot tell it from an earlier row, whose kernel it will get"
            self._left_out.append((row.problem, reason))
        return owner is row
