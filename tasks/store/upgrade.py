"""Creating a store, and bringing an older one up to this release."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model
from msgspec import Struct

from tasks.core import times
from tasks.core.errors import Refusal, warn
from tasks.core.files import locked
from tasks.core.modes import keep_private
from tasks.store.connection import connect, engine
from tasks.store.copying import backup, move
from tasks.store.export import export
from tasks.store.guards import missing_guards
from tasks.store.keeping import backups_folder, is_in_the_checkout
from tasks.store.location import store_location
from tasks.store.version import (
    Migration,
    applied_migrations,
    known_migrations,
    models_at,
    needs_upgrade,
)
from tasks.workspace.current import current_workspace


class Migrated(Struct):
    applied: list[str]
    backup: str  # empty when there was nothing to lose
    triggers_restored: list[str]


def upgrade() -> list[str]:
    """Create or upgrade the store if it needs it, and return the migrations that were applied."""
    _move_out_of_the_checkout()
    if not needs_upgrade(missing_ok=True):
        return []
    migrated = _migrate()
    if migrated.backup:
        warn(f"The store was upgraded. The old one is kept as {migrated.backup}.")
    return migrated.applied


def migrate() -> Migrated:
    """Back the store up and apply what is missing, all or nothing and under the write lock."""
    _move_out_of_the_checkout()
    return _migrate()


def _migrate() -> Migrated:
    saved = None
    with _schema_change():
        # Asked again, as another process may have done it while this one waited for the lock.
        is_new, models = not applied_migrations(), models_at(known_migrations()).values()
        if needs_upgrade(missing_ok=True) and not is_new:
            saved = back_up(f"before-upgrade-{times.now():%Y%m%dT%H%M%SZ}")
        try:
            applied = _create_tables(models) if is_new else _apply(known_migrations())
        except BaseException:
            # The store stays as it was, and each later command would add another copy of it.
            if saved:
                saved.unlink()
            raise
        # SQLite drops a table's triggers when a migration rebuilds it.
        missing = missing_guards(models)
        with connection.cursor() as cursor:
            for sql in missing.values():
                cursor.execute(sql)
    return Migrated(applied, str(saved or ""), [] if applied else list(missing))


def _move_out_of_the_checkout() -> None:
    """Move an older store to where `git clean` cannot delete it, before it is upgraded.

    In that order, each command that meets the store waits here, with no connection open.
    """
    workspace = current_workspace()
    if is_in_the_checkout(workspace):
        connection.close()
        with locked(workspace.home):
            try:
                if applied_migrations() and needs_upgrade() and (done := move(workspace)).moved:
                    warn(f"The store was moved to {done.store}, where git cannot delete it.")
            except Refusal as error:
                warn(f"The store stays where `git clean` can delete it. {error}")
            connect(workspace)


def migrate_to(migrations: Collection[Migration]) -> None:
    """Apply these migrations to a scratch store, which needs no backup."""
    with _schema_change():
        _apply(migrations)


@contextmanager
def _schema_change() -> Iterator[None]:
    engine().create(store_location(current_workspace()))
    # SQLite can only turn foreign keys off outside a transaction, and its migrations need them off.
    with connection.constraint_checks_disabled(), engine().write_lock():
        yield


def _create_tables(models: Iterable[type[Model]]) -> list[str]:
    """Create the tables as the migrations leave them, which is much faster than running each."""
    with connection.schema_editor() as editor:
        for model in models:
            editor.create_model(model)
        for sql in engine().search_schema():
            editor.execute(sql, params=None)
    recorder, migrations = MigrationRecorder(connection), sorted(known_migrations())
    for app, name in migrations:
        recorder.record_applied(app, name)
    return [".".join(migration) for migration in migrations]


def _apply(migrations: Collection[Migration]) -> list[str]:
    def settle(action: str, *_details: object) -> None:
        # PostgreSQL alters no table that has checks pending from an earlier migration's rows.
        if action == "apply_success":
            connection.check_constraints()

    executor = MigrationExecutor(connection, settle)
    order = executor.migration_plan(executor.loader.graph.leaf_nodes())
    plan = [step for step in order if (step[0].app_label, step[0].name) in migrations]
    executor.migrate(None, plan)
    return [str(migration) for migration, _backwards in plan]


def back_up(name: str) -> Path:
    """Put a copy of a SQLite store, or an export of a PostgreSQL store, in the backups folder."""
    keep_private(folder := backups_folder(current_workspace()))
    stem = folder / name
    if connection.vendor == "sqlite":
        return Path(backup(stem.with_suffix(".db")).path)
    return Path(export(stem.with_suffix(".jsonl")).path)
