"""What a branch has changed since its merge base, committed or not."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from tasks.core.errors import suggest
from tasks.core.git_process import GitError
from tasks.core.patterns import from_the_root, matching
from tasks.core.privacy import mask
from tasks.git import (
    FETCH_ALL_HISTORY,
    branch_head,
    cached,
    files_in,
    git,
    is_shallow,
    listed_by,
    merge_base,
    resolve,
)
from tasks.git.branches import Base, find_base, main_branch
from tasks.git.checkouts import worktree_of
from tasks.git.diffs import FileDiff, Span, changed_files
from tasks.git.merging import joined
from tasks.git.submodules import nested_checkouts
from tasks.workspace.current import CONFIG, HOME, current_workspace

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
    committed: bool = False  # whether its commits change anything
    submodules: frozenset[str] = frozenset()  # those among the files
    branch: str = ""
    in_no_commit: frozenset[str] = frozenset()  # the files that only its worktree has changed
    fairways: frozenset[str] = frozenset()  # Fairway's own files in its commits, not in `files`

    def in_commits(self) -> "Changes":
        kept = [file for file in self.files if file.path not in self.in_no_commit]
        return self._replace(files=kept, in_no_commit=frozenset())

    def touching(self, entries: Sequence[str]) -> list[str]:
        """Return the paths that the entries match. A submodule stands for whatever is in it."""

        def reach_into(path: str) -> bool:
            is_named = any(from_the_root(entry).startswith(f"{path}/") for entry in entries)
            return is_named or bool(matching(entries, [f"{path}/.git"]))

        return sorted({*matching(entries, self.paths), *filter(reach_into, self.submodules)})

    @property
    def paths(self) -> list[str]:
        return sorted({path for file in self.files for path in file.paths})


class Commit(NamedTuple):
    hash: str
    subject: str
    body: str


@cached()
def branch_changes(
    branch: str,
    base: str,
    *,
    task_id: str = "",
    landed: Sequence[str] = (),
    stacked_on: Sequence[str] = (),
) -> Changes:
    """Return the changes of a branch, or else of the current worktree. Raises GitError.

    `landed` are commits whose change main has, though it may not have them. `stacked_on` are
    commits of the branch that hold other tasks' work, which is no part of its change.
    """
    worktree = worktree_of(branch) if branch else current_workspace().worktree
    head = branch_head(branch) if branch else resolve("HEAD")
    if not head and not worktree:
        git("rev-parse", "--git-dir")  # It raises the cause if there is no git, or no repository.
        raise missing_branch(branch, task_id)
    changes = Changes("", "", "", worktree, [])
    if head:
        found = find_base(base)
        if not (fork := _fork_point(head, found, landed)):
            raise no_shared_history(branch or "HEAD", base)
        changes = commit_changes(joined([fork, *stacked_on]), head, found.commit)
    files = {file.path: file for file in changes.files}
    for file in uncommitted(worktree) if worktree else []:
        known = files.setdefault(file.path, file)
        known.uncommitted = True
        if file.change == "deleted":
            known.change = file.change
        if file.old_path not in known.paths and file.old_path:
            files.setdefault(file.old_path, ChangedFile(file.old_path, "deleted", uncommitted=True))
    nested = {path for path in files if worktree and (worktree / path / ".git").exists()}
    return changes._replace(
        worktree=worktree,
        branch=branch,
        files=[files[path] for path in sorted(files)],
        submodules=changes.submodules | nested,
        in_no_commit=frozenset(files.keys() - {file.path for file in changes.files}),
    )


def commit_changes(fork: str, head: str, base_commit: str) -> Changes:
    found = changed_files(Span(fork, head))
    every = {diff.path: _changed_file(diff) for diff in found}
    submodules = frozenset(path for diff in found if diff.is_submodule for path in diff.paths)
    # A commit that changes the config changes how work is judged, so it is never left out.
    kept = {file.path for file in _project_files(list(every.values()))} | {f"{HOME}/{CONFIG}"}
    files, own = [every[path] for path in sorted(every) if path in kept], frozenset(every) - kept
    return Changes(head, base_commit, fork, None, files, bool(files), submodules, fairways=own)


def uncommitted(worktree: Path, *, untracked: bool = True) -> list[ChangedFile]:
    """Return a worktree's uncommitted files. A submodule counts, whatever git's config ignores."""
    return _project_files(_status(worktree, "all" if untracked else "no"))


def _status(worktree: Path, untracked: str) -> list[ChangedFile]:
    # Git would look into each submodule under that one's own settings, so it is asked apart.
    options = ("--renames", f"--untracked-files={untracked}", "--ignore-submodules=dirty")
    fields = iter(listed_by("status", "--porcelain", "-z", *options, cwd=worktree))
    files = []
    for entry in fields:
        status, path = entry[:2], entry[3:]
        # Claude Code's sandbox mounts /dev/null on names that it guards, such as `.bashrc`.
        if status == "??" and (worktree / path).is_char_device():
            continue
        source = next(fields) if {"R", "C"} & set(status) else ""
        change = _CHANGES.get(status[1]) or _CHANGES.get(status[0], "modified")
        files.append(ChangedFile(path, change, source if "R" in status else "", uncommitted=True))
    listed = {file.path for file in files}
    for path in nested_checkouts(worktree):
        if path not in listed and _status(worktree / path, untracked):
            files.append(ChangedFile(path, "modified", uncommitted=True))
    return files


def tracked_files(changes: Changes) -> list[str]:
    """Return every file of the head, or of the base where git has thrown a landed head away."""
    if not (commit := changes.head and (resolve(changes.head) or changes.base_commit)):
        return []
    return files_in(commit)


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
    """Return the newest commits of `head` that `since` does not have. Both are hashes."""
    span = f"{since}..{head}" if since else head
    options = ("--no-commit-header", f"-{limit}", "--format=%H%B%x00")
    found = []
    for record in map(str.strip, listed_by("rev-list", *options, span, "--")):
        subject, _, body = mask(record[len(head) :]).partition("\n")
        found.append(Commit(record[: len(head)], subject, body.strip()))
    return found


def count_commits(head: str, *, since: str) -> int:
    return int(git("rev-list", "--count", f"{since}..{head}", "--"))


def _fork_point(head: str, base: Base, landed: Sequence[str]) -> str:
    """Return where the head's own work begins. A stacked branch may also have merged main."""
    tips = base.tips
    with suppress(GitError):
        tips += main_branch().tips
    return merge_base(head, *tips, *landed)


def _changed_file(file: FileDiff) -> ChangedFile:
    old_path = "" if file.old_path == file.path else file.old_path
    change: Change = "renamed" if old_path else "modified"
    change = "created" if file.is_new else "deleted" if file.is_deleted else change
    return ChangedFile(file.path, change, old_path, added=file.added, removed=file.removed)


def _project_files(files: list[ChangedFile]) -> list[ChangedFile]:
    """Return the files that are not Fairway's own: its folder, its packs and its store."""
    rules = current_workspace().rules
    store = Path(rules.fairway.db_path)
    folders = (f"{HOME}/", f"{Path(rules.packs.dir)}/")
    stores = (str(store), f"{store}-wal", f"{store}-shm")
    return [
        file
        for file in files
        if not all(path.startswith(folders) or path in stores for path in file.paths)
    ]
