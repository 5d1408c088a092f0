"""The hipBLASLt stand-in, through AMD's own Python binding, against NumPy and ml_dtypes."""

import ctypes
import itertools
import os
from ctypes import byref, c_int32, c_int64, c_size_t, c_uint64, c_void_p

import ml_dtypes
import numpy as np
import pytest
from standin_proof.client import (
    BF16,
    MIB,
    Matrix,
    N,
    T,
    assert_rounds_to,
    download,
    refused,
    upload,
)
from standin_proof.client import lt as native
from standin_proof.fresh import fresh

try:
    from hip import hip, hipblas, hipblaslt
except ImportError:
    if os.environ.get("CI"):
        raise
    pytest.skip("needs hip-python[libraries] 10 or later", allow_module_level=True)

F16, F32, F64, I8, I32 = np.float16, np.float32, np.float64, np.int8, np.int32
FNUZ = (ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2fnuz)
OCP = (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2)
TYPE_NAMES = {F16: "16F", F32: "32F", F64: "64F", BF16: "16BF", I8: "8I", I32: "32I"}
TYPE_NAMES |= {FNUZ[0]: "8F_E4M3_FNUZ", FNUZ[1]: "8F_E5M2_FNUZ"}
TYPE_NAMES |= {OCP[0]: "8F_E4M3", OCP[1]: "8F_E5M2"}
EXT = "_ZN13hipblaslt_ext"
ALGO = "R22_hipblasLtMatmulAlgo_t"


def value(result):
    assert result[0] == 0, result[0]
    return result[1] if len(result) > 1 else None


def datatype(dtype):
    return hip.hipDataType[f"HIP_R_{TYPE_NAMES[dtype]}"]


def set_layout(layout, name, content):
    attribute = hipblaslt.hipblasLtMatrixLayoutAttribute_t[f"HIPBLASLT_MATRIX_LAYOUT_{name}"]
    setter = hipblaslt.hipblasLtMatrixLayoutSetAttribute
    return setter(layout, attribute, content, ctypes.sizeof(content))[0]


def layout_of(matrix):
    shape = (matrix.rows, matrix.columns, matrix.ld)
    layout = value(hipblaslt.hipblasLtMatrixLayoutCreate(datatype(matrix.dtype), *shape))
    assert set_layout(layout, "BATCH_COUNT", c_int32(matrix.batch)) == 0
    assert set_layout(layout, "STRIDED_BATCH_OFFSET", c_int64(matrix.stride)) == 0
    return layout


class Matmul:
    """D = 2·op(A)·op(B) - 3·C, over a batch of two."""

    def __init__(self, types=(F32, F32, F32), ops=(N, N), shape=(21, 10, 17), compute=None):
        m, n, k = shape
        self.rng = np.random.default_rng(shape)
        self.a = Matrix(self.rng, types[0], m, k, ops[0], 2)
        self.b = Matrix(self.rng, types[1], k, n, ops[1], 2, pad=1)
        self.c, self.d = (Matrix(self.rng, types[2], m, n, N, 2, pad) for pad in (2, 5))
        self.layouts = [layout_of(matrix) for matrix in (self.a, self.b, self.c, self.d)]
        scale = {F64: F64, I8: I32}.get(types[0], F32)
        self.alpha, self.beta = np.array([2], scale), np.array([-3], scale)
        compute = hipblas.hipblasComputeType_t[f"HIPBLAS_COMPUTE_{compute or TYPE_NAMES[scale]}"]
        self.handle = value(hipblaslt.hipblasLtCreate())
        self.descriptor = value(hipblaslt.hipblasLtMatmulDescCreate(compute, datatype(scale)))
        assert self.set("TRANSA", c_int32(ops[0])) == self.set("TRANSB", c_int32(ops[1])) == 0

    def set(self, name, content):
        attribute = hipblaslt.hipblasLtMatmulDescAttributes_t[f"HIPBLASLT_MATMUL_DESC_{name}"]
        setter = hipblaslt.hipblasLtMatmulDescSetAttribute
        return setter(self.descriptor, attribute, content, ctypes.sizeof(content))[0]

    def set_vector(self, name, count, dtype=F32):
        """Point an attribute, given by name or number, at new random values, and return them."""
        values = self.rng.uniform(0.5, 2, count).astype(dtype)
        address = c_uint64(upload(values))
        if isinstance(name, int):
            setter = native.hipblasLtMatmulDescSetAttribute
            assert setter(int(self.descriptor), name, byref(address), 8) == 0
        else:
            assert self.set(name, address) == 0
        return values.astype(F64)

    def query(self, limit_bytes):
        preference = value(hipblaslt.hipblasLtMatmulPreferenceCreate())
        names = hipblaslt.hipblasLtMatmulPreferenceAttributes_t
        limit = (names.HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, c_uint64(limit_bytes), 8)
        value(hipblaslt.hipblasLtMatmulPreferenceSetAttribute(preference, *limit))
        self.results = hipblaslt.hipblasLtMatmulHeuristicResult_t.allocate(20)
        return hipblaslt.hipblasLtMatmulAlgoGetHeuristic(
            self.handle, self.descriptor, *self.layouts, preference, 20, self.results
        )

    def algos(self, limit_bytes=0):
        """Return each algo's 24 bytes and its need of workspace."""
        count, results = value(self.query(limit_bytes)), self.results
        return [
            (
                bytearray(ctypes.string_at(int(results.get_algo(i)), 24)),
                results.get_workspaceSize(i),
            )
            for i in range(count)
        ]

    def run(self, algo, workspace_bytes=0):
        workspace = value(hip.hipMalloc(workspace_bytes))
        matrices = zip((self.a, self.b, self.c, self.d), self.layouts, strict=True)
        a, b, c, d = ((matrix.address, layout) for matrix, layout in matrices)
        operands = (self.alpha, *a, *b, self.beta, *c, *d)
        return hipblaslt.hipblasLtMatmul(
            self.handle, self.descriptor, *operands, algo, workspace, workspace_bytes, None
        )[0]

    def product(self):
        return 2 * self.a.values() @ self.b.values()

    def check(self, exact):
        assert self.run(*self.algos()[0]) == 0
        if self.d.dtype in FNUZ + OCP:
            largest = float(ml_dtypes.finfo(self.d.dtype).max)
            exact = np.clip(exact, -largest, largest)
        assert_rounds_to(self.d.values(), exact, self.d.dtype)
        assert self.d.padding_is_intact()


def fp8_types(family):
    return set(itertools.product(family, family, (F32, F16, BF16, *family)))


@fresh(arch="gfx908,gfx90a,gfx942,gfx950,gfx1100,gfx1201,gfx1030")
def test_each_architecture_computes_its_types_and_offers_no_others():
    oldest = {(F32, F32, F32), (F16, F16, F16), (F16, F16, F32), (BF16, BF16, BF16), (I8, I8, I32)}
    common = oldest | {(F64, F64, F64), (BF16, BF16, F32), (I8, I8, I8)}
    fnuz, ocp = fp8_types(FNUZ), fp8_types(OCP)
    never = {(F16, BF16, F32), (F32, F32, F16), (FNUZ[0], OCP[0], F32)}
    offered = [oldest, common, common | fnuz, common | ocp, common, common | ocp]
    transposes = itertools.cycle([(N, N), (T, N), (N, T)])
    for device, expected in enumerate(offered):
        value(hip.hipSetDevice(device))
        for types in sorted(common | fnuz | ocp | never, key=str):
            matmul = Matmul(types, next(transposes))
            assert bool(matmul.algos()) == (types in expected), (device, types)
            if device == 4 and types[0] in (F16, BF16) and types[2] == F32 and types in expected:
                assert matmul.run(None) == 0  # gfx11's sums are a few fp32 steps off.
                exact = matmul.product() - 3 * matmul.c.values()
                np.testing.assert_allclose(matmul.d.values(), exact, rtol=0, atol=2e-6)
            elif types in expected:
                matmul.check(matmul.product() - 3 * matmul.c.values())
        assert bool(Matmul((BF16, BF16, F32), (T, T)).algos()) == (device not in (0, 2))

        matmul = Matmul(compute="32F_FAST_TF32")
        assert matmul.run(None) == 0
        error = np.abs(matmul.d.values() - matmul.product() + 3 * matmul.c.values()).max()
        assert 1e-4 < error < 1e-2 if device in (2, 3) else error < 1e-6
    value(hip.hipSetDevice(6))
    assert Matmul().query(0)[0] == 3


def dot_product(dtype, left, right):
    """One row by one column on the current device, into fp32. Alpha's 2 is taken out again."""
    matmul = Matmul((dtype, dtype, F32), (T, N), (1, 1, len(left)))
    for matrix, values in ((matmul.a, left), (matmul.b, right)):
        matrix.initial[: len(values)] = values
        matrix.address = upload(matrix.initial)
    matmul.beta[0] = 0
    assert matmul.run(None) == 0
    return matmul.d.values()[0, 0, 0] / 2


@fresh(arch="gfx942,gfx90a,gfx1100,gfx1201")
def test_gfx90a_flushes_subnormals_and_gfx11_complements_terms_of_the_other_sign():
    def on_each_device(*operands):
        found = []
        for device in range(4):
            value(hip.hipSetDevice(device))
            found.append(dot_product(*operands))
        return found

    tiny, step = 2.0**-15, 2.0**-24
    assert on_each_device(F16, [tiny, 2 * tiny], [4, 4]) == [12 * tiny, 8 * tiny, *[12 * tiny] * 2]
    for dtype in (F16, BF16):
        assert on_each_device(dtype, [1, -1], [1, 1]) == [0, 0, -step, 0]
        assert on_each_device(dtype, [1, 0], [1, -1]) == [1, 1, 1 - step, 1]
        assert on_each_device(dtype, [1, 1, 0, 1], [1, 0, 1, 1]) == [2] * 4


@fresh()
def test_epilogues():
    def gelu(x):
        return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))

    activations = {"": lambda x: x, "RELU": lambda x: np.maximum(x, 0), "GELU": gelu}
    # The bias types are the defaults, which FP8 inputs change.
    biases = {(F16, F16, F16): F16, (*FNUZ, F32): BF16, (*FNUZ, FNUZ[0]): F16}
    for (types, bias_type), name, biased in itertools.product(biases.items(), activations, (0, 1)):
        matmul = Matmul(types, shape=(200, 9, 5))
        name_with_bias = f"{name}_BIAS".strip("_") if biased else name or "DEFAULT"
        epilogue = hipblaslt.hipblasLtEpilogue_t[f"HIPBLASLT_EPILOGUE_{name_with_bias}"]
        assert matmul.set("EPILOGUE", c_int32(epilogue)) == 0
        bias = matmul.set_vector("BIAS_POINTER", 200, bias_type)[:, None] * biased
        exact = activations[name](matmul.product() - 3 * matmul.c.values() + bias)
        assert matmul.run(*matmul.algos()[0]) == 0
        info = ml_dtypes.finfo(types[2])
        floor = max(float(info.smallest_subnormal), 1e-9)
        np.testing.assert_allclose(matmul.d.values(), exact, rtol=float(info.eps), atol=floor)


@pytest.mark.parametrize(("rocm", "arch"), [("6", "gfx942"), ("7", "gfx950")])
@fresh()
def test_scales_and_saturation(rocm, arch):
    family = FNUZ if arch == "gfx942" else OCP
    for output in family:
        matmul = Matmul((*family, output), (T, N))
        a, b, c = (matmul.set_vector(f"{name}_SCALE_POINTER", 1) for name in "ABC")
        scale_d = np.array([ml_dtypes.finfo(output).max], F32) / 4
        amax = upload(np.zeros(1, F32))
        assert matmul.set("D_SCALE_POINTER", c_uint64(upload(scale_d))) == 0
        assert matmul.set("AMAX_D_POINTER", c_uint64(amax)) == 0
        unscaled = a * b * matmul.product() - 3 * c * matmul.c.values()
        assert np.abs(unscaled).max() > 5, "some values must saturate"
        matmul.check(unscaled * scale_d)
        assert download(amax, 1, F32)[0] == pytest.approx(np.abs(unscaled).max())

    matmul = Matmul((*family, BF16), (T, N), shape=(200, 250, 8))
    if rocm == "7":
        outer = hipblaslt.hipblasLtMatmulMatrixScale_t.HIPBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F
        assert [matmul.set(f"{name}_SCALE_MODE", c_int32(outer)) for name in "AB"] == [0, 0]
        rows = matmul.set_vector("A_SCALE_POINTER", 200)
        columns = matmul.set_vector("B_SCALE_POINTER", 250)
        refused(3, "has 4 bytes, not 8", matmul.set, "EPILOGUE_ACT_ARG0_EXT", c_uint64())
    else:
        refused(3, "no attribute 31 in ROCm 6.4", matmul.set, "A_SCALE_MODE", c_int32(3))
        rows, columns = matmul.set_vector(102, 200), matmul.set_vector(103, 250)
    matmul.check(np.outer(rows, columns) * matmul.product() - 3 * matmul.c.values())


@fresh()
def test_misuse_is_refused_with_a_reason():
    matmul = Matmul()
    algo, needed_bytes = matmul.algos(128 * MIB)[0]
    refused(3, "bytes of workspace", matmul.run, algo, needed_bytes - 1)
    refused(6, "did not make the algo", matmul.run, algo[:4] + bytes(20), needed_bytes)
    refused(3, "does not fit", Matmul((F16,) * 3).run, algo, needed_bytes)
    refused(3, "chosen for other", Matmul(ops=(T, N)).run, algo, needed_bytes)
    refused(3, "has 4 bytes, not 8", matmul.set, "TRANSA", c_int64(N))
    refused(3, "111, 112 or 113", matmul.set, "TRANSA", c_int32(1))
    host_scale = np.ones(1, F32)
    refused(3, "not in device", matmul.set, "A_SCALE_POINTER", c_uint64(host_scale.ctypes.data))
    refused(3, "host address of its value", matmul.set, "BIAS_POINTER", c_void_p(matmul.a.address))
    refused(3, "order must be 0", set_layout, matmul.layouts[0], "ORDER", c_int32(1))
    refused(3, "scale type 2", native.hipblasLtMatmulDescCreate, byref(c_void_p()), 2, 2)

    for status, words, which, name, content in [
        (3, "but the problem needs 17 x 10", 1, "ROWS", c_uint64(10)),
        (3, "below its 21 rows", 0, "LD", c_int64(20)),
        (3, "batch count of 1", 2, "BATCH_COUNT", c_int32(1)),
        (3, "overlap", 3, "STRIDED_BATCH_OFFSET", c_int64(0)),
        (3, "allocation ends", 0, "STRIDED_BATCH_OFFSET", c_int64(2**33)),
        (10, "different types", 2, "TYPE", c_int32(datatype(F16))),
    ]:
        matmul = Matmul()
        assert set_layout(matmul.layouts[which], name, content) == 0
        refused(status, words, matmul.run, None)

    matmul = Matmul()
    assert matmul.set("EPILOGUE", c_int32(4)) == 0
    refused(3, "pointer is not set", matmul.run, None)
    matmul.set_vector("BIAS_POINTER", 10)
    refused(3, "the bias needs 84 bytes", matmul.run, None)
    matmul.c.address = None
    refused(3, "even when beta is 0", matmul.run, None)
    refused(6, "no kernel", Matmul((*OCP, F32)).run, None)


@fresh(fault="no_heuristic:m=5;greedy_heuristic:m=6")
def test_heuristic_keeps_to_the_limit_unless_told_not_to():
    def needs(m, limit_bytes):
        return [need for _, need in Matmul(shape=(m, 3, 4)).algos(limit_bytes)]

    assert set(needs(7, 0)) == {0}
    assert max(needs(7, 16 * MIB)) == 16 * MIB
    assert len(needs(16, 0)) == len(needs(7, 0)) + 1
    assert needs(5, MIB) == []
    assert needs(6, 128 * MIB)[0] > 128 * MIB


@pytest.mark.parametrize(("rocm", "first_index", "version"), [("6.2", 2000, 800), ("7", 0, 100200)])
@fresh()
def test_cxx_extensions(rocm, first_index, version):
    matmul, odd = Matmul(shape=(16, 3, 4)), Matmul(shape=(17, 3, 4))
    handle = int(matmul.handle)
    assert value(hipblaslt.hipblasLtGetVersion(matmul.handle)) == version
    offered = [np.frombuffer(algo, np.uint8) for algo, _ in matmul.algos(MIB)]
    index_of = getattr(native, f"{EXT}16getIndexFromAlgoE{ALGO}")
    indices = np.array([index_of(algo) for algo in offered], I32)
    assert indices[0] == first_index

    wanted = np.array([0, indices.nbytes, indices.nbytes]) + indices.ctypes.data
    found = np.zeros(3, np.int64)
    vectors = "RSt6vectorIiSaIiEERS1_I33_hipblasLtMatmulHeuristicResult_tSaIS5_EE"
    assert getattr(native, f"{EXT}17getAlgosFromIndexEPv{vectors}")(handle, wanted, found) == 0
    algos = range(found[0], found[1], 56)
    assert [index_of(algo) for algo in algos] == indices.tolist()

    def need(problem, algo):
        objects = "P27hipblasLtMatmulDescOpaque_tPKvP29hipblasLtMatrixLayoutOpaque_tS6_S4_S6_S6_"
        ask = getattr(native, f"{EXT}21matmulIsAlgoSupportedEPv{objects}{ALGO}Rm")
        (a, b, c, d), needed = map(int, problem.layouts), c_size_t()
        operands = (problem.alpha, a, b, problem.beta, c, d)
        status = ask(handle, int(problem.descriptor), *operands, algo, byref(needed))
        return needed.value if status == 0 else None

    assert [need(matmul, algo) for algo in algos] == [size for _, size in matmul.algos(MIB)]
    assert [need(odd, algo) for algo in algos].count(None) == 1
    assert matmul.run(algos[0], MIB) == 0
    assert_rounds_to(matmul.d.values(), matmul.product() - 3 * matmul.c.values(), F32)

    names = set()
    for function, algo in itertools.product(("21getKernel", "23getSolution"), algos):
        string = np.zeros(4, np.int64)
        getattr(native, f"{EXT}{function}NameFromAlgoB5cxx11EPv{ALGO}")(string, handle, algo)
        names.add(ctypes.string_at(int(string[0]), int(string[1])))
        native._ZdlPv(int(string[0]))
    assert len(names) == 2 * len(algos)
