"""Recording what somebody was told: notifications, and the handbacks that they carry."""

import re
from collections.abc import Sequence

from notifications.waits.facts import RuleContext
from notifications.waits.handbacks import handbacks
from notifications.waits.kinds import waits_of
from notifications.waits.ledger import facts_of
from notifications.waits.messages import all_messages
from notifications.waits.structs import (
    HandbackRow,
    NotificationRow,
)
from tasks.core.errors import Refusal, suggest, warn
from tasks.core.structs import row_of
from tasks.core.suggestions import Placeholder
from tasks.core.text import require
from tasks.models import Evidence, Handoff, Task
from tasks.models.deliveries import CompletionState, Handback, Notification, State, Supersession
from tasks.models.facts import SUPERSEDE_MARKER, Purpose, Result
from tasks.records.backlog import get_task, is_finished
from tasks.records.reviews import is_required, review_signature, standing_of
from tasks.store.transaction import write
from tasks.workspace.actors import Actor, role_name
from tasks.workspace.config import BLOCKED
from tasks.workspace.current import current_config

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
    _check_failure_reason(state, reason)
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
    """Return the id of the latest handback that `to` has yet to get."""
    rows = reversed(handbacks(facts_of(task), RuleContext.read()))
    return next((row.id for row in rows if row.open and current_config().same(row.to, to)), None)


def _why_it_settles_less(row: Notification) -> str:
    """Return a warning if the notification does not settle what it was probably meant to."""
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


def _check_failure_reason(state: State, reason: str) -> None:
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
    """Tie the notification to the message with this signature, if its reader has such a one."""
    task, same = notification.task, current_config().same
    facts = facts_of(task)
    known = [
        (row.signature, row.domain, row.purpose, row.handoff_id) for row in facts.notifications
    ]
    known += [
        (message.signature, message.domain, message.purpose, message.handoff_id)
        for message in all_messages(facts, waits_of(facts, RuleContext.read()))
    ]
    for known_signature, domain, purpose, handoff_id in known:
        if known_signature == signature and same(domain, notification.domain):
            notification.signature, notification.purpose = signature, purpose
            notification.handoff_id = handoff_id
            return True
    return False


def record_handback(
    actor: Actor,
    task_id: str,
    *,
    to: str,
    next_action: str,
    completion_state: CompletionState = CompletionState.DONE,
    evidence: Sequence[str] = (),
    approval_boundary: str = "",
    state: State = State.HANDOFF_RECORDED,
    provider: str = "",
    target: str = "",
    reason: str = "",
) -> HandbackRow:
    to = role_name(to)
    require(next_action, "The next action")
    _check_failure_reason(state, reason)
    with write(actor) as writer:
        task = get_task(task_id)
        handoff = Handoff(task=task, to=to, purpose=Purpose.HANDBACK, payload=next_action)
        writer.append(handoff)
        writer.save(
            Handback(
                handoff=handoff,
                completion_state=completion_state,
                cross_role=not current_config().same(to, task.owner),
                evidence=list(evidence),
                approval_boundary=approval_boundary,
            )
        )
        writer.append(
            Notification(
                task=task,
                domain=to,
                state=state,
                purpose=Purpose.HANDBACK,
                handoff=handoff,
                provider=provider,
                target=target,
                reason=reason,
            )
        )
        return _handback(task, handoff.id)


def supersede_handback(
    actor: Actor,
    task_id: str,
    *,
    handoff_id: int,
    reason: str,
    replacement_handoff_id: int | None = None,
    evidence: str = "",
) -> HandbackRow:
    require(reason, "The reason")
    with write(actor) as writer:
        task = get_task(task_id)
        hint = suggest("task-detail", task.id)
        for given_id in filter(None, [handoff_id, replacement_handoff_id]):
            if _handback(task, given_id).superseded:
                raise Refusal("already_superseded", f"Handback {given_id} is superseded.", hint)
        if replacement_handoff_id == handoff_id:
            raise Refusal("invalid_replacement", "A handback cannot replace itself.", hint)
        if not (replacement_handoff_id or is_finished(task) or task.status == BLOCKED):
            raise Refusal(
                "replacement_required",
                f"{task.id} is {task.status}, so superseding handback {handoff_id} would hide an "
                "open wait. Give --replacement-handoff-id, or block the task first.",
                suggest("set-status", task.id, BLOCKED, reason=Placeholder.WHY),
            )
        marker = Evidence(
            task=task,
            command_text=f"Supersede handback {handoff_id}",
            result=Result.SKIPPED,
            artifact=evidence,
            artifact_type=SUPERSEDE_MARKER,
            notes=reason,
        )
        writer.append(marker)
        writer.save(
            Supersession(
                marker=marker, handback_id=handoff_id, replacement_id=replacement_handoff_id
            )
        )
        return _handback(task, handoff_id)


def _handback(task: Task, handoff_id: int) -> HandbackRow:
    for row in handbacks(facts_of(task), RuleContext.read()):
        if row.id == handoff_id:
            return row
    hint = suggest("task-detail", task.id)
    raise Refusal("fact_not_found", f"{task.id} has no handback {handoff_id}.", hint)
