"""Asking git. A call fetches nothing unasked, times out, and takes no stored name as an option."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from tasks.errors import Refusal, warn
from tasks.names import refuse_credential
from tasks.privacy import mask
from tasks.text import one_line
from tasks.workspace import current_workspace

TIMEOUT_SECONDS = 30
# Git sets these for its hooks, and they would override the folder that we ask about.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
# A partial clone would fetch what it lacks. An older git knows only the second way to stop that.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
# `git replace` could make one commit pass for another.
_SETTINGS = {
    "LC_ALL": "C",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_TERMINAL_PROMPT": "0",
}
FETCH_ALL_FILES = "git fetch --refetch --no-filter"
FETCH_ALL_HISTORY = "git fetch --unshallow"


class GitError(Refusal):
    """Git is missing, there is no repository, or git gave no answer."""


def git(
    *args: str,
    cwd: Path | None = None,
    ok: tuple[int, ...] = (0,),
    stdin: str = "",
    objects: Path | None = None,
) -> str:
    """Git's output, by default in the current worktree.

    `ok` lists the exit statuses to accept. `objects` replaces the repository's object directory.
    """
    return _asking.get()(args, cwd or current_workspace().worktree, ok, stdin, objects)


@contextmanager
def remembering() -> Iterator[None]:
    """Inside this block, a git command that is repeated gets its first answer again.

    So the block must not change the repository, or wait for anything that does.
    """
    token = _asking.set(cache(_ask) if _asking.get() is _ask else _asking.get())
    try:
        yield
    finally:
        _asking.reset(token)


@contextmanager
def without_hooks() -> Iterator[None]:
    """For a process that may not run the project's programs."""
    token = _hooks_off.set(True)
    try:
        yield
    finally:
        _hooks_off.reset(token)


def without_hook_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}


def _ask(
    args: tuple[str, ...], cwd: Path, ok: tuple[int, ...], stdin: str, objects: Path | None
) -> str:
    environment = without_hook_variables() | _SETTINGS
    # A checkout may need what a partial clone or LFS has left out, and takes as long as it takes.
    checks_out = args[0] == "switch" or args[:2] == ("worktree", "add")
    if args[0] != "fetch" and not checks_out:
        environment |= _OFFLINE
    options = ["--no-optional-locks"]
    if _hooks_off.get():
        options += ["-c", "core.hooksPath=/dev/null"]
    if objects:
        environment["GIT_OBJECT_DIRECTORY"] = str(objects)
    try:
        done = subprocess.run(
            ["git", *options, "-C", cwd, *args],
            env=environment,
            input=stdin.encode(),
            capture_output=True,
            timeout=None if checks_out else TIMEOUT_SECONDS,
        )
    except FileNotFoundError:
        raise GitError("no_git", "This needs git, which is not installed.") from None
    except subprocess.TimeoutExpired:
        raise GitError("git_failed", f"git {args[0]} took over {TIMEOUT_SECONDS} s.") from None
    if done.returncode in ok:
        return done.stdout.decode(errors="replace")
    if b"not a git repository" in done.stderr:
        raise GitError("no_git", "This needs a git repository, and there is none.", "git init")
    cause = mask(one_line(done.stderr.decode(errors="replace")))
    if re.search("lazy fetching|promisor remote", cause):
        message = "This is a partial clone that lacks files, and Fairway fetches nothing by itself."
        raise GitError("partial_clone", message, FETCH_ALL_FILES)
    raise GitError("git_failed", f"git {args[0]} failed: {cause}")


_asking = ContextVar("asking", default=_ask)
_hooks_off = ContextVar("hooks_off", default=False)


def is_in_a_checkout(folder: Path) -> bool:
    with suppress(GitError):
        return git("rev-parse", "--is-inside-work-tree", cwd=folder).strip() == "true"
    return False


def is_shallow() -> bool:
    return _if_git("rev-parse", "--is-shallow-repository") == "true"


def check_ref(value: str, what: str) -> str:
    """Refuse what cannot be a branch or commit, and above all what could be read as an option."""
    refuse_credential(value, what)
    if value and not re.fullmatch(r"(?!-)(?!.*\.\.)[^\s\x00-\x1f\x7f:?*\[\\]{1,255}", value):
        raise Refusal("invalid_ref", f"{mask(value)[:80]!r} is not a valid {what}.")
    return value


def current_branch() -> str:
    """Empty with a detached head, or with no git."""
    return _if_git("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")


def resolve(revision: str) -> str:
    """The commit that `revision` names. Empty if there is none, or no git."""
    return _if_git("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def merge_base(commit: str, *others: str) -> str:
    """The latest commit that `commit` shares with any of the others, or "". All are hashes."""
    return git("merge-base", commit, *dict.fromkeys(others), ok=(0, 1, 128)).strip()


def contains(commit: str, other: str) -> bool:
    """Whether `other` is in the history of `commit`. Both are full hashes, or empty."""
    return bool(commit and other) and (commit == other or merge_base(commit, other) == other)


def tree_of(commit: str) -> str:
    return git("rev-parse", "--verify", "--end-of-options", f"{commit}^{{tree}}").strip()


def default_branch() -> str:
    """The one that `origin` names as its own. Empty if it names none."""
    head = _if_git("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
    return head.removeprefix("refs/remotes/origin/")


def fetch() -> None:
    git("fetch", "--all", "--quiet", "--no-write-fetch-head")


def worktrees() -> dict[Path, str]:
    """Each worktree's folder, which may be gone, and its branch."""
    found = {}
    for record in git("worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]:
        fields = dict(line.partition(" ")[::2] for line in record.split("\0"))
        found[Path(fields["worktree"])] = fields.get("branch", "").removeprefix("refs/heads/")
    return found


def branch_heads() -> dict[str, str]:
    """The commit of each local branch. Empty with no git."""
    listed = _if_git("for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads/")
    return {name: commit for commit, name in re.findall("(?m)^([0-9a-f]+) (.+)$", listed)}


def branch_head(branch: str) -> str:
    """Empty if there is no such local branch. All branches share one git process."""
    return branch_heads().get(branch, "")


def head_of(worktree: Path) -> str:
    """The commit that is checked out there. Empty before the first one."""
    return git("rev-parse", "--quiet", "--verify", "HEAD", cwd=worktree, ok=(0, 1)).strip()


def worktree_of(branch: str) -> Path | None:
    """Where the branch is checked out, unless that folder is gone."""
    folders = (folder for folder, its_branch in worktrees().items() if its_branch == branch)
    return next((folder for folder in folders if (folder / ".git").exists()), None)


def commit_name(value: str) -> str:
    """A commit as it is stored: a hash as typed, and a name such as HEAD as its present hash."""
    if re.fullmatch(r"[0-9a-fA-F]*", check_ref(value, "commit")) and not _is_a_ref(value):
        return value.lower()
    if not (commit := resolve(value)) and resolve("HEAD"):
        warn(f"The repository has no commit {value}. It is stored as it was typed.")
    return commit or value


def same_commit(one: str, other: str) -> bool:
    """Whether two stored commits are the same, one perhaps abbreviated."""
    short, full = sorted((one, other), key=len)
    return short == full or (len(short) >= 4 and full.startswith(short))


def _is_a_ref(value: str) -> bool:
    """A branch may be called `added` or `1234`."""
    names = ("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/", "refs/tags/")
    return 0 < len(value) < 40 and value in _if_git(*names).split()


def _if_git(*args: str) -> str:
    try:
        return git(*args, ok=(0, 1)).strip()
    except GitError as error:
        if error.code == "no_git":
            return ""
        raise
