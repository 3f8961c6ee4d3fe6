"""Copying a SQLite store: to a backup, back from one, or out of the reach of `git clean`."""

import shutil
import sqlite3
import stat
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from django.db import DatabaseError, connection
from msgspec import Struct

from tasks.core import times
from tasks.core.errors import Refusal, suggest
from tasks.core.files import locked, replacing
from tasks.core.modes import PRIVATE, keep_private, limit_for, set_mode
from tasks.store.check import check_store
from tasks.store.connection import connect
from tasks.store.destinations import destination, refuse_unrelated
from tasks.store.keeping import (
    BACKUPS,
    backups_folder,
    database_files,
    ignore_the_store,
    link,
    protect_workspace,
)
from tasks.store.location import (
    LOCK_WAIT_SECONDS,
    STORE,
    shown_location,
    store_file,
    store_location,
)
from tasks.workspace.current import HOME, Workspace

IN_USE_SECONDS = 5


class Backup(Struct):
    path: str
    bytes: int


class Moved(Struct):
    store: str
    moved: bool  # false if it was there already


class Recovered(Struct):
    store: str
    backup: str
    replaced: str  # where the store that was there is now; empty if there was none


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
            _copy_database(store, draft)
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


def move(workspace: Workspace) -> Moved:
    """Move the store and its backups into git's own folder, and leave links to them."""
    old, new = Path(store_location(workspace)), workspace.safe_folder / STORE
    if workspace.git_dir and old == new:
        return Moved(str(new), moved=False)
    if not workspace.git_dir or old != workspace.home / STORE:
        raise Refusal(
            "not_movable",
            f"`db move` moves {HOME}/{STORE} at the top of a git repository, and this store is "
            f"{shown_location(workspace)}.",
        )
    connection.close()
    with (
        connection.wrap_database_errors,
        closing(sqlite3.connect(old, timeout=IN_USE_SECONDS)) as store,
    ):
        _lock_out_others(store)
        new.parent.mkdir(exist_ok=True)
        with locked(new.parent):  # Until the link is made, other commands would see two stores.
            with replacing(new, PRIVATE) as draft:
                _copy_database(store, draft)
                set_mode(draft, stat.S_IMODE(old.stat().st_mode), old.stat().st_gid)
            link(workspace, STORE)
    for leftover in database_files(old)[1:]:
        leftover.unlink(missing_ok=True)
    _move_backups(workspace)
    ignore_the_store(workspace)
    protect_workspace(workspace)
    return Moved(str(new), moved=True)


def _lock_out_others(store: sqlite3.Connection) -> None:
    """Lock `store` until it is closed. An older release would write on in the old file."""
    try:
        store.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    except sqlite3.OperationalError:
        message = "Another program has the store open. Stop it, and try again."
        raise Refusal("store_in_use", message, suggest("db", "move")) from None


def _move_backups(workspace: Workspace) -> None:
    old, new = workspace.home / BACKUPS, backups_folder(workspace)
    if old.is_dir() and not old.is_symlink():
        keep_private(new)
        for file in old.iterdir():
            taken = (new / file.name).exists()
            shutil.move(file, new / (f"moved-{file.name}" if taken else file.name))
        old.rmdir()


def recover(workspace: Workspace, copy: Path) -> Recovered:
    """Put a backup in place of the store. The one that is there is set aside, never deleted."""
    if not (location := store_file(workspace)):
        message = "`db recover` is for SQLite. PostgreSQL takes an export, with `db restore`."
        raise Refusal("not_sqlite", message, suggest("db", "restore", help=True))
    store = location.resolve()
    aside = backups_folder(workspace) / "replaced" / f"{times.now():%Y%m%dT%H%M%S.%fZ}.db"
    _check_backup(workspace, copy)
    with (
        connection.wrap_database_errors,
        closing(sqlite3.connect(copy)) as source,
        replacing(store, None if store.exists() else limit_for(store, workspace.folders)) as draft,
    ):
        _copy_database(source, draft)
        # A log that stayed behind would be taken for the new file's.
        for file, target in zip(database_files(store), database_files(aside), strict=True):
            if file.exists():
                keep_private(aside.parent.parent)
                keep_private(aside.parent)
                shutil.move(file, target)
    protect_workspace(workspace)
    return Recovered(str(location), str(copy), str(aside) if aside.exists() else "")


def _check_backup(workspace: Workspace, copy: Path) -> None:
    if not copy.is_file() or not copy.stat().st_size:
        raise Refusal("invalid_backup", f"{copy} is missing or empty.")
    connect(replace(workspace, db=str(copy.absolute())))
    try:
        failed = [check for check in check_store().checks if not check.ok]
        cause = failed and f"it fails the check `{failed[0].name}`: {failed[0].detail}"
    except DatabaseError as error:
        cause = f"{error}. An export is loaded by `db restore`"
    finally:
        connect(workspace)
    if cause:
        raise Refusal("invalid_backup", f"{copy} is not a sound backup: {cause}.")


def _copy_database(source: sqlite3.Connection, path: Path) -> None:
    with closing(sqlite3.connect(path)) as copy:
        source.backup(copy)
