"""Results as a log."""

import random
import re

import pytest

from runner.logs.read import read_log

from support import call

HEADER = "transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,rocblas-Gflops,us\n"
VALUES = "N,N,200,300,400,1,200,0,400,200, 4000, 12\n"


def picked(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def test_rocblas_output(files, imported):
    log = imported(files / "rocblas-results.txt", to="jsonl", flags=["--date", "2025-02-03"])
    assert picked(log.results, "m", "precision", "out_type", "alpha_imag", "time_us", "tflops") == [
        (100, "complex128", "complex128", -2, 30, 1.6),
        (1000, "fp16", "fp32", 0, 12.5, 20),
    ]
    assert set(picked(log.results, "arch", "device_name", "backend", "library", "timestamp")) == {
        ("gfx90a", "AMD Instinct MI210", "rocblas", "4.4.0.0123abcd", "2025-02-03T00:00:00.000000Z")
    }
    assert ":8: skipped: the result of another BLAS function" in log.err


@pytest.mark.parametrize("name", ["rocblas-results.txt", "hipblaslt-results.txt", "results.csv"])
def test_the_log_is_complete_and_claims_nothing_that_is_unknown(files, imported, name):
    log = imported(files / name, to="jsonl")
    assert read_log(log.path).complete
    for row in log.results:
        assert (row["flags"], row["check"]) == (["imported"], "none")
        unknown = ("fill", "cache", "timer", "samples_us", "spread", "workspace_bytes")
        assert [row[key] for key in unknown] == [None] * len(unknown)


def test_of_a_search_only_the_winner_is_kept(files, imported):
    results = imported(files / "hipblaslt-results.txt", to="jsonl").results
    assert picked(results, "m", "epilogue", "time_us", "algorithm", "library") == [
        (400, "bias_relu", 6.4, 52, "1.2.0-0123abcd45"),
        (50, "none", 5.25, None, "1.2.0-0123abcd45"),
    ]


def test_columns_are_found_by_name(files, imported):
    header, values = (files / "hipblaslt-results.txt").read_text().splitlines()[4:6]
    names = header.removeprefix("[0]:").split(",")
    pairs = [*zip(names, values.strip().split(","), strict=True), ("new-column", "7")]
    rng, text = random.Random(16), ""
    for _ in range(10):
        rng.shuffle(pairs)
        text += "".join(",".join(line) + "\n" for line in zip(*pairs, strict=True))
    results = imported(text, to="jsonl").results
    assert picked(results, "m", "n", "k", "time_us", "tflops") == [(400, 200, 100, 20, 0.8)] * 10


@pytest.mark.parametrize("cells", [" inf, 0", " -nan, nan"])
def test_a_run_of_no_iterations_is_no_result(imported, cells):
    log = imported(HEADER + VALUES + HEADER + VALUES.replace(" 4000, 12", cells), to="jsonl")
    assert picked(log.results, "time_us") == [(12,)] and ":4: skipped" in log.err


def test_a_result_that_failed_the_bench_s_check_has_no_time(imported):
    text = "transA,transB,m,n,k,a_type,hipblaslt-Gflops,us,atol\nN,N,8,8,8,f32_r,1,2,failed\n"
    assert picked(imported(text, to="jsonl").results, "status", "time_us") == [("wrong", None)]


def test_a_type_that_the_row_lacks(imported):
    command = "+ ./rocblas-bench -f gemm -r d -m 200 -n 300 -k 400\n"
    for text, flags, precision in [
        (command + HEADER + VALUES, [], "fp64"),
        (HEADER + VALUES, ["--precision", "half"], "fp16"),
        (HEADER + VALUES, [], "fp32"),
    ]:
        log = imported(text, to="jsonl", flags=flags)
        assert picked(log.results, "precision") == [(precision,)]
        assert ("fp32 was assumed" in log.err) == (precision == "fp32")


@pytest.mark.parametrize(
    "form",
    [
        lambda text: text.replace(",", ";").replace("12.5", "12,5").replace(";0.5", ";0,5"),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: text.replace("\n", ",,,\n\n").upper(),
        lambda text: "".join('"' + x.replace(",", '","') + '"\n' for x in text.splitlines()),
        lambda text: "".join(f"3: {line}\n" for line in text.splitlines()),
        lambda text: re.sub(r"(?<=[02])\.5", ",5", text.replace(",", ";")).replace("1000", "1.000"),
        lambda text: text.replace(",1000", ',"1,000"'),
        lambda text: text.replace("(1.5: -2)", "(1.5,-2)"),
    ],
)
def test_output_as_people_save_it(files, imported, form):
    path = files / "rocblas-results.txt"
    clean, saved = (imported(x, to="jsonl").results for x in (path, form(path.read_text())))
    assert picked(saved, "problem_id", "time_us") == picked(clean, "problem_id", "time_us")


@pytest.mark.parametrize(("end", "reason"), [("", "no values"), (VALUES[:14], "for 12 columns")])
def test_output_that_was_cut_off_is_reported(imported, end, reason):
    log = imported(HEADER + VALUES + HEADER + end, to="jsonl")
    assert len(log.results) == 1 and reason in log.err


def test_a_thousand_or_one_is_not_guessed(imported):
    text = (HEADER + VALUES).replace(",", ";").replace(";300", ";3.000")
    assert "could mark thousands or decimals" in imported(text, to="jsonl").err
    (row,) = imported(text.replace(" 12", "1.212,5"), to="jsonl").results
    assert (row["n"], row["time_us"]) == (3000, 1212.5)


def test_skipped_results_do_not_return_as_a_plain_table(imported):
    text = "transA,transB,grouped_gemm,m,n,k,hipblaslt-Gflops,us\nN,N,2,8,8,8,1,2\n"
    refused = imported(text, to="jsonl")
    assert refused.code == 2 and "a grouped GEMM" in refused.err


def test_show_s_csv_comes_back(files, imported):
    sources = files / "rocblas-results.txt", files / "hipblaslt-results.txt", files / "results.csv"
    first = imported(*sources, to="jsonl", flags=["--host", "n7"])
    again = imported(call("show", first.path, "--format", "csv").out, to="jsonl")
    for before, after in zip(first.results, again.results, strict=True):
        differing = {key for key in before if before[key] != after[key]}
        assert differing == {"run_id", "notes"}


@pytest.mark.parametrize(("column", "cell"), [("Time (ms)", "0,004"), ("TFLOPS", "0,5")])
def test_other_units(imported, column, cell):
    log = imported(f"M;N;K;alpha;{column}\n100;100;100;1,5;{cell}\n", to="jsonl")
    assert log.results[0]["time_us"] == pytest.approx(4)


def test_a_row_of_many_empty_cells_is_passed_over(imported):
    """A pattern that could give each tab to either neighbour would not end on this."""
    junk = ("a" + "\t" * 60) * 100 + "!\n"
    assert len(imported((HEADER + VALUES).replace(",", "\t") + junk, to="jsonl").results) == 1


@pytest.mark.parametrize(
    "text",
    [
        'm,n,k,alpha,time_us\n2 000,8,8,"1 234,5","12,345"\n',
        "transA;transB;M;N;K;alpha;rocblas-Gflops;us\nN;N;2,000;8;8;1;1,048,576;12.345\n",
    ],
)
def test_any_cell_that_shows_the_decimal_mark_settles_the_others(imported, text):
    [result] = imported(text, to="jsonl").results
    assert (result["m"], result["time_us"]) == (2000, 12.345)
