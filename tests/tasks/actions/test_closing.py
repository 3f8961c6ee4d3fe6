"""Closing by hand, and what a closed task keeps."""

import pytest

from tests.support.cli import Cli
from tests.support.git import Repo


def test_the_coordinator_closes_a_chore_by_hand_and_it_never_reads_as_proven(shop, read):
    shop("add --title Chore")
    shop("add --title Next --dependencies T-1")
    assert not shop.verdict()["ready"]

    assert "closed by hand" in shop.say("set-status T-1 done").err

    assert shop("show T-1")["closure"]["by_hand"]
    assert shop.verdict()["headline"] == "done: closed by hand, with nothing proven"
    assert "Closed by hand, by coordinator" in read("/tasks/T-1/")
    assert "closed by hand" in shop.say("catch-up").out
    assert [task["id"] for task in shop("ready")["items"]] == ["T-2"]
    shop("set-status T-1 todo --reopen")
    assert shop("show T-1")["closure"] is None


@pytest.mark.parametrize(
    ("role", "in_its_worktree"),
    [("builder", True), ("builder", False), ("reviewer", False), ("coordinator", True)],
)
def test_nobody_else_closes_by_hand(shop, role, in_its_worktree):
    place = shop.start() if in_its_worktree else shop.start() and shop.main
    assert shop("set-status T-1 done", role=role, at=place, status=1)["code"] == "gates_unmet"


def test_a_conversation_that_claimed_the_task_does_not_close_it_by_hand(shop, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "the-builders")
    shop.start()
    shop("set-status T-1 done", role="", status=1)
    monkeypatch.delenv("CLAUDE_CODE_SESSION_ID")
    assert shop("set-status T-1 done", role="")["status"] == "done"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("route review T-1 --no-change", "reviewer has not approved"),
        ("add --title Part --parent T-1", "unfinished children"),
        ("record completion-handback T-1 --to security --next-action Go", "no delivery proof"),
    ],
)
def test_a_review_a_child_or_a_handback_keeps_it_from_being_closed_by_hand(shop, command, cause):
    shop.start()
    shop(command)
    assert cause in shop("set-status T-1 done", status=1)["message"]


def test_a_task_with_commits_is_not_closed_by_hand_also_once_its_branch_is_gone(shop):
    shop.start().commit({"src/new.py": "new\n"})
    shop("set-status T-1 done", status=1)
    shop.main.git("worktree", "remove", shop.tree.path)
    shop.main.git("branch", "-D", "work")
    shop("set-status T-1 done", status=1)


@pytest.mark.slow
def test_an_override_waives_a_review_and_never_a_handback(shop):
    shop.submitted()
    shop("record completion-handback T-1 --to security --next-action Go")
    override = "set-status T-1 done --override --reason Outage"
    assert "no delivery proof" in shop(override, status=1)["message"]
    shop("inbox", role="security")
    shop(override)
    assert shop("show T-1")["overrides"][0]["checks"] == ["reviews", "landed"]


def test_a_closed_task_keeps_the_warnings_that_it_closed_with(shop, read):
    shop.approved("--target-paths", "docs/")
    shop.merge()
    shop("sync")
    shop("update T-1 --target-paths src/")

    warning = "it changed files outside its paths: src/new.py"
    closure = shop("show T-1")["closure"]
    assert (closure["by_hand"], [gate["detail"] for gate in closure["warnings"]]) == (
        False,
        [warning],
    )
    assert warning in shop.say("show T-1").out
    assert warning in read("/tasks/T-1/")


@pytest.mark.slow
def test_with_the_config_that_init_writes_a_builder_cannot_close_its_work(tmp_path, monkeypatch):
    repo, fairway = Repo.create(tmp_path / "shop"), Cli()
    repo.commit({"Makefile": "test:\n\tfalse\n"})
    monkeypatch.chdir(repo.path)
    fairway("init")
    repo.commit()
    fairway("add", "--title", "Work")
    fairway("add", "--title", "Next", "--dependencies", "T-1")
    tree = Repo(fairway("next", "--as", "builder")["worktree"])
    tree.commit({"new.py": "new\n"})
    fairway("-C", tree.path, "check", status=1)

    assert fairway.refused("-C", tree.path, "set-status", "T-1", "done")["code"] == "gates_unmet"
    assert fairway.items("ready") == []


def test_outside_a_repository_the_checks_run_on_the_files_as_they_are(
    fairway, configure, workspace
):
    configure('[[checks]]\nname = "tests"\nrun = "test -e made"')
    fairway("add", "--title", "Work")
    fairway("claim", "T-1", "--as", "builder")
    assert not fairway("submit", "--as", "builder", status=1)["ok"]
    (workspace.root / "made").touch()
    fairway("submit", "--as", "builder")
    fairway("review", "T-1", "--approve", "--as", "reviewer")

    gates = {gate["name"]: gate["outcome"] for gate in fairway("merge-ready", "T-1")["checks"]}
    assert (gates["git"], gates["checks"]) == ("off", "pass")
    assert fairway("set-status", "T-1", "done", "--as", "builder")["status"] == "done"


def test_a_builder_cannot_rest_its_task_on_a_child_that_it_added(shop):
    shop.start()
    shop("add T-2 --title Part --parent T-1", role="builder")
    shop("set-status T-2 done")
    assert shop.builder("set-status T-1 done", status=1)["code"] == "gates_unmet"


def test_a_parent_whose_children_were_all_closed_by_hand_warns(shop):
    shop("add --title Whole")
    shop("add --title Part --parent T-1")
    shop("set-status T-2 done")
    assert shop.doubts() == {"changes": "warn"}


def test_a_conversation_that_is_building_is_not_the_coordinator_of_other_tasks(shop, monkeypatch):
    shop("add T-2 --title Chore")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "the-builders")
    shop.start()
    assert shop("set-status T-2 done", role="", status=1)["code"] == "gates_unmet"
    override = shop("set-status T-2 done --override --reason x", role="", status=1)
    assert override["code"] == "not_coordinator"


def test_a_closed_task_gets_no_advice_for_an_open_one(shop):
    shop.approved("--target-paths", "docs/")
    shop("set-status T-1 done --override --reason Early")
    verdict = shop.verdict()
    assert verdict["headline"] == "done, with gates that do not pass: scope"
    assert [gate["command"] for gate in verdict["checks"] if gate["command"]] == []


def test_a_commit_from_before_the_claim_is_no_landing(shop):
    shop.approved()
    assert shop.builder("record landed T-1 --commit main", status=1)["code"] == "not_its_landing"


@pytest.mark.slow
def test_the_timeline_abbreviates_the_commit_that_closed_a_task(shop, read):
    shop.approved()
    shop.merge()
    shop("sync")
    assert f"closed it at {shop.main.git('rev-parse', 'HEAD')[:12]}" in read("/tasks/T-1/")
