"""The page by keyboard, on a phone and on paper."""

import re

from made_fleet import host_name
from made_logs import result, write_log

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
#: A4's 210 mm less the margins, in CSS pixels.
PAPER = {"viewport": {"width": 703, "height": 1000}, "color_scheme": "dark"}
#: Gives the words with digits that are drawn on two lines. A hyphen may end a line.
BROKEN_WORDS = """() => {
    const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    const broken = [];
    while (walker.nextNode()) {
        if (walker.currentNode.parentElement.closest("code, option, svg")) continue;
        for (const word of walker.currentNode.data.matchAll(/\\d[\\dx,.]*\\d/g)) {
            const range = new Range();
            range.setStart(walker.currentNode, word.index);
            range.setEnd(walker.currentNode, word.index + word[0].length);
            const lines = new Set([...range.getClientRects()].map((box) => box.top));
            if (lines.size > 1) broken.push(word[0]);
        }
    }
    return broken }"""
#: Gives the elements that reach past the sheet, or that would have to be scrolled.
CUT_OFF = """() => [...document.querySelectorAll("main *")].filter((node) =>
    node.getBoundingClientRect().right > innerWidth + 1 ||
    (getComputedStyle(node).overflow !== "visible" && node.scrollHeight > node.clientHeight + 1)
).map((node) => node.outerHTML.slice(0, 80))"""


def focused(page):
    return page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent")


def test_the_heat_map_works_by_keyboard(visit, fleet):
    page = visit(fleet.page)
    page.get_by_label("Colour").focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    cell = focused(page)
    assert cell.startswith(f"{host_name(0)}:1\n28672x16x4096")
    assert page.locator("#tip").is_visible() and page.text_content("#tip") == cell
    page.keyboard.press("Enter")
    assert page.inner_text("#detail h2").endswith(f"on {host_name(0)}:1")
    page.keyboard.press("Escape")
    assert page.locator("#detail").is_hidden() and focused(page) == cell
    page.keyboard.press("Tab")
    assert focused(page) == "Trends"


def test_on_a_phone_nothing_is_hidden_or_broken_and_taps_answer(visit, fleet):
    page = visit(fleet.page, **PHONE)
    page.locator("nav a", has_text="Trends").tap()
    box = page.locator("#trends h2").bounding_box()
    on_top = f"document.elementFromPoint({box['x'] + 5}, {box['y'] + 5}).textContent"
    assert box["y"] < 60 and page.evaluate(on_top) == "Trends"
    page.locator("#trends .chart").tap()
    assert page.locator("#tip").is_visible() and "µs" in page.inner_text("#tip")
    cell = page.locator("#map td.failed a")
    assert min(cell.bounding_box()[side] for side in ("width", "height")) >= 23
    cell.tap()
    assert "17 elements are out of tolerance" in page.inner_text("#detail .facts")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate(BROKEN_WORDS) == []


def test_on_paper_it_is_light_and_whole(page_of, tmp_path):
    counts = {"calls": 1000, "calls_checked": 1_000_000, "label": "70B gate_up weight gradient"}
    wrong = {"status": "wrong", "reason": "17 elements are off " * 5, "calls_wrong": 1000}
    for night in range(2):
        for host in range(3):
            rows = [result(index, 1000.0 + index, **counts) for index in range(52)]
            rows += [result(index, **counts, **wrong) for index in range(52, 60)]
            write_log(
                tmp_path / f"logs/{night}{host}.jsonl", rows, host=host_name(host), night=night
            )
    for number in range(8):
        (tmp_path / f"logs/empty{number}.jsonl").touch()
    page = page_of(tmp_path / "logs", f"#device={host_name(0)}:0", **PAPER)
    page.emulate_media(media="print")
    page.wait_for_function("() => printing")
    assert page.evaluate(CUT_OFF) == [] and page.evaluate(BROKEN_WORDS) == []
    assert page.locator("#map thead th").count() == 60
    assert page.locator("#results tbody tr").count() == 180
    assert page.locator(".finding:visible").count() == page.locator(".finding").count() > 6
    colours = page.evaluate(
        "(({ color, background }) => [color, background])(getComputedStyle(document.body))"
    )
    ink, paper = (int(re.search(r"\d+", colour)[0]) for colour in colours)
    assert ink < 60 and paper == 255
