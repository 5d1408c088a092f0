"""The tables: their columns, order, counts and CSV."""

import csv
import io

import pytest
from made_fleet import CASES, NIGHTS, host_name
from made_logs import result, results, write_log

from runner.cli.render import _csv_cell
from runner.report import data


def downloaded(page, panel):
    with page.expect_download() as download:
        page.locator(panel).get_by_role("button", name="Download CSV").click()
    return list(
        csv.DictReader(io.StringIO(download.value.path().read_bytes().decode(), newline=""))
    )


def column(page, title):
    titles = page.locator("#results th").all_inner_texts()
    return page.locator(f"#results td:nth-child({titles.index(title) + 1})").all_inner_texts()


def test_the_cases_that_cost_and_lose_most_can_be_found(page_of, tmp_path):
    # Model A has 1,000 TFLOPS and 5,000 GB/s. The first case moves 134.25 MB, which takes 26.85 us.
    # The second has 137.4 G operations, which take 137.4 us.
    rows = [
        result(0, 35.8, shape=(8192, 1, 8192), calls=100),
        result(1, 1000, shape=(4096, 4096, 4096), calls=2),
        result(2, status="wrong", reason="off"),
    ]
    page = page_of(write_log(tmp_path / "a.jsonl", rows))
    assert column(page, "total, µs") == ["", "3,580", "2,000"]
    assert column(page, "of roofline") == ["", "75%", "14%"]
    page.locator("#results").get_by_role("button", name="lost, µs").click()
    assert column(page, "lost, µs") == ["1,725", "895", ""]


def test_the_csv_has_every_filtered_row_and_the_count_is_honest(visit, fleet):
    page = visit(fleet.page)
    page.locator("#results input").fill("ok hipblaslt")
    rows = downloaded(page, "#results")
    assert page.locator("#results tbody tr").count() == 100 < len(rows)
    assert page.inner_text("#results .count").startswith(f"The first 100 of {len(rows)} rows, filt")
    page.locator("#results input").fill("node03 HPC :2")
    page.get_by_role("button", name="time, µs").click()
    rows = [row for row in downloaded(page, "#results") if row["device"] == f"{host_name(3)}:2"]
    expected = sorted(
        ((fleet.times[NIGHTS - 1, 3, 2, index], case[1]) for index, case in enumerate(CASES)),
        reverse=True,
    )
    assert len(rows) == len(expected)
    for row, (time_us, calls) in zip(rows, expected, strict=True):
        assert float(row["time_us"]) == pytest.approx(time_us, rel=1e-5)
        assert float(row["total_us"]) == pytest.approx(calls * time_us, rel=1e-5)


def test_the_csv_keeps_text_as_the_command_line_does(page_of, tmp_path):
    jobs = ["=1+1", " @SUM(A1)", "-2", 'a,"b"\nc', "\r=x\x1b\u202e"]
    for index, job in enumerate(jobs):
        write_log(tmp_path / f"logs/{index}.jsonl", [result(index)], job={"name": job})
    rows = downloaded(page_of(tmp_path / "logs"), "#results")
    assert {row["job"] for row in rows} == set(map(_csv_cell, jobs))
    assert "'=1+1" in {row["job"] for row in rows}


def test_a_page_that_is_cut_down_keeps_the_failures(page_of, tmp_path, monkeypatch):
    monkeypatch.setattr(data, "MOST_RESULTS", 5)
    rows = [*results([10] * 20), result(20, status="wrong", reason="off")]
    text = page_of(write_log(tmp_path / "a.jsonl", rows)).inner_text("#results")
    assert "wrong: off" in text and "5 most notable of 21 results" in text


def test_the_tables_give_wrong_calls_unchecked_results_and_throttling(page_of, tmp_path):
    wrong = {"status": "wrong", "reason": "off", "calls_checked": 61319, "calls_wrong": 1207}
    hot = {"flags": ["throttled", "overheated"], "power_limit_w": 650.0, "check": "none"}
    page = page_of(
        write_log(tmp_path / "a.jsonl", [result(0, **wrong), result(0, device=1, **hot)])
    )
    assert "61,319\t1,207\twrong: off" in page.inner_text("#results")
    assert "ok, overheated, unchecked" in page.inner_text("#results")
    devices = page.inner_text("#devices")
    assert "650\toverheated in 1" in devices
    assert "throttled" not in devices.replace("throttled by", "", 1)  # That is the heading.


def test_a_grouped_result_says_how_it_ran(page_of, tmp_path):
    keys = {"grouping": "branches", "needs_host_sizes": True, "scale_layout": "tiles_32x8"}
    page = page_of(write_log(tmp_path / "a.jsonl", [result(0, 200.0, **keys), result(1, 100.0)]))
    assert column(page, "groups") == ["branches, sizes on host", ""]
    page.locator("#results input").fill("branches")
    (row,) = downloaded(page, "#results")
    assert list(row.items())[-2:] == [("scale_layout", "tiles_32x8"), ("limit", "memory")]
    page.locator("#results tbody a").last.click()
    assert "groups: branches, sizes on host" in page.inner_text("#detail")


def test_a_functions_name_stays_text(page_of, tmp_path):
    name = '=<img src=x onerror=alert(1)>"</script>.py:f'
    rows = [result(0), result(0, 50.0, backend=name, case_index=1)]
    page = page_of(write_log(tmp_path / "a.jsonl", rows))
    assert name in page.inner_text("#results") and name in page.inner_text("#matches")
    assert [row["backend"] for row in downloaded(page, "#results")] == ["hipblaslt", f"'{name}"]
