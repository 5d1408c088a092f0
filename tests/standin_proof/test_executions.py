"""The faults that act as calls execute: `corrupt` and `unsteady`."""

import json
import os
from ctypes import byref, c_void_p
from pathlib import Path

import numpy as np
import pytest
from standin_proof.client import BF16, TO_DEVICE, Gemm, Matrix, N, hip, make, ok, rocblas
from standin_proof.fresh import fresh, run_fresh


def bits_of(matrix):
    """Return the whole allocation, padding included, as unsigned integers."""
    return matrix.current().view(f"u{matrix.initial.itemsize}")


def overwrite(matrix, values):
    flat = np.asarray(values).astype(matrix.dtype)
    ok(hip.hipMemcpy(matrix.address, flat, flat.nbytes, TO_DEVICE))


def replays(gemm, count):
    """Capture the call once, and return D's bits after each of `count` replays."""
    stream, graph, outputs = make(hip.hipStreamCreate), c_void_p(), []
    ok(rocblas.rocblas_set_stream(gemm.handle, stream))
    ok(hip.hipStreamBeginCapture(stream, 0))
    ok(gemm())
    ok(hip.hipStreamEndCapture(stream, byref(graph)))
    instance = make(hip.hipGraphInstantiateWithFlags, graph, 0)
    for _ in range(count):
        overwrite(gemm.d, gemm.d.initial)
        ok(hip.hipGraphLaunch(instance, stream))
        ok(hip.hipStreamSynchronize(stream))
        outputs.append(bits_of(gemm.d))
    return outputs


def changed(outputs):
    """Return the positions of the outputs that differ from the first."""
    return [i for i, bits in enumerate(outputs) if (bits != outputs[0]).any()]


def spoil_and_read_the_log(log):
    def logged(m):
        lines = map(json.loads, Path(log).read_text().splitlines())
        return [line for line in lines if line["m"] == m]

    for m, types in [(11, (np.float32,) * 3), (12, (BF16, BF16, np.float32))]:
        gemm = Gemm(m, types=types, batch=3)
        outputs = replays(gemm, 20)
        gemm.check()
        assert changed(outputs) == [line["execution"] for line in logged(m)] == [3, 7, 11]
        for line in logged(m):
            at = line["batch_index"] * gemm.d.stride + line["col"] * gemm.d.ld + line["row"]
            spoilt = outputs[line["execution"]]
            assert np.flatnonzero(spoilt != outputs[0]).tolist() == [at]
            assert (line["bits"], line["right_bits"]) == (spoilt[at], outputs[0][at])
            assert (line["device"], line["pid"], line["n"], line["k"]) == (0, os.getpid(), 10, 7)
        assert len({(line["batch_index"], line["row"], line["col"]) for line in logged(m)}) == 3
    for line in logged(11):
        got, right = np.array([line["bits"], line["right_bits"]], np.uint32).view(np.float32)
        assert abs(got - right) == pytest.approx(max(1, abs(right) / 4))
    assert {line["bits"] ^ line["right_bits"] for line in logged(12)} == {1 << 9}

    gemm = Gemm(13)
    outputs = replays(gemm, 4)
    assert changed(outputs) == [2]
    np.testing.assert_array_equal(outputs[2].view(np.float32), gemm.d.initial)
    (skipped,) = logged(13)
    assert skipped["execution"] == 2 and skipped["row"] is skipped["bits"] is None

    outputs = replays(Gemm(14), 2001)
    assert changed(outputs) == [line["execution"] for line in logged(14)]
    assert 140 < len(logged(14)) < 260  # 200, give or take 4.5 standard deviations.
    assert {line["row"] for line in logged(14)} == set(range(14))
    assert not changed(replays(Gemm(15), 5))


def test_corrupt_spoils_the_executions_that_it_logs_and_no_others(tmp_path):
    log = tmp_path / "log"
    stretch = "from=3,every=4,until=15"
    faults = [f"m=11,{stretch}", f"m=12,{stretch},bit=9", "m=13,skip=1,from=2,until=3"]
    faults += ["m=14,from=1,rate=0.1", "m=15,device=1"]
    fault = ";".join(f"corrupt:{keys},log={log}" for keys in faults)
    done = run_fresh(spoil_and_read_the_log, {"log": str(log)}, fault=fault, gpus=2)
    assert done.returncode == 0, done.stderr[-4000:]


@fresh(fault="corrupt")
def test_corrupt_keeps_to_the_triangle_that_syrk_writes():
    handle, rng = make(rocblas.rocblas_create_handle), np.random.default_rng(0)
    for fill, triangle in [(121, np.triu), (122, np.tril)] * 15:
        a, c = Matrix(rng, np.float64, 6, 4), Matrix(rng, np.float64, 6, 6)
        written = triangle(np.ones((6, 6), bool))
        exact = np.where(written, a.values()[0] @ a.values()[0].T, c.values()[0])
        operands = (np.ones(1), a.address, a.ld, np.zeros(1), c.address, c.ld)
        ok(rocblas.rocblas_dsyrk(handle, fill, N, 6, 4, *operands))
        assert written[~np.isclose(c.values()[0], exact)].tolist() == [True]


TYPES = {
    "bf16": (BF16, BF16, np.float32),
    "fp16": (np.float16, np.float16, np.float32),
    "fp32": (np.float32,) * 3,
    "fp64": (np.float64,) * 3,
}


@pytest.mark.parametrize("name", TYPES)
@fresh(fault="unsteady:from=1")
def test_unsteady_moves_a_few_results_by_one_unit_but_no_exact_sum(name):
    gemm = Gemm(64, 48, 40, types=TYPES[name])
    steady, *others = replays(gemm, 11)
    for bits in others:
        moved = bits != steady
        assert 1 <= moved.sum() <= 8
        assert set(map(abs, bits[moved].astype(object) - steady[moved].astype(object))) == {1}
    assert len({bits.tobytes() for bits in others}) > 5
    if name != "fp64":  # Hardly worse than the right rounding, which is off by half a unit.
        half_unit = {"bf16": 2**-8, "fp16": 2**-11, "fp32": 2**-24}[name]
        np.testing.assert_allclose(gemm.d.values(), gemm.exact(), rtol=1.05 * half_unit, atol=1e-7)

    rng = np.random.default_rng(1)
    for matrix in (gemm.a, gemm.b, gemm.c):
        overwrite(matrix, rng.integers(-1, 2, matrix.initial.size))
    assert not changed(replays(gemm, 5))
    np.testing.assert_array_equal(gemm.d.values(), gemm.exact())


def one_call():
    ok(Gemm()())
    ok(hip.hipDeviceSynchronize())


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("wrong:every=2", "wrong takes no 'every'"),
        ("unsteady:bit=1", "unsteady takes no 'bit'"),
        ("corrupt:after=1", "corrupt takes no 'after'"),
        ("corrupt:every=0", "at least 1"),
        ("corrupt:every=2,rate=0.5", "not both"),
        ("corrupt:bit=32", "bit 32, which f32 lacks"),
    ],
)
def test_a_key_that_could_not_act_ends_the_process(fault, words):
    done = run_fresh(one_call, fault=fault)
    assert done.returncode == 2 and words in done.stderr
