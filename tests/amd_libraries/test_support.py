"""The plan and the stand-ins, held against what the real libraries accept."""

import itertools

import pytest

from runs import BOTH

TYPES = [
    *({"precision": name} for name in ("fp64", "fp32", "tf32", "fp16", "bf16", "int8")),
    *({"precision": name} for name in ("complex64", "complex128")),
    *({"precision": name, "out_type": "fp32"} for name in ("fp16", "bf16")),
    {"precision": "fp16", "compute_type": "fp16"},
    {"precision": "int8", "out_type": "int8"},
]
FP8_TYPES = [
    {"precision": name, "out_type": out}
    for name in ("fp8", "bf8", "fp8_bf8", "bf8_fp8")
    for out in ("bf16", "fp16", "fp32", "fp8", "bf8")
]
EPILOGUES = ["none", "bias", "relu", "gelu", "bias_relu", "bias_gelu"]
SIZES = {"m": 128, "n": 96, "k": 64, "trans": ["NN", "NT", "TN", "TT"]}
#: The release that the stand-ins' gaps and the architecture table were read from.
SURVEYED = "1.1."


def grid(has_fp8):
    cases = [SIZES | types | {"epilogue": EPILOGUES} for types in TYPES]
    scalings = ["none", "tensor", "row"]
    for types, epilogue in zip(FP8_TYPES if has_fp8 else (), itertools.cycle(EPILOGUES)):
        cases.append(SIZES | types | {"scaling": scalings, "epilogue": epilogue})
    # One column, so that this leading dimension needs no memory.
    cases.append({"m": 16, "n": 1, "k": 16, "ldb": 2**31, "precision": "fp32"})
    timing = {"samples": 1, "max_samples": 1, "sample_time": "100us"}
    return {"backends": BOTH, "verify": "none", "cache": "hot", "timing": timing, "shapes": cases}


def refused(ran):
    assert set(ran.column("status")) == {"ok", "unsupported"}
    return {row["case_index"] for row in ran.results if row["status"] == "unsupported"}


@pytest.mark.parametrize("arch", ["gfx908", "gfx90a", "gfx1100", "gfx1201"])
def test_the_plan_and_the_stand_ins_know_what_is_refused(real, run, libraries_of, arch):
    job = grid(has_fp8=arch == "gfx1201") | {"backends": sorted(libraries_of(arch))}
    ran = real(job, arch=arch, compute=0)
    planned = real.command("plan", real.job(job), "--format=json", f"--arch={arch}").json
    warned = {
        row["case_index"]
        for row in planned
        if row["status"] == "unsupported" or any("library decides" in n for n in row["notes"])
    }
    assert [planned[index] for index in refused(ran) - warned] == []
    by_stand_in = refused(run(job, arch=arch, rocm="6", compute=0))
    assert [planned[index] for index in refused(ran) - by_stand_in] == []

    if ran.records[0]["libraries"]["hipblaslt"].startswith(SURVEYED):
        assert [planned[index] for index in by_stand_in - refused(ran)] == []
        doubted = [
            row["precision"]
            for row in ran.results
            if row["status"] == "ok" and any("not known to have" in n for n in row["notes"])
        ]
        assert set(doubted) <= {"tf32"}  # It runs, but as fp32.
