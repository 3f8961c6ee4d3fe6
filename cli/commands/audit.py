"""The notification audit."""

import click

from cli.command import Group
from cli.follow_ups import for_caller
from cli.options import limit_option, task_option
from cli.output import Block, Table, left_out
from notifications.failures import explained
from notifications.plan.selectors import audit_notifications
from notifications.plan.structs import AuditRow
from tasks.structs import Listing

audit = Group("audit", "Trace what became of each notification.")


def _wake_failure(row: AuditRow) -> str:
    return row.wake_reason if row.wake_state and row.wake_state.is_failure else ""


def _text(audited: Listing[AuditRow]) -> list[Block]:
    if not audited.items:
        return ["No notification needs anything."]
    columns = [
        "task",
        "source",
        "to",
        "state",
        "proof",
        "since",
        "wake state",
        "failure",
        "next action",
        "command",
    ]
    rows = [
        [
            *(row.task_id, row.source, row.to, row.state, row.has_proof, row.since, row.wake_state),
            *(explained(row.failure or _wake_failure(row)), row.next_action),
            next((for_caller(one) for one in row.commands if not one.looks), ""),
        ]
        for row in audited.items
    ]
    return [Table(columns, rows), *left_out(audited)]


@audit.command(
    "notifications",
    schema="notification-audit",
    text=_text,
    example="fairway audit notifications --task T-1 --all",
)
@task_option
@click.option("--all", "everything", is_flag=True, help="Include settled rows.")
@limit_option
def notifications(task_id: str, everything: bool, limit: int) -> Listing[AuditRow]:
    """List the waits whose delivery needs attention."""
    return audit_notifications(task_id, everything=everything, limit=limit)
