"""Each kind of mistake gets its line, its column and its cause."""

import json

import pytest


@pytest.mark.parametrize(
    ("shape", "column", "cause"),
    [
        ("{m: 1,024, n: 8, k: 8}", 11, "write 1024 for 1,024"),
        ("{size: [1,024]}", 12, "could mark thousands"),
        ("{size: [16,384]}", 12, "write 16384"),
        ("{size: [12,288, 64]}", 12, "write 12288"),
        ("{size: [4,096, 16,384]}", 12, "write 4096"),
        ('{"size":[2,048]}', 13, "write 2048"),
        ('{"size": [16,384, 64]}', 14, "write 16384"),
        ("{size: 010}", 12, "leading zero"),
        ("{size: 0}", 12, "use 1 or more"),
        ("{size: 1e13}", 12, "the limit is 1,000,000,000,000"),
        ("{size: true}", 12, "not a number"),
        ("{size: 8x8x8}", 12, "shape: 8x8x8"),
        ("{size: []}", 12, "the list is empty"),
        ("{size: 8, size: 9}", 15, "'size' is repeated: line 2"),
        ("{size: 8, backend: all, backends: auto}", 29, "has 'backend' already"),
        ("{m:128, n: 8, k: 8}", 6, "space after the colon"),
        ("{size: 8, alpha: .nan}", 22, "not a number"),
        ("{size: 8, lable: x}", 15, "did you mean label?"),
        ("{size: 8, name: x}", 15, "did you mean label?"),
        ("{size: 8, dtype: bf16}", 15, "did you mean precisions?"),
        ("{size: 8, seed: 1}", 15, "move it to the top level"),
        ("{size: 8, backend: rocbals}", 24, "did you mean rocblas?"),
        ("{size: 8, precision: bf16, fp16}", 32, "put the list in [brackets]"),
        ("{size: 8, calls: [1, 2]}", 22, "takes one value, not a list"),
        ("{size: 8, precision: {b: fp16}}", 26, "needs a_type"),
        ("{size: 8, workspace: 128M}", 26, "128MB or 128MiB"),
        ('{size: 8, label: "a\\0"}', 22, "NUL"),
        ("{size: {from: 1, to: 8}}", 12, "either step"),
        ("{size: {from: 1, step: 8}}", 12, "needs to"),
        ("{size: {from: 8, to: 1, step: 1}}", 12, "range is empty"),
        ("{size: 8, workspace: {from: 0, to: 8, factor: 2}}", 26, "never leaves"),
        ("{m: 8, n: 8}", 5, "gemm needs k"),
        ("{shape: 8x8x8, m: 4}", 20, "both give sizes"),
        ("{size: 8, lda: 4}", 15, "needs at least 8"),
        ("{size: 8, batch: 2, stride_c: 8}", 25, "overlap"),
        ("{size: 8, uplo: lower}", 15, "uplo does not apply to gemm"),
        ("{op: geam, size: 8, k: 4}", 25, "k does not apply to geam"),
        ("{op: syrk, m: 4, n: 8, k: 4}", 16, "m does not apply to syrk"),
        ("{op: geam, shape: 8x8x8}", 16, "a geam shape is m x n"),
        ("4096x4096", 5, "a gemm shape is m x n x k"),
        ("0x8x8", 5, "sizes from 1"),
        ("4096", 5, "{size: 4096}"),
        ("[8, 8, 8]", 5, "where a shape should be"),
        ("8x8x8: {trans: TN}", 5, "{shape: 8x8x8, trans: TN}"),
        ("{file: absent.csv}", 6, "relative to the job file"),
        ("{file: job.yaml}", 6, "the job itself"),
        ("{size: !!int x}", 12, "'!!int'"),
        ("*absent", 5, "no anchor"),
        ("&a [*a]", 9, "inside its own anchor"),
    ],
)
def test_a_mistake_in_a_shape(refusal, shape, column, cause):
    message = refusal(f"shapes:\n  - {shape}\n")
    assert message.startswith(f"job.yaml:2:{column}: ")
    assert cause in message


@pytest.mark.parametrize("sizes", [[16, 384], [16, 383], [8, 192, 32, 768]])
def test_a_list_in_compact_json_is_no_mistake(load, sizes):
    job = load(json.dumps({"shapes": [{"m": 8, "n": sizes, "k": 8}]}, separators=(",", ":")))
    assert [case.problem.n for case in job.cases] == sizes


@pytest.mark.parametrize(
    ("lines", "place", "cause"),
    [
        ("shape: [1,024x8x8]", "2:8", "write 1024"),
        ("groups: {small: {shapes: 8x8x8}}", "2:10", "start each shape or group with '- '"),
        ("version: 2", "2:10", "use one of 1"),
        ("precisions:", "2:12", "has no value"),
        ("precisions: bf16, fp16", "2:13", "in [brackets]"),
        ("devices: gpus", "2:10", "did you mean gpu?"),
        ("devices: 0,1", "2:10", "in [brackets]"),
        ("devices: [0, 0]", "2:10", "twice"),
        ("timeout: 0", "2:10", "more than 0"),
        ("samples: 3", "2:1", "move it under timing"),
        ("timing: {samples: 9, max_samples: 3}", "2:22", "below samples"),
        ("timing: {iters: 9}", "2:10", "did you mean samples?"),
        ("env: {A B: 1}", "2:6", "a variable's name"),
        ("slurm: {time: 2h}", "2:15", "as sbatch takes it"),
        ("slurm: {nodes: 4}", "2:16", "not a count"),
        ("groups: [{k: 4}]", "2:10", "needs shapes"),
        ("lda: 4", "2:1", "(for the shape at job.yaml:1:10)"),
        ("timing:\n\tsamples: 3", "3:1", "a tab indents this line"),
        ("name: 'open", "2:12", "not valid YAML"),
        ("name: \x1b[31m", "2:7", "control character"),
        ("---\nshapes: [4x4x4]", "3:1", "second document"),
    ],
)
def test_a_mistake_at_the_top(refusal, lines, place, cause):
    message = refusal(f"shapes: [8x8x8]\n{lines}")
    assert message.startswith(f"job.yaml:{place}: ")
    assert cause in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "is empty"), ("m,n,k\n1,2,3", "not a mapping"), ("name: x", "needs shapes")],
)
def test_a_file_that_is_no_job(refusal, text, cause):
    assert cause in refusal(text)


def test_mistakes_of_every_stage_come_together_in_order(refusal, write):
    write("t.csv", "m,n,k\n1,2,x\n")
    message = refusal(
        """\
        shapes:
          - {size: 8, lda: 4}
          - {size: 8, trans: X}
          - {file: t.csv}
        timing: {samples: 0}
        """
    )
    places = [line.partition(": ")[0].rpartition("/")[2] for line in message.splitlines()[1:]]
    assert places == ["t.csv:2", "job.yaml:2:15", "job.yaml:3:22", "job.yaml:5:19"]


def test_a_flood_of_mistakes_is_cut_short(refusal):
    message = refusal("shapes:\n" + f"  - {{size: {'x' * 900}}}\n" * 500)
    assert message.startswith("50 mistakes:")
    assert len(message) < 10_000


HUGE = "{from: 1, to: 10000, step: 1}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("shapes: " + "[" * 100_000, "64 levels", id="flow nesting"),
        pytest.param("- " * 100_000, "64 levels", id="block nesting"),
        pytest.param(
            "x-0: &a0 [8x8x8]\n"
            + "".join(f"x-{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)),
            "over 50 times as large",
            id="alias bomb",
        ),
        pytest.param(
            "x-0: &a0 {m: 1}\n"
            + "".join(f"x-{i + 1}: &a{i + 1} {{<<: [*a{i}, *a{i}]}}\n" for i in range(40)),
            "over 50 times as large",
            id="merge bomb",
        ),
        pytest.param(
            f"x-0: &a [{'1,' * 110_000}]\nx-1: [{'*a, ' * 46}]",
            "5,000,000 keys and values",
            id="too many values",
        ),
        pytest.param(
            "x-0: &a0 {size: 1}\n"
            + "".join(f"x-{i + 1}: &a{i + 1} {{<<: *a{i}}}\n" for i in range(100))
            + "shapes: [*a100]",
            "64 merges deep",
            id="merge chain",
        ),
        pytest.param(
            f"shapes: [{{m: {HUGE}, n: {HUGE}, k: {HUGE}}}]",
            "1,000,000,000,000 cases, and the limit is 1,000,000",
            id="sweep",
        ),
        pytest.param(
            "shapes: [{size: {from: 1, to: 1e12, step: 1}, k: {from: 2, to: 1, step: 1}}]",
            "the limit is 1,000,000",
            id="sweep beside an empty range",
        ),
        pytest.param(
            f"size: {HUGE}\nshapes: [{'{}, ' * 101}]", "1,010,000 cases", id="sum of sweeps"
        ),
    ],
)
def test_input_past_a_limit_is_refused(refusal, text, cause):
    assert cause in refusal(text)
