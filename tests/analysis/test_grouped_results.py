"""Grouped and block-scaled results in filters, comparisons, the cache and other outputs."""

import csv
import io

import duckdb
import pytest
from made_logs import result, write_log

from runner.model.case import Case
from runner.model.precision import Precision
from runner.model.problem import make_problem
from runner.model.rows import problem_row

from support import call

NEW_KEYS = [
    *("experts", "routing", "group_sizes", "ragged"),
    *("grouping", "needs_host_sizes", "scale_layout"),
]
LOOP = {"grouping": "loop", "needs_host_sizes": True}


def row(index, time_us, precision="bf16", scaling="none", routing=None, **keys):
    """A result of 64x20x128, which is grouped if it has a routing."""
    groups = {"op": "grouped_gemm", "experts": 3, "routing": routing} if routing else {}
    types = Precision.of(precision)
    problem = make_problem(precision=types, m=64, n=20, k=128, scaling=scaling, **groups)
    own = problem_row(problem) | {"case_id": Case(problem, "hipblaslt").id}
    return result(index, time_us) | own | (LOOP if routing else {}) | keys


ROWS = [
    row(0, 100.0),
    row(1, 40.0, "fp4", "mx", scale_layout="row_major"),
    row(2, 200.0, routing="even"),
    row(3, 300.0, routing=[3, 0, 17]),
    row(4, 50.0, "fp4", "mx", routing="even", scale_layout="row_major"),
]


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "a.jsonl", ROWS)


@pytest.mark.parametrize(
    ("condition", "indexes"),
    [
        ("precision=MXFP4", [1, 4]),
        ("scaling=none", [0, 2, 3]),
        ("experts>=3", [2, 3, 4]),
        ("routing=counts", [3]),
        ("group_sizes=0", [3]),
        ("group_sizes>10", [3]),
        ("grouping=null", [0, 1]),
        ("needs_host_sizes=true", [2, 3, 4]),
    ],
)
def test_where_in_a_log_and_in_the_cache(log, condition, indexes):
    shown = call("show", log, "--where", condition, "--format=json").json
    compared = call("compare", log, log, "--where", condition, "--format=json").json["cases"]
    for found in (shown, compared):
        assert [each["case_id"] for each in found] == [ROWS[i]["case_id"] for i in indexes]


def test_sizes_are_a_list_of_numbers_in_every_output(log, tmp_path):
    expected = [[3, 0, 17], [7, 7, 6], [7, 7, 6], None, None]
    shown = call("show", log, "--sort=group_sizes", "--format=json").json
    assert [each["group_sizes"] for each in shown] == expected
    call("show", log, "--sort=group_sizes", "-o", tmp_path / "a.parquet")
    stored = duckdb.read_parquet(str(tmp_path / "a.parquet")).select("group_sizes").fetchall()
    assert [sizes for (sizes,) in stored] == expected
    assert call("compare", log, log, "--format=json").json["cases"][3]["group_sizes"] == [3, 0, 17]


@pytest.mark.parametrize("sizes", [[3.5, 0], [1e300], ["3"], [[3]]])
def test_damaged_sizes_cost_only_their_own_record(tmp_path, sizes):
    log = write_log(tmp_path / "a.jsonl", [ROWS[0], ROWS[3] | {"group_sizes": sizes}])
    done = call("compare", log, log, "--format=json")
    assert (done.code, len(done.json["cases"])) == (3, 1)


@pytest.mark.parametrize("command", ["show", "compare"])
def test_tables_say_how_the_groups_ran_and_new_columns_come_last(log, command):
    logs = [log] if command == "show" else [log, log]
    assert call(command, *logs).out.count("loop, sizes on host") == 3
    header = next(csv.reader(io.StringIO(call(command, *logs, "--format=csv").out)))
    older = [key for key in header if not key.startswith(("workload", "pad_sizes"))]
    assert older[-len(NEW_KEYS) :] == NEW_KEYS == header[len(older) - len(NEW_KEYS) : len(older)]


def test_junit_and_metrics_tell_the_cases_apart(log):
    assert call("show", log, "--format=junit").out.count("loop, sizes on host") == 3
    lines = call("show", log, "--format=prometheus").out.splitlines()
    times = [line for line in lines if "result_time_seconds{" in line]
    assert len({line.partition('case="')[2].partition('"')[0] for line in times}) == len(ROWS)


def test_another_way_or_layout_is_named_as_a_change(log, tmp_path):
    later = row(4, 90.0, "fp4", "mx", "even", grouping="grouped", scale_layout="tiles_32x8")
    new = write_log(tmp_path / "b.jsonl", [*ROWS[:4], later], night=1)
    case = call("compare", log, new, "--format=json").json["cases"][4]
    assert case["changes"] == ["grouping loop -> grouped", "scale_layout row_major -> tiles_32x8"]


def test_an_older_log_pairs_only_with_the_plain_gemm(log, tmp_path):
    older = {key: value for key, value in ROWS[0].items() if key not in NEW_KEYS}
    base = write_log(tmp_path / "old.jsonl", [older], night=-1)
    cases = call("compare", base, log, "--format=json").json["cases"]
    assert [case["verdict"] for case in cases] == ["same", "new", "new", "new", "new"]
    done = call("compare", base, log, "--between=precision=bf16,mxfp4", "--format=json")
    assert [case["ratio"] for case in done.json["cases"]] == [0.4, None]


@pytest.mark.parametrize(
    ("flags", "ratios"),
    [
        (["precision=bf16,mxfp4"], [0.4, 0.25, None]),
        (["routing=even,counts"], [1.5, None]),
        (["op=gemm,grouped_gemm", "--where=routing!=counts"], [2.0, 1.25]),
    ],
)
def test_between_pairs_problems_that_differ_only_in_that_setting(log, flags, ratios):
    done = call("compare", log, "--between", *flags, "--format=json")
    assert [case["ratio"] for case in done.json["cases"]] == ratios
    assert done.json["summary"]["base"] == flags[0].partition(",")[0].replace("=", " ")


def test_between_never_lets_one_problem_stand_for_two(log):
    refused = call("compare", log, "--between", "op")
    assert refused.code == 2 and "compared with the same problem" in refused.err


def test_between_two_ways_of_one_problem(tmp_path):
    branches = row(1, 150.0, routing="even", grouping="branches", case_id="0" * 16)
    log = write_log(tmp_path / "a.jsonl", [row(0, 200.0, routing="even"), branches])
    done = call("compare", log, "--between", "grouping")
    assert "grouping branches is 1.33 times as fast as grouping loop" in done.out
    assert "loop, sizes on host  branches, sizes on host" in done.out


@pytest.mark.parametrize(
    ("odd", "drain"), [({}, ["n2:0"]), ({"grouping": "grouped"}, []), ({"scale_layout": "x"}, [])]
)
def test_bits_are_compared_only_within_one_way_and_layout(tmp_path, odd, drain):
    for number, own in enumerate([{}, {}, odd | {"digest": "odd"}]):
        rows = [ROWS[4] | {"must_repeat": True, "case_index": 0} | own]
        write_log(tmp_path / f"logs/{number}.jsonl", rows, host=f"n{number}")
    assert call("fleet", tmp_path / "logs", "--format=json").json["summary"]["drain"] == drain
