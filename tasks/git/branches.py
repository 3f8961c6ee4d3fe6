"""What git knows of a branch: its upstream, its past, and its new name."""

import re
from typing import NamedTuple

from tasks.core.errors import ShellCommand, suggest, warn
from tasks.core.git_process import GitError, Tips, find_tips
from tasks.git import contains, fetch, git, has_no_commit
from tasks.workspace.current import current_config

_REFLOG_LIMIT = 200
# How a reflog words a commit that was made on the branch, and not fetched or moved to.
_MADE = r"(?:commit|cherry-pick|revert|am)\b|.*: Merge made by|.*\(finish\): "
_MERGED = r"commit \(merge\)|.*: Merge made by"


class Base(NamedTuple):
    """A branch or its upstream, whichever holds the other. If neither does, it is the local one."""

    name: str
    commit: str
    refs: tuple[str, ...] = ()
    diverged: "Base | None" = None  # the upstream

    @property
    def sides(self) -> list["Base"]:
        """Return this base, and its upstream too if the two have diverged."""
        return [self, self.diverged] if self.diverged else [self]

    @property
    def tips(self) -> list[str]:
        return [side.commit for side in self.sides]

    def has(self, commit: str) -> bool:
        return any(contains(tip, commit) for tip in self.tips)


def main_branch() -> Base:
    return find_base(current_config().fairway.main_branch)


def find_base(base: str) -> Base:
    """Return the base for a local branch, any other revision, or a branch only `origin` has."""
    tips = find_tips(git, base)
    remote = Base(tips.upstream.removeprefix("refs/remotes/"), tips.theirs, tips.refs)
    if tips.is_behind:
        return remote
    if tips.local:
        return Base(base, tips.local, tips.refs, remote if tips.has_diverged else None)
    if base == current_config().fairway.main_branch:
        message = f"The main branch, {base}, has no commit here. Commit to it"
        other = "" if has_no_commit() else ", or correct the committed [fairway] main_branch"
        raise GitError("base_missing", f"{message}{other}.")
    raise GitError(
        "base_missing",
        f"The base branch {base} has no commit here. Commit to it, or correct the lane's --base.",
        suggest("lane", "list"),
    )


def push_command(main: Tips, new_branch: str = "") -> str:
    """Return the command that pushes main, or else a new branch. Empty if main has no upstream."""
    if not main.theirs:
        return ""
    own = current_config().fairway.main_branch
    remote, _, name = main.upstream.removeprefix("refs/remotes/").partition("/")
    return ShellCommand(
        ["git", "push", remote, new_branch or (own if own == name else f"{own}:{name}")]
    )


def fetch_if_asked() -> None:
    try:
        if current_config().sync.fetch:
            fetch()
    except GitError as error:
        warn(f"Nothing was fetched, so this is as of the last fetch. {error.message}")


def past_tips(base: Base) -> list[str]:
    """Return the commits that a base and its upstream have been at, as far as their reflogs go."""
    return list(dict.fromkeys(commit for ref in base.refs for commit, _why in _reflog(ref)))


def made_on(branch: str, *, merges: bool = True) -> list[str]:
    """Return the commits that were made on a branch, newest first, even those it left behind."""
    return list(steps_on(branch, merges=merges))


def steps_on(branch: str, *, merges: bool) -> dict[str, str]:
    """Return each commit made on a branch, with what it was made on. A rebase is one step."""
    steps = {}
    for commit, why in _reflog(f"refs/heads/{branch}"):
        onto = re.search(r"\(finish\): .* onto ([0-9a-f]+)$", why)
        # A rebase that keeps no commit ends on the one that it was rebased onto.
        is_made = re.match(_MADE, why) and not (onto and onto[1] == commit)
        if is_made and (merges or not re.match(_MERGED, why)):
            steps[commit] = onto[1] if onto else f"{commit}^"
    return steps


def new_names(branch: str) -> list[str]:
    """Return the branches that once had this name. A copy counts, so there may be several."""
    renamed = f"--grep-reflog=Branch: renamed refs/heads/{branch} to "
    options = ("--walk-reflogs", "--branches", "--format=%gD", "--fixed-strings")
    found = git("log", *options, renamed, ok=(0, 128))
    names = (line.rpartition("@{")[0].removeprefix("refs/heads/") for line in found.splitlines())
    return list(dict.fromkeys(names))


def _reflog(ref: str) -> list[tuple[str, str]]:
    options = (f"-{_REFLOG_LIMIT}", "--no-show-signature", "--format=%H %gs")
    listed = git("log", "--walk-reflogs", *options, ref, "--", ok=(0, 128))
    return re.findall("(?m)^([0-9a-f]+) (.*)$", listed)


def unlanded_commits(head: str, main: Base) -> dict[str, list[str]]:
    """Return the commits of `head` that main lacks, each with its parents, newest first."""
    listed = git("rev-list", "--parents", head, *(f"^{tip}" for tip in main.tips), "--")
    return {commit: parents for commit, *parents in map(str.split, listed.splitlines())}
