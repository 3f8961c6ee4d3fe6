"""Connecting to a store, reading it from one snapshot, and learning what has changed in it.

Every command loads this module, so it imports no model.
"""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from django.db import Error, close_old_connections, connection, connections, transaction
from django.db.models.expressions import RawSQL

from tasks.core.context import setting
from tasks.core.errors import Refusal, suggest
from tasks.core.privacy import mask
from tasks.core.text import one_line
from tasks.store import sqlite
from tasks.store.keeping import lost_store
from tasks.store.location import (
    database_settings,
    shown_location,
    store_file,
    store_location,
)
from tasks.workspace.actors import Actor
from tasks.workspace.current import Workspace, activate, current_workspace, is_postgres, owned_by


class Watcher(Protocol):
    def wait(self, timeout: float) -> bool:
        """Block until the store may have changed since the last call, or return False."""

    def close(self) -> None: ...


class Engine(Protocol):
    """What `sqlite.py` and `postgres.py` each provide."""

    BYTE_ORDER: str  # the collation that sorts text by its bytes
    EACH_OF: str  # a query for each string of its one parameter, a JSON list
    ACTIVE_TRIGGERS: str  # a query for their names
    DAMAGE: str  # a query for each problem; a sound store gives no row, or "ok"

    def create(self, location: str) -> None: ...
    def write_lock(self) -> AbstractContextManager[None]: ...
    def pin_snapshot(self) -> None: ...
    def insert_rows(
        self, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]
    ) -> None: ...
    def guards(self, table: str, *, updates: bool) -> dict[str, str]:
        """Return the SQL, by name, of the triggers that refuse deletes and, if asked, updates."""

    def watcher(self) -> Watcher: ...
    def search_schema(self) -> list[str]: ...
    def search_query(self, phrases: list[list[str]]) -> tuple[str, str]:
        """Return SQL for the `task_id` and `score` of each match, and its one parameter."""


class Written(NamedTuple):
    actor: Actor
    changed: dict[str, set[str]]  # by task, the kinds of event that were logged
    judged: str = ""  # a task whose verdict was recorded afterwards, and is up to date


_writes: ContextVar[list[Written] | None] = ContextVar("writes", default=None)


def engine() -> Engine:
    """Return the module for the connected store's engine."""
    if connection.vendor == "sqlite":
        return sqlite
    from tasks.store import postgres  # psycopg is optional, and slow to load.

    return postgres


def connect(workspace: Workspace, *, read_only: bool = False) -> None:
    """Make `workspace` the current one, and its store Django's default database."""
    location = store_location(workspace)
    settings = database_settings(location, read_only=read_only)
    activate(workspace if is_postgres(location) else owned_by(workspace, Path(location)))
    for opened in connections.all(initialized_only=True):
        opened.close()
        del connections[opened.alias]
    connections.settings.update(connections.configure_settings({"default": settings}))


def release_connection() -> None:
    """Release the connection before a pause, in which the store may be replaced or restarted.

    SQLite's connection is closed, and PostgreSQL's is tested when it is next used.
    """
    close_old_connections()


@contextmanager
def snapshot() -> Iterator[None]:
    """Make several queries see the same moment. It blocks no writer. Also a decorator."""
    if connection.in_atomic_block:
        yield
        return
    with transaction.atomic():
        engine().pin_snapshot()
        yield


def among(ids: Iterable[str]) -> RawSQL:
    """Return the ids as one parameter for `__in`, which is quick to build and has no limit."""
    return RawSQL(engine().EACH_OF, [json.dumps(list(ids))])


def first_column(sql: str) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return [row[0] for row in cursor.fetchall()]


def last_event_id() -> int:
    return int(first_column("SELECT MAX(id) FROM tasks_event")[0] or 0)


def watch() -> AbstractContextManager[Watcher]:
    """Follow commits by any process, on a connection of its own that outlives server restarts."""
    return closing(engine().watcher())


def store_failure(error: Error) -> Refusal:
    """Return a database error as a refusal that users can read."""
    cause = mask(one_line(str(error))).rstrip(".?")
    try:
        file = store_file(workspace := current_workspace())
    except Refusal as refusal:
        return refusal
    if file and not file.exists() and (lost := lost_store(workspace)):
        return lost
    why = _folder_trouble(file.parent) if file else ""
    message = f"The store at {shown_location(workspace)} failed: {cause}.{why}"
    return Refusal("store_error", message, suggest("doctor"))


def _folder_trouble(folder: Path) -> str:
    """Return the cause behind SQLite's `disk I/O error` or `unable to open database file`."""
    if not folder.is_dir():
        return ""
    if not os.access(folder, os.W_OK):
        return " Its folder is read-only, and SQLite needs to write there even to read."
    return "" if os.statvfs(folder).f_bavail else " Its disk is full."


@contextmanager
def noting_writes() -> Iterator[list[Written]]:
    """Collect the writes of this block that changed a task."""
    writes: list[Written] = []
    with setting(_writes, writes):
        yield writes


def note_write(written: Written) -> None:
    if (writes := _writes.get()) is not None and written.changed:
        writes.append(written)


def note_judged(task_id: str) -> None:
    """Say that the task's recorded verdict is up to date with git and with the writes so far."""
    if writes := _writes.get():
        writes[-1] = writes[-1]._replace(judged=task_id)
