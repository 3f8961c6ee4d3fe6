import re
import signal

import pytest
from playwright.sync_api import expect

from tasks.actions.edit import add_task
from tasks.store.connection import last_event_id
from tasks.workspace.actors import Actor
from tests.fairway_site.project import run


@pytest.fixture
def dashboard(serve):
    return serve()


@pytest.fixture
def tabs(dashboard, window):
    return window(dashboard, permissions=["clipboard-read", "clipboard-write"])


def set_hidden(tab, hidden):
    """A headless browser shows all its tabs."""
    tab.evaluate(
        """hidden => {
            Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
            document.dispatchEvent(new Event("visibilitychange"));
        }""",
        hidden,
    )


@pytest.mark.slow
def test_a_write_appears_and_leaves_scroll_focus_and_a_half_typed_search(fairway, tabs):
    for title in ["Tax"] + ["Shipping rates"] * 40:
        add_task(Actor(), {"title": title})
    tab = tabs.open("/tasks/?sort=id")
    search = tab.get_by_label("Search tasks")
    search.press_sequentially("shipp")
    expect(tab.locator("tbody tr")).to_have_count(40)
    assert tab.url.endswith("/tasks/?q=shipp&sort=id")
    search.press("ArrowLeft")
    tab.evaluate("scrollTo(0, 400)")

    fairway("add", "--title", "Shipping labels")

    expect(tab.locator("#task-T-42")).to_contain_text("Shipping labels")
    expect(search).to_be_focused()
    assert search.evaluate("field => [field.value, field.selectionStart]") == ["shipp", 4]
    assert tab.evaluate("scrollY") == 400


@pytest.mark.slow
def test_a_write_leaves_the_selection_open_details_and_a_focused_button(fairway, tabs):
    fairway("add", "--title", "Pay", "--notes", "Keep this selected", "--acceptance", "word " * 200)
    tab = tabs.open("/tasks/T-1/")
    tab.locator("#acceptance summary").click()
    copy = tab.locator("#verdict button.copy")
    copy.click()
    assert tab.evaluate("navigator.clipboard.readText()") == "fairway claim T-1"
    tab.locator("#notes p").evaluate("text => getSelection().selectAllChildren(text)")

    run(fairway, "record evidence T-1 --command-text 'make check' --result pass")

    expect(tab.locator("#evidence")).to_contain_text("make check")
    expect(tab.locator("#acceptance details")).to_have_attribute("open", "")
    expect(copy).to_be_focused()
    assert tab.evaluate("getSelection().toString()") == "Keep this selected"


@pytest.mark.slow
def test_a_wait_turns_stale_on_an_open_page_with_no_write(fairway, configure, tabs):
    configure('[coordinator]\nnotification_ack_timeout = "4s"')
    tab = tabs.open("/review-waits/")
    run(fairway, "add --title Pay\nroute review T-1")
    written = last_event_id()

    expect(tab.locator("tbody .badge")).to_have_text("Pending")
    expect(tab.locator("tbody .badge")).to_have_text("Stale")
    assert last_event_id() == written


@pytest.mark.slow
def test_a_burst_of_writes_causes_one_refresh(fairway, tabs, tmp_path):
    (tmp_path / "tasks.csv").write_text("id,title\n" + "".join(f"B-{n},Many\n" for n in range(30)))
    tab = tabs.context.new_page()
    # The page's timers wait, so that how busy this machine is cannot split the burst.
    tab.clock.install(time=0)
    tab.clock.pause_at(1)
    refreshes = []
    tab.on("request", lambda sent: sent.resource_type == "fetch" and refreshes.append(sent.url))
    with tab.expect_response("**/events*"):
        tab.goto("/tasks/")
    tab.evaluate("heard = 0; new BroadcastChannel('stream').onmessage = () => heard++; null")

    fairway("import", tmp_path / "tasks.csv")
    while tab.evaluate("heard") < 30:
        tab.wait_for_timeout(20)
    tab.clock.run_for(2000)

    expect(tab.locator("tbody tr")).to_have_count(30)
    assert len(refreshes) == 1


@pytest.mark.slow
def test_the_page_recovers_after_a_restart_and_after_a_503(fairway, workspace, dashboard, tabs):
    tab = tabs.open("/tasks/")
    offline = tab.locator(".offline")

    dashboard.stop()
    expect(offline).to_be_visible()
    fairway("add", "--title", "Added meanwhile")
    dashboard.start()
    expect(tab.locator("tbody")).to_contain_text("Added meanwhile")
    expect(offline).to_be_hidden()

    workspace.config_path.write_text("[half")
    tab.get_by_label("Search tasks").fill("added")
    expect(offline).to_be_visible()
    expect(tab.locator("tbody")).to_contain_text("Added meanwhile")
    workspace.config_path.write_text("")
    expect(offline).to_be_hidden()
    fairway("add", "--title", "Added afterwards")
    expect(tab.locator("tbody")).to_contain_text("Added afterwards")

    tabs.problems = [one for one in tabs.problems if "Failed to load resource" not in one]


@pytest.mark.slow
def test_ten_tabs_work_at_once_and_a_hidden_one_catches_up(fairway, tabs):
    first, *others = [tabs.open("/tasks/") for _ in range(10)]
    with first.expect_event("requestfailed", lambda request: "/events" in request.url):
        set_hidden(first, True)

    fairway("add", "--title", "For everyone")

    for tab in others:
        expect(tab.locator("main")).to_contain_text("For everyone")
    expect(first.locator("main")).to_contain_text("No tasks yet")
    set_hidden(first, False)
    expect(first.locator("main")).to_contain_text("For everyone")


@pytest.mark.slow
def test_a_page_names_a_typo_in_the_config_and_notices_a_suspended_server(
    workspace, dashboard, tabs
):
    tab = tabs.open("/tasks/")
    state = tab.locator("#stream")

    workspace.config_path.write_text("[gates]\nstrict = 3")
    expect(tab.locator(".offline")).to_contain_text(re.compile("config cannot be read.*strict"))
    expect(state).to_have_text("Not updating")
    workspace.config_path.write_text("")
    expect(state).to_have_text("Live")

    dashboard.process.send_signal(signal.SIGSTOP)
    try:
        expect(state).to_have_text("Offline")
    finally:
        dashboard.process.send_signal(signal.SIGCONT)
    expect(state).to_have_text("Live")
    tabs.problems = [one for one in tabs.problems if "Failed to load resource" not in one]


@pytest.mark.slow
def test_a_filters_choices_follow_the_store_and_keep_what_was_chosen(fairway, tabs):
    run(fairway, "add --title Pay --tag money\nadd --title Ship")
    tab = tabs.open("/tasks/")
    tags = tab.get_by_label("Tag")
    tags.select_option("money")
    expect(tab.locator("tbody tr")).to_have_count(1)

    run(fairway, "add --title Tax --tag law --track legal")

    expect(tags.locator("option")).to_have_text(["Any tag", "law", "money"])
    expect(tab.get_by_label("Track")).to_be_visible()
    expect(tags).to_have_value("money")
    assert tab.url.endswith("/tasks/?tag=money")


@pytest.mark.slow
@pytest.mark.parametrize("path", ["/", "/notifications/", "/board/", "/review-waits/"])
def test_focus_stays_on_a_row_that_changes(fairway, tabs, path):
    run(fairway, "add --title Pay\nroute review T-1\nadd --title Tax\nroute review T-2")
    tab = tabs.open(path)
    link = tab.locator('main a[href="/tasks/T-2/"]').first
    link.focus()

    run(fairway, "record review T-2 --reviewer reviewer --verdict changes --reason No")
    run(fairway, "set-status T-2 in_progress\nupdate T-2 --title Changed")

    expect(link).to_contain_text("Changed")
    expect(tab.locator(":focus")).to_have_attribute("href", "/tasks/T-2/")


@pytest.mark.slow
def test_hidden_tabs_count_questions_in_their_titles_with_no_stream(fairway, tabs):
    run(fairway, "add --title Pay\nclaim T-1 --as builder")
    tabs.context.clock.install()
    first, second = tabs.open("/tasks/"), tabs.open("/tasks/T-1/")
    set_hidden(second, True)
    with first.expect_event("requestfailed", lambda request: "/events" in request.url):
        set_hidden(first, True)
    asked = []
    tabs.context.on("request", lambda sent: asked.append(sent.url.rpartition("/")[2]))

    question = run(fairway, "ask T-1 Why --to reviewer --as builder\nask T-1 Which --as builder")
    tabs.context.clock.run_for(10_000)

    expect(first).to_have_title(re.compile(r"^\(1\) Tasks"))
    expect(second).to_have_title(re.compile(r"^\(1\) T-1 Pay"))
    assert set(asked) == {"attention"}
    fairway("answer", question["id"], "That one")
    set_hidden(first, False)
    expect(first).to_have_title(re.compile("^Tasks"))


@pytest.mark.slow
def test_an_error_in_a_panel_is_not_called_being_offline(fairway, tabs):
    run(fairway, "add --title Pay\nclaim T-1")
    tab = tabs.context.new_page()
    tab.route("**/gates/", lambda route: route.fulfill(status=500, content_type="text/html"))
    tab.goto("/tasks/T-1/")

    expect(tab.locator(".offline")).to_contain_text("The dashboard met an error")
    expect(tab.locator("#stream")).to_have_text("Not updating")
    tabs.problems = [one for one in tabs.problems if "Failed to load resource" not in one]
