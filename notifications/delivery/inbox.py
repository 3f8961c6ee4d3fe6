"""A role's inbox: how an agent with no thread tooling gets real proof of delivery."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db import InterfaceError, OperationalError
from msgspec import Struct

from notifications.delivery.messages import Message, MessageKind, messages
from notifications.models import Notification
from notifications.plan.concerns import concerns
from notifications.states import State
from notifications.waits.ledger import Clock, load, waiting_tasks
from tasks.actors import SESSION_SEAT, Actor
from tasks.backlog.holders import holders, holds
from tasks.config import IN_PROGRESS
from tasks.errors import suggest, warn
from tasks.models import Session, Task
from tasks.models.facts import Purpose
from tasks.names import COORDINATOR
from tasks.store.connection import let_go, snapshot, watch
from tasks.store.opening import reopen
from tasks.store.transaction import write
from tasks.structs import DEFAULT_LIMIT, Listing, listing
from tasks.workspace import current_config

PROVIDER = "inbox"
# A claim turns stale, and frees its items, with no write to announce it.
LOOK_AGAIN_SECONDS = 15.0


class InboxItem(Struct):
    kind: MessageKind
    task_id: str
    title: str
    text: str
    command: str
    since: datetime
    handoff_id: int | None


@contextmanager
def open_inbox(
    actor: Actor,
    *,
    peek: bool = False,
    wait: timedelta | None = None,
    limit: int = DEFAULT_LIMIT,
) -> Iterator[Listing[InboxItem]]:
    """Delivery is recorded only if the block ends well, so a crash repeats and never loses."""
    found = _unread(actor) if wait is None else _await_unread(actor, wait)
    shown = found[: limit or None]
    yield listing([_item(message) for message in shown], total=len(found))
    if shown and not peek:
        _record_shown(actor, shown)


@snapshot()
def _unread(actor: Actor) -> list[Message]:
    clock, role = Clock.read(), actor.named_role or COORDINATOR
    found = [
        message
        for task in load(waiting_tasks())
        for message in messages(task, concerns(task, clock))
        if clock.config.same(message.to, role)
        and not any(row.provider == PROVIDER for row in message.history)
    ]
    reserved = [message for message in found if _is_anothers(message, actor, role, clock)]
    sessions = {message.task.seat.removeprefix(SESSION_SEAT) for message in reserved}
    ended = Session.objects.filter(id__in=sessions, ended_at__isnull=False)
    gone = {SESSION_SEAT + session.id for session in ended}
    reserved = [message for message in reserved if message.task.seat not in gone]
    quiet = {
        claim.task_id
        for claim in holders(Task.objects.filter(id__in={m.task.id for m in reserved}), clock.now)
        if claim.stale
    }
    # A holder whose task is in review is quiet for good reason, so gets time to look first.
    unread_since = clock.now - clock.config.sessions.stale_after
    withheld = {
        message.signature
        for message in reserved
        if message.task.id not in quiet
        or (message.task.status != IN_PROGRESS and message.since > unread_since)
    }
    return sorted((m for m in found if m.signature not in withheld), key=lambda m: m.since)


def _is_anothers(message: Message, actor: Actor, role: str, clock: Clock) -> bool:
    """Whether it is for the task's owner, and another agent of that role holds the claim."""
    task = message.task
    return (
        message.kind not in (MessageKind.REVIEW_REQUEST, MessageKind.REVIEW_COMPLETE)
        and not task.finished
        and clock.config.same(task.owner, role)
        and not holds(actor, role, owner=task.owner, seat=task.seat)
    )


def _await_unread(actor: Actor, timeout: timedelta) -> list[Message]:
    deadline = time.monotonic() + timeout.total_seconds()
    with watch() as watcher:
        while True:
            try:
                reopen()
                found = _unread(actor)
            except (OperationalError, InterfaceError):
                if time.monotonic() >= deadline:
                    raise
                warn("The store cannot be reached. Still waiting.")
                found = []
            if found or (left := deadline - time.monotonic()) <= 0:
                return found
            let_go()
            watcher.wait(min(left, LOOK_AGAIN_SECONDS))


def _record_shown(actor: Actor, shown: list[Message]) -> None:
    with write(actor) as writer:
        recorded = Notification.objects.filter(
            task__in={message.task.id for message in shown}, provider=PROVIDER
        )
        already = set(recorded.values_list("signature", flat=True))
        for message in shown:
            if message.signature not in already:
                state = State.NOTIFICATION_DELIVERED
                writer.append(message.notification(state, PROVIDER, actor.session or message.to))


def _unread_requests(message: Message) -> Iterable[str]:
    """A new request replaces the wait, but not what the ones before it said."""
    task, same = message.task, current_config().same
    read = max(
        (
            row.handoff_id or 0
            for row in task.notifications
            if row.provider == PROVIDER
            and row.purpose == Purpose.REVIEW_REQUEST
            and same(row.domain, message.to)
        ),
        default=0,
    )
    answered = max((row.id for row in task.reviews if same(row.domain, message.to)), default=0)
    return dict.fromkeys(
        row.payload
        for row in task.handoffs
        if row.purpose == Purpose.REVIEW_REQUEST
        and same(row.to, message.to)
        and row.id > max(read, answered)
    )


def _item(message: Message) -> InboxItem:
    task, concern = message.task, message.concern
    text, command = concern.text, suggest("task-detail", task.id)
    if message.kind == MessageKind.REVIEW_REQUEST:
        text = "\n\n".join(_unread_requests(message)) or f"Review {task.id}."
    elif message.kind == MessageKind.CHANGES_REQUESTED:
        text = f"{concern.domain}: {text}"
    elif message.kind == MessageKind.REVIEW_COMPLETE:
        command = concern.command
    return InboxItem(
        message.kind, task.id, task.title, text, command, message.since, message.handoff_id
    )
