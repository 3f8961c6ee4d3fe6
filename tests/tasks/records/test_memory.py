import shlex
from datetime import timedelta

import pytest
from django.db import DatabaseError, connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from tasks.core import times
from tasks.models import Event, MemoryRevision
from tasks.records.memory import overviews
from tests.support.cli import at_once
from tests.support.documents import HOSTILE, header, headings, section

UPDATE = ["memory", "update", "--track", "auth"]
APPEND = ["memory", "append", "--track", "auth"]
DISPOSE = ["memory", "disposition", "--track", "auth", "--reason", "It is settled", "--state"]


def start(fairway, track="auth", *options):
    return fairway(
        "memory", "update", "--track", track, "--owner=builder", "--review-by=7d", *options
    )


@pytest.fixture
def memory(fairway, clock):
    return start(fairway, "auth", "--title", "Sign-in", "--blocker", "No Redis")


def findings(fairway):
    return {item["kind"]: item["command"] for item in fairway.items("memory", "reconcile")}


def test_active_memory_needs_an_owner_and_a_review_date(fairway):
    assert fairway.refused(*UPDATE, "--owner", "builder")["code"] == "memory_incomplete"
    assert fairway.refused(*UPDATE, "--review-by", "7d")["code"] == "memory_incomplete"
    assert fairway.refused(*APPEND, "--decision", "One")["code"] == "memory_not_found"
    start(fairway)
    assert fairway.refused(*UPDATE, "--owner", "")["code"] == "memory_incomplete"


def test_update_sets_only_what_is_named(fairway, memory):
    changed = fairway(*UPDATE[:-1], "AUTH", "--decision", "One, two", "--decision", "Three")
    assert (changed["id"], changed["title"], changed["blockers"]) == (
        "auth",
        "Sign-in",
        ["No Redis"],
    )
    assert changed["review_by"] == "2026-03-09T09:00:00Z"

    changed = fairway(*UPDATE, "--decision", "Four", "--blocker", "", "--title", "")
    assert (changed["decisions"], changed["blockers"], changed["title"]) == (["Four"], [], "")
    assert "decisions:\n  - Four" in fairway.text("memory", "show", "--track", "auth").out


def test_history_keeps_every_revision_and_cannot_change(fairway, memory):
    fairway(*APPEND, "--blocker", "No Redis", "--blocker", "No keys", "--as", "builder")
    fairway(*APPEND, "--blocker", "No keys")
    fairway(*DISPOSE, "archive")

    history = fairway.items("memory", "history", "--track", "auth")

    assert [
        (row["action"], row["actor"], row["reason"], row["changes"]) for row in history[1:]
    ] == [
        ("append", "builder", "", {"blockers": ["No keys"]}),
        ("disposition", "operator", "It is settled", {"state": "archived"}),
    ]
    assert fairway.items("memory", "history", "--track", "auth", "--limit", 2) == history[1:]
    assert "title: Sign-in" in fairway.text("memory", "history", "--track", "auth").out
    with pytest.raises(DatabaseError):
        MemoryRevision.objects.update(reason="Rewritten")


@pytest.mark.slow
def test_concurrent_appends_all_hold(fairway, memory):
    outcomes = at_once([[*APPEND, "--decision", number] for number in range(6)])

    assert [outcome.status for outcome in outcomes] == [0] * 6
    assert sorted(fairway.items("memory", "show")[0]["decisions"]) == list("012345")


def test_a_cited_fact_must_exist_and_be_of_its_kind(fairway, memory):
    fairway("add", "--title", "One")
    fact = fairway("checkpoint", "record", "T-1", "--summary", "Started")["id"]

    error = fairway.refused(*APPEND, "--source-evidence-id", fact)

    assert error["message"] == "There is no evidence 3. That id belongs to checkpoint 3 on T-1."
    assert fairway(*shlex.split(error["hint"])[1:])["source_checkpoint_ids"] == [3]
    assert fairway(*UPDATE, "--source-checkpoint-id", "#3")["source_checkpoint_ids"] == [3]
    assert (
        "2 is a fact of another kind" in fairway.refused(*APPEND, "--source-review-id=2")["message"]
    )
    assert fairway.refused(*APPEND, "--source-review-id=99")["message"] == "There is no review 99."


def test_revisions_are_counted_for_each_track(fairway, memory):
    said = fairway.text(*UPDATE[:-1], "tax", "--owner=builder", "--review-by=7d").out
    assert said == "The memory of tax is at revision 1.\n"
    assert "auth is at revision 2." in fairway.text(*APPEND, "--decision", "One").out


def test_the_newer_facts_are_named_and_linked(fairway, memory):
    fairway("add", "--title", "One", "--track", "Auth")
    for _ in range(5):
        fairway("checkpoint", "record", "T-1", "--summary", "On")
    start(fairway, "tax")
    fairway("add", "--title", "Two", "--track", "tax")

    _cites, auth, tax = fairway.items("memory", "reconcile")

    assert auth["detail"].startswith("Since it was last revised: checkpoint 7 on T-1, checkpoint 6")
    assert auth["detail"].endswith("checkpoint 3 on T-1, and 1 more.")
    assert tax["facts"] == [{"id": 9, "kind": "status change", "task_id": "T-2"}]
    assert '?fact=9#fact-9">status change 9 on T-2</a>' in Client().get("/memory/").text


@pytest.mark.parametrize("text", ["transcript: Zq8", "password=Zq8", "ghp_" + "Zq8" * 12])
def test_markers_and_credentials_are_refused(fairway, memory, text):
    for *command, field in [
        [*UPDATE, "--purpose", text, "purpose"],
        [*APPEND, "--decision", text, "decisions"],
        [*DISPOSE, "archived", "--reason", text, "reason"],
    ]:
        error = fairway.refused(*command)
        assert error["message"].startswith(f"The field {field} holds")
        assert "Zq8" not in str(error)


def test_stale_by_review_date_or_age(fairway, clock, memory):
    clock.shift(timedelta(days=7))
    assert fairway.items("memory", "stale") == []
    assert fairway.items("memory", "stale", "--older-than", "8d") == []
    assert len(fairway.items("memory", "stale", "--older-than", "6d")) == 1

    clock.shift(timedelta(seconds=1))
    assert len(fairway.items("memory", "stale")) == 1
    fairway(*DISPOSE, "archived")
    assert fairway.items("memory", "stale") == []


def test_reconcile_finds_what_fell_behind_and_its_commands_mend_it(fairway, clock, memory):
    assert findings(fairway) == {}  # There is nothing to cite yet.
    fairway("add", "--title", "One", "--track", "Auth")
    fairway("checkpoint", "record", "T-1", "--summary", "Started")
    fairway(*shlex.split(findings(fairway)["no_source_facts"])[1:])
    fairway("add", "--title", "In no track")
    assert findings(fairway) == {}

    fairway("set-status", "T-1", "done")
    clock.shift(timedelta(days=8))
    found = findings(fairway)
    assert list(found) == ["overdue", "newer_facts", "all_tasks_finished"]

    fairway(*shlex.split(found["overdue"])[1:])
    assert list(findings(fairway)) == ["all_tasks_finished"]
    fairway(*shlex.split(found["all_tasks_finished"])[1:])
    assert findings(fairway) == {}


def test_a_promotion_is_complete_only_with_a_commit_that_holds_the_target(fairway, repo, memory):
    promote = [*DISPOSE, "promote"]
    assert fairway.refused(*promote)["code"] == "invalid_disposition"
    assert not fairway(*promote, "--promotion-target", "./docs/auth.md")["promotion_complete"]
    assert list(findings(fairway)) == ["promotion_without_commit"]
    assert fairway.refused(*promote, "--canonical-commit", "abc123")["code"] == "commit_not_found"
    assert fairway.refused(*promote, "--canonical-commit=HEAD")["code"] == "target_not_in_commit"

    commit = repo.commit({"docs/auth.md": "# Auth\n"})
    promoted = fairway(*promote, "--canonical-commit", commit[:8])

    assert (promoted["canonical_commit"], promoted["promotion_complete"]) == (commit, True)
    assert findings(fairway) == {}
    assert not fairway(*promote, "--promotion-target", "docs/other.md")["promotion_complete"]


def test_superseding_names_a_current_track(fairway, memory):
    start(fairway, "identity")
    assert fairway.refused(*DISPOSE, "supersede")["code"] == "invalid_disposition"
    assert fairway.refused(*DISPOSE, "supersede", "--superseded-by=auth")["code"] == (
        "invalid_disposition"
    )

    assert fairway(*DISPOSE, "supersede", "--superseded-by=IDENTITY")["superseded_by"] == "identity"

    back = [*DISPOSE, "superseded", "--track=identity", "--superseded-by=auth"]
    assert fairway.refused(*back)["code"] == "invalid_disposition"
    closed = fairway.refused(*APPEND, "--decision", "One")
    assert fairway(*shlex.split(closed["hint"])[1:])["superseded_by"] == ""


def test_the_packet_leads_with_what_to_do_and_changes_nothing(fairway, memory):
    for title in ("Later", "Now", "Over"):
        fairway("add", "--title", title, "--track", "auth")
    fairway("claim", "T-2", "--as", "builder")
    fairway("set-status", "T-3", "done")
    fairway("session", "upsert", "--id", "s1", "--role", "builder", "--task-id", "T-2")
    fact = fairway("checkpoint", "record", "T-2", "--summary", "Half done")["id"]
    before = Event.objects.count()

    text = fairway("memory", "packet", "--track", "auth")["text"]

    assert headings(text)[:3] == ["Track Memory Packet: auth", "Next Actions", "Blockers"]
    assert section(text, "Current Tasks").startswith(
        "- T-2, in_progress, held by builder: Now\n- T-1, todo: Later\n\nFinished: 1."
    )
    assert section(text, "Sessions").startswith("- s1, active: builder on T-2")
    assert section(text, "Checkpoints") == (
        f"- T-2, checkpoint {fact}, active, 2026-03-02 09:00 UTC: Half done"
    )
    assert Event.objects.count() == before


def test_no_text_changes_the_packets_structure(fairway, memory):
    plain = fairway("memory", "packet", "--track", "auth")["text"]
    fairway("add", "--title", HOSTILE, "--track", "auth")
    fairway("checkpoint", "record", "T-1", "--summary", HOSTILE)
    fields = (
        "title purpose current-objective active-scope decision blocker open-question next-action"
    )
    fairway(*UPDATE, *(f"--{field}={HOSTILE}" for field in fields.split()))

    hostile = fairway("memory", "packet", "--track", "auth")["text"]

    assert headings(hostile) == headings(plain)
    assert [name for name, _ in header(hostile)] == [name for name, _ in header(plain)]


def test_all_tracks_are_read_in_six_queries(fairway, memory):
    start(fairway, "billing")
    for number in range(11):
        fairway(*APPEND, "--decision", number)

    with CaptureQueriesContext(connection) as queries:
        auth, billing = overviews(times.now())

    assert sum("tasks_" in query["sql"] for query in queries) == 6
    assert (auth.revisions, len(auth.history), billing.revisions) == (12, 10, 1)
    assert auth.history[0].changes == {"decisions": ["10"]}


def test_the_packet_has_sessions_that_started_before_their_claim(fairway, memory):
    fairway("session", "upsert", "--id", "early", "--role", "builder", "--lane", "Limits")
    fairway("session", "upsert", "--id", "other", "--role", "builder")
    fairway("add", "--title", "Now", "--track", "auth", "--lane", "limits")
    fairway("add", "--title", "Later", "--track", "auth")

    text = fairway("memory", "packet", "--track", "auth")["text"]

    assert section(text, "Sessions") == (
        "- early, active: builder in lane Limits, last seen 2026-03-02 09:00 UTC"
    )


def test_the_packet_says_what_each_cited_fact_is(fairway, memory):
    fairway("add", "--title", "Now")
    point = fairway("checkpoint", "record", "T-1", "--summary", "Half done")["id"]
    proof = fairway("record", "evidence", "T-1", "--command-text=make test", "--result=pass")["id"]
    review = fairway("record", "review", "T-1", "--reviewer=reviewer", "--verdict=approve")["id"]
    fairway("record", "evidence-retract", "T-1", "--evidence-id", proof, "--reason", "Mistyped")
    cited = {"checkpoint": point, "evidence": proof, "review": review}
    fairway(*APPEND, *(f"--source-{kind}-id={id_}" for kind, id_ in cited.items()))

    text = fairway("memory", "packet", "--track", "auth")["text"]

    assert section(text, "Source Facts").splitlines() == [
        f"- checkpoint:{point} on T-1: Half done",
        f"- evidence:{proof} on T-1: retracted pass of make test",
        f"- review:{review} on T-1: approve in reviewer.",
    ]
