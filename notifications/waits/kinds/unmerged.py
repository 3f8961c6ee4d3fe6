"""A task was closed as done, with commits that have not reached the main branch."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from notifications.plan.structs import Concern, Kind
from notifications.waits.actions import Action
from notifications.waits.kinds.base import (
    WaitKind,
    has_begun,
    is_acknowledged,
    open_row,
)
from notifications.waits.kinds.merging import (
    merge_state,
    merge_suggestion,
)
from notifications.waits.ledger import Clock, TaskFacts
from tasks.errors import suggest
from tasks.landing.selectors import unmerged_closes
from tasks.models import Checkpoint
from tasks.models.facts import CheckpointKind
from tasks.models.proof import Merging
from tasks.placeholders import Placeholder
from tasks.suggestions import Suggestion


def _rows(task: TaskFacts, clock: Clock) -> Iterator[Concern]:
    found = merge_state(task, Merging.UNMERGED)
    if not found or task.moves[-1].id > found.id or is_acknowledged(task, Kind.UNMERGED, found):
        return
    main, commit = clock.config.fairway.main_branch, found.commit[:12]
    commands = [
        Suggestion("Leave it unmerged", suggest("wait", "ack", found.id, reason=Placeholder.WHY))
    ]
    if task.checkouts():
        commands.insert(0, merge_suggestion(task, clock, commit))
    text = f"{found.actor} closed it, and its commit {commit} is not on {main}."
    yield open_row(
        Kind.UNMERGED, task, clock, found, text, Action.MERGE, commands, commit=found.commit
    )


def _unacknowledged() -> QuerySet[Any, Any]:
    acks = Checkpoint.objects.filter(
        task=OuterRef("task"),
        kind=CheckpointKind.WAIT_ACK,
        label=Kind.UNMERGED,
        id__gt=OuterRef("id"),
    )
    return unmerged_closes().filter(~Exists(acks)).values_list("task", flat=True)


WAIT = WaitKind(Kind.UNMERGED, has_begun, _rows, outlasts=_unacknowledged)
