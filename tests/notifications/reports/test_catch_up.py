import re
from datetime import timedelta

import pytest
from django.test import Client

from tests.fairway_site.conftest import read
from tests.support.proof import shop

__all__ = ["read", "shop"]


def told(summary, name):
    return [(item["task_id"], item["text"]) for item in summary[name]["items"]]


@pytest.mark.slow
def test_it_names_each_task_with_its_reason(clock, shop, read):
    shop("add OLD --title 'From yesterday'")
    question = shop("ask OLD 'Still wanted?'")["id"]
    clock.shift(timedelta(hours=13))
    shop.approved()
    landed = shop.merge()[:12]
    shop("sync")
    shop.start(task="T-2", branch="back")
    shop.submit({"src/two.py": "two\n"}, task="T-2")
    shop("record review T-2 --verdict changes --reason 'No test'", role="reviewer")
    shop.start(task="T-3", branch="failing").commit({"src/bug.py": "BUG\n"})
    shop.builder("check T-3", status=1)
    shop.builder("record evidence T-3 --command-text 'sh test.sh' --result pass")
    shop.builder("checkpoint record T-3 --summary 'One test left'")
    shop("add T-4 --title Skipped")
    shop("set-status T-4 done --override --reason 'Done by hand'")

    summary = shop("catch-up")
    assert [(row["kind"], row["id"]) for row in summary["decisions"]["items"]] == [
        ("question", question)
    ]
    assert told(summary, "landed") == [("T-1", f"in {landed}, by a merge. It is done.")]
    assert told(summary, "sent_back") == [("T-2", "reviewer asked for changes: No test")]
    assert told(summary, "failed") == [("T-3", "`sh test.sh` failed: Exit status 1.")]
    assert told(summary, "overridden")[0][1].endswith(": Done by hand")
    assert [task for task, _text in told(summary, "added")] == ["T-4", "T-3", "T-2", "T-1"]
    assert dict(told(summary, "under_way")) == {
        "T-2": "builder has it back to mend",
        "T-3": "builder is on it: One test left",
    }
    assert told(summary, "closed") == []
    for shown in (shop.say("catch-up").out, read("/catch-up/")):
        places = [
            shown.index(word)
            for word in ("Still wanted?", landed, "No test", "Done by hand", "One test left")
        ]
        assert places == sorted(places)

    assert shop("catch-up --since 2d")["added"]["total"] == 5
    assert [row["task_id"] for row in shop.builder("catch-up")["decisions"]["items"]] == ["T-2"]


@pytest.mark.slow
def test_work_is_in_review_only_until_it_is_approved(shop):
    shop.submitted()
    assert told(shop("catch-up"), "under_way") == [("T-1", "builder has it in review")]
    shop("record review T-1 --verdict approve", role="reviewer")
    [(_task, text)] = told(shop("catch-up"), "under_way")
    assert text == "it is approved, and waits to be merged"


def test_what_was_put_right_is_no_failure_and_a_silent_holder_is_not_at_work(clock, team, hours):
    for result in ("fail", "pass"):
        team("record", "evidence", "T-1", "--command-text", "make", "--result", result)
    hours(13)
    summary = team("catch-up", "--since", "1d")
    assert told(summary, "failed") == []
    assert told(summary, "under_way") == [("T-1", "builder has gone quiet")]
    assert [row["kind"] for row in summary["stuck"]["items"]] == ["stale_claim"]


def test_a_long_section_still_names_the_rest(fairway):
    for number in range(8):
        fairway("add", "--title", f"Task {number}")
    assert "and 3 more: T-3, T-2, T-1" in fairway.text("catch-up").out


@pytest.mark.parametrize("since", ["yesterday-ish", "2999-01-01"])
def test_a_bad_time_is_refused(fairway, read, since):
    assert since in fairway.refused("catch-up", "--since", since, status=2)["message"]
    assert since in read(f"/catch-up/?since={since}", 400)


@pytest.mark.slow
def test_the_page_starts_from_this_browsers_last_visit(fairway, hours):
    browser = Client()

    def added(path="/catch-up/", client=browser, **headers):
        hours(1)
        return re.findall(r'href="/tasks/(T-\d)/"', client.get(path, headers=headers).text)

    fairway("add", "--title", "Before")
    assert added() == ["T-1"]
    hours(20)
    fairway("add", "--title", "Overnight")
    hours(20)
    assert added() == ["T-2"]
    assert added(hx_request="true") == ["T-2"]  # The open page keeps what it showed.
    assert added("/catch-up/?since=7d") == ["T-2", "T-1"]
    assert added() == added(client=Client()) == []
    for cookie in browser.cookies.values():
        cookie.set(cookie.key, "nan_1e99", "nan_1e99")
    assert added() == []
