"""Where a command may write a file that its user names."""

import re
from pathlib import Path

from tasks.errors import Refusal
from tasks.privacy import mask
from tasks.store.keeping import backups
from tasks.store.location import STORE, store_location
from tasks.workspace import CONFIG, current_workspace


def database_files(database: Path) -> list[Path]:
    """A SQLite database's own file, and then those that SQLite keeps beside it."""
    return [Path(f"{database}{end}") for end in ("", "-wal", "-shm", "-journal")]


def destination(path: Path, *, is_a_copy: bool = False) -> Path:
    """`path` with its links followed, unless writing there would destroy a database or a config.

    Only another copy of the store may take the place of a backup.
    """
    if re.match(r"[a-z][a-z0-9+]+:/", str(path)) or mask(str(path)) != str(path):
        raise Refusal(
            "unwritable_file",
            "A file's path is needed here, and this is a URL or holds a credential. "
            "To name another store, use --db.",
        )
    workspace = current_workspace()
    folders = (workspace.home, workspace.safe_folder)
    # The workspace's own store too, when --db names another.
    stores = [Path(store_location(workspace)), workspace.path(workspace.config.fairway.db_path)]
    stores += [folder / STORE for folder in folders]
    target = path.resolve()
    if _is_among(target, [file for one in stores for file in database_files(one.resolve())]):
        cause = "it is the store itself"
    elif _is_among(target, [workspace.config_path, *(folder / CONFIG for folder in folders)]):
        cause = "it is the config"
    elif not is_a_copy and _is_among(target, backups(workspace)):
        cause = "it is a backup"
    elif Path(f"{target}-wal").exists():
        cause = "it is a database that is in use"
    else:
        return target
    raise Refusal("unwritable_file", f"Cannot write {path}: {cause}.")


def _is_among(target: Path, files: list[Path]) -> bool:
    """By any name: a hard link, or another letter case where the disk ignores that."""
    return any(
        target == file.resolve() or (target.exists() and file.exists() and target.samefile(file))
        for file in files
    )
