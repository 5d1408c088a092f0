"""hipBLASLt and cuBLASLt: the same calls with other numbers, so the logic is written once."""

import contextlib
import ctypes
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from runner.backends.base import Addresses, Algorithm, Call, scalar
from runner.backends.scale_layouts import (
    ROW_MAJOR,
    SCALE_ALIGNMENT,
    ScaleCopies,
    ScaleLayout,
    layouts_text,
)
from runner.devices.base import Launch
from runner.devices.gpu import Gpu
from runner.devices.native import Library
from runner.errors import UnsupportedError
from runner.model.case import Case, Token

#: These numbers are the same in both libraries.
EPILOGUES = {"none": 1, "relu": 2, "bias": 4, "bias_relu": 6, "gelu": 32, "bias_gelu": 36}
PREF_MAX_WORKSPACE_BYTES = 1
SCALE_OUTER_VEC_32F = 3


@dataclass(frozen=True, slots=True)
class Dialect:
    """One library's prefix for its functions, and the numbers of its enums."""

    prefix: str
    statuses: Mapping[int, str]
    unsupported: tuple[int, ...]
    out_of_memory: tuple[int, ...]
    types: Mapping[str, int]
    compute_types: Mapping[str, int]
    operations: Mapping[str, int]
    #: Attribute numbers, by the end of their names in the vendor's header.
    descriptor: Mapping[str, int]
    layout: Mapping[str, int]
    #: The heuristic's result struct, with ``algo``, ``workspace_bytes`` and ``state``.
    result: Any


class ScaleMode(NamedTuple):
    """One input's block scales: the library's number for their kind, and their order."""

    number: int
    layout: ScaleLayout


def result_struct(algo_bytes: int) -> Any:
    """Return the ctypes class of a heuristic's result, for an algo struct of this size."""
    fields = [
        ("algo", ctypes.c_uint64 * (algo_bytes // 8)),
        ("workspace_bytes", ctypes.c_size_t),
        ("state", ctypes.c_int32),
        ("waves", ctypes.c_float),
        ("reserved", ctypes.c_int32 * 4),
    ]
    return type("HeuristicResult", (ctypes.Structure,), {"_fields_": fields})


class Lt:
    """hipBLASLt or cuBLASLt on one device."""

    def __init__(self, device: Gpu, dialect: Dialect, library_name: str) -> None:
        self.device, self.dialect = device, dialect
        self.library = Library(
            device.runtime.library(library_name),
            dialect.statuses,
            dialect.unsupported,
            dialect.out_of_memory,
        )

    @cached_property
    def handle(self) -> int:
        return self.library.create(f"{self.dialect.prefix}Create", "")


class LtCall(Call):
    """A matmul, with the descriptors and layouts that it owns."""

    def __init__(self, backend: Lt, case: Case, addresses: Addresses) -> None:
        super().__init__(case)
        self.backend, self.dialect, self.library = backend, backend.dialect, backend.library
        self.addresses = addresses
        self.scale_type = case.problem.precision.scalar_type
        self._owned = contextlib.ExitStack()
        #: The matmul descriptors, by the addresses that they point at.
        self._descriptors: dict[tuple[int, ...], int] = {}
        if case.problem.operation.grouped:
            raise UnsupportedError(f"{case.backend} has no grouped call")
        # Refused here by name, since later the lack would read as a lack of kernels.
        self._epilogue = self.look_up(EPILOGUES, "epilogue", case.problem.epilogue)
        for role, operand in self.operands.items():
            if not role.endswith("_scale"):  # A scale's type follows from its mode.
                self.type_number(operand.type)

    @abstractmethod
    def token_of(self, algo: bytes) -> Token: ...

    @abstractmethod
    def row_scale_attributes(self, addresses: Addresses) -> dict[str, Any]:
        """Return the attributes that give each row of op(A) and column of op(B) a scale."""

    @abstractmethod
    def block_scale_modes(self) -> tuple[ScaleMode, ScaleMode]:
        """Return the modes of A's and B's block scales. Raises UnsupportedError if it has none."""

    def scale_layout(self, algorithm: Algorithm) -> str | None:
        if not self.problem.has_block_scales:
            return None
        return layouts_text([mode.layout for mode in self.block_scale_modes()])

    def preferences(self) -> dict[int, Any]:
        """Return the preference attributes, apart from the workspace limit."""
        return {}

    def default(self) -> Algorithm:
        # Some builds offer algorithms past the limit, and then fault on them. Ask again for more.
        for count in (1, 64):
            if found := self.heuristics(count, self.case.workspace_bytes):
                return found[0]
        raise UnsupportedError(
            f"{self.case.backend} has no kernel for {self._asked_for()} "
            f"within {self.case.workspace_bytes} bytes of workspace on this device; "
            "try another backend, other types or more workspace"
        )

    def heuristics(self, count: int, limit_bytes: int) -> list[Algorithm]:
        """Return up to ``count`` algorithms within the limit, the library's favourite first."""
        preference = self._create("MatmulPreference", "")
        limits = {PREF_MAX_WORKSPACE_BYTES: ctypes.c_uint64(limit_bytes), **self.preferences()}
        for attribute, value in limits.items():
            self._set("MatmulPreference", preference, attribute, value)
        results, returned = (self.dialect.result * count)(), ctypes.c_int32()
        with contextlib.suppress(UnsupportedError):  # cuBLASLt's way to return none.
            self.library.call(
                f"{self.dialect.prefix}MatmulAlgoGetHeuristic",
                "pppppppipp",
                *(self.backend.handle, self.descriptor, *self.layouts, preference),
                *(count, results, ctypes.byref(returned)),
            )
        return [
            self.algorithm(bytes(result.algo), result.workspace_bytes)
            for result in results[: returned.value]
            if result.state == 0 and result.workspace_bytes <= limit_bytes
        ]

    def algorithm(self, algo: bytes, workspace_bytes: int) -> Algorithm:
        return Algorithm(self.token_of(algo), workspace_bytes, algo)

    def algo_struct(self, algo: bytes) -> Any:
        return (ctypes.c_uint64 * (len(algo) // 8)).from_buffer_copy(algo)

    def bind(
        self, algorithm: Algorithm, copies: Sequence[Addresses], alpha: complex, beta: complex
    ) -> list[Launch]:
        copies = self._scale_copies.rearranged(copies)
        a_layout, b_layout, c_layout, d_layout = self.layouts
        scalars = scalar(alpha, self.scale_type), scalar(beta, self.scale_type)
        algo = self.algo_struct(algorithm.data)
        handle, stream = self.backend.handle, self.backend.device.stream
        calls = [
            (
                *(handle, self._descriptor_for(copy), scalars[0]),
                *(copy.a, a_layout, copy.b, b_layout),
                *(scalars[1], self._c_address(copy), c_layout, copy.d, d_layout, algo),
                *(copy.workspace, self.case.workspace_bytes, stream),
            )
            for copy in copies
        ]
        return self.library.bind_each(f"{self.dialect.prefix}Matmul", "ppppppppppppppzp", calls)

    def close(self) -> None:
        self._owned.close()

    @cached_property
    def descriptor(self) -> int:
        """The descriptor for choosing algorithms. Its scales are never read."""
        at = self.addresses
        a_scale, b_scale = (each - each % SCALE_ALIGNMENT for each in (at.a_scale, at.b_scale))
        return self._descriptor_for(replace(at, a_scale=a_scale, b_scale=b_scale))

    @cached_property
    def _scale_copies(self) -> ScaleCopies:
        roles = [role for role in ("a_scale", "b_scale") if role in self.operands]
        layouts = dict.fromkeys(roles, ROW_MAJOR)
        if self.problem.has_block_scales:
            modes = self.block_scale_modes()
            layouts = {role: mode.layout for role, mode in zip(roles, modes, strict=True)}
        copies = ScaleCopies(self.backend.device, self.operands, layouts)
        self._owned.callback(copies.close)
        return copies

    @cached_property
    def layouts(self) -> tuple[int, ...]:
        """The layouts of A, B, C and D. A C that is not read is laid out like D."""
        types = self.problem.precision
        names = ("a", "b", "c" if self.problem.reads_c else "d", "d")
        kinds = (types.a_type, types.b_type, self.c_type, types.out_type)
        return tuple(map(self._layout, names, kinds))

    def type_number(self, name: str) -> int:
        return self.look_up(self.dialect.types, "type", name)

    def _c_address(self, addresses: Addresses) -> int:
        """Return C's address, or D's for a C that is not read, where their types agree.

        hipBLASLt refuses a null C even when beta is 0.
        """
        same_type = self.c_type == self.problem.precision.out_type
        return addresses.c or (addresses.d if same_type else 0)

    def _layout(self, operand: str, type_name: str) -> int:
        stored = self.problem.layout(operand)
        if stored.batch >= 2**31:
            raise UnsupportedError(f"{self.case.backend} counts batches in 32 bits")
        layout = self._create(
            "MatrixLayout", "izzq", self.type_number(type_name), stored.rows, stored.cols, stored.ld
        )
        if stored.batch > 1:
            numbers = self.dialect.layout
            self._set("MatrixLayout", layout, numbers["BATCH_COUNT"], ctypes.c_int32(stored.batch))
            stride = ctypes.c_int64(stored.stride)
            self._set("MatrixLayout", layout, numbers["STRIDED_BATCH_OFFSET"], stride)
        return layout

    def _descriptor_for(self, at: Addresses) -> int:
        """Return the matmul descriptor for these addresses' bias and scales. Each is made once."""
        key = at.a_scale, at.b_scale, at.d_scale, at.bias
        if key not in self._descriptors:
            self._descriptors[key] = self._describe(at)
        return self._descriptors[key]

    def _describe(self, addresses: Addresses) -> int:
        """Return a new matmul descriptor, which points at these addresses' bias and scales."""
        problem, dialect = self.problem, self.dialect
        attributes: dict[str, Any] = {
            "TRANSA": ctypes.c_int32(dialect.operations[problem.trans[0]]),
            "TRANSB": ctypes.c_int32(dialect.operations[problem.trans[1]]),
            "EPILOGUE": ctypes.c_uint32(self._epilogue),
        }
        # A pointer attribute is set through the address of a variable that holds it.
        if problem.has_bias:
            bias_type = self.type_number(problem.precision.bias_type)
            attributes["BIAS_POINTER"] = ctypes.c_uint64(addresses.bias)
            attributes["BIAS_DATA_TYPE"] = ctypes.c_int32(bias_type)
        attributes |= self._scale_attributes(addresses)
        if self.addresses.units:
            attributes["SM_COUNT_TARGET"] = ctypes.c_int32(self.addresses.units)
        if addresses.d_scale:
            attributes["D_SCALE_POINTER"] = ctypes.c_uint64(addresses.d_scale)
        compute_type = dialect.compute_types[problem.precision.compute_type]
        descriptor = self._create(
            "MatmulDesc", "ii", compute_type, self.type_number(self.scale_type)
        )
        for name, value in attributes.items():
            self._set("MatmulDesc", descriptor, dialect.descriptor[name], value)
        return descriptor

    def _scale_attributes(self, addresses: Addresses) -> dict[str, Any]:
        if self.problem.has_block_scales:
            a_mode, b_mode = (ctypes.c_int32(mode.number) for mode in self.block_scale_modes())
            return {"A_SCALE_MODE": a_mode, "B_SCALE_MODE": b_mode, **scale_pointers(addresses)}
        by_scaling: dict[str, Callable[[Addresses], dict[str, Any]]] = {
            "none": lambda addresses: {},
            "tensor": scale_pointers,
            "row": self.row_scale_attributes,
        }
        return self.look_up(by_scaling, "scaling", self.problem.scaling)(addresses)

    def _create(self, kind: str, signature: str, *arguments: int) -> int:
        """Return a new object of the library's, which ``close`` will destroy."""
        name = self.dialect.prefix + kind
        made = self.library.create(f"{name}Create", signature, *arguments)
        self._owned.callback(self.library.call, f"{name}Destroy", "p", made)
        return made

    def _set(self, kind: str, target: int, attribute: int, value: Any) -> None:
        self.library.call(
            f"{self.dialect.prefix}{kind}SetAttribute",
            "pipz",
            *(target, attribute, ctypes.byref(value), ctypes.sizeof(value)),
        )

    def _asked_for(self) -> str:
        """Return what the case asks of a kernel, for a message."""
        problem, types = self.problem, self.problem.precision
        words = [f"{types.a_type} x {types.b_type} to {types.out_type}", problem.trans]
        if problem.epilogue != "none":
            words.append(f"epilogue {problem.epilogue}")
        if problem.scaling != "none":
            words.append(f"{problem.scaling} scales")
        return f"{', '.join(words)} at these sizes"


def scale_pointers(addresses: Addresses, suffix: str = "") -> dict[str, Any]:
    return {
        f"A_SCALE_POINTER{suffix}": ctypes.c_uint64(addresses.a_scale),
        f"B_SCALE_POINTER{suffix}": ctypes.c_uint64(addresses.b_scale),
    }


def scale_vectors(addresses: Addresses) -> dict[str, Any]:
    mode = ctypes.c_int32(SCALE_OUTER_VEC_32F)
    return {"A_SCALE_MODE": mode, "B_SCALE_MODE": mode, **scale_pointers(addresses)}
