"""Sending one message to its target, at most once however many ticks run."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import models

from notifications.delivery import notifiers
from notifications.delivery.messages import Message
from notifications.delivery.notifiers import RETRY_AFTER
from notifications.transports import tmux
from notifications.transports.base import BUSY, TransportError
from notifications.waits.actions import Action
from notifications.waits.contact import Contact, PaneTarget
from notifications.waits.facts import Clock
from notifications.waits.structs import NO_TARGET, NotificationRow
from tasks.actors import Actor
from tasks.config import ProviderTarget, TargetType
from tasks.facts.dating import Dates
from tasks.models.deliveries import Notification, State
from tasks.sessions.panes import Pane
from tasks.sessions.selectors import waiting_sessions
from tasks.store.transaction import Writer, write
from tasks.structs import rows
from tasks.workspace import current_config

FIRST_PAUSE = timedelta(minutes=15)
BUSY_PAUSE = timedelta(minutes=1)


class Outcome(models.TextChoices):
    DRY_RUN = "dry_run"
    SUPPRESSED = "suppressed"
    SENT = State.SENT.value
    THREAD_STEERED = State.THREAD_STEERED.value
    NOTIFICATION_DELIVERED = State.NOTIFICATION_DELIVERED.value
    NOTIFICATION_FAILED = State.NOTIFICATION_FAILED.value


class Dispatched(NamedTuple):
    outcome: Outcome
    reason: str = ""


def suppression(
    history: list[NotificationRow], target: ProviderTarget | None, clock: Clock, *, eager: bool
) -> str:
    """Why a message with this history should not be sent now. Empty if it should."""
    if Contact(history).proof:
        return "already_delivered"
    # That there was no target says nothing about the one that there is now.
    attempts = [row for row in history if not row.had_no_target]
    if not target:
        return Action.MAPPING_REQUIRED.value if len(attempts) < len(history) else ""
    if not (last := Contact(attempts).attempt):
        return ""
    if not last.state.is_failure:
        return "" if clock.is_past(clock.due(last.created_at)) else "awaiting_proof"
    if last.retry_at:
        return RETRY_AFTER if clock.now < last.retry_at else ""
    failures = sum(row.state.is_failure for row in attempts)
    growth = 2 ** min(failures - 1, 20)
    # A busy pane is alive, and its agent should hear soon after it comes free.
    pause = min(BUSY_PAUSE * growth, FIRST_PAUSE) if last.cause == BUSY else FIRST_PAUSE * growth
    retry_at = min(last.created_at + pause, clock.due(last.created_at))
    return "" if eager or clock.now >= retry_at else "pausing_after_failure"


def dispatch(actor: Actor, message: Message, prompt: str, *, eager: bool) -> Dispatched:
    """`eager` skips the pause after a failure."""
    config = current_config()
    target = message.target(config)
    notifier = (
        config.notifier(target.target) if target and target.type == TargetType.WEBHOOK else None
    )

    def record(
        writer: Writer, state: State, cause: str = "", retry_at: datetime | None = None
    ) -> Dispatched:
        provider, where = (target.provider or target.type, target.target) if target else ("", "")
        notification = message.notification(state, provider, where, cause)
        notification.notifier = notifier.name if notifier else ""
        notification.retry_at = retry_at
        writer.append(notification)
        return Dispatched(Outcome(state), cause)

    # Deciding and recording `sent` share a transaction: that row is the claim on the message.
    with write(actor) as writer:
        stored = Notification.objects.filter(task=message.task.id, signature=message.signature)
        history = [*map(Dates(writer.now).correct, rows(NotificationRow, stored.order_by("id")))]
        if reason := suppression(history, target, Clock.read(), eager=eager):
            return Dispatched(Outcome.SUPPRESSED, reason)
        if not target:
            return record(writer, State.NOTIFICATION_FAILED, NO_TARGET)
        if notifier and notifiers.is_told_to_wait(writer, notifier):
            return Dispatched(Outcome.SUPPRESSED, RETRY_AFTER)
        if notifier and (
            cause := notifiers.obstacle(notifier, message.to)
            or notifiers.over_rate(writer, notifier)
        ):
            return record(writer, State.NOTIFICATION_FAILED, cause)
        sent = record(writer, State.SENT)

    state, cause, retry_at = State.NOTIFICATION_DELIVERED, "", None
    try:
        if notifier:
            notifiers.transmit(
                notifier, message.signature, message.kind, message.task.id, message.to, prompt
            )
        elif target.type == TargetType.TMUX:
            recorded = target.pane if isinstance(target, PaneTarget) else None
            asking = [Pane(one.pane, one.pane_server) for one in waiting_sessions() if one.pane]
            tmux.deliver(target.target, prompt, recorded, spared=asking)
            state = State.THREAD_STEERED
        else:
            return sent  # The caller's own thread tooling takes it from here.
    except TransportError as error:
        state, cause, retry_at = State.NOTIFICATION_FAILED, str(error), error.retry_at
    with write(actor) as writer:
        return record(writer, state, cause, retry_at)
