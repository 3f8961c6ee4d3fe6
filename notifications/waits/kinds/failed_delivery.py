"""A message that still matters did not arrive, and its own wait does not show that."""

from collections.abc import Callable, Iterator
from functools import partial

from notifications.delivery.messages import Message, all_messages
from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.contact import Contact
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, open_row
from notifications.waits.remedies import delivery_remedy, once_told, target_lines
from notifications.waits.structs import NotificationRow
from tasks.models.facts import Purpose

Concerns = Callable[[TaskFacts, Clock], list[Concern]]


def wait_over(concerns: Concerns) -> WaitKind:
    """Return this kind of wait, which looks at the messages of the waits that `concerns` gives."""
    return WaitKind(Kind.FAILED_DELIVERY, has_begun, survey=partial(_rows, concerns))


def _rows(concerns: Concerns, tasks: list[TaskFacts], clock: Clock) -> Iterator[Concern]:
    for task in tasks:
        if any(row.state.is_failure for row in task.notifications):
            for message in all_messages(task, concerns(task, clock)):
                if failure := _hidden_failure(message, clock):
                    yield _row(message, failure, clock)


def _hidden_failure(message: Message, clock: Clock) -> NotificationRow | None:
    config, rows = clock.config, message.task.notifications
    contact = Contact(row for row in rows if _is_about(row, message, clock))
    last = contact.attempt
    if not last or not contact.failed:
        return None
    if message.purpose != Purpose.WAKE:
        is_shown = message.concern.failed and config.same(message.concern.owner, message.to)
        return None if is_shown else last
    if last.had_no_target and message.concern.open:
        return None  # Nothing was tried, and its own row is stale or failed already.
    # A wake only asks its reader to look. One who has been reached since has done so.
    approval = message.concern.review_wait and message.concern.review_wait.review_id
    since = approval if last.had_no_target and approval else last.id
    reached = (row for row in rows if row.id > since and row.state.proves_contact)
    return None if any(config.same(row.domain, message.to) for row in reached) else last


def _is_about(row: NotificationRow, message: Message, clock: Clock) -> bool:
    if row.signature or message.purpose == Purpose.WAKE:
        return row.signature == message.signature
    if row.handoff_id:
        return row.handoff_id == message.handoff_id
    return (
        row.purpose == message.purpose == Purpose.REVIEW_REQUEST
        and row.id >= (message.concern.source_id or 0)
        and clock.config.same(row.domain, message.to)
    )


def _row(message: Message, failure: NotificationRow, clock: Clock) -> Concern:
    task = message.task
    proof = once_told(task.id, message.domain, signature=message.signature)
    # A tick never sends again what has arrived once.
    will_retry = message.push and not Contact(message.history).proof
    remedy = delivery_remedy(
        message.target(clock.config) if will_retry else None, failure, proof, task.id
    )
    return open_row(
        Kind.FAILED_DELIVERY,
        task,
        clock,
        failure,
        f"The {message.kind.label.lower()} did not reach {message.to}.",
        Action.REROUTE,
        remedy.commands,
        config=target_lines(message.to)
        if failure.had_no_target and not message.target(clock.config)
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
