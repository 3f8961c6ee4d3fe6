"""Where one lane stands in git."""

from msgspec import field, structs

from tasks.backlog.selectors import ID_ORDER, unfinished
from tasks.errors import suggest
from tasks.git import GitError, remembering
from tasks.lanes.changes import ChangedFile, Changes, branch_changes, count_commits
from tasks.lanes.conflicts import Conflict, Unchecked, predict
from tasks.lanes.structs import LaneRow
from tasks.lanes.work import task_changes
from tasks.placeholders import Placeholder


class LaneStatus(LaneRow):
    problem: str = ""  # why git cannot tell the rest
    head: str = ""
    worktree: str = ""
    ahead: int = 0
    behind: int = 0
    files: list[ChangedFile] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)  # lanes that it may conflict with too


def lane_changes(lane: LaneRow) -> Changes:
    if not lane.branch:
        hint = suggest("lane", "set", lane.id, branch=Placeholder.BRANCH)
        raise GitError("branch_missing", f"Lane {lane.id} has no branch.", hint)
    task = unfinished().filter(lane__iexact=lane.id, branch=lane.branch).order_by(ID_ORDER).first()
    return task_changes(task) if task else branch_changes(lane.branch, lane.base)


@remembering()
def lane_status(lane: LaneRow) -> LaneStatus:
    status = LaneStatus(**structs.asdict(lane))
    try:
        changes = lane_changes(lane)
        status.head, status.files = changes.head, changes.files
        status.worktree = str(changes.worktree or "")
        if changes.head:
            status.ahead = count_commits(changes.head, since=changes.merge_base)
            status.behind = count_commits(changes.base_commit, since=changes.head)
            status.conflicts, status.unchecked = predict(lane)
    except GitError as error:
        status.problem = error.message
    return status
