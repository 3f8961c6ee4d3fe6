"""Which migrations a store has, whether they match this release, and the models that they make.

Only `models_at` uses Django's migration loader, which is slow.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from django.apps import apps
from django.db import connection
from django.db.models import Model

from tasks.core.errors import Refusal, suggest
from tasks.store.keeping import lost_store
from tasks.store.location import shown_location, store_file
from tasks.workspace.current import current_workspace

Migration = tuple[str, str]
NEWER_STORE = "newer_store"


@cache
def known_migrations() -> frozenset[Migration]:
    """List the migrations once: a process that outlives an upgrade still runs its old code."""
    return frozenset(
        (app.label, file.stem)
        for app in apps.get_app_configs()
        for file in Path(app.path, "migrations").glob("[0-9]*.py")
    )


def applied_migrations() -> set[Migration]:
    """Return the store's migrations, or none if there is no store yet."""
    if (file := store_file(current_workspace())) and not file.exists():
        return set()
    return _applied() if "django_migrations" in connection.introspection.table_names() else set()


def needs_upgrade(*, missing_ok: bool = False) -> bool:
    """Return whether the store lacks a migration.

    Refuse a store from a newer release and, unless `missing_ok`, a store that is not there.
    """
    applied, known = applied_migrations(), known_migrations()
    if not applied and not missing_ok:
        where = shown_location(current_workspace())
        never_made = Refusal("no_store", f"There is no Fairway store at {where}.", suggest("init"))
        raise lost_store(current_workspace()) or never_made
    _refuse_unknown(applied)
    return applied != known


def refuse_newer_store() -> None:
    """Refuse a newer release's store in one query, for a process that has opened it before."""
    _refuse_unknown(_applied())


def _applied() -> set[Migration]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT app, name FROM django_migrations")
        return set(cursor.fetchall())


def _refuse_unknown(applied: set[Migration]) -> None:
    if unknown := applied - known_migrations():
        where = shown_location(current_workspace())
        raise Refusal(
            NEWER_STORE,
            f"The store at {where} was written by a newer Fairway, or by another program: it has "
            f"the migration {'.'.join(max(unknown))}. Upgrade Fairway to open it.",
        )


def models_at(migrations: Iterable[Migration]) -> dict[str, type[Model]]:
    """Return the models that these migrations make, by label and in the order of their labels."""
    from django.db.migrations.loader import MigrationLoader  # Every command loads this module.

    state = MigrationLoader(None).project_state(sorted(migrations))
    models = state.apps.get_models(include_auto_created=True)
    return dict(sorted((model._meta.label_lower, model) for model in models))
