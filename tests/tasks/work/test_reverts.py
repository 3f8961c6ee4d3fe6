"""A landing that leaves the main branch again, and what follows from that."""

import shutil
import subprocess
from pathlib import Path

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from tasks.git.branches import main_branch
from tasks.work import reverts
from tests.support.git import Repo
from tests.support.proof import APP

pytestmark = pytest.mark.slow

REVERTED, RESTORED = [("T-1", "reverted")], [("T-1", "restored")]
CLOSED = [("T-1", "landed"), ("T-1", "closed")]
EDITED = APP.replace("line 2\n", "line two\n")
WAYS = ["merge", "squash", "fast-forward", "rebase", "direct"]


def land(shop, how="merge", *, sync=True):
    """Land T-1, which has two commits. Return what `git revert` takes to revert it."""
    if how == "direct":
        shop("add T-1 --title Work")
        shop.tree = shop.main
        shop.builder("claim T-1")
    else:
        shop.start()
    shop.tree.commit({"src/app.py": EDITED}, "Edit")
    shop.submit({"src/new.py": "new\n"})
    shop.approve()
    if how in ("merge", "squash", "rebase"):
        shop.main.commit({"other.txt": "other\n"})
    if how == "merge":
        shop.merge()
    elif how == "squash":
        shop.squash()
    elif how == "rebase":
        shop.main.git("cherry-pick", "work~", "work")
    elif how == "fast-forward":
        shop.main.git("merge", "--ff-only", "work")
    if sync:
        assert shop.synced() == CLOSED
        assert shop("show T-1")["landed"]["how"] == how
    commits = ["HEAD"] if how in ("merge", "squash") else ["HEAD", "HEAD~"]
    return shop.main.git("rev-parse", *commits).split()


def land_another(shop, *changes, task="T-2"):
    shop.start(task=task, branch=task.lower())
    for files in changes:
        for name in [name for name in files if files[name] is None]:
            shop.tree.git("rm", name)
        shop.tree.commit({name: text for name, text in files.items() if text is not None})
    shop.builder(f"check {task}")
    shop.builder(f"route review {task}")
    shop.approve(task)
    return shop.merge(task.lower())


def revert(shop, *commits, at=None):
    """Revert them in one commit, whose message does not say so."""
    (at or shop.main).git("revert", "--no-commit", "--mainline", "1", *commits)
    return (at or shop.main).commit(message="It broke the till")


def reverted(shop, how="merge"):
    commit = revert(shop, *land(shop, how))
    assert shop.synced() == REVERTED
    return commit


def rows(shop):
    return shop("coordinator plan")["items"]


def plan(shop):
    return [(row["task_id"], row["kind"]) for row in rows(shop)]


def ready(shop):
    return [task["id"] for task in shop("ready")["items"]]


def finished(shop):
    return sum(day["finished"] for day in shop("report")["finished_per_day"])


def accept(shop, **options):
    [row] = [row for row in rows(shop) if row["kind"] == "reverted"]
    return shop(f"wait ack {row['id']} --reason unwanted", **options)


def start_again(shop):
    """Take T-1 with `next`, and run the command of its brief that applies the old change."""
    step = shop("next", role="builder")
    assert (step["kind"], step["task_id"]) == ("start", "T-1")
    shop.tree = Repo(step["worktree"])
    assert shop.tree.git("rev-parse", "HEAD") == shop.main.git("rev-parse", "HEAD")
    [command] = [line for line in step["text"].splitlines() if "cherry-pick" in line]
    subprocess.run(command, shell=True, check=True, capture_output=True)
    assert (shop.tree.path / "src/app.py").read_text() == EDITED
    assert (shop.tree.path / "src/new.py").read_text() == "new\n"
    return step["text"]


def finish_again(shop):
    shop.builder("submit --summary Again")
    assert "its change was reverted since" in shop.check("reviews")["detail"]
    shop.approve()
    assert "new change is not on main" in shop.say("set-status T-1 done").err
    shop.merge(shop.task()["branch"])
    assert shop.synced() == CLOSED
    assert (plan(shop), finished(shop), shop.verdict()["ready"]) == ([], 1, True)


@pytest.mark.parametrize("how", WAYS)
def test_a_reverted_task_is_noticed_reopened_and_landed_again(shop, how):
    commits = land(shop, how)
    shop.main.commit({"src/app.py": EDITED + "later\n"})
    shop.main.commit({"src/app.py": EDITED})
    commit = revert(shop, *commits)
    detail = f"it was reverted in {commit[:12]}: It broke the till"
    assert (shop.check("landed")["detail"], shop.verdict()["ready"]) == (detail, False)
    assert (shop.synced(), shop.synced(), finished(shop)) == (REVERTED, [], 0)

    [row] = rows(shop)
    assert (row["kind"], row["owner"]) == ("reverted", "coordinator")
    assert shop.paste(row["commands"][0]["command"]).status == 0
    assert (plan(shop), shop.synced()) == ([], [])
    assert "It broke the till" in start_again(shop)
    finish_again(shop)


@pytest.mark.parametrize("how", WAYS)
def test_a_reset_is_a_revert_whose_commits_outlive_gc(shop, how):
    shop.main.git("reset", "--hard", f"{land(shop, how)[-1]}^")
    assert "reverted by a reset" in shop.check("landed")["detail"]
    assert shop.synced() == REVERTED
    if how != "direct":
        shop.main.git("worktree", "remove", shop.tree.path)
        shop.main.git("branch", "-D", "work")
    shop.main.git("reflog", "expire", "--expire=now", "--all")
    shop.main.git("gc", "--prune=now")
    assert (shop.synced(), plan(shop)) == ([], [("T-1", "reverted")])
    shop("set-status T-1 todo --reopen --reason 'Mind the till'")
    assert "coordinator reopened it: Mind the till" in start_again(shop)
    finish_again(shop)


def test_a_reset_is_noticed_although_no_sync_saw_the_landing(shop):
    land(shop, sync=False)
    shop("set-status T-1 done")
    shop.main.git("reset", "--hard", "HEAD^")
    assert shop.synced() == REVERTED


@pytest.mark.parametrize("how", ["merge", "squash"])
def test_a_pull_request_that_reverts_is_noticed(shop, how):
    [commit] = land(shop)
    revert(shop, commit, at=shop.main.worktree("revert-1"))
    shop.main.commit({"more.txt": "more\n"})
    getattr(shop, how)("revert-1")
    assert shop.synced() == REVERTED


def test_one_commit_reverts_two_tasks_that_changed_the_same_line(shop):
    [first] = land(shop)
    second = land_another(shop, {"src/new.py": "newer\n"})
    shop("sync")
    commit = revert(shop, second, first)
    assert shop.synced() == [*REVERTED, ("T-2", "reverted")]
    revert(shop, commit)
    assert shop.synced() == [*RESTORED, ("T-2", "restored")]


def test_a_revert_with_other_edits_is_known_by_its_message(shop):
    shop.main.git("revert", "--no-edit", "--mainline", "1", *land(shop))
    shop.main.write({"CHANGES": "Taken back\n"})
    shop.main.git("add", "CHANGES")
    shop.main.git("commit", "--amend", "--no-edit")
    assert shop.synced() == REVERTED
    assert shop("show T-1")["reverted"]["reason"] == 'Revert "Merge"'


def test_a_change_with_no_lines_is_followed_too(shop):
    (shop.start().path / "test.sh").chmod(0o755)
    shop.submit({'logo "é".png': b"\0\1", "empty": ""})
    shop.approve()
    commit = shop.merge()
    shop("sync")
    revert(shop, commit)
    assert shop.synced() == REVERTED


@pytest.mark.parametrize("how", ["merge", "fast-forward", "rebase"])
def test_a_revert_of_one_commit_is_a_revert_of_a_part(shop, how):
    land(shop, how)
    revert(shop, "work")
    assert shop.synced() == REVERTED
    assert "partly reverted" in shop.check("landed")["detail"]
    shop("set-status T-1 todo --reopen")
    start_again(shop)


def test_the_rest_of_a_part_is_reverted_later(shop):
    for commit in land(shop, "fast-forward"):
        revert(shop, commit)
        assert shop.synced() == REVERTED
    assert (shop("show T-1")["reverted"]["is_partial"], len(plan(shop))) == (False, 1)


@pytest.mark.parametrize(
    "changes",
    [
        [{"src/app.py": APP.replace("line 2\n", "line II\n"), "src/new.py": "better\n"}],
        [{"src/app.py": APP, "src/new.py": None, "src/moved.py": "line two\nnew\n"}],
        [{"src/app.py": APP, "src/new.py": None}, {"src/moved.py": "line two\nnew\n"}],
        [{"src/app.py": None, "src/new.py": None}],
    ],
    ids=["rewritten", "moved", "moved in two commits", "deleted with other code"],
)
def test_later_work_on_the_same_lines_is_no_revert(shop, changes):
    land(shop)
    land_another(shop, *changes)
    assert shop.synced() == [("T-2", "landed"), ("T-2", "closed")]
    assert shop.verdict()["ready"]


@pytest.mark.parametrize("options", ["--ff-only", "--no-ff"])
def test_a_branch_may_revert_its_own_commit(shop, options):
    shop.start().commit({"src/try.py": "try\n"})
    shop.tree.git("revert", "--no-edit", "HEAD")
    shop.submit()
    shop.approve()
    shop.main.git("merge", options, "--no-edit", "work")
    assert (shop.synced(), plan(shop)) == (CLOSED, [])


@pytest.mark.parametrize("how", ["merge", "squash", "fast-forward"])
@pytest.mark.parametrize("rewrite", ["amend", "rebase"])
def test_a_rewritten_main_that_has_the_change_has_not_reverted_it(shop, how, rewrite):
    land(shop, how)
    if rewrite == "amend":
        shop.main.git("commit", "--amend", "-m", "Reworded")
    else:
        shop.main.git("rebase", early_commit(shop))
    assert (shop.synced(), plan(shop), shop.verdict()["ready"]) == ([], [], True)
    shop.main.git("reset", "--hard", "origin/main")
    assert shop.synced() == REVERTED


def early_commit(shop):
    return shop.main.git("commit-tree", "-p", "origin/main", "-m", "Early", "origin/main^{tree}")


def test_a_clone_that_has_not_fetched_a_landing_or_a_reset_changes_nothing(shop, tmp_path):
    git_dir = shop.main.path / ".git"

    def as_the_clone_that_stood_at(commit):
        """Sync with main at a commit, and no memory of any other."""
        shop.main.git("reset", "--hard", commit)
        shutil.rmtree(git_dir / "logs")
        (git_dir / "fairway/looked.json").unlink()
        Path(git_dir, "fairway/clone").write_text(commit[:8])
        return shop.synced()

    [commit] = land(shop)
    assert as_the_clone_that_stood_at(shop.main.git("rev-parse", "origin/main")) == []
    shop.main.git("reset", "--hard", commit)
    shop.main.git("reset", "--hard", "HEAD^")
    assert shop.synced() == REVERTED
    assert as_the_clone_that_stood_at(commit) == []


@pytest.mark.parametrize("how", WAYS)
def test_a_task_that_landed_and_was_reverted_between_two_syncs_is_not_closed(shop, how):
    revert(shop, *land(shop, how, sync=False))
    assert "was reverted" in shop.say("set-status T-1 done --override --reason please").err
    assert shop.synced() == [("T-1", "landed"), *REVERTED]
    assert plan(shop) == [("T-1", "reverted")]
    assert shop.paste(rows(shop)[0]["command"]).status == 0
    start_again(shop)


@pytest.mark.parametrize("status", ["in_progress", "review"])
@pytest.mark.parametrize("sync", [True, False])
def test_reopening_and_approving_again_does_not_close_it(shop, status, sync):
    revert(shop, *land(shop))
    if sync:
        shop("sync")
    assert shop(f"set-status T-1 {status} --reopen")["status"] == "todo"
    shop.say("record review T-1 --verdict approve", role="reviewer")
    assert "Already up to date" in shop.main.git("merge", "work")
    assert shop.synced() == []
    assert "new change is not on main" in shop.say("set-status T-1 done").err


def test_a_claim_on_the_old_branch_is_given_a_new_one(shop):
    reverted(shop, "squash")
    shop("set-status T-1 todo --reopen")
    refusal = shop.say("claim T-1", at=shop.tree, role="builder").err
    [command] = [line for line in refusal.splitlines() if "git switch" in line]
    switch, claim = command[command.index("git switch") :].split(" && ")
    subprocess.run(switch, shell=True, check=True, cwd=shop.tree.path)
    assert shop.paste(claim, at=shop.tree, role="builder").status == 0
    assert shop.task()["branch"] == "work-2"
    shop.tree.commit({"src/new.py": "mended\n"})
    finish_again(shop)


@pytest.mark.parametrize("how", WAYS)
def test_reverting_the_revert_ends_the_row(shop, how):
    commit = reverted(shop, how)
    shop("add T-2 --title Next --dependencies T-1")
    commit = revert(shop, commit)
    assert (shop.synced(), plan(shop), ready(shop), finished(shop)) == (RESTORED, [], ["T-2"], 1)
    assert shop.verdict()["ready"]
    revert(shop, commit)
    assert shop.synced() == REVERTED


def test_a_revert_is_undone_by_resetting_it_away(shop):
    reverted(shop)
    shop.main.git("reset", "--hard", "HEAD^")
    assert shop.synced() == RESTORED


@pytest.mark.parametrize("same_commit", [True, False])
def test_a_reset_is_undone_by_merging_again(shop, same_commit):
    [commit] = land(shop)
    shop.main.git("reset", "--hard", "HEAD^")
    assert shop.synced() == REVERTED
    shop.main.git("merge", commit) if same_commit else shop.squash()
    assert (shop.synced(), plan(shop)) == (RESTORED, [])


def test_dependants_wait_until_the_coordinator_accepts_that_it_is_gone(shop):
    [commit] = land(shop)
    shop("add EPIC --title Epic")
    shop("update T-1 --parent EPIC")
    shop("set-status EPIC done")
    shop("add T-2 --title Direct --dependencies T-1")
    shop("add T-3 --title 'Needs its parent' --dependencies EPIC")
    shop("add T-4 --title Parent --dependencies T-1")
    shop("add T-5 --title Child --parent T-4")
    assert ready(shop) == ["T-2", "T-3", "T-5"]
    revert(shop, commit)
    shop("sync")
    assert ready(shop) == []
    assert "it builds on T-1, which was reverted" in shop.say("claim T-3", role="builder").err
    assert "0 of 1 tasks are finished" in Client().get("/tasks/EPIC/").text

    accept(shop, at=shop.tree, role="builder", status=1)
    accept(shop)
    assert (ready(shop), plan(shop), shop.synced()) == (["T-2", "T-3", "T-5"], [], [])
    assert (finished(shop), shop.verdict()["ready"]) == (0, False)  # EPIC is only a heading.


def test_accepting_the_revert_of_an_open_task_cancels_it(shop):
    revert(shop, *land(shop, sync=False))
    shop("add T-2 --title Next --dependencies T-1")
    shop("sync")
    accept(shop)
    assert (shop.task()["status"], ready(shop), plan(shop)) == ("cancelled", ["T-2"], [])


def test_the_holder_of_a_started_dependant_is_told_and_cannot_merge(shop):
    [commit] = land(shop)
    shop.start("--dependencies", "T-1", task="T-2", branch="second")
    shop.submit({"src/second.py": "second\n"}, task="T-2")
    shop.approve("T-2")
    revert(shop, commit)
    shop("sync")
    assert "it builds on T-1" in shop.say("coordinator plan --task T-2").out
    assert shop.check("dependencies", "T-2")["detail"] == "it builds on T-1, which was reverted"
    assert shop.say("coordinator tick").status == 0
    step = shop.builder("next")
    assert (step["kind"], "It builds on T-1" in step["text"]) == ("message", True)
    assert "It builds on T-1" not in shop.builder("next")["text"]
    accept(shop)
    assert shop.verdict("T-2")["ready"]
    assert "it builds on T-1" not in shop.say("coordinator plan --task T-2").out


def test_the_page_the_detail_and_catch_up_show_it(shop):
    words = f"was reverted in {reverted(shop)[:12]}: It broke the till"
    assert words in Client().get("/tasks/T-1/").text
    assert words in shop.say("task-detail T-1").out
    assert [words in item["text"] for item in shop("catch-up")["reverted"]["items"]] == [True]


def test_a_sync_looks_only_at_what_is_new(shop, monkeypatch):
    reverted(shop)
    land_another(shop, {"src/second.py": "second\n"})
    shop("sync")
    with CaptureQueriesContext(connection) as queries, monkeypatch.context() as patch:
        patch.setattr(reverts, "_history", None)
        assert shop.synced() == []
    assert len(queries) < 15
    shop.main.commit({"src/second.py": "edited\n"})
    assert reverts.possibly_reverted(main_branch()) == set()
