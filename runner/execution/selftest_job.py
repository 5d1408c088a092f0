"""The job that ``selftest`` runs: each operation, precision and setting once, on small sizes."""

from collections.abc import Iterator
from typing import Any

from runner.model.case import Case
from runner.model.group_ways import WAY_NAMES
from runner.model.job import Job, Timing
from runner.model.operations import EPILOGUES
from runner.model.precision import Precision
from runner.model.problem import make_problem
from runner.model.scalings import SCALED_PRECISIONS

# All different, so that a swap shows; multiples of 16, which FP8 and int8 kernels want.
_SIZES = {"m": 112, "n": 80, "k": 48}
_PADDED: dict[str, Any] = {"lda": 128, "ldb": 144, "ldc": 160}
# Several blocks of scales each way, which fill no tile of any library's layout.
_BLOCKED: dict[str, Any] = {"m": 272, "n": 144, "k": 640}
_GROUPED: dict[str, Any] = {"op": "grouped_gemm", "routing": (16, 0, 37, 27)}
_PRECISIONS = (
    *map(Precision.of, ("fp64", "fp32", "tf32", "fp16", "bf16", "int8", "complex64", "complex128")),
    Precision.of("fp16", compute_type="fp16"),
    Precision.of("fp16", out_type="fp32"),
    Precision.of("bf16", out_type="fp32"),
    Precision.of("int8", out_type="int8"),
    *(Precision.of("fp8", out_type=out) for out in ("bf16", "fp16", "fp32", "fp8")),
    *(Precision.of("bf8"), Precision.of("fp8", "bf8"), Precision.of("bf8", "fp8")),
)


def selftest_job(devices: str | tuple[int, ...]) -> Job:
    """Return the job, for devices as a job's ``devices`` setting gives them."""
    timing = Timing(samples=3, max_samples=3, sample_time_s=0.0002)
    return Job("selftest", tuple(_cases()), devices, timing=timing, timeout_s=120)


def _case(
    precision: Precision | str, options: dict[str, Any] | None = None, **settings: Any
) -> Case:
    """Return a case. ``options`` are settings of the case, and ``settings`` of its problem."""
    if isinstance(precision, str):
        precision = Precision.of(precision)
    problem = make_problem(precision=precision, **{**_SIZES, "trans": "TN", **settings})
    return Case(problem, **{"backend": "all", **(options or {})})


def _cases() -> Iterator[Case]:
    for precision in _PRECISIONS:
        yield _case(precision)
        yield _case(precision, batch=3, alpha=2, beta=-1, **_PADDED)
    for name in ("fp32", "bf16"):
        yield from (_case(name, trans=trans) for trans in ("NN", "NT", "TT"))
        yield _case(name, {"workspace_bytes": 0})
        yield _case(name, {"n_batch": 32}, beta=0.5)
    yield _case("complex64", trans="CN", alpha=0.5, alpha_imag=-1.5)
    yield _case("complex128", trans="TC", beta=1, beta_imag=0.25)
    yield _case("fp32", {"memory": "managed"})
    yield from (_case("bf16", epilogue=epilogue) for epilogue in EPILOGUES if epilogue != "none")
    yield from (_case("fp8", scaling=scaling) for scaling in ("tensor", "row"))
    yield _case("fp8", scaling="tensor", epilogue="bias")
    for name in ("fp32", "fp64"):
        yield _case(name, op="syrk", trans="N", uplo="lower")
        yield _case(name, op="syrk", trans="T", uplo="upper", alpha=-0.5, beta=2, **_PADDED)
        yield _case(name, op="geam", trans="NT", alpha=1.5, beta=-1)
        yield _case(name, op="geam", trans="TN", beta=1, batch=2, **_PADDED)
        yield _case(name, {"backend": "skinny"}, m=5, n=1000, k=3, trans="NN")
        yield _case(name, {"backend": "skinny"}, m=21, n=300, k=16, alpha=2, beta=0.5)
        yield _case(name, {"backend": "skinny"}, m=12, n=300, k=7, beta=1)
        yield _case(name, {"backend": "skinny", "algorithm": 64}, m=21, n=300, k=16, beta=0.5)
    yield from _block_scaled_cases()
    yield from _grouped_cases()


def _block_scaled_cases() -> Iterator[Case]:
    for name, scaled in SCALED_PRECISIONS.items():
        yield _case(name, scaling=scaled.scaling, **_BLOCKED)
    yield _case("fp8", scaling="block_1d", alpha=2, beta=-1, **_BLOCKED)


def _grouped_cases() -> Iterator[Case]:
    for way in WAY_NAMES:
        yield _case("fp16", {"algorithm": way}, **_GROUPED)
    yield _case("bf16", trans="NT", k=80, ragged="k", beta=1, **_GROUPED)
    yield _case("fp8", scaling="tensor", **_GROUPED)
    for name in ("fp8_block", "mxfp4"):
        yield _case(name, scaling=SCALED_PRECISIONS[name].scaling, m=272, k=640, **_GROUPED)
