"""Tables with a row a case: shapes, or results under the columns that ``show`` writes."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from runner.errors import InputError
from runner.formats.base import Entry, LineError, Stated, Target
from runner.formats.builds import arch_of
from runner.formats.limits import MAX_ELEMENTS, checked_time_us
from runner.formats.remarks import Remarks
from runner.jobs.delimited import DelimitedTable, TableRow, has_header, read_delimited
from runner.jobs.shape_columns import names_types
from runner.jobs.shape_file import cases_by_row, notes_on
from runner.model.backends import BACKENDS
from runner.model.case import Case
from runner.model.result import STATUSES
from runner.model.rows import Row

NAME = "a table"

#: Each column that can give the time, with its unit in microseconds.
_TIME_COLUMNS = {"time_us": 1, "us": 1, "time_ms": 1e3, "ms": 1e3, "time_s": 1e6}
#: Where there is no time, each column that gives a speed, with its FLOPs a microsecond.
_SPEED_COLUMNS = {"tflops": 1e6, "tflop/s": 1e6, "gflops": 1e3, "gflop/s": 1e3}
_TEXT_COLUMNS = (
    *("host", "device_name", "device_uuid", "library", "driver"),
    *("kernel", "timer", "reason"),
)
#: Settings of a case that a result may or may not state.
_SETTINGS = ("workspace_bytes", "memory", "fill", "cache", "atomics", "narrow_reduction")
_RESULT_COLUMNS = {
    *(*_TIME_COLUMNS, *_SPEED_COLUMNS, *_TEXT_COLUMNS),
    *("arch", "status", "device", "gpu", "timestamp"),
}
_OTHER_STATUSES = {"pass": "ok", "passed": "ok", "fail": "failed"}


def table_entries(
    path: Path, target: Target, stated: Stated, remarks: Remarks
) -> Iterator[tuple[int, Entry]]:
    """Nothing for a file that is no such table. Raises InputError for one that has mistakes."""
    table = _table_if_any(path, remarks)
    if table is None:
        return
    has_results = bool((_TIME_COLUMNS | _SPEED_COLUMNS).keys() & set(table.columns))
    if target == "table" or (target == "log" and not has_results):
        lacks = "no kernel choices" if target == "table" else "no time_us, time_ms or tflops column"
        raise InputError(f"{path} is a table with {lacks}. To make a job of it: -o NAME.yaml")
    if not names_types(table):
        table = _with_precision(table, stated, remarks, warn=target == "log")
    for note in notes_on(table, _RESULT_COLUMNS if has_results else ()):
        remarks.change(table.header_line, note.removeprefix(f"{table.path}: "))
    seen = set()
    for row, case in cases_by_row(table):
        if target == "log":
            try:
                yield row.line, _result(table, row, case, stated)
            except (LineError, ValueError) as error:
                remarks.skip(row.line, str(error))
        elif not has_results:
            yield row.line, Entry(case)
        else:
            # A result for each device and backend is not so many calls, and the job is portable.
            case = replace(case, backend="auto", algorithm=None)
            if case not in seen:
                seen.add(case)
                yield row.line, Entry(case)


def _table_if_any(path: Path, remarks: Remarks) -> DelimitedTable | None:
    try:
        if not has_header(path):
            return None
    except InputError as error:
        remarks.not_a_table = str(error)
        return None
    return read_delimited(path)


def _with_precision(
    table: DelimitedTable, stated: Stated, remarks: Remarks, warn: bool
) -> DelimitedTable:
    if stated.precision is None:
        if warn:
            note = (
                "the results name no type, so fp32 was assumed; if that is wrong, give --precision"
            )
            remarks.change(table.header_line, note)
        return table
    rows = [
        TableRow(row.line, {"precision": stated.precision.name} | row.cells) for row in table.rows
    ]
    return replace(table, columns=(*table.columns, "precision"), rows=rows)


def _result(table: DelimitedTable, row: TableRow, case: Case, stated: Stated) -> Entry:
    cells = {key: re.sub(r"^'(?=\s*[-=+@])", "", cell) for key, cell in row.cells.items()}
    measured: Row = {key: cells[key] for key in _TEXT_COLUMNS if key in cells}
    measured |= {key: getattr(case, key) for key in _SETTINGS if key in cells}
    # The case has the backend that was asked for, which is not always the one that ran.
    ran, status = cells.get("backend", "").lower(), cells.get("status", "ok").lower()
    measured |= {
        "backend": ran if ran in BACKENDS else case.backend,
        "arch": arch_of(cells.get("arch", "")) or stated.arch,
        "status": _OTHER_STATUSES.get(status, status),
    }
    measured.setdefault("library", stated.library)
    if measured["status"] not in STATUSES:
        raise LineError(f"the status should be one of {', '.join(STATUSES)}")
    if measured["status"] == "ok":
        measured["time_us"] = checked_time_us(_time_us(table, cells, case))
    if device := cells.get("device") or cells.get("gpu"):
        if re.fullmatch(r"[0-9]{1,4}(\.0*)?", device):
            measured["device"] = int(float(device))
        else:
            measured.setdefault("device_name", device)
    if algorithm := cells.get("algorithm"):
        number = re.fullmatch(r"-?[0-9]{1,12}", algorithm)
        measured["algorithm"] = int(algorithm) if number else algorithm
    if "case_id" in cells:
        with contextlib.suppress(ValueError):
            measured["n_batch"] = min(table.integer(cells.get("n_batch", "")), MAX_ELEMENTS)
    else:
        case = replace(case, algorithm=None)  # Here it is the kernel that ran, not a pin.
    notes = []
    try:
        if stamp := cells.get("timestamp"):
            measured["timestamp"] = timestamp_text(datetime.fromisoformat(stamp))
    except (ValueError, OverflowError):
        notes.append("the timestamp is not like 2026-01-31T22:00:00Z, and was left out")
    return Entry(case, tuple(notes), measured)


def _time_us(table: DelimitedTable, cells: dict[str, str], case: Case) -> float:
    for column, unit_us in _TIME_COLUMNS.items():
        if column in cells:
            return table.number(cells[column]) * unit_us
    for column, flops_per_us in _SPEED_COLUMNS.items():
        if column in cells and (speed := table.number(cells[column])) > 0:
            return case.problem.flops / (speed * flops_per_us)
    raise LineError("it has no time")


def timestamp_text(moment: datetime) -> str:
    """As logs write it. A time without a zone is UTC. Raises ValueError for an absurd year."""
    moment = moment.astimezone(UTC) if moment.tzinfo else moment
    if not 1970 <= moment.year < 3000:
        raise ValueError(f"{moment.year} is not a year in which a GPU ran")
    return f"{moment:%Y-%m-%dT%H:%M:%S.%fZ}"
