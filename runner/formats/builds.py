"""Library builds and architectures, as other tools name them."""

import re

from runner.formats.base import LineError
from runner.model.tuning import EMPTY_REVISION

_PACKED_VERSION = re.compile(r"([0-9]{3,7})(-.*)?")
_DOTTED_VERSION = re.compile(r"([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}))?(?:[-.](.*))?")


def hipblaslt_build(text: str) -> str:
    """Return a build as our logs name it: ``1.2.0-2a3887e159`` for ``100200-2a3887e159``."""
    if not (match := _PACKED_VERSION.fullmatch(text)):
        return text
    number = int(match[1])
    return f"{number // 100_000}.{number // 100 % 1000}.{number % 100}{match[2] or ''}"


def cublaslt_build(text: str) -> str:
    """Return a build as our logs name it: ``13.1.0`` for ``130100``."""
    if not re.fullmatch(r"[0-9]{5,6}", text):
        return text
    number = int(text)
    return f"{number // 10_000}.{number // 100 % 100}.{number % 100}"


def rocblas_build(text: str) -> str:
    """Return a build as rocBLAS names it. Older PyTorch puts a hyphen before the revision."""
    return re.sub(r"^(\d+\.\d+\.\d+)-", r"\1.", text)


def version_of(build: str | None) -> tuple[int, int, int] | None:
    """Return a build's major, minor and patch numbers, or None if it states none."""
    match = _DOTTED_VERSION.match(build or "")
    return (int(match[1]), int(match[2]), int(match[3] or 0)) if match else None


def revision_of(build: str) -> str | None:
    """Return the git revision: empty for a build from outside git, or None if it is not stated.

    hipBLASLt's tuning files name a build by that alone.
    """
    if build == EMPTY_REVISION:
        return ""
    match = _DOTTED_VERSION.fullmatch(build)
    return match[4] if match else build


def arch_of(reported: str) -> str:
    """Return an architecture without its features: ``gfx942`` for ``gfx942:xnack-``."""
    return reported.partition(":")[0].strip().lower()


def solution_index(index: int) -> int:
    """Return the index. Raises LineError if no library could have given it."""
    if not -(2**31) <= index < 2**31:
        raise LineError("the solution index does not fit 32 bits")
    return index
