"""A task's latest checkpoint is open, and past its time."""

from collections.abc import Iterator

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.facts import Clock, TaskFacts
from notifications.waits.kinds.base import WaitKind, has_begun, open_row
from tasks.errors import suggest
from tasks.facts.selectors import checkpoint_status
from tasks.models import Task
from tasks.names import COORDINATOR
from tasks.placeholders import Placeholder
from tasks.store.connection import among
from tasks.suggestions import Suggestion


def _rows(tasks: list[TaskFacts], clock: Clock) -> Iterator[Concern]:
    by_id = {task.id: task for task in tasks if not task.finished}
    if not by_id:  # Even with no task to find, the query is slow to build.
        return
    for row in checkpoint_status(
        Task.objects.filter(id__in=among(by_id)), clock.now, only_stale=True
    ):
        record = suggest("checkpoint", "record", row.task_id, summary=Placeholder.PROGRESS)
        yield open_row(
            Kind.STALE_CHECKPOINT,
            by_id[row.task_id],
            clock,
            row,
            row.summary,
            Action.RECORD_CHECKPOINT,
            [Suggestion("Say where it stands", record)],
            owner=row.owner or COORDINATOR,
            due_at=row.due_at,
        )


WAIT = WaitKind(Kind.STALE_CHECKPOINT, has_begun, survey=_rows)
