"""Searches of the real lists, and the files that make the libraries obey their winners."""

import json
import os
import shlex
import subprocess

import pytest

from runs import BOTH, until
from support import read_records

OVERRIDES = {
    "hipblaslt": "HIPBLASLT_TUNING_OVERRIDE_FILE",
    "rocblas": "ROCBLAS_TENSILE_GEMM_OVERRIDE_PATH",
}
SMALL = {"m": 64, "n": 48, "k": 32}
CASES = [
    SMALL | {"precision": "bf16", "trans": "TN"},
    SMALL | {"precision": "fp16", "trans": "NT", "batch": 3, "beta": 1},
    SMALL | {"precision": "int8", "trans": "TN"},
]
FP8_CASE = SMALL | {"precision": "fp8", "trans": "NN", "scaling": "tensor", "epilogue": "bias"}


def kernels_by_type(ran):
    ran.all_ok()
    launches = [call for call in ran.calls if "kernel" in call]
    return {(call["a_type"], call["kernel"]) for call in launches}


@pytest.mark.parametrize(
    ("arch", "backend"),
    [*((arch, name) for arch in ("gfx90a", "gfx1100") for name in BOTH), ("gfx1201", "hipblaslt")],
)
def test_an_exported_table_changes_the_kernel_that_the_library_launches(
    real, tmp_path, arch, backend
):
    cases = [*CASES, FP8_CASE] if arch == "gfx1201" else CASES
    job = {"backends": backend, "cache": "hot", "shapes": cases}
    rows = real.command("tune", real.job(job), "-o", "t.json", "--format=json", arch=arch).json
    assert [row["status"] for row in rows].count("tuned") >= 2
    done = real.command("export", "t.json", "--to", f"{backend}-override", "-o", "file", arch=arch)
    assert done.code == 0, done.err

    default = kernels_by_type(real(job, arch=arch))
    tuned = kernels_by_type(real(job, "--tuning=t.json", arch=arch))
    overridden = real(job | {"env": {OVERRIDES[backend]: str(tmp_path / "file")}}, arch=arch)
    assert set(overridden.column("tuning")) == {"default"}
    assert kernels_by_type(overridden) == tuned
    assert len(tuned - default) >= 2


def test_a_search_that_is_cut_short_goes_on_and_ends_with_the_whole_lists_winner(real, tmp_path):
    job = real.job({"backends": "hipblaslt", "shapes": [CASES[0]]})

    def tune(table, **switches):
        arguments = job, "-o", table, "--budget=1h", "--format=json"
        [row] = real.command("tune", *arguments, **switches).json
        return row

    def solutions_in(trace):
        return {call["solution"] for call in read_records(tmp_path / trace) if "kernel" in call}

    whole = tune("whole.json")
    assert whole["finished"] and whole["candidates"] == whole["candidates_listed"] > 500

    table, first = tmp_path / "turns.json", tmp_path / "first"
    process = real.start(
        "tune", job, "-o", table, "--budget=1h", trace=first, fault="hang:after=999"
    )
    until(lambda: first.exists() and first.read_text().count('"hipblaslt"') >= 1000)
    process.terminate()
    assert process.wait(timeout=10) == 3
    [stored] = json.loads(table.read_text())["tuned"]
    assert 50 < stored["candidates"] < stored["candidates_listed"] == whole["candidates"]

    last = tune(table, trace=tmp_path / "second")
    assert (last["finished"], last["candidates"]) == (True, whole["candidates"])
    # Only the eight fastest of the first turn run again.
    assert len(solutions_in("second")) == whole["candidates"] - stored["candidates"] + 8
    assert len(solutions_in("first") | solutions_in("second")) == whole["candidates"]
    assert last["time_us"] == pytest.approx(whole["time_us"], rel=0.015)
    assert tune(table)["status"] == "known"


@pytest.mark.parametrize("source", ["output", "tuning_file"])
def test_a_table_from_the_real_bench_can_be_exported_and_is_obeyed(real, tmp_path, source):
    arch = "gfx1100"
    env = os.environ | real.environment(arch=arch)
    env["HIPBLASLT_TUNING_FILE"] = str(tmp_path / "tuning_file")
    command = shlex.split("hipblaslt-bench -m 64 -n 48 -k 32 -r bf16_r --iters 1 --cold_iters 1")
    with (tmp_path / "output").open("w") as output:
        subprocess.run(command, env=env, stdout=output, check=True)
    assert real.command("import", source, "-o", "t.json").code == 0
    [row] = json.loads((tmp_path / "t.json").read_text())["tuned"]
    done = real.command("export", "t.json", "--to", "hipblaslt-override", "-o", "file")
    assert done.code == 0, done.err

    job = {"precisions": "bf16", "shapes": [SMALL]}
    runs = [
        real(job, arch=arch),
        real(job, "--tuning=t.json", arch=arch),
        real(job | {"env": {OVERRIDES["hipblaslt"]: str(tmp_path / "file")}}, arch=arch),
    ]
    assert [ran.all_ok()[0]["algorithm"] == row["algorithm"] for ran in runs] == [False, True, True]


def test_the_fp32_kernels_that_stand_in_for_tf32_are_all_searched(real):
    job = {"backends": "hipblaslt", "shapes": [SMALL | {"precision": "tf32"}]}
    [row] = real.command("tune", real.job(job), "-o", "t.json", "--format=json").json
    assert row["candidates_listed"] > 100
    [result] = real(job, "--tuning=t.json").all_ok()
    assert result["algorithm"] == row["algorithm"] and "tuning_not_used" not in result["flags"]
