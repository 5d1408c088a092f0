"""The command itself: merging, picking, the job's form, and care for files."""

import importlib.util

import pytest
import yaml

from support import ROOT, call

LINE = "rocblas-bench -f gemm -r s -m {0} -n {0} -k {0}\n"


def test_files_merge_and_repeats_become_calls(imported):
    table = "m;n;k;calls;label\n256;256;256;5;mlp\n256;256;256;1;head\n"
    job = imported(LINE.format(256) * 2 + LINE.format(512), LINE.format(256), table)
    assert [(c.problem.m, c.calls, c.label) for c in job.cases] == [
        (256, 9, "mlp, head"),
        (512, 1, ""),
    ]


def test_the_job_reads_as_if_typed(imported):
    table = "m,n,k,trans,dtype,calls\n1,2,3,TN,bf16,1\n4,5,6,TN,bf16,7\n7,8,9,NN,bf16,1\n"
    assert imported(table).path.read_text().splitlines()[1:] == [
        "trans: TN",
        "precisions: bf16",
        "shapes:",
        "  - 1x2x3",
        "  - {m: 4, n: 5, k: 6, calls: 7}",
        "  - {m: 7, n: 8, k: 9, trans: NN}",
    ]


@pytest.mark.parametrize("label", ["a: {b}, #c", "no", "010", 'say "hi" \\', "größe 🙂", "*x"])
def test_labels_stay_text(imported, label):
    job = imported('m,n,k,label\n1,2,3,"{}"\n'.format(label.replace('"', '""')))
    assert job.cases[0].label == label
    assert yaml.safe_load(job.path.read_text())["shapes"][0]["label"] == label


@pytest.mark.parametrize(
    ("flags", "sizes"),
    [
        # The work is as 1, 8, 64 and 3 x 27, which is 0.6%, 5.2%, 41.6% and 52.6%.
        (["--top", 1], [6144]),
        (["--top", 9], [6144, 8192, 4096, 2048]),
        (["--share", "90%"], [6144, 8192]),
        (["--share", "0.95"], [6144, 8192, 4096]),
        (["--share", "100%", "--top", 2], [6144, 8192]),
    ],
)
def test_the_heaviest(imported, flags, sizes):
    text = "".join(LINE.format(size) for size in (2048, 4096, 8192, 6144, 6144, 6144))
    assert [problem.m for problem in imported(text, flags=flags).problems] == sizes


@pytest.mark.parametrize("text", ["", "epoch 1 loss 0.5\n", "rocblas-bench -f axpy\n", b"\0\1\2"])
def test_a_file_with_no_gemm_exits_2(imported, text):
    refused = imported(LINE.format(8), text)
    assert refused.code == 2 and "found no GEMM" in refused.err


@pytest.mark.parametrize(
    ("to", "flags", "word"),
    [
        ("txt", [], ".yaml for a job"),
        ("jsonl", [], "-o should be NAME.yaml"),
        ("json", ["--top", 3], "--top applies only to a job"),
        ("yaml", ["--share", "0"], "--share"),
        ("yaml", ["--precision", "bf17"], "did you mean bf16"),
        ("jsonl", ["--date", "yesterday"], "--date"),
    ],
)
def test_bad_usage(imported, to, flags, word):
    refused = imported(LINE.format(8), to=to, flags=flags)
    assert refused.code == 2 and word in refused.err


@pytest.mark.parametrize(("suffix", "replaced"), [("yaml", 1), ("json", 1), ("jsonl", 0)])
def test_nothing_is_overwritten_unasked_and_a_log_never(files, tmp_path, suffix, replaced):
    output = tmp_path / f"mine.{suffix}"
    output.write_text("mine")
    arguments = ("import", files / "hipblaslt-results.txt", "-o", output)
    assert (call(*arguments).code, output.read_text()) == (2, "mine")
    assert call(*arguments, "--force").code == (0 if replaced else 2)
    assert (output.read_text() != "mine") == replaced


def test_every_skipped_line_can_be_listed(imported):
    text = (LINE.format(8) + "rocblas-bench -f gemv\n") * 30
    assert "(30 lines: 2, 4, 6," in (brief := imported(text).err) and ", 60)" not in brief
    every = ", ".join(map(str, range(2, 61, 2)))
    assert f"(30 lines: {every})" in imported(text, flags=["--verbose"]).err


def test_damaged_files_are_read_or_refused_cleanly(tmp_path):
    spec = importlib.util.spec_from_file_location("fuzz", ROOT / "benchmarks" / "fuzz_formats.py")
    fuzzer = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(fuzzer)
    for parser in fuzzer.PARSERS:
        tried, _, failed = fuzzer.fuzz(parser, 600, seed=0, folder=tmp_path, most=20)
        assert (tried, failed) == (20, [])
