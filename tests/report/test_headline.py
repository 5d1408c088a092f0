"""No headline and no empty topic reads as good news while something is suspected."""

import pytest
from made_logs import result, write_log
from page_text import report

from support import call

SOFTWARE = "Slowdowns and failures"


@pytest.fixture
def page(tmp_path):
    """Reports on four hosts. ``tonight`` gives the keys of a result on the newest night."""

    def made(tonight, nights=10):
        for night in range(nights):
            for host in range(4):
                keys = [tonight(host, case) if night == nights - 1 else {} for case in range(12)]
                rows = [result(case, **each) for case, each in enumerate(keys)]
                path = tmp_path / f"logs/{night}-{host}.jsonl"
                write_log(path, rows, host=f"n{host}", night=night)
        return report(tmp_path / "logs", tmp_path / "page.html")

    return made


def one_result(**keys):
    return lambda host, case: keys if (host, case) == (1, 3) else {}


def test_a_healthy_night_is_good_news(page):
    healthy = page(one_result())
    assert (healthy.code, healthy.verdict) == (0, "No regressions, and everything ran")
    assert all(card.startswith("✓ None") for card in healthy.cards.values())


def test_one_case_twice_as_slow_on_one_host_is_a_finding_that_drains_nothing(page, tmp_path):
    slow = page(one_result(time_us=200.0))
    assert call("compare", tmp_path / "logs").code == 1
    assert (slow.code, slow.verdict) == (1, "1 slowdown or failure")
    assert "100.0% slower than on earlier nights" in slow.cards[SOFTWARE]
    assert "No regressions" not in slow.text and "No case is slower" not in slow.text
    assert "No device stands out" not in slow.text


@pytest.mark.parametrize("keys", [{"time_us": 200.0}, {"flags": ["retried"]}, {"digest": "odd"}])
def test_a_device_that_is_suspected_on_its_first_night_is_not_called_fine(page, keys):
    first = page(one_result(**keys), nights=1)
    assert (first.code, first.verdict) == (0, "Findings: none confirmed; 1 suspect")
    assert "n1:0" in first.cards["Hardware"] and "No device stands out" not in first.text


@pytest.mark.parametrize("nights", [1, 10])
def test_a_failure_that_is_blamed_on_hardware_is_not_denied_beside_it(page, nights):
    wrong = page(one_result(status="wrong", reason="off"), nights)
    assert (wrong.code, wrong.verdict) == (1, "Drain n1:0")
    assert "✓" not in wrong.cards[SOFTWARE] and "Nothing failed" not in wrong.text


def test_a_slow_device_is_not_denied_beside_it(page):
    slow = page(lambda host, case: {"time_us": 120.0} if host == 2 else {})
    assert slow.verdict == "Drain n2:0" and "No case is slower" not in slow.text
