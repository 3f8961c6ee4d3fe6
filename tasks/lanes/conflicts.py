"""Which active lanes will conflict with the main branch, or with each other."""

from collections.abc import Iterable
from itertools import combinations
from posixpath import dirname
from typing import NamedTuple

from msgspec import Struct

from tasks.errors import warn
from tasks.git import GitError, branch_heads, git
from tasks.lanes.changes import no_shared_history, resolve_base
from tasks.lanes.merging import Merge, Trials, trials
from tasks.lanes.selectors import active_lanes
from tasks.lanes.structs import LaneRow
from tasks.workspace import current_config


class Conflict(Struct):
    lanes: list[str]  # two lanes, or a lane and then the main branch
    branches: list[str]
    with_main: bool
    files: list[str]

    def seen_from(self, lane_id: str) -> "Conflict | None":
        """With this lane first. None if it is no party to the conflict."""
        if not self.with_main and self.lanes[1] == lane_id:
            return Conflict(self.lanes[::-1], self.branches[::-1], False, self.files)
        return self if self.lanes[0] == lane_id else None


class _Side(NamedTuple):
    name: str
    branch: str
    commit: str
    files: frozenset[str] = frozenset()  # changed since it left the main branch
    folders: frozenset[str] = frozenset()  # all above those files
    vacated: frozenset[str] = frozenset()  # all above the files that it deleted or moved
    filled: frozenset[str] = frozenset()  # those that it added a file to


def conflicts(lane: LaneRow | None = None) -> list[Conflict]:
    """All that are predicted, or those of one lane, which then comes first in each.

    Only commits count. Raises GitError without a repository.
    """
    with trials() as trial:
        return [conflict for conflict, _ in predict(trial, lane)]


def predict(trial: Trials, lane: LaneRow | None) -> list[tuple[Conflict, Merge]]:
    main_branch, heads = current_config().fairway.main_branch, branch_heads()
    lanes = {one.id: one for one in [*([lane] if lane else []), *active_lanes()]}
    present = [one for one in lanes.values() if one.branch in heads and one.branch != main_branch]
    if not present:
        return []
    main = _Side(main_branch, main_branch, resolve_base(main_branch))
    sides = [side for one in present if (side := _side(one, heads[one.branch], main))]
    pairs = [(side, main) for side in sides]
    pairs += [
        (one, other)
        for one, other in combinations(sides, 2)
        if (not lane or one.name == lane.id) and (_meets(one, other) or _meets(other, one))
    ]
    merges = trial.merge([(one.commit, other.commit) for one, other in pairs])
    with_main = {side.name: set(merge.files) for side, merge in zip(sides, merges, strict=False)}
    found = []
    for (one, other), merge in zip(pairs, merges, strict=True):
        files = merge.files
        if other is not main:
            # The younger lane carries the main branch's changes, which are not its doing.
            inherited = (with_main[one.name] - other.files) | (with_main[other.name] - one.files)
            files = [file for file in files if file not in inherited]
        if not merge.clean and (files or not merge.files) and (not lane or one.name == lane.id):
            names, branches = [one.name, other.name], [one.branch, other.branch]
            found.append((Conflict(names, branches, other is main, files), merge))
    return found


def _side(lane: LaneRow, commit: str, main: _Side) -> _Side | None:
    span = f"{main.commit}...{commit}"
    try:
        fields = git("diff", "--name-status", "--no-renames", "-z", span, "--").split("\0")
    except GitError as error:
        cause = error
        if not git("merge-base", main.commit, commit, ok=(0, 1)):
            cause = no_shared_history(lane.branch, main.branch)
        warn(f"Lane {lane.id} is left out: {cause.message} {cause.hint}".rstrip())
        return None
    status = dict(zip(fields[1::2], fields[::2], strict=False))
    return _Side(
        lane.id,
        lane.branch,
        commit,
        files=frozenset(status),
        folders=_folders(status),
        vacated=_folders(path for path in status if status[path] == "D"),
        filled=frozenset(dirname(path) for path in status if status[path] == "A"),
    )


def _meets(one: _Side, other: _Side) -> bool:
    """The same file, a file where the other has a folder, or a new file in a moved folder."""
    return not (
        one.files.isdisjoint(other.files)
        and one.files.isdisjoint(other.folders)
        and one.filled.isdisjoint(other.vacated)
    )


def _folders(paths: Iterable[str]) -> frozenset[str]:
    found = set()
    for path in paths:
        while (path := dirname(path)) and path not in found:
            found.add(path)
    return frozenset(found)
