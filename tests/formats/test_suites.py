"""The benches' YAML suites, as jobs. The expected cases are worked out from each suite's text."""

import gzip
import itertools
import json
import os
import random
import time

import pytest
import yaml

from runner.model.precision import Precision
from runner.model.problem import make_problem

from support import ROOT, call

PLAIN = "a_type: f32_r, transA: N, transB: N"
COMMON = """\
Precisions: &both
  - &single { a_type: f32_r, b_type: f32_r, c_type: f32_r, d_type: f32_r, compute_type: f32_r }
  - &double { a_type: f64_r, b_type: f64_r, c_type: f64_r, d_type: f64_r, compute_type: f64_r }
Defaults: { M: 128, N: 128, K: 128, transA: '*', transB: '*', scan: [[-999]], pad: 4096, new: 1 }
"""
USES_COMMON = "- { function: gemm, precision: *both, M: 3, N: 4, K: 5, transA: N, transB: T }\n"


def problem(*types, **settings):
    return make_problem(precision=Precision.of(*types), **settings)


def suite(*tests):
    return "Tests:\n" + "".join(f"- {{ {test} }}\n" for test in tests)


def sizes(job):
    return [(each.m, each.n, each.k) for each in job.problems]


@pytest.fixture(autouse=True)
def rocm(tmp_path, monkeypatch):
    """The bin folder of an empty ROCm, so that the machine's own is never found."""
    folder = tmp_path / "rocm" / "bin"
    folder.mkdir(parents=True)
    monkeypatch.setenv("ROCM_PATH", str(folder.parent))
    monkeypatch.delenv("ROCM_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    return folder


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return save


def test_a_suite_of_rocblas(files, imported):
    job = imported(files / "suite-rocblas.yaml")
    batched = {"n": 8, "k": 12, "trans": "NT", "batch": 5, "stride_b": 0, "alpha": 0.5, "beta": 1}
    assert [(case.label, case.problem) for case in job.cases] == [
        ("layers", problem("fp32", m=48, n=16, k=80, trans="TN")),
        ("layers", problem("bf16", m=48, n=16, k=80, trans="TN")),
        ("layers", problem("fp32", m=24, n=40, k=56, trans="TN", ldc=32)),
        ("layers", problem("bf16", m=24, n=40, k=56, trans="TN", ldc=32)),
        *(("heads", problem("fp32", m=m, **batched)) for m in (16, 32, 48)),
        ("gram", problem("fp32", op="syrk", n=20, k=30, trans="N", uplo="lower")),
    ]
    assert {case.calls for case in job.cases} == {1}
    assert job.err.count("warning") == 1 and ":19: skipped: 'axpy' is another" in job.err
    assert call("plan", job.path, "--arch=gfx942,H100", "--strict").code == 0


def test_a_suite_of_hipblaslt(files, imported):
    job = imported(files / "suite-hipblaslt.yaml")
    assert job.problems == [
        *(
            problem("fp16", m=96, n=n, k=64, trans="TN", epilogue=epilogue)
            for n in (1, 24)
            for epilogue in ("bias", "bias_gelu")
        ),
        problem("fp16", op="grouped_gemm", m=64, n=33, k=32, group_sizes=[7, 7, 19]),
    ]
    assert job.err.count("warning") == 1 and ":29: skipped: a test of bad arguments" in job.err


@pytest.mark.parametrize("seed", range(12))
def test_random_lists_and_ranges_give_their_product(imported, seed):
    draw = random.Random(seed)

    def axis():
        """A value as it is written, and the numbers that it stands for."""
        first, step, count = draw.randint(1, 90), draw.randint(1, 9), draw.randint(1, 3)
        numbers = [first + step * i for i in range(count)]
        ranged = f"{first}..{numbers[-1] + draw.randrange(step)}..{step}"
        forms = [(first, [first]), (numbers, numbers), (ranged, numbers)]
        return draw.choice([*forms, ([[ranged], 100, 100], [*numbers, 100])])

    tests, expected = [], set()
    for _ in range(draw.randint(1, 4)):
        (k, ks), pairs = axis(), [(axis(), axis()) for _ in range(draw.randint(1, 3))]
        transposes = draw.sample(["NN", "NT", "TN", "TT"], draw.randint(1, 2))
        types = draw.sample(["32", "64"], draw.randint(1, 2))
        tests.append(
            {
                "function": [{"gemm": [{"a_type": f"f{bits}_r"} for bits in types]}],
                "M": 999,  # A mapping that is merged in wins.
                "K": k,
                "matrix_size": [{"M": m, "N": n} for (m, _), (n, _) in pairs],
                "transA_transB": [{"transA": a, "transB": b} for a, b in transposes],
                "api": ["C", "FORTRAN"],
            }
        )
        for (_, ms), (_, ns) in pairs:
            for m, n, size, trans, bits in itertools.product(ms, ns, ks, transposes, types):
                expected.add(problem(f"fp{bits}", m=m, n=n, k=size, trans=trans))
    cut, style = draw.randrange(len(tests)), draw.choice([None, True, False])
    documents = [{"Tests": tests[:cut]}, {"Tests": tests[cut:]}]
    job = imported(yaml.safe_dump_all(documents, default_flow_style=style))
    assert set(job.problems) == expected and len(job.problems) == len(expected)
    assert {case.calls for case in job.cases} == {1} and "warning" not in job.err


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        # D is C unless the call is out of place.
        ("function: gemm_ex, ldc: 16, ldd: 32", {"ldc": 16}),
        ("function: gemm_ex, ldc: 16, outofplace: yes", {"ldc": 16, "ldd": 6}),
        ("function: gemm, batch_count: 9", {}),
        ("function: gemm_batched, batch_count: 9, stride_a: 0", {"batch": 9}),
        # The generator sets the stride before the bench raises the leading dimension.
        ("function: gemm_strided_batched, batch_count: 2, lda: 2", {"batch": 2, "stride_a": 16}),
        ("function: gemm_strided_batched, batch_count: 2, stride_c: 1", {"batch": 2}),
        ("function: gemm, alpha: 2, alphai: 3", {"alpha": 2}),
        ("function: testing_gemm, lda: 0x10, ldb: 1_000", {"lda": 16, "ldb": 1000}),
        ("function: matmul, batch_count: 2, stride_a: 0", {"batch": 2}),
        ("function: matmul, ldc: 16, c_equal_d: true", {"ldc": 16}),
        ("function: matmul, ldc: 16", {"ldc": 16, "ldd": 6}),
        (
            "function: geam_strided_batched, batch_count: 2, lda: 6, ldb: 6, ldc: 6, "
            "stride_scale: 2",
            {"op": "geam", "batch": 2, "stride_a": 84, "stride_b": 84, "stride_c": 84},
        ),
    ],
)
def test_a_test_is_read_as_its_bench_runs_it(imported, test, expected):
    types = ", ".join(f"{role}_type: single" for role in "abcd")
    job = imported(suite(f"{test}, M: 6, N: 7, K: 8, transA: N, transB: N, {types}"))
    assert job.problem == problem("fp32", m=6, n=7, k=8, **expected)


def test_the_example_of_the_manual(imported, saved):
    text = (ROOT / "docs" / "suites.md").read_text().partition("```yaml\n")[2].partition("```")[0]
    common = COMMON.replace("&single", "&hpa_half_precision")
    saved("rocblas_common.yaml", common.replace("&double", "&hpa_bf16_precision"))
    job = imported(text)
    assert f"= {len(job.cases)} cases" in text and "warning" not in job.err


def test_scan_sets_several_sizes_alike(imported):
    job = imported(suite(f"function: gemm, {PLAIN}, scan: 8..24..8, M: -999, N: 5, K: [[-999]]"))
    assert sizes(job) == [(8, 5, 8), (16, 5, 16), (24, 5, 24)]


def test_the_lists_of_a_grouped_test_are_its_groups(imported):
    job = imported(
        suite(f"function: matmul, {PLAIN}, M: 4, N: [1, 2, 3], K: 5, grouped_gemm: [0, 2]")
    )
    assert [(each.n, each.group_sizes) for each in job.problems] == [
        *((n, None) for n in (1, 2, 3)),
        (3, (1, 2)),
    ]


def test_a_document_has_its_own_defaults_functions_and_lists(imported):
    job = imported(
        f"Defaults: {{ {PLAIN}, K: 9, batchcount: 2 }}\n"
        "Dictionary lists to expand: [layers]\n"
        "Functions: { mine: { function: gemm, a_type: f64_r, N: [1, 2] } }\n"
        + suite("rocblas_function: mine, layers: [{M: 3}]")
        + "---\n"
        + suite("rocblas_function: rocblas_zgemm, M: 1, N: 1, transA: C, transB: N, alphai: 2")
    )
    assert job.problems == [
        *(problem("fp64", m=3, n=n, k=9) for n in (1, 2)),
        problem("complex128", m=1, n=1, k=128, trans="CN", alpha_imag=2),
    ]
    assert ":1: 'batchcount' is not a known setting" in job.err


def test_a_problem_that_is_listed_again_is_one_call_unless_it_is_counted(imported):
    test = f"function: gemm, {PLAIN}, M: 2, N: 3, K: 4"
    twice = suite(f"name: a, {test}", f"name: b, {test}")
    assert [(case.label, case.calls) for case in imported(twice, twice).cases] == [("a, b", 1)]
    counted = suite(f"{test}, call_count: 5, iters: [1, 2]", f"{test}, call_count: 7", test)
    assert [case.calls for case in imported(counted).cases] == [12]


@pytest.mark.parametrize(
    ("test", "warning"),
    [
        ("m: 4, N: 1, K: 1", "'m' is not a known setting, and was ignored; did you mean M?"),
        ("N: 1, K: 1", "M is not given, so it is the bench's default of 128"),
        ("matrix_sizes: [{M: 1}]", "did you mean matrix_size?"),
        ("M: 1,024", "comma inside a number"),
        ("M: 1, M: 2", "M is given twice"),
        ("gpu_arch: '942'", "gpu_arch was dropped"),
        ("transA: '*'", "transA is not given, so N was assumed"),
        ("M: [1, 0, 0, 2], N: 1..50", "skipped: part of the test: a size is 0"),
        ("M: [1,024]", "reads as octal"),
        ("M: 1", "a_type is not given, so fp32 was assumed"),
    ],
)
def test_what_is_assumed_or_lost_is_said_once(imported, test, warning):
    job = imported(suite(f"function: gemm, {test}, beta: [0, 1]"))
    (line,) = (line for line in job.err.splitlines() if warning in line)
    assert job.code == 0 and ":2: " in line and "lines" not in line


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        ("function: [trsm, gemmt], M: 1..999999999999", "'gemmt' is another BLAS function"),
        ("name: nothing", "names no function"),
        ("function: gemm, M: 9..1", "is empty"),
        ("function: gemm, M: []", "is empty"),
        ("function: gemm, M: 1..9..0", "step of 0"),
        ("function: gemm, M: ", "M has no value"),
        ("function: gemm, M: {a: 1}", "takes one value"),
        ("function: gemm, precision: f32_r", "takes mappings"),
        ("function: gemm, alpha: .NaN", "not a finite number"),
        ("function: syrk, lda: 1", "lda is too small"),
    ],
)
def test_a_test_that_gives_nothing_is_reported(imported, test, reason):
    refused = imported(suite(test))
    assert refused.code == 2 and ":2: skipped: " in refused.err and reason in refused.err


def test_tests_that_the_bench_would_pass_over_are_reported(imported):
    first, second = (suite(f"function: gemm, {PLAIN}, M: {m}, N: 1, K: 1") for m in (1, 2))
    job = imported(first + second + first.lower())
    assert sizes(job) == [(2, 1, 1)]
    assert ":2: skipped: a later Tests:" in job.err and "did you mean Tests?" in job.err


@pytest.mark.parametrize(
    ("include", "folder"),
    [
        ("include: ../x/rocblas_common.yaml  # as it says\n", "x"),
        ("include: ..\\x\\rocblas_common.yaml\n", "x"),
        ("include: ../../clients/include/rocblas_common.yaml\n", "suites"),
        ("include: rocblas_common.yaml\n", "include"),
        ("---\ninclude: 'rocblas_common.yaml'\n", "rocm/bin"),
        ("include: rocblas_common.yaml\n", "path"),
        ("", "rocm/bin"),
    ],
)
@pytest.mark.parametrize("key", ["Tests:\n", ""])
def test_the_common_file_is_found(imported, saved, include, folder, key):
    saved("path/rocblas-bench", "").chmod(0o755)
    saved(f"{folder}/rocblas_common.yaml", COMMON)
    job = imported(saved("suites/mine.yaml", include + key + USES_COMMON))
    assert job.problems == [problem(name, m=3, n=4, k=5, trans="NT") for name in ("fp32", "fp64")]
    assert ("took rocblas_common.yaml from" in job.err) == (folder != "x")
    assert "warning" not in job.err


@pytest.mark.parametrize("include", ["include: ../clients/rocblas_common.yaml\n", ""])
def test_a_missing_file_is_named_with_what_to_do(imported, rocm, include):
    refused = imported(f"# mine\n{include}{USES_COMMON}")
    assert refused.code == 2 and ":2: " in refused.err
    for words in ("rocblas_common.yaml", str(rocm), "Put a copy beside the suite"):
        assert words in refused.err


def test_included_tests_and_mistakes_are_reported_where_they_stand(imported, saved):
    saved("parts/sizes.yaml", f"- {{ function: gemm, {PLAIN}, M: 1..2, N: 1, K: 1 }}\n")
    part = saved("parts/list.yaml", "include: sizes.yaml\n\n- { function: dot }\n")
    top = saved("all.yaml", "# all\ninclude: parts/list.yaml\n")
    job = imported(top)
    assert sizes(job) == [(1, 1, 1), (2, 1, 1)]
    assert f"{top}:2: skipped: {part}:3: 'dot'" in job.err
    saved("parts/list.yaml", "include: sizes.yaml\n\n\n- { function: dot ]\n")
    assert f"{part}:4:19: not valid YAML" in imported(top).err


def test_includes_that_never_end_are_refused(imported, saved, tmp_path):
    saved("b.yaml", "include: ./a.yaml\n")
    assert "includes itself" in imported(saved("a.yaml", "include: b.yaml\n")).err
    os.mkfifo(tmp_path / "pipe.yaml")
    assert "not a regular file" in imported("include: pipe.yaml\n").err
    for level in range(20):
        saved(f"{level}.yaml", f"include: {level + 1}.yaml\n" * 2)
    saved("20.yaml", "")
    assert "the limit is 1,000 includes" in imported(tmp_path / "0.yaml").err
    saved("large.yaml", "#" * 2**20)
    assert "the limit of 8 MiB" in imported("include: large.yaml\n" * 9).err


def chain(links, link):
    return "Definitions:\n- &a0 [1]\n" + "".join(
        f"- &a{i + 1} [{link.format(i)}]\n" for i in range(links)
    )


@pytest.mark.parametrize(
    "text",
    [
        suite("function: gemm, M: 1..999999999999"),
        suite("function: gemm, M: 1..200, N: 1..200, matrix_size: [{K: 1..200}]"),
        suite(*["function: gemm, M: 1..600, N: 1..600"] * 3),
        "Functions: {f: {function: gemm, K: 1..2000}}\n" + suite("rocblas_function: f, M: 1..2000"),
        chain(40, "*a{0}, *a{0}") + suite("function: gemm, M: *a40"),
        chain(200, "*a{0}") + suite("function: gemm, M: *a200"),
        "Tests: " + "[" * 100_000,
    ],
    ids=["range", "product", "sum", "function", "aliases", "deep aliases", "deep"],
)
def test_too_much_is_refused_before_it_is_made(imported, text):
    started = time.process_time()
    refused = imported(text)
    assert refused.code == 2 and "which is the limit" in refused.err
    assert time.process_time() - started < 3


@pytest.mark.parametrize(
    "text",
    [
        "- { rocblas_function: rocblas_sgemm, M: [1, 2], N: 3, K: 4 }\n",
        "- { rocblas_function: rocblas_sgemm, M: 1..2, N: 3, K: 4 }\n",
        "- function: gemm\n  M:\n  - 1\n  - 2\n  N: 3\n  K: 4\n",
    ],
)
def test_a_bare_list_expands(imported, text):
    assert sizes(imported(text)) == [(1, 3, 4), (2, 3, 4)]


@pytest.mark.parametrize(
    "form", ["{}", "  {}", "{}  # sizes: [1, 2]", "[rank0]: {}", "a: [1]\n{}", "Tests: 5 ran\n{}"]
)
def test_a_list_of_single_calls_stays_a_profile(imported, form):
    job = imported((form.format("- { function: matmul, M: 1, N: 2, K: 3 }") + "\n") * 2)
    assert "2 from profile YAML" in job.err and [case.calls for case in job.cases] == [2]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.encode("utf-8-sig")),
        lambda text: f"```yaml\n%YAML 1.1\n---\n{text}...\n```\n",
        lambda text: yaml.safe_dump(yaml.safe_load(text), indent=4),
        lambda text: json.dumps(yaml.safe_load(text)),
        lambda text: json.dumps(yaml.safe_load(text), indent=2),
    ],
)
@pytest.mark.parametrize("name", ["suite-rocblas.yaml", "suite-hipblaslt.yaml", "rvs.conf"])
def test_a_file_that_was_saved_again(files, imported, name, resave):
    assert imported(resave((files / name).read_text())).cases == imported(files / name).cases


@pytest.mark.parametrize("to", ["jsonl", "json"])
@pytest.mark.parametrize("name", ["suite-rocblas.yaml", "rvs.conf"])
def test_it_gives_only_a_job(files, imported, name, to):
    refused = imported(files / name, to=to)
    assert refused.code == 2 and "gives only a job" in refused.err
