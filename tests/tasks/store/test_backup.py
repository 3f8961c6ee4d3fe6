from tasks.models import Task
from tasks.store.copying import backup
from tasks.store.transaction import write
from tasks.workspace.actors import Actor


def test_a_backup_holds_what_was_committed_and_waits_for_no_writer(fairway, new_store, tmp_path):
    fairway("add", "--title", "Committed", "--db", new_store("sqlite", tmp_path))
    with write(Actor()):
        Task.objects.update(title="Not yet")
        copy = backup(tmp_path / "backups" / "copy.db")

    assert [path.name for path in (tmp_path / "backups").iterdir()] == ["copy.db"]
    assert [task["title"] for task in fairway.items("list", "--db", copy.path)] == ["Committed"]
    assert fairway("db", "check", "--db", copy.path)["ok"]


def test_postgresql_is_sent_to_export(fairway, new_store, tmp_path):
    error = fairway("db", "backup", "a.db", "--db", new_store("postgres", tmp_path), status=1)
    assert error["hint"] == "fairway db export fairway.jsonl"
