"""A fault stays a finding, with the night on which it began, until it is mended or accepted."""

import pytest
from bad_nights import Site, advice, began, both_ways, devices_of
from simulated_cluster import WRONG, case_id, date_of


@both_ways
def test_a_lost_gpu_is_one_finding_until_it_is_back_or_accepted(tmp_path, submitted):
    site = Site(tmp_path, submitted)
    site.nights(8)
    site.nodes[2].cards[0].lost = True
    site.nights(2)
    finding = site.agreed().only(since=8)
    assert finding["host"] == "n2"
    site.verdict(*advice(finding)).assert_clear()
    site.nodes[2].cards[0].lost = False
    site.nights()
    site.verdict().assert_clear()


def test_a_lost_gpu_is_remembered_for_a_month_and_ends_with_a_new_card(tmp_path):
    site = Site(tmp_path, hosts=3)
    site.nights(2)
    site.nodes[2].cards[1].lost = True
    site.nights(30)
    assert site.verdict().only(since=2)["host"] == "n2"
    site.replace_card(2, 1)
    site.nights()
    site.verdict().assert_clear()


def test_a_gpu_that_every_host_lost_is_a_finding(tmp_path):
    site = Site(tmp_path)
    site.nights(4)
    for node in site.nodes:
        node.cards[1].lost = True
    site.nights(2)
    verdict = site.verdict()
    assert verdict.code == 1 and set(map(began, verdict.findings)) == {date_of(4)}


@both_ways
@pytest.mark.parametrize(("hosts", "nights"), [(None, 2), ([4], 22)])
def test_cases_that_turned_unsupported_stay_a_finding(tmp_path, submitted, hosts, nights):
    site = Site(tmp_path, submitted)
    site.nights(4)
    site.plant(hosts=hosts, cases=[0, 1, 2], status="unsupported", reason="no kernel")
    site.nights(nights)
    finding = site.verdict().only(since=4)
    assert "unsupported" in finding["text"]
    assert set(finding["devices"]) == devices_of(*hosts or range(6))
    site.verdict(*advice(finding)).assert_clear()
    site.mend()
    site.nights()
    site.verdict().assert_clear()


def test_a_case_that_was_always_unsupported_is_no_finding(tmp_path):
    site = Site(tmp_path)
    site.plant(cases=[0], status="unsupported", reason="no kernel")
    site.nights(4)
    site.verdict().assert_clear()


def test_a_host_that_stopped_running_by_hand_is_silent_until_accepted(tmp_path):
    site = Site(tmp_path, submitted=False, gpus=1)
    site.nights(4)
    site.nodes[2].silent = True
    site.nights(25)
    verdict = site.verdict()
    finding = verdict.only(since=4)
    assert (finding["host"], verdict.silent) == ("n2", ["n2"])
    site.verdict(*advice(finding)).assert_clear()


@both_ways
def test_a_lasting_regression_is_a_finding_until_mended_or_accepted(tmp_path, submitted):
    site = Site(tmp_path, submitted)
    site.nights(8)
    site.plant(1.2)
    site.nights(13)
    verdict = site.agreed()
    finding = verdict.only(since=8)
    assert set(finding["devices"]) == devices_of(*range(6)) and verdict.drain == []
    site.agreed(*advice(finding)).assert_clear()
    site.mend()
    site.nights()
    site.verdict().assert_clear()


@pytest.mark.parametrize(("hosts", "cases"), [(3, [1]), (1, None)])
def test_a_regression_is_remembered_after_a_hundred_nights(tmp_path, hosts, cases):
    site = Site(tmp_path, hosts=hosts, gpus=1)
    site.nights(5)
    site.plant(1.2, cases=cases)
    site.nights(100)
    site.verdict().only(since=5)
    assert site.verdict(command="trend").code == 1


def test_accepting_a_night_covers_what_had_changed_by_then_and_no_more(tmp_path):
    site = Site(tmp_path)
    site.nights(5)
    site.plant(1.2, cases=[1])
    site.nights(5)
    assert site.verdict("--accept", date_of(4)).only(since=5)["case_id"] == case_id(1)
    site.plant(1.2, cases=[1])
    site.nights(2)
    site.verdict("--accept", date_of(5)).only(since=10)


def test_a_regression_that_is_half_mended_still_stands(tmp_path):
    site = Site(tmp_path)
    site.nights(5)
    site.plant(1.4)
    site.nights(8)
    site.mend()
    site.plant(1.15)
    site.nights(4)
    site.verdict().only(since=5)


def test_a_regression_that_came_back_is_dated_by_its_return(tmp_path):
    site = Site(tmp_path)
    for factor, nights in ((1, 5), (1.2, 3), (1, 5), (1.2, 2)):
        site.mend()
        site.plant(factor)
        site.nights(nights)
    site.verdict().only(since=13)


def test_losing_a_lasting_gain_is_a_regression(tmp_path):
    site = Site(tmp_path)
    site.nights(12)
    site.plant(0.8)
    site.nights(5)
    site.verdict().assert_clear()
    site.mend()
    site.nights(2)
    site.verdict().only(since=17)


def test_a_slow_creep_is_a_finding(tmp_path):
    site = Site(tmp_path, submitted=False, hosts=3)
    site.nights(5)
    for _ in range(30):
        site.plant(1.005)
        site.nights()
    assert set(site.verdict().only()["devices"]) == devices_of(0, 1, 2)


def run_pattern(site, pattern):
    """Run a night for each letter. On ``x``, one case is wrong on n3:1."""
    for letter in pattern:
        if letter == "x":
            site.wrong_tonight()
            site.mend()
        else:
            site.nights()


@both_ways
def test_a_gpu_that_was_wrong_lately_is_a_finding_though_right_tonight(tmp_path, submitted):
    site = Site(tmp_path, submitted)
    run_pattern(site, ".......xx.")
    verdict = site.agreed()
    finding = verdict.only(since=7)
    assert finding["devices"] == verdict.drain == ["n3:1"]
    site.verdict(*advice(finding)).assert_clear()


@pytest.mark.parametrize(
    ("pattern", "stands"),
    [("...x..", True), ("...x...", False), ("x..", True), (".x....x...", True), (".xxx...", False)],
)
def test_a_wrong_result_stands_for_three_good_nights_or_more(tmp_path, pattern, stands):
    site = Site(tmp_path)
    run_pattern(site, pattern)
    verdict = site.verdict()
    assert (verdict.code, verdict.drain) == ((1, ["n3:1"]) if stands else (0, []))


def test_nights_without_the_case_do_not_clear_its_wrong_result(tmp_path):
    site = Site(tmp_path)
    run_pattern(site, "...x")
    site.plant(hosts=[3], gpu=1, cases=[2], status="unsupported", reason="no kernel")
    site.nights(4)
    assert site.verdict().about("n3:1")


def test_a_failure_on_the_newest_night_cannot_be_accepted(tmp_path):
    site = Site(tmp_path)
    run_pattern(site, "...xxx")
    assert site.agreed("--accept", date_of(5)).only()["devices"] == ["n3:1"]


def test_replacing_the_card_ends_its_fault_and_replacing_its_neighbour_does_not(tmp_path):
    site = Site(tmp_path)
    run_pattern(site, "...x")
    site.replace_card(3, 0)
    site.nights()
    site.verdict().only(since=3)
    site.replace_card(3, 1)
    site.nights()
    site.verdict().assert_clear()


@pytest.mark.parametrize("fault", [WRONG, {"factor": 1.3}], ids=["wrong", "slow"])
def test_a_drained_nodes_fault_stands_but_is_not_to_be_drained_again(tmp_path, fault):
    site = Site(tmp_path)
    site.nights(4)
    site.plant(hosts=[3], gpu=1, **fault)
    site.nights()
    site.nodes[3].drained = True
    site.nights(6)
    verdict = site.verdict()
    finding = verdict.only(since=4)
    assert (finding["devices"], verdict.drain, verdict.drained) == (["n3:1"], [], ["n3"])
    site.verdict(*advice(finding)).assert_clear()


def test_each_of_several_faults_is_listed_once_with_its_own_night(tmp_path):
    site = Site(tmp_path)
    site.nights(5)
    site.plant(1.2, cases=[4])
    site.nights(2)
    site.plant(1.25, hosts=[0], gpu=0)
    site.nights(2)
    site.nodes[2].cards[0].lost = True
    site.nights()
    site.wrong_tonight()
    site.effects.pop()
    site.nights()
    verdict = site.agreed()
    assert sorted(map(began, verdict.findings)) == list(map(date_of, (5, 7, 9, 10)))
    for text in (site.call("fleet").out, site.page().listed):
        text = " ".join(text.split())
        assert [text.count(finding["text"]) for finding in verdict.findings] == [1] * 4
