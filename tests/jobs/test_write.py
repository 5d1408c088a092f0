"""Cases written as a job: how the file reads, and that it loads to the same cases."""

from dataclasses import replace

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from runner.jobs.write import job_text
from runner.model.case import Case
from runner.model.precision import Precision
from runner.model.problem import make_problem


def case(precision="bf16", **given):
    sizes = {"m": 8, "n": 4, "k": 2, "trans": "TN"}
    return Case(make_problem(precision=Precision.of(precision), **sizes | given), cache="hot")


def test_a_job_has_shared_settings_on_top_and_one_shape_a_line(load):
    cases = [
        case(epilogue="bias"),
        case(epilogue="bias", lda=16, alpha=1e-7, beta=1),
        replace(case("fp16", epilogue="bias", trans="NN"), workspace_bytes=2**25, label="größe"),
        replace(case(), workspace_bytes=1000, calls=3),
        case("fp64", op="syrk", trans="N"),
    ]
    text = job_text(cases, ["From a\nlog"], {"seed": 7})
    assert text.splitlines() == [
        "# From a?log",
        "seed: 7",
        "trans: TN",
        "precisions: bf16",
        "epilogue: bias",
        "cache: hot",
        "shapes:",
        "  - 8x4x2",
        "  - {m: 8, n: 4, k: 2, lda: 16, alpha: 1.0e-07, beta: 1}",
        "  - {m: 8, n: 4, k: 2, trans: NN, precisions: fp16, workspace: 32MiB, label: größe}",
        "  - {m: 8, n: 4, k: 2, workspace: 1000, calls: 3, epilogue: none}",
        "  - {op: syrk, n: 4, k: 2, trans: N, uplo: lower, precisions: fp64}",
    ]
    assert list(load(text).cases) == cases


AWKWARD = " \t\n\r#:,'\"\\{}[]&*!|>%@`~-?é слой\x1b\x7f\x85\u00a0\u200b\u2028\u3000\ufeff\U0001f600"
LABELS = st.text(AWKWARD, min_size=1) | st.text(st.characters(codec="utf-8", min_codepoint=1))


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(LABELS)
@example("null")
@example("010")
@example("<<")
@example("```")
@example("many words " * 100)
def test_any_label_comes_back_exactly(load, label):
    labelled = replace(case(), label=label)
    for cases in ([labelled, case()], [labelled, labelled]):
        text = job_text(cases, [])
        assert len(text.partition("shapes:\n")[2].splitlines()) == 2
        assert list(load(text.encode()).cases) == cases
