"""Making a worktree whole, or not at all."""

import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from tasks import git
from tasks.errors import Refusal
from tasks.lanes.checkouts import worktree_of, worktrees_root
from tasks.worktrees.folders import make_folder
from tasks.worktrees.own_files import note_products
from tasks.worktrees.record import (
    Record,
    free_port_offset,
    save_record,
)
from tasks.worktrees.setting_up import refuse_unignored_copies

# Git locks a worktree with this reason from its first file on, until Fairway has recorded it.
_BEING_MADE = "Fairway is making it"


def free_folder(name: str) -> Path:
    root, known = worktrees_root(), git.worktrees()
    folders = (root / (name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists() and folder not in known)


def make_worktree(
    folder: Path, branch: str, start: str, role: str, *, task_id: str = "", caller: str = ""
) -> None:
    """With a `start`, the branch is new, or there is none. Call it `one_at_a_time`."""
    refuse_unignored_copies(start or git.branch_head(branch))
    make_folder(folder)
    reason, checkout = _BEING_MADE, [branch] if branch else ["--detach", start]
    if branch and start:
        reason, checkout = f"{reason} {branch} {start}", ["--no-track", "-b", branch, start]
    try:
        git.git("worktree", "add", "--quiet", "--lock", "--reason", reason, str(folder), *checkout)
    except git.GitError as error:
        is_the_hook = folder in half_made()  # After any other failure, git has removed it.
        discard_half_made()
        with suppress(OSError):
            folder.rmdir()
        if branch and start:
            _delete_unused(branch, start)
        if is_the_hook:
            message = f"The post-checkout hook failed, so no worktree was made. {error.message}"
            raise Refusal(error.code, message) from None
        raise
    save_record(folder, Record(role, free_port_offset(), task_id, caller))
    note_products(folder)
    git.git("worktree", "unlock", str(folder))


def half_made() -> list[Path]:
    """Return the worktrees whose making was stopped. Ask `one_at_a_time`."""
    locks = git.worktree_locks()
    return [folder for folder in locks if locks[folder].startswith(_BEING_MADE)]


def discard_half_made() -> None:
    """Remove those worktrees, and a branch that was cut for one. Nobody was ever sent there."""
    for folder, reason in git.worktree_locks().items():
        if reason.startswith(_BEING_MADE):
            shutil.rmtree(folder, ignore_errors=True)  # Git refuses one that it cannot read.
            git.git("worktree", "remove", "--force", "--force", str(folder))
            if cut := reason.removeprefix(_BEING_MADE).split():
                _delete_unused(*cut)


def _delete_unused(branch: str, start: str) -> None:
    if git.branch_head(branch) == start and not worktree_of(branch):
        git.git("update-ref", "-d", f"refs/heads/{branch}", start)
