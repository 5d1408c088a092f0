"""Which operators count, whose the kernels are, and the times and devices of a log."""

import pytest
from made_logs import result, write_log
from made_traces import ABSENT, H200, MI300X, Trace, scalar, tensor, weight

from runs import record_validator
from support import call

X, W = tensor(32, 64), weight(64, 48)


def shapes(job):
    return {str(case.problem): case.calls for case in job.cases}


def test_a_call_has_its_own_kernels_and_not_those_of_its_copies(imported):
    trace = Trace()
    with trace.operator("aten::mm", X, W):
        trace.call("aten::copy_", kernel="elementwise_kernel", time_us=100)
        trace.kernel("Memset (Device)", 9, "cudaMemsetAsync").kernel("nvjet_splitK_TNT", 8)
        trace.kernel("splitKreduce_kernel", 2)
    (row,) = imported(trace.text, to="jsonl").results
    assert (row["calls"], row["time_us"], row["kernel"]) == (1, 19, "nvjet_splitK_TNT")


def test_a_grouped_call_that_loops_is_its_plain_gemms(imported):
    trace = Trace()
    with trace.operator("aten::_grouped_mm", X, tensor(3, 64, 48), tensor(3), ABSENT, ABSENT):
        trace.mm(8).mm(0, kernel=None).mm(24)
    job = imported(trace.text)
    assert shapes(job) == {"48x8x64 TN bf16": 1, "48x24x64 TN bf16": 1}
    assert "warning" not in job.err


def test_a_wrapper_counts_once_whatever_it_calls(imported):
    trace = Trace(MI300X)
    arguments = X, tensor(48, 64), *[ABSENT] * 5
    with trace.operator("aiter::gemm_a16w16", *arguments):
        trace.mm()
    with trace.operator("aiter::gemm_a16w16", *arguments):
        trace.call("aiter::wvSpltK", kernel="void wvSplitK_hf_sml_<bf16>")
    with trace.operator("vllm::rocm_unquantized_gemm", *arguments[:3]):
        trace.call("aiter::gemm_a16w16", *arguments, kernel="bf16_asm_kernel")
    job = imported(trace.text)
    assert shapes(job) == {"48x32x64 TN bf16": 3}
    assert "warning" not in job.err


def test_a_quantized_weight_is_not_taken_for_the_mm_around_it(imported):
    trace = Trace().mm(8)
    with trace.operator("aten::mm", X, W):
        trace.call("aten::_weight_int4pack_mm", kernel="tinygemm_m16n8k16_chunk_kernel")
    job = imported(trace.text)
    assert shapes(job) == {"48x8x64 TN bf16": 1}
    assert "50.0% of GEMM kernel time had no shape" in job.err


@pytest.mark.parametrize(
    ("operator", "kernel", "share"),
    [
        ("_LayerNormLinear", "nvjet_sm90_qqtst_128x128_128x6_TNT", "75.0%"),
        ("aiter::gemm_a4w4", "f4_asm_kernel", "75.0%"),
        ("vllm::moe_forward", "fused_moe_kernel", "75.0%"),
        ("vllm::moe_forward", "_matmul_ogs_NNT_bf16xbf16xmxfp4", "75.0%"),
        ("triton_tem_fused_addmm_relu_0", "triton_tem_fused_addmm_relu_0", "75.0%"),
        ("triton_poi_fused_addmm_0", "triton_poi_fused_addmm_0", "0%"),
        ("vllm::moe_forward", "routingIndicesHistogramKernel", "0%"),
        ("aten::miopen_convolution", "Cijk_Ailk_Bljk_BBS_BH", "0%"),
        ("conv", "sm90_xmma_fprop_implicit_gemm_bf16bf16", "0%"),
        ("FlashAttnFunc", "device_kernel<flash::FlashAttnFwdSm90<cutlass::gemm::Tile>>", "0%"),
    ],
)
def test_other_gemm_kernels_count_as_having_no_shape(imported, operator, kernel, share):
    job = imported(Trace().mm().call(operator, kernel=kernel, time_us=30).text)
    assert f"took 10 us; {share} of GEMM kernel time had no shape" in job.err
    assert (f"30 us launched by '{operator}'" in job.err) == (share != "0%")


def test_operators_and_kernels_that_lack_each_other_are_reported(imported):
    trace = Trace().kernel(time_us=0.001).mm().mm(8, kernel=None)
    job = imported(trace.text)
    assert shapes(job) == {"48x32x64 TN bf16": 1}
    assert "left out 1 GEMM operator with no kernel in the trace" in job.err
    assert "under 0.1% of GEMM kernel time had no shape" in job.err
    assert "before the trace began" in job.err


def test_a_graph_whose_kernels_were_not_traced_is_reported(imported):
    trace = Trace().kernel("add_kernel", launch="hipGraphLaunch")
    assert "warning" not in imported(trace.mm().text).err
    with trace.span("cuda_runtime", "hipGraphLaunch", correlation=99):
        pass
    assert "the kernels of 1 graph launch are not in the trace" in imported(trace.text).err


def test_threads_do_not_nest_in_each_other(imported):
    trace = Trace()
    with trace.operator("aten::bmm", tensor(2, 32, 64), tensor(2, 64, 48)):
        trace.mm(kernel=None).events[-1]["tid"] = 8
    assert shapes(imported(trace.text)) == {"48x32x64 NN bf16 b2": 1, "48x32x64 TN bf16": 1}


def test_labels_name_the_module_the_operator_and_the_pass(imported):
    trace = Trace()
    with (
        trace.span("python_function", "nn.Module: LlamaMLP_3"),
        trace.span("python_function", "nn.Module: Linear_20"),
    ):
        trace.mm(1)
    with trace.operator("autograd::engine::evaluate_function: MmBackward0"):
        trace.mm(2)
    assert [case.label for case in imported(trace.text).cases] == ["LlamaMLP mm", "mm backward"]


def rank(number, *times_us, device=H200):
    trace = Trace(device, distributedInfo={"backend": "nccl", "rank": number, "world_size": 8})
    for time_us in times_us:
        trace.mm(time_us=time_us)
    return trace.text


def test_ranks_add_up_in_a_job_and_are_devices_in_a_log(imported):
    ranks = rank(0, 10, 11, 12, 47), rank(5, 30)
    job = imported(*ranks)
    assert shapes(job) == {"48x32x64 TN bf16": 5}
    assert "this is rank 5; the calls of all the ranks that are imported add up" in job.err
    log = imported(*ranks, to="jsonl")
    keys = ("device", "calls", "time_us", "spread", "device_name", "arch")
    assert [tuple(map(row.get, keys)) for row in log.results] == [
        # The median deviation from the median is 1, which stands for a deviation of 1.4826.
        (0, 4, 20, pytest.approx(1.4826 / 20, rel=1e-3), "NVIDIA H200", "sm90"),
        (5, 1, 30, None, "NVIDIA H200", "sm90"),
    ]
    for record in log.records:
        record_validator().validate(record)


def test_one_process_with_two_gpus_has_two_devices(imported):
    trace = Trace(deviceProperties=[H200, H200 | {"id": 1}]).mm().mm(device=1, time_us=20)
    rows = imported(trace.text, to="jsonl").results
    assert [(row["device"], row["time_us"]) for row in rows] == [(0, 10), (1, 20)]
    assert "the calls of its 2 devices add up" in imported(trace.text).err


@pytest.mark.parametrize(
    ("device", "flags", "arch"),
    [
        (MI300X, (), "gfx942"),
        (MI300X | {"name": ""}, (), "gfx942"),
        (H200 | {"name": "AMD Instinct MI210"}, (), "gfx90a"),
        (H200 | {"name": "NVIDIA B200", "computeMajor": 10}, (), "sm100"),
        (H200 | {"name": ""}, (), None),
        (H200 | {"name": ""}, ("--arch", "MI250X"), "gfx90a"),
    ],
)
def test_the_architecture_is_taken_only_where_it_is_certain(imported, device, flags, arch):
    (row,) = imported(rank(0, 10, device=device), to="jsonl", flags=flags).results
    assert (row["arch"], row["device_name"]) == (arch, device["name"] or None)


@pytest.mark.parametrize(
    ("listed", "name"),
    [
        ([MI300X], MI300X["name"]),
        ([H200, H200 | {"id": 2, "name": "NVIDIA H100"}], "NVIDIA H100"),
        ([MI300X, MI300X | {"id": 2, "name": "AMD Instinct MI325X"}], None),
    ],
)
def test_rocm_numbers_a_kernels_device_unlike_the_list(imported, listed, name):
    (row,) = imported(Trace(deviceProperties=listed).mm(device=2).text, to="jsonl").results
    assert row["device_name"] == name


def test_kernels_that_took_no_time_give_no_result(imported):
    log = imported(Trace().mm().mm(8, time_us=0).text, to="jsonl")
    assert [row["n"] for row in log.results] == [32]
    assert "skipped 1 shape whose kernels have no plausible time" in log.err


@pytest.fixture
def application(imported):
    """Two ranks on MI300X with a plain, an FP8 and a grouped GEMM. Rank 1's FP8 takes 3 times."""
    traces = []
    for number, fp8_us in enumerate((100, 300)):
        trace = Trace(MI300X, distributedInfo={"rank": number, "world_size": 2}).mm(time_us=100)
        fp8, one = "c10::Float8_e4m3fnuz", tensor(dtype="float")
        inputs = tensor(32, 64, dtype=fp8), weight(64, 48, fp8), one, one, ABSENT, ABSENT
        trace.call("aten::_scaled_mm", *inputs, scalar(15), scalar(False), time_us=fp8_us)
        inputs = X, tensor(4, 64, 48), tensor(4, dtype="int"), ABSENT, ABSENT
        traces.append(trace.call("aten::_grouped_mm", *inputs, time_us=100).text)
    return imported(*traces), imported(*traces, to="jsonl")


def alone(job, path, times_us):
    """Write the log of a run of the job, with each backend's time."""
    rows = call("plan", job.path, "--arch=MI300X", "--format=json").json
    made = []
    for backend, time_us in times_us.items():
        for row in rows:
            row = row | {"case_id": backend + row["case_id"], "case_index": len(made)}
            known = {"status": "ok", "backend": backend, "device_name": MI300X["name"]}
            made.append(result(0, time_us) | row | known)
    return write_log(path, made)


@pytest.mark.parametrize("times_us", [{"hipblaslt": 100}, {"hipblaslt": 150, "torch": 100}])
def test_compare_shows_where_the_application_is_slower(application, tmp_path, times_us):
    job, log = application
    done = call("compare", alone(job, tmp_path / "run.jsonl", times_us), log.path, "--format=json")
    changed = [case for case in done.json["cases"] if case["verdict"] != "same"]
    assert (done.code, len(done.json["cases"])) == (1, 6)
    assert [(c["device"], c["precision"], c["verdict"], c["ratio"]) for c in changed] == [
        (1, "fp8", "slower", 3)
    ]


def test_compare_takes_the_application_as_the_base_too(application, tmp_path):
    job, log = application
    run = alone(job, tmp_path / "run.jsonl", {"hipblaslt": 100})
    done = call("compare", log.path, run, "--format=json")
    found = [(case["precision"], case["verdict"], case["ratio"]) for case in done.json["cases"]]
    assert (done.code, found) == (
        0,
        [("bf16", "same", 1), ("fp8", "faster", 0.5), ("bf16", "same", 1)],
    )
