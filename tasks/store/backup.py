"""Copying a SQLite store while it is being written."""

import sqlite3
from contextlib import closing
from pathlib import Path

from django.db import connection
from msgspec import Struct

from tasks.errors import Refusal, suggest
from tasks.files import replacing
from tasks.store.files import destination
from tasks.store.location import LOCK_WAIT_SECONDS


class Backup(Struct):
    path: str
    bytes: int


def backup(path: Path) -> Backup:
    """The copy is a store as it stands, with all that was committed when the copy began."""
    if connection.vendor != "sqlite":
        raise Refusal(
            "not_sqlite",
            "`db backup` copies a SQLite file. Back PostgreSQL up with `db export` or pg_dump.",
            suggest("db", "export", "fairway.jsonl"),
        )
    # On a connection of its own, since SQLite cannot copy from one that holds the write lock.
    name = connection.settings_dict["NAME"]
    try:
        with (
            replacing(destination(path, is_a_copy=True)) as draft,
            closing(sqlite3.connect(name, uri=True, timeout=LOCK_WAIT_SECONDS)) as store,
        ):
            copy_database(store, draft)
    except sqlite3.Error as error:
        raise Refusal("backup_failed", f"Cannot copy the store to {path}: {error}.") from None
    return Backup(str(path), path.stat().st_size)


def copy_database(source: sqlite3.Connection, path: Path) -> None:
    with closing(sqlite3.connect(path)) as copy:
        source.backup(copy)
