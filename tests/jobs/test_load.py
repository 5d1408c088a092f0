import gc
import itertools
import json
import random
from pathlib import Path

import pytest

from runner.errors import InputError
from runner.jobs.load import load_job
from runner.model.job import Job, Slurm, Timing
from runner.model.precision import Precision


def sizes(job):
    return [(case.problem.m, case.problem.n, case.problem.k) for case in job.cases]


def test_the_least_job_and_its_defaults(load):
    job = load("shapes: [256x128x64]")
    (case,) = job.cases
    assert job == Job("job", job.cases, path=Path("job.yaml"))
    assert str(case.problem) == "256x128x64 NN fp32"
    assert (case.problem.lda, case.problem.ldb, case.problem.ldd) == (256, 64, 256)
    assert (case.backend, case.workspace_bytes, case.calls) == ("auto", 134_217_728, 1)
    assert gc.isenabled()


def test_job_settings_are_not_bent_by_yaml_s_guesses(load):
    job = load(
        """
        name: 2026-01-01
        devices: [2, 0]
        distribute: Spread
        seed: 7
        verify: off
        timeout: 2min
        timing: {samples: 30, sample_time: 1ms, duration: 60, concurrent: no}
        tuning: tables/a.json
        env: {XNACK: 1, Mode: off, PCI: 0000:03:00.0, EMPTY: ""}
        tags: {rocm: 6.10, rack: 7, id: 007, on: no, new: true, load: 0.5, text: "7"}
        slurm: {time: 12:00:00, gpus: mi300x:8, nodes: "n[1-4]", options: [--exclusive]}
        shapes: {size: 8, label: 010}
        """
    )
    assert job == Job(
        name="2026-01-01",
        cases=job.cases,
        devices=(2, 0),
        distribute="spread",
        seed=7,
        timing=Timing(30, 30, 0.001, 60.0, concurrent=False),
        verify="none",
        timeout_s=120,
        tuning=(Path.cwd() / "tables/a.json",),
        env={"XNACK": "1", "Mode": "off", "PCI": "0000:03:00.0", "EMPTY": ""},
        tags={"rocm": "6.10", "rack": 7, "id": "007", "on": "no", "new": True, "load": 0.5}
        | {"text": "7"},
        slurm=Slurm(time="12:00:00", gpus="mi300x:8", nodes=("n[1-4]",), options=("--exclusive",)),
        path=Path("job.yaml"),
    )
    assert job.cases[0].label == "010"


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("{from: 2, to: 8, step: 3}", [2, 5, 8]),
        ("{from: 2, to: 9, step: 3}", [2, 5, 8]),
        ("{from: 3, to: 24, factor: 2}", [3, 6, 12, 24]),
        ("[1, {from: 4, to: 5, step: 1}, 9]", [1, 4, 5, 9]),
        ("[64,128,256]", [64, 128, 256]),
        ("[16, 384]", [16, 384]),
        ("[8, 8]", [8]),
    ],
)
def test_lists_and_ranges(load, text, values):
    assert sizes(load(f"shapes: [{{size: {text}}}]")) == [(v, v, v) for v in values]


def test_shapes_need_no_space_after_their_commas(load):
    assert sizes(load("shapes: [8x8x8,192x4x4, 1x2x3]")) == [(8, 8, 8), (192, 4, 4), (1, 2, 3)]


def test_the_innermost_setting_wins(load):
    job = load(
        """
        k: 5
        backend: rocblas
        shapes: [{m: 1, n: 2}]
        groups:
          - name: second
            size: 7
            backends: numpy
            shapes: [{k: 3}, 4x5x6, {size: 9, n: 1, backend: cublas, label: own}]
        """
    )
    assert sizes(job) == [(1, 2, 5), (7, 7, 3), (4, 5, 6), (9, 1, 9)]
    assert [case.backend for case in job.cases] == ["rocblas", "numpy", "numpy", "cublas"]
    assert [case.label for case in job.cases] == ["", "second", "second", "own"]


def test_merged_keys_give_way_to_the_mapping_s_own(load):
    job = load(
        """
        x-a: &a {m: 1, n: 1}
        x-b: &b {n: 2, k: 2, m: 2}
        shapes: [{m: 3, <<: [*a, *b]}]
        """
    )
    assert sizes(job) == [(3, 1, 2)]


def test_random_sweeps_give_every_combination_in_order(load):
    rng = random.Random(1)
    choices = {
        "m": range(1, 90),
        "n": range(1, 90),
        "k": range(1, 90),
        "trans": ["NN", "NT", "TN", "TT"],
        "precisions": ["fp32", "bf16", "int8"],
        "backends": ["rocblas", "cublas", "auto"],
        "workspace": [0, 1024, 2**20],
    }
    for _ in range(25):
        swept = {key: rng.sample(values, rng.randint(1, 2)) for key, values in choices.items()}
        top, group, shape = levels = {}, {}, {}
        for key in rng.sample(list(swept), len(swept)):
            depth = rng.randrange(3)
            levels[depth][key] = swept[key]
            if depth:
                levels[depth - 1][key] = choices[key][0]
        job = load(json.dumps(top | {"groups": [group | {"shapes": [shape]}]}))
        found = [
            (p.m, p.n, p.k, p.trans, p.precision.name, case.backend, case.workspace_bytes)
            for case in job.cases
            for p in [case.problem]
        ]
        assert found == list(itertools.product(*swept.values()))


def test_an_inherited_setting_that_an_op_has_no_use_for_is_ignored(load):
    job = load(
        """
        uplo: upper
        k: [16, 32]
        trans: [NN, NT]
        epilogue: relu
        shapes:
          - {m: 8, n: 4, k: 2, trans: NN}
          - {op: geam, m: 8, n: 4, trans: TN}
          - {op: syrk, n: 4, k: 2}
        """
    )
    gemm, geam, syrk = (case.problem for case in job.cases)
    assert (gemm.uplo, gemm.epilogue) == (None, "relu")
    assert (geam.k, geam.uplo, geam.epilogue) == (0, None, "none")
    assert (syrk.trans, syrk.uplo, syrk.epilogue) == ("N", "upper", "none")


def test_each_op_takes_its_own_sizes(load):
    assert sizes(load("op: syrk\nshapes: [8x4, 8x8x2]")) == [(8, 8, 4), (8, 8, 2)]
    swept = load("shapes: [{op: [gemm, syrk, geam], m: 8, n: 4, k: 2, uplo: upper}]")
    assert sizes(swept) == [(8, 4, 2), (4, 4, 2), (8, 4, 0)]


@pytest.mark.parametrize(
    ("settings", "types"),
    [
        ("precision: tf32", "fp32 fp32 fp32 tf32"),
        ("precision: {a: tf32, b: tf32}", "fp32 fp32 fp32 tf32"),
        ("precision: fp8_bf8", "fp8 bf8 bf16 fp32"),
        ("precision: half, compute_type: f16_r", "fp16 fp16 fp16 fp16"),
        ("precision: {a_type: fp8_fnuz}, out_type: fp16", "fp8_fnuz fp8_fnuz fp16 fp32"),
        ("precision: {a: bf16, out: fp32}, out_type: bf16", "bf16 bf16 fp32 fp32"),
        ("out_type: int8", "int8 int8 int8 int32"),
    ],
)
def test_precisions(load, settings, types):
    job = load(f"precisions: {{a: int8, out: int32}}\nshapes: [{{size: 8, {settings}}}]")
    assert job.cases[0].problem.precision == Precision(*types.split())


def test_algorithms_are_signed_indices_or_joined_numbers(load):
    job = load("shapes: [{size: 8, algorithm: [-12, '7', 21:15:0:1:0:0:0:0:0]}]")
    assert [case.algorithm for case in job.cases] == [-12, 7, "21:15:0:1:0:0:0:0:0"]


CLEAN = "precisions: [bf16, fp16]\nworkspace: 134217728\nalpha: 0.001\nshapes:\n  - 4096x32x16\n"


@pytest.mark.parametrize(
    "retyped",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("x", " × ").encode("cp1252"),
        CLEAN.upper(),
        CLEAN.replace("bf16, fp16", "“BFloat16”, 'half',"),
        CLEAN.replace("134217728", "128 MiB").replace("0.001", "1e-3"),
        CLEAN.replace(": ", ":\u00a0").replace("4096", "4096\u200b"),
        CLEAN.replace(": ", ":\t").replace("\n", "\t\n\t\n\t# A remark.\n"),
        CLEAN.replace("4096x32x16", "{M: 4_096, N: 32.0, K: '16', Trans: n n}"),
        f"---\n{CLEAN}---\n",
        f"```yaml\n{CLEAN}```\n",
    ],
)
def test_a_retyped_job_is_the_same_job(load, retyped):
    assert load(retyped) == load(CLEAN)


def test_a_file_comes_before_a_bundled_name_and_that_before_a_folder(write):
    write("hpc-fp64/old.jsonl", "")
    write("quickstart", "shapes: [1x2x3]")
    assert sizes(load_job("quickstart")) == [(1, 2, 3)]
    assert load_job("hpc-fp64").name == "hpc-fp64"
    with pytest.raises(InputError, match="Did you mean llm-training"):
        load_job("llm-trainig")
    with pytest.raises(InputError, match="is a folder"):
        load_job(".")


def test_a_job_with_no_samples_is_refused(refusal):
    message = refusal("timing: {samples: 0}\nshapes: [1024x1024x1024]")
    assert message == "job.yaml:1:19: samples: 0 is too small; use 1 or more"


def test_an_omitted_output_type_has_a_default(load, refusal):
    job = load("precisions: {a: bf16, b: bf16}\nshapes: [8x8x8]")
    assert job.cases[0].problem.precision == Precision("bf16", "bf16", "bf16", "fp32")
    assert "did you mean out_type?" in refusal("precisions: {a: bf16, d_type: bf16}\nshapes: 8x8x8")


def test_a_misspelt_key_is_located_and_corrected(refusal):
    message = refusal("shapes: [8x8x8]\nitres: 100")
    assert message == "job.yaml:2:1: unknown key 'itres'; did you mean timing: {samples: N}?"


def test_a_row_major_shape_is_turned_round(load):
    row, column = load(
        """
        shapes:
          - {layout: row, m: 16, n: 4096, k: 1024, trans: NT, lda: 1030, precision: fp8_bf8}
          - {m: 4096, n: 16, k: 1024, trans: TN, ldb: 1030, precision: bf8_fp8}
        """
    ).cases
    assert row == column
    assert (row.problem.m, row.problem.n, row.problem.lda) == (4096, 16, 1024)


def test_output_and_compute_types_tell_problems_apart(load):
    job = load(
        """
        precisions: [fp16, {a: fp16, out: fp32}, {a: fp16, compute: fp16}]
        shapes: [{shape: 4096x512x4096, trans: TN}]
        """
    )
    assert len({case.problem.id for case in job.cases}) == 3


@pytest.mark.parametrize("shape", ["{op: syrk, n: 64, k: 32}", "{op: geam, m: 64, n: 32}"])
def test_an_inherited_split_is_passed_over_by_operations_that_have_none(load, shape):
    (case,) = load(f"n_batch: 32\nshapes: [{shape}]").cases
    assert case.n_batch is None
