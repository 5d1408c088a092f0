"""Gathers one file's tuning rows."""

from runner.formats import tuning_json
from runner.formats.reading import Source
from runner.model.tuning import BlockRow, SplitRow, TunedRow, TuningTable


def gather_table(source: Source) -> TuningTable:
    """Return the file's rows as a table. One of our own tables comes back whole."""
    rows = [(line, entry.tuning) for line, entry, _ in source.entries()]
    splits = tuple(row for _, row in rows if isinstance(row, SplitRow))
    blocks = tuple(row for _, row in rows if isinstance(row, BlockRow))
    numbered = [(line, row) for line, row in rows if isinstance(row, TunedRow)]
    if tuning_json.FORMAT.name in source.formats:
        return TuningTable(tuple(row for _, row in numbered), splits, blocks)
    tuned = _first_of_each_problem(numbered, source)
    for key in ("arch", "library"):
        if any(getattr(row, key) is None for row in tuned):
            source.remarks.change(
                1,
                f"the file names no {key}, so stale solution indices cannot be detected; state it "
                f"with --{key}",
            )
    return TuningTable(tuned, splits, blocks)


def _first_of_each_problem(
    numbered: list[tuple[int, TunedRow]], source: Source
) -> tuple[TunedRow, ...]:
    """Return the first row for each problem, which is the one that PyTorch and hipBLASLt obey."""
    kept: dict[tuple[object, ...], TunedRow] = {}
    for line, row in numbered:
        if kept.setdefault((row.problem, row.arch), row) is not row:
            source.remarks.change(line, "an earlier row has the same problem, and is the one kept")
    return tuple(kept.values())
