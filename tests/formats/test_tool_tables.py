"""The tables of AITER, CUTLASS's profiler and TransformerEngine."""

import csv
import io
import random

import pytest

from runner.jobs.load import read_job_file

from support import call

FP8 = "torch.float8_e4m3fnuz"


def picked(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


@pytest.fixture
def named(tmp_path):
    def named(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return named


@pytest.mark.parametrize(
    ("name", "column", "flags", "types", "is_assumed"),
    [
        ("a8w8_blockscale_untuned_gemm_x.csv", "", [], ("fp8_block", "block"), False),
        ("x_a8w8_blockscale_bpreshuffle_untuned_gemm.csv", FP8, [], ("fp8_block", "block"), False),
        ("a8w8_bpreshuffle_untuned_gemm.csv", FP8, [], ("fp8", "row"), False),
        ("a8w8_untuned_gemm.csv", "torch.int8", [], ("int8", "none"), False),
        ("a4w4_blockscale_untuned_gemm.csv", "", [], ("mxfp4", "mx"), False),
        ("a8w8_untuned_gemm.csv", "", [], ("int8", "none"), True),
        ("a8w8_untuned_gemm.csv", "", ["--precision", "fp8"], ("fp8", "row"), False),
        ("llama_untuned_gemm.csv", "", [], ("bf16", "none"), True),
        ("renamed.csv", FP8, [], ("fp8", "row"), True),
        ("renamed.csv", FP8, ["--precision", "fp8_block"], ("fp8_block", "block"), False),
    ],
)
def test_aiter_s_kinds(imported, named, name, column, flags, types, is_assumed):
    text = f"M,N,K,q_dtype_w\n16, 512, 256,{column}\n" if column else "M,N,K\n16, 512, 256\n"
    job = imported(named(name, text), flags=flags)
    problem = job.problem
    assert (problem.m, problem.n, problem.k, problem.trans) == (512, 16, 256, "TN")
    assert (problem.precision_name, problem.scaling) == types
    assert (" assumed" in job.err) == is_assumed


def test_the_kernels_give_the_kind_of_a_renamed_file(imported):
    text = "cu_num,M,N,K,us,kernelName\n256,16,512,256,5,a8w8_blockscale_example\n"
    assert imported(text).problem.precision_name == "fp8_block"


def test_aiter_s_batches(imported, named):
    text = "B,M,N,K\n4,16,512,256\n"
    plain = imported(named("bf16_untuned_batched_gemm.csv", text)).problem
    assert str(plain) == "512x16x256 TN bf16 b4"
    scaled = imported(named("batched_gemm_a8w8_blockscale.csv", text.lower())).problem
    assert (scaled.op, scaled.m, scaled.group_sizes) == ("grouped_gemm", 512, (16,) * 4)


def test_each_of_aiter_s_gpus_is_a_device_and_no_further_call(files, imported):
    log = imported(files / "aiter-gemm.csv", to="jsonl")
    assert picked(log.results, "device", "arch", "m", "n", "time_us", "tflops", "kernel") == [
        (0, "gfx942", 2000, 50, 12.5, 16, "example_a"),
        (1, "gfx942", 2000, 50, 31.25, 6.4, "triton"),
        (2, "gfx950", 500, 200, 6.4, 125, "example_b"),
    ]
    assert set(picked(log.results, "backend", "algorithm")) == {(None, None)}
    assert [device["units"] for device in log.records[0]["devices"]] == [304, 80, 256]
    assert call("fleet", log.path).code == 0  # The smaller GPU is no peer of the larger.
    assert [case.calls for case in imported(files / "aiter-gemm.csv").cases] == [1, 1]


@pytest.mark.parametrize(
    ("cells", "status", "warning"),
    [
        ("304,100,1374.39,0.0", "ok", ""),
        ("80,100,1374.39,0.0", "failed", "above the device's peak"),
        ("304,100,137.44,0.0", "ok", "speed_disagrees"),
        ("304,100,1374.39,0.18", "ok", "over 5% of its outputs"),
        ("304,100,1374.39,0.97", "wrong", "most of its outputs"),
    ],
)
def test_aiter_s_times_are_checked(imported, named, cells, status, warning):
    text = f"gfx,M,N,K,q_dtype_w,cu_num,us,tflops,errRatio\ngfx942,4096,4096,4096,{FP8},{cells}\n"
    log = imported(named("a8w8_tuned_gemm.csv", text), to="jsonl")
    assert picked(log.results, "status") == [(status,)]
    assert warning in log.err and ("warning" in log.err) == bool(warning)


def test_a_row_of_totals_is_no_gpu(files, imported):
    text = (files / "aiter-gemm.csv").read_text()
    log = imported(text + text.splitlines()[1].replace("gfx942", "Total"), to="jsonl")
    assert len(log.results) == 3 and ":5: skipped: it is a comment or a total" in log.err


def test_an_expert_layer_is_two_grouped_gemms(files, imported):
    problems = imported(files / "aiter-fmoe.csv").problems
    assert [(p.m, p.n, p.k, p.experts, p.precision_name) for p in problems] == [
        (512, 100, 1024, 16, "fp8_block"),
        (1024, 100, 256, 16, "fp8_block"),
        (384, 20, 512, 8, "bf16"),
        (512, 20, 384, 8, "bf16"),
        (512, 20, 1024, 16, "mxfp4"),
        (1024, 20, 256, 16, "mxfp4"),
    ]
    assert {(p.op, p.trans, p.routing) for p in problems} == {("grouped_gemm", "TN", "random")}
    log = imported(files / "aiter-fmoe.csv", to="jsonl")
    assert picked(log.results, "label", "time_us", "flags") == [
        (f"experts {stage}", time_us, ["imported"])
        for stage, time_us in zip(["up", "down"] * 2, (12.5, 7.5, 4.25, 3.75), strict=True)
    ]
    assert ":4: skipped: its time is for the whole layer" in log.err


def test_the_weights_of_an_expert_layer_are_a(files, imported):
    text = (files / "aiter-fmoe.csv").read_text()
    mixed = text.replace("bfloat16,torch.float4_e2m1fn_x2", "bfloat16,torch.float8_e4m3fn")
    types = imported(mixed).problems[-1].precision
    assert (types.a_type, types.b_type) == ("fp4", "fp8_ocp")
    weights_only = text.replace("bfloat16,torch.float4_e2m1fn_x2", "bfloat16,torch.bfloat16")
    assert ":4: skipped: weights in fp4 by activations in bf16" in imported(weights_only).err


@pytest.mark.parametrize("name", ["aiter-gemm.csv", "cutlass.csv", "transformer-engine.csv"])
def test_their_kernels_make_no_tuning_table(files, imported, name):
    refused = imported(files / name, to="json")
    assert refused.code == 2 and "NAME.yaml" in refused.err


def test_cutlass_gives_the_fastest_kernel_of_each_problem(files, imported):
    printed = (
        "  Operation: cutlass_x\n Arguments: --m=8 --n=8 \\\n  --k=8\n" * 60 + "CSV Results:\n\n"
    )
    log = imported(printed + (files / "cutlass.csv").read_text(), to="jsonl")
    keys = ("m", "n", "batch", "trans", "a_type", "b_type", "out_type", "beta", "time_us", "flags")
    assert picked(log.results, *keys) == [
        (1000, 500, 1, "TN", "bf16", "bf16", "fp32", 0, 7.5, ["imported"]),
        (1000, 500, 3, "NN", "fp32", "fp32", "fp32", 0.5, 62.5, ["imported"]),
        # The transpose of a row-major D = A B is the column-major product of B's and A's.
        (500, 1000, 1, "TN", "bf8_ocp", "fp8_ocp", "fp16", 0, 5.5, ["imported"]),
    ]
    assert [case.calls for case in imported(files / "cutlass.csv").cases] == [1, 1, 1]


def test_a_cutlass_kernel_that_is_wrong_does_not_win_or_vanish(files, imported):
    text = (files / "cutlass.csv").read_text().replace("256_tn,passed", "256_tn,incorrect")
    results = [row for row in imported(text, to="jsonl").results if row["precision"] == "bf16"]
    assert picked(results, "status", "time_us") == [("ok", 12.5), ("wrong", None)]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("gemm,cutlass_simt", "spgemm,cutlass_simt", "skipped: 'spgemm' is an operation other"),
        ("not_verified", "not_run", "skipped: its disposition is not_run"),
        ("f32:column,f32:column,f32", "s4:column,s4:column,f32", "skipped: 's4' is a type"),
        ("3,simt", "3,tensorop", "fp32 on tensor cores was assumed to be TF32"),
        ("0.0625,232.458,9696", "0,,", "skipped: a time of 0 us"),
    ],
)
def test_cutlass_rows_that_need_a_word(files, imported, old, new, said):
    text = (files / "cutlass.csv").read_text().replace(old, new)
    assert f":3: {said}" in imported(text, to="jsonl").err


def test_transformer_engine(files, imported):
    job = imported(files / "transformer-engine.csv")
    assert [
        (
            p.m,
            p.n,
            p.k,
            p.trans,
            p.ldb,
            p.precision_name,
            p.precision.out_type,
            p.scaling,
            p.epilogue,
        )
        for p in job.problems
    ] == [
        (1200, 640, 320, "TN", 320, "bf16", "bf16", "none", "bias"),
        (320, 640, 1280, "TN", 1296, "fp8_bf8", "fp16", "tensor", "none"),
        (256, 128, 512, "TN", 512, "mxfp8", "bf16", "mx", "none"),
    ]
    assert {case.calls for case in job.cases} == {1} and ":6: skipped: a gradient" in job.err


@pytest.mark.parametrize(
    ("name", "to"),
    [
        ("aiter-gemm.csv", "jsonl"),
        ("aiter-fmoe.csv", "jsonl"),
        ("cutlass.csv", "jsonl"),
        ("transformer-engine.csv", "yaml"),
    ],
)
def test_any_order_of_columns_and_any_dialect_gives_the_same(files, imported, name, to):
    def read(content):
        done = imported(content, to=to)
        return done.cases if to == "yaml" else picked(done.results, "case_id", "time_us", "flags")

    rng, rows = random.Random(name), list(csv.reader((files / name).read_text().splitlines()))
    expected = read(files / name)
    for _ in range(8):
        order, text = rng.sample(range(len(rows[0])), len(rows[0])), io.StringIO()
        delimiter, mark = rng.choice([",.", ";,", "\t.", "\t,"])
        quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        writer = csv.writer(text, delimiter=delimiter, quoting=quoting)
        for row in rows:
            cells = (row[index] for index in order)
            writer.writerow(
                cell.replace(".", mark) if cell[:1].isdigit() else cell for cell in cells
            )
        saved = rng.choice(["", "Results\n\n"]) + text.getvalue()
        assert read(saved.encode(rng.choice(["utf-8-sig", "utf-16"]))) == expected


def test_a_job_that_names_such_a_table_keeps_its_cases_and_is_warned(named):
    named("t.csv", f"cu_num,M,N,K,q_dtype_w\n304,16,512,256,{FP8}\n")
    loaded = read_job_file(named("job.yaml", "shapes: [{file: t.csv}]"))
    assert [str(case.problem) for case in loaded.job.cases] == ["16x512x256 NN fp32"]
    assert "a table of AITER" in loaded.notes[0] and "gemm-runner import" in loaded.notes[0]


@pytest.mark.parametrize("name", ["aiter-gemm.csv", "aiter-fmoe.csv", "cutlass.csv"])
def test_a_job_that_cannot_read_such_a_table_is_told_once(files, named, name):
    refused = call("validate", named("job.yaml", f"shapes: [{{file: '{files / name}'}}]"))
    assert refused.code == 2 and len(refused.err.splitlines()) == 1
    assert "gemm-runner import" in refused.err
