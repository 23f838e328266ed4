"""Headless Chromium, for the tests and benchmarks of both pages."""

import shutil
from contextlib import contextmanager

import pytest

CHROMIUM_PATH = shutil.which("chromium") or shutil.which("chromium-browser")
PHONE_VIEWPORT = {"width": 360, "height": 740}
WCAG_AA_TAGS = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]


@contextmanager
def start_chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM_PATH)


# Playwright owns this thread's event loop, so it must stop before other tests run.
@pytest.fixture(scope="module")
def chromium():
    if not CHROMIUM_PATH:
        pytest.skip("Chromium is not installed")
    with start_chromium() as browser:
        yield browser


@pytest.fixture
def tab(chromium):
    """A page that fails the test on a script error, dialog, CSP violation or remote request."""
    errors = []

    def check_request(request):
        if not request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")):
            errors.append(request.url)

    def check_message(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    with chromium.new_context() as context:
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("dialog", lambda dialog: errors.append(dialog.message))
        context.on("request", check_request)
        context.on("console", check_message)
        yield context.new_page()
    assert not errors


def list_accessibility_violations(page):
    """Return axe's violations of WCAG 2.2 AA on `page`, each with the HTML of its first element."""
    from axe_playwright_python.sync_playwright import Axe

    options = {"runOnly": WCAG_AA_TAGS, "resultTypes": ["violations"]}
    violations = Axe().run(page, options=options).response["violations"]
    return [f"{item['id']}: {item['nodes'][0]['html']}" for item in violations]


def move_focus_to(page, locator):
    """Press Tab until `locator` has the focus."""
    locator.wait_for()
    for _ in range(200):
        if locator.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"the keyboard cannot reach {locator}")


def is_within_phone_width(page):
    page.set_viewport_size(PHONE_VIEWPORT)
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]


def is_visible_without_scrolling(locator):
    """Return whether `locator` is fully visible without scrolling."""
    return locator.evaluate(
        "element => { const box = element.getBoundingClientRect();"
        " return box.top + scrollY >= 0 && box.bottom + scrollY <= innerHeight; }"
    )


def get_legend_shapes(page, legend="LEGEND"):
    """Return the shape and fill of each entry of `legend`, ignoring its colour."""
    shape_of = "([shape, classes]) => shape + classes.includes('hollow')"
    return page.evaluate(f"async () => Object.values({legend}).map({shape_of})")
