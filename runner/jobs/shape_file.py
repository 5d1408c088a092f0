"""Reads shape tables, which have a row for each shape and a column for each setting."""

import contextlib
import copy
import re
from collections.abc import Container, Iterator
from typing import Any

from runner.errors import InputError
from runner.jobs.delimited import DelimitedTable, TableRow, is_remark
from runner.jobs.expand import Scope, cases_of
from runner.jobs.marks import plain_number
from runner.jobs.mistakes import Mistakes, Place
from runner.jobs.rules import shape_rules
from runner.jobs.shape_columns import (
    MISSING_VALUE,
    NO_VALUE,
    UNITS,
    batch_may_be_timing,
    check_header,
    columns_by_key,
    is_logged,
    unread_columns,
)
from runner.jobs.shape_groups import counts_in, drop_idle_group_cells, holds_counts, join_routing
from runner.jobs.shape_workloads import logged_uses
from runner.jobs.spelling import parse_boolean
from runner.jobs.table_origins import origin_of
from runner.jobs.validate import Settings
from runner.model.bulk import collector_paused
from runner.model.case import CASE_SETTINGS, Case
from runner.model.operations import OPERATIONS
from runner.model.precision import Precision, portable
from runner.model.problem import PROBLEM_SETTINGS
from runner.model.scalings import SCALED_PRECISIONS
from runner.words import abbreviated

_DEFAULTS = {each.job_key: each.default for each in (*PROBLEM_SETTINGS, *CASE_SETTINGS)}
#: A logged row holds the planner's choice for these, unless its ``forced`` cell names them.
_FORCEABLE = [each for each in CASE_SETTINGS if each.planned and each.name != "backend"]


@collector_paused()
def cases_by_row(table: DelimitedTable) -> list[tuple[TableRow, Case]]:
    """Return each row with its case. Raises InputError with every mistake and its line."""
    mistakes = Mistakes()
    pairs = [
        (row, case)
        for row, settings in _rows(table, mistakes, job_is_grouped=False)
        for case in cases_of(Scope({}).under(settings, mistakes), mistakes)
    ]
    mistakes.raise_if_any()
    return pairs


def shapes_in(table: DelimitedTable, mistakes: Mistakes, job_is_grouped: bool) -> list[Settings]:
    """Return each sound row's settings. A case that ``show`` lists several times counts once."""
    if (tool := origin_of(table.path, table.columns)) and _has_mistakes(table, job_is_grouped):
        message = f"this is a table of {tool}, not a shape table; {_import_advice(table)}"
        mistakes.add(Place(table.path, table.header_line), message)
        return []
    before = mistakes.count
    shapes: dict[Any, Settings] = {}
    for row, settings in _rows(table, mistakes, job_is_grouped):
        if "case_id" in row.cells:
            for own in _for_each_use(row, settings, mistakes):
                shapes.setdefault((row.cells["case_id"], repr(own)), own)
        else:
            shapes[row.line] = settings
    if not shapes and mistakes.count == before:
        mistakes.add(Place(table.path, table.header_line), "no shapes under the header; add rows")
    return list(shapes.values())


def _for_each_use(row: TableRow, settings: Settings, mistakes: Mistakes) -> list[Settings]:
    """Return a logged row's settings, once for each workload that shares its case."""
    try:
        uses = logged_uses(row)
    except ValueError as error:
        mistakes.add(settings.place, str(error))
        return []
    every = [copy.copy(settings) for _ in uses]
    for own, use in zip(every, uses, strict=True):
        own.update(use._asdict())
    return every or [settings]


def _has_mistakes(table: DelimitedTable, job_is_grouped: bool) -> bool:
    """Return whether the table's columns or cells cannot be those of a shape table."""
    mistakes = Mistakes()
    with contextlib.suppress(InputError):
        list(_rows(table, mistakes, job_is_grouped))
    return bool(mistakes.count) or "k" not in table.columns


def _import_advice(table: DelimitedTable) -> str:
    return f"make a job of it with: gemm-runner import {table.path} -o NAME.yaml"


def notes_on(
    table: DelimitedTable, also_read: Container[str] = (), job_is_grouped: bool = False
) -> Iterator[str]:
    """Yield notes on the columns, lines and cells that were passed over, or may be misread.

    ``also_read`` are the columns that the caller reads itself.
    """
    if tool := origin_of(table.path, table.columns):
        yield (
            f"{table.path}: this is a table of {tool}, and file: does not read the layout and "
            f"types that it implies; unless the job states them, {_import_advice(table)}"
        )
    columns = [each for each in unread_columns(table, job_is_grouped) if each not in also_read]
    if columns:
        note = f"{table.path}: columns not read: {', '.join(columns)}"
        if_grouped = columns_by_key(table, job_is_grouped=True).values()
        if of_groups := [each for each in columns if each in if_grouped]:
            note += f". To read {' and '.join(of_groups)}, add op: grouped_gemm"
        yield note
    if batch_may_be_timing(table):
        yield (
            f"{table.path}: the column batch was read as the GEMM's batch; if it counts the calls "
            "in a timing sample, as that of hipblaslt-bench --adaptive does, remove it"
        )
    if lines := [str(row.line) for row in table.rows if is_remark(row, table)]:
        yield (
            f"{table.path}: these lines were read as comments, not shapes: {abbreviated(lines, 20)}"
        )
    if lines := list(map(str, table.error_lines)):
        yield (
            f"{table.path}: lines left out, since they start with a spreadsheet's error such as "
            f"#N/A: {abbreviated(lines, 20)}"
        )
    for key, column in columns_by_key(table, job_is_grouped).items():
        rows = (row for row in table.rows if row.cells.get(column, "").lower() in MISSING_VALUE)
        if key != "label" and (lines := [str(row.line) for row in rows]):
            yield (
                f"{table.path}: column {column} has NaN or n/a, which was read as empty, so the "
                f"job's value or the default applies on lines: {abbreviated(lines, 20)}"
            )


def _rows(
    table: DelimitedTable, mistakes: Mistakes, job_is_grouped: bool
) -> Iterator[tuple[TableRow, Settings]]:
    """Yield each row that gives a shape, with its settings. Faulty cells go to ``mistakes``."""
    columns = columns_by_key(table, job_is_grouped)
    check_header(table, job_is_grouped, mistakes)
    for row in table.rows:
        if is_remark(row, table):
            continue
        cells = {
            key: cell
            for key, column in columns.items()
            if (cell := row.cells.get(column)) and (key == "label" or cell.lower() not in NO_VALUE)
        }
        _drop_unasked(cells, row, table)
        drop_idle_group_cells(cells)
        settings = Settings(Place(table.path, row.line))
        for key, cell in cells.items():
            column = columns.get(key, key)
            if key == "size" and re.search("[x×*]", cell.lower()):
                key = "shape"
            try:
                if key == "min_tflops" and ":" in cell:
                    settings[key] = _floors_in(cell, settings.place, table)
                elif holds_counts(key, cell):
                    settings["group_sizes"] = counts_in(cell, table)
                else:
                    settings[key] = _cell_value(key, cell, UNITS.get(column, ""), table)
            except ValueError as error:
                mistakes.add(settings.place, f"column {column}: {error}")
                settings.sound = False
        if settings.sound:
            _drop_unused_defaults(settings)
            _join_transposes(settings, mistakes)
            _join_types(settings, mistakes)
            join_routing(settings, mistakes)
            yield row, settings


def _drop_unasked(cells: dict[str, str], row: TableRow, table: DelimitedTable) -> None:
    """Remove the cells that say what was chosen or resolved, rather than what was asked for."""
    if operation := OPERATIONS.get(cells.get("op", "").lower()):
        # Logs hold 0 for the sizes that an operation lacks.
        lacking = [] if operation.is_product else ["k"]
        if "b" not in operation.inputs:
            lacking += ["ldb", "stride_b"]
        for key in lacking:
            if cells.get(key) == "0":
                del cells[key]
    if is_logged(table):
        cells["layout"] = "column"
        forced = row.cells.get("forced", "")
        for each in _FORCEABLE:
            if each.name not in forced:
                cells.pop(each.job_key, None)
        if "backends" not in cells and "backend" in row.cells:
            cells["backends"] = row.cells["backend"]


def _drop_unused_defaults(settings: Settings) -> None:
    """Remove the settings that the row's operation has no use for, if they are at their default."""
    if operation := OPERATIONS.get(settings.get("op", "")):
        for key in operation.unused_settings:
            if key in settings and settings[key] == _DEFAULTS.get(key):
                del settings[key]


def _cell_value(key: str, cell: str, unit: str, table: DelimitedTable) -> Any:
    """Return a cell's checked value. ``unit`` is its column's. Raises ValueError."""
    if key in ("trans_a", "trans_b"):
        if cell.upper() in ("N", "T", "C"):
            return cell.upper()
        return "T" if parse_boolean(cell) else "N"
    rules = shape_rules()
    rule = (rules["precisions"].keys or {})[key] if key in ("a_type", "b_type") else rules[key]
    assert rule.read
    if rule.kind in ("integer", "number", "bytes") and not cell.isdigit():
        cell = plain_number(cell, table.decimal_mark, whole=rule.kind == "integer")
    # The apostrophe that keeps a spreadsheet from running a cell as a formula.
    if cell.startswith("'") and cell[1:].lstrip().startswith(("=", "+", "-", "@")):
        cell = cell[1:]
    return rule.read(cell + unit if cell[-1].isdigit() else cell)


def _floors_in(cell: str, place: Place, table: DelimitedTable) -> Settings:
    """Return the floors in a cell such as ``MI300X: 581, MI325X: 669``. Raises ValueError."""
    floors = Settings(place)
    # A comma parts two entries only where a name and its colon follow.
    for entry in re.split(r"[,;](?=[^,;]*:)", cell.removeprefix("{").removesuffix("}")):
        name, _, figure = (" ".join(part.split()) for part in entry.partition(":"))
        if not figure or name in floors:
            raise ValueError("give each device once, with its figure: MI300X: 581, MI325X: 669")
        floors[name] = _cell_value("min_tflops", figure, "", table)
    check_names = shape_rules()["min_tflops"].check_mapping
    assert check_names
    check_names(floors)
    return floors


def _join_transposes(settings: Settings, mistakes: Mistakes) -> None:
    """Replace ``trans_a`` and ``trans_b`` by ``trans``."""
    if "trans_a" in settings or "trans_b" in settings:
        letters = settings.pop("trans_a", "N") + settings.pop("trans_b", "N")
        if not letters.startswith(settings.setdefault("trans", letters)):
            mistakes.add(settings.place, f"trans is {settings['trans']}, but A and B say {letters}")


def _spell_out_scaling(settings: Settings, mistakes: Mistakes) -> None:
    """Replace a precision such as ``mxfp4`` by the input type and scaling that it stands for."""
    name = settings.get("precisions", "")
    if scaled := SCALED_PRECISIONS.get(name):
        settings.setdefault("a_type", scaled.input_type)
        settings["precisions"] = portable(scaled.input_type)
        if settings.setdefault("scaling", scaled.scaling) != scaled.scaling:
            mistakes.add(
                settings.place,
                f"{name} means scaling {scaled.scaling}, not {settings['scaling']}; change one",
            )


def _join_types(settings: Settings, mistakes: Mistakes) -> None:
    """Replace ``a_type`` and ``b_type`` by ``precisions``."""
    if "a_type" not in settings and "b_type" not in settings:
        return
    _spell_out_scaling(settings, mistakes)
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
