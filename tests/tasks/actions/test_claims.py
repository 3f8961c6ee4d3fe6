from datetime import timedelta

from tasks.core import times
from tasks.records.backlog import unfinished
from tasks.records.holders import claims_in_progress
from tests.support.paste import paste


def test_claim_starts_the_task_and_sets_the_owner(fairway):
    fairway("add", "--title", "Work")
    task = fairway("claim", "t-1", "--as", "builder")
    assert (task["id"], task["status"], task["owner"]) == ("T-1", "in_progress", "builder")


def test_with_no_role_given_the_owner_is_the_tasks_role(fairway):
    fairway("add", "--title", "For a role", "--role", "builder")
    fairway("add", "--title", "For anyone")
    assert [fairway("claim", one)["owner"] for one in ("T-1", "T-2")] == ["builder", "operator"]


def test_next_takes_the_first_task_for_this_role_or_none(fairway):
    fairway("add", "--title", "Theirs", "--role", "reviewer", "--priority", 0)
    fairway("add", "--title", "Anyone's")
    fairway("add", "--title", "Mine", "--role", "builder", "--priority", 1)
    assert [fairway("claim", "--next", "--as", "builder")["id"] for _ in "12"] == ["T-3", "T-2"]
    assert fairway.refused("claim", "--next", "--as", "builder")["code"] == "nothing_ready"


def test_the_holder_may_claim_again_and_nobody_else(fairway):
    fairway("add", "--title", "Work")
    first = fairway("claim", "T-1", "--as", "builder", "--session", "a")
    assert fairway("claim", "T-1", "--as", "builder", "--session", "a") == first
    error = fairway.refused("claim", "T-1", "--as", "builder", "--session", "b")
    assert error["message"] == "T-1 is held by builder (session a)."


def test_the_suggested_take_over_gives_the_task_to_whoever_was_refused(fairway):
    fairway("add", "--title", "Work")
    fairway("claim", "T-1", "--as", "builder", "--session", "a")
    for session, options in (("b", []), ("c", ["--take-over"])):
        error = fairway.refused("claim", "T-1", "--as", "builder", "--session", session, *options)
        assert paste(error["hint"]) == 0
        task = fairway("task-detail", "T-1")["task"]
        assert (task["owner"], task["seat"]) == ("builder", f"session {session}")


def test_without_a_session_the_worktree_tells_holders_apart(fairway, repo):
    fairway("add", "--title", "Work")
    one, other = repo.worktree("feat/one"), repo.worktree("feat/other")
    task = fairway("-C", one.path, "claim", "T-1", "--as", "builder")
    assert (task["branch"], task["lane"]) == ("feat/one", "feat-one")
    error = fairway.refused("-C", other.path, "claim", "T-1", "--as", "builder")
    assert str(one.path) in error["message"]


def test_a_claim_on_the_main_branch_has_no_lane(fairway, repo):
    fairway("add", "--title", "Work")
    task = fairway("claim", "T-1")
    assert (task["branch"], task["lane"]) == ("", "")


def test_a_task_that_is_not_ready_names_what_it_waits_for(fairway):
    fairway("add", "--title", "First")
    fairway("add", "--title", "Epic", "--dependencies", "T-1")
    fairway("add", "--title", "Part", "--parent", "T-2")
    assert "depends on T-1" in fairway.refused("claim", "T-3")["message"]
    fairway("set-status", "T-1", "done")
    assert "its child T-3" in fairway.refused("claim", "T-2")["message"]


def test_release_clears_the_owner(fairway):
    fairway("add", "--title", "Work")
    fairway("claim", "T-1", "--as", "builder")
    task = fairway("release", "T-1")
    assert (task["status"], task["owner"], task["claimed_at"]) == ("todo", "", None)
    assert fairway("claim", "T-1", "--as", "reviewer")["owner"] == "reviewer"


def test_a_claim_is_stale_without_a_fact_or_heartbeat_from_its_holder(fairway, clock):
    def stale_after(hours):
        clock.shift(timedelta(hours=hours))
        return claims_in_progress(unfinished(), times.now())[0].stale

    holder = ["--as", "builder", "--session", "a"]
    fairway("add", "--title", "Work")
    fairway("claim", "T-1", *holder)
    assert not stale_after(11)
    fairway("checkpoint", "record", "T-1", "--summary", "Halfway", *holder)
    assert not stale_after(11)
    fairway("session", "upsert", "--role", "builder", "--id", "a")
    assert not stale_after(11)
    fairway("checkpoint", "record", "T-1", "--summary", "Anyone there?", "--as", "coordinator")
    assert stale_after(2)


def test_next_points_to_the_role_that_has_ready_work(fairway):
    fairway("add", "--title", "Work", "--role", "builder")
    assert fairway.refused("claim", "--next")["hint"] == "fairway claim --next --as builder"


def test_an_alias_shares_its_roles_queue(fairway, configure):
    configure('[review_domain_aliases]\ndev = "builder"')
    fairway("add", "--title", "Work", "--role", "dev")
    assert len(fairway.items("list", "--role", "builder")) == 1
    assert fairway("claim", "--next", "--as", "builder")["id"] == "T-1"


def test_a_task_in_progress_that_nobody_holds_can_be_claimed(fairway):
    fairway("add", "--title", "Work")
    fairway("set-status", "T-1", "blocked", "--reason", "No key")
    assert fairway.refused("claim", "T-1")["hint"] == "fairway release T-1"
    fairway("set-status", "T-1", "in_progress")
    assert fairway("claim", "T-1", "--as", "builder")["owner"] == "builder"


def test_releasing_anothers_claim_and_inheriting_its_branch_are_said(fairway, repo):
    fairway("add", "--title", "Work")
    fairway("-C", repo.worktree("old").path, "claim", "T-1", "--as", "builder")
    assert "was held by builder" in fairway.text("release", "T-1", "--as", "reviewer").err
    assert "will be of its branch old" in fairway.text("claim", "T-1", "--as", "reviewer").err


def test_an_imported_assignee_takes_up_its_claim_by_claiming(fairway, tmp_path, clock):
    source = tmp_path / "tasks.csv"
    source.write_text("id,title,status,assignee\nT-1,Work,In Progress,builder\n")
    fairway("import", source)
    clock.shift(timedelta(days=1))
    assert fairway("claim", "T-1", "--as", "builder", "--session", "a")["seat"] == "session a"
    assert fairway.items("coordinator", "plan") == []
