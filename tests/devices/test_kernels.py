import ctypes
import re
from pathlib import Path

import pytest

from runner.backends.skinny_kernels import default_build, register_builds, tile_build, tile_builds
from runner.devices.rtc import compile_kernels, kernel_source
from runner.errors import UnsupportedError
from runner.model.precision import Precision
from runner.model.problem import make_problem

from runs import shapes


@pytest.fixture(scope="module")
def hiprtc(real_hip):
    return ctypes.CDLL(str(real_hip / "lib/libhiprtc.so"))


@pytest.mark.parametrize("arch", ["gfx90a", "gfx942", "gfx1100"])
def test_the_real_hiprtc_compiles_every_kernel(hiprtc, arch):
    thin = make_problem(precision=Precision.of("fp32"), m=3, n=1000, k=1)
    wide = make_problem(precision=Precision.of("fp64"), m=45, n=1000, k=42, trans="TN", beta=1)
    builds = [
        ("check", {}),
        ("repack", {"T": "short"}),
        *(("skinny", tile_build(p, 32).macros) for p in (thin, wide)),
        *(("skinny_registers", register_builds(p)[-1].macros) for p in (thin, wide)),
    ]
    for name, macros in builds:
        source = kernel_source(name)
        code = compile_kernels(hiprtc, "amd", arch, source, macros)
        kernels = re.findall(r"__global__ void (?:__launch_bounds__\(\w+\)\s+)?(\w+)", source)
        assert kernels and arch.encode() in code
        assert all(f"{kernel}.kd".encode() in code for kernel in kernels)


@pytest.mark.parametrize(
    ("precision", "m", "k", "beta"),
    [("fp32", 8, 128, 0), ("fp64", 8, 128, 0), ("fp64", 267, 235, 1), ("fp32", 184, 132, 1)],
)
def test_the_widest_tile_on_offer_spills_no_register(hiprtc, precision, m, k, beta):
    problem = make_problem(precision=Precision.of(precision), m=m, n=10**6, k=k, beta=beta)
    widest = tile_builds(problem)[-1]
    code = compile_kernels(hiprtc, "amd", "gfx1100", kernel_source("skinny"), widest.macros)
    # In the code object's MessagePack notes, a zero byte after this key is the number 0.
    assert b".private_segment_fixed_size\0" in code


@pytest.mark.parametrize(
    ("precision", "m", "k", "beta"), [("fp64", 24, 35, 1), ("fp32", 45, 42, 0), ("fp32", 64, 35, 1)]
)
def test_a_default_that_holds_much_of_a_spills_no_register(hiprtc, precision, m, k, beta):
    problem = make_problem(precision=Precision.of(precision), m=m, n=10**6, k=k, beta=beta)
    build = default_build(problem, units=96)
    code = compile_kernels(hiprtc, "amd", "gfx1100", kernel_source(build.file), build.macros)
    assert build.file == "skinny_registers"
    assert b".private_segment_fixed_size\0" in code


def test_a_compiler_error_is_quoted(hiprtc):
    with pytest.raises(UnsupportedError, match="undeclared identifier 'nonsense'"):
        compile_kernels(hiprtc, "amd", "gfx942", "int x = nonsense;", {})


def test_a_damaged_cache_is_compiled_again(run, tmp_path):
    switches = {"rtc": True, "GEMM_RUNNER_CACHE": tmp_path / "cache"}
    run({"shapes": shapes(32)}, **switches).all_ok()
    [file] = Path(tmp_path, "cache/kernels").iterdir()
    whole = file.read_bytes()
    file.write_bytes(whole[:1000])
    ran = run({"shapes": shapes(32)}, **switches)
    ran.all_ok()
    assert "on the host" not in ran.err
    assert file.stat().st_size == len(whole)
