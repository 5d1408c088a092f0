"""What measuring needs from a backend: list the algorithms for a case, and bind one."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from runner.devices.base import Launch
from runner.devices.elements import dtype_of
from runner.errors import UnsupportedError
from runner.model.case import Case, Token
from runner.model.precision import TYPES


@dataclass(frozen=True, slots=True)
class Algorithm:
    #: None where the library does not say what it chose.
    token: Token | None = None
    workspace_bytes: int | None = None
    #: The backend's own description of it.
    data: Any = None


@dataclass(frozen=True, slots=True)
class Addresses:
    """Device addresses. 0 stands for an operand that the problem does not have."""

    a: int
    b: int
    c: int
    d: int
    bias: int = 0
    a_scale: int = 0
    b_scale: int = 0
    d_scale: int = 0
    workspace: int = 0


class Call(ABC):
    """One case on one backend. Any method, and any launch, may raise UnsupportedError."""

    #: Whether the library reads C from the memory that it writes D to.
    in_place = False

    def __init__(self, case: Case) -> None:
        self.case, self.problem = case, case.problem
        self.c_type = case.problem.precision.out_type

    @abstractmethod
    def default(self) -> Algorithm:
        """The library's own choice within the case's workspace."""

    def find(self, token: Token) -> Algorithm:
        """That algorithm, once the library has accepted it for this problem and workspace."""
        raise UnsupportedError(f"{self.case.backend} offers no choice of algorithm here")

    def candidates(self) -> list[Algorithm]:
        """What a search should try beside the default, the library's favourites first."""
        return []

    def neighbours(self, algorithm: Algorithm) -> list[Algorithm]:
        """Algorithms that differ from this one in a single setting."""
        return []

    def kernel(self, algorithm: Algorithm) -> str | None:
        return None

    def tile(self, algorithm: Algorithm) -> tuple[int, int] | None:
        """The rows and columns of D that one block computes, where the library says."""
        return None

    def flags(self, algorithm: Algorithm) -> list[str]:
        """Where the library cannot be held to what the case asks."""
        return []

    @abstractmethod
    def bind(
        self, algorithm: Algorithm, copies: Sequence[Addresses], alpha: complex, beta: complex
    ) -> list[Launch]:
        """One launch for each copy, its arguments converted. Copies differ in A to D alone."""

    def close(self) -> None:  # noqa: B027
        """Release descriptors. No launch may be used afterwards."""

    def fitting(self, algorithm: Algorithm) -> Algorithm:
        limit = self.case.workspace_bytes
        if (algorithm.workspace_bytes or 0) > limit:
            raise UnsupportedError(
                f"it needs {algorithm.workspace_bytes} bytes of workspace, and the limit is {limit}"
            )
        return algorithm

    @property
    def forbids_narrow_reduction(self) -> bool:
        """Whether partial sums in the output type would be narrower than the case allows."""
        types = self.problem.precision
        narrower = TYPES[types.out_type].nbytes(1) < TYPES[types.scalar_type].nbytes(1)
        return narrower and not self.case.narrow_reduction


class Backend(Protocol):
    """Opened on one device, whose stream it shares."""

    @property
    def version(self) -> str: ...

    def prepare(self, case: Case, addresses: Addresses) -> Call:
        """Libraries choose by pointers and alignment too. The memory need not be filled yet."""


def scalar(value: complex, type_name: str) -> Any:
    """Alpha or beta in host memory, as the library reads it."""
    number = value if TYPES[type_name].part else value.real
    data = np.array(number).astype(dtype_of(type_name)).tobytes()
    return ctypes.create_string_buffer(data, 16)


def solution_index(token: Token) -> int:
    if not isinstance(token, int) or not -(2**31) <= token < 2**31:
        raise UnsupportedError("a solution index is a signed 32-bit number")
    return token
