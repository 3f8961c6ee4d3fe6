"""What is in a worktree that switching or removing it could lose."""

from contextlib import suppress
from pathlib import Path

from tasks.core.git_folders import own_git_dir
from tasks.core.text import a_few
from tasks.git import git, head_of
from tasks.git.changes import uncommitted
from tasks.git.submodules import is_left_behind, pointer_in, submodules_of

# These are files in every repository, and no git command names them in a form for programs.
_BY_FILE = {"rebase-merge": "a rebase", "rebase-apply": "a rebase", "BISECT_LOG": "a bisection"}
_BY_REF = {"MERGE_HEAD": "a merge", "CHERRY_PICK_HEAD": "a cherry-pick", "REVERT_HEAD": "a revert"}


def operation_in(worktree: Path) -> str:
    """Return the unfinished operation in a worktree, such as "a merge", or ""."""
    own = own_git_dir(worktree)
    # A ref is a file too, unless the repository keeps its refs in a table.
    if not any((own / name).exists() for name in (*_BY_FILE, *_BY_REF, "reftable")):
        return ""
    found = [words for name, words in _BY_FILE.items() if (own / name).exists()]
    kinds = git("cat-file", "--batch-check=%(objecttype)", cwd=worktree, stdin="\n".join(_BY_REF))
    refs = zip(_BY_REF.values(), kinds.splitlines(), strict=True)
    found += [words for words, kind in refs if not kind.endswith(" missing")]
    return found[0] if found else ""


def unsaved_work(worktree: Path) -> str:
    """Return words that follow a worktree's name, or "" if all its changes are committed."""
    clear_leftovers(worktree)
    if operation := operation_in(worktree):
        return f"is in the middle of {operation}"
    paths = uncommitted_paths(worktree)
    return f"has uncommitted changes: {a_few(paths)}" if paths else ""


def work_at_risk(worktree: Path) -> str:
    """Return `unsaved_work`, or else words for commits that only a detached head has."""
    kept = ("--branches", "--remotes", "--tags")
    loose = git("rev-list", "-1", "HEAD", "--not", *kept, "--", cwd=worktree, ok=(0, 128))
    return unsaved_work(worktree) or (loose and "has commits that are on no branch")


def uncommitted_paths(worktree: Path) -> list[str]:
    """Return a worktree's uncommitted files, and those of its submodules.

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


def clear_leftovers(worktree: Path) -> None:
    """Delete the marks of finished operations that git could not delete.

    To delete any ref, git first makes `packed-refs.lock` in the repository's common folder. Codex's
    sandbox keeps that folder read-only, since git's config and hooks are in it. So there each
    rebase leaves a `CHERRY_PICK_HEAD`, after which git refuses to amend, merge or switch.
    """
    folder = own_git_dir(worktree)
    for name in ("CHERRY_PICK_HEAD", "REVERT_HEAD"):
        with suppress(OSError):
            if _is_over(folder, (folder / name).read_bytes()):
                (folder / name).unlink()


def _is_over(folder: Path, commit: bytes) -> bool:
    # Git writes the message before the mark, and deletes it afterwards as a plain file.
    if not (message := folder / "MERGE_MSG").exists():
        return True
    # A rebase that stops at a conflict keeps its own record, and `--skip` fails on the mark.
    stopped_at = (folder / "rebase-merge" / "stopped-sha").read_bytes()
    return stopped_at == commit and b" Conflicts:\n" in message.read_bytes()
