"""Properties of the loader over generated jobs. Hypothesis shrinks a failure to a small job."""

import json
import re

from hypothesis import HealthCheck, assume, example, given, settings
from hypothesis import strategies as st

from runner.errors import InputError
from runner.jobs.write import job_text

SIZES = st.sampled_from([1, 8, 24, 64])
#: The settings that can be swept, each with its values.
SWEEPABLE = {
    "op": st.sampled_from(["gemm", "syrk", "geam"]),
    "batch": st.sampled_from([1, 3]),
    "trans": st.sampled_from(["NN", "TN", "NT", "CT"]),
    "uplo": st.sampled_from(["lower", "upper"]),
    "layout": st.sampled_from(["row", "column"]),
    "lda": st.sampled_from([64, 100]),
    "ldc": st.sampled_from([64, 100]),
    "stride_b": st.sampled_from([0, 9000]),
    "alpha": st.sampled_from([1, 0, -2, 0.5]),
    "beta": st.sampled_from([0, 1]),
    "precisions": st.sampled_from(["fp32", "tf32", "int8", "fp8_bf8", "complex64"]),
    "out_type": st.sampled_from(["fp32", "fp8"]),
    "compute_type": st.sampled_from(["tf32", "fp16"]),
    "epilogue": st.sampled_from(["bias", "gelu"]),
    "scaling": st.sampled_from(["tensor", "row"]),
    "backends": st.sampled_from(["auto", "rocblas"]),
    "workspace": st.sampled_from([0, "1MiB"]),
    "algorithm": st.sampled_from([3, -5]),
    "n_batch": st.sampled_from([4, 32]),
    "fill": st.sampled_from(["zeros", "uniform"]),
    "atomics": st.booleans(),
}
SOME_SETTINGS = st.lists(st.sampled_from(sorted(SWEEPABLE)), max_size=4, unique=True).flatmap(
    lambda keys: st.fixed_dictionaries({key: SWEEPABLE[key] for key in keys})
)
quick = settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[
        HealthCheck.function_scoped_fixture,
        HealthCheck.too_slow,
        HealthCheck.filter_too_much,
    ],
)


def outcome(load, job):
    """The job's cases, or its mistakes without their places."""
    try:
        return load(json.dumps(job)).cases
    except InputError as error:
        return re.sub(r"job\.yaml:\d+:\d+", "", str(error))


@quick
@given(top=SOME_SETTINGS, shape=SOME_SETTINGS, size=SIZES)
@example(top={"n_batch": 32}, shape={"op": "syrk"}, size=64)
def test_wrapping_a_value_in_a_list_changes_nothing(load, top, shape, size):
    shape = shape | {"size": size}
    plain = outcome(load, top | {"shapes": [shape]})
    for key, value in top.items():
        assert outcome(load, top | {key: [value], "shapes": [shape]}) == plain
    for key, value in shape.items():
        assert outcome(load, top | {"shapes": [shape | {key: [value]}]}) == plain


@quick
@given(shared=SOME_SETTINGS, shape=SOME_SETTINGS, size=SIZES)
def test_a_setting_means_the_same_on_a_group_as_at_the_top(load, shared, shape, size):
    block = shared | {"shapes": [shape | {"size": size}]}
    assert outcome(load, {"groups": [block]}) == outcome(load, block)


@quick
@given(top=SOME_SETTINGS, shapes=st.lists(SOME_SETTINGS, min_size=1, max_size=3), size=SIZES)
@example(top={"precisions": "fp8_bf8"}, shapes=[{"compute_type": "tf32"}], size=8)
def test_a_written_job_loads_to_the_same_cases(load, top, shapes, size):
    cases = outcome(load, top | {"size": size, "shapes": shapes})
    assume(not isinstance(cases, str))
    assert load(job_text(cases, [])).cases == cases
