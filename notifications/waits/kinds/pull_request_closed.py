"""A task's pull request was closed, and not merged."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, move_to, open_row
from notifications.waits.merging import current_landing
from tasks.config import CANCELLED
from tasks.errors import suggest
from tasks.models.trackers import PullState
from tasks.suggestions import Suggestion


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    pull, kind = task.pull_request, Kind.PULL_REQUEST_CLOSED
    if not pull or pull.state != PullState.CLOSED or task.finished:
        return
    if not (task.is_acknowledged(kind, pull) or current_landing(task, clock)):
        commands = [
            Suggestion("Go on without it", suggest("wait", "ack", pull.id, task=task.id)),
            move_to(task, clock, "Cancel the task", CANCELLED),
        ]
        text = f"Its pull request was closed, and not merged: {pull.url}"
        yield open_row(kind, task, clock, pull, text, Action.RELINK, commands)


WAIT = WaitKind(Kind.PULL_REQUEST_CLOSED, has_begun, _rows, ends_with_ack=True)
