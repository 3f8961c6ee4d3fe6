from dataclasses import replace

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import IntegrityError, connection

from tasks.models.base import AppendOnly, NeverDeleted
from tasks.store.connection import connect, engine, first_column
from tasks.store.guards import guards_of, missing_guards
from tasks.store.upgrade import migrate_to
from tasks.store.version import applied_migrations, known_migrations
from tasks.workspace.current import find_workspace
from tests.support.stores import execute, fill


def test_no_migration_is_missing(workspace):
    call_command("makemigrations", "tasks", "notifications", "recipes", check=True, dry_run=True)


@pytest.mark.slow
def test_the_migrations_alone_leave_every_trigger(workspace, engine, request, tmp_path):
    store = str(tmp_path / "new.db")
    if engine == "postgres":
        request.getfixturevalue("cluster").execute("CREATE DATABASE unguarded")
        store = request.getfixturevalue("cluster").url("unguarded")
    connect(replace(workspace, db=store))
    migrate_to(known_migrations())

    assert any("notifications_notification" in name for name in guards_of(apps.get_models()))
    assert missing_guards(apps.get_models()) == {}


def test_the_triggers_bite(fairway, engine):
    fill(fairway)
    guarded = [m for m in apps.get_models() if issubclass(m, NeverDeleted) and m.objects.exists()]
    assert {"Task", "Event", "Evidence", "Notification"} <= {model.__name__ for model in guarded}
    for model in guarded:
        table = model._meta.db_table
        statements = [f"DELETE FROM {table}"]
        if issubclass(model, AppendOnly):
            statements.append(f"UPDATE {table} SET id = id")
        if engine == "postgres":
            statements.append(f"TRUNCATE {table} CASCADE")
        elif issubclass(model, AppendOnly):
            statements.append(f"INSERT OR REPLACE INTO {table} SELECT * FROM {table}")
        for sql in statements:
            with pytest.raises(IntegrityError, match="is append-only"):
                execute(sql)


def failed(fairway):
    checks = fairway("db", "check", status=1)["checks"]
    return {check["name"]: check["command"] for check in checks if not check["ok"]}


def test_check_finds_a_trigger_that_is_off_and_migrate_puts_it_back(fairway, engine):
    execute(
        "DROP TRIGGER tasks_review_no_update"
        if engine == "sqlite"
        else "ALTER TABLE tasks_review DISABLE TRIGGER tasks_review_guard"
    )
    assert failed(fairway) == {"triggers": "fairway db migrate"}
    migrated = fairway("db", "migrate")
    assert (len(migrated["triggers_restored"]), migrated["backup"]) == (1, "")
    assert "is sound" in fairway.text("db", "check").out


def test_check_finds_a_missing_table(fairway):
    execute("DROP TABLE tasks_tag")
    assert failed(fairway).keys() == {"tables"}


def test_check_finds_a_task_with_no_history(fairway, engine):
    fairway("add", "--title", "Pay")
    sqlite = engine == "sqlite"
    execute(
        "DROP TRIGGER tasks_statuschange_no_delete"
        if sqlite
        else "SET session_replication_role = replica"
    )
    execute("DELETE FROM tasks_statuschange")
    assert "history" in failed(fairway)


def test_check_finds_a_reference_to_nothing(fairway, new_store, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRWAY_DATABASE_URL", new_store("sqlite", tmp_path))
    fairway("db", "check")
    with connection.constraint_checks_disabled():
        execute("INSERT INTO tasks_tag (task_id, name) VALUES ('gone', 'x')")
    assert failed(fairway).keys() == {"references"}


def schema():
    """Each table's columns, indexes and constraints, and the triggers. Order does not count."""
    tools = connection.introspection
    with connection.cursor() as cursor:
        tables = {
            table: (
                sorted(tools.get_table_description(cursor, table)),
                sorted(map(repr, tools.get_constraints(cursor, table).values())),
            )
            for table in tools.table_names()
        }
    # PostgreSQL numbers its own triggers for foreign keys.
    active = first_column(engine().ACTIVE_TRIGGERS)
    triggers = {name for name in active if not name.startswith("RI_")}
    return tables, triggers, applied_migrations()


@pytest.mark.slow
def test_a_new_store_has_the_schema_that_the_migrations_make(workspace, request, tmp_path):
    created, other = schema(), str(tmp_path / "migrated.db")
    if connection.vendor == "postgresql":
        cluster = request.getfixturevalue("cluster")
        cluster.execute("CREATE DATABASE step_by_step")
        other = cluster.url("step_by_step")
    connect(find_workspace(db=other))
    migrate_to(known_migrations())
    assert schema() == created
