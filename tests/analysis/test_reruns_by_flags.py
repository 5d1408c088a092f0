"""Reruns with other flags than the night's must not hide what the night found."""

import pytest
from plain_nights import HOSTS, WRONG, listed, nights, run, summary

import runner
from runner.analysis.baseline import Baseline

from support import call

NARROWED, FP64, TYPED = "nightly [where m=192]", "nightly [precision fp64]", "192x256x128"
CRASHED = {"status": "failed", "reason": "an error"}
#: Case 2 has 2 * 192 * 256 * 128 operations, and reaches 0.126 TFLOPS in 100 us.
UNDER_FLOOR = {"min_tflops": 0.2, "flags": ["under_floor"]}
FAULTS = {"wrong": WRONG, "crashed": CRASHED, "slow": {"factor": 1.5}, "floor": UNDER_FLOOR}
OWN = {"environment": {"OMP_NUM_THREADS": "4"}}


def always(**keys):
    return lambda *_: keys


def faulty_nights(folder, fault):
    """Write six nights of one host. Case 2 has the fault on the last two."""
    nights(folder, range(6), [0], lambda n, h, g, case: fault if n > 3 and case == 2 else {}, **OWN)


def codes(folder):
    return [call(command, folder).code for command in ("fleet", "trend", "compare")]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    ("keys", "start", "code"),
    [
        ({}, OWN, 0),
        ({"backend": "rocblas"}, OWN, 1),
        ({"workspace_bytes": 0}, OWN, 1),
        ({"tuning": "tuned: new.csv", "algorithm": 9}, OWN, 1),
        ({}, {"environment": {"OMP_NUM_THREADS": "1"}}, 1),
    ],
)
def test_a_rerun_clears_a_fault_only_with_the_nights_settings(fault, keys, start, code, tmp_path):
    faulty_nights(tmp_path, FAULTS[fault])
    factor = 0.5 if fault == "floor" else 1
    run(tmp_path, 5, 0, always(factor=factor, **keys), job=NARROWED, cases=[2], hours=3, **start)
    assert codes(tmp_path) == [code] * 3


def test_a_failure_with_other_settings_is_still_reported(tmp_path):
    faulty_nights(tmp_path, {})
    run(tmp_path, 5, 0, always(**WRONG), job=NARROWED, cases=[2], hours=3, environment={})
    assert codes(tmp_path) == [1, 1, 1]


def test_a_faster_trial_does_not_make_the_next_night_slow(tmp_path):
    faulty_nights(tmp_path, {})
    run(tmp_path, 5, 0, always(factor=0.5), job=NARROWED, cases=[2], hours=3, environment={})
    nights(tmp_path, [6, 7], [0], **OWN)
    assert codes(tmp_path) == [0, 0, 0]


def test_an_unchecked_rerun_does_not_clear_a_wrong_result(tmp_path):
    faulty_nights(tmp_path, WRONG)
    run(tmp_path, 5, 0, always(check="none"), job=NARROWED, cases=[2], hours=3, **OWN)
    assert codes(tmp_path) == [1, 1, 1]


@pytest.mark.parametrize("job", [TYPED, NARROWED, "nightly", "another"])
@pytest.mark.parametrize(
    ("keys", "code"), [({}, 1), ({"min_tflops": 0.1}, 1), ({"factor": 0.5}, 0)]
)
def test_a_rerun_must_meet_the_floor_that_was_missed(job, keys, code, tmp_path):
    faulty_nights(tmp_path, UNDER_FLOOR)
    for hours in (3, 4):
        run(tmp_path, 5, 0, always(**keys), job=job, cases=[2], hours=hours, **OWN)
    assert codes(tmp_path) == [code] * 3


def test_a_night_may_drop_the_floor(tmp_path):
    faulty_nights(tmp_path, UNDER_FLOOR)
    nights(tmp_path, [6], [0], **OWN)
    assert codes(tmp_path) == [0, 0, 0]


def test_reruns_do_not_push_nights_out_of_a_base(tmp_path):
    base, new = tmp_path / "base", tmp_path / "new"
    nights(base, [0], [0])
    for minute in range(20):
        run(base, 0, 0, job=NARROWED, cases=[2], hours=3 + minute / 60)
    run(new, 1, 0, lambda n, h, g, case: {"factor": 2} if case == 3 else {}, gpus=2)
    verdicts = [case["verdict"] for case in runner.compare(base, new).cases]
    assert sorted(verdicts) == ["same"] * 10 + ["slower"] * 2
    assert len(Baseline([base])._series) == 12


@pytest.mark.parametrize(("job", "case"), [(NARROWED, 1), ("8x8x8", 77)])
def test_quick_runs_do_not_count_among_a_trends_nights(job, case, tmp_path):
    faulty_nights(tmp_path, FAULTS["slow"])
    for minute in range(6):
        run(tmp_path, 5, 0, job=job, cases=[case], hours=3 + minute / 60, **OWN)
    found = runner.trend(tmp_path, nights=6)
    assert found.exit_code == 1 and found.summary["first_night"].startswith("2025-03-01")
    assert runner.trend(tmp_path, nights=5).summary["first_night"].startswith("2025-03-02")


def test_a_narrowed_run_does_not_make_an_unfinished_base_whole(tmp_path):
    base, new = tmp_path / "base", tmp_path / "new"
    run(base, 0, 0, cases=range(3), complete=False)
    run(base, 0, 0, job=NARROWED, cases=[2], hours=3)
    run(new, 1, 0)
    assert runner.compare(base, new).exit_code == 3


@pytest.mark.parametrize("job", [NARROWED, TYPED])
def test_a_narrowed_run_needs_all_its_own_shards(job, tmp_path):
    nights(tmp_path, range(3))
    run(tmp_path, 2, 0, job=job, cases=[2], hours=2, shard=1, shards=2)
    assert codes(tmp_path) == [3, 3, 3] and summary(tmp_path)["silent"] == ["shard-2"]
    run(tmp_path, 2, 1, cases=range(3), hours=13, shard=2, shards=2)
    assert summary(tmp_path)["silent"] == ["shard-2"]
    run(tmp_path, 2, 0, job=job, cases=[3], hours=15, shard=2, shards=2)
    assert codes(tmp_path) == [0, 0, 0]


@pytest.mark.parametrize("later", [[], [4, 5]])
@pytest.mark.parametrize(
    ("passing", "kinds", "drain"),
    [([], ["software"], []), (HOSTS[1:], ["hardware"] * 2, ["n0:0", "n0:1"])],
)
def test_only_devices_that_ran_a_case_are_its_peers(later, passing, kinds, drain, tmp_path):
    nights(tmp_path, [*range(4), *later])
    run(tmp_path, 3, 0, always(precision="fp64", **WRONG), job=FP64, hours=1)
    for host in passing:
        run(tmp_path, max([3, *later]), host, always(precision="fp64"), job=FP64, hours=1.5)
    assert listed(tmp_path, "kind") == kinds
    assert sorted(summary(tmp_path)["drain"]) == drain
    for text in listed(tmp_path, "text"):
        assert "wrong result" in text and "since 2025-03-04" in text
    assert summary(tmp_path, "--accept=2025-03-06")["exit_code"] == (0 if later else 1)
