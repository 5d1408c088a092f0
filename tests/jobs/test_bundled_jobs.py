import pytest

from runner.bundled import bundled_jobs
from runner.jobs.load import load_job
from runner.jobs.write import shape_settings

import support

# Published parameter counts, less the input embedding, which is looked up and not multiplied.
MULTIPLIED_WEIGHTS = {"8B": 8.03e9 - 128256 * 4096, "70B": (70.55e9 - 128256 * 8192) / 8}

AMD_JOBS = {
    "amd-acceptance": ("MI100", "MI210", "MI250", "MI250X", "MI300A", "MI300X", "MI325X"),
    "amd-rvs-mi300": ("MI300X", "MI325X"),
    "amd-rvs-mi350": ("MI350X", "MI355X"),
    "amd-cvs": ("MI300X", "MI325X"),
}


@pytest.mark.parametrize("model", MULTIPLIED_WEIGHTS)
def test_decoding_a_token_takes_two_operations_a_weight(model):
    flops = sum(
        case.calls * case.problem.flops
        for case in load_job("llm-inference").cases
        if case.label.startswith(model) and case.problem.n == 1
        if case.problem.precision.name == "bf16"
    )
    assert flops == pytest.approx(2 * MULTIPLIED_WEIGHTS[model], rel=0.001)


@pytest.mark.parametrize("model", MULTIPLIED_WEIGHTS)
def test_training_on_a_token_takes_six_operations_a_weight(model):
    cases = [case for case in load_job("llm-training").cases if case.label.startswith(model)]
    flops = sum(case.calls * case.problem.flops for case in cases)
    assert flops == pytest.approx(6 * 8192 * MULTIPLIED_WEIGHTS[model], rel=0.001)


@pytest.mark.parametrize(
    ("name", "arch"),
    [(name, arch) for name in bundled_jobs() for arch in AMD_JOBS.get(name, ("gfx942", "sm_90"))]
    + [("quickstart", arch) for arch in ("cpu", "gfx906", "gfx1030", "gfx1201")],
)
def test_every_case_can_run(name, arch):
    rows = support.call("plan", name, "--arch", arch, "--format", "json").json
    assert rows
    assert [row["reason"] for row in rows if row["status"] != "planned"] == []
    assert load_job(name).name == name


def planned(name, arch):
    return support.call("plan", name, "--arch", arch, "--format", "json").json


@pytest.mark.parametrize("arch", ["H100", "gfx90a", "gfx942", "gfx950"])
def test_burn_in_has_each_kind_of_arithmetic_at_three_ranges(arch):
    kinds = {"fp64", "fp32", "tf32", "fp16", "bf16", "int8"}
    if arch != "gfx90a":
        kinds.add("fp8")
    rows = [row for row in planned("burn-in", arch) if row["status"] == "planned"]
    for fill in ("small", "large", "wide"):
        assert {row["precision"] for row in rows if row["fill"] == fill} >= kinds


def test_burn_in_gives_no_advice_to_change_it():
    assert "warning" not in support.call("plan", "burn-in", "--arch", "H100,MI300X").err


def test_burn_in_does_not_fall_back_on_the_cpu(run):
    done = run.command("run", "burn-in", ROCR_VISIBLE_DEVICES="", CUDA_VISIBLE_DEVICES="")
    assert done.code == 3
    assert "GPU" in done.err


@pytest.mark.parametrize(
    ("product", "gflops"),
    [
        ("MI100", [28000, 0, 0]),
        ("MI210", [28000, 0, 0]),
        ("MI250X", [30000, 0, 0]),
        ("MI300A", [60000, 0, 0]),
        ("MI300X", [94100, 130600, 162700]),
        ("MI325X", [94100, 130600, 162700]),
    ],
)
def test_the_marks_of_the_acceptance_guide(product, gflops):
    floors = [1000 * row["min_tflops"] for row in planned("amd-acceptance", product)]
    assert floors == pytest.approx(gflops)


def test_the_acceptance_job_has_the_problems_of_the_guides_commands(tmp_path):
    batched = (
        "-f gemm_strided_batched_ex -m 1024 -n 2048 -k 512 --lda 1024 --ldb 2048 --ldc 1024 "
        "--ldd 1024 --stride_a 4096 --stride_b 4096 --stride_c 2097152 --stride_d 2097152 "
        "--a_type {0} --b_type {0} --c_type {1} --d_type {1} --compute_type {1} "
        "--alpha {2} --beta 1 --batch_count 5"
    )
    commands = [
        "-f gemm -r s -m 4000 -n 4000 -k 4000 --lda 4000 --ldb 4000 --ldc 4000",
        batched.format("h", "s", 1.1),
        batched.format("i8_r", "i32_r", 1),
    ]
    log, job = tmp_path / "guide.log", tmp_path / "guide.yaml"
    log.write_text("".join(f"rocblas-bench {c} --transposeA N --transposeB T\n" for c in commands))
    assert support.call("import", log, "-o", job).code == 0
    imported, bundled = ({c.problem for c in load_job(j).cases} for j in (job, "amd-acceptance"))
    assert bundled == imported


RVS_MI300 = ("fp8", "fp16", "bf16", "fp32", "fp64")
RVS_MI350 = ("fp8", "bf8", "fp16", "bf16", "fp32", "fp64")


@pytest.mark.parametrize(
    ("name", "product", "types", "rand", "trig"),
    [
        ("amd-rvs-mi300", "MI300X", RVS_MI300, (1215, 639, 581, 100, 70), (981, 523, 552, 100, 70)),
        ("amd-rvs-mi300", "MI325X", RVS_MI300, (1438, 696, 669, 100, 70), (983, 524, 554, 100, 70)),
        ("amd-rvs-mi350", "MI350X", RVS_MI350, *[(2061, 1854, 946, 956, 0, 0)] * 2),
        ("amd-rvs-mi350", "MI355X", RVS_MI350, *[(2061, 1854, 946, 956, 0, 0)] * 2),
    ],
)
def test_the_floors_are_the_targets_of_rvs_less_its_tolerance(name, product, types, rand, trig):
    rows = planned(name, product)
    for fill, targets in (("rvs_rand", rand), ("trig", trig)):
        floors = {r["a_type"].partition("_")[0]: r["min_tflops"] for r in rows if r["fill"] == fill}
        assert floors == pytest.approx({t: 0.95 * x for t, x in zip(types, targets, strict=True)})


def test_the_floor_of_cvs():
    (row,) = planned("amd-cvs", "MI300X")
    assert [row[key] for key in ("m", "n", "k", "precision")] == [8192, 8192, 8192, "bf16"]
    assert row["min_tflops"] == 600


@pytest.mark.parametrize("name", AMD_JOBS)
def test_amds_tests_pass_no_device_that_they_have_no_marks_for(name):
    assert support.call("plan", name, "--arch", ",".join(AMD_JOBS[name]), "--strict").code == 0
    other = support.call("plan", name, "--arch", "gfx1201", "--strict")
    assert other.code == 1
    assert "no min_tflops for gfx1201" in other.err


@pytest.mark.parametrize(
    ("name", "arch"),
    [
        ("burn-in", "gfx942"),
        ("amd-acceptance", "gfx942"),
        ("amd-rvs-mi300", "gfx942"),
        ("amd-rvs-mi350", "gfx950"),
    ],
)
def test_the_data_passes_the_checks_at_the_jobs_own_length_of_sums(run, name, arch):
    cases = load_job(name).cases
    small = [shape_settings(case) | {"m": 16, "n": 32, "min_tflops": 0} for case in cases]
    results = run({"shapes": small}, arch=arch, rtc=True).all_ok()
    assert len(results) == len(cases)
    assert "none" not in {row["check"] for row in results}
