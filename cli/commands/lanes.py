"""What is changing on each branch: lanes, their conflicts, and a task's scope."""

from typing import Any

import click

from cli.command import Group, command
from cli.follow_ups import follow_up, for_caller
from cli.global_options import actor
from cli.options import LONG_TEXT, limit_option, task_argument
from cli.output import Block, Table, left_out, table
from tasks.actions.lanes import set_lane
from tasks.core.structs import DEFAULT_LIMIT, Listing, listing
from tasks.core.text import a_few, one_line
from tasks.records.backlog import get_task
from tasks.records.lanes import LaneRow, active_lanes, all_lanes, named_or_current_lane
from tasks.work.conflicts import Conflicts, LaneStatus, conflict_report, lane_status
from tasks.work.scope import ScopeCheck, scope_check

lane = Group("lane", "Manage the branches that agents work on.")


scope = Group("scope", "Hold a task's changes against its boundary.")


def _headline(row: LaneRow) -> str:
    if not row.branch:
        return f"Lane {row.id} has no branch yet."
    return f"Lane {row.id} is the branch {row.branch}, based on {row.base}."


@lane.command(
    "set",
    schema="lane",
    text=_headline,
    example='fairway lane set auth --branch feat/auth --intent "Refresh tokens"',
)
@click.argument("lane_id", metavar="ID")
@click.option("--branch", help="Its branch (a new lane's default: the current one).")
@click.option("--base", help="What it branched from (default: the main branch).")
@click.option("--intent", type=LONG_TEXT, help="What it is for.")
@click.option("--feature", metavar="TASK", help="The task that it is a part of.")
@click.option("--issue", metavar="ENG-123", help="The issue in Linear that it works on.")
def set_(lane_id: str, **fields: Any) -> LaneRow:
    """Create a lane, or change the fields named. An empty value clears one."""
    return set_lane(actor(), lane_id, **fields)


def _list_text(lanes: Listing[LaneRow]) -> list[Block]:
    if not lanes.items:
        return ["No active lanes. Claiming a task on a branch makes one."]
    rows = [
        [row.id, row.branch, row.feature, [task.id for task in row.tasks], row.purpose]
        for row in lanes.items
    ]
    return [Table(["id", "branch", "feature", "tasks", "intent"], rows), *left_out(lanes)]


@lane.command("list", schema="lane-list", text=_list_text, example="fairway lane list")
@click.option("--all", "finished", is_flag=True, help="Include lanes whose tasks are all finished.")
@limit_option
def list_lanes(finished: bool, limit: int) -> Listing[LaneRow]:
    """List active lanes."""
    return listing(all_lanes() if finished else active_lanes(), limit)


def _status_text(status: LaneStatus) -> list[Block]:
    blocks: list[Block] = [_headline(status)]
    if status.intent:
        blocks.append(f"Intent: {one_line(status.intent)}")
    if status.feature:
        blocks.append(f"Feature: {status.feature}")
    if status.issue:
        blocks.append(f"Issue: {status.issue}")
    if status.head:
        blocks.append(f"At {status.head[:12]}: {status.ahead} ahead, {status.behind} behind.")
    if status.branch:
        blocks.append(status.problem or f"Worktree: {status.worktree or 'none'}")
    blocks += [
        f"Conflicts with {conflict.lanes[1]}: {a_few(conflict.files)}"
        for conflict in status.conflicts
    ]
    blocks += [
        f"Lane {other.lane} could not be checked for conflicts: {other.reason}"
        for other in status.unchecked
    ]
    if status.tasks:
        blocks += ["", table(status.tasks, "id", "status", "owner", "title")]
    if status.files:
        blocks += ["", table(status.files[:DEFAULT_LIMIT], "change", "uncommitted", "path")]
    if len(status.files) > DEFAULT_LIMIT:
        blocks.append(f"{len(status.files) - DEFAULT_LIMIT} more not shown. --json shows all.")
    return blocks


@lane.command("status", schema="lane-status", text=_status_text, example="fairway lane status auth")
@click.argument("lane_id", metavar="[ID]", default="")
def status(lane_id: str) -> LaneStatus:
    """Show a lane's tasks, changes and conflicts (default: this branch's)."""
    return lane_status(named_or_current_lane(lane_id))


def _conflicts_text(found: Conflicts) -> list[Block]:
    unchecked: list[Block] = [
        f"Lane {other.lane} could not be checked: {other.reason}" for other in found.unchecked
    ]
    if not found.items:
        others = "No other active lane" if unchecked else "No active lane"
        return [*unchecked, f"{others} conflicts with the main branch or with another lane."]
    rows = [[*conflict.lanes, a_few(conflict.files)] for conflict in found.items]
    both_sides = follow_up("pack", "show", "conflict", found.items[0].lanes[0])
    return [
        Table(["lane", "conflicts with", "files"], rows),
        *left_out(found),
        *unchecked,
        f"See both sides with: {both_sides}",
    ]


@command("conflicts", schema="conflict-list", text=_conflicts_text, example="fairway conflicts")
@limit_option
def conflicts(limit: int) -> Conflicts:
    """Predict which lanes conflict, with main or each other.

    It makes trial merges of committed work, and leaves the repository untouched.
    """
    return conflict_report(limit)


def _scope_text(check: ScopeCheck) -> str:
    verdict = "crossed its boundary" if not check.ok else "touched nothing forbidden"
    where = f"on {check.branch}" if check.branch else "in this worktree (it has no branch)"
    lines = [f"{check.task_id} {verdict}. Files changed {where}: {len(check.files)}."]
    if not check.branch:
        lines.append(f"What is already committed to {check.base} was not checked.")
    if not check.worktree:
        lines.append("The branch is not checked out, so only commits were checked.")
    if check.packet_ids:
        lines.append(f"Recorded packets in force: {', '.join(map(str, check.packet_ids))}.")
    for heading, paths in {
        "Violations (must not touch; undo these)": check.violations,
        "Drift (outside the paths that it owns)": check.drift,
        "Unchecked (entries that match no file)": check.unchecked,
    }.items():
        if paths:
            lines += ["", f"{heading}:", *(f"  {one_line(path)}" for path in paths[:DEFAULT_LIMIT])]
        if len(paths) > DEFAULT_LIMIT:
            lines.append(f"  {len(paths) - DEFAULT_LIMIT} more not shown. --json shows all.")
    if check.follow_up_command:
        filing = for_caller(check.follow_up_command)
        lines += ["", "To file the drift as a task of its own:", f"  {filing}"]
    return "\n".join(lines)


@scope.command(
    "check",
    schema="scope-check",
    text=_scope_text,
    exit_status=lambda check: not check.ok,
    example="fairway scope check T-1",
)
@task_argument
def check_scope(task_id: str) -> ScopeCheck:
    """List changed files that are forbidden, or not the task's own.

    Committed, staged, unstaged and untracked changes since the merge base all count. It exits 1 if
    a file in must_not_touch changed.
    """
    return scope_check(get_task(task_id))
