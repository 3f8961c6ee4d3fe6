"""A task's waits of every kind, in one shape."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from notifications.plan.structs import Concern, Kind, Stage
from notifications.states import State
from notifications.waits.actions import Action
from notifications.waits.checkpoints import generic_waits, live_window
from notifications.waits.contact import Contact, address, delivery_command, proof_command
from notifications.waits.handbacks import handbacks
from notifications.waits.ledger import Clock, TaskFacts
from notifications.waits.reviews import review_waits, standing
from notifications.waits.structs import Delivery, NotificationRow, ReviewWait, WaitState
from tasks.errors import suggest
from tasks.facts.standing import approves, review_signature
from tasks.models.facts import Purpose
from tasks.names import COORDINATOR


def concerns(task: TaskFacts, clock: Clock) -> list[Concern]:
    """The task's waits, open and settled."""
    if not task.has_facts:
        return []
    waits = review_waits(task, clock)
    return [
        *(_review(task, wait) for wait in waits),
        *(_review_complete(task, clock) if waits else ()),
        *_handbacks(task, clock),
        *_handoffs(task, clock),
        *_checkpoint_waits(task, clock),
    ]


def _review(task: TaskFacts, wait: ReviewWait) -> Concern:
    told = wait.notification_state or (State.HANDOFF_RECORDED if wait.handoff_id else Stage.UNSENT)
    states: dict[WaitState, State | Stage] = {
        WaitState.RESOLVED: State.REVIEW_RECORDED,
        WaitState.CANCELLED: Stage.TERMINAL,
        WaitState.CHANGES_REQUESTED: Stage.CHANGES_REQUESTED,
        WaitState.STALE: Stage.STALE,
        WaitState.PENDING: told,
        WaitState.NOTIFICATION_FAILED: told if told == State.FAILED else State.NOTIFICATION_FAILED,
    }
    return Concern(
        kind=Kind.REVIEW_WAIT,
        task_id=task.id,
        title=task.title,
        source_id=wait.request_id,
        owner=wait.owner,
        domain=wait.domain,
        open=wait.blocking,
        state=states[wait.state],
        text=wait.reason,
        action=wait.action if wait.blocking else Action.NONE,
        command=wait.command if wait.blocking else "",
        since=wait.since,
        due_at=wait.expected_response_at,
        stale=wait.stale,
        failed=wait.state == WaitState.NOTIFICATION_FAILED,
        untold=wait.notification_blocked,
        provider=wait.provider,
        target=wait.target,
        handoff_id=wait.handoff_id,
        notification_id=wait.notification_id,
        review_wait=wait,
    )


def _review_complete(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    """Open until the coordinator has been told of exactly this commit and these reviews."""
    reviews = standing(task, clock.config)
    if task.finished or not all(map(approves, reviews.values())):
        return
    signature = review_signature(task.id, task.commit, reviews)
    contact = Contact(
        row
        for row in task.notifications
        if row.signature == signature and clock.config.same(row.domain, COORDINATOR)
    )
    last = max(filter(None, reviews.values()), key=lambda review: review.id)
    names = [
        f"{d} (on another commit)" if r and r.other_commit and not r.carried else d
        for d, r in reviews.items()
    ]
    yield _awaiting_contact(
        task,
        clock,
        contact,
        kind=Kind.REVIEW_COMPLETE,
        source_id=last.id,
        owner=COORDINATOR,
        began=last.created_at,
        text=f"Approved by {', '.join(names)}.",
        action=Action.RUN_MERGE_READY,
        command=suggest("merge-ready", task.id),
        commit=task.commit,
        approved_domains=tuple(reviews),
        review_signature=signature,
    )


def _handbacks(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    for row in handbacks(task, clock):
        state: State | Stage = row.state
        if row.superseded:
            state = Stage.SUPERSEDED
        elif row.stale and row.delivery == Delivery.PENDING:
            state = Stage.STALE
        elif not row.open and row.delivery != Delivery.DELIVERED:
            state = Stage.TERMINAL
        yield Concern(
            kind=Kind.COMPLETION_HANDBACK,
            task_id=task.id,
            title=task.title,
            source_id=row.id,
            owner=row.to,
            open=row.open,
            state=state,
            text=row.next_action,
            action=row.action,
            command=row.command,
            since=row.since,
            due_at=row.expected_response_at,
            stale=row.stale,
            failed=row.open and row.delivery == Delivery.FAILED,
            untold=row.open,
            provider=row.provider,
            target=row.target,
            handoff_id=row.id,
            notification_id=row.notification_id,
        )


def _handoffs(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    """Plain handoffs, and the last attempt to reach each role that no open handoff explains."""
    config = clock.config
    loose = [
        row
        for row in task.notifications
        if row.purpose == Purpose.PLAIN and not row.handoff_id and not row.signature
    ]
    explained = set()
    for handoff in task.handoffs:
        if handoff.purpose != Purpose.PLAIN:
            continue
        linked = [row for row in task.notifications if row.handoff_id == handoff.id]
        later = [r for r in loose if r.id > handoff.id and config.same(r.domain, handoff.to)]
        contact = Contact(sorted(linked + later, key=lambda row: row.id))
        if not contact.proof:
            explained.add(config.canonical(handoff.to))
        action = contact.next_action
        yield _awaiting_contact(
            task,
            clock,
            contact,
            kind=Kind.HANDOFF,
            source_id=handoff.id,
            owner=handoff.to,
            began=handoff.created_at,
            text=handoff.payload,
            action=action,
            command=delivery_command(config, action, task.id, handoff.to, handoff.id),
            handoff_id=handoff.id,
        )

    runs: dict[str, list[NotificationRow]] = {}
    for row in loose:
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
            yield _awaiting_contact(
                task,
                clock,
                contact,
                kind=Kind.HANDOFF,
                source_id=first.id,
                owner=first.domain,
                began=first.created_at,
                text=run[-1].reason or f"A notification to {first.domain}.",
                action=contact.next_action,
                command=proof_command(task.id, first.domain),
            )


def _awaiting_contact(
    task: TaskFacts,
    clock: Clock,
    contact: Contact,
    *,
    owner: str,
    began: datetime,
    action: Action,
    command: str,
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
    return Concern(
        task_id=task.id,
        title=task.title,
        owner=owner,
        open=is_open,
        state=state,
        action=action if is_open else Action.NONE,
        command=command if is_open else "",
        since=began,
        due_at=due,
        stale=clock.is_past(due),
        failed=is_open and contact.failed,
        untold=is_open,
        provider=provider,
        target=target,
        notification_id=contact.latest.id if contact.latest else None,
        **details,
    )


def _checkpoint_waits(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    window = live_window(task, clock)
    if window and window.waiting:
        yield Concern(
            kind=Kind.CLOSEOUT,
            task_id=task.id,
            title=task.title,
            source_id=window.id,
            owner=window.next_owner,
            state=Stage.STALE if window.stale else Stage.WAITING,
            text=window.next_action or f"The live window is at {window.phase}.",
            action=Action.RECORD_COMPLETION_HANDBACK,
            command=window.command,
            since=window.created_at,
            due_at=window.expected_response_at,
            stale=window.stale,
            untold=True,
            provider=window.provider,
            target=window.target,
        )
    for wait in generic_waits(task, clock):
        settled = State.ACKNOWLEDGED if wait.acknowledged_at else Stage.TERMINAL
        yield Concern(
            kind=Kind.WAIT,
            task_id=task.id,
            title=task.title,
            source_id=wait.id,
            owner=wait.owner,
            open=wait.open,
            state=Stage.STALE if wait.stale else Stage.WAITING if wait.open else settled,
            text=f"{wait.on} (then: {wait.action})" if wait.action else wait.on,
            action=Action.ACKNOWLEDGE_WAIT if wait.open else Action.NONE,
            command=wait.command,
            since=wait.created_at,
            due_at=wait.deadline if wait.open else None,
            stale=wait.stale,
            target=wait.target,
        )
