import pytest

from runner.execution.selftest_job import selftest_job
from runner.model.backends import BACKENDS
from runner.model.operations import EPILOGUES, OPERATIONS
from runner.model.precision import TYPES, portable
from runner.model.scalings import SCALINGS

from runs import BOTH


@pytest.mark.parametrize("rocm", ["6", "7"])
@pytest.mark.parametrize(
    ("arch", "fp8"),
    [
        ("gfx90a", None),
        ("gfx942", "fnuz"),
        ("gfx950", "ocp"),
        ("gfx1100", None),
        ("gfx1201", "ocp"),
    ],
)
def test_it_passes_and_runs_all_that_the_device_has(run, arch, fp8, rocm):
    done = run.command("selftest", "--format=json", arch=arch, rocm=rocm)
    assert done.code == 0, done.err
    assert "selftest passed" in done.err
    passed = [row for row in done.json if row["status"] == "ok"]
    plain = {"fp64", "fp32", "fp16", "bf16", "int8"}
    types = {name: {r["a_type"] for r in passed if r["backend"] == name} for name in BOTH}
    assert types["rocblas"] == plain | {"complex64", "complex128"}
    has_mx = (arch, rocm) == ("gfx950", "7")
    narrow = {f"fp8_{fp8}", f"bf8_{fp8}"} if fp8 else set()
    assert types["hipblaslt"] == plain | narrow | ({"fp4"} if has_mx else set())
    assert {row["op"] for row in passed} == {"gemm", "grouped_gemm", "syrk", "geam"}
    assert {row["grouping"] for row in passed} >= {"loop", "branches"}
    assert len({row["epilogue"] for row in passed}) == 6
    assert len({row["scaling"] for row in passed}) == (3 if fp8 else 1) + has_mx
    assert {row["timer"] for row in passed} == {"graph"}


def test_it_passes_on_rocm_6_2_with_our_kernels(run):
    done = run.command("selftest", "--format=json", rocm="6.2", rtc=True)
    assert done.code == 0, done.err
    assert "checks run on the host" not in done.err
    assert {row["status"] for row in done.json if row["backend"] == "skinny"} == {"ok"}
    kernels = {row["kernel"].split("_")[1] for row in done.json if row["backend"] == "skinny"}
    assert kernels == {"float", "double", "registers"}


def test_it_passes_on_the_cpu(run):
    done = run.command("selftest", "--devices=cpu")
    assert done.code == 0, done.out


def test_it_fails_when_the_library_computes_wrongly(run):
    done = run.command("selftest", "--format=json", fault="wrong")
    assert done.code == 1
    assert "selftest FAILED" in done.err
    assert {row["status"] for row in done.json} == {"wrong", "unsupported"}


def test_its_job_has_every_operation_epilogue_scaling_type_and_backend():
    cases = selftest_job("auto").cases
    problems = [case.problem for case in cases]
    for key, table in (("op", OPERATIONS), ("epilogue", EPILOGUES), ("scaling", SCALINGS)):
        assert {getattr(problem, key) for problem in problems} == set(table)
    used = {getattr(each.precision, key) for each in problems for key in ("a_type", "out_type")}
    wanted = {portable(name) for name, each in TYPES.items() if not each.only_for_scales}
    assert set(map(portable, used)) == wanted
    # ``all`` stands for the vendors' libraries. A backend that only runs when named is the user's.
    named = {name for name, spec in BACKENDS.items() if spec.competes and not spec.automatic}
    assert {case.backend for case in cases} == {"all", *named}
