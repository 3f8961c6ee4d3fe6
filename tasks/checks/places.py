"""Where checks run: a folder that holds exactly the commit that is judged."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tasks.errors import Refusal, warn
from tasks.git import GitError, git, head_of, worktrees
from tasks.lanes.changes import uncommitted
from tasks.lanes.structs import some_files
from tasks.store.scratch import is_scratch, scratch_folder
from tasks.submodules import checkouts_in

# The project's hooks are for people's checkouts, and a sparse one would leave tests out.
_PLAIN_CHECKOUT = ("-c", "core.hooksPath=/dev/null", "-c", "core.sparseCheckout=false")


def can_check_in(worktree: Path, commit: str) -> bool:
    """Return whether the worktree is at the commit, and git would see any change to it."""
    return not commit or (head_of(worktree) == commit and not _hides_files(worktree))


@contextmanager
def scratch_checkout(commit: str) -> Iterator[Path]:
    with scratch_folder() as scratch:
        for left in worktrees():
            if is_scratch(left.parent) and not left.exists():
                _remove(left)
        git(
            *_PLAIN_CHECKOUT,
            "worktree",
            "add",
            "--detach",
            str(folder := scratch / "check"),
            commit,
        )
        try:
            yield folder
        finally:
            _remove(folder)


def refuse_dirty(worktree: Path) -> None:
    if paths := [file.path for file in uncommitted(worktree)]:
        raise Refusal(
            "dirty_tree",
            f"A check proves a commit, and {worktree} has changes that are in none: "
            f"{some_files(paths)}. Commit them, remove them, or have git ignore them.",
        )


def is_as_committed(folder: Path, commit: str) -> bool:
    """New files are a check's products. A changed file is no longer the commit's."""
    with suppress(GitError):
        return not commit or (
            head_of(folder) == commit and not uncommitted(folder, untracked=False)
        )
    return False


def _hides_files(worktree: Path) -> bool:
    """Whether git was told to look away from some, so that it would call a changed tree clean."""
    listed = (git("ls-files", "-v", "-z", cwd=folder) for folder in checkouts_in(worktree).values())
    if hides := any(re.search("(?:^|\0)[a-zS] ", files) for files in listed):
        warn(
            f"{worktree} is sparse or has files that git takes as unchanged, so a copy is checked."
        )
    return hides


def _remove(folder: Path) -> None:
    with suppress(GitError):  # The next run tries again.
        git("worktree", "remove", "--force", "--force", str(folder))
