"""Every format. A new one is a module beside this one, and a line here."""

from collections.abc import Callable, Sequence

from runner.formats import (
    bench_profile,
    bench_results,
    cublaslt_trace,
    hipblaslt_bench,
    hipblaslt_override,
    job_file,
    libceed,
    rocblas_bench,
    rocblas_override,
    tunableop,
)
from runner.formats.base import Destination, Exported, Format
from runner.model.rows import Row
from runner.model.tuning import TunedRow

#: Each line is offered to these in turn. A file in which none finds an entry is read as a table.
READERS: tuple[Format, ...] = (
    hipblaslt_bench.FORMAT,
    rocblas_bench.FORMAT,
    cublaslt_trace.FORMAT,
    bench_profile.FORMAT,
    tunableop.FORMAT,
    bench_results.FORMAT,
    rocblas_override.FORMAT,
    libceed.FORMAT,
)

#: By the name that ``export --to`` takes. These are given a result.
CASE_WRITERS: dict[str, Callable[[Row], Exported]] = {
    "rocblas-bench": rocblas_bench.write_command,
    "hipblaslt-bench": hipblaslt_bench.write_command,
    "job": job_file.write_case,
}

TABLE_WRITERS: dict[str, Callable[[Sequence[TunedRow], Destination], Exported]] = {
    "hipblaslt-override": hipblaslt_override.write_tuning_table,
    "rocblas-override": rocblas_override.write_tuning_table,
    "tunableop": tunableop.write_tuning_table,
}
