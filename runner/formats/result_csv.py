"""Reads tables with a row for each case: shapes, or results under the columns of ``show``."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from runner.errors import InputError
from runner.formats.base import Document, DocumentFormat, Entry, LineError, Stated
from runner.formats.bench_check import (
    FAILED_CHECK,
    FAILURE_WORD,
    NORM_COLUMN,
    TOLERANCE_COLUMNS,
    why_wrong,
)
from runner.formats.builds import arch_of
from runner.formats.fields import Fields
from runner.formats.limits import MAX_ELEMENTS, checked_time_us
from runner.formats.speed_checks import GFLOPS, TFLOPS, against_speed
from runner.jobs.delimited import DelimitedTable, TableRow, header_columns, read_delimited
from runner.jobs.shape_workloads import logged_uses
from runner.jobs.spelling import parse_boolean
from runner.model.backends import BACKENDS, is_function
from runner.model.case import Case
from runner.model.keys import IDENTITY_KEYS
from runner.model.result import STATUSES
from runner.model.rows import TIMESTAMP_FORMAT, Row
from runner.model.workloads import uses_of, uses_row
from runner.planning.architectures import canonical_arch, kind_of
from runner.words import quoted

#: Each column that can give the time, with its unit in microseconds.
_TIME_COLUMNS = {"time_us": 1, "us": 1, "time_ms": 1e3, "ms": 1e3, "time_s": 1e6}
#: Each column that gives a speed, with its FLOPs a microsecond. It checks a time, or gives one.
_SPEED_COLUMNS = {
    **dict.fromkeys(("tflops", "tflop/s", "tflops/s"), TFLOPS),
    **dict.fromkeys(("gflops", "gflop/s", "gflops/s"), GFLOPS),
    **dict.fromkeys(("rocblas_gflops", "hipblaslt_gflops", "hipblas_gflops"), GFLOPS),
}
#: The text that a result keeps. Its check, digest and flags are not taken at the file's word.
_TEXT_COLUMNS = (
    *("host", "device_name", "device_uuid", "library", "driver"),
    *("kernel", "timer", "reason", "grouping", "scale_layout"),
)
#: These give a device's number, or else its name.
_DEVICE_COLUMNS = (
    *("device", "device_id", "device_index", "deviceid"),
    *("gpu", "gpu_id", "gpu_index", "gpuid", "gpu_name"),
)
_DEVICE_NUMBER = re.compile(
    r"(?:(?:cuda|hip|gpu|device)[ :_#]*)?([0-9]{1,4})(?:\.0*)?", re.IGNORECASE
)
_RESULT_COLUMNS = {
    *(*_TIME_COLUMNS, *_SPEED_COLUMNS, *_TEXT_COLUMNS, *_DEVICE_COLUMNS, *TOLERANCE_COLUMNS),
    *("arch", "status", "timestamp", "needs_host_sizes"),
}
_OTHER_STATUSES = {"pass": "ok", "passed": "ok", "fail": "failed"}


def _entries(document: Document) -> Iterator[tuple[int, Entry]]:
    # These load jsonschema, which a command that only needs the registry should not wait for.
    from runner.formats.bare_tables import completed
    from runner.jobs.shape_columns import columns_by_key
    from runner.jobs.shape_file import cases_by_row, notes_on

    table, target = read_delimited(document.path), document.target
    has_results = bool((_TIME_COLUMNS | _SPEED_COLUMNS).keys() & set(table.columns))
    if target == "table" or (target == "log" and not has_results):
        lacks = "no kernel choices" if target == "table" else "no time_us, time_ms or tflops column"
        raise InputError(f"{table.path} is a table with {lacks}. To make a job of it: -o NAME.yaml")
    absent = [size for size in "mnk" if size not in table.columns]
    if absent and not columns_by_key(table).keys() & {"op", "size", "shape"}:
        raise InputError(
            f"{table.path}:{table.header_line}: found no GEMM to import: "
            f"the table has no column {' or '.join(absent)}"
        )
    for column in _TIME_COLUMNS | _SPEED_COLUMNS:
        if target == "log" and table.columns.count(column) > 1:
            raise InputError(
                f"{table.path}:{table.header_line}: the column {quoted(column)} is repeated; "
                "rename all but the GPU's"
            )
    table = completed(table, document)
    also_read = _RESULT_COLUMNS.union(filter(NORM_COLUMN.match, table.columns))
    for note in notes_on(table, also_read if has_results else ()):
        document.remarks.change(table.header_line, note.removeprefix(f"{table.path}: "))
    pairs = cases_by_row(table)
    if target == "log":
        for row, case in pairs:
            try:
                yield row.line, _result(table, row, case, document.stated)
            except (LineError, ValueError) as error:
                document.remarks.skip(row.line, str(error))
    elif has_results:
        yield from _distinct_cases(pairs, document)
    else:
        yield from ((row.line, _without_function(case)) for row, case in pairs)


def _without_function(case: Case) -> Entry:
    """Return the case's entry. A table is data, so it cannot make a job that runs code."""
    if not is_function(case.backend):
        return Entry(case)
    note = f"the function {quoted(case.backend)} was left out; name it under backends in the job"
    return Entry(replace(case, backend="auto"), (note,))


def _distinct_cases(
    results: list[tuple[TableRow, Case]], document: Document
) -> Iterator[tuple[int, Entry]]:
    """Yield each case once, and for any backend. Results on several devices are not more calls."""
    seen = set()
    for row, case in results:
        if case.backend != "auto" or case.algorithm is not None:
            case = replace(case, backend="auto", algorithm=None)
        try:
            uses = logged_uses(row)
        except ValueError as error:
            document.remarks.skip(row.line, str(error))
            continue
        for own in [replace(case, **use._asdict()) for use in uses] or [case]:
            if own not in seen:
                seen.add(own)
                yield row.line, Entry(own)


def _result(table: DelimitedTable, row: TableRow, case: Case, stated: Stated) -> Entry:
    """Return a row as a result. Raises LineError or ValueError."""
    # An apostrophe keeps a spreadsheet from running a cell as a formula.
    cells = {key: re.sub(r"^'(?=\s*[-=+@])", "", cell) for key, cell in row.cells.items()}
    measured: Row = {key: cells[key] for key in _TEXT_COLUMNS if key in cells}
    measured |= {key: getattr(case, key) for key in IDENTITY_KEYS if key in cells}
    # The case has the backend that was asked for, which is not always the one that ran.
    ran, status = cells.get("backend", ""), cells.get("status", "ok").lower()
    ran = ran if is_function(ran) else ran.lower()
    measured = _device(cells) | measured
    measured |= {
        "backend": ran if ran in BACKENDS or is_function(ran) else case.backend,
        "arch": arch_of(cells.get("arch", "")) or _product_arch(measured) or stated.arch,
        "status": _OTHER_STATUSES.get(status, status),
    }
    measured.setdefault("library", stated.library)
    measured |= uses_row(tuple(logged_uses(row)) or uses_of([case]))
    if measured["status"] not in STATUSES:
        raise LineError(f"the status should be one of {', '.join(STATUSES)}")
    notes: list[str] = []
    errors = _check_cells(table, cells, notes)
    if measured["status"] == "ok" and (reason := why_wrong(errors, case.problem)):
        measured |= {"status": "wrong", "reason": reason}
        notes.append(FAILED_CHECK)
    if measured["status"] == "ok":
        measured["time_us"] = checked_time_us(_time_us(table, cells, case))
    if algorithm := cells.get("algorithm"):
        number = re.fullmatch(r"-?[0-9]{1,12}", algorithm)
        measured["algorithm"] = int(algorithm) if number else algorithm
    if "needs_host_sizes" in cells:
        measured["needs_host_sizes"] = parse_boolean(cells["needs_host_sizes"])
    if "case_id" in cells:
        with contextlib.suppress(ValueError):
            measured["n_batch"] = min(table.integer(cells.get("n_batch", "")), MAX_ELEMENTS)
    else:
        case = replace(case, algorithm=None)  # Here it is the kernel that ran, not a pin.
    try:
        if stamp := cells.get("timestamp"):
            measured["timestamp"] = timestamp_text(datetime.fromisoformat(stamp))
    except (ValueError, OverflowError):
        notes.append("the timestamp is not like 2026-01-31T22:00:00Z, and was left out")
    return _against_own_speed(Entry(case, tuple(notes), measured), table, cells)


def _device(cells: dict[str, str]) -> Row:
    """Return a row's ``device`` and ``device_name``, as far as its columns give them."""
    found: Row = {}
    for cell in filter(None, map(cells.get, _DEVICE_COLUMNS)):
        if number := _DEVICE_NUMBER.fullmatch(cell):
            found.setdefault("device", int(number[1]))
        else:
            found.setdefault("device_name", cell)
    return found


def _product_arch(measured: Row) -> str | None:
    """Return the architecture of the product that a result names, or None if it is unknown."""
    arch = canonical_arch(measured.get("device_name", ""))
    return arch if kind_of(arch) else None


def _check_cells(table: DelimitedTable, cells: dict[str, str], notes: list[str]) -> Fields:
    """Return the cells that report a bench's own check. One that says nothing is left out."""
    found = {key: cells[key] for key in TOLERANCE_COLUMNS if key in cells}
    for key in filter(NORM_COLUMN.match, cells):
        if FAILURE_WORD.search(cells[key].lower()):
            found[key] = cells[key]
            continue
        try:
            found[key] = f"{table.number(cells[key]):g}"
        except ValueError:
            notes.append(f"{key} is not a number, so the result was kept unchecked")
    return Fields(found.items())


def _against_own_speed(entry: Entry, table: DelimitedTable, cells: dict[str, str]) -> Entry:
    """Return the entry, flagged if its row has a time and a speed that do not fit each other."""
    time = next((column for column in _TIME_COLUMNS if column in cells), None)
    speed = next((column for column in _SPEED_COLUMNS if column in cells), None)
    if not (time and speed and "time_us" in (entry.measured or {})):
        return entry
    scale = _TIME_COLUMNS[time] * _SPEED_COLUMNS[speed]
    return against_speed(entry, table.numeral(cells[time]), table.numeral(cells[speed]), scale)


def _time_us(table: DelimitedTable, cells: dict[str, str], case: Case) -> float:
    """Return the row's time, or else the time that its speed implies."""
    for column, unit_us in _TIME_COLUMNS.items():
        if column in cells:
            return table.number(cells[column]) * unit_us
    for column, flops_per_us in _SPEED_COLUMNS.items():
        if column in cells and (speed := table.number(cells[column])) > 0:
            return case.problem.flops / (speed * flops_per_us)
    raise LineError("it has no time")


def timestamp_text(moment: datetime) -> str:
    """Return a log's timestamp. With no zone it is UTC. Raises ValueError for an absurd year."""
    moment = moment.astimezone(UTC) if moment.tzinfo else moment
    if not 1970 <= moment.year < 3000:
        raise ValueError(f"{moment.year} is not a year in which a GPU ran")
    return moment.strftime(TIMESTAMP_FORMAT)


FORMAT = DocumentFormat(
    "a table",
    recognises=lambda document: bool(header_columns(document.path)),
    read=_entries,
    is_last_resort=True,
    sought={"job": "a table with m, n and k", "log": "a table with m, n, k and time_us"},
)
