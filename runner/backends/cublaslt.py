"""cuBLASLt: its numbers, its version, and its configurable algorithms."""

import contextlib
import ctypes
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from runner.backends import cuda_numbers
from runner.backends.base import Addresses, Algorithm, Call, GroupSupport
from runner.backends.lt import Dialect, Lt, LtCall, ScaleMode, result_struct, scale_vectors
from runner.backends.scale_layouts import COLUMN_MAJOR, ROWS_PADDED_TO_4, TILES_128X4
from runner.devices.gpu import Gpu
from runner.errors import UnsupportedError
from runner.model.case import Case, Token
from runner.model.footprint import ALIGNMENT
from runner.model.problem import PROBLEM_SETTINGS, Problem, make_problem
from runner.model.scalings import CUBLASLT_COLUMNS

DIALECT = Dialect(
    prefix="cublasLt",
    statuses=cuda_numbers.STATUSES,
    unsupported=cuda_numbers.UNSUPPORTED,
    out_of_memory=cuda_numbers.OUT_OF_MEMORY,
    types=cuda_numbers.TYPES,
    compute_types=cuda_numbers.COMPUTE_TYPES,
    operations=cuda_numbers.OPERATIONS,
    descriptor={
        **{"TRANSA": 3, "TRANSB": 4, "EPILOGUE": 7, "BIAS_POINTER": 8, "BIAS_DATA_TYPE": 26},
        **{"A_SCALE_POINTER": 17, "B_SCALE_POINTER": 18, "D_SCALE_POINTER": 20},
        **{"A_SCALE_MODE": 31, "B_SCALE_MODE": 32, "SM_COUNT_TARGET": 15},
    },
    layout={"BATCH_COUNT": 5, "STRIDED_BATCH_OFFSET": 6},
    result=result_struct(64),
)
PREFERENCES = {
    "REDUCTION_SCHEME_MASK": 3,
    **{"MIN_ALIGNMENT_A_BYTES": 5, "MIN_ALIGNMENT_B_BYTES": 6},
    **{"MIN_ALIGNMENT_C_BYTES": 7, "MIN_ALIGNMENT_D_BYTES": 8},
}
#: An algorithm's settings, in the order of their attribute numbers and of a token's fields.
SETTINGS = (
    *("ID", "TILE_ID", "SPLITK_NUM", "REDUCTION_SCHEME", "CTA_SWIZZLING", "CUSTOM_OPTION"),
    *("STAGES_ID", "INNER_SHAPE_ID", "CLUSTER_SHAPE_ID"),
)
CAPABILITIES = {"CTA_SWIZZLING_SUPPORT": 2, "TILE_IDS": 6, "CUSTOM_OPTION_MAX": 7, "STAGES_IDS": 13}
SCALE_MODES = {
    "VEC16_UE4M3": ScaleMode(1, TILES_128X4),
    "VEC32_UE8M0": ScaleMode(2, TILES_128X4),
    "VEC128_32F": ScaleMode(4, COLUMN_MAJOR),
    "BLK128x128_32F": ScaleMode(5, ROWS_PADDED_TO_4),
}
#: For each block scaling, the modes of A and of B.
MODES_BY_SCALING = {
    "block": ("BLK128x128_32F", "VEC128_32F"),
    "block_1d": ("VEC128_32F", "VEC128_32F"),
    "mx": ("VEC32_UE8M0", "VEC32_UE8M0"),
    "nv": ("VEC16_UE4M3", "VEC16_UE4M3"),
}
_SCALING_SINCE = {"block": (12, 9), "block_1d": (12, 9), "mx": (12, 8), "nv": (12, 8)}
_REDUCE_IN_PLACE, _REDUCE_IN_COMPUTE_TYPE = 1, 2
_SPLITS = (1, 2, 3, 4, 5, 6, 8, 11, 12, 16, 22, 24, 32, 33, 44, 48, 64, 66, 96, 128, 132)
_CLUSTER_SHAPES = range(2, 24)
_MOST_CUSTOM_OPTIONS = 32
_MOST_TILES = 64

Settings = dict[str, int]


class CublasLt(Lt):
    """cuBLASLt on one device."""

    groups = GroupSupport(block_scale_columns=CUBLASLT_COLUMNS)

    def __init__(self, device: Gpu) -> None:
        super().__init__(device, DIALECT, "cublasLt")

    @property
    def version(self) -> str:
        return cuda_numbers.version_of(self.library, "cublasLtGetProperty")

    def prepare(self, case: Case, addresses: Addresses) -> Call:
        if case.problem.scaling == "row" and case.problem.precision.out.is_fp8:
            raise UnsupportedError("cuBLASLt has no row scales for FP8 output; use out_type: bf16")
        since = _SCALING_SINCE.get(case.problem.scaling)
        if since and tuple(map(int, self.version.split("."))) < since:
            raise UnsupportedError(
                f"scaling {case.problem.scaling} needs cuBLAS {since[0]}.{since[1]} or later, "
                f"and this is {self.version}"
            )
        return _CublasLtCall(self, case, addresses)


class _CublasLtCall(LtCall):
    def __init__(self, backend: Lt, case: Case, addresses: Addresses) -> None:
        super().__init__(backend, case, addresses)
        if self.problem.precision.out.takes_scales:
            self.c_type = "fp16"
        elif self.c_type == "int8":
            self.scale_type = "fp32"

    def token_of(self, algo: bytes) -> Token:
        struct, values = self.algo_struct(algo), []
        for attribute in range(len(SETTINGS)):
            value = _setting(attribute)
            self.library.call(
                "cublasLtMatmulAlgoConfigGetAttribute",
                "pipzp",
                *(struct, attribute, ctypes.byref(value), ctypes.sizeof(value), None),
            )
            values.append(value.value)
        return ":".join(map(str, values))

    def row_scale_attributes(self, addresses: Addresses) -> dict[str, Any]:
        return scale_vectors(addresses)

    def block_scale_modes(self) -> tuple[ScaleMode, ScaleMode]:
        a, b = self.look_up(MODES_BY_SCALING, "scaling", self.problem.scaling)
        return SCALE_MODES[a], SCALE_MODES[b]

    def preferences(self) -> dict[int, Any]:
        found = {}
        for name in "abcd":  # The heuristic assumes 256 bytes, which a split's remainder lacks.
            address = getattr(self.addresses, name) | ALIGNMENT
            attribute = PREFERENCES[f"MIN_ALIGNMENT_{name.upper()}_BYTES"]
            found[attribute] = ctypes.c_uint32(address & -address)
        if self.forbids_narrow_reduction:
            found[PREFERENCES["REDUCTION_SCHEME_MASK"]] = ctypes.c_uint32(_REDUCE_IN_COMPUTE_TYPE)
        return found

    def kernel(self, algorithm: Algorithm) -> str:
        """Return the token spelt out, since cuBLASLt names no kernels."""
        words = ("algo", "tile", "splitk", "reduction", "swizzle", "option", "stages", "inner")
        values = str(algorithm.token).split(":")
        return "_".join(map("".join, zip((*words, "cluster"), values, strict=True)))

    def must_repeat(self, algorithm: Algorithm) -> bool:
        # cuBLAS's "Results Reproducibility" covers cublasLtMatmul with the caller's workspace.
        # The parts of a reduction in place take turns, but the header names no order for them.
        in_place = _settings(algorithm.token)["REDUCTION_SCHEME"] == _REDUCE_IN_PLACE
        return not self.case.atomics and not in_place

    def find(self, token: Token) -> Algorithm:
        if not re.fullmatch(r"-?\d{1,9}(:-?\d{1,9}){8}", str(token)):
            raise UnsupportedError("cuBLASLt's algorithms are nine numbers joined by colons")
        listed = {algorithm.token: algorithm for algorithm in self._listed()}
        return listed.get(token) or self._checked(_settings(token))

    def candidates(self) -> list[Algorithm]:
        return list(self._offered)

    @cached_property
    def _offered(self) -> list[Algorithm]:
        """The heuristic's own algorithms, then those that it offers for sizes nearby.

        A tile works only with certain stages and clusters, so changing one setting misses them.
        """
        found = {each.token: each for each in self._listed()}
        for problem in _nearby(self.problem):
            other = _CublasLtCall(self.backend, replace(self.case, problem=problem), self.addresses)
            with contextlib.closing(other):
                offered = other.heuristics(32, self.case.workspace_bytes)
            for token in (each.token for each in offered if each.token not in found):
                with contextlib.suppress(UnsupportedError):
                    found[token] = self._checked(_settings(token))
        return list(found.values())

    def neighbours(self, algorithm: Algorithm) -> list[Algorithm]:
        options = min(self._capability(algorithm, "CUSTOM_OPTION_MAX")[0], _MOST_CUSTOM_OPTIONS)
        choices = {
            "CUSTOM_OPTION": range(options + 1),
            "CLUSTER_SHAPE_ID": _CLUSTER_SHAPES,
            "CTA_SWIZZLING": range(self._capability(algorithm, "CTA_SWIZZLING_SUPPORT")[0] + 1),
            "STAGES_ID": self._capability(algorithm, "STAGES_IDS"),
            "TILE_ID": self._tiles_to_try(algorithm),
        }
        changes = [
            {"SPLITK_NUM": split, "REDUCTION_SCHEME": _REDUCE_IN_COMPUTE_TYPE if split > 1 else 0}
            for split in _SPLITS
        ]
        changes += [{name: value} for name, values in choices.items() for value in values]
        settings, found = _settings(algorithm.token), []
        unchanged = self._configured(settings)
        for change in changes:
            with contextlib.suppress(UnsupportedError):
                self._require_allowed_reduction(settings | change)
                found.append(self._accepted(self._changed(unchanged, change)))
        return found

    def _tiles_to_try(self, algorithm: Algorithm) -> list[int]:
        """Return the algorithm's tiles, or of very many only those that the heuristic offers.

        Hopper's algorithms have hundreds. Each is a kernel to load, and the rest hardly ever win.
        """
        tiles = self._capability(algorithm, "TILE_IDS")
        if len(tiles) <= _MOST_TILES:
            return tiles
        offered = {_settings(each.token)["TILE_ID"] for each in self._offered}
        return [tile for tile in tiles if tile in offered]

    def _listed(self) -> list[Algorithm]:
        """Return the heuristic's answers under several workspace limits. Each adds some."""
        limit = self.case.workspace_bytes
        limits = sorted({min(limit, size) for size in (0, 2**20, 2**22, 2**25, limit)})
        found = {each.token: each for size in limits[::-1] for each in self.heuristics(32, size)}
        return list(found.values())

    def _checked(self, settings: Settings) -> Algorithm:
        """Return the algorithm with these settings, if the library accepts it for the problem."""
        self._require_allowed_reduction(settings)
        return self._accepted(self._configured(settings))

    def _require_allowed_reduction(self, settings: Settings) -> None:
        is_narrow = settings["REDUCTION_SCHEME"] & ~_REDUCE_IN_COMPUTE_TYPE
        if is_narrow and self.forbids_narrow_reduction:
            raise UnsupportedError("it sums in the output type; set narrow_reduction: true")

    def _configured(self, settings: Settings) -> bytes:
        """Return the library's struct for these settings, which may not suit the problem."""
        types, algo = self.problem.precision, self.algo_struct(bytes(64))
        names = (self.scale_type, types.a_type, types.b_type, self.c_type, types.out_type)
        self._ask(
            "cublasLtMatmulAlgoInit",
            "piiiiiiip",
            *(self.backend.handle, self.dialect.compute_types[types.compute_type]),
            *(*map(self.type_number, names), settings["ID"], algo),
        )
        return self._changed(bytes(algo), {name: settings[name] for name in SETTINGS[1:]})

    def _changed(self, algo: bytes, change: Settings) -> bytes:
        """Return a copy of an algorithm's struct with these of its settings changed."""
        struct = self.algo_struct(algo)
        for name, number in change.items():
            attribute = SETTINGS.index(name)
            value = _setting(attribute, number)
            self._ask(
                "cublasLtMatmulAlgoConfigSetAttribute",
                "pipz",
                *(struct, attribute, ctypes.byref(value), ctypes.sizeof(value)),
            )
        return bytes(struct)

    def _accepted(self, algo: bytes) -> Algorithm:
        """Return the algorithm, if the library accepts it for the problem and the workspace."""
        struct, result = self.algo_struct(algo), self.dialect.result()
        self._ask(
            "cublasLtMatmulAlgoCheck",
            "p" * 8,
            *(self.backend.handle, self.descriptor, *self.layouts, struct, ctypes.byref(result)),
        )
        return self.fitting(self.algorithm(bytes(struct), result.workspace_bytes))

    def _ask(self, name: str, signature: str, *arguments: Any) -> None:
        """Make a call that builds or checks an algorithm. Any failure is a refusal of it."""
        if self.library.status(name, signature, *arguments):
            raise UnsupportedError("cuBLASLt says that it does not suit this problem")

    def _capability(self, algorithm: Algorithm, name: str) -> list[int]:
        """Return the numbers that the library gives for one of an algorithm's capabilities."""

        def ask(values: Any, nbytes: int) -> None:
            self.library.call(
                "cublasLtMatmulAlgoCapGetAttribute",
                "pipzp",
                *(algo, CAPABILITIES[name], values, nbytes, ctypes.byref(size)),
            )

        algo, size = self.algo_struct(algorithm.data), ctypes.c_size_t()
        ask(None, 0)
        values = (ctypes.c_int32 * (size.value // 4))()
        if values:
            ask(values, size.value)
        return list(values)


def _nearby(problem: Problem) -> Iterator[Problem]:
    """Yield packed problems with one size halved or doubled, or further."""
    kept = (each.name for each in PROBLEM_SETTINGS if each.group != "storage")
    same = {name: getattr(problem, name) for name in kept}
    for factor, key in itertools.product((2, 0.5, 1.5, 0.75, 4, 0.25), "nmk"):
        size = 16 * math.ceil(factor * same[key] / 16)
        yield make_problem(**same | {key: size})


def _setting(attribute: int, value: int = 0) -> Any:
    return ctypes.c_uint16(value) if "SHAPE" in SETTINGS[attribute] else ctypes.c_int32(value)


def _settings(token: Token | None) -> Settings:
    return dict(zip(SETTINGS, map(int, str(token).split(":")), strict=True))


BACKEND = CublasLt
