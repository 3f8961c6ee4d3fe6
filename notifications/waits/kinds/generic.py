"""A task waits for whatever `wait add` named."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind, Stage
from notifications.waits.actions import Action
from notifications.waits.checkpoints import generic_waits
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, open_row
from tasks.models.deliveries import State
from tasks.suggestions import Suggestion


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    for wait in generic_waits(task, clock):
        settled = State.ACKNOWLEDGED if wait.acknowledged_at else Stage.TERMINAL
        yield open_row(
            Kind.WAIT,
            task,
            clock,
            wait,
            f"{wait.on} (then: {wait.action})" if wait.action else wait.on,
            Action.ACKNOWLEDGE_WAIT if wait.open else Action.NONE,
            [Suggestion("Once it is over", wait.command)] if wait.open else [],
            owner=wait.owner,
            open=wait.open,
            state=Stage.STALE if wait.stale else Stage.WAITING if wait.open else settled,
            due_at=wait.deadline if wait.open else None,
            target=wait.target,
        )


WAIT = WaitKind(Kind.WAIT, has_begun, _rows)
