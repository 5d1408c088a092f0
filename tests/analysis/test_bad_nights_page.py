"""What the page says first is true, and is said once."""

import re

import pytest
from bad_nights import Site, began, both_ways, names
from made_logs import result, results, write_log
from page_text import report
from simulated_cluster import WRONG, date_of, shape_of

from support import call


def everything_said(page):
    return " ".join([page.headline, page.text, *page.cards.values()])


@pytest.mark.parametrize(
    ("hosts", "keys"),
    [
        (None, {"check": "none"}),
        (None, {"check": None, "flags": ["imported"]}),
        ([2], {"check": "none"}),
    ],
    ids=["verify none", "imported", "one host"],
)
def test_results_that_were_not_checked_are_called_unchecked(tmp_path, hosts, keys):
    site = Site(tmp_path)
    site.plant(hosts=hosts, digest=None, error_ratio=None, **keys)
    site.nights(2)
    said = everything_said(site.page())
    assert "unchecked" in said.lower()
    if hosts is None:
        printed = site.call("report", "-o", site.page_path)
        assert "none wrong" not in said + printed.out + printed.err


def test_a_night_on_which_nothing_could_run_is_no_all_clear(tmp_path):
    site = Site(tmp_path)
    site.plant(status="unsupported", reason="no kernel")
    site.nights()
    page = site.page()
    assert "unsupported" in page.text and page.code == site.verdict().code != 0
    assert not re.search("none wrong|everything ran|No regressions", everything_said(page))


@pytest.mark.parametrize(
    ("hosts", "keys"),
    [(6, WRONG), (1, WRONG), (6, {"status": "crashed"}), (6, {"digest": "f" * 16})],
    ids=["wrong", "no peers", "crashed", "bits of its own"],
)
def test_no_card_denies_a_first_nights_failure(tmp_path, hosts, keys):
    site = Site(tmp_path, hosts=hosts)
    site.plant(must_repeat=True)
    site.plant(hosts=[0], gpu=1, cases=[2], **keys)
    site.nights()
    page = site.page()
    assert page.code == 1 and "n0:1" in page.text
    assert not re.search("Nothing failed|none wrong", everything_said(page))


def test_two_imported_files_are_held_one_against_the_other(tmp_path, samples):
    # The older ROCm comes second, since it took 23% longer on 503x540x390.
    for version, day in (("7.2.3", "2025-03-01"), ("6.4.4", "2025-03-02")):
        log = tmp_path / "logs" / f"{version}.jsonl"
        assert (
            call("import", samples / f"mi300x-rocm-{version}.csv", "-o", log, "--date", day).code
            == 0
        )
    page = report(tmp_path / "logs", tmp_path / "page.html")
    assert "503x540x390" in page.text and "slower" in page.text


@pytest.mark.parametrize("seconds", [0.001, 600, 13 * 3600])
@pytest.mark.parametrize("second_job", ["old", "new"])
def test_two_logs_of_the_same_cases_are_held_one_against_the_other(tmp_path, seconds, second_job):
    for name, job, at, times in [
        ("a", "old", 0, [100] * 6),
        ("b", second_job, seconds, [100, 100, 150, 100, 100, 100]),
    ]:
        rows = results(times, check=None, digest=None, flags=["imported"])
        keys = {"host": "imported", "seconds": at, "job": {"name": job, "verify": "none"}}
        write_log(tmp_path / "logs" / f"{name}.jsonl", rows, **keys)
    page = report(tmp_path / "logs", tmp_path / "page.html")
    assert shape_of(2) in page.text and "slower" in page.text


@pytest.mark.parametrize(("first_case", "is_said"), [(6, True), (3, False)])
def test_two_machines_with_no_problem_in_common_are_said_to_be_so(tmp_path, first_case, is_said):
    write_log(tmp_path / "logs/a.jsonl", results([100] * 6), host="a")
    other = [result(first_case + i, arch="sm90", device_name="Model B") for i in range(6)]
    write_log(tmp_path / "logs/b.jsonl", other, host="b")
    page = report(tmp_path / "logs", tmp_path / "page.html")
    assert bool(re.search(r"\bno \w+ in common", page.text, re.IGNORECASE)) == is_said


@pytest.mark.parametrize(("nights_apart", "nights_since"), [(0, 1), (0, 6), (3, 4)])
def test_two_cases_that_step_up_are_each_told_once_with_date_and_version(
    tmp_path, nights_apart, nights_since
):
    site = Site(tmp_path)
    site.nights(8)
    expected = {}
    for case, factor, nights in [(1, 1.15, nights_apart), (4, 1.4, nights_since)]:
        for node in site.nodes:
            node.library = f"1.{site.night}.0"
        expected[shape_of(case)] = date_of(site.night), site.nodes[0].library
        site.plant(factor, cases=[case])
        site.nights(nights)
    findings, page = site.verdict().findings, site.page()
    assert len(findings) <= 2
    for shape, (date, version) in expected.items():
        (finding,) = [each for each in findings if names(each["text"], shape)]
        assert began(finding) == date and date in finding["text"] and version in finding["text"]
        assert page.listed.count(finding["text"]) == 1


@both_ways
def test_a_lost_gpu_is_told_once_and_with_its_host(tmp_path, submitted):
    site = Site(tmp_path, submitted)
    site.nights(4)
    site.nodes[2].cards[1].lost = True
    site.nights()
    finding, page = site.verdict().only(since=4), site.page()
    assert names(finding["text"], "n2") and page.listed.count(finding["text"]) == 1
    assert page.code == 1 and not any(names(page.text, shape_of(case)) for case in range(1, 6))


@pytest.mark.parametrize("kept", [0.2, 0.6, 0.99])
def test_a_cut_log_is_told_once_and_with_its_host(tmp_path, kept):
    site = Site(tmp_path)
    log = site.nights(5) / "n2.jsonl"
    text = log.read_text()
    log.write_text(text[: int(len(text) * kept)])
    verdict, page = site.verdict(), site.page()
    (told,) = verdict.gaps + [finding["text"] for finding in verdict.findings]
    assert verdict.code == page.code == 3 and names(told, "n2")
    assert "not in the new results" not in page.text


@pytest.mark.parametrize(("days", "wrong"), [(61, False), (61, True), (5, False), (0, False)])
def test_the_headline_says_when_the_logs_are_old(tmp_path, days, wrong):
    site = Site(tmp_path)
    if wrong:
        site.plant(hosts=[0], gpu=1, **WRONG)
    site.nights(4)
    site.skip(days)
    assert re.findall(r"(\d+) days", site.page().headline) == ([str(days)] if days else [])
