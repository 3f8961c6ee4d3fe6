"""Each task's latest checkpoint, and when it is due."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import Exists, OuterRef, QuerySet
from msgspec import structs

from tasks.models import Checkpoint
from tasks.models.facts import CheckpointKind, CheckpointState
from tasks.records.dates import Dates
from tasks.records.facts import CheckpointRow, checkpoint_rows
from tasks.store.prepared import prepared_rows
from tasks.workspace.current import current_config


class CheckpointStatus(CheckpointRow):
    due_at: datetime | None  # None once it is done, parked or abandoned
    stale: bool


def latest_checkpoints(checkpoints: QuerySet[Checkpoint]) -> list[CheckpointRow]:
    """Return those of `checkpoints` that no later one of the same task and kind replaces."""
    return checkpoint_rows(_latest(checkpoints))


def _latest(checkpoints: QuerySet[Checkpoint]) -> QuerySet[Checkpoint]:
    later = Checkpoint.objects.filter(
        task=OuterRef("task"), kind=OuterRef("kind"), id__gt=OuterRef("id")
    )
    return checkpoints.filter(~Exists(later)).order_by("id")


_latest_progress = prepared_rows(
    CheckpointRow,
    lambda ids: _latest(Checkpoint.objects.filter(task__in=ids, kind=CheckpointKind.PROGRESS)),
)


def checkpoint_status(
    task_ids: Iterable[str], now: datetime, *, only_stale: bool = False
) -> list[CheckpointStatus]:
    """Return each task's latest checkpoint, which is due at its target or when it gets too old."""
    stale_after = current_config().coordinator.checkpoint_stale_after
    open_states = (CheckpointState.ACTIVE, CheckpointState.AWAITING_INPUT)
    found = []
    for row in map(Dates(now).correct, _latest_progress(task_ids)):
        due = row.target_close_by or row.created_at + stale_after
        stale = row.state in open_states and due < now
        if stale or not only_stale:
            due_at = due if row.state in open_states else None
            found.append(CheckpointStatus(**structs.asdict(row), due_at=due_at, stale=stale))
    return found
