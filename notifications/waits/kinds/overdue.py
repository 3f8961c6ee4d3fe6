"""An unfinished task is past its due date."""

from collections.abc import Iterator

from django.db.models import Q

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, open_row
from tasks.errors import suggest
from tasks.names import COORDINATOR
from tasks.placeholders import Placeholder
from tasks.suggestions import Suggestion
from tasks.text import status_words


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    if task.finished or not task.due or not clock.is_past(task.due):
        return
    when = f"{task.due.astimezone():%Y-%m-%d at %H:%M}"
    yield open_row(
        Kind.OVERDUE,
        task,
        clock,
        task.moves[0],
        f"It was due on {when}, and is {status_words(task.status)}.",
        Action.RESCHEDULE,
        [Suggestion("Give it a new date", suggest("update", task.id, due=Placeholder.WHEN))],
        owner=task.owner or COORDINATOR,
        since=task.due,
        due_at=task.due,
    )


WAIT = WaitKind(Kind.OVERDUE, lambda clock: Q(due__lt=clock.now), _rows, folds=True)
