"""Real files from other projects. The expected counts come from a separate script."""

import csv

import pytest

from support import call

JOBS = [
    ("deepbench.csv", 248, 243, "1760x16x1760 NN fp32"),
    ("rocblas-bench-dlrm.txt", 23, 23, "1600x512x1024 NN bf16"),
    ("rocblas-bench-transformer.txt", 228, 228, "64x45x45 NN fp32 b1424"),
    ("rocblas-profile.yaml", 33, 32, "1024x2048x512 NT fp64"),
    ("rocblas-results-gfx90a.csv", 64, 64, "512x512x512 NT fp32"),
    ("rocblas-override-gfx90a.csv", 746, 746, "2641x8x4697 NT fp16>fp32"),
    ("hipblaslt-bench-qwen3.log", 26, 13, "1280x1x5120 NN bf16"),
    ("hipblaslt-profile.yaml", 1, 1, "128x128x128 NN fp32"),
    ("hipblaslt-results.txt", 3, 2, "128x128x128 NN fp32"),
    ("hipblaslt-tuning-gfx942.txt", 1, 1, "512x1024x13 TN tf32 bias"),
    ("tunableop-gfx1100.csv", 855, 855, "384x12x384 TN fp32"),
    ("tunableop-gfx1151.csv", 2052, 2038, "1024x1000x12544 TN fp32 bias"),
    ("mi300x-rocm-6.4.4.csv", 239, 239, "2341x1050x523 TT bf16>fp32"),
]
DETAILS = {
    "rocblas-bench-dlrm.txt": {"alpha": -1, "beta": 1},
    "hipblaslt-profile.yaml": {"beta": 1},
}


@pytest.mark.parametrize(("name", "rows", "distinct", "first"), JOBS)
def test_as_a_job(samples, imported, name, rows, distinct, first):
    job = imported(samples / name)
    cases = job.cases
    assert (sum(case.calls for case in cases), len(cases)) == (rows, distinct)
    assert str(cases[0].problem) == first
    for key, value in DETAILS.get(name, {}).items():
        assert getattr(cases[0].problem, key) == value
    assert {(case.backend, case.algorithm) for case in cases} == {("auto", None)}
    assert "skipped" not in job.err


def test_the_suite_is_refused_by_the_name_of_its_include(samples, imported):
    refused = imported(samples / "rocblas-suite.yaml")
    assert refused.code == 2 and "rocblas_common.yaml" in refused.err


def test_rocblas_results(samples, imported):
    results = imported(samples / "rocblas-results-gfx90a.csv", to="jsonl").results
    assert len({row["problem_id"] for row in results}) == len(results) == 64
    assert (results[0]["time_us"], results[0]["arch"]) == (22.4, "gfx90a")
    lines = (samples / "rocblas-results-gfx90a.csv").read_text().splitlines()
    theirs = [float(line.split(",")[-2]) / 1000 for line in lines if line.startswith("gemm,")]
    assert [row["tflops"] for row in results] == pytest.approx(theirs, rel=0.005)


def test_three_headers_in_one_file_are_read_by_name(samples, imported):
    results = imported(samples / "hipblaslt-results.txt", to="jsonl").results
    assert [row["time_us"] for row in results] == [10.4, 10.9, 14.1]


def test_tuning_files(samples, imported):
    rocblas = imported(samples / "rocblas-override-gfx90a.csv", to="json").table.tuned
    assert (len(rocblas), rocblas[0].algorithm) == (746, 606622829)
    assert rocblas[0].problem.precision.out_type == "fp32"
    (lt,) = imported(samples / "hipblaslt-tuning-gfx942.txt", to="json").table.tuned
    assert (lt.algorithm, lt.arch, lt.library) == (532705, "gfx942", "844d756925-dirty")
    torch = imported(samples / "tunableop-gfx1100.csv", to="json").table.tuned
    assert (len(torch), torch[0].arch, torch[0].time_us) == (801, "gfx1100", 11.8368)


def test_rocblas_override_comes_back_line_for_line(samples, imported):
    path = samples / "rocblas-override-gfx90a.csv"
    exported = call("export", imported(path, to="json").path, "--to", "rocblas-override")
    lines = [line for line in path.read_text().splitlines() if not line.endswith(",-1")]
    assert exported.out.splitlines() == lines
    assert "9 rows left out: the choice is the library's default" in exported.err


@pytest.mark.parametrize("name", ["tunableop-gfx1100.csv", "tunableop-gfx1151.csv"])
def test_tunableop_comes_back_line_for_line(samples, imported, name):
    lines = (samples / name).read_text().splitlines()
    table = imported(samples / name, to="json").path
    exported = call("export", table, "--to", "tunableop", "--like", samples / name)
    first = {}
    for line in lines:
        if ",Default," not in line:
            first.setdefault(tuple(line.split(",")[:2]), line.removesuffix(",inf"))
    assert exported.out.splitlines() == list(first.values())


def test_libceed_tables(samples, imported):
    table = imported(samples / "libceed-gemm.csv", samples / "libceed-rtc.csv", to="json").table
    with (samples / "libceed-gemm.csv").open() as file:
        rows = [list(map(int, row[1:])) for row in list(csv.reader(file))[1:]]
    assert [[r.m, r.n, r.k, r.n_batch, r.skinny] for r in table.splits] == rows
    assert (len(table.splits), len(table.blocks)) == (12 * 608, 4 * 308)
    assert sum(row.skinny for row in table.splits if row.arch == "gfx90a") == 1401


def test_the_two_mi300x_sweeps_compare(samples, imported):
    base, new = (
        imported(samples / f"mi300x-rocm-{version}.csv", to="jsonl").path
        for version in ("6.4.4", "7.2.3")
    )
    compared = call("compare", base, new, "--format", "json")
    ratios = [case["ratio"] for case in compared.json["cases"]]
    assert (compared.code, len(ratios)) == (0, 239)
    assert compared.json["summary"]["median_ratio"] == pytest.approx(0.9985, abs=5e-5)
    assert (min(ratios), max(ratios)) == pytest.approx((0.810, 1.055), abs=5e-4)
    assert "slower" not in {case["verdict"] for case in compared.json["cases"]}
