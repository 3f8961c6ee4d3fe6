"""Waiting for anything besides a review, and live windows."""

from typing import Any

import click

from cli.command import Group
from cli.follow_ups import for_caller
from cli.global_options import actor
from cli.options import FACT_ID, TIME, OneOf, limit_option, task_argument, task_option, text_option
from cli.output import table_of
from notifications.waits.declaring import acknowledge_wait, add_wait, record_phase
from notifications.waits.detail import list_generic_waits, list_live_windows
from notifications.waits.structs import GenericWait, LiveWindow, Phase
from tasks.core.structs import Listing

wait = Group("wait", "Wait for CI, a person or anything else.")
live_window = Group("live-window", "Follow an approval-gated run through its phases.")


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
def ack(wait_id: int, reason: str, task_id: str) -> GenericWait:
    """Say that a wait is over.

    It also ends the plan's `unmerged`, `orphaned`, `reverted` and `escalated` rows. Their commands
    give the IDs.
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
@click.option("--phase", type=OneOf(Phase), required=True)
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
