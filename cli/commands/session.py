"""Agent sessions."""

from typing import Any

import click

from cli.command import Group
from cli.follow_ups import follow_up
from cli.global_options import actor
from cli.options import level_option, limit_option, together
from cli.output import table_of
from recipes.context.stack.held import (
    SessionWithStack,
    Stack,
    stack_of,
    stacks_given,
    stale_parts,
    with_stacks,
)
from tasks.actions.sessions import end_session, upsert_session
from tasks.core.errors import warn
from tasks.core.structs import Listing, listing
from tasks.records.sessions import SessionRow, sessions
from tasks.workspace.actors import current_pane

session = Group("session", "Register agents, and give them their context.")

_session_options = together(
    click.option("--role", required=True, help="The agent's role."),
    click.option("--lane", default="", help="The lane that it works in."),
    click.option("--provider", default="", help="What runs it, such as claude or codex."),
    click.option("--task-id", default="", metavar="ID", help="The task that it works on."),
)


def _text(row: SessionRow) -> str:
    return f"Session {row.id} of {row.role} is {row.status}."


@session.command(
    "start",
    schema="session-stack",
    text=lambda stack: stack.text,
    example="fairway session start --role builder --provider claude",
)
@_session_options
@click.option("--id", "session_id", default="", help="Default: a new id.")
@level_option
@click.option(
    "--no-pane", is_flag=True, help="This tmux pane is not the agent's. Do not record it."
)
def start(no_pane: bool, **options: Any) -> Stack:
    """Register an agent, and print its context.

    That is the packs of its lane, feature, project and conflicts, in priority order. The lane
    defaults to the current branch's. In tmux, messages about the session's tasks go to this pane.
    """
    # A heartbeat needs none of what these load.
    from notifications.trackers.sync import refresh_issues
    from recipes.context.stack.giving import start_session

    refresh_issues()
    return start_session(actor(), pane=None if no_pane else current_pane(), **options)


@session.command(
    "context",
    schema="session-stack",
    text=lambda stack: stack.text,
    example="fairway session context s-1a2b3c4d",
)
@click.argument("session_id", metavar="ID")
def context(session_id: str) -> Stack:
    """Print a session's context again, exactly as it was last sent."""
    held = stacks_given(session_id)[-1]
    for stale in stale_parts([held])[held.id]:
        warn(f"The {stale.name} is stale: {stale.reason}. See it with: {follow_up(*stale.words)}")
    return stack_of(held)


@session.command(
    "upsert",
    schema="session",
    text=_text,
    example="fairway session upsert --role builder --id builder-1 --provider codex",
)
@_session_options
@click.option("--id", "session_id", default="", help="Default: the role's one in this worktree.")
def upsert(**options: Any) -> SessionRow:
    """Register an agent, or send its heartbeat."""
    return upsert_session(actor(), **options)


@session.command(
    "status",
    schema="session-list",
    text=table_of(
        "id",
        "role",
        "status",
        "state",
        "last_seen_at",
        "lane",
        "task_id",
        "provider",
        "pane",
        "stale_context",
        empty="No sessions. Start one with: fairway session start --role builder",
    ),
    example="fairway session status",
)
@click.option("--all", "ended", is_flag=True, help="Include ended ones, apart from the crew's.")
@limit_option
def status(ended: bool, limit: int) -> Listing[SessionWithStack]:
    """List sessions, most recently seen first, with the parts of their context that are stale."""
    found = sessions(ended=ended, limit=limit)
    return listing(with_stacks(found.items), total=found.total)


@session.command("end", schema="session", text=_text, example="fairway session end builder-1")
@click.argument("session_id", metavar="ID")
def end(session_id: str) -> SessionRow:
    """End a session. Its claims stay, and are stale at once."""
    return end_session(actor(), session_id)
