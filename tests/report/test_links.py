"""What a reader chooses lives in the URL."""

from made_logs import result, write_log

from support import call


def is_in_view(page, locator):
    return 0 <= locator.bounding_box()["y"] < page.viewport_size["height"]


def test_every_choice_survives_a_reload_a_link_and_going_back(visit, fleet):
    page = visit(fleet.page)

    def seen(page):
        fields = page.eval_on_selector_all("input, select", "all => all.map((one) => one.value)")
        return page.inner_text("main"), fields, page.get_attribute("html", "class") or ""

    steps = [
        lambda: page.click("#theme"),
        lambda: page.locator("#hardware").get_by_role("button", name="Command").first.click(),
        lambda: page.get_by_label("Colour").select_option("Time against earlier nights"),
        lambda: page.locator("#map tbody td a").first.click(),
        lambda: page.locator("#trends select").select_option(index=2),
        lambda: page.locator("#results").get_by_role("button", name="TFLOPS").click(),
        lambda: page.locator("#results input").press_sequentially("02:1"),
    ]
    states = [seen(page)]
    for step in steps:
        step()
        assert seen(page) not in states
        states.append(seen(page))
    shared = visit(fleet.page, "#" + page.url.partition("#")[2])
    assert seen(shared) == states[-1] and is_in_view(shared, shared.locator("#results"))
    page.reload()
    for state in reversed(states):
        assert seen(page) == state
        if state is not states[0]:
            page.go_back()


def test_a_findings_link_opens_it_even_on_the_next_nights_page(visit, tmp_path):
    def report(night, first_wrong):
        for host in range(24):
            keys = {"status": "wrong", "reason": "off"} if first_wrong <= host < 10 else {}
            log = tmp_path / f"{night}/{host}.jsonl"
            write_log(log, [result(0, **keys)], host=f"n{host}", night=night)
        assert call("report", tmp_path / f"{night}", "-o", tmp_path / f"{night}.html").code == 1
        return tmp_path / f"{night}.html"

    finding = visit(report(0, 2)).locator(".finding", has_text="n9:0")
    link = finding.locator("a", has_text="Link").get_attribute("href")
    page = visit(report(1, 0), link)
    opened = page.locator(".finding.open")
    assert "n9:0" in opened.inner_text() and opened.locator("code").is_visible()
    assert is_in_view(page, opened) and page.locator("#gone").is_hidden()


def test_a_link_to_what_the_page_lacks_says_so(visit, fleet):
    page = visit(fleet.page, "#finding=f-0&device=<b>n99:0&results.sort=%22]&map.down=x&map.view=%")
    assert "The link names <b>n99:0" in page.inner_text("#detail")
    assert page.locator("#gone").is_visible() and page.locator("#map tbody tr").count() == 32
