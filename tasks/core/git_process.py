"""Running git in a folder that the caller names. The workspace needs this to read its rules."""

import os
import re
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from contextvars import ContextVar
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tasks.core.child import Answer, ask, ask_with_keeper
from tasks.core.context import setting
from tasks.core.errors import Refusal, suggest
from tasks.core.git_folders import broken_link
from tasks.core.git_settings import MAY_RUN_PROGRAMS, trusted_common_dir
from tasks.core.privacy import mask
from tasks.core.text import one_line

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
# In bytes. Git takes over a gigabyte to compare or merge a text file of ten times this size.
LARGEST_FILE = 10_000_000
TOO_LARGE = f"over {LARGEST_FILE // 1_000_000} MB"
_FRUGAL = {"GIT_ALLOC_LIMIT": str(LARGEST_FILE)}
_BROKEN_SUBMODULE = rb"not a git repository: .*/worktrees/.*/modules/"
# Many commands read every worktree's files first, which git writes and deletes with no lock.
_HALF_MADE_WORKTREE = (
    rb"fatal: (bad object worktrees/.*/HEAD"
    rb"|failed to read .*worktrees/.*/(commondir|locked)\b"
    rb"|Invalid path '.*/worktrees(/[^/]*)?':)"
)
_PAUSES = (0.01, 0.05, 0.2, 0.5, 1, 2)  # seconds
_CHECKOUTS = ("switch", "checkout", "restore", "add", "clone", "submodule")
FETCH_ALL_FILES = "git fetch --refetch --no-filter"

_hooks_off = ContextVar("hooks_off", default=False)


class GitError(Refusal):
    """Git is missing, there is no repository, or git gave no answer."""


class Tips(NamedTuple):
    """The commits of a branch and of its upstream. A side that does not exist is empty."""

    local: str
    theirs: str
    shared: str  # the latest commit that both have
    upstream: str  # its full name
    refs: tuple[str, ...]  # the full names of those that exist

    @property
    def is_behind(self) -> bool:
        return self.shared == self.local != self.theirs and bool(self.theirs)

    @property
    def has_diverged(self) -> bool:
        return self.shared not in (self.local, self.theirs)

    @property
    def commit(self) -> str:
        """Return whichever commit holds the other, or the local commit if neither does."""
        return self.theirs if self.is_behind else self.local


def without_hooks(*, unless: bool = False) -> AbstractContextManager[None]:
    """Turn git's hooks off inside the block, for a process that may not run project code."""
    return setting(_hooks_off, _hooks_off.get() or not unless)


def without_hook_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}


def run_git(
    *args: str,
    cwd: Path,
    ok: tuple[int, ...] = (0,),
    stdin: str = "",
    objects: Path | None = None,
    frugal: bool = False,
    project: Path | None = None,
    variables: tuple[tuple[str, str], ...] = (),
) -> str:
    """Return git's output. Raises GitError unless its exit status is among `ok`.

    A `frugal` git stops, with the code `large_file`, before it would load a file that is too large.
    Only the settings of the repository at `project`, by default at `cwd`, may name a program.
    """
    if frugal or _command(args)[0] != "diff-tree":
        return _run(args, cwd, ok, stdin, objects, _FRUGAL if frugal else dict(variables), project)
    try:
        return _run(args, cwd, ok, stdin, objects, _FRUGAL)
    except GitError as error:
        if error.code != "large_file":
            raise
    # The attribute `diff` has git compare a file of any size.
    return run_git_without_attributes(*args, cwd=cwd, ok=ok, stdin=stdin, objects=objects)


def run_git_without_attributes(
    *args: str,
    cwd: Path,
    ok: tuple[int, ...] = (0,),
    stdin: str = "",
    objects: Path | None = None,
    project: Path | None = None,
) -> str:
    """Run git as `run_git` does, but in an empty checkout, so that no .gitattributes counts."""
    git_dir = run_git("rev-parse", "--absolute-git-dir", cwd=cwd).removesuffix("\n")
    with TemporaryDirectory() as empty:
        places = {"GIT_DIR": git_dir, "GIT_WORK_TREE": empty, "GIT_INDEX_FILE": f"{empty}/index"}
        args = ("-c", "core.attributesFile=/dev/null", *args)
        return _run(args, Path(empty), ok, stdin, objects, places, project)


def _run(
    args: tuple[str, ...],
    cwd: Path,
    ok: tuple[int, ...],
    stdin: str,
    objects: Path | None,
    variables: dict[str, str],
    project: Path | None = None,
) -> str:
    environment = without_hook_variables() | _SETTINGS | variables
    # A checkout may need what a partial clone or LFS has left out, and takes as long as it takes.
    command = _command(args)
    checks_out = command[0] in _CHECKOUTS or command[:2] == ("worktree", "add")
    # These may wait for a person or a hook. With no keeper, a merge that has begun also ends.
    is_the_users = command[0] in ("merge", "hook") or "--gpg-sign" in command
    if command[0] != "fetch" and not checks_out and not is_the_users:
        environment |= _OFFLINE
    options = ["--no-optional-locks", "-c", "core.fsmonitor=false"]
    if checks_out:  # Git would enter each submodule under that one's own settings.
        options += ["-c", "submodule.recurse=false"]
    if _hooks_off.get():
        options += ["-c", "core.hooksPath=/dev/null"]
    if command[0] == "diff-tree":  # It takes a larger file for binary, and so does not read it.
        options += ["-c", f"core.bigFileThreshold={LARGEST_FILE}"]
    if objects:
        environment["GIT_OBJECT_DIRECTORY"] = str(objects)
    runs_hooks = command[0] == "update-ref" and not _hooks_off.get()
    starts_others = checks_out or runs_hooks or command[0] == "fetch"
    try:
        with ExitStack() as stack:
            if command[0] in MAY_RUN_PROGRAMS:
                place = Path(variables.get("GIT_DIR", cwd))
                trusted = trusted_common_dir(place, project or place, environment, TIMEOUT_SECONDS)
                environment["GIT_COMMON_DIR"] = str(stack.enter_context(trusted))
            asker = ask_with_keeper if starts_others else ask
            argv = ["git", *options, "-C", str(cwd), *args]
            seconds = inf if checks_out or is_the_users else TIMEOUT_SECONDS
            done = _past_other_worktrees(lambda: asker(argv, environment, stdin.encode(), seconds))
    except FileNotFoundError:
        raise GitError("no_git", "This needs git, which is not installed.") from None
    except TimeoutError:
        raise GitError("git_failed", f"git {command[0]} took over {TIMEOUT_SECONDS} s.") from None
    if done.returncode not in ok:
        raise _failure(command[0], done.stderr, cwd, frugal=variables == _FRUGAL)
    return done.stdout.decode(errors="replace")


def _past_other_worktrees(run: Callable[[], Answer]) -> Answer:
    """Run git, and again if it tripped over a worktree that somebody was making or removing."""
    for pause in _PAUSES:
        done = run()
        if not (done.returncode and re.search(_HALF_MADE_WORKTREE, done.stderr)):
            return done
        time.sleep(pause)
    return run()


def _failure(command: str, stderr: bytes, cwd: Path, *, frugal: bool) -> GitError:
    """Return the error that names why a git command failed."""
    if broken := broken_link(cwd):
        return GitError(broken.code, broken.message, broken.hint)
    if re.search(_BROKEN_SUBMODULE, stderr):
        message = f"A move broke the submodules' links in {cwd}. Listing the worktrees mends them."
        return GitError("repository_moved", message, suggest("worktree", "list"))
    if b"not a git repository" in stderr:
        return GitError("no_git", "This needs a git repository, and there is none.", "git init")
    cause = mask(one_line(stderr.decode(errors="replace")))
    if frugal and "over limit" in cause:
        return GitError("large_file", f"A file is {TOO_LARGE}.")
    if re.search("lazy fetching|promisor remote", cause):
        message = "This is a partial clone that lacks files, and Fairway fetches nothing by itself."
        return GitError("partial_clone", message, FETCH_ALL_FILES)
    return GitError("git_failed", f"git {command} failed: {cause}")


def _command(args: tuple[str, ...]) -> tuple[str, ...]:
    """Return the arguments from the command's name on, without git's own options before it."""
    while len(args) > 1 and args[0].startswith("-"):
        args = args[2:] if args[0] == "-c" else args[1:]
    return args


def find_tips(git: Callable[..., str], name: str) -> Tips:
    """Return the tips of a local branch, any other revision, or a branch only `origin` has."""

    def resolve(revision: str) -> str:
        options = ("--quiet", "--verify", "--end-of-options")
        return git("rev-parse", *options, f"{revision}^{{commit}}", ok=(0, 1)).strip()

    own, usual = f"refs/heads/{name}", f"refs/remotes/origin/{name}"
    listed = git("for-each-ref", "--format=%(refname) %(objectname) %(upstream)", own, usual)
    found = {ref: rest for ref, *rest in (line.split(" ") for line in listed.splitlines())}
    local, upstream = found.get(own) or (resolve(name), "")
    if not upstream.startswith("refs/remotes/"):
        upstream = usual
    theirs = found.get(usual, [""])[0] if upstream == usual else resolve(upstream)
    refs = tuple(ref for ref, exists in ((own, own in found), (upstream, theirs)) if exists)
    shared = local if local == theirs else ""
    if local and theirs and not shared:
        shared = git("merge-base", local, theirs, ok=(0, 1, 128)).strip()
    return Tips(local, theirs, shared, upstream, refs)
