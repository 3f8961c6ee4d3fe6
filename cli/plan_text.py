"""The plan's rows as text."""

from collections.abc import Iterable, Sequence
from textwrap import indent

from cli.follow_ups import for_caller
from cli.output import Table, cell, table
from notifications.waits.contact import explained
from notifications.waits.structs import Fold, Kind, PlanItem, ReviewWait
from tasks.core.text import cut
from tasks.core.times import now, short_duration

_INDENT = " " * 7
_TEXT = 400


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
    return [
        f"{fold.count} more of the kind {fold.kind}: {for_caller(fold.command)}" for fold in folds
    ]


def waits_table(waits: Sequence[ReviewWait], *fields: str) -> Table:
    """Return a table of these fields of each wait, followed by its first command."""
    columns, rows = table(waits, *fields)
    commands = [for_caller(wait.commands[0]) if wait.commands else "" for wait in waits]
    return Table(
        [*columns, "command"],
        [[*row, command] for row, command in zip(rows, commands, strict=True)],
    )
