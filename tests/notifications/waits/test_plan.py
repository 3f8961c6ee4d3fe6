import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from cli.demo.generated import generate
from notifications.waits.audit import audit_notifications
from notifications.waits.detail import list_review_waits, task_detail
from notifications.waits.plan import coordinator_plan

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def approved(team):
    team("route", "review", "T-1")
    team.review("approve")
    return team


def tell_coordinator(team, state="thread_steered", signature=None, domain="coordinator"):
    signature = signature or team("task-detail", "T-1")["review_signature"]
    team.notify(state, "--reason", f"review_complete review_signature={signature}", domain=domain)


def test_the_review_complete_signal_names_the_commit_and_domains(approved):
    [item] = approved.items("coordinator", "plan")
    assert (item["kind"], item["task_id"], item["commit"]) == ("review_complete", "T-1", "aaaa111")
    assert (item["approved_domains"], item["missing_domains"]) == (["reviewer"], [])
    assert item["command"] == "fairway merge-ready T-1"
    assert item["review_signature"] == approved("task-detail", "T-1")["review_signature"]


@pytest.mark.parametrize("state", ["thread_steered", "notification_delivered", "acknowledged"])
def test_matching_delivery_or_acknowledgement_suppresses_the_signal(approved, state):
    tell_coordinator(approved, state)
    assert approved.plan("kind") == ["awaiting_merge"]
    assert approved("show", "T-1")["task"]["status"] == "review"


def test_nothing_else_suppresses_the_signal(approved):
    tell_coordinator(approved, "sent")
    tell_coordinator(approved, "failed")
    tell_coordinator(approved, domain="builder")
    tell_coordinator(approved, signature="000000000000")
    approved.notify(
        "thread_steered", "--reason", "review_complete commit=aaaa111", domain="coordinator"
    )
    assert approved.plan("kind") == ["review_complete"]


def test_the_signal_returns_when_the_commit_changes(approved):
    tell_coordinator(approved)
    approved("update", "T-1", "--commit", "bbbb222")
    assert approved.plan("kind") == ["review_wait"]
    approved.review("approve")
    assert approved.plan("kind", "commit") == [("review_complete", "bbbb222")]


def test_the_signal_returns_when_the_review_set_changes_on_the_same_commit(approved):
    tell_coordinator(approved)
    approved("update", "T-1", "--review-domains", "reviewer,coordinator")
    assert approved.plan("kind") == ["review_wait"]
    approved.review("approve", by="coordinator")
    assert approved.plan("kind", "approved_domains") == [
        ("review_complete", ["reviewer", "coordinator"])
    ]


def test_a_plain_handoff_is_in_the_plan_until_delivered_or_the_task_ends(team):
    handoff = ["record", "handoff", "T-1", "--payload", "Look", "--to"]
    first = team(*handoff, "reviewer")["id"]
    team(*handoff, "coordinator")
    team.notify("sent", "--handoff-id", first)
    assert team.plan("owner", "action") == [
        ("reviewer", "record_delivery_proof"),
        ("coordinator", "deliver_notification"),
    ]
    team.notify("acknowledged", "--handoff-id", first)
    assert team.plan("owner") == ["coordinator"]
    team("set-status", "T-1", "done")
    assert team.plan("owner") == []
    assert sorted(team.audit("state", everything=True)) == ["acknowledged", "terminal"]


def test_a_failure_that_belongs_to_no_other_wait_is_a_wait_itself(team):
    team.notify("notification_delivered")
    team.notify("failed")
    assert team.plan("kind", "owner", "text") == [("handoff", "reviewer", "It broke")]
    team.notify("notification_delivered")
    assert team.plan("kind") == []


def test_a_generic_wait_is_open_until_acknowledged(team, hours):
    wait = team("wait", "add", "--task", "T-1", "--on", "CI", "--kind", "ci", "--deadline", "2h")
    assert team.plan("kind", "stale", "command") == [
        ("wait", False, f"fairway wait ack {wait['id']}")
    ]
    hours(3)
    assert team.audit("source") == []
    assert team.audit("state", "stale_age_seconds", everything=True) == [("stale", 3600)]
    assert team("wait", "ack", wait["id"]) == team("wait", "ack", wait["id"])
    assert team.plan("kind") == team.items("wait", "list") == []
    assert team.columns(["wait", "list", "--all"], "acknowledged_at") == ["2026-03-02T12:00:00Z"]
    assert team.refused("wait", "ack", 1)["code"] == "fact_not_found"


def test_a_finished_task_takes_no_wait_that_nobody_would_see(team):
    team("set-status", "T-1", "done")
    assert team.refused("wait", "add", "--task", "T-1", "--on", "CI")["code"] == "task_finished"


def test_quiet_claims_and_checkpoints_surface(team, hours):
    team("checkpoint", "record", "T-1", "--summary", "Started")
    hours(13)
    assert team.plan("kind") == ["stale_claim"]
    hours(12)
    assert team.plan("kind") == ["stale_claim", "stale_checkpoint"]
    assert team.columns(["checkpoint", "stale"], "summary") == ["Started"]
    team("claim", "T-1", "--as", "reviewer", "--take-over", "--reason", "Gone")
    team("checkpoint", "record", "T-1", "--summary", "Resting", "--state", "parked")
    hours(11)
    assert team.plan("kind") == []
    assert team.columns(["checkpoint", "status"], "state", "due_at") == [("parked", None)]
    [owner] = [row for row in team("show", "T-1")["history"] if row["reason"] == "Gone"]
    assert (owner["field"], owner["old"], owner["new"]) == ("owner", "builder", "reviewer")


def test_memory_past_its_review_date_surfaces(fairway, hours):
    fairway("memory", "update", "--track", "core", "--owner", "builder", "--review-by", "1h")
    hours(2)
    [item] = fairway.items("coordinator", "plan")
    assert (item["kind"], item["task_id"], item["owner"]) == ("memory_review", None, "builder")


def test_the_most_urgent_comes_first(fairway, hours):
    def route(task, *state):
        fairway("add", task, "--title", "x")
        fairway("route", "review", task)
        if state:
            fairway(
                "record",
                "notification",
                task,
                "--domain",
                "reviewer",
                "--reason",
                "x",
                "--state",
                *state,
            )
        hours(1)

    route("OLDEST", "thread_steered")
    route("OLD")
    hours(24)
    route("TOLD", "thread_steered")
    route("UNTOLD")
    route("FAILED", "failed")
    order = ["FAILED", "OLDEST", "OLD", "UNTOLD", "TOLD"]
    assert [item["task_id"] for item in fairway.items("coordinator", "plan")] == order
    assert fairway("coordinator", "tick") == fairway("coordinator", "plan")
    assert len(fairway.items("coordinator", "plan", "--task", "told")) == 1


@pytest.mark.slow
def test_the_audit_follows_a_review_through_its_lifecycle(team, target, hours):
    def stage():
        [state] = [
            s
            for s, source, to in team.audit("state", "source", "to", everything=True)
            if (source, to) == ("review_wait", "reviewer")
        ]
        return state, "review_wait" in team.audit("source")

    team("route", "review", "T-1")
    seen = [stage()]
    for state in ("sent", "failed", "notification_failed", "thread_steered"):
        team.notify(state)
        seen.append(stage())
    hours(25)
    seen.append(stage())
    team.review("approve")
    assert [*seen, stage()] == [
        ("handoff_recorded", True),
        ("sent", True),
        ("failed", True),
        ("notification_failed", True),
        ("thread_steered", False),
        ("stale", True),
        ("review_recorded", False),
    ]


def test_an_audit_row_says_where_it_went_and_whether_a_target_is_missing(team, target):
    request = team("route", "review", "T-1")["requests"][0]["id"]
    assert team.audit("mapping_required") == [True]
    target("reviewer")
    assert team.audit("command") == ["fairway coordinator tick --send --task T-1"]
    sent = team.notify("sent")["id"]
    fields = (
        "task_id",
        "domain",
        "provider",
        "target",
        "handoff_id",
        "notification_id",
        "mapping_required",
    )
    assert team.audit(*fields) == [("T-1", "reviewer", "codex", "thread-1", request, sent, False)]


def test_the_plan_and_the_audit_only_read(approved):
    before = approved("task-detail", "T-1")
    approved("coordinator", "tick")
    approved("audit", "notifications", "--all")
    assert approved("task-detail", "T-1") == before


@pytest.mark.parametrize("tasks", [100, 300])
def test_the_number_of_queries_does_not_grow_with_the_tasks(fairway, tasks):
    def queries(selector):
        with CaptureQueriesContext(connection) as captured:
            selector()
        return sum(query["sql"].lstrip("(").startswith("SELECT") for query in captured)

    generate(tasks)
    fairway("add", "STUCK", "--title", "Its obstacle takes a query")
    fairway("set-status", "STUCK", "blocked", "--reason", "No key")
    selectors = (
        coordinator_plan,
        audit_notifications,
        list_review_waits,
        lambda: task_detail(f"T-{tasks}"),
    )
    assert [queries(selector) for selector in selectors] == [16, 16, 9, 13]


def test_reaching_a_role_in_any_way_ends_an_unlinked_failure(team):
    team.handback()
    team.notify("failed", domain="coordinator")
    assert len(team.plan("kind")) == 2
    team("inbox")
    assert team.plan("kind") == []


def test_a_notification_that_settles_less_than_it_seems_to_is_warned_about(team):
    def warning(domain, *more):
        record = ["record", "notification", "T-1", "--state", "thread_steered", "--domain", domain]
        return team.text(*record, *more).err

    old, new = (team("route", "review", "T-1")["requests"][0]["id"] for _ in "12")
    assert f"Request {new} has replaced" in warning("reviewer", "--handoff-id", old)
    assert warning("reviewer", "--handoff-id", new) == ""
    assert "not about a review" in warning("reviewer", "--reason", "bad signature=invalid")
    assert "signature is now" in warning("coordinator", "--reason", "review_signature=old")
    assert f"--handoff-id {team.handback()['id']}" in warning("coordinator")
