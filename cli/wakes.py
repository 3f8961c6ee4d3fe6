"""What the commands that send wakes share."""

from collections import Counter
from textwrap import indent
from typing import Any

import click

from cli.follow_ups import for_caller
from notifications.delivery.dispatch import Outcome
from notifications.delivery.tick import WakeItem
from tasks.structs import Listing


def _item_text(item: WakeItem) -> str:
    why = f" ({item.reason})" if item.reason else ""
    head = f"{item.task_id} {item.kind} to {item.to}: {item.outcome}{why}"
    if item.outcome not in (Outcome.DRY_RUN, Outcome.SENT):
        return head
    where = f"at {item.target}" if item.target else "yourself, since it has no target"
    return (
        f"{head}, action={item.action}\n{indent(item.prompt, '  | ', lambda _line: True)}\n"
        f"  If you deliver this {where}, record it:\n  {for_caller(item.command)}"
    )


def _text(wakes: Listing[WakeItem]) -> str:
    lines = [_item_text(item) for item in wakes.items if item.outcome != Outcome.SUPPRESSED]
    reasons = Counter(item.reason for item in wakes.items if item.outcome == Outcome.SUPPRESSED)
    lines += [f"{count} suppressed: {reason}" for reason, count in reasons.items()]
    return "\n".join(lines) or "Nothing to send."


WAKE_OUTPUT: dict[str, Any] = {
    "schema": "wakes",
    "text": _text,
    "exit_status": lambda wakes: any(i.outcome == Outcome.NOTIFICATION_FAILED for i in wakes.items),
}

send_option = click.option("--send", is_flag=True, help="Deliver, and record what happened.")
