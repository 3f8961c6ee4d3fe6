"""A conversation that worked on a task is a contributor, under any role and from any folder."""

import os
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from tasks.actors import Actor
from tasks.backlog.selectors import get_task
from tasks.contract.guards import is_coordinator, may_close_by_hand
from tasks.conversations import current_conversation
from tasks.models import Event
from tasks.workspace import working_in
from tests.cli.test_mcp import agent
from tests.support.git import Repo
from tests.support.hooks import hook
from tests.support.up import running

APPROVE = "record review T-1 --verdict approve --domain reviewer"
OVERRIDE = "set-status T-1 done --override --reason x"


@contextmanager
def conversation(name, variable="CLAUDE_CODE_SESSION_ID"):
    with patch.dict(os.environ, {variable: name}):
        yield


def may_approve(strict, name):
    with conversation(name):
        return strict.say(APPROVE, role="reviewer").status == 0


def started(strict):
    """The worktree of T-1, which the conversation `first` has started from the main checkout."""
    strict("add --title Work --acceptance Pays")
    with conversation("first"):
        return Repo(strict("next", role="builder")["worktree"])


@pytest.mark.parametrize(
    "variable", ["CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID", "CODEX_THREAD_ID"]
)
def test_a_builder_in_the_main_checkout_cannot_judge_its_work_under_any_role(strict, variable):
    strict("add --title Work --acceptance Pays")
    with conversation("builder-id", variable):
        Repo(strict("next", role="builder")["worktree"]).commit({"src/new.py": "new\n"})
        strict("submit T-1", role="builder")
        assert strict("next", role="reviewer")["kind"] == "idle"
        assert strict(APPROVE, role="reviewer", status=1)["message"] == (
            "This approval would come from a contributor to T-1. "
            "Somebody who did not work on it must review it."
        )
        for role in ("", "coordinator"):
            assert strict(OVERRIDE, role=role, status=1)["code"] == "own_override"
        assert strict("update T-1 --acceptance Runs", status=1)["code"] == "contract_loosened"
        strict("update T-1 --append-notes Mine")
    assert [addition["text"] for addition in strict("show T-1")["additions"]] == ["Mine"]
    assert "builder-id" not in str(list(Event.objects.values()))

    with conversation("another", variable):
        assert strict("next", role="reviewer")["kind"] == "review"
        strict(APPROVE, role="reviewer")
    assert strict.doubts() == {}


def test_a_subagent_of_codex_is_its_parents_conversation(strict):
    strict("add --title Work")
    with conversation("root", "CODEX_SESSION_ID"):
        with conversation("root", "CODEX_THREAD_ID"):
            strict("claim T-1", role="builder")
        with conversation("subagent", "CODEX_THREAD_ID"):
            assert strict(APPROVE, role="reviewer", status=1)["code"] == "self_review"


@pytest.mark.parametrize(
    ("line", "role", "contributes"),
    [
        ("next", "builder", True),
        ("submit T-1", "builder", True),
        ("submit T-1", "coordinator", True),
        ("route review T-1", "builder", True),
        ("set-status T-1 review", "builder", True),
        ("claim T-1", "builder", True),
        ("route review T-1", "coordinator", False),
        ("check T-1", "reviewer", False),
        ("run T-1 -- true", "reviewer", False),
    ],
)
def test_what_makes_a_later_conversation_a_contributor(strict, line, role, contributes):
    tree = started(strict)
    tree.commit({"src/new.py": "new\n"})
    with conversation("second"):
        strict(line, at=tree, role=role)
    assert (may_approve(strict, "first"), may_approve(strict, "second")) == (False, not contributes)


def test_a_conversation_that_starts_with_the_tasks_brief_takes_it_up(strict):
    tree = started(strict)
    tree.write({"src/begun.py": ""})
    hook("SessionStart", tree.path, session="second")
    assert (may_approve(strict, "first"), may_approve(strict, "second")) == (False, False)


def test_a_conversation_that_only_claimed_on_anothers_behalf_is_no_contributor(strict):
    tree = started(strict)
    with conversation("second"):
        assert strict("next", at=tree, role="builder")["kind"] == "continue"
    assert (may_approve(strict, "first"), may_approve(strict, "second")) == (True, False)


@pytest.mark.parametrize("committed", [True, False])
def test_a_conversation_that_left_without_committing_is_no_contributor(strict, committed):
    tree = started(strict)
    if committed:
        tree.commit({"src/begun.py": ""})
    strict("release T-1")
    strict("claim T-1", at=strict.main.worktree("second"), role="security")
    assert may_approve(strict, "first") == (not committed)


def test_an_approval_by_a_conversation_that_then_works_on_the_task_is_not_independent(strict):
    strict.start()
    strict.submit()
    assert may_approve(strict, "second")
    with conversation("second"):
        strict.builder("submit T-1")
    assert strict.doubts() == {"independence": "fail"}


def test_a_check_does_not_inherit_the_conversation(strict):
    strict.start("--check", 'test -z "$CLAUDE_CODE_SESSION_ID$CODEX_THREAD_ID"')
    strict.tree.commit({"src/new.py": "new\n"})
    with conversation("first"), conversation("first", "CODEX_THREAD_ID"):
        assert strict.builder("submit")["ok"]


@pytest.mark.slow
def test_the_mcp_server_takes_the_conversation_from_each_call(strict):
    strict("add --title Work")
    with conversation("first", "CODEX_SESSION_ID"):
        strict("claim T-1", role="builder")
    approval = {"kind": "review", "id": "T-1", "reviewer": "reviewer", "verdict": "approve"}

    with agent("--allow-writes", "--as", "reviewer") as served:

        def is_refused(session):
            meta = {"sessionId": session, "threadId": "subagent"}
            call = lambda: served.client.call_tool("fairway_record", approval, meta=meta)  # noqa: E731
            return served.portal.call(call).is_error

        assert (is_refused("first"), is_refused("second")) == (True, False)


@pytest.mark.slow
def test_the_warm_server_acts_in_its_callers_conversation(strict, monkeypatch):
    strict("add --title Work")
    with conversation("first"), running(monkeypatch) as up:
        with conversation("second"):
            assert up.is_warm("claim", "T-1", "--as", "builder")
        assert (may_approve(strict, "first"), may_approve(strict, "second")) == (True, False)


def test_who_is_the_coordinator(strict):
    places = {
        "main": strict.main.path,
        "claimed by an agent": strict.start().path,
        "made by Fairway": Repo(strict("worktree add hired --role builder")["path"]).path,
        "a person's own": strict.main.worktree("own").path,
    }
    strict("add --title Mine")
    strict("claim T-2", at=Repo(places["a person's own"]), role="")
    found = []
    for name, folder in places.items():
        with working_in(folder):
            roles = ("", "coordinator", "reviewer")
            found += [(name, role) for role in roles if is_coordinator(Actor(role))]
    assert found == [
        ("main", ""),
        ("main", "coordinator"),
        ("a person's own", ""),
        ("a person's own", "coordinator"),
    ]


def test_only_the_coordinator_in_another_conversation_may_close_by_hand(strict):
    started(strict)
    first, second = (current_conversation(claude=name) for name in ("first", "second"))
    actors = [Actor(), Actor(conversation=second), Actor(conversation=first), Actor("reviewer")]
    assert [may_close_by_hand(actor, get_task("T-1")) for actor in actors] == [
        True,
        True,
        False,
        False,
    ]


def test_an_agent_cannot_override_another_agents_task(strict):
    strict.start().commit({"src/new.py": "BUG\n"})
    strict("add --title Other")
    other = strict.main.worktree("other")
    strict("claim T-2", at=other, role="security")
    for role, at in [("security", other), ("coordinator", other), ("security", None)]:
        assert strict(OVERRIDE, role=role, at=at, status=1)["code"] == "not_coordinator"
    assert strict(OVERRIDE, role="reviewer")["status"] == "done"
