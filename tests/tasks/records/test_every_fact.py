"""A kind of fact that is missing from any view of a task fails here."""

import json

import pytest
from django.db.models import TextField
from django.test import Client

from fairway_site.dashboard.wording import _DEEDS
from notifications.trackers.github.queries import Pull, PullReview
from notifications.trackers.github.recording import record_pull
from notifications.trackers.linear.recording import record_issues
from tasks.actions.crew import escalate
from tasks.core import times
from tasks.models import Fact, RecipeUse, StackBase
from tasks.models.facts import Verdict
from tasks.models.trackers import PullState
from tasks.records.trackers import Issue
from tasks.store.transaction import write
from tasks.workspace.actors import Actor
from tasks.workspace.config import GitHub, Linear
from tests.support.crew_runs import new_run, take_step
from tests.support.proof import shop

__all__ = ["shop"]

KINDS = Fact.__subclasses__()


def tell_the_story(shop):
    """Gives T-1 a fact of every kind. Each free text is a word that nothing else has."""
    config = shop.main.path / ".fairway/config.toml"
    config.write_text(config.read_text().replace('test.sh"', 'test.sh"\ntests = ["test.sh"]'))
    shop.main.commit()
    shop.start()
    shop("packet context T-1 --owned src/ --record")
    shop("update T-1 --priority 1 --reason aardvark")
    evidence = shop("record evidence T-1 --command-text 'make x' --result fail")
    shop("record evidence T-1 --command-text badger --result pass --notes camel")
    shop(f"record evidence-retract T-1 --evidence-id {evidence['id']} --reason dingo")
    shop.builder("checkpoint record T-1 --summary eland")
    shop.builder("record handoff T-1 --to coordinator --payload ferret")
    shop(f"answer {shop.builder('ask T-1 gecko')['id']} heron")
    shop("inbox")
    shop.tree.commit({"src/new.py": "new\n"})
    shop.builder("submit --summary lemur")
    shop("review T-1 --changes --at src/new.py:1 marten", role="reviewer")
    shop("record review T-1 --verdict approve --reason ibex", role="reviewer")
    shop.main.commit({"other.txt": "other\n"})
    shop.tree.git("rebase", "main")
    shop.builder("route review T-1")
    shop("queue test")
    with write(Actor()) as writer:
        writer.append(StackBase(task_id="T-1", commit="b" * 40, tasks=["T-0"]))
        writer.append(RecipeUse(task_id="T-1", name="release", body={}))
    take_step(new_run(), "T-1", cost_usd=0.25)
    escalate("T-1", "narwhal")
    shop("set-status T-1 done --override --reason jackal")
    shop.merge()
    shop("sync")
    for revert in (["--mainline", "1", "HEAD"], ["HEAD"]):
        shop.main.git("revert", "--no-edit", *revert)
        shop("sync")
    shop("set-status T-1 review --reopen --reason koala")
    read_from_trackers(shop)


def read_from_trackers(shop):
    shop("update T-1 --external-ref ENG-1")
    issue = Issue(
        "id", "ENG-1", "Work", "Todo", False, False, "", "ENG", "", 2, [], None, [], [], []
    )
    record_issues([issue], Linear())
    review = PullReview("id", "lead", "", times.now(), Verdict.APPROVE, False, "a" * 40)
    pull = Pull(1, "", PullState.OPEN, "a" * 40, "", "main", "", [], [review], [], [])
    for review.is_dismissed in (False, True):
        with write(Actor()) as writer:
            list(record_pull(writer, "T-1", pull, GitHub(reviewers={"lead": "reviewer"})))


def ids_in(value):
    if isinstance(value, dict):
        return {value.get("id"), value.get("answer_id"), *ids_in(list(value.values()))}
    return {found for item in value for found in ids_in(item)} if isinstance(value, list) else set()


def test_each_kind_says_what_to_search_and_has_words_for_the_feed():
    assert [kind for kind in KINDS if "searched" not in vars(kind)] == []
    assert {kind.event_kind for kind in KINDS} - set(_DEEDS) == set()
    for kind in KINDS:
        assert all(isinstance(kind._meta.get_field(name), TextField) for name in kind.searched)


@pytest.mark.slow
def test_each_kind_is_in_the_detail_timeline_search_pack_and_export(shop, tmp_path):
    tell_the_story(shop)
    detail = ids_in(shop("task-detail T-1"))
    page = "".join(Client().get(f"/tasks/T-1/?page={number}").text for number in (1, 2))
    pack = shop("pack show lane work --level deep")["text"]
    shop("db export", tmp_path / "export.jsonl")
    rows = map(json.loads, (tmp_path / "export.jsonl").read_text().splitlines())
    exported = {(row["table"], row["row"].get("id")) for row in rows if "table" in row}

    for kind in KINDS:
        facts = list(kind.objects.all())
        assert facts, f"Add a {kind.__name__} to the story."
        for fact in facts:
            assert fact.id in detail, kind
            assert (kind._meta.label_lower, fact.id) in exported, kind
            entry = page.partition(f'<li id="fact-{fact.id}">')[2].partition("</div>")[0]
            assert entry.partition("</b>")[2].strip(), f"The timeline does not tell of {kind}."
        assert kind.event_kind.removeprefix("task.").replace(".", " ").replace("_", " ") in pack
        for name in kind.searched:
            [*_, word] = (text for fact in facts if (text := getattr(fact, name)).isalpha())
            assert [item["id"] for item in shop("search", word)["items"]] == ["T-1"], kind
            assert word in page, kind
            assert word in pack, kind


@pytest.mark.slow
def test_each_kind_goes_to_postgresql_and_back_unchanged(shop, cluster, tmp_path):
    def waits(*store):
        return [(row["kind"], row["id"]) for row in shop("coordinator plan", *store)["items"]]

    tell_the_story(shop)
    cluster.execute("CREATE DATABASE every_fact")
    shop("db export", export := tmp_path / "export.jsonl")
    original, before = export.read_bytes(), waits()
    for store in (cluster.url("every_fact"), tmp_path / "back.db"):
        shop("db restore", export, "--db", store)
        shop("db export", export, "--db", store)
        assert export.read_bytes() == original
        assert waits("--db", store) == before != []
