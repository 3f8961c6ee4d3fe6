"""What a change does to the commits that submodules point at."""

from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from tasks.git.changes import Changes
from tasks.git.diffs import Span, changed_files
from tasks.git.submodules import (
    GITLINK,
    Submodule,
    copies_of,
    described,
    git_in,
    has_commit,
    submodule_settings,
    submodules_at,
)
from tasks.workspace.current import current_workspace

_MAKES_A_COMMIT = (
    r"^(commit|cherry-pick|revert|am)|\((pick|continue|squash|fixup|reword)\)|Merge made"
)


class Direction(Enum):
    FORWARDS = "forwards"  # also for a new submodule
    BACKWARDS = "backwards"
    SIDEWAYS = "sideways"
    UNKNOWN = "unknown"


class PointerMove(NamedTuple):
    path: str
    old: str  # empty for a new submodule
    new: str
    direction: Direction
    is_unpushed: bool = False
    has_url: bool = True  # in .gitmodules


def pointer_moves(changes: Changes) -> tuple[PointerMove, ...]:
    """Return a move for each submodule that the change adds or points elsewhere."""
    if not changes.submodules:
        return ()
    files = changed_files(Span(changes.merge_base, changes.head), *sorted(changes.submodules))
    moved = [file for file in files if file.modes[1] == GITLINK and file.blobs[0] != file.blobs[1]]
    old = {file.path: file.blobs[0] if file.modes[0] == GITLINK else "" for file in moved}
    new = {file.path: file.blobs[1] for file in moved}
    worktree = current_workspace().worktree
    declared = submodule_settings(worktree, "--blob", f"{changes.head}:.gitmodules")
    submodules = described(worktree, new, declared)
    return tuple(
        move for submodule in submodules for move in _moves_of(submodule, old[submodule.path])
    )


def _moves_of(submodule: Submodule, old: str) -> Iterator[PointerMove]:
    """Yield the submodule's move and, if that is forwards, the moves of those inside it."""
    new, copies = submodule.commit, copies_of(submodule)
    with_new = [copy for copy in copies if has_commit(copy, new)]
    whole = [copy for copy in with_new if not _copy_is_shallow(copy)]
    if with_new and (not old or any(_copy_contains(copy, new, old) for copy in with_new)):
        direction = Direction.FORWARDS
    elif old and any(_copy_contains(copy, old, new) for copy in copies):
        direction = Direction.BACKWARDS
    else:
        direction = Direction.SIDEWAYS if whole else Direction.UNKNOWN
    is_unpushed = bool(whole) and not _is_pushed(new, with_new)
    yield PointerMove(submodule.top_path, old, new, direction, is_unpushed, submodule.has_url)
    if direction == Direction.FORWARDS:
        copy = next(copy for copy in with_new if not old or has_commit(copy, old))
        before = submodules_at(copy, old, submodule) if old else []
        pointers = {inner.path: inner.commit for inner in before}
        for inner in submodules_at(copy, new, submodule):
            if inner.commit != pointers.get(inner.path):
                yield from _moves_of(inner, pointers.get(inner.path, ""))


def _is_pushed(commit: str, copies: list[Path]) -> bool:
    """Return whether a remote has the commit. A tag counts only for a commit from elsewhere."""
    made = ("log", "--walk-reflogs", "--format=%H", "-E", f"--grep-reflog={_MAKES_A_COMMIT}")
    is_own = any(commit in git_in(copy, *made, "HEAD", "--", ok=(0, 128)) for copy in copies)
    refs = ["refs/remotes"] if is_own else ["refs/remotes", "refs/tags"]
    containing = ("for-each-ref", "--count=1", f"--contains={commit}", *refs)
    return any(git_in(copy, *containing) for copy in copies)


def _copy_contains(copy: Path, commit: str, other: str) -> bool:
    return git_in(copy, "merge-base", commit, other, ok=(0, 1, 128)).strip() == other


def _copy_is_shallow(copy: Path) -> bool:
    return git_in(copy, "rev-parse", "--is-shallow-repository").strip() == "true"
