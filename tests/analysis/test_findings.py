from xml.etree import ElementTree

import pytest
from made_logs import records, result, results, text_of, write_log
from page_text import report

from runner.analysis.by_problem import flops_of
from runner.analysis.findings import Finding
from runner.errors import UnknownNameError

from support import call

LINE = "device 0: 128x256x128 NN bf16 hipblaslt: 100.0% slower in 5 repeats (100 -> 200 us)"
SLOW = result(1, 200.0)
REMEASURED = {
    "event": "remeasured",
    "device": 0,
    "case_id": SLOW["case_id"],
    "first_time_us": 200.0,
    "repeats_us": [200.0] * 5,
    "baseline_time_us": 100.0,
    "ratio": 2.0,
    "changes": [],
    "verdict": "regression",
}
REVIEW = {"event": "baseline_review", "device": 0, "median_ratio": 1.2, "machine_wide": True}


def write_reviewed(path, events, lines, **keys):
    """A run whose second case is slow, with these events and these lines in its run_end."""
    *body, end = records([result(0), SLOW, result(2)], **keys)
    envelope = {key: end[key] for key in ("format", "run_id", "timestamp", "host")}
    run = [*body, *(envelope | event for event in events), end | {"regressions": lines}]
    path.write_text(text_of([record | {"seq": seq} for seq, record in enumerate(run)]))
    return path


def test_an_unknown_kind_raises():
    with pytest.raises(UnknownNameError, match="no kind of finding 'hardwear'"):
        Finding("hardwear", "n1:0 is slow")


@pytest.mark.parametrize(
    ("events", "lines", "expected"),
    [
        ([REMEASURED], [LINE], [LINE]),
        ([REMEASURED], None, [LINE]),
        ([], [LINE], [LINE]),
        ([REMEASURED], ["the same, in other words"], ["the same, in other words"]),
        ([REMEASURED], [LINE, "a repeat crashed"], [LINE, "a repeat crashed"]),
        ([REMEASURED | {"ratio": "two"}], [LINE], [LINE]),
        (
            [REMEASURED | {"ratio": None}],
            None,
            ["the run found a slowdown, but its record in the log is damaged"],
        ),
        ([REMEASURED | {"verdict": "cleared"}], [], []),
        ([REVIEW], None, ["device 0: slow as a whole, 20.0% slower than the baseline"]),
        (
            [REVIEW | {"device": [0]}],
            None,
            ["the run found a slowdown, but its record in the log is damaged"],
        ),
        ([REVIEW], ["device 0: slow as a whole"], ["device 0: slow as a whole"]),
    ],
)
def test_a_confirmed_regression_is_found_once_by_its_event_or_its_line(
    tmp_path, events, lines, expected
):
    log = write_reviewed(tmp_path / "run.jsonl", events, lines)
    fleet, show = call("fleet", log, "--format=json"), call("show", log)
    texts = [finding["text"] for finding in fleet.json["summary"]["findings"]]
    assert texts == [f"confirmed by repeats on n1, {text}" for text in expected]
    assert show.err.splitlines() == [f"regression: n1: {text}" for text in expected]
    assert fleet.code == show.code == (1 if expected else 0)
    suite = ElementTree.fromstring(call("show", log, "--format=junit").out)
    assert [failure.text for failure in suite.iter("failure")] == expected


def test_the_page_lists_a_confirmed_case_once_and_hides_none_behind_it(tmp_path):
    logs = tmp_path / "logs"
    for night in range(5):
        for host in range(6):
            times = [100, 200 if (night, host) == (4, 2) else 100, 100]
            write_log(logs / f"{night}-{host}.jsonl", results(times), host=f"n{host}", night=night)
    write_reviewed(logs / "4-1.jsonl", [REMEASURED], [LINE], night=4)
    page = report(logs, tmp_path / "page.html")
    assert (page.code, page.verdict) == (1, "2 slowdowns or failures")
    for device in ("n1:0", "n2:0"):
        assert page.listed.count(f"hipblaslt on {device} is 100.0% slower than on earlier") == 1
    assert "confirmed by repeats" not in page.text


def test_operations_of_a_newer_release_come_from_the_logged_speed():
    row = {"m": 10, "n": 20, "k": 30, "batch": 2, "a_type": "fp32", "time_us": 4.0, "tflops": 0.5}
    assert flops_of(row | {"op": "gemm"}) == 24_000
    assert flops_of(row | {"op": "gemm", "a_type": "complex64"}) == 96_000
    assert flops_of(row | {"op": "syrk"}) == 25_200
    assert flops_of(row | {"op": "trsm"}) == flops_of(row | {"a_type": "complex32"}) == 2e6
    assert flops_of(row | {"op": "trsm", "tflops": None}) == 0
