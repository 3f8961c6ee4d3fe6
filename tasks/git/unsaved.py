"""What is in a worktree that switching or removing it could lose."""

from pathlib import Path

from tasks.git import git, head_of
from tasks.lanes.changes import uncommitted
from tasks.lanes.structs import some_files
from tasks.submodules import is_left_behind, pointer_in, submodules_of
from tasks.workspace import own_git_dir
from tasks.worktrees.leftovers import clear_leftovers

# These are files in every repository, and no git command names them in a form for programs.
_BY_FILE = {"rebase-merge": "a rebase", "rebase-apply": "a rebase", "BISECT_LOG": "a bisection"}
_BY_REF = {"MERGE_HEAD": "a merge", "CHERRY_PICK_HEAD": "a cherry-pick", "REVERT_HEAD": "a revert"}


def operation_in(worktree: Path) -> str:
    """Such as "a merge", if one has been begun there and not finished."""
    found = [words for name, words in _BY_FILE.items() if (own_git_dir(worktree) / name).exists()]
    kinds = git("cat-file", "--batch-check=%(objecttype)", cwd=worktree, stdin="\n".join(_BY_REF))
    refs = zip(_BY_REF.values(), kinds.splitlines(), strict=True)
    found += [words for words, kind in refs if not kind.endswith(" missing")]
    return found[0] if found else ""


def unsaved_work(worktree: Path) -> str:
    """It continues the worktree's name. Empty if every change there is in a commit."""
    clear_leftovers(worktree)
    if operation := operation_in(worktree):
        return f"is in the middle of {operation}"
    paths = uncommitted_paths(worktree)
    return f"has uncommitted changes: {some_files(paths)}" if paths else ""


def work_at_risk(worktree: Path) -> str:
    """As `unsaved_work`, with commits that only its detached head has."""
    kept = ("--branches", "--remotes", "--tags")
    loose = git("rev-list", "-1", "HEAD", "--not", *kept, "--", cwd=worktree, ok=(0, 128))
    return unsaved_work(worktree) or (loose and "has commits that are on no branch")


def uncommitted_paths(worktree: Path) -> list[str]:
    """Return its uncommitted files, and those of its submodules.

    A submodule that git merely left at an earlier commit is nobody's work.
    """
    paths = [file.path for file in uncommitted(worktree)]
    if not paths and not (worktree / ".gitmodules").exists():
        return []
    for submodule in submodules_of(worktree):
        if submodule.is_checked_out:
            is_in_place = head_of(submodule.folder) == submodule.commit or is_left_behind(submodule)
            if is_in_place and pointer_in("HEAD", submodule) == submodule.commit:
                paths = [path for path in paths if path != submodule.path]
            paths += [f"{submodule.path}/{path}" for path in uncommitted_paths(submodule.folder)]
    return paths
