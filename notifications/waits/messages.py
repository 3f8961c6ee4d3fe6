"""What the waits have to say, and to whom. Ticks send these, and inboxes show them."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import structs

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


class Message(OutgoingMessage, frozen=True, kw_only=True):
    """An outgoing message, with the task and the waits that it is about."""

    since: datetime
    task: TaskFacts
    action: Action
    covers: Sequence[Wait]  # Only a wake has more than one.

    @property
    def wait(self) -> Wait:
        return self.covers[0]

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
    return [*messages(task, waits), *wakes(task, waits)]


def messages(task: TaskFacts, waits: list[Wait]) -> Iterator[Message]:
    """Yield the waits' messages that still matter, whether or not they have been delivered."""
    for wait in waits:
        for outgoing in wait.messages:
            fields = structs.asdict(outgoing)
            fields["since"] = outgoing.since or wait.since
            yield Message(**fields, task=task, action=wait.action, covers=[wait])


def wakes(task: TaskFacts, waits: list[Wait]) -> Iterator[Message]:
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
        about = (action == Action.RUN_MERGE_READY, *sorted(behind))
        yield _wake(MessageKind.REVIEW_WAIT_WAKE, task, COORDINATOR, about, action, covers)
    for wait in waits:
        if wait.stale and wait.kind in (Kind.COMPLETION_HANDBACK, Kind.CLOSEOUT):
            kind = MessageKind.COMPLETION_HANDBACK_WAKE
            yield _wake(kind, task, wait.owner, (task.id, wait.source_id), wait.action, [wait])


def _wake(
    kind: MessageKind,
    task: TaskFacts,
    to: str,
    about: Sequence[object],
    action: Action,
    covers: Sequence[Wait],
) -> Message:
    """Return a reminder. It has no text, since it only says to look."""
    wait = covers[0]
    return Message(
        kind,
        to,
        signature(kind, *about),
        text="",
        purpose=Purpose.WAKE,
        handoff_id=wait.handoff_id if wait.kind == Kind.COMPLETION_HANDBACK else None,
        since=wait.since,
        task=task,
        action=action,
        covers=covers,
    )
