"""A conversation that worked on a task is a contributor, under any role and from any folder."""

import os
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from tasks.actions.guards import is_coordinator, may_close_by_hand
from tasks.models import Event
from tasks.records.backlog import get_task
from tasks.workspace.actors import Actor, current_conversation
from tasks.workspace.current import working_in
from tests.cli.test_mcp import agent
from tests.support.git import Repo
from tests.support.hooks import hook
from tests.support.templates import templated
from tests.support.up import running

APPROVE = "record review T-1 --verdict approve --domain reviewer"
OVERRIDE = "set-status T-1 done --override --reason x"


@contextmanager
def conversation(name, variable="CLAUDE_CODE_SESSION_ID"):
    with patch.dict(os.environ, {variable: name}):
        yield


def may_approve(shop, name):
    with conversation(name):
        return shop.say(APPROVE, role="reviewer").status == 0


@templated
def started(shop):
    """The worktree of T-1, which the conversation `first` has started from the main checkout."""
    shop("add --title Work --acceptance Pays")
    with conversation("first"):
        return Repo(shop("next", role="builder")["worktree"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "variable", ["CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID", "CODEX_THREAD_ID"]
)
def test_a_builder_in_the_main_checkout_cannot_judge_its_work_under_any_role(shop, variable):
    shop("add --title Work --acceptance Pays")
    with conversation("builder-id", variable):
        Repo(shop("next", role="builder")["worktree"]).commit({"src/new.py": "new\n"})
        shop("submit T-1", role="builder")
        assert shop("next", role="reviewer")["kind"] == "idle"
        assert shop(APPROVE, role="reviewer", status=1)["message"] == (
            "This approval would come from a contributor to T-1. "
            "Somebody who did not work on it must review it."
        )
        for role in ("", "coordinator"):
            assert shop(OVERRIDE, role=role, status=1)["code"] == "own_override"
        assert shop("update T-1 --acceptance Runs", status=1)["code"] == "contract_loosened"
        shop("update T-1 --append-notes Mine")
    assert [addition["text"] for addition in shop("show T-1")["additions"]] == ["Mine"]
    assert "builder-id" not in str(list(Event.objects.values()))

    with conversation("another", variable):
        assert shop("next", role="reviewer")["kind"] == "review"
        shop(APPROVE, role="reviewer")
    assert shop.doubts() == {}


def test_a_subagent_of_codex_is_its_parents_conversation(shop):
    shop("add --title Work")
    with conversation("root", "CODEX_SESSION_ID"):
        with conversation("root", "CODEX_THREAD_ID"):
            shop("claim T-1", role="builder")
        with conversation("subagent", "CODEX_THREAD_ID"):
            assert shop(APPROVE, role="reviewer", status=1)["code"] == "self_review"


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
def test_what_makes_a_later_conversation_a_contributor(shop, line, role, contributes):
    tree = started(shop)
    tree.commit({"src/new.py": "new\n"})
    with conversation("second"):
        shop(line, at=tree, role=role)
    assert (may_approve(shop, "first"), may_approve(shop, "second")) == (False, not contributes)


def test_a_conversation_that_starts_with_the_tasks_brief_takes_it_up(shop):
    tree = started(shop)
    tree.write({"src/begun.py": ""})
    hook("SessionStart", tree.path, session="second")
    assert (may_approve(shop, "first"), may_approve(shop, "second")) == (False, False)


def test_a_conversation_that_only_claimed_on_anothers_behalf_is_no_contributor(shop):
    tree = started(shop)
    with conversation("second"):
        assert shop("next", at=tree, role="builder")["kind"] == "continue"
    assert (may_approve(shop, "first"), may_approve(shop, "second")) == (True, False)


@pytest.mark.parametrize("committed", [True, False])
def test_a_conversation_that_left_without_committing_is_no_contributor(shop, committed):
    tree = started(shop)
    if committed:
        tree.commit({"src/begun.py": ""})
    shop("release T-1")
    shop("claim T-1", at=shop.main.worktree("second"), role="security")
    assert may_approve(shop, "first") == (not committed)


def test_an_approval_by_a_conversation_that_then_works_on_the_task_is_not_independent(shop):
    shop.submitted()
    assert may_approve(shop, "second")
    with conversation("second"):
        shop.builder("submit T-1")
    assert shop.doubts() == {"independence": "fail"}


def test_a_check_does_not_inherit_the_conversation(shop):
    shop.start("--check", 'test -z "$CLAUDE_CODE_SESSION_ID$CODEX_THREAD_ID"')
    shop.tree.commit({"src/new.py": "new\n"})
    with conversation("first"), conversation("first", "CODEX_THREAD_ID"):
        assert shop.builder("submit")["ok"]


@pytest.mark.slow
def test_the_mcp_server_takes_the_conversation_from_each_call(shop):
    shop("add --title Work")
    with conversation("first", "CODEX_SESSION_ID"):
        shop("claim T-1", role="builder")
    approval = {"kind": "review", "id": "T-1", "reviewer": "reviewer", "verdict": "approve"}

    with agent("--allow-writes", "--as", "reviewer") as served:

        def is_refused(session):
            meta = {"sessionId": session, "threadId": "subagent"}
            call = lambda: served.client.call_tool("fairway_record", approval, meta=meta)  # noqa: E731
            return served.portal.call(call).is_error

        assert (is_refused("first"), is_refused("second")) == (True, False)


@pytest.mark.slow
def test_the_warm_server_acts_in_its_callers_conversation(shop, monkeypatch):
    shop("add --title Work")
    with conversation("first"), running(monkeypatch) as up:
        with conversation("second"):
            assert up.is_warm("claim", "T-1", "--as", "builder")
        assert (may_approve(shop, "first"), may_approve(shop, "second")) == (True, False)


def test_who_is_the_coordinator(shop):
    places = {
        "main": shop.main.path,
        "claimed by an agent": shop.start().path,
        "made by Fairway": Repo(shop("worktree add hired --role builder")["path"]).path,
        "a person's own": shop.main.worktree("own").path,
    }
    shop("add --title Mine")
    shop("claim T-2", at=Repo(places["a person's own"]), role="")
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


def test_only_the_coordinator_in_another_conversation_may_close_by_hand(shop):
    started(shop)
    first, second = (current_conversation(claude=name) for name in ("first", "second"))
    actors = [Actor(), Actor(conversation=second), Actor(conversation=first), Actor("reviewer")]
    assert [may_close_by_hand(actor, get_task("T-1")) for actor in actors] == [
        True,
        True,
        False,
        False,
    ]


def test_an_agent_cannot_override_another_agents_task(shop):
    shop.start().commit({"src/new.py": "BUG\n"})
    shop("add --title Other")
    other = shop.main.worktree("other")
    shop("claim T-2", at=other, role="security")
    for role, at in [("security", other), ("coordinator", other), ("security", None)]:
        assert shop(OVERRIDE, role=role, at=at, status=1)["code"] == "not_coordinator"
    assert shop(OVERRIDE, role="reviewer")["status"] == "done"
