"""The rule of completion handbacks: a pure function of one task's facts and the time."""

from notifications.waits.actions import Action
from notifications.waits.checkpoints import latest_phase
from notifications.waits.contact import Contact, address, target_of
from notifications.waits.facts import Clock, HandbackFact, TaskFacts
from notifications.waits.remedies import Remedy, delivery_remedy, once_told, with_inbox
from notifications.waits.structs import Delivery, HandbackRow
from tasks.models.deliveries import State
from tasks.models.facts import Purpose
from tasks.suggestions import first_command


def handbacks(task: TaskFacts, clock: Clock) -> list[HandbackRow]:
    return [_handback(task, fact, clock) for fact in task.handbacks]


def _handback(task: TaskFacts, fact: HandbackFact, clock: Clock) -> HandbackRow:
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
    due = clock.due(since) if is_open else None
    shown = contact.standing(contact.delivery)
    provider, target = address(clock.config, fact.to, shown)
    phase = latest_phase(task)
    action = contact.next_action if is_open else Action.NONE
    remedy = Remedy([])
    if is_open:
        route = target_of(clock.config, task, fact.to, Purpose.HANDBACK)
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
        stale=clock.is_past(due),
        stale_age_seconds=clock.seconds_past(due),
        superseded=superseded,
        superseded_at=fact.superseded_at,
        supersede_reason=fact.supersede_reason or "",
        supersede_evidence=fact.supersede_evidence or "",
        replacement_handoff_id=fact.replacement_id,
        action=action,
        command=first_command(remedy.commands),
        commands=with_inbox(clock.config, fact.to, remedy.commands),
        records_proof=any(one.records_proof for one in remedy.commands[:1]),
        config=remedy.config,
    )
