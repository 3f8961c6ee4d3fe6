"""What the waits have to say, and to whom. Ticks send these, and inboxes show them."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from django.db import models
from msgspec import Struct

from notifications.waits.contact import target_of
from notifications.waits.facts import TaskFacts
from notifications.waits.structs import (
    Action,
    Kind,
    MessageKind,
    NotificationRow,
    OutgoingMessage,
    Wait,
    WaitState,
)
from tasks.core.names import COORDINATOR
from tasks.models.deliveries import Notification, State
from tasks.models.facts import Purpose
from tasks.records.reviews import signature
from tasks.workspace.config import Config, ProviderTarget

_WORTH_A_WAKE = (WaitState.RESOLVED, WaitState.STALE, WaitState.NOTIFICATION_FAILED)


class WakeKind(models.TextChoices):
    REVIEW_WAIT = "review_wait_wake"
    COMPLETION_HANDBACK = "completion_handback_wake"


class Wake(NamedTuple):
    kind: WakeKind
    to: str
    signature: str
    action: Action
    covers: list[Wait]


class Message(Struct):
    kind: MessageKind
    task: TaskFacts
    to: str
    purpose: Purpose
    signature: str  # the same for as long as there is the same thing to say
    action: Action
    wait: Wait
    handoff_id: int | None = None
    outgoing: OutgoingMessage | None = None  # A wake has none: it only says to look.

    @property
    def since(self) -> datetime:
        return (self.outgoing and self.outgoing.since) or self.wait.since

    @property
    def push(self) -> bool:
        """Return whether a tick sends the message."""
        return not self.outgoing or self.outgoing.push

    def target(self, config: Config) -> ProviderTarget | None:
        return target_of(config, self.task, self.to, self.purpose)

    @property
    def history(self) -> list[NotificationRow]:
        return [row for row in self.task.notifications if row.signature == self.signature]

    @property
    def domain(self) -> str:
        """Return the domain to record. Wakes are the coordinator's, whomever they go to."""
        return COORDINATOR if self.purpose == Purpose.WAKE else self.to

    @property
    def label(self) -> str:
        """Return the text that, in a notification's reason, ties it to this message."""
        name = "review_signature" if self.purpose == Purpose.REVIEW_COMPLETE else "signature"
        return f"{self.kind} {name}={self.signature}"

    def notification(
        self, state: State, provider: str, target: str, cause: str = ""
    ) -> Notification:
        return Notification(
            task_id=self.task.id,
            domain=self.domain,
            state=state,
            purpose=self.purpose,
            handoff_id=self.handoff_id,
            signature=self.signature,
            provider=provider,
            target=target,
            reason=f"{cause} {self.label}".strip(),
        )


def all_messages(task: TaskFacts, waits: list[Wait]) -> list[Message]:
    """Return the waits' messages, and then their wakes."""
    return [*messages(task, waits), *(wake_message(task, wake) for wake in wakes(task, waits))]


def messages(task: TaskFacts, waits: list[Wait]) -> Iterator[Message]:
    """Yield the waits' messages that still matter, whether or not they have been delivered."""
    for wait in waits:
        for outgoing in wait.messages:
            yield Message(
                outgoing.kind,
                task,
                outgoing.to,
                outgoing.purpose,
                outgoing.signature,
                wait.action,
                wait,
                outgoing.handoff_id,
                outgoing,
            )


def wakes(task: TaskFacts, waits: list[Wait]) -> Iterator[Wake]:
    """Yield the reminders that the open waits call for.

    A wake's signature holds states and ids, never an age, so time alone repeats nothing.
    """
    covered = {
        review.id: (wait, review)
        for wait in waits
        if (review := wait.review_wait) and (review.stale or review.state in _WORTH_A_WAKE)
    }
    if covered and not task.finished:
        covers, reviews = zip(*covered.values(), strict=True)
        action = min(reviews, key=lambda review: not review.blocking).action
        behind = [(row.id, str(row.state), row.request_id, row.review_id) for row in reviews]
        # Dropping the last open domain changes no resolved wait, but does change what comes next.
        digest = signature(WakeKind.REVIEW_WAIT, action == Action.RUN_MERGE_READY, *sorted(behind))
        yield Wake(WakeKind.REVIEW_WAIT, COORDINATOR, digest, action, list(covers))
    for wait in waits:
        if wait.stale and wait.kind in (Kind.COMPLETION_HANDBACK, Kind.CLOSEOUT):
            digest = signature(WakeKind.COMPLETION_HANDBACK, task.id, wait.source_id)
            yield Wake(WakeKind.COMPLETION_HANDBACK, wait.owner, digest, wait.action, [wait])


def wake_message(task: TaskFacts, wake: Wake) -> Message:
    wait = wake.covers[0]
    handoff_id = wait.handoff_id if wait.kind == Kind.COMPLETION_HANDBACK else None
    kind = MessageKind(wake.kind)
    return Message(kind, task, wake.to, Purpose.WAKE, wake.signature, wake.action, wait, handoff_id)
