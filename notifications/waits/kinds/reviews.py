"""Waits for a review. `waits/reviews.py` works out where each review stands."""

from collections.abc import Iterator

from notifications.waits.facts import RuleContext, TaskFacts
from notifications.waits.kinds.base import (
    message_to,
    message_to_holder,
    was_told,
)
from notifications.waits.reviews import review_waits
from notifications.waits.structs import (
    Action,
    Kind,
    MessageKind,
    OutgoingMessage,
    ReviewWait,
    Stage,
    Wait,
    WaitState,
)
from tasks.models.deliveries import State
from tasks.models.facts import Purpose
from tasks.workspace.config import TODO


def review_wait(task: TaskFacts, context: RuleContext) -> Iterator[Wait]:
    """Yield a wait for each required domain. It is open until that domain approves."""
    for wait in review_waits(task, context):
        if wait.action == Action.ADDRESS_REVIEW and task.status == TODO:
            continue  # It was released, and its next builder's brief has the objection.
        messages = list(_review_messages(task, wait))
        failed = wait.state == WaitState.NOTIFICATION_FAILED
        has_proof = not wait.notification_blocked
        if wait.action == Action.ADDRESS_REVIEW:
            has_proof = was_told(task, messages[0])
        yield Wait(
            kind=Kind.REVIEW_WAIT,
            task_id=task.id,
            title=task.title,
            source_id=wait.request_id,
            owner=wait.owner,
            domain=wait.domain,
            open=wait.blocking,
            state=_state(wait),
            text=wait.reason,
            action=wait.action if wait.blocking else Action.NONE,
            commands=wait.commands if wait.blocking else [],
            config=wait.config,
            since=wait.since,
            due_at=wait.expected_response_at,
            stale=wait.stale,
            failed=failed,
            failure=wait.reason if failed else "",
            untold=wait.notification_blocked,
            has_proof=has_proof if wait.blocking else None,
            provider=wait.provider,
            target=wait.target,
            handoff_id=wait.handoff_id,
            notification_id=wait.notification_id,
            review_wait=wait,
            messages=messages,
        )


def _state(wait: ReviewWait) -> State | Stage:
    told = wait.notification_state or (State.HANDOFF_RECORDED if wait.handoff_id else Stage.UNSENT)
    states: dict[WaitState, State | Stage] = {
        WaitState.RESOLVED: State.REVIEW_RECORDED,
        WaitState.LAPSED: Stage.SUPERSEDED,
        WaitState.CANCELLED: Stage.TERMINAL,
        WaitState.CHANGES_REQUESTED: Stage.CHANGES_REQUESTED,
        WaitState.STALE: Stage.STALE,
        WaitState.PENDING: told,
        WaitState.NOTIFICATION_FAILED: told if told == State.FAILED else State.NOTIFICATION_FAILED,
    }
    return states[wait.state]


def _review_messages(task: TaskFacts, wait: ReviewWait) -> Iterator[OutgoingMessage]:
    if wait.action == Action.ADDRESS_REVIEW:
        text = f"{wait.domain}: {wait.reason}"
        yield message_to_holder(MessageKind.CHANGES_REQUESTED, task, text, wait.review_id)
    elif wait.blocking:
        yield message_to(
            MessageKind.REVIEW_REQUEST,
            task,
            wait.owner,
            wait.request_id,
            f"Review {task.id}.",
            purpose=Purpose.REVIEW_REQUEST,
            handoff_id=wait.handoff_id,
            push=wait.notification_blocked,
        )
    elif task.owner and not task.finished and wait.state == WaitState.RESOLVED:
        review = next(row for row in task.reviews if row.id == wait.review_id)
        text = f"{wait.domain} approved it. {review.reason}".strip()
        yield message_to_holder(
            MessageKind.APPROVAL, task, text, wait.review_id, since=review.created_at
        )
