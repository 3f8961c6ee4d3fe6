import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tasks.actions.crew import pause_client
from tests.browser.test_every_page import MARKUP
from tests.support.crew_runs import begin_step, new_run, running, take_step

pytestmark = pytest.mark.slow


def test_a_running_night_fits_a_phone_and_keeps_its_place_as_it_grows(fairway, serve, window):
    fairway("add", "--title", MARKUP, "--track", "shop")
    run = new_run()
    take_step(run, "T-1", cost_usd=1)
    take_step(run, "T-1", "review", "nothing", "reviewer-1", ending="crashed", detail=MARKUP)
    pause_client(run, "codex", None, MARKUP)
    begin_step(run, "T-1", "revise")

    with running():
        tabs = window(serve(), viewport={"width": 360, "height": 800})
        tab = tabs.context.new_page()
        for path in ("/reports/", "/agents/?zoom=1"):
            tabs.open(path, tab)
            tab.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
            assert Axe().run(tab, options={"preload": False}).response["violations"] == []
            assert tab.locator("main :is(img, script, x-y)").count() == 0
            assert tab.evaluate("document.documentElement.scrollWidth") == 360

        tab.locator(".lanes").evaluate("one => one.scrollLeft = -200")
        begin_step(run, "T-1", agent="builder-2")
        bars = tab.locator(".lanes [data-result=running]")
        expect(bars).to_have_count(2)
        assert tab.locator(".lanes").evaluate("one => one.scrollLeft") == -200
        bars.first.click()
        expect(tab.locator("h1")).to_have_text(MARKUP)
