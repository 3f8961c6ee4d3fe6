"""A role's inbox."""

from collections.abc import Iterator
from datetime import timedelta
from textwrap import indent

import click

from cli.command import command
from cli.follow_ups import for_caller
from cli.global_options import actor
from cli.options import how_long, limit_option, timeout_option
from cli.output import Block, cell, left_out
from notifications.delivery.inbox import InboxItem, open_inbox
from tasks.structs import Listing
from tasks.suggestions import to_look


def _text(inbox: Listing[InboxItem]) -> list[Block]:
    items = [
        f"{item.kind} on {item.task_id}: {cell(item.title)} ({cell(item.since)})\n"
        f"{indent(item.text, '  | ', lambda _line: True)}\n"
        f"  {for_caller(to_look(item.command) if item.looks else item.command)}"
        for item in inbox.items
    ]
    return ["\n\n".join(items) or "Nothing new.", *left_out(inbox)]


@command(
    "inbox", schema="inbox", text=_text, example="fairway inbox --as reviewer --wait --timeout 10m"
)
@click.option("--wait", is_flag=True, help="Block until there is something.")
@timeout_option
@click.option("--peek", is_flag=True, help="Record no delivery.")
@limit_option
def inbox(
    wait: bool, timeout: timedelta | None, peek: bool, limit: int
) -> Iterator[Listing[InboxItem]]:
    """Read what is addressed to you, which proves delivery.

    With no --as, it is the coordinator's inbox. Each item is shown once.
    """
    with open_inbox(actor(), peek=peek, wait=how_long(wait, timeout), limit=limit) as items:
        yield items
