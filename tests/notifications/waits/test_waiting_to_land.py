"""What the plan, `next`, the briefs and the pages say of approved work that `land` will take."""

import pytest

from tests.support.night import Builder
from tests.support.paste import acting, paste
from tests.support.proof import shop

__all__ = ["shop"]
pytestmark = pytest.mark.slow


def rows(shop):
    return {row["task_id"]: row for row in shop("coordinator plan")["items"]}


def test_a_stack_is_one_thing_to_do_until_its_base_is_sent_back(shop):
    builder = Builder(shop, "one")
    shop("add T-1 --title Base")
    shop("add T-2 --title Top --depends-on T-1")
    builder.build("T-1")
    assert "build on T-1 before a test of the queue: fairway queue test" in builder("next")["text"]
    assert paste(acting(rows(shop)["T-1"])[1]) == 0
    builder.build("T-2")
    brief = shop("review T-2", role="reviewer")["text"]
    assert ("It builds on T-1, which is not on main yet" in brief, "FAIL" in brief) == (True, False)
    assert "builds_on        T-1" in shop.say("show T-2").out
    assert "The queue has yet to test T-2." in shop.say("coordinator plan").out

    shop("queue test")
    shop("inbox")

    assert [(row["kind"], row["command"]) for row in rows(shop).values()] == [
        ("awaiting_merge", "fairway land T-1"),
        ("awaiting_merge", "fairway land T-2"),
    ]
    plan = shop.say("coordinator plan").out
    assert (plan.count("awaiting_merge"), "2 tasks are ready to land" in plan) == (1, True)
    assert [row["command"] for row in shop("catch-up")["decisions"]["items"]] == ["fairway land"]
    idle = builder("next")["text"]
    assert ("T-2 waits for the coordinator to merge" in idle, "queue" in idle) == (True, False)

    shop("review T-1 --changes -m No", role="reviewer")

    top = rows(shop)["T-2"]
    assert ("it waits for T-1, which cannot land yet" in top["text"], acting(top)) == (True, [])


def test_a_rejection_in_a_domain_that_is_not_required_holds_a_task_until_it_is_decided(shop):
    shop.approved()
    shop("record review T-1 --verdict reject --reason No", role="security")
    [row] = shop("coordinator plan")["items"]
    assert (row["kind"], shop.doubts()) == ("escalated", {"reviews": "fail"})
    assert [item["held_by"] for item in shop("land", status=1)["left"]] == [["reviews"]]

    assert paste(row["command"]) == 0

    assert paste(acting(rows(shop)["T-1"])[0]) == 0
    assert shop.task()["status"] == "done"


def test_the_queue_says_that_it_has_escalated_a_task(shop, configure):
    configure("[coordinator]\nmax_rounds = 1\n")
    shop.approved(files={"src/new.py": "CLASH\n"})
    shop.main.commit({"test.sh": "! grep -r CLASH src\n"})
    said = shop.say("queue test").out
    assert ("T-1 is escalated: " in said, "its holder" in said) == (True, False)
