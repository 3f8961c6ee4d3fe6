"""Each task's latest checkpoint, and when it is due."""

from datetime import datetime

from django.db.models import Exists, OuterRef, QuerySet
from msgspec import structs

from tasks.models import Checkpoint, Task
from tasks.models.facts import CheckpointKind, CheckpointState
from tasks.records.dates import Dates
from tasks.records.facts import CheckpointRow, checkpoint_rows
from tasks.workspace.current import current_config


class CheckpointStatus(CheckpointRow):
    due_at: datetime | None  # None once it is done, parked or abandoned
    stale: bool


def latest_checkpoints(checkpoints: QuerySet[Checkpoint]) -> list[CheckpointRow]:
    """Return those of `checkpoints` that no later one of the same task and kind replaces."""
    later = Checkpoint.objects.filter(
        task=OuterRef("task"), kind=OuterRef("kind"), id__gt=OuterRef("id")
    )
    return checkpoint_rows(checkpoints.filter(~Exists(later)))


def checkpoint_status(
    tasks: QuerySet[Task], now: datetime, *, only_stale: bool = False
) -> list[CheckpointStatus]:
    """Return each task's latest checkpoint, which is due at its target or when it gets too old."""
    stale_after = current_config().coordinator.checkpoint_stale_after
    open_states = (CheckpointState.ACTIVE, CheckpointState.AWAITING_INPUT)
    checkpoints = Checkpoint.objects.filter(task__in=tasks, kind=CheckpointKind.PROGRESS)
    if only_stale:  # Most cannot be, and need not be loaded.
        fresh = (now - stale_after, now)
        checkpoints = checkpoints.exclude(target_close_by=None, created_at__range=fresh)
    found = []
    for row in map(Dates(now).correct, latest_checkpoints(checkpoints)):
        due = row.target_close_by or row.created_at + stale_after
        stale = row.state in open_states and due < now
        if stale or not only_stale:
            due_at = due if row.state in open_states else None
            found.append(CheckpointStatus(**structs.asdict(row), due_at=due_at, stale=stale))
    return found
