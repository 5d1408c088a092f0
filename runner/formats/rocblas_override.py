"""The file that rocblas-gemm-tune prints and ROCBLAS_TENSILE_GEMM_OVERRIDE_PATH names.

Its reader goes by the count of values, and keeps only positive indices, which number Tensile's
kernels from 1. rocBLAS's own interface once used those numbers. Later builds call Tensile's
kernel i ``-i - 10``, and keep the positive numbers for hipBLASLt's kernels.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from runner.formats.base import Context, Destination, Entry, Exported, LineError, LineFormat, Reader
from runner.formats.builds import solution_index, version_of
from runner.formats.cells import row_fields, split_cells
from runner.formats.fields import VENDOR_TYPES, Fields, key_name
from runner.formats.rocblas import TYPE_NAMES, rocblas_entry
from runner.formats.table_rows import Keys, rows_for
from runner.formats.vocabulary import Vocabulary
from runner.jobs.marks import guess_delimiter
from runner.model.problem import STORAGE_KEYS
from runner.model.tuning import TunedRow

_SHAPE = ("transA", "transB", "M", "N", "batch_count", "K", "alpha", "beta", "lda", "ldb", "ldc")
_TYPES = ("input_type", "output_type", "compute_type", "solution_index")
_PLAIN = (*_SHAPE, *_TYPES)
_STRIDED = (*_SHAPE, "stride_a", "stride_b", "stride_c", *_TYPES)
_ROW = re.compile(r"""[\s"]*+[NTC][ "]*+([,;\t])[\s"]*+[NTC][ "]*+\1""", re.IGNORECASE)
_LAST_NAME = re.compile("solution_index|SOLUTION_INDEX|Solution_[Ii]ndex")
_VENDOR_TYPE = re.compile(r"\w+_[rc]", re.IGNORECASE)
_RESERVED_INDICES = 10
# Indices are known to be positive up to 4.4 (ROCm 6.4), and negative from 5.2 (ROCm 7.2).
_LAST_POSITIVE, _FIRST_NEGATIVE = (4, 4), (5, 2)
_VOCABULARY = Vocabulary(types=TYPE_NAMES - {"tf32"})


def _reader(context: Context) -> Reader:
    """Return a reader that goes by the header's names, or like rocBLAS by the count of values."""
    header: list[str] = []
    delimiter = ","

    def read(line: str) -> Entry | None:
        nonlocal header, delimiter
        if _LAST_NAME.search(line):
            names = [key_name(cell) for cell in split_cells(line, guess_delimiter(line.strip()))]
            if {*map(key_name, _SHAPE[:6] + _TYPES)} <= set(names):
                header, delimiter = names, guess_delimiter(line.strip())
            return None
        start = _ROW.match(line)
        if not start and not (header and delimiter in line):
            return None
        mark = start[1] if start else delimiter
        cells = split_cells(line, mark)
        if len(cells) == len(header) > 0:
            return _entry(row_fields(header, cells, mark), context)
        columns = {len(names): names for names in (_PLAIN, _STRIDED)}.get(len(cells))
        if start and columns and all(map(_VENDOR_TYPE.fullmatch, cells[-4:-1])):
            return _entry(row_fields(columns, cells, mark), context)
        if start and header:
            raise LineError(f"it has {len(cells)} values for {len(header)} columns")
        return None

    return read


def _entry(fields: Fields, context: Context) -> Entry:
    values = fields.values
    values |= dict.fromkeys(("a_type", "b_type"), values["input_type"])
    values |= {"d_type": values["output_type"], "function": "gemm_strided_batched_ex"}
    entry = rocblas_entry(fields, "record")
    if context.target != "table" or entry.case is None:
        return entry
    index, stated = solution_index(fields.integer("solution_index", 0)), context.stated
    if index > 0 and _release(stated.library) >= _FIRST_NEGATIVE:
        index = solution_index(-index - _RESERVED_INDICES)
    # 0 and -1 both say that the default was best.
    algorithm = None if index in (0, -1) else index
    row = TunedRow(entry.case.problem, stated.arch, "rocblas", stated.library, algorithm)
    return replace(entry, tuning=replace(row, origin="rocblas-override"))


def _release(build: str | None) -> tuple[int, int]:
    """Return a build's major and minor numbers, or zeros if it states none."""
    return (version_of(build) or (0, 0, 0))[:2]


FORMAT = LineFormat("rocBLAS override rows", _reader, ("job", "table"))


def write_tuning_table(rows: Sequence[TunedRow], to: Destination) -> Exported:
    """Return the override file: the plain rows under their header, and then the strided ones."""
    kept, left_out = rows_for(rows, ["rocblas"], _VOCABULARY, to)
    release = max((_release(row.library) for row in kept), default=(0, 0))
    indices = [int(row.algorithm or 0) for row in kept]
    signed = release >= _FIRST_NEGATIVE or min(indices, default=0) < -_RESERVED_INDICES
    keys = Keys(left_out)
    sections: dict[tuple[str, ...], list[str]] = {_PLAIN: [], _STRIDED: []}
    for row, index in zip(kept, indices, strict=True):
        tensile_index = -index - _RESERVED_INDICES if index < 0 else index
        cells = _cells(row) | {"solution_index": tensile_index}
        columns = _STRIDED if row.problem.batch > 1 else _PLAIN
        # Rows that were imported without a build hold the file's own numbers.
        if reason := _why_left_out(row, index, signed and row.library is not None):
            left_out.append((row.problem, reason))
        elif keys.claim(tuple(cells[key] for key in columns[:-1] if key != "alpha"), row):
            sections[columns].append(",".join(str(cells[key]) for key in columns))
    text = "".join(
        "\n".join([",".join(columns), *lines, ""]) for columns, lines in sections.items() if lines
    )
    notes = [
        "use it with ROCBLAS_TENSILE_GEMM_OVERRIDE_PATH, and only with the build that was tuned: "
        "the file has no place to name one"
    ]
    if release > _LAST_POSITIVE:
        notes.append("it has no effect on calls that rocBLAS passes on to hipBLASLt")
    return Exported(text, sum(map(len, sections.values())), left_out, notes)


def _why_left_out(row: TunedRow, index: int, signed: bool) -> str | None:
    """Return why the file cannot hold the row, or None.

    ``signed`` says that the row's build gives Tensile's kernels negative indices.
    """
    problem, types = row.problem, row.problem.precision
    if -_RESERVED_INDICES <= index <= 0 or (signed and index > 0):
        return "the kernel is not one of Tensile's, and the file names only those"
    if types.a_type != types.b_type:
        return f"the file has no way to say {types.name}"
    if (problem.ldd, problem.stride_d) != (problem.ldc, problem.stride_c):
        return "the file has one layout for C and D"
    if problem.beta_imag or problem.alpha_imag:
        return "the file has no imaginary parts"
    return None


def _cells(row: TunedRow) -> dict[str, object]:
    """Return a row's values by column, apart from its index."""
    problem, types = row.problem, row.problem.precision
    return {
        **{key: getattr(problem, key) for key in STORAGE_KEYS},
        "transA": problem.trans[0],
        "transB": problem.trans[1],
        "batch_count": problem.batch,
        "M": problem.m,
        "N": problem.n,
        "K": problem.k,
        **{key: repr(getattr(problem, key)).removesuffix(".0") for key in ("alpha", "beta")},
        "input_type": VENDOR_TYPES[types.a_type],
        "output_type": VENDOR_TYPES[types.out_type],
        "compute_type": VENDOR_TYPES[types.compute_type],
    }
