"""Which library auto takes, and what the plan says of the gaps in hipBLASLt's kernels."""

import pytest

from runner.model.precision import Precision

NO_FILES = {"hipblaslt": "hipblaslt has no kernel files"}


# The ids are those that the release of format 1 gave, when hipBLASLt ran these cases.
@pytest.mark.parametrize(
    ("arch", "precision", "case_id"),
    [
        ("gfx90a", "fp64", "bfd8d08687e7e472"),
        ("gfx1100", "fp32", "3a36e2b0a30052c4"),
        ("gfx908", "bf16", "9e307b4f33f4e239"),
    ],
)
def test_auto_takes_the_tuned_library_and_the_case_keeps_its_id(make, arch, precision, case_id):
    row = make.row(arch, precision, 8192, 8192, 8192)
    assert (row.choice.backend, row.fallbacks) == ("rocblas", ("hipblaslt",))
    assert row.case.id == case_id
    assert "since hipblaslt has only a handful of kernels" in row.notes[0]


@pytest.mark.parametrize(
    ("arch", "settings", "backend"),
    [
        ("gfx90a", {"trans": "TN"}, "hipblaslt"),
        ("gfx90a", {"trans": "TT"}, "rocblas"),
        ("gfx90a", {"trans": "TT", "epilogue": "bias"}, "hipblaslt"),
        ("gfx90a", {"precision": "fp64", "algorithm": 7}, "hipblaslt"),
        ("gfx942", {"precision": "fp64"}, "rocblas"),
        ("gfx942", {"precision": "fp32"}, "hipblaslt"),
        ("gfx1100", {"precision": "fp64"}, "hipblaslt"),
        ("gfx1201", {}, "hipblaslt"),
    ],
)
def test_the_choice_follows_types_and_transposes(make, arch, settings, backend):
    assert make.row(arch, **settings).choice.backend == backend


def test_a_named_library_stays_and_gets_a_note(make):
    row = make.row("gfx90a", "fp64", backend="hipblaslt")
    assert (row.choice.backend, row.fallbacks) == ("hipblaslt", ())
    assert "only a handful of kernels for fp64 on gfx90a" in row.notes[0]
    assert not make.row("gfx90a", "fp64", backend="rocblas").notes


def test_a_library_without_kernel_files_changes_no_case_and_no_place(make):
    whole, lacking = make.device("gfx942"), make.device("gfx942", without_kernels=NO_FILES)
    cases = [make.case(), make.case(epilogue="relu"), make.case("fp32", 8, backend="all")]
    before, after = (make.rows(device, *cases) for device in (whole, lacking))
    assert [row.case for row in after] == [row.case for row in before]
    assert [row.reason or row.choice.backend for row in after] == [
        *("rocblas", NO_FILES["hipblaslt"]),
        *(NO_FILES["hipblaslt"], "rocblas"),
    ]
    assert after[0].fallbacks == ()
    assert make.plan(lacking, *cases).warnings == (NO_FILES["hipblaslt"],)


def test_without_either_library_auto_does_not_turn_to_our_own_kernel(make):
    device = make.device("gfx942", without_kernels=NO_FILES | {"rocblas": "nor has rocblas"})
    assert make.row(device, "fp32", 8, 1000, 8).reason == NO_FILES["hipblaslt"]


@pytest.mark.parametrize(
    ("arch", "settings", "is_doubted"),
    [
        ("gfx942", {"precision": "fp64", "epilogue": "relu"}, True),
        ("gfx1100", {"precision": "int8", "epilogue": "bias"}, True),
        ("gfx1100", {"precision": "int8", "epilogue": "relu"}, False),
        ("gfx90a", {"precision": Precision.of("int8", out_type="int8"), "epilogue": "relu"}, True),
        ("gfx1201", {"precision": "fp8", "scaling": "row", "trans": "TN"}, False),
        ("gfx1201", {"precision": "fp8", "scaling": "row", "trans": "NN"}, True),
        ("gfx1201", {"precision": "bf8", "scaling": "row", "trans": "TN"}, True),
        ("gfx942", {"n": 1, "ldb": 2**31}, True),
    ],
)
def test_known_gaps_get_a_note(make, arch, settings, is_doubted):
    # A sound case comes first, so that an answer remembered for it would show.
    _, row = make.rows(arch, make.case(m=8), make.case(backend="auto", **settings))
    assert (row.reason, row.choice.backend) == (None, "hipblaslt")
    assert any("not known to have kernels" in note for note in row.notes) == is_doubted
