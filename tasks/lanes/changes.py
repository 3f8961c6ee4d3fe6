"""What a branch has changed since its merge base: committed, staged, unstaged and untracked."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from tasks.errors import suggest
from tasks.git import FETCH_ALL_HISTORY, GitError, git, is_shallow, resolve, worktree_of
from tasks.lanes.selectors import base_of
from tasks.models import Task
from tasks.privacy import mask
from tasks.workspace import HOME, current_config, current_workspace

Change = Literal["created", "modified", "deleted", "renamed"]
_CHANGES: dict[str, Change] = {"A": "created", "?": "created", "D": "deleted", "R": "renamed"}


class ChangedFile(Struct):
    path: str
    change: Change
    old_path: str = ""  # the other end of a rename
    uncommitted: bool = False
    # Committed lines. None for a binary file, and for one with no committed change.
    added: int | None = None
    removed: int | None = None

    @property
    def paths(self) -> list[str]:
        return [self.old_path, self.path] if self.old_path else [self.path]


class Changes(NamedTuple):
    head: str  # empty before the first commit, like the next two
    base_commit: str
    merge_base: str
    worktree: Path | None
    files: list[ChangedFile]

    @property
    def paths(self) -> list[str]:
        return sorted({path for file in self.files for path in file.paths})


class Commit(NamedTuple):
    hash: str
    subject: str
    body: str


def task_changes(task: Task) -> Changes:
    """Those of the task's branch or, if it has none, of the current worktree."""
    return branch_changes(task.branch, base_of(task.lane), task_id=task.id)


def branch_changes(branch: str, base: str, *, task_id: str = "") -> Changes:
    """With no branch, the current worktree's. Raises GitError if git cannot tell."""
    worktree = worktree_of(branch) if branch else current_workspace().worktree
    head = resolve(f"refs/heads/{branch}" if branch else "HEAD")
    if not head and not worktree:
        raise missing_branch(branch, task_id)
    base_commit = head and resolve_base(base)
    fork = head and _fork(head, base_commit, base)
    if head and not fork:
        raise no_shared_history(branch or "HEAD", base)
    files = {file.path: file for file in _committed(fork, head)} if head else {}
    for file in uncommitted(worktree) if worktree else []:
        known = files.setdefault(file.path, file)
        known.uncommitted = True
        if file.change == "deleted":
            known.change = file.change
        if file.old_path not in known.paths and file.old_path:
            files.setdefault(file.old_path, ChangedFile(file.old_path, "deleted", uncommitted=True))
    return Changes(head, base_commit, fork, worktree, [files[path] for path in sorted(files)])


def uncommitted(worktree: Path, *, untracked: bool = True) -> list[ChangedFile]:
    shown = f"--untracked-files={'all' if untracked else 'no'}"
    fields = _fields(git("status", "--porcelain", "-z", "--renames", shown, cwd=worktree))
    files = []
    for entry in fields:
        status, path = entry[:2], entry[3:]
        source = next(fields) if {"R", "C"} & set(status) else ""
        change = _CHANGES.get(status[1]) or _CHANGES.get(status[0], "modified")
        files.append(ChangedFile(path, change, source if "R" in status else "", uncommitted=True))
    return _without_own(files)


def resolve_base(base: str) -> str:
    """The commit of a base: a local branch, any other revision, or a branch only `origin` has."""
    for name in (f"refs/heads/{base}", base, f"refs/remotes/origin/{base}"):
        if commit := resolve(name):
            return commit
    raise GitError(
        "base_missing",
        f"The base branch {base} has no commit here. Commit to it, or correct the lane's --base "
        "or [fairway] main_branch.",
        suggest("lane", "list"),
    )


def missing_branch(branch: str, task_id: str) -> GitError:
    return GitError(
        "branch_missing",
        f"The branch {branch} has no commit here. Commit to it, fetch it, or drop it.",
        suggest("update", task_id, "--branch", "") if task_id else suggest("lane", "list"),
    )


def no_shared_history(branch: str, base: str) -> GitError:
    if is_shallow():
        message = f"This clone is shallow, and lacks the commit where {branch} left {base}."
        return GitError("no_merge_base", message, FETCH_ALL_HISTORY)
    return GitError("no_merge_base", f"{branch} shares no history with {base}.")


def commits(head: str, *, since: str = "", limit: int) -> list[Commit]:
    """The newest commits of `head` that `since` does not have. Both are hashes."""
    span = f"{since}..{head}" if since else head
    listed = git("rev-list", "--no-commit-header", f"-{limit}", "--format=%H%B%x00", span, "--")
    found = []
    for record in map(str.strip, _fields(listed)):
        subject, _, body = mask(record[len(head) :]).partition("\n")
        found.append(Commit(record[: len(head)], subject, body.strip()))
    return found


def count_commits(head: str, *, since: str) -> int:
    return int(git("rev-list", "--count", f"{since}..{head}", "--"))


def _fork(head: str, base_commit: str, base: str) -> str:
    """A branch may start from `origin`'s base, or merge it, while the local one lags behind."""
    bases = filter(None, [base_commit, resolve(f"refs/remotes/origin/{base}")])
    return git("merge-base", head, *bases, ok=(0, 1)).strip()


def _committed(fork: str, head: str) -> list[ChangedFile]:
    # Git prints a `:modes hashes status` record for each file, and then a line count for each.
    fields = _fields(git("diff-tree", "-r", "-z", "-M", "--raw", "--numstat", fork, head, "--"))
    files: dict[str, ChangedFile] = {}
    for entry in fields:
        if entry.startswith(":"):
            change = _CHANGES.get(entry.split()[-1][0], "modified")
            old_path = next(fields) if change == "renamed" else ""
            path = next(fields)
            files[path] = ChangedFile(path, change, old_path)
            continue
        added, removed, path = entry.split("\t", 2)
        if not path:
            _, path = next(fields), next(fields)
        if added != "-":
            files[path].added, files[path].removed = int(added), int(removed)
    return _without_own(list(files.values()))


def _without_own(files: list[ChangedFile]) -> list[ChangedFile]:
    """Leave out Fairway's own: its folder, its packs and its store."""
    config = current_config()
    store = Path(config.fairway.db_path)
    folders = (f"{HOME}/", f"{Path(config.packs.dir)}/")
    stores = (str(store), f"{store}-wal", f"{store}-shm")
    return [
        file
        for file in files
        if not all(path.startswith(folders) or path in stores for path in file.paths)
    ]


def _fields(output: str) -> Iterator[str]:
    return iter(output.split("\0")[:-1])
