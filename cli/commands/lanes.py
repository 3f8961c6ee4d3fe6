"""Lanes, the conflicts between them, and their worktrees."""

from pathlib import Path
from typing import Any

import click

from cli.command import Group, command
from cli.follow_ups import follow_up
from cli.global_options import actor
from cli.options import LONG_TEXT, limit_option
from cli.output import Block, Table, left_out, table, table_of
from tasks.actions.lanes import set_lane
from tasks.actions.worktrees.managing import (
    Pruned,
    WorktreeRow,
    add_worktree,
    list_worktrees,
    prune_worktrees,
)
from tasks.core.errors import ShellCommand, suggest
from tasks.core.structs import DEFAULT_LIMIT, Listing, listing
from tasks.core.text import one_line
from tasks.git.changes import some_files
from tasks.records.lanes import LaneRow, active_lanes, all_lanes, named_or_current_lane
from tasks.work.conflicts import Conflicts, LaneStatus, conflict_report, lane_status
from tasks.workspace.current import current_workspace

lane = Group("lane", "Manage the branches that agents work on.")
worktree = Group("worktree", "Make, list and remove agents' worktrees.")


# MERGED
# Lanes: the branches that agents work on.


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
        f"Conflicts with {one.lanes[1]}: {some_files(one.files)}" for one in status.conflicts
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


# MERGED
# Predicted merge conflicts.


def _text(found: Conflicts) -> list[Block]:
    unchecked: list[Block] = [
        f"Lane {one.lane} could not be checked: {one.reason}" for one in found.unchecked
    ]
    if not found.items:
        others = "No other active lane" if unchecked else "No active lane"
        return [*unchecked, f"{others} conflicts with the main branch or with another lane."]
    rows = [[*conflict.lanes, some_files(conflict.files)] for conflict in found.items]
    both_sides = follow_up("pack", "show", "conflict", found.items[0].lanes[0])
    return [
        Table(["lane", "conflicts with", "files"], rows),
        *left_out(found),
        *unchecked,
        f"See both sides with: {both_sides}",
    ]


@command("conflicts", schema="conflict-list", text=_text, example="fairway conflicts")
@limit_option
def conflicts(limit: int) -> Conflicts:
    """Predict which lanes conflict, with main or each other.

    It makes trial merges of committed work, and leaves the repository untouched.
    """
    return conflict_report(limit)


# MERGED
# Worktrees for agents.


def _added_text(row: WorktreeRow) -> str:
    from cli.setup.clients import CLIENTS, clients_set_up_in

    made, clients = f"Made {row.path} for {row.role}.", clients_set_up_in(Path(row.path))
    if missing := {*clients_set_up_in(current_workspace().root)} - {*clients}:
        titles = " and ".join(CLIENTS[one].title for one in sorted(missing))
        made += f" It lacks the settings of {titles}, until they are committed and merged there."
    if not clients:
        return f"{made} Start its agent there, or run:\n  {suggest('next', folder=row.path)}"
    starts = (f"  {ShellCommand(['cd', row.path], CLIENTS[one].start)}" for one in clients)
    return "\n".join([f"{made} To start its agent:", *starts])


@worktree.command(
    "add",
    schema="worktree",
    text=_added_text,
    example="fairway worktree add api --role builder",
)
@click.argument("name")
@click.option("--role", required=True, help="Who acts there, unless --as says otherwise.")
def add(name: str, role: str) -> WorktreeRow:
    """Make a worktree for an agent, and run its set-up.

    [worktrees] in the config says where, which files to copy, and what to run.
    """
    return add_worktree(name, role)


@worktree.command(
    "list",
    schema="worktree-list",
    text=table_of("name", "role", "branch", "task_ids", "set_up", "path", empty="No worktrees."),
    example="fairway worktree list",
)
def list_worktrees_() -> Listing[WorktreeRow]:
    """List the repository's worktrees, each with its tasks."""
    return list_worktrees()


def _pruned_text(pruned: Listing[Pruned]) -> list[Block]:
    removed = "Would remove" if click.get_current_context().params["dry_run"] else "Removed"
    lines: list[Block] = []
    for one in pruned.items:
        lines.append(f"{removed if one.removed else 'Kept'} {one.path}. {one.reason}".rstrip())
        if one.ignored_files:
            lines.append(f"  New or edited files: {_top_folders(one.ignored_files)}")
    return lines or ["Fairway has made no worktree here."]


def _top_folders(paths: list[str]) -> str:
    """Thousands of them are often in one folder, and must not hide the one that matters."""
    groups: dict[str, list[str]] = {}
    for path in paths:
        groups.setdefault(path.split("/")[0], []).append(path)
    return ", ".join(
        some_files(files) if len(files) <= 3 else f"{len(files)} in {top}/"
        for top, files in groups.items()
    )


@worktree.command(
    "prune", schema="worktree-prune", text=_pruned_text, example="fairway worktree prune --dry-run"
)
@click.option(
    "--force", is_flag=True, help="Also delete new or edited files that git does not show."
)
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
def prune(force: bool, dry_run: bool) -> Listing[Pruned]:
    """Remove the worktrees that Fairway made, once their work has landed.

    It never removes one with uncommitted or unlanded work, or a live session. Branches stay.
    """
    return prune_worktrees(force=force, dry_run=dry_run)
