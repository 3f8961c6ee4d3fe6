"""Which recent commits of a branch undo which earlier ones. Tasks play no part here.

A commit's message proves little, so this compares the lines that commits add and remove.
"""

import re
from ast import literal_eval
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from tasks import git
from tasks.core.git_process import GitError
from tasks.core.text import one_line

LOOK_BACK = 2000  # commits
_CANDIDATES = 50  # how many earlier commits to the same files one commit is compared with
_NAMED = re.compile(r"(?i)reverts\s+commit\s+([0-9a-f]{7,})")
_BY_GIT = re.compile(r"This reverts commit \w+(, reversing\s+changes made to \w+)?\.")
_CONTENTS = re.compile(r"\nindex (\w+)\.\.(\w+)")
_MODES = re.compile(r"\nold mode (\d+)\nnew mode (\d+)")
_AS_STORED = ("--no-renames", "--diff-merges=first-parent", "--ignore-submodules=none", "-r")

# By file and line, how many more of that line there are after a change. It is never zero.
Delta = dict[tuple[str, str], int]


class Commit(NamedTuple):
    id: str
    age: int  # its place in the history, where the newest is 0
    parents: list[str]
    message: str
    paths: frozenset[str]  # those that differ from its first parent

    @property
    def is_merge(self) -> bool:
        return len(self.parents) > 1

    @property
    def named(self) -> list[str]:
        """Return the commits that the message says it reverts, perhaps abbreviated."""
        return _NAMED.findall(self.message)

    @property
    def reason(self) -> str:
        """Return the message in one line, without the sentence that git adds to a revert."""
        return one_line(_BY_GIT.sub("", self.message))[:500]


class History:
    """The latest commits of a branch, newest first. Lines are read only where files match."""

    def __init__(self, tips: Sequence[str]) -> None:
        self.commits = {commit.id: commit for commit in _read_commits(tips)}
        self._deltas: dict[str, Delta] = {}
        self._first_parents = set[str]()
        for commit in self.commits.values():
            if commit.id in tips or commit.id in self._first_parents:
                self._first_parents.update([commit.id, *commit.parents[:1]])

    def just_after(self, commit: str, limit: int) -> list[str]:
        """Return a commit and the next few, or the newest if the history lacks the commit."""
        age = self.commits[commit].age if commit in self.commits else limit
        return list(islice(self.commits, max(0, age - limit), age + 1))

    def since(self, *old: str) -> list[Commit]:
        """Return the commits that none of `old` has, oldest first, without the merges."""
        had = set(old)
        for commit in self.commits.values():
            if commit.id in had:
                had.update(commit.parents)
        new = (commit for commit in reversed(self.commits.values()) if commit.id not in had)
        return [commit for commit in new if not commit.is_merge]

    def undone_by(self, commit: Commit) -> set[str]:
        """Return the commits that `commit` undoes."""
        return self._named_by(commit) | self._matched_by(commit)

    def repeats(self, commit: str, earlier: str) -> bool:
        """Return whether `commit` makes all of the change that `earlier` made."""
        whole, part = self.deltas([commit, earlier])
        return bool(part) and all(whole.get(key, 0) / count >= 1 for key, count in part.items())

    def deltas(self, commits: Sequence[str]) -> list[Delta]:
        """Return what each commit changes. It is empty if git lacks the commit or its files."""
        if missing := [commit for commit in commits if commit not in self._deltas]:
            self._deltas |= {commit: {} for commit in missing} | _read_deltas(missing)
        return [self._deltas[commit] for commit in commits]

    def _named_by(self, commit: Commit) -> set[str]:
        """Return the commits that the message names and that some changed line bears out.

        The message is not enough, since a squash keeps those of reverts that were taken back.
        """
        if not (named := list(filter(None, map(git.resolve, commit.named)))):
            return set()
        own, *others = self.deltas([commit.id, *named])
        taken_back = {(line, count < 0) for (_path, line), count in own.items()}
        return {
            other
            for other, delta in zip(named, others, strict=True)
            if any((line, count > 0) in taken_back for (_path, line), count in delta.items())
            or (commit.paths and not (own and delta))
        }

    def _matched_by(self, commit: Commit) -> set[str]:
        """Return the earlier commits that together are the exact opposite of this one."""
        within = (
            other
            for other in islice(self.commits.values(), commit.age + 1, None)
            if other.parents and other.paths and other.paths <= commit.paths
            if not other.is_merge or other.id in self._first_parents
        )
        earlier = list(islice(within, _CANDIDATES))
        if not earlier or commit.paths != {path for other in earlier for path in other.paths}:
            return set()
        rest, *deltas = self.deltas([commit.id, *(other.id for other in earlier)])
        changes = {other.id: delta for other, delta in zip(earlier, deltas, strict=True) if delta}
        if opposites := {other for other in changes if not net_delta([rest, changes[other]])}:
            return opposites
        undone = set()
        # Newest first, since a later commit may have changed the lines of an earlier one.
        for other, delta in changes.items():
            deciding = {key: count for key, count in delta.items() if count > 0} or delta
            if all(rest.get(key, 0) / count <= -1 for key, count in deciding.items()):
                rest = net_delta([rest, delta])
                undone.add(other)
        return set() if rest else undone


def net_delta(deltas: Iterable[Delta]) -> Delta:
    """Return what these changes make together."""
    counts = Counter[tuple[str, str]]()
    for delta in deltas:
        counts.update(delta)
    return {key: count for key, count in counts.items() if count}


def _read_commits(tips: Sequence[str]) -> Iterable[Commit]:
    listed = git.git("rev-list", "--topo-order", f"-{LOOK_BACK}", *tips, "--")
    options = ("--stdin", "--always", "--name-only", "--format=%x00%H %P%x00%B%x00")
    command = ("-c", "core.quotePath=false", "diff-tree", *options, *_AS_STORED)
    _, *fields = git.git(*command, stdin=listed).split("\0")
    for age, (ids, message, names) in enumerate(zip(*[iter(fields)] * 3, strict=True)):
        own, *parents = ids.split()
        paths = frozenset(map(_unquoted, filter(None, names.split("\n"))))
        yield Commit(own, age, parents, message, paths)


def _unquoted(name: str) -> str:
    """Return a name that git may have written as a C string, for a quote or a control in it."""
    return str(literal_eval(name)) if name.startswith('"') else name


def _read_deltas(commits: Sequence[str]) -> dict[str, Delta]:
    options = ("--stdin", "--patch", "--unified=0", "--full-index", "--format=%H")
    try:
        # Git takes a larger file for binary, and then names its content without printing it.
        text = git.git(
            *("-c", "core.bigFileThreshold=1m", "diff-tree", *options, *_AS_STORED),
            stdin="".join(f"{commit}\n" for commit in commits),
        )
    except GitError as error:
        if error.code != "partial_clone":
            raise
        return {}
    _, *parts = re.split(r"(?m)^([0-9a-f]{40,64})\n", text)
    return {
        commit: net_delta(map(_file_delta, re.split(r"(?m)^diff --git ", patch)[1:]))
        for commit, patch in zip(parts[::2], parts[1::2], strict=True)
    }


def _file_delta(patch: str) -> Delta:
    header, _, hunks = patch.partition("\n@@")
    path = header.partition("\n")[0]
    delta = net_delta(
        {(path, line[1:]): 1 if line[0] == "+" else -1}
        for line in hunks.split("\n")
        if line.startswith(("+", "-"))
    )
    # The file is binary or empty, or only its mode or the order of its lines has changed.
    sides = _CONTENTS.search(header) or _MODES.search(header)
    return delta or ({(path, sides[1]): -1, (path, sides[2]): 1} if sides else {})
