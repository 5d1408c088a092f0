"""Each fault does what its name says, only where its filters say; and the command line."""

import json
import os
import shlex
import signal
import subprocess
import sys
from ctypes import byref, c_void_p
from pathlib import Path

import numpy as np
import pytest
from standin_proof.client import (
    BF16,
    MIB,
    Gemm,
    Matrix,
    N,
    elapsed_us,
    hip,
    lt,
    make,
    ok,
    refused,
    rocblas,
)
from standin_proof.fresh import fresh, run_fresh

import standin


def finished(gemm, **changes):
    ok(gemm(**changes))
    return gemm


@fresh(
    gpus=2,
    fault="wrong:m=11;unwritten:m=12;tail:m=13;drop_alpha:m=14;scribble:m=15;fp32_as_tf32:m=16;"
    "tf32_as_fp32:m=17;wrong:m=18,solution=fastest;wrong:m=19,solution=default,after=1;"
    "wrong:m=20,lib=hipblaslt;wrong:m=20,device=1",
)
def test_faults_in_the_output():
    ((_, row, column),) = finished(Gemm(11, batch=3)).wrong_places()
    assert 0 < row < 10 and 0 < column < 9
    narrow = finished(Gemm(11, types=(BF16, BF16, np.float32)))
    assert np.count_nonzero(np.abs(narrow.d.values() - narrow.exact()) > 0.5) == 1

    gemm = finished(Gemm(12))
    np.testing.assert_array_equal(gemm.d.current(), gemm.d.initial)
    assert finished(Gemm(13)).wrong_places()[:, 2].tolist() == [9] * 13
    gemm = finished(Gemm(14))
    gemm.alpha[0] = 1
    gemm.check()
    gemm = finished(Gemm(15))
    assert not gemm.wrong_places().size and not gemm.d.padding_is_intact()
    gemm = finished(Gemm(16))
    assert 1e-4 < np.abs(gemm.d.values() - gemm.exact()).max() < 1e-2
    gemm = Gemm(17)
    ok(rocblas.rocblas_set_math_mode(gemm.handle, 1))
    finished(gemm).check()

    gemm = Gemm(18)
    times = {i: elapsed_us(lambda i=i: ok(gemm(algo=1, solution=i))) for i in gemm.solutions()}
    wrong = [i for i in times if finished(gemm, algo=1, solution=i).wrong_places().size]
    assert wrong == [min(times, key=times.get)]
    assert [len(finished(Gemm(19)).wrong_places()) for _ in range(3)] == [0, 1, 1]
    finished(Gemm(20)).check()
    ok(hip.hipSetDevice(1))
    assert len(finished(Gemm(20)).wrong_places()) == 1


@fresh(fault="wrong:n=9;scribble:n=8")
def test_faults_reach_syrk_and_geam():
    handle, rng = make(rocblas.rocblas_create_handle), np.random.default_rng(0)
    one, zero = np.ones(1), np.zeros(1)
    for fill, triangle in [(121, np.triu), (122, np.tril)]:
        for n, inside in [(9, True), (8, False)]:
            a, c = Matrix(rng, np.float64, n, 4), Matrix(rng, np.float64, n, n)
            written = triangle(np.ones((n, n), bool))
            exact = np.where(written, a.values()[0] @ a.values()[0].T, c.values()[0])
            operands = (one, a.address, a.ld, zero, c.address, c.ld)
            ok(rocblas.rocblas_dsyrk(handle, fill, N, n, 4, *operands))
            assert written[~np.isclose(c.values()[0], exact)].tolist() == [inside]
    a, c = Matrix(rng, np.float64, 5, 9), Matrix(rng, np.float64, 5, 9)
    operands = (one, a.address, a.ld, zero, None, 5, c.address, c.ld)
    ok(rocblas.rocblas_dgeam(handle, N, N, 5, 9, *operands))
    assert np.count_nonzero(a.values() != c.values()) == 1


@fresh(
    fault="slow:m=2;slow:m=3,factor=0.001;drift:m=4,rate=-0.1;oom:bytes=1048576;no_capture;error:m=5"
)
def test_faults_in_time_and_status():
    def times_us(m):
        gemm = Gemm(m, 1, 1)
        return [elapsed_us(lambda: ok(gemm())) for _ in range(3)]

    expected = [[100] * 3, [110] * 3, [0.1] * 3, [100, 90, 80]]
    np.testing.assert_allclose([times_us(m) for m in (1, 2, 3, 4)], expected, rtol=0.01)
    assert [hip.hipMalloc(byref(c_void_p()), size) for size in (MIB - 1, MIB)] == [0, 2]
    assert hip.hipStreamBeginCapture(make(hip.hipStreamCreate), 0) == 900
    refused(6, "injected device error", Gemm(5))
    assert hip.hipGetLastError() == hip.hipDeviceSynchronize() == 719


def use_both_libraries():
    make(lt.hipblasLtCreate)
    ok(Gemm()())
    signal.setitimer(signal.ITIMER_REAL, float(os.environ.get("PATIENCE_S", 0)))
    ok(hip.hipDeviceSynchronize())


@pytest.mark.parametrize(
    ("fault", "returncode", "words"),
    [
        ("segv", -signal.SIGSEGV, ""),
        ("no_library", -signal.SIGABRT, "rocBLAS error: Cannot read"),
        ("exit_create", 1, "hipblasLtCreate"),
        ("print", 0, "chatter"),
        ("worng", 2, "unknown kind 'worng'"),
        ("wrong:m=big", 2, "needs a number"),
    ],
)
def test_faults_that_the_process_shows(fault, returncode, words):
    done = run_fresh(use_both_libraries, fault=fault)
    assert done.returncode == returncode
    assert words in done.stderr
    assert ("chatter" in done.stdout) == (fault == "print")


def test_hang_never_returns():
    done = run_fresh(use_both_libraries, fault="hang", PATIENCE_S=0.2)
    assert done.returncode == -signal.SIGALRM


def test_once_fires_in_one_process_only(tmp_path):
    switches = {"fault": f"abort:once={tmp_path}/fired", "trace": tmp_path / "trace"}
    codes = [run_fresh(use_both_libraries, **switches).returncode for _ in range(2)]
    assert codes == [-signal.SIGABRT, 0]
    assert json.loads(switches["trace"].read_text())["lib"] == "rocblas"


def test_a_second_eval_replaces_the_first():
    command = f"{shlex.quote(sys.executable)} -m standin"
    show = 'echo "$STANDIN_FAULT|$STANDIN_GPUS|$LD_LIBRARY_PATH"'
    script = (
        f"""eval "$({command} --gpus 2 --fault 'wrong;hang' --rtc 1)"; {show}; """
        f"""eval "$({command} --rocm 6.2 --rtc 0)"; {show}"""
    )
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(__file__).parents[1])}
    lines = subprocess.check_output(["sh", "-c", script], env=environment, text=True).splitlines()
    first, second = (line.split("|") for line in lines)
    assert (first[:2], second[:2]) == (["wrong;hang", "2"], ["", "1"])
    assert second[2] == standin.environment(rocm="6.2")["ROCM_PATH"] + "/lib"
    assert [Path(found[2], "libhiprtc.so").exists() for found in (first, second)] == [True, False]
