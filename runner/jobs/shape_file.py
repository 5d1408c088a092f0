"""Shape tables: a row for each shape, and a column for each setting."""

import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

from runner.jobs.delimited import Table, TableRow, read_delimited
from runner.jobs.expand import Scope, cases_of
from runner.jobs.mistakes import Mistakes, Place
from runner.jobs.rules import shape_rules
from runner.jobs.spelling import parse_boolean, type_name
from runner.jobs.validate import Settings
from runner.model.case import Case
from runner.model.precision import Precision
from runner.words import closest, quoted

# Other names for a column. Where a table has several, the setting's own name or else the
# earliest counts, except for the columns that say what a logged case asked for.
_OTHER_NAMES = {
    "op": "operation",
    "batch": "batch_count batchcount batches batch_size batchsize b",
    "trans": "transpose transposes",
    "trans_a": "transa transpose_a transposea op_a opa a_t",
    "trans_b": "transb transpose_b transposeb op_b opb b_t",
    "precisions": "precision dtype data_type datatype input_type in_type",
    "a_type": "",
    "b_type": "",
    "out_type": "output_type out_dtype d_type c_type",
    "backends": "backend",
    "workspace": "workspace_bytes workspace_mib workspace_mb",
    "label": "labels name layer",
    "calls": "call_count count",
    **{f"stride_{operand}": f"stride{operand}" for operand in "abcd"},
}
_REQUESTED = {"backends": "backend_requested", "algorithm": "algorithm_requested"}
_UNITS = {"workspace_mib": "MiB", "workspace_mb": "MB"}
_NO_VALUE = ("-", "–", "—", "n/a", "na", "nan", "null")
_SIZE_KEYS = {"m", "n", "k", "size", "shape"}


def read_shape_table(path: Path) -> list[Case]:
    """A case for each row. Raises InputError with every mistake and its line."""
    mistakes = Mistakes()
    shapes = shapes_in(read_delimited(path), mistakes)
    cases = [case for row in shapes for case in cases_of(Scope({}).under(row, mistakes), mistakes)]
    mistakes.raise_if_any()
    return cases


def cases_by_row(table: Table) -> list[tuple[TableRow, Case]]:
    """Each row with its case, for a reader that wants the other columns too."""
    mistakes = Mistakes()
    pairs = [
        (row, case)
        for row, settings in _rows(table, mistakes)
        for case in cases_of(Scope({}).under(settings, mistakes), mistakes)
    ]
    mistakes.raise_if_any()
    return pairs


def shapes_in(table: Table, mistakes: Mistakes) -> list[Settings]:
    """Each sound row's settings. A case that ``show`` lists for several devices counts once."""
    before = mistakes.count
    shapes: dict[Any, Settings] = {}
    for row, settings in _rows(table, mistakes):
        logged = "case_id" in row.cells and (row.cells["case_id"], repr(settings))
        shapes.setdefault(logged or row.line, settings)
    if not shapes and mistakes.count == before:
        mistakes.add(Place(table.path, table.header_line), "no shapes under the header; add rows")
    return list(shapes.values())


def names_types(table: Table) -> bool:
    return bool({"precisions", "a_type"} & _columns_by_key(table).keys())


def notes_on(table: Table, also_read: Container[str] = ()) -> Iterator[str]:
    """What was passed over, so that a user can see that it was."""
    columns = [column for column in _unread_columns(table) if column not in also_read]
    if columns and "case_id" not in table.columns:  # In our own tables, the rest is results.
        yield f"{table.path}: columns not read: {', '.join(columns)}"
    if lines := [str(row.line) for row in table.rows if _is_remark(row, table)]:
        more = f" and {len(lines) - 20:,} more" if len(lines) > 20 else ""
        yield f"{table.path}: lines taken as remarks, not shapes: {', '.join(lines[:20])}{more}"


def _unread_columns(table: Table) -> list[str]:
    used = _columns_by_key(table).values()
    return [column for column in table.columns if column and column not in used]


def _columns_by_key(table: Table) -> dict[str, str]:
    keys = (shape_rules().keys() - {"file", "precision", "backend"}) | _OTHER_NAMES.keys()
    found = {}
    for key in sorted(keys):
        names = [_REQUESTED.get(key, key), key, *_OTHER_NAMES.get(key, "").split()]
        if column := next((name for name in names if name in table.columns), None):
            found[key] = column
    # A column called type may as well hold the kind of layer.
    types = (row.cells["type"] for row in table.rows if "type" in row.cells)
    if "precisions" not in found and "type" in table.columns and any(map(type_name, types)):
        found["precisions"] = "type"
    if {"m", "n", "k"} <= found.keys():
        # Beside m, n and k these are remarks: a size in bytes, or the shape once more.
        found = {key: column for key, column in found.items() if key not in ("size", "shape")}
    return found


def _check_header(table: Table, columns: dict[str, str], mistakes: Mistakes) -> None:
    place = Place(table.path, table.header_line)
    for column in columns.values():
        if table.columns.count(column) > 1:
            mistakes.add(place, f"the column {quoted(column)} is repeated; keep one")
    # A misspelt column would pass for an extra one, and its setting would be lost.
    absent = [key for key in shape_rules() if key not in columns and key != "file"]
    absent = [key for key in absent if f"{key}s" not in columns]
    for column in _unread_columns(table) if "case_id" not in table.columns else ():
        if column not in ("size", "shape") and (guess := closest(column, absent, 0.8)):
            mistakes.add(
                place, f"unknown column {quoted(column)}; did you mean {guess}? If not, rename it"
            )


def _rows(table: Table, mistakes: Mistakes) -> Iterator[tuple[TableRow, Settings]]:
    columns = _columns_by_key(table)
    _check_header(table, columns, mistakes)
    for row in table.rows:
        if _is_remark(row, table):
            continue
        cells = {
            key: cell
            for key, column in columns.items()
            if (cell := row.cells.get(column)) and (key == "label" or cell.lower() not in _NO_VALUE)
        }
        _drop_unasked(cells, row, table)
        settings = Settings(Place(table.path, row.line))
        for key, cell in cells.items():
            column = columns.get(key, key)
            if key == "size" and re.search("[x×*]", cell.lower()):
                key = "shape"
            try:
                settings[key] = _cell_value(key, cell, _UNITS.get(column, ""), table)
            except ValueError as error:
                mistakes.add(settings.place, f"column {column}: {error}")
                settings.sound = False
        if settings.sound:
            _join_transposes(settings, mistakes)
            _join_types(settings, mistakes)
            yield row, settings


def _is_remark(row: TableRow, table: Table) -> bool:
    """A subheading, a footnote, a row of units under the header, or a row of totals."""
    first = next(iter(row.cells.values()))
    sizes = [row.cells[key] for key in _SIZE_KEYS if key in row.cells]
    if len(row.cells) == 1:
        return not (sizes and re.match(r"[-+]?[0-9]", first))
    if row is table.rows[0] and not re.search("[0-9]", "".join(row.cells.values())):
        return all(re.fullmatch(r"[-(\[].*|rows|col(umn)?s|elements", size) for size in sizes)
    return first.lower().rstrip(":") in ("total", "totals", "grand total")


def _drop_unasked(cells: dict[str, str], row: TableRow, table: Table) -> None:
    """Leave out what a logged row says was chosen or resolved, rather than asked for."""
    op = cells.get("op", "").lower()
    for key in {"geam": ("k",), "syrk": ("ldb", "stride_b")}.get(op, ()):
        if cells.get(key) == "0":
            del cells[key]
    if "case_id" in table.columns:
        cells["layout"] = "column"
        forced = row.cells.get("forced", "")
        for key in ("algorithm", "n_batch"):
            if key not in forced:
                cells.pop(key, None)
        if "backends" not in cells and "backend" in row.cells:
            cells["backends"] = row.cells["backend"]


def _cell_value(key: str, cell: str, unit: str, table: Table) -> Any:
    if key in ("trans_a", "trans_b"):
        if cell.upper() in ("N", "T", "C"):
            return cell.upper()
        return "T" if parse_boolean(cell) else "N"
    rules = shape_rules()
    rule = (rules["precisions"].keys or {})[key] if key in ("a_type", "b_type") else rules[key]
    assert rule.read
    if rule.kind in ("integer", "number", "bytes") and not cell.isdigit():
        cell = table.numeral(cell, whole=rule.kind == "integer")
    # The apostrophe that keeps a spreadsheet from running a cell as a formula.
    if cell.startswith("'") and cell[1:].lstrip().startswith(("=", "+", "-", "@")):
        cell = cell[1:]
    return rule.read(cell + unit if cell[-1].isdigit() else cell)


def _join_transposes(settings: Settings, mistakes: Mistakes) -> None:
    if "trans_a" in settings or "trans_b" in settings:
        letters = settings.pop("trans_a", "N") + settings.pop("trans_b", "N")
        if not letters.startswith(settings.setdefault("trans", letters)):
            mistakes.add(settings.place, f"trans is {settings['trans']}, but A and B say {letters}")


def _join_types(settings: Settings, mistakes: Mistakes) -> None:
    if "a_type" not in settings and "b_type" not in settings:
        return
    name = settings.get("precisions")
    types = Settings(settings.place)
    types.update({key: settings.pop(key) for key in ("a_type", "b_type") if key in settings})
    a_type = types.setdefault("a_type", name or types.get("b_type", ""))
    compute_type = settings.get("compute_type", "tf32" if name == "tf32" else None)
    written = Precision.of(a_type, types.get("b_type"), None, compute_type)
    if compute_type:
        types["compute_type"] = compute_type
    if name not in (None, written.name, a_type):
        mistakes.add(
            settings.place,
            f"precision is {name}, but the type columns say {written.name}; change or remove them",
        )
    settings["precisions"] = types
