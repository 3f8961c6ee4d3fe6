"""Tasks that are blocked, deferred, overdue, orphaned or left by their holder."""

import shutil

import pytest

from tests.support.paste import paste

pytestmark = pytest.mark.usefixtures("clock")


def ready(team):
    return team.columns(["ready"], "id")


@pytest.mark.parametrize(
    ("explanation", "kinds"),
    [
        (["record", "handoff", "T-1", "--to", "coordinator", "--payload", "Which?"], ["blocked"]),
        (["update", "T-1", "--due", "9d"], ["blocked"]),
        (["ask", "T-1", "Which?"], ["question"]),
        (["wait", "add", "--task", "T-1", "--on", "CI"], ["wait"]),
        (["update", "T-1", "--depends-on", "T-2"], []),
        (["update", "T-2", "--parent", "T-1"], ["blocked"]),
        (["update", "T-1", "--defer-until", "1h"], []),
    ],
)
def test_a_blocked_task_is_in_the_plan_unless_something_explains_it(team, explanation, kinds):
    team("add", "--title", "Other")
    team("set-status", "T-1", "blocked", "--reason", "Stuck")
    team(*explanation)
    team("inbox")
    assert team.plan("kind") == kinds


def test_a_deferred_task_and_all_below_it_are_ready_on_its_date(team, hours):
    team("add", "EPIC", "--title", "Later", "--defer-until", "2h")
    team("add", "PART", "--title", "Part", "--parent", "EPIC")
    team("add", "ALONE", "--title", "Later", "--defer-until", "2h")
    team("set-status", "T-1", "blocked", "--reason", "Not yet")
    team("update", "T-1", "--defer-until", "2h")
    assert ready(team) == team.plan("kind") == []
    assert team.refused("claim", "PART")["message"] == "PART is not ready: EPIC is deferred."
    hours(3)
    assert (ready(team), team.plan("kind")) == (["ALONE", "PART"], ["blocked"])


def test_dates_are_kept_in_the_history_and_can_be_cleared(team):
    due = team("update", "T-1", "--due", "2026-03-05T10:00Z")["due"]
    assert team("update", "T-1", "--due", "")["due"] is None
    changes = [
        (row["old"], row["new"]) for row in team("show", "T-1")["history"] if row["field"] == "due"
    ]
    assert changes == [(None, "2026-03-05T10:00:00Z"), (due, None)]
    assert "not a time" in team.refused("update", "T-1", "--due", "soon", status=2)["message"]


def test_a_task_is_overdue_once_its_day_is_over(team, hours):
    team("add", "FREE", "--title", "Nobody's", "--due", "2026-03-02")
    team("update", "T-1", "--due", "1h")
    hours(2)
    assert team.plan("kind", "task_id", "owner") == [("overdue", "T-1", "builder")]
    team("set-status", "T-1", "done")
    hours(30)
    assert team.plan("kind", "task_id", "owner") == [("overdue", "FREE", "coordinator")]
    assert team.items("coordinator", "plan", "--task", "T-1") == []


def test_dates_are_imported(team, tmp_path):
    (sheet := tmp_path / "plan.csv").write_text(
        "id,title,Due date,defer until\n"
        "A,One,2026-03-01 09:00Z,\nB,Two,,2026-04-01 09:00Z\nC,Three,soon,\n"
    )
    team("import", sheet)
    assert (team.plan("kind", "task_id"), ready(team)) == ([("overdue", "A")], ["A", "C"])
    assert "soon" in team("show", "C")["task"]["notes"]


@pytest.mark.parametrize("status", ["blocked", "cancelled"])
def test_nothing_under_a_blocked_or_cancelled_ancestor_is_ready(team, status):
    team("add", "CHILD", "--title", "x", "--parent", "T-1")
    team("add", "LEAF", "--title", "x", "--parent", "CHILD")
    assert ready(team) == ["LEAF"]
    team("set-status", "T-1", status, "--reason", "No")
    assert ready(team) == []
    assert (
        f"part of T-1, which {'is' if status == 'blocked' else 'was'} {status}"
        in team.refused("claim", "LEAF")["message"]
    )


def test_an_acknowledged_orphan_is_ready_until_the_next_cancellation(team):
    for name in ("ONE", "TWO"):
        team("add", name, "--title", "x", "--parent", "T-1")
    team("set-status", "T-1", "cancelled")
    assert paste(team.plan("command")[0]) == 0
    assert (ready(team), team.plan("task_id")) == (["ONE"], ["TWO"])
    team("set-status", "T-1", "todo", "--reopen")
    team("set-status", "T-1", "cancelled")
    assert (ready(team), team.plan("task_id")) == ([], ["ONE", "TWO"])
    team("wait", "ack", team.plan("id")[0])
    assert (ready(team), team.plan("task_id")) == (["ONE", "TWO"], [])


def test_a_cancelled_dependency_is_shown_and_holds_the_task(team):
    team("add", "NEXT", "--title", "x", "--depends-on", "T-1")
    team("add", "PART", "--title", "x", "--parent", "NEXT")
    team("set-status", "T-1", "cancelled")
    assert (team.plan("kind", "task_id"), ready(team)) == ([("orphaned", "NEXT")], [])
    team("update", "NEXT", "--depends-on", "")
    assert (team.plan("kind"), ready(team)) == ([], ["PART"])


def test_a_review_that_nobody_was_asked_for_is_unattended(team):
    team("set-status", "T-1", "review")
    team("update", "T-1", "--review-domains", "", "--reason", "Not that one")
    assert team.plan("kind") == ["unattended"]
    assert paste(team.plan("command")[0]) == 0
    assert team.plan("kind", "owner") == [("review_wait", "reviewer")]
    assert team("show", "T-1")["task"]["commit"] == "aaaa111"


def test_a_started_parent_needs_no_holder_until_its_children_are_finished(fairway, tmp_path):
    (sheet := tmp_path / "plan.csv").write_text(
        "id,title,status,parent\nEPIC,Whole,in progress,\nPART,Half,todo,EPIC\n"
    )
    fairway("import", sheet)
    assert fairway("coordinator", "plan")["items"] == []
    fairway("set-status", "PART", "done")
    assert [row["kind"] for row in fairway("coordinator", "plan")["items"]] == ["unattended"]


def test_a_state_of_the_projects_own_hides_no_silent_holder(team, configure, hours):
    configure(
        '[states]\nallowed = ["todo", "in_progress", "qa", "done"]\n'
        'transitions = [["in_progress", "qa"], ["qa", "done"]]'
    )
    team("set-status", "T-1", "qa")
    hours(13)
    assert team.plan("kind") == ["stale_claim"]
    assert paste(team.plan("command")[0]) == 0
    assert team.plan("kind") == []


@pytest.mark.parametrize("session", [[], ["--session", "s1"]], ids=["linked", "named"])
def test_a_claim_is_stale_at_once_when_its_session_ends(fairway, session):
    fairway("session", "start", "--role", "builder", "--id", "s1")
    fairway("session", "start", "--role", "reviewer", "--id", "other")
    fairway("add", "--title", "Work")
    fairway("claim", "T-1", "--as", "builder", *session)
    fairway("session", "end", "other")
    assert fairway.items("coordinator", "plan") == []
    fairway("session", "end", "s1")
    [row] = fairway.items("coordinator", "plan")
    assert (row["kind"], row["text"]) == ("stale_claim", "The session of builder has ended.")
    fairway("session", "upsert", "--role", "builder", "--id", "s1")
    assert fairway.items("coordinator", "plan") == []


def test_a_claim_is_stale_at_once_when_its_worktree_is_gone_and_not_when_it_moves(fairway, repo):
    tree = repo.worktree("work").path
    fairway("add", "--title", "Work")
    fairway("-C", tree, "claim", "T-1", "--as", "builder")
    repo.git("worktree", "move", tree, moved := tree.with_name("moved"))
    assert fairway.items("coordinator", "plan") == []
    shutil.rmtree(moved)
    assert fairway.items("coordinator", "plan")[0]["text"] == "The worktree of builder is gone."


def test_facts_on_its_claims_are_a_sessions_heartbeat(team, hours):
    team("session", "start", "--role", "builder", "--id", "s1")
    hours(13)
    team("checkpoint", "record", "T-1", "--summary", "Any news?", "--as", "coordinator")
    assert team.columns(["session", "status"], "status") == ["stale"]
    team("checkpoint", "record", "T-1", "--summary", "Going", "--as", "builder")
    assert team.columns(["session", "status"], "status", "last_seen_at") == [
        ("active", "2026-03-02T22:00:00Z")
    ]


def test_an_operators_command_in_the_agents_checkout_is_no_sign_of_its_life(team, hours):
    team("checkpoint", "record", "T-1", "--summary", "Started", "--as", "builder")
    hours(25)
    assert paste(team.plan("command")[1]) == 0
    team("update", "T-1", "--priority", "0")
    assert team.plan("kind") == ["stale_claim"]


def test_a_holder_can_renew_its_own_stale_claim(team, hours):
    hours(13)
    team("claim", "T-1", "--as", "builder", "--take-over", "--reason", "I am back")
    assert team.plan("kind") == []
