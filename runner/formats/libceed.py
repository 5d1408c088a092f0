"""libCEED's MAGMA tuning tables: its C++ headers, or a CSV with the table's name in each row.

A ``sgemm_nn_mi250x`` table has m, n, k, n_batch and use_magma. A ``drtc_t_h100`` table has
P, Q, N, q_comp and nb.
"""

import re

from runner.formats.base import Context, Entry, LineError, LineFormat, Reader
from runner.formats.cells import plain_whole, split_cells
from runner.formats.fields import whole_number
from runner.formats.limits import MAX_ELEMENTS, checked_problem
from runner.model.case import Case
from runner.model.precision import Precision
from runner.model.problem import Problem
from runner.model.tuning import BlockRow, SplitRow
from runner.words import quoted

_NAME = r"(?P<letter>[sd])(?:gemm_(?P<gemm>[nt])n|rtc_(?P<rtc>[nt]))_(?P<gpu>\w+)"
_OPENING = re.compile(rf">\s*{_NAME}\s*=")
_CSV_ROW = re.compile(rf"""[\s"]*{_NAME}[\s"]*(?P<delimiter>[,;\t])""", re.IGNORECASE)
_ARCHITECTURES = {
    "mi100": "gfx908",
    "mi210": "gfx90a",
    "mi250": "gfx90a",
    "mi250x": "gfx90a",
    "mi300a": "gfx942",
    "mi300x": "gfx942",
    "v100": "sm70",
    "a100": "sm80",
    "h100": "sm90",
}


def _reader(context: Context) -> Reader:
    """Return a reader that remembers which C++ table is open."""
    table: re.Match[str] | None = None

    def read(line: str) -> Entry | None:
        nonlocal table
        if named := _CSV_ROW.match(line):
            mark = "." if named["delimiter"] == "," else None
            cells = split_cells(line, named["delimiter"])[1:]
            return _entry(named, [plain_whole(cell, mark) for cell in cells], context)
        if table is None and "array" not in line:
            return None
        code = line.partition("//")[0].strip()
        if opening := _OPENING.search(code):
            table, code = opening, code[opening.end() :].lstrip("{ ")
            if code:
                raise LineError(
                    "each row must be on a line of its own, after the line that opens the table"
                )
        current = table
        if code.endswith(";"):
            table = None
        if current is None or not code.strip("{}; "):
            return None
        return _entry(current, code.strip("{},; ").split(","), context)

    return read


def _entry(table: re.Match[str], cells: list[str], context: Context) -> Entry:
    """Return one row's entry. ``table`` matches the name of the table that it stands in."""
    if len(cells) != 5:
        raise LineError(f"it has {len(cells)} values, where libCEED's rows have 5")
    *sizes, last = numbers = [whole_number("a value", cell.strip()) for cell in cells]
    is_last_valid = last in (0, 1) if table["gemm"] else last >= 1
    if max(numbers) > MAX_ELEMENTS or min(sizes) < 1 or not is_last_valid:
        raise LineError("a value is out of range")
    if context.target == "job":
        if table["rtc"]:
            raise LineError(
                "it tunes libCEED's own kernel, so only a table (-o NAME.json) holds it"
            )
        return Entry(Case(_problem(table, *sizes[:3])))
    gpu = table["gpu"].lower()
    arch = _ARCHITECTURES.get(gpu) or context.stated.arch
    if arch is None:
        raise LineError(f"the GPU {quoted(gpu)} is not known; give its architecture with --arch")
    if table["rtc"]:
        return Entry(None, tuning=BlockRow(arch, table["rtc"].upper(), *numbers))
    m, n, k, n_batch = sizes
    row = SplitRow(arch, _precision(table), table["gemm"].upper(), m, n, k, n_batch, bool(last))
    return Entry(None, tuning=row)


def _precision(table: re.Match[str]) -> str:
    return "fp32" if table["letter"].lower() == "s" else "fp64"


def _problem(table: re.Match[str], m: int, n: int, k: int) -> Problem:
    precision, trans = Precision.of(_precision(table)), table["gemm"].upper() + "N"
    return checked_problem(precision=precision, m=m, n=n, k=k, trans=trans)


FORMAT = LineFormat("libCEED tables", _reader, ("job", "table"))
