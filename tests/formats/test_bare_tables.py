"""Tables of anyone's own: what they leave unsaid, and text that only looks like one."""

import json
import random

import pytest

from runner.jobs.load import read_job_file

from support import call

BARE = "M,N,K\n16,512,256\n"


@pytest.mark.parametrize(
    ("text", "flags", "problem", "assumed"),
    [
        (BARE, "", "16x512x256 NN fp32", "fp32, column-major and NN were assumed"),
        (BARE, "--layout row --trans nt", "512x16x256 TN fp32", "so fp32 was assumed"),
        (BARE, "--trans TN --precision bf16", "16x512x256 TN bf16", "so column-major was assumed"),
        (BARE, "--layout row --trans NT --precision bf16", "512x16x256 TN bf16", None),
        (
            "m,n,k,type_a,type_d,layout,trans\n1,2,3,half,float,row,NT\n",
            "",
            "2x1x3 TN fp16>fp32",
            None,
        ),
        (
            "m,n,k,dtype,layout,trans\n1,2,3,,row,NT\n",
            "",
            "2x1x3 TN fp32",
            ":2: the row names no type",
        ),
        ("m,n,k,dtype,layout,trans\n1,2,3,,row,NT\n", "--precision bf16", "2x1x3 TN bf16", None),
    ],
)
def test_what_a_table_means(imported, text, flags, problem, assumed):
    job = imported(text, flags=flags.split())
    assert str(job.problem) == problem
    assert assumed in job.err if assumed else "warning" not in job.err


def test_the_flags_hold_for_a_log_too(imported):
    log = imported("M,N,K,us\n16,512,256,5\n", to="jsonl", flags=["--layout=row", "--trans=NT"])
    assert [(row["m"], row["n"], row["trans"]) for row in log.results] == [(512, 16, "TN")]


@pytest.mark.parametrize(
    "text",
    [
        "m,n,k,layout,transA,transB\n512,16,256,column,T,N\n",
        "hipblaslt-bench -m 512 -n 16 -k 256 --transA T\n",
        "cu_num,M,N,K\n304,16,512,256\n",
    ],
)
def test_a_flag_that_has_no_effect_says_so(imported, text):
    job = imported(text, flags=["--layout", "row", "--trans", "TT"])
    assert str(job.problem).startswith("512x16x256 TN")
    assert "--layout has no effect" in job.err and "--trans has no effect" in job.err


def test_transposes_that_are_none(imported):
    refused = imported(BARE, flags=["--trans", "row"])
    assert refused.code == 2 and "such as NT" in refused.err


def test_any_printed_frame(imported):
    rng = random.Random(16)
    for _ in range(20):
        titles = ["M", "N", "K", *rng.sample(["Triton", "Torch FP16", "cuBLAS (TFLOPS)"], 2)]
        shapes = [tuple(rng.randint(1, 20_000) for _ in "mnk") for _ in range(rng.randint(1, 12))]
        columns = zip(titles, *([*map(float, shape), 1.5, 22.25] for shape in shapes), strict=True)
        padded = [[str(x).rjust(max(len(str(y)) for y in each)) for x in each] for each in columns]
        first = rng.choice([0, 7])
        index = ["  ", *(f"{first + number:<2}" for number in range(len(shapes)))]
        text = "".join("  ".join(row) + "\n" for row in zip(index, *padded, strict=True))
        problems = imported(f"matmul-performance:\n{text}user@host:~$ exit now\n").problems
        assert [(p.m, p.n, p.k) for p in problems] == shapes


def test_rows_that_pandas_left_out_are_reported(files, imported):
    text = (
        (files / "printed-table.txt").read_text().replace("\n1 ", "\n..  ... ... ... ... ...\n9 ")
    )
    job = imported(text)
    assert len(job.problems) == 2 and "comments, not shapes: 4" in job.err


NO_TABLES = [
    json.dumps({"m": 8, "n": 8, "k": 8, "col_stride_a": 8}),
    json.dumps([{"name": "x", "size": 8, "shape": [8, 8]}] * 3, indent=1),
    '{"m": 1, "n": 2, "k": 3}\n{"m": 4, "n": 5, "k": 6}\n',
    "model:\n  size: 4096\n  precison: bf16\n  layers: 32\n",
    "The size of the batch matters.\nWe tried 3 sizes on 2 GPUs.\n",
    "Given m, n, k, and a precison, the library picks a kernel.\nIt takes, at most, 2 ms.\n",
    "def gemm(a, b, m, n, k, alpah):\n    return run(a, b, m, n, k, alpah)\n",
    "error: bad shape { M: 96, N: 4, K: 64, col_stride_a: 64 }\n" * 2,
    "for m n k in 1 2 3; do\n  echo $m\ndone\n",
    "INFO starting with M = 96 N = 4 K = 64\nINFO starting with M = 32 N = 4 K = 64\n",
]


@pytest.mark.parametrize("text", NO_TABLES)
def test_text_that_is_no_table_gets_no_advice_about_columns(imported, tmp_path, text):
    refused = imported(text)
    assert refused.code == 2 and "found no GEMM to import. It looked for" in refused.err
    (tmp_path / "t.txt").write_text(text)
    (tmp_path / "job.yaml").write_text("shapes: [{file: t.txt}]")
    assert "found no header" in call("validate", tmp_path / "job.yaml").err


def test_a_table_of_something_else_is_refused_in_one_line(imported):
    refused = imported("K,V,N,us\n" + "128,128,1,5\n" * 60)
    assert refused.err.strip().endswith("the table has no column m") and refused.code == 2


@pytest.mark.parametrize(
    ("row", "said", "count"),
    [
        ("#N/A,8,8,2", "start with a spreadsheet's error such as #N/A: 3", 1),
        ("#DIV/0!,8,8,2", "start with a spreadsheet's error", 1),
        ("9,8,8,NaN", "column alpha has NaN or n/a", 2),
        ("9,8,8,n/a", "column alpha has NaN or n/a", 2),
    ],
)
def test_a_lost_value_is_not_passed_over_silently(imported, tmp_path, row, said, count):
    (tmp_path / "t.csv").write_text(f"m,n,k,alpha\n8,8,8,2\n{row}\n# a comment\n")
    job = imported(tmp_path / "t.csv")
    assert len(job.cases) == count and said in job.err
    (tmp_path / "job.yaml").write_text("shapes: [{file: t.csv}]")
    loaded = read_job_file(tmp_path / "job.yaml")
    assert len(loaded.job.cases) == count and [said in note for note in loaded.notes] == [True]
