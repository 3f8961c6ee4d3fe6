"""What the rules of waits share: building a wait, its message and its commands."""

from typing import Any

from notifications.waits.contact import Contact
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.structs import Action, Kind, MessageKind, OutgoingMessage, Stage, Wait
from tasks.core.errors import suggest
from tasks.core.names import COORDINATOR
from tasks.core.structs import FactRow
from tasks.core.suggestions import Placeholder, Suggestion, first_command
from tasks.records.reviews import signature
from tasks.workspace.config import CANCELLED, DONE, TODO


def new_wait(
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
    """Return a wait that began with the fact `source`.

    The wait is on the reader of the message `says`, or else on the coordinator. `details` set any
    other field.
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
    """Return a message for `to`. It counts as new, and is sent again, when `about` changes."""
    return OutgoingMessage(kind, to, signature(kind, task.id, to, about), text, **details)


def was_told(task: TaskFacts, message: OutgoingMessage) -> bool:
    contact = Contact(row for row in task.notifications if row.signature == message.signature)
    return contact.proof is not None


def move_to(task: TaskFacts, context: RuleContext, label: str, status: str) -> Suggestion:
    """Suggest moving the task to `status` or, if the config forbids that, to a permitted state."""
    states = context.config.states
    permitted = [
        state
        for state in states.allowed
        if state != task.status and states.permits(task.status, state)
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
