"""What the waits have to say, and to whom. Ticks send these, and inboxes show them."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from notifications.plan.structs import Concern, Kind, Telling
from notifications.plan.wakes import Wake, wakes
from notifications.waits.actions import Action
from notifications.waits.contact import target_of
from notifications.waits.facts import TaskFacts
from notifications.waits.structs import MessageKind, NotificationRow
from tasks.config import Config, ProviderTarget
from tasks.models.deliveries import Notification, State
from tasks.models.facts import Purpose
from tasks.names import COORDINATOR


class Message(Struct):
    kind: MessageKind
    task: TaskFacts
    to: str
    purpose: Purpose
    signature: str  # the same for as long as there is the same thing to say
    action: Action
    concern: Concern
    handoff_id: int | None = None
    telling: Telling | None = None  # A wake has none: it only says to look.

    @property
    def since(self) -> datetime:
        return (self.telling and self.telling.since) or self.concern.since

    @property
    def push(self) -> bool:
        """Whether a tick sends it."""
        return not self.telling or self.telling.push

    def target(self, config: Config) -> ProviderTarget | None:
        return target_of(config, self.task, self.to, self.purpose)

    @property
    def history(self) -> list[NotificationRow]:
        return [row for row in self.task.notifications if row.signature == self.signature]

    @property
    def domain(self) -> str:
        """Wakes are the coordinator's business, whomever they go to."""
        return COORDINATOR if self.purpose == Purpose.WAKE else self.to

    @property
    def label(self) -> str:
        """Put in a notification's reason, this ties the notification to the message."""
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


def messages(task: TaskFacts, concerns: list[Concern]) -> Iterator[Message]:
    """What still matters, whether or not it has been delivered in some way."""
    for concern in concerns:
        for one in concern.tellings:
            yield Message(
                one.kind,
                task,
                one.to,
                one.purpose,
                one.signature,
                concern.action,
                concern,
                one.handoff_id,
                one,
            )


def all_messages(task: TaskFacts, concerns: list[Concern]) -> list[Message]:
    """With the wakes."""
    return [*messages(task, concerns), *(wake_message(task, one) for one in wakes(task, concerns))]


def wake_message(task: TaskFacts, wake: Wake) -> Message:
    concern = wake.covers[0]
    handoff_id = concern.handoff_id if concern.kind == Kind.COMPLETION_HANDBACK else None
    kind = MessageKind(wake.kind)
    return Message(
        kind, task, wake.to, Purpose.WAKE, wake.signature, wake.action, concern, handoff_id
    )
