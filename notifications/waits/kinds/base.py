"""What a kind of wait consists of, and what their rules share."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from notifications.waits.contact import Contact
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.structs import Action, Kind, MessageKind, OutgoingMessage, Stage, Wait
from tasks.core.errors import suggest
from tasks.core.names import COORDINATOR
from tasks.core.structs import FactRow
from tasks.core.suggestions import Placeholder, Suggestion, first_command
from tasks.models import Event, FieldChange, StatusChange
from tasks.records.reviews import signature
from tasks.workspace.config import CANCELLED, DONE, TODO


class WaitKind(NamedTuple):
    kind: Kind
    # The unfinished tasks that it can concern. None for a wait that is about no task.
    among: Callable[[RuleContext], Q] | None
    # Its rows come from a pure function of one task's facts, or else from a look at all the
    # tasks together, which may make a fixed number of queries.
    rule: Callable[[TaskFacts, RuleContext], Iterable[Wait]] | None = None
    survey: Callable[[list[TaskFacts], RuleContext], Iterable[Wait]] | None = None
    outlasts: Callable[[], QuerySet[Any, Any]] | None = None  # the ids of finished tasks with one
    folds: bool = False  # An imported backlog can have hundreds.
    ends_with_ack: bool = False  # `wait ack` takes the id of its row.


def has_begun(_context: RuleContext) -> Q:
    """Tasks with any fact beyond their definition. Most open tasks have none, and so no wait."""
    facts = Event.objects.filter(task=OuterRef("id")).exclude(kind=FieldChange.event_kind)
    return Q(Exists(facts.exclude(kind=StatusChange.event_kind, subject=TODO)))


def open_row(
    kind: Kind,
    task: TaskFacts,
    context: RuleContext,
    source: FactRow,
    text: str,
    action: Action,
    commands: list[Suggestion],
    *,
    says: OutgoingMessage | None = None,
    **details: Any,
) -> Wait:
    """A wait that began with `source`. It is on whomever it `says` something to.

    By default it is on the coordinator. `details` set any other field of the row.
    """
    due = details.get("due_at", context.due(source.created_at))
    stale = context.is_past(due)
    usual: dict[str, Any] = {
        "owner": COORDINATOR,
        "state": Stage.STALE if stale else Stage.WAITING,
        "since": source.created_at,
        "due_at": due,
    }
    if says:
        usual |= {"owner": says.to, "has_proof": was_told(task, says), "messages": [says]}
    return Wait(
        kind=kind,
        task_id=task.id,
        title=task.title,
        source_id=source.id,
        text=text,
        action=action,
        command=first_command(commands),
        commands=commands,
        stale=stale,
        **usual | details,
    )


def message_to(
    kind: MessageKind, task: TaskFacts, to: str, about: object, text: str, **details: Any
) -> OutgoingMessage:
    """A message for `to`. It counts as a new one, and is sent again, when `about` changes."""
    return OutgoingMessage(kind, to, signature(kind, task.id, to, about), text, **details)


def was_told(task: TaskFacts, said: OutgoingMessage) -> bool:
    contact = Contact(row for row in task.notifications if row.signature == said.signature)
    return contact.proof is not None


def move_to(task: TaskFacts, context: RuleContext, label: str, status: str) -> Suggestion:
    """If the config does not let the task go there, it suggests a state that it can go to."""
    states = context.config.states
    permitted = [
        one for one in states.allowed if one != task.status and states.permits(task.status, one)
    ]
    if permitted and status not in permitted:
        other = min(permitted, key=lambda state: state in states.terminal)
        needs_proof = other in states.terminal and other != CANCELLED and status != DONE
        return Suggestion(
            f"Move it to {other}" + (", without its proof" if needs_proof else ""),
            suggest("set-status", task.id, other, override=needs_proof, reason=Placeholder.WHY),
        )
    return Suggestion(
        label,
        suggest("release", task.id) if status == TODO else suggest("set-status", task.id, status),
    )
