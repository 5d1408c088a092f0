"""The problem lists of the GPU benchmarks, as job-file shapes. Column-major, m x n x k."""

import csv
import os
import sys
from pathlib import Path


def shape(m, n, k, trans="TN", precision="bf16"):
    return {"m": m, "n": n, "k": k, "trans": trans, "precision": precision}


def key(row):
    return row["m"], row["n"], row["k"], row["trans"], row["precision"]


def _parsed(text):
    return [shape(*map(int, sizes.split("x"))) for sizes in text.split()]


MIXED = _parsed(
    """4096x1x4096 6144x16x4096 28672x32x4096 4096x64x14336 10240x128x8192 8192x256x3584
    1280x512x8192 7168x96x2048 4096x2048x4096 14336x4096x4096 8192x8192x8192 1760x128x1760
    2560x7000x2560 512x16x500000 35x8457x2560 5124x700x2048 3072x1500x1024 256x256x256
    1024x1024x1024 50257x1024x768"""
)
UNALIGNED = _parsed(
    "50257x1024x768 5124x700x2048 35x8457x2560 4095x4095x4095 2049x512x4096 32001x256x4096"
)
_ELEMENTS = (
    (3, 1),
    (1, 4),
    (6, 3),
    (4, 10),
    (10, 6),
    (20, 11),
    (15, 12),
    (21, 16),
    (24, 35),
    (45, 42),
)
FINITE_ELEMENT = [
    shape(m, n, k, "NN", precision)
    for precision in ("fp64", "fp32")
    for m, k in _ELEMENTS
    for n in (10_240, 102_400, 1_024_000)
]
_WEIGHTS = (6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336), (1280, 8192), (8192, 1024)


def llm_grid(precision):
    tokens = (1, 8, 32, 128, 256, 512, 1024, 2048, 4096, 8192)
    return [shape(m, n, k, "TN", precision) for m, k in _WEIGHTS for n in tokens]


#: The four weights of a layer (qkv, o, gate and up, down) of five models that ``llm_grid`` lacks.
_OTHER_WEIGHTS = (
    *((4608, 3584), (3584, 3584), (37888, 3584), (3584, 18944)),  # Qwen2.5 7B
    *((7168, 5120), (5120, 5120), (27648, 5120), (5120, 13824)),  # Qwen2.5 14B
    *((10240, 5120), (5120, 8192), (51200, 5120), (5120, 25600)),  # Qwen3 32B
    *((2560, 8192), (8192, 2048), (14336, 8192), (8192, 7168)),  # Llama 3.1 70B at tp 4
    *((2304, 16384), (16384, 2048), (13312, 16384), (16384, 6656)),  # Llama 3.1 405B at tp 8
)
LARGE_GRID = [shape(m, 2**power, k) for m, k in _OTHER_WEIGHTS for power in range(15)]

#: DeepSeek-V3's dense weights on one GPU: attention's four, the shared expert's and the MLP's two.
_DEEPSEEK = (
    *((2112, 7168), (24576, 1536), (32768, 512), (7168, 16384)),
    *((4096, 7168), (7168, 2048), (36864, 7168), (7168, 18432)),
)
DEEPSEEK_DENSE = [
    shape(m, n, k, "TN", "fp8_block") for m, k in _DEEPSEEK for n in (8, 32, 128, 512, 2048, 8192)
]
#: Experts, m, k and the mean number of columns for an expert.
_EXPERTS = (
    *((32, 4096, 7168, 16), (32, 7168, 2048, 16), (32, 4096, 7168, 256)),
    *((128, 1536, 2048, 4), (128, 1536, 2048, 32), (128, 2048, 768, 256)),
    *((8, 28672, 4096, 512), (8, 4096, 14336, 8)),
)
EXPERTS = [
    shape(m, experts * mean, k) | {"op": "grouped_gemm", "experts": experts, "routing": "random"}
    for experts, m, k, mean in _EXPERTS
]


def deepbench(precision="bf16"):
    """The distinct problems of Baidu Research's DeepBench, which the project does not ship."""
    folder = os.environ.get("GEMM_RUNNER_SAMPLES")
    if not folder:
        sys.exit("set GEMM_RUNNER_SAMPLES to a folder with deepbench.csv (m, n, k, trans)")
    with (Path(folder) / "deepbench.csv").open() as file:
        rows = [(int(r["m"]), int(r["n"]), int(r["k"]), r["trans"]) for r in csv.DictReader(file)]
    return [shape(*row, precision) for row in dict.fromkeys(rows)]
