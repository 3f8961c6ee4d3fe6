"""What was written while a clock was far ahead ages from when it was really written."""

from contextlib import contextmanager
from datetime import timedelta

import pytest

AHEAD = timedelta(days=400)


@pytest.fixture
def ahead(clock):
    @contextmanager
    def wrong_clock():
        clock.shift(AHEAD)
        yield
        clock.shift(-AHEAD)

    return wrong_clock


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("record handoff T-1 --to reviewer --payload x", "handoff"),
        ("route review T-1", "review_wait"),
        ("record completion-handback T-1 --to coordinator --next-action x", "completion_handback"),
        ("wait add --task T-1 --on CI --deadline 2h", "wait"),
        ("checkpoint record T-1 --summary x", "stale_checkpoint"),
        ("checkpoint record T-1 --summary x --target-close-by 2h", "stale_checkpoint"),
        ("checkpoint record T-1 --summary x --as builder", "stale_claim"),
        ("session upsert --role builder", "stale_claim"),
    ],
)
def test_it_turns_stale_in_the_usual_time(ahead, team, hours, command, kind):
    with ahead():
        team(*command.split())
    assert True not in team.plan("stale")
    hours(25)
    assert (kind, True, "2026-03-02T09:00:00Z") in team.plan("kind", "stale", "since")


def test_its_age_is_the_time_that_has_passed(ahead, team, hours):
    with ahead():
        team("record", "handoff", "T-1", "--to", "reviewer", "--payload", "x")
    hours(3)
    team("add", "--title", "Later")
    assert "on reviewer for 3h" in team.text("coordinator", "plan").out


def test_a_failed_delivery_is_tried_again(ahead, team, target, receiver, hours):
    target("reviewer", "webhook", "chat")
    team("route", "review", "T-1")
    receiver.answer = 500
    with ahead():
        team("coordinator", "tick", "--send", status=1)
    receiver.answer = 200
    hours(1)
    assert team.items("coordinator", "tick", "--send")[0]["outcome"] == "notification_delivered"
