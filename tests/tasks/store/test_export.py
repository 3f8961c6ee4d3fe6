import json
from pathlib import Path

import pytest
from django.db import connection

from tasks.models import Event, Task
from tasks.store import export as export_module
from tasks.store.export import exported_models
from tasks.store.version import known_migrations
from tests.support.cli import finish, spawn
from tests.support.stores import AWKWARD, contents, fill


@pytest.fixture
def exported(fairway):
    fill(fairway)
    fairway("db", "export", "all.jsonl")
    return Path("all.jsonl")


@pytest.mark.slow
def test_a_store_moves_between_engines_and_back_unchanged(fairway, exported, cluster, tmp_path):
    # ICU sorts `a_b` before `B.2`, where SQLite sorts by bytes.
    cluster.execute("CREATE DATABASE moved TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
    last_event, original = Event.objects.latest("id").id, exported.read_bytes()
    for store in (cluster.url("moved"), tmp_path / "back.db"):
        assert fairway("db", "restore", exported, "--db", store)["tasks"] == 3
        fairway("db", "export", exported, "--db", store)
        assert exported.read_bytes() == original
        assert fairway("db", "check", "--db", store)["ok"]
        assert [task["id"] for task in fairway.items("search", "refund", "--db", store)] == ["a_b"]
        assert Task.objects.get(id="T-1").notes == AWKWARD

        added = fairway(
            "add", "--title", "Next", "--tag", "x", "--depends-on", "T-1", "--db", store
        )
        assert (added["id"], Event.objects.latest("id").id) == ("T-2", last_event + 1)


def test_every_table_is_exported_or_derived(workspace):
    exported = {model._meta.db_table for model in exported_models(known_migrations()).values()}
    others = set(connection.introspection.table_names()) - exported
    assert {name for name in others if not name.startswith("tasks_search")} == {"django_migrations"}


def test_an_export_is_one_snapshot(fairway, tmp_path, monkeypatch):
    fill(fairway)
    before, rows = contents(tmp_path), export_module._sorted_rows

    def write_meanwhile(model):
        if model.__name__ == "Task":
            assert finish(spawn("add", "--title", "Meanwhile")).status == 0
        return rows(model)

    monkeypatch.setattr(export_module, "_sorted_rows", write_meanwhile)
    assert contents(tmp_path) == before
    assert Task.objects.count() == 4


def test_only_an_empty_store_is_restored_into(fairway, exported):
    assert fairway.refused("db", "restore", exported)["code"] == "store_not_empty"


def test_a_damaged_export_is_refused_and_leaves_nothing(
    fairway, exported, new_store, engine, tmp_path
):
    text = exported.read_text()
    lines = [line + "\n" for line in text.split("\n")[:-1]]
    task = next(line for line in lines if '"table":"tasks.task"' in line)
    recount = json.dumps({"rows": len(lines) - 3})
    store = new_store(engine, tmp_path)

    for damaged, cause in [
        ("", "was not written by `db export`"),
        ("".join(lines[:-1]), "truncated"),
        (text[: len(text) // 2], "truncated"),
        (text + text, "more after its last line"),
        (text.replace(task, ""), "it should have"),
        (text.replace(task, "").replace(lines[-1], recount), "is damaged"),
        (text.replace(task, task * 2).replace(lines[1], ""), "is damaged"),
        (text.replace('"table":"tasks.tag"', '"table":"tasks.label"'), "no table 'tasks.label'"),
        (text.replace('"priority":2', '"priority":"high"'), "does not fit its column"),
        (text.replace('"priority":2,', ""), "the column 'priority'"),
        (text.replace("0002_triggers", "9999_later"), "newer Fairway"),
    ]:
        exported.write_text(damaged)
        assert cause in fairway("db", "restore", exported, "--db", store, status=1)["message"]
        assert fairway.items("list", "--db", store) == []

    exported.write_text(text + "\n", encoding="utf-8-sig", newline="\r\n")
    assert fairway("db", "restore", exported, "--db", store)["tasks"] == 3


def test_an_export_replaces_nothing_but_a_plain_file(fairway, engine):
    targets = [".fairway"] + [".fairway/state.db", ".fairway/state.db-wal"] * (engine == "sqlite")
    for target in targets:
        assert fairway.refused("db", "export", target)["code"] == "unwritable_file"
    assert fairway("db", "check")["ok"]
