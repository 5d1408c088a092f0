import importlib.util
import random

import pytest
from made_logs import result, results, write_log

from runner.analysis.baseline import Baseline
from runner.errors import InputError

from support import ROOT

HERE = {"host": "n1", "device_uuid": "n1-gpu0"}


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp("history"), random.Random(0)
    for night in range(10):
        times = [100 * chance.gauss(1, 0.005) for _ in range(40)]
        write_log(folder / f"{night}.jsonl", results(times), night=night)
    return Baseline([folder])


def review(baseline, first, later, **keys):
    """``first`` and ``later`` give a case's time from its index."""
    asked, events = [], []

    def remeasure(device, indexes):
        asked.append(indexes)
        return {index: later(index) for index in indexes}

    rows = results(map(first, range(40)), **HERE, **keys)
    lines = baseline.review(rows, remeasure, lambda event, **fields: events.append(fields))
    return lines, asked, events


def only(index, time_us):
    return lambda case: time_us if case == index else 100.0


def test_a_quiet_night_costs_no_repeats(baseline):
    assert review(baseline, only(3, 101.0), None)[:2] == ([], [])


def test_a_suspect_that_does_not_repeat_is_cleared(baseline):
    lines, asked, events = review(baseline, only(3, 130.0), only(3, 100.0))
    assert (lines, asked, events[0]["verdict"]) == ([], [[3]] * 5, "cleared")


def test_a_suspect_that_repeats_is_a_regression_with_its_evidence(baseline):
    (line,), _, events = review(baseline, only(3, 106.0), only(3, 106.0), kernel="kernel_b")
    assert "256x256x128" in line and "kernel kernel_a -> kernel_b" in line
    assert events[0]["repeats_us"] == [106.0] * 5
    assert events[0]["ratio"] == pytest.approx(1.06, abs=0.005)


def test_a_suspect_that_then_fails_is_not_cleared(baseline):
    (line,), _, _ = review(baseline, only(3, 130.0), only(3, None))
    assert "no time in 5 of 5" in line


def test_a_slow_machine_is_one_finding_and_hides_no_worse_case(baseline):
    def slow(index):
        return 150.0 if index == 7 else 108.0

    (whole, case), asked, _ = review(baseline, slow, slow)
    assert "slow as a whole" in whole and "512x256x128" in case
    assert len(asked[0]) < 20
    assert review(baseline, lambda index: 108.0, lambda index: 100.0)[0] == []


def test_what_the_baseline_lacks_is_said(baseline):
    assert review(baseline, lambda index: 500.0, None, fill="zeros")[0] == []
    assert "40 of 40 results" in baseline.warnings[-1]


def test_a_baseline_without_times_is_refused(tmp_path):
    write_log(tmp_path / "a.jsonl", [result(0, status="failed", reason="no")])
    with pytest.raises(InputError, match="no timed result"):
        Baseline([tmp_path])


def test_the_simulation_in_small(tmp_path):
    spec = importlib.util.spec_from_file_location("simulation", ROOT / "benchmarks/false_alarms.py")
    simulation = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(simulation)
    sizes = {"cases": 150, "histories": 1, "nights": 20}
    figures, _ = simulation.simulate(tmp_path, heavy_tails=False, seed=0, **sizes)
    alarms, finds_5, finds_10 = figures[simulation.REVIEW]
    assert alarms < 0.1 and finds_5 > 0.75 and finds_10 > 0.98
    assert figures["two runs, 3% threshold"][0] > 3
