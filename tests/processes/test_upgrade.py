"""This release's stores and exports, in the hands of a later one."""

import json
from pathlib import Path

import pytest

from tasks.store.connection import first_column
from tests.support.cli import finish
from tests.support.release import LaterRelease
from tests.support.stores import contents, fill


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    return LaterRelease(tmp_path_factory.mktemp("later"))


def backups(workspace):
    return sorted((workspace.home / "backups").glob("*"))


@pytest.mark.slow
def test_commands_that_meet_an_older_store_upgrade_it_once(
    later, fairway, workspace, engine, tmp_path
):
    fill(fairway)
    before = contents(tmp_path)

    outcomes = [finish(one) for one in [later.spawn("add", "--title", "New") for _ in range(3)]]

    assert [outcome.status for outcome in outcomes] == [0, 0, 0]
    [backup] = backups(workspace)
    assert sum(str(backup) in outcome.err for outcome in outcomes) == 1
    assert sorted(first_column("SELECT estimate FROM tasks_task")) == [0, 0, 0, 3, 4, 8]
    assert later.run("db", "check").status == 0
    for command in (["list"], ["add", "--title", "No"], ["db", "migrate"], ["init"]):
        assert fairway.refused(*command)["code"] == "newer_store"
    if engine == "sqlite":
        fairway("db", "export", backup := tmp_path / "old.jsonl", "--db", backups(workspace)[0])
    assert backup.read_bytes() == before


@pytest.mark.slow
def test_a_failed_upgrade_changes_nothing(later, fairway, workspace, tmp_path, monkeypatch):
    fill(fairway)
    before = contents(tmp_path)
    monkeypatch.setenv("LAST_STEP", "SELECT no_such_column FROM tasks_task")

    outcome = later.run("db", "migrate", "--json")

    assert "no_such_column" in json.loads(outcome.out)["message"]
    assert (contents(tmp_path), backups(workspace)) == (before, [])
    report = json.loads(later.run("db", "check", "--json").out)
    assert (report["ok"], report["needs_upgrade"]) == (True, True)


@pytest.mark.slow
def test_a_store_is_not_upgraded_without_its_backup(later, fairway, workspace, tmp_path):
    before = contents(tmp_path)
    (workspace.home / "backups").write_text("A file, where the folder should be.")

    outcome = later.run("list")

    assert outcome.status == 1
    assert "Cannot write" in outcome.err
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_an_export_restores_into_a_later_release_as_an_upgrade_would(
    later, fairway, new_store, engine, tmp_path
):
    fill(fairway)
    fairway("db", "export", "old.jsonl")
    migrated = json.loads(later.run("db", "migrate", "--json").out)
    assert migrated["applied"] == ["tasks.9001_estimate", "tasks.9002_origin"]
    later.run("db", "export", "upgraded.jsonl")

    other = new_store(engine, tmp_path)
    assert later.run("db", "restore", "old.jsonl", "--db", other).status == 0
    later.run("db", "export", "restored.jsonl", "--db", other)

    assert b'"estimate":8' in Path("restored.jsonl").read_bytes()
    assert Path("restored.jsonl").read_bytes() == Path("upgraded.jsonl").read_bytes()
    assert fairway.refused("db", "restore", "restored.jsonl")["code"] == "newer_export"
