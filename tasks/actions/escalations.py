"""Letting an escalated task go on, which only the coordinator may."""

from tasks.actions.guards import may_close_by_hand
from tasks.core.errors import Refusal, suggest
from tasks.models import Checkpoint, Task
from tasks.models.facts import ESCALATED, CheckpointKind, CheckpointState
from tasks.records.escalations import escalation_of
from tasks.store.transaction import Writer
from tasks.workspace.actors import Actor


def guard_escalated(actor: Actor, task: Task) -> None:
    """Refuse anybody but the coordinator, if the task is escalated."""
    if escalation_of(task) and not may_close_by_hand(actor, task):
        raise Refusal(
            "not_coordinator",
            f"{task.id} is escalated, and only the coordinator can decide how it goes on.",
            suggest("next", as_=actor.named_role),
        )


def allow_more_rounds(writer: Writer, task: Task, summary: str, *, not_for: str = "") -> None:
    """End the task's escalation, if it has one and the coordinator is acting.

    `next` will not give the task to the seat `not_for`.
    """
    if escalation_of(task) and may_close_by_hand(writer.actor, task):
        writer.append(
            Checkpoint(
                task=task,
                kind=CheckpointKind.WAIT_ACK,
                state=CheckpointState.DONE,
                label=ESCALATED,
                owner=writer.actor.role,
                target=not_for,
                summary=summary,
            )
        )
