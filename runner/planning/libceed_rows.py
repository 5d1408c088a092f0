"""Chooses from libCEED's split rows and block rows.

They name no kernel, so they hold for any build of a library, and for later GPUs.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Generic, TypeVar

from runner.model.case import Case
from runner.model.device import DeviceInfo
from runner.model.plan import Choice
from runner.model.problem import Problem
from runner.model.tuning import BlockRow, SplitRow, TuningTable
from runner.planning.architectures import canonical_arch, generation, kind_of, table
from runner.planning.limits import SKINNY_MOST_COLUMNS
from runner.planning.nearest import Nearest, Point

_Row = TypeVar("_Row", SplitRow, BlockRow)
_Key = tuple[object, ...]


class _Lookup(Generic[_Row]):
    """Finds rows by exact keys, then by architecture, then by distance."""

    def __init__(self, device: DeviceInfo, keys: Sequence[str], sizes: Sequence[str]) -> None:
        self._device = device
        self._key, self._point = attrgetter(*keys), attrgetter(*sizes)
        self._rows: dict[_Key, dict[str, dict[Point, tuple[_Row, str]]]] = defaultdict(dict)
        self._built: dict[_Key, Nearest[tuple[_Row, str]]] = {}

    def add(self, rows: Iterable[_Row], name: str) -> None:
        """Add a table's rows. Of equal rows its first counts, and replaces an earlier table's."""
        own: dict[tuple[_Key, str], dict[Point, tuple[_Row, str]]] = defaultdict(dict)
        for row in rows:
            own[self._key(row), canonical_arch(row.arch)].setdefault(self._point(row), (row, name))
        for (key, arch), points in own.items():
            self._rows[key].setdefault(arch, {}).update(points)

    def find(self, key: _Key, point: Point) -> tuple[_Row, str] | None:
        """Return the nearest row and the name of its table, or None."""
        if key not in self._rows:
            return None
        if key not in self._built:
            arch = _table_arch(self._rows[key], self._device)
            self._built[key] = Nearest(self._rows[key][arch].items() if arch else ())
        return self._built[key].find(point)


def _table_arch(names: Iterable[str], device: DeviceInfo) -> str | None:
    """Return the architecture whose rows serve the device: its own, else the newest older one.

    The rows of the vendor's oldest tuned architecture also serve devices that are older still.
    """
    arch = canonical_arch(device.arch)
    offered = [name for name in names if kind_of(name) == device.kind]
    if arch in offered or device.kind == "cpu":
        return arch if offered else None
    oldest = table()["families"][device.kind]["oldest_tuning"]
    newest = max(generation(arch), generation(oldest))
    return max((n for n in offered if generation(n) <= newest), key=generation, default=None)


class LibceedRows:
    """The split rows and block rows of some tables, as one kind of device sees them."""

    def __init__(self, tables: Sequence[TuningTable], device: DeviceInfo) -> None:
        self._is_empty = not any(each.splits or each.blocks for each in tables)
        self._splits = _Lookup[SplitRow](device, ("precision", "trans_a"), ("m", "n", "k"))
        self._blocks = _Lookup[BlockRow](device, ("trans_a", "q_comp"), ("p", "q", "n"))
        for each in tables:
            self._splits.add(each.splits, table_name(each))
            self._blocks.add(each.blocks, table_name(each))

    def block(
        self, trans_a: str, p: int, q: int, n: int, q_comp: int
    ) -> tuple[BlockRow, str] | None:
        """Return the nearest block row, in libCEED's terms, and the name of its table."""
        return self._blocks.find((trans_a, q_comp), (p, q, n))

    def choose(self, case: Case, others: tuple[str, ...]) -> Choice:
        """Return the choice for a case. ``others`` are the backends that a row may change to."""
        problem, backend = case.problem, case.backend
        if self._is_empty or not problem.can_split:
            return Choice(backend)
        sizes = (problem.m, problem.n, problem.k)
        nb, n_batch, source = None, None, None
        if split := self._splits.find((problem.precision.name, problem.trans[0]), sizes):
            row, name = split
            source = _source(name, (row.m, row.n, row.k), sizes)
            # A row whose n_batch is its own n means "do not split", whatever n is asked for.
            n_batch = row.n_batch if row.n_batch != row.n and row.n_batch < problem.n else None
            backend = "skinny" if row.skinny and "skinny" in others else backend
        if backend == "skinny" and (columns := self._columns(problem)):
            nb, source = columns[0], source or columns[1]
        return Choice(backend, nb, n_batch, source or "default")

    def _columns(self, problem: Problem) -> tuple[int, str] | None:
        """Return skinny's ``nb`` for the problem, and where it came from."""
        # libCEED names a table for its basis matrix, which is Q by P and row-major. To BLAS that
        # is A stored P by Q, so its "t" is an NN GEMM. A plain GEMM has one component.
        m, n, k = problem.m, problem.n, problem.k
        letter, p, q = ("T", m, k) if problem.trans[0] == "N" else ("N", k, m)
        if not (found := self.block(letter, p, q, n, q_comp=1)):
            return None
        row, name = found
        near = (row.p, row.n, row.q) if letter == "T" else (row.q, row.n, row.p)
        return min(row.nb, SKINNY_MOST_COLUMNS), _source(name, near, (m, n, k))


def table_name(tuning: TuningTable) -> str:
    return tuning.name or "a tuning table"


def _source(name: str, found: Point, wanted: Point) -> str:
    if found == wanted:
        return f"exact: {name}"
    return f"nearest: {name} ({found[0]}x{found[1]}x{found[2]})"
