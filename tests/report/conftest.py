import shutil
from types import SimpleNamespace

import pytest
from made_fleet import write_fleet

from support import call, lacking


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        lacking("chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )


@pytest.fixture(scope="session")
def window(browser):
    """Gives the window that has these options. A new one costs more than a test, so tests share it.

    Each test has a tab of its own, and the page stores nothing in the browser.
    """
    contexts = {}

    def window(**options):
        if repr(options) not in contexts:
            contexts[repr(options)] = browser.new_context(offline=True, **options)
            contexts[repr(options)].new_page()  # A window closes with its last tab.
        return contexts[repr(options)]

    return window


@pytest.fixture
def visit(window):
    """Opens a page. It must not fail, ask for anything or raise a dialog, then or later."""
    pages, faults = [], []

    def open_page(path, fragment="", **options):
        page = window(**options).new_page()
        pages.append(page)
        page.set_default_timeout(30_000)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on(
            "request", lambda sent: sent.url.startswith(path.as_uri()) or faults.append(sent.url)
        )
        page.goto(path.as_uri() + fragment)
        assert page.locator("body[data-ready]").count(), faults
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def page_of(visit, tmp_path):
    """Reports on some logs, and opens the page."""

    def open_report(logs, fragment="", **options):
        assert call("report", logs, "-o", tmp_path / "page.html").code in (0, 1, 3)
        return visit(tmp_path / "page.html", fragment, **options)

    return open_report


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """The ``logs``, the ``times`` and the ``page`` of 32 GPUs over 20 nights."""
    folder = tmp_path_factory.mktemp("fleet")
    times = write_fleet(folder / "logs")
    assert call("report", folder / "logs", "-o", folder / "page.html").code == 1
    return SimpleNamespace(logs=folder / "logs", times=times, page=folder / "page.html")
