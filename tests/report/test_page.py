import random
import shlex
import shutil
import subprocess

import pytest
from made_logs import result, results, write_log

from runner.report import data

from support import call, lacking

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
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        lacking("chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a page. It must not fail, ask for anything or raise a dialog, then or later."""
    context, faults = browser.new_context(offline=True), []

    def open_page(path):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))
        page.goto(path.as_uri())
        assert page.locator("body[data-ready]").count(), faults
        return page

    yield open_page
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def fleet_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    write_fleet(folder / "it's logs")
    assert call("report", folder / "it's logs", "-o", folder / "page.html").code == 1
    return folder / "page.html"


def test_the_verdict_comes_first_and_every_chart_draws(visit, fleet_page):
    page = visit(fleet_page)
    assert page.inner_text("h1").startswith("Drain n1:0")
    assert "n4 did not report" in page.inner_text("h1")
    assert "hipblaslt 1.0 -> 2.0" in page.inner_text("#software")
    assert "2025-03-07: +" in page.inner_text("#trends")
    assert "Model B takes" in page.inner_text("#matches")
    assert page.locator("#speed .chart path[transform]").count() == 12
    assert page.locator("#roofline .chart .rule").count() == 1
    for select in page.locator("select").all():
        for index in range(min(3, select.locator("option").count())):
            select.select_option(index=index)
    assert "NaN" not in page.inner_html("main")


def test_labels_stay_text(visit, fleet_page):
    page = visit(fleet_page)
    assert HOSTILE in page.inner_text("#software") and HOSTILE in page.inner_text("#results")
    assert page.locator("img").count() == 0


def test_the_heat_map_shows_the_slow_device_in_both_themes(visit, fleet_page):
    page = visit(fleet_page)
    # The rows are n0 to n3. h0 has no peer to be held against.
    pixel = """row => { const c = document.querySelector('canvas');
        const pen = new OffscreenCanvas(c.width, c.height).getContext('2d');
        pen.drawImage(c, 0, 0);
        return [...pen.getImageData(c.width - 4, c.height * (row + .2) / 4, 1, 1).data] }"""
    grounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        page.wait_for_selector("html.dark" if scheme == "dark" else "html:not(.dark)")
        (red, _, blue, _), usual = page.evaluate(pixel, 1), page.evaluate(pixel, 2)
        assert red > blue + 80 and abs(usual[0] - usual[2]) < 30
        grounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(grounds) == 2


def test_tables_sort_and_filter(visit, fleet_page):
    table = visit(fleet_page).locator("#results")
    table.locator("input").fill("N1:0")
    for _ in range(2):
        table.get_by_role("button", name="time, µs").click()
    times = [float(text) for text in table.locator("td:nth-child(3)").all_inner_texts()]
    assert len(times) == 6 and times == sorted(times, reverse=True)


def test_each_finding_and_result_has_a_command_that_works(visit, fleet_page, tmp_path, monkeypatch):
    page = visit(fleet_page)
    page.locator("#results tbody tr").first.click()
    assert page.locator(".finding").count() == page.locator(".finding code").count() > 2
    monkeypatch.chdir(tmp_path)
    for command in page.locator("code").all_text_contents():
        subprocess.run(["sh", "-n", "-c", command], check=True)
        program, *arguments = shlex.split(command.partition(" && ")[0])
        assert program == "gemm-runner" and call(*arguments).code in (0, 1)
    assert call("validate", *tmp_path.glob("*.yaml")).code == 0


def test_a_single_run_claims_no_more_than_it_knows(visit, tmp_path):
    log = write_log(tmp_path / "run.jsonl", results([10]))
    assert call("report", log, "-o", tmp_path / "page.html").code == 0
    text = visit(tmp_path / "page.html").inner_text("#verdict")
    assert text.count("Not judged") == 2 and "No regressions" not in text


def test_an_empty_log_gives_a_page_that_says_so(visit, tmp_path):
    (tmp_path / "run.jsonl").touch()
    assert call("report", tmp_path / "run.jsonl", "-o", tmp_path / "page.html").code == 3
    assert "Incomplete" in visit(tmp_path / "page.html").inner_text("h1")


def test_a_page_that_is_cut_down_keeps_the_failures(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(data, "MOST_RESULTS", 5)
    log = write_log(
        tmp_path / "a.jsonl", [*results([10] * 20), result(20, status="wrong", reason="off")]
    )
    assert call("report", log, "-o", tmp_path / "page.html").code == 1
    text = visit(tmp_path / "page.html").inner_text("#results")
    assert "wrong: off" in text and "of 21 results" in text


def test_a_log_is_never_replaced_by_the_page(tmp_path):
    log = write_log(tmp_path / "run.txt", results([10]))
    before = log.read_bytes()
    assert (call("report", log, "-o", log).code, log.read_bytes()) == (2, before)


def test_the_tables_give_wrong_calls_and_what_held_a_clock_down(visit, tmp_path):
    wrong = {"status": "wrong", "reason": "off", "calls_checked": 61319, "calls_wrong": 1207}
    hot = {"flags": ["throttled", "overheated"], "power_limit_w": 650.0}
    log = write_log(tmp_path / "a.jsonl", [result(0, **wrong), result(0, device=1, **hot)])
    assert call("report", log, "-o", tmp_path / "page.html").code == 1
    page = visit(tmp_path / "page.html")
    assert "61,319\t1,207\twrong: off" in page.inner_text("#results")
    devices = page.inner_text("#devices")
    assert "650\toverheated in 1" in devices and "throttled" not in devices
