import json
import shlex
import signal
from datetime import timedelta

import pytest

from notifications.delivery.tick import send_everything
from tasks.workspace.actors import Actor
from tests.support.cli import at_once, finish, spawn

WAKE = ["review-waits", "wake"]
HANDBACK_WAKE = ["coordinator", "tick", "--completion-handback-wake"]
TICK = ["coordinator", "tick", "--send"]


@pytest.fixture
def resolved(clock, team):
    team("route", "review", "T-1")
    team.review("approve", "--reason", "Free text in a review")
    return team


def outcomes(team, *command, status=0):
    return team.columns(command, "outcome", status=status)


def test_a_wake_is_a_dry_run_unless_it_is_sent(resolved, target):
    target("coordinator")
    [item] = resolved.items(*WAKE)
    assert (item["outcome"], item["action"]) == ("dry_run", "run_merge_ready")
    assert item["prompt"].splitlines()[:6] == [
        "Review wait update for T-1:",
        "- Task status: review",
        "- reviewer: resolved",
        "",
        "Next action:",
        "1. Re-run fairway review-waits list --task T-1.",
    ]
    assert ("fairway merge-ready T-1" in item["prompt"], "Free text" in item["prompt"]) == (
        True,
        False,
    )
    assert resolved.notifications("state") == []


@pytest.mark.parametrize("status", ["blocked", "in_progress", "todo"])
def test_a_resolved_wait_outside_review_names_the_status_and_not_merge_ready(resolved, status):
    resolved("set-status", "T-1", status, "--reason", "x")
    [item] = resolved.items(*WAKE)
    assert f"the task is {status}" in item["prompt"]
    assert "merge-ready" not in item["prompt"]


def test_a_stale_or_failed_wait_says_to_address_the_blocker_before_closeout(clock, team, hours):
    team("route", "review", "T-1")
    assert team.items(*WAKE) == []
    hours(25)
    [stale] = team.items(*WAKE)
    hours(25)
    assert team.columns(WAKE, "signature") == [stale["signature"]]
    team.notify("failed")
    [failed] = team.items(*WAKE)
    assert failed["signature"] != stale["signature"]
    assert all("blocking review wait before closeout" in item["prompt"] for item in (stale, failed))


def test_with_no_target_a_wake_records_mapping_required_once(resolved, target):
    assert resolved.columns(WAKE, "outcome", "action") == [("dry_run", "mapping_required")]
    [item] = resolved.items(*WAKE, "--send", status=1)
    assert outcomes(resolved, *WAKE, "--send", "--task", "T-1") == ["suppressed"]
    reason = f"action=mapping_required review_wait_wake signature={item['signature']}"
    assert resolved.notifications("domain", "state", "reason") == [
        ("coordinator", "notification_failed", reason)
    ]
    assert resolved.columns(WAKE, "outcome", "action") == [("dry_run", "mapping_required")]
    target("coordinator")
    assert outcomes(resolved, *WAKE, "--send") == ["sent"]


def test_without_thread_tooling_a_wake_is_printed_and_never_claimed_delivered(
    resolved, target, hours
):
    target("coordinator", "generic")
    assert "Review wait update for T-1" in resolved.text(*WAKE, "--send").out
    assert resolved.notifications("state") == [("sent",)]
    hours(23)
    assert outcomes(resolved, *WAKE, "--send") == ["suppressed"]
    hours(2)
    [item] = resolved.items(*WAKE, "--send")
    assert item["outcome"] == "sent"
    resolved(*shlex.split(item["command"])[1:])
    hours(100)
    assert resolved.columns([*WAKE, "--send"], "outcome", "reason") == [
        ("suppressed", "already_delivered")
    ]


@pytest.mark.slow
def test_a_failed_wake_is_tried_again_after_a_pause_that_doubles(resolved, receiver, target, clock):
    target("coordinator", "webhook", "chat")
    receiver.answer = 500
    tried = []
    for minute in range(0, 120, 5):
        if resolved.text(*WAKE, "--send").status:
            tried.append(minute)
        clock.shift(timedelta(minutes=5))
    assert tried == [0, 15, 45, 105]
    receiver.answer = 200
    assert outcomes(resolved, *WAKE, "--send", "--task", "T-1") == ["notification_delivered"]


def test_a_wake_is_nothing_to_a_review_wait(clock, team, receiver, target, hours):
    target("coordinator", "webhook", "chat")
    team("update", "T-1", "--review-domains", "coordinator")
    team("route", "review", "T-1")
    hours(25)
    assert outcomes(team, *WAKE, "--send") == ["notification_delivered"]
    assert team.verdict("coordinator") == ("stale", "deliver_notification")


def test_a_handback_wake_settles_a_stale_handback_only_when_delivered(
    clock, team, receiver, target, hours
):
    target("reviewer", "webhook", "chat")
    team.handback(to="reviewer")
    assert team.items(*HANDBACK_WAKE) == []
    hours(25)
    assert outcomes(team, *HANDBACK_WAKE) == ["dry_run"]
    receiver.answer = 500
    assert outcomes(team, *HANDBACK_WAKE, "--send", status=1) == ["notification_failed"]
    assert team.refused("set-status", "T-1", "done")["code"] == "gates_unmet"
    assert ("completion_handback", "stale", "notification_failed") in team.audit(
        "source", "state", "wake_state"
    )
    receiver.answer = 200
    [item] = team.items(*HANDBACK_WAKE, "--send", "--task", "T-1")
    reason = f"completion_handback_wake signature={item['signature']}"
    assert team.notifications("domain", "state", "reason")[-1] == (
        "coordinator",
        "notification_delivered",
        reason,
    )
    assert json.loads(receiver.requests[-1][1])["domain"] == "reviewer"
    assert team("set-status", "T-1", "done")["status"] == "done"


def test_a_next_owner_with_no_target_is_a_failure_with_the_same_signature(clock, team, hours):
    team("live-window", "record", "T-1", "--phase", "closeout", "--next-action", "Free text")
    hours(25)
    [dry] = team.items(*HANDBACK_WAKE)
    assert "Free text" not in dry["prompt"]
    assert outcomes(team, *HANDBACK_WAKE, "--send", status=1) == ["notification_failed"]
    assert team.notifications("signature") == [(dry["signature"],)]


def test_a_tick_delivers_all_that_has_a_target_and_leaves_the_rest_to_inboxes(
    team, receiver, target
):
    target("reviewer", "webhook", "chat")
    target("builder", "webhook", "chat")
    team("record", "handoff", "T-1", "--to", "builder", "--payload", "Free text")
    team("record", "handoff", "T-1", "--to", "coordinator", "--payload", "Free text")
    team.handback(to="reviewer")
    team("route", "review", "T-1")
    assert team.columns(TICK, "kind", "to") == [
        ("review_request", "reviewer"),
        ("completion_handback", "reviewer"),
        ("handoff", "builder"),
    ]
    assert team.plan("owner", "action") == [
        ("coordinator", "deliver_notification"),
        ("reviewer", "await_review"),
    ]
    team.review("changes", "--reason", "Free text")
    assert team.columns(TICK, "kind", "outcome") == [
        ("changes_requested", "notification_delivered")
    ]
    assert outcomes(team, *TICK) == ["suppressed"]
    assert len(receiver.requests) == 4
    assert not any(b"Free text" in body for _headers, body in receiver.requests)


@pytest.mark.slow
def test_ten_ticks_at_once_deliver_each_signature_once(team, receiver, target):
    target("reviewer", "webhook", "chat")
    target("coordinator", "webhook", "chat")
    team("route", "review", "T-1")
    team("add", "--title", "Approved", "--review-domains", "reviewer")
    team("record", "review", "T-2", "--reviewer", "reviewer", "--verdict", "approve")
    assert {outcome.status for outcome in at_once([TICK] * 10)} == {0}
    kinds = sorted(json.loads(body)["type"] for _headers, body in receiver.requests)
    assert kinds == ["review_request", "review_wait_wake"]


@pytest.mark.slow
def test_a_day_of_ticks_at_a_dead_target_and_a_missing_one_adds_few_rows(
    clock, team, receiver, target
):
    target("reviewer", "webhook", "chat")
    receiver.answer = 503
    team("route", "review", "T-1")
    team.handback()
    # Every retry falls on a multiple of five minutes, so ticking more often adds only quiet ticks.
    for _ in range(25 * 12):
        send_everything(Actor())
        clock.shift(timedelta(minutes=5))
    assert len(receiver.requests) == 7
    assert len(team.notifications("state")) == 1 + 7 * 2 + 2
    assert team.audit("source", "stale_age_seconds") == [
        ("review_wait", 3600),
        ("completion_handback", 3600),
    ]


def test_every_prints_one_object_a_line_until_interrupted(team):
    ticking = spawn(*TICK, "--every", "0.05s", "--json")
    lines = [json.loads(ticking.stdout.readline()) for _ in range(3)]
    ticking.send_signal(signal.SIGINT)
    outcome = finish(ticking)
    assert {line["schema"] for line in lines} == {"fairway.wakes.v1"}
    assert (outcome.status, outcome.err) == (0, "")
