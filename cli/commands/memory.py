"""Track memory: what an agent needs to resume a long track."""

from datetime import datetime, timedelta
from typing import Any

import click
from msgspec import structs

from cli.command import Group
from cli.global_options import actor
from cli.options import (
    DURATION,
    FACT_ID,
    LONG_TEXT,
    TIME,
    document_text,
    limit_option,
    output_option,
    saved,
    text_option,
    texts_option,
    together,
)
from cli.output import Block, Table, left_out, table_of
from recipes.context.memory_packet import MemoryPacket, memory_packet
from tasks.actions.memory import append_memory, dispose_memory, update_memory
from tasks.core import times
from tasks.core.structs import Listing, listing
from tasks.core.suggestions import Placeholder
from tasks.core.text import one_line
from tasks.models.memory import MemoryState
from tasks.records import memory
from tasks.records.memory import (
    Finding,
    MemoryRow,
    RevisionRow,
    memories,
    stale_memories,
    start_command,
)

memory_ = Group("memory", "Keep what is needed to resume a track.")

_STATES = {state.value: state for state in MemoryState} | {
    "archive": MemoryState.ARCHIVED,
    "supersede": MemoryState.SUPERSEDED,
}

_track_option = click.option("--track", required=True, metavar="ID")
_track_filter = click.option("--track", default="", metavar="ID", help="Only this track.")
_list_options = together(
    texts_option("--decision", "decisions", help="What was decided."),
    texts_option("--blocker", "blockers", help="What is in the way."),
    texts_option("--open-question", "open_questions", help="What is not decided."),
    texts_option("--next-action", "next_actions", help="What to do next."),
    *(
        click.option(
            f"--source-{kind}-id",
            f"source_{kind}_ids",
            multiple=True,
            type=FACT_ID,
            metavar="N",
            help=f"The {kind} that it rests on. Repeats.",
        )
        for kind in ("checkpoint", "evidence", "review")
    ),
    text_option("--reason", help="Why, for the history."),
)


def _saved_text(row: MemoryRow) -> str:
    return f"The memory of {row.id} is at revision {memory.revision_count(row.id)}."


@memory_.command(
    "update",
    schema="memory",
    text=_saved_text,
    example="fairway memory update --track auth --owner coordinator --review-by 14d \\\n"
    '  --current-objective "Ship rate limits" --next-action "Load-test the limiter"',
)
@_track_option
@click.option("--title", type=LONG_TEXT)
@click.option("--purpose", type=LONG_TEXT, help="Why the track exists.")
@click.option("--owner", metavar="ROLE", help="Who answers for this memory.")
@click.option("--review-by", type=TIME, help="When it turns stale.")
@click.option("--current-objective", type=LONG_TEXT, help="What the track is after now.")
@click.option("--active-scope", type=LONG_TEXT, help="What is being worked on now.")
@_list_options
def update(track: str, reason: str, **options: Any) -> MemoryRow:
    """Start a track's memory, or set the fields named.

    A list that is named is replaced, and --blocker "" empties it. New memory needs --owner and
    --review-by.
    """
    named = {name: value for name, value in options.items() if value not in (None, (), [])}
    if not named and not reason:
        raise click.UsageError("Name a field to set.")
    return update_memory(actor(), track, reason=reason, **named)


@memory_.command(
    "append",
    schema="memory",
    text=_saved_text,
    example='fairway memory append --track auth --decision "Limit by account, not by address"',
)
@_track_option
@_list_options
def append(track: str, **options: Any) -> MemoryRow:
    """Add to a memory's lists. Appends made at the same time all hold."""
    return append_memory(actor(), track, **options)


_table = table_of(
    "track",
    "state",
    "owner",
    "review_by",
    "updated_at",
    "title",
    empty="No such memory. Start one with: " + start_command(Placeholder.NAME),
)


def _show_text(found: Listing[MemoryRow]) -> list[Block]:
    if not click.get_current_context().params["track"]:
        return _table(found)
    lines = []
    for name, value in structs.asdict(found.items[0]).items():
        if isinstance(value, list) and value:
            lines += [f"{name}:", *(f"  - {one_line(str(item))}" for item in value)]
        elif value and name != "id":
            shown = times.relative(value) if isinstance(value, datetime) else one_line(str(value))
            lines.append(f"{name}: {shown}")
    return ["\n".join(lines)]


@memory_.command(
    "show", schema="memory-list", text=_show_text, example="fairway memory show --track auth"
)
@_track_filter
@limit_option
def show(track: str, limit: int) -> Listing[MemoryRow]:
    """List every track's memory, or show one in full."""
    return listing(memories(track), limit)


@memory_.command(
    "packet",
    schema="memory-packet",
    text=document_text,
    example="fairway memory packet --track auth",
)
@_track_option
@output_option
def packet(track: str) -> MemoryPacket:
    """Render a memory with its track's tasks, sessions and checkpoints."""
    return saved(memory_packet(track))


@memory_.command(
    "stale",
    schema="memory-list",
    text=table_of("track", "owner", "review_by", "updated_at", "title", empty="None is stale."),
    example="fairway memory stale --older-than 7d",
)
@click.option("--older-than", type=DURATION, help="Also what was not updated for this long.")
@limit_option
def stale(older_than: timedelta | None, limit: int) -> Listing[MemoryRow]:
    """List active memory that is past its review date."""
    return listing(stale_memories(times.now(), older_than), limit)


@memory_.command(
    "reconcile",
    schema="memory-findings",
    text=table_of("track", "kind", "detail", "command", empty="No findings."),
    example="fairway memory reconcile",
)
@_track_filter
@limit_option
def reconcile(track: str, limit: int) -> Listing[Finding]:
    """Find memory that has fallen behind its track. It changes nothing."""
    return listing(memory.reconcile(times.now(), track), limit)


def _disposed_text(row: MemoryRow) -> str:
    if row.state != MemoryState.PROMOTE:
        return f"The memory of {row.id} is {row.state}."
    if row.promotion_complete:
        return f"The memory of {row.id} is promoted to {row.promotion_target}."
    return f"The promotion of {row.id} is incomplete until --canonical-commit links a commit."


@memory_.command(
    "disposition",
    schema="memory",
    text=_disposed_text,
    example='fairway memory disposition --track auth --state promote --reason "It is settled" \\\n'
    "  --promotion-target docs/auth.md --canonical-commit HEAD",
)
@_track_option
@click.option("--state", type=click.Choice(list(_STATES), case_sensitive=False), required=True)
@text_option("--reason", required=True, help="Why, for the history.")
@click.option(
    "--promotion-target", default="", metavar="PATH", help="The document that takes over."
)
@click.option("--canonical-commit", default="", metavar="SHA", help="A commit that holds it.")
@click.option("--superseded-by", default="", metavar="TRACK", help="The track that takes over.")
def disposition(track: str, state: str, **options: Any) -> MemoryRow:
    """Promote, archive, supersede or reactivate a memory."""
    return dispose_memory(actor(), track, _STATES[state], **options)


def _history_text(found: Listing[RevisionRow]) -> list[Block]:
    rows = [
        [
            *(row.id, row.created_at, row.actor, row.action, row.reason),
            "; ".join(f"{name}: {_words(value)}" for name, value in sorted(row.changes.items())),
        ]
        for row in found.items
    ]
    return [Table(["id", "when", "actor", "action", "reason", "changes"], rows), *left_out(found)]


def _words(value: str | list[str | int]) -> str:
    return (value if isinstance(value, str) else ", ".join(map(str, value))) or "(none)"


@memory_.command(
    "history",
    schema="memory-history",
    text=_history_text,
    example="fairway memory history --track auth",
)
@_track_option
@limit_option
def history(track: str, limit: int) -> Listing[RevisionRow]:
    """List the latest revisions, with who made them and why."""
    return memory.history(track, limit)
