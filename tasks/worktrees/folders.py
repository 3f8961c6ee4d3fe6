"""The folders of worktrees, which are no more open than their repository."""

from contextlib import suppress
from pathlib import Path

from tasks.files import write_file
from tasks.lanes.checkouts import worktree_path, worktrees_root
from tasks.modes import Limit, create_folder, limit_for, narrow
from tasks.workspace import current_workspace
from tasks.worktrees.record import record_of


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
    worktrees = {path for own in git_dir.glob("worktrees/*") if (path := worktree_path(own.name))}
    for worktree in filter(record_of, worktrees):
        narrow(worktree, _limit(worktree))
    root = worktrees_root()
    with suppress(OSError):
        # A folder that holds anything else is the user's, such as /tmp.
        if (inside := {*root.iterdir()} - {root / ".gitignore"}) and inside <= worktrees:
            narrow(root, _limit(root))


def _limit(folder: Path) -> Limit | None:
    return limit_for(folder, current_workspace().folders)
