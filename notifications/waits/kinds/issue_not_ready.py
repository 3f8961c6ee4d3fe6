"""A task is kept from agents while its issue is in triage, in the backlog or started in Linear."""

from collections.abc import Iterator
from itertools import takewhile

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, open_row
from tasks.config import TODO
from tasks.errors import suggest
from tasks.models.trackers import Service
from tasks.suggestions import Suggestion


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    since = list(takewhile(lambda link: link.is_held_back, reversed(task.issue_links)))
    if not since or task.status != TODO or task.role != Service.LINEAR:
        return
    text = (
        f"Its issue {since[0].identifier} is {since[0].state} in Linear. "
        "No agent gets it until that is in a state such as Todo."
    )
    anyway = Suggestion("Hand it out anyway", suggest("update", task.id, "--role", ""))
    yield open_row(
        Kind.ISSUE_NOT_READY, task, clock, since[-1], text, Action.NONE, [anyway], due_at=None
    )


WAIT = WaitKind(Kind.ISSUE_NOT_READY, has_begun, _rows, folds=True)
