import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.fairway_site.project import PAGES, PAGES_FROM_GIT, fill

pytestmark = pytest.mark.slow

MARKUP = "<img src=//example.com/x onerror=alert(1)><x-y>\"'></div><script>alert(1)</script>{{7}}"
# What a page's panels say once git has answered.
FROM_GIT = {"/tasks/PAY/": "1 forbidden", "/context/?type=lane&id=feat-pay": "Both sides"}
FROM_GIT |= {path: "pay(" for path in PAGES_FROM_GIT if "/diff/" in path}


def visit(window, path, tab):
    window.open(path, tab)
    if path in FROM_GIT:
        expect(tab.locator("main")).to_contain_text(FROM_GIT[path])


def test_every_page_passes_axe_in_both_themes(fairway, repo, serve, window):
    fill(fairway, repo)
    tabs, axe = window(serve(), viewport={"width": 1440, "height": 900}), Axe()
    tab = tabs.context.new_page()
    found = []
    for path in [*PAGES, *PAGES_FROM_GIT]:
        visit(tabs, path, tab)
        tab.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        tab.evaluate(axe.axe_script)
        for theme in ("light", "dark"):
            tab.emulate_media(color_scheme=theme)
            # Without `preload`, axe would fetch the stylesheet again.
            run = "axe.run({preload: false}).then(results => results.violations)"
            found += [
                (path, theme, one["id"], one["nodes"][0]["html"]) for one in tab.evaluate(run)
            ]
    assert found == []


def test_markup_in_every_text_field_is_shown_as_text_and_fits_a_phone(fairway, repo, serve, window):
    fill(fairway, repo, MARKUP)
    tabs = window(serve(), viewport={"width": 360, "height": 800})
    tab = tabs.context.new_page()
    for path in [*PAGES, *PAGES_FROM_GIT[:2]]:
        visit(tabs, path, tab)
        expect(tab.locator("main")).to_contain_text(MARKUP)
        assert tab.locator("main :is(img, script, x-y)").count() == 0, path
        assert tab.evaluate("document.documentElement.scrollWidth") == 360, path


def test_pages_work_by_keyboard_with_no_script(fairway, repo, serve, window):
    fill(fairway, repo, "Card payments")
    tab = window(serve(), java_script_enabled=False).context.new_page()
    tab.goto("/")
    for key in ("Tab", "Tab", "Tab", *"payments", "Enter"):
        tab.keyboard.press(key)
    expect(tab.locator("tbody tr")).to_have_count(5)

    tab.get_by_label("Track").select_option("shop")
    tab.get_by_role("button", name="Apply").press("Enter")
    expect(tab.locator("tbody tr")).to_have_count(2)  # PAY, and its child
    tab.locator("#task-PAY a").press("Enter")
    tab.get_by_role("link", name="Compare the branch with the boundary").press("Enter")
    expect(tab.locator("main")).to_contain_text("auth/keys.py")


def test_notes_read_in_their_own_direction_and_keep_to_their_own_room(fairway, serve, window):
    table = "|" + " a long heading |" * 12 + "\n|" + "-|" * 12 + "\n|" + " auth.py |" * 12
    fairway("add", "--title", "a" + "\u0301" * 200, "--notes", f"שלום Fairway עולם\n\n{table}")
    tab = window(serve(), viewport={"width": 360, "height": 800}).open("/tasks/T-1/")
    left_of = """(text, at) => {
        const range = new Range();
        range.setStart(text.firstChild, at);
        return range.getBoundingClientRect().left;
    }"""
    first, last = (tab.locator("#notes p").evaluate(left_of, at) for at in (1, 14))

    assert first > last
    assert tab.locator("#notes td").first.bounding_box()["height"] < 40
    assert tab.locator("#notes table").evaluate("one => one.scrollWidth > one.clientWidth")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    expect(tab.locator("h1")).to_have_css("overflow", "clip")


def test_the_picture_of_dependencies_runs_across_a_laptop_and_down_a_phone(fairway, serve, window):
    fairway("add", "--title", "Step")
    for number in range(1, 5):
        fairway("add", "--title", "Step", "--dependencies", f"T-{number}")
    tab = window(serve(), viewport={"width": 1280, "height": 720}).open("/tasks/T-3/")
    for width, columns, rows in ((1280, 5, 1), (360, 1, 5)):
        tab.set_viewport_size({"width": width, "height": 720})
        boxes = [box.bounding_box() for box in tab.locator(".node:visible").all()]
        assert [len({box[side] for box in boxes}) for side in "xy"] == [columns, rows]
        assert max(box["x"] + box["width"] for box in boxes) < width
