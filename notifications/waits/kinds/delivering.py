"""What the waits that end with a delivery share."""

from datetime import datetime
from typing import Any

from notifications.plan.structs import Concern, Stage
from notifications.waits.actions import Action
from notifications.waits.contact import Contact, address
from notifications.waits.facts import Clock, TaskFacts
from tasks.models.deliveries import State
from tasks.suggestions import Suggestion, first_command


def awaiting_contact(
    task: TaskFacts,
    clock: Clock,
    contact: Contact,
    *,
    owner: str,
    began: datetime,
    action: Action,
    commands: list[Suggestion],
    **details: Any,
) -> Concern:
    """A wait that is over once its owner has been reached, or its task has finished."""
    is_open = not contact.proof and not task.finished
    due = clock.due(began) if is_open else None
    shown = contact.standing(contact.proof)
    state: State | Stage = State.HANDOFF_RECORDED if "handoff_id" in details else Stage.UNSENT
    if not contact.proof and task.finished:
        state = Stage.TERMINAL
    elif clock.is_past(due) and not contact.failed:
        state = Stage.STALE
    elif shown and shown.state != State.INTENT:
        state = shown.state
    provider, target = address(clock.config, owner, shown)
    commands = commands if is_open else []
    return Concern(
        task_id=task.id,
        title=task.title,
        owner=owner,
        open=is_open,
        state=state,
        action=action if is_open else Action.NONE,
        command=first_command(commands),
        commands=commands,
        since=began,
        due_at=due,
        stale=clock.is_past(due),
        failed=is_open and contact.failed,
        failure=contact.failure if is_open else "",
        untold=is_open,
        has_proof=contact.proof is not None,
        provider=provider,
        target=target,
        notification_id=contact.latest.id if contact.latest else None,
        **details,
    )
