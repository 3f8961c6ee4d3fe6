"""The triggers that keep facts unchanged and tasks undeleted."""

from collections.abc import Callable, Iterable

from django.apps.registry import Apps
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Model

from tasks.models.base import AppendOnly, NeverDeleted
from tasks.store.connection import engine, first_column


def guards_of(models: Iterable[type[Model]]) -> dict[str, str]:
    """Return the SQL, by name, of each trigger that these models must have."""
    return {
        name: sql
        for model in models
        if issubclass(model, NeverDeleted)
        for name, sql in engine()
        .guards(model._meta.db_table, updates=issubclass(model, AppendOnly))
        .items()
    }


def missing_guards(models: Iterable[type[Model]]) -> dict[str, str]:
    active = set(first_column(engine().ACTIVE_TRIGGERS))
    return {name: sql for name, sql in guards_of(models).items() if name not in active}


def install_guards(app: str) -> Callable[[Apps, BaseDatabaseSchemaEditor], None]:
    """Return a step for `RunPython` that creates the app's triggers.

    An upgrade also puts back any trigger that a later migration drops.
    """

    def install(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
        for sql in guards_of(apps.get_app_config(app).get_models()).values():
            editor.execute(sql, params=None)

    return install
