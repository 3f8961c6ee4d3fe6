"""Recording what was seen to happen to a notification."""

import re

from notifications.delivery.messages import all_messages
from notifications.waits.facts import Clock
from notifications.waits.handbacks import handbacks
from notifications.waits.kinds import concerns
from notifications.waits.ledger import facts_of
from notifications.waits.structs import NotificationRow
from tasks.actors import Actor, role_name
from tasks.backlog.selectors import get_task
from tasks.errors import Refusal, suggest, warn
from tasks.facts.standing import is_required, review_signature, standing_of
from tasks.models import Handoff, Task
from tasks.models.deliveries import Notification, State
from tasks.models.facts import Purpose
from tasks.store.transaction import write
from tasks.structs import row_of
from tasks.workspace import current_config

# How the first release tied a notification to a message, and tools that deliver prompts still do.
_SIGNED = re.compile(r"(review_)?signature=([\w-]{1,64})", re.ASCII)


def record_notification(
    actor: Actor,
    task_id: str,
    *,
    domain: str,
    state: State,
    provider: str = "",
    target: str = "",
    reason: str = "",
    handoff_id: int | None = None,
    signature: str = "",
) -> NotificationRow:
    check_failure_reason(state, reason)
    notification = Notification(
        domain=role_name(domain, "domain"),
        state=state,
        provider=provider,
        target=target,
        reason=reason,
        handoff_id=handoff_id,
    )
    with write(actor) as writer:
        notification.task = get_task(task_id)
        if signature and not _adopt_signature(notification, signature):
            message = (
                f"{notification.task.id} has no message to {domain} with the signature {signature}."
            )
            raise Refusal(
                "unknown_signature", message, suggest("coordinator", "plan", task=task_id)
            )
        if not signature:
            classify(notification)
        if cause := _why_it_settles_less(notification):
            warn(cause)
        return row_of(NotificationRow, writer.append(notification))


def open_handback(task: Task, to: str) -> int | None:
    """The id of the latest handback that `to` has yet to get."""
    rows = reversed(handbacks(facts_of(task), Clock.read()))
    return next((row.id for row in rows if row.open and current_config().same(row.to, to)), None)


def _why_it_settles_less(row: Notification) -> str:
    """What whoever records this probably meant it to settle, and it does not."""
    task = row.task
    if row.purpose == Purpose.REVIEW_COMPLETE:
        current = review_signature(task.id, task.commit, standing_of(task))
        advice = f"The review signature is now {current}, and it is for the coordinator."
        return "" if row.signature == current else advice
    if row.purpose == Purpose.WAKE and not row.signature:
        return (
            f"Fairway gave {row.domain} no message with the `signature=` in its reason. So it "
            "settles nothing, and is not about a review."
        )
    if row.purpose == Purpose.REVIEW_REQUEST and row.handoff_id:
        later = Handoff.objects.filter(
            task=task, purpose=row.purpose, to__iexact=row.domain, id__gt=row.handoff_id
        ).last()
        return (
            f"Request {later.id} has replaced {row.handoff_id}, and needs proof." if later else ""
        )
    if row.purpose == Purpose.PLAIN and not row.handoff_id and not row.signature:
        handback = open_handback(task, row.domain)
        return f"For this to count for a handback, add --handoff-id {handback}." if handback else ""
    return ""


def check_failure_reason(state: State, reason: str) -> None:
    if state.is_failure and not reason.strip():
        raise Refusal("reason_required", f"The state {state} needs --reason, to say what failed.")


def classify(notification: Notification) -> None:
    """Work out what a notification is about: from a signature, its handoff, or its domain."""
    task, domain = notification.task, notification.domain
    handoff = Handoff.objects.filter(task=task, id=notification.handoff_id or 0).first()
    if notification.handoff_id and not handoff:
        raise Refusal(
            "fact_not_found",
            f"{task.id} has no handoff {notification.handoff_id}.",
            suggest("task-detail", task.id),
        )

    signed = _SIGNED.search(notification.reason)
    if signed and _adopt_signature(notification, signed[2]):
        return
    # A failure may quote anything, and must not be hidden for it.
    if signed and not State(notification.state).is_failure:
        # It is about some message that no longer stands, and so is proof of nothing.
        notification.purpose = Purpose.REVIEW_COMPLETE if signed[1] else Purpose.WAKE
        notification.handoff_id = None
    elif not handoff:
        notification.purpose = (
            Purpose.REVIEW_REQUEST if is_required(task, domain) else Purpose.PLAIN
        )
    elif current_config().same(handoff.to, domain):
        notification.purpose = handoff.purpose
    else:
        raise Refusal(
            "wrong_recipient",
            f"Handoff {handoff.id} is to {handoff.to}, so telling {domain} is no proof for it.",
            suggest("task-detail", task.id),
        )


def _adopt_signature(notification: Notification, signature: str) -> bool:
    """Tie it to the message with that signature, if Fairway made one for the same reader."""
    task, same = notification.task, current_config().same
    facts = facts_of(task)
    known = [
        (row.signature, row.domain, row.purpose, row.handoff_id) for row in facts.notifications
    ]
    known += [
        (one.signature, one.domain, one.purpose, one.handoff_id)
        for one in all_messages(facts, concerns(facts, Clock.read()))
    ]
    for its_signature, domain, purpose, handoff_id in known:
        if its_signature == signature and same(domain, notification.domain):
            notification.signature, notification.purpose = signature, purpose
            notification.handoff_id = handoff_id
            return True
    return False
