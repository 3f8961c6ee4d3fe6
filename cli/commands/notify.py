"""External notifiers."""

from typing import Any

import click

from cli.command import Group
from cli.global_options import actor
from cli.options import FACT_ID, OneOf, limit_option, together
from cli.output import table_of
from notifications.delivery import notifiers
from notifications.delivery.notifiers import Notice, NotifierRow
from tasks.core.structs import Listing
from tasks.workspace.config import NotifierTemplate

notify = Group("notify", "Tell a chat, a webhook or a log.")

_notice_options = together(
    click.option("--notifier", "name", required=True, help="Its name in the config."),
    click.option("--task", "task_id", required=True, metavar="ID"),
    click.option("--domain", required=True, metavar="ROLE", help="Who is to be told."),
    click.option("--template", type=OneOf(NotifierTemplate), help="Default: the notifier's."),
)


def _outcome(notice: Notice) -> str:
    why = f" ({notice.reason})" if notice.reason else ""
    state = notice.state or "dry_run"
    return f"{notice.notifier} to {notice.domain} at {notice.target}: {state}{why}"


@notify.command(
    "notifiers",
    schema="notifier-list",
    text=table_of(
        *("name", "type", "mode", "target_env", "target_env_set", "template_name", "domains"),
        empty="The config has no [[external_notifiers]].",
    ),
    example="fairway notify notifiers",
)
@click.option("--include-disabled", "disabled", is_flag=True)
@limit_option
def notifiers_(disabled: bool, limit: int) -> Listing[NotifierRow]:
    """List the configured notifiers."""
    return notifiers.list_notifiers(disabled=disabled, limit=limit)


@notify.command(
    "dry-run",
    schema="notice",
    text=lambda notice: f"{_outcome(notice)}\n\n{notice.text}",
    example="fairway notify dry-run --notifier team-chat --task T-1 --domain security",
)
@_notice_options
@click.option("--record-intent", is_flag=True, help="Record an `intent`, without the text.")
def dry_run(name: str, task_id: str, **options: Any) -> Notice:
    """Show what would be sent."""
    return notifiers.dry_run(actor(), name, task_id, **options)


@notify.command(
    "send",
    schema="notice",
    text=_outcome,
    exit_status=lambda notice: notice.state.is_failure,
    example="fairway notify send --notifier team-chat --task T-1 --domain security",
)
@_notice_options
@click.option("--target", default="", metavar="LABEL", help="A label to record, not an address.")
@click.option("--handoff-id", type=FACT_ID, metavar="N", help="The handoff or handback it carries.")
def send(name: str, task_id: str, **options: Any) -> Notice:
    """Send a fixed text, and record whether it arrived."""
    return notifiers.send(actor(), name, task_id, **options)
