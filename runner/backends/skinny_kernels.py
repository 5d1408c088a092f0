"""The two skinny kernels: how each divides a problem among threads, and which builds to try.

``skinny_registers.cu`` keeps A in registers, and is the faster where A fits. Its algorithm is
``ROWS:COLS``, a thread's share of a tile. ``skinny.cu`` takes larger sizes too. Its algorithm is
``nb``, the columns of a block's tile.
"""

import contextlib
from typing import Any, NamedTuple

from runner.errors import UnsupportedError
from runner.model.case import Token
from runner.model.problem import Problem

TILE_KERNEL, REGISTER_KERNEL = "skinny", "skinny_registers"

_MOST_THREADS = 256
_VECTOR_BYTES = 16
# Static shared memory that every supported GPU has, and the part of it that A may take.
_SHARED_BYTES = 48 * 1024
_STAGED_A_BYTES = 24 * 1024
# A thread's sums and prefetched loads. More would spill out of its registers.
_REGISTER_BYTES = 640
# On AMD each load in flight also holds a 64-bit address, and many more would spill too.
_MOST_LOADS = 24
_MOST_LOADS_WITH_C = 64

_MOST_TILE_ROWS = 12
# Tiles up to this size let several blocks share a unit.
_SHARING_TILE_BYTES = 24 * 1024
_SEARCHED_TILES = (8, 16, 32, 64, 128, 256, 512, 1024, 2048)

# The most of A that a thread may hold, and the most that spills no register on gfx11 either.
_HELD_A_BYTES = 680
_UNSPILLED_A_BYTES = 560
# Where a thread holds more than this, smaller blocks let more of them share a unit.
_MUCH_HELD_BYTES = 250
_SEARCHED_ROWS = (1, 2, 3, 4)
# The bytes of B that a thread loads for a tile, in the builds that a search tries.
_SEARCHED_LOAD_BYTES = (0, 32, 80)
_LEAST_COLS, _MOST_COLS = 2, 32


class Build(NamedTuple):
    """One of the kernels, as it is compiled for one problem."""

    token: Token
    file: str
    macros: dict[str, Any]
    tile_columns: int


def ceil_div(count: int, size: int) -> int:
    """Return how many groups of ``size`` it takes to hold ``count``."""
    return -(-count // size)


def tile_build(problem: Problem, nb: int) -> Build:
    """Return skinny.cu for tiles of ``nb`` columns. Raises UnsupportedError if they do not fit."""
    m, k, size = problem.m, problem.k, problem.precision.a.nbytes(1)
    groups = ceil_div(m, _MOST_TILE_ROWS)
    vector = _VECTOR_BYTES // size  # Rows in whole vectors let one load of A feed several sums.
    rows = m if groups == 1 and m < vector else ceil_div(m, groups * vector) * vector
    groups = ceil_div(m, rows)
    # With much arithmetic for each byte, two columns a thread halve the loads of A.
    cols = max(ceil_div(nb, _MOST_THREADS // groups), 2 if m * k >= 256 and nb >= 64 else 1)
    lanes = ceil_div(nb, cols)
    # Threads that compute nothing still share the loads.
    loaders = min(_MOST_THREADS, ceil_div(nb * k, _MOST_LOADS))
    threads = ceil_div(max(groups * lanes, loaders), 64) * 64
    a_bytes = k * groups * rows * size
    stage_a = a_bytes <= _STAGED_A_BYTES
    shared = (a_bytes if stage_a else 16) + lanes * cols * (max(m, k) | 1) * size
    if shared > _SHARED_BYTES or (rows * cols + nb * k / threads) * size > _REGISTER_BYTES:
        raise UnsupportedError(f"a tile of {nb} columns is too large for a block")
    own = {"STAGE_A": int(stage_a), "NB": nb, "ROWS": rows, "COLS": cols, "THREADS": threads}
    return Build(nb, TILE_KERNEL, _problem_macros(problem) | own, nb)


def register_build(problem: Problem, rows: int, cols: int) -> Build:
    """Return skinny_registers.cu with so many rows and columns for each thread.

    Raises UnsupportedError if they do not fit its registers, or a block's shared memory.
    """
    m, k, size = problem.m, problem.k, problem.precision.a.nbytes(1)
    held_bytes = rows * k * size
    threads = _MOST_THREADS // 2 if held_bytes > _MUCH_HELD_BYTES else _MOST_THREADS
    nb = threads // ceil_div(m, rows) * cols
    shared = 2 * nb * (ceil_div(k * size, _VECTOR_BYTES) | 1) * _VECTOR_BYTES
    loads = ceil_div(nb * k, threads)
    if not nb or held_bytes > _HELD_A_BYTES or shared > _SHARED_BYTES or loads > _MOST_LOADS:
        raise UnsupportedError(f"{rows} rows and {cols} columns are too much for a thread here")
    is_joined = rows in (2, 4) and rows * size <= _VECTOR_BYTES
    is_joined = is_joined and not any(each % rows for each in (m, problem.ldd, problem.stride_d))
    own = {"ROWS": rows, "COLS": cols, "THREADS": threads, "JOINED": int(is_joined)}
    return Build(f"{rows}:{cols}", REGISTER_KERNEL, _problem_macros(problem) | own, nb)


def register_builds(problem: Problem) -> list[Build]:
    """Return the builds of skinny_registers.cu that a search tries. A large A has none."""
    column_bytes = problem.k * problem.precision.a.nbytes(1)
    builds = {}
    for rows in _SEARCHED_ROWS[: problem.m]:
        for load_bytes in _SEARCHED_LOAD_BYTES:
            cols = load_bytes * ceil_div(problem.m, rows) // column_bytes
            with contextlib.suppress(UnsupportedError):
                build = register_build(problem, rows, min(max(cols, _LEAST_COLS), _MOST_COLS))
                builds[build.token] = build
    return list(builds.values())


def tile_builds(problem: Problem) -> list[Build]:
    """Return the builds of skinny.cu that a search tries, the narrowest first."""
    builds = []
    # Narrow tiles idle most of a block, unless m is large enough to need them.
    for nb in _SEARCHED_TILES[0 if max(problem.m, problem.k) > 64 else 2 :]:
        with contextlib.suppress(UnsupportedError):
            builds.append(tile_build(problem, nb))
    return [each for each in builds if not _may_spill(each.macros)] or builds[:1]


def default_build(problem: Problem, units: int) -> Build:
    """Return the build for a case that is not tuned. Raises UnsupportedError if none fits.

    It has the widest tiles that give each of the device's units work.
    """
    widest = max(64, problem.n / units / 2)
    builds = _with_likeliest_rows(problem)
    if not builds:
        builds = tile_builds(problem)
        column_bytes = max(problem.m, problem.k) * problem.precision.a.nbytes(1)
        widest = min(widest, _SHARING_TILE_BYTES / column_bytes)
    if not builds:
        raise UnsupportedError("m and k are too large for the skinny kernel")
    narrow_enough = [each for each in builds if each.tile_columns <= widest]
    return narrow_enough[-1] if narrow_enough else builds[0]


def _with_likeliest_rows(problem: Problem) -> list[Build]:
    """Return the register builds with the rows that are usually fastest, if those fit everywhere.

    Each row makes a read of B serve one more sum. Two are enough, except for a larger A in fp32.
    """
    size = problem.precision.a.nbytes(1)
    wanted = 4 if size == 4 and problem.m * problem.k > 512 else 2
    rows = min(wanted, problem.m, _UNSPILLED_A_BYTES // (problem.k * size))
    if rows < min(2, problem.m):
        return []
    return [each for each in register_builds(problem) if each.macros["ROWS"] == rows]


def _may_spill(macros: dict[str, Any]) -> bool:
    """Return whether so many loads of B and C are in flight that AMD's registers may run out."""
    rows_loaded = macros["K"] + macros["M"] if macros["READS_C"] else macros["K"]
    return bool(macros["NB"] * rows_loaded > _MOST_LOADS_WITH_C * macros["THREADS"])


def _problem_macros(problem: Problem) -> dict[str, Any]:
    return {
        "T": {"fp32": "float", "fp64": "double"}[problem.precision.a_type],
        **{"M": problem.m, "K": problem.k, "TRANS_A": int(problem.trans[0] != "N")},
        **{"LDA": problem.lda, "LDB": problem.ldb, "LDC": problem.ldc, "LDD": problem.ldd},
        "READS_C": int(problem.reads_c),
    }
