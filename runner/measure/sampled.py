"""The checks with a tolerance: a sampled block against float64, and the precision probe."""

from functools import lru_cache

import numpy as np

from runner.backends.base import Algorithm
from runner.devices.base import Array
from runner.measure.checksum import stand_in_scalars
from runner.measure.matrix import PICKS
from runner.measure.prepared_case import PreparedCase, typical_peak
from runner.measure.tolerance import Terms, error_ratios
from runner.measure.wrong_result import WrongResultError, wrong_element
from runner.model.precision import TYPES

# One rounding of a single product stays far below this. Three bf16 products, at 2^-17, do not.
_FP32_ERROR = 2.0**-21
_TF32_ERROR = 2.0**-9


def verify_sampled(prepared: PreparedCase) -> tuple[float, str]:
    """Check the job's own result in D. Gives the worst error ratio and the output's digest."""
    problem = prepared.problem
    scans = [
        prepared.context.inspector.scan(matrix.triangle(problem.uplo))
        for matrix, _ in prepared.parts("d")
    ]
    rows, cols = _picks(prepared)
    worst = 0.0
    for batch in sorted({0, problem.batch - 1}):
        got = _gather(prepared, "d", batch, rows, cols)
        reference, ratios = error_ratios(prepared.case, _terms(prepared, batch, rows, cols), got)
        if problem.uplo:
            below = rows[:, None] - cols
            ratios[below < 0 if problem.uplo == "lower" else below > 0] = 0
        i, j = np.unravel_index(ratios.argmax(), ratios.shape)
        worst = max(worst, float(ratios[i, j]))
        if worst > 1:
            element = wrong_element((batch, rows[i], cols[j]), got[i, j], reference[i, j])
            raise WrongResultError(f"{element} (sampled block against float64)", worst)
    may_overflow = typical_peak(problem) > TYPES[problem.precision.out_type].largest
    if bad := sum(scan.nans + (0 if may_overflow else scan.infinities) for scan in scans):
        raise WrongResultError(f"{bad} elements of D are NaN or infinite, or were never written")
    return worst, f"{sum(scan.digest for scan in scans) % 2**64:016x}"


def needs_probe(prepared: PreparedCase) -> bool:
    """Libraries have faster, coarser modes for fp32 inputs, which integers would not show."""
    problem = prepared.problem
    fp32 = problem.precision.a_type in ("fp32", "complex64")
    stored = problem.layout("b")
    own_columns = not (stored.overlaps and stored.stride)
    return fp32 and problem.op == "gemm" and bool(problem.scalars[0]) and own_columns


def probe_precision(prepared: PreparedCase, algorithm: Algorithm) -> list[str]:
    """Flags for the precision that really ran. Raises WrongResultError if it is too low.

    With a single 1 in each column of op(B), D must be a copy of columns of op(A).
    """
    prepared.clear("b")
    selector = prepared.parts("b")[0][0].transposed()
    prepared.context.inspector.scatter(selector.member(0), 1, 0, (1, 1))
    prepared.load({"a": "probe", "c": (0,), "bias": (0,), "a_scale": (1,), "b_scale": (1,)})
    prepared.reset_output()
    alpha, beta = stand_in_scalars(prepared.problem)
    prepared.checking_launch(algorithm, alpha, beta)()
    rows, cols = _picks(prepared)
    expected = alpha * _product(prepared, 0, rows, cols)[0]
    error = float(np.max(np.abs(_gather(prepared, "d", 0, rows, cols) / expected - 1)))
    wanted = "tf32" if prepared.problem.precision.compute_type == "tf32" else "fp32"
    allowed = _TF32_ERROR if wanted == "tf32" else _FP32_ERROR
    if not error <= allowed:
        used = "tf32" if 2.0**-14 < error <= _TF32_ERROR else "another precision"
        raise WrongResultError(
            f"{wanted} was computed in {used}: inputs lose {error:.1e} of their value "
            "(precision probe). Look for a variable such as NVIDIA_TF32_OVERRIDE",
            error / allowed,
        )
    if wanted == "tf32" and error <= 2.0**-14:
        return ["tf32_as_fp32" if error <= _FP32_ERROR else "emulated"]
    return []


def _picks(prepared: PreparedCase) -> tuple[Array, Array]:
    seed = prepared.context.settings.seed % 2**64
    return _picked(prepared.problem.m, seed, 0), _picked(prepared.problem.n, seed, 1)


@lru_cache(maxsize=256)
def _picked(size: int, seed: int, axis: int) -> Array:
    """Seeded rows or columns, with the first and the last."""
    if size <= PICKS:
        return np.arange(size)
    drawn = np.random.default_rng([seed, axis]).integers(0, size, PICKS - 2)
    return np.array(sorted({0, size - 1, *drawn.tolist()}))


def _gather(prepared: PreparedCase, role: str, batch: int, rows: Array, cols: Array) -> Array:
    gather = prepared.context.inspector.gather
    with np.errstate(invalid="ignore"):  # Infinity times the imaginary unit.
        return np.asarray(
            sum(
                unit * gather(matrix.member(batch), rows, cols)
                for matrix, unit in prepared.parts(role)
            )
        )


def _product(prepared: PreparedCase, batch: int, rows: Array, cols: Array) -> tuple[Array, Array]:
    """The block of op(A) op(B), and the size of a random sum of its products."""
    total: Array = np.zeros((len(rows), len(cols)))
    squares = total
    for a, a_unit in prepared.parts("a"):
        for b, b_unit in prepared.parts("b"):
            sums = prepared.context.inspector.products(a.member(batch), b.member(batch), rows, cols)
            total, squares = total + a_unit * b_unit * sums[0], squares + sums[1]
    return total, np.sqrt(squares)


def _terms(prepared: PreparedCase, batch: int, rows: Array, cols: Array) -> Terms:
    problem = prepared.problem
    alpha, beta = problem.scalars if problem.precision.is_complex else (problem.alpha, problem.beta)
    if problem.op == "geam":
        first = alpha * _gather(prepared, "a", batch, rows, cols)
        second = beta * _gather(prepared, "b", batch, rows, cols)
        return Terms(first, np.abs(first), (second, np.zeros(1)))
    product, noise = _product(prepared, batch, rows, cols)
    scale = alpha * np.outer(
        prepared.vector("a_scale", problem.m)[rows], prepared.vector("b_scale", problem.n)[cols]
    )
    c = beta * _gather(prepared, "c", batch, rows, cols) if problem.reads_c else np.zeros(1)
    addends = c, prepared.vector("bias", problem.m)[rows, None]
    return Terms(scale * product, np.abs(scale) * noise, addends, 2.0**prepared.d_exponent)
