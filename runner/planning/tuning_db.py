"""Reads, writes and merges tuning tables, and says whether a row still holds."""

import json
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from runner.files import locked, publish
from runner.model.backends import backends_of
from runner.model.case import Case
from runner.model.device import DeviceInfo
from runner.model.problem import Problem
from runner.model.rows import problem_row
from runner.model.tuning import EMPTY_REVISION, BlockRow, SplitRow, Tried, TunedRow, TuningTable
from runner.planning.architectures import canonical_arch
from runner.planning.tuning_reader import TUNING_FORMAT, read_tuning_table

__all__ = [
    "SharedTable",
    "current_row",
    "identity",
    "knows_build",
    "merge",
    "read_tuning_table",
    "staleness",
    "surviving_places",
    "write_tuning_table",
]

_REVISION = re.compile(r"[0-9a-f]{7,40}")
#: The last table asked about, and its rows by problem. Hashing a table would cost a full pass.
_indexed: tuple[TuningTable, dict[Problem, list[TunedRow]]] = (TuningTable(), {})


def write_tuning_table(path: Path, table: TuningTable) -> None:
    """Replace the file atomically."""
    publish(Path(path), _table_text(table))


class SharedTable:
    """A table's file, which threads and other runs may change at the same time."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._written: bytes | None = None
        #: The table as the last update left it.
        self.table = TuningTable()

    def update(self, change: Callable[[TuningTable], TuningTable]) -> None:
        """Change the table as it is on disk now."""
        with self._lock, locked(self._path):
            if self._path.exists() and not self._is_as_written():
                self.table = read_tuning_table(self._path)
            self.table = change(self.table)
            self._written = _table_text(self.table).encode()
            publish(self._path, self._written)

    def _is_as_written(self) -> bool:
        """Checking every row again would take far longer than comparing the bytes."""
        return self._written is not None and self._path.read_bytes() == self._written


def _table_text(table: TuningTable) -> str:
    """One row a line keeps diffs and searches useful."""
    encode = json.JSONEncoder(allow_nan=False).encode
    sections = {
        "tuned": map(_tuned_fields, table.tuned),
        "splits": map(_fields, table.splits),
        "blocks": map(_fields, table.blocks),
    }
    parts = [f'  "format": {TUNING_FORMAT}']
    for name, rows in sections.items():
        lines = ",\n".join(f"    {encode(row)}" for row in rows)
        parts.append(f'  "{name}": [\n{lines}\n  ]' if lines else f'  "{name}": []')
    return "{\n" + ",\n".join(parts) + "\n}\n"


def _fields(row: TunedRow | SplitRow | BlockRow | Tried) -> dict[str, Any]:
    return {field.name: getattr(row, field.name) for field in fields(row)}


def _tuned_fields(row: TunedRow) -> dict[str, Any]:
    own = _fields(row) | {"advice": row.advice and asdict(row.advice)}
    own["tried"] = [_fields(each) for each in row.tried]
    del own["problem"]
    return problem_row(row.problem) | own


def identity(row: TunedRow) -> tuple[object, ...]:
    """Two rows with one identity answer the same question, so the later replaces the earlier."""
    return (
        *(row.problem.portable(), row.arch and canonical_arch(row.arch), row.device_name),
        *(row.backend, row.library, row.searched, row.absent),
        *(row.workspace_bytes, row.atomics, row.narrow_reduction),
    )


def surviving_places(rows: Sequence[TunedRow]) -> list[int]:
    """The position of the one row that counts for each identity, in order of first appearance.

    That is the latest, unless its search is unfinished and an earlier row's has come further.
    """
    places: dict[tuple[object, ...], int] = {}
    for place, row in enumerate(rows):
        key = identity(row)
        is_behind = key in places and row.is_cut_short and rows[places[key]].progress > row.progress
        if not is_behind:
            places[key] = place
    return list(places.values())


def merge(*tables: TuningTable) -> TuningTable:
    """One table. A later row replaces an earlier one of the same identity, in its place."""
    rows = [row for table in tables for row in table.tuned]
    tuned = tuple(rows[place] for place in surviving_places(rows))
    splits: dict[tuple[object, ...], SplitRow] = {}
    blocks: dict[tuple[object, ...], BlockRow] = {}
    for table in tables:
        # Within one of libCEED's tables it is the first of equals that counts.
        own_splits: dict[tuple[object, ...], SplitRow] = {}
        for s in table.splits:
            own_splits.setdefault(
                (canonical_arch(s.arch), s.precision, s.trans_a, s.m, s.n, s.k), s
            )
        own_blocks: dict[tuple[object, ...], BlockRow] = {}
        for b in table.blocks:
            own_blocks.setdefault((canonical_arch(b.arch), b.trans_a, b.p, b.q, b.n, b.q_comp), b)
        splits |= own_splits
        blocks |= own_blocks
    name = next((table.name for table in tables if table.name), "")
    return TuningTable(tuned, tuple(splits.values()), tuple(blocks.values()), name)


def staleness(row: TunedRow, device: DeviceInfo) -> str | None:
    """How the row is known to be for another architecture or build. None if it is not."""
    arch = canonical_arch(device.arch)
    if row.arch and canonical_arch(row.arch) != arch:
        return f"tuned on {row.arch}, and this is {arch}"
    if row.backend not in backends_of(device.kind):
        return f"tuned for {row.backend}, which does not run on {arch}"
    installed = device.libraries.get(row.backend)
    if row.library and installed and not _same_build(row.library, installed):
        return f"tuned for {row.backend} {row.library}, and this is {installed}"
    for name in row.absent:
        if name in device.libraries and name not in device.without_kernels:
            return f"tuned without {name}, which works here"
    return None


def knows_build(row: TunedRow, device: DeviceInfo) -> bool:
    """False where an imported row names no build, or only a version that many builds share."""
    installed = device.libraries.get(row.backend, "")
    if not row.library or row.library == EMPTY_REVISION:
        return False
    return not _is_version_of(row.library, installed)


def _is_version_of(stored: str, installed: str) -> bool:
    return installed.startswith((f"{stored}-", f"{stored}."))


def _same_build(stored: str, installed: str) -> bool:
    if stored == installed or _is_version_of(stored, installed):
        return True
    if stored == EMPTY_REVISION:
        return installed.endswith(EMPTY_REVISION)
    # hipBLASLt's own files give only the git revision, cut to any length.
    stored, revisions = stored.removesuffix("-dirty"), _REVISION.findall(installed)
    if not (revisions and _REVISION.fullmatch(stored)):
        return False
    return bool(revisions[-1].startswith(stored) or stored.startswith(revisions[-1]))


def current_row(
    table: TuningTable, case: Case, device: DeviceInfo, searched: str
) -> TunedRow | None:
    """The row in which ``tune`` has begun or finished this very search, if it still holds."""
    wanted = ("tune", searched, case.workspace_bytes, case.atomics, case.narrow_reduction)
    for row in reversed(_rows_by_problem(table).get(case.problem.portable(), ())):
        settings = (
            row.origin,
            row.searched,
            row.workspace_bytes,
            row.atomics,
            row.narrow_reduction,
        )
        if (
            settings == wanted
            and row.arch is not None
            and row.library == device.libraries.get(row.backend)
            and row.device_name in (None, device.name)
            and staleness(row, device) is None
        ):
            return row
    return None


def _rows_by_problem(table: TuningTable) -> dict[Problem, list[TunedRow]]:
    global _indexed
    indexed, rows = _indexed
    if indexed is not table:
        rows = {}
        for row in table.tuned:
            rows.setdefault(row.problem.portable(), []).append(row)
        _indexed = (table, rows)
    return rows
