"""The output of rocblas-bench and hipblaslt-bench, and hipBLASLt's tuning file, by column name.

Each is a banner, then a header line and a value line for every problem. The columns differ from
one version to the next, and even within a file.
"""

import re
from dataclasses import dataclass, replace

from runner.formats.base import Context, Entry, Format, LineError, Stated
from runner.formats.builds import (
    arch_of,
    hipblaslt_build,
    revision_of,
    rocblas_build,
    solution_index,
    version_of,
)
from runner.formats.cells import row_fields, split_cells
from runner.formats.fields import VENDOR_TYPES, Fields, key_name, real_number
from runner.formats.hipblaslt import has_own_d_stride, hipblaslt_entry
from runner.formats.limits import checked_time_us
from runner.formats.rocblas import rocblas_entry
from runner.jobs.marks import guess_delimiter
from runner.model.case import Case
from runner.model.rows import Row
from runner.model.tuning import EMPTY_REVISION, TunedRow

_SPEED_COLUMN = re.compile(r"(rocblas|hipblaslt)[-_ ](?:gflops|gb/s)", re.IGNORECASE)
_CANDIDATE = re.compile(r"\[([0-9]{1,6})\]:?\s*\"?transa", re.IGNORECASE)
_DEVICE = re.compile(r"Device ID 0 ?: (.{0,100}?) ?\b(gfx[0-9a-f]+)")
_VERSION = re.compile(r"(rocblas|hipblaslt|hipblaslt git|git) version: *([\w.+-]*)", re.IGNORECASE)
_DETAIL = re.compile(r"\s*--\s*(solution index|solution name|kernel name): *(\S*)", re.IGNORECASE)
_VALUES = re.compile(r"""[\s"]*+(?:\w++[ "]*+[,;\t][\s"]*+){0,7}[NTC][ "]*+[,;\t]""", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class _Header:
    backend: str
    columns: list[str]
    delimiter: str
    #: Whether something stands before the first name, and so perhaps before the first value.
    has_prefix: bool


class _Reader:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.header: _Header | None = None
        self.banner: dict[str, str] = {}
        self.last: Entry | None = None

    def __call__(self, line: str) -> Entry | None:
        if header := _header(line):
            self.header = header
            if line_of_values := self._next_values():
                return self._entry(self._best(line, line_of_values))
            raise LineError("no values follow this header")
        if self.header and self._is_values(line):
            return self._entry(self._fields(line))
        if "ersion:" in line and (version := _VERSION.search(line)):
            self.banner[version[1].lower().removeprefix("hipblaslt ")] = version[2]
        elif "Device ID 0" in line and (device := _DEVICE.search(line)):
            self.banner |= {"device_name": device[1].strip(), "arch": device[2]}
        return None

    def _is_values(self, line: str) -> bool:
        """Whole, or cut short but starting as values do."""
        assert self.header
        if self.header.delimiter not in line or _header(line):
            return False
        cells = split_cells(line, self.header.delimiter)
        return len(cells) == len(self.header.columns) or bool(_VALUES.match(line))

    def _next_values(self) -> str | None:
        lines = self.context.lines
        while lines.take_if(_is_aside) is not None:
            pass
        line = lines.take_if(self._is_values)
        if line:
            self.context.line = lines.number
        return line

    def _fields(self, line: str) -> Fields:
        assert self.header
        first, *others = split_cells(line, self.header.delimiter)
        if self.header.has_prefix:
            first = _without_prefix(first)
        fields = row_fields(self.header.columns, [first, *others], self.header.delimiter)
        while detail := self.context.lines.take_if(_DETAIL.match):
            name, value = _DETAIL.findall(detail)[0]
            fields.values.setdefault(name.lower().replace(" ", "_"), value)
        return fields

    def _best(self, header_line: str, values: str) -> Fields:
        """A search prints [0], [1] and so on for one problem, then the winner again."""
        lines, found = self.context.lines, [self._fields(values)]
        while _CANDIDATE.search(header_line):
            while lines.take_if(_is_aside) is not None:
                pass
            winner = lines.take_if(lambda line: "winner:" in line.lower()) is not None
            number = _CANDIDATE.search(lines.peek() or "")
            if not number or not (winner or int(number[1])):
                break
            self.header = _header(lines.take_if(bool) or "") or self.header
            if more := self._next_values():
                found.append(self._fields(more))
        best = min(reversed(found), key=_time_or_infinity)
        if len(found) > 1 and self.context.target == "log":
            best.notes.append("of several solutions for this problem, the fastest was kept")
        return best

    def _entry(self, fields: Fields) -> Entry:
        assert self.header
        backend, context = self.header.backend, self.context
        previous = context.previous
        command = previous.case if previous and previous is not self.last else None
        if backend == "rocblas":
            fields.values.setdefault("function", _rocblas_function(fields))
        if "a_type" not in fields:
            _fill_types(fields, backend, command, context.stated)
        if backend == "rocblas":
            entry = rocblas_entry(fields, "record")
        else:
            entry = hipblaslt_entry(fields, as_called=True)
        case = entry.case
        assert case
        if backend == "hipblaslt" and has_own_d_stride(case.problem):
            note = "hipblaslt-bench prints this stride_d, but runs D with C's stride"
            entry = replace(entry, notes=(*entry.notes, note))
        if context.target == "log":
            entry = replace(entry, measured=self._measured(fields, backend))
        elif context.target == "table":
            entry = replace(entry, tuning=self._tuned(fields, backend, case))
        self.last = entry
        return entry

    def _origin(self, fields: Fields, backend: str) -> Row:
        """Where it ran, and which kernel."""
        stated, banner = self.context.stated, self.banner
        index = None
        if fields.word("solution_index"):
            index = solution_index(fields.integer("solution_index", 0))
        if backend == "rocblas":
            library = rocblas_build(banner.get("rocblas", ""))
        else:
            library = self._hipblaslt_build()
        only_revision = stated.library and revision_of(library) == revision_of(stated.library)
        if stated.library and (not library or (only_revision and not version_of(library))):
            library = stated.library
        return {
            "backend": backend,
            "arch": arch_of(fields.word("gcnarchname")) or banner.get("arch") or stated.arch,
            "device_name": banner.get("device_name") or None,
            "library": library or None,
            "algorithm": index,
            "kernel": fields.values.get("kernel_name") or fields.values.get("solution_name"),
        }

    def _hipblaslt_build(self) -> str:
        """The version and the git revision, as far as the banner gives them."""
        version, revision = (
            hipblaslt_build(self.banner.get("hipblaslt", "")),
            self.banner.get("git"),
        )
        if revision is None:
            return version
        if version:
            return f"{version}-{revision}"
        return revision or (EMPTY_REVISION if self.context.target == "table" else "")

    def _measured(self, fields: Fields, backend: str) -> Row:
        origin = self._origin(fields, backend)
        if "failed" in (fields.word("atol"), fields.word("rtol")):
            return origin | {"status": "wrong", "reason": "the bench's own check failed"}
        return origin | {"time_us": checked_time_us(real_number("us", fields.word("us")))}

    def _tuned(self, fields: Fields, backend: str, case: Case) -> TunedRow:
        origin = self._origin(fields, backend)
        if origin["algorithm"] is None or origin["algorithm"] < 0:
            raise LineError("it has no solution_index, so it names no kernel")
        time_us = _time_or_infinity(fields)
        return TunedRow(
            case.problem,
            **origin,
            time_us=time_us if time_us < float("inf") else None,
            origin=f"{backend}-bench",
        )


def _header(line: str) -> _Header | None:
    speed = ("lops" in line or "LOPS" in line or "B/s" in line) and _SPEED_COLUMN.search(line)
    if not speed:
        return None
    delimiter = guess_delimiter(line.strip())
    cells = split_cells(line, delimiter)
    columns = [key_name(cell) for cell in [_without_prefix(cells[0]), *cells[1:]]]
    # Without the transposes, m, n and k head a table of someone's own.
    if "us" not in columns or ("transa" not in columns and {"m", "n", "k"} <= set(columns)):
        return None
    return _Header(speed[1].lower(), columns, delimiter, _without_prefix(cells[0]) != cells[0])


def _without_prefix(cell: str) -> str:
    """Without a solution's number, or the rank or time that a launcher puts before each line."""
    return re.split(r'[\s:\]"]', cell.rstrip('"'))[-1]


def _is_aside(line: str) -> bool:
    return not line.strip(',;\t "') or line.startswith(("rocBLAS info", "rocblas-bench INFO"))


def _time_or_infinity(fields: Fields) -> float:
    try:
        return checked_time_us(real_number("us", fields.word("us")))
    except LineError:
        return float("inf")


def _rocblas_function(fields: Fields) -> str:
    """By default rocblas-bench does not name the function, but its columns show it."""
    shape = {key for key in ("uplo", "transa", "transb", "m", "n", "k") if key in fields}
    batching = "_strided_batched" if "stride_a" in fields else ""
    batching = batching or ("_batched" if fields.word("batch_count", "1") != "1" else "")
    if shape == {"transa", "transb", "m", "n", "k"}:
        return f"gemm{batching}{'_ex' if 'ldd' in fields else ''}"
    if shape == {"transa", "transb", "m", "n"} and "ldc" in fields:
        return f"geam{batching}"
    if shape == {"uplo", "transa", "n", "k"} and "ldc" in fields and "ldb" not in fields:
        return f"syrk{batching}"
    raise LineError("the result of another BLAS function")


def _fill_types(fields: Fields, backend: str, command: Case | None, stated: Stated) -> None:
    """rocblas-bench prints no types by default, and early hipblaslt-bench only the output's."""
    sizes = [fields.integer(key, 0) for key in "nk"]
    if command and sizes == [command.problem.n, command.problem.k]:
        precision = command.problem.precision
    elif stated.precision:
        precision = stated.precision
    elif "d_type" in fields:
        fields.values["precision"] = fields.values["d_type"]
        fields.notes.append("only the output's type is given; the inputs were taken to be the same")
        return
    else:
        guess = "complex64" if fields.word("alpha").startswith("(") else "fp32"
        guess = guess if backend == "rocblas" else "fp16"
        fields.values["precision"] = VENDOR_TYPES[guess]
        fields.notes.append(
            f"the results name no type, so {guess} was assumed; if that is wrong, give --precision"
        )
        return
    for key, name in (("a", precision.a_type), ("b", precision.b_type), ("d", precision.out_type)):
        fields.values.setdefault(f"{key}_type", VENDOR_TYPES[name])
    fields.values.setdefault("compute_type", VENDOR_TYPES[precision.compute_type])
    fields.values["math_mode"] = "1" if precision.compute_type == "tf32" else "0"


FORMAT = Format("bench results", _Reader, ("job", "log", "table"), repeats_commands=True)
