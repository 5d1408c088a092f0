"""What was due and did not run: a job on its own schedule, and drained and silent nodes."""

from bad_nights import Site, advice, both_ways, names
from simulated_cluster import WRONG


def with_second_job(site, nights, every=1):
    for night in range(0, nights, every):
        site.nights()
        site.rerun(1, range(6), site.submitted, job="training", cases=[10, 11, 12])
        site.nights(min(every, nights - night) - 1)


@both_ways
def test_a_job_that_stopped_is_named_until_it_is_accepted_or_runs(tmp_path, submitted):
    site = Site(tmp_path, submitted)
    with_second_job(site, 7)
    site.nights(3)
    finding = site.agreed().only()
    assert finding["job"] == "training" and "training" in finding["text"]
    site.verdict(*advice(finding)).assert_clear()
    with_second_job(site, 1)
    site.verdict().assert_clear()


@both_ways
def test_a_weekly_job_is_due_only_after_its_week(tmp_path, submitted):
    site = Site(tmp_path, submitted, hosts=6, gpus=1)
    with_second_job(site, 20, every=7)
    site.verdict().assert_clear()
    site.nights(10)
    assert site.verdict().only()["job"] == "training"


@both_ways
def test_a_wrong_result_of_a_job_on_another_schedule_stands(tmp_path, submitted):
    site = Site(tmp_path, submitted, gpus=1)
    with_second_job(site, 14, every=7)
    site.plant(hosts=[3], gpu=0, cases=[11], **WRONG)
    with_second_job(site, 5, every=7)
    finding = site.verdict().only(since=14)
    assert (finding["job"], finding["devices"]) == ("training", ["n3:0"])


def test_a_drained_node_is_listed_and_hides_no_finding(tmp_path):
    site = Site(tmp_path)
    site.nights(9)
    site.nodes[1].drained = True
    site.wrong_tonight()
    verdict = site.agreed()
    assert verdict.only(since=9)["devices"] == ["n3:1"]
    assert (verdict.drained, verdict.silent, verdict.gaps) == (["n1"], [], [])
    assert names(site.call("fleet").out, "n1")


def test_a_silent_node_beside_a_drained_one_is_still_a_gap(tmp_path):
    site = Site(tmp_path)
    site.nights(4)
    site.nodes[1].drained = site.nodes[2].silent = True
    site.wrong_tonight()
    verdict = site.verdict()
    assert (verdict.code, verdict.drained, verdict.silent) == (3, ["n1"], ["n2"])
    assert verdict.about("n3:1") and not any(names(gap, "n1") for gap in verdict.gaps)
