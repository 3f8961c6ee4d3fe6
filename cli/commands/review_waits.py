"""Review waits."""

from typing import Any

import click

from cli.command import Group
from cli.global_options import actor
from cli.options import limit_option, task_option
from cli.output import Block, left_out
from cli.plan_text import waits_table
from cli.wakes import WAKE_OUTPUT, send_option
from notifications.delivery import tick
from notifications.delivery.tick import WakeItem
from notifications.plan.wakes import WakeKind
from notifications.waits.selectors import list_review_waits
from notifications.waits.structs import ReviewWait
from tasks.structs import Listing

review_waits = Group("review-waits", "See who owes a review, and whether they know.")


def _text(waits: Listing[ReviewWait]) -> list[Block]:
    if not waits.items:
        return ["No review waits."]
    return [waits_table(waits.items, "id", "state", "since", "reason", "action"), *left_out(waits)]


@review_waits.command(
    "list",
    schema="review-waits",
    text=_text,
    example="fairway review-waits list --blocking",
)
@task_option
@click.option("--blocking", is_flag=True, help="Only those not resolved or cancelled.")
@click.option("--stale", is_flag=True, help="Only those past the timeout.")
@limit_option
def list_(task_id: str, **options: Any) -> Listing[ReviewWait]:
    """List the review waits of unfinished tasks, or of one task."""
    return list_review_waits(task_id, **options)


@review_waits.command("wake", example="fairway review-waits wake --task T-1 --send", **WAKE_OUTPUT)
@task_option
@send_option
def wake(task_id: str, send: bool) -> Listing[WakeItem]:
    """Tell the coordinator of resolved, stale and failed waits.

    Without --send, it only shows the prompts.
    """
    return tick.wake(actor(), [WakeKind.REVIEW_WAIT], task_id, send=send)
