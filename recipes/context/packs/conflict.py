"""The conflict pack: both sides of each conflict that a lane is heading for, and a way out."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from recipes.context.packs.draft import Draft, Overview
from recipes.context.packs.stored import ANY_LANE, topic
from recipes.models.packs import PackType
from tasks.core.errors import ShellCommand, suggest
from tasks.core.names import sort_key
from tasks.core.text import a_few
from tasks.git import branch_head
from tasks.git.branches import find_base, main_branch
from tasks.git.changes import Commit, commits
from tasks.git.merging import Hunk, trials
from tasks.records.lanes import LaneRow
from tasks.work.conflicts import Conflict, lane_changes
from tasks.workspace.config import REVIEW
from tasks.workspace.current import current_config

# No level has room for the hunks of more files or lanes than this.
FILES_WITH_HUNKS = 40
CLASHES_IN_DETAIL = 5
COMMITS_A_SIDE = 10


class Clash(NamedTuple):
    other: LaneRow | None  # None for the main branch
    name: str
    summary: str
    files: list[tuple[str, list[Hunk] | None]]  # None if they were not read
    we_go_first: bool
    their_commits: list[Commit]


def conflict_draft(lane: LaneRow, overview: Overview) -> Draft:
    """Draft a lane's conflict pack. Raises GitError if its branch cannot be compared."""
    changes, main = lane_changes(lane), current_config().fairway.main_branch
    lanes = overview.lanes
    conflicts, unchecked = overview.prediction
    own = [seen for conflict in conflicts if (seen := conflict.seen_from(lane.id))]
    clashes = list(_clashes(lane, changes.head, own, lanes)) if own else []
    own_commits = []
    if changes.head:
        own_commits = commits(changes.head, since=changes.merge_base, limit=COMMITS_A_SIDE)
    context: dict[str, Any] = {
        "lane": lane,
        "main": main,
        "clashes": clashes,
        "unchecked": a_few([other.lane for other in unchecked]),
        "merge_main": ShellCommand(["git", "merge", main_branch().name]),
        "commits": own_commits,
    }
    others = ", ".join(clash.name for clash in clashes)
    intent = f"Conflicts with {others}" if clashes else "No conflict is predicted"
    intent += ", but not every lane could be checked" if unchecked else ""
    more: dict[str, str] = {
        "": suggest("lane", "status", lane.id, json=True),
        "history": ShellCommand(["git", "log", f"{main}...{lane.branch}"]),
    }
    involved = [lane, *(clash.other for clash in clashes if clash.other)]
    topics = [ANY_LANE, *(topic("task", task.id) for side in involved for task in side.tasks)]
    branches = [main, lane.branch, *(other.branch for other in lanes.values())]
    branches += sorted({other.base for other in lanes.values()} - {*branches})
    return Draft(PackType.CONFLICT, lane.id, intent, context, more, topics, branches)


def _clashes(
    lane: LaneRow, head: str, conflicts: list[Conflict], lanes: dict[str, LaneRow]
) -> Iterator[Clash]:
    """Yield a clash for each conflict. Only the first few have hunks and commits from git."""
    theirs = [
        find_base(conflict.branches[1]).commit
        if conflict.with_main
        else branch_head(conflict.branches[1])
        for conflict in conflicts[:CLASHES_IN_DETAIL]
    ]
    unread = FILES_WITH_HUNKS
    with trials() as trial:
        merges = trial.merge([(head, commit) for commit in theirs])
        for conflict, merge in zip_longest(conflicts, merges):
            other = None if conflict.with_main else lanes.get(conflict.lanes[1])
            lacked = commits(merge.theirs, since=head, limit=COMMITS_A_SIDE) if merge else []
            yield Clash(
                other=other,
                name=conflict.lanes[1] if conflict.with_main else f"lane {conflict.lanes[1]}",
                summary=a_few(conflict.files),
                files=[
                    (path, trial.hunks(merge, path) if merge and number < unread else None)
                    for number, path in enumerate(conflict.files)
                ],
                we_go_first=other is not None and _merge_order(lane) < _merge_order(other),
                their_commits=lacked,
            )
            unread -= len(conflict.files)


def _merge_order(lane: LaneRow) -> tuple[Any, ...]:
    """Return a key that both lanes sort alike: a lane in review first, and else the older."""
    in_review = any(task.status == REVIEW for task in lane.tasks)
    return not in_review, lane.created_at, sort_key(lane.id)
