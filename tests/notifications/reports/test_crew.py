"""What a person sees of the crew's runs, steps and costs."""

import csv
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from tasks.actions.claim import claim
from tasks.actions.crew import end_run, escalate, pause_client
from tasks.actions.sessions import end_session, upsert_session
from tasks.core import times
from tasks.models import Landing, Revert
from tasks.models.crew import KILLED, Ended
from tasks.records.activity import recent_activity
from tasks.store.transaction import write
from tasks.workspace.actors import CREW
from tests.fairway_site.conftest import read
from tests.support.crew_runs import begin_step, new_run, running, step_actor, take_step
from tests.support.paste import acting, paste

__all__ = ["read"]

CRASH = {"ending": "crashed", "detail": "with exit status 3"}


def used(cost_usd):
    return {"input_tokens": 900, "cached_tokens": 5000, "output_tokens": 100, "cost_usd": cost_usd}


def review(run, task, agent="reviewer-1", cost_usd=None):
    take_step(run, task, "review", "reviewed", agent, **used(cost_usd))


def hold(task):
    claim(step_actor("builder", task), task)


def plan(fairway):
    return fairway.items("coordinator", "plan")


@pytest.fixture
def run(clock, fairway):
    fairway("add", "--title", "Price the basket", "--track", "shop")
    fairway("add", "--title", "Show VAT")
    return new_run()


@pytest.fixture
def night(run, hours):
    """T-1 is built at the second try, and sent back once. Its reviewer reports no dollars."""
    take_step(run, "T-1", outcome="nothing", refused=["Bash", "Bash", "Write"], **CRASH, **used(1))
    take_step(run, "T-1", "continue", model="sonnet", **used(2))
    review(run, "T-1")
    hours(2)
    take_step(run, "T-1", "revise", **used(0.5))
    review(run, "T-1")
    take_step(run, "T-2", outcome="asked")
    return run


def test_a_task_shows_its_steps_and_their_sum(night, fairway, read):
    detail = fairway("task-detail", "T-1")

    assert [step["cost_usd"] for step in detail["steps"]] == [1, 2, None, 0.5, None]
    assert detail["spend"] == {
        "steps": 5,
        "tokens": 5000,
        "cached_tokens": 25000,
        "cost_usd": 3.5,
        "unpriced_steps": 2,
    }
    for shown in (fairway.text("task-detail", "T-1").out, read("/tasks/T-1/")):
        assert "5 steps, 5,000 tokens, $3.50 (not reported for 2 steps)" in shown
        assert "It crashed with exit status 3" in shown
        assert "Permission refused: Bash (2 times), Write" in shown
        assert "sonnet" in shown
        assert "$0.00" not in shown


def test_a_parent_sums_every_task_below_it(night, fairway, read):
    fairway("add", "TOP", "--title", "Checkout")
    fairway("update", "T-2", "--parent", "TOP")
    fairway("update", "T-1", "--parent", "T-2")

    detail = fairway("task-detail", "TOP")

    assert (detail["steps"], detail["spend"]["steps"], detail["spend"]["cost_usd"]) == ([], 6, 3.5)
    assert fairway("task-detail", "T-1")["spend"]["steps"] == 5
    assert "With the tasks below it: 6 steps" in read("/tasks/TOP/")


def test_a_task_with_no_track_counts_for_its_nearest_ancestors(night, fairway):
    fairway("add", "TOP", "--title", "Checkout", "--track", "Shop")
    fairway("add", "MIDDLE", "--title", "Basket", "--parent", "TOP")
    fairway("update", "T-2", "--parent", "MIDDLE")

    [row] = fairway("report")["costs"]["by_track"]
    assert (row["track"].lower(), row["steps"]) == ("shop", 6)


def test_the_report_sums_costs_and_counts_each_step_of_rework_once(night, fairway, hours):
    hours(48)
    take_step(night, "T-2", "revise", "nothing", **used(0))
    review(new_run({"security-1": "claude"}), "T-1", "security-1", 4)

    def sums(costs, name, key):
        return [(row[key], row["steps"], row["cost_usd"]) for row in costs[name]]

    costs = fairway("report")["costs"]

    assert sums(costs, "by_task", "task_id") == [("T-1", 6, 7.5), ("T-2", 2, 0)]
    assert sums(costs, "by_track", "track") == [("shop", 6, 7.5), ("", 2, 0)]
    assert sums(costs, "by_role", "role") == [
        ("security", 1, 4),
        ("builder", 5, 3.5),
        ("reviewer", 2, None),
    ]
    assert sums(costs, "by_rework", "cause") == [
        ("came_to_nothing", 2, 1),
        ("revisions", 1, 0.5),
        ("repeated_reviews", 1, None),
    ]
    assert (costs["total"]["cost_usd"], costs["rework"]["cost_usd"]) == (7.5, 1.5)
    assert sums(costs, "by_day", "day")[-1] == (str(times.now().astimezone().date()), 2, 4)


def test_a_review_repeats_one_from_before_the_period(run, fairway, hours):
    review(run, "T-1", cost_usd=1)
    hours(72)
    review(run, "T-1", cost_usd=2)

    costs = fairway("report", "--since", "1d")["costs"]

    assert (costs["total"]["cost_usd"], costs["rework"]["cost_usd"]) == (2, 2)


def test_a_landed_task_costs_all_its_steps_of_any_period(night, fairway, hours, read):
    for task, cost in (("T-3", 1), ("T-4", 1.5), ("T-5", 9)):
        fairway("add", task, "--title", "More")
        take_step(night, task, **used(cost))
    hours(72)
    with write(CREW) as writer:
        for task in ("T-1", "T-2", "T-3", "T-4", "T-5"):
            writer.append(Landing(task_id=task, commit="a" * 40, how="merge"))
        writer.append(Revert(task_id="T-5"))

    assert fairway("report", "--days", "1")["landed_cost"] == {
        "tasks": 4,
        "unpriced_tasks": 1,
        "partly_priced_tasks": 1,
        "median_usd": 1.5,
        "mean_usd": 2,
        "highest_usd": 3.5,
    }
    assert "4 $1.50 $2.00 $3.50 1 1" in " ".join(fairway.text("report").out.split())
    assert Client().get("/reports/landed_cost.csv").text.splitlines()[1] == "4,1.5,2.0,3.5,1,1"
    assert "of which 1 reported no cost. Median $1.50 or more" in read("/reports/?days=1")


def test_a_cost_that_was_not_reported_is_never_zero(night, fairway, read):
    lines = Client().get("/reports/cost_by_task.csv").text.splitlines()

    assert list(csv.reader(lines)) == [
        ["task", "cost_usd", "steps", "unpriced_steps", "tokens", "cached_tokens"],
        ["T-1", "3.5", "5", "2", "5000", "25000"],
        ["T-2", "not reported", "1", "1", "not reported", "not reported"],
    ]
    for shown in (" ".join(fairway.text("report").out.split()), read("/reports/")):
        assert "reviewer not reported 2 2 2,000 10,000" in shown
        assert "$0.00" not in shown


def test_catching_up_leads_with_how_the_run_ended(night, fairway, read, hours):
    pause_client(night, "claude", times.now() + timedelta(hours=1), "it has reached a usage limit")
    pause_client(night, "codex", None, "it is not signed in")
    end_run(night, Ended.UNTIL, "Its time was up.", main_moved=True)
    hours(1)

    lines = [
        "2 tasks have not started. At least $3.50 in 2h.",
        "  The crew stopped. Its time was up.",
        "  6 steps in 2h. 5,000 of 1,000,000 tokens, at least $3.50 of $25.00.",
        "  `codex` was stopped: it is not signed in.",
        "  The cost of 3 steps was not reported.",
        "  Main moved during the run.",
    ]
    assert fairway.text("catch-up").out.splitlines()[:6] == lines
    assert all(line.strip().replace("`", "") in read("/catch-up/?since=12h") for line in lines)
    assert fairway("catch-up", "--since", "30m")["crew"] is None
    assert plan(fairway) == []


def test_a_running_crew_shows_what_each_agent_is_doing(run, fairway, read, hours):
    hold("T-1")
    take_step(run, "T-2", agent="builder-2", **used(2))
    begin_step(run, "T-1")
    hours(30)
    pause_client(run, "codex", until := times.now() + timedelta(hours=1), "it has reached a limit")

    with running():
        page, summary, waits = read("/agents/"), fairway("catch-up")["crew"], plan(fairway)
        hours(2)
        assert "reviewer-1 Idle" in read("/agents/")

    assert "builder-1 Working for 1d 6h Start T-1 Price the basket claude" in page
    assert "builder-2 Idle for 1d 6h claude 1 $2.00" in page
    assert f"reviewer-1 Paused until {until.astimezone():%a %H:%M} It has reached a limit" in page
    assert "$2.00 of $25.00" in page
    assert (summary["state"], summary["main_moved"], waits) == ("running", None, [])


def test_an_agent_whose_client_was_stopped_goes_on_with_its_spare(run, read):
    take_step(run := new_run({"builder-1": "claude"}, spare="codex"), "T-1", outcome="nothing")
    pause_client(run, "claude", None, "it is not signed in")

    with running():
        assert "builder-1 Idle for <1m codex" in read("/agents/")


def test_a_client_that_is_stopped_is_a_wait_and_its_command_line_is_cut(run, fairway, read):
    command = "my-agent " + "--flag " * 30 + "--last"
    take_step(run := new_run({"builder-1": command}), "T-1", outcome="nothing", **CRASH)
    pause_client(run, command, None, "on every task it crashed")

    with running():
        [wait], pages = plan(fairway), read("/agents/") + read("/tasks/T-1/") + read("/")

    assert (wait["kind"], wait["decision"]) == ("agent_stalled", True)
    assert (wait["command"], paste(wait["command"])) == ("fairway crew log T-1", 0)
    assert "builder-1 Stopped On every task it crashed my-agent --flag" in pages
    assert "--last" not in pages


def test_a_killed_crew_is_a_wait_and_none_of_its_agents_works(run, fairway, read, hours):
    hold("T-1")
    hours(1)
    begin_step(run, "T-1")
    hours(5)

    assert [(row["task_id"], row["text"], row["command"]) for row in plan(fairway)] == [
        (None, "It was killed, with 2 tasks left.", "fairway crew"),
        ("T-1", "The crew holds it, and is not running.", "fairway crew"),
    ]
    assert "builder-1 Gone" in read("/agents/")
    assert "Who is working 0" in read("/")
    for _ in ("before its end is recorded", "and after"):
        text = fairway.text("catch-up").out
        assert text.splitlines()[1] == "  The crew was killed. The next run goes on from here."
        assert "0 steps in 1h." in text
        assert "T-1 Price the basket: the crew left it unfinished" in text
        if not hasattr(run, "end"):
            end_run(run, Ended.INTERRUPTED, KILLED)
    assert paste(acting(plan(fairway)[1])[1]) == 0
    assert [row["task_id"] for row in plan(fairway)] == [None]


@pytest.mark.parametrize("settled_by", ["another run", "another agent", "no work"])
def test_the_wait_of_a_failed_run_ends_once_it_is_settled(run, fairway, hours, settled_by):
    end_run(run, Ended.FAILED, "The rules on the main branch have changed: checks.")
    hours(1)
    [wait] = fairway("catch-up")["decisions"]["items"]
    assert wait["text"] == (
        "It failed, with 2 tasks left. The rules on the main branch have changed: checks."
    )

    if settled_by == "another run":
        end_run(new_run(), Ended.BUDGET, "The budget is spent.")
    elif settled_by == "another agent":
        fairway("claim", "T-1", "--as", "builder")
    else:
        for task in ("T-1", "T-2"):
            fairway("set-status", task, "cancelled")

    assert plan(fairway) == []


def test_a_tick_tells_the_coordinator_once_of_a_run_that_broke_down(
    night, fairway, receiver, target
):
    target("coordinator", "webhook", "chat")
    with running():
        assert fairway.items("coordinator", "tick", "--send") == []
    end_run(night, Ended.FAILED, "`my-agent --private` cannot be used.")

    [first], [second] = (fairway.items("coordinator", "tick", "--send") for _ in range(2))

    assert (first["outcome"], second["reason"]) == ("notification_delivered", "already_delivered")
    assert first["prompt"] == (
        "Fairway: the crew has stopped with work left, or cannot use one of its clients.\n"
        "Read why with: fairway catch-up"
    )


def test_the_audit_shows_that_news_of_the_crew_did_not_arrive(
    night, fairway, receiver, target, hours, read
):
    def audited(*options):
        found = fairway.items("audit", "notifications", *options)
        return [(r["to"], r["delivery"], r["failure"], r["mapping_required"]) for r in found]

    end_run(night, Ended.FAILED, "`claude` cannot be used.")
    assert audited() == []
    target("coordinator", "webhook", "chat")
    assert audited("--only", "unproven") == [("coordinator", "pending", "", False)]

    receiver.answer = 500
    fairway.text("coordinator", "tick", "--send")
    assert audited("--only", "failed") == [("coordinator", "failed", "http_500", False)]
    assert "The crew" in read("/notifications/")
    assert fairway("catch-up")["decide"]["items"][0]["matters"][0]["failure"] == "http_500"

    receiver.answer = 200
    hours(1)
    fairway("coordinator", "tick", "--send")
    assert audited() == [("coordinator", "delivered", "", False)]


def test_a_tick_tells_the_coordinator_once_of_each_escalation(run, fairway, receiver, target):
    target("coordinator", "webhook", "chat")

    def tick():
        found = fairway.items("coordinator", "tick", "--send")
        return [row["prompt"] for row in found if row["outcome"] == "notification_delivered"]

    for _ in range(2):
        escalate("T-1", "it crashed with a private word.")
        with running():
            [prompt], again = tick(), tick()
        assert prompt.startswith("Fairway: T-1 (todo) is escalated")
        assert ("private" in prompt, again) == (False, [])
        [wait] = fairway.items(*prompt.rpartition(": fairway ")[2].split())
        assert paste(wait["command"]) == 0


def test_a_task_that_waits_for_an_answer_is_no_stale_claim(run, fairway):
    hold("T-1")
    take_step(run, "T-1", outcome="asked")
    fairway("ask", "T-1", "Per user?", "--as", "builder")
    end_run(run, Ended.NEEDS_PERSON, "No agent can take T-1 any further.")

    assert [row["kind"] for row in plan(fairway)] == ["question"]


@pytest.mark.parametrize("is_held", [True, False])
@pytest.mark.parametrize("choice", [0, 1])
def test_each_command_of_an_escalation_settles_it(run, fairway, is_held, choice):
    if is_held:
        hold("T-1")
    take_step(run, "T-1", outcome="nothing", **CRASH)
    escalate("T-1", "3 steps in a row left it where it was.")
    end_run(run, Ended.NEEDS_PERSON, "No agent can take T-1 any further.")

    summary = fairway("catch-up")
    [wait] = summary["decisions"]["items"]

    assert wait["text"] == "The crew gave up on it: 3 steps in a row left it where it was."
    assert summary["stuck"]["items"] == []
    assert [row["text"] for row in summary["under_way"]["items"]] == ["it is escalated"] * is_held
    assert paste(acting(wait)[choice]) == 0
    assert fairway("catch-up")["decisions"]["items"] == []


@pytest.mark.slow
def test_an_export_and_a_backup_carry_the_run(night, fairway, tmp_path, cluster):
    pause_client(night, "codex", None, "it is not signed in")
    escalate("T-2", "its steps cost too much.")
    end_run(night, Ended.NEEDS_PERSON, "No agent can take T-2 any further.")
    cluster.execute("CREATE DATABASE crew")

    def seen(*options):
        asked = (["catch-up"], ["report"], ["task-detail", "T-1"])
        summary, report, detail = (fairway(*command, *options) for command in asked)
        return summary["crew"], summary["decisions"]["total"], report["costs"], detail["steps"]

    before, copies = seen(), [cluster.url("crew")]
    fairway("db", "export", tmp_path / "all.jsonl")
    if connection.vendor == "sqlite":
        copies.append(tmp_path / "backup.db")
        fairway("db", "backup", copies[-1])
    fairway("db", "restore", tmp_path / "all.jsonl", "--db", copies[0])

    assert [seen("--db", copy) for copy in copies] == [before] * len(copies)


def test_steps_drown_neither_the_feed_nor_the_sessions(run, fairway):
    hold("T-1")
    for outcome in ("submitted", "nothing"):
        session = take_step(run, "T-1", outcome=outcome).session
        upsert_session(actor := step_actor("builder"), role="builder", session_id=session)
        end_session(actor, session)
    end_run(run, Ended.FINISHED, "No task is left.")

    assert [(row.kind, row.subject) for row in recent_activity(2)] == [
        ("step.ended", "nothing"),
        ("task.status_changed", "in_progress"),
    ]
    assert fairway.items("session", "status", "--all") == []


@pytest.mark.slow
def test_queries_do_not_grow_with_the_steps(night, read):
    def counts():
        found = []
        for page in ("/", "/agents/", "/catch-up/?since=12h", "/reports/", "/tasks/T-1/"):
            with CaptureQueriesContext(connection) as queries:
                read(page)
            found.append(len(queries))
        return found

    counts()
    few = counts()
    for task in ("T-1", "T-2"):
        review(night, task)
    assert counts() == few
