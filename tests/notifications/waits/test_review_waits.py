import pytest

from tasks.models.deliveries import State

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def routed(team):
    team("route", "review", "T-1")
    return team


def test_a_required_domain_has_no_wait_until_the_task_is_under_review(team):
    team("update", "T-1", "--review-domains", "reviewer")
    team("record", "handoff", "T-1", "--to", "coordinator", "--payload", "Unrelated")
    assert team.items("review-waits", "list") == []


@pytest.mark.parametrize(
    "opening",
    [
        ["set-status", "T-1", "review"],
        ["record", "handoff", "T-1", "--to", "reviewer", "--payload", "Please"],
        ["record", "notification", "T-1", "--domain", "reviewer", "--state", "intent"],
        ["record", "review", "T-1", "--reviewer", "reviewer", "--verdict", "changes"],
    ],
)
def test_any_review_row_opens_a_wait_for_every_required_domain(team, opening):
    team("update", "T-1", "--review-domains", "reviewer,coordinator")
    team(*opening)
    assert team.columns(["review-waits", "list"], "id") == ["T-1/reviewer", "T-1/coordinator"]


def test_a_handoff_is_not_proof_that_the_reviewer_was_contacted(routed):
    wait = routed.wait()
    assert (wait["state"], wait["action"]) == ("pending", "deliver_notification")
    assert (wait["blocking"], wait["notification_blocked"], wait["stale"]) == (True, True, False)
    assert (wait["last_notified_at"], wait["expected_response_at"]) == (
        None,
        "2026-03-03T09:00:00Z",
    )


TEN_STATES = {
    "intent": ("pending", "deliver_notification", True),
    "handoff_recorded": ("pending", "deliver_notification", True),
    "sent": ("pending", "record_delivery_proof", True),
    "notification_delivered": ("pending", "await_review", False),
    "thread_steered": ("pending", "await_review", False),
    "acknowledged": ("pending", "await_review", False),
    "review_acknowledged": ("pending", "await_review", False),
    "review_recorded": ("pending", "await_review", False),
    "failed": ("notification_failed", "reroute", True),
    "notification_failed": ("notification_failed", "reroute", True),
}


@pytest.mark.parametrize("state", State.values)
def test_only_delivery_or_acknowledgement_unblocks_a_required_review(routed, state):
    routed.notify(state)
    assert (*routed.verdict(), routed.wait()["notification_blocked"]) == TEN_STATES[state]


@pytest.mark.parametrize("state", ["failed", "notification_failed"])
def test_a_failure_needs_a_reason(routed, state):
    error = routed.refused(
        "record", "notification", "T-1", "--domain", "reviewer", "--state", state
    )
    assert error["code"] == "reason_required"


def test_a_notification_is_not_a_review_or_a_status_change(routed):
    routed.notify("review_recorded")
    assert routed("merge-ready", "T-1", status=1)["ready"] is False
    assert routed("show", "T-1")["task"]["status"] == "review"


def test_an_unknown_domain_needs_mapping_until_it_is_reached(team, configure):
    team("update", "T-1", "--review-domains", "legal,appsec")
    team("route", "review", "T-1")
    assert (
        team.verdict("legal")
        == team.verdict("appsec")
        == ("notification_failed", "mapping_required")
    )
    team.notify("acknowledged", domain="legal")
    configure('[review_domain_aliases]\nappsec = "reviewer"')
    assert team.verdict("legal") == ("pending", "await_review")
    assert team.verdict("appsec") == ("pending", "deliver_notification")


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ("intent", ("stale", "deliver_notification")),
        ("sent", ("stale", "record_delivery_proof")),
        ("thread_steered", ("stale", "nudge_reviewer")),
        ("failed", ("notification_failed", "reroute")),
    ],
)
def test_a_wait_turns_stale_with_time_alone(routed, hours, state, expected):
    routed.notify(state)
    hours(24)
    assert routed.items("review-waits", "list", "--stale") == []
    hours(0.01)
    assert routed.verdict() == expected
    assert routed.columns(["review-waits", "list", "--stale"], "stale") == [True]


def test_only_the_first_proof_restarts_the_clock(routed, hours):
    deadlines = []
    for state in ("sent", "failed", "thread_steered", "sent", "acknowledged"):
        hours(1)
        routed.notify(state)
        deadlines.append(routed.wait()["expected_response_at"][11:13])
    assert deadlines == ["09", "09", "12", "12", "12"]


def test_an_intent_never_replaces_an_earlier_state(routed):
    routed.notify("failed")
    routed.notify("intent")
    assert routed.verdict() == ("notification_failed", "reroute")


def test_a_later_attempt_never_takes_proof_away(routed):
    routed.notify("notification_delivered")
    routed.notify("failed")
    assert routed.verdict() == ("pending", "await_review")


@pytest.mark.parametrize("verdict", ["changes", "reject"])
def test_requested_changes_wait_on_the_owner_from_the_review(routed, hours, verdict):
    hours(20)
    routed.review(verdict)
    hours(20)
    wait = routed.wait()
    assert (wait["state"], wait["action"], wait["owner"]) == (
        "changes_requested",
        "address_review",
        "builder",
    )
    assert (wait["stale"], wait["notification_blocked"]) == (False, False)
    hours(5)
    routed("release", "T-1")
    assert (routed.wait()["stale"], routed.wait()["owner"]) == (True, "coordinator")


@pytest.mark.parametrize("again", [["route", "review", "T-1"], ["set-status", "T-1", "review"]])
def test_a_new_request_starts_afresh(routed, hours, again):
    routed.notify("thread_steered")
    routed.review("changes")
    routed("set-status", "T-1", "in_progress")
    hours(30)
    routed(*again)
    assert routed.verdict() == ("pending", "deliver_notification")


def test_entering_review_for_the_first_time_keeps_earlier_proof(team):
    team("update", "T-1", "--review-domains", "reviewer")
    team.notify("thread_steered")
    team("set-status", "T-1", "review")
    assert team.verdict() == ("pending", "await_review")


def test_proof_for_an_older_request_is_none_for_the_new_one(routed):
    old = routed.wait()["handoff_id"]
    routed("route", "review", "T-1")
    routed.notify("thread_steered", "--handoff-id", old)
    assert routed.verdict() == ("pending", "deliver_notification")


def test_merge_ready_is_suggested_once_all_approve_and_only_in_review(team):
    team("update", "T-1", "--review-domains", "reviewer,coordinator")
    team("route", "review", "T-1")
    team.review("approve")
    assert team.verdict() == ("resolved", "none")
    team.review("approve", by="coordinator")
    assert team.verdict() == ("resolved", "run_merge_ready")
    team("set-status", "T-1", "in_progress")
    assert team.verdict() == ("resolved", "none")
    assert team.items("review-waits", "list", "--blocking") == []


def test_a_lapsed_approval_needs_the_reviewer_told_again(routed):
    routed.notify("thread_steered")
    routed.review("approve")
    routed("update", "T-1", "--commit", "bbbb222")
    assert routed.verdict() == ("pending", "deliver_notification")


def test_a_finished_tasks_wait_is_cancelled_and_listed_only_for_that_task(routed):
    routed("set-status", "T-1", "cancelled")
    assert routed.verdict() == ("cancelled", "none")
    assert routed.items("review-waits", "list") == []


def test_a_review_wait_reads_only_review_rows(routed):
    routed.handback("--state", "thread_steered", to="reviewer")
    routed.notify("thread_steered", "--reason", "review_wait_wake signature=abc123")
    assert routed.verdict() == ("pending", "deliver_notification")


def test_dropping_a_domain_with_an_open_wait_needs_a_reason(routed):
    drop = ["update", "T-1", "--review-domains", ""]
    assert routed.refused(*drop)["code"] == "reason_required"
    assert routed(*drop, "--reason", "Docs only")["review_domains"] == []
    assert routed("show", "T-1")["history"][-1]["reason"] == "Docs only"
