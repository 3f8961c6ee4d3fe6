"""What the rules of waits share: building a wait, its message and its commands."""

from datetime import datetime
from typing import Any

from notifications.waits.contact import Contact
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.structs import Action, Kind, MessageKind, OutgoingMessage, Stage, Wait
from tasks.core.errors import suggest
from tasks.core.names import COORDINATOR
from tasks.core.structs import FactRow
from tasks.core.suggestions import Placeholder, Suggestion
from tasks.records.reviews import signature
from tasks.workspace.config import CANCELLED, DONE, TODO


def wait_since(context: RuleContext, since: datetime, **fields: Any) -> Wait:
    """Return a wait that turns stale at `due_at`, which by default is after the usual timeout."""
    due = fields.pop("due_at", context.due(since))
    stale = context.is_past(due)
    fields.setdefault("state", Stage.STALE if stale else Stage.WAITING)
    return Wait(since=since, due_at=due, stale=stale, **fields)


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
    usual: dict[str, Any] = {"owner": COORDINATOR, "since": source.created_at}
    if says:
        usual |= {"owner": says.to, "has_proof": was_told(task, says), "messages": [says]}
    return wait_since(
        context,
        kind=kind,
        task_id=task.id,
        title=task.title,
        source_id=source.id,
        text=text,
        action=action,
        commands=commands,
        **usual | details,
    )


def message_to(
    kind: MessageKind, task: TaskFacts, to: str, about: object, text: str, **details: Any
) -> OutgoingMessage:
    """Return a message for `to`. It counts as new, and is sent again, when `about` changes."""
    return OutgoingMessage(kind, to, signature(kind, task.id, to, about), text, **details)


def message_to_holder(
    kind: MessageKind, task: TaskFacts, text: str, *about: object, **details: Any
) -> OutgoingMessage:
    """Return a message for the task's holder, or else the coordinator. A new holder gets it too."""
    return message_to(kind, task, task.owner or COORDINATOR, (*about, task.seat), text, **details)


def sent_back(kind: MessageKind, task: TaskFacts, text: str, *about: object) -> OutgoingMessage:
    """Return a message that tells the holder to run `next`, which says what must change."""
    then = suggest("next", as_=task.owner or COORDINATOR)
    return message_to_holder(kind, task, text, *about, command=then)


def submit_again(task: TaskFacts) -> Suggestion:
    again = suggest("submit", task.id, summary=Placeholder.SUMMARY, as_=task.owner)
    return Suggestion("Once that is mended and committed", again)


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
