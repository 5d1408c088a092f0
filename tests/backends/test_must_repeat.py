"""Which kernels are held to the same bits in every call."""

from types import SimpleNamespace

import pytest
import threadpoolctl

from runner.backends import cublas, cublaslt, numpy
from runner.backends.base import Addresses, Algorithm
from runner.backends.split import SplitCall
from runner.backends.tensile_names import has_fixed_order
from runner.model.case import Case
from runner.model.precision import Precision
from runner.model.problem import make_problem

from runs import BOTH, shapes

BF16 = {"precisions": "bf16", "backends": BOTH, "shapes": shapes(48)}
HEAD = "Cijk_Ailk_Bljk_HHS_BH_Bias_UserArgs_MT64x16x32_MI16x16x1_SN_LDSB0"


def case_of(backend, **settings):
    problem = make_problem(m=48, n=40, k=24, precision=Precision.of("fp32"))
    return Case(problem, backend=backend, **settings)


@pytest.mark.parametrize(
    ("parameters", "fixed"),
    [
        ("GSU1_GSUAMB_GSUC0_SK0_SKXCCM0_WGM8", True),
        ("GSU1_GSUAMBSK_SK0", True),
        ("GSU1_GSUASB", True),  # From before Stream-K.
        ("GSU0_GSUAMB_SK0", True),
        ("GSU16_GSUAMB_SK0", True),
        ("AGGSUA0_GSUn1_GSUAMB_SK0", True),
        ("AGGSUA1_GSUn1_GSUAMB_SK0", False),
        ("GSU16_GSUAMBSK_SK0", False),
        ("GSUn1_GSUAMBSK_SK0", False),
        ("GSU12_GSUASB_SK0", False),
        ("GSU2_SK0", False),
        ("GSU0_GSUAMB_SK3_SKXCCM0", False),
        ("GSU1_GSUAMB_SK1_SKA1", False),
        ("GSU0_GSUAMB_SKXCCM0", False),
        ("GSUAMB_GSUC1_SK0", False),  # A kernel's name, which does not say.
    ],
)
def test_tensile_parameters(parameters, fixed):
    assert has_fixed_order(f"{HEAD}_{parameters}") is fixed


@pytest.mark.parametrize("name", ["", "gemm_GSU1", f"Custom_{HEAD}_GSU1_SK0", "Cijk_Alik_GSU1_SK0"])
def test_a_name_that_tensile_did_not_generate_promises_nothing(name):
    assert not has_fixed_order(name)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"hipblaslt": True, "rocblas": True}),
        ({"n_batch": 12}, {"hipblaslt": True, "rocblas": True}),
        ({"atomics": True}, {"hipblaslt": False, "rocblas": False}),
        ({"env": {"ROCBLAS_USE_HIPBLASLT": "1"}}, {"hipblaslt": True, "rocblas": False}),
    ],
)
def test_amd_defaults(run, settings, expected):
    rows = run(BF16 | settings).all_ok()
    assert {row["backend"]: row["must_repeat"] for row in rows} == expected


def test_hipblaslt_goes_by_the_solution(run):
    job = BF16 | {"backends": "hipblaslt", "workspace": "64MiB"}
    [default] = run(job).all_ok()
    rows = run(job | {"algorithm": [default["algorithm"] + rank for rank in range(7)]}).all_ok()
    # The ranks that the stand-in's README names.
    assert [rank for rank, row in enumerate(rows) if not row["must_repeat"]] == [4, 6]


@pytest.mark.parametrize(
    ("reduction", "atomics", "expected"),
    [(0, False, True), (1, False, False), (2, False, True), (4, False, True), (0, True, False)],
)
def test_cublaslt_goes_by_the_reduction_scheme(reduction, atomics, expected):
    backend = SimpleNamespace(dialect=cublaslt.DIALECT, library=None)
    call = cublaslt.CublasLt.prepare(backend, case_of("cublaslt", atomics=atomics), Addresses())
    assert call.must_repeat(Algorithm(f"21:15:3:{reduction}:1:1:12:1:1")) is expected


@pytest.mark.parametrize("atomics", [False, True])
def test_cublas_goes_by_atomics(atomics):
    call = cublas.Cublas.prepare(None, case_of("cublas", atomics=atomics), Addresses())
    assert call.must_repeat(call.default()) is not atomics


@pytest.mark.parametrize(
    ("names", "expected"),
    [(["openblas"], True), (["mkl"], False), (["openblas", "blis"], False), ([], False)],
)
def test_numpy_goes_by_its_blas(monkeypatch, request, names, expected):
    pools = [{"user_api": "blas", "internal_api": name, "version": "1"} for name in names]
    monkeypatch.setattr(threadpoolctl, "threadpool_info", lambda: pools)
    numpy._blas_libraries.cache_clear()
    request.addfinalizer(numpy._blas_libraries.cache_clear)
    call = numpy.Numpy(None).prepare(case_of("numpy"), Addresses())
    assert call.must_repeat(call.default()) is expected


@pytest.mark.parametrize(("loose_n", "expected"), [(None, True), (12, False), (4, False)])
def test_a_split_repeats_only_if_its_batch_and_its_remainder_do(loose_n, expected):
    def prepare(case, addresses):
        repeats = case.problem.n != loose_n
        return SimpleNamespace(
            in_place=False, c_type="fp32", default=Algorithm, must_repeat=lambda _: repeats
        )

    call = SplitCall(SimpleNamespace(prepare=prepare), case_of("rocblas"), Addresses(), 12)
    assert call.must_repeat(call.default()) is expected
