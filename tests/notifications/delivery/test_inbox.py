import json
import shlex

import pytest

from notifications.delivery.inbox import open_inbox
from tasks.workspace.actors import Actor
from tests.support.cli import finish, spawn


def inbox(team, role, *more):
    return team.columns(["inbox", "--as", role, *more], "kind", "text")


def test_a_review_request_is_shown_once_and_that_is_delivery_proof(team):
    team("route", "review", "T-1")
    assert inbox(team, "builder") == []
    assert inbox(team, "reviewer") == [("review_request", "Review T-1 at aaaa111.")]
    assert inbox(team, "reviewer") == []
    assert team.notifications("state", "provider") == [("notification_delivered", "inbox")]
    assert team.verdict() == ("pending", "await_review")
    team("route", "review", "T-1")
    assert len(inbox(team, "reviewer")) == 1


def test_peeking_records_nothing(team):
    team("route", "review", "T-1")
    assert inbox(team, "reviewer", "--peek") == inbox(team, "reviewer", "--peek") != []
    assert team.notifications("state") == []


def test_a_crash_before_the_output_is_written_repeats_the_item(team):
    team("route", "review", "T-1")
    with pytest.raises(BrokenPipeError), open_inbox(Actor("reviewer")):
        raise BrokenPipeError
    assert len(inbox(team, "reviewer")) == 1


def test_only_what_was_shown_is_recorded(team):
    for text in ("One", "Two"):
        team("record", "handoff", "T-1", "--to", "reviewer", "--payload", text)
    assert inbox(team, "reviewer", "--limit", 1) == [("handoff", "One")]
    assert inbox(team, "reviewer") == [("handoff", "Two")]


def test_the_default_inbox_is_the_coordinators(team):
    team("route", "review", "T-1")
    team.review("approve")
    team.handback()
    assert team.columns(["inbox"], "kind", "command") == [
        ("review_complete", "fairway merge-ready T-1"),
        ("completion_handback", "fairway task-detail T-1"),
    ]
    assert team.plan("kind") == ["awaiting_merge"]
    assert team("set-status", "T-1", "done")["status"] == "done"


def test_what_no_longer_matters_is_left_out(team):
    team("record", "handoff", "T-1", "--to", "reviewer", "--payload", "Too late")
    team("route", "review", "T-1")
    team.review("approve")
    team("set-status", "T-1", "done")
    old = team.handback(to="reviewer")["handoff_id"]
    team("record", "completion-handback-supersede", "T-1", "--handoff-id", old, "--reason", "x")
    assert inbox(team, "reviewer") == inbox(team, "coordinator") == []


def test_an_item_that_a_prompt_announced_is_still_shown_with_its_text(team):
    team.handback("--state", "thread_steered")
    assert inbox(team, "coordinator") == [("completion_handback", "Merge it")]


def test_an_item_for_the_owner_goes_to_the_claims_holder_alone(team):
    team("route", "review", "T-1")
    team.review("changes", "--reason", "Add a test")
    assert inbox(team, "builder", "--session", "other") == []
    assert inbox(team, "builder") == [("changes_requested", "reviewer: Add a test")]
    assert team.verdict() == ("changes_requested", "address_review")


def test_a_stale_claims_items_go_to_anyone_in_the_role(clock, team, hours):
    hours(11)
    team("record", "handoff", "T-1", "--to", "builder", "--payload", "News", "--as", "coordinator")
    assert inbox(team, "builder", "--session", "other") == []
    hours(2)
    assert inbox(team, "builder", "--session", "other") == [("handoff", "News")]


def test_a_holder_that_waited_long_for_its_review_gets_time_to_look_first(clock, team, hours):
    team("route", "review", "T-1")
    hours(20)
    team.review("changes", "--as", "reviewer")
    assert inbox(team, "builder", "--session", "other") == []
    hours(13)
    assert len(inbox(team, "builder", "--session", "other")) == 1


def test_waiting_ends_with_an_empty_list_on_timeout(team):
    assert inbox(team, "reviewer", "--wait", "--timeout", "0.05s") == []
    assert team.refused("inbox", "--timeout", "1s", status=2)["code"] == "usage"


@pytest.mark.slow
def test_a_blocked_agent_gets_a_routed_review(team, monkeypatch):
    # The warning about the unknown role shows that the process is up.
    waiting = spawn("inbox", "--as", "auditor", "--wait", "--json")
    assert "auditor" in waiting.stderr.readline()
    team("update", "T-1", "--review-domains", "auditor")
    team("route", "review", "T-1")
    assert [item["kind"] for item in json.loads(finish(waiting).out)["items"]] == ["review_request"]
    assert team.verdict("auditor") == ("pending", "await_review")


def test_no_handoff_to_a_reviewer_is_lost(team):
    def hand_off(text):
        team("record", "handoff", "T-1", "--to", "reviewer", "--payload", text)

    team("update", "T-1", "--review-domains", "reviewer")
    hand_off("Mind the lock.")
    team("route", "review", "T-1")
    assert inbox(team, "reviewer") == [
        ("review_request", "Mind the lock.\n\nReview T-1 at aaaa111.")
    ]
    hand_off("And the cache.")
    assert inbox(team, "reviewer") == [("review_request", "And the cache.")]
    team.review("approve")
    hand_off("Now rotate the keys.")
    assert inbox(team, "reviewer") == [("handoff", "Now rotate the keys.")]


def test_a_nudge_reaches_the_reviewer(clock, team, hours):
    team("route", "review", "T-1")
    inbox(team, "reviewer")
    hours(25)
    team(*shlex.split(team.wait()["command"])[1:])
    assert inbox(team, "reviewer") == [("review_request", "This still needs you.")]


def test_the_next_holder_hears_of_requested_changes_too(team):
    team("route", "review", "T-1")
    team.review("changes")
    assert len(inbox(team, "builder")) == 1
    team("claim", "T-1", "--as", "builder", "--session", "next", "--take-over", "--reason", "x")
    assert len(inbox(team, "builder", "--session", "next")) == 1


def test_an_ended_sessions_items_go_to_anyone_in_the_role(team):
    team("session", "upsert", "--role", "builder", "--id", "gone")
    team("claim", "T-1", "--as", "builder", "--session", "gone", "--take-over", "--reason", "x")
    team("record", "handoff", "T-1", "--to", "builder", "--payload", "News")
    assert inbox(team, "builder") == []
    team("session", "end", "gone")
    assert inbox(team, "builder") == [("handoff", "News")]
