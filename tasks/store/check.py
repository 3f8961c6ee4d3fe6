"""`db check`: whether a store is whole, and still guards its facts. It changes nothing."""

from collections.abc import Callable, Iterable

from django.db import Error, connection
from django.db.models import Model
from msgspec import Struct

from tasks.core.errors import suggest
from tasks.core.structs import Check
from tasks.core.text import one_line
from tasks.store.connection import engine, first_column, snapshot
from tasks.store.guards import missing_guards
from tasks.store.location import shown_location
from tasks.store.version import applied_migrations, models_at, needs_upgrade
from tasks.workspace.current import current_workspace

Models = dict[str, type[Model]]


class StoreReport(Struct):
    store: str
    ok: bool
    needs_upgrade: bool
    checks: list[Check]


def check_store() -> StoreReport:
    """Check the connected store as the release that wrote it left it.

    A store that is missing, newer or cannot be opened raises, as it does for any command.
    """
    older = needs_upgrade()
    models = models_at(applied_migrations())
    checks = [
        _check("integrity", "no damage found", _damage),
        _check("tables", "every table and column is there", lambda: _read_tables(models)),
        _check("references", "every reference has its row", connection.check_constraints),
        _check("history", "every task has its history", lambda: _without_history(models)),
        _check(
            "triggers",
            "facts cannot be changed, nor tasks deleted",
            lambda: [f"{name} is missing or off" for name in missing_guards(models.values())],
            suggest("db", "migrate"),
        ),
    ]
    where = shown_location(current_workspace())
    return StoreReport(where, all(check.ok for check in checks), older, checks)


def _check(name: str, if_ok: str, find: Callable[[], Iterable[str] | None], fix: str = "") -> Check:
    try:
        with snapshot():
            problems = list(find() or ())
    except Error as error:
        problems = [str(error)]
    if not problems:
        return Check(name, True, if_ok)
    more = f"; and {len(problems) - 3} more" if len(problems) > 3 else ""
    return Check(name, False, one_line("; ".join(problems[:3]))[:500] + more, fix)


def _damage() -> list[str]:
    return [line for line in first_column(engine().DAMAGE) if line != "ok"]


def _read_tables(models: Models) -> None:
    for model in models.values():
        model._default_manager.values().first()


def _without_history(models: Models) -> list[str]:
    created = models["tasks.statuschange"]._default_manager.values("task")
    tasks = models["tasks.task"]._default_manager.values_list("id", flat=True)
    return [f"{task_id} has no history" for task_id in tasks.difference(created)]
