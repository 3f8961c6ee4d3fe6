import time
from datetime import datetime

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from notifications.reports.figures import Durations, durations, read_period, report

HOUR = 3600


@pytest.fixture
def at(fairway, clock):
    """Runs a command at a time in New York, where clocks went forward on 8 March 2026 at 02:00."""

    def run(moment, *command):
        clock.move_to(datetime.fromisoformat(f"2026-{moment}").timestamp())
        return fairway(*command)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        time.tzset()
        yield run
    time.tzset()


def review(task, domain, verdict):
    return "record", "review", task, "--reviewer", domain, "--verdict", verdict


def test_days_are_local_across_midnight_and_daylight_saving(at):
    for _ in range(5):
        at("03-01T09:00", "add", "--title", "One")
    at("03-06T12:00", "claim", "T-1")
    at("03-07T12:00", "claim", "T-2")
    at("03-07T23:59:59", "set-status", "T-1", "done")
    at("03-08T00:00", "set-status", "T-3", "cancelled")
    at("03-08T12:00", "set-status", "T-2", "done")
    at("03-08T23:30", "claim", "T-4")
    at("03-09T00:00", "set-status", "T-4", "done")
    at("03-10T00:00", "set-status", "T-5", "done")

    found = at("03-12T09:00", "report", "--since", "2026-03-07", "--until", "2026-03-09")

    assert found["finished_per_day"] == [
        {"day": "2026-03-07", "finished": 1, "cancelled": 0},
        {"day": "2026-03-08", "finished": 1, "cancelled": 1},
        {"day": "2026-03-09", "finished": 1, "cancelled": 0},
    ]
    assert [day["by_status"] for day in found["open_by_status"]] == [
        {"todo": 3, "in_progress": 1, "review": 0, "blocked": 0},
        {"todo": 1, "in_progress": 1, "review": 0, "blocked": 0},
        {"todo": 1, "in_progress": 0, "review": 0, "blocked": 0},
    ]
    # Noon to noon is 23 hours on the night that the clocks change.
    assert found["cycle_time"] == {
        "count": 3,
        "median_seconds": 23 * HOUR,
        "p90_seconds": 36 * HOUR - 1,
    }


def test_a_heading_is_not_counted_as_a_task(at):
    at("03-02T09:00", "add", "--title", "Plan")
    at("03-03T09:00", "add", "--title", "Part", "--parent", "T-1")
    at("03-04T09:00", "set-status", "T-2", "done")
    at("03-04T10:00", "set-status", "T-1", "done")

    found = at("03-04T12:00", "report", "--days", "4")

    assert [day["finished"] for day in found["finished_per_day"]] == [0, 0, 0, 1]
    assert [day["by_status"]["todo"] for day in found["open_by_status"]] == [0, 0, 1, 0]


def test_a_reopened_task_is_finished_once(at):
    at("03-02T09:00", "add", "--title", "One")
    at("03-02T10:00", "claim", "T-1")
    at("03-02T11:00", "set-status", "T-1", "done")
    at("03-03T09:00", "set-status", "T-1", "in_progress", "--reopen")
    at("03-04T10:00", "set-status", "T-1", "done")

    found = at("03-04T12:00", "report", "--since", "2d")

    assert [day["finished"] for day in found["finished_per_day"]] == [0, 0, 1]
    assert [day["by_status"]["in_progress"] for day in found["open_by_status"]] == [0, 1, 0]
    assert found["cycle_time"]["median_seconds"] == 48 * HOUR


def test_a_review_waits_from_its_latest_request(at, configure, fairway):
    configure('[review_domain_aliases]\nappsec = "Security"')
    at("03-01T09:00", "add", "--title", "One", "--review-domains", "security,reviewer")
    at("03-01T10:00", *review("T-1", "reviewer", "changes"))  # nobody asked for it
    at("03-01T23:00", "route", "review", "T-1")
    at("03-02T01:00", *review("T-1", "appsec", "changes"))
    at("03-02T01:00", "record", "handoff", "T-1", "--to", "security", "--payload", "Again")
    at("03-02T07:00", *review("T-1", "security", "approve"))
    at("03-02T08:00", *review("T-1", "appsec", "approve"))  # nor for this
    at("03-02T09:00", *review("T-1", "reviewer", "approve"))

    assert at("03-02T12:00", "report")["review_wait"] == [
        {"domain": "reviewer", "count": 1, "median_seconds": 10 * HOUR, "p90_seconds": 10 * HOUR},
        {"domain": "security", "count": 2, "median_seconds": 4 * HOUR, "p90_seconds": 6 * HOUR},
    ]
    assert "security  2        4h      6h" in fairway.text("report").out
    assert fairway("report", "--until", "2026-03-01")["review_wait"] == []


def test_a_first_round_ends_at_an_objection_or_once_every_domain_approves(at, fairway):
    for _ in range(5):
        at("03-01T09:00", "add", "--title", "One", "--review-domains", "security,reviewer")
    at("03-01T10:00", *review("T-1", "security", "changes"))
    for task in ("T-1", "T-2", "T-3", "T-4"):
        at("03-01T11:00", *review(task, "reviewer", "approve"))
    for task, verdict in (("T-1", "approve"), ("T-2", "approve"), ("T-3", "changes")):
        at("03-02T10:00", *review(task, "security", verdict))
    at("03-02T11:00", *review("T-5", "security", "reject"))

    found = fairway("report", "--days", "1")["first_round"]

    assert found == {"approved": 1, "sent_back": 1, "rejected": 1, "approved_share": 0.3333}
    assert "1 2 1 25%" in " ".join(fairway.text("report").out.split())
    assert Client().get("/reports/first_round.csv").text.splitlines()[1] == "1,2,1,0.25"
    assert fairway("report", "--until", "2026-02-28")["first_round"]["approved_share"] is None


def test_deliveries_and_evidence_in_the_period(at):
    def evidence(moment, result):
        return at(moment, "record", "evidence", "T-1", "--command-text=make", "--result", result)

    def notify(moment, state):
        options = ["--domain=reviewer", "--provider=chat", "--target=team", "--reason=Why"]
        at(moment, "record", "notification", "T-1", "--state", state, *options)

    at("03-01T09:00", "add", "--title", "One")
    evidence("03-01T23:59", "pass")
    notify("03-01T23:59", "failed")
    for state in ("failed", "notification_failed", "sent", "thread_steered"):
        notify("03-02T00:00", state)
    evidence("03-02T09:00", "pass")
    evidence("03-02T09:00", "fail")
    mistake = evidence("03-02T09:00", "fail")["id"]
    at("03-02T09:00", "record", "evidence-retract", "T-1", "--evidence-id", mistake, "--reason=No")
    at("03-02T09:00", "run", "T-1", "--", "true")

    found = at("03-02T12:00", "report", "--since", "2026-03-02")

    assert found["delivery_failures"] == [{"domain": "reviewer", "failed": 2, "delivered": 1}]
    assert found["evidence_results"][:3] == [
        {"result": "pass", "observed": 1, "reported": 1},
        {"result": "fail", "observed": 0, "reported": 1},
        {"result": "partial", "observed": 0, "reported": 0},
    ]


def test_the_percentile_is_by_nearest_rank():
    assert durations(list(range(10, 0, -1))) == Durations(10, 5.5, 9)
    assert durations(list(range(1, 12))) == Durations(11, 6, 10)
    assert durations([]) == Durations(0, None, None)


def test_the_period_is_thirty_days_and_ends_today_at_the_latest(at):
    for options in ([], ["--until", "2030-01-01"]):
        found = at("03-02T23:00", "report", *options)
        assert (found["since"], found["until"]) == ("2026-02-01", "2026-03-02")


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--since=01/02/2026", "is not a time such as"),
        ("--since=2026-03-03", "after its last day"),
        ("--since=2000-01-01", "over the limit of 3660 days"),
        ("--days=0", "is not a number of days"),
        ("--days=9999", "over the limit of 3660 days"),
        ("--until=0001-01-09", "cannot start before"),
    ],
)
def test_a_bad_period_names_its_cause(fairway, clock, option, cause):
    assert cause in fairway.refused("report", option)["message"]


def test_the_longest_period_takes_eleven_queries(workspace):
    with CaptureQueriesContext(connection) as queries:
        found = report(read_period("3658d"))

    assert len(found.open_by_status) >= 3658
    assert sum("FROM" in query["sql"] for query in queries) == 11
