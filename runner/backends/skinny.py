"""Our own kernels for small m and k and huge n, compiled for each shape."""

import ctypes
from collections.abc import Sequence

from runner.backends.base import Addresses, Algorithm, Call, GroupSupport
from runner.backends.skinny_kernels import (
    Build,
    ceil_div,
    default_build,
    register_build,
    register_builds,
    tile_build,
    tile_builds,
)
from runner.devices.base import Launch
from runner.devices.gpu import Gpu
from runner.devices.rtc import compiler_library
from runner.errors import UnsupportedError
from runner.model.case import ROWS_AND_COLUMNS, Case, Token

# A tuning table's algorithms hold for one version. Change it when a change to a kernel makes a
# stored algorithm a poor choice. A new kernel with algorithms of its own does not.
_VERSION = "3bf7ad0267ff"


class Skinny:
    """The skinny kernels on one device."""

    groups = GroupSupport()

    def __init__(self, device: Gpu) -> None:
        self._device = device
        device.runtime.library(compiler_library(device.info.kind))

    @property
    def version(self) -> str:
        return _VERSION

    def prepare(self, case: Case, addresses: Addresses) -> Call:
        if case.problem.operation.grouped:
            raise UnsupportedError("skinny has no grouped call")
        return _SkinnyCall(self._device, case)


class _SkinnyCall(Call):
    def __init__(self, device: Gpu, case: Case) -> None:
        super().__init__(case)
        self._device = device

    def default(self) -> Algorithm:
        return _algorithm(default_build(self.problem, self._device.info.units))

    def find(self, token: Token) -> Algorithm:
        if isinstance(token, int) and token >= 1:
            return _algorithm(tile_build(self.problem, token))
        if share := ROWS_AND_COLUMNS.fullmatch(str(token)):
            return _algorithm(register_build(self.problem, *map(int, share.groups())))
        raise UnsupportedError("skinny's algorithms look like 128 or 2:8")

    def candidates(self) -> list[Algorithm]:
        return list(map(_algorithm, register_builds(self.problem) + tile_builds(self.problem)))

    def kernel(self, algorithm: Algorithm) -> str:
        build: Build = algorithm.data
        sizes = "{T}_{M}x{K}_nb{nb}_{ROWS}x{COLS}".format(**build.macros, nb=build.tile_columns)
        return f"{build.file}_{sizes}"

    def must_repeat(self, algorithm: Algorithm) -> bool:
        return True  # One thread sums each element, in the order of k.

    def bind(
        self, algorithm: Algorithm, copies: Sequence[Addresses], alpha: complex, beta: complex
    ) -> list[Launch]:
        problem, macros = self.problem, algorithm.data.macros
        kernel = self._device.compiler.kernel(
            algorithm.data.file, "skinny", macros["THREADS"], **macros
        )
        real = ctypes.c_float if macros["T"] == "float" else ctypes.c_double
        shape = (problem.n, problem.batch, problem.stride_b, problem.stride_c, problem.stride_d)
        tiles = ceil_div(problem.n, algorithm.data.tile_columns) * problem.batch
        # Equal shares, so that no block is left with one tile more at the end.
        tiles_per_block = ceil_div(tiles, kernel.resident_blocks)
        blocks = ceil_div(tiles, tiles_per_block)
        return [
            kernel.bind(
                blocks,
                *map(ctypes.c_uint64, (at.a, at.b, at.c, at.d)),
                *(real(alpha.real), real(beta.real), (ctypes.c_int64 * 5)(*shape)),
            )
            for at in copies
        ]


def _algorithm(build: Build) -> Algorithm:
    return Algorithm(build.token, 0, build)


BACKEND = Skinny
