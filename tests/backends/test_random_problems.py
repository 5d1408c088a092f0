"""Seeded random problems: sizes that all differ, padding, strides, every type and epilogue."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from random_cases import random_cases, random_modern_cases

import standin
from runs import BOTH

COUNT = 150
SCALED = [
    *({"precision": name} for name in ("mxfp8", "mxfp4", "nvfp4", "fp8_block")),
    {"precision": "fp8_bf8", "scaling": "block_1d"},
]


@pytest.mark.parametrize(
    ("kind", "arch", "rocm", "seed"),
    [("cpu", "gfx942", "7", 1), ("amd", "gfx942", "6", 2), ("amd", "gfx950", "7", 3)],
)
def test_results_agree_with_the_textbook_and_none_is_called_wrong(run, kind, arch, rocm, seed):
    backends = BOTH if kind == "amd" else ("numpy", "numpy")
    job = {"devices": kind, "workspace": "2MiB", "shapes": random_cases(COUNT, seed, 70, backends)}
    assert_agrees_with_the_textbook(run, job, arch, rocm)


@pytest.mark.parametrize(
    ("kind", "backends", "scaled"),
    [("cpu", ("numpy", "numpy"), SCALED), ("amd", BOTH, SCALED[:2])],
    ids=["cpu", "gfx950"],
)
def test_block_scales_and_groups_agree_with_the_textbook(run, kind, backends, scaled):
    cases = random_modern_cases(60, 4, 200, backends, scaled)
    job = {"devices": kind, "workspace": "2MiB", "cache": "hot", "shapes": cases}
    assert_agrees_with_the_textbook(run, job, "gfx950", "7")


def assert_agrees_with_the_textbook(run, job, arch, rocm):
    statuses = run(job, arch=arch, rocm=rocm).column("status")
    assert set(statuses) <= {"ok", "unsupported"}
    assert statuses.count("ok") > 0.8 * len(job["shapes"])
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("textbook.py"), job["devices"], run.job(job)],
        env=os.environ | standin.environment(arch=arch, rocm=rocm),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert int(done.stdout) == statuses.count("ok")


def test_our_own_kernel_is_right_for_odd_sizes_and_tiles(run):
    cases = [
        {"m": 3, "k": 1, "n": 1001},
        {"m": 13, "k": 7, "n": 333, "trans": "TN", "alpha": -2, "beta": 0.5, "algorithm": 32},
        {"m": 45, "k": 42, "n": 130, "lda": 50, "ldb": 47, "ldc": 46, "precisions": "fp64"},
        {"m": 6, "k": 3, "n": 500, "n_batch": 64, "beta": 1},
        # Rows that are stored together, the same with a leading dimension that forbids it, and
        # more tiles than blocks.
        {"m": 8, "k": 5, "n": 300, "ldc": 12, "beta": 2, "trans": "TN", "algorithm": "4:3"},
        {"m": 8, "k": 5, "n": 300, "ldc": 9, "ldb": 6, "algorithm": "2:3", "precisions": "fp64"},
        {"m": 64, "k": 27, "n": 2500, "algorithm": "3:1", "alpha": 0.5},
    ]
    job = {"backends": "skinny", "cache": "hot", "shapes": cases}
    assert len(run(job, rtc=True).all_ok()) == len(cases)
    assert set(run(job).column("status")) == {"unsupported"}


def test_the_checks_pass_aligned_16_bit_matrices_in_every_layout(run):
    sizes = [{"m": 40, "n": 264, "k": 272}, {"m": 8, "n": 16, "k": 8, "batch": 3, "lda": 24}]
    cases = [each | {"trans": ["NN", "TT"], "beta": 1} for each in sizes]
    ran = run({"precisions": ["bf16", "fp16"], "cache": "hot", "shapes": cases}, rtc=True)
    assert len(ran.all_ok()) == 8
    assert "checks run on the host" not in ran.err


def test_a_row_that_an_earlier_release_tuned_for_our_own_kernel_is_still_used(run, tmp_path):
    problem = {"m": 6, "n": 500, "k": 3, "trans": "NN"}
    types = dict.fromkeys(("a_type", "b_type", "out_type", "compute_type"), "fp32")
    found = {"arch": "gfx942", "backend": "skinny", "library": "3bf7ad0267ff", "algorithm": 64}
    table = tmp_path / "table.json"
    table.write_text(json.dumps({"format": 1, "tuned": [{"op": "gemm"} | problem | types | found]}))
    job = {"tuning": str(table), "precisions": "fp32", "cache": "hot", "shapes": [problem]}
    [row] = run(job, rtc=True).all_ok()
    assert (row["backend"], row["algorithm"]) == ("skinny", 64)
