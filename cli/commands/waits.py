"""Checkpoints, live windows, and waiting for anything else."""

from typing import Any

import click

from cli.command import Group
from cli.follow_ups import for_caller
from cli.global_options import actor
from cli.options import FACT_ID, TIME, choice, limit_option, task_argument, task_option, text_option
from cli.output import table_of
from notifications.waits.detail import list_generic_waits, list_live_windows
from notifications.waits.recording import acknowledge_wait, add_wait, record_phase
from notifications.waits.structs import GenericWait, LiveWindow, Phase
from tasks.actions.record import record_checkpoint
from tasks.core import times
from tasks.core.structs import Listing, listing
from tasks.models.facts import CheckpointState
from tasks.records.backlog import in_scope
from tasks.records.facts import CheckpointRow, CheckpointStatus, checkpoint_status

wait = Group("wait", "Wait for CI, a person or anything else.")
live_window = Group("live-window", "Follow an approval-gated run through its phases.")
checkpoint = Group("checkpoint", "Record and read progress.")
_table = table_of(
    "task_id",
    "state",
    "owner",
    "created_at",
    "stale",
    "summary",
    empty="No checkpoints to show.",
)


# MERGED
# Waiting for anything else, and live windows.


def _added_text(row: GenericWait) -> str:
    return f"Added wait {row.id} on {row.task_id}. When it is over: {for_caller(row.command)}"


@wait.command(
    "add",
    schema="wait",
    text=_added_text,
    example='fairway wait add --task T-1 --on "The nightly build" --kind ci --deadline 2h',
)
@click.option("--task", "task_id", required=True, metavar="ID")
@text_option("--on", required=True, help="What it waits for.")
@click.option("--kind", default="generic", show_default=True, help="Such as ci or person.")
@click.option("--target", default="", help="Where to look, or whom to ask.")
@click.option("--deadline", type=TIME, help="When it turns stale (default: after the timeout).")
@text_option("--action", help="What to do then.")
def add(task_id: str, **options: Any) -> GenericWait:
    """Put a wait in the plan."""
    return add_wait(actor(), task_id, **options)


@wait.command(
    "ack", schema="wait", text=lambda row: f"Wait {row.id} is over.", example="fairway wait ack 12"
)
@click.argument("wait_id", metavar="ID", type=FACT_ID)
@text_option("--reason", help="How it ended.")
@task_option
def ack(wait_id: int, reason: str, task_id: str = "") -> GenericWait:
    """Say that a wait is over.

    It also ends the plan's `unmerged`, `orphaned` and `reverted` rows. Their commands give the IDs.
    """
    return acknowledge_wait(actor(), wait_id, reason=reason, task_id=task_id)


@wait.command(
    "list",
    schema="wait-list",
    text=table_of("id", "task_id", "kind", "open", "deadline", "stale", "on", empty="No waits."),
    example="fairway wait list",
)
@task_option
@click.option("--all", "closed", is_flag=True, help="Include those that are over.")
@limit_option
def list_(task_id: str, closed: bool, limit: int) -> Listing[GenericWait]:
    """List open waits, by deadline."""
    return list_generic_waits(task_id, closed=closed, limit=limit)


@live_window.command(
    "record",
    schema="live-window",
    text=lambda row: f"The live window of {row.task_id} is at {row.phase}.",
    example='fairway live-window record T-1 --phase closeout --next-action "Decide on a retry"',
)
@task_argument
@click.option("--phase", type=choice(Phase), required=True)
@click.option("--next-owner", default="", metavar="ROLE", help="Default: the coordinator.")
@text_option("--next-action", help="What they should do.")
def record_live_window(task_id: str, **options: Any) -> LiveWindow:
    """Record a phase.

    `closeout` and `next-decision` wait on the next owner, until a later phase or a handback.
    """
    return record_phase(actor(), task_id, **options)


@live_window.command(
    "status",
    schema="live-window-list",
    text=table_of(
        *("task_id", "phase", "created_at", "next_owner", "waiting", "stale", "next_action"),
        empty="No live windows.",
    ),
    example="fairway live-window status",
)
@task_option
@limit_option
def live_window_status(task_id: str, limit: int) -> Listing[LiveWindow]:
    """Show the latest phase of each live window."""
    return list_live_windows(task_id, limit=limit)


# MERGED
# Checkpoints: where a task stands, in its owner's words.


@checkpoint.command(
    "record",
    schema="checkpoint",
    text=lambda row: f"Recorded checkpoint {row.id} on {row.task_id}.",
    example='fairway checkpoint record T-1 --summary "Limiter done" --target-close-by 4h',
)
@task_argument
@text_option("--summary", required=True, help="Where the work stands.")
@click.option("--state", type=choice(CheckpointState), default="active", show_default=True)
@click.option("--owner", default="", help="Who answers for it (default: the task's owner).")
@click.option("--target-close-by", type=TIME, help="When it turns stale.")
@click.option("--artifact", default="", metavar="PATH", help="A file that shows more.")
def record(task_id: str, **options: Any) -> CheckpointRow:
    """Record where a task stands."""
    return record_checkpoint(actor(), task_id, **options)


@checkpoint.command(
    "status", schema="checkpoint-list", text=_table, example="fairway checkpoint status"
)
@task_option
@limit_option
def status(task_id: str, limit: int) -> Listing[CheckpointStatus]:
    """Show the latest checkpoint of each unfinished task."""
    return listing(checkpoint_status(in_scope(task_id), times.now()), limit)


@checkpoint.command(
    "stale", schema="checkpoint-list", text=_table, example="fairway checkpoint stale"
)
@task_option
@limit_option
def stale(task_id: str, limit: int) -> Listing[CheckpointStatus]:
    """Show open checkpoints that are past their target, or too old."""
    return listing(checkpoint_status(in_scope(task_id), times.now(), only_stale=True), limit)
