"""Waits that end when a message is delivered."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from django.db.models import Exists, F, OuterRef, QuerySet

from notifications.waits.contact import (
    Contact,
    address,
    delivery_remedy,
    once_told,
    target_lines,
    target_of,
    with_inbox,
)
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.handbacks import handbacks
from notifications.waits.kinds.base import message_to, new_wait
from notifications.waits.messages import Message, all_messages
from notifications.waits.structs import (
    Action,
    Delivery,
    Kind,
    MessageKind,
    NotificationRow,
    Stage,
    Wait,
)
from tasks.core.suggestions import Suggestion
from tasks.models.deliveries import DELIVERED, Handback, Notification, State
from tasks.models.facts import Purpose


def plain_handoff(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait for each plain handoff, and for notifications that are about nothing else."""
    unlinked = [
        row
        for row in task.notifications
        if row.purpose == Purpose.PLAIN and not row.handoff_id and not row.signature
    ]
    handoffs = list(_handoff_waits(task, context, unlinked))
    yield from handoffs
    if unlinked:
        explained = {context.config.canonical(row.owner) for row in handoffs if not row.has_proof}
        yield from _attempt_waits(task, context, unlinked, explained)


def _handoff_waits(
    task: TaskFacts, context: RuleContext, unlinked: list[NotificationRow]
) -> Iterator[Wait]:
    config = context.config
    for handoff in task.handoffs:
        if handoff.purpose != Purpose.PLAIN:
            continue
        linked = [row for row in task.notifications if row.handoff_id == handoff.id]
        later = [r for r in unlinked if r.id > handoff.id and config.same(r.domain, handoff.to)]
        contact = Contact(sorted(linked + later, key=lambda row: row.id))
        remedy = delivery_remedy(
            target_of(config, task, handoff.to, Purpose.PLAIN),
            contact.attempt,
            once_told(task.id, handoff.to, handoff_id=handoff.id),
            task.id,
        )
        message = message_to(
            MessageKind.HANDOFF,
            task,
            handoff.to,
            handoff.id,
            handoff.payload,
            handoff_id=handoff.id,
            push=not contact.proof,
        )
        yield awaiting_contact(
            task,
            context,
            contact,
            kind=Kind.HANDOFF,
            source_id=handoff.id,
            owner=handoff.to,
            began=handoff.created_at,
            text=handoff.payload,
            action=contact.next_action,
            commands=with_inbox(config, handoff.to, remedy.commands),
            config="" if contact.proof else remedy.config,
            handoff_id=handoff.id,
            messages=[] if task.finished else [message],
        )


def _attempt_waits(
    task: TaskFacts, context: RuleContext, unlinked: list[NotificationRow], explained: set[str]
) -> Iterator[Wait]:
    """Yield a wait for the last attempt to reach each role, unless an open handoff explains it."""
    config = context.config
    runs: dict[str, list[NotificationRow]] = {}
    for row in unlinked:
        run = runs.setdefault(config.canonical(row.domain), [])
        if row.state.is_attempt and run and run[-1].state.proves_contact:
            run.clear()  # That message arrived, so this one is another.
        if row.state.is_attempt:
            run.append(row)
    reached = {
        config.canonical(row.domain): row.id
        for row in task.notifications
        if row.state.proves_contact and row.purpose != Purpose.WAKE
    }
    for domain, run in runs.items():
        if run and domain not in explained and reached.get(domain, 0) <= run[-1].id:
            contact, first = Contact(run), run[0]
            yield awaiting_contact(
                task,
                context,
                contact,
                kind=Kind.HANDOFF,
                source_id=first.id,
                owner=first.domain,
                began=first.created_at,
                text=run[-1].reason or f"A notification to {first.domain}.",
                action=contact.next_action,
                commands=[once_told(task.id, first.domain)],
            )


def completion_handback(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait for each handback. `waits/handbacks.py` works out where each one stands."""
    for row in handbacks(task, context):
        state: State | Stage = row.state
        if row.superseded:
            state = Stage.SUPERSEDED
        elif row.stale and row.delivery == Delivery.PENDING:
            state = Stage.STALE
        elif not row.open and row.delivery != Delivery.DELIVERED:
            state = Stage.TERMINAL
        message = message_to(
            MessageKind.COMPLETION_HANDBACK,
            task,
            row.to,
            row.id,
            row.next_action,
            purpose=Purpose.HANDBACK,
            handoff_id=row.id,
            push=row.open and not row.stale,  # A wake covers a stale one.
        )
        failed = row.open and row.delivery == Delivery.FAILED
        yield Wait(
            kind=Kind.COMPLETION_HANDBACK,
            task_id=task.id,
            title=task.title,
            source_id=row.id,
            owner=row.to,
            open=row.open,
            state=state,
            text=row.next_action,
            action=row.action,
            commands=row.commands,
            config=row.config,
            since=row.since,
            due_at=row.expected_response_at,
            stale=row.stale,
            failed=failed,
            failure=row.reason if failed else "",
            untold=row.open,
            has_proof=row.delivery == Delivery.DELIVERED,
            provider=row.provider,
            target=row.target,
            handoff_id=row.id,
            notification_id=row.notification_id,
            messages=[message] if row.open or not (task.finished or row.superseded) else [],
        )


def undelivered_handbacks() -> QuerySet[Any, Any]:
    delivered = Notification.objects.filter(handoff=OuterRef("pk"), state__in=DELIVERED)
    found = Handback.objects.filter(~Exists(delivered), cross_role=True, supersession=None)
    return found.annotate(task=F("handoff__task")).values_list("task", flat=True)


def failed_delivery(
    waits_of: Callable[[TaskFacts, RuleContext], list[Wait]],
    tasks: list[TaskFacts],
    context: RuleContext,
) -> Iterator[Wait]:
    """Yield a wait for each message that did not arrive, unless its own wait shows the failure."""
    for task in tasks:
        if any(row.state.is_failure for row in task.notifications):
            for message in all_messages(task, waits_of(task, context)):
                if failure := _hidden_failure(message, context):
                    yield _failure_wait(message, failure, context)


def _hidden_failure(message: Message, context: RuleContext) -> NotificationRow | None:
    """Return the message's last attempt, if that failed and no other wait shows it."""
    config, rows = context.config, message.task.notifications
    contact = Contact(row for row in rows if _is_about(row, message, context))
    last = contact.attempt
    if not last or not contact.failed:
        return None
    if message.purpose != Purpose.WAKE:
        is_shown = message.wait.failed and config.same(message.wait.owner, message.to)
        return None if is_shown else last
    if last.had_no_target and message.wait.open:
        return None  # Nothing was tried, and its own row is stale or failed already.
    # A wake only asks its reader to look. One who has been reached since has done so.
    approval = message.wait.review_wait and message.wait.review_wait.review_id
    since = approval if last.had_no_target and approval else last.id
    reached = (row for row in rows if row.id > since and row.state.proves_contact)
    return None if any(config.same(row.domain, message.to) for row in reached) else last


def _is_about(row: NotificationRow, message: Message, context: RuleContext) -> bool:
    if row.signature or message.purpose == Purpose.WAKE:
        return row.signature == message.signature
    if row.handoff_id:
        return row.handoff_id == message.handoff_id
    return (
        row.purpose == message.purpose == Purpose.REVIEW_REQUEST
        and row.id >= (message.wait.source_id or 0)
        and context.config.same(row.domain, message.to)
    )


def _failure_wait(message: Message, failure: NotificationRow, context: RuleContext) -> Wait:
    task = message.task
    proof = once_told(task.id, message.domain, signature=message.signature)
    # A tick never sends again what has arrived once.
    will_retry = message.push and not Contact(message.history).proof
    remedy = delivery_remedy(
        message.target(context.config) if will_retry else None, failure, proof, task.id
    )
    return new_wait(
        Kind.FAILED_DELIVERY,
        task,
        context,
        failure,
        f"The {message.kind.label.lower()} did not reach {message.to}.",
        Action.REROUTE,
        remedy.commands,
        config=target_lines(message.to)
        if failure.had_no_target and not message.target(context.config)
        else remedy.config,
        owner=message.to,
        state=failure.state,
        failed=True,
        failure=failure.cause,
        has_proof=False,
        provider=failure.provider,
        target=failure.target,
        notification_id=failure.id,
    )


def awaiting_contact(
    task: TaskFacts,
    context: RuleContext,
    contact: Contact,
    *,
    owner: str,
    began: datetime,
    action: Action,
    commands: list[Suggestion],
    **details: Any,
) -> Wait:
    """Return a wait that is over once its owner has been reached, or its task has finished."""
    is_open = not contact.proof and not task.finished
    due = context.due(began) if is_open else None
    shown = contact.standing(contact.proof)
    state: State | Stage = State.HANDOFF_RECORDED if "handoff_id" in details else Stage.UNSENT
    if not contact.proof and task.finished:
        state = Stage.TERMINAL
    elif context.is_past(due) and not contact.failed:
        state = Stage.STALE
    elif shown and shown.state != State.INTENT:
        state = shown.state
    provider, target = address(context.config, owner, shown)
    commands = commands if is_open else []
    return Wait(
        task_id=task.id,
        title=task.title,
        owner=owner,
        open=is_open,
        state=state,
        action=action if is_open else Action.NONE,
        commands=commands,
        since=began,
        due_at=due,
        stale=context.is_past(due),
        failed=is_open and contact.failed,
        failure=contact.failure if is_open else "",
        untold=is_open,
        has_proof=contact.proof is not None,
        provider=provider,
        target=target,
        notification_id=contact.latest.id if contact.latest else None,
        **details,
    )
