"""Where completion handbacks, live windows and generic waits stand."""

from notifications.waits.contact import (
    Contact,
    Remedy,
    address,
    delivery_remedy,
    once_told,
    target_of,
    with_inbox,
)
from notifications.waits.facts import (
    CLOSEOUT_PHASES,
    HandbackFact,
    RuleContext,
    TaskFacts,
    WaitFact,
)
from notifications.waits.structs import (
    Action,
    Delivery,
    GenericWait,
    HandbackRow,
    LiveWindow,
    Phase,
)
from tasks.core.errors import suggest
from tasks.core.suggestions import first_command
from tasks.core.text import excerpt
from tasks.models.deliveries import CompletionState, State
from tasks.models.facts import CheckpointKind, Purpose


def handbacks(task: TaskFacts, context: RuleContext) -> list[HandbackRow]:
    return [_handback(task, fact, context) for fact in task.handbacks]


def _handback(task: TaskFacts, fact: HandbackFact, context: RuleContext) -> HandbackRow:
    contact = Contact(
        row
        for row in task.notifications
        # A wake that did not arrive says nothing about the handback.
        if row.handoff_id == fact.id and (row.purpose != Purpose.WAKE or row.state.proves_delivery)
    )
    if contact.delivery:
        delivery = Delivery.DELIVERED
    else:
        delivery = Delivery.FAILED if contact.failed else Delivery.PENDING
    superseded = fact.superseded_at is not None
    is_open = not contact.delivery and not superseded and (fact.cross_role or not task.finished)
    since = contact.clock_start(fact.created_at)
    due = context.due(since) if is_open else None
    shown = contact.standing(contact.delivery)
    provider, target = address(context.config, fact.to, shown)
    phase = _latest_phase(task)
    action = contact.next_action if is_open else Action.NONE
    remedy = Remedy([])
    if is_open:
        route = target_of(context.config, task, fact.to, Purpose.HANDBACK)
        proof = once_told(task.id, fact.to, handoff_id=fact.id)
        remedy = delivery_remedy(route, contact.attempt, proof, task.id)
    return HandbackRow(
        id=fact.id,
        task_id=task.id,
        actor=fact.actor,
        created_at=fact.created_at,
        handoff_id=fact.id,
        to=fact.to,
        next_action=fact.next_action,
        completion_state=fact.completion_state,
        evidence=fact.evidence,
        approval_boundary=fact.approval_boundary,
        cross_role=fact.cross_role,
        task_status=task.status,
        live_window_phase=phase.label if phase else "",
        delivery=delivery,
        state=shown.state if shown else State.HANDOFF_RECORDED,
        reason=shown.cause if shown else "",
        provider=provider,
        target=target,
        notification_id=contact.latest.id if contact.latest else None,
        open=is_open,
        since=since,
        expected_response_at=due,
        stale=context.is_past(due),
        stale_age_seconds=context.seconds_past(due),
        superseded=superseded,
        superseded_at=fact.superseded_at,
        supersede_reason=fact.supersede_reason or "",
        supersede_evidence=fact.supersede_evidence or "",
        replacement_handoff_id=fact.replacement_id,
        action=action,
        command=first_command(remedy.commands),
        commands=with_inbox(context.config, fact.to, remedy.commands),
        records_proof=any(command.records_proof for command in remedy.commands[:1]),
        config=remedy.config,
    )


def _latest_phase(task: TaskFacts) -> WaitFact | None:
    phases = (row for row in reversed(task.checkpoints) if row.kind == CheckpointKind.LIVE_WINDOW)
    return next(phases, None)


def live_window(task: TaskFacts, context: RuleContext) -> LiveWindow | None:
    """Return the task's live window, if it has one.

    The last two phases wait on the next owner, until a later phase or a later handback.
    """
    if not (row := _latest_phase(task)):
        return None
    waiting = row.label in CLOSEOUT_PHASES and not any(h.id > row.id for h in task.handbacks)
    due = context.due(row.created_at) if waiting else None
    provider, target = address(context.config, row.owner)
    return LiveWindow(
        id=row.id,
        task_id=task.id,
        actor=row.actor,
        created_at=row.created_at,
        phase=Phase(row.label),
        next_owner=row.owner,
        next_action=row.next_action,
        task_status=task.status,
        waiting=waiting,
        expected_response_at=due,
        stale=context.is_past(due),
        stale_age_seconds=context.seconds_past(due),
        provider=provider,
        target=target,
        command=_handback_command(row) if waiting else "",
    )


def generic_waits(task: TaskFacts, context: RuleContext) -> list[GenericWait]:
    """Return the waits of `wait add`. Each is open until acknowledged, or its task finishes."""
    waits = []
    for row in task.checkpoints:
        if row.kind != CheckpointKind.WAIT:
            continue
        is_open = row.closed_at is None and not task.finished
        deadline = row.target_close_by or context.due(row.created_at)
        waits.append(
            GenericWait(
                id=row.id,
                task_id=task.id,
                actor=row.actor,
                created_at=row.created_at,
                on=row.summary,
                kind=row.label,
                owner=row.owner,
                target=row.target,
                action=row.next_action,
                deadline=deadline,
                open=is_open,
                acknowledged_at=row.closed_at,
                stale=is_open and context.is_past(deadline),
                command=suggest("wait", "ack", row.id) if is_open else "",
            )
        )
    return waits


def has_open_wait(task: TaskFacts, context: RuleContext) -> bool:
    return any(wait.open for wait in generic_waits(task, context))


def _handback_command(row: WaitFact) -> str:
    next_action = excerpt(row.next_action) or "Decide what comes next"
    return suggest(
        "record",
        "completion-handback",
        row.task_id,
        to=row.owner,
        completion_state=CompletionState(f"live-window-{row.label}"),
        # A leading @ would be read as a file.
        next_action=f"@{next_action}" if next_action.startswith("@") else next_action,
    )
