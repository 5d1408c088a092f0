"""How rows made by tune, or imported, reach a plan."""

from dataclasses import replace

import pytest

from runner.model.plan import Choice
from runner.model.tuning import TunedRow, TuningTable

LIBRARIES = {"hipblaslt": "1.2.0-2a3887e159", "rocblas": "5.2.0.54f305c1", "skinny": "0123abcd"}
DEFAULT = Choice("hipblaslt")


@pytest.fixture
def device(make):
    return make.device("gfx942", name="MI300X", libraries=LIBRARIES)


@pytest.fixture
def tuned(make):
    def row(algorithm=7, backend="hipblaslt", case=None, **settings):
        problem = (case or make.case()).problem
        row = TunedRow(problem, "gfx942", backend, LIBRARIES[backend], algorithm, searched="auto")
        return replace(row, **settings)

    return row


def table(*rows, name="t.json"):
    return [TuningTable(rows, name=name)]


def test_exact_then_nearest_then_default(make, device, tuned):
    tables = table(tuned(1), tuned(2, case=make.case(m=4096)))

    def choice(**settings):
        return make.row(device, tables=tables, **settings).choice

    assert choice() == Choice("hipblaslt", 1, None, "exact: t.json")
    assert choice(m=2568) == Choice("hipblaslt", 2, None, "nearest: t.json (4096x512x256)")
    assert [choice(m=m).algorithm for m in (511, 512, 2560, 8192, 8193)] == [None, 1, 1, 2, None]
    assert choice(lda=2048).source == "nearest: t.json (1024x512x256)"
    for other in ({"trans": "TN"}, {"precision": "fp16"}, {"epilogue": "relu"}, {"batch": 2}):
        assert choice(**other) == DEFAULT


def test_a_neighbour_that_kept_the_default_counts(make, device, tuned):
    tables = table(tuned(None), tuned(2, case=make.case(m=4096)))
    assert make.row(device, m=1088, tables=tables).choice.algorithm is None


def test_forced_values_win(make, device, tuned):
    tables = table(tuned(backend="rocblas", n_batch=64))
    assert make.row(device, algorithm=0, tables=tables).choice == Choice(
        "hipblaslt", 0, None, "job"
    )
    assert make.row(device, n_batch=8, tables=tables).choice == Choice("hipblaslt", None, 8, "job")


def test_only_auto_lets_a_row_change_the_backend_and_the_case_never_changes(make, device, tuned):
    tables = table(tuned(-9, "rocblas", n_batch=64))
    row = make.row(device, tables=tables)
    assert row.choice == Choice("rocblas", -9, 64, "exact: t.json")
    assert (row.case, row.fallbacks) == (make.row(device).case, ("rocblas",))
    assert make.row(device, backend="hipblaslt", tables=tables).choice == DEFAULT
    every = make.rows(device, make.case(backend="all"), tables=tables)
    assert [row.choice.algorithm for row in every] == [None, -9]


def test_a_search_within_one_library_does_not_move_auto(make, device, tuned):
    row = tuned(backend="rocblas", searched="rocblas")
    assert make.row(device, tables=table(row)).choice == DEFAULT
    imported = replace(row, origin="tunableop", searched=None)
    assert make.row(device, tables=table(imported)).choice.backend == "rocblas"


def test_a_neighbour_cannot_bring_a_backend_that_lacks_the_problem(make, device, tuned):
    tables = table(tuned(8, "skinny", make.case("fp32", m=384)))
    assert make.row(device, "fp32", m=380, tables=tables).choice.backend == "skinny"
    assert make.row(device, "fp32", m=388, tables=tables).choice == DEFAULT


@pytest.mark.parametrize(
    ("needs", "allowing", "words"),
    [
        ({"workspace_used_bytes": 2**28}, {"workspace_bytes": 2**28}, "workspace"),
        ({"atomics": True}, {"atomics": True}, "atomics"),
        ({"narrow_reduction": True}, {"narrow_reduction": True}, "narrow_reduction"),
    ],
)
def test_a_row_that_needs_what_the_case_forbids(make, device, tuned, needs, allowing, words):
    tables = table(tuned(**needs))
    cases = [make.case(m=m, **settings) for m in (1024, 1088) for settings in ({}, allowing)]
    rows = make.rows(device, *cases, tables=tables)
    assert [row.choice.algorithm for row in rows] == [None, 7, None, 7]
    assert words in rows[0].notes[0]


def test_the_row_searched_under_the_cases_own_limit_and_model_is_preferred(make, device, tuned):
    rows = [
        tuned(1, workspace_bytes=2**27, device_name="MI300X"),
        tuned(2, workspace_bytes=0, device_name="MI300X"),
        tuned(3, workspace_bytes=2**27, device_name="MI325X"),
    ]
    assert make.row(device, tables=table(*rows)).choice.algorithm == 1
    assert make.row(device, workspace_bytes=0, tables=table(*rows)).choice.algorithm == 2
    later = table(*rows) + table(replace(rows[0], algorithm=4), name="new.json")
    assert make.row(device, tables=later).choice == Choice("hipblaslt", 4, None, "exact: new.json")


@pytest.mark.parametrize(
    ("stale", "words"),
    [
        ({"library": "4.4.0.80e5394d"}, "4.4.0.80e5394d, and this is 5.2.0.54f305c1"),
        ({"library": "5.2.0.00000000"}, "5.2.0.00000000"),
        ({"arch": "gfx942"}, "tuned on gfx942, and this is gfx1031"),
    ],
)
def test_a_signed_index_holds_for_one_build_and_architecture(make, tuned, stale, words):
    device, case = make.device("gfx1031", libraries=LIBRARIES), make.case("fp32", 320, 588, 4096)
    row = tuned(-605, "rocblas", case, arch="gfx1031")
    assert make.rows(device, case, tables=table(row))[0].choice.algorithm == -605
    near = make.case("fp32", 320, 600, 4096)
    plan = make.plan(device, case, near, tables=table(replace(row, **stale)))
    assert [row.choice for row in plan.devices[0].cases] == [Choice("rocblas")] * 2
    assert words in plan.devices[0].cases[0].notes[-1]
    assert plan.warnings[0].startswith("t.json: 1 stale row is not used")
    assert words in plan.warnings[0]


def test_a_stale_row_beside_a_current_one_is_no_news(make, device, tuned):
    plan = make.plan(
        device, make.case(), tables=table(tuned(1), tuned(2, library="0.12.0-abcdef1"))
    )
    row = plan.devices[0].cases[0]
    assert (row.choice.algorithm, row.notes, plan.warnings) == (1, (), ())


@pytest.mark.parametrize(
    ("settings", "algorithm", "words"),
    [
        ({"library": "2a3887e159"}, 7, ""),
        ({"library": "2a3887e1"}, 7, ""),
        ({"library": "2a3887e159ab"}, 7, ""),
        ({"library": "deadbeef"}, None, "stale"),
        ({"library": "1.2.0"}, 7, "does not name the build"),
        ({"library": None, "arch": None}, 7, "does not name the architecture or build"),
        ({"algorithm": "seven"}, None, "solution index"),
    ],
)
def test_imported_rows(make, device, tuned, settings, algorithm, words):
    row = make.row(device, tables=table(replace(tuned(), **settings)))
    assert row.choice.algorithm == algorithm
    assert words in row.notes[0] if words else not row.notes


def test_without_a_machine_the_plan_says_which_build_a_choice_needs(make, tuned):
    row = make.row("MI300X", tables=table(tuned()))
    assert row.choice.algorithm == 7
    assert row.notes == ("the tuned algorithm is valid only for hipblaslt 1.2.0-2a3887e159",)


def test_fp8_rows_match_by_the_devices_family(make, device, tuned):
    for name, algorithm in (("fp8", 7), ("fp8_fnuz", 7), ("fp8_ocp", None)):
        tables = table(tuned(case=make.case(name), arch=None))
        assert make.row(device, "fp8", tables=tables).choice.algorithm == algorithm
