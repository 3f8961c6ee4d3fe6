"""One round of sending: undelivered messages, then wakes. Each is sent at most once."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db import models
from msgspec import Struct

from notifications.delivery import notifiers
from notifications.delivery.notifiers import RETRY_AFTER, render_prompt
from notifications.delivery.transports import BUSY, TransportError, tmux
from notifications.waits.contact import Contact, PaneTarget
from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds import waits_of
from notifications.waits.kinds.agents import stalled_crew
from notifications.waits.ledger import facts_of, load_facts, waiting_tasks
from notifications.waits.messages import Message, messages, wakes
from notifications.waits.structs import NO_TARGET, Action, MessageKind, NotificationRow
from tasks.core.structs import Listing, listing, rows
from tasks.models.deliveries import Notification, State
from tasks.records.crew_runs import first_task_of_the_latest_run
from tasks.records.dates import Dates
from tasks.records.deliveries import proof_command
from tasks.records.sessions import waiting_sessions
from tasks.store.transaction import Writer, write
from tasks.workspace.actors import Actor, Pane
from tasks.workspace.config import NotifierTemplate, ProviderTarget, TargetType
from tasks.workspace.current import current_config

_FIRST_PAUSE = timedelta(minutes=15)
_BUSY_PAUSE = timedelta(minutes=1)
# The template of any other kind of message has the kind's name.
_TEMPLATES = {
    MessageKind.HANDOFF: NotifierTemplate.CONTROL_ROOM_HANDOFF,
    MessageKind.REVIEW_WAIT_WAKE: NotifierTemplate.REVIEW_WAIT,
}


class Outcome(models.TextChoices):
    DRY_RUN = "dry_run"
    SUPPRESSED = "suppressed"
    SENT = State.SENT.value
    THREAD_STEERED = State.THREAD_STEERED.value
    NOTIFICATION_DELIVERED = State.NOTIFICATION_DELIVERED.value
    NOTIFICATION_FAILED = State.NOTIFICATION_FAILED.value


class WakeItem(Struct):
    kind: MessageKind
    task_id: str
    to: str
    provider: str
    target: str
    prompt: str
    signature: str
    action: Action
    outcome: Outcome
    reason: str  # why it failed or was suppressed
    command: str  # records the proof, once the caller has delivered the prompt itself


def wake(actor: Actor, kind: MessageKind, task_id: str, *, send: bool) -> Listing[WakeItem]:
    """Send the wakes of one kind or, without `send`, only show them."""
    due = _wakes(load_facts(waiting_tasks(task_id)))
    found = [message for message in due if message.kind == kind]
    return listing([_handle(actor, message, send=send, eager=bool(task_id)) for message in found])


def send_everything(
    actor: Actor, task_id: str = "", *, only_to_targets: bool = False
) -> Listing[WakeItem]:
    """Send the undelivered messages, and then the wakes.

    A role with no target is left to its inbox. Its wakes fail, unless `only_to_targets` skips them.
    """
    tasks, eager = load_facts(waiting_tasks(task_id)), bool(task_id)
    due = [*_undelivered(tasks), *([] if task_id else _news_of_the_crew())]
    items = [_handle(actor, message, send=True, eager=eager) for message in due]
    if any(item.outcome != Outcome.SUPPRESSED for item in items):
        tasks = load_facts(waiting_tasks(task_id))  # What was just delivered needs no wake.
    config = current_config()
    for message in _wakes(tasks):
        if message.target(config) or not only_to_targets:
            items.append(_handle(actor, message, send=True, eager=eager))
    return listing(items)


def _undelivered(tasks: list[TaskFacts]) -> Iterator[Message]:
    context = RuleContext.read()
    for task in tasks:
        for message in messages(task, waits_of(task, context)):
            if message.push and message.target(context.config):
                yield message


def _news_of_the_crew() -> Iterator[Message]:
    """Yield the messages of a stalled crew. Each delivery needs a task, so they use its first."""
    context = RuleContext.read()
    if (waits := list(stalled_crew(context))) and (task := first_task_of_the_latest_run()):
        found = messages(facts_of(task), waits)
        yield from (message for message in found if message.target(context.config))


def _wakes(tasks: list[TaskFacts]) -> Iterator[Message]:
    context = RuleContext.read()
    for task in tasks:
        yield from wakes(task, waits_of(task, context))


def _handle(actor: Actor, message: Message, *, send: bool, eager: bool) -> WakeItem:
    context = RuleContext.read()
    target, template = message.target(context.config), _TEMPLATES.get(message.kind, message.kind)
    prompt = render_prompt(template, message.task, message.to, message.handoff_id, context)
    # A first look without the write lock, so that a quiet tick takes none.
    reason = _why_not_now(message.history, target, context, eager=eager)
    if reason and (send or reason != Action.MAPPING_REQUIRED):
        outcome = Outcome.SUPPRESSED
    elif send:
        outcome, reason = _dispatch(actor, message, prompt, eager=eager)
    else:
        outcome, reason = Outcome.DRY_RUN, ""
    provider, where = (target.provider, target.target) if target else ("", "")
    return WakeItem(
        kind=message.kind,
        task_id=message.task.id,
        to=message.to,
        provider=provider,
        target=where,
        prompt=prompt,
        signature=message.signature,
        action=message.action if target else Action.MAPPING_REQUIRED,
        outcome=outcome,
        reason=reason,
        command=proof_command(
            message.task.id, message.domain, handoff_id=message.handoff_id, reason=message.label
        ),
    )


def _why_not_now(
    history: list[NotificationRow],
    target: ProviderTarget | None,
    context: RuleContext,
    *,
    eager: bool,
) -> str:
    """Return why a message with this history should not be sent now, or nothing if it should."""
    if Contact(history).proof:
        return "already_delivered"
    # That there was no target says nothing about the one that there is now.
    attempts = [row for row in history if not row.had_no_target]
    if not target:
        return Action.MAPPING_REQUIRED.value if len(attempts) < len(history) else ""
    if not (last := Contact(attempts).attempt):
        return ""
    if not last.state.is_failure:
        return "" if context.is_past(context.due(last.created_at)) else "awaiting_proof"
    if last.retry_at:
        return RETRY_AFTER if context.now < last.retry_at else ""
    failures = sum(row.state.is_failure for row in attempts)
    growth = 2 ** min(failures - 1, 20)
    # A busy pane is alive, and its agent should hear soon after it comes free.
    pause = min(_BUSY_PAUSE * growth, _FIRST_PAUSE) if last.cause == BUSY else _FIRST_PAUSE * growth
    retry_at = min(last.created_at + pause, context.due(last.created_at))
    return "" if eager or context.now >= retry_at else "pausing_after_failure"


def _dispatch(actor: Actor, message: Message, prompt: str, *, eager: bool) -> tuple[Outcome, str]:
    """Send one message, at most once however many ticks run. Return how that went, and why.

    `eager` skips the pause after a failure.
    """
    config = current_config()
    target = message.target(config)
    notifier = (
        config.notifier(target.target) if target and target.type == TargetType.WEBHOOK else None
    )

    def record(
        writer: Writer, state: State, cause: str = "", retry_at: datetime | None = None
    ) -> tuple[Outcome, str]:
        provider, where = (target.provider or target.type, target.target) if target else ("", "")
        notification = message.notification(state, provider, where, cause)
        notification.notifier = notifier.name if notifier else ""
        notification.retry_at = retry_at
        writer.append(notification)
        return Outcome(state), cause

    # Deciding and recording `sent` share a transaction: that row is the claim on the message.
    with write(actor) as writer:
        stored = Notification.objects.filter(task=message.task.id, signature=message.signature)
        history = [*map(Dates(writer.now).correct, rows(NotificationRow, stored.order_by("id")))]
        if reason := _why_not_now(history, target, RuleContext.read(), eager=eager):
            return Outcome.SUPPRESSED, reason
        if not target:
            return record(writer, State.NOTIFICATION_FAILED, NO_TARGET)
        if notifier and notifiers.is_told_to_wait(writer, notifier):
            return Outcome.SUPPRESSED, RETRY_AFTER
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
            asking = [
                Pane(session.pane, session.pane_server)
                for session in waiting_sessions()
                if session.pane
            ]
            tmux.deliver(target.target, prompt, recorded, spared=asking)
            state = State.THREAD_STEERED
        else:
            return sent  # The caller's own thread tooling takes it from here.
    except TransportError as error:
        state, cause, retry_at = State.NOTIFICATION_FAILED, str(error), error.retry_at
    with write(actor) as writer:
        return record(writer, state, cause, retry_at)
