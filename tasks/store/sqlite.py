"""What is particular to SQLite: its file, write lock, triggers and change signal."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from django.db import connection, transaction

from tasks.core.errors import Refusal
from tasks.core.modes import create_file, limit_for
from tasks.store.location import LOCK_WAIT_SECONDS, FileConnection, store_location
from tasks.workspace.current import current_workspace

BYTE_ORDER = "BINARY"
EACH_OF = "SELECT value FROM json_each(%s)"
ACTIVE_TRIGGERS = "SELECT name FROM sqlite_master WHERE type = 'trigger'"
DAMAGE = "PRAGMA integrity_check"
POLL_SECONDS = 0.05


def create_store_file(file: Path, sources: Sequence[Path]) -> None:
    """Create the file, no more open than `sources`. SQLite gives its side files the same mode."""
    if limit := limit_for(store := file.resolve(), sources):
        with suppress(PermissionError):  # SQLite then fails too, and its error is explained.
            create_file(store, limit)


def create(location: str) -> None:
    create_store_file(Path(location), current_workspace().folders)
    Path(location).parent.mkdir(parents=True, exist_ok=True)
    with (
        connection.wrap_database_errors,
        closing(sqlite3.connect(location, timeout=LOCK_WAIT_SECONDS)) as database,
    ):
        database.execute("PRAGMA journal_mode=WAL")


@contextmanager
def write_lock() -> Iterator[None]:
    if connection.connection and connection.connection.replaced:
        connection.close()
    connection.ensure_connection()  # Connecting resets the mode.
    opened: FileConnection = connection.connection
    # Only here, and not in the settings, so that a reader's snapshot takes no lock.
    connection.transaction_mode = "IMMEDIATE"  # type: ignore[attr-defined]
    try:
        with transaction.atomic(durable=True):
            yield
            _refuse_if_replaced(opened)
    finally:
        connection.transaction_mode = None  # type: ignore[attr-defined]
    _refuse_if_replaced(opened)
    with suppress(OSError):
        os.utime(opened.path)  # The log changed before the commit could be seen. This is after.


def _refuse_if_replaced(opened: FileConnection) -> None:
    if opened.replaced:
        message = f"The store at {opened.path} was replaced during this write, which is not in it."
        raise Refusal("store_replaced", f"{message} Run the command again.")


def has_wal_reset_bug(version: tuple[int, ...]) -> bool:
    """Return whether this SQLite can, rarely, damage a store: see sqlite.org/wal.html."""
    mended_lines = (3, 44, 6) <= version < (3, 45) or (3, 50, 7) <= version < (3, 51)
    return version < (3, 51, 3) and not mended_lines


def pin_snapshot() -> None:
    """Do nothing: in WAL mode, every transaction already reads from one snapshot."""


def insert_rows(table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    marks = ", ".join(["%s"] * len(columns))
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", list(rows)
        )


def guards(table: str, *, updates: bool) -> dict[str, str]:
    refuse = f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
    events = {"delete": f"DELETE ON {table}"}
    if updates:
        events["update"] = f"UPDATE ON {table}"
        # INSERT OR REPLACE deletes the old row without firing the delete trigger.
        events["replace"] = f"INSERT ON {table} WHEN EXISTS (SELECT 1 FROM {table} WHERE id=NEW.id)"
    return {
        f"{table}_no_{name}": f"CREATE TRIGGER IF NOT EXISTS {table}_no_{name} BEFORE {on} {refuse}"
        for name, on in events.items()
    }


def search_schema() -> list[str]:
    add = "INSERT INTO tasks_search(rowid, head, body) VALUES (NEW.id, NEW.head, NEW.body);"
    drop = (
        "INSERT INTO tasks_search(tasks_search, rowid, head, body) "
        "VALUES ('delete', OLD.id, OLD.head, OLD.body);"
    )
    return [
        "CREATE VIRTUAL TABLE tasks_search USING fts5"
        "(head, body, content=tasks_searchtext, content_rowid=id, tokenize=ascii)",
        f"CREATE TRIGGER tasks_search_add AFTER INSERT ON tasks_searchtext BEGIN {add} END",
        f"CREATE TRIGGER tasks_search_set AFTER UPDATE ON tasks_searchtext BEGIN {drop} {add} END",
    ]


def search_query(phrases: list[list[str]]) -> tuple[str, str]:
    sql = """
        SELECT task_id, -bm25(tasks_search, 10, 1) AS score
        FROM tasks_search CROSS JOIN tasks_searchtext ON id = tasks_search.rowid
        WHERE tasks_search MATCH %s"""
    return sql, " ".join(f'"{" ".join(words)}"*' for words in phrases)


class FileWatcher:
    """Polls the store's files. A connection would keep them in use, and miss a new file."""

    def __init__(self) -> None:
        self._path = Path(store_location(current_workspace()))
        self._files = self._find_files()
        self._seen = self._state()

    def wait(self, timeout: float) -> bool:
        self._files = self._find_files()
        for _ in range(int(timeout / POLL_SECONDS) + 1):
            if self._state() != self._seen:
                self._let_the_writer_leave()
                self._seen = self._state()
                return True
            time.sleep(POLL_SECONDS)
        return False

    def close(self) -> None:
        """Do nothing, since no file is held open."""

    def _find_files(self) -> tuple[Path, Path]:
        return self._path, Path(f"{self._path.resolve()}-wal")

    def _let_the_writer_leave(self) -> None:
        """Wait briefly for the writer to empty the log, which it does only if nobody reads."""
        deadline = time.monotonic() + POLL_SECONDS
        while len(self._state()) > 1 and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS / 10)

    def _state(self) -> list[tuple[int, int, int]]:
        """Return the inode, size and time of each file. A reader's empty log is no change."""
        found = []
        for path in self._files:
            with suppress(OSError):
                if (stat := path.stat()).st_size:
                    found.append((stat.st_ino, stat.st_size, stat.st_mtime_ns))
        return found


watcher = FileWatcher
