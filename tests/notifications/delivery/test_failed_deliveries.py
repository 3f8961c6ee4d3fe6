"""Every failed delivery is visible as failed: to whom, why, and in the audit."""

import pytest

from tests.fairway_site.conftest import read
from tests.support.paste import acting, paste

__all__ = ["read"]

pytestmark = pytest.mark.usefixtures("clock")

TICK = ("coordinator", "tick", "--send")


def failures(team):
    rows = team.items("coordinator", "plan")
    found = [(row["owner"], row["failure"]) for row in rows if row["failed"]]
    assert found == [(to, why) for to, why in team.audit("to", "failure") if why]
    return found


@pytest.mark.parametrize("news", ["changes", "approve", "answer"])
def test_a_failed_delivery_to_a_holder_is_shown_until_it_arrives(
    team, target, receiver, read, news
):
    target("builder", "webhook", "chat")
    if news == "answer":
        team("answer", team("ask", "T-1", "Which?")["id"], "This", "--as", "coordinator")
    else:
        team("route", "review", "T-1")
        team.review(news)
        team("inbox")
    receiver.answer = 500
    team(*TICK, status=1)
    assert failures(team) == [("builder", "http_500")]
    for path in ("/", "/notifications/", "/tasks/T-1/", "/catch-up/"):
        assert "The webhook answered with HTTP 500." in read(path)
    assert "did not reach builder. The webhook answered" in team.text("coordinator", "plan").out
    receiver.answer = 200
    paste(team.plan("command")[0])
    assert failures(team) == []


def test_the_cause_of_a_failure_is_a_sentence_of_its_own(team, target, receiver):
    target("coordinator", "webhook", "chat")
    team("record", "handoff", "T-1", "--to", "coordinator", "--payload", "Over to you")
    receiver.answer = 500
    team(*TICK, status=1)
    assert "Over to you. The webhook answered" in team.text("coordinator", "plan").out


def test_the_holders_inbox_makes_up_for_a_failed_delivery(team, target, receiver):
    target("builder", "webhook", "chat")
    team("route", "review", "T-1")
    team.review("changes")
    receiver.answer = 500
    team(*TICK, status=1)
    team("inbox", "--as", "builder")
    assert team.plan("state", "has_proof") == [("changes_requested", True)]


def test_a_failed_wake_names_whom_it_was_for(team, target, receiver, hours):
    target("reviewer", "webhook", "chat")
    team.handback(to="reviewer")
    hours(25)
    team("session", "upsert", "--role", "builder")
    receiver.answer = 404
    team(*TICK, status=1)
    assert failures(team) == [("reviewer", "http_404")]
    team("inbox", "--as", "reviewer")
    assert team.plan("kind") == []


@pytest.mark.parametrize("about", ["review", "handoff", "handback"])
def test_a_failure_after_a_success_is_shown_and_takes_no_proof_away(team, about):
    if about == "review":
        linked = []
        team("route", "review", "T-1")
    elif about == "handoff":
        linked = [
            "--handoff-id",
            team("record", "handoff", "T-1", "--to", "reviewer", "--payload", "x")["id"],
        ]
    else:
        linked = ["--handoff-id", team.handback(to="reviewer")["id"]]
    team.notify("thread_steered", *linked)
    before = team.plan("kind", "action")
    team.notify("failed", *linked)
    assert failures(team) == [("reviewer", "It broke")]
    assert team.plan("kind", "action")[1:] == before
    assert paste(acting(team.items("coordinator", "plan")[0])[0]) == 0
    assert team.plan("kind", "action") == before


@pytest.mark.parametrize("reason", ["HTTP 401: signature=invalid", "review_signature=bad"])
def test_a_failure_is_not_hidden_by_what_its_reason_quotes(team, reason):
    team("route", "review", "T-1")
    team.notify("failed", "--reason", reason)
    assert failures(team) == [("reviewer", reason)]


def test_only_a_signature_that_fairway_made_for_that_role_counts(team, hours):
    handback = team.handback(to="reviewer")["id"]
    hours(25)
    [wake] = team.items("coordinator", "tick", "--completion-handback-wake")
    for reason in ("x_wake signature=zzz", f"x_wake signature={wake['signature']}"):
        team.notify(
            "thread_steered", "--handoff-id", handback, "--reason", reason, domain="builder"
        )
    forged = ["--state", "thread_steered", "--domain", "reviewer", "--signature", "zzz"]
    assert team.refused("record", "notification", "T-1", *forged)["code"] == "unknown_signature"
    assert "completion_handback" in team.plan("kind")
    assert paste(wake["command"]) == 0
    assert "completion_handback" not in team.plan("kind")


@pytest.mark.parametrize(("state", "has_proof"), [("sent", False), ("thread_steered", True)])
def test_a_stale_row_says_whether_it_has_proof(team, hours, read, state, has_proof):
    team("route", "review", "T-1")
    team.notify(state)
    hours(25)
    assert (
        team.plan("state", "has_proof")
        == team.audit("state", "has_proof")
        == [("stale", has_proof)]
    )
    assert ("No proof of delivery" in read("/notifications/")) != has_proof


def test_no_command_that_people_are_shown_records_a_proof_as_it_stands(team, read):
    said = team.text(
        "record", "completion-handback", "T-1", "--to", "reviewer", "--next-action", "Go"
    )
    assert "record notification" not in said.out
    team("route", "review", "T-1")
    commands = (
        ["coordinator", "plan"],
        ["audit", "notifications"],
        ["review-waits", "list"],
        ["show", "T-1"],
        ["merge-ready", "T-1"],
        ["set-status", "T-1", "cancelled"],
    )
    texts = ["".join(team.text(*command)[1:]) for command in commands]
    for text in [*texts, *map(read, ["/", "/review-waits/", "/notifications/", "/tasks/T-1/"])]:
        assert text.count("record notification") == text.count("<how they were told>") > 0


def test_a_wake_with_no_target_is_a_failure_until_its_reader_has_looked(team):
    team("route", "review", "T-1")
    team.review("approve")
    team(*TICK, status=1)
    assert failures(team) == [("coordinator", "action=mapping_required")]
    assert 'domain = "coordinator"' in team.plan("config")[0]
    team("inbox")
    assert team.plan("kind") == ["awaiting_merge"]
