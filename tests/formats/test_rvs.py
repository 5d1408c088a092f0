"""RVS's configurations, as jobs. The expected values follow its source: see rvs/actions.py."""

import random

import pytest
import yaml

from runner.model.precision import Precision
from runner.model.problem import make_problem

from support import call

SIZES = {"matrix_size_a": 64, "matrix_size_b": 32, "matrix_size_c": 16}
GST = {"name": "a", "device": "all", "module": "gst", "target_stress": 1000, **SIZES}
GST |= {"matrix_init": "trig", "transa": 1, "transb": 1, "beta": 0}
LT = {"blas_source": "hipblaslt"}


def problem(*types, **settings):
    return make_problem(precision=Precision.of(*types), **settings)


def configuration(*changes):
    """One action for each mapping of changes to ``GST``. None removes a key."""
    actions = [{k: v for k, v in (GST | each).items() if v is not None} for each in changes]
    return yaml.safe_dump({"actions": actions}, sort_keys=False)


def settings(job):
    assert job.code == 0, job.err
    return yaml.safe_load(job.path.read_text())


def test_a_configuration(files, imported):
    job = imported(files / "rvs.conf")
    assert job.problems == [
        problem("fp16", "fp16", "fp32", m=96, n=64, k=160, trans="TN", lda=192, alpha=1.5),
        problem("fp64", m=48, n=32, k=48, trans="NT", beta=1, batch=3),
        problem("fp16", "fp16", "fp16", "fp16", m=80, n=80, k=80, trans="NT", beta=1),
    ]
    assert [(c.label, c.backend, c.fill, c.cache, c.min_tflops, c.calls) for c in job.cases] == [
        ("padded-fp16", "hipblaslt", "trig", "cold", 36, 1),
        ("batched-fp64", "rocblas", "rvs_rand", "hot", 1.9, 1),
        ("power", "rocblas", "trig", "hot", None, 1),
    ]
    assert settings(job)["timing"] == {"duration": "2s", "concurrent": False}
    assert settings(job)["devices"] == "amd"
    assert ":25: skipped: the module 'pebb'" in job.err and ":44: target_power was" in job.err
    assert call("plan", job.path, "--arch=gfx942", "--strict").code == 0


def test_a_published_target_gives_the_case_and_floor_of_the_bundled_job(imported):
    sizes = dict(zip(SIZES, (4864, 4096, 8192), strict=True))
    padded = sizes | {"lda": 8320, "ldb": 8320, "ldc": 4992, "ldd": 4992, "transb": 0}
    job = imported(
        configuration(
            padded | LT | {"data_type": "fp8_r", "target_stress": 981_000},
            padded | {"data_type": "bf16_r", "matrix_init": "rand", "target_stress": 581_000},
        )
    )
    ours, bundled = (
        {(row["case_id"], row["min_tflops"]) for row in plan.json}
        for name in (job.path, "amd-rvs-mi300")
        for plan in [call("plan", name, "--arch=MI300X", "--format=json")]
    )
    assert len(ours) == 2 and ours < bundled


@pytest.mark.parametrize("seed", range(10))
def test_random_actions_keep_their_sizes_and_marks(imported, seed):
    draw, actions, expected = random.Random(seed), [], []
    for m in draw.sample(range(1, 500), 6):
        n, k, pad = draw.randint(1, 500), draw.randint(1, 500), draw.choice([0, 8])
        trans, name = draw.choice(["NN", "NT", "TN", "TT"]), draw.choice(["fp16", "bf16", "fp32"])
        tflops, percent = draw.randint(1, 2000), draw.randint(0, 20)
        action = LT | dict(zip(SIZES, (m, n, k), strict=True)) | {"data_type": f"{name}_r"}
        action |= {"transa": "NT".index(trans[0]), "transb": "NT".index(trans[1])}
        action |= {"ldc": m + pad, "target_stress": tflops * 1000, "tolerance": percent / 100}
        actions.append(action)
        case = problem(name, m=m, n=n, k=k, trans=trans, ldc=m + pad, ldd=m)
        expected.append((case, pytest.approx(tflops * (100 - percent) / 100)))
    job = imported(configuration(*actions))
    assert [(case.problem, case.min_tflops) for case in job.cases] == expected
    assert "warning" not in job.err


@pytest.mark.parametrize(
    ("action", "types", "changed", "warning"),
    [
        ({}, ["fp32"], {}, "default of sgemm"),
        ({"data_type": "fp16_r", "out_data_type": "fp32_r"}, ["fp16"], {}, "ignores out_data"),
        (LT | {"data_type": "fp32_r", "compute_type": "xf32_r"}, ["tf32"], {}, ""),
        (LT | {"data_type": "i8_r", "compute_type": "i32_r"}, ["int8"] * 3, {}, ""),
        ({"data_type": "fp8_r"}, ["fp8"] * 3, {}, "runs on hipBLASLt"),
        (
            LT
            | {"data_type": "fp4_r", "out_data_type": "bf16_r"}
            | {"scale_a": "block", "scale_b": "block"},
            ["fp4"],
            {"scaling": "mx"},
            "",
        ),
        ({"transb": 0}, ["fp32"], {"trans": "TN", "ldb": 32}, "as RVS raises it"),
        ({"lda": 2}, ["fp32"], {}, "lda is too small"),
        ({"batch_size": 4}, ["fp32"], {}, "RVS runs a batch of 1"),
        ({"matrix_size_c": None}, ["fp32"], {"k": 5760}, "default of 5760"),
        ({"transA": 0}, ["fp32"], {}, "ignores 'transA', and so does the job; did you mean transa"),
        ({"module": "tst"}, ["fp32"], {"n": 64, "k": 64}, "all three sizes from matrix_size_a"),
        ({"module": "iet", "matrix_size": 8}, ["fp32"], {}, "target_power was dropped"),
        ({"matrix_init": "hiprand"}, ["fp32"], {}, "became fill: uniform"),
        ({"target_stress": None}, ["fp32"], {}, "has no min_tflops"),
        ({"device": "50599 3245"}, ["fp32"], {}, "device was dropped"),
    ],
)
def test_an_action_is_read_as_rvs_runs_it(imported, action, types, changed, warning):
    job = imported(configuration(action))
    assert job.problem == problem(*types, **{"m": 64, "n": 32, "k": 16, "trans": "TT"} | changed)
    assert warning in job.err and bool(warning) == ("warning" in job.err)


@pytest.mark.parametrize(
    ("action", "floor"),
    [({}, 0.95), ({"module": "perf", "tolerance": 0.1}, 1), ({"target_stress": 0}, None)],
)
def test_the_floor_is_the_least_that_the_module_passes(imported, action, floor):
    assert [case.min_tflops for case in imported(configuration(action)).cases] == [floor]


def test_of_two_targets_for_one_gemm_the_higher_holds(imported):
    job = imported(configuration({"target_stress": 2000}, {"name": "b"}, {"name": "c"}))
    assert [(c.label, c.min_tflops, c.calls) for c in job.cases] == [("a, b, c", 1.9, 1)]
    assert "a higher target" in job.err


@pytest.mark.parametrize(
    ("actions", "key", "value", "warning"),
    [
        ([{"parallel": True}], "timing", None, ""),
        ([{"duration": 1500, "count": 3, "parallel": True}], "timing", {"duration": "4500ms"}, ""),
        (
            [{"duration": 2000}, {"duration": 60_000, "parallel": True}],
            "timing",
            {"duration": "60s"},
            "the actions last 2s, 1min",
        ),
        ([{"device_index": "3 1"}, {"device_index": 0}], "devices", [0, 1, 3], "different GPUs"),
        ([{"device_index": "3 1"}, {}], "devices", "amd", "different GPUs"),
    ],
)
def test_where_actions_differ_the_job_is_the_harder_test(imported, actions, key, value, warning):
    job = imported(configuration(*actions))
    assert settings(job).get(key) == value and warning in job.err
    assert call("validate", job.path).code == 0


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        ({"target_stress": "1,215,000"}, "not a finite number"),
        ({"tolerance": 5}, "give a share"),
        ({"data_type": "fp6_e3m2_r"}, "does not run"),
        ({"module": "iet", "cp_workload": False}, "runs no GEMM"),
        ({"gemm_mode": "strided_batched"}, "batch_size is 0"),
        ({"matrix_size_a": [1, 2]}, "takes one value"),
        ({"blas_source": "cublas"}, "not rocblas or hipblaslt"),
        ({"duration": "15s"}, "not a whole number"),
    ],
)
def test_an_action_that_cannot_be_run_is_reported(imported, action, reason):
    refused = imported(configuration(action))
    assert refused.code == 2 and ":2: skipped: " in refused.err and reason in refused.err


def test_a_name_too_long_for_a_job_is_cut(imported):
    (case,) = imported(configuration({"name": "n" * 100_001})).cases
    assert case.label == "n" * 200 + "..."


def test_a_file_that_is_not_well_formed_is_refused(imported):
    one = configuration({})
    assert "given twice" in imported(one + configuration({"name": "b"})).err
    assert "not a list of mappings" in imported(one.replace("- name", "  name")).err
    assert "the limit of 1 MiB" in imported(one + "#" * 2**20).err
