"""Keeping a workspace whole whatever git deletes: links, a copy of the config, and backups."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from tasks.core.errors import Refusal, suggest, warn
from tasks.core.files import locked, write_file
from tasks.core.modes import keep_private, limit_for, narrow
from tasks.store.location import (
    STORE,
    shown_location,
    store_location,
)
from tasks.workspace.committed import save_committed
from tasks.workspace.current import CLONE, Workspace, current_workspace

BACKUPS, LOGS = "backups", "logs"
# Holds the `db_path` of a store that was once opened, which tells a lost one from one never made.
_SEEN = f"{STORE}-seen"
_WARNED = f"{STORE}-warned"
_IGNORED = ["*.db", "*.db-*", f"/{BACKUPS}"]  # No closing slash: to git a link is no folder.


def protect_workspace(workspace: Workspace) -> None:
    """Save what git could delete, repair the links, and make older files private.

    Errors are ignored, so that a caller who may not write there can still work.
    """
    with suppress(OSError, Refusal):
        reading = workspace.reading
        if not workspace.db:
            _write_if_changed(
                workspace.safe_folder / _SEEN, workspace.config.fairway.db_path.encode()
            )
        if not workspace.config_path.exists() and workspace.has_config:
            warn(
                f"{workspace.config_path} is missing, so its last settings still hold. "
                f"Unless git is going to put it back, run: {suggest('init')}"
            )
        elif workspace.config_copy and workspace.config_path.exists() and not reading.is_stand_in:
            _write_if_changed(workspace.config_copy, workspace.config_path.read_bytes())
        if reading.place.repository and reading.place.folder.is_dir():
            save_committed(reading.place.repository)
        if workspace.git_dir and not workspace.clone:
            workspace.safe_folder.mkdir(exist_ok=True)
            with locked(workspace.safe_folder):
                _write_if_changed(
                    workspace.safe_folder / CLONE, (workspace.clone or os.urandom(6).hex()).encode()
                )
        if _is_linked(workspace):
            keep_private(backups_folder(workspace))
            relink(workspace)
        _narrow_older_files(workspace)


def _narrow_older_files(workspace: Workspace) -> None:
    """Tighten the permissions of the files that an earlier release left open."""
    for folder in (backups_folder(workspace), workspace.safe_folder / LOGS):
        if folder.is_dir() and not folder.is_symlink():
            keep_private(folder)
    if not workspace.db:
        store = Path(store_location(workspace)).resolve()
        # SQLite never lets a group write, so somebody has shared such a store on purpose.
        if not store.stat().st_mode & stat.S_IWGRP and (
            limit := limit_for(store, workspace.folders)
        ):
            for file in database_files(store):
                narrow(file, limit)


def backups_folder(workspace: Workspace) -> Path:
    return workspace.safe_folder / BACKUPS


def backups(workspace: Workspace) -> list[Path]:
    """Return the SQLite backups in the backups folder, and in the first release's folder."""
    folders = (backups_folder(workspace), workspace.home / BACKUPS)
    return [file for folder in folders for file in folder.glob("*.db") if file.is_file()]


def database_files(database: Path) -> list[Path]:
    """Return a SQLite database's own file, and then the files that SQLite keeps beside it."""
    return [Path(f"{database}{end}") for end in ("", "-wal", "-shm", "-journal")]


def relink(workspace: Workspace) -> None:
    """Make the links that git has removed, before any path that leads through them is used."""
    safe, home = workspace.safe_folder, workspace.home
    is_older = (home / STORE).exists() and not (home / STORE).is_symlink()
    with suppress(OSError):
        for name in () if is_older else (STORE, BACKUPS):
            if (safe / name).exists() and not (home / name).exists():
                link(workspace, name)


def needs_key_warning(workspace: Workspace, unused_keys: list[str]) -> bool:
    """Return whether these keys of the config still need a warning, and note them as warned of."""
    with suppress(OSError, Refusal):
        return _write_if_changed(workspace.safe_folder / _WARNED, "\n".join(unused_keys).encode())
    return False


def _is_linked(workspace: Workspace) -> bool:
    """Return whether the store is in git's folder, with only a link to it in the checkout."""
    safe = workspace.safe_folder
    return safe != workspace.home and store_location(workspace) == str(safe / STORE)


def is_in_the_checkout(workspace: Workspace) -> bool:
    """Return whether the store is where the first release put it, in reach of `git clean`."""
    home = workspace.home
    is_own = workspace.safe_folder != home and not workspace.db
    return is_own and store_location(workspace) == str(home / STORE)


def link(workspace: Workspace, name: str) -> None:
    """Replace `name` in the checkout with a link, relative so that the repository can be moved."""
    workspace.home.mkdir(exist_ok=True)
    draft = workspace.home / f"{STORE}-{os.urandom(4).hex()}"
    draft.symlink_to(os.path.relpath(workspace.safe_folder / name, workspace.home.resolve()))
    draft.replace(workspace.home / name)


def ignore_the_store(workspace: Workspace) -> None:
    """Add the store and its backups to the `.gitignore` beside them."""
    file = workspace.home / ".gitignore"
    lines = file.read_text().splitlines() if file.exists() else []
    if not lines or (_is_linked(workspace) and not {*_IGNORED} <= {*lines}):
        write_file(file, "\n".join([*lines, *(line for line in _IGNORED if line not in lines), ""]))


def lost_store(workspace: Workspace) -> Refusal | None:
    """Return the refusal for a missing store that once existed, or None if it never did."""
    seen = workspace.safe_folder / _SEEN
    copies = backups(workspace)
    was_there = seen.read_text() == workspace.config.fairway.db_path if seen.exists() else copies
    if workspace.db or not was_there:
        return None
    where = shown_location(workspace)
    lost = f"The store at {where} is lost: it was there, and is gone."
    if newest := max(copies, key=lambda file: file.stat().st_mtime, default=None):
        message = f"{lost} The newest backup is {newest}."
        return Refusal("store_lost", message, suggest("db", "recover", newest))
    return Refusal(
        "store_lost",
        f"{lost} There is no backup in {backups_folder(workspace)}. `db recover` takes one from "
        "elsewhere, and `db restore` takes an export.",
        suggest("db", "--help"),
    )


def _write_if_changed(path: Path, data: bytes) -> bool:
    if differs := not path.exists() or path.read_bytes() != data:
        write_file(path, data.decode())
    return differs


def up_lock() -> Path:
    """Return the file that `up` keeps locked."""
    return current_workspace().safe_folder / "state.db-up"
