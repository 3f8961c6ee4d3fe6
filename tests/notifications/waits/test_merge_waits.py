"""Approved work is followed until it has landed and is closed."""

import pytest

from tests.support.paste import acting, paste
from tests.support.proof import shop

__all__ = ["shop"]


def plan(shop, *fields):
    return [tuple(row[f] for f in fields or ["kind"]) for row in shop("coordinator plan")["items"]]


@pytest.mark.slow
def test_approved_work_stays_in_the_plan_until_its_commands_have_closed_it(shop):
    shop.approved()
    shop("inbox")
    seen = []
    while rows := shop("coordinator plan")["items"]:
        seen.append(rows[0]["kind"])
        assert paste(acting(rows[0])[0]) == 0
    assert seen == ["awaiting_merge"]
    assert shop.task()["status"] == "done"
    assert (shop.main.path / "src/new.py").exists()


def test_the_merge_command_merges_nothing_that_is_not_ready(shop):
    shop.approved()
    shop("inbox")
    shop.tree.commit({"src/new.py": "BUG\n"})
    assert paste(shop("coordinator plan")["items"][0]["command"]) == 1
    assert not (shop.main.path / "src/new.py").exists()


@pytest.mark.slow
def test_a_commit_after_the_approved_one_is_sent_for_review_and_not_offered_for_merging(shop):
    sent = shop.submitted()
    shop.tree.commit({"src/more.py": "more\n"})
    assert shop.synced() == []
    shop(f"review T-1 --approve --commit {sent}", role="reviewer")
    shop("inbox")
    [row] = shop("coordinator plan")["items"]
    assert (row["kind"], row["owner"], "has lapsed" in row["text"]) == (
        "unmet_gates",
        "builder",
        True,
    )
    assert paste(row["command"]) == 0
    assert plan(shop) == [("review_wait",)]
    shop.approve()
    shop("inbox")
    assert paste(shop("coordinator plan")["items"][0]["command"]) == 0
    assert shop.task()["status"] == "done"


def test_a_blocked_task_that_nobody_holds_is_not_started_by_unblocking_it(shop):
    shop("add --title Work")
    shop("set-status T-1 blocked --reason Later")
    assert paste(shop.check("status")["command"]) == 0
    assert shop.task()["status"] == "todo"


@pytest.mark.parametrize("role", ["", "builder", "coordinator"])
def test_no_role_answers_a_holders_question_from_its_worktree(shop, role):
    shop.start()
    answer = f"answer {shop.builder('ask T-1 May-I?')['id']} Yes"
    assert shop.builder(answer, role=role, status=1)["code"] == "own_question"
    assert shop(answer, role="")["answer"] == "Yes"


def test_an_approval_and_its_comment_reach_the_holder_and_the_coordinator(shop):
    shop.submitted()
    shop("record review T-1 --verdict approve --reason 'Rename it next time'", role="reviewer")
    [item] = shop.builder("inbox")["items"]
    assert (item["kind"], item["text"]) == ("approval", "reviewer approved it. Rename it next time")
    assert "Rename it next time" in shop("inbox")["items"][0]["text"]
    assert "Rename it next time" in plan(shop, "text")[0][0]


@pytest.mark.slow
def test_work_that_was_sent_back_is_checked_as_it_is_sent_again(shop):
    shop.submitted()
    shop("record review T-1 --verdict changes --reason 'Off by one'", role="reviewer")
    [row] = shop("coordinator plan")["items"]
    assert row["command"] == "fairway submit T-1 --as builder"
    shop.tree.commit({"src/new.py": "BUG\n"})
    assert paste(row["command"]) == 1
    shop.tree.commit({"src/new.py": "mended\n"})
    assert paste(row["command"]) == 0
    assert plan(shop, "kind", "owner") == [("review_wait", "reviewer")]


@pytest.mark.slow
def test_a_conflict_goes_to_the_holder_and_is_recorded_once(shop):
    shop.approved(files={"src/app.py": "theirs\n"})
    shop("inbox")
    shop.main.commit({"src/app.py": "ours\n"})
    assert (shop.synced(), shop.synced()) == ([("T-1", "conflict")], [])
    assert plan(shop, "kind", "owner", "text") == [
        ("conflict", "builder", "It conflicts with main in src/app.py.")
    ]
    assert "conflict" in [item["kind"] for item in shop.builder("inbox")["items"]]
    shop.main.git("reset", "--hard", "HEAD^")
    assert (shop.synced(), plan(shop)) == ([("T-1", "clean")], [("awaiting_merge",)])


def test_work_that_is_not_in_review_has_no_conflict_yet(shop):
    shop.start().commit({"src/app.py": "theirs\n"})
    shop.main.commit({"src/app.py": "ours\n"})
    assert shop.synced() == []
    shop.builder("route review T-1")
    assert plan(shop) == [("review_wait",), ("conflict",)]


def test_work_closed_before_its_merge_is_followed_until_it_lands(shop):
    shop.approved()
    shop("set-status T-1 done --override --reason Hurry")
    [(kind, wait_id)] = plan(shop, "kind", "id")
    assert kind == "unmerged"
    assert shop.builder(f"wait ack {wait_id}", status=1)["code"] == "own_override"
    shop.squash()
    shop("sync")
    assert plan(shop) == []


@pytest.mark.slow
def test_commits_after_a_landing_are_unmerged_too(shop):
    shop.start().commit({"src/one.py": "one\n"})
    shop.merge()
    shop("sync")
    shop.tree.commit({"src/two.py": "two\n"})
    shop("sync")
    assert plan(shop) == []
    shop("set-status T-1 done --override --reason Hurry")
    assert plan(shop) == [("unmerged",)]
    shop.merge()
    shop("sync")
    assert plan(shop) == []


def test_work_whose_branch_was_deleted_is_unmerged_and_reopening_ends_that(shop):
    shop.approved()
    shop.main.git("worktree", "remove", shop.tree.path)
    shop.main.git("branch", "-D", "work")
    shop("set-status T-1 done --override --reason Hurry")
    assert plan(shop) == [("unmerged",)]
    shop("set-status T-1 todo --reopen")
    assert ("unmerged",) not in plan(shop)


def test_cancelled_or_empty_work_is_not_unmerged(shop):
    shop.approved()
    shop("set-status T-1 cancelled")
    shop.start(task="T-2", branch="empty")
    shop("set-status T-2 done --override --reason Research")
    assert plan(shop) == []


@pytest.mark.slow
def test_a_landed_task_names_its_unmet_checks_as_they_are_met(shop):
    shop.start().commit({"src/new.py": "new\n"})
    shop.builder("route review T-1")
    shop.merge()
    shop("sync")

    def text():
        return shop("coordinator plan --kind landed_open")["items"][0]["text"]

    assert ("reviewer has not approved" in text(), "tests has not run" in text()) == (True, True)
    shop.approve()
    shop("sync")
    assert ("reviewer has not approved" in text(), "tests has not run" in text()) == (False, True)
    assert paste(shop("coordinator plan")["items"][0]["command"]) == 0
    assert (plan(shop), shop.task()["status"]) == ([], "done")


def test_a_merge_that_is_undone_is_awaited_again(shop):
    shop.start()
    shop.tree.commit({"src/new.py": "new\n"})
    shop.merge()
    shop("sync")
    assert plan(shop) == [("landed_open",)]
    shop.main.git("reset", "--hard", "HEAD^")
    shop("sync")
    assert plan(shop) == []


@pytest.mark.slow
def test_a_task_that_is_reopened_after_it_landed_is_not_offered_for_closing(shop):
    shop.approved()
    shop.merge()
    shop("sync")
    shop("set-status T-1 in_progress --reopen")
    assert ("landed_open",) not in plan(shop)


def test_a_reported_landing_waits_for_somebody_to_close_it(shop):
    shop.approved()
    shop.main.commit({"src/new.py": "resolved by hand\n"})
    shop("record landed T-1 --commit main")
    [(kind, text, command)] = plan(shop, "kind", "text", "command")
    assert (kind, "is said to be in" in text) == ("landed_open", True)
    assert (paste(command), plan(shop)) == (0, [])


def test_the_plan_runs_no_git(shop, monkeypatch):
    shop.approved()
    monkeypatch.setenv("PATH", "")
    assert acting(shop("coordinator plan")["items"][0])[0] == "fairway land T-1"
    assert shop("catch-up")["decisions"]["total"] == 1


@pytest.mark.slow
def test_the_merge_takes_no_agents_worktree_when_main_is_not_checked_out(shop, monkeypatch):
    shop.approved()
    shop("set-status T-1 done --override --reason Hurry")  # So it is merged by hand.
    shop("inbox")
    shop.main.git("switch", "-c", "elsewhere")
    monkeypatch.chdir(shop.tree.path)
    assert paste(shop("coordinator plan")["items"][0]["command"]) == 0
    assert (shop.tree.git("branch", "--show-current"), plan(shop)) == ("work", [])


def test_a_conflict_whose_worktree_is_gone_gets_another_and_its_claim_is_stale(shop):
    shop.approved(files={"src/app.py": "theirs\n"})
    shop.main.commit({"src/app.py": "ours\n"})
    shop.main.git("worktree", "remove", shop.tree.path)
    shop("sync")
    rows = {row["kind"]: row for row in shop("coordinator plan")["items"]}
    assert set(rows) == {"conflict", "stale_claim", "review_complete"}
    assert "fairway land" not in str(acting(rows["review_complete"]))
    assert paste(rows["conflict"]["command"]) == 1
    assert "<<<<<<<" in (shop.main.path.with_name("shop-worktrees") / "work/src/app.py").read_text()


@pytest.mark.parametrize("choice", [0, 1])
def test_unreviewed_work_that_was_closed_can_be_reopened_or_merged(shop, choice):
    shop.start().commit({"src/new.py": "new\n"})
    shop("set-status T-1 done --override --reason Hurry")
    assert paste(acting(shop("coordinator plan")["items"][0])[choice]) == 0
    assert plan(shop) == [[("review_wait",)], []][choice]
