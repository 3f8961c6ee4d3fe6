import shlex

import pytest

from tasks.models.deliveries import CompletionState, State
from tasks.records.backlog import get_task
from tasks.records.deliveries import pending_handbacks

pytestmark = pytest.mark.usefixtures("clock")

SUPERSEDE = [
    "record",
    "completion-handback-supersede",
    "T-1",
    "--reason",
    "Obsolete",
    "--handoff-id",
]


def row(team):
    return team("task-detail", "T-1")["completion_handbacks"][0]


def test_a_handback_is_a_handoff_with_a_linked_notification(team):
    handback = team.handback(
        *("--completion-state", "blocked-with-follow-up", "--evidence", "closeout.md"),
        *("--approval-boundary", "Implementation only", "--provider", "codex", "--target", "019e"),
        *("--state", "thread_steered"),
    )
    detail = team("task-detail", "T-1")
    assert [(h["id"], h["to"]) for h in detail["handoffs"]] == [
        (handback["handoff_id"], "coordinator")
    ]
    assert team.notifications("handoff_id", "state", "provider", "target") == [
        (handback["handoff_id"], "thread_steered", "codex", "019e")
    ]
    assert (handback["evidence"], handback["approval_boundary"]) == (
        ["closeout.md"],
        "Implementation only",
    )


@pytest.mark.parametrize("outcome", CompletionState.values)
def test_the_outcome_is_separate_from_delivery_and_grants_nothing(team, outcome):
    handback = team.handback("--completion-state", outcome)
    assert (handback["completion_state"], handback["delivery"]) == (outcome, "pending")
    detail = team("task-detail", "T-1")
    assert (detail["task"]["status"], detail["reviews"]) == ("in_progress", [])


@pytest.mark.parametrize("state", State.values)
def test_acknowledgement_is_not_handback_delivery(team, state):
    settled = {
        "notification_delivered": "delivered",
        "thread_steered": "delivered",
        "failed": "failed",
        "notification_failed": "failed",
    }
    team.notify(state, "--handoff-id", team.handback()["handoff_id"], domain="coordinator")
    assert row(team)["delivery"] == settled.get(state, "pending")
    assert team.audit("source") == (
        [] if settled.get(state) == "delivered" else ["completion_handback"]
    )


@pytest.mark.parametrize("has_target", [False, True])
def test_the_gate_and_the_wait_agree_on_a_handback(team, target, has_target):
    if has_target:
        target("coordinator")
    number = team.handback()["handoff_id"]
    for state, is_pending in [
        ("intent", True),
        ("sent", True),
        ("failed", False),
        ("intent", False),
        ("acknowledged", True),
        ("thread_steered", False),
        ("sent", False),
    ]:
        team.notify(state, "--handoff-id", number, domain="coordinator")
        wait = row(team)
        expected = [(number, "coordinator", wait["command"], wait["records_proof"])]
        assert (wait["delivery"] == "pending") == is_pending
        assert pending_handbacks(get_task("T-1")) == (expected if is_pending else [])


@pytest.mark.parametrize("terminal", ["done", "cancelled"])
def test_a_pending_cross_role_handback_blocks_closeout(team, terminal):
    number = team.handback()["handoff_id"]
    error = team.refused("set-status", "T-1", terminal)
    assert (
        error["message"]
        == f"T-1 cannot be {terminal}: handback {number} to coordinator has no delivery proof."
    )
    assert team("merge-ready", "T-1", status=1)["ready"] is False
    team(*shlex.split(error["hint"])[1:])
    assert team("set-status", "T-1", terminal)["status"] == terminal


def test_a_handback_to_the_owner_blocks_nothing(team):
    assert team.handback(to="builder")["cross_role"] is False
    team("set-status", "T-1", "done")
    assert team.plan("kind") == []


def test_a_recorded_failure_allows_closeout_and_stays_visible(team):
    failed = ["record", "completion-handback", "T-1", "--to", "coordinator", "--next-action", "x"]
    assert team.refused(*failed, "--state", "failed")["code"] == "reason_required"
    number = team.handback("--state", "failed", "--reason", "No thread")["handoff_id"]
    team("set-status", "T-1", "done")
    assert team.plan("kind", "action") == [("completion_handback", "reroute")]
    assert team.audit("state") == ["failed"]
    team.notify("thread_steered", "--handoff-id", number, domain="coordinator")
    assert team.plan("kind") == team.audit("state") == []


def test_only_a_notification_linked_to_it_and_its_recipient_settles_it(team):
    number = team.handback()["handoff_id"]
    team.notify("thread_steered", domain="coordinator")
    assert row(team)["delivery"] == "pending"
    team("add", "--title", "Other")
    told = ["--state", "thread_steered", "--handoff-id", number]
    wrong_role = team.refused("record", "notification", "T-1", "--domain", "reviewer", *told)
    wrong_task = team.refused("record", "notification", "T-2", "--domain", "coordinator", *told)
    assert (wrong_role["code"], wrong_task["code"]) == ("wrong_recipient", "fact_not_found")


def test_a_handback_turns_stale_on_the_same_clock_as_reviews(team, configure, hours):
    configure('[coordinator]\nnotification_ack_timeout = "2h"')
    number = team.handback()["handoff_id"]
    hours(1)
    team.notify("sent", "--handoff-id", number, domain="coordinator")
    hours(2)
    assert (row(team)["stale"], row(team)["stale_age_seconds"]) == (True, 3600)
    assert team.audit("state", "stale_age_seconds") == [("stale", 3600)]


def test_superseding_writes_evidence_and_keeps_the_old_handback_in_history(team):
    old, new = team.handback()["handoff_id"], team.handback()["handoff_id"]
    team(*SUPERSEDE, old, "--replacement-handoff-id", new, "--evidence", "why.md")
    shown = row(team)
    assert (shown["superseded"], shown["supersede_reason"], shown["supersede_evidence"]) == (
        True,
        "Obsolete",
        "why.md",
    )
    assert (shown["replacement_handoff_id"], shown["superseded_at"]) == (
        new,
        "2026-03-02T09:00:00Z",
    )
    [marker] = team("task-detail", "T-1")["evidence"]
    assert marker["artifact_type"] == "completion-handback-superseded"
    assert team.plan("handoff_id") == team.audit("handoff_id") == [new]
    assert (old, "superseded") in team.audit("handoff_id", "state", everything=True)


def test_an_active_tasks_handback_needs_a_replacement_or_a_blocked_status(team):
    number = team.handback()["handoff_id"]
    assert team.refused(*SUPERSEDE, number)["code"] == "replacement_required"
    team("set-status", "T-1", "blocked", "--reason", "Rethinking")
    assert team(*SUPERSEDE, number)["superseded"] is True
    assert team.refused(*SUPERSEDE, number)["code"] == "already_superseded"


def test_a_replacement_is_another_live_handback_of_the_same_task(team):
    first, second = team.handback()["handoff_id"], team.handback()["handoff_id"]
    plain = team("record", "handoff", "T-1", "--to", "coordinator", "--payload", "x")["id"]
    team("add", "--title", "Other")
    other = team(
        "record", "completion-handback", "T-2", "--to", "coordinator", "--next-action", "x"
    )
    team(*SUPERSEDE, first, "--replacement-handoff-id", second)
    codes = [
        team.refused(*SUPERSEDE, second, "--replacement-handoff-id", replacement)["code"]
        for replacement in (second, first, plain, other["id"])
    ]
    assert codes == [
        "invalid_replacement",
        "already_superseded",
        "fact_not_found",
        "fact_not_found",
    ]


def test_a_supersede_marker_cannot_be_forged_or_retracted(team):
    team("set-status", "T-1", "done")
    team(*SUPERSEDE, team.handback()["handoff_id"])
    [marker] = team("task-detail", "T-1")["evidence"]
    retract = ["record", "evidence-retract", "T-1", "--evidence-id", marker["id"], "--reason", "x"]
    forge = ["record", "evidence", "T-1", "--command-text", "x", "--result", "pass"]
    assert team.refused(*retract)["code"] == "reserved_type"
    assert (
        team.refused(*forge, "--artifact-type", marker["artifact_type"])["code"] == "reserved_type"
    )


@pytest.mark.parametrize("phase", ["closeout", "next-decision"])
def test_a_closeout_with_no_handback_waits_on_the_next_owner(team, hours, phase):
    team.handback("--state", "thread_steered")
    team("live-window", "record", "T-1", "--phase", "gate-running")
    assert team.plan("kind") == []
    team(
        "live-window",
        "record",
        "T-1",
        "--phase",
        phase,
        "--next-owner",
        "reviewer",
        "--next-action",
        "@@all decide",
    )
    team("set-status", "T-1", "done")
    assert team.plan("kind", "owner", "stale") == [("closeout", "reviewer", False)]
    hours(25)
    assert team.columns(["live-window", "status"], "phase", "stale") == [(phase, True)]
    handback = team(*shlex.split(team.plan("command")[0])[1:])
    assert (handback["completion_state"], handback["next_action"]) == (
        f"live-window-{phase}",
        "@all decide",
    )
    assert team.plan("kind") == ["completion_handback"]


def test_a_later_phase_ends_a_closeout_wait(team):
    team("live-window", "record", "T-1", "--phase", "closeout")
    assert team.plan("owner") == ["coordinator"]
    team("live-window", "record", "T-1", "--phase", "packet-prepared")
    assert team.plan("owner") == []


def test_a_handback_to_the_tasks_own_role_closes_with_the_task(team):
    team.handback(to="builder")
    assert team.plan("kind") == ["completion_handback"]
    team("set-status", "T-1", "done")
    assert team.items("coordinator", "plan", "--task", "T-1") == []
    assert not team("task-detail", "T-1")["completion_handbacks"][0]["open"]
