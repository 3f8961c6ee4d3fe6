"""The one way in: a write transaction that appends to the event log."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.db.models import JSONField, Model, TextField

from tasks.core import times
from tasks.core.text import cleaned
from tasks.models import Entry, Event, Loosening
from tasks.store.bulk import Inserter, continue_ids
from tasks.store.connection import Written, engine, last_event_id, note_write
from tasks.store.last_rules import note_rules, rules_have_changed, unrecorded_loosenings
from tasks.store.search_index import index_changes
from tasks.workspace.actors import Actor
from tasks.workspace.current import current_workspace, holding_the_config

AnyEntry = TypeVar("AnyEntry", bound=Entry)


class Writer:
    """Writes on behalf of one actor, at one moment, while holding the write lock."""

    def __init__(self, actor: Actor) -> None:
        self.actor = actor
        self.now = times.now()
        self.changed: dict[str, set[str]] = {}  # by task, the kinds of event that were logged

    def log(self, kind: str, *, task_id: str | None = None, subject: str = "") -> Event:
        """Log an event. `subject` is a name, never free text."""
        if task_id:
            self.changed.setdefault(task_id, set()).add(kind)
        return Event.objects.create(
            kind=kind,
            task_id=task_id,
            subject=subject,
            actor=self.actor.role,
            seat=self.actor.seat,
            worktree=self.actor.worktree,
            conversation=self.actor.conversation,
            created_at=self.now,
        )

    def append(self, entry: AnyEntry) -> AnyEntry:
        """Store an immutable row under the id of its event."""
        event = self.log(
            entry.event_kind, task_id=getattr(entry, "task_id", None), subject=entry.event_subject
        )
        entry.id, entry.actor, entry.created_at = event.id, event.actor, event.created_at
        self.save(entry)
        return entry

    def save(self, row: Model) -> None:
        """Store a row, with all its text checked and masked. The caller logs the change."""
        _clean_row(row).save(force_insert=row._state.adding)

    def append_all(self, entries: Iterable[Entry]) -> None:
        """Append many entries. Each keeps its own `actor` and `created_at` where they are set.

        Each has its id before the next is taken, so a generator can refer to earlier ones.
        """
        own_place = self.actor.seat, self.actor.worktree, self.actor.conversation
        with Inserter() as inserter:
            for number, entry in enumerate(entries, last_event_id() + 1):
                seat, worktree, conversation = ("", "", "") if entry.actor else own_place
                entry.id = number
                entry.actor = entry.actor or self.actor.role
                entry.created_at = entry.created_at or self.now
                event = {
                    "id": number,
                    "kind": entry.event_kind,
                    "task_id": getattr(entry, "task_id", None),
                    "subject": entry.event_subject,
                    "actor": entry.actor,
                    "seat": seat,
                    "worktree": worktree,
                    "conversation": conversation,
                    "created_at": entry.created_at,
                }
                inserter.add(Event, event)
                inserter.add(type(entry), vars(_clean_row(entry)))
        continue_ids([Event])

    def save_all(self, rows: Iterable[Model]) -> None:
        """Save many new rows, such as tasks and their links, of any models in any order."""
        with Inserter() as inserter:
            for row in rows:
                inserter.add(type(row), vars(_clean_row(row)))


@contextmanager
def write(actor: Actor) -> Iterator[Writer]:
    """Open a write transaction. Writers take turns, so a check inside still holds at the commit.

    Nothing slow belongs inside: no network call, no git, no subprocess.
    """
    with holding_the_config() as reading:
        with engine().write_lock():
            before = last_event_id()
            yield (writer := Writer(actor))
            # Here, since no rule can then be used for a change without being noticed.
            if has_new_rules := rules_have_changed(reading):
                for text in unrecorded_loosenings(reading):
                    writer.append(Loosening(text=text, commit=reading.commit))
            index_changes(since=before)
            last = last_event_id() if has_new_rules else 0
        if has_new_rules:
            note_rules(reading, last)
    note_write(Written(actor, writer.changed))


def record_loosened_rules(actor: Actor) -> None:
    """Record any loosened rules, for a command that may have nothing else to write."""
    if rules_have_changed(current_workspace().reading):
        with write(actor):
            pass


def _clean_row(row: Model) -> Model:
    for field in row._meta.fields:
        if isinstance(field, TextField | JSONField) and (value := getattr(row, field.attname)):
            setattr(row, field.attname, cleaned(value, field.name))
    return row
