import random
import re

import pytest
from made_logs import result, results, write_log

from support import call

HOSTILE = "</script><img src=x onerror=alert(1)>{{7*7}}$(touch x)"
OTHER = {"arch": "sm90", "device_name": "Model B", "backend": "cublaslt"}


def write_fleet(folder, nights=10, hosts=5, cases=6):
    """n1 is slow, case 2 steps on night 6, n4 misses the last night, and h0 is another model."""
    chance = random.Random(0)
    for night in range(nights):
        for host in range(hosts - (night == nights - 1)):
            rows = []
            for index in range(cases):
                factor = (1.12 if host == 1 else 1) * (1.2 if index == 2 and night >= 6 else 1)
                time_us = 10 * (index + 1) * factor * chance.gauss(1, 0.005)
                keys = {"library": "2.0" if night >= 6 else "1.0", "label": HOSTILE * (index == 2)}
                rows.append(result(index, time_us, **keys))
            write_log(folder / f"{night}-n{host}.jsonl", rows, host=f"n{host}", night=night)
    rows = results([25] * cases, **OTHER)
    write_log(folder / "other.jsonl", rows, host="h0", night=nights - 1)


@pytest.fixture(scope="module")
def fleet_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    write_fleet(folder / "it's logs")
    assert call("report", folder / "it's logs", "-o", folder / "page.html").code == 1
    return folder / "page.html"


def test_the_verdict_comes_first_and_every_chart_draws(visit, fleet_page):
    page = visit(fleet_page)
    assert "Drain n1:0" in page.inner_text("h1")
    assert "n4 did not report" in page.inner_text("h1")
    assert "hipblaslt 1.0 -> 2.0" in page.inner_text("#software")
    assert "2025-03-07: +" in page.inner_text("#trends")
    assert "Model B is 1.40 times as fast as Model A" in page.inner_text("#matches")
    assert page.locator("#speed .chart path[transform]").count() == 6
    assert page.locator("#roofline .chart .rule").count() == 1
    for select in page.locator("select").all():
        for index in range(min(3, select.locator("option").count())):
            select.select_option(index=index)
    assert "NaN" not in page.inner_html("main")


def test_labels_stay_text(visit, fleet_page):
    page = visit(fleet_page)
    assert HOSTILE in page.inner_text("#software") and HOSTILE in page.inner_text("#results")
    page.locator("#results a", has_text="onerror").first.click()
    assert HOSTILE in page.inner_text("#detail h2")
    assert page.locator("img").count() == 0


def test_a_single_run_claims_no_more_than_it_knows(visit, tmp_path):
    log = write_log(tmp_path / "run.jsonl", results([10]))
    assert call("report", log, "-o", tmp_path / "page.html").code == 0
    text = visit(tmp_path / "page.html").inner_text("#verdict")
    assert text.count("Not judged") == 2 and "No regressions" not in text


def test_an_empty_log_gives_a_page_that_says_so(visit, tmp_path):
    (tmp_path / "run.jsonl").touch()
    assert call("report", tmp_path / "run.jsonl", "-o", tmp_path / "page.html").code == 3
    assert "Incomplete" in visit(tmp_path / "page.html").inner_text("h1")


def test_a_log_is_never_replaced_by_the_page(tmp_path):
    log = write_log(tmp_path / "run.txt", results([10]))
    before = log.read_bytes()
    assert (call("report", log, "-o", log).code, log.read_bytes()) == (2, before)


def test_the_heat_map_shows_the_slow_device_in_both_themes(visit, fleet_page):
    page, grounds = visit(fleet_page), set()

    def colour(device):
        cell = page.locator("#map tbody tr", has_text=device).locator("td").first
        text = cell.evaluate("(cell) => getComputedStyle(cell).backgroundColor")
        return [float(number) for number in re.findall(r"[\d.]+", text)]

    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        page.wait_for_selector("html.dark" if scheme == "dark" else "html:not(.dark)")
        (red, _, blue), usual = colour("n1:0"), colour("n2:0")
        assert red > blue + 0.3 and abs(usual[0] - usual[2]) < 0.12
        grounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(grounds) == 2


def test_no_chart_holds_two_machines_that_share_no_problem(page_of, tmp_path):
    write_log(tmp_path / "logs/a.jsonl", results([10, 20]), host="a")
    write_log(tmp_path / "logs/b.jsonl", [result(i, **OTHER) for i in (5, 6, 7)], host="b")
    page = page_of(tmp_path / "logs")
    assert page.locator("#matches, #map").count() == 0
    for panel in (page.locator("#speed"), page.locator("#roofline")):
        drawn = {}
        for title in panel.locator("option").all_text_contents():
            panel.locator("select").select_option(title)
            drawn[title] = panel.locator(".chart path[transform]").count()
        assert drawn == {"Model A bf16": 2, "Model B bf16": 3}
