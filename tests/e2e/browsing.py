"""Chromium, and what is asked of every page in it."""

import contextlib
import shutil

import pytest
from harness import TOOLS

SCREENS = {"wide": {"width": 1200, "height": 900}, "narrow": {"width": 375, "height": 700}}


@pytest.fixture(scope="module")
def browser():
    # The recorder's tests also run in clean installs, which lack this.
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium") or "chromium", args=["--disable-quic"]
        )


@contextlib.contextmanager
def watched(browser, **options):
    """A page that must raise no error and open no dialog. That the server refused a request is not its error."""
    page, problems = browser.new_page(**options), []
    page.requested = []
    page.on("request", lambda request: page.requested.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda problem: problems.append(str(problem)))
    yield page
    page.close()
    assert [problem for problem in problems if "Failed to load resource" not in problem] == []


@pytest.fixture
def page(browser):
    with watched(browser, viewport=SCREENS["wide"]) as page:
        yield page


@pytest.fixture
def phone(browser):
    with watched(browser, viewport=SCREENS["narrow"], has_touch=True, is_mobile=True) as page:
        yield page


def faults(page):
    """What axe-core finds serious, light and dark, wide and narrow; and where the page is wider than its screen."""
    page.evaluate((TOOLS / "axe/node_modules/axe-core/axe.min.js").read_text())
    found = []
    for screen, size in SCREENS.items():
        page.set_viewport_size(size)
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
            violations = page.evaluate("axe.run({resultTypes: ['violations']}).then((found) => found.violations)")
            serious = [each for each in violations if each["impact"] in ("serious", "critical")]
            found += [(screen, scheme, each["id"], each["nodes"][0]["html"]) for each in serious]
        if page.evaluate("document.documentElement.scrollWidth") > size["width"]:
            found.append((screen, "too wide"))
    return found


def tab_to(page, target):
    """Gets there by the keyboard alone."""
    for _ in range(200):
        page.keyboard.press("Tab")
        if target.evaluate("(element) => element === document.activeElement"):
            return
    raise AssertionError(f"Tab does not reach {target}")
