"""One click leads to a device's history, or to a case on every device."""

import re
import statistics

import pytest
from made_fleet import NIGHTS, SLOW, SLOW_FROM, STEP, STEPPED, WRONG_NIGHTS, host_name
from made_logs import result, results, write_log

from runner.report import data

SLOW_GPU, WRONG_GPU = f"{host_name(2)}:1", f"{host_name(5)}:3"


def tips(page, chart=0):
    """Return what a chart of the selection says of each night, read by keyboard."""
    return (
        page.locator("#detail .chart")
        .nth(chart)
        .evaluate(
            """(chart, count) => ["Home", ...Array(count - 1).fill("ArrowRight")].map((key) => {
            chart.dispatchEvent(new KeyboardEvent("keydown", { key }));
            return document.getElementById("tip").textContent })""",
            page.evaluate("nights.length"),
        )
    )


def figure_after(name, tip):
    return float(re.search(rf"{name}: ([-+−\d.]+)", tip)[1].replace("−", "-"))


def title(page):
    assert page.locator("#detail h2").bounding_box()["y"] < page.viewport_size["height"]
    return page.inner_text("#detail h2")


@pytest.mark.parametrize("where", ["#hardware .links", "#map tbody th", "#devices", "#results"])
def test_a_device_leads_to_its_history(visit, fleet, where):
    page = visit(fleet.page)
    page.locator(f"{where} a", has_text="node02:1").first.click()
    assert title(page) == SLOW_GPU
    changes = [figure_after("its cases", tip) for tip in tips(page)]
    expected = [0] * SLOW_FROM + [100 * (SLOW - 1)] * (NIGHTS - SLOW_FROM)
    assert changes == pytest.approx(expected, abs=0.6)
    assert "slower than its" in page.inner_text("#detail ul")


@pytest.mark.parametrize("where", ["#map thead", "#software .links"])
def test_a_case_leads_to_every_device(visit, fleet, where):
    page = visit(fleet.page)
    page.locator(f"{where} a", has_text="6144x512x4096").first.click()
    assert title(page).startswith("6144x512x4096")
    assert page.locator("#detail tbody tr").count() >= 28
    medians = [figure_after("32 devices", tip) for tip in tips(page)]
    assert medians[-1] / medians[0] == pytest.approx(STEP, abs=0.01)
    assert re.search(r"2025-03-16: \+.*hipblaslt 1.0 -> 2.0", page.inner_text("#detail"))


def test_a_cell_leads_to_its_history_against_its_peers(visit, fleet):
    page = visit(fleet.page)
    page.locator("#map tbody tr", has_text="node02:1").locator("td a").nth(STEPPED).click()
    assert title(page) == f"6144x512x4096 NN bf16 hipblaslt on {SLOW_GPU}"
    for night, tip in enumerate(tips(page)):
        peers = [us for key, us in fleet.times.items() if (key[0], key[3]) == (night, STEPPED)]
        own = fleet.times[night, 2, 1, STEPPED]
        assert figure_after("node02:1", tip) == pytest.approx(own, abs=0.11)
        assert figure_after("32 devices", tip) == pytest.approx(statistics.median(peers), abs=0.11)


def test_failed_nights_show_in_a_history(visit, fleet):
    page = visit(fleet.page)
    page.click("#map td.failed a")
    assert [night for night, tip in enumerate(tips(page)) if "wrong" in tip] == [*WRONG_NIGHTS]
    page.locator("#detail h2 a", has_text=WRONG_GPU).click()
    assert [night for night, tip in enumerate(tips(page)) if "wrong" in tip] == [*WRONG_NIGHTS]
    assert "Failed: 2025-03-10" in page.inner_text("#detail")


def test_a_host_that_is_down_keeps_its_history_and_shows_its_age(visit, fleet):
    page = visit(fleet.page)
    page.locator("#absent .links a", has_text="node07:2").first.click()
    assert "measured 2025-03-19 22:00 UTC, before the newest night" in page.inner_text("#detail")
    assert ["no result" in tip for tip in tips(page)] == [False] * (NIGHTS - 1) + [True]


def test_the_heat_map_names_its_rows_and_columns(visit, fleet):
    page = visit(fleet.page)
    rows = [text.removeprefix("▲ ") for text in page.locator("#map tbody th").all_inner_texts()]
    assert rows == [f"…node{host:02}:{gpu}" for host in range(8) for gpu in range(4)]
    assert page.locator("#map thead th").all_inner_texts()[:2] == ["8192x1x8192", "28672x16x4096"]


def test_variants_and_jobs_have_columns_of_their_own(page_of, tmp_path):
    for host in "abc":
        rows = [result(0, 10, variant="old"), result(0, 20, variant="new")]
        write_log(tmp_path / f"logs/{host}1.jsonl", rows, host=host, job={"name": "one"})
        rows = [result(0, 30, variant="old"), result(1, 40, variant="old")]
        write_log(tmp_path / f"logs/{host}2.jsonl", rows, host=host, job={"name": "two"})
    page, times = page_of(tmp_path / "logs"), {}
    for head in page.locator("#map thead a").all():
        head.click()
        times[title(page)] = set(page.locator("#detail tbody td.spark + td").all_inner_texts())
    name = "64x256x128 NN bf16 hipblaslt"
    assert times[f"{name} [new]"] == {"20.0"}
    assert (times[f"{name} [old] in one"], times[f"{name} [old] in two"]) == ({"10.0"}, {"30.0"})


def test_a_large_fleet_is_paged_with_the_worst_first(page_of, tmp_path):
    for host in range(10):
        rows = [
            result(index, 20 if (host, gpu) == (9, 7) else 10, device=gpu)
            for gpu in range(8)
            for index in range(3)
        ]
        write_log(tmp_path / f"logs/{host}.jsonl", rows, host=f"n{host}")
    page = page_of(tmp_path / "logs")
    first = page.locator("#map tbody th").all_inner_texts()
    assert first[0] == "▲ n9:7" and "1 to 48 of 80 devices" in page.inner_text("#map")
    page.get_by_label("Next devices").click()
    assert len({*first, *page.locator("#map tbody th").all_inner_texts()}) == 80
    page.get_by_label("Filter devices").fill("n3:")
    assert page.locator("#map tbody th").count() == 8


def test_a_history_that_has_no_room_is_said_to_be_left_out(page_of, tmp_path, monkeypatch):
    monkeypatch.setattr(data, "MOST_POINTS", 3)
    for night in range(3):
        rows = results([10, 20 if night == 2 else 10])
        write_log(tmp_path / f"logs/{night}.jsonl", rows, night=night)
    page = page_of(tmp_path / "logs")
    page.locator("#map td a").nth(1).click()
    assert "no room" not in page.inner_text("#detail")
    page.locator("#map td a").nth(0).click()
    assert "no room for this result's own history" in page.inner_text("#detail")
