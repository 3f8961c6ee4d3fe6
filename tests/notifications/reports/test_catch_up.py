from datetime import timedelta

import pytest

from tasks.actions.crew import end_run
from tasks.models.crew import Ended
from tests.fairway_site.conftest import read
from tests.support.crew_runs import new_run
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


def test_the_text_says_since_when_only_if_something_has_happened(fairway):
    assert "Since" not in fairway.text("catch-up").out
    fairway("add", "--title", "New")
    assert "(12h ago)\n\nAdded\n  T-1 New" in fairway.text("catch-up").out


@pytest.mark.parametrize("since", ["yesterday-ish", "2999-01-01"])
def test_a_bad_time_is_refused(fairway, read, since):
    assert since in fairway.refused("catch-up", "--since", since, status=2)["message"]
    assert since in read(f"/catch-up/?since={since}", 400)


def test_another_message_does_not_make_a_failed_one_good(clock, team, receiver, target, hours):
    def failed_after_a_tick(answer):
        receiver.answer = answer
        team.text("coordinator", "tick", "--send")
        return told(team("catch-up"), "failed")

    target("reviewer", "webhook", "chat")
    team("ask", "T-1", "Is it safe?", "--to", "reviewer", "--as", "builder")
    [failure] = failed_after_a_tick(500)
    handoff = team("record", "handoff", "T-1", "--to", "reviewer", "--payload", "Hello")
    team.notify("notification_delivered", "--handoff-id", handoff["id"])
    assert told(team("catch-up"), "failed") == [failure]
    hours(2)
    assert failed_after_a_tick(200) == []


def test_a_question_to_another_is_no_decision_and_is_stuck_if_no_agent_takes_it(team):
    team("ask", "T-1", "Is it safe?", "--to", "security", "--as", "builder")
    summary = team("catch-up")
    assert [summary[part]["total"] for part in ("decide", "decisions", "stuck")] == [0, 0, 0]
    assert team("catch-up", "--as", "security")["decide"]["total"] == 1
    end_run(new_run(), Ended.NEEDS_PERSON, "No agent can take T-1 any further.")
    assert [row["text"] for row in team("catch-up")["stuck"]["items"]] == ["Is it safe?"]


@pytest.mark.parametrize(
    ("section", "close"), [("closed", "cancelled"), ("overridden", "done --override --reason Why")]
)
def test_a_task_that_was_reopened_is_not_listed_as_closed(team, section, close):
    team("set-status", "T-1", *close.split())
    assert team("catch-up")[section]["total"] == 1
    team("set-status", "T-1", "todo", "--reopen")
    assert [team("catch-up")[name]["total"] for name in ("closed", "overridden")] == [0, 0]
