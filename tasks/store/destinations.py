"""Where a command may write a file that its user names."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tasks.core.errors import Refusal
from tasks.core.modes import ModeLimit, limit_for
from tasks.core.privacy import mask
from tasks.store.keeping import backups, database_files
from tasks.store.location import STORE, store_file, store_location
from tasks.workspace.current import CONFIG, current_workspace


def destination(path: Path, *, is_a_copy: bool = False) -> Path:
    """Return `path` with its links followed. Refuse if writing would destroy a store or config.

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
    if _is_among(target, [file for store in stores for file in database_files(store.resolve())]):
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
    """Return whether `target` is one of the files, even by a hard link or another letter case."""
    return any(
        target == file.resolve() or (target.exists() and file.exists() and target.samefile(file))
        for file in files
    )


def refuse_unrelated(path: Path, kind: str, is_earlier: Callable[[Path], bool]) -> None:
    """Refuse to write over a file that is not empty, unless it is an earlier file of this kind."""
    if path.is_file() and path.stat().st_size and not is_earlier(path):
        raise Refusal(
            "file_exists",
            f"{path} exists, and is not an earlier {kind}. "
            "Choose another path, or add --force to replace it.",
        )


def starts_like(pattern: bytes, path: Path) -> bool:
    """Return whether the file's start matches a regular expression."""
    with suppress(OSError), path.open("rb") as file:
        return bool(re.match(pattern, file.read(200)))
    return False


def output_limit(path: Path) -> ModeLimit | None:
    """Return the most open mode for a file that describes the repository and the store."""
    workspace = current_workspace()
    store = store_file(workspace)
    return limit_for(path, [*workspace.folders, store] if store else workspace.folders)
