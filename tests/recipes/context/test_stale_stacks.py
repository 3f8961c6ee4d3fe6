"""Saying that what a session holds has gone stale."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from recipes.context.stack.held import with_stacks
from tasks.records.sessions import sessions
from tests.fairway_site.conftest import read
from tests.support.hooks import hook
from tests.support.lanes import start_lane
from tests.support.paste import paste

pytestmark = pytest.mark.slow

__all__ = ["read"]


def stale(fairway):
    return fairway.items("session", "status")[0]["stale_context"]


def page(fairway):
    return f"/context/stack/?session={fairway.items('session', 'status')[0]['id']}"


def test_the_lists_and_the_page_say_what_the_facts_have_outdated(fairway, repo, read):
    fairway("memory", "update", "--track", "auth", "--owner", "lead", "--review-by", "14d")
    tree = start_lane(fairway, repo, "a", "--track", "auth")
    hook("SessionStart", tree.path)
    fairway("add", "--title", "Other work")
    fairway("pack", "refresh")
    assert stale(fairway) == []
    assert "gone stale" not in read(page(fairway))
    assert "Out of date" not in read("/context/")

    fairway("checkpoint", "record", "A", "--summary", "Half", "--as", "builder")
    assert stale(fairway) == ["lane pack"]
    fairway("memory", "append", "--track", "Auth", "--decision", "Use UTC")
    fairway("update", "A", "--acceptance", "It adds up")
    assert "Out of date: brief, lane pack" in read("/context/")
    assert "Stale context" in read("/agents/")
    why = "operator has recorded more on A, and the memory of track auth has changed"
    assert why in read(page(fairway))
    warnings = fairway.text("session", "context", page(fairway).partition("=")[2]).err
    assert [paste(line.partition("with: ")[2]) for line in warnings.splitlines()] == [0, 0]

    address = page(fairway)
    fairway("session", "end", address.partition("=")[2])
    assert "The session ended just now Copy" in read(address)
    assert "gone stale" not in read(address)


def test_the_page_says_what_only_git_knows(fairway, repo, read):
    tree = start_lane(fairway, repo, "a", files={"a.py": "ours"})
    hook("SessionStart", tree.path)
    repo.commit({"a.py": "theirs", "README.md": "A new text"})
    shown = read(page(fairway))
    assert "The project pack: it would read otherwise now" in shown
    assert "The conflict pack of a: it applies now, and was not given" in shown


def test_more_sessions_take_no_more_queries(fairway, repo):
    counts = []
    for name in ("a", "b", "c"):
        hook("SessionStart", start_lane(fairway, repo, name).path, session=name)
        fairway("update", name, "--acceptance", "It adds up")
        fairway("pack", "refresh", "lane", name)
        rows = sessions().items
        with CaptureQueriesContext(connection) as queries:
            assert all(row.stale_context for row in with_stacks(rows))
        counts.append(len(queries))
    assert counts == [counts[0]] * 3


def test_a_brief_is_outdated_by_the_memory_of_a_track_that_it_inherits(fairway, repo):
    fairway("memory", "update", "--track", "auth", "--owner", "builder", "--review-by", "14d")
    fairway("add", "EPIC", "--title", "Sign-in", "--track", "auth")
    fairway("add", "PART", "--title", "Passwords", "--parent", "EPIC")
    hook("SessionStart", start_lane(fairway, repo, "a", "--parent", "PART").path)
    assert stale(fairway) == []

    fairway("memory", "append", "--track", "auth", "--decision", "Use UTC")
    assert stale(fairway) == ["brief", "lane pack"]
