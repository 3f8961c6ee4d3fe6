"""The folders of worktrees, none more open than its source, and the locks on them."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from tasks.core.files import locked, write_file
from tasks.core.git_folders import under_worktrees
from tasks.core.modes import (
    PRIVATE,
    ModeLimit,
    create_file,
    create_folder,
    limit_for,
    narrow,
    set_mode,
)
from tasks.git.checkouts import worktree_path, worktrees_root
from tasks.workspace.current import current_workspace
from tasks.workspace.worktree_record import record_of


def make_folder(folder: Path) -> None:
    """Get the place of a new worktree ready, before git puts a file in it."""
    narrow_folders()
    root = folder.parent
    if not root.exists():
        create_folder(root, _limit(root))
        if root.is_relative_to(current_workspace().root):
            write_file(root / ".gitignore", "*\n")
    if limit := _limit(folder):
        create_folder(folder, limit)


def narrow_folders() -> None:
    """Close what was made while the repository was more open, or by an earlier release."""
    if not (git_dir := current_workspace().git_dir):
        return
    names = (own.name for own in under_worktrees(git_dir, "*"))
    worktrees = {*filter(None, map(worktree_path, names))}
    for worktree in filter(record_of, worktrees):
        narrow(worktree, _limit(worktree))
    root = worktrees_root()
    with suppress(OSError):
        # A folder that holds anything else is the user's, such as /tmp.
        if (inside := {*root.iterdir()} - {root / ".gitignore"}) and inside <= worktrees:
            narrow(root, _limit(root))


def copy_into(worktree: Path, path: Path) -> None:
    """Copy a file or folder of the main checkout to the same place in a worktree."""
    root = current_workspace().root
    for parent in reversed(path.parents[:-1]):
        (worktree / parent).mkdir(exist_ok=True)
        if not (found := (root / parent).stat()).st_mode & stat.S_IXOTH:
            narrow(worktree / parent, ModeLimit(stat.S_IMODE(found.st_mode), found.st_gid))
    _copy(root / path, worktree / path)


def _copy(source: Path, target: Path) -> None:
    """Copy privately, and then give the copy its source's mode and group.

    `shutil.copy2` leaves a file open until it is whole, and gives it another group.
    """
    if source.is_dir():
        create_folder(target, PRIVATE)
        for child in source.iterdir():
            if child.is_symlink():
                (target / child.name).symlink_to(child.readlink())
            else:
                _copy(child, target / child.name)
    else:
        create_file(target, PRIVATE)
        shutil.copyfile(source, target)
    found = source.stat()
    set_mode(target, stat.S_IMODE(found.st_mode), found.st_gid)
    os.utime(target, ns=(found.st_atime_ns, found.st_mtime_ns))


def _limit(folder: Path) -> ModeLimit | None:
    return limit_for(folder, current_workspace().folders)


def left_folder() -> Path:
    """Return where the uncommitted files of a holder that has gone are saved."""
    return current_workspace().safe_folder / "left"


def replaced_folder() -> Path:
    """Return where the files that a set-up replaced are saved."""
    return current_workspace().safe_folder / "replaced"


# Taking turns among the processes of one machine. A lock ends with its process.


def one_at_a_time() -> AbstractContextManager[int]:
    """Lock out other processes, since git has no lock for making or removing a worktree."""
    return locked(_locks_folder())


@contextmanager
def reserving(task_id: str) -> Iterator[None]:
    """Mark that this process is getting a task's worktree ready. Call it `one_at_a_time`."""
    (mark := _locks_folder() / task_id).mkdir(exist_ok=True)
    with locked(mark):
        yield


def reserved() -> set[str]:
    """Return the tasks that other processes are about to claim. Call it `one_at_a_time`."""
    for mark in _locks_folder().iterdir():
        with suppress(BlockingIOError), locked(mark, wait=False):
            mark.rmdir()
    return {mark.name for mark in _locks_folder().iterdir()}


def _locks_folder() -> Path:
    (folder := current_workspace().safe_folder / "starting").mkdir(parents=True, exist_ok=True)
    return folder
