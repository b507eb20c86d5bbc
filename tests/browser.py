"""Real Chromium, for the page and the report. Its headless shell takes half the CPU of the whole browser."""

import pytest

from tests.servers import require

FITS_THE_SCREEN = "document.documentElement.scrollWidth <= innerWidth"
# The shell believes in a mouse that rests in the top left corner, and returns to it after each tap.
_NO_MOUSE = """for (const name of ["mouseout", "mouseover"])
  addEventListener(name, (event) => event.clientX || event.clientY || event.stopPropagation(), true)"""


def touch_screen(browser, width, height, **options):
    context = browser.new_context(viewport={"width": width, "height": height}, has_touch=True, **options)
    context.add_init_script(_NO_MOUSE)
    context.set_default_timeout(60_000)
    return context


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = require("chromium-headless-shell", "chromium-headless-shell")
    with sync_playwright() as playwright:
        arguments = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=program, args=arguments)


@pytest.fixture
def page(browser):
    """A tab that keeps what it requested in `requested`, and fails the test on a script error."""
    page = browser.new_page(locale="en-GB")
    page.set_default_timeout(60_000)
    page.requested, errors = [], []
    page.on("request", lambda request: page.requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors
