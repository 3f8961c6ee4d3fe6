"""The plan's rows as text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from textwrap import indent
from typing import Any

import click

from cli.follow_ups import for_caller
from cli.output import Table, cell, cut, table
from notifications.delivery.tick import Outcome, WakeItem
from notifications.waits.contact import explained
from notifications.waits.structs import Fold, Kind, PlanItem, ReviewWait
from tasks.core.structs import Listing
from tasks.core.times import now, short_duration

_INDENT = " " * 7
_TEXT = 400
send_option = click.option("--send", is_flag=True, help="Deliver, and record what happened.")


# MERGED
# The plan's rows as text.


def row_text(item: PlanItem) -> str:
    flag = "FAILED" if item.failed else "STALE" if item.stale else ""
    title = cut(cell(item.title), 60)
    kind = f"{item.kind} {item.id}" if item.kind == Kind.QUESTION else item.kind
    proof = {True: ", told", False: ", not told", None: ""}[None if item.failed else item.has_proof]
    lines = [why_text(item)]
    if item.review_signature:
        lines.append(f"commit={item.commit[:12] or '-'} review_signature={item.review_signature}")
    lines += map(for_caller, item.commands)
    if item.config:
        lines.append(f"Or, in the config:\n{indent(item.config, '  ')}")
    age = short_duration(now() - item.since)
    head = f"{flag:<7}{item.task_id or title}  {kind}  on {item.owner} for {age}{proof}"
    head += f"  ({title})" if item.task_id else ""
    return head + "\n" + indent("\n".join(lines), _INDENT)


def why_text(item: PlanItem) -> str:
    said = dict.fromkeys(explained(text) for text in (item.text, item.failure) if text)
    parts = [cut(cell(text), _TEXT) for text in said]
    # A sender's own words may have no full stop to part them from why they did not arrive.
    return (" " if item.text.endswith(".") else ". ").join(parts)


def folds_text(folds: Iterable[Fold]) -> list[str]:
    return [f"{one.count} more of the kind {one.kind}: {for_caller(one.command)}" for one in folds]


def waits_table(waits: Sequence[ReviewWait], *fields: str) -> Table:
    """These fields of each, and then its first command with what that does."""
    columns, rows = table(waits, *fields)
    commands = [for_caller(wait.commands[0]) if wait.commands else "" for wait in waits]
    return Table(
        [*columns, "command"], [[*row, one] for row, one in zip(rows, commands, strict=True)]
    )


# MERGED
# What the commands that send wakes share.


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
