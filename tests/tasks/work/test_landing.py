import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tasks.actions.sync import sync
from tasks.models import Event, Task
from tasks.verdict.digests import verdict_digests
from tasks.workspace.actors import Actor
from tests.support.git import Repo
from tests.support.proof import APP
from tests.support.templates import templated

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


@templated
def approve_two_commits_and_move_main(shop):
    shop.start().commit({"src/first.py": "first\n"})
    shop.submit(OURS)
    shop.approve()
    shop("add --title Next --dependencies T-1")
    shop.main.commit({"db/schema.sql": "somebody else's\n"})
    assert shop.synced() == []


@pytest.mark.slow
@pytest.mark.parametrize("afterwards", AFTERWARDS)
@pytest.mark.parametrize("how", WAYS)
def test_each_way_of_landing_is_recorded_once_and_closes_the_task(shop, how, afterwards):
    approve_two_commits_and_move_main(shop)
    commit = WAYS[how](shop)
    shop.main.commit({"src/app.py": APP.replace("line 2\n", "changed since\n")})
    AFTERWARDS[afterwards](shop)

    assert shop.synced() == LANDED_AND_CLOSED

    detail = shop("show T-1")
    # Without its branch, all that is known is the commit sent for review, which was rebased.
    how = "rebase" if (how, afterwards) == ("fast-forward", "deleted") else how
    assert (detail["landed"]["commit"], detail["landed"]["how"]) == (commit, how)
    assert detail["task"]["closed_commit"] == commit
    files = shop("scope check T-1")["files"]
    assert [file["path"] for file in files] == ["src/app.py", "src/first.py"]
    assert (shop.synced(), shop("ready")["items"][0]["id"]) == ([], "T-2")


@pytest.mark.parametrize("how", WAYS)
def test_work_that_was_never_routed_lands_and_stays_open(shop, how):
    shop.start().commit(OURS)
    shop.main.commit({"README.md": ""})
    WAYS[how](shop)
    assert (shop.synced(), shop.synced()) == ([("T-1", "landed")], [])
    assert shop.task()["status"] == "in_progress"


@pytest.mark.slow
def test_a_landed_task_closes_once_its_verdict_holds_and_stays_open_once_reopened(shop):
    shop.submitted()
    shop.squash()
    assert shop.synced() == [("T-1", "landed")]
    delete_branch(shop)
    shop.main.git("reflog", "expire", "--expire=now", "--all")
    shop.main.git("gc", "--prune=now")
    shop.approve()
    assert shop.synced() == [("T-1", "closed")]
    assert shop("scope check T-1")["files"][0]["path"] == "src/new.py"
    shop("set-status T-1 in_progress --reopen")
    assert shop.synced() == []
    assert "reopened" in shop("set-status T-1 done", role="builder", status=1)["message"]
    shop("set-status T-1 done")


@pytest.mark.parametrize("step", ["status", "merge main", "rebase main", "reset --hard main"])
@pytest.mark.parametrize("routed", [True, False])
def test_a_branch_with_no_commit_of_its_own_has_not_landed(shop, step, routed):
    tree = shop.start()
    shop.main.commit({"src/theirs.py": "theirs\n"})
    tree.git(*step.split())
    if routed:
        shop.builder("route review T-1")
    shop.main.commit({"src/later.py": "later\n"})
    assert (shop.synced(), shop("show T-1")["landed"]) == ([], None)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["merge", "squash"])
@pytest.mark.parametrize("synced", [True, False])
def test_a_branch_with_commits_added_since_has_not_landed(shop, how, synced):
    shop.submitted()
    WAYS[how](shop)
    if synced:
        shop.synced()
    shop.tree.commit({"src/more.py": "more\n"})
    assert shop.synced() == []
    assert "its change is not on main" in shop("set-status T-1 done", status=1)["message"]


def test_commits_made_before_the_claim_are_the_tasks_unless_another_task_has_the_branch(shop):
    shop.tree = shop.main.worktree("work")
    shop.tree.commit({"src/new.py": "new\n"})
    for task in ("T-1", "T-2"):
        shop("add --title Work")
        shop.builder(f"claim {task}")
    shop.merge()
    assert shop.synced() == [("T-1", "landed")]


@pytest.mark.slow
def test_done_looks_for_itself_and_a_tick_syncs_first(shop):
    shop.approved()
    shop.squash()
    assert shop.builder("set-status T-1 done")["status"] == "done"
    assert shop("show T-1")["landed"]["how"] == "squash"

    shop.start(task="T-2", branch="next")
    shop.submit({"src/next.py": "next\n"}, task="T-2")
    shop.approve("T-2")
    shop.merge("next")
    assert (shop("coordinator tick")["items"], shop.task("T-2")["status"]) == ([], "done")


@pytest.mark.slow
def test_a_task_that_was_closed_by_an_override_is_followed_until_it_lands(shop):
    shop.approved()
    shop("set-status T-1 done --override --reason Early")
    shop.merge()
    assert (shop.synced(), shop.synced()) == ([("T-1", "landed")], [])


def test_a_merge_on_origin_is_seen_only_after_a_fetch(shop, configure, tmp_path):
    shop.approved()
    shop.tree.git("push", "origin", "work")
    shop.main.git("clone", tmp_path / "origin.git", tmp_path / "hub")
    (hub := Repo(tmp_path / "hub")).git("merge", "--squash", "origin/work")
    hub.commit()
    hub.git("push")
    assert shop.synced() == []
    configure("[sync]\nfetch = true")
    assert shop.synced() == LANDED_AND_CLOSED


@pytest.mark.slow
@pytest.mark.parametrize("by", ["trailer", "command"])
def test_a_merge_resolved_by_hand_is_only_reported(shop, by):
    shop.approved(files=OURS)
    shop.main.commit({"src/app.py": APP.replace("line 2\n", "theirs\n")})
    message = "Both\n\nFairway-Task: t-1" if by == "trailer" else "Both"
    commit = shop.main.commit({"src/app.py": APP.replace("line 2\n", "both\n")}, message)
    if by == "command":
        assert shop.builder("record landed T-1 --commit work", status=1)["code"] == "not_on_main"
        shop.builder("record landed T-1 --commit main")

    assert shop.synced() == ([("T-1", "landed")] if by == "trailer" else [])
    landed = shop("show T-1")["landed"]
    assert (landed["commit"], landed["how"], shop.doubts()) == (
        commit,
        "reported",
        {"landed": "warn"},
    )
    assert (
        "a contributor cannot close it" in shop.builder("set-status T-1 done", status=1)["message"]
    )
    assert shop("set-status T-1 done")["status"] == "done"


def test_a_trailer_on_a_commit_that_holds_the_change_closes_it(shop):
    shop.approved()
    shop.squash(message="Work\n\nFairway-Task: T-1")
    assert shop.synced() == LANDED_AND_CLOSED


@pytest.mark.slow
def test_work_on_the_main_branch_is_the_commits_since_the_claim(shop):
    shop("add --title Work --must-not-touch db/")
    shop.tree = shop.main
    shop.builder("claim T-1")
    assert shop.doubts()["changes"] == "fail"
    shop.submit()
    shop.approve()
    shop.main.commit({"src/more.py": "more\n"})
    assert {"reviews", "checks"} <= set(shop.doubts())
    shop.submit({"src/more.py": "most\n"})
    shop.main.worktree("other").commit({"db/schema.sql": "another task's\n"})
    shop.merge("other")
    shop.approve()

    assert shop.synced() == LANDED_AND_CLOSED
    assert shop("show T-1")["landed"]["how"] == "direct"


@pytest.mark.slow
def test_a_stacked_lane_waits_for_its_base_and_is_judged_on_its_own_commits(shop):
    shop.approved(files={"db/schema.sql": "two\n"})
    shop("add --title Top --must-not-touch db/")
    shop.tree = shop.tree.worktree("top")
    shop.builder("claim T-2")
    shop.builder("lane set top --base work")
    assert shop.doubts("T-2")["changes"] == "fail"
    shop.submit(task="T-2")
    shop.approve("T-2")
    assert shop.doubts("T-2") == {"changes": "fail", "dependencies": "fail"}
    shop.main.git("merge", "--ff-only", "top")
    assert shop.synced() == [*LANDED_AND_CLOSED, ("T-2", "landed"), ("T-2", "closed")]


def test_a_branch_cut_from_another_tasks_does_not_land_with_it(shop):
    shop.approved()
    shop("add --title Top")
    shop("claim T-2", at=shop.tree.worktree("top"), role="builder")
    shop.merge()
    assert shop.synced() == LANDED_AND_CLOSED


@pytest.mark.slow
def test_a_sync_in_which_nothing_has_moved_costs_the_same_for_any_number_of_lanes(shop, processes):
    def cost(lanes):
        for number in lanes:
            shop.start(task=f"T-{number}", branch=f"b{number}").commit({f"src/{number}": ""})
        shop.synced()
        events = Event.objects.count()
        processes.clear()
        with CaptureQueriesContext(connection) as queries:
            sync(Actor())
        assert Event.objects.count() == events
        return len(processes), len(queries)

    assert cost([1]) == cost(range(2, 7))


def test_a_move_of_main_has_sync_look_again_only_at_tasks_that_may_have_commits(shop):
    shop.start()
    shop("add --title Research")
    before = verdict_digests(Task.objects.all())

    shop.main.commit({"other.py": "other\n"})

    after = verdict_digests(Task.objects.all())
    assert [task_id for task_id in after if after[task_id] != before[task_id]] == ["T-1"]


@pytest.mark.slow
@pytest.mark.parametrize("rest_lands", [True, False])
def test_commits_that_reached_main_early_are_still_held_against_the_boundary(shop, rest_lands):
    shop.start("--must-not-touch", "db/").commit({"db/schema.sql": "two\n"})
    shop.tree.git("push", "origin", "HEAD:main")
    shop.submit()
    shop.approve()
    if rest_lands:
        shop.tree.git("push", "origin", "HEAD:main")
        assert shop.synced() == [("T-1", "landed")]
    assert shop.doubts() == {"scope": "fail"}


@pytest.mark.slow
def test_a_merge_that_was_undone_is_no_landing(shop):
    shop.submitted()
    shop.merge()
    shop.synced()
    shop.main.git("reset", "--hard", "HEAD^")
    shop.approve()
    assert shop.synced() == []
    shop.squash()
    assert shop.synced() == LANDED_AND_CLOSED


@pytest.mark.slow
@pytest.mark.parametrize("synced", [True, False])
def test_taking_the_branch_back_does_not_hide_a_commit_that_landed(shop, synced):
    shop.approved()
    shop.tree.commit({"src/more.py": "BUG\n"})
    shop.tree.git("push", "origin", "HEAD:main")
    if synced:
        shop.synced()
    shop.tree.git("reset", "--hard", "HEAD^")
    assert ("T-1", "closed") not in shop.synced()
    assert {"reviews", "checks"} <= set(shop.doubts())


@pytest.mark.slow
@pytest.mark.parametrize("on_main", [True, False])
def test_tasks_in_turn_on_one_branch_each_keep_their_own_commits(shop, on_main):
    shop.tree = shop.main if on_main else shop.main.worktree("work")
    for task, forbidden in {"T-1": "T-2", "T-2": "db/"}.items():
        shop(f"add --title Work --must-not-touch {forbidden}")
        shop.builder(f"claim {task}")
        head = shop.tree.commit({f"src/{task}": ""})
        shop.synced()
        assert shop.builder(f"check {task}")["commit"] == head
        shop.builder(f"route review {task}")
    for task in ("T-1", "T-2"):
        shop.approve(task)
    if not on_main:
        shop.merge()
    shop.synced()
    assert shop("list")["items"] == []


@pytest.mark.slow
def test_the_next_task_on_a_squashed_branch_is_judged_on_its_own_commits(shop):
    shop.approved(files={"db/schema.sql": "two\n"})
    shop.squash()
    shop.synced()
    shop("add --title Next --must-not-touch db/")
    shop.builder("claim T-2")
    shop.submit(task="T-2")
    shop.approve("T-2")
    assert shop.doubts("T-2") == {}
    shop.squash()
    assert shop.synced() == [("T-2", "landed"), ("T-2", "closed")]
