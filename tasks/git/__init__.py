"""Asking git. A call fetches nothing unasked, times out, and takes no stored name as an option."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from operator import call
from pathlib import Path
from typing import Any, TypeVar

from tasks.core.context import setting
from tasks.core.errors import Refusal, warn
from tasks.core.git_folders import under_worktrees
from tasks.core.git_process import LARGEST_FILE, GitError, run_git
from tasks.core.names import refuse_credential
from tasks.core.privacy import mask
from tasks.workspace.current import current_workspace

FETCH_ALL_HISTORY = "git fetch --unshallow"
LIST_WORKTREES = ("worktree", "list", "--porcelain", "-z")
Answer = TypeVar("Answer")
_caller: ContextVar[Callable[..., Any]] = ContextVar("caller", default=call)


def git(
    *args: str,
    cwd: Path | None = None,
    ok: tuple[int, ...] = (0,),
    stdin: str = "",
    objects: Path | None = None,
    frugal: bool = False,
    variables: Mapping[str, str] | None = None,
) -> str:
    """Run git, by default in the current worktree, and return its output.

    `ok` lists the exit statuses to accept. `objects` replaces the repository's object directory.
    """
    folder = cwd or current_workspace().worktree
    project = current_workspace().root
    return once(
        run_git,
        *args,
        cwd=folder,
        ok=ok,
        stdin=stdin,
        objects=objects,
        frugal=frugal,
        project=project,
        variables=tuple((variables or {}).items()),
    )


def listed_by(*args: str, cwd: Path | None = None) -> list[str]:
    """Run git, and return the entries of its output, which each end in a NUL as with `-z`."""
    return git(*args, cwd=cwd).split("\0")[:-1]


def config_entries(listed: str) -> list[tuple[str, str]]:
    """Return each key and value that `git config -z` printed."""
    return [entry.partition("\n")[::2] for entry in listed.split("\0")[:-1]]


@contextmanager
def cached() -> Iterator[None]:
    """Give a git command that is repeated inside the block its first answer again.

    The block must not change the repository, or wait for anything that does.
    """
    with setting(_caller, cache(call) if _caller.get() is call else _caller.get()):
        yield


def once(ask: Callable[..., Answer], *args: Hashable, **options: Hashable) -> Answer:
    """Return what `ask` finds in the repository. Inside `cached()`, it is called only once."""
    answer: Answer = _caller.get()(ask, *args, **options)
    return answer


def is_in_a_checkout(folder: Path) -> bool:
    with suppress(GitError):
        return git("rev-parse", "--is-inside-work-tree", cwd=folder).strip() == "true"
    return False


def is_shallow() -> bool:
    return _git_or_empty("rev-parse", "--is-shallow-repository") == "true"


def has_no_commit() -> bool:
    """Return whether the repository awaits its first commit. Raises GitError if there is none."""
    return not git("rev-list", "--single-worktree", "--all", "--max-count=1").strip()


def check_ref(value: str, what: str) -> str:
    """Refuse what cannot be a branch or commit, and above all what could be read as an option."""
    refuse_credential(value, what)
    if value and not re.fullmatch(r"(?!-)(?!.*\.\.)[^\s\x00-\x1f\x7f:?*\[\\]{1,255}", value):
        raise Refusal("invalid_ref", f"{mask(value)[:80]!r} is not a valid {what}.")
    return value


def current_branch() -> str:
    """Return the branch that is checked out, or "" with a detached head or no git."""
    return _git_or_empty("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")


def resolve(revision: str) -> str:
    """Return the commit that `revision` names, or "" if there is none or no git."""
    return _git_or_empty(
        "rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}"
    )


def merge_base(commit: str, *others: str) -> str:
    """Return the latest commit that `commit` shares with any other, or "". All are hashes."""
    return git("merge-base", commit, *dict.fromkeys(others), ok=(0, 1, 128)).strip()


def contains(commit: str, other: str) -> bool:
    """Return whether `other` is in the history of `commit`. Both are full hashes, or empty."""
    return bool(commit and other) and (commit == other or merge_base(commit, other) == other)


def tree_of(commit: str) -> str:
    return git("rev-parse", "--verify", "--end-of-options", f"{commit}^{{tree}}").strip()


def file_text(tree: str, path: str, objects: Path | None = None) -> str | None:
    """Return a committed file's text: empty if there is none, and None if it is too large."""
    name = f"{tree}:{path}"
    if int(git("cat-file", "-s", name, ok=(0, 128), objects=objects) or 0) > LARGEST_FILE:
        return None
    return git("cat-file", "blob", name, ok=(0, 128), objects=objects)


def repository_files() -> list[str]:
    """Return the worktree's tracked and new files, without the ignored. Raises GitError."""
    return sorted({*listed_by("ls-files", "-z", "--cached", "--others", "--exclude-standard")})


def files_in(commit: str) -> list[str]:
    return listed_by("ls-tree", "-r", "-z", "--name-only", "--full-tree", commit)


def default_branch() -> str:
    """Return the branch that `origin` names as its default, or ""."""
    head = _git_or_empty("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
    return head.removeprefix("refs/remotes/origin/")


def fetch() -> None:
    """Fetch in the main checkout, since git goes on into the submodules of wherever it is."""
    git("fetch", "--all", "--quiet", "--no-write-fetch-head", cwd=current_workspace().root)


def worktrees() -> dict[Path, str]:
    """Return each worktree's branch by its folder, which may be gone."""
    return {
        Path(fields["worktree"]): fields.get("branch", "").removeprefix("refs/heads/")
        for fields in parse_worktrees(git(*LIST_WORKTREES))
    }


def remove_worktree(folder: Path) -> None:
    """Remove a worktree, even one that is locked, has changes, or has lost its folder."""
    git("worktree", "remove", "--force", "--force", str(folder))


def worktree_locks() -> dict[Path, str]:
    """Return the folder of each locked worktree, and the reason that was given."""
    if (git_dir := current_workspace().git_dir) and not under_worktrees(git_dir, "*/locked"):
        return {}
    locked = (fields for fields in parse_worktrees(git(*LIST_WORKTREES)) if "locked" in fields)
    return {Path(fields["worktree"]): fields["locked"] for fields in locked}


def parse_worktrees(listed: str) -> Iterator[dict[str, str]]:
    """Yield the fields of each record that `LIST_WORKTREES` printed."""
    for record in listed.split("\0\0")[:-1]:
        yield dict(line.partition(" ")[::2] for line in record.split("\0"))


def branch_heads() -> dict[str, str]:
    """Return the commit of each local branch, or nothing with no git."""
    listed = _git_or_empty(
        "for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads/"
    )
    return {name: commit for commit, name in re.findall("(?m)^([0-9a-f]+) (.+)$", listed)}


def branch_head(branch: str) -> str:
    """Return a local branch's commit, or "". Inside `cached`, all branches share one git call."""
    return branch_heads().get(branch, "")


def head_of(worktree: Path) -> str:
    """Return the commit that a worktree has checked out, or "" before the first commit."""
    return git("rev-parse", "--quiet", "--verify", "HEAD", cwd=worktree, ok=(0, 1)).strip()


def commit_name(value: str) -> str:
    """Return a commit as it is stored: a hash as typed, and a name such as HEAD as its hash."""
    if re.fullmatch(r"[0-9a-fA-F]*", check_ref(value, "commit")) and not _is_a_ref(value):
        return value.lower()
    if not (commit := resolve(value)) and resolve("HEAD"):
        warn(f"The repository has no commit {value}. It is stored as it was typed.")
    return commit or value


def same_commit(commit: str, other: str) -> bool:
    """Return whether two stored commits are the same, though either may be abbreviated."""
    short, full = sorted((commit, other), key=len)
    return short == full or (len(short) >= 4 and full.startswith(short))


def _is_a_ref(value: str) -> bool:
    """Return whether a branch or tag has this name, which may look like a hash: `added`, `1234`."""
    names = ("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/", "refs/tags/")
    return 0 < len(value) < 40 and value in _git_or_empty(*names).split()


def _git_or_empty(*args: str) -> str:
    try:
        return git(*args, ok=(0, 1)).strip()
    except GitError as error:
        if error.code == "no_git":
            return ""
        raise
