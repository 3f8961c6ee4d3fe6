"""An unfinished task's issue was cancelled, deleted or archived in Linear."""

from collections.abc import Iterator
from itertools import takewhile

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, move_to, open_row
from tasks.config import CANCELLED
from tasks.errors import ShellCommand, suggest
from tasks.models.trackers import Service
from tasks.suggestions import Suggestion


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    since = list(takewhile(lambda link: link.is_cancelled, reversed(task.issue_links)))
    if not since or task.finished or task.is_acknowledged(Kind.ISSUE_CANCELLED, since[-1]):
        return
    first, go_on = since[-1], suggest("wait", "ack", since[-1].id, task=task.id)
    if task.role == Service.LINEAR:  # That role keeps agents from it.
        go_on = ShellCommand(go_on, suggest("update", task.id, "--role", ""))
    commands = [
        move_to(task, clock, "Cancel it too", CANCELLED),
        Suggestion("Go on with it", go_on),
    ]
    text = f"Its issue {first.identifier} is {since[0].state} in Linear."
    yield open_row(Kind.ISSUE_CANCELLED, task, clock, first, text, Action.RELINK, commands)


WAIT = WaitKind(Kind.ISSUE_CANCELLED, has_begun, _rows, folds=True, ends_with_ack=True)
