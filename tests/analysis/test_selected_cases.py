"""Runs whose cases were chosen by --where or --precision, among a job's nights."""

import plain_nights
import pytest
from plain_nights import HOSTS, listed, nights, run, submit, summary

import runner

NARROWED = runner.load_job({"name": "nightly", "shapes": ["1x1x1", "9x1x1"]}, where="m<5").name


def verdict(folder):
    found = summary(folder)
    return found["exit_code"], [finding["kind"] for finding in found["findings"]]


@pytest.mark.parametrize("hours", [-1, 1, 13, 24, 48])
@pytest.mark.parametrize("cases", [range(1), range(5), range(6, 13)])
def test_it_makes_no_case_or_host_go_missing(hours, cases, tmp_path):
    nights(tmp_path, range(4))
    for host in HOSTS[:3]:
        run(tmp_path, 3, host, job=NARROWED, cases=cases, hours=hours)
    assert verdict(tmp_path) == (0, [])


def test_trial_runs_before_the_job_began_lack_nothing(tmp_path):
    run(tmp_path, 0, 0, job=NARROWED, cases=range(5))
    run(tmp_path, 1, 0, job="nightly [where m<4]", cases=range(4))
    run(tmp_path, 2, 0, job="8x8x8, 9x9x9, 7x7x7", cases=range(7, 10))
    run(tmp_path, 3, 0, job="8x8x8, 9x9x9", cases=range(7, 9))
    assert verdict(tmp_path) == (0, [])
    nights(tmp_path, range(4, 7))
    assert verdict(tmp_path) == (0, [])


@pytest.mark.parametrize(("cases", "code"), [(range(5), 1), (range(5, 6), 0)])
def test_it_clears_a_fault_only_of_a_case_that_it_measured(cases, code, tmp_path):
    failed = {"status": "failed", "reason": "an error"}
    nights(tmp_path, range(4), change=lambda *at: failed if at == (3, 0, 0, 5) else {})
    run(tmp_path, 3, 0, job=NARROWED, cases=cases, hours=14)
    assert verdict(tmp_path)[0] == code


@pytest.mark.parametrize("cases", [range(5), range(6, 13)])
def test_it_does_not_stand_in_for_a_silent_host(cases, tmp_path):
    by_hand, submitted = tmp_path / "by hand", tmp_path / "submitted"
    nights(by_hand, range(3))
    nights(by_hand, [3], HOSTS[:3])
    for night in range(4):
        submit(submitted, night, HOSTS[: 3 if night == 3 else 4])
    for folder in (by_hand, submitted):
        run(folder, 3, 3, job=NARROWED, cases=cases, hours=2)
        assert summary(folder)["silent"] == ["n3"] and verdict(folder)[0]


def test_it_does_not_stand_in_for_a_lost_shard_or_an_unfinished_run(tmp_path):
    sharded, cut = tmp_path / "sharded", tmp_path / "cut"
    run(sharded, 0, 0, shard=1, shards=2)
    for shard in (1, 2):
        run(sharded, 0, shard, job=NARROWED, cases=range(2), hours=2, shard=shard, shards=2)
    assert summary(sharded)["silent"] == ["shard-2"]
    run(cut, 0, 0, complete=False)
    run(cut, 0, 0, job=NARROWED, cases=range(6, 13), hours=2)
    assert verdict(cut)[0] == 3


def test_a_schedule_that_switches_to_it_is_reported_until_accepted(tmp_path):
    nights(tmp_path, range(4))
    nights(tmp_path, range(4, 8), job=NARROWED, cases=range(5))
    assert listed(tmp_path, "kind") == ["stopped_job"]
    assert listed(tmp_path, "kind", "--accept", plain_nights.stamp(5)[:10]) == []
