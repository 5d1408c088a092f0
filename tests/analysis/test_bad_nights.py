"""The night that is judged is the night that ran: clocks, reruns and copies."""

import os
import shutil

import pytest
from bad_nights import Site, both_ways, devices_of
from simulated_cluster import DAY, HOUR, WRONG, YEAR, date_of


@both_ways
def test_a_late_clock_does_not_hide_another_nodes_wrong_result(tmp_path, submitted):
    site = Site(tmp_path, submitted)
    site.nights(9)
    site.nodes[1].clock_s = -2 * DAY
    site.wrong_tonight()
    verdict = site.agreed()
    assert verdict.code == 1 and verdict.drain == ["n3:1"] and len(verdict.about("n3:1")) == 1
    if submitted:  # Without a submission, nothing says that the log is tonight's.
        verdict.only(since=9)
        assert verdict.distrusts_clock_of("n1")


@pytest.mark.parametrize("clock_s", [-13 * HOUR, -5 * DAY, -20 * YEAR, 2 * DAY, 3 * YEAR])
def test_a_wrong_result_under_a_wrong_clock_is_dated_by_its_submission(tmp_path, clock_s):
    site = Site(tmp_path)
    site.nights(6)
    site.nodes[3].clock_s = clock_s
    site.wrong_tonight()
    verdict = site.verdict()
    assert verdict.only(since=6)["devices"] == ["n3:1"] and verdict.distrusts_clock_of("n3")
    assert verdict.night[:10] == date_of(6) and not verdict.distrusts_clock_of("n2")


@pytest.mark.parametrize("clock_s", [-5 * DAY, 2 * DAY, 3 * YEAR])
def test_a_wrong_result_started_by_hand_under_a_wrong_clock_is_no_all_clear(tmp_path, clock_s):
    site = Site(tmp_path, submitted=False)
    site.nights(6)
    site.nodes[3].clock_s = clock_s
    site.wrong_tonight()
    verdict = site.verdict()
    assert verdict.code == 1 and any(finding["host"] == "n3" for finding in verdict.findings)


def test_clocks_that_have_always_been_wrong_are_only_remarks(tmp_path):
    site = Site(tmp_path)
    site.nodes[0].clock_s, site.nodes[5].clock_s = -2 * DAY, YEAR
    site.nights(6)
    verdict = site.verdict()
    verdict.assert_clear()
    assert verdict.distrusts_clock_of("n0") and verdict.distrusts_clock_of("n5")


def test_most_clocks_being_wrong_does_not_move_the_night(tmp_path):
    site = Site(tmp_path)
    site.nights(6)
    for node in site.nodes[:4]:
        node.clock_s = -5 * DAY
    site.wrong_tonight()
    assert site.verdict().only(since=6)["devices"] == ["n3:1"]


def test_a_task_that_waited_in_the_queue_has_no_wrong_clock(tmp_path):
    site = Site(tmp_path)
    site.nights(4)
    site.nodes[2].clock_s = 7 * HOUR
    site.nights()
    verdict = site.verdict()
    verdict.assert_clear()
    assert not verdict.distrusts_clock_of("n2")


def one_log_from_the_future(site):
    site.nights(3)
    site.nodes[1].clock_s = 4 * YEAR
    site.nights()
    site.nodes[1].clock_s = 0
    site.nights(5)


@both_ways
def test_an_old_log_dated_years_ahead_is_not_tonight(tmp_path, submitted):
    site = Site(tmp_path, submitted)
    one_log_from_the_future(site)
    site.plant(**WRONG)
    site.nights()
    verdict = site.verdict()
    assert set(verdict.only(since=9)["devices"]) == devices_of(*range(6))
    assert verdict.distrusts_clock_of("n1")


@both_ways
def test_a_log_dated_years_ahead_does_not_keep_old_logs_fresh(tmp_path, submitted):
    site = Site(tmp_path, submitted)
    one_log_from_the_future(site)
    site.verdict("--max-age", "36h").assert_clear()
    site.skip(3)
    assert site.verdict("--max-age", "36h").code == 3


@both_ways
def test_a_rerun_of_one_case_leaves_the_nights_verdict_standing(tmp_path, submitted):
    site = Site(tmp_path, submitted)
    site.nights(9)
    site.wrong_tonight()
    site.mend()
    site.rerun(12.5, [3], cases=[2], indexes=[1])
    verdict = site.agreed()
    assert verdict.only(since=9)["devices"] == ["n3:1"] and verdict.devices == 12


@pytest.mark.parametrize(
    ("hours", "hosts", "keys"),
    [
        (1, [0], {"cases": [0]}),
        (11.5, [3], {"cases": [0], "indexes": [0]}),
        (14, [0], {}),
        (14, [0, 1], {"submitted": True, "cases": [4]}),
        (20, range(6), {"submitted": True, "cases": [4]}),
        (14, [3], {"job": "adhoc", "cases": [9]}),
    ],
)
def test_a_rerun_of_something_else_changes_nothing(tmp_path, hours, hosts, keys):
    site = Site(tmp_path)
    site.nights(4)
    site.plant(1.3, hosts=[3], gpu=1)
    site.nights()
    site.rerun(hours, hosts, **keys)
    verdict = site.verdict()
    assert verdict.only(since=4)["devices"] == ["n3:1"] and verdict.devices == 12


def test_reruns_that_pass_do_not_clear_a_wrong_result(tmp_path):
    site = Site(tmp_path)
    site.nights(4)
    site.wrong_tonight()
    site.mend()
    for hours in (11, 13, 15, 17):
        site.rerun(hours, [3], submitted=hours > 14)
    site.verdict().only(since=4)


@both_ways
def test_a_rerun_that_is_wrong_is_a_finding_and_outlasts_the_next_night(tmp_path, submitted):
    site = Site(tmp_path, submitted)
    site.nights(5)
    site.plant(hosts=[3], gpu=1, **WRONG)
    site.rerun(14, [3], cases=[2], indexes=[1])
    assert site.verdict().only()["devices"] == ["n3:1"]
    site.mend()
    site.nights()
    assert site.verdict().only()["devices"] == ["n3:1"]


@both_ways
def test_a_case_that_was_run_once_by_hand_is_not_missed_afterwards(tmp_path, submitted):
    site = Site(tmp_path, submitted)
    site.nights(4)
    site.rerun(14, [3], cases=[9])
    site.rerun(15, [2], job="adhoc", cases=[8])
    site.nights(4)
    site.verdict().assert_clear()


@pytest.mark.parametrize("left", ["the task list", "an empty log", "one log"])
def test_copying_a_folder_with_a_cleaned_submission_changes_nothing(tmp_path, left):
    site = Site(tmp_path)
    old = site.nights()
    site.nights(4)
    site.wrong_tonight()
    logs = sorted(old.glob("*.jsonl"))
    for log in logs[1:] if left == "one log" else logs:
        log.unlink()
    if left == "an empty log":
        logs[0].touch()
    site.folder = shutil.copytree(site.folder, tmp_path / "copy", copy_function=shutil.copy)
    for file in (site.folder / old.name).iterdir():
        os.utime(file, (site.now, site.now))
    verdict = site.verdict()
    assert verdict.only(since=5)["devices"] == ["n3:1"] and verdict.night[:10] == date_of(5)


def test_a_newest_submission_with_no_log_is_a_gap_however_old_its_file(tmp_path):
    site = Site(tmp_path)
    site.nights(4)
    for node in site.nodes:
        node.silent = True
    os.utime(site.nights() / "submission.json", (0, 0))
    verdict = site.agreed()
    assert verdict.code == 3 and verdict.gaps


def test_copies_of_a_good_night_do_not_count_as_more_nights(tmp_path):
    site = Site(tmp_path)
    site.nights(4)
    site.wrong_tonight()
    site.mend()
    good = site.nights()
    for number in range(3):
        shutil.copytree(good, site.folder / f"copy-{number}", copy_function=shutil.copy)
    site.verdict().only(since=4)
