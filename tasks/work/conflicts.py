"""Which active lanes will conflict with main or with each other, and where one lane stands."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import combinations
from posixpath import dirname
from typing import NamedTuple

from msgspec import Struct, field, structs

from tasks.core.errors import suggest, warn
from tasks.core.git_process import GitError
from tasks.core.structs import Listing, listing
from tasks.core.suggestions import Placeholder
from tasks.git import branch_heads, cached, git, merge_base, tree_of
from tasks.git.branches import find_base, main_branch
from tasks.git.changes import (
    ChangedFile,
    Changes,
    branch_changes,
    count_commits,
    missing_branch,
    no_shared_history,
)
from tasks.git.checkouts import checkouts
from tasks.git.merging import Trials, trials
from tasks.models import Task
from tasks.records.backlog import ID_ORDER, unfinished
from tasks.records.holders import latest_holding
from tasks.records.lanes import LaneRow, active_lanes
from tasks.work.commits import branch_at, find_work, is_another_tasks_branch, task_changes
from tasks.work.landing import arrival
from tasks.workspace.current import current_config, current_workspace

_NAMES = ("--name-status", "--no-renames", "--ignore-submodules=none", "-z")


class Conflict(Struct):
    lanes: list[str]  # two lanes, or a lane and then the main branch
    branches: list[str]
    with_main: bool
    files: list[str]

    def seen_from(self, lane_id: str) -> "Conflict | None":
        """Return the conflict with this lane first, or None if the lane is no party to it."""
        if not self.with_main and self.lanes[1] == lane_id:
            return Conflict(self.lanes[::-1], self.branches[::-1], False, self.files)
        return self if self.lanes[0] == lane_id else None


class Unchecked(Struct):
    lane: str
    reason: str


class Conflicts(Listing[Conflict]):
    unchecked: list[Unchecked]


class _Side(NamedTuple):
    name: str
    branch: str
    commit: str
    files: frozenset[str] = frozenset()  # changed since it left the main branch
    folders: frozenset[str] = frozenset()  # all above those files
    vacated: frozenset[str] = frozenset()  # all above the files that it deleted or moved
    filled: frozenset[str] = frozenset()  # those that it added a file to


class Prediction(NamedTuple):
    conflicts: list[Conflict]
    unchecked: list[Unchecked]  # Any lane may also conflict with one of these.


class LaneStatus(LaneRow):
    problem: str = ""  # why git cannot tell the rest
    head: str = ""
    worktree: str = ""
    ahead: int = 0
    behind: int = 0
    files: list[ChangedFile] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)  # lanes that it may conflict with too


def predict_conflicts(lane: LaneRow | None = None) -> Prediction:
    """Return all conflicts, or those of one lane, which then comes first in each.

    Only commits count. Raises GitError without a repository.
    """
    with trials() as trial:
        return _predict(trial, lane, active_lanes())


@cached()
def has_conflicts(lane: LaneRow) -> bool:
    """Return whether the lane has any. Git is asked about each other lane only if one may."""
    others = active_lanes()
    with trials() as trial:
        return bool(_predict(trial, lane, others if _may_meet(lane, others) else []).conflicts)


def conflict_report(limit: int) -> Conflicts:
    found, unchecked = predict_conflicts()
    shown = listing(found, limit)
    return Conflicts(shown.items, shown.total, shown.truncated, unchecked)


@cached()
def lane_status(lane: LaneRow) -> LaneStatus:
    status = LaneStatus(**structs.asdict(lane))
    try:
        changes = lane_changes(lane)
        status.head, status.files = changes.head, changes.files
        status.worktree = str(changes.worktree or "")
        if changes.head:
            status.ahead = count_commits(changes.head, since=changes.merge_base)
            status.behind = count_commits(changes.base_commit, since=changes.head)
            status.conflicts, status.unchecked = predict_conflicts(lane)
    except GitError as error:
        status.problem = error.message
    return status


def lane_changes(lane: LaneRow) -> Changes:
    if not lane.branch:
        hint = suggest("lane", "set", lane.id, branch=Placeholder.BRANCH)
        raise GitError("branch_missing", f"Lane {lane.id} has no branch.", hint)
    task = unfinished().filter(lane__iexact=lane.id, branch=lane.branch).order_by(ID_ORDER).first()
    return task_changes(task) if task else branch_changes(lane.branch, lane.base)


@cached()
def _predict(trial: Trials, only: LaneRow | None, active: list[LaneRow]) -> Prediction:
    name = current_config().fairway.main_branch
    lanes = {lane.id: lane for lane in [*([only] if only else []), *active]}
    if not (present := [lane for lane in lanes.values() if lane.branch not in ("", name)]):
        return Prediction([], [])
    open_work = unfinished().filter(branch__in=[lane.branch for lane in present]).order_by("-key")
    tasks = {(task.lane.lower(), task.branch): task for task in open_work}
    task_of = {lane.id: tasks.get((lane.id.lower(), lane.branch)) for lane in present}
    base = main_branch()
    main, unchecked = _Side(name, name, base.commit), []
    sides: list[_Side] = []
    for lane in present:
        try:
            if side := _side(lane, task_of[lane.id], main):
                sides.append(side)  # What it is known to conflict with is still worth showing.
                _require_base(lane, task_of[lane.id], side)
        except GitError as error:
            unchecked.append(Unchecked(lane.id, f"{error.message} {error.hint}".rstrip()))
            if error.code not in ("branch_missing", "base_missing"):
                warn(f"Lane {lane.id} is left out: {unchecked[-1].reason}")
    if base.diverged:
        warn(f"{name} and {base.diverged.name} have diverged. Lanes are compared with {name}.")
    return Prediction(_conflicts_among(trial, sides, main, only, task_of), unchecked)


def _require_base(lane: LaneRow, task: Task | None, side: _Side) -> None:
    """Raise GitError if the branch that the lane is still to be merged into is gone."""
    try:
        if lane.base != current_config().fairway.main_branch:
            find_base(lane.base)
    except GitError:
        if not _has_landed(task, side):
            raise


def _conflicts_among(
    trial: Trials,
    sides: list[_Side],
    main: _Side,
    only: LaneRow | None,
    task_of: dict[str, Task | None],
) -> list[Conflict]:
    pairs = [(side, main) for side in sides]
    pairs += [
        (ours, theirs)
        for ours, theirs in combinations(sides, 2)
        if (not only or ours.name == only.id) and (_meets(ours, theirs) or _meets(theirs, ours))
    ]
    merges = trial.merge([(ours.commit, theirs.commit) for ours, theirs in pairs])
    with_main = {side.name: set(merge.files) for side, merge in zip(sides, merges, strict=False)}
    # Only a lane that adds nothing to main, or conflicts with it, can have landed.
    landed = {
        side.name
        for side, merge in zip(sides, merges, strict=False)
        if side.files and (not merge.clean or merge.tree == tree_of(main.commit))
        if _has_landed(task_of[side.name], side)
    }
    found = []
    for (ours, theirs), merge in zip(pairs, merges, strict=True):
        if {ours.name, theirs.name} & landed:
            continue
        files = merge.files
        if theirs is not main:
            # The younger lane carries the main branch's changes, which are not its doing.
            inherited = (with_main[ours.name] - theirs.files) | (
                with_main[theirs.name] - ours.files
            )
            files = [file for file in files if file not in inherited]
        if not merge.clean and (files or not merge.files) and (not only or ours.name == only.id):
            names, branches = [ours.name, theirs.name], [ours.branch, theirs.branch]
            found.append(Conflict(names, branches, theirs is main, files))
    return found


def _has_landed(task: Task | None, side: _Side) -> bool:
    if not task:
        return arrival(side.commit, main_branch()) is not None
    with suppress(GitError):
        return bool((work := find_work(task)) and work.landing)
    return False


def _side(lane: LaneRow, task: Task | None, main: _Side) -> _Side | None:
    """Return the lane's side of a merge, or None if the lane has landed and its branch is gone."""
    branch, heads = lane.branch, branch_heads()
    if task and (branch not in heads or _may_have_moved(task)) and (work := find_work(task)):
        if work.landing:
            return None
        branch = work.branch
    if not (commit := heads.get(branch)):
        raise missing_branch(branch, "")
    try:
        listed = git("diff", *_NAMES, f"{main.commit}...{commit}", "--")
    except GitError:
        if merge_base(main.commit, commit):
            raise
        raise no_shared_history(branch, main.branch) from None
    return _changing(listed, lane.id, branch, commit)


def _may_have_moved(task: Task) -> bool:
    """Return whether the task's work may be in another clone, or on another branch."""
    if not (holding := latest_holding(task)):
        return False
    if holding.clone != current_workspace().clone:
        return True
    at = branch_at(holding)
    return at not in ("", task.branch) and not is_another_tasks_branch(task, at)


def _may_meet(lane: LaneRow, others: list[LaneRow]) -> bool:
    """Return whether the lane's own change meets any commit of the others that it lacks."""
    heads, changes = branch_heads(), lane_changes(lane)
    if not changes.committed:
        return False
    if any(other.branch and other.branch not in heads for other in others):
        return True  # Its work may be on any branch.
    branches = {*(other.branch for other in others), *checkouts()} & heads.keys()
    revisions = [
        *(heads[name] for name in branches),
        f"^{changes.head}",
        f"^{main_branch().commit}",
    ]
    lacked = git("rev-list", "--stdin", stdin="\n".join([*revisions, ""]))
    each = ("--stdin", "--no-commit-id", "-r", "-c")
    theirs = _changing(git("diff-tree", *each, *_NAMES, stdin=lacked))
    ours = _changing(git("diff-tree", "-r", *_NAMES, changes.merge_base, changes.head))
    return _meets(ours, theirs) or _meets(theirs, ours)


def _changing(listed: str, name: str = "", branch: str = "", commit: str = "") -> _Side:
    """Return the side that makes the changes which git has listed."""
    fields = listed.split("\0")
    changes = [*zip(fields[::2], fields[1::2], strict=False)]
    files = frozenset(path for _status, path in changes)
    return _Side(
        name,
        branch,
        commit,
        files=files,
        folders=_folders(files),
        vacated=_folders(path for status, path in changes if "D" in status),
        filled=frozenset(dirname(path) for status, path in changes if "A" in status),
    )


def _meets(ours: _Side, theirs: _Side) -> bool:
    """Return whether two sides share a file, or one adds to or replaces a folder of the other's."""
    return not (
        ours.files.isdisjoint(theirs.files)
        and ours.files.isdisjoint(theirs.folders)
        and ours.filled.isdisjoint(theirs.vacated)
    )


def _folders(paths: Iterable[str]) -> frozenset[str]:
    found = set()
    for path in paths:
        while (path := dirname(path)) and path not in found:
            found.add(path)
    return frozenset(found)
