"""Declaring a wait by hand, as a live window or with `wait add`, and ending one with `wait ack`."""

from datetime import datetime

from notifications.waits.facts import CLOSEOUT_PHASES, RuleContext
from notifications.waits.handbacks import generic_waits, live_window
from notifications.waits.kinds import WAITS, waits_of
from notifications.waits.ledger import facts_of, load_facts, waiting_tasks
from notifications.waits.structs import (
    GenericWait,
    Kind,
    LiveWindow,
    Phase,
)
from tasks.actions.guards import guard_escalated, is_own_work
from tasks.actions.status import accept_revert
from tasks.core.errors import Refusal, suggest
from tasks.core.names import COORDINATOR, check_name
from tasks.core.text import require
from tasks.models import Checkpoint, Task
from tasks.models.facts import CheckpointKind, CheckpointState
from tasks.records.backlog import get_task, is_finished
from tasks.store.transaction import Writer, write
from tasks.workspace.actors import Actor, role_name


def record_phase(
    actor: Actor, task_id: str, *, phase: Phase, next_owner: str = "", next_action: str = ""
) -> LiveWindow:
    closing = phase in CLOSEOUT_PHASES
    checkpoint = Checkpoint(
        kind=CheckpointKind.LIVE_WINDOW,
        state=CheckpointState.AWAITING_INPUT if closing else CheckpointState.ACTIVE,
        label=phase,
        owner=role_name(next_owner or COORDINATOR),
        next_action=next_action,
        summary=f"Live window: {phase}",
    )
    with write(actor) as writer:
        checkpoint.task = get_task(task_id)
        writer.append(checkpoint)
        writer.changed.clear()  # No gate reads it.
        window = live_window(facts_of(checkpoint.task), RuleContext.read())
    assert window is not None
    return window


def add_wait(
    actor: Actor,
    task_id: str,
    *,
    on: str,
    kind: str = "generic",
    target: str = "",
    deadline: datetime | None = None,
    action: str = "",
) -> GenericWait:
    checkpoint = Checkpoint(
        kind=CheckpointKind.WAIT,
        state=CheckpointState.AWAITING_INPUT,
        label=check_name(kind, "kind"),
        target=target,
        target_close_by=deadline,
        next_action=action,
        summary=require(on, "What it waits on"),
    )
    with write(actor) as writer:
        checkpoint.task = task = get_task(task_id)
        if is_finished(task):
            raise Refusal(
                "task_finished",
                f"{task.id} is {task.status}, so a wait on it would never be shown.",
                suggest("add", title=f"Follow up on {task.id}"),
            )
        checkpoint.owner = actor.named_role or task.owner or COORDINATOR
        writer.append(checkpoint)
        writer.changed.clear()  # No gate reads it.
        return _generic_wait(task, checkpoint.id)


def acknowledge_wait(actor: Actor, wait_id: int, *, reason: str, task_id: str) -> GenericWait:
    """End a wait. Acknowledging a wait a second time changes nothing.

    The id of an `orphaned` wait is that of a cancellation. Without `task_id`, all that it orphaned
    go on.
    """
    with write(actor) as writer:
        waits = Checkpoint.objects.filter(id=wait_id, kind=CheckpointKind.WAIT)
        if not (wait := (waits.filter(task=get_task(task_id)) if task_id else waits).first()):
            return _acknowledge_other(writer, wait_id, task_id, reason)
        if not Checkpoint.objects.filter(closes=wait).exists():
            writer.append(
                Checkpoint(
                    task=wait.task,
                    kind=CheckpointKind.WAIT_ACK,
                    state=CheckpointState.DONE,
                    owner=wait.owner,
                    closes=wait,
                    summary=reason or f"Wait {wait.id} is over.",
                )
            )
            writer.changed.clear()  # No gate reads it.
        return _generic_wait(wait.task, wait.id)


def _acknowledge_other(writer: Writer, wait_id: int, task_id: str, reason: str) -> GenericWait:
    context = RuleContext.read()
    found = [
        (task.id, row)
        for task in load_facts(waiting_tasks(task_id))
        for row in waits_of(task, context)
        if row.source_id == wait_id and row.open and WAITS[row.kind].ends_with_ack
    ]
    if not found:
        message = f"There is no open wait {wait_id} that `wait ack` can end."
        raise Refusal("fact_not_found", message, suggest("coordinator", "plan", task=task_id))
    for waiting_id, row in found:
        if row.kind == Kind.UNMERGED and is_own_work(writer.actor, get_task(waiting_id)):
            message = f"Whoever worked on {waiting_id} cannot decide to leave it unmerged."
            raise Refusal("own_override", message)
        if row.kind == Kind.ESCALATED:
            guard_escalated(writer.actor, get_task(waiting_id))
        if row.kind == Kind.REVERTED:
            accept_revert(writer, get_task(waiting_id), reason)
        ack = Checkpoint(
            task_id=waiting_id,
            kind=CheckpointKind.WAIT_ACK,
            state=CheckpointState.DONE,
            label=row.kind,
            owner=row.owner,
            summary=reason or f"Acknowledged: {row.text}",
        )
        writer.append(ack)
    return GenericWait(
        id=wait_id,
        task_id=waiting_id,
        actor=ack.actor,
        created_at=row.since,
        on=row.text,
        kind=row.kind,
        owner=row.owner,
        target="",
        action="",
        deadline=context.due(row.since),
        open=False,
        acknowledged_at=ack.created_at,
        stale=False,
        command="",
    )


def _generic_wait(task: Task, wait_id: int) -> GenericWait:
    return next(
        wait for wait in generic_waits(facts_of(task), RuleContext.read()) if wait.id == wait_id
    )
