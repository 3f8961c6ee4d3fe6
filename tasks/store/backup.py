"""Copying a SQLite store while it is being written."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from django.db import connection
from msgspec import Struct

from tasks.core.errors import Refusal, suggest
from tasks.core.files import replacing
from tasks.core.modes import PRIVATE
from tasks.store.destinations import destination, refuse_unrelated
from tasks.store.location import LOCK_WAIT_SECONDS


class Backup(Struct):
    path: str
    bytes: int


def backup(path: Path, *, force: bool = False) -> Backup:
    """Copy the store to `path`, with all that was committed when the copy began."""
    if connection.vendor != "sqlite":
        raise Refusal(
            "not_sqlite",
            "`db backup` copies a SQLite file. Back PostgreSQL up with `db export` or pg_dump.",
            suggest("db", "export", "fairway.jsonl"),
        )
    target = destination(path, is_a_copy=True)
    if not force:
        refuse_unrelated(path, "copy of this store", _is_a_copy)
    # On a connection of its own, since SQLite cannot copy from one that holds the write lock.
    name = connection.settings_dict["NAME"]
    try:
        with (
            replacing(target, PRIVATE) as draft,
            closing(sqlite3.connect(name, uri=True, timeout=LOCK_WAIT_SECONDS)) as store,
        ):
            copy_database(store, draft)
    except sqlite3.Error as error:
        raise Refusal("backup_failed", f"Cannot copy the store to {path}: {error}.") from None
    return Backup(str(path), path.stat().st_size)


def _is_a_copy(path: Path) -> bool:
    """Return whether the file is a store whose log starts as this one's does, or is empty."""
    query = "SELECT id, kind, CAST(created_at AS TEXT) FROM tasks_event ORDER BY id LIMIT 1"
    untouched = f"{path.resolve().as_uri()}?immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(untouched, uri=True)) as copy:
        first = copy.execute(query).fetchone()
        with connection.cursor() as cursor:
            cursor.execute(query)
            return first in (None, cursor.fetchone())
    return False


def copy_database(source: sqlite3.Connection, path: Path) -> None:
    with closing(sqlite3.connect(path)) as copy:
        source.backup(copy)
