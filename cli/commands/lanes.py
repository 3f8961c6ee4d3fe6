"""Lanes: the branches that agents work on."""

from typing import Any

import click

from cli.command import Group
from cli.global_options import actor
from cli.options import LONG_TEXT, limit_option
from cli.output import Block, Table, left_out, table
from tasks.lanes import selectors
from tasks.lanes.services import set_lane
from tasks.lanes.status import LaneStatus, lane_status
from tasks.lanes.structs import LaneRow, some_files
from tasks.structs import DEFAULT_LIMIT, Listing, listing
from tasks.text import one_line

lane = Group("lane", "Manage the branches that agents work on.")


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
def list_(finished: bool, limit: int) -> Listing[LaneRow]:
    """List active lanes."""
    return listing(selectors.all_lanes() if finished else selectors.active_lanes(), limit)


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
    return lane_status(selectors.named_or_current_lane(lane_id))
