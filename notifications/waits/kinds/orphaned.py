"""A dependency or an ancestor of an unstarted task was cancelled."""

from collections.abc import Iterator

from django.db.models import Exists, OuterRef, Q

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, move_to, open_row
from tasks.config import CANCELLED, TODO
from tasks.errors import suggest
from tasks.models import Dependency
from tasks.suggestions import Suggestion


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    if task.finished or not (cancellation := task.cancellation):
        return
    gone = cancellation.task_id
    commands = [
        Suggestion(f"Go on without {gone}", suggest("wait", "ack", cancellation.id, task=task.id)),
        move_to(task, clock, "Cancel it too", CANCELLED),
    ]
    why = f": {cancellation.reason}" if cancellation.reason else "."
    text = f"It rests on {gone}, which was cancelled{why}"
    yield open_row(Kind.ORPHANED, task, clock, cancellation, text, Action.RELINK, commands)


def _may_be_orphans(_clock: Clock) -> Q:
    cancelled = Dependency.objects.filter(task=OuterRef("id"), depends_on__status=CANCELLED)
    # Loading a task walks its whole line of ancestors. This only has to miss none.
    suspects = Q(parent__status=CANCELLED) | Q(parent__parent__isnull=False)
    return Q(status=TODO) & (Q(Exists(cancelled)) | suspects)


WAIT = WaitKind(Kind.ORPHANED, _may_be_orphans, _rows, folds=True, ends_with_ack=True)
