"""Reviewing on the diff page, in Chromium."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.proof import APP

pytestmark = pytest.mark.slow

DIFF = "/tasks/T-1/diff/"
AWKWARD = 'It\'s "wrong": $(touch pwned) `id` \\n !!\nA second line\\'


@pytest.fixture
def tabs(shop, serve, window):
    shop.start()
    shop.submit({"src/app.py": APP.replace("line 15\n", "fifteen\n"), "src/it's.py": "a\nb\n"})
    return window(serve(), permissions=["clipboard-read", "clipboard-write"])


def line(tab, path, number):
    return tab.locator(f'[data-path="{path}"] tr[data-line="{number}"]')


def below(tab, path, number):
    return tab.locator(f'[data-path="{path}"] tr[data-line="{number}"] + tr')


def comment(tab, path, number, text):
    line(tab, path, number).locator(".code").last.click()
    tab.keyboard.insert_text(text)


def run_copied(tab, shop, shell="sh"):
    tab.get_by_role("button", name="Copy the command").click()
    command = tab.evaluate("navigator.clipboard.readText()")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        [shell, "-c", command],
        cwd=shop.main.path,
        env=os.environ | {"PATH": path},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("view", "shell"), [("unified", "sh"), ("split", "bash")])
def test_two_comments_become_one_command_and_then_findings_at_their_lines(shop, tabs, view, shell):
    sent = []
    tabs.context.on("request", lambda request: sent.append(request.url + (request.post_data or "")))
    tab = tabs.open(f"{DIFF}?view={view}")
    comment(tab, "src/app.py", 15, AWKWARD)
    comment(tab, "src/it's.py", 2, "--approve")
    tab.get_by_role("button", name="Finish your review").click()
    tab.get_by_label("A comment on the whole").fill("@builder two things")
    assert not [one for one in sent if "wrong" in one or "things" in one]

    run_copied(tab, shop, shell)

    expect(below(tab, "src/app.py", 15).locator(".text")).to_have_text(AWKWARD)
    expect(below(tab, "src/it's.py", 2).locator(".text")).to_have_text("--approve")
    expect(tab.locator("tr.draft")).to_have_count(0)
    detail = shop("show T-1")
    assert [(one["path"], one["line"], one["text"]) for one in detail["findings"]] == [
        ("src/app.py", 15, AWKWARD),
        ("src/it's.py", 2, "--approve"),
    ]
    [review] = detail["reviews"]
    assert (review["verdict"], review["reason"]) == ("changes", "@builder two things")
    assert not (shop.main.path / "pwned").exists()


def test_drafts_and_ticks_survive_a_reload_and_a_newer_round_is_only_announced(shop, tabs):
    read = shop.task()["commit"]
    tab = tabs.open(DIFF)
    tab.get_by_role("link", name="Show 11 unchanged lines").click()
    comment(tab, "src/app.py", 2, "On a line that was folded")
    tab.locator("#files .tick").last.click()

    shop.tree.commit({"src/app.py": "Rewritten\n", "src/it's.py": "c\n"})
    shop.builder("submit")
    expect(tab.locator("#news")).to_contain_text("Round 2 has been submitted")
    expect(line(tab, "src/app.py", 15)).to_contain_text("fifteen")
    tab.reload()

    expect(below(tab, "src/app.py", 2).locator("textarea")).to_have_value(
        "On a line that was folded"
    )
    expect(tab.locator("#viewed")).to_have_text("1 of 2 viewed")
    tab.get_by_role("button", name="Finish your review").click()
    tab.get_by_label("Approve").check()
    tab.locator("#review").get_by_role("button", name="Copy the command").click()
    expect(tab.locator("#gathered")).to_contain_text(f"--approve --commit {read[:12]}")
    tab.keyboard.press("Escape")

    tab.get_by_role("link", name="Read what changed").click()
    expect(line(tab, "src/app.py", 1)).to_contain_text("Rewritten")
    expect(tab.locator("#viewed")).to_have_text("0 of 2 viewed")
    expect(tab.locator("#other-drafts")).to_contain_text(read[:12])


def test_the_keyboard_moves_between_files_and_lines_and_axe_is_clean(shop, tabs):
    shop("review T-1 --changes --at src/app.py:14 Why", role="reviewer")
    tab = tabs.open(DIFF)
    files = tab.locator(".file")
    expect(tab.locator("table.diff")).to_have_count(2)
    for key, reached in (("j", 0), ("j", 1), ("k", 0)):
        tab.keyboard.press(key)
        expect(files.nth(reached)).to_be_focused()
    tab.locator(".code.removed").focus()
    tab.keyboard.press("Enter")
    expect(tab.locator("tr.draft")).to_contain_text("Your comment on the removed line 15")
    expect(tab.locator("#drafted")).to_be_hidden()
    tab.keyboard.type("keep j and k")
    tab.get_by_role("button", name="Finish your review").click()
    expect(tab.locator("#gathered")).to_contain_text(
        "--at src/app.py:15 'On the removed line 15: keep j and k'"
    )

    tab.evaluate(Axe().axe_script)
    for theme in ("light", "dark"):
        tab.emulate_media(color_scheme=theme)
        assert tab.evaluate("axe.run({preload: false}).then(found => found.violations)") == []


def test_the_first_card_is_above_the_fold(shop, serve, window):
    shop.start("--acceptance", "It is quick", "--acceptance", "It is right")
    shop.tree.commit({"src/a.py": "a\n"})
    shop.builder("submit --summary 'Adds a file'")
    shop.tree.commit({"src/a.py": "b\n"})
    tab = window(serve(), viewport={"width": 1280, "height": 720}).open("/tasks/T-1/")

    for text in (
        "It is right",
        "Adds a file",
        "tests has not run",
        "has moved on",
        "Review the change",
    ):
        expect(tab.locator("#verdict").get_by_text(text)).to_be_in_viewport(ratio=1)


def test_a_phone_shows_an_open_question_and_the_warnings_at_once(shop, serve, window):
    shop.submitted("--target-paths", "docs/")
    shop.builder("ask T-1 --option Cards --option Cash --option Both", "Which of them? " * 20)
    tab = window(serve(), viewport={"width": 390, "height": 664}).open("/tasks/T-1/")

    expect(tab.locator("#verdict li", has_text="outside its paths")).to_be_in_viewport()
    expect(tab.locator(".asking")).to_be_in_viewport(ratio=1)
    tab.locator(".asking").click()
    expect(tab.locator("#questions .command").first).to_be_in_viewport()


def test_an_open_diff_keeps_its_readers_domain_and_stays_live_as_its_task_closes(shop, tabs):
    shop("update T-1 --review-domains reviewer,security")
    shop("review T-1 --changes -m More", role="security")
    shop.submit({"src/more.py": "more\n"})
    tab = tabs.open(DIFF)
    tab.get_by_role("button", name="Finish your review").click()
    tab.get_by_label("Approve").check()
    tab.locator("[name=domain]:is(select)").select_option("reviewer")
    tab.keyboard.press("Escape")
    tab.get_by_role("link", name="Since my review (security)").click()
    expect(tab.locator("#gathered code")).to_contain_text("--domain security")

    shop("set-status T-1 cancelled")
    expect(tab.locator("#news")).to_contain_text("takes no more reviews")
    expect(tab.locator(".brief")).to_be_hidden()
    expect(tab.get_by_role("button", name="Finish your review")).to_be_hidden()
    expect(tab.locator("#stream")).to_have_text("Live")
