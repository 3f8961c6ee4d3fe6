"""The system's Chromium, against real dashboards."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.fairway_site.serving import serve
from tests.support.proof import shop

__all__ = ["serve", "shop"]

expect.set_options(timeout=20_000)


# Not for the session: Playwright's event loop counts as running for as long as it is open.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if not path:
        pytest.skip("Chromium is not installed")
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        quiet = ["--disable-gpu", "--disable-background-networking", "--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)


class Window:
    """A browser's tabs on one dashboard. It keeps each error, and each request to elsewhere."""

    def __init__(self, browser, dashboard, **options):
        self.context = browser.new_context(base_url=dashboard.url, **options)
        self.problems = []
        self.context.on("weberror", lambda error: self.problems.append(str(error.error)))
        # A violation of the content security policy is a console error too.
        self.context.on(
            "console", lambda said: said.type == "error" and self.problems.append(said.text)
        )
        self.context.on(
            "request",
            lambda sent: sent.url.startswith(f"{dashboard.url}/") or self.problems.append(sent.url),
        )

    def open(self, path, tab=None):
        tab = tab or self.context.new_page()
        tab.goto(path)
        expect(tab.locator("#stream")).to_have_text("Live")
        return tab


@pytest.fixture
def window(browser):
    """Opens windows, in which nothing may have gone wrong by the end of the test."""
    opened = []

    def open_window(dashboard, **options):
        opened.append(Window(browser, dashboard, **options))
        return opened[-1]

    yield open_window
    problems = [problem for one in opened for problem in one.problems]
    for one in opened:
        one.context.close()
    assert problems == []
