import subprocess

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tasks.actors import Actor
from tasks.models import Event
from tasks.sync import sync
from tests.support.git import Repo
from tests.support.proof import APP

LANDED_AND_CLOSED = [("T-1", "landed"), ("T-1", "closed")]
OURS = {"src/app.py": APP.replace("line 2\n", "ours\n")}


def fast_forward(shop):
    shop.tree.git("rebase", "main")
    shop.builder("check")
    shop.main.git("merge", "--ff-only", "work")
    return shop.main.git("rev-parse", "HEAD")


def rebase(shop):
    shop.main.git("cherry-pick", "main..work")
    return shop.main.git("rev-parse", "HEAD")


WAYS = {
    "merge": lambda shop: shop.merge(),
    "fast-forward": fast_forward,
    "rebase": rebase,
    "squash": lambda shop: shop.squash(),
}


def delete_branch(shop):
    shop.main.git("worktree", "remove", shop.tree.path)
    shop.main.git("branch", "-D", "work")


AFTERWARDS = {
    "left": lambda shop: None,
    "deleted": delete_branch,
    "reset to main": lambda shop: shop.tree.git("reset", "--hard", "main"),
}


@pytest.mark.parametrize("afterwards", AFTERWARDS)
@pytest.mark.parametrize("how", WAYS)
def test_each_way_of_landing_is_recorded_once_and_closes_the_task(strict, how, afterwards):
    strict.start().commit({"src/first.py": "first\n"})
    strict.submit(OURS)
    strict.approve()
    strict("add --title Next --dependencies T-1")
    strict.main.commit({"db/schema.sql": "somebody else's\n"})
    assert strict.synced() == []
    commit = WAYS[how](strict)
    strict.main.commit({"src/app.py": APP.replace("line 2\n", "changed since\n")})
    AFTERWARDS[afterwards](strict)

    assert strict.synced() == LANDED_AND_CLOSED

    detail = strict("show T-1")
    # Without its branch, all that is known is the commit sent for review, which was rebased.
    how = "rebase" if (how, afterwards) == ("fast-forward", "deleted") else how
    assert (detail["landed"]["commit"], detail["landed"]["how"]) == (commit, how)
    assert detail["task"]["closed_commit"] == commit
    files = strict("scope check T-1")["files"]
    assert [file["path"] for file in files] == ["src/app.py", "src/first.py"]
    assert (strict.synced(), strict("ready")["items"][0]["id"]) == ([], "T-2")


@pytest.mark.parametrize("how", WAYS)
def test_work_that_was_never_routed_lands_and_stays_open(shop, how):
    shop.start().commit(OURS)
    shop.main.commit({"README.md": ""})
    WAYS[how](shop)
    assert (shop.synced(), shop.synced()) == ([("T-1", "landed")], [])
    assert shop.task()["status"] == "in_progress"


def test_a_landed_task_closes_once_its_verdict_holds_and_stays_open_once_reopened(strict):
    strict.start()
    strict.submit()
    strict.squash()
    assert strict.synced() == [("T-1", "landed")]
    delete_branch(strict)
    strict.main.git("reflog", "expire", "--expire=now", "--all")
    strict.main.git("gc", "--prune=now")
    strict.approve()
    assert strict.synced() == [("T-1", "closed")]
    assert strict("scope check T-1")["files"][0]["path"] == "src/new.py"
    strict("set-status T-1 in_progress --reopen")
    assert strict.synced() == []
    assert "reopened" in strict("set-status T-1 done", role="builder", status=1)["message"]
    strict("set-status T-1 done")


@pytest.mark.parametrize("step", ["status", "merge main", "rebase main", "reset --hard main"])
@pytest.mark.parametrize("routed", [True, False])
def test_a_branch_with_no_commit_of_its_own_has_not_landed(strict, step, routed):
    tree = strict.start()
    strict.main.commit({"src/theirs.py": "theirs\n"})
    tree.git(*step.split())
    if routed:
        strict.builder("route review T-1")
    strict.main.commit({"src/later.py": "later\n"})
    assert (strict.synced(), strict("show T-1")["landed"]) == ([], None)


@pytest.mark.parametrize("how", ["merge", "squash"])
@pytest.mark.parametrize("synced", [True, False])
def test_a_branch_with_commits_added_since_has_not_landed(strict, how, synced):
    strict.start()
    strict.submit()
    WAYS[how](strict)
    if synced:
        strict.synced()
    strict.tree.commit({"src/more.py": "more\n"})
    assert strict.synced() == []
    assert "its change is not on main" in strict("set-status T-1 done", status=1)["message"]


def test_commits_made_before_the_claim_are_the_tasks_unless_another_task_has_the_branch(strict):
    strict.tree = strict.main.worktree("work")
    strict.tree.commit({"src/new.py": "new\n"})
    for task in ("T-1", "T-2"):
        strict("add --title Work")
        strict.builder(f"claim {task}")
    strict.merge()
    assert strict.synced() == [("T-1", "landed")]


def test_done_looks_for_itself_and_a_tick_syncs_first(strict):
    strict.approved()
    strict.squash()
    assert strict.builder("set-status T-1 done")["status"] == "done"
    assert strict("show T-1")["landed"]["how"] == "squash"

    strict.start(task="T-2", branch="next")
    strict.submit({"src/next.py": "next\n"}, task="T-2")
    strict.approve("T-2")
    strict.merge("next")
    assert (strict("coordinator tick")["items"], strict.task("T-2")["status"]) == ([], "done")


@pytest.mark.parametrize("shop", [False], indirect=True)
def test_without_strict_nothing_is_closed_and_a_task_closed_early_is_followed(shop):
    shop.approved()
    shop("set-status T-1 done")
    shop.merge()
    assert (shop.synced(), shop.synced()) == ([("T-1", "landed")], [])


def test_a_merge_on_origin_is_seen_only_after_a_fetch(strict, configure, tmp_path):
    strict.approved()
    strict.tree.git("push", "origin", "work")
    strict.main.git("clone", tmp_path / "origin.git", tmp_path / "hub")
    (hub := Repo(tmp_path / "hub")).git("merge", "--squash", "origin/work")
    hub.commit()
    hub.git("push")
    assert strict.synced() == []
    configure("[sync]\nfetch = true")
    assert strict.synced() == LANDED_AND_CLOSED


@pytest.mark.parametrize("by", ["trailer", "command"])
def test_a_merge_resolved_by_hand_is_only_reported(strict, by):
    strict.approved(files=OURS)
    strict.main.commit({"src/app.py": APP.replace("line 2\n", "theirs\n")})
    message = "Both\n\nFairway-Task: t-1" if by == "trailer" else "Both"
    commit = strict.main.commit({"src/app.py": APP.replace("line 2\n", "both\n")}, message)
    if by == "command":
        assert strict.builder("record landed T-1 --commit work", status=1)["code"] == "not_on_main"
        strict.builder("record landed T-1 --commit main")

    assert strict.synced() == ([("T-1", "landed")] if by == "trailer" else [])
    landed = strict("show T-1")["landed"]
    assert (landed["commit"], landed["how"], strict.doubts()) == (
        commit,
        "reported",
        {"landed": "warn"},
    )
    assert "who never held it" in strict.builder("set-status T-1 done", status=1)["message"]
    assert strict("set-status T-1 done")["status"] == "done"


def test_a_trailer_on_a_commit_that_holds_the_change_closes_it(strict):
    strict.approved()
    strict.squash(message="Work\n\nFairway-Task: T-1")
    assert strict.synced() == LANDED_AND_CLOSED


def test_work_on_the_main_branch_is_the_commits_since_the_claim(strict):
    strict("add --title Work --must-not-touch db/")
    strict.tree = strict.main
    strict.builder("claim T-1")
    assert strict.doubts()["changes"] == "fail"
    strict.submit()
    strict.approve()
    strict.main.commit({"src/more.py": "more\n"})
    assert {"reviews", "checks"} <= set(strict.doubts())
    strict.submit({"src/more.py": "most\n"})
    strict.main.worktree("other").commit({"db/schema.sql": "another task's\n"})
    strict.merge("other")
    strict.approve()

    assert strict.synced() == LANDED_AND_CLOSED
    assert strict("show T-1")["landed"]["how"] == "direct"


def test_a_stacked_lane_waits_for_its_base_and_is_judged_on_its_own_commits(strict):
    strict.approved(files={"db/schema.sql": "two\n"})
    strict("add --title Top --must-not-touch db/")
    strict.tree = strict.tree.worktree("top")
    strict.builder("claim T-2")
    strict.builder("lane set top --base work")
    assert strict.doubts("T-2")["changes"] == "fail"
    strict.submit(task="T-2")
    strict.approve("T-2")
    assert strict.doubts("T-2") == {"changes": "fail"}
    strict.main.git("merge", "--ff-only", "top")
    assert strict.synced() == [*LANDED_AND_CLOSED, ("T-2", "landed"), ("T-2", "closed")]


def test_a_branch_cut_from_another_tasks_does_not_land_with_it(strict):
    strict.approved()
    strict("add --title Top")
    strict("claim T-2", at=strict.tree.worktree("top"), role="builder")
    strict.merge()
    assert strict.synced() == LANDED_AND_CLOSED


def test_a_sync_in_which_nothing_has_moved_costs_the_same_for_any_number_of_lanes(
    strict, monkeypatch
):
    calls, run = [], subprocess.run

    def cost(lanes):
        for number in lanes:
            strict.start(task=f"T-{number}", branch=f"b{number}").commit({f"src/{number}": ""})
        strict.synced()
        events = Event.objects.count()
        with monkeypatch.context() as patch, CaptureQueriesContext(connection) as queries:
            patch.setattr(subprocess, "run", lambda *a, **k: calls.append(a) or run(*a, **k))
            calls.clear()
            sync(Actor())
        assert Event.objects.count() == events
        return len(calls), len(queries)

    assert cost([1]) == cost(range(2, 7))


@pytest.mark.parametrize("rest_lands", [True, False])
def test_commits_that_reached_main_early_are_still_held_against_the_boundary(strict, rest_lands):
    strict.start("--must-not-touch", "db/").commit({"db/schema.sql": "two\n"})
    strict.tree.git("push", "origin", "HEAD:main")
    strict.submit()
    strict.approve()
    if rest_lands:
        strict.tree.git("push", "origin", "HEAD:main")
        assert strict.synced() == [("T-1", "landed")]
    assert strict.doubts() == {"scope": "fail"}


def test_a_merge_that_was_undone_is_no_landing(strict):
    strict.start()
    strict.submit()
    strict.merge()
    strict.synced()
    strict.main.git("reset", "--hard", "HEAD^")
    strict.approve()
    assert strict.synced() == []
    strict.squash()
    assert strict.synced() == LANDED_AND_CLOSED


@pytest.mark.parametrize("synced", [True, False])
def test_taking_the_branch_back_does_not_hide_a_commit_that_landed(strict, synced):
    strict.approved()
    strict.tree.commit({"src/more.py": "BUG\n"})
    strict.tree.git("push", "origin", "HEAD:main")
    if synced:
        strict.synced()
    strict.tree.git("reset", "--hard", "HEAD^")
    assert ("T-1", "closed") not in strict.synced()
    assert {"reviews", "checks"} <= set(strict.doubts())


@pytest.mark.parametrize("on_main", [True, False])
def test_tasks_in_turn_on_one_branch_each_keep_their_own_commits(strict, on_main):
    strict.tree = strict.main if on_main else strict.main.worktree("work")
    for task, forbidden in {"T-1": "T-2", "T-2": "db/"}.items():
        strict(f"add --title Work --must-not-touch {forbidden}")
        strict.builder(f"claim {task}")
        head = strict.tree.commit({f"src/{task}": ""})
        strict.synced()
        assert strict.builder(f"check {task}")["commit"] == head
        strict.builder(f"route review {task}")
    for task in ("T-1", "T-2"):
        strict.approve(task)
    if not on_main:
        strict.merge()
    strict.synced()
    assert strict("list")["items"] == []


def test_the_next_task_on_a_squashed_branch_is_judged_on_its_own_commits(strict):
    strict.approved(files={"db/schema.sql": "two\n"})
    strict.squash()
    strict.synced()
    strict("add --title Next --must-not-touch db/")
    strict.builder("claim T-2")
    strict.submit(task="T-2")
    strict.approve("T-2")
    assert strict.doubts("T-2") == {}
    strict.squash()
    assert strict.synced() == [("T-2", "landed"), ("T-2", "closed")]
