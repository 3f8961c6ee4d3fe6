"""The handbacks that keep a task open, and the commands that get a message delivered."""

from typing import NamedTuple

from tasks.core.errors import suggest
from tasks.models import Handback, Notification, Task
from tasks.models.deliveries import State
from tasks.models.facts import Purpose
from tasks.records.backlog import is_finished
from tasks.records.holders import panes_of
from tasks.workspace.current import current_config


class PendingHandback(NamedTuple):
    id: int
    to: str
    command: str  # delivers it, or records that it was delivered
    records_proof: bool


def pending_handbacks(task: Task) -> list[PendingHandback]:
    """Return the handbacks to another role that have no proof of delivery.

    A handback whose last attempt failed lets the task close, and stays in the plan all the same.
    """
    standing = Handback.objects.filter(handoff__task=task, cross_role=True, supersession=None)
    pending = []
    for id_, to in standing.order_by("pk").values_list("pk", "handoff__to"):
        attempts = _attempts(id_)
        if not attempts and _has_a_target(task, to):
            pending.append(PendingHandback(id_, to, send_command(task.id), records_proof=False))
        elif not attempts or not _is_settled(attempts):
            proof = proof_command(task.id, to, handoff_id=id_)
            pending.append(PendingHandback(id_, to, proof, records_proof=True))
    return pending


def send_command(task_id: str) -> str:
    return suggest("coordinator", "tick", send=True, task=task_id)


def proof_command(
    task_id: str, to: str, *, handoff_id: int | None = None, reason: str = "", signature: str = ""
) -> str:
    about = {"handoff_id": handoff_id, "signature": signature, "reason": reason}
    return suggest(
        "record", "notification", task_id, domain=to, state=State.NOTIFICATION_DELIVERED, **about
    )


def _attempts(handback_id: int) -> list[State]:
    """Return how each attempt to deliver the handback went, oldest first."""
    rows = Notification.objects.filter(handoff=handback_id).order_by("id")
    return [
        state
        for row in rows
        if (state := State(row.state)).is_attempt
        # A wake that did not arrive says nothing about the handback.
        if row.purpose != Purpose.WAKE or state.proves_delivery
    ]


def _is_settled(attempts: list[State]) -> bool:
    return attempts[-1].is_failure or any(state.proves_delivery for state in attempts)


def _has_a_target(task: Task, to: str) -> bool:
    """Return whether a tick can reach the role: by the config, or in the holder's own pane."""
    config = current_config()
    if config.target(to):
        return True
    is_for_holder = task.seat and not is_finished(task) and config.same(task.owner, to)
    pane = panes_of([task])[0] if is_for_holder else None
    return pane is not None and pane.is_on_this_machine
